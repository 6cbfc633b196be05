"""How far noise can sway a linear fit and its held-out error. Tuning weighs evidence by this."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse, special

from riskcurve._types import Floats
from riskcurve.learners.base import Sensitivity, penalty_grid
from riskcurve.linalg.blas import column_squares, matmul, sum_of_squares
from riskcurve.linalg.design import Design, chunks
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
            np.square(svd.s), _mode_inflations(svd), np.square(along), column_squares(residuals),
            spare_rows, independent_targets(noise[:, :MOST_TARGETS]),
        )  # fmt: skip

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
        # A parabola through the least point and its neighbours places the minimum between them.
        best = deviance.argmin(axis=0).clip(1, len(_LOGITS) - 2)
        before, middle, after = deviance[best + np.c_[[-1, 0, 1]], np.arange(len(best))]
        offset = (before - after) / np.maximum(2 * (before - 2 * middle + after), 1e-9)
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


@dataclass(frozen=True)
class Spectrum:
    """The squared length of some columns, and what each explains as a multiple of chance."""

    squares: Floats
    chi_squares: Floats

    @classmethod
    def of(cls, design: Design, y: Floats, squares: Floats, products: Floats) -> Self:
        """From the columns' `products` with the reduced targets `y`, by column and target."""
        chance = (sum_of_squares(y) or 1.0) / design.centering.n_copies
        return cls(squares, column_squares(products.T) / (squares * chance))

    @classmethod
    def of_columns(cls, design: Design, y: Floats) -> Self:
        """That of the design's own columns, without those that are constant."""
        varies = design.squares > np.square(design.tolerance * design.lengths)
        return cls.of(design, y, design.squares[varies], design.transposed_times(y)[varies])

    def likely_penalties(self, penalties: Floats) -> tuple[float, float]:
        """Among these ridge penalties, one that is surely not too weak, and one that may be needed.

        The columns are taken to be uncorrelated. Both answers minimise Mallows' criterion, but
        charge more than its 2 for a degree of freedom.
        """
        # Columns of nearly the same length are shrunk alike, so they are counted together.
        logs, bins = np.unique(np.round(np.log(self.squares), 1), return_inverse=True)
        gains = np.exp(logs) / (np.exp(logs) + penalties[:, None])
        explained = (gains * (2 - gains)) @ np.bincount(bins, self.chi_squares)
        freedom = gains @ np.bincount(bins)
        # At a penalty above every column, a signal that is thinly spread would go unseen.
        top = self.squares.max(initial=penalties.min())
        # The prices are those of a column that luck gives once in 15,000 times, and once in 12.
        sure, possible = (
            min(penalties[np.argmin(price * freedom - explained)], top) for price in (16, 3)
        )
        return float(sure), float(possible)


def typical_square(X: Any) -> float:
    """The squared length, after centring, of a column in the lower quartile of X's entries.

    A penalty that is far above this leaves most of the table unused, however little a few large
    columns or wild cells then seem to gain from a weaker one.
    """
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        counts, squares = np.bincount(X.indices, minlength=X.shape[1]), X.power(2).sum(axis=0)
    else:
        sample = X[:: math.ceil(len(X) / 200), :: math.ceil(X.shape[1] / 500)]
        sizes = np.sort(np.abs(sample - np.median(sample, axis=0)), axis=0)
        kept = sizes[: math.ceil(0.95 * len(sizes))]  # without the wildest cells
        counts, squares = np.count_nonzero(kept, axis=0), len(X) * np.square(kept).mean(axis=0)
    if not counts.any():
        return np.inf
    return float(np.quantile(squares, 0.25, weights=counts, method="inverted_cdf"))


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
