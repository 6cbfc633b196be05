"""A fitted law on plain arrays: its intervals, and its sensitivity to the runs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskcurve._types import Bools, Floats
from riskcurve.scaling import diagnostics, misfit
from riskcurve.scaling.allocation import UNCONSTRAINED, Constraints, best_split
from riskcurve.scaling.bootstrap import (
    MAX_ELEMENTS,
    NORMAL_95,
    UNBOUNDED,
    BootstrapSample,
    Interval,
)
from riskcurve.scaling.laws import EXPONENTS, LawForm
from riskcurve.scaling.regression import DEFAULT_DELTA, LawRegression
from riskcurve.scaling.runs import Runs, log_budget_of
from riskcurve.scaling.solver import DECAY_BOUNDS, EXPONENT_BOUNDS

# What can be wrong with a fitted parameter, in the words that notes use.
UNIDENTIFIED = "unidentified"
AT_LIMIT = "at its limit"
BARELY_DETERMINED = "barely determined"
# An exponent or a decay is barely determined if its interval spans more than this factor.
_LOOSE_SPAN = 5
# The sensitivity analysis refits without this many of the largest runs.
_N_LARGEST_DROPPED = 3


@dataclass(frozen=True, eq=False)
class Estimate:
    """A solved regression and its bootstrap. Diagnostics are computed when first needed.

    `table_notes` say what was left out of the table as given, and what was inferred about it.
    """

    regression: LawRegression
    bootstrap: BootstrapSample
    seed: int
    cost: float
    table_notes: tuple[str, ...] = ()

    @classmethod
    def given(cls, form: LawForm, parameters: Mapping[str, float], cost: float) -> "Estimate":
        """A law that has no runs, with every parameter pinned."""
        runs = Runs(form.inputs, np.empty((len(form.inputs), 0)), np.empty(0), np.empty(0, int))
        theta = [
            math.log(parameters[name]) if form.is_logged(name) else parameters[name]
            for name in form.parameters
        ]
        regression = LawRegression(runs, parameters, False, DEFAULT_DELTA)
        return cls(regression, BootstrapSample(np.array([theta]), 1.0), 0, cost)

    @property
    def has_runs(self) -> bool:
        """Whether the law was fitted, and not given by its constants."""
        return len(self.regression.runs) > 0

    @property
    def theta(self) -> Floats:
        """The parameter vector at the optimum."""
        return self.bootstrap.thetas[0]

    @property
    def n_resamples(self) -> int:
        """The number of bootstrap refits."""
        return len(self.bootstrap.thetas) - 1

    @cached_property
    def parameters(self) -> dict[str, float]:
        """The law's parameters by name."""
        form = self.regression.form
        fitted = {
            name: float(np.exp(value) if form.is_logged(name) else value)
            for name, value in zip(form.parameters, self.theta, strict=True)
        }
        # Pinned values are reported as given, without the rounding of exp(log(value)).
        return fitted | dict(self.regression.pins)

    @cached_property
    def identifiability(self) -> diagnostics.Identifiability:
        """Which parameters and predictions the runs cannot determine."""
        if not self.has_runs:
            return diagnostics.Identifiability((), (), (), None)
        return diagnostics.check_identifiability(self.regression, self.theta)

    @cached_property
    def outliers(self) -> tuple[diagnostics.Outlier, ...]:
        """The runs far from the law, furthest first."""
        return diagnostics.find_outliers(self.regression, self.theta) if self.has_runs else ()

    @cached_property
    def hold_outs(self) -> tuple[misfit.HoldOut, ...]:
        """The refits without the largest runs."""
        return misfit.hold_outs(self.regression, self.seed)

    @property
    def drift(self) -> float:
        """The standard deviation of misfit in log loss, for each unit of log extrapolation."""
        return misfit.total_drift(self.hold_outs)

    @cached_property
    def doubts(self) -> dict[str, str]:
        """The fitted parameters that cannot be relied on, each with what is wrong with it."""
        free = [name for name in self.parameters if name not in self.regression.pins]
        return {name: doubt for name in free if (doubt := self._doubt(name))}

    def _doubt(self, name: str) -> str | None:
        value = self.parameters[name]
        if name in self.identifiability.unidentified:
            return UNIDENTIFIED
        if name == "floor":
            return AT_LIMIT if value < 1e-9 * self.regression.runs.loss.min() else None
        if name.endswith("_coef"):
            return None  # its interval depends on the units, and on that of its exponent
        lowest, highest = EXPONENT_BOUNDS if name.endswith("_exponent") else DECAY_BOUNDS
        if not 1.001 * lowest < value < 0.999 * highest:
            return AT_LIMIT
        low, high = self.intervals.get(name, (value, value))
        return BARELY_DETERMINED if high > _LOOSE_SPAN * low else None

    @cached_property
    def alternatives(self) -> dict[str, Floats]:
        """A sensitivity analysis: the `theta` of other reasonable fits, by their description."""
        regression, runs = self.regression, self.regression.runs
        others = {}
        for name, log_key in [("size", runs.log_inputs[0]), ("compute", runs.log_budget)]:
            reduced = diagnostics.without_largest(regression, _N_LARGEST_DROPPED, log_key)
            if reduced is not None:
                n_dropped = runs.n_independent - reduced.runs.n_independent
                others[f"without the {n_dropped} largest runs by {name}"] = reduced
        ordinary = ~np.isin(runs.rows, [run.row for run in self.outliers])
        if self.outliers and (reduced := diagnostics.restricted(regression, ordinary)) is not None:
            count = len(self.outliers)
            dropped = "outlier" if count == 1 else f"{count} outliers"
            others[f"without the {dropped}"] = reduced
        if not regression.pins.keys() & set(EXPONENTS):
            other = replace(regression, tied=not regression.tied)
            if runs.n_distinct >= other.min_runs:
                others[f"with the exponents {'tied' if other.tied else 'free'}"] = other
        return {name: other.fit() for name, other in others.items()}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """A 95% interval for each parameter."""
        if not self.n_resamples:
            return {}
        form = self.regression.form
        ends = self.theta + self.bootstrap.margins(self.bootstrap.thetas)
        logged = np.array([form.is_logged(name) for name in form.parameters])
        with np.errstate(over="ignore"):
            low, high = np.where(logged, np.exp(ends), ends.clip(0)).tolist()
        fitted = dict(zip(form.parameters, zip(low, high, strict=True), strict=True))
        unidentified = dict.fromkeys(self.identifiability.unidentified, UNBOUNDED)
        pinned = {name: (value, value) for name, value in self.regression.pins.items()}
        return fitted | unidentified | pinned

    def log_budget(self, compute: float) -> float:
        """The log of size times data that `compute` buys; for a law in one input, of itself."""
        return math.log(compute / self._compute_per_budget)

    def compute(self, log_budget: float) -> float:
        """The inverse of `log_budget`."""
        return math.exp(log_budget) * self._compute_per_budget

    @property
    def _compute_per_budget(self) -> float:
        return self.cost if len(self.regression.form.terms) > 1 else 1.0

    def frontier(
        self, log_budget: float | Floats, constraints: Constraints = UNCONSTRAINED
    ) -> Floats:
        """The log inputs of least loss, with a column for each budget."""
        return best_split(self.regression.form, self.theta[None], log_budget, constraints)

    def loss(self, log_inputs: Floats) -> Floats:
        """The law's value at each column of `log_inputs`."""
        with np.errstate(over="ignore"):
            return self.regression.form.loss(self.theta[None], log_inputs)[0]

    def log_extrapolation(self, log_inputs: Floats) -> Floats:
        """The log of the factor by which each point lies outside the runs; NaN with no runs."""
        if not self.has_runs:
            return np.full(log_inputs.shape[1], np.nan)
        return diagnostics.log_extrapolation(self.regression.runs, log_inputs)

    def is_fragile(self, log_inputs: Floats) -> Bools:
        """Whether each point lies beyond the runs, and its loss depends on one of the `doubts`."""
        in_use = self.regression.form.parameters_in_use(self.theta, log_inputs)
        depends = np.any([in_use[name] for name in self.doubts], axis=0)
        return depends & (self.log_extrapolation(log_inputs) > diagnostics.TIE_TOL)

    def confidence_margins(self, log_inputs: Floats) -> Floats:
        """Two rows: how far the 95% interval of the typical log loss reaches down, and up.

        More size and more fresh data do not raise the loss. So however far a point lies, its
        interval reaches no higher than that of a smaller run at the edge of the runs.
        """
        if not self.has_runs:
            return np.zeros((2, log_inputs.shape[1]))
        margins = self._margins(log_inputs)
        if not self.regression.form.decays:
            edge = diagnostics.scaled_down_to(self.regression.runs, log_inputs)
            with np.errstate(invalid="ignore", divide="ignore"):
                ceiling = np.log(self.loss(edge) / self.loss(log_inputs)) + self._margins(edge)[1]
            np.fmin(margins[1], ceiling, out=margins[1], where=np.isfinite(margins[1]))
        return margins

    def _margins(self, log_inputs: Floats) -> Floats:
        """The margins of the bootstrap and of misfit, added in quadrature."""
        form, thetas = self.regression.form, self.bootstrap.thetas
        n_batches = 1 + log_inputs.shape[1] * len(thetas) // MAX_ELEMENTS
        batches = np.array_split(log_inputs, n_batches, axis=1)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            sampling = [self.bootstrap.margins(np.log(form.loss(thetas, x))) for x in batches]
            drifted = NORMAL_95 * self.drift * self.log_extrapolation(log_inputs)
            margins = np.hypot(np.hstack(sampling), drifted)
            margins[:, self.identifiability.not_estimable(form, log_inputs)] = np.inf
        return margins

    def prediction_bounds(self, log_inputs: Floats) -> Floats:
        """Four rows: the ends of the 95% prediction interval, then of the confidence interval.

        The prediction interval adds the scatter of one run, in quadrature.
        """
        confidence = self.confidence_margins(log_inputs)
        noise = diagnostics.residual_margin(self.regression, self.theta, log_budget_of(log_inputs))
        margins = np.vstack([np.hypot(confidence, noise), confidence])
        with np.errstate(over="ignore", invalid="ignore"):
            return self.loss(log_inputs) * np.exp(margins * [[-1], [1], [-1], [1]])
