"""Read a table from a file, saying what was inferred and refusing to guess."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import pandas as pd

from riskcurve._memory import TooLarge
from riskcurve._types import Ints
from riskcurve.tables.formats import read_sheet
from riskcurve.tables.names import Names, listed
from riskcurve.tables.selection import ColumnSelector
from riskcurve.tables.sheet import ChunkRows, Options, counted, some


class ReadOptions(TypedDict, total=False):
    """The options that settle an ambiguous file; `read_table` describes them."""

    categorical: Names
    keep: Names
    missing: str | float | Iterable[str | float]
    header: int | bool | None
    skip: int | Iterable[int]
    decimal: Literal[".", ","] | None
    delimiter: str | None
    encoding: str | None
    sheet: str | int | None


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Features and targets read from a file.

    Attributes
    ----------
    X
        The features: float64 with NaN for missing cells, categoricals and times.
    y
        A Series for one target (categorical for class labels), a DataFrame for several.
    groups
        Each row's group, if a column was named for that.
    notes
        A sentence for each thing that was inferred or left out.
    lines
        Each row's line in the file, from 1; its row in a workbook, Parquet or npz file.
    """

    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    groups: pd.Series | None
    notes: tuple[str, ...]
    lines: Ints

    def __repr__(self) -> str:
        targets = list(self.y) if isinstance(self.y, pd.DataFrame) else [self.y.name]
        size = f"{counted(len(self.X), 'row')} and {counted(self.X.shape[1], 'feature')}"
        return "\n  ".join([f"Table of {size}, to predict {some(targets)}", *self.notes])


@dataclass(frozen=True, eq=False)
class Frame:
    """A file's clean columns as `data`, with `notes` and `lines` as in a `Table`."""

    data: pd.DataFrame
    notes: tuple[str, ...]
    lines: Ints


def read_table(
    path: str | os.PathLike[str],
    *,
    target: Names,
    drop: Names = (),
    groups: str | int | None = None,
    **options: Unpack[ReadOptions],
) -> Table:
    """Read features and targets from delimited text (gzipped or not), xlsx, Parquet or npz.

    Ids, empty columns and rows with no target are left out, each with a note. Names match
    whatever their spaces and letter case. With no header, the columns are "1", "2" and so on.

    Parameters
    ----------
    path
        The file, of at most 250 million cells. Its content gives the format.
    target
        The column or columns to predict. A column of text holds class labels.
    drop
        Columns to leave out. Their cells are not checked.
    groups
        The column that says which rows belong together. It is not a feature.
    categorical
        Columns that hold levels, even if they look like numbers, dates or ids.
    keep
        Columns to keep although they are empty or look like ids.
    missing
        Further markers of a missing cell, such as -999.
    header
        The line that holds the names, from 1; True for the first row of the table; False for none.
    skip
        Lines to leave out, from 1.
    decimal, delimiter, encoding
        The decimal mark, the character between cells (" " for runs of spaces) and the encoding.
    sheet
        A workbook's sheet, by name or by number from 1.

    Returns
    -------
    Table

    Raises
    ------
    ValueError
        If the file cannot be read, or could be read in two ways. The message names the place
        and the option that settles it.
    """
    with reading(path, options) as selection:
        y, features, group = selection.divide(target, drop, groups)
        X = selection.frame(features, filled=True)
        return Table(X, y, selection.groups(group), *selection.record())


def read_frame(
    path: str | os.PathLike[str], *, columns: Names | None = None, **options: Unpack[ReadOptions]
) -> Frame:
    """Read a file with no target, leaving missing cells missing.

    Parameters
    ----------
    path, **options
        As for `read_table`.
    columns
        The only columns to read and check, in this order. By default, all but ids and empty ones.

    Returns
    -------
    Frame
    """
    with reading(path, options) as selection:
        wanted = selection.unclaimed() if columns is None else selection.claim(columns, "columns")
        return Frame(selection.frame(wanted, filled=False), *selection.record())


@contextmanager
def reading(
    path: str | os.PathLike[str], given: ReadOptions, chunk_rows: ChunkRows = None
) -> Iterator[ColumnSelector]:
    """Open a file for choosing columns, and put its name on any refusal."""
    options = replace(_checked(given), chunk_rows=chunk_rows)
    try:
        sheet = read_sheet(Path(path).expanduser(), options)
        yield ColumnSelector(sheet, options, given.get("categorical", ()), given.get("keep", ()))
    except TooLarge as error:
        raise TooLarge(f"{os.fspath(path)}: {error}", error.in_chunks) from None
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from error.__cause__


def _checked(given: ReadOptions) -> Options:
    if unknown := sorted(given.keys() - ReadOptions.__annotations__):
        known = ", ".join(ReadOptions.__annotations__)
        raise TypeError(f"{unknown[0]!r} is not an option for reading a file; those are {known}")
    header, decimal, delimiter = given.get("header"), given.get("decimal"), given.get("delimiter")
    if not isinstance(header, bool | None) and not (isinstance(header, int) and header > 0):
        raise ValueError(f"header={header!r}; it must be a line number from 1, True or False")
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal={decimal!r}; it must be "." or ","')
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"delimiter={delimiter!r}; it must be one character, and not a quote")
    skip = listed(given.get("skip"))
    if not all(line.isdecimal() and int(line) > 0 for line in skip):
        raise ValueError(f"skip={given['skip']!r}; it must list line numbers, from 1")
    return Options(
        header=header,
        skip=frozenset(map(int, skip)),
        decimal=decimal,
        delimiter=delimiter,
        encoding=given.get("encoding"),
        sheet=given.get("sheet"),
        missing=tuple(marker.strip() for marker in listed(given.get("missing"))),
    )
