"""What the runs say of the fit: its outliers, and how it predicts the largest of them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from riskcurve._types import Floats
from riskcurve.scaling.bootstrap import NORMAL_95, resample, scatter
from riskcurve.scaling.fitter import Fitter
from riskcurve.scaling.runs import Runs

_HELD_SHARES = (0.1, 0.3)
_CHECK_RESAMPLES = 100
# Budgets or sizes that differ by less than this share count as one.
_EQUAL = 0.02
_MEDIAN_IN_SIGMAS = 0.6745


@dataclass(frozen=True)
class Outlier:
    """A run far from the law: its `row` as given, from 0, and its loss and the law's."""

    row: int
    loss: float
    fitted: float


@dataclass(frozen=True)
class HoldOut:
    """A refit without the largest runs, and how it predicts them.

    Attributes
    ----------
    runs
        How many were held out.
    extrapolation
        The greatest factor by which one of them lies beyond the rest.
    error
        The mean of their predicted over their true loss, less 1.
    drift
        The error in log loss for each unit of log extrapolation.
    systematic
        Whether the drift is more than the scatter of the runs explains.
    """

    runs: int
    extrapolation: float
    error: float
    drift: float
    systematic: bool


def distance(runs: Runs, logs: Floats) -> Floats:
    """The log of the greatest factor by which an input, or compute, lies outside the runs'."""
    known = np.vstack([runs.logs, runs.log_work])
    asked = np.vstack([logs, logs[:2].sum(axis=0)])
    above, below = asked - known.max(axis=1)[:, None], known.min(axis=1)[:, None] - asked
    return np.maximum(above, below).max(axis=0).clip(0)


def outliers(fitter: Fitter, theta: Floats) -> tuple[Outlier, ...]:
    """The runs, furthest first, that normal scatter would give in under one table in twenty."""
    runs, residuals, free = fitter.runs, fitter.residuals(theta), len(fitter.space.names)
    sigma = np.median(np.sort(np.abs(residuals))[free:]) / _MEDIAN_IN_SIGMAS
    # A median is as precise as the standard deviation of 37% as many values.
    sigmas = stdtrit(max(0.37 * (len(runs) - free), 1), 1 - 0.025 / len(runs))
    far = np.count_nonzero(np.abs(residuals) > max(sigmas * sigma, 1e-3))
    return tuple(
        Outlier(int(runs.rows[i]), float(runs.loss[i]), float(runs.loss[i] / np.exp(residuals[i])))
        for i in np.argsort(-np.abs(residuals))[:far]
    )


def without_largest(fitter: Fitter, count: int, by: Floats) -> Fitter | None:
    """The fitter less the `count` runs of largest log `by` and their equals, if enough are left."""
    if count >= len(by):
        return None
    kept = by < np.sort(by)[-count] - _EQUAL
    smaller = replace(fitter, runs=fitter.runs[kept])
    return smaller if kept.any() and smaller.runs.distinct >= fitter.needed else None


def hold_outs(fitter: Fitter, seed: int) -> tuple[HoldOut, ...]:
    """The checks without the largest 10% and 30% of the runs, where enough are left."""
    work = fitter.runs.log_work
    cuts = (without_largest(fitter, max(1, round(s * len(work))), work) for s in _HELD_SHARES)
    different = {len(cut.runs): cut for cut in cuts if cut is not None}
    return tuple(_hold_out(fitter.runs, cut, seed) for cut in different.values())


def _hold_out(runs: Runs, smaller: Fitter, seed: int) -> HoldOut:
    held = runs[~np.isin(runs.rows, smaller.runs.rows)]
    theta = smaller.optimum()
    draws = resample(smaller, theta, _CHECK_RESAMPLES, seed)
    errors = np.log(smaller.law.loss(draws.vectors, held.logs)) - held.log_loss
    far = distance(smaller.runs, held.logs)
    drifts = errors @ far / (far @ far)
    by_chance = np.hypot(
        NORMAL_95 * draws.stretch * drifts.std(), scatter(smaller, theta) / np.linalg.norm(far)
    )
    return HoldOut(
        runs=len(held),
        extrapolation=float(np.exp(far.max())),
        error=float(np.expm1(errors[0]).mean()),
        drift=float(drifts[0]),
        systematic=bool(abs(drifts[0]) > max(by_chance, 1e-9)),
    )
