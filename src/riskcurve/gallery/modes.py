"""One design's error at a test point, by singular mode: below, at and past the threshold."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import riskcurve as rc


def compute(n: int = 30) -> list[rc.Decomposition]:
    rng = np.random.default_rng(0)
    X, points = rng.normal(size=(n, 2 * n)), rng.normal(size=(500, 2 * n))
    return [
        rc.decompose(X[:, :d], test=points[:, :d], beta=np.full(d, 2 / np.sqrt(d)), noise=1.0)
        for d in (n // 2, n, 2 * n)
    ]


def draw(*fits: rc.Decomposition) -> Figure:
    figure, axes = plt.subplots(len(fits), figsize=(4.4, 6), layout="constrained")
    for ax, parts in zip(axes, fits, strict=True):
        rc.plot(parts, point=0, ax=ax).set_ylabel("Part of the error")
    for ax in axes[:-1]:
        ax.set_xlabel("")
        ax.get_legend().remove()
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("modes.png", dpi=200)
