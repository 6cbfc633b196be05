"""Bias and variance of least squares on isotropic features: formula against simulation."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import riskcurve as rc


def compute(n: int = 100, repeats: int = 200) -> tuple[rc.RiskCurve, rc.RiskCurve]:
    problem, d = rc.Isotropic(signal=2.0, noise=1.0), range(1, 3 * n + 1)
    return rc.theory(problem, n=n, d=d), rc.simulate(problem, n=n, d=d, repeats=repeats, rng=0)


def draw(exact: rc.RiskCurve, drawn: rc.RiskCurve) -> Figure:
    figure, (top, bottom) = plt.subplots(2, figsize=(4.4, 6.2), layout="constrained")
    rc.plot(exact, drawn, kind="stack", ax=top)

    n = int(exact.n)
    below = [curve.sel(d=slice(1, n - 4)) for curve in (exact, drawn)]
    rc.plot(*below, field="variance", labels=["d / (n - d - 1)", "simulation"], title="", ax=bottom)
    bottom.plot(below[0].d, below[0].d / n, "k--", linewidth=1)
    bottom.text(0.7 * n, 0.55, "the naive d / n", verticalalignment="top", fontsize="small")
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("isotropic.png", dpi=200)
