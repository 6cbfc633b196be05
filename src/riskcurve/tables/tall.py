"""Read a file too tall for memory, and hand out its features a chunk of rows at a time."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from riskcurve._checks import checked_count
from riskcurve._memory import TooLarge
from riskcurve._text import counted
from riskcurve._types import Ints, Seed
from riskcurve.tables.chunks import Chunks
from riskcurve.tables.names import Names, listed
from riskcurve.tables.options import ChunkRows, ReadOptions
from riskcurve.tables.reader import HasSchema, Table, read_table, reading, targets_of
from riskcurve.tables.selection import Schema

SAMPLE_CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class TallTable:
    """A `Table` whose features `X` come in chunks. `riskcurve.measure` takes them as they are."""

    X: Chunks
    y: pd.Series | pd.DataFrame
    groups: pd.Series | None
    notes: tuple[str, ...]
    lines: Ints
    schema: Schema | None = None

    def sample(self, rows: int | None = None, rng: Seed = 0) -> Table:
        """Return up to `rows` random rows in the file's order; by default, ten million cells."""
        height, width = self.X.shape
        rows = max(SAMPLE_CELLS // width, 2) if rows is None else checked_count(rows, "rows")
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
            self.schema,
        )


def read_tall(
    path: str | os.PathLike[str],
    *,
    target: Names = (),
    drop: Names = (),
    groups: str | int | None = None,
    like: HasSchema | None = None,
    chunk_rows: int | None = None,
    **options: Unpack[ReadOptions],
) -> TallTable:
    """Read delimited text or Parquet as `read_table` does, without holding its numbers.

    The numbers go to a scratch file of 8 bytes a cell, which vanishes with the result. Only the
    targets, the groups and any columns of text stay in memory.

    Parameters
    ----------
    path, target, drop, groups, like, **options
        As for `read_table`.
    chunk_rows
        The rows in a chunk; by default, about two million cells.

    Returns
    -------
    TallTable
    """
    size: ChunkRows = "auto" if chunk_rows is None else checked_count(chunk_rows, "chunk_rows")
    target = listed(target) or targets_of(like)
    with reading(path, options, like, target, groups, size) as selection:
        y, features, group = selection.targets_features_groups(target, drop, groups)
        next(selection.chunks(features))  # refuses now a chunk that is too large
        shape = len(y), len(features)
        X = Chunks(lambda: selection.chunks(features), shape, selection.levels(features))
        return TallTable(X, y, group, *selection.notes_and_lines(), selection.schema(features))


def read_or_sample(
    path: str | os.PathLike[str],
    *,
    target: Names = (),
    drop: Names = (),
    groups: str | int | None = None,
    like: HasSchema | None = None,
    rng: Seed = 0,
    **options: Unpack[ReadOptions],
) -> Table:
    """Read a table whole or, if it is too large for that, a random sample of it, with a note."""
    try:
        return read_table(path, target=target, drop=drop, groups=groups, like=like, **options)
    except TooLarge as error:
        if not error.in_chunks:
            raise
    tall = read_tall(path, target=target, drop=drop, groups=groups, like=like, **options)
    return tall.sample(rng=rng)
