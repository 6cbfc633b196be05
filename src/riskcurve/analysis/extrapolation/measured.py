"""Carry a measured learning curve to more rows. This is the one model behind every such forecast.

The *error* is a score's distance from perfect. Sizes are counted in doublings, and the *slope* is
the fall in log error for each doubling.

1. The slope wanders as a Brownian motion, and each point is measured with noise. That gives the
   log error and the slope at the largest size, by Gaussian conditioning. Noisy curves are thereby
   drawn towards a usual slope.
2. The next doubling gains ``(carried + by_gap * gap) * slope``, with the slope kept between
   zero and a cap. The *gap* is one less the ratio of training error to held-out error: a model that
   fits its own rows far better than others has more to gain.
3. Each further doubling gains a fixed share of what the one before it did.
4. The interval's half-width grows in the same way, and with the doubt in the level and the slope.

``benchmarks/fit_prior.py`` fits the constants to the Learning Curve Database (Mohr, Viering, Loog
and van Rijn 2022), and writes ``prior.json``. All arrays may have leading axes, one curve to each.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import NamedTuple, Self

import numpy as np

from riskcurve._types import Floats

# The noise that standard errors do not account for has one of these sizes, each as likely as the
# next. A rough curve is thus smoothed, though it came with no standard errors.
_ROUGHNESS = np.array([1.0, 3.0, 9.0])
NORMAL_90 = 1.645  # half of a normal 90% interval


class LocalTrend(NamedTuple):
    """The log error and the slope at the largest measured size, and their standard deviations."""

    level: Floats
    slope: Floats
    level_sd: Floats
    slope_sd: Floats


@dataclass(frozen=True)
class Prior:
    """The model's constants for one family of metrics. The module's docstring has the formulas.

    Attributes
    ----------
    usual_slope, slope_sd
        The mean and the spread of slopes, before any point is seen.
    wander, roughness
        The spread of the change in slope over one doubling, and the least noise in a log error.
    carried, by_gap, cap, decay
        Those of steps 2 and 3.
    usual_gap
        What stands in for the gap, if there is no training score.
    width_by_slope, width_by_doubt
        What the first doubling adds to the interval's half-width, for the slope's size and for its
        standard deviation.
    skew
        How many times further the interval reaches towards lower errors than towards higher ones.
    """

    usual_slope: float
    slope_sd: float
    wander: float
    roughness: float
    carried: float
    by_gap: float
    cap: float
    decay: float
    usual_gap: float
    width_by_slope: float
    width_by_doubt: float
    skew: float

    @classmethod
    @cache
    def of(cls, family: str) -> Self:
        """The fitted constants for "error_rate", "auc" or "log_loss"."""
        text = resources.files(__package__).joinpath("prior.json").read_text()
        return cls(**json.loads(text)[family])

    def local_trend(self, back: Floats, logs: Floats, noise: Floats) -> LocalTrend:
        """Step 1, for points that lie so many doublings `back` from the largest size.

        `noise` is the covariance of their log errors, as far as it is known.
        """
        near = np.minimum(back[..., None], back[..., None, :])
        far = np.maximum(back[..., None], back[..., None, :])
        of_curve = self.wander**2 * near**2 * (3 * far - near) / 6
        of_curve += self.slope_sd**2 * back[..., None] * back[..., None, :]
        sizes = np.square(self.roughness * _ROUGHNESS).reshape(-1, *[1] * noise.ndim)
        covariance = of_curve + noise + sizes * np.eye(back.shape[-1])
        # The level has no prior, so it is estimated by generalised least squares.
        columns = np.stack(
            [np.ones_like(back), self.slope_sd**2 * back, logs - self.usual_slope * back], -1
        )
        products = columns.mT @ np.linalg.solve(covariance, columns)
        precision, coupling = products[..., 0, 0], products[..., 0, 1]
        level = products[..., 0, 2] / precision
        slope = self.usual_slope + products[..., 1, 2] - coupling * level
        slope_variance = self.slope_sd**2 - products[..., 1, 1] + coupling**2 / precision
        # The estimates are averaged over the sizes of roughness, by their restricted likelihoods.
        deviance = products[..., 2, 2] - precision * level**2
        deviance += np.linalg.slogdet(covariance)[1] + np.log(precision)
        weights = np.exp((deviance.min(axis=0) - deviance) / 2)
        weights /= weights.sum(axis=0)
        level, slope, level_variance, slope_variance = (
            np.sum(weights * each, axis=0) for each in (level, slope, 1 / precision, slope_variance)
        )
        slope_sd = np.sqrt(np.maximum(slope_variance, 0))
        return LocalTrend(level, slope, np.sqrt(level_variance), slope_sd)

    def gain(self, trend: LocalTrend, gap: Floats | float, ahead: Floats) -> Floats:
        """Steps 2 and 3: the fall in log error, so many doublings `ahead`. The gap may be NaN."""
        gap = np.where(np.isnan(gap), self.usual_gap, np.clip(gap, 0, 1))
        slope = self.cap * np.tanh(np.maximum(trend.slope, 0) / self.cap)
        first = (self.carried + self.by_gap * gap) * slope
        return first * self._reach(ahead)

    def half_widths(self, trend: LocalTrend, ahead: Floats) -> tuple[Floats, Floats]:
        """Step 4: how far the 90% interval of the log error reaches down, and up."""
        of_slope = np.hypot(
            self.width_by_slope * np.tanh(np.abs(trend.slope)), self.width_by_doubt * trend.slope_sd
        )
        of_level, of_gain = NORMAL_90 * trend.level_sd, of_slope * self._reach(ahead)
        return np.hypot(of_level, self.skew * of_gain), np.hypot(of_level, of_gain)

    def _reach(self, ahead: Floats) -> Floats:
        return (1 - self.decay**ahead) / (1 - self.decay)
