"""Step sizes set by the population, so that formulas and simulations take the same steps."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import GradientMethod, Learner
from riskcurve.problems.features import FirstFeatures
from riskcurve.problems.models import Latent


def step_rule(problem: Latent, learner: Learner, d: float) -> Callable[[int, float], float] | None:
    """The step at each n and each size up to `d`: by default, half of one sure to be stable.

    None if the learner takes no steps, or if the features' covariance is itself random, so that
    each design must set and check its own.
    """
    is_fixed = isinstance(problem.features, FirstFeatures) or (
        problem.features.selects and problem.is_isotropic
    )
    if not is_fixed or not isinstance(learner, GradientMethod):
        return None
    if learner.step_size is not None:
        _check_step(problem, learner, learner.step_size, d)
    if problem.is_isotropic:
        return partial(_isotropic_step, learner, float(problem.at(np.ones(1))[1][0]))
    variances = _variances(problem, d)
    if problem.is_diagonal:
        tops = np.maximum.accumulate(variances)
    else:
        tops = np.full(len(variances), np.linalg.eigvalsh(problem.matrices()[0])[-1])
    return partial(_step, learner, tops, np.cumsum(variances), problem.trace)


def _variances(problem: Latent, d: float) -> Floats:
    return problem.coordinates(problem.head if d == math.inf else int(d)).variances


def _check_step(problem: Latent, learner: GradientMethod, step: float, d: float) -> None:
    """More features can only lower the limit, so the largest d decides."""
    if problem.is_isotropic:
        eigenvalues, counts = problem.at(np.ones(1))[1], np.array([float(d)])
    else:
        eigenvalues = _variances(problem, d)
        if not problem.is_diagonal:
            eigenvalues = np.linalg.eigvalsh(problem.matrices()[0][: int(d), : int(d)]).astype(
                float
            )
        counts = np.ones_like(eigenvalues)
        if d == math.inf and eigenvalues[-1] > 0:
            counts[-1] += max(problem.trace - eigenvalues.sum(), 0) / eigenvalues[-1]
    if step >= (limit := learner.population_limit(eigenvalues, counts)):
        raise ValueError(
            f"step_size={step:g} makes {type(learner).__name__} diverge at d = {d:g}. The largest "
            f"stable step is {limit:.4g}; use a smaller one, or leave step_size out."
        )


def _isotropic_step(learner: GradientMethod, level: float, n: int, d: float) -> float:
    return _given_or_safe(learner, n, level, level * d)


def _step(
    learner: GradientMethod, tops: Floats, traces: Floats, whole: float, n: int, d: float
) -> float:
    if d == math.inf:
        return _given_or_safe(learner, n, tops[-1], whole)
    return _given_or_safe(learner, n, tops[int(d) - 1], traces[int(d) - 1])


def _given_or_safe(learner: GradientMethod, n: int, top: float, trace: float) -> float:
    if learner.step_size is not None:
        return learner.step_size
    if top == 0:
        return 1.0  # nothing varies, so no step moves
    return learner.population_step(n, top, trace)
