"""Fill a row's gaps by ridge regression on its other cells.

Notes
-----
A column's mean is a poor fill where columns depend on each other. A model of spectra reads small
differences between neighbouring wavelengths, and one cell set to its mean looks like a huge one.

Take the standardised rows Z to be Gaussian with the precision matrix ``P = (Z'Z + alpha I)^-1``.
The conditional mean of a row's missing cells M then solves ``(P z)_M = 0``, which for one cell is
ridge regression on all other columns. If Z has the singular values s and the right vectors V, and
``W = V diag(s / sqrt(s^2 + alpha))``, then ``alpha P = I - W W'``. So one decomposition serves
every column and every pattern of gaps.

The training rows have gaps too. They start at the means and are filled in rounds, each row from a
model without that row, since with it a wide table would just confirm the fill that it has. By the
Sherman-Morrison formula that only lengthens the row's step ``u``, by the factor
``1 / (1 - h - u' (P z)_M)``, where h is its leverage.

Alpha is chosen on known cells that are hidden and filled in the same way, together with their row's
real gaps. Those must be filled afresh, or their earlier fills would give the hidden cell away. This
is why the choice is made here and not by `tune`, which knows only targets.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from riskcurve._types import Bools, Floats, Ints
from riskcurve.linalg.blas import column_squares, matmul
from riskcurve.linalg.design import Design, chunks
from riskcurve.linalg.svd import Svd, thin_svd
from riskcurve.tables.equal_rows import equal_rows

# With fewer training rows than this, a gap gets its column's mean.
_FEWEST_ROWS = 10
# The least penalty, as a share of the largest eigenvalue. Below it, I - W W' loses its digits.
_LEAST_PENALTY = 1e-12
# Alpha is chosen on this many hidden cells.
_HIDDEN_CELLS = 1000
# They lie in some evenly spaced columns, and in the few that the others predict best.
_SPACED_COLUMNS = 20
_BEST_PREDICTED_COLUMNS = 4
# No fill needs a mean squared error below this share of its column's variance.
_ERROR_FLOOR = 1e-14
# This will do for an exact function of other columns, on which no model puts large weights.
_ERROR_FLOOR_IF_EXACT = 1e-6
# A standardised fill is at most this many times the largest known cell of its column or its row.
_MAX_FILL_RATIO = 1.5
# Another penalty is taken only if it lowers the typical column's error by this share.
_LEAST_GAIN = 0.01
# Nor may it raise the mean error by this share, as when a few fills gain and others go wild.
_MOST_LOSS = 0.4
# A further round is kept unless it raises the typical column's error by this share.
_HARMLESS = 0.05
# Rounds end once the fills' mean squared step is below this share of a fill's variance.
_CONVERGED = 0.5
# They also end if the squared steps are still above this share of those in the round before.
_STALLED = 0.5
_MOST_ROUNDS = 12
# Conjugate gradients end at these shares of the model's noise, for a fill and while learning.
_TOLERANCE = 1e-6
_ROUGH_TOLERANCE = 1e-2
_MOST_ITERATIONS = 60
# From this share of cells missing, dense products are faster than those that skip the others.
_DENSE_FROM = 0.03


def rows_to_learn_from(n_columns: int) -> int:
    """How many training rows the model needs. More would change no fill by much."""
    return max(5000, 10 * n_columns)


@dataclass(frozen=True, eq=False)
class Imputer:
    """The Gaussian model of the rows, in the terms of the module's description.

    Attributes
    ----------
    mean, scale
        What standardises each column. A column that does not vary has an infinite scale.
    loadings
        W, with a row for each column.
    noise
        ``alpha / n``: the variance that the model adds to each standardised cell.
    extremes
        The largest size of a known standardised cell in each numeric column, and 0 for the others.
    """

    mean: Floats
    scale: Floats
    loadings: Floats
    noise: float
    extremes: Floats

    @classmethod
    def fit(cls, X: Floats, mean: Floats, spread: Floats, is_numeric: Bools) -> Self | None:
        """Learn from rows with NaN in their gaps; None if the columns say nothing of each other.

        `spread` is each column's range, and 0 if it does not vary. Only numeric ones have gaps.
        """
        varies = spread > 0
        Z = (X - mean) / np.where(varies, spread, np.inf)  # so that no square overflows
        is_gap = np.isnan(Z)
        Z[is_gap] = 0
        if len(rows := _without_copies(Z)) < len(Z):
            Z, is_gap = Z[rows], is_gap[rows]
        n_known = len(Z) - is_gap.sum(axis=0)
        deviation = np.sqrt(column_squares(Z) / np.maximum(n_known, 1))
        varies &= deviation > 0
        if len(Z) < _FEWEST_ROWS or varies.sum() < 2 or not (varies & is_numeric).any():
            return None
        Z /= np.where(varies, deviation, 1)
        is_gap &= varies
        extremes = np.maximum(Z.max(axis=0), -Z.min(axis=0)) * is_numeric
        scale = np.where(varies, spread * deviation, np.inf)

        svd, gaps = thin_svd(Design.of(Z, intercept=True)), _Gaps.of(is_gap)
        bounds = _bounds(Z, gaps, extremes)
        hidden = _HiddenCells.of(svd, is_gap, np.flatnonzero(varies & is_numeric))
        imputer, alpha, errors_to_beat = None, float(len(Z)), hidden.errors_of_means(Z)
        last_squares = np.inf
        for _ in range(_MOST_ROUNDS):
            alpha, errors = hidden.best_penalty(svd, alpha)
            # The first round must beat the means. A later one is kept unless it does clear harm.
            if not _is_better(errors, errors_to_beat, -_HARMLESS if imputer else _LEAST_GAIN):
                break
            centre = mean + svd.design.mean * np.where(varies, scale, 0)
            imputer = cls(centre, scale, _loadings(svd, alpha), alpha / len(Z), extremes)
            errors_to_beat = errors
            if not len(gaps.rows):
                break
            step, size = _leave_one_out_step(svd, alpha, np.arange(len(Z)), gaps)
            if size < _CONVERGED or step @ step > _STALLED * last_squares:
                break
            last_squares = float(step @ step)
            Z[is_gap] = np.clip(Z[is_gap] + step, -bounds, bounds)
            svd = thin_svd(Design.of(Z, intercept=True))
        return imputer

    def fill(self, X: Floats, is_gap: Bools) -> None:
        """Write the conditional means into the gaps of X. Each row is filled on its own."""
        np.copyto(X, self.mean, where=is_gap)
        is_gap = is_gap & np.isfinite(self.scale)
        incomplete = np.flatnonzero(is_gap.any(axis=1))
        for part in chunks(len(incomplete), X.shape[1], cells=2**21, least=64):
            rows = incomplete[part]
            gaps = _Gaps.of(is_gap[rows])
            Z = (X[rows] - self.mean) / self.scale
            scores = matmul(Z, self.loadings)
            fills = _solve(self.loadings, gaps, gaps.gather(scores, self.loadings), self.noise)
            bounds = _bounds(Z, gaps, self.extremes)
            fills = np.clip(fills, -bounds, bounds)
            X[rows[gaps.rows], gaps.columns] += fills * self.scale[gaps.columns]


@dataclass(frozen=True)
class _Gaps:
    """The missing cells of a matrix, row by row. A vector over them stands for a sparse matrix."""

    rows: Ints
    columns: Ints
    shape: tuple[int, ...]

    @classmethod
    def of(cls, is_gap: Bools) -> Self:
        return cls(*np.divmod(np.flatnonzero(is_gap), is_gap.shape[1]), is_gap.shape)

    def of_rows(self, is_kept: Bools) -> "_Gaps":
        """The gaps of the matrix that has only some of the rows."""
        inside, places = is_kept[self.rows], is_kept.cumsum() - 1
        shape = int(is_kept.sum()), self.shape[1]
        return _Gaps(places[self.rows[inside]], self.columns[inside], shape)

    @property
    def are_dense(self) -> bool:
        return len(self.rows) > _DENSE_FROM * self.shape[0] * self.shape[1]

    def row_sums(self, values: Floats) -> Floats:
        return np.bincount(self.rows, values, self.shape[0]).astype(float, copy=False)

    def times(self, values: Floats, right: Floats) -> Floats:
        """The matrix with these values in the gaps, and zeros elsewhere, times `right`."""
        starts = self.rows.searchsorted(np.arange(self.shape[0] + 1))
        matrix = sparse.csr_array((values, self.columns, starts), shape=self.shape)
        return matmul(matrix.toarray(), right) if self.are_dense else matrix @ right

    def gather(self, left: Floats, right: Floats) -> Floats:
        """The entries of ``left @ right.T`` in the gaps."""
        if self.are_dense:
            return matmul(right, left.T).T[self.rows, self.columns]
        left, entries = np.ascontiguousarray(left), np.empty(len(self.rows))
        for part in chunks(len(entries), left.shape[1], cells=2**15):
            entries[part] = np.einsum("ij,ij->i", left[self.rows[part]], right[self.columns[part]])
        return entries


def _solve(
    W: Floats, gaps: _Gaps, target: Floats, noise: float, tolerance: float = _TOLERANCE
) -> Floats:
    """Solve ``(I - W W')_MM x = target`` for each row's gaps M, by conjugate gradients.

    All rows go at once, each with its own step lengths, and leave when they are done. A row with m
    gaps takes at most about m iterations, and far fewer if they are a small share of its cells.
    """
    diagonal = np.maximum(1 - column_squares(W.T), _LEAST_PENALTY / 2)[gaps.columns]
    solution, open_cells = np.zeros(len(target)), np.arange(len(target))
    residual, direction = target, target / diagonal
    size = gaps.row_sums(residual * direction)
    goal = tolerance * np.minimum(size, noise)
    for _ in range(_MOST_ITERATIONS):
        is_open = size > goal
        if not is_open.any():
            break
        inside = is_open[gaps.rows]
        open_cells, diagonal = open_cells[inside], diagonal[inside]
        residual, direction = residual[inside], direction[inside]
        gaps, size, goal = gaps.of_rows(is_open), size[is_open], goal[is_open]
        image = direction - gaps.gather(gaps.times(direction, W), W)
        curvature = gaps.row_sums(direction * image)
        length = (size / np.where(curvature > 0, curvature, np.inf))[gaps.rows]
        solution[open_cells] += length * direction
        residual = residual - length * image
        earlier, size = size, gaps.row_sums(residual**2 / diagonal) * (curvature > 0)
        direction = residual / diagonal + (size / earlier)[gaps.rows] * direction
    return solution


@dataclass(frozen=True)
class _HiddenCells:
    """Some rows, maybe repeated, in each of which known cells are hidden beside the real gaps."""

    rows: Ints
    gaps: _Gaps
    is_hidden: Bools
    error_floor: Floats
    """The error below which a column gains no more. It is added to every error."""

    @classmethod
    def of(cls, svd: Svd, is_gap: Bools, numeric: Ints) -> Self:
        """Hide cells in some of the `numeric` columns. They are the same for the same table."""
        kept = svd.s**2 / (svd.s**2 + 1e-6 * svd.max_eigenvalue)
        precision = 1 - np.einsum("jk,jk,k->j", svd.V, svd.V, kept)[numeric]
        # Rounded, so that the columns of one exact dependence tie on every machine.
        best_predicted = numeric[
            np.argsort(-precision.round(6), kind="stable")[:_BEST_PREDICTED_COLUMNS]
        ]
        spaced = np.linspace(0, len(numeric) - 1, _SPACED_COLUMNS).astype(int)
        columns = np.union1d(numeric[spaced], best_predicted)

        # In a wide table, a few cells hidden at once do not hinder each other, and that is faster.
        (n, d), rng = is_gap.shape, np.random.default_rng(0)
        per_row = min(max(d // 150, 1), len(columns), 8)
        n_rows = min(_HIDDEN_CELLS, n * len(columns)) // per_row
        if per_row == 1:
            cells = rng.choice(n * len(columns), n_rows, replace=False)
            rows, places = np.divmod(cells[:, None], len(columns))
        else:
            rows = np.resize(rng.permutation(n), (n_rows, 1))
            places = rng.random((n_rows, len(columns))).argsort(axis=1)[:, :per_row]
        is_real = is_gap[rows[:, 0]]
        is_missing = is_real.copy()
        np.put_along_axis(is_missing, columns[places], True, axis=1)
        gaps = _Gaps.of(is_missing)
        is_exact = (column_squares(svd.V.T) < 1 - 1e-6) & (len(svd.s) < n - 1)
        error_floor = np.where(is_exact, _ERROR_FLOOR_IF_EXACT, _ERROR_FLOOR)
        return cls(rows[:, 0], gaps, ~is_real[gaps.rows, gaps.columns], error_floor)

    def errors_of_means(self, Z: Floats) -> Floats:
        """Each column's mean squared error, if its hidden cells get the mean of the other rows."""
        return self._by_column(Z[self.rows[self.gaps.rows], self.gaps.columns] / (1 - 1 / len(Z)))

    def best_penalty(self, svd: Svd, alpha: float) -> tuple[float, Floats]:
        """Move from `alpha` by factors of ten while that helps. Also give each column's error.

        Starting from a strong penalty, this stops at the first minimum, which is the steadiest.
        """

        def errors_at(alpha: float) -> Floats:
            return self._by_column(_leave_one_out_step(svd, alpha, self.rows, self.gaps)[0])

        errors, start, top = errors_at(alpha), alpha, svd.max_eigenvalue
        for factor in 0.1, 10:
            while _LEAST_PENALTY * top <= alpha * factor <= 10 * top:
                if not _is_better(others := errors_at(alpha * factor), errors, _LEAST_GAIN):
                    break
                alpha, errors = alpha * factor, others
            if alpha != start:
                break
        return alpha, errors

    def _by_column(self, errors: Floats) -> Floats:
        columns, places = np.unique(self.gaps.columns[self.is_hidden], return_inverse=True)
        mse = np.bincount(places, np.square(errors[self.is_hidden])) / np.bincount(places)
        return mse + self.error_floor[columns]


def _is_better(errors: Floats, others: Floats, gain: float) -> bool:
    """Whether these errors by column are lower than the others, typically by the share `gain`.

    On a log scale, a dependence that holds to six digits counts for more than a loose one.
    """
    if not len(errors) or errors.sum() > (1 + _MOST_LOSS) * others.sum():
        return False
    return bool(np.log(errors / others).mean() < -gain)


def _bounds(Z: Floats, gaps: _Gaps, extremes: Floats) -> Floats:
    """How large each fill may be. Without it, a row unlike the others could get an absurd one."""
    of_rows = np.abs(Z).max(axis=1, where=extremes > 0, initial=0)
    return _MAX_FILL_RATIO * np.maximum(of_rows[gaps.rows], extremes[gaps.columns])


def _loadings(svd: Svd, alpha: float) -> Floats:
    return np.multiply(svd.V, svd.s / np.sqrt(svd.s**2 + alpha), order="C")


def _leave_one_out_step(svd: Svd, alpha: float, rows: Ints, gaps: _Gaps) -> tuple[Floats, float]:
    """The step to these training rows' fills by a model without each, and the steps' mean size.

    The size is a squared step over the variance of a fill.
    """
    n, s, U, W = len(svd.U), svd.s, svd.U[rows], _loadings(svd, alpha)
    gradient = gaps.gather(U * (alpha / np.sqrt(s**2 + alpha)), W)  # alpha (P z)_M
    step = -_solve(W, gaps, gradient, alpha / n, _ROUGH_TOLERANCE)
    decrease = -gaps.row_sums(step * gradient) / alpha  # in z' P z
    # One less the leverage. What rounding leaves of 1 - 1 would seem large beside a tiny alpha.
    outside = 1 - 1 / n - column_squares(U.T)
    unfitted = np.where(outside > 1e-11, outside, 0) + np.square(U) @ (alpha / (s**2 + alpha))
    # In the metric of the model without the row, the step has the squared length below, and a whole
    # row h / (1 - h). A cell's share of that is the variance of its fill.
    squared_steps = decrease / (unfitted * (unfitted + decrease))
    fill_variance = np.median((1 - unfitted) / unfitted) / len(W)
    size = squared_steps.sum() / max(len(step), 1) / fill_variance
    return step / (unfitted + decrease)[gaps.rows], size


def _without_copies(Z: Floats) -> Ints:
    """The first of each set of equal rows, since a row that is left out must not leave a twin.

    If the distinct rows are few, they repeat by nature and their counts matter, so all are kept.
    """
    firsts = np.unique(equal_rows(Z), return_index=True)[1]
    return firsts if len(firsts) >= max(_FEWEST_ROWS, len(Z) / 10) else np.arange(len(Z))
