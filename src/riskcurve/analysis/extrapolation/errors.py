"""Scores in any metric as errors, and a curve of errors carried to other sizes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskcurve._types import Floats
from riskcurve.analysis.extrapolation.measured import Prior
from riskcurve.selection.metrics import Metric

# Metrics in the target's units are squared, so that RMSE and MSE get one forecast.
_IN_UNITS = (
    "rmse", "mae", "root_mean_squared_error", "mean_absolute_error", "median_absolute_error",
)  # fmt: skip
_SHARES = ("error_rate", "accuracy", "accuracy_score", "f1_score", "auc", "average_precision")
_WORST_ERRORS = dict.fromkeys(_SHARES, 1.0) | {"correlation": 2.0}
# The prior that each metric takes. Any other takes that of the error rate.
_FAMILIES = {"auc": "auc", "average_precision": "auc", "log_loss": "log_loss"}
# Only the last four doublings say anything of the next ones. The excess allows for rounding.
_DOUBLINGS_USED = 4.01


class Band(NamedTuple):
    """Values at some sizes, and the ends of their 90% interval."""

    test: Floats
    low: Floats
    high: Floats

    def scaled(self, factor: Floats | float) -> "Band":
        """All three multiplied by a factor, or by one for each size."""
        return Band(self.test * factor, self.low * factor, self.high * factor)


def errors_of(metric: Metric, scores: Floats) -> Floats:
    """Each score's distance from perfect."""
    return np.abs(scores - metric.perfect) ** (2 if metric.name in _IN_UNITS else 1)


def scores_of(metric: Metric, errors: Floats) -> Floats:
    """The scores that have these errors, or the worst that the metric allows."""
    distances = np.minimum(errors, _WORST_ERRORS.get(metric.name, np.inf))
    distances = np.sqrt(distances) if metric.name in _IN_UNITS else distances
    return metric.perfect + (-distances if metric.higher_is_better else distances)


def in_metric(metric: Metric, errors: Band) -> Band:
    """A band of errors as one of scores, whose `low` is the smaller number."""
    test, better, worse = (scores_of(metric, each) for each in errors)
    return Band(test, np.minimum(better, worse), np.maximum(better, worse))


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """Positive errors at rising sizes.

    Attributes
    ----------
    noise
        The covariance of the errors' logarithms, apart from what they all share.
    gap
        One less the ratio of training error to held-out error at the largest size; NaN if unknown.
    shared_width
        The half-width of a 90% interval for what all the logarithms share, as the test rows do.
    """

    metric: Metric
    sizes: Floats
    errors: Floats
    noise: Floats
    gap: float = np.nan
    shared_width: float = 0.0

    def at(self, n: Floats) -> Band:
        """The errors at these sizes: interpolated among the measured ones, and forecast beyond."""
        prior = Prior.of(_FAMILIES.get(self.metric.name, "error_rate"))
        back, logs = np.log2(self.sizes[-1] / self.sizes), np.log(self.errors)
        is_recent = back <= _DOUBLINGS_USED
        is_recent[-2:] = True  # a slope needs two points
        used = np.flatnonzero(is_recent)
        trend = prior.local_trend(back[used], logs[used], self.noise[np.ix_(used, used)])
        ahead = np.maximum(np.log2(n / self.sizes[-1]), 0)
        known = np.interp(np.log(n), np.log(self.sizes), np.append(logs[:-1], trend.level))
        middle = known - prior.gain(trend, self.gap, ahead)
        down, up = (np.hypot(width, self.shared_width) for width in prior.half_widths(trend, ahead))
        return Band(np.exp(middle), np.exp(middle - down), np.exp(middle + up))
