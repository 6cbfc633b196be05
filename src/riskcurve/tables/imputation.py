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
``1 / (1 - h - u' (P z)_M)``, where h is its leverage. The same formula gives the leave-one-out
error of cells that are not missing, which chooses alpha.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from riskcurve._types import Bools, Floats, Ints
from riskcurve.linalg.blas import column_squares, matmul
from riskcurve.linalg.design import Design, chunks
from riskcurve.linalg.svd import Svd, thin_svd

FEWEST_ROWS = 10
"""With fewer training rows than this, a gap gets its column's mean."""

# Penalties to try, as shares of the largest eigenvalue. Below the least, I - W W' loses its digits.
_PENALTIES = np.logspace(-12, 1, 27)
# Alpha is chosen on the cells of up to this many rows and columns.
_ROWS_SCORED, _COLUMNS_SCORED, _CLOSEST_SCORED = 200, 20, 4
# A column whose error is below this share of its variance is an exact function of the others.
_EXACT = 1e-18
# The error, as such a share, that will do for it.
_CLOSE_ENOUGH = 1e-7
# Of penalties whose errors are within this share, the strongest is taken.
_TIE = 1e-3
# Rounds end once the fills' squared steps are this share of their own uncertainty, on average.
_SETTLED, _MOST_ROUNDS = 0.1, 12
_TOLERANCE, _MOST_ITERATIONS = 1e-6, 60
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
    unit
        ``alpha / n``: about the part of ``z' (I - W W') z`` that one cell's own noise makes.
    """

    mean: Floats
    scale: Floats
    loadings: Floats
    unit: float

    @classmethod
    def fit(cls, X: Floats, mean: Floats, is_numeric: Bools) -> Self | None:
        """Learn from rows with NaN in their gaps, which are filled in place.

        Only columns that are numeric can have gaps. Returns None, and fills in `mean`, if the
        columns say nothing of each other.
        """
        is_gap = np.isnan(X)
        np.copyto(X, mean, where=is_gap)
        spread = np.ptp(X, axis=0)
        varies = spread > 4 * np.finfo(float).eps * np.abs(mean)
        if len(X) < FEWEST_ROWS or varies.sum() < 2 or not (varies & is_numeric).any():
            return None
        Z = (X - mean) / np.where(varies, spread, np.inf)  # so that no square overflows
        deviation = np.sqrt(column_squares(Z) / np.maximum(len(X) - is_gap.sum(axis=0), 1))
        Z /= np.where(varies, deviation, 1)
        gaps, scored = _Gaps.of(is_gap & varies), None
        for _ in range(_MOST_ROUNDS):
            svd = thin_svd(Design.of(Z, intercept=True))
            if scored is None:
                scored = _columns_to_score(svd, np.flatnonzero(varies & is_numeric))
            if (best := _best_penalty(svd, scored, is_gap)) is None:
                return None
            alpha = best
            loadings = np.multiply(svd.V, svd.s / np.sqrt(svd.s**2 + alpha), order="C")
            if not len(gaps.rows):
                break
            step, size = _leave_one_out_step(svd, alpha, loadings, gaps)
            if size < _SETTLED:
                break
            Z[gaps.rows, gaps.columns] += step
        scale = np.where(varies, spread * deviation, np.inf)
        X[gaps.rows, gaps.columns] += Z[gaps.rows, gaps.columns] * scale[gaps.columns]
        centre = mean + svd.design.mean * np.where(varies, scale, 0)
        return cls(centre, scale, loadings, alpha / len(X))

    def fill(self, X: Floats, is_gap: Bools) -> None:
        """Write the conditional means into the gaps of X. Each row is filled on its own."""
        np.copyto(X, self.mean, where=is_gap)
        is_gap = is_gap & np.isfinite(self.scale)
        incomplete = np.flatnonzero(is_gap.any(axis=1))
        for part in chunks(len(incomplete), X.shape[1], cells=2**21, least=64):
            rows = incomplete[part]
            gaps = _Gaps.of(is_gap[rows])
            scores = matmul((X[rows] - self.mean) / self.scale, self.loadings)
            fills = _solve(self.loadings, gaps, gaps.gather(scores, self.loadings), self.unit)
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


def _solve(W: Floats, gaps: _Gaps, target: Floats, unit: float) -> Floats:
    """Solve ``(I - W W')_MM x = target`` for each row's gaps M, by conjugate gradients.

    All rows go at once, each with its own step lengths, and leave when they are done. A row with m
    gaps takes at most about m iterations, and far fewer if they are a small share of its cells.
    """
    diagonal = np.maximum(1 - column_squares(W.T), _PENALTIES[0] / 2)[gaps.columns]
    solution, open_cells = np.zeros(len(target)), np.arange(len(target))
    residual, direction = target, target / diagonal
    size = gaps.row_sums(residual * direction)
    goal = _TOLERANCE * np.minimum(size, unit)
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


def _leave_one_out_step(svd: Svd, alpha: float, W: Floats, gaps: _Gaps) -> tuple[Floats, float]:
    """The step to each training row's fills by a model without it, and the steps' mean size.

    The size is a squared step over the variance of a fill.
    """
    n, s = len(svd.U), svd.s
    gradient = gaps.gather(svd.U * (alpha / np.sqrt(s**2 + alpha)), W)  # alpha (P z)_M
    step = -_solve(W, gaps, gradient, alpha / n)
    fall = -gaps.row_sums(step * gradient) / alpha
    unfitted = _one_less_leverage(svd, np.arange(n), np.array([alpha]))[:, 0]
    # In the metric of the model without the row, the step has the squared length below, and a whole
    # row h / (1 - h). A cell's share of that is the variance of its fill.
    squared_steps = fall / (unfitted * (unfitted + fall))
    typical = np.median((1 - unfitted) / unfitted) / len(W)
    return step / (unfitted + fall)[gaps.rows], squared_steps.sum() / len(step) / typical


def _best_penalty(svd: Svd, columns: Ints, is_gap: Bools) -> float | None:
    """The alpha that best predicts known cells of these columns; None if their means do as well."""
    rows, alphas = _spaced(np.arange(len(svd.U)), _ROWS_SCORED), _PENALTIES * svd.max_eigenvalue
    U, V, s = svd.U[rows], svd.V[columns], svd.s
    shrinkage = alphas[:, None] / (s**2 + alphas[:, None])
    # These have the axes row, alpha and column. The first two carry a factor of alpha.
    weighted = (V[None] * (s * shrinkage)[:, None]).reshape(-1, len(s))
    gradient = matmul(U, weighted.T).reshape(len(rows), len(alphas), len(columns))
    diagonal = matmul(shrinkage, np.square(V).T) + _beyond_rounding(1 - column_squares(V.T))
    unfitted = _one_less_leverage(svd, rows, alphas)[:, :, None]
    errors = gradient / (unfitted * diagonal + np.square(gradient) / alphas[:, None])
    is_known = ~is_gap[np.ix_(rows, columns)]
    counts = is_known.sum(axis=0)
    mse = np.einsum("rac,rc->ac", np.square(errors), is_known)[:, counts > 0] / counts[counts > 0]
    if not mse.size:
        return None
    # On a log scale, a dependence that holds to six digits counts for more than a loose one. An
    # exact one would always ask for the least penalty, and no model leans on it, so it counts less.
    is_exact = mse.min(axis=0) < _EXACT
    logs = np.log(mse + _CLOSE_ENOUGH * is_exact)
    scores = np.average(logs, axis=1, weights=np.where(is_exact, 0.2, 1))
    best = np.flatnonzero(scores <= scores.min() + _TIE)[-1]
    return None if best == len(alphas) - 1 else float(alphas[best])


def _columns_to_score(svd: Svd, columns: Ints) -> Ints:
    """Some of the columns evenly spaced, and those that the others predict best."""
    kept = svd.s**2 / (svd.s**2 + 1e-6 * svd.max_eigenvalue)
    precision = 1 - np.einsum("jk,jk,k->j", svd.V, svd.V, kept)[columns]
    # Rounded, so that the columns of one exact dependence tie on every machine.
    closest = columns[np.argsort(-precision.round(6), kind="stable")[:_CLOSEST_SCORED]]
    return np.union1d(_spaced(columns, _COLUMNS_SCORED), closest)


def _one_less_leverage(svd: Svd, rows: Ints, alphas: Floats) -> Floats:
    """One less each of these rows' leverage in ridge with an intercept, by row and alpha."""
    squares, n = np.square(svd.U[rows]), len(svd.U)
    outside = _beyond_rounding(1 - 1 / n - squares.sum(axis=1)) * (len(svd.s) < n - 1)
    return outside[:, None] + matmul(squares, alphas / (np.square(svd.s)[:, None] + alphas))


def _beyond_rounding(shares: Floats) -> Floats:
    """Zero for what rounding left of 1 - 1, which beside a tiny penalty would seem large."""
    return np.where(shares > 1e-11, shares, 0)


def _spaced(items: Ints, most: int) -> Ints:
    """Up to `most` of the items, evenly spaced."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]
