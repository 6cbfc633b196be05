"""Random projections: the error is a power law in d only if the covariance decays."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import riskcurve as rc


def compute(n: int = 20_000) -> tuple[list[rc.RiskCurve], list[float], list[rc.RiskCurve]]:
    d = np.geomspace(1, 10 * n, 161).round()
    base = rc.Latent(
        rc.PowerLaw(0.25), noise=0.0, eigenvalues=rc.PowerLaw(1.5), features=rc.GaussianSketch()
    )
    problems = [replace(base, theta=rc.PowerLaw(exponent)) for exponent in (0, 0.25, 1)]
    curves = [rc.theory(problem, n=n, d=[*d, n]) for problem in problems]
    rates = [rc.scaling_exponents(problem).sketch_bias or np.nan for problem in problems]

    # Feature j carries a signal of 1/j^2 in all three. With endless rows, only the omitted is lost.
    flat = rc.Latent(rc.PowerLaw(1.0, size=10 * n), noise=0.0)
    cases = [replace(flat, features=rc.GaussianSketch()), base, flat]
    return curves, rates, [rc.theory(case, n=10**9, d=d[d <= n]) for case in cases]


def draw(curves: list[rc.RiskCurve], rates: list[float], omitted: list[rc.RiskCurve]) -> Figure:
    figure, (top, bottom) = plt.subplots(2, figsize=(4.4, 6.4), layout="constrained")
    labels = [f"predicted slope -{rate:g}" for rate in rates]
    rc.plot(*curves, labels=labels, title="Three signals; thin lines are the predictions", ax=top)
    for curve, rate in zip(curves, rates, strict=True):
        start = curve.sel(d=slice(200, None)).test
        guide = float(start[0]) * (curve.d / float(start.d[0])) ** -rate
        top.plot(curve.d, guide, color="0.6", linewidth=0.7, zorder=1)

    labels = ["sketch, flat covariance", "sketch, decaying covariance", "first d features"]
    rc.plot(*omitted, field="bias", labels=labels, title="", ax=bottom).set_ylabel("Omitted signal")
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("sketch.png", dpi=200)
