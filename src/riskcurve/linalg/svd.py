"""The thin singular value decomposition of a design, by the fastest route that is accurate.

**From the Gram matrix.** The eigenvectors of the smaller of ``X' X`` and ``X X'`` are the singular
vectors of one side, and its eigenvalues are ``s^2``. These have errors of eps times the largest,
so the weak modes are found again from X itself. One step of first-order perturbation theory
removes the strong eigenvectors from them, and a small SVD of X times what is left separates them
from each other (a Rayleigh-Ritz step). The result is accepted if each mode is either clearly
nonzero, or zero by the rank rule of `staircase`.

**Directly.** Otherwise the staircase QR settles the rank, and its factor takes a direct SVD. Where
the columns' lengths differ widely, that is the preconditioned Jacobi method [1]_, whose accuracy
does not depend on their units. A sparse X is first reduced to a triangle, a dense block at a time.

References
----------
.. [1] Z. Drmac and K. Veselic (2008). New fast and accurate Jacobi SVD algorithm, I and II.
   SIAM J. Matrix Anal. Appl. 29(4).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from riskcurve._types import Floats
from riskcurve.linalg.blas import absorb_rows, column_norms, dense_svd, eigh, matmul
from riskcurve.linalg.design import Design, SparseDesign, chunks
from riskcurve.linalg.staircase import RowSpace

# Eigenvalues of a Gram matrix have errors of eps times the largest. Those below this share of it
# are found again from the design itself.
WEAK_EIGENVALUE = 1e-6
# Singular values below this share of the largest cannot be recovered in that way.
_MIN_SINGULAR_VALUE = 3e-7
# A singular value is clearly nonzero if it is this many times the rank rule's tolerance.
_RANK_MARGIN = 1e3
# Eigenvalues below this share of the largest are no more than the Gram matrix's rounding error.
NULL_EIGENVALUE = 1e-13
# Columns whose lengths differ by more than this factor count as being in different units.
_MAX_LENGTH_RATIO = 1e3
# The usual SVD has errors of eps times the largest singular value. In columns of different units,
# Jacobi's method takes over if the least is below this share of it.
_JACOBI_RATIO = 1e-6
# Singular values below this share of the largest put errors into the modes above it, if V is
# derived from U. Only the modes above it are refined, since the others would add new errors.
_REFINED_RATIO = 1e-6
_REFINEMENT_ROUNDS = 2
# With fewer modes than this, all of them cost less than an iteration for the first.
_FEWEST_FOR_LANCZOS = 500


@dataclass(frozen=True)
class Svd:
    """``X = U diag(s) V'`` for a centred, weighted X, without the modes that the rank rule drops.

    One side may be left out, and is then derived through the design, as ``U = X V / s`` or
    ``V = X' U / s``. The long side costs more than all the rest, and is seldom needed.

    Attributes
    ----------
    s
        The singular values, largest first.
    reduced_U, known_V
        The left vectors over the reduced rows, and the right vectors; None if left out.
    low_memory
        If set, `left_rows` works out rows of a tall design's U on every call, and stores none.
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

    @cached_property
    def _to_U(self) -> Floats:
        return np.divide(self.V, self.s, order="C")  # a sparse product reads it by rows

    def left_rows(self, rows: slice) -> Floats:
        """Some rows of U. For a tall design that is sparse or `low_memory`, no others are made."""
        design = self.design
        if self.reduced_U is None and (self.low_memory or isinstance(design, SparseDesign)):
            U = design.predict(design.X[rows], self._to_U)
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
        s = self.s[:, None]
        combined = self._from_left(weights / s)
        for _ in range(_REFINEMENT_ROUNDS if self._needs_refinement else 0):
            misfit = weights - self.project(self.design.times(combined)) / s
            combined += self._from_left(np.where(s > _REFINED_RATIO * s[0], misfit / s, 0))
        return combined

    def _from_left(self, coordinates: Floats) -> Floats:
        assert self.reduced_U is not None
        return self.design.transposed_times(matmul(self.reduced_U, coordinates))

    @cached_property
    def _needs_refinement(self) -> bool:
        """Whether ``X' U / s`` is too rough a V, as for a wide, sparse X with a very long column.

        That column's entry has an error of eps times its length over s, which a prediction
        multiplies by its length again. Iterative refinement of ``X V = U s`` removes the error.
        """
        is_sparse = isinstance(self.design, SparseDesign)
        return is_sparse and self.min_eigenvalue < _REFINED_RATIO**2 * self.max_eigenvalue

    def predictor(self, X: Any, fits: int) -> Callable[[Floats], Floats]:
        """The map from weights on the modes to centred predictions, for about `fits` columns."""
        design = self.design
        is_sparse = isinstance(design, SparseDesign)
        if self.known_V is not None and (is_sparse or fits < len(self.s)):
            return partial(_predict_from_modes, design.without_rows(), X, self.known_V)
        if self.known_V is not None:
            return partial(matmul, design.predict(X, self.known_V))
        assert self.reduced_U is not None
        # A few fits do not repay forming the kernel, and it has lost what refinement restores.
        if fits <= 8 or self._needs_refinement:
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
    values, vectors = eigh(design.gram)
    largest = max(values[-1], design.cancelled)
    n_weak = int(np.searchsorted(values, WEAK_EIGENVALUE * largest, "right"))
    if n_weak == len(values):
        return None
    s = np.sqrt(np.maximum(values, 0))
    least_kept = max(_MIN_SINGULAR_VALUE * np.sqrt(largest), least_clear_value(design))
    if n_weak and _weak_modes_are_null(design, values, vectors, n_weak, largest):
        n_null, s[:n_weak] = n_weak, 0
    else:
        n_null = 0
        if n_weak:
            s[:n_weak] = _refine_weak_modes(design, values, vectors, n_weak)
    # Modes that are too weak to keep may be dropped only if the rank rule confirms each of them.
    n_dropped = int(np.searchsorted(s, least_kept))
    unchecked = vectors[:, n_null:n_dropped]
    if n_dropped == len(s) or not all(
        design.annihilates(unchecked[:, part])
        for part in chunks(n_dropped - n_null, max(design.shape))
    ):
        return None
    return _from_short_side(design, s[n_dropped:], vectors[:, n_dropped:])


def least_clear_value(design: Design) -> float:
    """The least singular value that is clearly nonzero by the rank rule."""
    return _RANK_MARGIN * design.tolerance * float(design.lengths.max())


def leading_modes(design: Design, count: int) -> Svd | None:
    """Only the `count` strongest modes; None if any of them is weak, or is not found."""
    order = len(design.gram)
    values, vectors = linalg.eigh(
        design.gram, subset_by_index=(order - count, order - 1), driver="evr", check_finite=False
    )
    # Among equal eigenvalues, as of balanced levels, LAPACK may return fewer than were asked for.
    if len(values) < count or not values[0] > WEAK_EIGENVALUE * max(values[-1], design.cancelled):
        return None
    return _from_short_side(design, np.sqrt(values), vectors)


def top_eigenvalue(design: Design) -> float:
    """The largest squared singular value, or 1 if there is none, by Lanczos' method."""
    order = min(design.shape)
    if order < _FEWEST_FOR_LANCZOS or not design.squares.any():
        return thin_svd(design).max_eigenvalue
    from scipy.sparse.linalg import LinearOperator, eigsh  # slow to import, and seldom needed

    unit = design.squares.max()  # the iteration's tolerance supposes a value that is not tiny
    operator = LinearOperator((order, order), lambda v: design.gram_times(v[:, None]) / unit)
    start = np.random.default_rng(0).standard_normal(order)
    return float(unit * eigsh(operator, 1, v0=start, tol=1e-8, return_eigenvectors=False)[0])


def _from_short_side(design: Design, s: Floats, vectors: Floats) -> Svd:
    """From rising singular values, and the eigenvectors of the Gram matrix that go with them."""
    s, vectors = s[::-1].copy(), np.asfortranarray(vectors[:, ::-1])
    return Svd(design, s, vectors, None) if design.is_wide else Svd(design, s, None, vectors)


def _weak_modes_are_null(
    design: Design, values: Floats, vectors: Floats, count: int, largest: float
) -> bool:
    """Whether the first `count` modes are plain dependencies, as of one-hot columns.

    If their eigenvalues are rounding error, far below the others, and the columns have like units,
    it is enough to test two random combinations of them. That saves refining each one.
    """
    are_rounding = values[count - 1] < NULL_EIGENVALUE * largest
    has_gap = are_rounding and values[count] > 10 * WEAK_EIGENVALUE * largest
    if not has_gap or design.lengths.max() > _MAX_LENGTH_RATIO * design.lengths.min():
        return False
    mixtures = np.random.default_rng(0).standard_normal((count, 2))
    probes, strong = matmul(vectors[:, :count], mixtures), vectors[:, count:]
    components = _strong_components(design, probes, strong, values[count:])
    return design.annihilates(probes - matmul(strong, components))


def _strong_components(design: Design, weak: Floats, strong: Floats, values: Floats) -> Floats:
    """The components of the weak vectors along the strong eigenvectors, which should be zero.

    To first order they are ``strong' A weak / values``, for the exact Gram matrix A.
    """
    parts = chunks(weak.shape[1], max(design.shape))
    images = np.hstack([design.gram_times(weak[:, part]) for part in parts])
    return matmul(strong.T, images) / values[:, None]


def _refine_weak_modes(design: Design, values: Floats, vectors: Floats, count: int) -> Floats:
    """Correct the first `count` eigenvectors in place, and return their rising singular values."""
    weak, strong = vectors[:, :count], vectors[:, count:]
    components = _strong_components(design, weak, strong, values[count:])
    corrected = weak - matmul(strong, components)
    strong += matmul(weak, components.T)
    images = design.transposed_times(corrected) if design.is_wide else design.times(corrected)
    _, s, rotation = dense_svd(images)
    weak[:] = matmul(corrected, rotation[::-1].T)
    return s[::-1]


def _from_blocks(design: SparseDesign) -> Svd:
    """Decompose the triangular factor of the long side, which is built a block at a time."""
    if not design.is_wide:
        space = RowSpace.of(triangular_factor(design.centred_rows(), design.shape[1]), design)
        _, s, V = _graded_svd(space.matrix)
        return Svd(design, s, None, V[np.argsort(space.order)])
    # The rank comes from columns of unit length, and the modes from columns in the user's units.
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
    V, s, Ut = dense_svd(matrix.T)
    lengths = column_norms(matrix)
    if s[-1] >= _JACOBI_RATIO * s[0]:
        return Ut.T, s, V
    if lengths.max() < _MAX_LENGTH_RATIO * lengths[lengths > 0].min():
        return Ut.T, s, V
    # Jacobi's method, pivoted both ways, finds small singular values to full relative accuracy.
    s, V, U, scaling, _, failed = lapack.dgejsv(matrix.T, joba=2, jobr=0, jobt=0, jobp=1)
    if failed:
        raise np.linalg.LinAlgError("The singular value decomposition did not converge.")
    return U, s * (scaling[0] / scaling[1]), V
