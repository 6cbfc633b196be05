"""How far a law drifts from the truth beyond its runs.

No law is exact, so its error in log loss grows with the log of the extrapolation. The standard
deviation of that slope is the drift. Part of it is always allowed for, because misfit that matters
at a hundred times the compute seldom shows within the runs. The rest is measured on the table at
hand, by holding out its largest runs.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from riskcurve.scaling import diagnostics
from riskcurve.scaling.bootstrap import NORMAL_95, resample
from riskcurve.scaling.regression import LawRegression
from riskcurve.scaling.runs import Runs

# `python benchmarks/scaling_backtest.py` fits both constants to public sweeps of language models.
# The first is the drift of the log loss, and the second that of the log of the best size.
BASE_DRIFT = 0.007
SPLIT_DRIFT = 0.13

_HOLD_OUT_SHARES = (0.1, 0.3)
_HOLD_OUT_RESAMPLES = 100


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
        The median of their errors in log loss for each unit of log extrapolation.
    systematic
        Whether the drift is more than `chance`.
    chance
        The drift that the scatter of the runs would exceed one time in twenty.
    """

    runs: int
    extrapolation: float
    error: float
    drift: float
    systematic: bool
    chance: float


def total_drift(checks: Iterable[HoldOut]) -> float:
    """The base drift and the worst that the checks show beyond chance, added in quadrature."""
    excess = max((check.drift**2 - check.chance**2 for check in checks), default=0)
    return math.sqrt(BASE_DRIFT**2 + max(excess, 0))


def hold_outs(regression: LawRegression, seed: int) -> tuple[HoldOut, ...]:
    """Predict the largest 10% and 30% of the runs from the rest, where enough are left."""
    runs = regression.runs
    # Ties can make both shares hold out the same runs, so keep one split of each size.
    by_size = {}
    for share in _HOLD_OUT_SHARES:
        count = max(1, round(share * runs.n_independent))
        if (train := diagnostics.without_largest(regression, count, runs.log_budget)) is not None:
            by_size[len(train.runs)] = train
    checks = (_hold_out(runs, train, seed) for train in by_size.values())
    return tuple(check for check in checks if check is not None)


def _hold_out(runs: Runs, train: LawRegression, seed: int) -> HoldOut | None:
    theta = train.fit()
    if not len(test := diagnostics.testable(runs, train, theta)):
        return None
    bootstrap = resample(train, theta, _HOLD_OUT_RESAMPLES, seed)
    errors = np.log(train.form.loss(bootstrap.thetas, test.log_inputs)) - test.log_loss
    distance = diagnostics.log_extrapolation(train.runs, test.log_inputs)
    # With the median, a few failed runs among those held out do not widen every interval.
    drifts = np.median(errors / distance, axis=1)
    scatter = diagnostics.residual_margin(train, theta, test.log_budget).max()
    margin_from_fit = NORMAL_95 * bootstrap.width_factor * drifts.std()
    margin_from_noise = scatter / (np.median(distance) * math.sqrt(test.n_independent))
    chance = max(math.hypot(margin_from_fit, margin_from_noise), 1e-9)
    return HoldOut(
        runs=test.n_independent,
        extrapolation=float(np.exp(distance.max())),
        error=float(np.expm1(errors[0]).mean()),
        drift=float(drifts[0]),
        systematic=bool(abs(drifts[0]) > chance),
        chance=chance,
    )
