"""Double descent of the minimum-norm fit, whose peak tuned ridge and early stopping remove."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

import riskcurve as rc


def compute(n: int = 60, repeats: int = 40) -> list[rc.RiskCurve]:
    problem = rc.Latent(
        rc.PowerLaw(0.5, size=4 * n), noise=0.1, eigenvalues=rc.PowerLaw(1.5),
        features=rc.GaussianSketch(),
    )  # fmt: skip
    d = np.r_[np.geomspace(1, 15 * n, 18), n * np.array([0.8, 0.9, 1, 1.1, 1.25])].round()
    learners = [rc.MinNorm(), rc.Ridge("auto"), rc.GradientDescent("auto")]
    return [rc.simulate(problem, one, n=n, d=d, repeats=repeats, rng=0) for one in learners]


def draw(*curves: rc.RiskCurve, **form: Any) -> Figure:
    figure, (ax,) = rc.panels(1, **form)
    labels = ["minimum norm", "cross-validated ridge", "early-stopped descent"]
    title = f"Random projections of a power-law signal, n = {int(curves[0].n)}"
    rc.plot(*curves, labels=labels, title=title, ax=ax)
    ax.set_ylim(top=1.5 * float(curves[0]["median"].max()))
    return rc.share_legend(figure)


if __name__ == "__main__":
    draw(*compute()).savefig("regularized.png", dpi=200)
