"""Where a sheet's numbers are kept: in memory or, for a tall file, in a scratch file."""

import os
import tempfile
import weakref
from bisect import bisect_right

import numpy as np

from riskcurve._types import Floats


class InMemory:
    """A matrix that grows by blocks of rows."""

    def __init__(self) -> None:
        self._blocks: list[Floats] = []
        self._starts = [0]

    def append(self, rows: Floats) -> None:
        """Add rows at the end."""
        self._blocks.append(rows)
        self._starts.append(self._starts[-1] + len(rows))

    def read(self, start: int, stop: int) -> Floats:
        """Return at least the first of a range of rows. They must not be written to."""
        k = bisect_right(self._starts, start) - 1
        return self._blocks[k][start - self._starts[k] : stop - self._starts[k]]


class OnDisk:
    """The same, in a file that vanishes with the store.

    The file is read and not mapped, since mapped pages count against a cap on memory.
    """

    def __init__(self, width: int) -> None:
        self._width = width
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: Floats) -> None:
        """Add rows at the end."""
        try:
            self._file.seek(0, os.SEEK_END)
            self._file.write(np.ascontiguousarray(rows).data)
            self._file.flush()
        except OSError as error:
            raise ValueError(
                f"reading in chunks needs 8 bytes a cell in {tempfile.gettempdir()} "
                f"({error.strerror}); make room there, or set TMPDIR to another folder"
            ) from error

    def read(self, start: int, stop: int) -> Floats:
        """Return a range of rows."""
        rows = np.empty((stop - start, self._width))
        self._file.seek(8 * start * self._width)
        self._file.readinto(rows.data)
        return rows
