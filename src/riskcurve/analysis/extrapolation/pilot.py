"""Tuned ridge on the rows in hand, and how far those rows are from the Gaussian ideal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcurve._types import Floats
from riskcurve.analysis.evidence.ridge import ridge_path
from riskcurve.learners.fits import FilterPath
from riskcurve.learners.tuning import least_error, search_penalty, steadied
from riskcurve.learners.validation import RidgeShortcut, Validation, Validator
from riskcurve.linalg.blas import column_squares, matmul
from riskcurve.linalg.design import chunks


@dataclass(frozen=True)
class Pilot:
    """Ridge's `path` on the targets `y`, its tuned penalty, and each row's held-out residuals."""

    path: FilterPath
    y: Floats
    alpha: float
    residuals: Floats

    @classmethod
    def of(cls, path: FilterPath, validator: Validator, curve: Validation | None = None) -> "Pilot":
        """Tune as ``Ridge("auto")`` does. `curve` is the validator's `search_penalty`, if known."""
        curve = curve or search_penalty(validator, path.svd)
        alpha = steadied(least_error(curve), curve, path).values
        return cls(path, validator.y, alpha.item(), validator.y - validator.predictions(alpha))

    @classmethod
    def fitted(cls, X: Floats, y: Floats) -> "Pilot":
        """Decompose the rows, and tune by leave-one-out."""
        path = ridge_path(X, y)
        return cls.of(path, RidgeShortcut(path.svd, y))

    @cached_property
    def losses(self) -> Floats:
        """Each row's held-out squared error, averaged over the targets."""
        return np.square(self.residuals).mean(axis=1)

    @cached_property
    def error(self) -> float:
        """The held-out mean squared error, which is 0 only for a constant target."""
        return max(float(self.losses.mean()), 1e-40 * self.variance)

    @cached_property
    def variance(self) -> float:
        """The variance of the targets, averaged over them."""
        return float(self.y.var(axis=0).mean())

    @property
    def scatter(self) -> float:
        """The standard error of `error`, as a share of it."""
        return float((self.losses / self.error).std(ddof=1) / np.sqrt(len(self.y)))

    @property
    def effective_targets(self) -> float:
        """How many independent targets of equal weight the residuals amount to."""
        scaled = self.residuals / np.sqrt(self.error)
        products = scaled.T @ scaled if len(scaled) >= scaled.shape[1] else scaled @ scaled.T
        return float(np.trace(products) ** 2 / np.square(products).sum())

    @cached_property
    def regularity(self) -> float:
        """The variance of the leverages that Gaussian rows would have, over that found; up to 1.

        The equivalent treats all rows alike. Clusters, rare levels and outliers break that.
        """
        rows, rest = len(self.y), 1 - self._kept
        expected = 2 * np.pad(rest, (0, rows - len(rest)), constant_values=1).var() / (rows + 2)
        return float(expected / max(self._unfitted.var(), expected, 1e-300))

    def surprise(self, unlabeled: Floats) -> tuple[float, float]:
        """What other rows show that these hide, each as the log of a ratio.

        The first is the change in error if each loss is in proportion to its row's predictive
        variance. The second is the change in the kurtosis of the predictions.
        """
        svd, rows = self.path.svd, len(self.y)
        scores = svd.predictor(unlabeled, len(svd.s) + 9)(np.eye(len(svd.s)))
        lengths = column_squares((unlabeled - svd.design.mean).T)
        unknown = np.maximum(lengths - np.einsum("ij,ij,j->i", scores, scores, self._kept), 0)
        variances = np.r_[1 + 1 / rows + unknown / self._penalty, 1 / self._unfitted]
        noise = np.mean(self.losses / self.error * self._unfitted)
        ours = self.y - self.residuals - self.path.y_mean
        theirs = matmul(scores, self.path.along * (self._kept / svd.s)[:, None])
        tails = heaviness(np.vstack([ours, theirs])) - heaviness(ours)
        return float(np.log(noise * variances.mean())), tails

    @cached_property
    def _penalty(self) -> float:
        """The tuned penalty, kept from the extremes at which leverages lose their digits."""
        squares = np.square(self.path.svd.s)
        return float(np.clip(self.alpha, 0.05 * np.median(squares), 1e3 * squares[0]))

    @cached_property
    def _kept(self) -> Floats:
        squares = np.square(self.path.svd.s)
        return squares / (squares + self._penalty)

    @cached_property
    def _unfitted(self) -> Floats:
        """One minus each row's leverage."""
        rows = len(self.y)
        blocks = map(self.path.svd.left_rows, chunks(rows, len(self._kept), least=256))
        leverage = np.concatenate([np.einsum("ij,ij,j->i", U, U, self._kept) for U in blocks])
        return np.maximum(1 - 1 / rows - leverage, 1e-12)


def heaviness(deviations: Floats) -> float:
    """The log of the kurtosis of the rows' lengths over a normal number's, or 0 if that is less."""
    squares = np.square(deviations).mean(axis=1)
    return float(np.log(max(np.square(squares / (squares.mean() or 1.0)).mean() / 3, 1)))
