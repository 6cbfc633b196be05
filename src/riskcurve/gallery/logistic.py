"""Logistic regression peaks where the classes first separate, well before d = n."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import riskcurve as rc


def compute(n: int = 150, repeats: int = 20) -> list[rc.RiskCurve]:
    pixels, digits = load_digits(return_X_y=True)
    # A tenth of the labels are flipped, since it is noise that a separating fit overfits.
    is_odd = (digits % 2 == 1) ^ (np.random.default_rng(0).random(len(digits)) < 0.1)
    d = np.r_[np.geomspace(2, 6 * n, 13), n * np.array([0.25, 0.33, 0.4, 0.5])].round()
    return [
        rc.measure(
            pixels / 16, is_odd, learner, n=n, d=d, test=500, metric=metric,
            features=rc.RandomFeatures("relu"), repeats=repeats, rng=0,
        )
        for metric in ("error_rate", "log_loss")
        for learner in (rc.Logistic(1e-6), rc.Logistic())
    ]  # fmt: skip


def draw(*curves: rc.RiskCurve, **form: Any) -> Figure:
    figure, (rate, loss, train) = rc.panels(3, **form)
    labels = ["next to no penalty", "tuned penalty"]
    rc.plot(*curves[:2], labels=labels, title=f"Odd or even digit, n = {int(curves[0].n)}", ax=rate)
    rc.plot(*curves[2:], labels=labels, title="", ax=loss)
    rc.plot(*curves[:2], field="train", labels=labels, title="", ax=train)
    return rc.share_legend(figure)


if __name__ == "__main__":
    draw(*compute()).savefig("logistic.png", dpi=200)
