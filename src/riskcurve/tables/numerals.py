"""Read numbers with decimal commas or thousands separators, and dates, or refuse to guess."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from riskcurve._types import Floats
from riskcurve.tables.cells import parse_numbers
from riskcurve.tables.sheet import BREAK, Row

# "1,215" and "1.215" are each two numbers.
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = {m: re.compile(rf"[+-]?\d*[{m}]\d+(?:[eE][+-]?\d+)?") for m in ".,"}
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{other}'\u2019\s]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_DATE = re.compile(
    r"(\d{4}-\d\d|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d{1,2},? \d{4})([T ]\d.*)?"
)
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.]")


class CellError(Exception):
    """One of a column's distinct cells cannot be read; the caller knows where it is."""

    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


def decimal_mark(rows: list[Row], semicolons: bool) -> str:
    """Choose the mark for reading in bulk. Cells that do not fit it are judged by their column."""
    if not semicolons and not any("," in row.text for row in rows):
        return "."
    cells = [(row.line, c.strip()) for row in rows for c in row.text.split(BREAK, 200)[:200]]
    marked = {m: [(line, c) for line, c in cells if _DECIMAL[m].fullmatch(c)] for m in ".,"}
    proofs = {m: sum(_proves(m, cell) for _, cell in cells) for m in ".,"}
    if proofs[","] > proofs["."]:
        return ","
    if semicolons and marked["."] and not proofs["."]:
        line, cell = marked["."][0]
        raise ValueError(f"line {line} has {cell!r}, {_two_readings(cell)}")
    return "."


def _proves(mark: str, cell: str) -> bool:
    if "," not in cell and "." not in cell:
        return False
    fits = _DECIMAL[mark].fullmatch(cell) or _GROUPED[mark].fullmatch(cell)
    return bool(fits) and not _EITHER.fullmatch(cell)


def _two_readings(cell: str) -> str:
    whole, fraction = re.sub("[.,]", "", cell), cell.replace(",", ".")
    return f'which could be {whole} or {fraction}; pass decimal="." or decimal=","'


def read_numbers(cells: Sequence[str], decimal: str | None, usual: str) -> Floats:
    """Read a column's distinct cells under one mark: the user's, its own, or the file's."""
    cells = [cell.replace("\u2212", "-") for cell in cells]
    commas, points = (sum(_proves(mark, cell) for cell in cells) for mark in ",.")
    mark = decimal or (usual if commas == points else "," if commas > points else ".")
    values, stray = parse_numbers([_plain(cell, mark) for cell in cells])
    if stray.any():
        raise CellError(
            int(stray.argmax()),
            "in a column of numbers; correct the cell, pass it in missing=, skip= its line, or "
            "name the column in drop= (or in categorical=, if it holds levels)",
        )
    if decimal is None:
        other = "," if mark == "." else "."
        doubtful = [i for i, cell in enumerate(cells) if other in cell and _EITHER.fullmatch(cell)]
        if doubtful and not any(other in cell and _proves(mark, cell) for cell in cells):
            raise CellError(doubtful[0], _two_readings(cells[doubtful[0]]))
    return values


def _plain(cell: str, mark: str) -> str:
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf"[^\d{mark}+-]", "", cell)
    return cell.translate(str.maketrans(",.", ".,")) if mark == "," else cell


def hold_dates(cells: Sequence[str]) -> bool:
    """Say whether most of a column's distinct cells are written as dates."""
    dates = [cell for cell in cells if _DATE.fullmatch(cell) and not _GROUPED[","].fullmatch(cell)]
    return 2 * len(dates) > sum(map(bool, cells))


def read_dates(cells: Sequence[str]) -> pd.DatetimeIndex:
    """Read a column's distinct cells as times in UTC; "" is a missing one."""
    fix = "write dates as 2024-02-01, or name the column in drop= or categorical="
    pairs = {i: m.groups() for i, cell in enumerate(cells) if (m := _DAY_AND_MONTH.match(cell))}
    day_first = [i for i, (first, _) in pairs.items() if int(first) > 12 or cells[i].count(".") > 1]
    month_first = [i for i, (_, second) in pairs.items() if int(second) > 12]
    if pairs and bool(day_first) == bool(month_first):
        raise CellError((month_first or list(pairs))[0], f"where day and month are unclear; {fix}")
    # Year-first dates among day-first ones would have day and month swapped.
    fitting = [
        cell if _DATE.fullmatch(cell) and (i in pairs or not day_first) else ""
        for i, cell in enumerate(cells)
    ]
    dates = pd.to_datetime(
        fitting, format="mixed", dayfirst=bool(day_first), errors="coerce", utc=True
    )
    stray = dates.isna() & np.array([bool(cell) for cell in cells])
    if stray.any():
        raise CellError(int(stray.argmax()), f"in a column of dates; correct the cell, {fix}")
    return dates.tz_localize(None)
