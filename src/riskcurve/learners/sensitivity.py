"""How far noise can sway a linear fit and its held-out error. Tuning weighs evidence by this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from riskcurve._types import Floats
from riskcurve.learners.base import Sensitivity, penalty_grid
from riskcurve.learners.parabola import parabola_minimum
from riskcurve.linalg.blas import column_squares, matmul, sum_of_squares
from riskcurve.linalg.design import chunks
from riskcurve.linalg.svd import Svd
from riskcurve.tables.dataset import Dataset

# Penalties below the usual grid, in units of the least eigenvalue, for nearly noiseless targets.
_TINY_PENALTIES = np.array([1e-24, 1e-18, 1e-12, 1e-6])
# The correlations of more targets than this are judged on so many of them.
MOST_TARGETS = 100
# The log odds of the heritabilities that are tried.
_LOGITS = np.linspace(-12, 12, 241)


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The modes of a design of positive rank, and how its targets are spread over them.

    A fit is given by its `gains`, the share of each mode that it fits, with a row for each fit.
    Targets are `pooled` if one fit serves them all.

    Attributes
    ----------
    eigenvalues
        The squared singular values, largest first.
    mode_inflations
        What each mode, if fitted whole, adds to the sum of the variance inflation factors. That is
        the variance of the coefficients with each column in units of its own spread.
    along, outside
        Each target's sum of squares along each mode, and outside them all.
    spare_rows, n_targets
        The rows beyond the rank and the targets, each counted as the independent ones that would
        say as much.
    """

    eigenvalues: Floats
    mode_inflations: Floats
    along: Floats
    outside: Floats
    spare_rows: float
    n_targets: float

    @classmethod
    def of(cls, svd: Svd, data: Dataset[Any], y: Floats, along: Floats, residuals: Floats) -> Self:
        """From the reduced targets, their coordinates `along` the modes, and what those leave."""
        spare_rows = _spare_rows(svd, data, residuals[:, :MOST_TARGETS])
        noise = residuals if spare_rows else y
        return cls(
            eigenvalues=np.square(svd.s),
            mode_inflations=_mode_inflations(svd),
            along=np.square(along),
            outside=column_squares(residuals),
            spare_rows=spare_rows,
            n_targets=independent_targets(noise[:, :MOST_TARGETS]),
        )

    def sensitivity(
        self, gains_at: Callable[[Floats], tuple[Floats, Floats]], values: Floats
    ) -> Sensitivity:
        """The sensitivity of a filter, given its gains and their complements at any values."""
        is_pooled = values.shape[1] == 1
        if is_pooled:
            distinct, places = values[:, 0], np.arange(len(values))[:, None]
        else:  # many targets share a few values
            distinct, places = np.unique(values, return_inverse=True)
        gains, unfitted = gains_at(distinct[:, None])
        least = self._coefficient_variance(self._likeliest_gains(is_pooled))
        return Sensitivity(
            np.maximum(self._coefficient_variance(gains)[places] / least, 1),
            self._degrees_of_freedom(gains, unfitted, is_pooled)[places],
        )

    def heritability(self, n_rows: int) -> Floats:
        """The share of each target's variance that the penalised columns explain, by REML.

        Under ridge's model, the `n_rows` reduced rows have a covariance proportional to
        ``X X' + alpha I``. This is the first term's share of its trace, at the likeliest penalty.
        """
        alphas = self.eigenvalues.sum() / n_rows * np.exp(-_LOGITS[:, None])
        deviance = marginal_deviance(alphas, self.eigenvalues, self.along, self.outside, n_rows)
        best = deviance.argmin(axis=0).clip(1, len(_LOGITS) - 2)
        around_best = deviance[best + np.array([[-1], [0], [1]]), np.arange(len(best))]
        # With a least curvature, a deviance that falls in a straight line leads to the grid's end.
        offset = parabola_minimum(around_best, least_curvature=5e-10)
        return special.expit(_LOGITS[best] + offset.clip(-1, 1) * (_LOGITS[1] - _LOGITS[0]))

    def _likeliest_gains(self, pooled: bool) -> Floats:
        """The gains of ridge at the penalty of greatest marginal likelihood."""
        eigenvalues, along, outside = self.eigenvalues, self.along, self.outside
        usual = penalty_grid(eigenvalues[0], eigenvalues[-1])[1:]
        alphas = np.concatenate([eigenvalues[-1] * _TINY_PENALTIES, usual])[:, None]
        if pooled and len(outside) > 1:
            along, outside = along.sum(axis=1, keepdims=True), outside.sum(keepdims=True)
        n_rows = len(eigenvalues) + self.spare_rows
        deviance = marginal_deviance(alphas, eigenvalues, along, outside, n_rows)
        return eigenvalues / (eigenvalues + alphas[deviance.argmin(axis=0)])

    def _coefficient_variance(self, gains: Floats) -> Floats:
        """The sum of each fit's variance inflation factors, and 1 for its intercept."""
        return 1 + np.einsum("fr,fr,r->f", gains, gains, self.mode_inflations)

    def _degrees_of_freedom(self, gains: Floats, unfitted: Floats, pooled: bool) -> Floats:
        """The effective number of squares in each fit's held-out error, by Satterthwaite's rule."""
        # A fit that leaves no residual is validated as ridge is with a tiny penalty.
        tiny_over_eigenvalues = 1e-3 * self.eigenvalues[-1] / self.eigenvalues
        shares, spare = np.square(unfitted + gains * tiny_over_eigenvalues), self.spare_rows
        for_one = (shares.sum(axis=1) + spare) ** 2 / (np.vecdot(shares, shares) + spare)
        return for_one * self.n_targets if pooled else for_one


def independent_targets(noise: Floats) -> float:
    """The effective number of targets, which is fewer if their `noise` is correlated."""
    if noise.shape[1] == 1 or not noise.any():
        return 1.0
    noise = noise / np.abs(noise).max()
    covariance = matmul(noise.T, noise)
    return float(np.trace(covariance) ** 2 / sum_of_squares(covariance))


def _spare_rows(svd: Svd, data: Dataset[Any], residuals: Floats) -> float:
    """The rows beyond the rank, divided by the design effect.

    That is the variance of the residuals' weighted mean over that for plain rows. Uneven weights
    raise it, and so do groups whose residuals move together.
    """
    centering = svd.design.centering
    spare = centering.residual_rows - len(svd.s)
    is_plain = data.groups is None and data.weights is None
    if is_plain or centering.n_represented or not residuals.any():
        return spare
    residual = centering.expand(residuals / np.abs(residuals).max())
    terms = residual * (centering.roots[:, None] / np.sqrt(centering.total / centering.count))
    if data.groups is not None:
        terms = np.column_stack([np.bincount(data.groups, column) for column in terms.T])
    # A fit follows the heaviest rows, whose residuals then understate it. Kish's rule does not.
    kish = centering.count * np.sum(np.square(centering.roots**2 / centering.total))
    return spare / max(sum_of_squares(terms) / sum_of_squares(residual), float(kish))


def _mode_inflations(svd: Svd) -> Floats:
    squares, rank = svd.design.squares, len(svd.s)
    varying = squares[squares > 0]
    # A wide design's V is costly, and not needed if its columns are on about one scale.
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
