"""Turn a table into a float64 design: parse it once, then encode it for each split.

>>> columns = Columns.of(X)  # doctest: +SKIP
>>> encoder = columns.learn(pool, standardize=True)  # doctest: +SKIP
>>> train, test = encoder.matrix(columns, pool), encoder.matrix(columns, held)  # doctest: +SKIP
"""

import math
from collections.abc import Callable, Container, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from riskcurve._checks import require_finite
from riskcurve._memory import require_memory
from riskcurve._types import Bools, Floats, Ints, Rows
from riskcurve.linalg.design import chunks
from riskcurve.tables import parsing
from riskcurve.tables.derived import Derived, DerivedPlanner
from riskcurve.tables.frames import as_pandas, require_same_columns
from riskcurve.tables.imputation import Imputer, rows_to_learn_from

_ALL = slice(None)
# A column whose spread is within this share of its size differs only by rounding.
_ROUNDING = 4 * np.finfo(np.float64).eps
# A text column with more levels than this keeps this many of the commonest, if they occur twice.
_MANY_LEVELS = 1000
# Levels with this many rows are kept beyond that, up to `_MOST_LEVELS`. The rest are pooled.
_COMMON_LEVEL_ROWS = 10
_MOST_LEVELS = 3000
# A design is worth holding sparse from this many columns, if at most this share of it is filled.
_SPARSE_COLUMNS = 400
_SPARSE_DENSITY = 0.05
# Rows are expanded in blocks. Small ones stay in the cache, and large ones are faster to impute.
_SMALL_BLOCK_CELLS = 2**16
_LARGE_BLOCK_CELLS = 2**21
_POOLED = "(other)"
# A refusal for size names the text columns if they make this many columns, and most of the design.
_WIDE_TEXT = 100


class Pooled(NamedTuple):
    """A text column's position, how many of its levels were pooled, and their share of the rows."""

    position: int
    n_levels: int
    share: float


@dataclass(frozen=True, eq=False)
class Columns:
    """A table in compact numeric form, and the layout of its design.

    A column of numbers, flags or times (in days) is one column of the design. A column of text
    or categories is a 0/1 column for each level, in its place; a missing cell is all zeros.
    The `derived` features come last.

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
    pooled
        The text columns whose last level stands for all rare and new ones.
    derived
        The cycles of dates, and the indicators of gaps.
    """

    numbers: Floats
    codes: Ints
    labels: tuple[Hashable, ...] | None
    levels: dict[int, tuple[str, ...]]
    ids: tuple[Hashable, ...] = ()
    pooled: tuple[Pooled, ...] = ()
    derived: tuple[Derived, ...] = ()

    @classmethod
    def of(cls, X: Any, name: str = "X", *, is_sample: bool = False) -> Self:
        """Parse a DataFrame, or a finite array, and fix the layout. Errors call it `name`.

        A text column of ids is left out, unless ``X.attrs["keep"]`` lists it. New rows bring new
        levels of such a column, so what it seems to explain never carries over. If X
        `is_sample` of a larger table, a real category can look the same, so a column is then left
        out only if nearly every level occurs once.
        """
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            matrix = _matrix(X, name)
            return cls(matrix, np.empty((len(matrix), 0), np.intp), None, {})
        _check_frame(X, name)
        others = (X.iloc[:, j] for j in np.flatnonzero(~parsing.plain_columns(X)))
        text = {column.name: column for column in others if parsing.holds_levels(column)}
        kept = X.attrs.get("keep", ())
        names_rows = parsing.never_repeats if is_sample else parsing.names_rows
        ids = [label for label in text if label not in kept and names_rows(text[label])]
        if len(ids) == X.shape[1]:
            raise ValueError(f"{name} has only columns that name its rows, {ids}. Add features.")
        X = X.drop(columns=ids) if ids else X
        levels = {
            X.columns.get_loc(label): parsing.levels_of(column)
            for label, column in text.items()
            if label not in ids
        }
        columns = cls(*_parse(X, levels, name), tuple(X.columns.tolist()), levels, tuple(ids))
        planned = columns.planned([columns], X)
        return planned.like(X, name) if planned.pooled else planned

    def planned(self, parts: Iterable["Columns"], frame: pd.DataFrame) -> Self:
        """This layout with its rare levels pooled and its derived features chosen.

        `parts` are all the rows, parsed in this layout, and `frame` has the columns' types.
        """
        is_plain, positions = parsing.plain_columns(frame), self._numeric_positions
        others = {int(k): frame.iloc[:, positions[k]] for k in np.flatnonzero(~is_plain[positions])}
        dates = {
            k: getattr(c.dtype, "tz", None) for k, c in others.items() if parsing.holds_dates(c)
        }
        planner = DerivedPlanner(self.numbers.shape[1], dates)
        counts = [np.zeros(len(names) + 1, np.intp) for names in self.levels.values()]
        for part in parts:
            planner.add(part.numbers)
            for count, codes in zip(counts, part.codes.T, strict=True):
                count += np.bincount(codes + 1, minlength=len(count))
        levels, pooled = dict(self.levels), []
        for (j, names), count in zip(self.levels.items(), counts, strict=True):
            if len(names) > _MANY_LEVELS:
                rows_per_level = count[1:]  # the first count is that of missing cells
                is_kept = _levels_to_keep(rows_per_level)
                if not is_kept.all():
                    levels[j] = (*compress(names, is_kept), _POOLED)
                    share = float(rows_per_level[~is_kept].sum() / count.sum())
                    pooled.append(Pooled(j, int(np.sum(~is_kept)), share))
        return replace(self, levels=levels, pooled=tuple(pooled), derived=planner.features())

    def like(self, X: Any, name: str = "X_test") -> Self:
        """Parse other rows in this layout. Columns match by name; unknown levels are zeros."""
        X = as_pandas(X)
        if self.labels is not None and isinstance(X, pd.DataFrame):
            _check_frame(X, name)
            if tuple(X.columns.tolist()) != self.labels:
                require_same_columns(self.labels, X.columns, name, ignored=self.ids)
                X = X[list(self.labels)]
            pooled = {each.position for each in self.pooled}
            numbers, codes = _parse(X, self.levels, name, pooled)
            return replace(self, numbers=numbers, codes=codes)
        if self.levels:
            raise ValueError(f"{name} must be a DataFrame, since X has columns of text")
        matrix = _matrix(X, name)
        if matrix.shape[1] != self.numbers.shape[1]:
            raise ValueError(
                f"{name} has {matrix.shape[1]} columns and X has {self.numbers.shape[1]}"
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
        """A sentence for each column that was left out or pooled, and on the derived features."""
        ids = [f"Column {label!r} only names rows, and was left out." for label in self.ids]
        return ids + self.pooling_notes + self.derived_notes

    @property
    def pooling_notes(self) -> list[str]:
        """A sentence for each column with pooled levels."""
        return [
            f"Column {self._label(j)!r} has {count + len(self.levels[j]) - 1:,} levels, of which "
            f"the {count:,} rarest, in {share:.0%} of the rows, were pooled as one."
            for j, count, share in self.pooled
        ]

    @property
    def derived_notes(self) -> list[str]:
        """A sentence on the features that were added, if there are any."""
        kinds = ", ".join(dict.fromkeys(each.meaning for each in self.derived))
        count = self.width - len(self._plain_sources)
        return [f"Features added after the columns: {count}, for {kinds}."] if count else []

    @cached_property
    def wide_text_advice(self) -> str | None:
        """A sentence that names the text columns with the most levels, if they make it wide."""
        widths = sorted(((len(names), j) for j, names in self.levels.items()), reverse=True)
        total = sum(width for width, _ in widths)
        if total < max(_WIDE_TEXT, self.width / 2):
            return None
        # Up to three are named, but none with under a tenth of the levels of the first.
        largest = [(width, j) for width, j in widths[:3] if 10 * width >= widths[0][0]]
        named = ", ".join(f"{width:,} for {self._label(j)!r}" for width, j in largest)
        return (
            f"The table has {self.width:,} columns once text has one for each level: {named}. "
            "Merge rare levels, or leave a column out."
        )

    def require_room(self, n_rows: int) -> None:
        """Refuse to make a dense design of so many rows if it would not fit in memory."""
        require_memory({"the rows or the columns": n_rows * self.width}, self.wide_text_advice)

    @property
    def width(self) -> int:
        """The number of columns in the design."""
        return len(self.sources)

    @property
    def n_filled(self) -> int:
        """The most cells of a design's row that are not zero: one for all of a column's levels."""
        return self.width - sum(len(names) - 1 for names in self.levels.values())

    @property
    def is_mostly_levels(self) -> bool:
        """Whether the design is tall, and nearly all of its many columns stand for levels."""
        is_large = _SPARSE_COLUMNS <= self.width <= len(self) / 2
        return is_large and self.n_filled <= _SPARSE_DENSITY * self.width

    @cached_property
    def sources(self) -> Ints:
        """For each column of the design, the position of the table's column that it came from."""
        derived = [
            self._numeric_positions[each.column] for each in self.derived for _ in each.suffixes
        ]
        return np.append(self._plain_sources, derived).astype(np.intp)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the design's columns: ``"column=level"`` for text, "x0"... for arrays."""
        if self.labels is None:
            return tuple(f"x{j}" for j in range(self.width))
        names: list[str] = []
        for j, label in enumerate(self.labels):
            names += [f"{label}={v}" for v in self.levels[j]] if j in self.levels else [str(label)]
        for each in self.derived:
            label = self._label(self._numeric_positions[each.column])
            names += [f"{label}:{suffix}" for suffix in each.suffixes]
        return tuple(names)

    @cached_property
    def has_missing(self) -> bool:
        """Whether a numeric cell is missing."""
        return bool(self.numbers.size and np.isnan(self.numbers.min()))

    @cached_property
    def _numeric_positions(self) -> Ints:
        return np.delete(np.arange(self.numbers.shape[1] + len(self.levels)), list(self.levels))

    @cached_property
    def _plain_sources(self) -> Ints:
        """`sources`, without the derived features."""
        widths = np.ones(self.numbers.shape[1] + len(self.levels), np.intp)
        widths[list(self.levels)] = [len(names) for names in self.levels.values()]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def _is_number(self) -> Bools:
        """Which columns of the design are the table's own numbers, and so may have gaps."""
        is_number = ~np.isin(self._plain_sources, list(self.levels))
        return np.pad(is_number, (0, self.width - len(is_number)))

    @cached_property
    def _is_binary(self) -> Bools:
        derived = [each.is_binary for each in self.derived for _ in each.suffixes]
        return np.append(~self._is_number[: len(self._plain_sources)], derived).astype(bool)

    def _label(self, position: int) -> Hashable:
        assert self.labels is not None
        return self.labels[position]

    def expand(self, rows: Rows = _ALL) -> Floats:
        """Return the design of `rows` with nothing learnt: NaN stays. It may be a view."""
        numbers = self.numbers[rows]
        if not (self.levels or self.derived):
            return numbers
        self.require_room(len(numbers))
        design = np.zeros((len(numbers), self.width))
        design[:, self._is_number] = numbers
        codes, starts = self.codes[rows], np.searchsorted(self._plain_sources, list(self.levels))
        row, k = np.nonzero(codes >= 0)
        design[row, starts[k] + codes[row, k]] = 1.0
        if self.derived:
            features = [each(numbers[:, each.column]) for each in self.derived]
            design[:, len(self._plain_sources) :] = np.hstack(features)
        return design

    def learn(
        self, pool: Rows = _ALL, *, standardize: bool = False, expects_gaps: bool = False
    ) -> "Encoder":
        """Learn how to fill gaps, the levels seen and, if asked, scales from the `pool` rows alone.

        Without gaps in these columns, it learns to fill them only if it `expects_gaps` in others.
        """
        fills = self.labels is not None and (expects_gaps or self.has_missing)
        if not (standardize or fills or self.levels or self.derived):
            return Encoder(np.zeros(self.width), np.empty(0, np.intp), None)
        rows = np.sort(np.arange(len(self))[pool])
        cells = _LARGE_BLOCK_CELLS if self.has_missing else _SMALL_BLOCK_CELLS
        parts = [rows[part] for part in chunks(len(rows), self.width, cells=cells, least=16)]
        # A small design is expanded once for all the passes, and a large one is never held whole.
        is_small = len(rows) * self.width <= _LARGE_BLOCK_CELLS
        held = list(map(self.expand, parts)) if is_small else None
        return self.learn_from(
            lambda: held or map(self.expand, parts), standardize=standardize, fills=fills
        )

    def learn_from(
        self, designs: Callable[[], Iterable[Floats]], *, standardize: bool, fills: bool
    ) -> "Encoder":
        """Learn as `learn` does, from blocks of expanded rows that `designs` can yield again."""
        low, high = np.full((2, self.width), np.nan)
        total, count, n_rows = np.zeros(self.width), np.zeros(self.width), 0
        for design in designs():
            low, high = np.fmin(low, np.fmin.reduce(design)), np.fmax(high, np.fmax.reduce(design))
            sums, present = _sums(design)
            total, count, n_rows = total + sums, count + present, n_rows + len(design)
        unseen = np.isnan(high) | (self._is_binary & (high == 0))
        mean = total / np.maximum(count, 1)
        # The computed mean of equal numbers can differ from them in the last digit.
        mean = np.where(unseen, 0.0, np.clip(mean, low, high))
        is_constant = unseen | (high - low <= _ROUNDING * np.abs(mean))
        spread = np.where(is_constant, 1.0, high - low)

        imputer = None
        if fills:
            sample = _every(math.ceil(n_rows / rows_to_learn_from(self.width)), designs())
            imputer = Imputer.fit(sample, mean, np.where(is_constant, 0, spread), self._is_number)
        encoder = Encoder(mean, np.flatnonzero(unseen), None, imputer)
        if not standardize:
            return encoder

        shift, squares = np.zeros((2, self.width))
        for design in designs():
            deviations = (encoder.fill(design.copy()) if fills else design) - mean
            deviations /= spread  # so that squares neither overflow nor underflow
            if fills:  # the filled cells move the mean
                shift += deviations.sum(axis=0) / n_rows
            squares += np.square(deviations, out=deviations).sum(axis=0)
        scale = np.where(
            is_constant, 1.0, spread * np.sqrt(np.maximum(squares / n_rows - shift**2, 0))
        )
        return Encoder(mean + spread * shift, np.flatnonzero(is_constant), scale, imputer)


@dataclass(frozen=True, eq=False)
class Encoder:
    """What one split learnt from its training pool.

    Attributes
    ----------
    mean
        The centre when standardising, and what fills a gap if there is no `imputer`.
    zeroed
        The columns that are zero in every row, since the pool says nothing of them: levels that
        it lacks, columns that it has no value for and, when standardising, its constant columns.
    scale
        The pool's standard deviations after filling; None unless standardising.
    imputer
        What fills a gap from the row's other cells; None if they say nothing of it.
    """

    mean: Floats
    zeroed: Ints
    scale: Floats | None
    imputer: Imputer | None = None

    def matrix(self, columns: Columns, rows: Rows = _ALL) -> Floats:
        """Return the finite design of `rows`. For a slice it may be a view: do not write to it."""
        design = columns.expand(rows)
        if self.scale is None and not columns.has_missing and not self.zeroed.size:
            return design
        if np.may_share_memory(design, columns.numbers):
            design = design.copy()
        if columns.has_missing:
            self.fill(design)
        if self.scale is not None:
            design -= self.mean
            design /= self.scale
        design[:, self.zeroed] = 0.0
        return design

    def sparse_matrix(self, columns: Columns) -> sparse.csr_array:
        """The design of all the rows as a sparse matrix, with each column shifted by a constant.

        That makes a level's column zero outside its rows, and changes no model with an intercept.
        """
        # Numbers are centred, since a sparse Gram matrix loses digits to a large mean.
        if self.scale is None:
            shift = np.where(columns._is_binary, 0.0, self.mean)
        else:  # `matrix` centres every column, which must be undone for the 0/1 ones
            shift = np.where(columns._is_binary, -self.mean / self.scale, 0.0)
        shift[self.zeroed] = 0
        parts = chunks(*columns.shape, cells=2**18)
        blocks = [sparse.csr_array(self.matrix(columns, rows) - shift) for rows in parts]
        return sparse.vstack(blocks, format="csr")

    def fill(self, design: Floats) -> Floats:
        """Fill the gaps of an expanded design, in place, and return it."""
        if self.imputer is None:
            np.copyto(design, self.mean, where=np.isnan(design))
        else:
            self.imputer.fill(design, np.isnan(design))
        return design


def _levels_to_keep(rows_per_level: Ints) -> Bools:
    """Mark the levels that are common enough to have a column of their own."""
    rank = np.argsort(np.argsort(-rows_per_level, kind="stable"))
    is_repeated, is_common = rows_per_level > 1, rows_per_level >= _COMMON_LEVEL_ROWS
    return (is_repeated & (rank < _MANY_LEVELS)) | (is_common & (rank < _MOST_LEVELS))


def _every(step: int, designs: Iterable[Floats]) -> Floats:
    """A copy of every `step`-th row of all the designs together."""
    rows, n_before = [], 0
    for design in designs:
        rows.append(design[-n_before % step :: step].copy() if step > 1 else design)
        n_before += len(design)
    return np.vstack(rows)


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
    frame: pd.DataFrame, levels: dict[int, tuple[str, ...]], name: str, pooled: Container[int] = ()
) -> tuple[Floats, Ints]:
    codes = np.empty((len(frame), len(levels)), np.intp)
    for k, (j, names) in enumerate(levels.items()):
        codes[:, k] = parsing.codes_of(
            frame.iloc[:, j], names, len(names) - 1 if j in pooled else -1
        )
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
