"""The trend of the error on new groups, when more rows means more groups.

Notes
-----
The part of that error which leave-one-out shows too falls as it does for single rows. The rest
lies between groups, and falls as it would for a table with one row for each group: its mean.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse, special

from riskcurve._types import Floats, Ints
from riskcurve.analysis.extrapolation.pilot import Pilot
from riskcurve.analysis.extrapolation.trend import Trend
from riskcurve.learners.validation import RidgeShortcut

FEWEST_GROUPS = 10
"""With fewer groups than this, nothing is claimed of the error between them."""

# The least point of a curve over a few groups flatters, by about this over their number.
_OPTIMISM = 2.0


def group_trend(pilot: Pilot, groups: Ints, multiples: Floats, unlabeled: Floats | None) -> Trend:
    """The trend from the error of a `pilot` that was validated on folds of whole groups."""
    path, count = pilot.path, int(groups.max()) + 1
    single = Pilot.of(path, RidgeShortcut(path.svd, pilot.y))
    within = Trend.of(single, multiples, unlabeled)
    if count < FEWEST_GROUPS:
        span = np.abs(np.log(multiples))
        between = Trend(0.0, 0 * span, span, span)
    else:
        between = _between(pilot, groups, multiples)
    share = single.error / pilot.error if single.error < pilot.error else 1.0
    gain = np.log(share * np.exp(within.gain) + (1 - share) * np.exp(between.gain))
    return Trend(
        share * within.shift + (1 - share) * _OPTIMISM / max(count, FEWEST_GROUPS),
        gain,
        share * within.down + (1 - share) * between.down,
        share * within.up + (1 - share) * between.up,
    )


def _between(pilot: Pilot, groups: Ints, multiples: Floats) -> Trend:
    """The trend of the groups' means, as far as the pilot is not ahead of a fit to them alone."""
    shares = 1 / np.bincount(groups)[groups]
    means = sparse.csr_array((shares, (groups, np.arange(len(groups)))))
    alone = Pilot.fitted(means @ pilot.path.svd.design.X, means @ pilot.y)
    trend = Trend.of(alone, multiples)
    # What the differences within groups have taught already cannot be gained again.
    error = float(np.square(means @ pilot.residuals).mean())
    left = error / alone.error if error < alone.error else 1.0
    return replace(trend, gain=np.where(multiples > 1, left, 1) * trend.gain)


def group_scatter(pilot: Pilot, groups: Ints) -> float:
    """The relative standard error of the pilot's error, widened if the groups are few."""
    totals = np.bincount(groups, pilot.losses / pilot.error - 1) / len(groups)
    widening = special.stdtrit(len(totals) - 1, 0.95) / special.ndtri(0.95)
    return float(widening * totals.std(ddof=1) * np.sqrt(len(totals)))
