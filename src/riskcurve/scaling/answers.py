"""What a scaling law answers: a predicted loss, the best use of a budget, and a comparison."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from riskcurve._types import Bools, Floats
from riskcurve.scaling.bootstrap import Interval

Values: TypeAlias = float | Floats


@dataclass(frozen=True)
class Prediction:
    """A predicted loss and its 95% intervals, each a number or an array like the inputs.

    Attributes
    ----------
    loss
        The law's value.
    low, high
        The interval for the loss of one new run. It allows for the uncertainty of the fit, for
        misfit that grows with `extrapolation`, and for the scatter of runs. It is 0 to infinity
        where the runs do not determine the loss.
    mean_low, mean_high
        The same without the scatter: the interval for the typical loss of such runs.
    extrapolation
        The greatest factor by which an input, or compute, lies outside the runs'; 1 within them.
    fragile
        Whether the loss lies beyond the runs and depends on a parameter that is unidentified, at
        its limit or barely determined.
    """

    loss: Values
    low: Values
    high: Values
    mean_low: Values
    mean_high: Values
    extrapolation: Values
    fragile: bool | Bools


@dataclass(frozen=True)
class Allocation:
    """The best use of a budget.

    Attributes
    ----------
    compute, size, data, loss, data_per_size
        The budget, its best split, the loss there, and data over size (tokens per parameter).
    epochs
        Data over unique data. It exceeds 1 only for the repeated-data law under a cap.
    extrapolation
        As in a `Prediction`; NaN for a law that has no runs.
    intervals
        95% intervals for size, data, data_per_size, one run's loss and, with the repeated-data
        law, epochs. All allow for misfit. Empty with no bootstrap.
    alternatives
        The data per size under other reasonable fits, by their description.
    fragile, reasons
        Whether the runs fail to settle the split, and why: an alternative moves the data per size
        by a factor of 2, the refits spread it over a factor of 10, or it depends on a parameter
        that is unidentified, at its limit or barely determined.
    training_compute, inference_compute
        What each takes of the budget. They add up to less only if size and data are both capped.
    """

    compute: float
    size: float
    data: float
    loss: float
    data_per_size: float
    epochs: float
    extrapolation: float
    intervals: dict[str, Interval]
    alternatives: dict[str, float]
    fragile: bool
    reasons: tuple[str, ...]
    training_compute: float
    inference_compute: float


@dataclass(frozen=True)
class Comparison:
    """One recipe against another, each at its own best split of the same compute.

    Attributes
    ----------
    compute, loss, other_loss
        The budget, and the loss that each law reaches with it.
    difference
        `loss` less `other_loss`: negative if the first recipe is the better.
    multiplier
        The compute that the other recipe needs to reach `loss`, over `compute`: above 1 if the
        first recipe is the better, and infinite if the other never gets there.
    extrapolation
        As in a `Prediction`, for the law that is further from its runs.
    intervals
        95% intervals for difference and multiplier. Empty if either fit has no bootstrap.
    fragile
        Whether either law is fragile, as in a `Prediction`, at a split that the answer rests on.
    """

    compute: float
    loss: float
    other_loss: float
    difference: float
    multiplier: float
    extrapolation: float
    intervals: dict[str, Interval]
    fragile: bool
