"""A fit and its answers in words."""

import math
from collections.abc import Callable, Mapping, Sequence

from riskcurve._text import counted
from riskcurve.scaling.allocation import Constraints
from riskcurve.scaling.answers import Allocation, Comparison
from riskcurve.scaling.backtest import Backtest
from riskcurve.scaling.bootstrap import Interval
from riskcurve.scaling.diagnostics import Outlier
from riskcurve.scaling.inference import AT_LIMIT, BARELY_DETERMINED, Estimate
from riskcurve.scaling.inputs import format_amount
from riskcurve.scaling.misfit import HoldOut

_MAX_OUTLIERS_NAMED = 5
_FEW_RESIDUAL_DF = 5


def formula(estimate: Estimate) -> str:
    """The law with its numbers."""
    form, values = estimate.regression.form, estimate.parameters
    mark = "'" if form.decays else ""
    terms = (
        f"{values[f'{term}_coef']:.4g} / {term}{mark}^{values[f'{term}_exponent']:.4g}"
        for term in form.terms
    )
    return " + ".join([f"loss = {values['floor']:.4g}", *terms])


def summary(
    estimate: Estimate, backtest: Backtest | None, lines: Sequence[int] | None = None
) -> list[str]:
    """The law, its parameters, the checks and the notes. `lines` has each run's file line."""
    regression = estimate.regression
    text = [formula(estimate), _source_line(estimate)]
    if regression.form.decays:
        text.append("size' and data' are effective amounts: excess size and repeats count less.")
    for name, value in estimate.parameters.items():
        interval = _interval_text(estimate.intervals.get(name))
        remark = " (pinned)" if name in regression.pins and estimate.has_runs else interval
        text.append(f"  {name:<17}{value:<10.4g}{remark}".rstrip())
    text += map(_hold_out_line, estimate.hold_outs)
    if backtest is not None:
        text.append(backtest.headline())
    return [*text, *notes(estimate, lines)]


def _source_line(estimate: Estimate) -> str:
    if not estimate.has_runs:
        return "Given by its constants, with no runs and so no intervals."
    runs = estimate.regression.runs
    fitted = counted(runs.n_independent, "run")
    if runs.has_checkpoints:
        fitted = f"{len(runs):,} checkpoints of {fitted}"
    return f"Fitted to {fitted}; objective {estimate.regression.objective(estimate.theta):.7g}."


def notes(estimate: Estimate, lines: Sequence[int] | None = None) -> list[str]:
    """A sentence for each thing done to the table, and for each reason to doubt the fit."""
    if not estimate.has_runs:
        return []
    found = list(estimate.table_notes)
    if estimate.identifiability.unidentified:
        found.append(unidentified_note(estimate))
    for name, doubt in estimate.doubts.items():
        if doubt == BARELY_DETERMINED:
            found.append(f"The runs barely determine {name}. Widen their range, or pin it.")
        elif doubt == AT_LIMIT:
            found.append(_limit_note(name, estimate.parameters[name]))
    if estimate.n_resamples and 0 < estimate.regression.run_level_df < _FEW_RESIDUAL_DF:
        found.append("The runs barely outnumber the parameters, so the intervals are rough.")
    if not estimate.hold_outs:
        found.append(
            "Too few runs differ to hold any out, so intervals assume that the law extrapolates "
            "as well as it does on public sweeps of language models."
        )
    if estimate.outliers:
        found.append(_outliers_note(estimate.outliers, lines))
    return found


def _limit_note(name: str, value: float) -> str:
    if name == "floor":
        return "The floor is at its limit of 0: the runs show no sign of levelling off."
    is_exponent = name.endswith("_exponent")
    meaning = "that term is no power law here" if is_exponent else "the runs do not measure it"
    return f"{name} is at its limit of {value:.3g}: {meaning}."


def unidentified_note(estimate: Estimate) -> str:
    """What the runs cannot identify, and why."""
    names = ", ".join(estimate.identifiability.unidentified)
    reasons = "; ".join(estimate.identifiability.reasons)
    return f"These runs cannot identify {names}: {reasons}. Add runs, or pin parameters."


def _outliers_note(outliers: Sequence[Outlier], lines: Sequence[int] | None) -> str:
    named = []
    for run in outliers[:_MAX_OUTLIERS_NAMED]:
        place = f"row {run.row}" if lines is None else f"line {lines[run.row]}"
        named.append(f"{place} ({run.loss / run.fitted - 1:+.1%})")
    n_unnamed = len(outliers) - len(named)
    more = f" and {n_unnamed} more" if n_unnamed else ""
    return f"Far from the law, and kept in the fit: {', '.join(named)}{more}."


def prediction_line(inputs: Mapping[str, float], answer: Mapping[str, float]) -> str:
    """One prediction, from the fields of a `Prediction` that are known."""
    place = ", ".join(f"{name} {format_amount(value)}" for name, value in inputs.items())
    interval = _interval_text((answer["low"], answer["high"]) if "low" in answer else None)
    extrapolation = _extrapolation_text(answer["extrapolation"])
    fragile = " It is fragile: see the notes above." if answer.get("fragile") else ""
    return f"At {place}: loss {answer['loss']:.4g}{interval}{extrapolation}.{fragile}"


def allocation_lines(
    best: Allocation, constraints: Constraints, target: float | None = None
) -> list[str]:
    """One budget's split. `target` is any loss that set the budget."""
    budget = f"compute {best.compute:.3g}"
    if target is not None:
        budget += f", the least that reaches a loss of {target:g}"
    caps = {"data": constraints.max_data, "size": constraints.max_size}
    conditions = [
        f"{name} capped at {format_amount(x)}" for name, x in caps.items() if x < math.inf
    ]
    if constraints.inference_data:
        conditions.append(f"inference on data {format_amount(constraints.inference_data)}")
    if conditions:
        budget += f", with {' and '.join(conditions)}"
    text = [f"The best use of {budget}{_extrapolation_text(best.extrapolation)}:"]

    names = ["compute"] if "compute" in best.intervals else []
    names += ["size", "data", "data_per_size", "loss"]
    if best.epochs > 1:
        names.append("epochs")
    for name in names:
        show = _digits if name == "loss" else format_amount
        interval = _interval_text(best.intervals.get(name), show)
        text.append(f"  {name:<17}{show(getattr(best, name)):<10}{interval}")
    if "compute" in best.intervals and best.intervals["compute"][1] == math.inf:
        text.append("  The law may be too far off there for any budget to be sure of that loss.")
    training, inference = best.training_compute, best.inference_compute
    if inference:
        text.append(f"  Training takes {training:.3g} and inference {inference:.3g}.")
    if training + inference < 0.999 * best.compute:
        text.append(f"  The caps leave {best.compute - training - inference:.3g} unspent.")
    for description, ratio in best.alternatives.items():
        text.append(f"  Data per size is {format_amount(ratio)} {description}.")
    if best.fragile:
        text.append(f"  This split is fragile: {'; '.join(best.reasons)}.")
    return [line.rstrip() for line in text]


def compute_line(loss: float, compute: float, interval: Interval | None) -> str:
    """The compute that reaches a loss, for a law that has no split."""
    shown = _interval_text(interval, format_amount)
    return f"A loss of {loss:g} takes compute {format_amount(compute)}{shown}."


def comparison_lines(comparison: Comparison, other: str) -> list[str]:
    """One comparison with the recipe called `other`."""
    intervals, extrapolation = comparison.intervals, _extrapolation_text(comparison.extrapolation)
    difference = _interval_text(intervals.get("difference"), "{:+.3g}".format)
    multiplier = _interval_text(intervals.get("multiplier"), format_amount)
    text = [
        f"Against {other} at compute {comparison.compute:.3g}{extrapolation}:",
        f"  The loss differs by {comparison.difference:+.3g}{difference}.",
        f"  To match it, {other} needs {format_amount(comparison.multiplier)} times the "
        f"compute{multiplier}.",
    ]
    if comparison.fragile:
        text.append("  This is fragile: it rests on a parameter that the runs do not settle.")
    return text


def _digits(value: float) -> str:
    return f"{value:.4g}"


def _interval_text(interval: Interval | None, show: Callable[[float], str] = _digits) -> str:
    return "" if interval is None else f" (95%: {show(interval[0])} to {show(interval[1])})"


def _extrapolation_text(factor: float) -> str:
    if math.isnan(factor):
        return ""
    if factor > 1.005:
        return f", {format_amount(factor)} times beyond the runs"
    return ", within the runs' range"


def _hold_out_line(check: HoldOut) -> str:
    largest = "run" if check.runs == 1 else f"{check.runs} runs"
    verdict = (
        "more than chance, so intervals widen further" if check.systematic else "within chance"
    )
    return (
        f"Without the largest {largest} (up to {format_amount(check.extrapolation)} times beyond "
        f"the rest), the fit is off there by {check.error:+.2%}: {verdict}."
    )
