"""Continue a nested path by updating an explicit inverse, once that is safe.

With ``K = B B'`` and ``H = left B' K^-1``, a block X of dependent columns has the innovations
``E = left_X - H X``, whose covariance is ``G = I + X' K^-1 X``. Cholesky's factor of G takes them
in order, which gives every size in the block. This is all plain matrix products, which run faster
than orthogonal updates, but its errors grow with the condition number of K.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from scipy.linalg import blas, lapack

from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import column_squares, matmul, solve_upper
from riskcurve.linalg.pieces import Columns, Increments, Piece


def least_eigenvalue(R: Floats) -> float:
    """An estimate, from above, of the least eigenvalue of ``R' R``."""
    vector, growth = np.cos(np.arange(len(R)) ** 2.0), np.inf
    for _ in range(3):
        vector = blas.dtrsv(R, blas.dtrsv(R, vector / blas.dnrm2(vector), trans=True))
        growth = blas.dnrm2(vector)
        if not growth < np.inf:
            return 0.0
    return 1 / growth


def updates(
    B: Floats, left: Columns, right: Floats, sizes: Ints, R: Floats, H: Floats, done: int
) -> Iterator[Piece]:
    """The pieces for `sizes`, from R and H after `done` columns. H is overwritten."""
    rank = len(R)
    spread, inverse = _Spread(R, right), lapack.dpotri(R)[0]
    B, H, right = B[::-1], np.asfortranarray(H[:, ::-1]), right[::-1].copy()  # in R's order
    product = matmul(H, right)
    width = min(max(rank // 8, 72), 128)
    for start in range(done, sizes[-1], width):
        run = slice(start, min(start + width, sizes[-1]))
        X = np.asfortranarray(B[:, run])
        gains = blas.dsymm(1.0, inverse, X)
        covariance = blas.dgemm(1.0, X, gains, 1.0, np.eye(X.shape[1]), trans_a=True)
        whitener = lapack.dtrtri(lapack.dpotrf(covariance, overwrite_a=True)[0], overwrite_c=True)[
            0
        ]
        gains = blas.dtrmm(1.0, whitener, gains, side=True, overwrite_b=True)
        innovations = blas.dgemm(-1.0, H, X, 1.0, left(run))
        innovations = blas.dtrmm(1.0, whitener, innovations, side=True, overwrite_b=True)

        inside = sizes[slice(*sizes.searchsorted((start, run.stop), "right"))]
        counts, weights = inside - start, matmul(right.T, gains).T
        spread.advance(weights)
        yield Piece(
            inside,
            np.full(len(inside), rank),
            Increments(counts, product, innovations, weights),
            innovations,
            counts,
            partial(_row_norms, Increments(counts, H, innovations, gains.T)),
            partial(spread.at, counts),
        )
        if run.stop < sizes[-1]:
            product = product + matmul(innovations, weights)
            blas.dsyrk(-1.0, gains, 1.0, inverse, overwrite_c=True)
            blas.dgemm(1.0, innovations, gains, 1.0, H, trans_b=True, overwrite_c=True)


def _row_norms(increments: Increments, rows: slice) -> Floats:
    return increments.rows(rows).squared_norms()


class _Spread:
    """``trace(right' K^-1 right)``, whose costly starting value is found only if it is wanted."""

    def __init__(self, R: Floats, right: Floats) -> None:
        self.start = cache(lambda: np.square(solve_upper(R, right[::-1], transposed=True)).sum())
        self.fallen = np.zeros(1)

    def advance(self, weights: Floats) -> None:
        self.fallen = self.fallen[-1] + np.cumsum(column_squares(weights.T))

    def at(self, counts: Ints) -> Floats:
        return self.start() - self.fallen[counts - 1]
