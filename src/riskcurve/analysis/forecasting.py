"""`forecast` and `rows_needed`: what more rows would do for tuned ridge."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._checks import require_flags
from riskcurve._random import seed_of
from riskcurve._types import Floats, Ints, Seed
from riskcurve.analysis.extrapolation.interval import REACH, errors_at
from riskcurve.analysis.extrapolation.irregularity import cv_error
from riskcurve.analysis.extrapolation.trend import FEWEST_GROUPS
from riskcurve.analysis.extrapolation.unlabeled import encode_together
from riskcurve.analysis.tuned_ridge import Duplicates, RidgeFit, fit_table, table_options
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import SizeLike, Sizes, parse_sizes
from riskcurve.tables.dataset import Dataset

FEWEST_ROWS = 10

_MULTIPLES = np.array([1, 1.5, 2, 3, 4, 6, 8, 10])
_TESTED_ROWS, _TESTED_REACH = (60, 200), 8
_NOTABLE_SHIFT = 0.1


@dataclass(frozen=True)
class RowsNeeded:
    """The rows at which tuned ridge's test error falls to `error`.

    Attributes
    ----------
    error
        The mean squared error that was asked for.
    n, low, high
        The total number of rows and its 90% range. Each is None if it lies beyond `limit`.
    rows, limit
        The rows in hand, and the most that the forecast reaches.
    """

    error: float
    n: int | None
    low: int | None
    high: int | None
    rows: int
    limit: int

    @classmethod
    def of(cls, curve: RiskCurve, error: float) -> "RowsNeeded":
        """Read the answer off a finished forecast, between its sizes if need be."""
        _check_error(error)
        if curve.attrs["source"] != "forecast" or curve["n"].size < 2:
            raise ValueError("The curve must be a forecast at two or more sizes, as in n='all'.")
        sizes = curve["n"].values
        n, low, high = (_first(sizes, curve[f].values, error) for f in ("test", "low", "high"))
        return cls(float(error), n, low, high, curve.attrs["rows"], int(sizes[-1]))

    @property
    def reachable(self) -> bool:
        """Whether the forecast gets there within `limit` rows."""
        return self.n is not None

    def __str__(self) -> str:
        if self.low is None:
            return f"Out of reach within {self.limit:,} rows."
        if self.n is None:
            return f"Probably out of reach within {self.limit:,} rows; at best {self.low:,} rows."
        high = f"more than {self.limit:,}" if self.high is None else f"{self.high:,}"
        there = f"; the {self.rows:,} in hand should do" if self.n <= self.rows else ""
        return f"About {self.n:,} rows (90% range {self.low:,} to {high}){there}."


def forecast(
    X: pd.DataFrame | ArrayLike,
    y: pd.DataFrame | pd.Series | ArrayLike,
    *,
    n: SizeLike | None = None,
    unlabeled: pd.DataFrame | ArrayLike | None = None,
    groups: ArrayLike | None = None,
    standardize: bool = True,
    rng: Seed = 0,
) -> RiskCurve:
    """Forecast tuned ridge's test error at up to ten times the rows in hand.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, columns)
        At least ten rows. A DataFrame may hold text and missing cells, as in `measure`. Text
        columns that only name rows are left out, with a note.
    y : array, Series or DataFrame of shape (rows,) or (rows, targets)
        Numbers, or class labels, which are fitted as one-hot targets. Targets share one penalty.
    n : int, sequence of int or "all", optional
        Total training rows, up to ten times those of X; fewer than X has are allowed too. By
        default eight sizes, from the rows of X to ten times as many.
    unlabeled : array or DataFrame, optional
        Further rows from the same source, without targets. They sharpen the forecast.
    groups : array of shape (rows,), optional
        The error is then that on new groups, and more rows means more groups of the same sizes.
    standardize : bool, default True
        Whether to give columns zero mean and unit variance.
    rng : int or numpy.random.Generator, default 0
        The seed for whatever is drawn, such as the folds of `groups`.

    Returns
    -------
    RiskCurve
        ``test``, the mean squared error averaged over training sets, and its 90% interval ``low``
        to ``high``. ``attrs["cv_error"]`` is the cross-validated error of the rows in hand.
    """
    require_flags(standardize=standardize)
    options, table = table_options(seed_of(rng)), Dataset.of(X, y, groups=groups)
    forecast_sizes(n, len(table))
    if not np.ptp(table.y, axis=0).any():
        raise ValueError("y is the same in every row, so there is no error to forecast.")
    if unlabeled is None:
        data, others = table.encoded_whole(standardize=standardize), None
    else:
        labelled, others = encode_together(table.X, unlabeled, standardize, options.rng)
        data = table.with_features(labelled)
    fit, duplicates = fit_table(data, options)
    return forecast_from(
        fit, duplicates, table.X.notes, n=n, unlabeled=others, standardize=bool(standardize)
    )


def forecast_from(
    fit: RidgeFit,
    duplicates: Duplicates | None,
    notes: Iterable[str],
    *,
    n: SizeLike | None = None,
    unlabeled: Floats | None = None,
    standardize: bool,
) -> RiskCurve:
    """`forecast`, given what `fit_table` returns. `unlabeled` is encoded as the table is."""
    data = fit.path.data
    sizes = forecast_sizes(n, len(data))
    fields, shift = errors_at(fit, sizes.values, unlabeled)
    groups_are_copies = duplicates is not None and duplicates.optimistic_error is not None
    return label_curve(
        {name: values[:, None] for name, values in fields.items()},
        source="forecast",
        learner=fit.path.learner,
        n=sizes,
        d=parse_sizes(data.n_features, "d"),
        seed=fit.path.options.seed,
        notes=[*notes, *_notes(data, sizes, shift, groups_are_copies=groups_are_copies)],
        rows=len(data),
        targets=data.y.shape[1],
        target_variance=data.target_variance,
        cv_error=cv_error(fit),
        groups=data.n_groups,
        unlabeled=0 if unlabeled is None else len(unlabeled),
        standardize=standardize,
    )


def rows_needed(
    X: pd.DataFrame | ArrayLike,
    y: pd.DataFrame | pd.Series | ArrayLike,
    error: float,
    *,
    unlabeled: pd.DataFrame | ArrayLike | None = None,
    groups: ArrayLike | None = None,
    standardize: bool = True,
    rng: Seed = 0,
) -> RowsNeeded:
    """Find the rows that tuned ridge needs for a given test error, or that it is out of reach.

    Parameters
    ----------
    X, y, unlabeled, groups, standardize, rng
        As for `forecast`.
    error : float
        The mean squared error wanted: the square of an RMSE.

    Returns
    -------
    RowsNeeded
        The total ``n`` and its 90% range, up to ten times the rows in hand. For a forecast that is
        made already, call ``RowsNeeded.of(curve, error)``.
    """
    _check_error(error)
    curve = forecast(
        X, y, n="all", unlabeled=unlabeled, groups=groups, standardize=standardize, rng=rng
    )
    return RowsNeeded.of(curve, error)


def forecast_sizes(n: SizeLike | None, rows: int) -> Sizes:
    """The sizes that `n` stands for, if a forecast from `rows` rows can reach them."""
    if rows < FEWEST_ROWS:
        raise ValueError(f"A forecast needs at least {FEWEST_ROWS} rows, and X has {rows}.")
    sizes = parse_sizes(np.rint(rows * _MULTIPLES) if n is None else n, "n", REACH * rows)
    if sizes.largest > REACH * rows:
        raise ValueError(
            f"n = {sizes.largest} is too far out: a forecast reaches {REACH} times the {rows} rows "
            f"in hand. Keep n to {REACH * rows} or less."
        )
    return sizes


def _check_error(error: object) -> None:
    if isinstance(error, bool) or not isinstance(error, Real) or not 0 < float(error) < math.inf:
        raise ValueError(f"error must be a mean squared error above 0, not {error!r}.")


def _first(sizes: Ints, errors: Floats, wanted: float) -> int | None:
    """The first size at which `errors` is down to `wanted`, interpolated in log size."""
    reached = np.flatnonzero(errors <= wanted)
    if not reached.size:
        return None
    pair = [reached[0], max(reached[0] - 1, 0)]
    return math.ceil(np.exp(np.interp(wanted, errors[pair], np.log(sizes[pair]))) * (1 - 1e-12))


def _validation_note(rows: int, largest: int) -> str:
    """How far the method was tested, and where this forecast goes beyond that."""
    (fewest, most), reach = _TESTED_ROWS, _TESTED_REACH * rows
    sentences = [
        f"Back-tested on tables of {fewest} to {most} rows, out to {_TESTED_REACH} times as many."
    ]
    if not fewest <= rows <= most:
        size = "smaller" if rows < fewest else "larger"
        sentences.append(f"This table, with {rows:,} rows, is {size} than those.")
    if largest > reach:
        sentences.append(f"Past {reach:,} rows, the forecast looks further ahead than was tested.")
    return " ".join([*sentences, "It holds for a linear model, on new rows like these."])


def _notes(
    data: Dataset[Floats], sizes: Sizes, shift: float, *, groups_are_copies: bool
) -> Iterator[str]:
    yield _validation_note(len(data), sizes.largest)
    groups = data.n_groups
    if groups_are_copies:
        yield f"Only {groups:,} rows are distinct, and the copies of a row are held out together."
    elif groups is not None:
        yield "The error is that on new groups, and more rows means more groups of the same sizes."
    if groups is not None and groups < FEWEST_GROUPS:
        yield f"With only {groups} groups, no fall in the error between groups is forecast."
    if abs(shift) > _NOTABLE_SHIFT:
        side, share = ("above", "fewer") if shift > 0 else ("below", "more")
        yield (
            f"The forecast starts {abs(math.expm1(shift)):.0%} {side} the cross-validated mean "
            f"squared error, since these rows probably hold {share} hard cases than their share."
        )
