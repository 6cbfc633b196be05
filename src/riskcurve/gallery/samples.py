"""More data hurts on a real table, unless any one of the peak's three causes is switched off."""

from functools import partial
from typing import Any

from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

import riskcurve as rc


def compute(repeats: int = 100) -> list[rc.RiskCurve]:
    X, y = load_diabetes(return_X_y=True)
    causes = partial(rc.peak_causes, X, y, n=range(2, 41), standardize=True, repeats=repeats, rng=0)
    # Removing the residual from the weak modes alone gives the same curve as removing their test
    # variation, so a huge cutoff removes it from every mode. Ridge(1.0) raises each squared
    # singular value by 1.
    plain, raised, everywhere = causes(), causes(rc.Ridge(1.0)), causes(cutoff=1e9)
    return [plain["none"], raised["none"], plain["test_variation"], everywhere["residual"]]


def draw(plain: rc.RiskCurve, *others: rc.RiskCurve, **form: Any) -> Figure:
    figure, axes = rc.panels(3, **form)
    titles = [
        "Small singular values raised",
        "No test variation along the weak modes",
        "No residual in the training targets",
    ]
    labels = ["minimum norm on the diabetes table", "with that cause off"]
    for ax, curve, title in zip(axes, others, titles, strict=True):
        rc.plot(plain, curve, labels=labels, title=title, ax=ax)
    return rc.share_legend(figure)


if __name__ == "__main__":
    draw(*compute()).savefig("samples.png", dpi=200)
