"""Anchor the trend at today's held-out error, and put an interval round it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from riskcurve._types import Floats
from riskcurve.analysis.extrapolation.errors import Band
from riskcurve.analysis.extrapolation.irregularity import cv_error, is_indicator, relative_stderr
from riskcurve.analysis.extrapolation.trend import non_increasing, trend_of
from riskcurve.analysis.tuned_ridge import RidgeFit

REACH = 10
"""A forecast goes up to this many times the rows in hand."""

# Half the interval, in standard errors of today's error. Normal theory says 1.64, but the penalty
# was tuned on the same losses, and a table that looks too good also promises too much.
_STDERRS_TODAY = 2.0
# What that grows by with the log of the rows.
_STDERRS_PER_LOG = 0.3


@dataclass(frozen=True, eq=False)
class SpectralForecast:
    """Tuned ridge's mean squared errors at a grid of `sizes`.

    `shift` is the log of the ratio of the error at today's size to the cross-validated one.
    """

    sizes: Floats
    errors: Band
    shift: float

    def at(self, n: Floats) -> Band:
        """The errors at other sizes."""
        return Band(*(np.interp(np.log(n), np.log(self.sizes), each) for each in self.errors))


def spectral_forecast(fit: RidgeFit, unlabeled: Floats | None) -> SpectralForecast:
    """The forecast for a fit of tuned ridge, from one row to `REACH` times those in hand."""
    n, error = len(fit.path.data), cv_error(fit)
    multiples = np.r_[np.geomspace(1 / n, 1, 25)[:-1], np.geomspace(1, REACH, 25)]
    trend = trend_of(fit, multiples, unlabeled)
    stderr = relative_stderr(fit) if error else 0.0
    if (n_groups := fit.path.data.n_groups) is not None:  # Student's t, as groups may be few
        stderr *= special.stdtrit(n_groups - 1, 0.95) / special.ndtri(0.95)
    width = stderr * (_STDERRS_TODAY + _STDERRS_PER_LOG * np.log(np.maximum(multiples, 1)))
    test = error * np.exp(trend.shift) * np.exp(trend.change)
    test = _starting_from_the_mean(test, fit.path.data.y, multiples)
    low = non_increasing(test * np.exp(-np.hypot(width, trend.down)), multiples)
    high = non_increasing(test * np.exp(np.hypot(width, trend.up)), multiples)
    return SpectralForecast(n * multiples, Band(test, low, high), trend.shift)


def _starting_from_the_mean(errors: Floats, y: Floats, multiples: Floats) -> Floats:
    """Bend the curve to start at the error of predicting the mean, which it never passes."""
    of_the_mean = y.var(axis=0, ddof=1).mean() * (1 + 1 / (len(y) * multiples))
    ceiling = of_the_mean if is_indicator(y) else np.maximum(of_the_mean, errors[multiples == 1])
    errors = np.minimum(errors, ceiling)
    # The ceiling's weight falls from all at one row to nothing at today's.
    weight = (np.log(np.minimum(multiples, 1)) / np.log(multiples[0])) ** 3
    return errors ** (1 - weight) * ceiling**weight
