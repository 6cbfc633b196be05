"""The options that name a table and say how to read it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from riskcurve.cli import terminal
from riskcurve.cli.advice import as_options
from riskcurve.cli.arguments import Flag, Lines, Names

if TYPE_CHECKING:
    import pandas as pd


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

    def keeping(self, name: str | None) -> "TableOptions":
        """The same, but the column `name`, if there is one, is read though it looks like an id."""
        return self if name is None else replace(self, keep=[*self.keep, name])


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
    """Read NAME=CELL as a marker for one column. A cell such as "<=5" names no column."""
    name, _, cell = text.rpartition("=")
    return {name: cell} if name.strip("<>! ") and cell else text


def read(
    reader: Callable[..., Any],
    path: Path,
    layout: FormatOptions,
    *,
    reword: Callable[[str], str] = as_options,
    note_prefix: str = "",
    **arguments: Any,
) -> Any:
    """Call `read_table` or another reader with these `arguments`, and print the result's notes.

    `reword` turns the advice in each note, and in a refusal, into options of the command.
    """
    try:
        table = reader(path, **arguments, **layout.arguments())
    except ValueError as error:
        error.args = (reword(str(error)),)
        raise
    table = replace(table, notes=tuple(note_prefix + reword(note) for note in table.notes))
    terminal.notes(table.notes)
    return table


def read_like(
    reader: Callable[..., Any], path: Path, like: Any, layout: FormatOptions, skip_option: str
) -> Any:
    """Read a second file like the training table. Its lines are skipped by `skip_option`."""

    def reword(message: str) -> str:
        return as_options(message).replace("--skip", skip_option)

    return read(reader, path, layout, reword=reword, note_prefix=f"{path.name}: ", like=like)


def named_column(frame: "pd.DataFrame", name: str, option: str) -> "pd.Series":
    """The column that `option` names, whatever its spaces and letter case."""
    from riskcurve.tables.names import ColumnFinder

    return frame.iloc[:, ColumnFinder(list(frame.columns)).find(name, option)[0]]
