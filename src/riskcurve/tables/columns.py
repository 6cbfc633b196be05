"""Convert a column that is not plain numbers into numbers, times or levels."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskcurve._text import counted
from riskcurve._types import Ints
from riskcurve.tables import dates, levels, numerals
from riskcurve.tables.cells import MISSING_AMONG_NUMBERS, CellError, hold_numbers, parse_numbers
from riskcurve.tables.names import first_few
from riskcurve.tables.options import Options
from riskcurve.tables.rows import as_list, as_one_array
from riskcurve.tables.sheet import Sheet

Kind: TypeAlias = Literal["numbers", "times", "dates", "levels"]

_FLAGS = {"true": 1.0, "false": 0.0}
# Dates and times of day are recognised from this many of a column's cells.
_SAMPLE_CELLS = 50


@dataclass(frozen=True)
class ColumnType:
    """How a column was read, which is how the same column of a test file is read.

    `as_written` says that letter case tells levels apart, and `in_minutes` that 3:45 was read as
    minutes and seconds.
    """

    kind: Kind = "numbers"
    levels: tuple[str, ...] = ()
    unit: str = ""
    decimal: str | None = None
    date_order: str | None = None
    as_written: bool = False
    in_minutes: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ColumnReader:
    """Converts column `j` of a sheet.

    Attributes
    ----------
    missing, not_missing
        The user's further markers of a missing cell, and the cells that are never markers.
    like
        The type that the column must have. By default its cells decide.
    as_levels
        Whether the column holds levels, whatever they look like.
    as_written
        Whether levels that differ only in letter case stay apart.
    """

    sheet: Sheet
    j: int
    options: Options
    missing: Collection[str]
    not_missing: Collection[str]
    like: ColumnType | None = None
    as_levels: bool = False
    as_written: bool = False

    def read(self) -> tuple[Any, ColumnType]:
        """Return floats, times or a categorical, and the type."""
        column = as_one_array(self.sheet.cells[self.j])
        name = self.sheet.names[self.j]
        if pa.types.is_nested(column.type):
            raise ValueError(f"column {name!r} holds lists or records; name it in drop=")
        try:
            return self._text(column) if pa.types.is_string(column.type) else self._typed(column)
        except CellError as error:
            row = max(pc.index(column.cast(pa.string()), error.cell).as_py(), 0)
            place = self.sheet.place(row, self.j)
            raise ValueError(f"{place} has {first_few([error.cell])}, {error.problem}") from None

    def _typed(self, column: Any) -> tuple[Any, ColumnType]:
        """Convert the levels, dates and durations of a Parquet or npz file."""
        if pa.types.is_dictionary(column.type) and not self.like:
            cells = [*map(str.strip, as_list(column.dictionary.cast(pa.string()))), ""]
            codes = column.indices.cast(pa.int64()).fill_null(len(cells) - 1).to_numpy()
            return self._levels(self._without_markers(cells), codes, are_levels=True)
        values = column.to_pandas(date_as_object=False)
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        kind = self.like.kind if self.like else None
        if values.dtype.kind == "M" and kind in (None, "dates") and not self.as_levels:
            times = values.dt.tz_convert(None) if values.dt.tz else values
            return times.to_numpy(), ColumnType("dates")
        if values.dtype.kind == "m" and kind in (None, "numbers"):
            return (values / pd.Timedelta(days=1)).to_numpy(), self._in_unit("numbers", "days")
        return self._text(pa.array(["" if pd.isna(v) else str(v) for v in values], pa.string()))

    def _text(self, column: Any) -> tuple[Any, ColumnType]:
        kind = "levels" if self.as_levels else self.like.kind if self.like else None
        # Timestamps rarely repeat, so a sample is checked before the distinct cells are sought.
        if kind == "dates" or (kind is None and _looks_like_dates(column)):
            return self._dates(column)
        encoded = column.dictionary_encode()
        cells, codes = (
            self._without_markers(as_list(encoded.dictionary)),
            encoded.indices.to_numpy(),
        )
        filled = [
            c for c in cells if c.lower() not in MISSING_AMONG_NUMBERS or c in self.not_missing
        ]
        if kind in (None, "numbers") and _are_flags(filled):
            flags = np.array([_FLAGS.get(cell.lower(), np.nan) for cell in cells])
            return flags[codes], ColumnType()
        if kind is None and any(not cell.isalpha() for cell in filled):
            if dates.hold_dates(filled[:_SAMPLE_CELLS]):
                return self._dates(column)
            if dates.hold_clock_times(filled[:_SAMPLE_CELLS]):
                kind = "times"
            elif hold_numbers(cells, np.bincount(codes, minlength=len(cells))):
                kind = "numbers"
        if kind == "times":
            return self._hours(cells, codes)
        if kind == "numbers":
            return self._numbers(cells, codes)
        return self._levels(cells, codes)

    def _without_markers(self, cells: list[str]) -> list[str]:
        """Blank the user's markers. A number matches however it is spelt, as -999.0 does -999."""
        if not self.missing:
            return cells
        # "999,000" need not mean 999, nor the level "01" mean 1, so those match only as text here.
        # If the column turns out to hold numbers, they are matched again once read.
        clear = ("" if numerals.is_unclear(cell) else cell.replace(",", ".") for cell in cells)
        numbers = parse_numbers(list(clear))[0]
        marked = np.isin(numbers, parse_numbers(list(self.missing))[0])
        words = {marker.lower() for marker in self.missing}
        return ["" if m or c.lower() in words else c for c, m in zip(cells, marked, strict=True)]

    def _dates(self, column: Any) -> tuple[Any, ColumnType]:
        markers = pa.array(["", *self.missing], pa.string())
        if self.missing or pc.min(pc.binary_length(column)).as_py() == 0:
            is_missing = pc.is_in(column, markers).to_numpy(zero_copy_only=False)
            column = column.take(pa.array(np.arange(len(column)), mask=is_missing))
        order = self.options.date_order or (self.like.date_order if self.like else None)
        times, order = dates.read_dates(column, order, self.options.first_year)
        return times, ColumnType("dates", date_order=order)

    def _hours(self, cells: list[str], codes: Ints) -> tuple[Any, ColumnType]:
        in_minutes = dates.lack_hours(cells) or bool(self.like and self.like.in_minutes)
        hours = dates.read_hours(cells, in_minutes)
        if in_minutes and self.like and not self.like.in_minutes:
            hours *= 60  # the training file's 45:10 was taken for hours, and this must match it
        return hours[codes], replace(self._in_unit("times", "hours"), in_minutes=in_minutes)

    def _numbers(self, cells: list[str], codes: Ints) -> tuple[Any, ColumnType]:
        like = self.like
        values, unit, mark = numerals.read_numbers(
            cells,
            self.options.decimal,
            self.sheet.decimal,
            like.unit if like else None,
            (like.decimal if like else None) or self.options.training_decimal,
        )
        values[np.isin(values, parse_numbers(list(self.missing))[0])] = np.nan
        return values[codes], self._in_unit("numbers", unit, mark)

    def _levels(
        self, cells: list[str], codes: Ints, are_levels: bool = False
    ) -> tuple[Any, ColumnType]:
        """Make a categorical. If the file says that the cells `are_levels`, their order is kept."""
        name, counts = self.sheet.names[self.j], np.bincount(codes, minlength=len(cells))
        notes = []
        found = cells
        as_written = are_levels or self.as_written or bool(self.like and self.like.as_written)
        if not are_levels:
            found = levels.name_levels(cells, counts, self.not_missing, as_written=as_written)
        if self.like:  # a cell that is one of the training file's levels is that level
            exact = set(self.like.levels)
            found = [c if c in exact else level for c, level in zip(cells, found, strict=True)]
        filled = [level for level in found if level]
        if len(set(filled)) < len(filled) and not as_written:
            pairs = zip(cells, found, strict=True)
            cell, level = next((cell, level) for cell, level in pairs if level not in ("", cell))
            notes.append(
                f"In {name!r}, read spellings such as {cell!r} and {level!r} as one level. "
                "To keep them apart, name it in categorical=."
            )
        known = tuple(dict.fromkeys(filter(None, found))) if are_levels else levels.in_order(found)
        if self.like:
            found = levels.match_levels(found, self.like.levels, as_written=as_written)
            unknown = levels.in_order(set(found) - set(self.like.levels))
            known = (*self.like.levels, *unknown)
            if unknown:
                cells_unknown = counted(counts[np.isin(found, unknown)].sum(), "cell")
                notes.append(
                    f"{name!r} has {cells_unknown} of levels that the training table lacks: "
                    f"{first_few(list(unknown))}."
                )
        index = {level: code for code, level in enumerate(known)}
        recoded = np.array([index.get(level, -1) for level in found], np.int32)[codes]
        dtype = pd.CategoricalDtype(pd.Index(known))
        values = pd.Categorical.from_codes(recoded, dtype=dtype, validate=False)
        return values, ColumnType("levels", known, as_written=as_written, notes=tuple(notes))

    def _in_unit(self, kind: Kind, unit: str, decimal: str | None = None) -> ColumnType:
        note = f"Read {self.sheet.names[self.j]!r} as numbers, in {unit!r}."
        return ColumnType(kind, unit=unit, decimal=decimal, notes=(note,) if unit else ())


def _looks_like_dates(column: Any) -> bool:
    if not any(char.isdigit() for char in column[0].as_py()):
        return False
    cells = as_list(column.take(np.linspace(0, len(column) - 1, _SAMPLE_CELLS, dtype=int)).unique())
    return len(cells) > _SAMPLE_CELLS / 2 and dates.hold_dates(cells)


def _are_flags(cells: list[str]) -> bool:
    return all(cell.lower() in _FLAGS for cell in cells)
