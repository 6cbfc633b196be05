"""Where a sheet's numbers are kept: in memory or, for a tall file, in a scratch file."""

import os
import tempfile
import weakref

import numpy as np

from riskcurve._types import Floats


class InMemory:
    """A matrix that grows by rows."""

    def __init__(self, width: int) -> None:
        self._array = np.empty((0, width))

    def append(self, rows: Floats) -> None:
        """Add rows at the end."""
        done = len(self._array)
        # Resizing in place avoids holding the matrix twice.
        self._array.resize((done + len(rows), rows.shape[1]), refcheck=False)
        self._array[done:] = rows

    def read(self, start: int, stop: int) -> Floats:
        """Return a range of rows, which must not be written to."""
        return self._array[start:stop]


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
