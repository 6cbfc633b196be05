"""Split delimited text into rows of cells."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from riskcurve.tables.body import read_rows
from riskcurve.tables.options import Options
from riskcurve.tables.rows import END, RowBlock, as_one_array
from riskcurve.tables.sheet import Sheet, check_bytes, check_room, check_size, most_rows

_BLOCK = 1 << 20  # characters read at a time
_MAX_LINE = 64 << 20
_HEAD_LINES = 100  # the first block has this many lines, unless they are very long
_DIALECT_LINES = 60  # the delimiter and the quote are chosen from this many
# In order of precedence: a comma is often a decimal mark or part of a name, and a tab never is.
_DELIMITERS = "\t;|,"
_ALIGNED = "  "  # as a delimiter: two or more spaces, so that one can be part of a name
_NO_DELIMITER = "\x01"
_LINE = re.compile(r"^(?!#|\s*$).*\n", re.M)  # neither a comment nor blank
_SINGLE_QUOTED = re.compile(r"(^|[,;|\t])'[^'\n]*[^'\n,;|\t ]'([,;|\t]|$| ['\d])", re.M)
_SEP_LINE = re.compile(r'"?sep=(.)"?[,; \t]*$', re.I | re.M)
# UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Python decodes a byte that is not UTF-8 as a surrogate. Excel's CSV files are full of those.
_SURROGATE = re.compile("[\udc80-\udcff]")
_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
_WINDOWS_NOTE = "Read as Windows-1252 text; if names look wrong, pass encoding=."


def read_delimited(opener: Callable[[], IO[bytes]], most_bytes: int, options: Options) -> Sheet:
    """Read the text that `opener` gives, which is no longer than `most_bytes`."""
    options.refuse("a text file", "sheet")
    notes: set[str] = set()
    begun = _texts(opener, options, notes)
    head = next(begun, "")
    dialect = _dialect(head, options)
    if options.chunk_rows is None and dialect.delimiter in _DELIMITERS:
        _check_shape(opener, most_bytes, head, dialect.delimiter)
    started = [chain([head] if head else [], begun)]

    def blocks() -> Iterator[RowBlock]:
        # The first pass goes on from the head, and a second starts afresh.
        line, texts = 1, started.pop() if started else _texts(opener, options, notes)
        for text in texts:
            if line == 1 and (declared := _SEP_LINE.match(text)):
                text = text[declared.end() :]
            block, n_lines = dialect.split(text, line)
            while n_lines is None:  # the text ends inside a quoted cell
                if len(text) > _MAX_LINE or not (more := "".join(islice(texts, 8))):
                    raise _open_quote(block.lines[-1])
                block, n_lines = dialect.split(text := text + more, line)
            dialect.check_quotes(text, block, n_lines)
            yield block
            line += n_lines

    sheet = read_rows(lambda: _prefetched(blocks()), options, semicolons=dialect.delimiter == ";")
    sheet.notes[:0] = notes
    return sheet


def _prefetched(blocks: Iterator[RowBlock]) -> Iterator[RowBlock]:
    """Split the next block while the caller converts this one. Both release the GIL."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def _texts(opener: Callable[[], IO[bytes]], options: Options, notes: set[str]) -> Iterator[str]:
    """Yield the text in blocks of whole lines. The first has enough lines to find a header in."""
    with opener() as file:
        start = file.read(4)
    marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark))
    encoding = options.encoding or next(marked, None)
    size, least = 0, _HEAD_LINES + (options.header or 0) + len(options.skip)
    errors = "strict" if encoding else "surrogateescape"
    try:
        with opener() as raw, io.TextIOWrapper(raw, encoding or "utf-8", errors) as file:
            while text := file.read(_BLOCK):
                lines = [text, file.readline(_MAX_LINE)]
                while not size and len(lines) < least and lines[-1].endswith("\n"):
                    if len(lines) > 8 and sum(map(len, lines)) > 2 * _BLOCK:
                        break
                    lines.append(file.readline(_MAX_LINE))
                if len(lines[-1]) == _MAX_LINE:
                    raise ValueError(f"a line is longer than the limit of {_MAX_LINE >> 20} MB")
                text = "".join(lines).replace("\ufeff", "").removesuffix("\x1a")
                size += len(text)
                if options.chunk_rows is None:
                    check_bytes(size)
                if any(control in text for control in ("\0", _NO_DELIMITER, END)):
                    raise ValueError(
                        "the file is not delimited text, a workbook, Parquet or npz; if it is "
                        'text, name its encoding, as in encoding="utf-16-le"'
                    )
                if not text.isascii() and _SURROGATE.search(text):
                    text = text.translate(_WINDOWS)
                    notes.add(_WINDOWS_NOTE)
                yield text if text.endswith("\n") else text + "\n"
    except UnicodeError as error:
        raise ValueError(f"the file is not {encoding} text; pass another encoding=") from error
    except LookupError as error:
        raise ValueError(f"encoding={encoding!r} is not the name of a text encoding") from error


def _check_shape(
    opener: Callable[[], IO[bytes]], most_bytes: int, head: str, delimiter: str
) -> None:
    """Count the lines of a file that may be too large, which is far quicker than parsing them."""
    # Only what follows the last quote counts, since a quoted cell may hold the delimiter.
    width = head.count(delimiter, max(head.rfind("\n", 0, -1), head.rfind('"'), 0)) + 1
    check_size(1, width)
    if most_bytes > _BLOCK and most_bytes // width > (most := most_rows(width)):
        with opener() as file:
            rows = -1
            while rows <= most and (block := file.read(_BLOCK)):
                rows += block.count(b"\n")
        check_room(rows, width)


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    quote: str | Literal[False]

    def split(self, text: str, line: int = 1) -> tuple[RowBlock, int | None]:
        """Return the rows of a text, and its number of lines: None if a quote is left open.

        Arrow parses the text as a file of one column, with a line for each cell and an `END`
        after each row. So rows may have any width, and a wide table is as quick as a tall one.
        """
        text, delimiter = self._unpadded(text)
        data = text.encode().replace(b"\n", f"\n{END}\n".encode())
        data = _replaced(data, delimiter.encode(), b"\n")
        cells = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=["cell"], block_size=len(data) + 1, use_threads=False),
            csv.ParseOptions(
                delimiter=_NO_DELIMITER, quote_char=self.quote, newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(column_types={"cell": pa.string()}, check_utf8=False),
        )["cell"]  # fmt: skip
        cells = as_one_array(cells)
        is_closed = cells[-1].as_py() == END
        breaks = None
        if self.quote and self.quote in text and b"\n" in cells.buffers()[2].to_pybytes():
            # Quoted cells get their own delimiters and line breaks back.
            breaks = pc.count_substring(cells, f"\n{END}\n").to_numpy()
            cells = pc.replace_substring(cells, "\n", delimiter)
            cells = pc.replace_substring(cells, f"{delimiter}{END}{delimiter}", "\n")
        if not text.isascii():
            cells = pc.utf8_trim(cells, " \t\n\xa0\u2009\u202f\u3000\u200b")
        elif " " in text or "\t" in text or breaks is not None:
            cells = pc.ascii_trim_whitespace(cells)
        cells = cells if is_closed else pa.concat_arrays([cells, pa.array([END])])
        block = RowBlock.closed_by_end(cells, line)
        n_lines = len(block)
        if breaks is not None:
            block = replace(block, lines=block.lines + (breaks.cumsum() - breaks)[block.starts])
            n_lines += int(breaks.sum())
        return block, n_lines if is_closed else None

    def _unpadded(self, text: str) -> tuple[str, str]:
        """Take out the spaces that align columns or precede a quote; also return the delimiter."""
        if self.delimiter == _ALIGNED:
            return re.sub(r"  +", "\t", re.sub(r"(?m)^ +| +$", "", text)), "\t"
        if self.delimiter == " ":
            text = text.replace("\t", " ")
            while "  " in text:
                text = text.replace("  ", " ")
            return text.replace("\n ", "\n").replace(" \n", "\n").removeprefix(" "), " "
        if self.quote and self.quote in text and f" {self.quote}" in text:
            padded = (
                f"{re.escape(self.delimiter)} +{self.quote}(?=[^\\s{re.escape(self.delimiter)}])"
            )
            text = re.sub(padded, lambda _: f"{self.delimiter}{self.quote}", text)
        return text, self.delimiter

    def check_quotes(self, text: str, block: RowBlock, n_lines: int) -> None:
        """Refuse a stray quote that the start of a later cell closes, which would swallow rows."""
        if n_lines > len(block):
            lines, firsts = text.split("\n"), block.lines - block.lines[0]
            lasts = np.append(firsts[1:], n_lines) - 1
            q, delimiter = self.quote, re.escape(self.delimiter[0])
            closing = re.compile(f"(?:[^{q}]|{q}{q})*+{q} *(?:{delimiter}|$)")
            for i in np.flatnonzero(lasts > firsts):
                if not closing.match(lines[lasts[i]]):
                    raise _open_quote(block.lines[i])


def _replaced(data: bytes, old: bytes, new: bytes) -> Any:
    """Do what `bytes.replace` does: for one byte, ten times as fast and without the GIL."""
    if len(old) > 1:
        return data.replace(old, new)
    array = np.frombuffer(data, np.uint8)
    change = (array == old[0]).view(np.uint8)
    change *= np.uint8(old[0] ^ new[0])
    return np.bitwise_xor(array, change, out=change)


def _open_quote(line: int) -> ValueError:
    return ValueError(
        f"line {line} opens a quote that is not closed; if it is part of the cell, pass quote=False"
    )


def _dialect(head: str, options: Options) -> _Dialect:
    """Choose the delimiter that gives the most of the first rows one width."""
    declared = _SEP_LINE.match(head)
    lines = islice(_LINE.finditer(head), _DIALECT_LINES + (options.header or 0))
    sample = "".join([match[0] for match in lines][-_DIALECT_LINES:])
    quote = options.quote
    if quote is None:
        is_single = "'" in sample and _SINGLE_QUOTED.search(sample)
        quote = "'" if is_single and '"' not in sample else '"'
    given = options.delimiter or (declared[1] if declared else None)
    present = [given] if given else [mark for mark in f"{_DELIMITERS} " if mark in sample]
    if present != [" "] and len(present) < 2:
        return _Dialect(present[0] if present else ",", quote)

    tries, scores = {}, {}
    for mark in present:
        tries[mark] = _Dialect(mark, quote).split(sample)[0]
        scores[mark] = _regularity(tries[mark])
        if scores[mark] == len(tries[mark]):
            break
    best = max(scores, key=lambda mark: scores[mark] if mark != " " else -1)
    if " " in tries and best != " ":
        # Text is full of spaces. They win only where nothing else separates cells, as in "0,5 1,2".
        last = [cell for cell in tries[" "].row(len(tries[" "]) - 1) if best in cell]
        in_numbers = best == "," and all(re.fullmatch(r"[-+\d.,eE]*\d", cell) for cell in last)
        is_rare = 2 * scores[best] < len(tries[best])
        best = " " if scores[" "] > scores[best] and (is_rare or in_numbers) else best
    if best == " " and '"' not in sample and not re.search(r"\d [-+]?\d", sample):
        widths = _Dialect(_ALIGNED, quote).split(sample)[0].widths[-30:]
        best = _ALIGNED if widths.min() == widths.max() > 1 else best
    return _Dialect(best if given or scores[best[0]] else ",", quote)


def _regularity(block: RowBlock) -> float:
    """Count the rows of the usual width. One a cell off, as a header may be, counts half."""
    if block.usual_width <= 1:
        return 0.0
    off = np.abs(block.widths[block.widths > 1] - block.usual_width)
    return float((off == 0).sum() + (off == 1).sum() / 2)
