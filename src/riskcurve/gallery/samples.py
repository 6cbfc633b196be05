"""More data hurts on a real table, unless any one of the peak's three causes is switched off."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

import riskcurve as rc


def compute(repeats: int = 60) -> list[rc.RiskCurve]:
    X, y = load_diabetes(return_X_y=True)
    curves = rc.peak_causes(X, y, n=range(2, 41), standardize=True, repeats=repeats, rng=0)
    return list(curves.values())


def draw(*curves: rc.RiskCurve) -> Figure:
    figure, ax = plt.subplots(figsize=(4.4, 3.8), layout="constrained")
    labels = ["as it is", "no small singular values", "no test variation", "no residual"]
    rc.plot(*curves, labels=labels, title="Minimum norm on the diabetes table, d = 10", ax=ax)
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("samples.png", dpi=200)
