"""Polynomials underfit, then overfit, and past the threshold fit well again."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import riskcurve as rc


def compute(n: int = 20) -> tuple[pd.Series, pd.DataFrame, rc.RiskCurve]:
    x, grid = np.linspace(-1, 1, n)[:, None], np.linspace(-1, 1, 801)[:, None]
    y = np.sin(4 * x[:, 0]) + 0.25 * np.random.default_rng(0).normal(size=n)
    fits = pd.DataFrame({"truth": np.sin(4 * grid[:, 0])}, grid[:, 0])
    curve = rc.measure(
        x, y, d=range(1, 15 * n + 1), features=rc.Polynomial(), test=(grid, fits["truth"]),
        intercept=False, rng=0,
    )  # fmt: skip
    for d in (2, 6, n, 15 * n):
        terms = rc.Polynomial().draw(1, d, pool=x)
        fits[d] = rc.MinNormRegressor(fit_intercept=False).fit(terms(x), y).predict(terms(grid))
    return pd.Series(y, x[:, 0]), fits, curve


def draw(points: pd.Series, fits: pd.DataFrame, curve: rc.RiskCurve, **form: Any) -> Figure:
    figure, (*axes, last) = rc.panels("abee;cdee" if form.get("wide") else "ab;cd;ee;ee", **form)
    rc.plot(curve, field="test", title="", ax=last).set_ylabel("Mean squared error from the truth")
    for letter, ax, d in zip("abcd", axes, fits.columns[1:], strict=True):
        ax.plot(fits["truth"], "--", color="0.5", linewidth=1, label="true function")
        ax.plot(fits[d], color="#D55E00", linewidth=1.2, label="fit")
        ax.plot(points, "k.", markersize=4, label="training points")
        ax.set(ylim=(-2.2, 2.2), xlabel="x", ylabel="y", xticks=[-1, 0, 1])
        ax.set_title(f"d = {d}", loc="left", fontsize="small")
        ax.legend()
        at = d, min(float(curve.test.sel(d=d)), last.get_ylim()[1])
        last.plot(*at, "o", color="#D55E00", markersize=4, scaley=False)
        last.annotate(letter, at, (-12 if d > 6 else 2, 7), textcoords="offset points")
    return rc.share_legend(figure)


if __name__ == "__main__":
    draw(*compute()).savefig("classical.png", dpi=200)
