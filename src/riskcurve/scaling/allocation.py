"""The split of a budget, compute = cost * size * data, that gives the least loss."""

import math

import numpy as np

from riskcurve._types import Floats
from riskcurve.scaling.laws import Law

# Logs are kept within this, so that a law with an idle term still gives finite amounts.
LARGEST_LOG = 300.0
_GRID, _ZOOMS = np.linspace(-1, 1, 17), 10


def best_split(law: Law, theta: Floats, log_work: float, log_cap: float) -> Floats:
    """The logs of the best inputs, of shape (inputs, fits, 1), with size times data fixed.

    The cap is on data; for a law that knows repeats, it is on unique data only.
    """
    _, log_size_coef, b, log_data_coef, a = theta.T[:5, :, None]
    free = (np.log(a / b) + log_data_coef - log_size_coef + b * log_work) / (a + b)
    free = free.clip(-LARGEST_LOG, LARGEST_LOG)
    if "unique_data" not in law.inputs:
        data = np.minimum(free, log_cap)
        return np.stack([log_work - data, data])
    data = free
    if (free > log_cap).any():
        data = np.where(free > log_cap, _search(law, theta, log_work, log_cap), free)
    return _repeating(log_work, data, log_cap)


def least_loss(law: Law, theta: Floats, log_data: float) -> Floats:
    """The limit of the loss as size grows without end, for each vector."""
    logs = np.array([math.inf, log_data, log_data])[: len(law.inputs), None]
    return law.loss(theta, logs)[:, 0]


def loss_limit(law: Law, theta: Floats, log_cap: float) -> float:
    """The limit of the best loss as compute grows without end, under a cap."""
    if "unique_data" in law.inputs and log_cap < math.inf:
        return float(law.loss(theta[None], np.array([[math.inf], [math.inf], [log_cap]]))[0, 0])
    return float(theta[0] if log_cap == math.inf else least_loss(law, theta[None], log_cap)[0])


def work_for(law: Law, theta: Floats, loss: float, log_cap: float) -> float:
    """The log of the least size times data that reaches `loss`, by bisection."""
    low, high = -LARGEST_LOG, LARGEST_LOG
    with np.errstate(over="ignore"):
        while high - low > 1e-12:
            middle = (low + high) / 2
            reached = law.loss(theta[None], best_split(law, theta[None], middle, log_cap))
            low, high = (low, middle) if reached.item() <= loss else (middle, high)
    return high


def _repeating(log_work: float, data: Floats, log_cap: float) -> Floats:
    return np.stack([log_work - data, data, np.minimum(data, log_cap)])


def _search(law: Law, theta: Floats, log_work: float, log_cap: float) -> Floats:
    """Zoom in on the best log data, between one epoch and e ** 16 of them."""
    best, span = np.full((len(theta), 1), log_cap + 8), 8.0
    for _ in range(_ZOOMS):
        tried = best + span * _GRID
        losses = law.loss(theta, _repeating(log_work, tried, log_cap))
        best, span = np.take_along_axis(tried, losses.argmin(axis=1)[:, None], axis=1), span / 8
    return best
