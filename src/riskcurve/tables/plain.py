"""Read a regular text file in one call of pandas, or say that it needs a closer look."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BufferedIOBase
from typing import Any

import numpy as np
import pandas as pd

from riskcurve.tables import sheet
from riskcurve.tables.body import GAPS, Body
from riskcurve.tables.cells import MISSING_AMONG_NUMBERS, NUMBER
from riskcurve.tables.header import Header
from riskcurve.tables.stores import InMemory

# pandas pays for each column, so wider tables are quicker as one long column.
_MOST_COLUMNS = 500
_BLOCK = 1 << 20
_CONTROLS = b"\0", b"\x1a", b"\x1e", b"\x1f"


def read_plain(
    opener: Callable[[], BufferedIOBase], header: Header, delimiter: str, encoding: str
) -> Body | None:
    """Return the body if each of its lines is a full row of data, and otherwise None."""
    if not 1 < header.width <= _MOST_COLUMNS:
        return None
    with opener() as file, suppress(ValueError):  # the reader of rows says what is wrong
        above = b"".join(file.readline(_BLOCK) for _ in range(header.start - 1))
        if above.count(b"\n") != header.start - 1 or b"\r" in above.replace(b"\r\n", b""):
            return None
        text = _Text(file, delimiter, encoding)
        if not text.scan():
            return None
        rows = sheet.MAX_CELLS // header.width
        frame = text.parse(na_values=GAPS, keep_default_na=False, nrows=rows + 1)
        if len(frame) <= rows and frame.shape[1] == header.width and text.is_regular(frame):
            return _body(text, frame, header)
    return None


class _Text:
    """The rest of an open file, which can be read many times."""

    def __init__(self, file: BufferedIOBase, delimiter: str, encoding: str) -> None:
        self._file, self._start, self._has_quotes = file, file.tell(), False
        self._delimiter, self._encoding = delimiter, encoding

    def _blocks(self) -> Any:
        self._file.seek(self._start)
        return iter(partial(self._file.read, _BLOCK), b"")

    def scan(self) -> bool:
        """Look for quotes, and say whether the text has short lines and no control characters."""
        for block in self._blocks():
            if any(c in block for c in _CONTROLS) or (len(block) == _BLOCK and b"\n" not in block):
                return False
            self._has_quotes |= b'"' in block
        return True

    def parse(self, **options: Any) -> pd.DataFrame:
        self._file.seek(self._start)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                self._file, sep=self._delimiter, header=None, encoding=self._encoding,
                skip_blank_lines=False, skipinitialspace=True, **options,
            )  # fmt: skip

    def is_regular(self, frame: pd.DataFrame) -> bool:
        """Say whether each row is one line and has all its cells. pandas pads short rows."""
        rows, width = frame.shape
        if self._has_quotes:
            breaks, last = 0, b""
            for last in self._blocks():
                breaks += last.count(b"\n")
            if breaks + (not last.endswith(b"\n")) != rows:
                return False
        if not frame[width - 1].hasnans:
            return True
        count = sum(block.count(self._delimiter.encode()) for block in self._blocks())
        return not self._has_quotes and count == rows * (width - 1)


def _body(text: _Text, frame: pd.DataFrame, header: Header) -> Body | None:
    gaps = frame.isna().to_numpy()
    if gaps.any() and (gaps.sum(axis=1) >= header.width - 1).any():  # may be blank, or a remark
        return None
    is_number = np.array([kind.kind in "iuf" for kind in frame.dtypes])
    wordy = np.flatnonzero(~is_number).tolist()
    # Among words, "None" may be a level and "TRUE" is a word, so those are read again as they are.
    again = [j for j in wordy if gaps[:, j].any() or frame[j].dtype != "str"]
    words = text.parse(usecols=again, dtype=object, na_filter=False) if again else {}
    others = {}
    for j in wordy:
        codes, distinct = pd.factorize((words if j in again else frame)[j])
        cells = distinct.to_numpy(object)
        if not _are_words([cell.strip() for cell in cells], header.names and header.names[j]):
            return None
        others[j] = pd.Series(cells[codes], dtype=object)
    if wordy:
        numbers = np.full(frame.shape, np.nan, order="F")
        numbers[:, is_number] = frame.loc[:, is_number].to_numpy(np.float64)
    else:
        numbers = np.require(frame.to_numpy(np.float64), requirements="W")
    return InMemory(numbers), others, np.arange(len(frame)) + header.start


def _are_words(cells: list[str], name: object) -> bool:
    """Say whether some cell is a word, and none is the column's name over again."""
    words = (c for c in cells if c.lower() not in MISSING_AMONG_NUMBERS and not NUMBER.fullmatch(c))
    return any(words) and not (name and name in cells)
