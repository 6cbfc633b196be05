"""`ScalingLaw`: a fitted law, and the questions that it answers."""

import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from riskcurve._types import Floats
from riskcurve.scaling import allocation, diagnostics, report
from riskcurve.scaling.answers import Allocation, Prediction, Values
from riskcurve.scaling.bootstrap import Interval
from riskcurve.scaling.inference import Estimate
from riskcurve.scaling.inputs import Amounts, check_positive, check_scalar

if TYPE_CHECKING:
    import pandas as pd


class ScalingLaw:
    """A law fitted by `riskcurve.fit_scaling_law`. Immutable.

    Each of `parameters` is also an attribute: ``floor``, ``size_coef``, ``size_exponent``,
    ``data_coef`` and ``data_exponent``; ``size_decay`` and ``data_decay`` for repeated data; and
    ``compute_coef`` and ``compute_exponent`` for a law in compute alone. Wherever an amount is
    asked for, text such as ``"70B"`` will do.
    """

    __slots__ = ("_estimate",)

    def __init__(self, estimate: Estimate) -> None:
        self._estimate = estimate

    @property
    def estimate(self) -> Estimate:
        """The underlying fit, on plain arrays. Plots and summaries are made from it."""
        return self._estimate

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the amounts on which the loss depends."""
        return self.estimate.regression.runs.inputs

    @property
    def cost(self) -> float:
        """The compute for each unit of size and of data."""
        return self.estimate.cost

    @property
    def parameters(self) -> dict[str, float]:
        """The parameters by name."""
        return dict(self.estimate.parameters)

    @property
    def objective(self) -> float:
        """The summed Huber loss of the log residuals."""
        return self.estimate.regression.objective(self.estimate.theta)

    @property
    def intervals(self) -> dict[str, Interval]:
        """A 95% interval for each parameter; none with ``bootstrap=0``."""
        return dict(self.estimate.intervals)

    @property
    def unidentified(self) -> tuple[str, ...]:
        """The parameters that these runs cannot determine. Their intervals are 0 to infinity."""
        return self.estimate.identifiability.unidentified

    @property
    def outliers(self) -> tuple[diagnostics.Outlier, ...]:
        """The runs far from the law, furthest first. They are part of the fit."""
        return diagnostics.find_outliers(self.estimate.regression, self.estimate.theta)

    @property
    def hold_outs(self) -> tuple[diagnostics.HoldOut, ...]:
        """How refits without the largest 10% and 30% of the runs predict them."""
        return self.estimate.hold_outs

    @property
    def notes(self) -> tuple[str, ...]:
        """A sentence for each reason to doubt the fit."""
        return tuple(report.notes(self.estimate))

    def predict(
        self,
        *,
        data: Amounts | None = None,
        size: Amounts | None = None,
        compute: Amounts | None = None,
        unique_data: Amounts | None = None,
    ) -> Values:
        """The loss at the law's `inputs`, which broadcast. `unique_data` defaults to `data`."""
        log_inputs, shape = self._log_inputs(
            size=size, data=data, compute=compute, unique_data=unique_data
        )
        return _shaped(self._loss(log_inputs), shape)

    def predict_interval(
        self,
        *,
        data: Amounts | None = None,
        size: Amounts | None = None,
        compute: Amounts | None = None,
        unique_data: Amounts | None = None,
    ) -> Prediction:
        """What `predict` gives, with its 95% intervals and how far it extrapolates."""
        if not self.estimate.n_resamples:
            raise ValueError("This law was fitted with bootstrap=0, so it has no intervals.")
        log_inputs, shape = self._log_inputs(
            size=size, data=data, compute=compute, unique_data=unique_data
        )
        extrapolation = np.exp(
            diagnostics.log_extrapolation(self.estimate.regression.runs, log_inputs)
        )
        columns = (
            self._loss(log_inputs),
            *self.estimate.prediction_bounds(log_inputs),
            extrapolation,
        )
        return Prediction(*(_shaped(column, shape) for column in columns))

    def extrapolation(self, **inputs: Amounts) -> Values:
        """The greatest factor by which an input of `predict`, or compute, lies outside the runs."""
        log_inputs, shape = self._log_inputs(**inputs)
        return _shaped(
            np.exp(diagnostics.log_extrapolation(self.estimate.regression.runs, log_inputs)), shape
        )

    def allocate(self, compute: float | str, *, max_data: float | str | None = None) -> Allocation:
        """The size and data of least loss for which ``cost * size * data`` is `compute`.

        `max_data` caps the data. The repeated-data law takes it as the unique data, and chooses
        the number of epochs.
        """
        return self.estimate.allocate(check_scalar(compute, "compute"), self._log_cap(max_data))

    def compute_for(self, loss: float, *, max_data: float | str | None = None) -> float:
        """The least compute that reaches `loss`. Pass it to `allocate` for the split."""
        estimate, target = self.estimate, check_scalar(loss, "loss")
        form, log_cap = estimate.regression.form, self._log_cap(max_data)
        if target <= (limit := allocation.loss_limit(form, estimate.theta, log_cap)):
            cap = "" if max_data is None else " with that much data"
            raise ValueError(
                f"No compute reaches a loss of {target:g}: the law stays above {limit:.6g}{cap}."
            )
        log_budget = allocation.log_budget_for(form, estimate.theta, target, log_cap)
        if log_budget == math.inf:
            raise ValueError(f"A loss of {target:g} would need more compute than 1e130.")
        return self.cost * math.exp(log_budget)

    def least_loss(self, data: float | str) -> float:
        """The loss that no size can beat with one pass over this much data."""
        form, theta = self.estimate.regression.form, self.estimate.theta
        self._require_size_and_data()
        return allocation.least_loss(form, theta[None], math.log(check_scalar(data, "data"))).item()

    def to_frame(self) -> "pd.DataFrame":
        """The runs in the order given, with the `fitted` loss, log `residual` and `outlier`."""
        import pandas as pd

        regression = self.estimate.regression
        runs = regression.runs
        columns = dict(zip(runs.inputs, runs.amounts, strict=True)) | {
            "loss": runs.loss,
            "fitted": self._loss(runs.log_inputs),
            "residual": regression.residuals(self.estimate.theta),
            "outlier": np.isin(runs.rows, [run.row for run in self.outliers]),
        }
        return pd.DataFrame(columns, index=runs.rows).sort_index()

    def to_dict(self) -> dict[str, Any]:
        """The settings, parameters, intervals and checks as plain values."""
        estimate, regression = self.estimate, self.estimate.regression
        return {
            "law": regression.form.name,
            "inputs": self.inputs,
            "runs": len(regression.runs),
            **self.parameters,
            "objective": self.objective,
            "intervals": self.intervals,
            "unidentified": self.unidentified,
            "outliers": list(map(asdict, self.outliers)),
            "hold_outs": list(map(asdict, self.hold_outs)),
            "notes": self.notes,
            "pinned": list(regression.pins),
            "tie_exponents": regression.tied,
            "delta": regression.delta,
            "cost": self.cost,
            "bootstrap": estimate.n_resamples,
            "seed": estimate.seed,
        }

    def summary(self) -> str:
        """A few lines of plain text: the law, its intervals, its checks and its notes."""
        return "\n".join(report.summary(self.estimate))

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """`to_dict` as strict JSON, which is also written to `path` if one is given."""
        from riskcurve.curves import storage

        return storage.export(storage.json_text(self.to_dict()), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the law, whole or not at all, to a file that `load` reads back exactly."""
        self.estimate.save(Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. Nothing in it is run."""
        return cls(Estimate.load(Path(path)))

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name == "estimate":
            raise AttributeError(name)
        if name not in (parameters := self.estimate.parameters):
            raise AttributeError(f"This law has no {name!r}. It has {', '.join(parameters)}.")
        return parameters[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.parameters]

    def __repr__(self) -> str:
        return f"ScalingLaw: {report.formula(self.estimate)}"

    def _loss(self, log_inputs: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.estimate.regression.form.loss(self.estimate.theta[None], log_inputs)[0]

    def _log_inputs(self, **given: Amounts | None) -> tuple[Floats, tuple[int, ...]]:
        """The log inputs, of shape (n_inputs, n_points), and the shape they broadcast to."""
        amounts = {name: check_positive(v, name) for name, v in given.items() if v is not None}
        if "unique_data" in self.inputs and "data" in amounts:
            unique = amounts.get("unique_data", np.inf)
            amounts["unique_data"] = np.minimum(unique, amounts["data"])
        if amounts.keys() != set(self.inputs):
            wanted, got = " and ".join(self.inputs), " and ".join(amounts) or "nothing"
            raise ValueError(f"This law predicts from {wanted}, but was given {got}.")
        columns = np.array(np.broadcast_arrays(*(amounts[name] for name in self.inputs)))
        return np.log(columns).reshape(len(columns), -1), columns.shape[1:]

    def _log_cap(self, max_data: float | str | None) -> float:
        self._require_size_and_data()
        return math.inf if max_data is None else math.log(check_scalar(max_data, "max_data"))

    def _require_size_and_data(self) -> None:
        if len(self.inputs) == 1:
            raise ValueError(
                f"This law knows only {self.inputs[0]}, so it cannot trade size against data. "
                "Fit it to both."
            )


def _shaped(values: Floats, shape: tuple[int, ...]) -> Values:
    return values.reshape(shape) if shape else float(values[0])
