"""From each row's held-out loss to an error with its uncertainty, and to fair comparisons."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import penalty_grid
from riskcurve.learners.linear import FilterPath
from riskcurve.learners.sensitivity import marginal_deviance
from riskcurve.linalg.blas import column_squares
from riskcurve.linalg.design import chunks
from riskcurve.linalg.svd import Svd
from riskcurve.selection.metrics import standard_error_of_mean

# The level of a one-sided test. It is strict since both squared and absolute errors are tested.
_CONFIDENCE = 0.985
WORTHWHILE = 0.97**2
"""The ratio of squared errors for a fall of 3% in RMSE, the least that is worth acting on."""
LEAST_R2 = 0.005
"""A model that explains less than this has learnt nothing, however sure its gain."""

# Noise whose variance depends on the features can pass the permutation test. So below this R^2,
# only a comparison of losses counts.
_FAINT_R2 = 0.03
# The targets must stand out from all of these shuffles, which noise does once in 200 times.
_SHUFFLES = 199
# A gain that is clear at this level needs no permutation test.
_BEYOND_DOUBT = 0.9999


@dataclass(frozen=True)
class HeldOutError:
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
        """The error of these losses, where predicting the mean has the error `baseline`."""
        mse = float(losses.mean())
        return cls(mse, float(standard_error_of_mean(losses, groups)), 1 - mse / baseline)

    def rescaled(self, factor: float) -> Self:
        """The error of losses that are all `factor` times as large."""
        return type(self)(self.mse * factor, self.stderr * factor, 1 - (1 - self.r2) * factor)

    @property
    def rmse(self) -> float:
        """The root mean squared error, in the target's units."""
        return math.sqrt(self.mse)

    @property
    def rmse_stderr(self) -> float:
        """The standard error of `rmse`, to first order."""
        return self.stderr / (2 * self.rmse) if self.mse else 0.0


def clearly_below(
    ours: Floats,
    theirs: Floats,
    groups: Ints | None,
    level: float = _CONFIDENCE,
    *,
    squared_only: bool = False,
) -> bool:
    """Whether the first losses are lower than the second by more than luck explains.

    A few huge losses can hide a plain gain in squared error, so absolute errors may show it too,
    unless `squared_only`.
    """
    if not ours.mean() < theirs.mean():
        return False
    units = len(ours) if groups is None else int(groups.max()) + 1
    critical_t = stdtrit(units - 1, level)
    gains = [theirs - ours]
    if not squared_only:
        gains.append(np.sqrt(theirs) - np.sqrt(ours))
    return any(gain.mean() > critical_t * standard_error_of_mean(gain, groups) for gain in gains)


def is_learnable(path: FilterPath, tuned: Floats, of_mean: Floats, seed: int) -> bool:
    """Whether ridge's `tuned` losses beat those `of_mean` by more than luck explains."""
    groups = path.data.groups
    if not tuned.mean() < (1 - LEAST_R2) * of_mean.mean():
        return False
    # Rows of a group are alike, so shuffling them proves nothing.
    if groups is not None or tuned.mean() > (1 - _FAINT_R2) * of_mean.mean():
        return clearly_below(tuned, of_mean, groups)
    is_certain = clearly_below(tuned, of_mean, None, _BEYOND_DOUBT)
    return is_certain or _beats_shuffles(path.svd, path.data.y, seed)


def _beats_shuffles(svd: Svd, y: Floats, seed: int) -> bool:
    """A permutation test, which has far more power on few rows than comparing losses has."""
    y, rng = y[:, np.ptp(y, axis=0) > 0], np.random.default_rng(seed)
    actual = _deviances(svd, y[:, None])[0]
    for part in chunks(_SHUFFLES, y.size):
        shuffled = [rng.permutation(y) for _ in range(part.start, part.stop)]
        if _deviances(svd, np.stack(shuffled, axis=1)).min() <= actual:
            return False
    return True


def _deviances(svd: Svd, y: Floats) -> Floats:
    """Ridge's least marginal deviance over penalties, for targets by row, shuffle and column."""
    count, shuffles, targets = y.shape
    reduced = svd.design.centering.reduce(y.reshape(count, -1))[0]
    along, total = np.square(svd.project(reduced)), column_squares(reduced)
    alphas = penalty_grid(svd.max_eigenvalue, svd.min_eigenvalue)[1:, None]
    outside = np.maximum(total - along.sum(axis=0), 1e-14 * total)
    each = marginal_deviance(alphas, svd.s**2, along, outside, count - 1)
    return each.reshape(len(alphas), shuffles, targets).sum(axis=2).min(axis=0)
