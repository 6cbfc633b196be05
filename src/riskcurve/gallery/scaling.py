"""A loss surface over rows and features, with its fitted scaling law and the best frontier."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import riskcurve as rc


def compute(points: int = 9) -> tuple[rc.RiskCurve, rc.ScalingLaw]:
    problem = rc.Latent(
        rc.PowerLaw(0.25), noise=0.5, eigenvalues=rc.PowerLaw(1.5), features=rc.GaussianSketch()
    )
    n, d = np.geomspace(100, 1e5, points).round(), np.geomspace(30, 1e4, points).round()
    surface = rc.theory(problem, rc.Ridge("best"), n=n, d=d)
    return surface, rc.fit_scaling_law(surface, cost=1, bootstrap=0)


def draw(surface: rc.RiskCurve, law: rc.ScalingLaw) -> Figure:
    figure, (top, bottom) = plt.subplots(2, figsize=(4.4, 6.4), layout="constrained")
    rc.plot(surface, field="excess", x="n", title="Best ridge on random projections", ax=top)
    rc.plot(law, kind="contours", ax=bottom).set(xlabel="Data: rows, n", ylabel="Size: d")
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("scaling.png", dpi=200)
