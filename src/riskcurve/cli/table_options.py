"""The options that name a table and say how to read it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli import terminal

if TYPE_CHECKING:
    from riskcurve.tables.reader import Table
    from riskcurve.tables.tall import TallTable

# Without json_list=False, a name in square brackets would be read as a list.
Names: TypeAlias = Annotated[
    Sequence[str], Parameter(consume_multiple=1, json_list=False, show_default=False)
]

_KEYWORD = re.compile(
    r"(?<!\S)(categorical|keep|drop|missing|header|skip|decimal|delimiter|encoding|sheet|chunk_rows)="
    r"(?:\[(\d+)\]|(\w+|\"[^\"]*\"|'[^']*'))?"
)


@Parameter(name="*", group=Group("Table", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """Which columns play which part.

    Parameters
    ----------
    target
        The column to predict; text means class labels. May be repeated.
    drop
        Columns to leave out. With no header, columns are numbered from 1.
    groups
        The column that says which rows belong together, and so are never split.
    categorical
        Columns that hold levels, even if they look like numbers.
    keep
        Columns to keep although they look like ids.
    """

    target: Annotated[list[str], Parameter(json_list=False)]
    drop: Names = ()
    groups: str | None = None
    categorical: Names = ()
    keep: Names = ()


@Parameter(name="*", group=Group("Reading the file, where it is ambiguous", sort_key=6))
@dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """How a file is laid out.

    Parameters
    ----------
    header
        The line that holds the names, from 1, or "none".
    skip
        Lines to leave out, from 1.
    missing
        Further markers of a missing cell, such as -999.
    decimal
        The decimal mark.
    delimiter
        The character between cells, or "tab"; a space means runs of spaces.
    encoding
        The text encoding, such as cp1251.
    sheet
        A workbook's sheet, by name or by number from 1.
    """

    header: str | None = None
    skip: Annotated[Sequence[int], Parameter(consume_multiple=1, show_default=False)] = ()
    missing: Names = ()
    decimal: Literal[".", ","] | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def arguments(self) -> dict[str, Any]:
        """The options as `read_table` takes them."""
        header: int | None = None
        if self.header is not None:
            if self.header != "none" and not self.header.isdecimal():
                raise ValueError(f"--header must be a line number or none, not {self.header!r}.")
            header = False if self.header == "none" else int(self.header)
        delimiter = "\t" if self.delimiter in ("tab", r"\t") else self.delimiter
        return vars(self) | {"header": header, "delimiter": delimiter}


def read(path: Path, columns: TableOptions, layout: FormatOptions) -> "Table":
    """Read a table and print its notes. What they advise is put as options of the command."""
    return _told(rc.read_table, path, columns, layout)


def read_bounded(path: Path, columns: TableOptions, layout: FormatOptions) -> "Table":
    """The same, but a table too large for memory gives a random sample of its rows."""
    from riskcurve.tables.tall import read_or_sample

    return _told(read_or_sample, path, columns, layout)


def read_in_chunks(
    path: Path, columns: TableOptions, layout: FormatOptions, chunk_rows: int | None
) -> "TallTable":
    """The same, with the features in chunks."""
    from riskcurve.tables.tall import read_tall

    return _told(partial(read_tall, chunk_rows=chunk_rows), path, columns, layout)


def _told(reader: Any, path: Path, columns: TableOptions, layout: FormatOptions) -> Any:
    try:
        table = reader(path, **vars(columns), **layout.arguments())
    except ValueError as error:
        error.args = (as_options(str(error)),)
        raise
    table = replace(table, notes=tuple(map(as_options, table.notes)))
    for note in table.notes:
        terminal.note(note)
    return table


def as_options(message: str) -> str:
    """Turn advice such as ``skip=[7]`` into ``--skip 7``."""

    def option(match: re.Match[str]) -> str:
        value = match[2] or match[3] or ""
        return f"--{match[1].replace('_', '-')} {'none' if value == 'False' else value}".rstrip()

    return _KEYWORD.sub(option, message)
