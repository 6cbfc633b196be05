"""Which formula covers which problem and learner."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from riskcurve._types import Floats
from riskcurve.formulas import best, isotropic, random_features, sgd, sketch, spectral
from riskcurve.formulas.risks import Points, Risks, risks
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import GradientDescent, GradientFlow, MinNorm, Ridge
from riskcurve.learners.sgd import SGD
from riskcurve.problems.features import FirstFeatures, GaussianSketch, RandomFeatures
from riskcurve.problems.models import Latent

Formula = Callable[[Latent, Any, Points], Risks]

_ISOTROPIC, _FIRST = "isotropic features", "anisotropic features"
_SKETCH, _NONLINEAR = "a Gaussian sketch", "nonlinear random features"

FORMULAS: dict[tuple[str, type[Learner]], Formula] = {
    (_ISOTROPIC, MinNorm): spectral.ridge,
    (_ISOTROPIC, Ridge): isotropic.ridge,
    (_ISOTROPIC, GradientDescent): isotropic.filtered,
    (_ISOTROPIC, GradientFlow): isotropic.filtered,
    (_ISOTROPIC, SGD): sgd.one_pass,
    (_FIRST, MinNorm): spectral.ridge,
    (_FIRST, Ridge): spectral.ridge,
    (_FIRST, GradientFlow): spectral.flow,
    (_FIRST, SGD): sgd.one_pass,
    (_SKETCH, MinNorm): sketch.ridge,
    (_SKETCH, Ridge): sketch.ridge,
    (_NONLINEAR, MinNorm): random_features.ridge,
    (_NONLINEAR, Ridge): random_features.ridge,
}

_BLOCK = 4096
_SEARCH_BLOCK = 256
"""Few enough sizes that their densities stay cached during a search."""


def predict(problem: Latent, learner: Learner, at: Points) -> tuple[Risks, Floats]:
    """The risks at each point, and the parameter there, which for ``"best"`` is found first."""
    run = partial(_in_blocks, _formula(problem, learner, at), problem, learner)
    if learner.parameter is None:  # least squares is ridge with no penalty
        at = Points(at.n, at.d, np.zeros_like(at.n))
    elif learner.is_oracle:
        at = Points(at.n, at.d, _best_values(problem, learner, at, run))
    return run(at), at.value


def _best_values(
    problem: Latent, learner: Learner, at: Points, run: Callable[[Points], Risks]
) -> Floats:
    values = np.full(len(at.n), np.inf)
    if FORMULAS[_design(problem), type(learner)] is isotropic.ridge:
        values = isotropic.best_penalty(problem, at)
    unknown = np.flatnonzero(np.isinf(values))
    for first in range(0, len(unknown), _SEARCH_BLOCK):
        block = unknown[first : first + _SEARCH_BLOCK]
        values[block] = best.search(problem, learner, at[block], run)
    return values


def _in_blocks(formula: Formula, problem: Latent, learner: Learner, at: Points) -> Risks:
    """Bound the memory of one call. Correlated features have other eigenvectors at each d."""
    result = risks(len(at.n))
    apart = not problem.is_diagonal and problem.features.selects
    for group in at.groups(at.d) if apart else [np.arange(len(at.n))]:
        for first in range(0, len(group), _BLOCK):
            block = group[first : first + _BLOCK]
            result[block] = formula(problem, learner, at[block])
    return result


def _formula(problem: Latent, learner: Learner, at: Points) -> Formula:
    design = _design(problem)
    if (formula := FORMULAS.get((design, type(learner)))) is None:
        raise _uncovered(f"{type(learner).__name__} on {design}")
    if learner.is_tuned:
        raise _uncovered("'auto', which tunes on each training set ('best' is covered)")
    if formula is sgd.one_pass:
        _check_one_pass(problem, learner, at)
    return formula


def _design(problem: Latent) -> str:
    """What kind of design the model sees: the first half of a key of `FORMULAS`."""
    features = problem.features
    if features.selects and problem.is_isotropic:
        return _ISOTROPIC
    if isinstance(features, FirstFeatures):
        return _FIRST
    if problem.test_covariance is not None:
        return f"{features!r} with a test_covariance"
    if isinstance(features, GaussianSketch):
        return _SKETCH
    if isinstance(features, RandomFeatures):
        standard = problem.is_isotropic and problem.trace == problem.size
        if features.kind == "fourier" or not standard or problem.rows != "gaussian":
            return "random features other than 'relu' or 'tanh' of a standard Gaussian w"
        return _NONLINEAR
    return f"{features!r} with this covariance"


def _check_one_pass(problem: Latent, learner: Any, at: Points) -> None:
    if problem.rows != "gaussian":
        raise _uncovered(f"SGD on {problem.rows} rows")
    if not problem.is_diagonal and problem.test_covariance is not None:
        raise _uncovered("SGD with correlated features and a test_covariance")
    if (
        learner.sampling != "epochs"
        or learner.is_oracle
        or np.any(np.fmax(at.value, 1) * learner.batch_size > at.n)
    ):
        raise _uncovered(
            "SGD that may reuse rows (one pass needs sampling='epochs' and given steps of at most "
            "n // batch_size)"
        )


def _uncovered(case: str) -> ValueError:
    return ValueError(f"No formula covers {case}. Use simulate, which takes the same arguments.")
