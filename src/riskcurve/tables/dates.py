"""Read dates and times of day, or refuse to guess which field is which."""

import calendar
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from riskcurve._types import Floats
from riskcurve.tables.cells import MISSING_AMONG_NUMBERS, CellError
from riskcurve.tables.numerals import HOW_TO_MEND_A_CELL
from riskcurve.tables.rows import as_list

_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES, 1)
    for spelling in (name[:3], name[:4], name)
}
_DAY = re.compile(
    r"\d{4}-(0\d|1[0-2])"  # 2024-03
    r"|(\d{4}|\d\d?)([-/])\d\d?\3(\d\d?|\d{4})"  # 2024-03-15 and 15/3/24
    r"|\d{4}\.\d\d?\.\d\d?|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"  # 15.03.2024
    # With the month's name: "Fri, 15th March 2024" and "Mar 15, 2024".
    rf"|((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d{{1,4}}(st|nd|rd|th)?[-/. ]{{0,2}})?"
    rf"({'|'.join(_MONTHS)})[-/., ]{{0,2}}(\d\d?(st|nd|rd|th)?[-/, ]{{1,2}})?(\d\d|\d{{4}})",
    re.I,
)
_DAY_AND_TIME = r"(?s)^(?P<day>.*?)(?:(?:,? +|T|:)(?P<time>\d\d?:\d\d.*))?$"
_CLOCK = re.compile(
    r"(?P<minus>-)?(?:(?P<days>\d+) days?,? )?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d))?(?P<fraction>[.,]\d+)? ?(?:(?P<am_pm>[ap])\.?m\.?)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<zone>[+-]\d\d):?(?P<zone_minutes>\d\d)?)?",
    re.I,
)
# Two digits mean 1969 to 2039. Those from 40 to 68 could be births or the ends of leases.
_FIRST_YEAR = 1969
_UNCLEAR_YEARS = range(40, 69)
_ORDERS = ("dmy", "mdy", "ymd")
_EPOCH = date(1970, 1, 1).toordinal()
_NOT_A_DATE = f"in a column of dates; {HOW_TO_MEND_A_CELL}"


def hold_dates(cells: Sequence[str]) -> bool:
    """Say whether most of these filled cells are written as dates."""
    days = (re.sub(r"(,? +|T|:)\d\d?:\d\d.*", "", cell) for cell in cells)
    # "Mar-11" lacks either its day or its year, and may be a gene.
    found = (_DAY.fullmatch(day) and not re.fullmatch(r"\D+\d\d", day) for day in days)
    return 2 * sum(map(bool, found)) > len(cells)


def read_dates(
    cells: Any, order: str | None, first_year: int | None
) -> tuple[NDArray[np.datetime64], str | None]:
    """Read Arrow text as times in UTC; also return the order of day, month and year, if it matters.

    `order` settles dates that could be read in several ways, and `first_year` is the earliest year
    that two digits can mean.
    """
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):  # Arrow reads ISO 8601, which most long columns are in
            cells[:5].cast(kind)
            return cells.cast(kind).to_numpy(zero_copy_only=False), order
    # Days and times of day each have few distinct values, even where no two cells are alike.
    parts = pc.extract_regex(cells.fill_null(""), _DAY_AND_TIME)
    days, times = (parts.field(name).dictionary_encode() for name in ("day", "time"))
    try:
        midnights, order = _read_days(as_list(days.dictionary), order, first_year)
    except CellError as error:
        row = pc.index(parts.field("day"), error.cell).as_py()
        raise CellError(cells[row].as_py(), error.problem) from None
    seconds = np.array([_seconds(time) if time else 0 for time in as_list(times.dictionary)])
    seconds = seconds[times.indices.to_numpy()]
    if np.isnan(seconds).any():
        raise CellError(cells[int(np.isnan(seconds).argmax())].as_py(), _NOT_A_DATE)
    offsets = np.rint(seconds * 1e6).astype("timedelta64[us]")
    return midnights[days.indices.to_numpy()] + offsets, order


def _read_days(
    cells: list[str], order: str | None, first_year: int | None
) -> tuple[NDArray[np.datetime64], str | None]:
    filled = [cell for cell in cells if cell.lower() not in MISSING_AMONG_NUMBERS]
    readings = {cell: _readings(cell, order) for cell in filled}
    possible = set(_ORDERS)
    for cell, found in readings.items():
        if not (possible := possible & found.keys()):
            raise CellError(cell, _NOT_A_DATE)
    if order is not None and order in possible:
        possible = {order}
    days = {}
    for cell, found in readings.items():
        if len({found[each] for each in possible}) > 1:
            choices = " or ".join(f'date_order="{each}"' for each in sorted(possible))
            raise CellError(cell, f"where day and month or year are unclear; pass {choices}")
        year, month, day = found[min(possible)]
        if year in _UNCLEAR_YEARS and first_year is None:
            raise CellError(
                cell,
                f"which could be in 19{year} or 20{year}; pass the earliest year that two digits "
                "may mean, as in first_year=1925",
            )
        if year < 100:
            earliest = first_year or _FIRST_YEAR
            year = earliest + (year - earliest) % 100
        days[cell] = date(year, month, 1).toordinal() + day - 1 - _EPOCH
    midnights = np.array([days.get(cell, "NaT") for cell in cells], "datetime64[D]")
    return midnights, min(possible) if len(possible) == 1 else order


def _readings(cell: str, order: str | None) -> dict[str, tuple[int, int, int]]:
    """Return the year, month and day that a cell means in each order that makes it a date."""
    if not _DAY.fullmatch(cell):
        return {}
    found = _fields_by_order(cell, order)
    dates = {each: (int(y), int(m), int(d)) for each, (y, m, d) in found.items()}
    return {
        each: (y, m, d)
        for each, (y, m, d) in dates.items()
        if 1 <= m <= 12 and 1 <= d <= calendar.monthrange(y or 2000, m)[1]
    }


def _fields_by_order(cell: str, order: str | None) -> dict[str, Sequence[str | int]]:
    """Return a cell's year, month and day fields in each order that their lengths allow."""
    fields = re.findall(r"\d+", cell)
    months = [_MONTHS[word] for word in re.findall("[a-z]+", cell.lower()) if word in _MONTHS]
    year_first = len(fields[0]) == 4
    # A month's name, or a leading year of four digits, leaves one reading whatever the order.
    if months and len(fields) == 1:
        return dict.fromkeys(_ORDERS, (fields[0], months[0], 1)) if year_first else {}
    if months:
        year_first |= order == "ymd" and len(fields[1]) == 2 and cell[0].isdigit()
        year, day = (fields[0], fields[1]) if year_first else (fields[1], fields[0])
        return dict.fromkeys(_ORDERS, (year, months[0], day))
    if year_first:
        return dict.fromkeys(_ORDERS, (*fields, 1)[:3])
    first, second, third = fields
    found: dict[str, Sequence[str | int]] = {}
    if len(third) > 1:
        found["dmy"] = third, second, first
        if "." not in cell or order == "mdy":  # points are for day-first dates
            found["mdy"] = third, first, second
    if len(first) == 2 and len(third) < 3:
        found["ymd"] = first, second, third
    return found


def hold_clock_times(cells: Sequence[str]) -> bool:
    """Say whether most of these filled cells are times of day or durations, such as 14:05."""
    times = [cell for cell in cells if _CLOCK.fullmatch(cell)]
    are_ratios = all(re.fullmatch(r"1:\d0", cell) for cell in times)  # dilutions: 1:10, 1:20
    return 2 * len(times) > len(cells) and not are_ratios


def lack_hours(cells: Sequence[str]) -> bool:
    """Say whether times of two fields are minutes and seconds, as 58:30 is before 1:02:10."""
    matches = [match for match in map(_CLOCK.fullmatch, cells) if match]
    short = [int(match["hours"]) for match in matches if not match["seconds"]]
    long = [int(match["hours"]) for match in matches if match["seconds"]]
    if not (short and long) or any(match["am_pm"] for match in matches):
        return False
    # As hours, either they would pass midnight, or only the earliest would show their seconds.
    return max(short) > max(23, *long) or (max(long) < min(short) and max(long) <= 3)


def read_hours(cells: Sequence[str], in_minutes: bool) -> Floats:
    """Read a column's distinct cells as hours. If `in_minutes`, 3:45 has no field for them."""
    seconds = np.array([_seconds(cell, in_minutes) for cell in cells])
    for i in np.flatnonzero(np.isnan(seconds)).tolist():
        if cells[i].lower() not in MISSING_AMONG_NUMBERS:
            raise CellError(cells[i], f"in a column of times; {HOW_TO_MEND_A_CELL}")
    return seconds / 3600


def _seconds(cell: str, in_minutes: bool = False) -> float:
    """Return the seconds since midnight in UTC, or NaN if the cell is no time."""
    if not (match := _CLOCK.fullmatch(cell)):
        return np.nan
    hours, minutes, seconds = (int(match[name] or 0) for name in ("hours", "minutes", "seconds"))
    if not match["seconds"] and (in_minutes or match["fraction"]):
        hours, minutes, seconds = 0, hours, minutes
    if match["am_pm"]:
        hours = hours % 12 + (12 if match["am_pm"].lower() == "p" else 0)
    if zone := match["zone"]:
        hours, minutes = hours - int(zone), minutes - int(zone[0] + (match["zone_minutes"] or "0"))
    fraction = float((match["fraction"] or "0").replace(",", "."))
    total = 86400 * int(match["days"] or 0) + 3600 * hours + 60 * minutes + seconds + fraction
    return -total if match["minus"] else total
