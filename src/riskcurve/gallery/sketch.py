"""Random projections: the error is a power law in d only if the covariance decays."""

from dataclasses import replace
from typing import Any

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

    # Feature j carries a signal of 1/j^2 in all three cases. With so many rows, the only error
    # left is the signal that the d features omit.
    flat = rc.Latent(rc.PowerLaw(1.0, size=10 * n), noise=0.0)
    cases = [replace(flat, features=rc.GaussianSketch()), base, flat]
    return curves, rates, [rc.theory(case, n=10**9, d=d[d <= n]) for case in cases]


def draw(
    curves: list[rc.RiskCurve], rates: list[float], omitted: list[rc.RiskCurve], **form: Any
) -> Figure:
    figure, (first, second) = rc.panels(2, **form)
    labels = [f"computed, s = {source}" for source in (1.5, 2, 3.5)]
    rc.plot(*curves, labels=labels, title="Grey lines have the predicted slopes", ax=first)
    for curve, rate in zip(curves, rates, strict=True):
        part = curve.sel(d=slice(int(curve.n) ** 0.5, int(curve.n) ** 0.75)).test
        guide = 0.5 * float(part[-1]) * (part.d / float(part.d[-1])) ** -rate
        first.plot(part.d, guide, color="0.5", linewidth=0.8)
        first.text(
            part.d[-1], 0.7 * guide[-1], f"$d^{{-{rate:g}}}$", ha="right", va="top", size="small"
        )

    labels = ["sketch, flat covariance", "sketch, decaying covariance", "first d features"]
    rc.plot(*omitted, field="bias", labels=labels, title="One signal, seen three ways", ax=second)
    second.set_ylabel("Omitted signal")
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("sketch.png", dpi=200)
