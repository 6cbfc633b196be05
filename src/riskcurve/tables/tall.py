"""Read a file too tall for memory, and hand out its features a chunk of rows at a time."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self, Unpack

import numpy as np
import pandas as pd

from riskcurve._memory import TooLarge
from riskcurve._types import Floats, Ints, Seed
from riskcurve.tables.encoding import Columns
from riskcurve.tables.names import Names
from riskcurve.tables.reader import ReadOptions, Table, read_table, reading
from riskcurve.tables.sheet import ChunkRows, counted

SAMPLE_CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class Chunks:
    """Features that can be iterated over, any number of times, as DataFrames of rows."""

    frames: Callable[[], Iterator[pd.DataFrame]]
    shape: tuple[int, int]
    levels: dict[int, tuple[str, ...]]
    """The levels that occur in each categorical column, by its position."""

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return self.frames()

    def __len__(self) -> int:
        return self.shape[0]


@dataclass(frozen=True, eq=False)
class TallTable:
    """A `Table` whose features `X` come in chunks. `riskcurve.measure` takes them as they are."""

    X: Chunks
    y: pd.Series | pd.DataFrame
    groups: pd.Series | None
    notes: tuple[str, ...]
    lines: Ints

    def sample(self, rows: int | None = None, rng: Seed = 0) -> Table:
        """Return up to `rows` random rows in the file's order; by default, ten million cells."""
        height, width = self.X.shape
        rows = max(SAMPLE_CELLS // width, 2) if rows is None else _checked_rows(rows, "rows")
        taken = np.sort(np.random.default_rng(rng).choice(height, min(rows, height), replace=False))
        parts = []
        for frame in self.X:
            part = slice(*np.searchsorted(taken, [frame.index[0], frame.index[-1] + 1]))
            parts.append(frame.take(taken[part] - frame.index[0]))
        note = f"Took {counted(len(taken), 'row')} at random, of {height:,}."
        return Table(
            pd.concat(parts, ignore_index=True),
            self.y.take(taken).reset_index(drop=True),
            None if self.groups is None else self.groups.take(taken).reset_index(drop=True),
            (*self.notes, note) if len(taken) < height else self.notes,
            self.lines[taken],
        )


def read_tall(
    path: str | os.PathLike[str],
    *,
    target: Names,
    drop: Names = (),
    groups: str | int | None = None,
    chunk_rows: int | None = None,
    **options: Unpack[ReadOptions],
) -> TallTable:
    """Read delimited text or Parquet as `read_table` does, without holding its numbers.

    The numbers go to a scratch file of 8 bytes a cell, which vanishes with the result. Only the
    targets, the groups and any columns of text stay in memory.

    Parameters
    ----------
    path, target, drop, groups, **options
        As for `read_table`.
    chunk_rows
        The rows in a chunk; by default, about two million cells.

    Returns
    -------
    TallTable
    """
    size: ChunkRows = "auto" if chunk_rows is None else _checked_rows(chunk_rows, "chunk_rows")
    with reading(path, options, size) as selection:
        y, features, group = selection.divide(target, drop, groups)
        selection.describe(features, selection.frames(features), filled=True)
        X = Chunks(
            lambda: selection.frames(features), (len(y), len(features)), selection.levels(features)
        )
        return TallTable(X, y, selection.groups(group), *selection.record())


def read_or_sample(
    path: str | os.PathLike[str],
    *,
    target: Names,
    drop: Names = (),
    groups: str | int | None = None,
    rng: Seed = 0,
    **options: Unpack[ReadOptions],
) -> Table:
    """Read a table whole or, if it is too large for that, a random sample of it, with a note."""
    try:
        return read_table(path, target=target, drop=drop, groups=groups, **options)
    except TooLarge as error:
        if not error.in_chunks:
            raise
    return read_tall(path, target=target, drop=drop, groups=groups, **options).sample(rng=rng)


@dataclass(frozen=True, eq=False)
class TallColumns:
    """What `Columns` is to a table in memory. `layout` is that of its first row."""

    chunks: Chunks
    layout: Columns

    @classmethod
    def of(cls, chunks: Chunks) -> Self:
        """Fix the layout from the levels of all the rows."""
        first = next(iter(chunks))[:1]
        return cls(chunks, replace(Columns.of(first), levels=chunks.levels).like(first))

    def like(self, X: Chunks | pd.DataFrame) -> Self:
        """Take other rows in this layout."""
        if isinstance(X, pd.DataFrame):
            frames = [X]
            X = Chunks(lambda: iter(frames), X.shape, {})
        if not isinstance(X, Chunks):
            raise ValueError("X_test must be a DataFrame or come in chunks, since X does")
        return type(self)(X, self.layout.like(next(iter(X))[:1]))

    def __len__(self) -> int:
        return len(self.chunks)

    def __iter__(self) -> Iterator[tuple[slice, Columns]]:
        """Yield which rows each chunk has, and its columns."""
        done = 0
        for frame in self.chunks:
            yield slice(done, done := done + len(frame)), self.layout.like(frame)

    @property
    def width(self) -> int:
        """The number of columns in the design."""
        return self.layout.width

    def content(self) -> Iterator[Floats | Ints]:
        """Yield all the cells, to tell one table from another."""
        for _, columns in self:
            yield from (columns.numbers, columns.codes)


def _checked_rows(rows: object, name: str) -> int:
    if isinstance(rows, bool) or not isinstance(rows, int | np.integer) or rows < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more, not {rows!r}")
    return int(rows)
