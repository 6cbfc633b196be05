"""What a learner is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from riskcurve._types import Floats, Ints


@dataclass(frozen=True)
class Task:
    """Training and test rows, of which each fit uses the first n rows and first d columns.

    Attributes
    ----------
    X, y, X_test, y_test
        Finite float64 matrices, with a column of `y` for each target. They are never changed.
    intercept
        Whether an unpenalised intercept is fitted.
    scale
        The factor on the first d columns, for feature maps that shrink as they widen.
    groups, ordered
        What tuning must respect: a group code for each training row, or rows in time order.
    labels
        Whether the targets are one-hot classes, so that error rates are wanted too.
    watch
        The test rows whose predictions are kept, in rising order.
    noise_gains
        Whether to report what noise of unit variance in `y` would add to each error.
    norms
        Whether to report the coefficients' squared length.
    step_size
        The default step of a gradient method at (n, d). If None, each design sets its own.
    """

    X: Floats
    y: Floats
    X_test: Floats
    y_test: Floats
    intercept: bool = False
    scale: Callable[[int], float] | None = None
    groups: Ints | None = None
    ordered: bool = False
    labels: bool = False
    watch: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    noise_gains: bool = False
    step_size: Callable[[int, int], float] | None = None
    norms: bool = False


@dataclass(frozen=True)
class Scores:
    """Errors of every fit. The first three axes are n, d and the learner's parameter.

    Attributes
    ----------
    test, train
        Mean squared errors, with a last axis for the targets.
    rank
        The rank of the design, centred if there is an intercept; axes n and d only.
    predictions
        For the watched test rows, with two last axes for rows and targets.
    test_gain, train_gain
        What unit noise adds to `test` and `train` on average. None unless asked for, and for
        learners that are tuned or are no spectral filter.
    error_rate
        The share of test rows given the wrong class; None unless the targets are labels.
    chosen
        The parameter that ``"auto"`` chose; None for other learners.
    norm
        The coefficients' squared length, averaged over targets in a last axis of one; None unless
        asked for.
    """

    test: Floats
    train: Floats
    rank: Ints
    predictions: Floats
    test_gain: Floats | None = None
    train_gain: Floats | None = None
    error_rate: Floats | None = None
    chosen: Floats | None = None
    norm: Floats | None = None
