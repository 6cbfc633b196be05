"""Apply the user's markers of a missing cell, and refuse numbers that look like such markers."""

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.tables.cells import parse_numbers
from riskcurve.tables.names import ColumnFinder, positions
from riskcurve.tables.options import Options
from riskcurve.tables.sheet import Sheet

_NINES = [10.0**digits - 1 for digits in range(2, 11)]  # 99, 999 and so on
_OF_EITHER_SIGN = [*_NINES, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99]
_ONLY_NEGATIVE = [-1, -9, -9.9, -9.99, -88, -200, -888, -999.25, -8888, -32768]
_CODES = [*_ONLY_NEGATIVE, *_OF_EITHER_SIGN, *(-code for code in _OF_EITHER_SIGN)]
CODES = np.concatenate([_CODES, np.array(_CODES, np.float32)])
"""The usual codes, also as they come out of a column of single precision."""


class MissingCells:
    """The options `missing` and `not_missing`, applied to a sheet.

    If `lenient`, they may name columns that the sheet lacks, as a training table's options do.
    """

    def __init__(
        self, sheet: Sheet, finder: ColumnFinder, options: Options, *, lenient: bool
    ) -> None:
        self._sheet = sheet

        def by_column(option: str) -> dict[int | None, list[str]]:  # None is for every column
            cells: dict[int | None, list[str]] = {None: []}
            for name, cell in getattr(options, option):
                if name is None or not lenient or positions([name], sheet.names):
                    for j in [None] if name is None else finder.find(name, option):
                        cells.setdefault(j, []).append(cell)
            return cells

        self._markers, self._not_missing = by_column("missing"), by_column("not_missing")
        for j, cells in self._markers.items():
            values = parse_numbers([cell.replace(sheet.decimal, ".") for cell in cells])[0]
            for value in values[~np.isnan(values)].tolist():
                applies = np.full(len(sheet.names), j is None)
                for k in self._not_missing.keys() - {None} if j is None else [j]:
                    applies[k] = value not in parse_numbers(self._not_missing.get(k, []))[0]
                # In a column of single precision, -99.9 is another number.
                with np.errstate(over="ignore"):
                    sheet.markers += [(v, applies) for v in {value, float(np.float32(value))}]

    def not_missing(self, j: int) -> list[str]:
        """Return the cells that are never missing in a column."""
        return [*self._not_missing[None], *self._not_missing.get(j, ())]

    def markers(self, j: int) -> list[str]:
        """Return the user's markers for a column."""
        cells = [*self._markers[None], *self._markers.get(j, ())]
        return [cell for cell in cells if cell not in self._not_missing.get(j, ())]

    def count(self, columns: list[int]) -> Ints:
        """Count the missing cells in columns of numbers, and refuse infinities and codes."""
        sheet, gaps = self._sheet, np.zeros(len(columns), np.intp)
        low, high = np.full((2, len(columns)), np.nan)
        for block in sheet.blocks(columns):
            low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
            if (is_gap := np.isnan(block)).any():
                gaps += is_gap.sum(axis=0)
        low[(low == -1) & (high <= 1)] = np.nan  # genetic markers are many, and often -1, 0 and 1
        step = max(2**21 // len(sheet.lines), 1)  # columns at a time
        for extremes in (np.minimum(low, 0), np.maximum(high, 0)):
            suspects = np.flatnonzero(np.isinf(extremes) | np.isin(extremes, CODES))
            for start in range(0, len(suspects), step):
                part = suspects[start : start + step]
                places = np.array(columns)[part]
                values = sheet.numbers(places, 0, len(sheet.lines)).T
                for j, column, code in zip(places.tolist(), values, extremes[part], strict=True):
                    self._check(j, column, float(code))
        return gaps

    def _check(self, j: int, column: Floats, code: float) -> None:
        place = self._sheet.place(int(np.argmax(column == code)), j)
        if np.isinf(code):
            raise ValueError(f'{place} is infinite; skip= its line, or pass missing="{code}"')
        spelt = f"{code:.0f}" if code.is_integer() else f"{code:.6g}"
        if float(spelt) not in parse_numbers(self.not_missing(j))[0] and stands_apart(code, column):
            raise ValueError(
                f"{place} has {spelt}, which stands apart from its other values as a code for a "
                f"missing cell would; pass missing={spelt} (for this column alone, "
                f"missing={{{self._sheet.names[j]!r}: {spelt}}}) or, if it is a real value, "
                f"not_missing={spelt}"
            )


def stands_apart(code: float, column: Floats) -> bool:
    """Say whether one of the `CODES`, a column's least or greatest value, is unlike its others.

    The evidence is a gap between the code and the rest, a sign that no other value has, or a spike
    of equal cells. The likelier the code is as a real value, the more is needed.
    """
    count, rest = int((column == code).sum()), column[np.isfinite(column) & (column != code)]
    # Surveys give neighbouring codes to "refused" and "not known": -9, -8, -7 or 99, 98, 97.
    nearest_code = code
    while abs(code) >= 9 and abs(nearest_code - code) < 2 and nearest_code - np.sign(code) in rest:
        nearest_code -= np.sign(code)
        count, rest = count + int((rest == nearest_code).sum()), rest[rest != nearest_code]
    n_distinct = len(np.unique(rest))
    # Codes such as -99 and 999 are seldom real values, so they need less to be compared with.
    has_too_few = n_distinct < (1 if code < -90 else 2) or len(rest) < (2 if abs(code) > 900 else 8)
    is_end_of_scale = code != -1 and -code in rest  # as in ratings from -9 to 9
    if has_too_few or is_end_of_scale:
        return False
    is_common = count >= max(3, len(rest) / 50)
    is_continuous = n_distinct >= 10
    low, high = rest.min(), rest.max()
    if code > 0:
        ends_in_nine = np.floor(rest[rest != 0]) % 10 == 9
        are_prices = ends_in_nine.all() or (code % 1 > 0 and np.isclose(rest % 1, 0.99).any())
        # One cell needs a wider gap than several, and 99 a wider one than 999.
        times_the_rest = 3 if count > 1 else 5 if code > 900 else 15
        is_far = nearest_code > times_the_rest * np.abs(rest).max()
        is_spike = is_common and is_continuous and nearest_code - high > high - low
        return bool(not are_prices and (is_far or is_spike))
    gap, spread = low - nearest_code, rest.std()
    if code == -1:
        skips_zero = low == 1 and n_distinct >= 3 and not (rest % 1).any()  # a scale from 1
        is_below = low >= 0 and is_continuous and gap > max(spread / 2, 2)
        return bool(count >= 3 and (is_below or skips_zero))
    is_likely_code = count > 1 or code < -90
    is_only_negative = low >= 0 and (is_likely_code or gap > high - low)
    is_far = is_likely_code and gap > high - low and nearest_code < 2 * low
    is_spike = is_common and is_continuous and gap > max(spread, 3)
    return bool(is_only_negative or is_far or is_spike)
