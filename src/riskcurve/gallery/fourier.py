"""Random Fourier features on digits: error, error rate and coefficient norm peak together."""

import matplotlib.pyplot as plt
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


def draw(curve: rc.RiskCurve) -> Figure:
    figure, axes = plt.subplots(3, figsize=(4.4, 6), sharex=True, layout="constrained")
    for ax, field in zip(axes, ["median", "error_rate", "norm"], strict=True):
        rc.plot(curve, field=field, title="", ax=ax)
    axes[-1].set_ylabel("Coefficient norm")
    for ax in axes[:-1]:
        ax.set_xlabel("")
        ax.get_legend().remove()
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("fourier.png", dpi=200)
