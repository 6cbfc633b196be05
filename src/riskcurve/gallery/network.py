"""Networks of growing width on MNIST, after Belkin, Hsu, Ma and Mandal (2019)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import fetch_openml

import riskcurve as rc

WIDTHS = (4, 7, 10, 15, 22, 30, 40, 50, 55, 80, 150, 300)


def mnist() -> tuple[np.ndarray, np.ndarray]:
    found = fetch_openml("mnist_784", version=1, as_frame=False, n_retries=1)
    return found.data, found.target


def compute(
    pixels: np.ndarray,
    digits: np.ndarray,
    n: int = 4000,
    widths: Sequence[int] = WIDTHS,
    epochs: int = 800,
) -> tuple[rc.RiskCurve, ...]:
    sweep = partial(
        rc.width_sweep, pixels / pixels.max(), digits.astype(str), widths=widths, n=n,
        test=min(len(digits) - n, 10_000), standardize=False, epochs=epochs, step_size=0.02,
        momentum=0.95, rng=0,
    )  # fmt: skip
    return sweep(warm_start=True), sweep(), sweep(early_stopping=True)


def draw(*curves: rc.RiskCurve, **form: Any) -> Figure:
    figure, axes = rc.panels("ab;cd" if form.get("wide") else 4, **form)
    labels = ["warm starts", "fresh starts", "early stopping"]
    for ax, field in zip(axes, ["test", "train", "error_rate", "train_error_rate"], strict=True):
        rc.plot(*curves, field=field, labels=labels, title="", ax=ax)
    return rc.share_legend(figure)


if __name__ == "__main__":
    draw(*compute(*mnist())).savefig("network.png", dpi=200)
