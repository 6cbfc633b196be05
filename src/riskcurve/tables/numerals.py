"""Read numbers: plain ones in bulk, and those with separators or units cell by cell."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskcurve._types import Bools, Floats
from riskcurve.tables.cells import QUANTITY, CellError, parse_numbers
from riskcurve.tables.rows import as_list, offsets_of

# "1,215" and "1.215" could each be a little over one, or over a thousand.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = {m: re.compile(rf"[+-]?\d*[{m}]\d+(?:[eE][+-]?\d+)?") for m in ".,"}
# For each decimal mark, a number with its thousands (or Indian lakhs) set apart.
_GROUPED = {
    mark: re.compile(
        rf"[+-]?[1-9]\d{{0,2}}(?:(?:[{other}'\u2019\s]\d{{3}})+|(?:,\d\d)+,\d{{3}})(?:[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = r"^-?(\d{1,40}\.?\d*|\.\d+)([eE][+-]?\d\d?)?$"
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # East Asian full-width forms
_SIGNS = {"": "", "'": "", "+": "", "-": "-", "\u2212": "-", "()": "-"}
HOW_TO_MEND_A_CELL = (
    "pass it in missing=, skip= its line, or name the column in drop= or categorical="
)


def parse_plain(cells: Any, mark: str, wanted: Bools | None = None) -> tuple[Floats, Bools]:
    """Do what `parse_numbers` does for Arrow text with no nulls, in the `wanted` cells."""
    bounds, data = offsets_of(cells), cells.buffers()[2]
    if bounds[0] == bounds[-1]:
        return np.full(len(cells), np.nan), np.zeros(len(cells), bool)
    if mark == ",":
        data = pa.py_buffer(data.to_pybytes().translate(_SWAP_MARKS))

    def only(valid: Bools) -> Any:
        validity = pa.py_buffer(np.packbits(valid, bitorder="little"))
        return pa.StringArray.from_buffers(len(cells), pa.py_buffer(bounds), data, validity)

    # Arrow's cast is exact and quick, but it refuses all the cells if one is no number. The last
    # character tells nearly all others apart, for a tenth of the cost of a regular expression.
    filled = bounds[1:] > bounds[:-1] if wanted is None else wanted & (bounds[1:] > bounds[:-1])
    last = np.frombuffer(data, np.uint8).take(bounds[1:] - 1, mode="clip")
    plain = filled & (last - np.uint8(ord("0")) < 10)
    try:
        numbers = only(plain).cast(pa.float64())
    except pa.ArrowInvalid:
        matches = pc.match_substring_regex(only(plain), _PLAIN).fill_null(False)
        plain = matches.to_numpy(zero_copy_only=False)
        numbers = only(plain).cast(pa.float64())
    values = numbers.to_numpy(zero_copy_only=False, writable=True)
    stray = filled & ~plain
    if len(rest := np.flatnonzero(stray)):
        distinct = only(stray).take(rest).dictionary_encode()
        parsed, codes = parse_numbers(as_list(distinct.dictionary)), distinct.indices.to_numpy()
        values[rest], stray[rest] = parsed[0][codes], parsed[1][codes]
    return values, stray


def decimal_mark(cells: Sequence[str], semicolons: bool, known: str | None = None) -> str:
    """Choose a file's mark from some of its cells or, if they prove none, take the `known` one.

    Cells that do not fit it are judged later.
    """
    numerals = {cell: _without_unit(cell)[0] for cell in cells}
    commas, points = _count_marks([numerals[cell] for cell in cells])
    if known and not commas and not points:
        return known
    # A file with semicolons is likely to come from a country where 1.215 is over a thousand.
    if semicolons and not commas and not points:
        for cell, numeral in numerals.items():
            if _DECIMAL["."].fullmatch(numeral):
                raise CellError(cell, _two_readings(numeral))
    return "," if commas > points else "."


def is_unclear(cell: str) -> bool:
    """Say whether a cell may be other than the number that it spells, as 1,215 and 01 may."""
    return bool(_AMBIGUOUS.fullmatch(cell) or re.match(r"0\d", cell))


def _count_marks(numerals: Sequence[str]) -> tuple[int, int]:
    """Count the numerals that prove a decimal comma, and those that prove a decimal point."""
    commas = sum(_proves(",", numeral) for numeral in numerals)
    return commas, sum(_proves(".", numeral) for numeral in numerals)


def _proves(mark: str, cell: str) -> bool:
    """Say whether a cell is a number with this decimal mark, and could not have the other."""
    if "," not in cell and "." not in cell:
        return False
    fits = _DECIMAL[mark].fullmatch(cell) or _GROUPED[mark].fullmatch(cell)
    return bool(fits) and not _AMBIGUOUS.fullmatch(cell)


def _two_readings(cell: str) -> str:
    whole, fraction = re.sub("[.,]", "", cell), cell.replace(",", ".")
    return f'which could be {whole} or {fraction}; pass decimal="." or decimal=","'


def read_numbers(
    cells: Sequence[str],
    decimal: str | None,
    usual: str,
    unit: str | None = None,
    known: str | None = None,
) -> tuple[Floats, str, str | None]:
    """Read a column's distinct cells; return their values, their unit and the mark, if shown.

    The mark is the user's `decimal`, or else the one that the cells prove, or else the one `known`
    from a training file, or else the `usual` one of this file. All cells must have one unit:
    `unit`, if that is given.
    """
    numerals, units = zip(*map(_without_unit, cells), strict=True)
    commas, points = _count_marks(numerals)
    decimal = decimal or (None if commas or points else known)
    mark = decimal or (usual if commas == points else "," if commas > points else ".")
    values, stray = parse_numbers([_plain(cell, mark) for cell in numerals])
    if stray.any():
        raise CellError(cells[int(stray.argmax())], f"in a column of numbers; {HOW_TO_MEND_A_CELL}")
    unit = _common_unit(cells, values, units, unit)
    if decimal is None:
        other = "," if mark == "." else "."
        is_euro = "€" in unit and not (commas or points)  # euros are written with either mark
        other_is_grouping = any(other in cell and _proves(mark, cell) for cell in numerals)
        # Money has two decimals at most, so "$1,215" is over a thousand.
        other_is_unclear = not other_is_grouping and (other, unit) != (",", "$")
        for cell, numeral in zip(cells, numerals, strict=True):
            if (is_euro or (other_is_unclear and other in numeral)) and _AMBIGUOUS.fullmatch(
                numeral
            ):
                raise CellError(cell, _two_readings(numeral))
    return values, unit, mark if commas or points else decimal


def _common_unit(
    cells: Sequence[str], values: Floats, units: Sequence[str], unit: str | None
) -> str:
    """Return the given `unit` or else the commonest, and refuse a cell that has another."""
    # Zero needs no unit, and people often leave the currency out.
    compared = np.flatnonzero(np.nan_to_num(values)).tolist()
    if unit or any(re.search("[$€£¥₹₩₽]", found) for found in set(units)):
        compared = [i for i in compared if units[i]]
    if unit is None:
        unit = Counter(units[i] for i in compared).most_common(1)[0][0] if compared else ""
    for i in compared:
        if units[i] != unit and _singular(units[i]) != _singular(unit):
            others = f"in {unit!r}" if unit else "with no unit"
            raise CellError(cells[i], f"among numbers {others}; {HOW_TO_MEND_A_CELL}")
    if unit == "%" and not any(units) and 0 < np.abs(np.nan_to_num(values)).max() <= 1:
        raise CellError(
            cells[int(np.nanargmax(np.abs(values)))],
            "which may be a fraction, where the training file has percentages such as 5%; give "
            "both files one form, or name the column in drop=",
        )
    return unit


def _singular(unit: str) -> str:
    """What the spellings of a unit share. "ms" is not "m", nor "mWh" "MWh", nor "Mbps" "MBps"."""
    is_symbol = len(unit) <= 2 or (unit[1].isupper() and not unit.isupper())
    return unit if is_symbol else unit.lower().removesuffix("s")


def _without_unit(cell: str) -> tuple[str, str]:
    """Split a cell into a signed numeral and its unit or currency. Any other is left whole."""
    if not (match := QUANTITY.fullmatch(cell.translate(_NARROW))):
        return cell, ""
    sign = _SIGNS.get("".join((match["sign"] + match["inner_sign"] + match["end"]).split()))
    unit = " ".join(f"{match['currency']} {match['unit']}".split())
    if (sign, unit) == ("", "-") and not match["digits"].isdecimal():  # as ledgers write -0.74
        sign, unit = "-", ""
    if sign is None or unit.startswith(("+", "-", "*")):  # a bound or a footnote is no unit
        return cell, ""
    return sign + match["digits"], unit


def _plain(cell: str, mark: str) -> str:
    """Spell a numeral as Python would: with a decimal point, and no separators."""
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf"[^\d{mark}+-]", "", cell)
    if mark == "," and len(cell) > 1 and not cell.endswith("."):  # "." and "n.a." are missing
        return cell.translate(_SWAP_MARKS)
    return cell
