"""Refits to reweighted runs, and the 95% intervals that they give."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from riskcurve._types import Floats
from riskcurve.scaling.fitter import Fitter

NORMAL_95 = 1.96
# The correction for each unit of sqrt(parameters / runs) that brings coverage to 95% in simulation:
# where the loss acts as L1, whose bootstrap is too wide, and as least squares, whose is too narrow.
_AS_L1, _AS_SQUARES = -0.5, 0.35
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Draws:
    """A fit's parameter vector followed by those of its refits, and their correction."""

    vectors: Floats
    stretch: float

    def reach(self, values: Floats) -> Floats:
        """How far a 95% interval reaches down and up, given a quantity's value at each vector."""
        ends = np.quantile(values[1:] - values[0], [0.025, 0.975], axis=0, method="weibull")
        return self.stretch * np.stack([np.minimum(ends[0], 0), np.maximum(ends[1], 0)])

    def ratio_interval(self, values: Floats) -> tuple[float, float]:
        """The interval of a positive quantity, formed on the scale of its log."""
        with np.errstate(over="ignore"):
            logs = np.log(values.clip(1e-300, 1e300))
            low, high = np.exp(logs[0] + self.reach(logs))
        return float(low), float(high)


def resample(fitter: Fitter, theta: Floats, count: int, seed: int) -> Draws:
    """Refit `count` times with exponential weights on the runs (the Bayesian bootstrap).

    Unlike drawing with replacement, that never loses a run, so a small table keeps all its sizes.
    """
    rng, runs = np.random.default_rng(seed), fitter.runs
    rows = max(1, _CELLS_AT_ONCE // len(runs))
    weights = (
        rng.standard_exponential((min(rows, count - done), len(runs)))
        for done in range(0, count, rows)
    )
    refits = [fitter.refit(theta, each) for each in weights]
    return Draws(np.vstack([theta, *refits]), stretch(fitter, theta))


def stretch(fitter: Fitter, theta: Floats) -> float:
    """The factor by which intervals are widened or narrowed. It nears 1 as runs are added."""
    runs, free = len(fitter.runs), len(fitter.space.names)
    within = int((np.abs(fitter.residuals(theta)) <= fitter.delta).sum())
    # An L1 fit passes through as many runs as it has parameters.
    squared = max(within - free, 0) / (runs - free)
    bias = np.sqrt(free / runs) * (_AS_L1 + squared**2 * (_AS_SQUARES - _AS_L1))
    # The width is itself an estimate, and rests mostly on the few runs of high leverage.
    student = stdtrit(max((runs - free) / 2, 1), 0.975) / NORMAL_95
    return float((1 + bias) * student)


def scatter(fitter: Fitter, theta: Floats) -> float:
    """The distance in log loss from the law within which 95% of runs fall."""
    spare = np.sort(np.abs(fitter.residuals(theta)))[len(fitter.space.names) :]
    return float(np.quantile(spare, 0.95, method="median_unbiased"))
