"""Anchor the trend at today's held-out error, and put an interval round it."""

import numpy as np
from scipy import special

from riskcurve._types import Floats, Ints
from riskcurve.analysis.extrapolation.irregularity import cv_error, relative_stderr
from riskcurve.analysis.extrapolation.trend import non_increasing, trend_of
from riskcurve.analysis.tuned_ridge import RidgeFit

REACH = 10
"""A forecast goes up to this many times the rows in hand."""

# Half the interval, in standard errors of today's error. Normal theory says 1.64, but the penalty
# was tuned on the same losses, and a table that looks too good also promises too much.
_STDERRS_TODAY, _STDERRS_PER_LOG = 2.0, 0.3


def errors_at(
    fit: RidgeFit, sizes: Ints, unlabeled: Floats | None
) -> tuple[dict[str, Floats], float]:
    """Tuned ridge's mean ``test`` error at these sizes, with its 90% interval ``low`` to ``high``.

    Also returns the log of the ratio of the error at today's size to the cross-validated one.
    """
    n, error = len(fit.path.data), cv_error(fit)
    multiples = np.r_[np.geomspace(1 / n, 1, 25)[:-1], np.geomspace(1, REACH, 25)]
    trend, stderr = trend_of(fit, multiples, unlabeled), relative_stderr(fit) if error else 0.0
    if (n_groups := fit.path.data.n_groups) is not None:  # Student's t, as groups may be few
        stderr *= special.stdtrit(n_groups - 1, 0.95) / special.ndtri(0.95)
    width = stderr * (_STDERRS_TODAY + _STDERRS_PER_LOG * np.log(np.maximum(multiples, 1)))
    test = error * np.exp(trend.shift) * np.exp(trend.change)
    test = _starting_from_the_mean(test, fit.path.data.y, multiples)
    low = non_increasing(test * np.exp(-np.hypot(width, trend.down)), multiples)
    high = non_increasing(test * np.exp(np.hypot(width, trend.up)), multiples)
    wanted, known = np.log(sizes), np.log(n * multiples)
    fields = {"test": test, "low": low, "high": high}
    return {name: np.interp(wanted, known, values) for name, values in fields.items()}, trend.shift


def _starting_from_the_mean(errors: Floats, y: Floats, multiples: Floats) -> Floats:
    """Bend the curve to start at the error of predicting the mean, which it never passes."""
    of_the_mean = y.var(axis=0, ddof=1).mean() * (1 + 1 / (len(y) * multiples))
    ceiling = np.maximum(of_the_mean, errors[multiples == 1])
    errors = np.minimum(errors, ceiling)
    # The ceiling's weight falls from all at one row to nothing at today's.
    weight = (np.log(np.minimum(multiples, 1)) / np.log(multiples[0])) ** 3
    return errors ** (1 - weight) * ceiling**weight
