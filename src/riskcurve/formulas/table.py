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

# The kinds of design, in the words that an error uses for them.
_ISOTROPIC = "isotropic features"
_ANISOTROPIC = "anisotropic features"
_SKETCH = "a Gaussian sketch"
_NONLINEAR = "nonlinear random features"

FORMULAS: dict[tuple[str, type[Learner]], Formula] = {
    (_ISOTROPIC, MinNorm): spectral.ridge,
    (_ISOTROPIC, Ridge): isotropic.ridge,
    (_ISOTROPIC, GradientDescent): isotropic.filtered,
    (_ISOTROPIC, GradientFlow): isotropic.filtered,
    (_ISOTROPIC, SGD): sgd.one_pass,
    (_ANISOTROPIC, MinNorm): spectral.ridge,
    (_ANISOTROPIC, Ridge): spectral.ridge,
    (_ANISOTROPIC, GradientDescent): gradient.descent,
    (_ANISOTROPIC, GradientFlow): gradient.flow,
    (_ANISOTROPIC, SGD): sgd.one_pass,
    (_SKETCH, MinNorm): sketch.ridge,
    (_SKETCH, Ridge): sketch.ridge,
    (_SKETCH, GradientDescent): gradient.descent,
    (_SKETCH, GradientFlow): gradient.flow,
    (_SKETCH, SGD): sgd.one_pass_on_sketch,
    (_NONLINEAR, MinNorm): random_features.ridge,
    (_NONLINEAR, Ridge): random_features.ridge,
}

# The points in one call of a formula, which bounds its memory.
_BLOCK = 4096
# The points in one search for "best": few enough that their densities stay cached throughout.
_SEARCH_BLOCK = 256


def predict(problem: Latent, learner: Learner, points: Points) -> tuple[Risks, Floats]:
    """The risks at each point, and the parameter there, which for ``"best"`` is found first."""
    run = partial(_in_blocks, _formula(problem, learner, points), problem, learner)
    edges = np.zeros(len(points.n), int)
    if learner.parameter is None:  # least squares is ridge with no penalty
        points = Points(points.n, points.d, np.zeros_like(points.n))
    elif learner.is_oracle:
        values, edges = _best_values(problem, learner, points, run)
        points = Points(points.n, points.d, values)
    require_enough_inputs(problem, points)
    found = run(points)
    found["at_edge"] = edges
    require_wide_gap(problem, points, found)
    return found, points.value


def _best_values(
    problem: Latent, learner: Learner, points: Points, run: Callable[[Points], Risks]
) -> tuple[Floats, Ints]:
    """The best parameter and its edge at each point: in closed form if known, else by search."""
    values = np.full(len(points.n), np.inf)
    if FORMULAS[_design(problem), type(learner)] is isotropic.ridge:
        values = isotropic.best_penalty(problem, points)
    edges = np.where(values == 0, -1, 0)
    unknown = np.flatnonzero(np.isinf(values))
    for first in range(0, len(unknown), _SEARCH_BLOCK):
        block = unknown[first : first + _SEARCH_BLOCK]
        values[block], edges[block] = best.search(problem, learner, points[block], run)
    return values, edges


def _in_blocks(formula: Formula, problem: Latent, learner: Learner, points: Points) -> Risks:
    """Evaluate `formula` at every point, a block at a time."""
    result = risks(len(points.n))
    # The first d of some correlated features have different eigenvectors at each d.
    needs_one_d = not problem.is_diagonal and problem.features.selects
    groups = points.groups(points.d) if needs_one_d else [np.arange(len(points.n))]
    for group in groups:
        for first in range(0, len(group), _BLOCK):
            block = group[first : first + _BLOCK]
            result[block] = formula(problem, learner, points[block])
    if isinstance(learner, MinNorm | Ridge):
        _mark_infinite_means(problem, points, result)
    return result


def _mark_infinite_means(problem: Latent, points: Points, found: Risks) -> None:
    """Set the risk to infinity where an unpenalised fit is within 1 of the interpolation threshold.

    The mean of an inverse Wishart matrix is infinite there, but an equivalent is infinite only at
    the threshold itself. Rademacher rows make finitely many designs, so their mean stays finite.
    """
    if problem.rows == "rademacher" and problem.features.selects:
        return
    unpenalised = np.flatnonzero((points.value == 0) & ~found["exact"])
    if unpenalised.size:
        distances = peak_distances(problem, points.n[unpenalised], points.d[unpenalised])
        for name, distance in zip(("bias", "variance"), distances, strict=True):
            found[name][unpenalised[distance <= 1]] = np.inf


def _formula(problem: Latent, learner: Learner, points: Points) -> Formula:
    design = _design(problem)
    if (formula := FORMULAS.get((design, type(learner)))) is None:
        raise uncovered(f"{type(learner).__name__} on {design}")
    if learner.is_tuned:
        raise uncovered("'auto', which tunes on each training set ('best' is covered)")
    if isinstance(learner, SGD):
        _check_one_pass(problem, learner, points)
    return formula


def _design(problem: Latent) -> str:
    """What kind of design the model sees: the first half of a key of `FORMULAS`."""
    features = problem.features
    if features.selects and problem.is_isotropic:
        return _ISOTROPIC
    if isinstance(features, FirstFeatures):
        return _ANISOTROPIC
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


def _check_one_pass(problem: Latent, learner: SGD, points: Points) -> None:
    if problem.rows != "gaussian":
        raise uncovered(f"SGD on {problem.rows} rows")
    if not problem.is_diagonal and problem.test_covariance is not None:
        raise uncovered("SGD with correlated features and a test_covariance")
    rows_used = np.fmax(points.value, 1) * learner.batch_size  # a value of NaN means one whole pass
    if learner.sampling != "epochs" or learner.is_oracle or np.any(rows_used > points.n):
        raise uncovered(
            "SGD that may reuse rows (one pass needs sampling='epochs' and given steps of at most "
            "n // batch_size)"
        )
