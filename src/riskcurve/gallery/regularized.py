"""Cross-validated ridge and early stopping remove the peak of the minimum-norm fit."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import riskcurve as rc


def compute(n: int = 50, repeats: int = 40) -> list[rc.RiskCurve]:
    problem, d = rc.Isotropic(signal=2.0, noise=1.0), range(n // 10, 5 * n // 2 + 1, n // 10)
    learners = [rc.MinNorm(), rc.Ridge("auto"), rc.GradientDescent("auto")]
    return [rc.simulate(problem, one, n=n, d=d, repeats=repeats, rng=0) for one in learners]


def draw(*curves: rc.RiskCurve) -> Figure:
    figure, ax = plt.subplots(figsize=(4.4, 3.6), layout="constrained")
    labels = ["minimum norm", "cross-validated ridge", "early-stopped descent"]
    rc.plot(*curves, labels=labels, title="Isotropic features, signal 2, noise 1", ax=ax)
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("regularized.png", dpi=200)
