"""The thin singular value decomposition of a design, by the fastest route that is accurate."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from riskcurve._types import Floats
from riskcurve.linalg.blas import absorb_rows, column_norms, matmul
from riskcurve.linalg.design import Design, SparseDesign, chunks
from riskcurve.linalg.row_space import RowSpace

# Eigenvalues of a Gram matrix have errors of eps times the largest. Those below this share of it
# are found again from the design itself.
_BLURRED = 1e-6
# Singular values below this share of the largest are beyond that repair.
_FAINT = 3e-7


@dataclass(frozen=True)
class Svd:
    """``X = U diag(s) V'`` for a centred, weighted X, without the modes that the rank rule drops.

    One side may be left out, and is then reached through the design: the long side costs more
    than the rest of the decomposition, and is seldom needed. With `low_memory`, a tall design's U
    is not stored either, and `left_rows` works its rows out on every call.
    """

    design: Design
    s: Floats
    reduced_U: Floats | None
    known_V: Floats | None
    low_memory: bool = False

    @property
    def max_eigenvalue(self) -> float:
        """The largest squared singular value, or 1 if there is none."""
        return float(self.s[0] ** 2) if len(self.s) else 1.0

    @property
    def min_eigenvalue(self) -> float:
        """The least squared singular value, or 1 if there is none."""
        return float(self.s[-1] ** 2) if len(self.s) else 1.0

    @cached_property
    def U(self) -> Floats:
        """The left vectors, with a row for each row of X."""
        if self.reduced_U is None:
            return self.design.centering.expand(self.design.times(self.V / self.s))
        return self.design.centering.expand(self.reduced_U)

    @cached_property
    def V(self) -> Floats:
        """The right vectors, with a row for each column of X."""
        return self.combine(np.eye(len(self.s))) if self.known_V is None else self.known_V

    def left_rows(self, rows: slice) -> Floats:
        """Some rows of U. For a tall design that is sparse or `low_memory`, no others are made."""
        design = self.design
        if self.reduced_U is None and (self.low_memory or isinstance(design, SparseDesign)):
            U = design.predict(design.X[rows], self.V / self.s)
            return U if design.centering.weights is None else U * design.centering.roots[rows, None]
        return self.U[rows]

    def project(self, reduced: Floats) -> Floats:
        """The coordinates along U of vectors over the reduced rows."""
        if self.reduced_U is None:
            return matmul(self.V.T, self.design.transposed_times(reduced)) / self.s[:, None]
        return matmul(self.reduced_U.T, reduced)

    def remainder(self, reduced: Floats, coordinates: Floats) -> Floats:
        """What is left of vectors over the reduced rows, given their coordinates along U."""
        if self.reduced_U is None:
            return reduced - self.design.times(matmul(self.V, coordinates / self.s[:, None]))
        return reduced - matmul(self.reduced_U, coordinates)

    def combine(self, weights: Floats) -> Floats:
        """``V @ weights``."""
        if self.known_V is not None:
            return matmul(self.known_V, weights)
        assert self.reduced_U is not None
        return self.design.transposed_times(matmul(self.reduced_U, weights / self.s[:, None]))

    def predictor(self, X: Any, fits: int) -> Callable[[Floats], Floats]:
        """The map from weights on the modes to centred predictions, for about `fits` columns."""
        design = self.design
        is_sparse = isinstance(design, SparseDesign)
        if self.known_V is not None and (is_sparse or fits < len(self.s)):
            return partial(_predict_from_modes, design.without_rows(), X, self.known_V)
        if self.known_V is not None:
            return partial(matmul, design.predict(X, self.known_V))
        assert self.reduced_U is not None
        if not is_sparse and fits <= 8:
            return lambda weights: design.predict(X, self.combine(weights))
        return partial(matmul, matmul(design.kernel(X), self.reduced_U) / self.s)


def _predict_from_modes(design: Design, X: Any, V: Floats, weights: Floats) -> Floats:
    return design.predict(X, matmul(V, weights))


def thin_svd(design: Design) -> Svd:
    """Decompose a design."""
    rows, columns = design.shape
    if not (rows and columns):
        return Svd(design, np.zeros(0), np.zeros((rows, 0)), np.zeros((columns, 0)))
    found = from_gram(design)
    if found is not None:
        return found
    if isinstance(design, SparseDesign):
        return _from_blocks(design)
    space = RowSpace.of(design.matrix, design)
    U, s, V = _graded_svd(space.matrix)
    return Svd(design, s, space.vectors(U, rows), V[np.argsort(space.order)])


def from_gram(design: Design) -> Svd | None:
    """Decompose the smaller Gram matrix; None if that leaves any mode unclear."""
    values, vectors, failed = lapack.dsyevd(design.gram, lower=True)
    top, lengths = max(values[-1], design.cancelled), design.lengths
    blurred = int(np.searchsorted(values, _BLURRED * top, "right"))
    if failed or blurred == len(values):
        return None
    s = np.sqrt(np.maximum(values, 0))
    clear = max(_FAINT * np.sqrt(top), 1e3 * design.tolerance * lengths.max())
    checked = blurred if blurred and _are_null(design, values, vectors, blurred, top) else 0
    s[:blurred] = _sharpen(design, values, vectors, blurred) if blurred > checked else 0
    faint = int(np.searchsorted(s, clear))
    unchecked = vectors[:, checked:faint]
    if faint == len(s) or not all(
        _vanish(design, unchecked[:, part]) for part in chunks(faint - checked, max(design.shape))
    ):
        return None
    kept, s = np.asfortranarray(vectors[:, faint:][:, ::-1]), s[faint:][::-1].copy()
    return Svd(design, s, kept, None) if design.is_wide else Svd(design, s, None, kept)


def _vanish(design: Design, vectors: Floats) -> bool:
    """Whether the rank rule counts the design's product with each of these vectors as zero."""
    lengths = design.lengths[:, None]
    if design.is_wide:
        sizes = column_norms(design.transposed_times(vectors) / lengths) / column_norms(vectors)
    else:
        sizes = column_norms(design.times(vectors)) / column_norms(vectors * lengths)
    return bool(np.all(sizes <= design.tolerance))


def _are_null(design: Design, values: Floats, vectors: Floats, count: int, top: float) -> bool:
    """Whether the first `count` modes are plain dependencies, as of one-hot columns.

    Behind a wide gap and in like units, a few random combinations can stand for them all.
    """
    has_gap = values[count - 1] < 1e-13 * top and values[count] > 10 * _BLURRED * top
    if not has_gap or design.lengths.max() > 1e3 * design.lengths.min():
        return False
    mixtures = np.random.default_rng(0).standard_normal((count, 2))
    probes, strong = matmul(vectors[:, :count], mixtures), vectors[:, count:]
    return _vanish(design, probes - matmul(strong, _leak(design, probes, strong, values[count:])))


def _leak(design: Design, weak: Floats, strong: Floats, values: Floats) -> Floats:
    """How much of each strong eigenvector the weak vectors hold by mistake.

    Two products with the design keep the digits that one with its Gram matrix has lost.
    """
    products: list[Callable[[Floats], Floats]] = [design.times, design.transposed_times]
    there, back = reversed(products) if design.is_wide else products
    parts = chunks(weak.shape[1], max(design.shape))
    return matmul(strong.T, np.hstack([back(there(weak[:, p])) for p in parts])) / values[:, None]


def _sharpen(design: Design, values: Floats, vectors: Floats, count: int) -> Floats:
    """Correct the first `count` eigenvectors in place, and return their rising singular values."""
    weak, strong = vectors[:, :count], vectors[:, count:]
    leak = _leak(design, weak, strong, values[count:])
    corrected = weak - matmul(strong, leak)
    strong += matmul(weak, leak.T)
    images = design.transposed_times(corrected) if design.is_wide else design.times(corrected)
    _, s, turn = linalg.svd(images, full_matrices=False, check_finite=False)
    weak[:] = matmul(corrected, turn[::-1].T)
    return s[::-1]


def _from_blocks(design: SparseDesign) -> Svd:
    """Decompose the triangular factor of the long side, which is built a block at a time."""
    if not design.is_wide:
        space = RowSpace.of(triangular_factor(design.centred_rows(), design.shape[1]), design)
        _, s, V = _graded_svd(space.matrix)
        return Svd(design, s, None, V[np.argsort(space.order)])
    order = np.argsort(-design.squares, kind="stable")
    unit, given = (
        triangular_factor(design.reduced_columns(order, divisors), design.shape[0])
        for divisors in (design.lengths, np.ones(len(order)))
    )
    rank = int(np.sum(linalg.svdvals(unit) > design.tolerance))
    U, s, _ = _graded_svd(given.T)
    return Svd(design, s[:rank], U[:, :rank], None)


def triangular_factor(blocks: Iterable[Floats], width: int) -> Floats:
    """The R of a QR factorisation of the blocks, stacked."""
    R = np.zeros((width, width), order="F")
    for block in blocks:
        R = absorb_rows(R, block)[0]
    return R


def _graded_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """U, s and V of a matrix of full row rank, whose columns may have very different lengths."""
    if not len(matrix):
        return np.zeros((0, 0)), np.zeros(0), matrix.T
    V, s, Ut = linalg.svd(matrix.T, full_matrices=False, check_finite=False)
    lengths = column_norms(matrix)
    if s[-1] >= 1e-6 * s[0] or lengths.max() < 1e3 * lengths[lengths > 0].min():
        return Ut.T, s, V
    # Jacobi's method, pivoted both ways, finds small singular values to full relative accuracy.
    s, V, U, scaling, _, failed = lapack.dgejsv(matrix.T, joba=2, jobr=0, jobt=0, jobp=1)
    if failed:
        raise np.linalg.LinAlgError("The singular value decomposition did not converge.")
    return U, s * (scaling[0] / scaling[1]), V
