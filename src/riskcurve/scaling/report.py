"""Fits and their answers as text, and the report that ``riskcurve scaling`` writes."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from riskcurve.scaling.answers import Allocation
from riskcurve.scaling.bootstrap import Interval
from riskcurve.scaling.diagnostics import HoldOut, Outlier, find_outliers
from riskcurve.scaling.inference import Estimate
from riskcurve.scaling.inputs import format_amount
from riskcurve.scaling.solver import EXPONENT_BOUNDS

if TYPE_CHECKING:
    from riskcurve.scaling.result import ScalingLaw

_MAX_OUTLIERS_NAMED = 5
# A parameter is called poorly determined if its interval spans more than this factor.
_LOOSE_SPAN = 5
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


def summary(estimate: Estimate, lines: Sequence[int] | None = None) -> list[str]:
    """The law, its parameters, the checks and the notes. `lines` has each run's file line."""
    regression = estimate.regression
    objective = regression.objective(estimate.theta)
    text = [
        formula(estimate),
        f"Fitted to {len(regression.runs):,} runs; objective {objective:.7g}.",
    ]
    if regression.form.decays:
        text.append("size' and data' are what is left once excess size and repeats lose value.")
    for name, value in estimate.parameters.items():
        interval = _interval_text(estimate.intervals.get(name))
        remark = " (pinned)" if name in regression.pins else interval
        text.append(f"  {name:<17}{value:<10.4g}{remark}".rstrip())
    return [*text, *map(_hold_out_line, estimate.hold_outs), *notes(estimate, lines)]


def notes(estimate: Estimate, lines: Sequence[int] | None = None) -> list[str]:
    """A sentence for each reason to doubt the fit."""
    found = [unidentified_note(estimate)] if estimate.identifiability.unidentified else []
    lowest, highest = EXPONENT_BOUNDS
    for name, value in estimate.parameters.items():
        if name in estimate.regression.pins or name in estimate.identifiability.unidentified:
            continue
        low, high = estimate.intervals.get(name, (value, value))
        if name == "floor" and value < 1e-9 * estimate.regression.runs.loss.min():
            found.append("The floor is at its limit of 0: the runs show no sign of levelling off.")
        elif name.endswith("_exponent") and not 1.001 * lowest < value < 0.999 * highest:
            found.append(f"{name} is at its limit of {value:.3g}: that term is no power law here.")
        elif name.endswith(("_exponent", "_decay")) and high > _LOOSE_SPAN * low:
            found.append(f"The runs barely determine {name}. Widen their range, or pin it.")
    if estimate.n_resamples and estimate.regression.residual_df < _FEW_RESIDUAL_DF:
        found.append("The runs barely outnumber the parameters, so the intervals are rough.")
    if not estimate.hold_outs:
        found.append("Too few runs differ to hold any out, so no interval allows for misfit.")
    if outliers := find_outliers(estimate.regression, estimate.theta):
        found.append(_outliers_note(outliers, lines))
    return found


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


def _prediction_line(inputs: Mapping[str, float], answer: Mapping[str, float]) -> str:
    """One prediction, from the fields of a `Prediction` that are known."""
    place = ", ".join(f"{name} {format_amount(value)}" for name, value in inputs.items())
    interval = _interval_text((answer["low"], answer["high"]) if "low" in answer else None)
    extrapolation = _extrapolation_text(answer["extrapolation"])
    return f"At {place}: loss {answer['loss']:.4g}{interval}, {extrapolation}."


def _allocation_lines(
    best: Allocation, cap: float | None = None, target: float | None = None
) -> list[str]:
    """One budget's split. `cap` is any limit on data, `target` any loss that set the budget."""
    budget = f"compute {best.compute:.3g}"
    if target is not None:
        budget += f", the least that reaches a loss of {target:g}"
    if cap is not None:
        budget += f", with data capped at {format_amount(cap)}"
    text = [f"The best use of {budget}, {_extrapolation_text(best.extrapolation)}:"]
    for name in ("size", "data", "data_per_size", "loss"):
        show = _digits if name == "loss" else format_amount
        interval = _interval_text(best.intervals.get(name), show)
        text.append(f"  {name:<17}{show(getattr(best, name)):<10}{interval}")
    if best.epochs > 1:
        text.append(f"  {'epochs':<17}{best.epochs:.3g}")
    for description, ratio in best.alternatives.items():
        text.append(f"  Data per size is {format_amount(ratio)} {description}.")
    if best.fragile:
        text.append("  This split is fragile: the runs do not settle it.")
    return [line.rstrip() for line in text]


def _digits(value: float) -> str:
    return f"{value:.4g}"


def _interval_text(interval: Interval | None, show: Callable[[float], str] = _digits) -> str:
    return "" if interval is None else f" (95%: {show(interval[0])} to {show(interval[1])})"


def _extrapolation_text(factor: float) -> str:
    if factor > 1.005:
        return f"{format_amount(factor)} times beyond the runs"
    return "within the runs' range"


def _hold_out_line(check: HoldOut) -> str:
    largest = "run" if check.runs == 1 else f"{check.runs} runs"
    verdict = "more than chance, so intervals widen" if check.systematic else "within chance"
    return (
        f"Without the largest {largest} (up to {format_amount(check.extrapolation)} times beyond "
        f"the rest), the fit is off there by {check.error:+.2%}: {verdict}."
    )


@dataclass(frozen=True)
class Questions:
    """Inputs at which to predict, budgets to split, losses to reach, and a cap on data."""

    points: Sequence[Mapping[str, float]] = ()
    budgets: Sequence[float] = ()
    losses: Sequence[float] = ()
    max_data: float | None = None


@dataclass(frozen=True, eq=False)
class GroupReport:
    """One group's law, the file `lines` of its runs, and its answers as text and as data."""

    name: str | None
    law: "ScalingLaw"
    lines: Sequence[int] | None
    text: list[str] = field(default_factory=list)
    answers: dict[str, Any] = field(default_factory=dict)

    def ask(self, questions: Questions) -> None:
        """Answer `questions`, and keep the answers."""
        law, cap = self.law, questions.max_data
        self.answers["predictions"] = [self._predict(point) for point in questions.points]
        budgets = [
            *questions.budgets,
            *(law.compute_for(x, max_data=cap) for x in questions.losses),
        ]
        splits = [law.allocate(budget, max_data=cap) for budget in budgets]
        self.answers["allocations"] = list(map(asdict, splits))
        targets = [*(None for _ in questions.budgets), *questions.losses]
        for split, target in zip(splits, targets, strict=True):
            self.text.extend(_allocation_lines(split, cap, target))
        if cap is not None:
            self.answers.update(max_data=cap, least_loss=(least := law.least_loss(cap)))
            self.text.append(
                f"With one pass over data {format_amount(cap)}, no size beats {least:.4g}."
            )

    def to_dict(self) -> dict[str, Any]:
        """The law and the answers as plain values, with outliers named by their file line."""
        found = self.law.to_dict() | self.answers
        if self.lines is not None:
            found["notes"] = notes(self.law.estimate, self.lines)
            for outlier in found["outliers"]:
                outlier["line"] = self.lines[outlier.pop("row")]
        return found

    def _predict(self, point: Mapping[str, float]) -> dict[str, Any]:
        if self.law.intervals:
            answer = asdict(self.law.predict_interval(**point))
        else:
            answer = {"loss": self.law.predict(**point)}
            answer["extrapolation"] = self.law.extrapolation(**point)
        self.text.append(_prediction_line(point, answer))
        return {**point, **answer}


@dataclass(frozen=True, eq=False)
class ScalingReport:
    """The output of ``riskcurve scaling``: a report for each value of the column `by`.

    If `by` is None, all runs form one group.
    """

    groups: Sequence[GroupReport]
    by: str | None = None

    def summary(self) -> str:
        """A paragraph for each group."""
        paragraphs = []
        for group in self.groups:
            heading = [] if self.by is None else [f"{self.by} = {group.name}"]
            fit = summary(group.law.estimate, group.lines)
            paragraphs.append("\n".join([*heading, *fit, *group.text]))
        return "\n\n".join(paragraphs)

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """The one group's document, or ``by`` and a list of ``groups``, as strict JSON."""
        from riskcurve.curves import storage

        documents = [{"group": group.name, **group.to_dict()} for group in self.groups]
        whole = {"by": self.by, "groups": documents} if self.by else self.groups[0].to_dict()
        return storage.export(storage.json_text(whole), path)

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """A row for each run, with its group, line, fitted loss and residual."""
        import pandas as pd

        from riskcurve.curves import storage

        frames = (g.law.to_frame().assign(line=g.lines, group=g.name) for g in self.groups)
        return storage.export(storage.csv_text(pd.concat(frames).dropna(axis=1)), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the law. There must be only one group."""
        (group,) = self.groups
        group.law.save(path)


@contextmanager
def naming_group(name: str | None) -> Iterator[None]:
    """Prefix the group's name to any ValueError raised within."""
    try:
        yield
    except ValueError as error:
        if name is None:
            raise
        raise ValueError(f"In group {name!r}: {error}") from error
