"""What a scaling law answers: a predicted loss, and the best use of a budget."""

from dataclasses import dataclass
from typing import TypeAlias

from riskcurve._types import Floats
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
    """

    loss: Values
    low: Values
    high: Values
    mean_low: Values
    mean_high: Values
    extrapolation: Values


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
        As in a `Prediction`.
    intervals
        95% intervals for size, data, data_per_size and one run's loss; empty with no bootstrap.
        Only that of the loss allows for misfit.
    alternatives
        The data per size under other reasonable fits, by their description.
    fragile
        Whether an alternative moves the data per size by a factor of 2, its interval spans a
        factor of 10, or the runs leave a parameter unidentified.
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
