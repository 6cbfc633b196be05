"""Find the names and the first row of data among a file's first rows."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
import pyarrow.compute as pc

from riskcurve._text import counted
from riskcurve._types import Bools, Floats
from riskcurve.tables.cells import CellError, parse_numbers, resemble_numbers
from riskcurve.tables.names import first_few
from riskcurve.tables.numerals import decimal_mark, parse_plain
from riskcurve.tables.rows import RowBlock, as_list

_COLUMNS_FROM_EACH_END = 100  # of a wide table, only these are looked at
_MOST_TITLE_LINES = 30
_UNIT = re.compile(r"[(\[].*[)\]]|units?|.*[%°/²³µ$€£].*|[a-z]{1,3}[23]?|years?|days?|-", re.I)


@dataclass
class Header:
    """The names of the columns (None if the file has none), and the line where data may start."""

    names: list[str] | None
    width: int
    start: int
    notes: list[str] = field(default_factory=list)


class FirstRows:
    """The kinds of cell in the first rows that are not blank.

    Attributes
    ----------
    width, fits
        The usual number of cells in a row, and whether each row is within one cell of it.
    sampled_columns
        The positions of the columns that the attributes below describe.
    filled, number, word
        For each cell: whether it has any text, looks like a number, or is neither a number nor
        a marker of a missing one.
    numeric
        For each column, whether it has more numbers than words in the lower half of the rows.
    """

    def __init__(self, rows: RowBlock) -> None:
        self.rows, self.width = rows, rows.usual_width
        self.fits = np.abs(rows.widths - self.width) <= 1
        self.sampled_columns = np.arange(self.width)
        if self.width > 2 * _COLUMNS_FROM_EACH_END:
            self.sampled_columns = np.delete(
                self.sampled_columns, slice(_COLUMNS_FROM_EACH_END, -_COLUMNS_FROM_EACH_END)
            )
        distinct = rows.columns(self.sampled_columns).fill_null("").dictionary_encode()
        self._cells = distinct.dictionary
        self._codes = distinct.indices.to_numpy().reshape(-1, len(rows)).T
        values, word = parse_plain(self._cells, ".")
        number = ~np.isnan(values)
        number[word] = resemble_numbers(as_list(self._cells.take(np.flatnonzero(word))))
        self.filled = (pc.binary_length(self._cells).to_numpy() > 0)[self._codes]
        self.number, self.word = number[self._codes], (word & ~number)[self._codes]
        below = slice(max(len(rows) // 2, 1), None)
        self.numeric: Bools = self.number[below].sum(axis=0) > self.word[below].sum(axis=0)

    def cells(self, i: int) -> list[str]:
        """Return a row's cells in the sampled columns."""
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
        """Say whether a row is too empty or too long to be either the names or data."""
        used = self.filled[len(self.rows) // 3 :].any(axis=0).sum()
        filled = self.filled[i].sum()
        if self.cells(i)[0].startswith("#") and i + 1 < len(self.rows) and self.is_names(i + 1):
            return True
        if self.number[i, self.numeric].any() and not self.word[i, self.numeric].any():
            if self.fits[i] and 2 * filled > used:
                return False
            return any(
                self.is_names(k) for k in range(i + 1, min(i + _MOST_TITLE_LINES, len(self.rows)))
            )
        if filled == 1 and used == 2:  # a title, unless it is the one name beside an unnamed index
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
        if below and _has_repeats(names):
            last = first + 1
        elif first and rows.filled[first - 1] > 1 and _has_repeats(names):
            first -= 1
        if last > first:
            names = _joined_names(rows.row(first), rows.row(last))
            notes.append(f"Took the names from lines {lines[first]} and {lines[last]}.")
        if last + 2 < len(rows) and _holds_units(sample, last + 1):
            last += 1
            notes.append(f"Skipped line {lines[last]}, which holds units.")
        names = _aligned_names(names, rows[last + 1 :], sample.width)
        header = Header(names, len(names), lines[last] + 1, notes)
    if first:
        notes.insert(0, f"Skipped {counted(first, 'line')} above the table.")
    return header


def _has_repeats(names: list[str]) -> bool:
    filled = [name for name in names if name]
    return len(set(filled)) < len(filled)


def _joined_names(titles: list[str], names: list[str]) -> list[str]:
    """Join two rows of names. A title covers the columns up to the next one.

    It is put before a name that is repeated, and stands in for one that is blank.
    """
    counts, joined, covering = Counter(names), [], ""
    for title, name in zip_longest(titles, names, fillvalue=""):
        covering = title or covering
        joined.append(f"{covering} {name}" if name and counts[name] > 1 else name or title)
    return joined


def _holds_names(sample: FirstRows, i: int, notes: list[str]) -> bool:
    """Say whether row i holds names and not data, and refuse it if that is unclear."""
    if not sample.numeric.any():
        return not sample.number[i].all()
    words = sample.word[i] & sample.numeric
    # "900 nm" is a name above plain numbers, but data above "902 nm".
    words |= sample.number[i] & ~_are_plain(sample.cells(i)) & _are_plain(sample.cells(-1))
    values, line = sample.values(i), sample.rows.lines[i]
    if words.sum() > len(values):
        return True
    if _are_numeric_names(values, sample.values(-1), words.any()):
        notes.append(
            f"Took the numbers on line {line} as names; if they are data, pass header=False."
        )
        return True
    if words.any():
        word = first_few([sample.cells(i)[words.argmax()]])
        raise ValueError(
            f"line {line} has numbers but also {word}, so it could be names or data; pass "
            "header=False if no line holds names, or header=N for names on line N"
        )
    return False


def _are_plain(cells: list[str]) -> Bools:
    return ~np.isnan(parse_numbers([cell.replace(",", "") for cell in cells])[0])


def _are_numeric_names(values: Floats, data: Floats, beside_names: bool) -> bool:
    """Say whether numbers run in order as wavelengths, years or positions do, and data do not.

    `data` is a row from further down, and `beside_names` says that the row also has words. The
    fewer the numbers are, the more they must differ from the data.
    """
    if not len(values) or not _is_ordered(values):
        return False
    whole = bool((values % 1 == 0).all())
    evenly_spaced = whole and len(set(np.diff(values))) < 2
    if len(values) >= (5 if beside_names else 10):
        return (
            beside_names or not _is_ordered(data) or (evenly_spaced and len(set(np.diff(data))) > 1)
        )
    above_fractions = evenly_spaced and bool((data % 1 != 0).any())
    if beside_names:
        far_above = np.abs(values).min() / 10 > np.abs(data).max(initial=0)
        return bool(far_above or (above_fractions and (len(values) > 1 or values[0] == 0)))
    are_positions = len(values) > 2 or values.tolist() == [0, 1]
    return above_fractions and are_positions and bool((data % 1 != 0).all())


def _is_ordered(values: Floats) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def _holds_units(sample: FirstRows, i: int) -> bool:
    """Say whether row i holds units, such as "(kg)" and "%", below the names."""
    if sample.number[i].any() or not sample.word[i, sample.numeric].any():
        return False
    cells = [cell for cell in sample.cells(i) if cell]
    enough = sample.word[i, sample.numeric].sum() >= min(2, sample.numeric.sum())
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    # Short words such as "x" and "age" may be the true names, under a title with commas in it.
    has_symbols = any(re.search(r"[(\[%°/²³µ$€£]", cell) for cell in cells)
    return bool(enough and (has_symbols or _has_repeats(cells)) and 2 * units > len(cells))


def _aligned_names(names: list[str], data: RowBlock, width: int) -> list[str]:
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
