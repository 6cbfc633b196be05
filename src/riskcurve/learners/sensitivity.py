"""How far noise can sway a linear fit and its held-out error. Tuning weighs evidence by this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from riskcurve._types import Floats
from riskcurve.linalg.blas import column_squares, matmul, sum_of_squares
from riskcurve.linalg.design import chunks
from riskcurve.linalg.svd import Svd
from riskcurve.tables.dataset import Dataset

# Penalties below the usual grid, in units of the least eigenvalue, for nearly noiseless targets.
_TINY_PENALTIES = np.array([1e-24, 1e-18, 1e-12, 1e-6])
# The correlations of more targets than this are judged on so many of them.
_MOST_TARGETS = 100


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """A design, its targets as `FilterPath` holds them, and a grid of ridge penalties.

    A fit is given by its `gains`, the share of each mode that it fits, with a row for each fit.
    Targets are `pooled` if one fit serves them all.
    """

    svd: Svd
    data: Dataset[Any]
    y_reduced: Floats
    y_along_modes: Floats
    residual: Floats
    """What least squares leaves of each target."""
    penalties: Floats

    def likeliest_gains(self, pooled: bool) -> Floats:
        """The gains of ridge at the penalty of greatest marginal likelihood."""
        eigenvalues = np.square(self.svd.s)
        alphas = np.append(eigenvalues[-1] * _TINY_PENALTIES, self.penalties)[:, None]
        along, outside = np.square(self.y_along_modes), column_squares(self.residual)
        if pooled:
            along, outside = along.sum(axis=1, keepdims=True), outside.sum(keepdims=True)
        n_rows = len(eigenvalues) + self._spare_rows
        deviance = marginal_deviance(alphas, eigenvalues, along, outside, n_rows)
        return eigenvalues / (eigenvalues + alphas[deviance.argmin(axis=0)])

    def coefficient_variance(self, gains: Floats) -> Floats:
        """The sum of each fit's variance inflation factors, and 1 for its intercept."""
        return 1 + np.einsum("fr,fr,r->f", gains, gains, self._mode_inflations)

    def degrees_of_freedom(self, gains: Floats, unfitted: Floats, pooled: bool) -> Floats:
        """The effective number of squares in each fit's held-out error, by Satterthwaite's rule."""
        # A fit that leaves no residual is validated as ridge is with a tiny penalty.
        tiny_over_eigenvalues = 1e-3 * np.square(self.svd.s[-1] / self.svd.s)
        shares, spare = np.square(unfitted + gains * tiny_over_eigenvalues), self._spare_rows
        for_one = (shares.sum(axis=1) + spare) ** 2 / (np.square(shares).sum(axis=1) + spare)
        return for_one * self._independent_targets if pooled else for_one

    @cached_property
    def _spare_rows(self) -> float:
        """The rows beyond the rank, counted as the independent ones that would say as much.

        Uneven weights, and groups whose residuals move together, make them fewer. The ratio is the
        design effect: the variance of the residuals' weighted mean over that for plain rows.
        """
        centering, data = self.svd.design.centering, self.data
        spare = (centering.n_represented or centering.count) - centering.intercept - len(self.svd.s)
        is_plain = data.groups is None and data.weights is None
        if is_plain or centering.n_represented or not self.residual.any():
            return spare
        residual = centering.expand(self.residual / np.abs(self.residual).max())
        terms = residual * (centering.roots[:, None] / np.sqrt(centering.total / centering.count))
        if data.groups is not None:
            terms = np.column_stack([np.bincount(data.groups, column) for column in terms.T])
        # A fit follows the heaviest rows, whose residuals then understate it. Kish's rule does not.
        kish = centering.count * np.sum(np.square(centering.roots**2 / centering.total))
        return spare / max(sum_of_squares(terms) / sum_of_squares(residual), float(kish))

    @cached_property
    def _independent_targets(self) -> float:
        """The effective number of targets, which is fewer if their noise is correlated."""
        noise = (self.residual if self._spare_rows else self.y_reduced)[:, :_MOST_TARGETS]
        if noise.shape[1] == 1 or not noise.any():
            return 1.0
        noise = noise / np.abs(noise).max()
        covariance = matmul(noise.T, noise)
        return float(np.trace(covariance) ** 2 / sum_of_squares(covariance))

    @cached_property
    def _mode_inflations(self) -> Floats:
        """What each mode, if fitted whole, adds to the sum of the variance inflation factors.

        That is the variance of the coefficients with each column in units of its own spread.
        """
        svd, squares, rank = self.svd, self.svd.design.squares, len(self.svd.s)
        varying = squares[squares > 0]
        # A wide design's V is dear, and not needed if its columns are on about one scale.
        if svd.known_V is None and varying.max() < 100 * varying.min():
            return varying.mean() / np.square(svd.s)
        modes = np.eye(rank)
        blocks = (
            svd.combine(modes[:, part]) if svd.known_V is None else svd.V[:, part]
            for part in chunks(rank, len(squares), cells=2**21, least=16)
        )
        spread = np.concatenate([np.einsum("jr,jr,j->r", V, V, squares) for V in blocks])
        return spread / np.square(svd.s)


def marginal_deviance(
    alphas: Floats, eigenvalues: Floats, along: Floats, outside: Floats, n_rows: float
) -> Floats:
    """Minus twice the log of ridge's marginal likelihood, by alpha and target, up to a constant.

    The variance of the noise is profiled out. `alphas` is a column. Each target's sum of squares
    is given `along` each mode and `outside` them all.
    """
    unfitted = alphas / (eigenvalues + alphas)
    squares = matmul(unfitted, along) + outside
    return n_rows * np.log(squares + 1e-300) - np.log(unfitted).sum(axis=1, keepdims=True)
