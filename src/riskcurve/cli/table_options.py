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
    r"(?<!\S)(categorical|keep|drop|missing|not_missing|header|skip|decimal|delimiter|quote"
    r"|encoding|sheet|date_order|first_year|transpose|rename_repeats|pad_rows|keep_totals"
    r"|chunk_rows)=(?:\[([\d, ]+)\]|\{(.+?): ([-\d.]+)\}|(-?\d+\.\d+|-?\w+|\"[^\"]*\"|'[^']*'))?"
)
Flag: TypeAlias = Annotated[bool, Parameter(show_default=False)]
Lines: TypeAlias = Annotated[Sequence[int], Parameter(consume_multiple=1, show_default=False)]
# Without allow_leading_hyphen, "-" for standard input would be read as an option.
File: TypeAlias = Annotated[Path, Parameter(allow_leading_hyphen=True)]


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
        Further markers of a missing cell, such as -999. NAME=-9 is for one column.
    not_missing
        Cells that look like such markers and are real, such as -9 or NA, in the same form.
    decimal
        The decimal mark.
    delimiter
        The character between cells, or "tab"; a space means runs of spaces.
    quote
        The character that quotes cells, or "none".
    encoding
        The text encoding, such as cp1251.
    sheet
        A workbook's sheet, by name or by number from 1; or a file in a zip archive.
    date_order
        The order of day, month and year.
    first_year
        The earliest year that two digits may mean.
    transpose
        Each sample is a column.
    rename_repeats
        Call the second column named a a.1.
    pad_rows
        A row with too few cells lacks its last ones.
    keep_totals
        Rows that look like totals are data.
    """

    header: str | None = None
    skip: Lines = ()
    missing: Names = ()
    not_missing: Names = ()
    decimal: Literal[".", ","] | None = None
    delimiter: str | None = None
    quote: Literal['"', "'", "none"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    first_year: int | None = None
    transpose: Flag = False
    rename_repeats: Flag = False
    pad_rows: Flag = False
    keep_totals: Flag = False

    def arguments(self) -> dict[str, Any]:
        """The options as `read_table` takes them."""
        header: int | None = None
        if self.header is not None:
            if self.header != "none" and not self.header.isdecimal():
                raise ValueError(f"--header must be a line number or none, not {self.header!r}.")
            header = False if self.header == "none" else int(self.header)
        delimiter = "\t" if self.delimiter in ("tab", r"\t") else self.delimiter
        given = {name: value for name, value in vars(self).items() if value is not False}
        return given | {
            "header": header,
            "delimiter": delimiter,
            "quote": False if self.quote == "none" else self.quote,
            "missing": list(map(_marker, self.missing)),
            "not_missing": list(map(_marker, self.not_missing)),
        }


def _marker(text: str) -> str | dict[str, str]:
    name, _, cell = text.rpartition("=")
    return {name: cell} if name.strip("<>! ") and cell else text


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


def read_like(reader: Any, path: Path, like: Any, layout: FormatOptions, skip_option: str) -> Any:
    """Read a second file like the training table. Its lines are skipped by `skip_option`."""

    def told(message: str) -> str:
        return as_options(message).replace("--skip", skip_option)

    try:
        table = reader(path, like=like, **layout.arguments())
    except ValueError as error:
        error.args = (told(str(error)),)
        raise
    table = replace(table, notes=tuple(f"{path.name}: {told(note)}" for note in table.notes))
    for note in table.notes:
        terminal.note(note)
    return table


def as_options(message: str) -> str:
    """Turn advice such as ``skip=[7]`` into ``--skip 7``."""

    def option(match: re.Match[str]) -> str:
        name, lines, column, cell, value = match.groups("")
        if column:
            value = f"{column[:-1]}={cell}{column[-1]}"
        value = lines.replace(",", "") or {"False": "none", "True": ""}.get(value, value)
        return f"--{name.replace('_', '-')} {value}".rstrip()

    return _KEYWORD.sub(option, message)
