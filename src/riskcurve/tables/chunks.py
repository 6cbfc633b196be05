"""Features that come a chunk of rows at a time, and are never held whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from riskcurve._types import Floats, Ints
from riskcurve.tables.encoding import Columns
from riskcurve.tables.frames import as_pandas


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
class ChunkedColumns:
    """What `Columns` is to a table in memory. `layout` is that of its first row."""

    chunks: Chunks
    layout: Columns

    @classmethod
    def of(cls, chunks: Chunks) -> Self:
        """Fix the layout from all the rows, as it would be in memory."""
        first = next(iter(chunks))[:1]
        layout = replace(Columns.of(first), levels=chunks.levels, derived=())
        unplanned = cls(chunks, layout.like(first))
        planned = unplanned.layout.planned((columns for _, columns in unplanned), first)
        return cls(chunks, planned.like(first))

    def like(self, X: Chunks | pd.DataFrame) -> Self:
        """Take other rows in this layout."""
        if isinstance(X := as_pandas(X), pd.DataFrame):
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
            yield slice(done, done + len(frame)), self.layout.like(frame)
            done += len(frame)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the design."""
        return len(self), self.layout.width

    @cached_property
    def has_missing(self) -> bool:
        """Whether a numeric cell is missing."""
        return any(columns.has_missing for _, columns in self)

    def content(self) -> Iterator[Floats | Ints]:
        """Yield all the cells, from which the key of a cache is made."""
        for _, columns in self:
            yield from (columns.numbers, columns.codes)
