"""``riskcurve forecast``."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli import terminal
from riskcurve.cli.arguments import File, Lines
from riskcurve.cli.forecast_table import forecast_table
from riskcurve.cli.model_options import ModelOptions, ValidationOptions
from riskcurve.cli.output import OutputOptions
from riskcurve.cli.sizes import parse_sizes
from riskcurve.cli.table_options import FormatOptions, TableOptions, read, read_like

if TYPE_CHECKING:
    from riskcurve.analysis.forecasting import RowsNeeded
    from riskcurve.curves.result import RiskCurve

_FOR_CLASSES = "For a score that suits classes, add --metric auc, log_loss or error_rate."


@Parameter(name="*", group=Group("Forecast", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class ForecastOptions:
    """What is asked, and what else is known.

    Parameters
    ----------
    n
        Total rows, up to ten times those in hand: 500, or 500,1000, or 200:2000:log10, or all. By
        default eight sizes, from the rows in hand to ten times as many.
    goal
        Also say how many rows this score needs, in the metric.
    rmse
        The same for an RMSE, in the target's units.
    unlabeled
        A table of further rows with the same features. A target in it is not used.
    unlabeled_skip
        Lines of --unlabeled to leave out, from 1.
    """

    n: str | None = None
    goal: float | None = None
    rmse: float | None = None
    unlabeled: Path | None = None
    unlabeled_skip: Lines = ()

    def goal_in(self, metric: str) -> float | None:
        """The goal as a score in this metric, if one was given."""
        if self.rmse is None:
            return self.goal
        square = self.rmse * self.rmse  # which may overflow, or round to 0
        if not (self.rmse > 0 and 0 < square < math.inf):
            raise ValueError(f"--rmse must be a finite number above 0, not {self.rmse:g}.")
        if self.goal is not None or metric not in ("mse", "rmse"):
            raise ValueError("--rmse is a goal in squared error. With --metric, give --goal alone.")
        return self.rmse**2 if metric == "mse" else self.rmse


def forecast(
    file: File,
    /,
    *,
    columns: TableOptions,
    model: ModelOptions = ModelOptions(),
    ask: ForecastOptions = ForecastOptions(),
    validation: ValidationOptions = ValidationOptions(),
    out: OutputOptions = OutputOptions(),
    layout: FormatOptions = FormatOptions(),
) -> None:
    """Forecast the best model's score at more rows, or the rows needed for a goal.

    For example: riskcurve forecast table.csv --target churn --metric auc --goal 0.9

    Parameters
    ----------
    file
        Delimited text, a workbook, Parquet or npz; - for standard input.
    """
    out.check([file, ask.unlabeled or file])
    n, goal = parse_sizes(ask.n, "--n"), ask.goal_in(model.metric or "mse")
    table = read(rc.read_table, file, layout, **vars(columns.keeping(validation.time)))
    unlabeled = None
    if ask.unlabeled is not None:
        layout = replace(layout, skip=ask.unlabeled_skip, sheet=None)
        unlabeled = read_like(rc.read_frame, ask.unlabeled, table, layout, "--unlabeled-skip").data

    from riskcurve.analysis.forecasting import forecast_curve, rows_for_goal
    from riskcurve.analysis.models.comparison import Comparison
    from riskcurve.analysis.models.study import Study

    with terminal.progress("Forecasting"):
        options = model.arguments() | validation.arguments(table.X)
        study = Study.of(table.X, table.y, groups=table.groups, unlabeled=unlabeled, **options)
        comparison = Comparison(study, (study.metric,))
        needed = None if goal is None else rows_for_goal(comparison, study.metric, goal)
        curve = forecast_curve(comparison, study.metric, n)
    notes = [*model.notes, *curve.attrs["notes"]]
    if study.data.has_classes and model.metric is None:
        notes.append(_FOR_CLASSES)
    terminal.notes(notes)
    target = ", ".join(columns.target)
    rows_needed = None if needed is None else asdict(needed) | {"rmse": ask.rmse}
    curve = _with_rmse(
        curve, notes=[*table.notes, *notes], file=file.name, target=target, rows_needed=rows_needed
    )
    title = f"Target {target}: {_subject(curve)}, forecast from {len(table.X):,} rows"
    summary = "\n".join(_summary(curve, needed, is_rmse=ask.rmse is not None))
    out.deliver(curve, summary, field="rmse" if "rmse" in curve else "test", title=title)


def _with_rmse(curve: "RiskCurve", **record: object) -> "RiskCurve":
    """The curve with more on record and, if it is in squared error, in the target's units too."""
    dataset = curve.dataset
    if curve.metric == "mse":
        dataset["rmse"] = dataset["test"] ** 0.5
        dataset["rmse_low"], dataset["rmse_high"] = dataset["low"] ** 0.5, dataset["high"] ** 0.5
        dataset["r2"] = 1 - dataset["test"] / dataset.attrs["target_variance"]
    dataset.attrs = curve.attrs | record
    return type(curve)(dataset)


def _subject(curve: "RiskCurve") -> str:
    from riskcurve.analysis.phrases import model_name

    return ", then ".join(model_name(name) for name, _ in curve.attrs["models"])


def _summary(curve: "RiskCurve", needed: "RowsNeeded | None", *, is_rmse: bool) -> Iterator[str]:
    from riskcurve.analysis.phrases import HELD_OUT, amount, metric_text, model_name, score_text

    attrs, metric = curve.attrs, curve.metric
    score, variance = attrs["cv_score"], attrs["target_variance"]
    how = HELD_OUT[attrs["validation"]].lower()
    others = f" and {attrs['unlabeled']:,} unlabelled rows" if attrs["unlabeled"] else ""
    today = f"{metric_text(metric)} {score_text(metric, score)}"
    if metric == "mse":
        today = (
            f"RMSE {amount(score**0.5)}, R^2 {1 - score / variance:.2f}; "
            f"the target's standard deviation is {amount(variance**0.5)}"
        )
    yield f"Forecast for {attrs['target']}, from {attrs['rows']:,} rows{others}: {_subject(curve)}"
    yield f"Today ({model_name(attrs['model'])}, {how}): {today}"
    yield from forecast_table(curve)
    if needed is not None and is_rmse and metric == "mse":
        yield f"For an RMSE of {needed.score**0.5:g}: {needed}"
    elif needed is not None:
        yield f"For {metric_text(metric)} {needed.score:g}: {needed}"
