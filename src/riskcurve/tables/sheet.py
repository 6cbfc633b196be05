"""What every file format is read into, and the limits on its size."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from riskcurve._memory import ALWAYS_FITS, TooLarge, available_bytes
from riskcurve._types import Bools, Floats, Ints
from riskcurve.tables.options import ChunkRows
from riskcurve.tables.stores import BLOCK_CELLS, InMemory, OnDisk

MAX_CELLS = 250_000_000
MAX_COLUMNS = 2_000_000
MAX_BYTES = 6_000_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_WORKBOOK_CELLS = 25_000_000

_CHUNK_CELLS = 2**21
# Reading holds a cell's 8 bytes up to three times over.
_BYTES_A_CELL = 24


@dataclass
class Sheet:
    """A file's columns, from which rows can be left out.

    Attributes
    ----------
    names
        The name of each column; "" where it has none.
    store
        The columns of plain numbers, with NaN for missing cells and for all other columns.
    cells
        The other columns as Arrow arrays, by position, until they are converted.
    lines
        Each row's line in the file, or its number from 1 where the format has no lines.
    unit
        The word for an entry of `lines`.
    numbered
        Whether the file has no header, so that the names are "1", "2" and so on.
    decimal
        The decimal mark that the file's first rows use.
    converted
        The columns that have left `cells`, as floats, times or categoricals.
    markers
        Each number that stands for a missing cell, and the columns in which it does.
    """

    names: list[str]
    store: InMemory | OnDisk
    cells: dict[int, Any]
    lines: Ints
    unit: str = "line"
    numbered: bool = False
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    converted: dict[int, Any] = field(default_factory=dict)
    markers: list[tuple[float, Bools]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._rows = np.arange(len(self.lines))
        self._step = max(BLOCK_CELLS // len(self.names), 4)

    def place(self, row: int, j: int) -> str:
        """Name a cell for a message."""
        across = "row" if self.unit == "column" else "column"
        return f"{self.unit} {self.lines[row]}, {across} {self.names[j] or j + 1!r}"

    def leave_out(self, rows: Bools | list[int]) -> None:
        """Remove rows."""
        kept = np.ones(len(self.lines), bool)
        kept[rows] = False
        self._rows, self.lines = self._rows[kept], self.lines[kept]
        self.cells = {j: column.filter(pa.array(kept)) for j, column in self.cells.items()}
        self.converted = {j: column[kept] for j, column in self.converted.items()}

    def numbers(self, columns: Ints, start: int, stop: int) -> Floats:
        """Return a new array of these rows and columns, with NaN where there is no number."""
        rows, step = self._rows[start:stop], self._step
        # With each column contiguous, the sums and extremes of a tall table are much quicker.
        block = np.empty((len(rows), len(columns)), order="F" if step > len(columns) else "C")
        is_range = len(columns) and (np.diff(columns) == 1).all()  # a slice saves a copy
        wanted = slice(columns[0], columns[-1] + 1) if is_range else columns
        done = 0
        while done < len(rows):
            # The store still has the rows that were left out, so take from it only those kept.
            first = rows[done]
            stored = self.store.read(first)[: min(step, rows[-1] + 1 - first)]
            kept = rows[done : np.searchsorted(rows, first + len(stored))] - first
            if len(kept) < len(stored):
                stored = stored[kept]
            block[done : done + len(kept)] = stored[:, wanted]
            done += len(kept)
        for value, applies in self.markers:
            block[(block == value) & applies[columns]] = np.nan
        floats = [j for j, column in self.converted.items() if column.dtype.kind == "f"]
        for k in np.flatnonzero(np.isin(columns, floats)) if floats else ():
            block[:, k] = self.converted[columns[k]][start:stop]
        return block

    def blocks(self, columns: list[int]) -> Iterator[Floats]:
        """Yield the `numbers` of all rows, in blocks that fit in the processor's cache."""
        step, wanted = self._step, np.array(columns, np.intp)
        for start in range(0, len(self.lines), step):
            yield self.numbers(wanted, start, start + step)

    def row(self, i: int, columns: list[int]) -> Floats:
        """Return the numbers of one row, in these columns."""
        return self.numbers(np.array(columns, np.intp), i, i + 1)[0]

    def column(self, j: int) -> Floats:
        """Return the numbers of one column."""
        return self.numbers(np.array([j]), 0, len(self.lines))[:, 0]


def new_store(width: int, chunk_rows: ChunkRows) -> InMemory | OnDisk:
    """Return an empty store for a table this wide, which is read whole or in chunks."""
    return InMemory() if chunk_rows is None else OnDisk(width)


def rows_at_once(width: int, chunk_rows: ChunkRows) -> int:
    """Count the rows in a chunk of a table this wide."""
    most = max(most_rows(width), 1)
    usual = max(min(_CHUNK_CELLS // width, most // 8), 1)
    rows = chunk_rows if isinstance(chunk_rows, int) else usual
    if rows > most:
        raise ValueError(
            f"a chunk of {rows:,} rows of {width:,} columns is too large; pass chunk_rows={usual}"
        )
    return rows


def check_size(rows: int, columns: int, limit: int | None = None) -> None:
    """Refuse a table past the limits."""
    limit = limit or MAX_CELLS
    if columns > MAX_COLUMNS or rows * columns > limit:
        raise TooLarge(
            f"the table has at least {rows:,} rows of {columns:,} columns, and the limits are "
            f"{limit:,} cells and {MAX_COLUMNS:,} columns"
        )


def check_room(rows: int, columns: int) -> None:
    """Refuse, before it is read, a table past the limits or too large for the memory there is."""
    check_size(rows, columns)
    if rows * columns * _BYTES_A_CELL > ALWAYS_FITS and rows > most_rows(columns):
        raise TooLarge(
            f"the table has at least {rows:,} rows of {columns:,} columns, too many for the "
            f"{available_bytes() / 1e9:,.2f} GB of memory that is available"
        )


def most_rows(columns: int) -> int:
    """Count the rows of this width that could be read whole."""
    return min(MAX_CELLS, max(available_bytes(), ALWAYS_FITS) // _BYTES_A_CELL) // columns


def check_bytes(size: int, limit: int | None = None) -> None:
    """Refuse a file that unpacks to more than the limit."""
    limit = limit or MAX_BYTES
    if size > limit:
        raise TooLarge(f"the file holds over {limit / 1e9:g} GB, which is the limit for its format")
