"""Stream the rows of delimited text, plain or gzipped."""

import csv
import gzip
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from riskcurve.tables.body import Body, read_rows
from riskcurve.tables.header import Header
from riskcurve.tables.plain import read_plain
from riskcurve.tables.sheet import BREAK, Options, Row, Sheet, check_bytes, check_room, most_rows

_BLOCK = 1 << 20
_MAX_LINE = 64 << 20
_MOST_PACKING = 200
_USUAL = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.I)
_GAP = re.compile(r"\s{2,}")
_ALIGNED = "  "  # as a delimiter: two or more spaces, so that one can be part of a name


def read_delimited(path: Path, options: Options) -> Sheet:
    """Read a file of delimited text."""
    options.refuse("a text file", "sheet")
    is_whole = options.chunk_rows is None
    check_bytes(path.stat().st_size * is_whole)
    encoding = options.encoding or _encoding(path, is_whole)
    try:
        head = list(
            islice((line[: 1 << 16] for line in _lines(path, encoding) if line.strip()), 100)
        )
    except LookupError as error:
        raise ValueError(f"encoding={encoding!r} is not the name of a text encoding") from error
    if not head:
        raise ValueError("the file is empty")
    delimiter, quote = _dialect(head, options.delimiter)

    def shortcut(header: Header, sample: list[Row], mark: str) -> Body | None:
        _check_height(path, header, sample)
        is_usual = delimiter in _USUAL and quote == '"' and encoding in ("utf_8", "cp1252")
        if not is_usual or mark != "." or max(options.skip, default=0) >= header.start:
            return None
        return read_plain(partial(_open, path), header, delimiter, encoding)

    rows = partial(_rows, path, encoding, delimiter, quote)
    sheet = read_rows(rows, options, delimiter == ";", shortcut if is_whole else None)
    if encoding == "cp1252" and not options.encoding:
        sheet.notes.insert(0, "Read as Windows-1252 text; if names look wrong, pass encoding=.")
    return sheet


def _open(path: Path) -> gzip.GzipFile | io.BufferedReader:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return gzip.GzipFile(path) if zipped else path.open("rb")


def _check_height(path: Path, header: Header, sample: list[Row]) -> None:
    """Count the lines of a file that may be too large, which is far quicker than parsing them."""
    with _open(path) as file:
        size = path.stat().st_size * (_MOST_PACKING if isinstance(file, gzip.GzipFile) else 1)
        shortest = min((len(row.text) for row in sample), default=size) + 1
        if size < _BLOCK or 2 * size // shortest < (most := most_rows(header.width)):
            return
        rows = 1 - header.start
        while rows <= most and (block := file.read(_BLOCK)):
            rows += block.count(b"\n")
    check_room(rows, header.width)


def _encoding(path: Path, is_whole: bool) -> str:
    """Name the encoding of the first block that tells encodings apart."""
    with _open(path) as file:
        while (block := file.read(_BLOCK)) and block.isascii():
            check_bytes(file.tell() * is_whole)
        while block[-1:] >= b"\x80" and len(block) < 2 * _BLOCK and (more := file.read(4)):
            block += more  # end on a whole character
    if not block:
        return "utf_8"
    import charset_normalizer

    matches = charset_normalizer.from_bytes(block, cp_isolation=_ENCODINGS, threshold=10)
    fitting = [name for name in _ENCODINGS for m in matches if name in m.could_be_from_charset]
    if not fitting:
        raise _not_text()
    return fitting[0]


def _not_text(reason: str = "") -> ValueError:
    return ValueError(
        f"{reason}the file is not delimited text, xlsx, Parquet or npz; save it as one of those "
        'or, if it is text, name its encoding, as in encoding="utf-16-le" or encoding="cp1251"'
    )


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with _open(path) as raw, io.TextIOWrapper(raw, encoding) as file:
        try:
            for number, line in enumerate(iter(partial(file.readline, _MAX_LINE), ""), 1):
                if "\0" in line or BREAK in line or "\x1e" in line:
                    raise _not_text(f"line {number} has control characters, so ")
                if len(line) == _MAX_LINE:
                    raise ValueError(
                        f"line {number} is longer than the limit of {_MAX_LINE >> 20} MB"
                    )
                yield line.lstrip("\ufeff").removesuffix("\x1a")
        except UnicodeError as error:
            raise ValueError(
                f"the file is not {encoding} text throughout; pass encoding=, or save it as UTF-8"
            ) from error


def _dialect(head: list[str], given: str | None) -> tuple[str, str]:
    """Return the delimiter and the quote."""
    if declared := _SEP_LINE.fullmatch(head[0]):
        given = given or declared[1]
    # The last lines are the least likely to be titles, and their starts are enough.
    head = [line for line in head if not line.startswith("#")] or head
    if not given and (evident := _evident_delimiter(head[-30:])):
        return evident, '"'
    import clevercsv

    lines = [line[:600].strip(" \n") for line in head[-30:]]
    sample = "".join(re.sub(" +", " ", line) + '"' * (line.count('"') % 2) + "\n" for line in lines)
    found = clevercsv.Detector().detect(sample, delimiters=list(given or f"{_USUAL} "))
    if found is None and not given:
        raise ValueError('the delimiter is not clear; name it, as in delimiter=";"')
    delimiter = given or (found and found.delimiter) or ","
    if delimiter == " " and '"' not in sample:
        widths = {len(_GAP.split(line.strip())) for line in head[-30:]}
        if len(widths) == 1 and widths != {1}:
            one_space_parts_numbers = any(re.search(r"\d [-+]?\d", line) for line in lines[1:])
            delimiter = " " if one_space_parts_numbers else _ALIGNED
    return delimiter, "'" if found and found.quotechar == "'" else '"'


def _evident_delimiter(lines: list[str]) -> str | None:
    """Return the only usual delimiter that occurs, if every line has as many and no rival."""
    text = "".join(lines)
    present = [mark for mark in _USUAL if mark in text]
    if len(present) != 1 or "'" in text or (" " in text and re.search(r"\d +[-+]?\d", text)):
        return None
    return present[0] if len({line.count(present[0]) for line in lines}) == 1 else None


def _rows(path: Path, encoding: str, delimiter: str, quote: str) -> Iterator[Row]:
    lines, number = _lines(path, encoding), 0
    for line in lines:
        number += 1
        if number == 1 and _SEP_LINE.fullmatch(line):
            continue
        if quote in line:
            cells, span = _quoted(line, lines, number, delimiter[0], quote)
            yield Row(number, BREAK.join(cells))
            number += span - 1
        elif delimiter == " ":
            yield Row(number, BREAK.join(line.split()))
        elif delimiter == _ALIGNED:
            yield Row(number, _GAP.sub(BREAK, line.strip()))
        else:
            yield Row(number, line.rstrip("\n").replace(delimiter, BREAK))


def _quoted(
    line: str, rest: Iterator[str], number: int, delimiter: str, quote: str
) -> tuple[list[str], int]:
    """Split a row that has quotes, and count the lines that it takes."""
    split = partial(csv.reader, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    taken = [line.strip(" \n") + "\n" if delimiter == " " else line]

    def lines() -> Iterator[str]:
        yield taken[0]
        for more in rest:
            taken.append(more)
            yield more

    # Row names are often the only quoted cells, and the numbers after them need no csv reader.
    cut = line.find(delimiter, line.rfind(quote))
    try:
        if cut > 0 and delimiter != " ":
            cells = next(split([line[:cut] + delimiter]))
            if len(cells) > 1 and not cells[-1]:
                return [*cells[:-1], line[cut + 1 :].rstrip("\n").replace(delimiter, BREAK)], 1
        cells = next(split(lines()))
        if len(taken) > 1:
            next(split(taken, strict=True))  # a stray quote would swallow rows
    except csv.Error as error:
        raise ValueError(f"line {number} opens a quote that is not closed; remove it") from error
    return cells, len(taken)
