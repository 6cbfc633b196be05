"""`extrapolate`: a learning curve that was measured anywhere, carried to more rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riskcurve._types import Floats
from riskcurve.analysis.extrapolation.errors import ErrorCurve, errors_of, in_metric, scores_of
from riskcurve.analysis.extrapolation.interval import REACH
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import SizeLike, parse_sizes
from riskcurve.selection.function_metric import as_metric
from riskcurve.selection.metrics import ERROR_RATE, METRICS, Metric
from riskcurve.tables.dataset import Dataset

MULTIPLES = np.array([1, 1.5, 2, 3, 4, 6, 8, 10])
"""The sizes of a forecast by default, as multiples of the rows in hand."""

TESTED_REACH = 8
"""Forecasts were back-tested out to this many times the rows in hand."""

_MOST_REACH = 100
# A longer curve is thinned to this many sizes, since the fit solves a system of that order.
_MOST_SIZES = 500
# The standard deviation that is given to the log error of a perfect score.
_PERFECT_NOISE = 0.2


def extrapolate(
    sizes: ArrayLike | RiskCurve,
    scores: ArrayLike | None = None,
    *,
    n: SizeLike | None = None,
    metric: str | Callable[..., float] | Metric | None = None,
    stderr: ArrayLike | None = None,
    train: ArrayLike | None = None,
) -> RiskCurve:
    """Carry a learning curve to more rows, with a 90% interval.

    Parameters
    ----------
    sizes : sequence of int, or RiskCurve
        The training rows of each run, in any order, with two different sizes or more. Runs of one
        size are averaged. A curve over n brings its own scores, metric and training scores.
    scores : sequence of float
        Each run's held-out score.
    n : int, sequence of int or "all", optional
        The sizes to forecast, from the least of `sizes` to 100 times the largest. By default eight
        sizes, from the largest to ten times as many.
    metric : str, function or Metric
        What the scores are: as for `measure`, or "accuracy".
    stderr, train : sequence of float, optional
        Each score's standard error, and each run's score on its own training rows.

    Returns
    -------
    RiskCurve
        ``test``, and its 90% interval ``low`` to ``high``, in the metric.
    """
    learner = "measured curve"
    if isinstance(sizes, RiskCurve):
        if not (scores is None and stderr is None and train is None):
            raise ValueError("A RiskCurve brings its own scores: give only n with it.")
        learner, metric = sizes.attrs["learner"], _metric_of(sizes, metric)
        sizes, scores, stderr, train = _columns_of(sizes)
    if scores is None or metric is None:
        raise ValueError(
            "extrapolate needs the scores and their metric, such as metric='error_rate'."
        )
    curve = _error_curve(_oriented(metric), sizes, scores, stderr, train)
    least, largest = int(curve.sizes[0]), int(curve.sizes[-1])
    if isinstance(n, str) and n == "all":
        n = range(least, REACH * largest + 1)
    wanted = parse_sizes(np.rint(largest * MULTIPLES) if n is None else n, "n")
    if wanted.values[0] < least or wanted.largest > _MOST_REACH * largest:
        raise ValueError(
            f"Keep n between the least measured size, {least:,}, and {_MOST_REACH} times the "
            f"largest, {_MOST_REACH * largest:,}."
        )
    errors = curve.at(wanted.values.astype(float))
    is_perfect = np.asarray(scores, float) == curve.metric.perfect
    if is_perfect[np.asarray(sizes, float) == largest].all():  # so perfect must stay possible
        errors = errors._replace(low=0 * errors.low)
    band = in_metric(curve.metric, errors)
    notes = ["The prior comes from classifiers on public tables, measured on large test sets."]
    if curve.errors[-1] > curve.errors[0]:
        better = "higher" if curve.metric.higher_is_better else "lower"
        notes.append(f"The scores get worse with more rows. Check that {better} is better in them.")
    if wanted.largest > TESTED_REACH * largest:
        notes.append(
            f"Past {TESTED_REACH * largest:,} rows, it looks further ahead than was tested."
        )
    return label_curve(
        {name: values[:, None] for name, values in band._asdict().items()},
        source="forecast",
        learner=learner,
        metric=curve.metric,
        n=wanted,
        d=None,
        notes=notes,
        rows=largest,
        cv_score=float(scores_of(curve.metric, curve.errors[-1])),
    )


class _Accuracy(Metric):
    name, higher_is_better, response = "accuracy", True, ERROR_RATE.response

    def score(self, y: Floats, predictions: Floats, weights: Floats | None = None) -> Floats:
        return 1 - ERROR_RATE.score(y, predictions, weights)


def _oriented(given: Any) -> Metric:
    """The metric. A function is tried on a few made-up rows, to see which way is better."""
    metric = _Accuracy() if given == "accuracy" else as_metric(given)
    y = np.arange(8) % 2 if metric.prefers_classes else np.arange(1.0, 9.0)
    return metric.for_data(Dataset.of_features(y, y, needs_classes=metric.prefers_classes))


def _metric_of(curve: RiskCurve, given: Any) -> Metric:
    if given is None and curve.metric not in METRICS:
        raise ValueError(
            f"The curve is in a metric of your own, {curve.metric!r}: give it as metric."
        )
    metric = _oriented(given or curve.metric)
    if metric.name != curve.metric:
        raise ValueError(
            f"The curve is in {curve.metric!r}, not {metric.name!r}: leave metric out."
        )
    return metric


def _columns_of(curve: RiskCurve) -> tuple[Any, Any, Any, Any]:
    if tuple(curve.axes) != ("n",):
        raise ValueError(
            f"The curve must have the one axis n, not {list(curve.axes)}. Fix others with sel."
        )
    stderr, train = (curve[name].values if name in curve else None for name in ("stderr", "train"))
    # Below an interpolation peak, the curve says nothing of what lies past it.
    infinite = np.flatnonzero(~np.isfinite(curve["test"].values))
    used = slice(infinite.max(initial=-1) + 1, None)
    stderr, train = (None if column is None else column[used] for column in (stderr, train))
    return curve["n"].values[used], curve["test"].values[used], stderr, train


def _error_curve(metric: Metric, sizes: Any, scores: Any, stderr: Any, train: Any) -> ErrorCurve:
    """Check the runs, and average those of each size."""
    sizes = _numbers(sizes, "sizes", None)
    scores = _numbers(scores, "scores", len(sizes))
    is_valid = np.isfinite(scores) & np.isfinite(sizes) & (sizes >= 1) & (sizes == np.round(sizes))
    if not is_valid.all():
        run = int(is_valid.argmin())
        raise ValueError(
            f"Run {run + 1} has {sizes[run]:g} rows and the score {scores[run]:g}. Each needs a "
            "whole number of rows, from 1, and a finite score."
        )
    _require_possible(metric, scores, "scores")
    distinct, codes, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        raise ValueError("A trend needs runs at two different sizes or more.")
    means = np.bincount(codes, scores) / counts
    variances = (
        np.bincount(codes, (scores - means[codes]) ** 2) / np.maximum(counts - 1, 1) / counts
    )
    if stderr is not None:
        given = np.nan_to_num(_numbers(stderr, "stderr", len(sizes)))
        if given.min() < 0:
            raise ValueError("stderr cannot be negative.")
        variances = np.maximum(variances, np.bincount(codes, given**2) / counts**2)
    errors = errors_of(metric, means)
    # A perfect score has no logarithm. It counts as better than any other, by an unknown amount.
    is_perfect = errors == 0
    errors[is_perfect] = 1e-300 if is_perfect.all() else errors[~is_perfect].min() / 4
    one_stderr_worse = means + np.sqrt(variances) * (-1 if metric.higher_is_better else 1)
    log_stderrs = np.log(np.maximum(errors_of(metric, one_stderr_worse) / errors, 1))
    noise = np.where(is_perfect, _PERFECT_NOISE, log_stderrs)
    gap = np.nan
    if train is not None:
        train = _numbers(train, "train", len(sizes))
        _require_possible(metric, train, "train")
        gap = float(1 - errors_of(metric, train[sizes == distinct[-1]].mean()) / errors[-1])
    evenly_spaced = np.geomspace(distinct[0], distinct[-1], _MOST_SIZES)
    kept = np.unique(distinct.searchsorted(evenly_spaced).clip(max=len(distinct) - 1))
    return ErrorCurve(metric, distinct[kept], errors[kept], np.diag(noise[kept] ** 2), gap)


def _numbers(values: Any, name: str, count: int | None) -> Floats:
    try:
        numbers = np.asarray(values, float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers.") from None
    if numbers.ndim != 1 or len(numbers) != (count or len(numbers)):
        raise ValueError(
            f"{name} must have one number for each run, but has shape {numbers.shape}."
        )
    return numbers


def _require_possible(metric: Metric, scores: Floats, name: str) -> None:
    known = scores[~np.isnan(scores)]
    is_possible = np.isclose(scores_of(metric, errors_of(metric, known)), known, atol=1e-9)
    if not is_possible.all():
        raise ValueError(
            f"{name} holds {known[is_possible.argmin()]:g}, which is no possible {metric.name!r}. "
            "Give shares and not percentages, and losses without a minus sign."
        )
