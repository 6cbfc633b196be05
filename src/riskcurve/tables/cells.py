"""What a cell of text holds: nothing, a number, a damaged number, or a word."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from riskcurve._types import Bools, Floats, Ints

MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "?"})
# Among words these may be levels: "None" for a veneer, "-" for a strand.
MISSING_AMONG_NUMBERS = MISSING | {"none", ".", "-", "--", "\u2013", "\u2014"}

NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.I | re.A)
_SIGNS = r"[-+\u2212(<>=~≤≥≈'\s$€£¥₹]*"
_DIGITS = r"[.,]?\d(?:[\d.,'\u2019\s]*\d)?(?:[eEdD][+-]?\d+)?"
_DRESSED = re.compile(rf"(?:[A-Z]{{3}}\s|R\$)?{_SIGNS}{_DIGITS}(?P<unit>[^\d\s]\S*|\s+[^\d\s]\S*|)")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}")
# "1Story" and "2Story" are levels; this many numbers before the same letters are measurements.
_NUMBERS_THAT_MAKE_A_UNIT = 5


def parse_numbers(cells: Sequence[str]) -> tuple[Floats, Bools]:
    """Return the value of each stripped cell, and whether it is neither a number nor missing."""
    values = np.array([float(cell) if NUMBER.fullmatch(cell) else np.nan for cell in cells])
    stray = np.isnan(values)
    stray[stray] = [
        cells[i].lower() not in MISSING_AMONG_NUMBERS for i in np.flatnonzero(stray).tolist()
    ]
    return values, stray


def resemble_numbers(cells: Sequence[str]) -> Bools:
    """Mark numbers, also those with a unit, a currency or separators, and spreadsheet errors."""
    found = np.array(
        [cell.removeprefix("-").replace(".", "", 1).isdecimal() for cell in cells], bool
    )
    rest = np.flatnonzero(~found).tolist()
    matches = {cells[i]: _DRESSED.fullmatch(cells[i]) for i in rest}
    units = Counter(match["unit"] for i in rest if (match := matches[cells[i]]))

    def is_unit(unit: str) -> bool:
        if unit[:1].isalpha() or any(char.isdigit() for char in unit[:2]):
            return unit.isalpha() and units[unit] >= _NUMBERS_THAT_MAKE_A_UNIT
        return unit[:1].isspace() or not any(char.isdigit() for char in unit)

    verdicts = {
        cell: is_unit(match["unit"]) if match else bool(_SPREADSHEET_ERROR.fullmatch(cell))
        for cell, match in matches.items()
    }
    found[rest] = [verdicts[cells[i]] for i in rest]
    return found


def hold_numbers(cells: Sequence[str], counts: Ints) -> bool:
    """Say whether a column is meant as numbers, given its distinct cells and their counts."""
    filled = [i for i, cell in enumerate(cells) if cell.lower() not in MISSING_AMONG_NUMBERS]
    numeric = resemble_numbers([cells[i] for i in filled])
    counts = counts[filled]
    # The second test catches measurements that are mostly one word, such as "below limit".
    return bool(2 * counts[numeric].sum() >= counts.sum() or numeric.sum() > 2 * (~numeric).sum())
