"""`forecast` and `rows_needed`: what more rows would do, for the best model or for your own."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._types import Floats, Ints, Seed
from riskcurve.analysis.extrapolate import MULTIPLES, TESTED_REACH
from riskcurve.analysis.extrapolation.errors import in_metric
from riskcurve.analysis.extrapolation.interval import REACH
from riskcurve.analysis.extrapolation.irregularity import cv_error
from riskcurve.analysis.extrapolation.trend import FEWEST_GROUPS
from riskcurve.analysis.models.comparison import Comparison
from riskcurve.analysis.models.study import Study
from riskcurve.analysis.phrases import model_name, rough_count
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import SizeLike, Sizes, parse_sizes
from riskcurve.selection.metrics import MSE, Metric

# The fewest and the most rows of the tables on which forecasts were back-tested.
_TESTED_ROWS = 60, 1000
PEAK_AHEAD = (
    "This model may have an interpolation peak ahead, so its curve says little of what lies "
    "beyond. A tuned penalty would remove the peak."
)
# A note explains it if ridge's forecast starts this far, in log error, from its measured score.
_NOTABLE_SHIFT = 0.1
# The sizes among which `rows_needed` interpolates.
_SEARCHED_SIZES = 300
# The smallest fits have a quarter of a fold's training rows, which are four fifths of the table.
_LEAST_MEASURED = 1 / 5


@dataclass(frozen=True)
class RowsNeeded:
    """The rows at which the forecast reaches a score.

    Attributes
    ----------
    error
        The score that was asked for, in the `metric`. It is also called `score`.
    n, low, high
        The total number of rows and its 90% range. Each is None if it lies beyond `limit`.
    rows, limit
        The rows in hand, and the most that the forecast reaches.
    is_upper_bound
        Whether `n` is only the least size that was looked at, so that fewer rows may do.
    """

    error: float
    n: int | None
    low: int | None
    high: int | None
    rows: int
    limit: int
    metric: str = "mse"
    is_upper_bound: bool = False

    @classmethod
    def of(cls, curve: RiskCurve, error: float) -> RowsNeeded:
        """Read the answer off a finished forecast, for a score in the curve's metric."""
        attrs, sign = curve.attrs, -1 if curve.higher_is_better else 1
        _check_goal(error, attrs.get("perfect_score", 0.0), sign)
        if attrs["source"] != "forecast" or curve["n"].size < 2:
            raise ValueError("The curve must be a forecast at two or more sizes, as in n='all'.")
        sizes, rows = curve["n"].values, attrs["rows"]
        fields = ("test", "high", "low") if curve.higher_is_better else ("test", "low", "high")
        n, low, high = (_first(sizes, sign * curve[f].values, sign * error) for f in fields)
        # A forecast saved by an earlier release has only "cv_error".
        today = attrs["cv_score" if "cv_score" in attrs else "cv_error"]
        if sign * today <= sign * error:
            n, low = min(n or rows, rows), min(low or rows, rows)
        low = 1 if low == sizes[0] else low  # the curve does not show how far down the range goes
        is_bound = bool(n == sizes[0])
        return cls(float(error), n, low, high, rows, int(sizes[-1]), curve.metric, is_bound)

    @property
    def score(self) -> float:
        """The score that was asked for."""
        return self.error

    @property
    def reachable(self) -> bool:
        """Whether the forecast gets there within `limit` rows."""
        return self.n is not None

    @property
    def is_surely_reached(self) -> bool:
        """Whether even the far end of the 90% range lies within the rows in hand."""
        return self.high is not None and self.high <= self.rows

    @property
    def is_far_exceeded(self) -> bool:
        """Whether the rows in hand do, and the fewest that would are below those measured."""
        most = self.rows if self.is_upper_bound else self.rows * _LEAST_MEASURED
        return self.n is not None and self.n <= most

    def __str__(self) -> str:
        return goal_wording(self).summary


class GoalWording(NamedTuple):
    """A `RowsNeeded` as a `summary` that stands alone, and as a finding.

    The finding's headline is the goal followed by `predicate`, and its counts are rounded.
    """

    summary: str
    predicate: str
    detail: str


def goal_wording(needed: RowsNeeded) -> GoalWording:
    """Say whether a goal is out of reach, is reached already, or needs more rows."""
    n, low, high = needed.n, needed.low, needed.high
    limit, in_hand = f"{needed.limit:,}", f"the {needed.rows:,} in hand"
    if low is None:
        return GoalWording(
            f"Out of reach within {limit} rows.",
            "is out of reach",
            f"Even {limit} rows, which is as far as a forecast goes, would fall short.",
        )
    if n is None:
        at_best, luck = f"at best {low:,} rows", f"At best, {rough_count(low)} would do."
        if low <= needed.rows:
            at_best = "but no size can be ruled out"
            luck = "Its interval is too wide to rule out any size."
        return GoalWording(
            f"Probably out of reach within {limit} rows; {at_best}.",
            "is probably out of reach",
            f"The forecast falls short even at {limit} rows. {luck}",
        )

    reached = "is reached" if needed.is_surely_reached else "is probably reached"
    if needed.is_far_exceeded:
        return GoalWording(
            f"Already reached: {in_hand} should do, and so may far fewer.",
            reached,
            f"Far fewer rows should do, against {in_hand}.",
        )
    fewest = f"{low:,}" if low > needed.rows * _LEAST_MEASURED else "far fewer"
    most = f"more than {limit}" if high is None else f"{high:,}"
    about = f"{n:,} rows (90% range {fewest} to {most})"
    if n <= needed.rows:
        return GoalWording(
            f"Already reached: {in_hand} should do, as should about {about}.",
            reached,
            f"About {rough_count(n)} rows should do, against {in_hand}.",
        )
    summary = f"About {about}."
    if needed.is_upper_bound:
        summary = f"At most about {n:,} rows, which is the least size of this forecast."
    start = in_hand if low <= needed.rows else rough_count(low)
    end = most if high is None else rough_count(high)
    return GoalWording(
        summary, f"needs about {rough_count(n)} rows", f"The 90% range is from {start} to {end}."
    )


def forecast(
    X: pd.DataFrame | ArrayLike,
    y: pd.DataFrame | pd.Series | ArrayLike,
    learner: Any = "auto",
    *,
    n: SizeLike | None = None,
    metric: str | Callable[..., float] | Metric = "mse",
    unlabeled: pd.DataFrame | ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: str | ArrayLike | None = None,
    shuffle: bool | None = None,
    standardize: bool = True,
    rng: Seed = 0,
) -> RiskCurve:
    """Forecast the held-out score at up to ten times the rows in hand.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, columns)
        At least ten rows. A DataFrame may hold text and missing cells, as in `measure`. Text
        columns that only name rows are left out, with a note.
    y : array, Series or DataFrame of shape (rows,) or (rows, targets)
        Numbers, or class labels. By default, a target with two values is two classes.
    learner : "auto", learner or scikit-learn estimator, default "auto"
        "auto" compares the linear model (ridge or logistic), kernel ridge and boosted trees, and
        follows the best at each size.
    n : int, sequence of int or "all", optional
        Total training rows, up to ten times those of X; fewer than X has are allowed too. By
        default eight sizes, from the rows of X to ten times as many.
    metric : str, function or Metric, default "mse"
        As for `measure`. For classes, "mse" is the Brier score.
    unlabeled : array or DataFrame, optional
        Further rows from the same source, without targets. They sharpen the forecast of ridge.
    groups : array of shape (rows,), optional
        The score is then that on new groups, and more rows means more groups of the same sizes.
    time : str or array of shape (rows,), optional
        A column of X, or a time for each row. Rows are then tested on their future.
    shuffle : bool, optional
        False tests the rows forward in their own order. True takes them to be independent. By
        default, rows that depend on their neighbours in time are tested forward, and near-copies
        are held out together.
    standardize : bool, default True
        Whether to give columns zero mean and unit variance. A scikit-learn estimator gets X as it
        is, if it can take that.
    rng : int or numpy.random.Generator, default 0
        The seed for whatever is drawn, such as the folds.

    Returns
    -------
    RiskCurve
        ``test``, the score averaged over training sets, and its 90% interval ``low`` to ``high``.
        In ``attrs``, ``model`` is the best on the rows in hand, ``cv_score`` its held-out score,
        ``models`` each model with the size from which it leads, and ``validation`` is "rows",
        "groups" or "time".
    """
    study = Study.of(
        X, y, learner, metric, groups=groups, time=time, shuffle=shuffle, standardize=standardize,
        rng=rng, unlabeled=unlabeled,
    )  # fmt: skip
    return forecast_curve(Comparison(study, (study.metric,)), study.metric, n)


def rows_needed(
    X: pd.DataFrame | ArrayLike,
    y: pd.DataFrame | pd.Series | ArrayLike,
    error: float | None = None,
    *,
    score: float | None = None,
    learner: Any = "auto",
    metric: str | Callable[..., float] | Metric = "mse",
    unlabeled: pd.DataFrame | ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: str | ArrayLike | None = None,
    shuffle: bool | None = None,
    standardize: bool = True,
    rng: Seed = 0,
) -> RowsNeeded:
    """Find the rows that a given score needs, or that it is out of reach.

    Parameters
    ----------
    X, y, learner, metric, unlabeled, groups, time, shuffle, standardize, rng
        As for `forecast`.
    error, score : float
        Give either: the value of the metric that is wanted. By default that is a mean squared
        error, the square of an RMSE.

    Returns
    -------
    RowsNeeded
        The total ``n`` and its 90% range, up to ten times the rows in hand. For a forecast that is
        made already, call ``RowsNeeded.of(curve, score)``.
    """
    goals = [goal for goal in (error, score) if goal is not None]
    if len(goals) != 1:
        raise ValueError("Give the goal once, as score or as error, in the metric.")
    study = Study.of(
        X, y, learner, metric, groups=groups, time=time, shuffle=shuffle, standardize=standardize,
        rng=rng, unlabeled=unlabeled,
    )  # fmt: skip
    return rows_for_goal(Comparison(study, (study.metric,)), study.metric, goals[0])


def rows_for_goal(comparison: Comparison, metric: Metric, goal: float) -> RowsNeeded:
    """`rows_needed`, for models that may have been measured already."""
    check_goal(goal, metric)
    rows = len(comparison.study.data)
    sizes = np.append(np.rint(np.geomspace(1, REACH * rows, _SEARCHED_SIZES)), rows)
    return RowsNeeded.of(forecast_curve(comparison, metric, sizes), goal)


def check_goal(goal: object, metric: Metric) -> None:
    """Refuse a goal that is no number, or is perfect or better."""
    _check_goal(goal, metric.perfect, -1 if metric.higher_is_better else 1)


def forecast_curve(
    comparison: Comparison, metric: Metric, n: SizeLike | None = None, model: str | None = None
) -> RiskCurve:
    """`forecast`, for one `model` of a comparison or for the best."""
    study, data = comparison.study, comparison.study.data
    sizes = _forecast_sizes(n, len(data))
    at = sizes.values.astype(float)
    today = comparison.best if model is None else model
    if model is None:
        band, leaders = comparison.forecast(metric, at)
    else:
        band, leaders = comparison.band(model, metric, at), [model] * len(at)
    if comparison.uses_spectrum(today, metric):
        fit = study.ridge
        cv_score = cv_error(fit) if metric == MSE else float(metric.score(data.y, fit.predictions))
    else:
        cv_score = comparison.chosen_score(today, metric)
    starts: list[list[Any]] = []  # each model, with the size from which it leads
    for size, name in zip(sizes.values.tolist(), leaders, strict=True):
        if not starts or starts[-1][0] != name:
            starts.append([name, size])
    is_one_model = model is not None or study.learner is not None
    return label_curve(
        {name: values[:, None] for name, values in in_metric(metric, band)._asdict().items()},
        source="forecast",
        learner=comparison.learners[today] if is_one_model else "Best model",
        metric=metric,
        n=sizes,
        d=parse_sizes(data.n_features, "d"),
        seed=study.seed,
        notes=[*study.notes, *_forecast_notes(comparison, metric, sizes.largest, starts)],
        rows=len(data),
        targets=data.y.shape[1],
        target_variance=data.target_variance,
        model=today,
        models=starts,
        validation=study.validation.kind,
        cv_score=cv_score,
        cv_error=cv_score if metric == MSE else None,
        groups=comparison.plan.data.n_groups if study.validation.kind == "groups" else None,
        unlabeled=0 if study.unlabeled is None else len(study.unlabeled),
        standardize=study.standardize,
    )


def _forecast_notes(
    comparison: Comparison, metric: Metric, largest: int, starts: list[Any]
) -> Iterator[str]:
    """What to know of a forecast up to `largest` rows, whose leaders have these `starts`."""
    study, rows = comparison.study, len(comparison.study.data)
    validation = study.validation
    yield validation.note
    yield from metric.notes
    if study.data.has_classes and metric.response == "values":
        yield "For classes, the error is that of their probabilities against 0 and 1."
    if len(starts) > 1:
        leads = ", then ".join(
            f"{model_name(name)} from {size:,} rows" for name, size in starts[1:]
        )
        yield f"The best model is {model_name(starts[0][0])} at first, then {leads}."
    if len(comparison.rivals) == 1 and not comparison.uses_spectrum(comparison.best, metric):
        if comparison.may_peak(comparison.best, metric):
            yield PEAK_AHEAD
        if comparison.learners[comparison.best].may_take_frames:
            how = "encoded, as by TableEncoder" if study.as_given is None else "as it is"
            yield f"Your estimator was given X {how}."
    yield _testing_note(rows, largest)
    if validation.kind == "time":
        yield "More rows means a longer past, which helps only if the past is like the future."
    elif validation.kind == "groups" and not validation.is_found:
        yield "The score is that on new groups, and more rows means more groups of the same sizes."
    if (n_groups := study.data.n_groups) is not None and n_groups < FEWEST_GROUPS:
        yield f"With only {n_groups} groups, little can be said of what more groups would do."
    if any(comparison.uses_spectrum(name, metric) for name, _ in starts):
        shift = comparison.spectral_forecast.shift
        if abs(shift) > _NOTABLE_SHIFT:
            side, share = ("above", "fewer") if shift > 0 else ("below", "more")
            yield (
                f"Ridge's forecast starts {abs(math.expm1(shift)):.0%} {side} the cross-validated "
                f"mean squared error, since these rows probably hold {share} hard cases than "
                "their share."
            )
    elif study.unlabeled is not None:
        yield "The unlabelled rows inform only the encoding here, as ridge is not the best model."


def _forecast_sizes(n: SizeLike | None, rows: int) -> Sizes:
    """The sizes that `n` stands for, if a forecast from `rows` rows can reach them."""
    sizes = parse_sizes(np.rint(rows * MULTIPLES) if n is None else n, "n", REACH * rows)
    if sizes.largest > REACH * rows:
        raise ValueError(
            f"n = {sizes.largest} is too far out: a forecast reaches {REACH} times the {rows} rows "
            f"in hand. Keep n to {REACH * rows} or less."
        )
    return sizes


def _check_goal(goal: object, perfect: float, sign: int) -> None:
    is_number = isinstance(goal, Real) and not isinstance(goal, bool)
    if not (is_number and 0 < sign * (float(goal) - perfect) < math.inf):  # type: ignore[arg-type]
        side = "above" if sign > 0 else "below"
        raise ValueError(f"The goal must be a score {side} {perfect:g}, not {goal!r}.")


def _first(sizes: Ints, errors: Floats, wanted: float) -> int | None:
    """The first size at which `errors` is down to `wanted`, interpolated in log size."""
    reached = np.flatnonzero(errors <= wanted)
    if not reached.size:
        return None
    pair = [reached[0], max(reached[0] - 1, 0)]
    size = np.exp(np.interp(wanted, errors[pair], np.log(sizes[pair])))
    return math.ceil(size * (1 - 1e-12))  # so that rounding does not add a row to a whole size


def _testing_note(rows: int, largest: int) -> str:
    """How far the method was tested, and where this forecast goes beyond that."""
    (fewest, most), reach = _TESTED_ROWS, TESTED_REACH * rows
    sentences = [
        f"Back-tested on tables of {fewest} to {most:,} rows, out to {TESTED_REACH} times as many."
    ]
    if not fewest <= rows <= most:
        size = "smaller" if rows < fewest else "larger"
        sentences.append(f"This table, with {rows:,} rows, is {size} than those.")
    if largest > reach:
        sentences.append(f"Past {reach:,} rows, the forecast looks further ahead than was tested.")
    return " ".join([*sentences, "It holds for new rows like these."])
