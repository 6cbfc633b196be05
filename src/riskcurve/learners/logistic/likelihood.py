"""The summed log loss of given logits, and its first two derivatives.

Arrays have a row for each sample and are stored by columns, so that sums over a few classes are
quick. Two classes have one column of logits, for the second class; more have a column each.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg

from riskcurve._types import Floats

# Odds are kept within this exponent. Single precision would overflow a little beyond it, and is
# very slow on numbers that nearly underflow.
_LARGEST_EXPONENT = {np.dtype(np.float32): 30.0, np.dtype(np.float64): 300.0}


class LogLossAt(ABC):
    """The loss at some `logits`.

    Attributes
    ----------
    value
        The sum of the rows' losses, each times its weight.
    slopes
        Its derivative by each logit.
    """

    value: float
    slopes: Floats

    def __init__(self, logits: Floats, y: Floats, weights: Floats) -> None:
        self.logits, self.y, self.weights = logits, y, weights

    @property
    @abstractmethod
    def variances(self) -> Floats:
        """The second derivative by each logit, which is the weight times ``p (1 - p)``."""

    @abstractmethod
    def curvatures_along(self, change: Floats) -> Floats:
        """Each row's second derivative along a change in the logits."""


class BinomialLoss(LogLossAt):
    """Two classes. `y` is a column of 0 and 1."""

    def __init__(self, logits: Floats, y: Floats, weights: Floats) -> None:
        super().__init__(logits, y, weights)
        # From the odds against the true class, a row that is nearly certain keeps all its digits.
        signs = 1 - 2 * y
        against = signs * logits
        largest = _LARGEST_EXPONENT[logits.dtype]
        odds = np.exp(against.clip(-largest, largest))
        self.value = float((weights * np.maximum(np.log1p(odds), against)).sum())
        right = 1 / (1 + odds)
        wrong = odds * right * weights
        self.slopes, self._variances = signs * wrong, wrong * right

    @property
    def variances(self) -> Floats:
        return self._variances

    def curvatures_along(self, change: Floats) -> Floats:
        return (self._variances * np.square(change))[:, 0]


class MultinomialLoss(LogLossAt):
    """Three classes or more. `y` is one-hot."""

    def __init__(self, logits: Floats, y: Floats, weights: Floats) -> None:
        super().__init__(logits, y, weights)
        shifted = logits - logits.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(shifted, -_LARGEST_EXPONENT[logits.dtype]))
        # With the wrong classes summed apart, a row that is nearly certain keeps all its digits.
        of_right = odds * y
        of_wrong = odds - of_right
        right, wrong = of_right.sum(axis=1, keepdims=True), of_wrong.sum(axis=1, keepdims=True)
        losses = np.log1p(right - 1 + wrong)[:, 0] - np.einsum("ij,ij->i", shifted, y)
        self.value = float((weights[:, 0] * losses).sum())
        self.probabilities = np.multiply(odds, 1 / (right + wrong), out=odds)
        self.slopes = np.subtract(of_wrong, np.multiply(y, wrong, out=of_right), out=of_wrong)
        self.slopes *= weights / (right + wrong)

    @property
    def variances(self) -> Floats:
        return self.weights * self.probabilities * (1 - self.probabilities)

    def curvatures_along(self, change: Floats) -> Floats:
        deviations = change - np.einsum("ij,ij->i", self.probabilities, change)[:, None]
        by_row = np.einsum("ij,ij,ij->i", self.probabilities, deviations, deviations)
        return self.weights[:, 0] * by_row


def log_loss_at(logits: Floats, y: Floats, weights: Floats) -> LogLossAt:
    """The loss that suits the number of columns. `weights` is a column."""
    return (BinomialLoss if y.shape[1] == 1 else MultinomialLoss)(logits, y, weights)


def contrasts(n_logits: int) -> Floats:
    """An orthonormal basis of the changes in the logits that matter, with a row for each.

    Adding a constant to the logits of all classes changes no probability.
    """
    return linalg.helmert(n_logits) if n_logits > 1 else np.ones((1, 1))


def probabilities_of(logits: Floats) -> Floats:
    """A column of probabilities for each class."""
    logits = logits.astype(np.float64, copy=False)
    if logits.shape[1] == 1:
        logits = (logits.T * np.array([[-0.5], [0.5]])).T
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
