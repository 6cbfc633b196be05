"""Words for axes, and for what curves share and how they differ."""

import ast
import textwrap
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from riskcurve.curves.result import RiskCurve
from riskcurve.curves.wording import metric_label

Facts: TypeAlias = dict[str, str]
"""A phrase for each thing that is known of a curve."""

_QUANTITIES = {
    "n": "Training rows, n",
    "d": "Features, d",
    "alpha": "Ridge penalty, alpha",
    "steps": "Steps",
    "time": "Training time",
    "components": "Components",
    "test": "Mean test {metric}",
    "median": "Median test {metric}",
    "low": "5% quantile of test {metric}",
    "high": "95% quantile of test {metric}",
    "train": "Training {metric}",
    "excess": "Excess error",
    "bias": "Squared bias",
    "stderr": "Standard error",
    "rmse": "Test RMSE",
}
# The attributes of a curve that are results, or that a label gives in another way.
_NOT_INPUTS = {
    "source", "method", "learner", "parameter", "oracle", "notes", "target_variance", "cv_error",
    "cv_score", "model", "models", "baseline", "higher_is_better", "perfect_score",
}  # fmt: skip
IN_METRIC = frozenset({"test", "median", "low", "high", "train"})
# These tell curves apart only if nothing else does.
_INCIDENTAL = ("repeats", "seed")
_LONGEST_PHRASE = 60


def quantity(name: str, curve: RiskCurve) -> str:
    """What to call an axis or a field of a curve."""
    if name == "d" and "width" in curve:
        return "Parameters, d"
    if name not in _QUANTITIES:
        return name.replace("_", " ").capitalize()
    return _QUANTITIES[name].format(metric=metric_name(curve))


def metric_name(curve: RiskCurve) -> str:
    """What to call the scores of a curve."""
    return metric_label(curve.attrs).replace("^2", "\N{SUPERSCRIPT TWO}")


def is_score(field: str, curve: RiskCurve) -> bool:
    """Whether a field is in a metric for which higher is better, and so needs a linear scale."""
    return curve.higher_is_better and field in IN_METRIC


def facts_of(curve: RiskCurve) -> Facts:
    """The learner, the source, the sizes that are fixed, and each recorded input."""
    learner, source = curve.label.rsplit(", ", 1)
    fixed = {name: value.item() for name, value in curve.dataset.coords.items() if not value.ndim}
    # The learner's name holds its parameter already, or "..." if that was swept.
    parameter = curve.attrs.get("parameter") or ""
    if f"{parameter}=..." not in learner:
        fixed.pop(parameter, None)
    facts = {"learner": learner.replace(f"({parameter}=...)", ""), "source": source}
    facts |= {str(name): f"{name} = {_value(value)}" for name, value in fixed.items()}
    for name, value in curve.attrs.items():
        if name not in _NOT_INPUTS and value is not None:
            facts |= _input_facts(name, value)
    return facts


def shared(all_facts: Sequence[Facts], names: Sequence[str]) -> str:
    """Those of the named facts that are true of every curve, as a title."""
    first = all_facts[0]
    same = [name for name in names if all(name in f and f[name] == first[name] for f in all_facts)]
    return ", ".join(first[name] for name in same)


def title(all_facts: Sequence[Facts], curve: RiskCurve) -> str:
    """The learner, source and sizes that all the curves share."""
    parameter = curve.attrs.get("parameter") or ""
    return shared(all_facts, ["learner", "source", "n", "d", parameter])


def differences(all_facts: Sequence[Facts]) -> list[str]:
    """For each curve, the fewest facts that tell it from the others."""
    names = list(dict.fromkeys(name for facts in all_facts for name in facts))
    names.sort(key=lambda name: name in _INCIDENTAL)
    chosen: list[str] = []
    for name in names:
        # Whatever else tells them apart, the reader needs to know of these differences.
        vital = name.startswith(("learner", "source", "problem")) or name in ("n", "d")
        known = [] if vital else chosen
        if _n_distinct(all_facts, [*known, name]) > _n_distinct(all_facts, known):
            chosen.append(name)
    labels = [
        ", ".join(_shorten(facts[name]) for name in chosen if name in facts) for facts in all_facts
    ]
    if len(labels) == 1:
        return labels
    return [
        (label or facts["learner"]) if labels.count(label) == 1 else _nth(label, index)
        for index, (label, facts) in enumerate(zip(labels, all_facts, strict=True))
    ]


def essentials(facts: Facts) -> Facts:
    """What a formula and its simulation have in common."""
    return {name: text for name, text in facts.items() if name not in ("source", *_INCIDENTAL)}


def _n_distinct(all_facts: Sequence[Facts], names: Sequence[str]) -> int:
    return len({tuple(facts.get(name) for name in names) for facts in all_facts})


def _input_facts(name: str, value: object) -> Mapping[str, str]:
    """Split a record such as ``Isotropic(signal=2.0, noise=1.0)`` into a fact an argument."""
    try:
        call = ast.parse(str(value), mode="eval").body
    except (SyntaxError, ValueError):
        call = None
    if not isinstance(call, ast.Call) or call.args:
        return {name: f"{name.replace('_', ' ')} = {_value(value)}"}
    return {name: ast.unparse(call.func)} | {
        f"{name}.{word.arg}": f"{word.arg} = {ast.unparse(word.value).removesuffix('()')}"
        for word in call.keywords
    }


def _value(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _shorten(phrase: str) -> str:
    return textwrap.shorten(phrase, _LONGEST_PHRASE, placeholder="...")


def _nth(label: str, index: int) -> str:
    return f"{label} ({index + 1})" if label else f"curve {index + 1}"
