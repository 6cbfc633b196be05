"""The compute-optimal split of a budget between model size and data.

Training costs ``cost * size * data``. Inference is a forward pass only, which costs a third as
much for each token (Sardana et al. 2024). So a budget fixes ``size * (data + inference_data / 3)``,
and `log_budget` is the log of that product.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats
from riskcurve.scaling.laws import LawForm, size_and_data_terms

INFERENCE_SHARE = 1 / 3
# Logs are clipped to this, so that amounts stay finite when a term of the law is negligible.
MAX_LOG = 300.0
# This log stands for an infinite amount. Unlike infinity, it can be subtracted from itself.
_LOG_INFINITY = 1e9
# The search for the best log data starts this far on each side of the closed form. Each refinement
# narrows it to one step of its grid.
_SEARCH_HALF_WIDTH = 64.0
_STEPS_EACH_SIDE = 8
_GRID = np.linspace(-1, 1, 2 * _STEPS_EACH_SIDE + 1)
_N_REFINEMENTS = 12


@dataclass(frozen=True)
class Constraints:
    """Caps on data and size, and the data that the model will process once it is trained.

    For the repeated-data law `max_data` caps the unique data, which may be used many times.
    """

    max_data: float = math.inf
    max_size: float = math.inf
    inference_data: float = 0.0


UNCONSTRAINED = Constraints()


def best_split(
    form: LawForm,
    theta: Floats,
    log_budget: float | Floats,
    constraints: Constraints = UNCONSTRAINED,
) -> Floats:
    """The log inputs of least loss, of shape (n_inputs, n).

    Either `theta` has n rows or `log_budget` has n values. With no inference and no repeats, this
    is the closed form for the law of Hoffmann et al. (2022). A law in one input spends all on it.
    """
    log_budgets = np.reshape(log_budget, (-1, 1))
    if len(form.terms) == 1:
        return log_budgets.T
    log_size_coef, b, log_data_coef, a = size_and_data_terms(theta)
    log_data = (np.log(a / b) + log_data_coef - log_size_coef + b * log_budgets) / (a + b)
    log_data = log_data.clip(-MAX_LOG, MAX_LOG)
    repeats = (log_data > math.log(constraints.max_data)) & bool(form.decays)
    if (no_closed_form := repeats | (constraints.inference_data > 0)).any():
        searched = _search(form, theta, log_budgets, log_data, constraints)
        log_data = np.where(no_closed_form, searched, log_data)
    return split_at(form, log_budgets, log_data, constraints)[..., 0]


def split_at(
    form: LawForm, log_budget: float | Floats, log_data: Floats, constraints: Constraints
) -> Floats:
    """The log inputs that spend the budget on as near to `log_data` as the caps allow.

    The loss has one minimum along a budget, so the best split under caps is the nearest to the
    best without them. If both caps bind, part of the budget is left over.
    """
    log_max_data, log_max_size = math.log(constraints.max_data), math.log(constraints.max_size)
    inference = INFERENCE_SHARE * constraints.inference_data
    with np.errstate(divide="ignore"):
        data_at_max_size = np.maximum(np.exp(log_budget - log_max_size) - inference, 0)
        log_data = np.maximum(log_data, np.log(data_at_max_size))
        log_unique = np.minimum(log_data, log_max_data)
        log_data = log_data if form.decays else log_unique
        log_size = np.minimum(log_budget - np.logaddexp(log_data, np.log(inference)), log_max_size)
    return np.stack([log_size, log_data, log_unique])[: len(form.inputs)]


def least_loss(form: LawForm, theta: Floats, log_data: float) -> float:
    """The loss at infinite size after one pass over the data."""
    return _loss_at(form, theta, [math.inf, log_data, log_data])


def loss_limit(form: LawForm, theta: Floats, constraints: Constraints) -> float:
    """The loss at infinite compute, under the caps."""
    log_max_data = math.log(constraints.max_data)
    log_data = math.inf if form.decays else log_max_data
    return _loss_at(form, theta, [math.log(constraints.max_size), log_data, log_max_data])


def log_budget_for(
    form: LawForm, theta: Floats, loss: float, constraints: Constraints = UNCONSTRAINED
) -> float:
    """The least `log_budget` whose best split reaches `loss`; infinite if none in range does."""

    def reaches(log_budget: float) -> bool:
        split = best_split(form, theta[None], log_budget, constraints)
        return bool(form.loss(theta[None], split).item() <= loss)

    # The loss can overflow at the low end of the bracket, which bisection does not mind.
    with np.errstate(over="ignore"):
        if not reaches(MAX_LOG):
            return math.inf
        return -MAX_LOG if reaches(-MAX_LOG) else turning_point(reaches, -MAX_LOG, MAX_LOG, 1e-12)


def turning_point(holds: Callable[[float], bool], low: float, high: float, tol: float) -> float:
    """Where a condition that differs at `low` and `high` changes, by bisection."""
    # scipy.optimize is slow to import, and nothing else in a scaling fit needs it.
    from scipy.optimize import bisect

    # Near the floor, a range of budgets rounds to the same loss. A sign that is never 0 makes
    # the search go on to the end of that range.
    return bisect(lambda x: 1 if holds(x) else -1, low, high, xtol=tol)


def _loss_at(form: LawForm, theta: Floats, log_inputs: list[float]) -> float:
    finite = np.minimum(log_inputs[: len(form.inputs)], _LOG_INFINITY)
    return form.loss(theta[None], finite[:, None]).item()


def _search(
    form: LawForm, theta: Floats, log_budget: Floats, start: Floats, constraints: Constraints
) -> Floats:
    """The log data of least loss, for each row of `start`.

    A grid is refined around its best point. Unlike a scalar minimiser, that handles all the
    bootstrap refits in one array operation.
    """
    # The floor moves no minimum, and would round away the differences near it.
    theta = np.broadcast_to(theta, (len(start), theta.shape[1])).copy()
    theta[:, 0] = 0
    # Caps make the loss flat beyond them, which would mislead the search. They are applied later.
    uncapped = Constraints(
        max_data=constraints.max_data if form.decays else math.inf,
        inference_data=constraints.inference_data,
    )
    best, half_width = start, _SEARCH_HALF_WIDTH
    for _ in range(_N_REFINEMENTS):
        grid = best + half_width * _GRID
        with np.errstate(over="ignore"):
            losses = form.loss(theta, split_at(form, log_budget, grid, uncapped))
        best = np.take_along_axis(grid, losses.argmin(axis=1)[:, None], axis=1)
        half_width /= _STEPS_EACH_SIDE
    return best
