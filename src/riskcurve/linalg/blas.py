"""Matrix products and factorisations on SciPy's BLAS alone.

NumPy and SciPy each bring a thread pool, and a loop that alternates between them is slower on
two threads than on one. So hot paths multiply with `matmul` from here, not with ``@``.

BLAS reads matrices by columns. A matrix that is stored by rows is handed over as its transpose,
with a flag that says so, which avoids a copy.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, lapack

from riskcurve._memory import TooLarge
from riskcurve._types import Floats

EPS = float(np.finfo(float).eps)
# The workspace of an eigendecomposition is twice the square of the order, counted in 32 bits.
_MAX_ORDER = 32_766
# From this many numbers in a slice, a loop over the slices is several times faster than cumsum.
_MIN_SIZE_TO_LOOP = 128


def _column_major(a: Floats) -> tuple[Floats, bool]:
    """`a` or its transpose, whichever BLAS reads without a copy, and whether it was transposed."""
    return (a, False) if abs(a.strides[0]) <= abs(a.strides[1]) else (a.T, True)


def dense(a: Any) -> Floats:
    """A sparse matrix as an array, and any other as it is."""
    return a.toarray() if sparse.issparse(a) else a


def matmul(a: Any, b: Floats) -> Floats:
    """``a @ b`` for matrices, stored by columns. The first may be sparse."""
    if sparse.issparse(a):
        return np.asfortranarray(a @ b)
    if not (a.size and b.size):
        return np.zeros((len(a), b.shape[1]))
    is_single = a.dtype == b.dtype == np.float32
    left, transpose_left = _column_major(a)
    if b.shape[1] == 1:
        gemv = blas.sgemv if is_single else blas.dgemv
        return gemv(1.0, left, b[:, 0], trans=transpose_left)[:, None]
    right, transpose_right = _column_major(b)
    gemm = blas.sgemm if is_single else blas.dgemm
    return gemm(1.0, left, right, trans_a=transpose_left, trans_b=transpose_right)


def gram(a: Floats) -> Floats:
    """The lower triangle of ``a.T @ a``."""
    stored, is_transpose = _column_major(a)
    syrk = blas.ssyrk if a.dtype == np.float32 else blas.dsyrk
    return syrk(1.0, stored, trans=not is_transpose, lower=True)


def add_outer(a: Floats, column: Floats, row: Floats) -> None:
    """Add the outer product of two vectors to `a`, in place.

    `a` must be a contiguous matrix of floats, or BLAS would update a copy of it.
    """
    ger = blas.sger if a.dtype == np.float32 else blas.dger
    if a.size and a.flags.f_contiguous:
        ger(1.0, column, row, a=a, overwrite_a=True)
    elif a.size:
        ger(1.0, row, column, a=a.T, overwrite_a=True)


def times_triangle(L: Floats, b: Floats) -> Floats:
    """``L @ b`` for a lower triangular L, at half the cost of `matmul`."""
    stored, is_transpose = _column_major(b)
    trmm = blas.strmm if b.dtype == np.float32 else blas.dtrmm
    product = trmm(1.0, L, stored, side=is_transpose, lower=True, trans_a=is_transpose)
    return product.T if is_transpose else product


def dense_svd(a: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V' of the thin singular value decomposition."""
    try:
        return linalg.svd(a, full_matrices=False, check_finite=False)
    except linalg.LinAlgError:  # divide and conquer, the fast driver, now and then fails
        return linalg.svd(a, full_matrices=False, check_finite=False, lapack_driver="gesvd")


def eigh(a: Floats) -> tuple[Floats, Floats]:
    """The rising eigenvalues and the eigenvectors of a symmetric matrix, by its lower triangle."""
    if not a.size:
        return np.zeros(0), np.zeros((0, 0))
    require_order(len(a))
    values, vectors, failed = lapack.dsyevd(a, lower=True)
    return linalg.eigh(a, driver="ev", check_finite=False) if failed else (values, vectors)


def require_order(order: int) -> None:
    """Refuse a square matrix that LAPACK cannot decompose, before any time is spent on it."""
    if order > _MAX_ORDER:
        raise TooLarge(
            f"An exact fit decomposes a square matrix of order {order:,}, and the limit is "
            f"{_MAX_ORDER:,}. Reduce the rows or the columns, whichever are fewer."
        )


def solve_upper(R: Floats, b: Floats, *, transposed: bool = False, right: bool = False) -> Floats:
    """Solve ``R x = b``, or ``x R = b`` if `right`, for upper triangular R or its transpose."""
    if not b.size:
        return np.zeros(b.shape)
    stored, is_transpose = _column_major(R)
    return blas.dtrsm(
        1.0, stored, b, side=right, lower=is_transpose, trans_a=transposed != is_transpose
    )


def accumulate(a: Floats, start: Floats) -> None:
    """Replace `a` by `start` plus its running sums along the first axis."""
    if start.size < _MIN_SIZE_TO_LOOP:
        np.cumsum(a, axis=0, out=a)
        a += start
        return
    for entry in a:
        entry += start
        start = entry


def column_squares(a: Floats) -> Floats:
    """The squared length of each column."""
    return np.einsum("ij,ij->j", a, a)


def sum_of_squares(a: Floats) -> float:
    """The sum of the squares of all entries."""
    entries = a.ravel(order="K")
    return blas.ddot(entries, entries) if len(entries) else 0.0


def column_norms(a: Floats) -> Floats:
    """The length of each column."""
    return np.sqrt(column_squares(a))


def leading_bits(values: Floats, bits: int) -> Floats:
    """Each column rounded to a grid that is `bits` binary places below its largest entry.

    The inner product of two such heads of length n has no rounding error if
    ``2 bits + log2(n) <= 53``. The products with the tails are ``2^bits`` times smaller, and so
    are their errors. This is the error-free splitting of Ozaki, Ogita, Oishi and Rump (2012),
    "Error-free transformations of matrix multiplication by using fast routines of matrix
    multiplication and its applications", Numerical Algorithms 59.
    """
    grid = np.ldexp(1.0, np.frexp(np.abs(values).max(axis=0))[1] - bits)
    return np.round(values / grid) * grid


@dataclass(frozen=True)
class Reflectors:
    """A Householder QR factorisation, whose square Q is applied without being formed.

    Each block of reflections is held in the compact WY form ``I - V T V'``, so that applying it
    takes only matrix products (Schreiber and Van Loan 1989, "A storage-efficient WY representation
    for products of Householder transformations", SIAM J. Sci. Stat. Comput. 10).

    Attributes
    ----------
    packed
        R on and above the diagonal, and the Householder vectors V below it.
    blocks
        The triangular matrices T, side by side.
    """

    packed: Floats
    blocks: Floats

    @classmethod
    def of(cls, a: Floats, *, overwrite: bool = False) -> Self:
        """Factorise `a`."""
        size = min(a.shape)
        block = min(size, 64 if size > 256 else 16)  # wide blocks pay only on large matrices
        packed, blocks, _ = lapack.dgeqrt(block, a, overwrite_a=overwrite)
        return cls(packed, blocks)

    def __len__(self) -> int:
        return self.blocks.shape[1]

    @property
    def R(self) -> Floats:
        """The triangular factor."""
        top = self.packed[: len(self)].T
        return np.where(np.tri(*top.shape, dtype=np.bool_), top, 0).T

    def basis(self) -> Floats:
        """The thin Q: orthonormal columns that span those that were factorised."""
        return self.unrotate(np.eye(len(self)))

    def first(self, count: int) -> Self:
        """The factorisation of the first `count` columns."""
        return type(self)(self.packed[:, :count], self.blocks[:count, :count])

    def rotate(self, b: Floats, *, overwrite: bool = False) -> Floats:
        """``Q.T @ b``."""
        return self._apply(b, "T", overwrite)

    def unrotate(self, b: Floats) -> Floats:
        """``Q @ b``, where missing rows of `b` count as zero."""
        padded = np.zeros((len(self.packed), b.shape[1]), order="F")
        padded[: len(b)] = b
        return self._apply(padded, "N", overwrite=True)

    def _apply(self, b: Floats, trans: str, overwrite: bool) -> Floats:
        if not b.size:
            return b
        vectors = self.packed[:, : len(self)]
        return lapack.dgemqrt(vectors, self.blocks, b, trans=trans, overwrite_c=overwrite)[0]


def absorb_rows(R: Floats, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Update a QR factorisation with new rows, without touching the zeros of the triangle `R`.

    Returns the new triangular factor, and V and T of the compact WY form of the update's Q.
    """
    return lapack.dtpqrt(0, min(len(R), 32 if len(R) > 200 else 16), R, rows)[:3]
