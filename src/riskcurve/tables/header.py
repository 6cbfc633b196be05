"""Find the names and the first row of data among a file's first rows."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from riskcurve._types import Bools, Floats
from riskcurve.tables.cells import MISSING_AMONG_NUMBERS, parse_numbers, resemble_numbers
from riskcurve.tables.sheet import BREAK, Row, counted, some

_JUDGED = 200  # columns from each end of a wide table
_UNIT = re.compile(r"[(\[].*[)\]]|units?|.*[%°/²³µ$€£].*|[a-z]{1,3}[23]?|years?|days?|-", re.I)
_HOW = "pass header=False if no line holds names, or header=N for names on line N"


@dataclass
class Header:
    """The names of the columns (None if the file has none), and the line where data may start."""

    names: list[str] | None
    width: int
    start: int
    notes: list[str] = field(default_factory=list)


class _Sample:
    """The kinds of cell in the first rows."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        widths = [row.text.count(BREAK) + 1 for row in rows]
        later = widths[len(rows) // 3 :]
        self.width = max(Counter(later).items(), key=lambda item: (item[0] * item[1], item[0]))[0]
        self.fits = np.abs(np.array(widths) - self.width) <= 1
        self.cells = [self._ends(row.text) for row in rows]
        flat = [cell for cells in self.cells for cell in cells]
        shape = len(rows), -1
        self.filled = np.reshape([bool(cell) for cell in flat], shape)
        self.number = resemble_numbers(flat).reshape(shape)
        gaps = np.reshape([cell.lower() in MISSING_AMONG_NUMBERS for cell in flat], shape)
        self.word = ~self.number & ~gaps
        below = slice(max(len(rows) // 2, 1), None)
        self.numeric: Bools = self.number[below].sum(axis=0) > self.word[below].sum(axis=0)

    def _ends(self, text: str) -> list[str]:
        if self.width <= 2 * _JUDGED:
            cells = text.split(BREAK, self.width)[: self.width]
        else:
            cells = text.split(BREAK, _JUDGED)[:_JUDGED]
            cells += text.rsplit(BREAK, _JUDGED)[-_JUDGED:] if len(cells) == _JUDGED else []
        return [cell.strip() for cell in cells] + [""] * (min(self.width, 2 * _JUDGED) - len(cells))

    def is_title(self, i: int) -> bool:
        """Say whether a row is too bare or too long to be either the names or data."""
        used = self.filled[len(self.rows) // 3 :].any(axis=0).sum()
        filled = self.filled[i].sum()
        if self.rows[i].text.startswith("#") and i + 1 < len(self.rows) and self.is_names(i + 1):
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
        values = parse_numbers([cell.replace(",", ".") for cell in self.cells[i]])[0][self.numeric]
        return values[np.isfinite(values)]


def find_header(rows: list[Row], given: int | bool | None) -> Header:
    """Read the header from the first rows that are not blank; `given` is the user's choice."""
    sample = _Sample(rows)
    if isinstance(given, bool) or given is None:
        first = next((i for i in range(len(rows)) if not sample.is_title(i)), 0)
    elif rows[0].line == given:
        first = 0
    else:
        raise ValueError(f"header={given} names a line that is empty; lines count from 1")
    notes = [f"Skipped {counted(first, 'line')} above the table."] * (first > 0)
    if given is False or (given is None and not _holds_names(sample, first, notes)):
        notes.append(f"No header: the columns are numbered from 1 to {sample.width}.")
        return Header(None, sample.width, rows[first].line, notes)
    start = rows[first].line + 1
    if first + 2 < len(rows) and _holds_units(sample, first + 1):
        notes.append(f"Skipped line {rows[first + 1].line}, which holds units.")
        start = rows[first + 1].line + 1
    names = _names(rows[first], [row for row in rows if row.line >= start], sample.width)
    return Header(names, len(names), start, notes)


def _holds_names(sample: _Sample, i: int, notes: list[str]) -> bool:
    if not sample.numeric.any():
        return not sample.number[i].all()
    words = sample.word[i] & sample.numeric
    plain = ~np.isnan(parse_numbers([cell.replace(",", "") for cell in sample.cells[i]])[0])
    # "900 nm" is a name above plain numbers, but data above "902 nm".
    below = ~np.isnan(parse_numbers([cell.replace(",", "") for cell in sample.cells[-1]])[0])
    words |= sample.number[i] & ~plain & below
    values, line = sample.values(i), sample.rows[i].line
    if words.sum() > len(values):
        return True
    if _is_scale(values, sample.values(-1), words.any()):
        notes.append(f"Took the numbers on line {line} as names; if they are data, header=False.")
        return True
    if words.any():
        raise ValueError(
            f"line {line} has numbers but also {some([sample.cells[i][words.argmax()]])}, so it "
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


def _holds_units(sample: _Sample, i: int) -> bool:
    if sample.number[i].any() or not sample.word[i, sample.numeric].any():
        return False
    cells = [cell for cell in sample.cells[i] if cell]
    enough = sample.word[i, sample.numeric].sum() >= min(2, sample.numeric.sum())
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    # Short words such as "x" and "age" may be the true names, under a title with commas in it.
    telling = len(set(cells)) < len(cells) or any(re.search(r"[(\[%°/²³µ$€£]", c) for c in cells)
    return bool(enough and telling and 2 * units > len(cells))


def _names(header: Row, data: list[Row], width: int) -> list[str]:
    names = [" ".join(cell.split()) for cell in header.cells()]
    if names[0] == "#" and len(names) == width + 1:  # as numpy.savetxt writes it
        del names[0]
    names[0] = names[0].removeprefix("# ")
    full = [row.text for row in data if row.text.count(BREAK) == width - 1]
    if len(names) == width - 1 and any(text.rpartition(BREAK)[2].strip() for text in full):
        firsts = [text.partition(BREAK)[0].strip() for text in full]
        is_index = len(set(firsts)) == len(firsts) == len(data) and not any(
            re.fullmatch(r"-?\d*[.,]\d+(e.\d+)?", cell) for cell in firsts
        )
        if is_index:  # R writes no name above its row names
            return ["", *names]
    while len(names) > width and not names[-1]:
        names.pop()
    return names
