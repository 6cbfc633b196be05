"""Put a curve into words, for the terminal and the notebook."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from riskcurve.selection.metrics import METRICS

_METHODS = {"exact": "exact theory", "equivalent": "deterministic equivalent"}


def label(attrs: Mapping[Any, Any]) -> str:
    """The learner and the source, with a warning if the learner saw the test error."""
    source = _METHODS.get(str(attrs.get("method")), attrs["source"])
    oracle = " (oracle)" if attrs.get("oracle") else ""
    return f"{attrs['learner'].removesuffix('()')}{oracle}, {source}"


def metric_label(attrs: Mapping[Any, Any]) -> str:
    """What a curve's scores are called, such as "error" or "AUC"."""
    name = attrs.get("metric", "mse")
    return METRICS[name].label if name in METRICS else name.replace("_", " ")


def extent(name: str, values: np.ndarray) -> str:
    """Such as "n = 400" or "d = 1 to 300 (300 values)"."""
    if len(values) <= 4:
        return f"{name} = {', '.join(map(_number, values))}"
    return f"{name} = {_number(values[0])} to {_number(values[-1])} ({len(values)} values)"


def summary(
    dataset: xr.Dataset,
    peak: Mapping[str, float] | None,
    best: Mapping[str, float],
    threshold: int | None,
) -> list[str]:
    """The lines of a curve's summary."""
    attrs, axes = dataset.attrs, list(map(str, dataset["test"].dims))
    setup = [extent(str(name), np.atleast_1d(dataset[name].values)) for name in dataset.coords]
    if repeats := attrs.get("repeats"):
        setup.append("one pass" if repeats == 1 else f"{repeats} repeats")
    if attrs.get("seed") is not None:
        setup.append(f"seed {attrs['seed']}")
    lines = [label(attrs), "; ".join(setup)]
    if "width" in dataset:
        widths = extent("width", np.atleast_1d(dataset["width"].values))
        lines.append(f"d counts the parameters of networks of {widths}")
    tuned = [str(name) for name in [attrs.get("parameter")] if name in dataset.data_vars]
    if attrs["source"] == "forecast":
        lines += _forecast(dataset)
    elif not axes:
        place = f" at {_place(best, tuned)}" if tuned else ""
        lines.append(f"Result: {_scores(best, attrs)}{place}")
    else:
        kind = "Dip" if attrs.get("higher_is_better") else "Peak"
        if peak is not None:
            deficient = peak.get("rank", np.inf) < min(peak["d"], peak["n"] - 1)
            rank = f" (rank {peak['rank']})" if deficient else ""
            lines.append(
                f"{kind}: {_place(peak, axes)}{rank}, {_scores(peak, attrs, typical=True)}"
            )
            if tuned and attrs["source"] == "measurement":
                lines.append(_tuned_peak(tuned[0], axes, attrs))
        else:
            lines.append(f"{kind}: none inside this range")
        if threshold is not None:
            size = "d" if "d" in axes else "n"
            why = "rows times outputs" if "width" in dataset else "where the rank meets the rows"
            lines.append(f"Interpolation threshold: {size} = {threshold}, {why}")
        lines.append(f"Best: {_place(best, axes + tuned)}, {_scores(best, attrs)}")
    if (baseline := attrs.get("baseline")) is not None:
        lines.append(
            f"For scale: ignoring the features gives {metric_label(attrs)} {_number(baseline)}"
        )
    elif attrs.get("metric", "mse") == "mse" and (variance := attrs.get("target_variance")):
        lines.append(f"For scale: the target's variance is {_number(variance)}")
    if attrs.get("oracle"):
        lines.append(f"Oracle: {attrs['parameter']} was chosen by looking at the test error")
    return lines + [f"Note: {note}" for note in attrs.get("notes", ())]


def html(summary: str, frame: pd.DataFrame) -> str:
    """The summary above the first and last rows of the table."""
    title, *lines = map(escape, summary.splitlines())
    table = frame.to_html(max_rows=10, index=False, float_format=_number, border=0)
    return f"<div><p><strong>RiskCurve: {title}</strong><br>{'<br>'.join(lines)}</p>{table}</div>"


def _tuned_peak(parameter: str, axes: list[str], attrs: Mapping[Any, Any]) -> str:
    """A real table can have a bump that no tuning removes, and which is easily misread."""
    line = f"  With {parameter} tuned, this may be the table's own bump: look for an outlying row"
    if "d" in axes and attrs.get("features") == "FirstFeatures()":
        return f"{line}, and try random subsets of columns, since their order shapes this curve"
    return line


def _forecast(dataset: xr.Dataset) -> list[str]:
    """Today's error, and the forecast at the first and last sizes."""
    attrs, names = dataset.attrs, ("n", "test", "low", "high")
    points = np.column_stack([np.atleast_1d(dataset[name].values) for name in names])
    name, today = metric_label(attrs), attrs["cv_score" if "cv_score" in attrs else "cv_error"]
    return [f"In hand: {attrs['rows']} rows, held-out {name} {_number(today)}"] + [
        f"At n = {n:.0f}: test {name} {_number(test)} "
        f"(90% interval {_number(low)} to {_number(high)})"
        for n, test, low, high in points[sorted({0, len(points) - 1})]
    ]


def _place(point: Mapping[str, float], names: list[str]) -> str:
    return ", ".join(f"{name} = {_number(point[name])}" for name in names)


def _scores(point: Mapping[str, float], attrs: Mapping[Any, Any], typical: bool = False) -> str:
    name = metric_label(attrs)
    if typical and np.isfinite(point.get("median", np.nan)):
        return f"median test {name} {_number(point['median'])} (mean {_number(point['test'])})"
    text = f"test {name} {_number(point['test'])}"
    if np.isfinite(point.get("stderr", np.nan)):
        text += f" (standard error {point['stderr']:.2g})"
    if "error_rate" in point:
        text += f", {point['error_rate']:.1%} misclassified"
    return text


def _number(value: float) -> str:
    if isinstance(value, int | np.integer):
        return str(value)
    return "infinite" if np.isinf(value) else f"{value:.4g}"
