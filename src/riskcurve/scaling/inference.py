"""A fitted law on plain arrays: its intervals, its sensitivity to the runs, and its saved form."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from riskcurve._types import Floats
from riskcurve.scaling import diagnostics
from riskcurve.scaling.allocation import best_split
from riskcurve.scaling.answers import Allocation
from riskcurve.scaling.bootstrap import MAX_ELEMENTS, NORMAL_95, BootstrapSample, Interval
from riskcurve.scaling.inputs import Runs
from riskcurve.scaling.regression import LawRegression

_UNBOUNDED = (0.0, math.inf)
# An allocation is fragile if another fit moves data per size by more than the first factor, or if
# the interval of data per size spans more than the second.
_FRAGILE_SHIFT, _FRAGILE_SPAN = 2.0, 10.0
_FILE_KIND = "ScalingLaw"


@dataclass(frozen=True, eq=False)
class Estimate:
    """A solved regression and its bootstrap. Diagnostics are computed when first needed."""

    regression: LawRegression
    bootstrap: BootstrapSample
    seed: int
    cost: float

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
        return diagnostics.check_identifiability(self.regression, self.theta)

    @cached_property
    def hold_outs(self) -> tuple[diagnostics.HoldOut, ...]:
        """The refits without the largest runs."""
        return diagnostics.hold_outs(self.regression, self.seed)

    @cached_property
    def alternatives(self) -> dict[str, Floats]:
        """A sensitivity analysis: the `theta` of other reasonable fits, by their description."""
        regression, runs = self.regression, self.regression.runs
        others = {}
        for name, log_key in [("size", runs.log_inputs[0]), ("compute", runs.log_budget)]:
            if (reduced := diagnostics.without_largest(regression, 3, log_key)) is not None:
                n_dropped = len(runs) - len(reduced.runs)
                others[f"without the {n_dropped} largest runs by {name}"] = reduced
        if not regression.pins.keys() & {"size_exponent", "data_exponent"}:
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
        unidentified = dict.fromkeys(self.identifiability.unidentified, _UNBOUNDED)
        pinned = {name: (value, value) for name, value in self.regression.pins.items()}
        return fitted | unidentified | pinned

    def prediction_bounds(self, log_inputs: Floats) -> Floats:
        """Four rows: the ends of the 95% prediction interval, then of the confidence interval.

        Margins in log loss are added in quadrature. The confidence interval has those of the
        bootstrap and of misspecification; the prediction interval adds that of the residuals.
        """
        form, thetas = self.regression.form, self.bootstrap.thetas
        n_batches = 1 + log_inputs.shape[1] * len(thetas) // MAX_ELEMENTS
        batches = np.array_split(log_inputs, n_batches, axis=1)
        # The worst drift on held-out runs is taken as one standard deviation of misspecification.
        drift = max((abs(check.drift) for check in self.hold_outs if check.systematic), default=0)
        with np.errstate(over="ignore", invalid="ignore"):
            sampling = [self.bootstrap.margins(np.log(form.loss(thetas, x))) for x in batches]
            distance = diagnostics.log_extrapolation(self.regression.runs, log_inputs)
            confidence = np.hypot(np.hstack(sampling), NORMAL_95 * drift * distance)
            confidence[:, self.identifiability.not_estimable(form, log_inputs)] = np.inf
            noise = diagnostics.residual_margin(self.regression, self.theta)
            margins = np.vstack([np.hypot(confidence, noise), confidence])
            signs = [[-1], [1], [-1], [1]]
            return form.loss(self.theta[None], log_inputs) * np.exp(margins * signs)

    def allocate(self, compute: float, log_cap: float) -> Allocation:
        """The best split of `compute`, with its intervals and its sensitivity to the fit."""
        form, log_budget = self.regression.form, math.log(compute / self.cost)
        splits = best_split(form, self.bootstrap.thetas, log_budget, log_cap)[..., 0]
        best = splits[:, :1]
        with np.errstate(over="ignore"):
            size, data = np.exp(splits[:2])
            amounts = {"size": size, "data": data, "data_per_size": data / size}

        alternatives = {}
        for description, theta in self.alternatives.items():
            log_data = best_split(form, theta[None], log_budget, log_cap)[1]
            alternatives[description] = np.exp(2 * log_data - log_budget).item()

        # The decay constants affect the split only if it repeats data.
        repeats_data = best[1, 0] > log_cap
        unidentified = any(
            repeats_data or name not in form.decays for name in self.identifiability.unidentified
        )
        intervals = {}
        if self.n_resamples:
            for name, values in amounts.items():
                intervals[name] = (
                    _UNBOUNDED if unidentified else self.bootstrap.positive_interval(values)
                )
            intervals["loss"] = tuple(self.prediction_bounds(best)[:2, 0].tolist())

        ratio = float(amounts["data_per_size"][0])
        low, high = intervals.get("data_per_size", (ratio, ratio))
        shifted = any(max(r, ratio) > _FRAGILE_SHIFT * min(r, ratio) for r in alternatives.values())
        distance = diagnostics.log_extrapolation(self.regression.runs, best)[0]
        return Allocation(
            compute=compute,
            **{name: float(values[0]) for name, values in amounts.items()},
            loss=form.loss(self.theta[None], best).item(),
            epochs=math.exp(best[1, 0] - best[-1, 0]),
            extrapolation=float(np.exp(distance)),
            intervals=intervals,
            alternatives=alternatives,
            fragile=bool(unidentified or shifted or high > _FRAGILE_SPAN * low),
        )

    def save(self, path: Path) -> None:
        """Write the runs, the settings, the optimum and its refits."""
        import xarray as xr

        from riskcurve.curves import storage

        regression, runs = self.regression, self.regression.runs
        # These keys are the file format: renaming one makes saved laws unreadable.
        arrays = {
            "amounts": (("input", "run"), runs.amounts),
            "loss": ("run", runs.loss),
            "rows": ("run", runs.rows),
            "vectors": (("fit", "parameter"), self.bootstrap.thetas),
        }
        attrs = {
            "inputs": runs.inputs,
            "pins": dict(regression.pins),
            "tied": regression.tied,
            "delta": regression.delta,
            "stretch": self.bootstrap.width_factor,
            "seed": self.seed,
            "cost": self.cost,
        }
        storage.save(xr.Dataset(arrays, attrs=attrs), path, kind=_FILE_KIND)

    @classmethod
    def load(cls, path: Path) -> "Estimate":
        """Read what `save` wrote."""
        from riskcurve.curves import storage

        saved = storage.load(path, kind=_FILE_KIND)
        attrs = saved.attrs
        try:
            arrays = (saved[name].values for name in ("amounts", "loss", "rows"))
            runs = Runs(tuple(attrs["inputs"]), *arrays)
            regression = LawRegression(runs, attrs["pins"], attrs["tied"], attrs["delta"])
            bootstrap = BootstrapSample(saved["vectors"].values, attrs["stretch"])
            estimate = cls(regression, bootstrap, attrs["seed"], attrs["cost"])
            regression.objective(estimate.theta)  # raises if the arrays' shapes disagree
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"Cannot load {path}: it is damaged ({error!r}).") from error
        return estimate
