"""Rows of text cells, as delimited text and workbooks give them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from riskcurve._types import Bools, Ints

END = "\x1e"
"""The cell that closes each row: ASCII's record separator."""
_END_CELL = pa.scalar(END, pa.string())


@dataclass(frozen=True)
class RowBlock:
    """Rows of any widths, held as one long Arrow array of stripped cells.

    One array costs the same for a wide table as for a tall one, which an array for each column
    does not.

    Attributes
    ----------
    cells
        The cells, row after row.
    starts, widths, filled, lines
        For each row: the place of its first cell, its number of cells, the number of those that
        are not empty, and its line in the file.
    """

    cells: Any
    starts: Ints
    widths: Ints
    filled: Ints
    lines: Ints

    @classmethod
    def closed_by_end(cls, cells: Any, first_line: int = 1) -> Self:
        """Divide cells into rows at each `END`."""
        ends = np.flatnonzero(pc.equal(cells, _END_CELL).to_numpy(zero_copy_only=False))
        starts = np.concatenate([[0], ends[:-1] + 1])
        offsets = offsets_of(cells)
        empty = np.flatnonzero(offsets[1:] == offsets[:-1])
        gaps = np.bincount(np.searchsorted(ends, empty), minlength=len(ends))
        widths = ends - starts
        return cls(cells, starts, widths, widths - gaps, np.arange(len(ends)) + first_line)

    @classmethod
    def of(cls, rows: Iterable[Sequence[str]], first_line: int = 1) -> Self:
        """Hold rows that are lists of stripped cells."""
        cells = pa.array([cell for row in rows for cell in (*row, END)], pa.string())
        return cls.closed_by_end(cells, first_line)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | Bools) -> Self:
        parts = self.starts, self.widths, self.filled, self.lines
        return type(self)(self.cells, *(part[rows] for part in parts))

    def row(self, i: int) -> list[str]:
        """Return the cells of one row."""
        return as_list(self.cells.slice(self.starts[i], self.widths[i]))

    def columns(self, wanted: Ints) -> Any:
        """Return some columns, one after another, with null where a row is too short."""
        places = (wanted[:, None] + self.starts).ravel()
        is_short = wanted.max(initial=0) >= self.widths.min(initial=0)
        absent = (wanted[:, None] >= self.widths).ravel() if is_short else None
        return self.cells.take(pa.array(places, mask=absent))

    def as_matrix(self, array: NDArray[Any], width: int) -> tuple[NDArray[Any], Ints | slice]:
        """View an array with an entry for each cell as a matrix, with no copy.

        Row i of the matrix is the `width` entries from entry i on. The second result indexes the
        rows that start where this block's rows do.
        """
        windows = as_strided(array, (len(array) - width + 1, width), array.strides * 2)
        first, last, step = self.starts[0], self.starts[-1], width + 1
        is_regular = last - first == step * (len(self) - 1)  # a slice is much quicker
        return windows, slice(first, last + 1, step) if is_regular else self.starts

    def equal(self, j: int, cell: str) -> Bools:
        """Mark the rows that have `cell` in column `j`."""
        offsets, places = offsets_of(self.cells), self.starts + np.minimum(j, self.widths)
        found = offsets[places + 1] - offsets[places] == len(cell.encode())
        if found.any():
            same = pc.equal(self.cells.take(places[found]), cell)
            found[found] = same.to_numpy(zero_copy_only=False)
        return found

    def padded(self, width: int) -> Self:
        """Give the rows that are too short empty cells at their end."""
        rows = (row + [""] * (width - len(row)) for row in map(self.row, range(len(self))))
        return replace(self.of(rows), lines=self.lines)

    @cached_property
    def usual_width(self) -> int:
        """The width that accounts for the most cells, below the first third of the rows."""
        widths, counts = np.unique(self.widths[len(self) // 3 :], return_counts=True)
        n_cells = widths * counts
        return int(widths[n_cells == n_cells.max()].max())


RowSource: TypeAlias = Callable[[], Iterator[RowBlock]]
"""Something that can give a file's rows more than once."""


def offsets_of(cells: Any) -> Ints:
    """Return where each cell of Arrow text starts in its buffer, and where the last one ends."""
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)


def as_one_array(column: Any) -> Any:
    """Return a chunked Arrow array as a plain one. `combine_chunks` would copy a lone chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_list(cells: Any) -> list[str]:
    """Return Arrow text as a list. Old versions of `to_pylist` take ten times as long."""
    return cells.to_numpy(zero_copy_only=False).tolist()


def transposed(blocks: Iterable[RowBlock]) -> RowBlock:
    """Turn rows into columns, leaving out titles and remarks, which fill at most one cell."""
    rows = [block.row(i) for block in blocks for i in np.flatnonzero(block.filled > 1).tolist()]
    if not rows:
        raise ValueError("no line has two cells, so there is nothing to transpose")
    if len(rows) > 1 and len(rows[0]) == len(rows[1]) - 1:  # R writes no name above its row names
        rows[0].insert(0, "")
    width = max(map(len, rows))
    return RowBlock.of(zip(*(row + [""] * (width - len(row)) for row in rows), strict=True))
