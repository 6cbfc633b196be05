"""A loss surface over rows and features, with its fitted scaling law and the best frontier."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterSciNotation

import riskcurve as rc


def compute(points: int = 9) -> tuple[rc.RiskCurve, rc.ScalingLaw]:
    problem = rc.Latent(
        rc.PowerLaw(0.25), noise=0.5, eigenvalues=rc.PowerLaw(1.5), features=rc.GaussianSketch()
    )
    n, d = np.geomspace(100, 1e5, points).round(), np.geomspace(30, 1e4, points).round()
    surface = rc.theory(problem, rc.Ridge("best"), n=n, d=d)
    return surface, rc.fit_scaling_law(surface, cost=1, bootstrap=0)


def draw(surface: rc.RiskCurve, law: rc.ScalingLaw, **form: Any) -> Figure:
    figure, (first, second) = rc.panels(2, **form)
    rc.plot(surface, field="excess", x="n", title="Best ridge on random projections", ax=first)

    # The contours run on past the points, so that their labels stand clear of them.
    n, d = np.geomspace(60, 4e6), np.geomspace(20, 2e4)
    levels = [0.26, 0.27, 0.3, 0.35]
    second.contour(n, d, law.predict(size=d[:, None], data=n), levels, colors="0.5", linewidths=0.7)
    for level in levels:
        height = np.interp(-level, -law.predict(size=d, data=1e6), d)
        second.text(1e6, 1.05 * height, f"L = {level}", ha="center", va="bottom", fontsize="small")
    best = [law.allocate(budget) for budget in (1e3, 1e10)]
    second.loglog([x.data for x in best], [x.size for x in best], "#D55E00", label="best split")
    second.plot(*map(np.ravel, np.meshgrid(surface.n, surface.d)), ".", ms=3, label="fitted points")
    second.set(xlabel="Training rows, n", ylabel="Features, d", xlim=n[[0, -1]], ylim=d[[0, -1]])
    for axis in (first.xaxis, first.yaxis):
        axis.set_major_formatter(LogFormatterSciNotation())  # powers of ten in both panels
    size_term = rf"{law.size_coef:.2f}\,d^{{-{law.size_exponent:.2f}}}"
    data_term = rf"{law.data_coef:.2f}\,n^{{-{law.data_exponent:.2f}}}"
    formula = f"$L = {law.floor:.3f} + {size_term} + {data_term}$"
    second.set_title(formula, loc="left", fontsize="small")
    second.legend()
    return rc.share_legend(figure)


if __name__ == "__main__":
    draw(*compute()).savefig("scaling.png", dpi=200)
