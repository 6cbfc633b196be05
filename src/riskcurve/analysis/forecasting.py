"""`forecast` and `rows_needed`: what more rows would do for tuned ridge."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._checks import require_flags
from riskcurve._types import Floats, Ints, Seed
from riskcurve.analysis.evidence.ridge import ridge_path, validator_of
from riskcurve.analysis.extrapolation.groups import FEWEST_GROUPS
from riskcurve.analysis.extrapolation.outlook import REACH, Outlook
from riskcurve.analysis.extrapolation.pilot import Pilot
from riskcurve.analysis.extrapolation.unlabeled import encode_together
from riskcurve.curves.labels import label_curve
from riskcurve.curves.repeats import seed_of
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sample import Sample
from riskcurve.curves.sizes import SizeLike, Sizes, parse_sizes
from riskcurve.curves.splits import group_codes
from riskcurve.learners.filters import Ridge
from riskcurve.learners.fits import FilterPath
from riskcurve.learners.validation import Validation, Validator, default_splits
from riskcurve.tables.encoding import Columns
from riskcurve.tables.ids import without_ids
from riskcurve.tables.targets import Targets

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
    standardize: bool = False,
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
    standardize : bool, default False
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
    X, ids = without_ids(X)
    if ids and isinstance(unlabeled, pd.DataFrame):
        unlabeled = unlabeled.drop(columns=ids, errors="ignore")
    seed, columns = seed_of(rng), Columns.of(X)
    table = Sample(columns, Targets.of(y))
    forecast_sizes(n, len(table))
    codes = None if groups is None else group_codes(groups, len(table))
    targets, generator = table.targets.values, np.random.default_rng(seed)
    if not np.ptp(targets, axis=0).any():
        raise ValueError("y is the same in every row, so there is no error to forecast.")
    if unlabeled is None:
        design, others = columns.learn(standardize=standardize).matrix(columns), None
    else:
        design, others = encode_together(columns, unlabeled, standardize, generator)
    splits = None if codes is None else default_splits(len(table), codes, False, generator)
    path = ridge_path(design, targets)
    validator = validator_of(path, design, targets, splits)
    return forecast_from(
        path,
        validator,
        n=n,
        groups=codes,
        unlabeled=others,
        seed=seed,
        standardize=standardize,
        notes=[f"Column {label!r} only names rows, and was left out." for label in ids],
    )


def forecast_from(
    path: FilterPath,
    validator: Validator,
    *,
    n: SizeLike | None = None,
    curve: Validation | None = None,
    groups: Ints | None = None,
    unlabeled: Floats | None = None,
    seed: int = 0,
    notes: Iterable[str] = (),
    **inputs: Any,
) -> RiskCurve:
    """`forecast` for a design that is decomposed already.

    `path` is ridge's, on all rows with an intercept. `validator` holds out single rows, or whole
    `groups` (codes from 0), and `curve` is its `search_penalty` if that is known. `unlabeled` is
    encoded as the design is. `notes` and `inputs` are recorded in the result.
    """
    sizes = forecast_sizes(n, len(validator.y))
    pilot = Pilot.of(path, validator, curve)
    outlook = Outlook.of(pilot, groups, unlabeled)
    count = None if groups is None else int(groups.max()) + 1
    return label_curve(
        {name: values[:, None] for name, values in outlook.at(sizes.values).items()},
        source="forecast",
        learner=Ridge("auto"),
        n=sizes,
        d=parse_sizes(path.svd.design.shape[1], "d"),
        seed=seed,
        notes=[*notes, *_notes(len(pilot.y), sizes, count, outlook.shift)],
        rows=len(pilot.y),
        targets=pilot.y.shape[1],
        target_variance=pilot.variance,
        cv_error=pilot.error,
        groups=count,
        unlabeled=0 if unlabeled is None else len(unlabeled),
        **inputs,
    )


def rows_needed(
    X: pd.DataFrame | ArrayLike,
    y: pd.DataFrame | pd.Series | ArrayLike,
    error: float,
    *,
    unlabeled: pd.DataFrame | ArrayLike | None = None,
    groups: ArrayLike | None = None,
    standardize: bool = False,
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


def _notes(rows: int, sizes: Sizes, groups: int | None, shift: float) -> Iterator[str]:
    yield _validation_note(rows, sizes.largest)
    if groups is not None:
        yield "The error is that on new groups, and more rows means more groups of the same sizes."
    if groups is not None and groups < FEWEST_GROUPS:
        yield f"With only {groups} groups, no fall in the error between groups is forecast."
    if abs(shift) > _NOTABLE_SHIFT:
        side, share = ("above", "fewer") if shift > 0 else ("below", "more")
        yield (
            f"The forecast starts {abs(math.expm1(shift)):.0%} {side} the cross-validated mean "
            f"squared error, since these rows probably hold {share} hard cases than their share."
        )
