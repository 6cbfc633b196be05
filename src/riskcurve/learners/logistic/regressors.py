"""The matrix that the solver works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from riskcurve._types import Floats
from riskcurve.linalg.blas import column_norms, matmul

# Below this many entries, single precision would save too little to be worth its rounding.
_ENTRIES_FOR_SINGLE = 20_000


@dataclass(frozen=True, eq=False)
class Regressors:
    """Columns of unit length, dense or sparse, and after them any intercept's column of ones.

    Attributes
    ----------
    lengths
        What each column was divided by. With the units gone, single precision cannot overflow.
    """

    matrix: Any
    lengths: Floats
    intercept: bool

    @classmethod
    def of(cls, X: Any, *, intercept: bool) -> Self:
        """Rescale the columns of X."""
        n_rows, n_columns = X.shape
        if sparse.issparse(X):
            lengths = sparse.linalg.norm(X, axis=0)
        else:
            lengths = column_norms(X)
        # A column that is next to nothing stays small, or its penalty would overflow.
        lengths = np.maximum(lengths, 1e-30 * lengths.max(initial=0) or 1.0)
        if sparse.issparse(X):
            ones = sparse.csr_array(np.ones((n_rows, int(intercept))))
            scaled = sparse.csr_array(X) @ sparse.diags_array(1 / lengths)
            return cls(sparse.hstack([scaled, ones], format="csr"), lengths, intercept)
        matrix = np.empty_like(X, shape=(n_rows, n_columns + intercept))
        np.multiply(X, 1 / lengths, out=matrix[:, :n_columns])
        matrix[:, n_columns:] = 1
        return cls(matrix, lengths, intercept)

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
        return np.append(alpha / np.square(self.lengths), [0.0] * self.intercept)

    def times(self, coefficients: Floats) -> Floats:
        """The logits, in the precision of the matrix."""
        return matmul(self.matrix, coefficients.astype(self.matrix.dtype, copy=False))

    def transposed_times(self, by_row: Floats) -> Floats:
        """The transpose of the matrix times another, in double precision."""
        return matmul(self.matrix.T, by_row).astype(np.float64, copy=False)

    def in_original_units(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The coefficients of the columns of X, and the intercepts."""
        slopes = coefficients[: len(self.lengths)] / self.lengths[:, None]
        return slopes, coefficients[-1] if self.intercept else np.zeros(slopes.shape[1])
