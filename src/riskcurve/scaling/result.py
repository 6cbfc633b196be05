"""`ScalingLaw`: a fitted law, and the questions that it answers."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from riskcurve._types import Floats
from riskcurve.scaling import allocation, comparison, planning, saving, settings, wording
from riskcurve.scaling.answers import Allocation, Comparison, Prediction, Values
from riskcurve.scaling.backtest import Backtest, backtest
from riskcurve.scaling.bootstrap import Interval
from riskcurve.scaling.diagnostics import Outlier
from riskcurve.scaling.inference import Estimate
from riskcurve.scaling.inputs import Amounts, check_positive, check_scalar, parse_amount
from riskcurve.scaling.misfit import HoldOut

if TYPE_CHECKING:
    import pandas as pd


class ScalingLaw:
    """A law fitted by `riskcurve.fit_scaling_law`, or made by `from_parameters`. Immutable.

    Each of `parameters` is also an attribute: ``floor``, ``size_coef``, ``size_exponent``,
    ``data_coef`` and ``data_exponent``; ``size_decay`` and ``data_decay`` for repeated data; and
    ``compute_coef`` and ``compute_exponent`` for a law in compute alone. Wherever an amount is
    asked for, text such as ``"70B"`` will do.
    """

    __slots__ = ("_backtest", "_estimate")

    def __init__(self, estimate: Estimate) -> None:
        self._estimate = estimate
        self._backtest: Backtest | None = None

    @classmethod
    def from_parameters(cls, *, cost: float = 6.0, **parameters: float | str) -> Self:
        """A law from published constants. It has no runs, and so no intervals.

        The names choose the law. For ``E + A / N ** alpha + B / D ** beta`` they are ``floor``
        (E), ``size_coef`` (A), ``size_exponent`` (alpha), ``data_coef`` (B) and ``data_exponent``
        (beta). Add ``size_decay`` and ``data_decay`` for repeated data, or give the floor and one
        term, such as ``compute_coef`` and ``compute_exponent``.
        """
        form = settings.form_with(set(parameters))
        values = {name: settings.check_parameter(name, x, name) for name, x in parameters.items()}
        return cls(Estimate.given(form, values, check_scalar(cost, "cost")))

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
    def outliers(self) -> tuple[Outlier, ...]:
        """The runs far from the law, furthest first. They are part of the fit."""
        return self.estimate.outliers

    @property
    def hold_outs(self) -> tuple[HoldOut, ...]:
        """How refits without the largest 10% and 30% of the runs predict them."""
        return self.estimate.hold_outs

    @property
    def notes(self) -> tuple[str, ...]:
        """A sentence for each thing done to the table, and for each reason to doubt the fit."""
        return tuple(wording.notes(self.estimate))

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
        return _shaped(self.estimate.loss(log_inputs), shape)

    def predict_interval(
        self,
        *,
        data: Amounts | None = None,
        size: Amounts | None = None,
        compute: Amounts | None = None,
        unique_data: Amounts | None = None,
    ) -> Prediction:
        """What `predict` gives, with its 95% intervals and how far it extrapolates."""
        self._require_intervals()
        log_inputs, shape = self._log_inputs(
            size=size, data=data, compute=compute, unique_data=unique_data
        )
        columns = (
            self.estimate.loss(log_inputs),
            *self.estimate.prediction_bounds(log_inputs),
            np.exp(self.estimate.log_extrapolation(log_inputs)),
            self.estimate.is_fragile(log_inputs),
        )
        return Prediction(*(_shaped(column, shape) for column in columns))

    def extrapolation(self, **inputs: Amounts) -> Values:
        """The greatest factor by which an input of `predict`, or compute, lies outside the runs."""
        log_inputs, shape = self._log_inputs(**inputs)
        return _shaped(np.exp(self.estimate.log_extrapolation(log_inputs)), shape)

    def allocate(
        self,
        compute: float | str,
        *,
        max_data: float | str | None = None,
        max_size: float | str | None = None,
        inference_data: float | str | None = None,
    ) -> Allocation:
        """The size and data of least loss that `compute` pays for.

        Parameters
        ----------
        compute
            The budget: ``cost * size * data``, and the cost of any inference.
        max_data
            A cap on the data. The repeated-data law takes it as the unique data, and chooses the
            number of epochs.
        max_size
            A cap on the size.
        inference_data
            The tokens that the trained model will process. Each costs a third of a training token:
            with the default `cost` the budget is ``6 * size * data + 2 * size * inference_data``.
        """
        self._require_size_and_data()
        constraints = self._constraints(max_data, max_size, inference_data)
        return planning.allocate(self.estimate, check_scalar(compute, "compute"), constraints)

    def compute_for(
        self,
        loss: float,
        *,
        max_data: float | str | None = None,
        max_size: float | str | None = None,
        inference_data: float | str | None = None,
    ) -> float:
        """The least compute that reaches `loss`. The options are those of `allocate`.

        Pass it to `allocate`, with the same options, for the split.
        """
        constraints = self._constraints(max_data, max_size, inference_data)
        return planning.compute_for(self.estimate, check_scalar(loss, "loss"), constraints)

    def compute_interval(
        self,
        loss: float,
        *,
        max_data: float | str | None = None,
        max_size: float | str | None = None,
        inference_data: float | str | None = None,
    ) -> Interval:
        """The 95% interval of `compute_for`.

        Below it, the best run's interval lies wholly above `loss`; at its upper end, wholly below.
        That end is infinite if misfit leaves no budget sure to reach the loss.
        """
        self._require_intervals()
        constraints = self._constraints(max_data, max_size, inference_data)
        return planning.compute_interval(self.estimate, check_scalar(loss, "loss"), constraints)

    def compare(self, other: ScalingLaw, compute: float | str | None = None) -> Comparison:
        """This recipe against `other`: the difference in loss, and the compute multiplier.

        Each law gets its own best split of `compute`, which is by default the largest budget that
        the runs of both reach. The two losses must be measured on the same test data.
        """
        if not isinstance(other, ScalingLaw):
            raise ValueError(f"Cannot compare a law with a {type(other).__name__}. Pass a law.")
        self._require_compute()
        other._require_compute()
        budget = None if compute is None else check_scalar(compute, "compute")
        return comparison.compare(self.estimate, other.estimate, budget)

    def backtest(self, cuts: Sequence[float] | None = None) -> Backtest:
        """Refit to the runs below each of several cuts in compute, and predict those above.

        `cuts` are shares of the largest run's compute: by default 1/3, 1/10, 1/30 and so on to
        1/1000. One that leaves too few runs is skipped.
        """
        if not self.estimate.has_runs:
            raise ValueError("This law was given by its constants, so it has no runs to back-test.")
        if cuts is not None:
            shares = check_positive(cuts, "A cut").ravel().tolist()
            if max(shares, default=1) >= 1:
                raise ValueError(
                    f"cuts is {cuts!r}; give shares of the top compute, such as [0.1, 0.01]."
                )
            return backtest(self.estimate, shares)
        if self._backtest is None:
            self._backtest = backtest(self.estimate)
        return self._backtest

    def least_loss(self, data: float | str) -> float:
        """The loss that no size can beat with one pass over this much data."""
        form, theta = self.estimate.regression.form, self.estimate.theta
        self._require_size_and_data()
        return allocation.least_loss(form, theta, math.log(check_scalar(data, "data")))

    def to_frame(self) -> pd.DataFrame:
        """The fitted runs by their row as given, with `fitted`, log `residual` and `outlier`."""
        import pandas as pd

        regression = self.estimate.regression
        runs = regression.runs
        columns = dict(zip(runs.inputs, runs.amounts, strict=True)) | {
            "loss": runs.loss,
            "fitted": self.estimate.loss(runs.log_inputs),
            "residual": regression.residuals(self.estimate.theta),
            "outlier": np.isin(runs.rows, [run.row for run in self.outliers]),
        }
        return pd.DataFrame(columns, index=runs.rows).sort_index()

    def to_dict(self) -> dict[str, Any]:
        """The settings, parameters, intervals and checks as plain values."""
        estimate, regression = self.estimate, self.estimate.regression
        cuts = self.backtest().cuts if estimate.has_runs else ()
        return {
            "law": regression.form.name,
            "inputs": self.inputs,
            "runs": len(regression.runs),
            "independent_runs": regression.runs.n_independent,
            **self.parameters,
            "objective": self.objective,
            "intervals": self.intervals,
            "unidentified": self.unidentified,
            "outliers": list(map(asdict, self.outliers)),
            "hold_outs": list(map(asdict, self.hold_outs)),
            "backtest": [cut.scores() for cut in cuts],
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
        return "\n".join(self.summary_lines())

    def summary_lines(self, lines: Sequence[int] | None = None) -> list[str]:
        """The lines of `summary`. `lines` names each row of the table by its line in a file."""
        checked = self.backtest() if self.estimate.has_runs else None
        return wording.summary(self.estimate, checked, lines)

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """`to_dict` as strict JSON, which is also written to `path` if one is given."""
        from riskcurve.curves import storage

        return storage.export(storage.json_text(self.to_dict()), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the law, whole or not at all, to a file that `load` reads back exactly."""
        saving.save(self.estimate, Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. Nothing in it is run."""
        return cls(saving.load(Path(path)))

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name == "estimate":
            raise AttributeError(name)
        if name not in (parameters := self.estimate.parameters):
            raise AttributeError(f"This law has no {name!r}. It has {', '.join(parameters)}.")
        return parameters[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.parameters]

    def __repr__(self) -> str:
        return f"ScalingLaw: {wording.formula(self.estimate)}"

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

    def _constraints(
        self,
        max_data: float | str | None,
        max_size: float | str | None,
        inference: float | str | None,
    ) -> allocation.Constraints:
        self._require_compute()
        given = {"max_data": max_data, "max_size": max_size}
        given["inference_data"] = None if parse_amount(inference) == 0 else inference
        checked = {name: check_scalar(x, name) for name, x in given.items() if x is not None}
        if checked:
            self._require_size_and_data()
        return allocation.Constraints(**checked)

    def _require_intervals(self) -> None:
        if not self.estimate.n_resamples:
            made = "fitted with bootstrap=0" if self.estimate.has_runs else "given by its constants"
            raise ValueError(f"This law was {made}, so it has no intervals.")

    def _require_compute(self) -> None:
        if self.inputs != ("compute",):
            self._require_size_and_data()

    def _require_size_and_data(self) -> None:
        if len(self.inputs) == 1:
            raise ValueError(
                f"This law knows only {self.inputs[0]}, so it cannot trade size against data. "
                "Fit it to both."
            )


def _shaped(values: np.ndarray, shape: tuple[int, ...]) -> Any:
    return values.reshape(shape) if shape else values.item()
