"""Ridge on nonlinear random features, by Gaussian equivalence (Mei and Montanari 2022).

The m latent features w are standard Gaussian, and the target is linear in them. n and d must be of
the order of m, and far below m^2 / 2. The features are scaled by 1 / sqrt(d), and the penalty is
``alpha |b|^2`` on the summed squared error.
"""

import numpy as np

from riskcurve._types import Floats
from riskcurve.formulas.risks import Points, Risks, ratio, risks
from riskcurve.learners.base import Learner
from riskcurve.problems.features import RandomFeatures
from riskcurve.problems.models import Latent

# Enough to narrow any bracket of logarithms to rounding error.
_N_BISECTIONS = 64


def ridge(problem: Latent, learner: Learner, points: Points) -> Risks:
    """A deterministic equivalent, in which the nonlinear part of each feature acts as noise."""
    assert isinstance(problem.features, RandomFeatures)
    _, slope, nonlinear_variance = problem.features.moments
    n, d, m = points.n, points.d, problem.size
    penalty = points.value / n
    e = slope**2 / m  # the variance that each latent feature gives to the features' linear part

    def kappa_at(inner: Floats) -> Floats:
        """The positive root of the Marchenko-Pastur quadratic, in a form with no cancellation."""
        shifted = inner + nonlinear_variance / d
        k = shifted + e * (m / d - 1)
        larger = (np.abs(k) + np.sqrt(k**2 + 4 * shifted * e)) / 2
        return np.where(k >= 0, larger, shifted * e / larger)

    # Two effective penalties are nested: `inner` accounts for sampling the rows, and kappa for
    # sampling the features too. Bisect log(inner) for all points at once.
    high = np.log(penalty + (slope**2 + nonlinear_variance) / n)
    low = np.log(np.where(penalty > 0, penalty, 1e-30 * np.exp(high)))
    for _ in range(_N_BISECTIONS):
        middle = (low + high) / 2
        inner = np.exp(middle)
        is_below = inner * (n - d + d * inner / kappa_at(inner)) < points.value
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    inner = np.where((penalty == 0) & (d <= n), 0.0, np.exp(high))
    kappa = kappa_at(inner)
    shrinkage = inner / kappa
    inflation = 1 / (1 - m / d * (e / (e + kappa)) ** 2)
    slack = np.where(inner > 0, ratio(points.value, inner), n - d)
    # The slack is n - df1, and the gap is n - df2.
    gap = slack + d * shrinkage * (1 - inflation * shrinkage)
    residual = problem.signal_variance * (kappa - inner * inflation * e / (e + kappa)) / (e + kappa)
    noise = problem.noise**2
    return risks(
        len(n),
        bias=ratio(n * residual, gap),
        variance=ratio(noise * np.maximum(n - gap, 0), gap),
        train=ratio(slack**2 / n * (noise + residual), gap),
        gap=gap,
    )
