"""Random Fourier features on digits: error, error rate and coefficient norm peak together."""

from typing import Any

from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import riskcurve as rc


def compute(n: int = 200, repeats: int = 10) -> list[rc.RiskCurve]:
    pixels, digits = load_digits(return_X_y=True)
    curve = rc.measure(
        pixels, digits.astype(str), n=n, d=range(1, 5 * n + 1), test=500,
        features=rc.RandomFeatures("fourier"), norm=True, repeats=repeats, rng=0,
    )  # fmt: skip
    return [curve]


def draw(curve: rc.RiskCurve, **form: Any) -> Figure:
    figure, axes = rc.panels(3, **form)
    for ax, field in zip(axes, ["median", "error_rate", "norm"], strict=True):
        rc.plot(curve, field=field, title="", ax=ax)
    axes[-1].set_ylabel("Coefficient norm")
    return rc.share_legend(figure)


if __name__ == "__main__":
    draw(*compute()).savefig("fourier.png", dpi=200)
