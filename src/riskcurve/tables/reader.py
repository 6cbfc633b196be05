"""Read a table from a file, saying what was inferred and refusing to guess."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Unpack

import pandas as pd

from riskcurve._memory import TooLarge
from riskcurve._text import counted
from riskcurve._types import Ints
from riskcurve.tables.formats import read_sheet
from riskcurve.tables.names import Names, first_few, listed
from riskcurve.tables.options import ChunkRows, Options, ReadOptions
from riskcurve.tables.selection import ColumnSelector, Schema


class HasSchema(Protocol):
    """A `Table` or a `TallTable`."""

    @property
    def schema(self) -> Schema | None:
        """What reading the file settled."""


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
    schema
        The columns and their types, which ``like=`` applies to another file.
    """

    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    groups: pd.Series | None
    notes: tuple[str, ...]
    lines: Ints
    schema: Schema | None = None

    def __repr__(self) -> str:
        targets = list(self.y) if isinstance(self.y, pd.DataFrame) else [self.y.name]
        size = f"{counted(len(self.X), 'row')} and {counted(self.X.shape[1], 'feature')}"
        return "\n  ".join([f"Table of {size}, to predict {first_few(targets)}", *self.notes])


@dataclass(frozen=True, eq=False)
class Frame:
    """A file's clean columns as `data`, with `notes` and `lines` as in a `Table`."""

    data: pd.DataFrame
    notes: tuple[str, ...]
    lines: Ints


def read_table(
    path: str | os.PathLike[str],
    *,
    target: Names = (),
    drop: Names = (),
    groups: str | int | None = None,
    like: HasSchema | None = None,
    **options: Unpack[ReadOptions],
) -> Table:
    """Read features and targets from delimited text, a workbook, Parquet or npz.

    Ids, empty columns and rows with no target are left out, each with a note. Names match
    whatever their spaces and letter case. With no header, the columns are "1", "2" and so on.

    Parameters
    ----------
    path
        The file, of at most 250 million cells. Its content gives the format, and text may be
        compressed. A folder holds Parquet files, and "-" is standard input.
    target
        The column or columns to predict. A column of text holds class labels.
    drop
        Columns to leave out. Their cells are not checked.
    groups
        The column that says which rows belong together. It is not a feature.
    like
        The training table, if this file holds test rows. Its targets, features, types, levels and
        markers of missing cells then apply, and other columns are ignored.
    categorical
        Columns that hold levels, each as it is written, even if they look like numbers or ids.
    keep
        Columns to keep although they are empty or look like ids.
    missing
        Further markers of a missing cell, such as -999; ``{"age": -9}`` is for one column.
    not_missing
        Cells that look like such markers and are real, such as -9 or "NA", in the same form.
    header
        The line that holds the names, from 1; True for the first row of the table; False for none.
    skip
        Lines to leave out, from 1.
    decimal, delimiter, encoding
        The decimal mark, the character between cells (" " for runs of spaces) and the encoding.
    quote
        The character that quotes cells, or False if none does.
    sheet
        A workbook's sheet, by name or by number from 1; or the name of a file in a zip archive.
    date_order, first_year
        "dmy", "mdy" or "ymd"; and the earliest year that two digits may mean.
    transpose
        Whether each sample is a column. `header`, `skip` and `lines` then count columns.
    rename_repeats
        Whether to call the second column named "a" "a.1".
    pad_rows
        Whether a row with too few cells lacks its last ones.
    keep_totals
        Whether rows that look like totals are data.

    Returns
    -------
    Table

    Raises
    ------
    ValueError
        If the file cannot be read, or could be read in two ways. The message names the place
        and the option that settles it.
    """
    target = listed(target) or targets_of(like)
    with reading(path, options, like, target, groups) as selection:
        y, features, group = selection.targets_features_groups(target, drop, groups)
        X = selection.frame(features)
        return Table(X, y, group, *selection.notes_and_lines(), selection.schema(features))


def read_frame(
    path: str | os.PathLike[str],
    *,
    columns: Names | None = None,
    like: HasSchema | None = None,
    **options: Unpack[ReadOptions],
) -> Frame:
    """Read a file with no target, leaving missing cells missing.

    Parameters
    ----------
    path, **options
        As for `read_table`.
    columns
        The only columns to read and check, in this order. By default, all but ids and empty ones.
    like
        The training table, if this file holds unlabelled rows. Its features are then the columns.

    Returns
    -------
    Frame
    """
    with reading(path, options, like) as selection:
        selection.drop_totals()
        if columns is None:
            wanted = selection.features(filled=False)
        else:
            wanted = selection.checked(selection.claim(columns, "columns"), filled=False)
        return Frame(selection.frame(wanted), *selection.notes_and_lines())


def targets_of(like: HasSchema | None) -> list[str]:
    """Return the targets of the training table, for a call that names none."""
    if like is None or like.schema is None:
        raise ValueError("target must name at least one column")
    return list(like.schema.targets)


@contextmanager
def reading(
    path: str | os.PathLike[str],
    given: ReadOptions,
    like: HasSchema | None,
    target: Names = (),
    groups: str | int | None = None,
    chunk_rows: ChunkRows = None,
) -> Iterator[ColumnSelector]:
    """Open a file for choosing columns, and put its name on any refusal."""
    options, schema = Options.of(given), getattr(like, "schema", None)
    if like is not None and not isinstance(schema, Schema):
        raise TypeError("like must be a table that read_table or read_tall returned")
    as_text = (*options.categorical, *listed(groups))
    options = replace(options, as_text=as_text, chunk_rows=chunk_rows)
    options = schema.applied_to(options) if schema else options
    try:
        yield ColumnSelector(read_sheet(Path(path).expanduser(), options), options, schema, target)
    except TooLarge as error:
        raise TooLarge(f"{os.fspath(path)}: {error}", error.in_chunks) from None
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from error.__cause__
