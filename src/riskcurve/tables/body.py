"""Parse rows of cells: the numbers in bulk, and then the few columns that hold anything else."""

import csv
import io
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeAlias

import numpy as np
import pandas as pd

from riskcurve._types import Floats, Ints
from riskcurve.tables.cells import MISSING_AMONG_NUMBERS, parse_numbers, resemble_numbers
from riskcurve.tables.header import Header, find_header
from riskcurve.tables.numerals import decimal_mark
from riskcurve.tables.sheet import BREAK, Options, Row, RowSource, Sheet, check_size, some
from riskcurve.tables.stores import Store

_CHUNK_CELLS = 1 << 18
_SAMPLE_ROWS = 100
_SAMPLE_CHARACTERS = 1 << 23
_SWAP_MARKS = str.maketrans(",.", ".,")
GAPS = sorted({"NaN", *(f(w) for w in MISSING_AMONG_NUMBERS for f in (str, str.upper, str.title))})
_FILLED = re.compile(r"\S")  # BREAK counts as white space
_REMARK = re.compile(r"\s*(#|(sources?|notes?)\b)", re.I)

Body: TypeAlias = tuple[Store, dict[int, pd.Series], Ints]
"""The numbers, the columns of words and the lines, as in a `Sheet`."""


def read_rows(
    source: RowSource,
    options: Options,
    semicolons: bool = False,
    shortcut: Callable[[Header, list[Row], str], Body | None] | None = None,
) -> Sheet:
    """Read a table from a source of rows, which is run through once or twice.

    `shortcut` is given the header, the first rows of data and the decimal mark, and may return
    the body, if it can read it faster.
    """
    above = 0 if options.header is None or isinstance(options.header, bool) else options.header

    def rows() -> Iterator[Row]:
        wanted = (row for row in source() if row.line >= above and row.line not in options.skip)
        return (row for row in wanted if _FILLED.search(row.text))

    sample = _sample(rows())
    if not sample:
        raise ValueError(f"there is nothing from line {above} on" if above else "the file is empty")
    check_size(1, sample[-1].text.count(BREAK) + 1)
    header = find_header(sample, options.header)
    sample = [row for row in sample if row.line >= header.start]
    mark = options.decimal or decimal_mark(sample, semicolons)
    body = shortcut(header, sample, mark) if shortcut else None
    del sample
    skipped: list[int] = []
    if body is None:
        numbers, lines, wordy = _numbers(
            _data(rows(), header, skipped), header.width, mark, options
        )
        body = numbers, _words(_data(rows(), header, []), wordy) if wordy else {}, lines
    names = header.names or [str(j + 1) for j in range(header.width)]
    notes = header.notes
    if skipped:
        notes.append(f"Skipped remarks or repeated names on line {some(skipped)}.")
    if mark == "," and not options.decimal:
        notes.append("Read commas as decimal marks.")
    return Sheet(names, *body, numbered=not header.names, decimal=mark, notes=notes)


def _sample(rows: Iterator[Row]) -> list[Row]:
    """Take the first rows: fewer of them if they are long."""
    sample, size = [], 0
    for row in islice(rows, _SAMPLE_ROWS):
        sample.append(row)
        size += len(row.text)
        if size > _SAMPLE_CHARACTERS and len(sample) > 15:
            break
    return sample


def _data(rows: Iterable[Row], header: Header, skipped: list[int]) -> Iterator[Row]:
    """Yield the rows of data, each with the right number of cells."""
    for row in rows:
        if row.line < header.start:
            continue
        extra = row.text.count(BREAK) + 1 - header.width
        unusual = extra or row.text.endswith(BREAK)
        if (unusual and _is_remark(row, header.width)) or _repeats(row, header.names):
            skipped.append(row.line)
        elif extra:
            yield Row(row.line, _trimmed(row, header.width))
        else:
            yield row


def _repeats(row: Row, names: list[str] | None) -> bool:
    """Say whether a row is the header again, as where two files were joined."""
    if not names or names[-1] not in row.text[-len(names[-1]) - 8 :]:
        return False
    return (
        row.text.lstrip(" ").startswith(names[0])
        and row.cells() == names
        and bool(parse_numbers(names)[1].any())
    )


def _is_remark(row: Row, width: int) -> bool:
    content, count = row.text.strip(), row.text.count(BREAK) + 1
    if BREAK in content:
        return count != width and bool(_REMARK.match(content))
    alone = width > 2 or count != width
    in_first_cell = not row.text.startswith(BREAK) or " " in content
    is_number = resemble_numbers([content])[0] or content.lower() in MISSING_AMONG_NUMBERS
    return alone and in_first_cell and not is_number


def _trimmed(row: Row, width: int) -> str:
    cells = row.cells()
    if len(cells) < width or any(cells[width:]):
        raise ValueError(
            f"line {row.line} has {len(cells)} cells, starting {some(cells[:3])}, and the table "
            f"has {width} columns; correct the line (quote any cell that holds the delimiter), "
            f"leave it out with skip=[{row.line}], or pass delimiter= or header="
        )
    return BREAK.join(cells[:width])


def _numbers(
    rows: Iterator[Row], width: int, mark: str, options: Options
) -> tuple[Store, Ints, list[int]]:
    """Return the numbers, the line of each row, and the columns that hold other things."""
    numbers, lines, wordy = options.store(width), array("q"), list[int]()
    size = 1  # the first row alone finds most of the columns of words, and cheaply
    while chunk := list(islice(rows, size)):
        size = max(1, _CHUNK_CELLS // width)
        lines.extend(row.line for row in chunk)
        check_size(len(lines), width if options.chunk_rows is None else len(wordy) + 1)
        text = BREAK.join([_blanked(row.text, wordy) for row in chunk])
        values, stray = _parse(text.translate(_SWAP_MARKS) if mark == "," else text)
        wordy = sorted({*wordy, *(stray % width).tolist()})
        numbers.append(values.reshape(-1, width))
    numbers.finish()
    if not lines:
        raise ValueError("the file has names but no rows of data")
    return numbers, np.asarray(lines, np.intp), wordy


def _blanked(text: str, columns: list[int]) -> str:
    if not columns:
        return text
    cells = text.split(BREAK, columns[-1] + 1)
    for j in columns:
        cells[j] = ""
    return BREAK.join(cells)


def _parse(text: str) -> tuple[Floats, Ints]:
    """Return the value of every cell, and the positions of those that are not numbers."""
    try:
        # As one long column, the cost is the same for a wide table as for a tall one.
        column = pd.read_csv(
            io.BytesIO(f"0{BREAK}{text}{BREAK}".encode()),
            sep="\x1e",
            lineterminator=BREAK,
            header=None,
            dtype=np.float64,
            quoting=csv.QUOTE_NONE,
            na_values=GAPS,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )[0]
    except ValueError:
        codes, cells = pd.factorize(np.array(text.split(BREAK), object))
        values, stray = parse_numbers([cell.strip() for cell in cells])
        return values[codes], np.flatnonzero(stray[codes])
    return column.to_numpy()[1:], np.empty(0, np.intp)


def _words(rows: Iterator[Row], columns: list[int]) -> dict[int, pd.Series]:
    shared: dict[str, str] = {}  # one string for each distinct cell
    flat = []
    for row in rows:
        cells = row.text.split(BREAK, columns[-1] + 1)
        flat += [shared.setdefault(cells[j], cells[j]) for j in columns]
    grid = np.array(flat, object).reshape(-1, len(columns))
    return {j: pd.Series(grid[:, k], dtype=object) for k, j in enumerate(columns)}
