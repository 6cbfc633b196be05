"""The first d of m features: whether the second descent wins depends on the coefficients."""

from typing import Any

from matplotlib.figure import Figure

import riskcurve as rc


def compute(n: int = 40, repeats: int = 300) -> list[rc.RiskCurve]:
    curves, m = [], 5 * n // 2
    for theta in (rc.Gaussian(m**-0.5, size=m), rc.PowerLaw(1.0, size=m)):
        problem = rc.Latent(theta, noise=0.5)
        curves.append(rc.theory(problem, n=n, d="all"))
        curves.append(rc.simulate(problem, n=n, d="all", repeats=repeats, rng=0))
    return curves


def draw(*curves: rc.RiskCurve, **form: Any) -> Figure:
    figure, (first, second) = rc.panels(2, **form)
    first.sharey(second)
    rc.plot(*curves[:2], title="Gaussian coefficients", ax=first)
    rc.plot(*curves[2:], title="Coefficients 1/j", ax=second)
    return rc.share_legend(figure)


if __name__ == "__main__":
    draw(*compute()).savefig("subset.png", dpi=200)
