"""Where a sheet's numbers are kept: in memory or, for a tall file, in a scratch file."""

import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from riskcurve._types import Floats, Ints

_ALL = slice(None)


class Store(ABC):
    """A matrix that is written a few rows at a time, and read back in blocks of rows."""

    @abstractmethod
    def append(self, rows: Floats) -> None:
        """Add rows at the end."""

    @abstractmethod
    def finish(self) -> None:
        """Call this once, between the last `append` and anything else."""

    @abstractmethod
    def blocks(self, columns: list[int], rows: slice = _ALL) -> Iterator[Floats]:
        """Yield these rows and columns, in order, as new arrays."""

    @abstractmethod
    def put(self, j: int, values: Floats) -> None:
        """Replace a column."""

    @abstractmethod
    def blank(self, values: Floats) -> None:
        """Replace each of these values by NaN."""

    @abstractmethod
    def keep(self, rows: Ints | slice) -> None:
        """Leave out all but these rising rows."""

    def column(self, j: int) -> Floats:
        """Return a whole column."""
        return np.concatenate([block[:, 0] for block in self.blocks([j])])


class InMemory(Store):
    """One array, which is its only block."""

    def __init__(self, array: Floats) -> None:
        self._array, self._height = array, len(array)

    def append(self, rows: Floats) -> None:
        done, self._height = self._height, self._height + len(rows)
        if self._height > len(self._array):  # in place, so that there is no second copy
            self._array.resize((self._height * 5 // 4, rows.shape[1]), refcheck=False)
        self._array[done : self._height] = rows

    def finish(self) -> None:
        self._array.resize((self._height, self._array.shape[1]), refcheck=False)

    def blocks(self, columns: list[int], rows: slice = _ALL) -> Iterator[Floats]:
        array = self._array[rows]
        yield array.take(columns, axis=1) if array.flags.c_contiguous else array[:, columns]

    def put(self, j: int, values: Floats) -> None:
        self._array[:, j] = values

    def blank(self, values: Floats) -> None:
        self._array[np.isin(self._array, values)] = np.nan

    def keep(self, rows: Ints | slice) -> None:
        self._array = self._array[rows]


class OnDisk(Store):
    """Chunks of `chunk_rows` rows, each stored by columns, in a file that vanishes with the store.

    The file is read and not mapped, since mapped pages count against a cap on memory.
    """

    def __init__(self, width: int, chunk_rows: int) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._width, self._chunk_rows, self._height = width, chunk_rows, 0
        self._waiting = np.empty((width, chunk_rows))
        self._kept: Ints = np.empty(0, np.intp)

    def append(self, rows: Floats) -> None:
        while len(rows):
            filled = self._height % self._chunk_rows
            some, rows = np.split(rows, [self._chunk_rows - filled])
            self._waiting[:, filled : filled + len(some)] = some.T
            self._height += len(some)
            if not self._height % self._chunk_rows:
                self._write(self._height - self._chunk_rows, 0, self._waiting)

    def finish(self) -> None:
        if filled := self._height % self._chunk_rows:
            self._write(self._height - filled, 0, self._waiting[:, :filled])
        del self._waiting
        self._kept = np.arange(self._height)

    def blocks(self, columns: list[int], rows: slice = _ALL) -> Iterator[Floats]:
        low, high = min(columns, default=0), max(columns, default=0) + 1
        for start, _, inside in self._chunks(self._kept[rows]):
            block = self._read(start, low, high)
            if columns != list(range(low, high)):
                block = block[np.array(columns, np.intp) - low]
            yield (block if len(inside) == block.shape[1] else block[:, inside]).T

    def put(self, j: int, values: Floats) -> None:
        for start, part, inside in self._chunks(self._kept):
            column = self._read(start, j, j + 1)
            column[0, inside] = values[part]
            self._write(start, j, column)

    def blank(self, values: Floats) -> None:
        for start in range(0, self._height, self._chunk_rows):
            chunk = self._read(start, 0, self._width)
            chunk[np.isin(chunk, values)] = np.nan
            self._write(start, 0, chunk)

    def keep(self, rows: Ints | slice) -> None:
        self._kept = self._kept[rows]

    def _chunks(self, rows: Ints) -> Iterator[tuple[int, slice, Ints]]:
        """For each chunk with some of `rows`: its first row, which they are, and where in it."""
        for start in range(0, self._height, self._chunk_rows):
            part = slice(*np.searchsorted(rows, [start, start + self._chunk_rows]))
            if part.start < part.stop:
                yield start, part, rows[part] - start

    def _seek(self, start: int, column: int) -> int:
        height = min(self._chunk_rows, self._height - start)
        self._file.seek(8 * (start * self._width + column * height))
        return height

    def _read(self, start: int, low: int, high: int) -> Floats:
        columns = np.empty((high - low, self._seek(start, low)))
        self._file.readinto(columns.data)
        return columns

    def _write(self, start: int, low: int, columns: Floats) -> None:
        self._seek(start, low)
        try:
            self._file.write(np.ascontiguousarray(columns).data)
            self._file.flush()
        except OSError as error:
            raise ValueError(
                f"reading in chunks needs 8 bytes a cell in {tempfile.gettempdir()} "
                f"({error.strerror}); make room there, or set TMPDIR to another folder"
            ) from error
