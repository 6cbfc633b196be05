"""The step size of a gradient method at each point, and the check that it is stable."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from riskcurve._types import Floats
from riskcurve.formulas.risks import Points
from riskcurve.learners.filters import GradientDescent
from riskcurve.learners.sgd import SGD
from riskcurve.problems.models import Latent
from riskcurve.problems.steps import step_rule


def step_sizes(problem: Latent, learner: GradientDescent | SGD, points: Points) -> Floats:
    """The step that `simulate` takes at each point. The population must set it, not the design."""
    rule = step_rule(problem, learner, points.d.max())
    assert rule is not None
    return np.array([rule(n, d) for n, d in zip(points.n, points.d, strict=True)])


def default_step_sizes(problem: Latent, learner: GradientDescent | SGD, points: Points) -> Floats:
    """The step at each point if the learner gave none: half of one that is sure to be stable."""
    return step_sizes(problem, replace(learner, step_size=None), points)


def require_stable(step: float, limit: ArrayLike, n: ArrayLike, d: ArrayLike) -> None:
    """Refuse a step size that reaches the `limit` at any of these sizes."""
    worst = np.argmin(limit)
    least, rows, features = (np.ravel(values)[worst] for values in (limit, n, d))
    if step >= least:
        raise ValueError(
            f"step_size={step:g} diverges on some designs of n = {rows:g} and d = {features:g}, "
            f"which would dominate the mean. The largest stable step is {least:.4g}; use a "
            "smaller one, leave step_size out, or use simulate."
        )
