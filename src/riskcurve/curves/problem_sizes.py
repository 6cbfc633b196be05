"""The arguments that `theory` and `simulate` share."""

import math

import numpy as np

from riskcurve.curves.sizes import SizeLike, Sizes, parse_sizes
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import MinNorm
from riskcurve.problems.features import FirstFeatures, GaussianSketch
from riskcurve.problems.models import Latent, checked_problem


def checked_arguments(
    problem: object, learner: object, n: SizeLike, d: SizeLike | None
) -> tuple[Latent, Learner, Sizes, Sizes]:
    """The problem as a latent model, the learner, and the sizes. d may come back infinite."""
    latent = checked_problem(problem)
    learner = MinNorm() if learner is None else learner
    if not isinstance(learner, Learner):
        raise ValueError(
            f"learner must be one of riskcurve's, such as MinNorm() or Ridge(1.0), not {learner!r}."
        )
    return latent, learner, parse_sizes(n, "n"), _widths(latent, d)


def _widths(problem: Latent, d: SizeLike | None) -> Sizes:
    features = problem.features
    if problem.size < math.inf:
        widths = parse_sizes(d, "d", int(problem.size))
        if features.selects and widths.largest > problem.size:
            raise ValueError(
                f"d = {widths.largest} is more than the problem's {problem.size} latent features, "
                f"from which {features!r} selects. Use a smaller d, or GaussianSketch()."
            )
        return widths
    if isinstance(features, FirstFeatures):
        if d is None and problem.trace < math.inf:
            return Sizes(np.array([math.inf]), is_axis=False)
    elif not isinstance(features, GaussianSketch):
        raise ValueError(f"{features!r} needs finitely many latent features: give a law a size.")
    elif problem.trace == math.inf:
        raise ValueError(
            "A sketch of infinitely many latent features needs eigenvalues with a finite sum, "
            "such as PowerLaw(a) with a > 1. Raise the exponent, or give a law a size."
        )
    return parse_sizes(d, "d")
