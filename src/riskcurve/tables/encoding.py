"""Turn a table into a float64 design: parse it once, then encode it for each split.

>>> columns = Columns.of(X)  # doctest: +SKIP
>>> encoder = columns.learn(pool, standardize=True)  # doctest: +SKIP
>>> train, test = encoder.matrix(columns, pool), encoder.matrix(columns, held)  # doctest: +SKIP
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._checks import require_finite
from riskcurve._types import Bools, Floats, Ints, Rows
from riskcurve.linalg.design import chunks
from riskcurve.tables import parsing
from riskcurve.tables.frames import as_pandas, require_same_columns

_ALL = slice(None)
# A column whose spread is within this share of its size differs only by rounding.
_ROUNDING = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True, eq=False)
class Columns:
    """A table in compact numeric form, and the layout of its design.

    A column of numbers, flags or times (in days) is one column of the design. A column of text
    or categories is a 0/1 column for each level, in its place; a missing cell is all zeros.

    Attributes
    ----------
    numbers
        The numeric columns, with NaN for missing cells.
    codes
        For the text columns, each cell's index into its levels; -1 if missing or unknown.
    labels
        The names of the table's columns; None for an array.
    levels
        The levels of each text column, by its position in the table, in order.
    ids
        The names of the columns that were left out because they only name rows.
    """

    numbers: Floats
    codes: Ints
    labels: tuple[Hashable, ...] | None
    levels: dict[int, tuple[str, ...]]
    ids: tuple[Hashable, ...] = ()

    @classmethod
    def of(cls, X: Any, name: str = "X") -> Self:
        """Parse a DataFrame, or a finite array, and fix the layout. Errors call it `name`.

        A text column of ids is left out, unless ``X.attrs["keep"]`` lists it. New rows bring new
        levels of such a column, so what it seems to explain never carries over.
        """
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            matrix = _matrix(X, name)
            return cls(matrix, np.empty((len(matrix), 0), np.intp), None, {})
        _check_frame(X, name)
        others = (X.iloc[:, j] for j in np.flatnonzero(~parsing.plain_columns(X)))
        text = {column.name: column for column in others if parsing.holds_levels(column)}
        kept = X.attrs.get("keep", ())
        ids = [label for label in text if label not in kept and parsing.names_rows(text[label])]
        if len(ids) == X.shape[1]:
            raise ValueError(f"{name} has only columns that name its rows, {ids}. Add features.")
        X = X.drop(columns=ids) if ids else X
        levels = {
            X.columns.get_loc(label): parsing.levels_of(column)
            for label, column in text.items()
            if label not in ids
        }
        return cls(*_parse(X, levels, name), tuple(X.columns), levels, tuple(ids))

    def like(self, X: Any, name: str = "X_test") -> Self:
        """Parse other rows in this layout. Columns match by name; unknown levels are zeros."""
        X = as_pandas(X)
        if self.labels is not None and isinstance(X, pd.DataFrame):
            _check_frame(X, name)
            require_same_columns(self.labels, X.columns, name, ignored=self.ids)
            numbers, codes = _parse(X[list(self.labels)], self.levels, name)
            return replace(self, numbers=numbers, codes=codes)
        if self.levels:
            raise ValueError(f"{name} must be a DataFrame, since X has columns of text")
        matrix = _matrix(X, name)
        if matrix.shape[1] != self.width:
            raise ValueError(
                f"{name} has {matrix.shape[1]} columns and X has {self.width}; they must agree"
            )
        return replace(self, numbers=matrix, codes=np.empty((len(matrix), 0), np.intp))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, numbers=self.numbers[rows], codes=self.codes[rows])

    def layout(self) -> Self:
        """The same columns with none of the rows, which is enough to parse others `like` them."""
        return self[np.empty(0, np.intp)]

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the design."""
        return len(self), self.width

    @property
    def notes(self) -> list[str]:
        """A sentence for each column that was left out."""
        return [f"Column {label!r} only names rows, and was left out." for label in self.ids]

    @property
    def width(self) -> int:
        """The number of columns in the design."""
        return len(self.sources)

    @cached_property
    def sources(self) -> Ints:
        """For each column of the design, the position of the table's column that it came from."""
        widths = np.ones(self.numbers.shape[1] + len(self.levels), np.intp)
        widths[list(self.levels)] = [len(names) for names in self.levels.values()]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the design's columns: ``"column=level"`` for text, "x0"... for arrays."""
        if self.labels is None:
            return tuple(f"x{j}" for j in range(self.width))
        names: list[str] = []
        for j, label in enumerate(self.labels):
            names += [f"{label}={v}" for v in self.levels[j]] if j in self.levels else [str(label)]
        return tuple(names)

    @cached_property
    def has_missing(self) -> bool:
        """Whether a numeric cell is missing."""
        return bool(self.numbers.size and np.isnan(self.numbers.min()))

    @cached_property
    def _indicators(self) -> Bools:
        return np.isin(self.sources, list(self.levels))

    def expand(self, rows: Rows = _ALL) -> Floats:
        """Return the design of `rows` with nothing learnt: NaN stays. It may be a view."""
        numbers = self.numbers[rows]
        if not self.levels:
            return numbers
        design = np.zeros((len(numbers), self.width))
        design[:, ~self._indicators] = numbers
        codes = self.codes[rows]
        row, k = np.nonzero(codes >= 0)
        design[row, np.searchsorted(self.sources, list(self.levels))[k] + codes[row, k]] = 1.0
        return design

    def learn(self, pool: Rows = _ALL, *, standardize: bool = False) -> "Encoder":
        """Learn fill values, the levels seen and, if asked, scales from the `pool` rows alone."""
        if self.labels is None and not standardize:
            return Encoder(np.zeros(self.width), np.empty(0, np.intp), None)
        rows = np.arange(len(self))[pool]
        # A block at a time, so that the passes over it stay in the cache and no copy is held.
        parts = [rows[part] for part in chunks(len(rows), self.width, cells=2**16, least=16)]
        return self.learn_from(lambda: map(self.expand, parts), standardize=standardize)

    def learn_from(
        self, designs: Callable[[], Iterable[Floats]], *, standardize: bool
    ) -> "Encoder":
        """The same, from a pool's expanded rows in parts, which are run through once or twice."""
        low, high = np.full((2, self.width), np.nan)
        total, count, rows = np.zeros(self.width), np.zeros(self.width), 0
        for design in designs():
            low, high = np.fmin(low, np.fmin.reduce(design)), np.fmax(high, np.fmax.reduce(design))
            sums, present = _sums(design)
            total, count, rows = total + sums, count + present, rows + len(design)
        unseen = np.isnan(high) | (self._indicators & (high == 0))
        mean = total / np.maximum(count, 1)
        # The computed mean of equal numbers can differ from them in the last digit.
        mean = np.where(unseen, 0.0, np.clip(mean, low, high))
        if not standardize:
            return Encoder(mean, np.flatnonzero(unseen), None)
        flat = unseen | (high - low <= _ROUNDING * np.abs(mean))
        spread = np.where(flat, 1.0, high - low)
        squares = np.zeros(self.width)
        for design in designs():
            deviations = design - mean
            deviations /= spread  # so that squares neither overflow nor underflow
            squares += _sums(np.square(deviations, out=deviations))[0]
        scale = spread * np.sqrt(squares / rows)
        return Encoder(mean, np.flatnonzero(flat), np.where(flat, 1.0, scale))


@dataclass(frozen=True, eq=False)
class Encoder:
    """What one split learnt from its training pool.

    Attributes
    ----------
    mean
        The value that fills a missing cell, and the centre when standardising.
    zeroed
        The columns that are zero in every row, since the pool says nothing of them: levels that
        it lacks, columns that it has no value for and, when standardising, its constant columns.
    scale
        The pool's standard deviations after filling; None unless standardising.
    """

    mean: Floats
    zeroed: Ints
    scale: Floats | None

    def matrix(self, columns: Columns, rows: Rows = _ALL) -> Floats:
        """Return the finite design of `rows`. For a slice it may be a view: do not write to it."""
        design = columns.expand(rows)
        if self.scale is None and not columns.has_missing and not self.zeroed.size:
            return design
        if np.may_share_memory(design, columns.numbers):
            design = design.copy()
        if columns.has_missing:
            np.copyto(design, self.mean, where=np.isnan(design))
        if self.scale is not None:
            design -= self.mean
            design /= self.scale
        design[:, self.zeroed] = 0.0
        return design


def _sums(design: Floats) -> tuple[Floats, Ints | int]:
    """Return the sum and the count of each column's filled cells."""
    if not np.isnan(sums := design.sum(axis=0)).any():
        return sums, len(design)
    present = ~np.isnan(design)
    return design.sum(axis=0, where=present), present.sum(axis=0)


def _matrix(X: ArrayLike, name: str) -> Floats:
    matrix = parsing.as_floats(X, name)
    if matrix.ndim == 1:
        raise ValueError(f"{name} has one dimension; for a single feature pass {name}[:, None]")
    require_finite(matrix, name, "to have missing cells filled in, pass a DataFrame")
    return matrix


def _check_frame(frame: pd.DataFrame, name: str) -> None:
    if frame.empty:
        raise ValueError(f"{name} has shape {frame.shape}; it needs at least one row and column")
    if frame.columns.has_duplicates:
        label = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"{name} has several columns named {label!r}; give each its own name")


def _parse(
    frame: pd.DataFrame, levels: dict[int, tuple[str, ...]], name: str
) -> tuple[Floats, Ints]:
    codes = np.empty((len(frame), len(levels)), np.intp)
    for k, (j, names) in enumerate(levels.items()):
        codes[:, k] = parsing.codes_of(frame.iloc[:, j], names)
    numeric = np.delete(np.arange(frame.shape[1]), list(levels))
    plain = parsing.plain_columns(frame)[numeric]
    if plain.all() and not levels:
        numbers = np.ascontiguousarray(frame.to_numpy(np.float64))  # splits select rows
    else:
        numbers = np.empty((len(frame), len(numeric)))
        numbers[:, plain] = frame.iloc[:, numeric[plain]].to_numpy(np.float64)
        for k in np.flatnonzero(~plain).tolist():
            numbers[:, k] = parsing.numbers_of(frame.iloc[:, numeric[k]], name)
    if (infinite := np.isinf(numbers)).any():
        row, k = np.argwhere(infinite)[0]
        raise ValueError(
            f"{name} has {numbers[row, k]} at row {row} (counting from 0), column "
            f"{frame.columns[numeric[k]]!r}; give a finite number, or NaN to have it filled in"
        )
    return numbers, codes
