"""How far a table is from the Gaussian rows that the deterministic equivalent assumes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskcurve._types import Floats
from riskcurve.analysis.tuned_ridge import RidgeFit
from riskcurve.linalg.blas import column_squares, matmul
from riskcurve.linalg.design import chunks
from riskcurve.selection.metrics import standard_error_of_mean


def cv_error(fit: RidgeFit) -> float:
    """The held-out mean squared error, which is 0 only for a constant target."""
    return max(float(fit.losses.mean()), 1e-40 * fit.path.data.target_variance)


def relative_stderr(fit: RidgeFit) -> float:
    """The standard error of `cv_error` over rows or groups, as a share of it."""
    return float(standard_error_of_mean(fit.losses / cv_error(fit), fit.path.data.groups))


def effective_targets(fit: RidgeFit) -> float:
    """How many independent targets of equal weight the residuals amount to."""
    scaled = fit.residuals / np.sqrt(cv_error(fit))
    products = scaled.T @ scaled if len(scaled) >= scaled.shape[1] else scaled @ scaled.T
    return float(np.trace(products) ** 2 / np.square(products).sum())


def is_indicator(y: Floats) -> bool:
    """Whether the targets take only two values, and so have no tail that a sample could lack."""
    return bool(np.all((y == y.min()) | (y == y.max())))


def log_kurtosis(deviations: Floats) -> float:
    """The log of the kurtosis of the rows' lengths over a normal number's, or 0 if that is less."""
    squares = np.square(deviations).mean(axis=1)
    return float(np.log(max(np.square(squares / (squares.mean() or 1.0)).mean() / 3, 1)))


def target_tails(fit: RidgeFit) -> float:
    """How heavy the target's tails are: 0 for normal ones, and about 1 for prices."""
    y = fit.path.data.y
    return 0.0 if is_indicator(y) else log_kurtosis(y - fit.path.y_mean)


def lasting_share(fit: RidgeFit) -> float:
    """The share of the error that is put down to heavy tails, in the target and residuals alike."""
    tails = min(target_tails(fit), log_kurtosis(fit.residuals))
    by_chance = 4 * (8 / 3) / len(fit.path.data)  # four variances of a normal sample's log kurtosis
    return float(-np.expm1(-max(tails**2 - by_chance, 0)))


def wild_share(fit: RidgeFit) -> float:
    """The share of the error that goes if each loss is capped at six times their capped mean."""
    mean = error = cv_error(fit)
    for _ in range(8):
        mean = float(np.minimum(fit.losses, 6 * mean).mean())
    return 1 - mean / error


@dataclass(frozen=True, eq=False)
class Leverages:
    """Ridge's `gains` on the modes, and one less each row's leverage, near the tuned penalty."""

    fit: RidgeFit
    alpha: float
    gains: Floats
    complements: Floats

    @classmethod
    def of(cls, fit: RidgeFit) -> Self:
        """Find them for a fit of positive rank."""
        svd, n = fit.path.svd, len(fit.path.data)
        eigenvalues = np.square(svd.s)
        # At an extreme penalty the leverages are all near 0 or 1, and lose their digits.
        alpha = float(
            np.clip(fit.value.item(), 0.05 * np.median(eigenvalues), 1e3 * eigenvalues[0])
        )
        gains = eigenvalues / (eigenvalues + alpha)
        blocks = map(svd.left_rows, chunks(n, len(gains), least=256))
        leverages = np.concatenate([np.einsum("ij,ij,j->i", U, U, gains) for U in blocks])
        return cls(fit, alpha, gains, np.maximum(1 - 1 / n - leverages, 1e-12))

    @property
    def regularity(self) -> float:
        """The variance of the leverages that Gaussian rows would have, over that found; up to 1.

        The equivalent treats all rows alike. Clusters, rare levels and outliers break that.
        """
        n = len(self.complements)
        unfitted = np.pad(1 - self.gains, (0, n - len(self.gains)), constant_values=1)
        expected = 2 * unfitted.var() / (n + 2)
        return float(expected / max(self.complements.var(), expected, 1e-300))

    def changes_with(self, unlabeled: Floats) -> tuple[float, float]:
        """What other rows show that the labelled ones hide, each as the log of a ratio.

        The first is the change in error if each loss is in proportion to its row's predictive
        variance. The second is the change in the kurtosis of the predictions.
        """
        fit, path, n = self.fit, self.fit.path, len(self.complements)
        scores = path.mode_scores(unlabeled)
        lengths = column_squares((unlabeled - path.design.mean).T)
        unknown = np.maximum(lengths - np.einsum("ij,ij,j->i", scores, scores, self.gains), 0)
        variances = np.r_[1 + 1 / n + unknown / self.alpha, 1 / self.complements]
        noise = np.mean(fit.losses / cv_error(fit) * self.complements)
        labelled = fit.predictions - path.y_mean
        others = matmul(scores, path.y_along_modes * (self.gains / path.svd.s)[:, None])
        tails = log_kurtosis(np.vstack([labelled, others])) - log_kurtosis(labelled)
        return float(np.log(noise * variances.mean())), tails
