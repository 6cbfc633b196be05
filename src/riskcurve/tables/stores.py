"""Where a sheet's numbers are kept: in memory or, for a tall file, in a scratch file."""

import os
import tempfile
import weakref
from bisect import bisect_right

import numpy as np

from riskcurve._types import Floats

BLOCK_CELLS = 2**17
"""The size of a block that stays in the processor's cache."""


class InMemory:
    """A matrix that grows by blocks of rows."""

    def __init__(self) -> None:
        self._blocks: list[Floats] = []
        self._starts = [0]

    def append(self, rows: Floats) -> None:
        """Add rows at the end."""
        self._blocks.append(rows)
        self._starts.append(self._starts[-1] + len(rows))

    def read(self, start: int) -> Floats:
        """Return the rows from `start` to the end of its block. They must not be written to."""
        k = bisect_right(self._starts, start) - 1
        return self._block(k)[start - self._starts[k] :]

    def _block(self, k: int) -> Floats:
        return self._blocks[k]


class OnDisk(InMemory):
    """The same, with each block stored by columns in a file that vanishes with the store.

    The file is read and not mapped, since mapped pages count against a cap on memory.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self._width = width
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: Floats) -> None:
        """Add rows at the end."""
        step = max(BLOCK_CELLS // self._width, 1)
        try:
            self._file.seek(0, os.SEEK_END)
            for block in np.split(rows, range(step, len(rows), step)):
                self._file.write(np.ascontiguousarray(block.T).data)
                self._starts.append(self._starts[-1] + len(block))
            self._file.flush()
        except OSError as error:
            raise ValueError(
                f"reading in chunks needs 8 bytes a cell in {tempfile.gettempdir()} "
                f"({error.strerror}); make room there, or set TMPDIR to another folder"
            ) from error

    def _block(self, k: int) -> Floats:
        columns = np.empty((self._width, self._starts[k + 1] - self._starts[k]))
        self._file.seek(8 * self._starts[k] * self._width)
        self._file.readinto(columns.data)
        return columns.T
