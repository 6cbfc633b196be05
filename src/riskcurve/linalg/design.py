"""A design matrix with its intercept and weights taken out.

Multiplying each row by the square root of its weight turns weighted least squares into the
ordinary kind. The intercept's column is then the vector of those roots; call its unit vector u.
An unpenalised intercept fits the part of y along u exactly, so the slopes depend only on the
parts of X and y that are orthogonal to u.

Centring projects u out, but leaves n rows of rank at most n - 1, and so a singular value that is
zero only up to rounding. We apply instead the Householder reflection that takes u to the first
axis, and drop the first row. The n - 1 *reduced rows* that remain have the same Gram matrix as the
centred ones, and their rank can be full. Without an intercept, they are just the weighted rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from riskcurve._memory import require_memory
from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import (
    EPS,
    add_outer,
    column_norms,
    column_squares,
    gram,
    matmul,
    require_order,
)


@dataclass(frozen=True)
class Centering:
    """The map from n weighted rows to the rows that are left when the intercept is fitted.

    Attributes
    ----------
    count
        The number of rows, n.
    intercept
        Whether an intercept is fitted.
    weights
        The positive weight of each row; None if all are one.
    n_represented
        If the rows summarise a taller table (see `row_factor`), the number of its rows.
    """

    count: int
    intercept: bool
    weights: Floats | None = None
    n_represented: int | None = None

    @property
    def n_reduced(self) -> int:
        """The number of reduced rows."""
        return self.count - self.intercept

    @property
    def residual_rows(self) -> int:
        """The same for the whole table, if these rows only summarise it."""
        return self.n_reduced + (self.n_represented or self.count) - self.count

    @cached_property
    def roots(self) -> Floats:
        """The square root of each row's weight."""
        return np.ones(self.count) if self.weights is None else np.sqrt(self.weights)

    @cached_property
    def total(self) -> float:
        """The sum of the weights."""
        return float(self.count if self.weights is None else self.weights.sum())

    @property
    def n_copies(self) -> float:
        """The number of rows, if a weight stands for copies of the lightest, up to ten on average.

        It is the same for whole weights as for repeated rows, and at any scale of the weights.
        """
        lightest = 1.0 if self.weights is None else float(self.weights.min())
        return min(self.total / lightest, 10.0 * self.count)

    @cached_property
    def direction(self) -> Floats:
        """The intercept's unit vector among the weighted rows; zero if there is none."""
        return self.roots * (self.intercept / np.sqrt(self.total))

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal columns that span what is taken out of the weighted rows."""
        return self.direction[:, None][:, : int(self.intercept)]

    def reduce(self, values: Floats, order: Literal["K", "F"] = "K") -> tuple[Floats, Floats]:
        """The reduced rows of a matrix, and its column means (zero without an intercept)."""
        if not self.intercept:
            weighted = values if self.weights is None else values * self.roots[:, None]
            return weighted, np.zeros(values.shape[1])
        # The reflection ignores a constant, so subtract the first row before anything is rounded.
        # That is exact for columns with a large offset, and makes constant columns exactly zero.
        reduced = np.subtract(values[1:], values[0], order=order)
        ones = np.ones(len(reduced))
        weights = ones if self.weights is None else self.weights[1:]
        offset = matmul(reduced.T, weights[:, None])[:, 0] / self.total
        # With the first row at zero, the reflection subtracts this multiple of the mean.
        add_outer(reduced, ones, -offset / (1 + self.direction[0]))
        if self.weights is not None:
            reduced *= self.roots[1:, None]
        return reduced, values[0] + offset

    def centre(self, values: Floats) -> tuple[Floats, Floats]:
        """The n centred, weighted rows of a matrix, stored by rows, and its column means."""
        # As in `reduce`, the first row goes before anything is rounded.
        first = values[0] * self.intercept
        centred = np.subtract(values, first, order="C")
        shares = np.square(self.roots) * (self.intercept / self.total)
        offset = matmul(centred.T, shares[:, None])[:, 0]
        add_outer(centred, np.ones(self.count), -offset)
        if self.weights is not None:
            centred *= self.roots[:, None]
        return centred, first + offset

    def expand(self, reduced: Floats) -> Floats:
        """Undo the reflection: from n - 1 reduced rows to n centred, weighted ones."""
        if not self.intercept:
            return reduced
        unit = self.direction
        along = matmul(reduced.T, unit[1:, None])[:, 0]
        expanded = np.empty(
            (self.count, reduced.shape[1]), order="F" if reduced.flags.f_contiguous else "C"
        )
        expanded[0], expanded[1:] = 0, reduced
        add_outer(expanded, np.append(1 + unit[0], unit[1:]), -along / (1 + unit[0]))
        return expanded


class Design:
    """The reduced rows of a dense X, with what the rank rule needs to know of X itself.

    Attributes
    ----------
    X
        The matrix as it was given, if it is kept.
    matrix, shape
        The reduced rows, and their shape.
    mean
        The weighted column means of X; zero without an intercept.
    centering
        The map that reduced X, and that reduces the targets.
    """

    def __init__(self, matrix: Floats, mean: Floats, centering: Centering, X: Any = None) -> None:
        self.X = X
        self.matrix = matrix
        self.mean = mean
        self.centering = centering
        self.shape = (centering.n_reduced, len(mean))

    @staticmethod
    def of(
        X: Any, intercept: bool, weights: Floats | None = None, n_represented: int | None = None
    ) -> "Design":
        """Reduce a finite float64 matrix, dense or sparse, whose weights are all positive."""
        if hasattr(X, "design"):  # a matrix on a device makes its own
            return X.design(intercept, weights)
        centering = Centering(X.shape[0], intercept, weights, n_represented)
        if sparse.issparse(X):
            # SciPy sorts and merges entries in place, which would change the caller's matrix.
            X = sparse.csr_array(X)
            return SparseDesign(X if X.has_canonical_format else X.copy(), centering)
        require_memory({"the rows or the columns of X": X.size})
        return Design(*centering.reduce(X), centering, X)

    @property
    def has_rows(self) -> bool:
        """Whether X is at hand. A kernel's features are never made."""
        return self.X is not None

    @property
    def is_wide(self) -> bool:
        """Whether the Gram matrix of the rows is the smaller one."""
        return self.shape[0] <= self.shape[1]

    @property
    def tolerance(self) -> float:
        """The size below which a combination of unit-length columns counts as zero."""
        return EPS * max(self.centering.n_represented or self.centering.count, self.shape[1])

    @cached_property
    def squares(self) -> Floats:
        """The squared length of each column after centring."""
        return column_squares(self.matrix)

    @cached_property
    def lengths(self) -> Floats:
        """The length of each column before centring, which sets the size of its rounding errors."""
        lengths = self.checked_lengths()
        return np.where(lengths > 0, lengths, lengths.max(initial=0) or 1.0)

    def checked_lengths(self) -> Floats:
        """The length of each column before centring, or an error if X cannot be squared."""
        lengths = np.hypot(np.sqrt(self.squares), np.sqrt(self.centering.total) * self.mean)
        if not np.isfinite(lengths).all():
            raise ValueError("X holds values whose squares overflow: rescale it to below 1e150.")
        if lengths.max(initial=0) < 1e-150 and not self._is_zero():
            raise ValueError(
                "X holds only values whose squares vanish: rescale it to above 1e-150."
            )
        return lengths

    def _is_zero(self) -> bool:
        return not self.matrix.any()

    @property
    def cancelled(self) -> float:
        """The norm of what centring subtracts from the Gram matrix after it is formed.

        The Gram matrix has errors of eps times this. It is zero for a dense X, centred beforehand.
        """
        return 0.0

    @cached_property
    def gram(self) -> Floats:
        """The smaller Gram matrix; only its lower triangle is to be read, and none changed."""
        order = min(self.shape)
        require_order(order)
        require_memory({"the rows or the columns of X, whichever are fewer": 5 * order**2})
        return self._gram()

    def _gram(self) -> Floats:
        products = gram(self.matrix.T if self.is_wide else self.matrix)
        if not self.is_wide:
            self.squares = products.diagonal().copy()  # saves a pass over the rows
        return products

    def row_products(self, columns: Ints) -> Floats:
        """The inner products of the reduced rows, over some of the columns."""
        lower = gram(self.matrix[:, columns].T)
        return lower + np.tril(lower, -1).T

    def without_rows(self) -> "Design":
        """A design that can still centre other rows, but keeps no dense matrix alive."""
        return Design(np.empty((0, self.shape[1])), self.mean, self.centering)

    def times(self, coefficients: Floats) -> Floats:
        """The reduced rows times a matrix."""
        return matmul(self.matrix, coefficients)

    def transposed_times(self, vectors: Floats) -> Floats:
        """The transpose of the reduced rows times a matrix."""
        return matmul(self.matrix.T, vectors)

    def gram_times(self, vectors: Floats) -> Floats:
        """`gram` times a matrix, as two products with the rows, which lose fewer digits."""
        if self.is_wide:
            return self.times(self.transposed_times(vectors))
        return self.transposed_times(self.times(vectors))

    def annihilates(self, vectors: Floats) -> bool:
        """Whether the rank rule counts all these as null vectors, of the shorter side."""
        lengths = self.lengths[:, None]
        if self.is_wide:
            sizes = column_norms(self.transposed_times(vectors) / lengths) / column_norms(vectors)
        else:
            sizes = column_norms(self.times(vectors)) / column_norms(vectors * lengths)
        return bool(np.all(sizes <= self.tolerance))

    def predict(self, X: Any, coefficients: Floats) -> Floats:
        """Other rows, centred as these were, times a matrix."""
        if not self.centering.intercept:
            return matmul(X, coefficients)
        products = np.empty((len(X), coefficients.shape[1]), order="F")
        for rows in chunks(*X.shape, cells=2**17, least=max(coefficients.shape[1], 8)):
            products[rows] = matmul(X[rows] - self.mean, coefficients)
        return products

    def kernel(self, X: Any) -> Floats:
        """The inner products of other rows, centred as these were, with the reduced rows."""
        return self.predict(X, self.matrix.T)


class SparseDesign(Design):
    """The same for a sparse X. Its reduced rows would be dense, so its products are centred."""

    def __init__(self, X: Any, centering: Centering) -> None:
        self.X = X
        self.centering = centering
        self.mean = X.T @ (centering.roots**2 * (centering.intercept / centering.total))
        self.shape = (centering.n_reduced, X.shape[1])

    @cached_property
    def squares(self) -> Floats:
        raw = self.X.power(2).T @ self.centering.roots**2
        taken_out = self.X.T @ (self.centering.basis * self.centering.roots[:, None])
        return np.maximum(raw - column_squares(taken_out.T), 0)

    def _is_zero(self) -> bool:
        return not self.X.data.any()

    @property
    def cancelled(self) -> float:
        return self.centering.total * float(self.mean @ self.mean)

    def _gram(self) -> Floats:
        if self.is_wide:
            return self.centering.reduce(self.kernel(self.X))[0]
        weighted = sparse.diags_array(self.centering.roots) @ self.X
        taken_out = weighted.T @ self.centering.basis
        return (weighted.T @ weighted).toarray() - matmul(taken_out, taken_out.T)

    def row_products(self, columns: Ints) -> Floats:
        return self.centering.reduce(
            SparseDesign(self.X[:, columns], self.centering).kernel(self.X[:, columns])
        )[0]

    def times(self, coefficients: Floats) -> Floats:
        return self.centering.reduce(self.X @ coefficients)[0]

    def transposed_times(self, vectors: Floats) -> Floats:
        return self.X.T @ (self.centering.roots[:, None] * self.centering.expand(vectors))

    def predict(self, X: Any, coefficients: Floats) -> Floats:
        products = X @ coefficients
        add_outer(products, np.ones(len(products)), -matmul(self.mean[None], coefficients)[0])
        return products

    def kernel(self, X: Any) -> Floats:
        products = (self.X @ X.T).toarray() - (self.X @ self.mean)[:, None]
        return self.centering.reduce(products)[0].T

    def without_rows(self) -> Design:
        return self

    def centred_rows(self) -> Iterator[Floats]:
        """The centred, weighted rows, a dense block at a time."""
        for rows in chunks(self.centering.count, self.shape[1], least=self.shape[1]):
            yield (self.X[rows].toarray() - self.mean) * self.centering.roots[rows, None]

    def reduced_columns(self, order: Ints, divisors: Floats) -> Iterator[Floats]:
        """The rescaled columns in the given order, a dense block at a time, each as a row."""
        by_column = self.X.tocsc()
        for part in chunks(len(order), self.shape[0], least=self.shape[0]):
            columns = order[part]
            yield self.centering.reduce(by_column[:, columns].toarray() / divisors[columns])[0].T


def leading_designs(
    X: Floats, sizes: Ints, intercept: bool, weights: Floats | None
) -> Iterator[Design]:
    """The design of the first d columns for each of the rising `sizes`, at the cost of the last.

    While they are tall, each Gram matrix is a corner of the next. From then on, each is the last
    one plus that of the new columns.
    """
    require_memory({"the rows or the columns of X": X.size})
    centering = Centering(len(X), intercept, weights)
    matrix, mean = centering.reduce(X, order="F")
    matrix = np.asfortranarray(matrix)  # so that its first columns are contiguous

    def first(d: int) -> Design:
        return Design(matrix[:, :d], mean[:d], centering, X[:, :d])

    tall, wide = (part.tolist() for part in np.split(sizes, [sizes.searchsorted(len(matrix))]))
    of_columns = first(tall[-1]).gram if tall else np.zeros((0, 0))
    for design in map(first, tall):
        d = design.shape[1]
        design.gram, design.squares = of_columns[:d, :d], of_columns.diagonal()[:d]
        yield design
    last = None
    for design in map(first, wide):
        if last is not None and len(matrix):
            design.gram = last.gram + gram(design.matrix[:, last.shape[1] :].T)
        yield (last := design)


def chunks(count: int, cells_each: int, *, cells: int = 2**19, least: int = 1) -> Iterator[slice]:
    """Slices over `count` items that keep a temporary array near `cells` numbers.

    Each item takes `cells_each` numbers. All slices but the last have at least `least` items.
    """
    step = max(cells // max(cells_each, 1), least, 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
