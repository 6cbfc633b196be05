"""Turn one pandas column, or a whole array, into numbers or into codes for levels."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types
from scipy import sparse

from riskcurve._types import Bools, Floats, Ints
from riskcurve.tables.cells import MISSING, hold_numbers, parse_numbers

# A column with no more levels than this is a category, unless no level of it repeats.
_MANY_LEVELS = 20
_DATES = {"date", "datetime", "datetime64"}


def as_floats(data: ArrayLike, name: str) -> Floats:
    """Convert to float64 of one or two dimensions, with no copy where none is needed."""
    if sparse.issparse(data):
        raise ValueError(f"{name} is sparse, and must be dense: pass {name}.toarray()")
    try:
        array = np.asarray(data)
        if array.dtype.kind == "c":
            raise TypeError("it is complex")
        if array.dtype.kind in "mM":  # as a number, NaT would be -9.2e18
            array = np.where(np.isnat(array), np.nan, array.astype(np.int64))
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a rectangle of real numbers ({error}); for text, pass a DataFrame"
        ) from error
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"{name} has shape {array.shape}; it needs rows and columns, and no more")
    return np.where(data.mask, np.nan, array) if isinstance(data, np.ma.MaskedArray) else array


def plain_columns(frame: pd.DataFrame) -> Bools:
    """Mark the columns that NumPy converts in bulk, which matters on wide tables."""
    dtypes = frame.dtypes.tolist()
    return np.array([isinstance(t, np.dtype) and t.kind in "biuf" for t in dtypes], bool)


def distinct_cells(column: pd.Series) -> tuple[Ints, list[str]]:
    """Return each row's index into the distinct cells, as stripped text; "" is a missing one."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError as error:
        raise ValueError(
            f"column {column.name!r} holds lists or other containers; give each number a column"
        ) from error
    cells = [_spell(cell) for cell in distinct.tolist()]
    return np.where(codes < 0, len(cells), codes), [*cells, ""]


def _spell(cell: object) -> str:
    # A missing cell turns integer levels into floats, and 1.0 must still match 1.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return str(cell).strip()


def holds_levels(column: pd.Series) -> bool:
    """Say whether a column is categorical or text, as against numbers, flags or times."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if typed_numbers(column) is not None:
        return False
    codes, cells = distinct_cells(column)
    if isinstance(column.dtype, pd.StringDtype) and column.isna().all():
        return True
    return not hold_numbers(cells, np.bincount(codes, minlength=len(cells)))


def names_rows(column: pd.Series) -> bool:
    """Say whether a text column has so many levels that it is an id and not a category."""
    codes, distinct = pd.factorize(column)
    filled, levels = np.count_nonzero(codes >= 0), len(distinct)
    are_all_distinct = levels == filled and filled > max(3, len(column) / 2)
    return bool(are_all_distinct or levels > max(_MANY_LEVELS, filled / 2))


def never_repeats(column: pd.Series) -> bool:
    """Say whether a text column has so few repeats that a new row's level is all but surely new.

    The share of rows whose level occurs once is the Good-Turing estimate of that chance.
    """
    counts = column.value_counts()
    return bool(np.sum(counts == 1) > max(_MANY_LEVELS, 0.95 * counts.sum()))


def holds_dates(column: pd.Series) -> bool:
    """Say whether a column holds points in time, as against durations or anything else."""
    return isinstance(column.dtype, pd.PeriodDtype) or types.infer_dtype(column) in _DATES


def levels_of(column: pd.Series) -> tuple[str, ...]:
    """List the levels that occur: in a categorical's own order, or else sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categorical = column.array
        counts = np.bincount(
            categorical.codes + np.intp(1), minlength=len(categorical.categories) + 1
        )
        used = categorical.categories[counts[1:] > 0].tolist()
        return tuple(dict.fromkeys(filter(None, map(_spell, used))))
    _, cells = distinct_cells(column)
    return tuple(sorted({cell for cell in cells if cell.lower() not in MISSING}))


def codes_of(column: pd.Series, levels: tuple[str, ...], unknown: int = -1) -> Ints:
    """Return each row's index into `levels`: -1 if it is missing, `unknown` if it is new."""
    codes, cells = distinct_cells(column)
    index = {level: code for code, level in enumerate(levels)}
    places = [index.get(cell, -1 if cell.lower() in MISSING else unknown) for cell in cells]
    return np.array(places, np.intp)[codes]


def numbers_of(column: pd.Series, name: str) -> Floats:
    """Return a column as floats, with NaN for missing cells and days for times."""
    typed = typed_numbers(column)
    if typed is not None:
        return typed
    codes, cells = distinct_cells(column)
    values, stray = parse_numbers(cells)
    if stray.any():
        row = int(np.argmax(stray[codes]))
        raise ValueError(
            f"{name} has {cells[codes[row]]!r} at row {row} (counting from 0), column "
            f"{column.name!r}, where a plain number is expected: correct the cell or, if the "
            'column holds levels, convert it with .astype("category")'
        )
    return values[codes]


def typed_numbers(column: pd.Series) -> Floats | None:
    """Return a column whose type makes it numbers, flags or times as floats; else None."""
    if types.is_complex_dtype(column):
        raise ValueError(f"column {column.name!r} is complex: split it into two real columns")
    kind = types.infer_dtype(column, skipna=True)
    if types.is_numeric_dtype(column) or kind in ("boolean", "floating", "integer", "decimal"):
        return column.to_numpy(np.float64, na_value=np.nan)
    if isinstance(column.dtype, pd.PeriodDtype):
        column, kind = column.dt.to_timestamp(), "datetime"
    if kind in _DATES:
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    elif kind not in ("timedelta", "timedelta64"):
        return None
    return (pd.to_timedelta(column) / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)
