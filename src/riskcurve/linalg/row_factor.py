"""A table of any height as its mean and one triangular factor.

Least squares and ridge depend on the rows of ``[X, y]`` only through their total weight, their
mean and their centred Gram matrix. We keep the R of a QR factorisation in place of that matrix,
``R' R``, because forming it would square the condition number.

Two sets of rows with weights a and b, whose means differ by g, have together the centred Gram
matrix ``Ra' Ra + Rb' Rb + a b / (a + b) g g'``. This is the pairwise update of a variance [1]_.
Its factor is the R of Ra, Rb and the row ``sqrt(a b / (a + b)) g'``, stacked. Factorising a block
of rows at a time in this way is known as tall-skinny QR, or TSQR [2]_.

References
----------
.. [1] T. Chan, G. Golub and R. LeVeque. Algorithms for computing the sample variance: analysis
   and recommendations. The American Statistician 37(3).
.. [2] J. Demmel, L. Grigori, M. Hoemmen and J. Langou (2012). Communication-optimal parallel and
   sequential QR and LU factorizations. SIAM J. Sci. Comput. 34(1).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskcurve._types import Floats
from riskcurve.linalg.blas import Reflectors
from riskcurve.linalg.design import Centering, chunks


@dataclass(frozen=True)
class RowFactor:
    """All that least squares and ridge need of some rows. Factors of disjoint rows add up.

    Attributes
    ----------
    count, total
        The number of rows, and the sum of their weights.
    mean
        The weighted mean of the rows.
    R
        Upper triangular, with the Gram matrix of the centred, weighted rows.
    """

    count: int
    total: float
    mean: Floats
    R: Floats

    @classmethod
    def of(cls, X: Floats, y: Floats, weights: Floats | None = None) -> Self:
        """The factor of X and y side by side, given at least one row and positive weights."""
        width = X.shape[1] + y.shape[1]
        factor = None
        # Blocks that stay in the cache factorise faster than the whole.
        for rows in chunks(len(X), width, least=8 * width):
            block = np.empty((rows.stop - rows.start, width), order="F")
            block[:, : X.shape[1]], block[:, X.shape[1] :] = X[rows], y[rows]
            centering = Centering(len(block), True, None if weights is None else weights[rows])
            reduced, mean = centering.reduce(block)
            R = Reflectors.of(reduced, overwrite=True).R if len(reduced) else reduced
            part = cls(len(block), centering.total, mean, R)
            factor = part if factor is None else factor + part
        assert factor is not None
        return factor

    def __add__(self, other: Self) -> Self:
        total, gap = self.total + other.total, other.mean - self.mean
        between = np.sqrt(self.total * other.total / total) * gap
        R = Reflectors.of(np.vstack([self.R, other.R, between])).R
        return type(self)(self.count + other.count, total, self.mean + other.total / total * gap, R)

    def equivalent_rows(self) -> Floats:
        """At most one row more than there are columns, with the same mean and covariance.

        Any affine predictor has the same mean squared error on them. With equal weights that sum
        to `total`, they also give the same fits.
        """
        count = len(self.R) + 1
        centred = Centering(count, intercept=True).expand(self.R)
        return centred * np.sqrt(count / self.total) + self.mean
