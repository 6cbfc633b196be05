"""A fit and all that is inferred from it, on bare arrays. Each check is made when first needed."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskcurve._types import Floats
from riskcurve.scaling import checks
from riskcurve.scaling.allocation import best_split
from riskcurve.scaling.answers import Allocation, Interval
from riskcurve.scaling.bootstrap import NORMAL_95, Draws, scatter
from riskcurve.scaling.fitter import Fitter
from riskcurve.scaling.identify import Gaps, find_gaps

_OPEN = (0.0, math.inf)
_FRAGILE_SHIFT, _FRAGILE_SPAN = 2.0, 10.0
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """The optimum of `fitter` and its refits, if any, with the `seed` that drew them."""

    fitter: Fitter
    draws: Draws
    seed: int
    cost: float

    @property
    def theta(self) -> Floats:
        """The parameter vector at the optimum."""
        return self.draws.vectors[0]

    @property
    def resamples(self) -> int:
        """The number of refits."""
        return len(self.draws.vectors) - 1

    @cached_property
    def parameters(self) -> dict[str, float]:
        """The law's parameters by name."""
        law = self.fitter.law
        return {
            name: float(np.exp(value) if law.is_logged(name) else value)
            for name, value in zip(law.parameters, self.theta, strict=True)
        } | dict(self.fitter.pins)

    @cached_property
    def gaps(self) -> Gaps:
        """What the runs leave open."""
        return find_gaps(self.fitter, self.theta)

    @cached_property
    def hold_outs(self) -> tuple[checks.HoldOut, ...]:
        """The refits without the largest runs."""
        return checks.hold_outs(self.fitter, self.seed)

    @cached_property
    def alternatives(self) -> dict[str, Floats]:
        """The optima of other reasonable fits, by their description."""
        fitter, others = self.fitter, {}
        for name, by in [("size", fitter.runs.logs[0]), ("compute", fitter.runs.log_work)]:
            if (smaller := checks.without_largest(fitter, 3, by)) is not None:
                count = len(fitter.runs) - len(smaller.runs)
                others[f"without the {count} largest runs by {name}"] = smaller
        if not fitter.pins.keys() & {"size_exponent", "data_exponent"}:
            other = replace(fitter, tied=not fitter.tied)
            if other.runs.distinct >= other.needed:
                others[f"with the exponents {'tied' if other.tied else 'free'}"] = other
        return {name: other.optimum() for name, other in others.items()}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """A 95% interval for each parameter."""
        if not self.resamples:
            return {}
        law, ends = self.fitter.law, self.theta + self.draws.reach(self.draws.vectors)
        logged = np.array([law.is_logged(name) for name in law.parameters])
        with np.errstate(over="ignore"):
            low, high = np.where(logged, np.exp(ends), ends.clip(0)).tolist()
        found = dict(zip(law.parameters, zip(low, high, strict=True), strict=True))
        pinned = {name: (value, value) for name, value in self.fitter.pins.items()}
        return found | dict.fromkeys(self.gaps.parameters, _OPEN) | pinned

    def bounds(self, logs: Floats) -> Floats:
        """At each input, the low and high loss of a new run, and then those of the mean."""
        fitter, draws = self.fitter, self.draws
        pieces = np.array_split(logs, 1 + logs.shape[1] * len(draws.vectors) // _CELLS_AT_ONCE, 1)
        drift = max((abs(check.drift) for check in self.hold_outs if check.systematic), default=0)
        with np.errstate(over="ignore", invalid="ignore"):
            reach = [draws.reach(np.log(fitter.law.loss(draws.vectors, at))) for at in pieces]
            # The worst drift seen in the checks is taken as one standard deviation of the misfit.
            misfit = NORMAL_95 * drift * checks.distance(fitter.runs, logs)
            mean = np.hypot(np.hstack(reach), misfit)
            mean[:, self.gaps.leave_open(fitter, logs)] = np.inf
            both = np.vstack([np.hypot(mean, scatter(fitter, self.theta)), mean])
            return fitter.law.loss(self.theta[None], logs) * np.exp(both * [[-1], [1], [-1], [1]])

    def allocate(self, compute: float, log_cap: float) -> Allocation:
        """The best split of `compute`, with its intervals and its fragility."""
        law, log_work = self.fitter.law, math.log(compute / self.cost)
        splits = best_split(law, self.draws.vectors, log_work, log_cap)[..., 0]
        best, intervals = splits[:, :1], {}
        with np.errstate(over="ignore"):
            size, data = np.exp(splits[:2])
            amounts = {"size": size, "data": data, "data_per_size": data / size}
        others = {
            name: float(
                np.exp(2 * best_split(law, theta[None], log_work, log_cap)[1] - log_work)[0, 0]
            )
            for name, theta in self.alternatives.items()
        }
        undetermined = any(name not in law.further for name in self.gaps.parameters) or (
            bool(self.gaps.parameters) and best[1, 0] > log_cap
        )
        if self.resamples:
            for name, values in amounts.items():
                intervals[name] = _OPEN if undetermined else self.draws.ratio_interval(values)
            intervals["loss"] = tuple(self.bounds(best)[:2, 0].tolist())
        ratio = float(amounts["data_per_size"][0])
        low, high = intervals.get("data_per_size", (ratio, ratio))
        shifted = any(max(r, ratio) > _FRAGILE_SHIFT * min(r, ratio) for r in others.values())
        return Allocation(
            compute=compute,
            **{name: float(values[0]) for name, values in amounts.items()},
            loss=law.loss(self.theta[None], best).item(),
            epochs=math.exp(best[1, 0] - best[-1, 0]),
            extrapolation=float(np.exp(checks.distance(self.fitter.runs, best)[0])),
            intervals=intervals,
            alternatives=others,
            fragile=bool(undetermined or shifted or high > _FRAGILE_SPAN * low),
        )
