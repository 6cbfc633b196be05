"""Apply many filters to many targets with a few products.

The residuals of ridge at A penalties are ``L diag(f_a) Z``, for one matrix L of rows by modes, one
matrix Z of modes by targets, and a filter f_a for each penalty. That seems to take A products.
But a filter is smooth in the singular value, so within a narrow band of modes all A filters are
combinations of about four. Four products for each band, and a small mixing, serve them all.

The products are written in the array API, so they run on the device and in the precision of Z.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from riskcurve._types import Floats
from riskcurve.linalg.blas import dense_svd
from riskcurve.linalg.design import chunks
from riskcurve.linalg.devices import namespace, placed_like

# The relative error allowed in each entry of a filter, in single and in double precision.
_TOLERANCES = {32: 2e-5, 64: 1e-11}
_BAND_COUNTS = (1, 2, 4, 8, 16)
# The rows and targets of a tile: on the host to fit the cache, and on a device to keep it busy.
_HOST_TILE, _DEVICE_TILE = (128, 512), (256, 2048)


@dataclass(frozen=True)
class FilterBank:
    """Filters as combinations of a few, band by band.

    Attributes
    ----------
    bands
        Each band's modes, and its basic filters, with a row for each.
    mixing
        The weight of every basic filter (by column) in each of the given ones (by row).
    """

    bands: list[tuple[slice, Floats]]
    mixing: Floats

    @classmethod
    def of(cls, filters: Floats, s: Floats, bits: int) -> Self:
        """Compress positive filters, by mode and penalty, in as many bands as are fastest."""
        banks = (cls._in_bands(filters, s, count, _TOLERANCES[bits]) for count in _BAND_COUNTS)
        return min(banks, key=lambda bank: bank._cost)

    @classmethod
    def _in_bands(cls, filters: Floats, s: Floats, count: int, tolerance: float) -> Self:
        depths = -np.log(s)
        inner_edges = np.linspace(depths[0], depths[-1], count + 1)[1:-1] if len(s) else depths
        edges = np.unique([0, *depths.searchsorted(inner_edges), len(s)]).tolist()
        bands, mixings = [], [np.zeros((filters.shape[1], 0))]
        for start, stop in pairwise(edges):
            basic, mixing = _factorised(filters[start:stop], tolerance)
            bands.append((slice(start, stop), basic))
            mixings.append(mixing)
        return cls(bands, np.hstack(mixings))

    @property
    def _cost(self) -> float:
        """In multiplications for each row and target. Each product is also written and read."""
        return (
            sum(basic.size for _, basic in self.bands)
            + 2 * self.mixing.size
            + 40 * self.mixing.shape[1]
        )

    def tiles(
        self, left: Floats, right: Any, scales: Floats, base: Any, base_scales: Floats
    ) -> Iterator[tuple[slice, slice, Any]]:
        """Tiles of ``scales * (left diag(filter) right) + base_scales * base``.

        Both scales are by row and filter, and `base` is by row and target. Each tile is by row,
        filter and target, and comes with its rows and its targets.
        """
        xp = namespace(right)
        height, width = _HOST_TILE if xp is np else _DEVICE_TILE
        bands = [(modes, placed_like(basic, right)) for modes, basic in self.bands]
        for rows in chunks(len(left), 1, cells=height):
            some = placed_like(left[rows], right)
            stacks = [
                xp.reshape(some[:, None, modes] * basic, (-1, basic.shape[1]))
                for modes, basic in bands
            ]
            # Each row has a mixing of its own, which applies its scales and adds the base at once.
            mixing = np.dstack([scales[rows, :, None] * self.mixing, base_scales[rows]])
            mixing = placed_like(without_tiny(mixing), right)
            for targets in chunks(right.shape[1], 1, cells=width):
                shape = (some.shape[0], -1, targets.stop - targets.start)
                products = [
                    xp.reshape(stack @ right[modes, targets], shape)
                    for stack, (modes, _) in zip(stacks, bands, strict=True)
                ]
                yield (
                    rows,
                    targets,
                    mixing @ xp.concat([*products, base[rows, None, targets]], axis=1),
                )


def without_tiny(values: Floats) -> Floats:
    """Zero for the numbers that would nearly underflow in single precision, which is very slow."""
    return np.where(np.abs(values) < 1e-30, 0, values)


def _factorised(filters: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """The fewest basic filters, and their mixing, that give every entry within the tolerance."""
    sizes = filters.max(axis=0)
    scaled = filters / sizes
    U, s, Vt = dense_svd(scaled)
    remainder = scaled.copy()
    for rank in range(1, len(s)):
        remainder -= np.outer(U[:, rank - 1] * s[rank - 1], Vt[rank - 1])
        # Mixing would cancel away the digits of entries that are far below their filter's largest.
        if np.all(np.abs(remainder) + tolerance / 200 <= tolerance * scaled):
            return U[:, :rank].T, (Vt[:rank] * s[:rank, None] * sizes).T
    if len(scaled) < len(sizes):
        return np.eye(len(scaled)), filters.T
    return without_tiny(scaled.T), np.diag(sizes)
