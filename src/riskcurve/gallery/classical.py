"""Polynomials underfit, then overfit, and past the threshold fit well again."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.polynomial.legendre import legvander

import riskcurve as rc


def compute(n: int = 20, repeats: int = 200) -> tuple[pd.Series, pd.DataFrame, rc.RiskCurve]:
    rng = np.random.default_rng(0)
    x = np.linspace(-1, 1, 401)
    y = np.sin(4 * x) + 0.25 * rng.normal(size=len(x))
    # Damping the high degrees makes the fit of least norm a smooth one.
    X = legvander(x, 299) / np.arange(1, 301)
    curve = rc.measure(X, y, n=n, d="all", intercept=False, repeats=repeats, rng=0)

    seen = np.linspace(0, len(x) - 1, n, dtype=int)
    model = rc.MinNormRegressor(fit_intercept=False)
    fits = {d: model.fit(X[seen, :d], y[seen]).predict(X[:, :d]) for d in (2, 6, n, 300)}
    return pd.Series(y[seen], x[seen]), pd.DataFrame(fits, x), curve


def draw(points: pd.Series, fits: pd.DataFrame, curve: rc.RiskCurve) -> Figure:
    figure, axes = plt.subplot_mosaic(
        "ab;cd;ee", figsize=(4.4, 5.6), height_ratios=[1, 1, 2], layout="constrained"
    )
    for panel, d in zip("abcd", fits, strict=True):
        axes[panel].plot(fits[d])
        axes[panel].plot(points, "k.")
        axes[panel].set(ylim=(-2.2, 2.2), xticks=[], yticks=[])
        axes[panel].set_title(f"d = {d} coefficients", fontsize="small")
    rc.plot(curve, field=["median", "train"], title="", ax=axes["e"])
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("classical.png", dpi=200)
