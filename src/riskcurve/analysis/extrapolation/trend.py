"""How the held-out error would change with the number of rows, and how sure that is.

Notes
-----
The posterior's predicted change is trusted as far as the rows look Gaussian, or the noise is pinned
down by rows to spare. Elsewhere it mistakes noise for signal that is yet to be learnt, so its slope
is damped. The constants were chosen on the development tasks of ``benchmarks/forecast.py``.

With groups, more rows means more groups. The part of the error that leave-one-out shows too falls
as it does for single rows. The rest lies between groups, and falls as it would for a table with one
row for each group: its mean.
"""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from riskcurve._types import Floats, Ints
from riskcurve.analysis.extrapolation.irregularity import (
    Leverages,
    cv_error,
    effective_targets,
    is_indicator,
    lasting_share,
    log_kurtosis,
    relative_stderr,
    target_tails,
    wild_share,
)
from riskcurve.analysis.extrapolation.posterior import Posterior
from riskcurve.analysis.extrapolation.spectrum import SpectrumEstimate
from riskcurve.analysis.tuned_ridge import RidgeFit, tuned_ridge
from riskcurve.linalg.blas import dense
from riskcurve.linalg.design import Design
from riskcurve.linalg.svd import thin_svd
from riskcurve.selection.tuning import tune
from riskcurve.tables.dataset import Dataset

FEWEST_GROUPS = 10
"""With fewer groups than this, nothing is claimed of the error between them."""

# Where the posterior's slope of log error on log rows is s, the damped one is
# _SMALL_SLOPE * s / (1 + s / _SLOPE_SCALE).
_SMALL_SLOPE = 1.3
_SLOPE_SCALE = 0.22

# Where leave-one-out is above the equivalent, some rows are unlike all others. More rows will cover
# those, so this share of the gap, within this range, is added to the slope.
_GAP_WEIGHT = 0.4
_GAP_RANGE = (-1.5, 0.3)

# A small sample usually lacks its share of a heavy-tailed target's worst rows, so its error is too
# low. The shift, in standard errors, weighs the target's tails against those of the residuals.
_TARGET_TAILS = 2.0
_RESIDUAL_TAILS = 0.6
_TAILS_RANGE = (-0.15, 0.3)
# A sample with more of its error in wild rows than this has been unlucky, and is shifted down.
_USUAL_WILD_SHARE = 0.25

# The weights of the two changes that `Leverages.changes_with` finds in unlabelled rows.
_NEW_VARIANCE = 0.35
_NEW_TAILS = 0.2
# The most by which those may move the log error.
_MOST_NEW = 0.5

# The interval combines shares of three things: the posterior's own interval,
_POSTERIOR_WIDTH = 0.7
# the change, as far as it was damped,
_DAMPED_WIDTH = 0.35
# and, upwards only, the error that comes of heavy tails, which is known from a few rows.
_LASTING_WIDTH = 0.5

# The least point of a curve over a few groups is too low, by about this over their number.
_GROUP_OPTIMISM = 2.0
# Errors below this share of the target's variance are rounding.
_ROUNDING = 1e-20


@dataclass(frozen=True)
class Trend:
    """Changes in log error: a `shift` at every size, and a `change` that is 0 at today's.

    `down` and `up` are the distances from the change to the ends of its 90% interval.
    """

    shift: float
    change: Floats
    down: Floats
    up: Floats


def trend_of(fit: RidgeFit, multiples: Floats, unlabeled: Floats | None = None) -> Trend:
    """The trend at rising `multiples` of the rows, one of which is 1."""
    groups = fit.path.data.groups
    if groups is None:
        return _of_rows(fit, multiples, unlabeled)
    ungrouped = copy(fit.path)
    ungrouped.data = replace(fit.path.data, groups=None)
    single, n_groups = tune(ungrouped), int(groups.max()) + 1
    within = _of_rows(single, multiples, unlabeled)
    if n_groups < FEWEST_GROUPS:
        span = np.abs(np.log(multiples))
        between = Trend(0.0, 0 * span, span, span)
    else:
        between = _between_groups(fit, groups, multiples)
    share = cv_error(single) / cv_error(fit) if cv_error(single) < cv_error(fit) else 1.0
    return Trend(
        share * within.shift + (1 - share) * _GROUP_OPTIMISM / max(n_groups, FEWEST_GROUPS),
        np.log(share * np.exp(within.change) + (1 - share) * np.exp(between.change)),
        share * within.down + (1 - share) * between.down,
        share * within.up + (1 - share) * between.up,
    )


def non_increasing(values: Floats, multiples: Floats) -> Floats:
    """More rows do not hurt tuned ridge: today's value caps later ones, and floors earlier ones."""
    today = int(np.searchsorted(multiples, 1))
    fewer = np.maximum.accumulate(values[today::-1])[:0:-1]
    return np.r_[fewer, np.minimum.accumulate(values[today:])]


def _of_rows(fit: RidgeFit, multiples: Floats, unlabeled: Floats | None = None) -> Trend:
    data, rank, error = fit.path.data, fit.path.rank, cv_error(fit)
    sizes, no_width = len(data) * multiples, np.zeros(len(multiples))
    if not rank or not error:  # only the mean is estimated
        change = np.log1p(1 / np.maximum(sizes, 1)) - np.log1p(1 / len(data))
        return Trend(0.0, change, no_width, no_width)
    if error < _ROUNDING * data.target_variance:
        # An exact fit has nothing to gain, and fewer rows than its rank miss their share.
        missed = np.maximum(1 - (sizes - 1) / rank, 0) * data.target_variance
        return Trend(0.0, np.log1p(missed / error), no_width, no_width)
    leverages, shift = Leverages.of(fit), _tail_shift(fit)
    regularity, spectrum = leverages.regularity, SpectrumEstimate.of(fit.path.svd)
    (low, change, high), level = _by_equivalent(fit, regularity, spectrum, multiples)
    if unlabeled is not None:
        variance, tails = leverages.changes_with(unlabeled)
        shift += float(
            np.clip(_NEW_VARIANCE * variance + _NEW_TAILS * tails, -_MOST_NEW, _MOST_NEW)
        )
        if len(unlabeled) >= len(data) / 4:
            pooled = thin_svd(Design.of(np.vstack([data.X, unlabeled]), intercept=True))
            spectrum = SpectrumEstimate.of(pooled)
            low, change, high = _by_equivalent(fit, regularity, spectrum, multiples)[0]
    damped = _damped(fit, regularity, change, level - np.log(error), multiples)
    doubt = _DAMPED_WIDTH * (1 - regularity) * damped
    # A line misses the extremes of a heavy-tailed target however many rows it has.
    lasting = lasting_share(fit)
    damped = np.where(multiples > 1, np.log(lasting + (1 - lasting) * np.exp(damped)), damped)
    down, up = (np.hypot(_POSTERIOR_WIDTH * (end - change), doubt) for end in (low, high))
    return Trend(shift, damped, down, np.hypot(up, _LASTING_WIDTH * lasting))


def _between_groups(fit: RidgeFit, groups: Ints, multiples: Floats) -> Trend:
    """The trend of the groups' means, as far as `fit` is not ahead of a fit to them alone."""
    data, shares = fit.path.data, 1 / np.bincount(groups)[groups]
    means = sparse.csr_array((shares, (groups, np.arange(len(groups)))))
    of_means = tuned_ridge(Dataset(dense(means @ data.X), means @ data.y))
    trend = _of_rows(of_means, multiples)
    # What the differences within groups have taught already cannot be gained again.
    error = float(np.square(means @ fit.residuals).mean())
    left_to_gain = error / cv_error(of_means) if error < cv_error(of_means) else 1.0
    return replace(trend, change=np.where(multiples > 1, left_to_gain, 1) * trend.change)


def _by_equivalent(
    fit: RidgeFit, regularity: float, spectrum: SpectrumEstimate, multiples: Floats
) -> tuple[Floats, float]:
    """The posterior's 5%, 50% and 95% changes, and its mean log error at today's size."""
    posterior = Posterior.of(fit.path, spectrum, np.sqrt(regularity * effective_targets(fit)))
    logs = np.log(posterior.errors(np.maximum(len(fit.path.data) * multiples, 1)))
    today = logs[:, multiples == 1]
    changes = posterior.quantiles(logs - today, [0.05, 0.5, 0.95])
    return changes, float(posterior.weights @ today[:, 0])


def _damped(
    fit: RidgeFit, regularity: float, change: Floats, gap: float, multiples: Floats
) -> Floats:
    """The change to use, given the `gap` from log leave-one-out to the equivalent's level."""
    # For fewer rows than are in hand, the signal in question has been seen, so the doubt fades.
    irregularity = (1 - regularity) * np.minimum(multiples, 1)
    doubt = irregularity * (fit.path.rank + 1) / len(fit.path.data)
    span = np.log(multiples)
    slope = np.maximum(-change / np.where(span == 0, 1, span), 0)
    damped_slope = _SMALL_SLOPE * slope / (1 + slope / _SLOPE_SCALE)
    from_gap = _GAP_WEIGHT * irregularity * np.clip(gap, *_GAP_RANGE)
    used = np.maximum(slope + doubt * (damped_slope - slope) - from_gap, slope / 10)
    return non_increasing(-span * used, multiples)


def _tail_shift(fit: RidgeFit) -> float:
    """The log of the ratio of the true error to the measured one, for a heavy-tailed target."""
    if is_indicator(fit.path.data.y):
        return 0.0
    target, residuals = target_tails(fit), log_kurtosis(fit.residuals)
    tails = _TARGET_TAILS * target - _RESIDUAL_TAILS * residuals
    lacking = float(np.clip(relative_stderr(fit) * tails, *_TAILS_RANGE))
    return lacking - max(wild_share(fit) - _USUAL_WILD_SHARE, 0) * min(target, 1)
