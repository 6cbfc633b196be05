"""Step sizes set by the population, so that formulas and simulations take the same steps."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import GradientMethod, Learner
from riskcurve.problems.features import FirstFeatures, GaussianSketch
from riskcurve.problems.models import Latent

SKETCH_MARGIN = 3.0
"""How far a standard Gaussian matrix's top singular value may exceed sqrt(rows) + sqrt(columns).

It goes further about once in 1e5 draws.
"""


def step_rule(problem: Latent, learner: Learner, d: float) -> Callable[[int, float], float] | None:
    """The step at each n and each size up to `d`: by default, half of one sure to be stable.

    None if the learner takes no steps, or if each design must set and check its own. That is so
    for a given step on a sketch, and for any other features whose covariance is random.
    """
    if not isinstance(learner, GradientMethod):
        return None
    features = problem.features
    if isinstance(features, GaussianSketch) and learner.step_size is None:
        return partial(_sketch_step, learner, top_eigenvalue(problem), problem.trace)
    if not (isinstance(features, FirstFeatures) or (features.selects and problem.is_isotropic)):
        return None
    if learner.step_size is not None:
        _check_step(problem, learner, learner.step_size, d)
    if problem.is_isotropic:
        return partial(_isotropic_step, learner, problem.first_variance)
    variances = _variances(problem, d)
    if problem.is_diagonal:
        tops = np.maximum.accumulate(variances)
    else:
        tops = np.full(len(variances), top_eigenvalue(problem))
    return partial(_step, learner, tops, np.cumsum(variances), problem.trace)


def top_eigenvalue(problem: Latent) -> float:
    """The largest eigenvalue of the covariance of all the latent features."""
    if problem.is_diagonal:
        return float(_variances(problem, math.inf).max())
    return float(np.linalg.eigvalsh(problem.matrices()[0])[-1])


def _sketch_step(learner: GradientMethod, top: float, trace: float, n: int, d: float) -> float:
    """The step for a covariance whose top eigenvalue and trace nearly no sketch exceeds."""
    margin = SKETCH_MARGIN * math.sqrt(top / d)
    sketched_top = (math.sqrt(top) + math.sqrt(trace / d) + margin) ** 2
    return learner.population_step(n, sketched_top, (math.sqrt(trace) + margin) ** 2)


def _variances(problem: Latent, d: float) -> Floats:
    return problem.coordinates(problem.head if d == math.inf else int(d)).variances


def _check_step(problem: Latent, learner: GradientMethod, step: float, d: float) -> None:
    """Refuse a step that is unstable at the largest size `d`. Fewer features are more stable."""
    if problem.is_isotropic:
        eigenvalues, counts = np.array([problem.first_variance]), np.array([float(d)])
    else:
        eigenvalues = _variances(problem, d)
        if not problem.is_diagonal:
            covariance = problem.matrices()[0][: int(d), : int(d)]
            eigenvalues = np.linalg.eigvalsh(covariance).astype(float)
        counts = np.ones_like(eigenvalues)
        if d == math.inf and eigenvalues[-1] > 0:
            # The features that are not listed count as copies of the last one, with their trace.
            counts[-1] += max(problem.trace - eigenvalues.sum(), 0) / eigenvalues[-1]
    if step >= (limit := learner.population_limit(eigenvalues, counts)):
        raise ValueError(
            f"step_size={step:g} makes {type(learner).__name__} diverge at d = {d:g}. The largest "
            f"stable step is {limit:.4g}; use a smaller one, or leave step_size out."
        )


def _isotropic_step(learner: GradientMethod, variance: float, n: int, d: float) -> float:
    return _given_or_safe(learner, n, variance, variance * d)


def _step(
    learner: GradientMethod, tops: Floats, traces: Floats, full_trace: float, n: int, d: float
) -> float:
    """The step on the first d features, from the top eigenvalue and the trace at each d."""
    if d == math.inf:
        return _given_or_safe(learner, n, tops[-1], full_trace)
    return _given_or_safe(learner, n, tops[int(d) - 1], traces[int(d) - 1])


def _given_or_safe(learner: GradientMethod, n: int, top: float, trace: float) -> float:
    if learner.step_size is not None:
        return learner.step_size
    if top == 0:
        return 1.0  # nothing varies, so no step moves
    return learner.population_step(n, top, trace)
