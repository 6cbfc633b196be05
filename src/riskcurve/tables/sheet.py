"""What every file format is read into, the options for reading, and the size limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from riskcurve._memory import ALWAYS_FITS, TooLarge, available_bytes
from riskcurve._types import Ints
from riskcurve.tables.stores import InMemory, OnDisk, Store

MAX_CELLS = 250_000_000
MAX_COLUMNS = 2_000_000
MAX_BYTES = 6_000_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_WORKBOOK_CELLS = 25_000_000

_CHUNK_CELLS = 2**21
# Reading holds a cell's 8 bytes about three times over.
_BYTES_A_CELL = 24

# A row stays one string until a cell of it is wanted: a string for each would cost more than
# parsing the numbers does. This control character parts the cells.
BREAK = "\x1f"


class Row(NamedTuple):
    """A row's first line in the file, and its cells joined by BREAK."""

    line: int
    text: str

    def cells(self) -> list[str]:
        """Return the cells, stripped."""
        return [cell.strip() for cell in self.text.split(BREAK)]


RowSource: TypeAlias = Callable[[], Iterator[Row]]
ChunkRows: TypeAlias = int | Literal["auto"] | None


@dataclass(frozen=True)
class Options:
    """The choices that settle an ambiguous file; `read_table` describes them."""

    header: int | bool | None = None
    skip: frozenset[int] = frozenset()
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    missing: tuple[str, ...] = ()
    chunk_rows: ChunkRows = None

    def rows_at_once(self, width: int) -> int:
        """Count the rows in a chunk of a table this wide."""
        most = max(most_rows(width), 1)
        usual = max(min(_CHUNK_CELLS // width, most // 8), 1)
        rows = self.chunk_rows if isinstance(self.chunk_rows, int) else usual
        if rows > most:
            raise ValueError(
                f"a chunk of {rows:,} rows of {width:,} columns is too large; "
                f"pass chunk_rows={usual}"
            )
        return rows

    def store(self, width: int) -> Store:
        """Return an empty store for a table this wide."""
        if self.chunk_rows is None:
            return InMemory(np.empty((0, width)))
        return OnDisk(width, self.rows_at_once(width))

    def refuse(self, kind: str, *names: str) -> None:
        """Refuse those of the named options that were given, since this kind of file has none."""
        for name in names:
            if getattr(self, name) != getattr(Options, name):
                raise ValueError(f"{name}= has no meaning for {kind}; leave it out")


@dataclass
class Sheet:
    """A file's columns, before any is chosen or judged.

    Attributes
    ----------
    names
        The name of each column; "" where it has none.
    numbers
        Every column, NaN for missing cells. Those that are also in `others` mean nothing here.
    others
        The columns that are not plain numbers, by position.
    lines
        Each row's line in the file, or its row number from 1 where the format has no lines.
    unit
        The word for an entry of `lines`.
    numbered
        Whether the file has no header, so that the names are "1", "2" and so on.
    decimal
        The decimal mark that the file's first rows use.
    """

    names: list[str]
    numbers: Store
    others: dict[int, pd.Series]
    lines: Ints
    unit: Literal["line", "row"] = "line"
    numbered: bool = False
    decimal: str = "."
    notes: list[str] = field(default_factory=list)

    def column(self, j: int) -> pd.Series:
        """Return the column at position `j`."""
        return self.others[j] if j in self.others else pd.Series(self.numbers.column(j))

    def place(self, row: int, j: int) -> str:
        """Name a cell for a message."""
        return f"{self.unit} {self.lines[row]}, column {self.names[j] or j + 1!r}"

    def keep_rows(self, rows: Ints | slice) -> None:
        """Leave out every other row."""
        self.numbers.keep(rows)
        self.lines = self.lines[rows]
        self.others = {j: c.iloc[rows].reset_index(drop=True) for j, c in self.others.items()}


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


def some(items: list[str] | list[int], most: int = 6) -> str:
    """List the first few items for a note or message."""
    shown = ", ".join(repr(item[:60] if isinstance(item, str) else item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    """Write a count with its noun."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
