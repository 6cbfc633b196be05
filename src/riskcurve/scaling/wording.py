"""A fit and its answers in words."""

from collections.abc import Callable, Mapping, Sequence

from riskcurve.scaling.amounts import spell
from riskcurve.scaling.answers import Allocation, Interval
from riskcurve.scaling.checks import HoldOut, outliers
from riskcurve.scaling.estimate import Estimate
from riskcurve.scaling.space import EXPONENTS

_MOST_NAMED = 5
_LOOSE_SPAN = 5
_FEW_SPARE = 5


def formula(estimate: Estimate) -> str:
    """The law with its numbers."""
    law, values = estimate.fitter.law, estimate.parameters
    mark = "'" if law.further else ""
    terms = (
        f"{values[f'{axis}_coef']:.4g} / {axis}{mark}^{values[f'{axis}_exponent']:.4g}"
        for axis in law.axes
    )
    return " + ".join([f"loss = {values['floor']:.4g}", *terms])


def summary(estimate: Estimate, lines: Sequence[int] | None = None) -> list[str]:
    """The law, its parameters, the checks and the notes. `lines` places the runs in a file."""
    fitter = estimate.fitter
    objective = fitter.objective(estimate.theta)
    text = [formula(estimate), f"Fitted to {len(fitter.runs):,} runs; objective {objective:.7g}."]
    if fitter.law.further:
        text.append("size' and data' are what is left once excess size and repeats lose value.")
    for name, value in estimate.parameters.items():
        remark = " (pinned)" if name in fitter.pins else _range(estimate.intervals.get(name))
        text.append(f"  {name:<17}{value:<10.4g}{remark}".rstrip())
    return [*text, *map(_check, estimate.hold_outs), *notes(estimate, lines)]


def notes(estimate: Estimate, lines: Sequence[int] | None = None) -> list[str]:
    """A sentence for each reason to doubt the fit."""
    found = [gaps(estimate)] if estimate.gaps.parameters else []
    for name, value in estimate.parameters.items():
        if name in estimate.fitter.pins or name in estimate.gaps.parameters:
            continue
        low, high = estimate.intervals.get(name, (value, value))
        if name == "floor" and value < 1e-9 * estimate.fitter.runs.loss.min():
            found.append("The floor is at its limit of 0: the runs show no sign of levelling off.")
        elif name.endswith("_exponent") and not 1.001 * EXPONENTS[0] < value < 0.999 * EXPONENTS[1]:
            found.append(f"{name} is at its limit of {value:.3g}: that term is no power law here.")
        elif name.endswith(("_exponent", "_decay")) and high > _LOOSE_SPAN * low:
            found.append(f"The runs barely determine {name}. Widen their range, or pin it.")
    spare = len(estimate.fitter.runs) - len(estimate.fitter.space.names)
    if estimate.resamples and spare < _FEW_SPARE:
        found.append("The runs barely outnumber the parameters, so the intervals are rough.")
    if not estimate.hold_outs:
        found.append("Too few runs differ to hold any out, so no interval allows for misfit.")
    if far := outliers(estimate.fitter, estimate.theta):
        named = [
            f"{f'row {run.row}' if lines is None else f'line {lines[run.row]}'} "
            f"({run.loss / run.fitted - 1:+.1%})"
            for run in far[:_MOST_NAMED]
        ]
        more = f" and {len(far) - _MOST_NAMED} more" if len(far) > _MOST_NAMED else ""
        found.append(f"Far from the law, and kept in the fit: {', '.join(named)}{more}.")
    return found


def gaps(estimate: Estimate) -> str:
    """What the runs cannot identify, and why."""
    names, reasons = ", ".join(estimate.gaps.parameters), "; ".join(estimate.gaps.reasons)
    return f"These runs cannot identify {names}: {reasons}. Add runs, or pin parameters."


def prediction(inputs: Mapping[str, float], answer: Mapping[str, float]) -> str:
    """One prediction, from the fields of a `Prediction` that are known."""
    place = ", ".join(f"{name} {spell(value)}" for name, value in inputs.items())
    interval = _range((answer["low"], answer["high"]) if "low" in answer else None)
    return f"At {place}: loss {answer['loss']:.4g}{interval}, {_reach(answer['extrapolation'])}."


def allocation(
    best: Allocation, cap: float | None = None, target: float | None = None
) -> list[str]:
    """The split of one budget, under any `cap` on data. It may be the least for a `target` loss."""
    budget = f"compute {best.compute:.3g}"
    if target is not None:
        budget += f", the least that reaches a loss of {target:g}"
    if cap is not None:
        budget += f", with data capped at {spell(cap)}"
    text = [f"The best use of {budget}, {_reach(best.extrapolation)}:"]
    for name in ("size", "data", "data_per_size", "loss"):
        show = _digits if name == "loss" else spell
        text.append(
            f"  {name:<17}{show(getattr(best, name)):<10}{_range(best.intervals.get(name), show)}"
        )
    if best.epochs > 1:
        text.append(f"  {'epochs':<17}{best.epochs:.3g}")
    text += [f"  Data per size is {spell(r)} {how}." for how, r in best.alternatives.items()]
    if best.fragile:
        text.append("  This split is fragile: the runs do not settle it.")
    return [line.rstrip() for line in text]


def _digits(value: float) -> str:
    return f"{value:.4g}"


def _range(interval: Interval | None, show: Callable[[float], str] = _digits) -> str:
    return "" if interval is None else f" (95%: {show(interval[0])} to {show(interval[1])})"


def _reach(factor: float) -> str:
    return f"{spell(factor)} times beyond the runs" if factor > 1.005 else "within the runs' range"


def _check(check: HoldOut) -> str:
    largest = "run" if check.runs == 1 else f"{check.runs} runs"
    verdict = "more than chance, so intervals widen" if check.systematic else "within chance"
    return (
        f"Without the largest {largest} (up to {spell(check.extrapolation)} times beyond the "
        f"rest), the fit is off there by {check.error:+.2%}: {verdict}."
    )
