"""Bias and variance of least squares on isotropic features: formula against simulation."""

from typing import Any

from matplotlib.figure import Figure

import riskcurve as rc


def compute(n: int = 100, repeats: int = 200) -> tuple[rc.RiskCurve, rc.RiskCurve]:
    problem, d = rc.Isotropic(signal=2.0, noise=1.0), range(1, 3 * n + 1)
    return rc.theory(problem, n=n, d=d), rc.simulate(problem, n=n, d=d, repeats=repeats, rng=0)


def draw(exact: rc.RiskCurve, drawn: rc.RiskCurve, **form: Any) -> Figure:
    figure, (first, second) = rc.panels(2, **form)
    n = int(exact.n)
    rc.plot(exact, drawn, kind="stack", title=f"Minimum norm, n = {n}", ax=first)

    below = [curve.sel(d=slice(1, n - 4)) for curve in (exact, drawn)]
    labels = ["exact theory", "simulation"]
    rc.plot(*below, field="variance", labels=labels, title="Below the threshold", ax=second)
    second.plot(below[0].d, below[0].d / n, "k--", linewidth=1)
    second.text(0.65 * n, 0.5, "naive: $d/n$", va="top", fontsize="small")
    second.text(0.7 * n, 3, "$d/(n-d-1)$", ha="right", color="#0072B2", fontsize="small")
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("isotropic.png", dpi=200)
