"""The matrix that the solver works on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from riskcurve._types import Floats
from riskcurve.linalg.blas import matmul
from riskcurve.linalg.design import chunks

# Below this many entries, single precision would save too little to be worth its rounding.
_ENTRIES_FOR_SINGLE = 20_000
# A block of a product takes about this many multiplications: see `_blocks`.
_SMALL_PRODUCT = 900_000


@dataclass(frozen=True, eq=False)
class Regressors:
    """Columns of about unit length, dense or sparse, and after them any intercept's column of ones.

    Attributes
    ----------
    lengths
        What each column was divided by. With the units gone, single precision cannot overflow.
    """

    matrix: Any
    lengths: Floats
    intercept: bool

    @classmethod
    def of_dense(
        cls, rows_at: Callable[[slice], Floats], n_rows: int, lengths: Floats, *, intercept: bool
    ) -> Self:
        """From a function that gives any block of the rows, and about each column's length."""
        lengths, width = _usable(lengths), len(lengths)
        matrix = np.empty((n_rows, width + intercept))
        matrix[:, width:] = 1
        for rows in chunks(n_rows, width, cells=2**15, least=min(width, 256)):
            np.multiply(rows_at(rows), 1 / lengths, out=matrix[rows, :width])
        return cls(matrix, lengths, intercept)

    @classmethod
    def of_sparse(cls, X: Any, *, intercept: bool) -> Self:
        """From a sparse X, which is not centred."""
        X = sparse.csr_array(X, copy=True)
        lengths = _usable(np.sqrt(X.power(2).sum(axis=0)))
        X.data /= lengths[X.indices]
        ones = sparse.csr_array(np.ones((X.shape[0], int(intercept))))
        return cls(sparse.hstack([X, ones], format="csr"), lengths, intercept)

    @property
    def nonzeros(self) -> int | None:
        """The number of entries, if the matrix is sparse."""
        return self.matrix.nnz if sparse.issparse(self.matrix) else None

    @cached_property
    def for_search(self) -> Self:
        """The same in single precision, which is enough to compare penalties, and twice as fast."""
        is_large = self.matrix.size >= _ENTRIES_FOR_SINGLE
        return replace(self, matrix=self.matrix.astype(np.float32)) if is_large else self

    @cached_property
    def squares(self) -> Any:
        """The square of each entry."""
        return self.matrix.power(2) if sparse.issparse(self.matrix) else np.square(self.matrix)

    def penalties(self, alpha: float) -> Floats:
        """The penalty on each column's coefficient, which is zero for the intercept."""
        penalties = alpha / np.square(self.lengths)
        return np.append(penalties, 0.0) if self.intercept else penalties

    def times(self, coefficients: Floats) -> Floats:
        """The logits, in the precision of the matrix."""
        A = self.matrix
        coefficients = np.ascontiguousarray(coefficients, A.dtype)
        if len(blocks := self._blocks(coefficients.shape[1])) == 1:
            return matmul(A, coefficients)
        logits = np.empty((A.shape[0], coefficients.shape[1]), A.dtype, order="F")
        for rows in blocks:
            logits[rows] = matmul(coefficients.T, A[rows].T).T
        return logits

    def transposed_times(self, by_row: Floats) -> Floats:
        """The transpose of the matrix times another, in double precision."""
        A = self.matrix
        if len(blocks := self._blocks(by_row.shape[1])) == 1:
            return matmul(A.T, by_row).astype(np.float64, copy=False)
        total = np.zeros((A.shape[1], by_row.shape[1]), order="F")
        for rows in blocks:
            total += matmul(A[rows].T, by_row[rows])
        return total

    def _blocks(self, n_logits: int) -> list[slice]:
        """The rows to multiply at once.

        BLAS first copies the factors of a large product. With only a few logits, that copy would
        take most of the time.
        """
        if not 1 < n_logits <= 32 or sparse.issparse(self.matrix):
            return [slice(None)]
        n_rows, width = self.matrix.shape
        return list(chunks(n_rows, width * n_logits, cells=_SMALL_PRODUCT, least=32))

    def in_original_units(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The coefficients of the columns of X, and the intercepts."""
        slopes = coefficients[: len(self.lengths)] / self.lengths[:, None]
        return slopes, coefficients[-1] if self.intercept else np.zeros(slopes.shape[1])


def _usable(lengths: Floats) -> Floats:
    """Lengths to divide by. A vanishing column stays so, or its penalty would overflow."""
    return np.maximum(lengths, 1e-30 * lengths.max(initial=0) or 1.0)
