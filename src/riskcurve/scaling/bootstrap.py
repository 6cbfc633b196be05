"""The Bayesian bootstrap of a fit, and the 95% percentile intervals that it gives."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import stdtrit

from riskcurve._types import Floats
from riskcurve.scaling.regression import LawRegression

Interval: TypeAlias = tuple[float, float]

UNBOUNDED = (0.0, math.inf)
NORMAL_95 = 1.96
# A bound on the size of temporary arrays that have a row for each refit.
MAX_ELEMENTS = 1_000_000
# The relative change of width, for each unit of sqrt(parameters / runs), that brings coverage to
# 95% in simulation. The bootstrap is too wide for an L1 fit and too narrow for least squares.
# `python benchmarks/scaling.py` measures the coverage.
_L1_CORRECTION = -0.5
_L2_CORRECTION = 0.35


@dataclass(frozen=True, eq=False)
class BootstrapSample:
    """The fitted parameter vector in row 0 of `thetas`, and its refits in the other rows.

    Percentile intervals are scaled about the estimate by `width_factor`.
    """

    thetas: Floats
    width_factor: float

    def margins(self, values: Floats) -> Floats:
        """The ends of a 95% interval minus the estimate, from a statistic of each of `thetas`."""
        low, high = np.quantile(values[1:] - values[0], [0.025, 0.975], axis=0, method="weibull")
        return self.width_factor * np.stack([np.minimum(low, 0), np.maximum(high, 0)])


def resample(
    regression: LawRegression, theta: Floats, n_resamples: int, seed: int
) -> BootstrapSample:
    """Refit with independent exponential weights on the runs (the Bayesian bootstrap).

    Unlike drawing with replacement, that never loses a run, so a small table keeps all its sizes.
    The checkpoints of one run share a weight.
    """
    rng, runs = np.random.default_rng(seed), regression.runs
    batch_size = max(1, MAX_ELEMENTS // len(runs))
    refits = []
    for done in range(0, n_resamples, batch_size):
        shape = (min(batch_size, n_resamples - done), runs.n_independent)
        # Unlike indexing, `take` keeps each refit's weights contiguous, as the solver reads them.
        sample_weight = rng.standard_exponential(shape).take(runs.run_index, axis=1)
        refits.append(regression.refit(theta, sample_weight))
    return BootstrapSample(np.vstack([theta, *refits]), _width_factor(regression, theta))


def student_factor(df: float) -> float:
    """How much wider a 95% interval is by Student's t than by the normal distribution."""
    return float(stdtrit(max(df, 1), 0.975) / NORMAL_95)


def _width_factor(regression: LawRegression, theta: Floats) -> float:
    """The small-sample correction of the intervals' width. It tends to 1 as runs are added."""
    n_runs, n_free, residual_df = len(regression.runs), regression.n_free, regression.residual_df
    if regression.runs.has_checkpoints:
        # This is the usual correction for a few clusters: their spread is too small, as the
        # fit follows them, and it is estimated from few.
        df = max(regression.run_level_df, 1)
        return float(np.sqrt(regression.runs.n_independent / df) * student_factor(df))
    n_within_delta = int((np.abs(regression.residuals(theta)) <= regression.delta).sum())
    # This share is 1 for least squares. It is 0 for an L1 fit, which interpolates n_free runs.
    quadratic_share = max(n_within_delta - n_free, 0) / residual_df
    correction = _L1_CORRECTION + quadratic_share**2 * (_L2_CORRECTION - _L1_CORRECTION)
    # The width is itself estimated, so use Student's quantile. The degrees of freedom are halved
    # because that estimate rests mostly on the few runs of high leverage.
    student = student_factor(residual_df / 2)
    return float((1 + np.sqrt(n_free / n_runs) * correction) * student)
