"""Which formula covers which problem and learner."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.formulas import best, gradient, isotropic, random_features, sgd, sketch, spectral
from riskcurve.formulas.conditions import require_enough_inputs, require_wide_gap, uncovered
from riskcurve.formulas.risks import Points, Risks, risks
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import GradientDescent, GradientFlow, MinNorm, Ridge
from riskcurve.learners.sgd import SGD
from riskcurve.problems.features import FirstFeatures, GaussianSketch, RandomFeatures
from riskcurve.problems.models import Latent
from riskcurve.problems.ranks import peak_distances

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
    (_FIRST, GradientDescent): gradient.descent,
    (_FIRST, GradientFlow): gradient.flow,
    (_FIRST, SGD): sgd.one_pass,
    (_SKETCH, MinNorm): sketch.ridge,
    (_SKETCH, Ridge): sketch.ridge,
    (_SKETCH, GradientDescent): gradient.descent,
    (_SKETCH, GradientFlow): gradient.flow,
    (_SKETCH, SGD): sgd.one_pass_on_sketch,
    (_NONLINEAR, MinNorm): random_features.ridge,
    (_NONLINEAR, Ridge): random_features.ridge,
}

_BLOCK = 4096
_SEARCH_BLOCK = 256
"""Few enough sizes that their densities stay cached during a search."""


def predict(problem: Latent, learner: Learner, at: Points) -> tuple[Risks, Floats]:
    """The risks at each point, and the parameter there, which for ``"best"`` is found first."""
    run = partial(_in_blocks, _formula(problem, learner, at), problem, learner)
    edges = np.zeros(len(at.n), int)
    if learner.parameter is None:  # least squares is ridge with no penalty
        at = Points(at.n, at.d, np.zeros_like(at.n))
    elif learner.is_oracle:
        values, edges = _best_values(problem, learner, at, run)
        at = Points(at.n, at.d, values)
    require_enough_inputs(problem, at)
    found = run(at)
    found["at_edge"] = edges
    require_wide_gap(problem, at, found)
    return found, at.value


def _best_values(
    problem: Latent, learner: Learner, at: Points, run: Callable[[Points], Risks]
) -> tuple[Floats, Ints]:
    values = np.full(len(at.n), np.inf)
    if FORMULAS[_design(problem), type(learner)] is isotropic.ridge:
        values = isotropic.best_penalty(problem, at)
    unknown, edges = np.flatnonzero(np.isinf(values)), np.where(values == 0, -1, 0)
    for first in range(0, len(unknown), _SEARCH_BLOCK):
        block = unknown[first : first + _SEARCH_BLOCK]
        values[block], edges[block] = best.search(problem, learner, at[block], run)
    return values, edges


def _in_blocks(formula: Formula, problem: Latent, learner: Learner, at: Points) -> Risks:
    """Bound the memory of one call. Correlated features have other eigenvectors at each d."""
    result = risks(len(at.n))
    apart = not problem.is_diagonal and problem.features.selects
    for group in at.groups(at.d) if apart else [np.arange(len(at.n))]:
        for first in range(0, len(group), _BLOCK):
            block = group[first : first + _BLOCK]
            result[block] = formula(problem, learner, at[block])
    if isinstance(learner, MinNorm | Ridge):
        _mark_infinite_means(problem, at, result)
    return result


def _mark_infinite_means(problem: Latent, at: Points, found: Risks) -> None:
    """Without a penalty, the mean is infinite one size from the peak too. No equivalent sees that.

    Rows of signs are the exception, as they make finitely many designs.
    """
    if problem.rows == "rademacher" and problem.features.selects:
        return
    unpenalised = np.flatnonzero((at.value == 0) & ~found["exact"])
    if unpenalised.size:
        distances = peak_distances(problem, at.n[unpenalised], at.d[unpenalised])
        for name, distance in zip(("bias", "variance"), distances, strict=True):
            found[name][unpenalised[distance <= 1]] = np.inf


def _formula(problem: Latent, learner: Learner, at: Points) -> Formula:
    design = _design(problem)
    if (formula := FORMULAS.get((design, type(learner)))) is None:
        raise uncovered(f"{type(learner).__name__} on {design}")
    if learner.is_tuned:
        raise uncovered("'auto', which tunes on each training set ('best' is covered)")
    if isinstance(learner, SGD):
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
        if features.has_bias(problem.size):
            return "random features with a bias"
        return _NONLINEAR
    return f"{features!r} with this covariance" if features.is_linear else repr(features)


def _check_one_pass(problem: Latent, learner: SGD, at: Points) -> None:
    if problem.rows != "gaussian":
        raise uncovered(f"SGD on {problem.rows} rows")
    if not problem.is_diagonal and problem.test_covariance is not None:
        raise uncovered("SGD with correlated features and a test_covariance")
    if (
        learner.sampling != "epochs"
        or learner.is_oracle
        or np.any(np.fmax(at.value, 1) * learner.batch_size > at.n)
    ):
        raise uncovered(
            "SGD that may reuse rows (one pass needs sampling='epochs' and given steps of at most "
            "n // batch_size)"
        )
