"""Find the names and the first row of data among a file's first rows."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest

import numpy as np
import pyarrow.compute as pc

from riskcurve._types import Bools, Floats
from riskcurve.tables.cells import CellError, parse_numbers, resemble_numbers
from riskcurve.tables.names import some
from riskcurve.tables.numerals import decimal_mark, parse_plain
from riskcurve.tables.rows import RowBlock, as_list
from riskcurve.tables.sheet import counted

_JUDGED = 100  # columns from each end of a wide table
_UNIT = re.compile(r"[(\[].*[)\]]|units?|.*[%°/²³µ$€£].*|[a-z]{1,3}[23]?|years?|days?|-", re.I)
_HOW = "pass header=False if no line holds names, or header=N for names on line N"


@dataclass
class Header:
    """The names of the columns (None if the file has none), and the line where data may start."""

    names: list[str] | None
    width: int
    start: int
    notes: list[str] = field(default_factory=list)


class FirstRows:
    """The kinds of cell in the first rows that are not blank."""

    def __init__(self, rows: RowBlock) -> None:
        self.rows, self.width = rows, rows.usual_width
        self.fits = np.abs(rows.widths - self.width) <= 1
        self.judged = np.arange(self.width)
        if self.width > 2 * _JUDGED:
            self.judged = np.delete(self.judged, slice(_JUDGED, -_JUDGED))
        distinct = rows.columns(self.judged).fill_null("").dictionary_encode()
        self._cells = distinct.dictionary
        self._codes = distinct.indices.to_numpy().reshape(-1, len(rows)).T
        values, word = parse_plain(self._cells, ".")
        self.stray, number = word[self._codes], ~np.isnan(values)
        number[word] = resemble_numbers(as_list(self._cells.take(np.flatnonzero(word))))
        self.filled = (pc.binary_length(self._cells).to_numpy() > 0)[self._codes]
        self.number, self.word = number[self._codes], (word & ~number)[self._codes]
        below = slice(max(len(rows) // 2, 1), None)
        self.numeric: Bools = self.number[below].sum(axis=0) > self.word[below].sum(axis=0)

    def cells(self, i: int) -> list[str]:
        """Return the judged cells of a row."""
        return as_list(self._cells.take(self._codes[i]))

    def decimal_mark(self, start: int, semicolons: bool, known: str | None = None) -> str:
        """Choose the decimal mark from the rows that are at or below line `start`."""
        if not (semicolons or known) and not pc.any(pc.match_substring(self._cells, ",")).as_py():
            return "."
        data = np.flatnonzero(self.rows.lines >= start)
        try:
            cells = as_list(self._cells.take(np.unique(self._codes[data])))
            return decimal_mark(cells, semicolons, known)
        except CellError as error:
            line = next(self.rows.lines[i] for i in data.tolist() if error.cell in self.cells(i))
            raise ValueError(f"line {line} has {error.cell!r}, {error.problem}") from None

    def is_title(self, i: int) -> bool:
        """Say whether a row is too bare or too long to be either the names or data."""
        used = self.filled[len(self.rows) // 3 :].any(axis=0).sum()
        filled = self.filled[i].sum()
        if self.cells(i)[0].startswith("#") and i + 1 < len(self.rows) and self.is_names(i + 1):
            return True
        if self.number[i, self.numeric].any() and not self.word[i, self.numeric].any():
            if self.fits[i] and 2 * filled > used:
                return False
            return any(self.is_names(k) for k in range(i + 1, min(i + 30, len(self.rows))))
        if filled == 1 and used == 2:  # beside an index, or a title
            return bool(self.filled[i, self.filled.any(axis=0)][0])
        above_names = i + 1 < len(self.rows) and self.is_names(i + 1)
        if above_names and (filled < self.filled[i + 1].sum() or not self.fits[i]):
            return True
        return bool(2 * filled <= used)

    def is_names(self, i: int) -> bool:
        """Say whether a row has words above most of the columns of numbers."""
        return bool(self.fits[i] and 2 * self.word[i, self.numeric].sum() > self.numeric.sum())

    def values(self, i: int) -> Floats:
        """Return the plain numbers that a row has in the columns of numbers."""
        values = parse_numbers([cell.replace(",", ".") for cell in self.cells(i)])[0][self.numeric]
        return values[np.isfinite(values)]


def find_header(sample: FirstRows, given: int | bool | None) -> Header:
    """Read the header from the first rows; `given` is the user's choice."""
    rows, lines = sample.rows, sample.rows.lines.tolist()
    if isinstance(given, bool) or given is None:
        first = next((i for i in range(len(rows)) if not sample.is_title(i)), 0)
    elif lines[0] == given:
        first = 0
    else:
        raise ValueError(f"header={given} names a line that is empty; lines count from 1")
    notes: list[str] = []
    if given is False or (given is None and not _holds_names(sample, first, notes)):
        notes.append(f"No header: the columns are numbered from 1 to {sample.width}.")
        header = Header(None, sample.width, lines[first], notes)
    else:
        names, last = rows.row(first), first
        below = first + 2 < len(rows) and sample.is_names(first + 1) and sample.numeric.any()
        if below and _repeat(names):
            last = first + 1
        elif first and rows.filled[first - 1] > 1 and _repeat(names):
            first -= 1
        if last > first:
            names = _under_titles(rows.row(first), rows.row(last))
            notes.append(f"Took the names from lines {lines[first]} and {lines[last]}.")
        if last + 2 < len(rows) and _holds_units(sample, last + 1):
            last += 1
            notes.append(f"Skipped line {lines[last]}, which holds units.")
        names = _fitted(names, rows[last + 1 :], sample.width)
        header = Header(names, len(names), lines[last] + 1, notes)
    if first:
        notes.insert(0, f"Skipped {counted(first, 'line')} above the table.")
    return header


def _repeat(names: list[str]) -> bool:
    return len({*names, ""}) <= len(names) - names.count("")


def _under_titles(titles: list[str], names: list[str]) -> list[str]:
    """Join two rows of names. A title reaches to the next, and tells repeated names apart."""
    counts = Counter(names)
    reaching: Iterator[str] = accumulate(
        titles + [""] * len(names), lambda last, title: title or last
    )
    return [
        f"{title} {name}" if name and counts[name] > 1 else name or own
        for (own, name), title in zip(
            zip_longest(titles, names, fillvalue=""), reaching, strict=False
        )
    ]


def _holds_names(sample: FirstRows, i: int, notes: list[str]) -> bool:
    if not sample.numeric.any():
        return not sample.number[i].all()
    words = sample.word[i] & sample.numeric
    plain = ~np.isnan(parse_numbers([cell.replace(",", "") for cell in sample.cells(i)])[0])
    # "900 nm" is a name above plain numbers, but data above "902 nm".
    below = ~np.isnan(parse_numbers([cell.replace(",", "") for cell in sample.cells(-1)])[0])
    words |= sample.number[i] & ~plain & below
    values, line = sample.values(i), sample.rows.lines[i]
    if words.sum() > len(values):
        return True
    if _is_scale(values, sample.values(-1), words.any()):
        notes.append(f"Took the numbers on line {line} as names; if they are data, header=False.")
        return True
    if words.any():
        raise ValueError(
            f"line {line} has numbers but also {some([sample.cells(i)[words.argmax()]])}, so it "
            f"could be names or data; {_HOW}"
        )
    return False


def _is_scale(values: Floats, data: Floats, beside_names: bool) -> bool:
    """Say whether numbers run in order as wavelengths, years or positions do, and data do not."""
    if not len(values) or not _is_ordered(values):
        return False
    whole = bool((values % 1 == 0).all())
    even = whole and len(set(np.diff(values))) < 2
    if len(values) >= (5 if beside_names else 10):
        return beside_names or not _is_ordered(data) or (even and len(set(np.diff(data))) > 1)
    above_fractions = even and bool((data % 1 != 0).any())
    if beside_names:
        far_above = np.abs(values).min() / 10 > np.abs(data).max(initial=0)
        return bool(far_above or (above_fractions and (len(values) > 1 or values[0] == 0)))
    counts = len(values) > 2 or values.tolist() == [0, 1]
    return above_fractions and counts and bool((data % 1 != 0).all())


def _is_ordered(values: Floats) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def _holds_units(sample: FirstRows, i: int) -> bool:
    if sample.number[i].any() or not sample.word[i, sample.numeric].any():
        return False
    cells = [cell for cell in sample.cells(i) if cell]
    enough = sample.word[i, sample.numeric].sum() >= min(2, sample.numeric.sum())
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    # Short words such as "x" and "age" may be the true names, under a title with commas in it.
    telling = len(set(cells)) < len(cells) or any(re.search(r"[(\[%°/²³µ$€£]", c) for c in cells)
    return bool(enough and telling and 2 * units > len(cells))


def _fitted(names: list[str], data: RowBlock, width: int) -> list[str]:
    """Tidy the names, and line them up with the rows of data."""
    names = [" ".join(name.split()) for name in names]
    if names[0] == "#" and len(names) == width + 1:  # as numpy.savetxt writes it
        del names[0]
    names[0] = names[0].removeprefix("# ")
    if len(names) == width - 1 and len(data) and (data.widths == width).all():
        firsts, lasts = (as_list(data.columns(np.array([j]))) for j in (0, width - 1))
        are_labels = not any(re.fullmatch(r"-?\d*[.,]\d+(e.\d+)?", cell) for cell in firsts)
        if any(lasts) and are_labels and len(set(firsts)) == len(firsts):
            return ["", *names]  # R writes no name above its row names
    while len(names) > width and not names[-1]:
        names.pop()
    return names
