"""The first d of m features: whether the second descent wins depends on the coefficients."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import riskcurve as rc


def compute(n: int = 40, m: int = 100, repeats: int = 300) -> list[rc.RiskCurve]:
    curves = []
    for theta in (rc.Gaussian(m**-0.5, size=m), rc.PowerLaw(1.0, size=m)):
        problem = rc.Latent(theta, noise=0.5)
        curves.append(rc.theory(problem, n=n, d="all"))
        curves.append(rc.simulate(problem, n=n, d="all", repeats=repeats, rng=0))
    return curves


def draw(*curves: rc.RiskCurve) -> Figure:
    figure, (top, bottom) = plt.subplots(2, figsize=(4.4, 5.4), sharey=True, layout="constrained")
    rc.plot(*curves[:2], title="Gaussian coefficients", ax=top)
    rc.plot(*curves[2:], title="Coefficients 1/j", ax=bottom)
    top.get_legend().remove()
    return figure


if __name__ == "__main__":
    draw(*compute()).savefig("subset.png", dpi=200)
