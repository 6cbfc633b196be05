"""What a cell of text holds: nothing, a number, a number with a unit, or a word."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from riskcurve._types import Bools, Floats, Ints

MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "?"})
# Among words these may be levels: "None" for a veneer, "-" for a strand.
MISSING_AMONG_NUMBERS = MISSING | {"none", "nat", "\\n", ".", "-", "--", "\u2013", "\u2014"}

NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.I | re.A)
QUANTITY = re.compile(
    r"(?P<sign>[-+\u2212('<>=~≤≥≈\s]*)(?P<currency>[A-Z]{0,3}[$€£¥₹₩₽]|[A-Z]{3}\s|)"
    r"(?P<inner_sign>[-\u2212(\s]*)"
    r"(?P<digits>[.,]?\d(?:[\d.,'\u2019\s]*\d)?(?:[eE][+-]?\d+)?\.?)"
    r"(?P<unit>\D{0,24}?(?:[a-z]\^?-?[123])?)(?P<end>\)?)"
)
"""A number as people write it, such as ``-US$1,200.50``, ``(64.3)`` or ``64.3 sq ft``."""

_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}")
_NUMBER_WITH_LETTERS = re.compile(r"\d+[A-Za-z]{1,2}")
_ZERO_PADDED = re.compile(r"0\d+")
# "1Story" and "2Story" are levels; this many numbers before the same letters are measurements.
_NUMBERS_THAT_MAKE_A_UNIT = 5
_SHARE_OF_A_COMMON_UNIT = 0.8


def parse_numbers(cells: Sequence[str]) -> tuple[Floats, Bools]:
    """Return the value of each stripped cell, and whether it is neither a number nor missing."""
    values = np.array([float(cell) if NUMBER.fullmatch(cell) else np.nan for cell in cells])
    stray = np.isnan(values)
    stray[stray] = [
        cells[i].lower() not in MISSING_AMONG_NUMBERS for i in np.flatnonzero(stray).tolist()
    ]
    return values, stray


def resemble_numbers(cells: Sequence[str]) -> list[bool]:
    """Mark numbers, also those with a unit, a currency or separators, and spreadsheet errors."""
    matches = [QUANTITY.fullmatch(cell) for cell in cells]
    units = Counter(match["unit"] for match in matches if match and match["unit"])
    are_magnitudes = {unit.lower() for unit in units} <= set("kmbt")  # as in 5k, 70B and 1.4T
    n_with_units = units.total()

    def is_quantity(match: re.Match[str]) -> bool:
        unit = match["unit"]
        is_shared = units[unit] > _SHARE_OF_A_COMMON_UNIT * n_with_units
        if " " in unit.strip():  # "64 sq ft" has a unit, and "64 High St" has none
            return is_shared and units[unit] > 1
        if not unit[:1].isalpha():
            return True
        # A whole number before such letters may be a label: seat 12A, or the 4th.
        is_seat_or_rank = (len(unit) == 1 or unit.isupper() or unit == "th") and not are_magnitudes
        if is_seat_or_rank and match["digits"].isdecimal() and (unit == "th" or not is_shared):
            return False
        return units[unit] >= _NUMBERS_THAT_MAKE_A_UNIT

    return [
        is_quantity(match) if match else bool(_SPREADSHEET_ERROR.fullmatch(cell))
        for cell, match in zip(cells, matches, strict=True)
    ]


def hold_numbers(cells: Sequence[str], counts: Ints) -> bool:
    """Say whether a column is meant as numbers, given its distinct cells and their counts."""
    filled = [i for i, cell in enumerate(cells) if cell.lower() not in MISSING_AMONG_NUMBERS]
    cells = [cells[i] for i in filled]
    if not any(resembling := resemble_numbers(cells)):
        return not cells
    numeric, counts = np.array(resembling), counts[filled]
    # Whole numbers are codes too if they stand among many such as "2A", or are padded as "01" is.
    codes = sum(bool(_NUMBER_WITH_LETTERS.fullmatch(cells[i])) for i in np.flatnonzero(~numeric))
    among_codes = codes >= max(3, len(cells) / 4) or (
        codes and any(map(_ZERO_PADDED.fullmatch, cells))
    )
    if among_codes and all(cells[i].isalnum() for i in np.flatnonzero(numeric)):
        return False
    # The second test catches measurements that are mostly one word, such as "below limit".
    return bool(2 * counts[numeric].sum() >= counts.sum() or numeric.sum() > 2 * (~numeric).sum())


class CellError(Exception):
    """One of a column's distinct cells cannot be read. The caller knows where it stands."""

    def __init__(self, cell: str, problem: str) -> None:
        self.cell, self.problem = cell, problem
