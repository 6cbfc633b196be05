"""From each row's held-out loss to an error with its uncertainty, and to fair comparisons."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from riskcurve._types import Floats, Ints
from riskcurve.learners.validation import Validator

# One-sided, and each comparison gets two tries.
_CONFIDENCE = 0.985


@dataclass(frozen=True)
class Score:
    """A model's error on held-out rows.

    Attributes
    ----------
    mse, stderr
        The mean squared error, averaged over targets, and its standard error.
    r2
        One less the ratio of `mse` to that of predicting the mean, likewise held out.
    """

    mse: float
    stderr: float
    r2: float

    @classmethod
    def of(cls, losses: Floats, baseline: float, groups: Ints | None) -> Self:
        """The score of these losses, where predicting the mean has the error `baseline`."""
        mse = float(losses.mean())
        return cls(mse, stderr(losses, groups), 1 - mse / baseline)

    @property
    def rmse(self) -> float:
        """The root mean squared error, in the target's units."""
        return math.sqrt(self.mse)

    @property
    def rmse_stderr(self) -> float:
        """The standard error of `rmse`, to first order."""
        return self.stderr / (2 * self.rmse) if self.mse else 0.0


def row_losses(validator: Validator, values: Floats) -> Floats:
    """The squared held-out error, averaged over targets, by row and by value."""
    losses = np.empty((len(validator.y), len(values)))
    for rows, fits, residuals in validator.residuals(values[:, None]):
        losses[rows, fits] = np.square(residuals).mean(axis=2)
    return losses


def stderr(values: Floats, groups: Ints | None) -> float:
    """The standard error of a mean over rows, of which only whole groups are independent."""
    deviations = values - values.mean()
    sums = deviations if groups is None else np.bincount(groups, deviations)
    return float(np.sqrt(np.sum(sums**2) * len(sums) / (len(sums) - 1)) / len(values))


def clearly_below(
    ours: Floats, theirs: Floats, groups: Ints | None, level: float = _CONFIDENCE
) -> bool:
    """Whether the first losses are lower than the second by more than luck explains.

    A few huge losses can hide a plain gain in squared error, so absolute errors may show it too.
    """
    if not ours.mean() < theirs.mean():
        return False
    units = len(ours) if groups is None else int(groups.max()) + 1
    bar = stdtrit(units - 1, level)
    gains = theirs - ours, np.sqrt(theirs) - np.sqrt(ours)
    return any(gain.mean() > bar * stderr(gain, groups) for gain in gains)
