"""The compute-optimal split of a budget between model size and data.

Since ``compute = cost * size * data``, a budget fixes size times data, and `log_budget` is the log
of that product. `log_cap` is the log of the most data allowed, or infinity.
"""

import math

import numpy as np

from riskcurve._types import Floats
from riskcurve.scaling.laws import LawForm

# Logs are clipped to this, so that amounts stay finite when a term of the law is negligible.
_MAX_LOG = 300.0
_GRID = np.linspace(-1, 1, 17)
_N_REFINEMENTS = 10


def best_split(form: LawForm, theta: Floats, log_budget: float, log_cap: float) -> Floats:
    """The log inputs of least loss for each row of `theta`, of shape (n_inputs, n_fits, 1).

    Without a cap this is the closed form for the law of Hoffmann et al. (2022). For the
    repeated-data law the cap is on unique data, which may be used for several epochs.
    """
    _, log_size_coef, b, log_data_coef, a = theta.T[:5, :, None]
    log_data = (np.log(a / b) + log_data_coef - log_size_coef + b * log_budget) / (a + b)
    log_data = log_data.clip(-_MAX_LOG, _MAX_LOG)
    if "unique_data" not in form.inputs:
        log_data = np.minimum(log_data, log_cap)
        return np.stack([log_budget - log_data, log_data])
    if (capped := log_data > log_cap).any():
        log_data = np.where(capped, _search_epochs(form, theta, log_budget, log_cap), log_data)
    return _inputs_with_repeats(log_budget, log_data, log_cap)


def least_loss(form: LawForm, theta: Floats, log_data: float) -> Floats:
    """The loss at infinite size after one pass over the data, for each row of `theta`."""
    log_inputs = np.array([math.inf, log_data, log_data])[: len(form.inputs), None]
    return form.loss(theta, log_inputs)[:, 0]


def loss_limit(form: LawForm, theta: Floats, log_cap: float) -> float:
    """The loss at infinite compute, under the cap on data."""
    if log_cap == math.inf:
        return float(theta[0])
    log_inputs = (
        [math.inf, math.inf, log_cap] if "unique_data" in form.inputs else [math.inf, log_cap]
    )
    return form.loss(theta[None], np.array(log_inputs)[:, None]).item()


def log_budget_for(form: LawForm, theta: Floats, loss: float, log_cap: float) -> float:
    """The least `log_budget` whose best split reaches `loss`; infinite if none in range does."""
    # scipy.optimize is slow to import, and nothing else in a scaling fit needs it.
    from scipy.optimize import bisect

    def sign(log_budget: float) -> int:
        # Near the floor, a range of budgets rounds to the same loss. A sign that is never 0 makes
        # the search go on to the least of them.
        split = best_split(form, theta[None], log_budget, log_cap)
        return -1 if form.loss(theta[None], split).item() <= loss else 1

    # The loss can overflow at the low end of the bracket, which bisection does not mind.
    with np.errstate(over="ignore"):
        if sign(_MAX_LOG) > 0:
            return math.inf
        if sign(-_MAX_LOG) < 0:
            return -_MAX_LOG
        return bisect(sign, -_MAX_LOG, _MAX_LOG, xtol=1e-12)


def _inputs_with_repeats(log_budget: float, log_data: Floats, log_cap: float) -> Floats:
    """The logs of size, data and unique data."""
    return np.stack([log_budget - log_data, log_data, np.minimum(log_data, log_cap)])


def _search_epochs(form: LawForm, theta: Floats, log_budget: float, log_cap: float) -> Floats:
    """The best log data, between 1 and e ** 16 epochs, for each row of `theta`.

    A grid is refined around its best point. Unlike a scalar minimiser, that handles all the
    bootstrap refits in one array operation.
    """
    half_width = 8.0
    best = np.full((len(theta), 1), log_cap + half_width)
    for _ in range(_N_REFINEMENTS):
        grid = best + half_width * _GRID
        losses = form.loss(theta, _inputs_with_repeats(log_budget, grid, log_cap))
        best = np.take_along_axis(grid, losses.argmin(axis=1)[:, None], axis=1)
        half_width /= 8
    return best
