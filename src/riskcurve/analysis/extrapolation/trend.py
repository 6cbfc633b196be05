"""How the held-out error would change with the number of rows, and how sure that is.

Notes
-----
The posterior's gain is taken at its word as far as the rows look Gaussian, or the noise is pinned
down by rows to spare. Elsewhere it takes noise for signal that is yet to be learnt, so its slope
is damped. The constants were chosen on the development tasks of ``benchmarks/forecast.py``.
"""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats
from riskcurve.analysis.extrapolation.pilot import Pilot, heaviness
from riskcurve.analysis.extrapolation.population import Population
from riskcurve.analysis.extrapolation.posterior import Posterior
from riskcurve.linalg.design import Design
from riskcurve.linalg.svd import thin_svd

# The damped slope of log error on log rows is 1.3 s / (1 + s / 0.22) where the posterior's is s.
_SMALL_SLOPE, _SLOPE_SCALE = 1.3, 0.22
# Leave-one-out above the equivalent comes from rows unlike all others, which more rows will cover.
_CATCH_UP, _GAP_RANGE = 0.4, (-1.5, 0.3)
# A small sample usually lacks its share of a heavy-tailed target's worst rows.
_TARGET_TAILS, _RESIDUAL_TAILS, _TAILS_RANGE = 2.0, 0.6, (-0.15, 0.3)
_NEW_VARIANCE, _NEW_TAILS, _MOST_SURPRISE = 0.35, 0.2, 0.5
# The interval's share of the posterior's own, and of a gain that was not taken at its word.
_POSTERIOR_WIDTH, _DAMPED_WIDTH = 0.7, 0.35
# Errors below this share of the target's variance are rounding.
_ROUNDING = 1e-20


@dataclass(frozen=True)
class Trend:
    """Changes in log error: a `shift` at every size, and a `gain` that is 0 at today's.

    `down` and `up` are the distances from the gain to the ends of its 90% interval.
    """

    shift: float
    gain: Floats
    down: Floats
    up: Floats

    @classmethod
    def of(cls, pilot: Pilot, multiples: Floats, unlabeled: Floats | None = None) -> "Trend":
        """The trend at rising `multiples` of the rows, one of which is 1."""
        rows, rank = len(pilot.y), len(pilot.path.svd.s)
        sizes, none = rows * multiples, np.zeros(len(multiples))
        if not rank or not pilot.error:
            return cls(0.0, np.log1p(1 / np.maximum(sizes, 1)) - np.log1p(1 / rows), none, none)
        if pilot.error < _ROUNDING * pilot.variance:
            # An exact fit has nothing to gain, and fewer rows than its rank miss their share.
            missed = np.maximum(1 - (sizes - 1) / rank, 0) * pilot.variance
            return cls(0.0, np.log1p(missed / pilot.error), none, none)
        (low, gain, high), level = _equivalent(pilot, Population.of(pilot.path.svd), multiples)
        shift = _tail_shift(pilot)
        if unlabeled is not None:
            variance, tails = pilot.surprise(unlabeled)
            surprise = _NEW_VARIANCE * variance + _NEW_TAILS * tails
            shift += float(np.clip(surprise, -_MOST_SURPRISE, _MOST_SURPRISE))
            if len(unlabeled) >= rows / 4:
                pooled = Design.of(np.vstack([pilot.path.svd.design.X, unlabeled]), intercept=True)
                low, gain, high = _equivalent(pilot, Population.of(thin_svd(pooled)), multiples)[0]
        used = _damped(pilot, gain, level - np.log(pilot.error), multiples)
        doubt = _DAMPED_WIDTH * (1 - pilot.regularity) * used
        down, up = (np.hypot(_POSTERIOR_WIDTH * (end - gain), doubt) for end in (low, high))
        return cls(shift, used, down, up)


def _equivalent(pilot: Pilot, population: Population, multiples: Floats) -> tuple[Floats, float]:
    """The posterior's 5%, 50% and 95% gains, and its mean log error at today's size."""
    credit = np.sqrt(pilot.regularity * pilot.effective_targets)
    posterior = Posterior.of(pilot.path, population, credit)
    logs = np.log(posterior.errors(np.maximum(len(pilot.y) * multiples, 1)))
    today = logs[:, multiples == 1]
    gains = posterior.quantiles(logs - today, [0.05, 0.5, 0.95])
    return gains, float(posterior.weights @ today[:, 0])


def _damped(pilot: Pilot, gain: Floats, gap: float, multiples: Floats) -> Floats:
    """The gain to use, given the `gap` from log leave-one-out to the equivalent's level."""
    # Looking back, the signal in question has been seen, so the doubt fades.
    irregular = (1 - pilot.regularity) * np.minimum(multiples, 1)
    doubted = irregular * (len(pilot.path.svd.s) + 1) / len(pilot.y)
    span = np.log(multiples)
    slope = np.maximum(-gain / np.where(span == 0, 1, span), 0)
    damped = _SMALL_SLOPE * slope / (1 + slope / _SLOPE_SCALE)
    catch_up = _CATCH_UP * irregular * np.clip(gap, *_GAP_RANGE)
    return falling(
        -span * np.maximum(slope + doubted * (damped - slope) - catch_up, slope / 10), multiples
    )


def falling(values: Floats, multiples: Floats) -> Floats:
    """Rows do tuned ridge no harm: today's value is a cap for more and a floor for fewer."""
    today = int(np.searchsorted(multiples, 1))
    fewer = np.maximum.accumulate(values[today::-1])[:0:-1]
    return np.r_[fewer, np.minimum.accumulate(values[today:])]


def _tail_shift(pilot: Pilot) -> float:
    target, residuals = heaviness(pilot.y - pilot.path.y_mean), heaviness(pilot.residuals)
    tails = _TARGET_TAILS * target - _RESIDUAL_TAILS * residuals
    return float(np.clip(pilot.scatter * tails, *_TAILS_RANGE))
