"""How a table is to be validated: by rows, by groups or forward in time, as told or as found."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from riskcurve._checks import require_flags
from riskcurve._random import stream
from riskcurve._types import Floats, Ints
from riskcurve.selection.dependence import (
    depends_on_date,
    follows_file_order,
    is_panel_in_time,
    near_copies,
)
from riskcurve.selection.splits import Fold, default_folds
from riskcurve.tables import parsing
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.encoding import Columns
from riskcurve.tables.equal_rows import MANY_COPIES
from riskcurve.tables.frames import UnencodedFrame, as_pandas, is_frame
from riskcurve.tables.targets import has_two_values

# Testing forward needs this many distinct times.
_FEWEST_TIMES = 3
# Where every row must be held out once, time is cut into this many stretches.
_STRETCHES = 10
# A large table needs fewer folds: only enough to test this many rows,
_TESTED_ROWS = 2000
# this many groups,
_TESTED_GROUPS = 100
# and this many of its rarest class.
_TESTED_OF_A_CLASS = 200


@dataclass(frozen=True, eq=False)
class Validation:
    """Which rows must be held out together, and in what order.

    Attributes
    ----------
    note
        A sentence on how rows are held out, and why.
    groups
        Codes for the rows that stay together; None if there are none.
    order
        For validation in time, the rows from the earliest to the latest; None if they stand so.
    column
        The name of the column that gave that order.
    is_found
        Whether the table showed the need for it, and not the user.
    """

    kind: Literal["rows", "groups", "time"]
    note: str
    groups: Ints | None = None
    order: Ints | None = None
    column: str | None = None
    is_found: bool = False

    @classmethod
    def of(cls, table: Dataset[Any], X: Any, time: Any = None, shuffle: bool | None = None) -> Self:
        """Read the arguments `time` and `shuffle`, as `forecast` describes them."""
        if shuffle is not None:
            require_flags(shuffle=shuffle)
        if time is not None and shuffle:
            raise ValueError(
                "Rows in time order cannot be shuffled: give time or shuffle, not both."
            )
        if time is not None:
            column = time if isinstance(time, str) else None
            source = f"of {column!r}" if column else "given"
            note = f"Rows are tested forward in the order {source}."
            return replace(cls._in_time(table, _times(X, time, len(table)), note), column=column)
        if shuffle is False:
            return cls("time", "Rows are tested forward, in their order.", table.groups)
        if table.groups is not None:
            return cls("groups", f"The {table.n_groups:,} groups are held out whole.", table.groups)
        columns = None if shuffle else _columns_of(table, X)
        found = None if columns is None else cls._found(table.with_features(columns), X)
        return found or cls("rows", "Rows are held out at random, as if they were independent.")

    def arranged(self, data: Dataset[Any]) -> Dataset[Any]:
        """The data with its groups and, for validation in time, in that order.

        A few copies do not count as groups, since they hardly sway a choice of penalty.
        """
        groups = None if self.kind == "rows" else self.groups
        data = replace(data, groups=groups, ordered=self.kind == "time")
        return data if self.order is None else data.take(self.order)

    def folds(self, data: Dataset[Any], seed: int) -> list[Fold]:
        """Five folds, or as many as test enough rows, as positions in the `arranged` data."""
        data = self.arranged(data.with_features(data.y))  # so that no features are copied
        if self.kind == "rows":
            data = replace(data, groups=self.groups)
        folds = default_folds(data, stream(seed), stratify=data.has_classes)
        if not data.ordered:
            return enough_folds(data, folds)
        # In time, the latest folds are the most like the model that will be shipped.
        return enough_folds(data, folds[::-1])[::-1]

    def in_blocks(self, data: Dataset[Any]) -> Dataset[Any]:
        """The data in its own order, with groups that keep dependent rows together.

        Time becomes ten stretches, for the methods that need every row to be held out once.
        """
        if self.kind != "time":
            return self.arranged(data)
        places = np.arange(len(data)) if self.order is None else np.argsort(self.order)
        return replace(data, groups=stretches_of_time(len(data))[places])

    @classmethod
    def _found(cls, table: Dataset[Columns], X: Any) -> Self | None:
        """The scheme that the rows call for: by a date, by copies, or by the order of the file."""
        numbers, levels, y = table.X.numbers, table.X.codes, table.y
        frame = as_pandas(X) if is_frame(X) else pd.DataFrame()
        others = (frame.iloc[:, j] for j in np.flatnonzero(~parsing.plain_columns(frame)))
        dates = {c.name: parsing.numbers_of(c, "X") for c in others if parsing.holds_dates(c)}
        for name, days in dates.items():
            if depends_on_date(y, days) or is_panel_in_time(y, days, numbers, levels):
                note = f"Rows that are close in {name!r} are alike, so they are tested forward."
                # A row with no date goes first, so that it is trained on and never tested.
                found = cls._in_time(table, np.nan_to_num(days, nan=-np.inf), note)
                return replace(found, column=str(name), is_found=True)
        if (codes := near_copies(numbers, levels, y)) is not None:
            n_distinct = int(codes.max()) + 1
            note = (
                f"Only {n_distinct:,} of the {len(y):,} rows are distinct, so copies and "
                "near-copies are held out together."
            )
            if n_distinct < (1 - MANY_COPIES) * len(y):
                return cls("groups", note, codes, is_found=True)
        if follows_file_order(numbers, levels, y):
            note = "Each row resembles the last, as in a time series, so rows are tested forward."
            return cls("time", note, is_found=True)
        if codes is None:
            return None
        return cls("rows", "Rows are held out at random, each with any copies.", codes)

    @classmethod
    def _in_time(cls, table: Dataset[Columns], times: Any, note: str) -> Self:
        distinct, moments = np.unique(times, return_inverse=True)
        if len(distinct) < _FEWEST_TIMES:
            raise ValueError(
                f"Testing forward needs {_FEWEST_TIMES} different times, not {len(distinct)}."
            )
        # Rows with the same time form a group, so that none of them is trained on to test another.
        has_ties = table.groups is None and len(distinct) < len(times)
        groups = moments if has_ties else table.groups
        return cls("time", note, groups, np.argsort(moments, kind="stable"))


def validation_folds(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    shuffle: bool | None = None,
    rng: int = 0,
) -> list[Fold]:
    """The folds on which `forecast` and `diagnose` score their models, for scikit-learn's `cv`.

    They are stratified by class, keep groups and near-copies together, and run forward if the rows
    depend on their neighbours in time. The arguments are those of `forecast`.

    Returns
    -------
    list of (train, test)
        Each fold's training rows and test rows, by position. A large table gets fewer than five.
    """
    table = Dataset.of(X, y, groups=groups, needs_classes=has_two_values(y))
    validation = Validation.of(table, X, time, shuffle)
    order = np.arange(len(table)) if validation.order is None else validation.order
    return [(order[train], order[test]) for train, test in validation.folds(table, rng)]


def stretches_of_time(n_rows: int) -> Ints:
    """For rows in time order, which of ten equal stretches each is in."""
    return np.arange(n_rows) * min(_STRETCHES, n_rows) // n_rows


def _columns_of(table: Dataset[Any], X: Any) -> Columns | None:
    """The table's parsed columns, if it is held in memory and has no cells of a strange kind."""
    if not isinstance(table.X, UnencodedFrame):
        return table.X if isinstance(table.X, Columns) else None
    try:
        return Columns.of(X)
    except ValueError:  # only the user's own pipeline can read it
        return None


def _times(X: Any, time: Any, n_rows: int) -> Floats:
    """Numbers in the order of the times, from a column's name or a value for each row."""
    if isinstance(time, str):
        if not is_frame(X) or time not in (frame := as_pandas(X)).columns:
            raise ValueError(f"time names the column {time!r}, which X does not have.")
        column = frame[time]
    elif np.ndim(time := as_pandas(time)) == 1 and len(time) == n_rows:
        column = pd.Series(time)
    else:
        raise ValueError(
            f"time must be a column's name, or hold a time for each of the {n_rows} rows."
        )
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    if parsing.holds_levels(column) and not is_ordered:
        raise ValueError("time holds text, whose order is unclear. Give dates or numbers.")
    if is_ordered:
        times = column.cat.codes.where(column.notna()).to_numpy(float)
    else:
        times = parsing.numbers_of(column, "time")
    if np.isnan(times).any():
        raise ValueError(
            f"time is missing at row {np.isnan(times).argmax()} (counting from 0): leave it out."
        )
    return times


def enough_folds(data: Dataset[Any], folds: list[Fold]) -> list[Fold]:
    """The first of the folds, as many as test enough rows, groups and rows of the rarest class."""
    rarest = data.target_mean.min() if data.has_classes else 1.0
    n_rows = np.cumsum([len(test) for _, test in folds])
    is_short = n_rows < max(_TESTED_ROWS, _TESTED_OF_A_CLASS / max(rarest, 1e-9))
    # In time order the earlier folds train on far fewer rows, so none is added for its groups.
    if data.groups is not None and not data.ordered:
        n_groups = np.cumsum([len(np.unique(data.groups[test])) for _, test in folds])
        is_short |= n_groups < _TESTED_GROUPS
    return folds[: np.count_nonzero(is_short) + 1]
