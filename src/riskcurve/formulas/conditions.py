"""Where a deterministic equivalent fails, and where it is only rough.

An equivalent supposes that a fit's error is an average over many degrees of freedom. The limits
here come from the comparisons with simulation that benchmarks/conditions.py repeats.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riskcurve._types import Floats
from riskcurve.formulas.risks import Points, Risks
from riskcurve.learners.base import Learner
from riskcurve.problems.features import GaussianSketch, RandomFeatures
from riskcurve.problems.models import Latent
from riskcurve.problems.ranks import latent_rank, peak_distances, rank_range

# An equivalent is off by about 1 / gap for Gaussian rows, and 2.5 / gap for Laplace rows.
_ROUGH_GAP, _ROUGH_GAP_OF_OTHER_ROWS = 10, 25
# Every spectrum has a small gap near a threshold. One that is still below the first of these at
# the second's distance from all thresholds is too steep for the equivalent ever to converge.
_LEAST_GAP, _FAR = 2, 20
# For random features: min(n, d), as a share of the number of quadratic terms in the inputs.
_MOST_SHARE, _ROUGH_SHARE = 1 / 6, 1 / 20
# A fit that can learn all the signal has nearly converged once its bias is this share of it.
_NEARLY_CONVERGED = 0.01


def uncovered(case: str) -> ValueError:
    """The error for a case that only simulation can answer."""
    return ValueError(f"No formula covers {case}. Use simulate, which takes the same arguments.")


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


def require_enough_inputs(problem: Latent, at: Points) -> None:
    """Refuse random features whose nonlinear part could be learnt, and so is not like noise.

    That part acts as a penalty equal to its variance. A larger penalty `at.value` keeps it from
    being learnt, so what counts then is its share of the two together.
    """
    if not isinstance(problem.features, RandomFeatures):
        return
    share, nonlinear = _share_of_quadratics(problem, at), problem.features.moments.residual_variance
    penalised_share = share * nonlinear / (nonlinear + at.value)
    fails = (share > _MOST_SHARE) & (penalised_share > _ROUGH_SHARE)
    if fails.any():
        size, share = np.minimum(at.n, at.d)[fails].max(), share[fails].max()
        raise uncovered(
            f"{size:g} rows and features on only {problem.size:g} latent features: for nonlinear "
            f"random features, n or d must be at most m (m + 1) / 12, here "
            f"{size * _MOST_SHARE / share:.3g}, or alpha above "
            f"{nonlinear * (share / _ROUGH_SHARE - 1):.3g}"
        )


def require_wide_gap(problem: Latent, at: Points, found: Risks) -> None:
    """Refuse a spectrum so steep that a few of its directions decide the error."""
    narrow = at[~found["exact"] & (found["gap"] < _LEAST_GAP)]
    if not len(narrow.n):
        return
    sizes = [np.zeros(1), narrow.n, rank_range(problem, narrow.d)[1]]
    if isinstance(problem.features, GaussianSketch):
        sizes[2:] = narrow.d, np.array([latent_rank(problem)])
    is_far = np.ones(len(narrow.n), bool)
    for first, second in itertools.combinations(sizes, 2):
        is_far &= np.abs(first - second) >= _FAR
    if is_far.any():
        raise uncovered(
            f"a spectrum that falls so steeply that, at n = {narrow.n[is_far][0]:g} and "
            f"d = {narrow.d[is_far][0]:g}, one or two directions decide the error"
        )


def cautions(problem: Latent, learner: Learner, at: Points, found: Risks) -> Iterator[str]:
    """Notes on the points where an equivalent is rough."""
    approximate = ~found["exact"] & np.isfinite(found["bias"] + found["variance"])
    rough_gap = _ROUGH_GAP if problem.rows == "gaussian" else _ROUGH_GAP_OF_OTHER_ROWS
    reasons = {
        "at a small size or near a peak": found["gap"] < rough_gap,
        "with so few latent features": _share_of_quadratics(problem, at) > _ROUGH_SHARE,
    }
    for reason, is_rough in reasons.items():
        if count := np.count_nonzero(approximate & is_rough):
            yield (
                f"The equivalent may be off by a tenth or more {reason}, as at {count} of the "
                f"{len(at.n)} points. Check those with simulate."
            )
    if count := np.count_nonzero(approximate & _is_converging(problem, learner, at, found)):
        yield (
            f"At {count} of the {len(at.n)} points, training has removed nearly all the error. The "
            "equivalent may be off by any factor in the little that is left. Check those with "
            "simulate."
        )


def _is_converging(
    problem: Latent, learner: Learner, at: Points, found: Risks
) -> NDArray[np.bool_]:
    """Where a gradient method's error falls exponentially, with nothing to stop it.

    The rate is the design's least eigenvalue. That varies between draws, so the mean error comes
    from the slowest of them, and an equivalent knows only the typical one.
    """
    signal = problem.coordinates(0).omitted
    is_small = (found["variance"] <= found["bias"]) & (found["bias"] < _NEARLY_CONVERGED * signal)
    if learner.parameter is None or learner.is_penalty or not is_small.any():
        return np.zeros_like(is_small)
    omits_no_signal = np.isinf(peak_distances(problem, at.n, at.d)[0])
    return is_small & omits_no_signal & (rank_range(problem, at.d)[1] < at.n)


def _share_of_quadratics(problem: Latent, at: Points) -> Floats:
    if not isinstance(problem.features, RandomFeatures):
        return np.zeros(len(at.n))
    return np.minimum(at.n, at.d) / (problem.size * (problem.size + 1) / 2)
