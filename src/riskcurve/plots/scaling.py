"""Pictures of a scaling law: its runs by size or by budget, its residuals, and its contours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from riskcurve._types import Floats
from riskcurve.plots import scales, style
from riskcurve.plots.amounts import color_scale, log_axis
from riskcurve.plots.scaling_backtest import draw_backtest
from riskcurve.plots.style import Key, Look
from riskcurve.scaling import isoflop, wording
from riskcurve.scaling.report import ScalingReport
from riskcurve.scaling.result import ScalingLaw

_KINDS = ("runs", "isoflop", "residuals", "contours", "backtest")
# Each size gets a line, up to this many. Beyond that, a few evenly spaced ones do.
_MAX_LINES = 10
_DEFAULT_LINES = 6
_ACCENT = Look.numbered(1).color
# A law with no runs is drawn over the budgets at which language models are trained.
_USUAL_COMPUTE = np.array([1e18, 1e24])


def draw_laws(
    *laws: ScalingLaw, ax: Axes, kind: str | None = None, labels: Sequence[str] | None = None
) -> None:
    """Draw one law, or the runs or residuals of several."""
    if not all(isinstance(law, ScalingLaw) and law.inputs == laws[0].inputs for law in laws):
        raise ValueError("A scaling law can be drawn only with other laws in the same inputs.")
    if kind not in (None, *_KINDS):
        raise ValueError(f"kind must be one of {', '.join(_KINDS)} for a law, not {kind!r}.")
    names, law = _names(len(laws), labels), laws[0]
    alone = len(laws) == 1 and not labels
    one_surface = alone and len(law.inputs) > 1
    kind = kind or (_default_kind(law) if one_surface else "runs")
    if kind in ("contours", "isoflop") and not one_surface:
        raise ValueError(f"kind {kind!r} shows one law in both size and data, and takes no labels.")
    if kind == "backtest":
        if not alone:
            raise ValueError("kind 'backtest' shows one law, and takes no labels.")
        draw_backtest(law.backtest(), ax=ax)
        return
    if kind in ("runs", "residuals") and not any(each.estimate.has_runs for each in laws):
        if kind == "residuals" or law.inputs in (("size",), ("data",)):
            raise ValueError("A law from constants has no runs to draw. Add a fitted law.")
        one_surface = False

    if kind == "contours":
        keys = _draw_contours(ax, law)
    elif kind == "isoflop":
        keys = _draw_by_budget(ax, law)
    elif kind == "residuals":
        keys = _draw_residuals(ax, laws, names)
    else:
        keys = _draw_by_size(ax, law) if one_surface else _draw_by_compute(ax, laws, names)
    formula = wording.formula(law.estimate).replace(" / ", "/").removeprefix("loss = ")
    style.set_title(ax, formula if len(laws) == 1 else "Scaling laws")
    style.add_legend(ax, keys)


def draw_report(scaling_report: ScalingReport, *, ax: Axes, kind: str | None = None) -> None:
    """Draw the law of each group."""
    labels = [str(group.name) for group in scaling_report.groups] if scaling_report.by else None
    draw_laws(*(group.law for group in scaling_report.groups), ax=ax, kind=kind, labels=labels)


def _default_kind(law: ScalingLaw) -> str:
    runs = law.estimate.regression.runs
    return "isoflop" if not len(runs) or isoflop.is_isoflop_study(runs) else "runs"


def _names(count: int, labels: Sequence[str] | None) -> list[str]:
    if labels is None:
        return ["runs"] if count == 1 else [f"law {number + 1}" for number in range(count)]
    return style.checked_labels(labels, count, "laws")


def _draw_by_size(ax: Axes, law: ScalingLaw) -> list[Key]:
    runs = law.to_frame()
    size, data = runs["size"].to_numpy(), runs["data"].to_numpy()
    shade = color_scale(ax, size, "size")
    ax.scatter(data, runs["loss"], s=11, c=shade.to_rgba(size), linewidths=0, zorder=3)
    if "unique_data" in law.inputs:
        # Runs of one size differ in their repeats, so no line passes through them.
        ax.vlines(data, runs["loss"], runs["fitted"], color="0.75", lw=0.4)
        ax.plot(data, runs["fitted"], "_", color=style.GREY, ms=4, mew=0.7)
        fit = Line2D([], [], color=style.GREY, marker="_", ls="")
    else:
        sizes = np.unique(size)
        if len(sizes) > _MAX_LINES:
            sizes = np.geomspace(size.min(), size.max(), _DEFAULT_LINES)
        grid = _log_grid(data)
        for each, color in zip(sizes, shade.to_rgba(sizes), strict=True):
            ax.plot(grid, law.predict(size=each, data=grid), color=color, lw=0.9)
        fit = Line2D([], [], color=style.GREY, lw=0.9)
    _frame_losses(ax, "data", data, runs[["loss", "fitted"]].to_numpy())
    dots = Line2D([], [], color=style.GREY, marker="o", ms=3, ls="")
    return [
        Key(dots, "runs"),
        Key(fit, "fit"),
        *_circle_outliers(ax, data, runs["loss"], runs["outlier"]),
    ]


def _draw_by_budget(ax: Axes, law: ScalingLaw) -> list[Key]:
    """IsoFLOP profiles: the loss against size, with a line for each budget."""
    runs, extent = law.estimate.regression.runs, _extent([law])
    size, compute = runs.amounts[0], law.cost * np.exp(runs.log_budget)
    shade = color_scale(ax, extent, "compute")
    groups = isoflop.shared_budgets(runs)
    budgets = np.array([np.median(compute[group]) for group in groups])
    if not groups:
        budgets = np.geomspace(extent.min(), extent.max(), _DEFAULT_LINES)
    best_size, best_data = _frontier(law, budgets)
    best_loss = np.asarray(law.predict(size=best_size, data=best_data))
    spans = [size[group] for group in groups] or [np.array([x / 8, x * 8]) for x in best_size]
    sizes, losses = [size], [runs.loss]
    for budget, span in zip(budgets, spans, strict=True):
        sizes.append(grid := _log_grid(span))
        losses.append(np.asarray(law.predict(size=grid, data=budget / law.cost / grid)))
        ax.plot(grid, losses[-1], color=shade.to_rgba(budget), lw=0.9)
    (frontier,) = ax.plot(best_size, best_loss, "x--", color=_ACCENT, lw=0.7, ms=4, zorder=4)
    keys = [Key(Line2D([], [], color=style.GREY, lw=0.9), "fit"), Key(frontier, "best size")]

    on_line = np.isin(np.arange(len(runs)), np.concatenate(groups) if groups else range(len(runs)))
    for chosen, name, area, alpha in [
        (on_line, "runs", 11, 1),
        (~on_line, "other budgets", 5, 0.7),
    ]:
        if chosen.any():
            colors = shade.to_rgba(compute[chosen], alpha)
            ax.scatter(size[chosen], runs.loss[chosen], s=area, c=colors, linewidths=0, zorder=3)
            dot = Line2D([], [], color=style.GREY, marker="o", ms=area**0.5, mew=0, ls="")
            keys.append(Key(dot, name))
    _frame_losses(ax, "size", np.concatenate(sizes), np.concatenate([*losses, best_loss]))
    outliers = np.isin(runs.rows, [run.row for run in law.outliers])
    return [*keys, *_circle_outliers(ax, size, runs.loss, outliers)]


def _draw_by_compute(ax: Axes, laws: Sequence[ScalingLaw], names: Sequence[str]) -> list[Key]:
    keys, losses, axis, extent = [], [], _axis(laws[0]), _extent(laws)
    for number, (law, name) in enumerate(zip(laws, names, strict=True)):
        look, x, has_runs = Look.numbered(number), _positions(law), law.estimate.has_runs
        grid = _log_grid(x if has_runs else extent)
        line = np.asarray(law.predict(**dict(zip(law.inputs, _frontier(law, grid), strict=False))))
        observed = law.to_frame()["loss"].to_numpy()
        losses += [observed, line[-1:] if has_runs else line]
        dots = _dots(ax, x, observed, look)
        (curve,) = ax.plot(grid, line, color=look.color, lw=1.1)
        keys.append(Key(dots if has_runs else curve, name))
    _frame_losses(ax, axis, extent, np.concatenate(losses))
    meaning = "fit" if len(laws[0].inputs) == 1 else "least loss for the compute"
    return [*keys, Key(Line2D([], [], color=style.GREY, lw=1.1), meaning)]


def _draw_residuals(ax: Axes, laws: Sequence[ScalingLaw], names: Sequence[str]) -> list[Key]:
    keys, rings = [], []
    ax.axhline(0, color=style.GREY, lw=0.7)
    for number, (law, name) in enumerate(zip(laws, names, strict=True)):
        runs, x = law.to_frame(), _positions(law)
        excess = np.expm1(runs["residual"])
        keys.append(Key(_dots(ax, x, excess, Look.numbered(number)), name))
        rings += _circle_outliers(ax, x, excess, runs["outlier"])
    log_axis(ax, "x", np.concatenate(list(map(_positions, laws))))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.set_labels(ax, _axis(laws[0]), "loss above the fit")
    return [*keys, *rings[:1]]


def _draw_contours(ax: Axes, law: ScalingLaw) -> list[Key]:
    runs, compute = law.to_frame(), _extent([law])
    spans = (runs["size"], runs["data"]) if len(runs) else _frontier(law, compute)
    size, data = (_log_grid(span, 2, 8) for span in spans)
    loss = np.asarray(law.predict(size=size[:, None], data=data))
    levels = np.unique([float(f"{x:.3g}") for x in np.quantile(loss, np.linspace(0.04, 0.9, 8))])
    lines = ax.contour(data, size, loss, levels, colors="0.55", linewidths=0.6)
    dots = _dots(ax, runs["data"], runs["size"], Look.numbered(0))
    best_size, best_data = _frontier(law, _log_grid(compute, 1e3, 1e4))
    (frontier,) = ax.plot(best_data, best_size, color=_ACCENT, lw=1.5)
    log_axis(ax, "x", data)
    log_axis(ax, "y", size)
    ax.set(xlim=(data[0], data[-1]), ylim=(size[0], size[-1]))
    ax.clabel(lines, fmt=scales.number, fontsize="x-small", colors=style.GREY)
    style.set_labels(ax, "data", "size")
    level = Line2D([], [], color="0.55", lw=0.6)
    keys = [Key(level, "equal loss"), Key(frontier, "compute-optimal")]
    return [Key(dots, "runs"), *keys] if len(runs) else keys


def _axis(law: ScalingLaw) -> str:
    return law.inputs[0] if len(law.inputs) == 1 else "compute"


def _positions(law: ScalingLaw) -> Floats:
    """Each run's compute, or its one input."""
    amounts = law.to_frame()[list(law.inputs[:2])].to_numpy()
    return amounts.prod(axis=1) * (law.cost if len(law.inputs) > 1 else 1)


def _extent(laws: Sequence[ScalingLaw]) -> Floats:
    """The positions of all the runs, or the usual ones if there are no runs."""
    positions = np.concatenate(list(map(_positions, laws)))
    return positions if len(positions) else _USUAL_COMPUTE


def _frontier(law: ScalingLaw, compute: Floats) -> Floats:
    """The inputs of least loss for each budget, with a row for each input but unique data."""
    log_budgets = np.array(list(map(law.estimate.log_budget, compute)))
    return np.exp(law.estimate.frontier(log_budgets))[:2]


def _log_grid(values: Any, below: float = 1.15, above: float = 1.15) -> Floats:
    return np.geomspace(values.min() / below, values.max() * above, 120)


def _dots(ax: Axes, x: Any, y: Any, look: Look) -> Line2D:
    return ax.plot(x, y, look.marker, color=look.color, ms=2.8, mew=0, alpha=0.8)[0]


def _circle_outliers(ax: Axes, x: Any, y: Any, outlier: Any) -> list[Key]:
    if not outlier.any():
        return []
    (rings,) = ax.plot(x[outlier], y[outlier], "o", ms=6.5, mfc="none", mec=_ACCENT, mew=0.7)
    return [Key(rings, "outlier")]


def _frame_losses(ax: Axes, name: str, x: Floats, losses: Floats) -> None:
    log_axis(ax, "x", x)
    scales.scale_errors(ax, losses.ravel(), np.empty(0))
    style.set_labels(ax, name, "loss")
