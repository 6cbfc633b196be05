"""Pictures of a scaling law: its runs, its residuals, and its contours with the frontier."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from riskcurve._types import Floats
from riskcurve.plots import scales, style
from riskcurve.plots.style import Key, Look
from riskcurve.scaling import report
from riskcurve.scaling.allocation import best_split
from riskcurve.scaling.inputs import format_amount
from riskcurve.scaling.report import ScalingReport
from riskcurve.scaling.result import ScalingLaw

# The palest end of viridis is lost on white.
_COLORS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.9, 256)))
_MAX_LINES, _DEFAULT_LINES = 10, 6
_ACCENT = Look.numbered(1).color


def draw_laws(
    *laws: ScalingLaw, ax: Axes, kind: str | None = None, labels: Sequence[str] | None = None
) -> None:
    """Draw one law, or the runs or residuals of several."""
    if not all(isinstance(law, ScalingLaw) and law.inputs == laws[0].inputs for law in laws):
        raise ValueError("A scaling law can be drawn only with other laws in the same inputs.")
    if kind not in (None, "runs", "residuals", "contours"):
        raise ValueError(f"kind must be 'runs', 'residuals' or 'contours' for a law, not {kind!r}.")
    names = _names(len(laws), labels)
    if kind == "contours":
        if len(laws) > 1 or len(laws[0].inputs) == 1 or labels:
            raise ValueError("Contours show one law in both size and data, and take no labels.")
        keys = _draw_contours(ax, laws[0])
    elif kind == "residuals":
        keys = _draw_residuals(ax, laws, names)
    elif len(laws) == 1 and len(laws[0].inputs) > 1 and not labels:
        keys = _draw_by_size(ax, laws[0])
    else:
        keys = _draw_by_compute(ax, laws, names)
    formula = report.formula(laws[0].estimate).replace(" / ", "/").removeprefix("loss = ")
    style.set_title(ax, formula if len(laws) == 1 else "Scaling laws")
    style.add_legend(ax, keys)


def draw_report(scaling_report: ScalingReport, *, ax: Axes, kind: str | None = None) -> None:
    """Draw the law of each group."""
    labels = [str(group.name) for group in scaling_report.groups] if scaling_report.by else None
    draw_laws(*(group.law for group in scaling_report.groups), ax=ax, kind=kind, labels=labels)


def _names(count: int, labels: Sequence[str] | None) -> list[str]:
    if labels is None:
        return ["runs"] if count == 1 else [f"law {number + 1}" for number in range(count)]
    names = [labels] if isinstance(labels, str) else list(map(str, labels))
    if len(names) != count:
        raise ValueError(f"labels has {len(names)} names for {count} laws; give one for each.")
    return names


def _draw_by_size(ax: Axes, law: ScalingLaw) -> list[Key]:
    runs = law.to_frame()
    size, data = runs["size"].to_numpy(), runs["data"].to_numpy()
    shade = ScalarMappable(LogNorm(size.min() / 1.01, size.max() * 1.01), _COLORS)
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
    _color_bar(ax, shade, "size")
    _frame_losses(ax, "data", data, runs[["loss", "fitted"]].to_numpy())
    dots = Line2D([], [], color=style.GREY, marker="o", ms=3, ls="")
    return [
        Key(dots, "runs"),
        Key(fit, "fit"),
        *_circle_outliers(ax, data, runs["loss"], runs["outlier"]),
    ]


def _draw_by_compute(ax: Axes, laws: Sequence[ScalingLaw], names: Sequence[str]) -> list[Key]:
    keys, losses, axis = [], [], _axis(laws[0])
    for number, (law, name) in enumerate(zip(laws, names, strict=True)):
        look, x = Look.numbered(number), _positions(law)
        grid = _log_grid(x)
        if len(law.inputs) == 1:
            line = law.predict(**{axis: grid})
        else:
            size, data = _frontier(law, grid)
            line = law.predict(size=size, data=data)
        losses += [law.to_frame()["loss"].to_numpy(), np.asarray(line)[-1:]]
        keys.append(Key(_dots(ax, x, losses[-2], look), name))
        ax.plot(grid, line, color=look.color, lw=1.1)
    _frame_losses(ax, axis, np.concatenate(list(map(_positions, laws))), np.concatenate(losses))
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
    _log_axis(ax, "x", np.concatenate(list(map(_positions, laws))))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.set_labels(ax, _axis(laws[0]), "loss above the fit")
    return [*keys, *rings[:1]]


def _draw_contours(ax: Axes, law: ScalingLaw) -> list[Key]:
    runs, compute = law.to_frame(), _positions(law)
    size, data = _log_grid(runs["size"], 2, 8), _log_grid(runs["data"], 2, 8)
    loss = np.asarray(law.predict(size=size[:, None], data=data))
    levels = np.unique([float(f"{x:.3g}") for x in np.quantile(loss, np.linspace(0.04, 0.9, 8))])
    lines = ax.contour(data, size, loss, levels, colors="0.55", linewidths=0.6)
    dots = _dots(ax, runs["data"], runs["size"], Look.numbered(0))
    best_size, best_data = _frontier(law, _log_grid(compute, 1e3, 1e4))
    (frontier,) = ax.plot(best_data, best_size, color=_ACCENT, lw=1.5)
    _log_axis(ax, "x", data)
    _log_axis(ax, "y", size)
    ax.set(xlim=(data[0], data[-1]), ylim=(size[0], size[-1]))
    ax.clabel(lines, fmt=scales.number, fontsize="x-small", colors=style.GREY)
    style.set_labels(ax, "data", "size")
    level = Line2D([], [], color="0.55", lw=0.6)
    return [Key(dots, "runs"), Key(level, "equal loss"), Key(frontier, "compute-optimal")]


def _axis(law: ScalingLaw) -> str:
    return law.inputs[0] if len(law.inputs) == 1 else "compute"


def _positions(law: ScalingLaw) -> Floats:
    """Each run's compute, or its one input."""
    amounts = law.to_frame()[list(law.inputs[:2])].to_numpy()
    return amounts.prod(axis=1) * (law.cost if len(law.inputs) > 1 else 1)


def _frontier(law: ScalingLaw, compute: Floats) -> Floats:
    """The best size and data for each budget."""
    form, theta = law.estimate.regression.form, law.estimate.theta[None]
    log_budgets = np.log(compute / law.cost)
    splits = [best_split(form, theta, log_budget, math.inf) for log_budget in log_budgets]
    return np.exp(np.array(splits)[:, :2, 0, 0].T)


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
    _log_axis(ax, "x", x)
    scales.scale_errors(ax, losses.ravel(), np.empty(0))
    style.set_labels(ax, name, "loss")


def _log_axis(ax: Axes, which: str, values: Floats) -> None:
    ax.set(**{f"{which}scale": "log"})
    _tick_amounts(getattr(ax, f"{which}axis"), values.min(), values.max())


def _color_bar(ax: Axes, shade: Any, name: str) -> None:
    bar = ax.figure.colorbar(shade, ax=ax, pad=0.02)
    bar.set_label(name)
    bar.ax.tick_params(labelsize="small")
    _tick_amounts(bar.ax.yaxis, shade.norm.vmin, shade.norm.vmax)


def _tick_amounts(axis: Any, low: float, high: float) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 150 * low else (1,), numticks=8))
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: format_amount(value).replace("e+", "e"))
    )
    axis.set_minor_formatter(NullFormatter())
