"""Ridge on nonlinear random features, by Gaussian equivalence (Mei and Montanari 2022).

For standard Gaussian w, and n and d of the order of m, far below m^2 / 2.
"""

import numpy as np

from riskcurve._types import Floats
from riskcurve.formulas.risks import Points, Risks, ratio, risks
from riskcurve.learners.base import Learner
from riskcurve.problems.features import RandomFeatures
from riskcurve.problems.models import Latent


def ridge(problem: Latent, learner: Learner, at: Points) -> Risks:
    """A deterministic equivalent, in which the nonlinear part of each feature acts as noise."""
    assert isinstance(problem.features, RandomFeatures)
    _, slope, rough = problem.features.moments
    n, d, m, penalty = at.n, at.d, problem.size, at.value / at.n
    e = slope**2 / m

    def kappa_at(inner: Floats) -> Floats:
        shifted = inner + rough / d
        k = shifted + e * (m / d - 1)
        larger = (np.abs(k) + np.sqrt(k**2 + 4 * shifted * e)) / 2
        return np.where(k >= 0, larger, shifted * e / larger)

    high = np.log(penalty + (slope**2 + rough) / n)
    low = np.log(np.where(penalty > 0, penalty, 1e-30 * np.exp(high)))
    for _ in range(64):
        inner = np.exp(middle := (low + high) / 2)
        is_below = inner * (n - d + d * inner / kappa_at(inner)) < at.value
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    inner = np.where((penalty == 0) & (d <= n), 0.0, np.exp(high))
    kappa = kappa_at(inner)
    missed, boost = inner / kappa, 1 / (1 - m / d * (e / (e + kappa)) ** 2)
    slack = np.where(inner > 0, ratio(at.value, inner), n - d)
    gap = slack + d * missed * (1 - boost * missed)
    residual = (
        problem.coordinates(0).omitted * (kappa - inner * boost * e / (e + kappa)) / (e + kappa)
    )
    noise = problem.noise**2
    return risks(
        len(n),
        bias=ratio(n * residual, gap),
        variance=ratio(noise * np.maximum(n - gap, 0), gap),
        train=ratio(slack**2 / n * (noise + residual), gap),
    )
