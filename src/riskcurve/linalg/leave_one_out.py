"""Exact leave-one-out residuals and GCV of ridge, at any penalties down to zero.

The objective is ``|y - X b|^2 + alpha |b|^2`` on the reduced rows of `design`. With
``G = (X X' + alpha I)^-1``, the residual of row i from a refit without it is ``(G y)_i / G_ii``
[1]_. Let ``X = U diag(s) V'``, and let P project on the complement of U's columns. Then::

    G = U diag(1 / (s^2 + alpha)) U' + P / alpha

``P y`` is the residual of least squares, and ``P_ii`` is one minus the leverage of row i.
Generalised cross-validation (GCV) replaces each ``G_ii`` by their mean [2]_.

As alpha goes to zero, the second term dominates, except in a row of leverage one, where it
vanishes. Both limits come out of the one formula, provided that such a row of P is exactly zero.
So a small ``P_ii`` is computed as the squared length of ``P e_i``, never by subtraction.

Small singular values magnify the errors of the SVD in such a row: they tilt P, so that the
leverage seems to be below one, and they divide entries of U that may be mere rounding error.
Where either could matter, the row is checked by iterative refinement of ``X c = e_i`` against X
as it was given. Well-conditioned designs have no such rows.

If that finds a leverage of one, the row's part of P has strayed from the modes that fit ``e_i``,
whose singular values are about ``1 / |c|``. It is therefore divided by ``1 / |c|^2 + alpha``, not
by alpha. Setting it to zero would serve at a penalty of zero, but would spoil the larger ones.

References
----------
.. [1] R. Rifkin and R. Lippert (2007). Notes on regularized least squares. MIT-CSAIL-TR-2007-025.
.. [2] G. Golub, M. Heath and G. Wahba (1979). Generalized cross-validation as a method for
   choosing a good ridge parameter. Technometrics 21(2).
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from riskcurve._types import Floats, Ints, Rows
from riskcurve.linalg.blas import (
    EPS,
    Reflectors,
    column_norms,
    column_squares,
    dense,
    leading_bits,
    matmul,
)
from riskcurve.linalg.design import Design, chunks
from riskcurve.linalg.staircase import MAX_DROPPED_RESIDUAL
from riskcurve.linalg.svd import Svd

# Below this, one minus a leverage has lost digits to cancellation, and is found by projection.
CANCELLATION_LIMIT = 0.02
# A row has no held-out residual if its leverage from unpenalised columns is within this of one.
_LEAST_TESTABLE = 1e-10
# A P_ii above this is never taken for rounding error without a check by refinement.
_MAX_UNCHECKED_COMPLEMENT = 1e-19
# A row is refined if rounding in U may change its row of G by more than this share.
_MAX_RELATIVE_ERROR = 1e-8
# Each round multiplies the error by about eps times the condition number. Where U is derived from
# X V / s, it starts with an error of that size too, which takes the third round.
_REFINEMENT_ROUNDS = 3
# A row of U may change by this many times its rounding error, which bounds the harm that a
# correction can do at a large penalty.
_MAX_CORRECTION = 1e5
# A penalty of zero is raised to this share of the least eigenvalue. That avoids 0 / 0, and is
# small enough for any P_ii that is not rounding error to dominate its row.
_LEAST_PENALTY = 1e-40


class RidgeLeaveOneOut:
    """Held-out residuals of ridge on one design, for targets `y` with a column each.

    If `generalized`, each row's leverage is replaced by the mean leverage, which gives GCV.

    Attributes
    ----------
    coordinates
        ``U' y``.
    residual_dof
        The residual degrees of freedom of least squares, which is the rank of P.
    is_testable
        False for a row that unpenalised columns fit by themselves, as if it were the only one of
        its level. Without it their coefficients are unknown, so it has no held-out residual.
    complement, ols_residuals
        The diagonal of P, and ``P y``.
    refined_rows, refined_U
        The rows that iterative refinement has checked, and their corrected rows of U.
    refined_shifts
        What is added to alpha in their part of P: ``1 / |c|^2`` at leverage one, and else zero.
    """

    def __init__(self, svd: Svd, y: Floats, *, generalized: bool = False) -> None:
        self.svd, self.generalized = svd, generalized
        self.centering = centering = svd.design.centering
        reduced = centering.reduce(y)[0]
        self.coordinates = svd.project(reduced)
        self.residual_dof = centering.n_reduced - len(svd.s)
        self._taken_out = column_squares(centering.basis.T)
        self.is_testable = np.ones(centering.count, bool)
        if centering.n_reduced < centering.count - centering.intercept and not generalized:
            self.is_testable = self._taken_out < 1 - _LEAST_TESTABLE
        self.complement = np.zeros(centering.count)
        self.ols_residuals = np.zeros(y.shape)
        if self.residual_dof:
            self._find_complement(self._project_out(svd.remainder(reduced, self.coordinates)))
            # Rounding tilts P by up to the rank tolerance times the condition number.
            design = svd.design
            tilt = design.tolerance * design.lengths.max() / svd.s[-1] if len(svd.s) else 1.0
            has_leverage_one = self.complement < min(tilt**2, _MAX_UNCHECKED_COMPLEMENT)
            self.complement[has_leverage_one] = self.ols_residuals[has_leverage_one] = 0

        self.refined_rows = self._rows_to_refine()
        self.refined_U = np.empty((len(self.refined_rows), len(svd.s)))
        self.refined_shifts = np.empty(len(self.refined_rows))
        for part in chunks(len(self.refined_rows), max(svd.design.shape)):
            self.refined_U[part], self.refined_shifts[part] = self._refine(self.refined_rows[part])

    def residuals(self, alphas: Floats) -> Iterator[tuple[Rows, slice, Floats]]:
        """Blocks of residuals in y's units, by row, penalty and target.

        `alphas` has a row for each penalty and one column, or a column for each target. Each
        block comes with its rows and its penalties.
        """
        rank, n_targets = self.coordinates.shape
        for part in chunks(len(alphas), rank * n_targets, cells=2**21):
            alpha, on_modes = self._eigenvalues(alphas[part])
            weights = (on_modes * self.coordinates[:, None]).reshape(rank, len(alpha) * n_targets)
            for rows in chunks(self.centering.count, max(rank, weights.shape[1]), least=256):
                U, shifts = self._left_rows_and_shifts(rows)
                on_complement, diagonal = self._row_factors(U, shifts, rows, alpha, on_modes)
                residuals = matmul(weights.T, U.T).T.reshape(len(U), len(alpha), n_targets)
                if self.residual_dof:
                    residuals += self.ols_residuals[rows, None] * on_complement
                residuals /= diagonal
                if (is_testable := self.is_testable[rows]).all():
                    yield rows, part, residuals
                else:
                    yield rows.start + np.flatnonzero(is_testable), part, residuals[is_testable]

    def factored(
        self, rows: Ints
    ) -> tuple[Floats, Callable[[Floats], tuple[Floats, Floats, Floats]]]:
        """The residuals of some rows for any targets, as ``a * (U diag(f) U'y) + b * P y``.

        Returns those rows of U, and the map from penalties to f, a and b, with a column for each.
        """
        everything = slice(0, self.centering.count)
        U, shifts = self._left_rows_and_shifts(everything)

        def factors(alphas: Floats) -> tuple[Floats, Floats, Floats]:
            alpha, on_modes = self._eigenvalues(alphas[:, None])
            on_complement, diagonal = self._row_factors(U, shifts, everything, alpha, on_modes)
            of_residuals = (self.complement > 0)[:, None, None] * on_complement / diagonal
            return on_modes[..., 0], 1 / diagonal[rows, :, 0], of_residuals[rows, :, 0]

        return U[rows], factors

    @property
    def rows_of_high_leverage(self) -> Ints:
        """The rows whose part of ``P y`` loses digits to cancellation, and is not plainly zero."""
        return np.flatnonzero((self.complement > 0) & (self.complement < CANCELLATION_LIMIT))

    def rows_of_P(self, rows: Ints) -> Floats:
        """Some rows of P, accurate even if they are short."""
        return self.centering.expand(self._columns_of_P(rows)).T

    def _columns_of_P(self, rows: Ints) -> Floats:
        return self._project_out(
            self._project_out(self.centering.reduce(self._indicators(rows))[0])
        )

    def _eigenvalues(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The penalties, kept above zero, and the eigenvalues of G on the modes.

        All of G is scaled by the least eigenvalue plus alpha, which cancels and prevents overflow.
        """
        least = self.svd.min_eigenvalue
        alpha = np.maximum(alphas, _LEAST_PENALTY * least)
        return alpha, (least + alpha) / (np.square(self.svd.s)[:, None, None] + alpha)

    def _row_factors(
        self, U: Floats, shifts: Floats | float, rows: slice, alpha: Floats, on_modes: Floats
    ) -> tuple[Floats, Floats]:
        """For some rows, the eigenvalue of G on the complement, and what ``G y`` is divided by."""
        scale = self.svd.min_eigenvalue + alpha
        on_complement = scale / (shifts + alpha)
        if self.generalized:
            return on_complement, self._mean_diagonal(rows, on_modes, scale / alpha)
        diagonal = self._diagonal(U, rows, on_modes, on_complement)
        diagonal[~self.is_testable[rows]] = 1
        return on_complement, diagonal

    def _diagonal(self, U: Floats, rows: slice, on_modes: Floats, on_complement: Floats) -> Floats:
        """G_ii for some rows, times the root of their weights, which restores the units of y."""
        rank, n_alphas, n_columns = on_modes.shape
        flat = on_modes.reshape(rank, n_alphas * n_columns)
        diagonal = matmul(flat.T, np.square(U).T).T.reshape(len(U), n_alphas, n_columns)
        if self.residual_dof:
            diagonal += self.complement[rows, None, None] * on_complement
        if self.centering.weights is not None:
            diagonal *= self.centering.roots[rows, None, None]
        return diagonal

    def _mean_diagonal(self, rows: slice, on_modes: Floats, on_complement: Floats) -> Floats:
        """The same for GCV, with the trace of G over the number of samples in place of G_ii."""
        n_samples = self.centering.n_represented or self.centering.count
        residual_dof = self.residual_dof + n_samples - self.centering.count
        trace = on_modes.sum(axis=0) + residual_dof * on_complement
        return trace / n_samples * self.centering.roots[rows, None, None]

    def _left_rows_and_shifts(self, rows: slice) -> tuple[Floats, Floats | float]:
        """Some rows of U, with the refined ones in place of the SVD's, and their shifts."""
        U = self.svd.left_rows(rows)
        inside = (rows.start <= self.refined_rows) & (self.refined_rows < rows.stop)
        if not inside.any():
            return U, 0.0
        places = self.refined_rows[inside] - rows.start
        U, shifts = U.copy(), np.zeros(len(U))
        U[places], shifts[places] = self.refined_U[inside], self.refined_shifts[inside]
        return U, shifts[:, None, None]

    def _project_out(self, reduced: Floats) -> Floats:
        """P times vectors over the reduced rows. A second pass removes the first one's rounding."""
        return self.svd.remainder(reduced, self.svd.project(reduced))

    def _find_complement(self, reduced_residuals: Floats) -> None:
        """Set `complement` and `ols_residuals`, without cancellation in rows of high leverage."""
        centering, svd = self.centering, self.svd
        self.ols_residuals = np.array(centering.expand(reduced_residuals))
        for rows in chunks(centering.count, len(svd.s), least=256):
            leverage = self._taken_out[rows] + column_squares(svd.left_rows(rows).T)
            self.complement[rows] = 1 - leverage
        high_leverage = np.flatnonzero(self.complement < CANCELLATION_LIMIT)
        if len(high_leverage) > self.residual_dof:
            # A basis of the whole complement takes fewer projections than one for each such row.
            shape = (centering.n_reduced, self.residual_dof)
            draws = self._project_out(np.random.default_rng(0).standard_normal(shape))
            basis = self._project_out(Reflectors.of(draws).basis())
            expanded = centering.expand(basis)
            self.complement = column_squares(expanded.T)
            self.ols_residuals = matmul(expanded, matmul(basis.T, reduced_residuals))
            return
        for part in chunks(len(high_leverage), centering.count):
            chosen = high_leverage[part]
            columns_of_P = self._columns_of_P(chosen)
            self.complement[chosen] = column_squares(columns_of_P)
            self.ols_residuals[chosen] = matmul(columns_of_P.T, reduced_residuals)

    def _indicators(self, rows: Ints) -> Floats:
        """A column for each of `rows`, which is that row's unit vector once it is weighted."""
        return (np.arange(self.centering.count)[:, None] == rows) / self.centering.roots[rows]

    def _rows_to_refine(self) -> Ints:
        """The rows that may have leverage one, and that the errors of the SVD may have spoilt."""
        svd, design, s = self.svd, self.svd.design, self.svd.s
        if not len(s) or not design.has_rows:
            return np.zeros(0, np.intp)
        # The SVD is that of a nearby matrix. P is tilted by their distance over the least s.
        distance = max(MAX_DROPPED_RESIDUAL, design.tolerance) * design.lengths.max()
        may_be_one = self.complement < min((distance / s[-1]) ** 2, CANCELLATION_LIMIT)
        in_doubt = may_be_one & (self.complement > 0)

        # At a penalty of zero, a row of G has the length of U_i / s^2. That is dominated by the
        # error in the last entry of U_i, if the row has next to no part in the weakest modes.
        least_length = _error_in_U(svd) / _MAX_RELATIVE_ERROR
        inverse_squares = np.square(s[-1] / s)
        if inverse_squares[0] < least_length:
            for rows in chunks(self.centering.count, len(s), least=256):
                if may_be_one[rows].any():
                    lengths = column_norms((svd.left_rows(rows) * inverse_squares).T)
                    in_doubt[rows] |= may_be_one[rows] & (lengths < least_length)
        return np.flatnonzero(in_doubt & self.is_testable)

    def _refine(self, rows: Ints) -> tuple[Floats, Floats]:
        """Corrected rows of U, and the shift of each row.

        Least squares of ``e_i`` on X has the coefficients ``c = V U_i / s``. The part of the
        residual ``e_i - X c`` along U is the error in ``U_i``, and the rest is ``P e_i``. That
        residual is small, so the errors of the SVD hardly affect how it is split.
        """
        svd, design, s = self.svd, self.svd.design, self.svd.s[:, None]
        indicators = self._indicators(rows)
        given = np.vstack([svd.left_rows(slice(row, row + 1)) for row in rows]).T
        refined = given
        for _ in range(_REFINEMENT_ROUNDS):
            coefficients = svd.combine(refined / s)
            misfit = _accurate_residuals(design, indicators, coefficients)
            correction = svd.project(misfit)
            # Rounding c puts an error of eps s |c| in the correction, so strong modes go without.
            refined = refined + np.where(s * column_norms(coefficients) < 1, correction, 0)

        # The rank rule: the leverage is one if e_i counts as dependent on the columns of X.
        complement = column_squares(self._project_out(svd.remainder(misfit, correction)))
        rounding = column_squares(design.tolerance * design.lengths[:, None] * coefficients)
        shifts = np.where(complement < rounding, 1 / column_squares(coefficients), 0)

        # A large change comes of singular values at the rank tolerance. It would leave the row out
        # of step with P and with U' y, which do not change.
        is_small = column_norms(refined - given) < _MAX_CORRECTION * _error_in_U(svd)
        return np.where(is_small, refined, given).T, shifts


def _error_in_U(svd: Svd) -> float:
    """The rounding error in an entry of U, which is larger if U is derived as ``X V / s``."""
    return EPS if svd.reduced_U is not None else EPS * svd.s[0] / svd.s[-1]


def _accurate_residuals(design: Design, targets: Floats, coefficients: Floats) -> Floats:
    """The reduced rows of ``targets - X @ coefficients``, with about six extra digits.

    X is taken as it was given, because centring rounds it. Both factors are split into a head and
    a tail as `leading_bits` describes, after scaling X's columns to a common size by powers of two.
    """
    X, is_sparse = design.X, sparse.issparse(design.X)
    largest = dense(abs(X).max(axis=0)).ravel()
    scales = np.ldexp(1.0, np.frexp(largest)[1])
    bits = (51 - X.shape[1].bit_length()) // 2
    head = leading_bits(coefficients * scales[:, None], bits) / scales[:, None]
    if is_sparse:
        X_head, grid = X.copy(), np.ldexp(scales, -bits)[X.indices]
        X_head.data = np.round(X.data / grid) * grid
        exact, small = X_head @ head, (X - X_head) @ head + X @ (coefficients - head)
    else:
        X_head = leading_bits(X, bits)
        exact = matmul(X_head, head)
        small = matmul(X - X_head, head) + matmul(X, coefficients - head)
    if design.centering.intercept:
        # The intercept absorbs a constant, which must go before the small terms are added to it.
        targets, exact = targets - targets[0], exact - exact[0]
    return design.centering.reduce((targets - exact) - small)[0]
