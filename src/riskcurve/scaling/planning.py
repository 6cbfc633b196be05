"""Plans with their uncertainty: the split of a budget, and the compute that reaches a loss."""

import math
from collections.abc import Callable

import numpy as np

from riskcurve._types import Bools, Floats
from riskcurve.scaling import allocation, misfit
from riskcurve.scaling.allocation import MAX_LOG, Constraints, best_split
from riskcurve.scaling.answers import Allocation
from riskcurve.scaling.bootstrap import NORMAL_95, UNBOUNDED, Interval
from riskcurve.scaling.inference import UNIDENTIFIED, Estimate

# An allocation is fragile if another fit moves data per size by more than this factor.
_FRAGILE_SHIFT = 2.0
# It is also fragile if the bootstrap's interval of data per size spans more than this factor.
_FRAGILE_SPAN = 10.0
# The ends of an interval of compute are looked for at these distances from its estimate, in logs.
_BUDGET_STEPS = np.linspace(-50, 50, 201)


def allocate(estimate: Estimate, compute: float, constraints: Constraints) -> Allocation:
    """The best split of `compute`, with its intervals and its sensitivity to the fit."""
    form, log_budget = estimate.regression.form, estimate.log_budget(compute)
    best = estimate.frontier(log_budget, constraints)
    amounts = {name: values.item() for name, values in _amounts(best).items()}
    alternatives = {
        description: _amounts(best_split(form, theta[None], log_budget, constraints))
        for description, theta in estimate.alternatives.items()
    }
    ratios = {name: other["data_per_size"].item() for name, other in alternatives.items()}
    in_use = form.parameters_in_use(estimate.theta, best)
    doubts = {name: doubt for name, doubt in estimate.doubts.items() if in_use[name].item()}

    reasons = [f"{name} is {doubt}" for name, doubt in doubts.items()]
    ratio = amounts["data_per_size"]
    if any(max(other, ratio) > _FRAGILE_SHIFT * min(other, ratio) for other in ratios.values()):
        reasons.append(f"another fit moves data per size by over {_FRAGILE_SHIFT:g} times")

    intervals: dict[str, Interval] = {}
    if estimate.n_resamples:
        from_refits, intervals = _split_intervals(estimate, log_budget, constraints)
        # Misfit grows with distance for every table. Only the refits tell how good this one is.
        low, high = from_refits["data_per_size"]
        if high > _FRAGILE_SPAN * low:
            reasons.append(f"the refits spread data per size over {_FRAGILE_SPAN:g} times")
        if UNIDENTIFIED in doubts.values():
            intervals = dict.fromkeys(intervals, UNBOUNDED)
        intervals["loss"] = tuple(estimate.prediction_bounds(best)[:2, 0].tolist())

    cost_per_token = estimate.cost * amounts["size"]
    return Allocation(
        compute=compute,
        **amounts,
        loss=estimate.loss(best).item(),
        extrapolation=float(np.exp(estimate.log_extrapolation(best)[0])),
        intervals=intervals,
        alternatives=ratios,
        fragile=bool(reasons),
        reasons=tuple(reasons),
        training_compute=cost_per_token * amounts["data"],
        inference_compute=cost_per_token * allocation.INFERENCE_SHARE * constraints.inference_data,
    )


def compute_for(estimate: Estimate, loss: float, constraints: Constraints) -> float:
    """The least compute whose best split reaches `loss`."""
    form = estimate.regression.form
    if loss <= (limit := allocation.loss_limit(form, estimate.theta, constraints)):
        caps = {"that much data": constraints.max_data, "that size": constraints.max_size}
        capped = " and ".join(name for name, cap in caps.items() if cap < math.inf)
        condition = f" with {capped}" if capped else ""
        raise ValueError(
            f"No compute reaches a loss of {loss:g}: the law stays above {limit:.6g}{condition}."
        )
    log_budget = allocation.log_budget_for(form, estimate.theta, loss, constraints)
    if log_budget == math.inf:
        raise ValueError(f"A loss of {loss:g} would need more compute than 1e130.")
    return estimate.compute(log_budget)


def compute_interval(estimate: Estimate, loss: float, constraints: Constraints) -> Interval:
    """The budgets at which the 95% interval of the best run's loss holds `loss`."""

    def gap_bounds(log_budgets: Floats) -> Floats:
        return estimate.prediction_bounds(estimate.frontier(log_budgets, constraints))[:2] - loss

    centre = estimate.log_budget(compute_for(estimate, loss, constraints))
    low, high = compatible_budgets(gap_bounds, centre)
    return estimate.compute(low), estimate.compute(high)


def compatible_budgets(gap_bounds: Callable[[Floats], Floats], centre: float) -> Interval:
    """The log budgets that may reach a target loss, found by inverting the loss's interval.

    `gap_bounds` takes log budgets, and gives two rows: the ends of the interval of the loss there
    less the target. Far beyond the runs, that interval can widen faster than the loss falls. If it
    never lies wholly below the target, the upper end of the budgets is infinite.
    """
    grid = (centre + _BUDGET_STEPS).clip(-MAX_LOG, MAX_LOG)
    too_little = _first_where(lambda log_budgets: gap_bounds(log_budgets)[0] > 0, grid[::-1])
    enough = _first_where(lambda log_budgets: gap_bounds(log_budgets)[1] < 0, grid)
    return too_little, enough


def _first_where(holds: Callable[[Floats], Bools], grid: Floats) -> float:
    """Where a condition first holds along a rising or falling grid, refined by bisection.

    If that is off either end of the grid, the answer is the infinity at that end.
    """
    far_end = math.copysign(math.inf, grid[-1] - grid[0])
    if not (found := holds(grid)).any():
        return far_end
    if (index := int(found.argmax())) == 0:
        return -far_end
    low, high = sorted(grid[index - 1 : index + 1].tolist())
    return allocation.turning_point(lambda x: bool(holds(np.array([x]))[0]), low, high, 1e-6)


def _amounts(split: Floats) -> dict[str, Floats]:
    log_size, log_data, log_unique = split[0], split[1], split[-1]
    logs = {
        "size": log_size,
        "data": log_data,
        "data_per_size": log_data - log_size,
        "epochs": log_data - log_unique,
    }
    with np.errstate(over="ignore"):
        return {name: np.exp(values) for name, values in logs.items()}


def _split_intervals(
    estimate: Estimate, log_budget: float, constraints: Constraints
) -> tuple[dict[str, Interval], dict[str, Interval]]:
    """The 95% intervals of a split's amounts: from the refits alone, and with misfit added."""
    form = estimate.regression.form
    log_data = best_split(form, estimate.bootstrap.thetas, log_budget, constraints)[1]

    def intervals(margins: Floats) -> dict[str, Interval]:
        log_ends = log_data[0] + np.abs(margins) * [-1, 1]
        ends = _amounts(allocation.split_at(form, log_budget, log_ends, constraints))
        if not form.decays:
            del ends["epochs"]
        return {name: (pair.min().item(), pair.max().item()) for name, pair in ends.items()}

    sampling = estimate.bootstrap.margins(log_data)
    with_misfit = np.hypot(sampling, _misfit_margins(estimate, log_budget, constraints))
    return intervals(sampling), intervals(with_misfit)


def _misfit_margins(estimate: Estimate, log_budget: float, constraints: Constraints) -> Floats:
    """How far misfit may move the best log data, down and up.

    Misfit is a tilt of the law, with one term up and the other down. Solving the tilted laws moves
    the split only as far as the constraints let it.
    """
    form, theta = estimate.regression.form, estimate.theta
    best = estimate.frontier(log_budget, constraints)
    shift = NORMAL_95 * misfit.SPLIT_DRIFT * estimate.log_extrapolation(best)[0]
    # By the closed form, this change of the log coefficients moves the log data by `shift`.
    tilt = np.zeros_like(theta)
    tilt[form.coef_slice] = np.array([-1, 1]) * shift * theta[form.exponent_slice].sum() / 2
    tilted = best_split(form, np.array([theta - tilt, theta + tilt]), log_budget, constraints)[1]
    return np.sort(tilted) - best[1]
