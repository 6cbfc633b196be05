"""A design of any rank, reduced to as many rows as its rank."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import matmul
from riskcurve.linalg.design import Design
from riskcurve.linalg.staircase import Staircase, staircase


@dataclass(frozen=True)
class RowSpace:
    """A design as an orthonormal basis times `matrix`, which has as many rows as its rank.

    The columns are taken longest first, in the given `order`. A dependent column then has no
    rounding error along shorter ones, where a change of units would blow it up.
    """

    matrix: Floats
    order: Ints
    stairs: Staircase
    mixing: Floats | None

    @classmethod
    def of(cls, matrix: Floats, design: Design) -> Self:
        """Factorise `matrix`, which is the design's or any with the same Gram matrix."""
        order = np.argsort(-design.squares, kind="stable")
        lengths = design.lengths[order]
        stairs = staircase(matrix[:, order], lengths, design.tolerance, overwrite=True)
        if not stairs.doubtful.any():
            return cls(stairs.matrix, order, stairs, None)
        vectors, values, _ = linalg.svd(stairs.matrix / lengths, full_matrices=False)
        mixing = vectors[:, values > design.tolerance]
        return cls(matmul(mixing.T, stairs.matrix), order, stairs, mixing)

    def coordinates(self, vectors: Floats) -> Floats:
        """The coordinates of vectors along the basis."""
        along = self.stairs.rotate(vectors)[: len(self.stairs.matrix)]
        return along if self.mixing is None else matmul(self.mixing.T, along)

    def vectors(self, coordinates: Floats, rows: int) -> Floats:
        """The vectors of `rows` entries that have these coordinates."""
        along = coordinates if self.mixing is None else matmul(self.mixing, coordinates)
        return self.stairs.unrotate(along, rows)
