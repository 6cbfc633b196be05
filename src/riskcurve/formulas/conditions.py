"""Where a deterministic equivalent fails, and where it is only rough.

An equivalent supposes that a fit's error is an average over many degrees of freedom. Their number
is the gap, ``n - df2``. The limits here come from the comparisons with simulation that
benchmarks/conditions.py repeats.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from riskcurve._types import Bools, Floats
from riskcurve.formulas.risks import Points, Risks
from riskcurve.learners.base import Learner
from riskcurve.problems.features import GaussianSketch, RandomFeatures
from riskcurve.problems.models import Latent
from riskcurve.problems.ranks import latent_rank, peak_distances, rank_range

# An equivalent's relative error is about 1 / gap for Gaussian rows, and 2.5 / gap for Laplace
# rows. Below these gaps it passes a tenth.
_ROUGH_GAP = 10
_ROUGH_GAP_NON_GAUSSIAN = 25
# The relative error from which a result gets a note.
_ROUGH_ERROR = 0.1
# With a gap below this, one or two directions decide the error.
_MIN_GAP = 2
# Every spectrum has a small gap near an interpolation threshold. At this distance from all
# thresholds, a small gap can only come from a steep spectrum.
_FAR_FROM_THRESHOLD = 20
# For random features, min(n, d) as a share of the number of quadratic terms in the inputs. The
# first share is refused, and the second gets a note.
_MAX_QUADRATIC_SHARE = 1 / 6
_ROUGH_QUADRATIC_SHARE = 1 / 20
# A fit that can learn all the signal has nearly converged once its bias is this share of it.
_NEARLY_CONVERGED = 0.01


def uncovered(case: str) -> ValueError:
    """The error for a case that only simulation can answer."""
    return ValueError(f"No formula covers {case}. Use simulate, which takes the same arguments.")


def require_enough_inputs(problem: Latent, points: Points) -> None:
    """Refuse random features whose nonlinear part could be learnt, and so is not like noise.

    That part acts as a penalty equal to its variance. A larger penalty `points.value` keeps it from
    being learnt, so what counts then is its share of the two together.
    """
    if not isinstance(problem.features, RandomFeatures):
        return
    share = _share_of_quadratics(problem, points)
    nonlinear = problem.features.moments.residual_variance
    penalised_share = share * nonlinear / (nonlinear + points.value)
    fails = (share > _MAX_QUADRATIC_SHARE) & (penalised_share > _ROUGH_QUADRATIC_SHARE)
    if fails.any():
        size, share = np.minimum(points.n, points.d)[fails].max(), share[fails].max()
        max_size = size * _MAX_QUADRATIC_SHARE / share
        min_penalty = nonlinear * (share / _ROUGH_QUADRATIC_SHARE - 1)
        raise uncovered(
            f"{size:g} rows and features on only {problem.size:g} latent features: for nonlinear "
            f"random features, n or d must be at most m (m + 1) / 12, here {max_size:.3g}, or "
            f"alpha above {min_penalty:.3g}"
        )


def require_wide_gap(problem: Latent, points: Points, found: Risks) -> None:
    """Refuse a spectrum so steep that a few of its directions decide the error."""
    narrow = points[~found["exact"] & (found["gap"] < _MIN_GAP)]
    if not len(narrow.n):
        return
    # There is a threshold wherever two of these sizes meet. The 0 stands for sizes that are small.
    if isinstance(problem.features, GaussianSketch):
        sizes = [np.zeros(1), narrow.n, narrow.d, np.array([latent_rank(problem)])]
    else:
        sizes = [np.zeros(1), narrow.n, rank_range(problem, narrow.d)[1]]
    is_far = np.ones(len(narrow.n), bool)
    for first, second in itertools.combinations(sizes, 2):
        is_far &= np.abs(first - second) >= _FAR_FROM_THRESHOLD
    if is_far.any():
        raise uncovered(
            f"a spectrum that falls so steeply that, at n = {narrow.n[is_far][0]:g} and "
            f"d = {narrow.d[is_far][0]:g}, one or two directions decide the error"
        )


def cautions(problem: Latent, learner: Learner, points: Points, found: Risks) -> Iterator[str]:
    """Notes on the points where an equivalent is rough."""
    approximate = ~found["exact"] & np.isfinite(found["bias"] + found["variance"])
    rough_gap = _ROUGH_GAP if problem.rows == "gaussian" else _ROUGH_GAP_NON_GAUSSIAN
    has_small_gap = found["gap"] < rough_gap
    has_rough_bias = _shrinkage_bias_error(problem, learner, points, found) > _ROUGH_ERROR
    has_few_inputs = _share_of_quadratics(problem, points) > _ROUGH_QUADRATIC_SHARE
    reasons = {
        "at a small size or near a peak": has_small_gap,
        "at a small size where the bias comes from the penalty": has_rough_bias & ~has_small_gap,
        "with so few latent features": has_few_inputs,
    }
    for reason, is_rough in reasons.items():
        if count := np.count_nonzero(approximate & is_rough):
            yield (
                f"The formula is an approximation. It may be off by a tenth or more {reason}, as "
                f"at {count} of the {len(points.n)} points. Check those with simulate."
            )
    if count := np.count_nonzero(approximate & _is_converging(problem, learner, points, found)):
        yield (
            f"At {count} of the {len(points.n)} points, training has removed nearly all the error. "
            "The formula is an approximation, and may be off by any factor in the little that is "
            "left. Check those with simulate."
        )


def _shrinkage_bias_error(
    problem: Latent, learner: Learner, points: Points, found: Risks
) -> Floats:
    """The relative error of ridge's equivalent where the penalty causes all the bias; else 0.

    For a weak penalty that bias is proportional to the second moment of an inverse Wishart matrix.
    With N rows and a gap g, the moment is ``(N - 1) / (g (g - 1) (g - 3))`` (von Rosen 1988), and
    the equivalent takes it as ``N / g^3``: too little by about 4 / g. A sketch is a second Wishart
    matrix, which adds its own 4 / g. In simulations, a stronger penalty lowers the error with the
    square of the share of each coefficient that the fit keeps.
    """
    if not learner.is_penalty:
        return np.zeros(len(points.n))
    with np.errstate(divide="ignore", invalid="ignore"):
        error = 4 / found["gap"]
        if isinstance(problem.features, GaussianSketch):
            error += 4 / (found["gap"] + np.abs(points.n - points.d))
        # The bias is the signal's variance times (1 - kept)^2, if all coefficients shrink alike.
        kept = np.maximum(1 - np.sqrt(found["bias"] / problem.signal_variance), 0)
        bias_share = found["bias"] / (found["bias"] + found["variance"])
        error *= kept**2 * bias_share
    # Ranks can be costly, so they are found only where they could lead to a note.
    if (is_large := error > _ROUGH_ERROR).any():
        is_large[is_large] = _can_learn_all_signal(problem, points[is_large])
    return np.where(is_large, error, 0)


def _is_converging(problem: Latent, learner: Learner, points: Points, found: Risks) -> Bools:
    """Where a gradient method's error falls exponentially, with no noise or omitted signal left.

    The rate is the design's least eigenvalue. That varies between draws, so the mean error comes
    from the slowest of them, and an equivalent knows only the typical one.
    """
    bias = found["bias"]
    is_small = (found["variance"] <= bias) & (bias < _NEARLY_CONVERGED * problem.signal_variance)
    if learner.parameter is None or learner.is_penalty or not is_small.any():
        return np.zeros_like(is_small)
    return is_small & _can_learn_all_signal(problem, points)


def _can_learn_all_signal(problem: Latent, points: Points) -> Bools:
    """Where least squares would have no bias: the features span the signal, and the rows them."""
    bias_distance, _ = peak_distances(problem, points.n, points.d)
    _, rank = rank_range(problem, points.d)
    return np.isinf(bias_distance) & (rank < points.n)


def _share_of_quadratics(problem: Latent, points: Points) -> Floats:
    """min(n, d) over the number of quadratic terms in the inputs of random features; else 0."""
    if not isinstance(problem.features, RandomFeatures):
        return np.zeros(len(points.n))
    return np.minimum(points.n, points.d) / (problem.size * (problem.size + 1) / 2)
