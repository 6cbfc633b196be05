"""Step sizes set by the population, so that formulas and simulations take the same steps."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import Learner
from riskcurve.learners.sgd import SGD
from riskcurve.problems.features import FirstFeatures
from riskcurve.problems.models import Latent

EDGE_MARGIN = 8.0
"""A Gaussian matrix has a singular value this far past its bulk less than once in 1e13 draws."""


def default_step(
    problem: Latent, learner: Learner, d: float
) -> Callable[[int, float], float] | None:
    """The step at each n and each size up to `d`: half of one that is sure to be stable.

    None where the features' covariance is itself random, so that each design must set its own.
    """
    fixed = isinstance(problem.features, FirstFeatures)
    if not fixed and not (problem.features.selects and problem.is_isotropic):
        return None
    if problem.is_isotropic:
        level = float(problem.at(np.ones(1))[1][0])
        return partial(_isotropic_step, learner, level)
    variances = problem.coordinates(problem.head if d == math.inf else int(d)).variances
    if problem.is_diagonal:
        tops = np.maximum.accumulate(variances)
    else:
        tops = np.full(len(variances), np.linalg.eigvalsh(problem.matrices()[0])[-1])
    return partial(_step, learner, tops, np.cumsum(variances), problem.trace)


def largest_descent_step(n: float, top: float, trace: float) -> float:
    """Gradient descent is stable below this step on all but a negligible share of designs.

    `top` and `trace` are the largest eigenvalue of the features' covariance and their sum.
    """
    return 2 * n / (math.sqrt(top) * (math.sqrt(n) + EDGE_MARGIN) + math.sqrt(trace)) ** 2


def _isotropic_step(learner: Learner, level: float, n: int, d: float) -> float:
    return _half_stable(learner, n, level, level * d)


def _step(learner: Learner, tops: Floats, traces: Floats, whole: float, n: int, d: float) -> float:
    if d == math.inf:
        return _half_stable(learner, n, tops[-1], whole)
    return _half_stable(learner, n, tops[int(d) - 1], traces[int(d) - 1])


def _half_stable(learner: Learner, n: int, top: float, trace: float) -> float:
    if top == 0:
        return 1.0  # nothing varies, so no step moves
    if isinstance(learner, SGD):
        # Of all spectra with this top and trace, the flat one is the least stable.
        return learner.batch_size / (trace + top * (learner.batch_size + 1))
    return largest_descent_step(n, top, trace) / 2
