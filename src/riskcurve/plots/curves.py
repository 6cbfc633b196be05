"""`plot`: one call that draws any result."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riskcurve.analysis.decomposition import Decomposition
from riskcurve.analysis.diagnosis import Diagnosis
from riskcurve.curves.result import RiskCurve
from riskcurve.plots import naming, series, style
from riskcurve.plots.diagnosis import draw_diagnosis
from riskcurve.plots.lines import draw_lines
from riskcurve.plots.modes import draw_modes
from riskcurve.plots.scaling import draw_laws, draw_report
from riskcurve.plots.scaling_backtest import draw_backtest
from riskcurve.plots.stack import LAYERS, draw_stack
from riskcurve.plots.surface import draw_heatmap
from riskcurve.scaling.backtest import Backtest
from riskcurve.scaling.report import ScalingReport
from riskcurve.scaling.result import ScalingLaw

# With no more values than this on its shorter axis, a surface reads better as lines.
_MOST_LINES_BY_DEFAULT = 5


def plot(
    *results: object, ax: Axes | None = None, title: str | None = None, **options: Any
) -> Axes:
    """Draw one result, or several curves together.

    Parameters
    ----------
    results
        One or more `RiskCurve`, one or more `ScalingLaw`, or one result of `diagnose` or of
        `decompose`.
    ax
        Where to draw. By default, a new pyplot figure, sized for a paper's column.
    title
        By default, what the results have in common. ``""`` leaves it out.

    Other Parameters
    ----------------
    field : str or sequence of str
        For curves: what to draw, such as ``"train"`` or ``["test", "bias", "variance"]``. By
        default the median test error if every curve is over repeats, and else the mean.
    x : str
        For curves: the axis that runs across. By default the longest.
    labels : sequence of str
        For curves or laws: a name for each, in place of the legend's own.
    kind : str
        For curves: ``"lines"``, ``"heatmap"`` (the default for one curve with two long axes) or
        ``"stack"`` (noise, squared bias and variance). For a decomposition: ``"error"`` (the
        default) or ``"causes"``. For a scaling law: ``"runs"``, ``"isoflop"`` (the default where
        runs share budgets), ``"residuals"``, ``"backtest"`` (how fits to the smaller runs did) or
        ``"contours"`` (of the loss, with the compute-optimal frontier). For a diagnosis:
        ``"rows"`` (the default: each model's curve and forecast), ``"predictions"``, ``"columns"``,
        ``"peak"``, ``"features"``, ``"penalty"``, ``"time"`` or ``"spectrum"``.
    point : int
        For a decomposition: one test point, in place of the average over all.

    Returns
    -------
    matplotlib.axes.Axes
        Save it with ``ax.figure.savefig("name.pdf")``.
    """
    if not results:
        raise ValueError("plot needs a result to draw, such as that of measure or theory.")
    if ax is not None:
        draw(*results, ax=ax, **options)
        if title is not None:
            style.set_title(ax, title)
        return ax

    import matplotlib.pyplot as plt

    blank = plt.figure(**style.FIGURE)
    try:
        return _fill(blank, results, title, options)
    except Exception:
        plt.close(blank)
        raise


def figure(*results: object, title: str | None = None, **options: Any) -> Figure:
    """What `plot` draws, on a figure that needs no display and that pyplot does not know of."""
    blank = Figure(**style.FIGURE)
    _fill(blank, results, title, options)
    return blank


def _fill(
    blank: Figure, results: Sequence[object], title: str | None, options: dict[str, Any]
) -> Axes:
    ax = plot(*results, ax=blank.add_subplot(), title=title, **options)
    style.make_room_for_legend(ax)
    return ax


@singledispatch
def draw(first: object, /, *others: object, ax: Axes, **options: Any) -> None:
    """Draw results on `ax`, as the type of the first decides. A new type registers here."""
    raise _cannot_draw(first)


draw.register(Decomposition, draw_modes)
draw.register(Diagnosis, draw_diagnosis)
draw.register(Backtest, draw_backtest)
draw.register(ScalingLaw, draw_laws)
draw.register(ScalingReport, draw_report)


@draw.register(RiskCurve)
def draw_curves(
    *curves: RiskCurve,
    ax: Axes,
    field: str | Sequence[str] | None = None,
    x: str | None = None,
    labels: Sequence[str] | None = None,
    kind: str | None = None,
) -> None:
    """Draw curves as lines, layers or a heat map."""
    for curve in curves:
        if not isinstance(curve, RiskCurve):
            raise _cannot_draw(curve)
    fields = [field] if isinstance(field, str) else list(field or [series.default_field(curves)])
    metrics = list(dict.fromkeys(curve.metric for curve in curves))
    if len(metrics) > 1 and naming.IN_METRIC.intersection(fields):
        raise ValueError(
            f"These curves are in different metrics, {' and '.join(metrics)}. Draw each metric on "
            "an ax of its own."
        )
    names = None if labels is None else style.checked_labels(labels, len(curves), "curves")
    if kind is None:
        kind = "heatmap" if _is_surface(curves) and len(fields) == 1 and not names else "lines"
    if kind == "lines":
        draw_lines(ax, series.cut(curves, x or series.default_axis(curves), fields), names)
    elif kind == "stack":
        draw_stack(ax, _stackable(curves, x, field), names)
    elif kind == "heatmap":
        draw_heatmap(ax, curves[0], _heatmap_axis(curves, x, fields, names), fields[0])
    else:
        raise ValueError(f"kind must be 'lines', 'heatmap' or 'stack' for curves, not {kind!r}.")


def _is_surface(curves: Sequence[RiskCurve]) -> bool:
    shape = curves[0]["test"].shape
    return len(curves) == 1 and len(shape) == 2 and min(shape) > _MOST_LINES_BY_DEFAULT


def _stackable(curves: Sequence[RiskCurve], x: str | None, field: object) -> list[series.Series]:
    if field is not None:
        raise ValueError("A stack always shows noise, bias and variance: leave out field.")
    for layer in LAYERS:
        series.check_field(curves[0], layer)
    if any(len(curve.axes) != 1 for curve in curves):
        raise ValueError("A stack takes curves that have one axis. Fix the others with .sel().")
    return series.cut(curves, x or series.default_axis(curves), ["test"])


def _heatmap_axis(
    curves: Sequence[RiskCurve], x: str | None, fields: Sequence[str], labels: object
) -> str:
    axes = curves[0].axes
    if len(curves) > 1 or len(axes) != 2 or len(fields) > 1 or labels:
        raise ValueError(
            "A heat map shows one field of one curve that has two axes, and takes no labels."
        )
    if x is not None and x not in axes:
        raise ValueError(f"x must be {axes[0]!r} or {axes[1]!r} for this curve, not {x!r}.")
    series.check_field(curves[0], fields[0])
    return x or ("d" if "d" in axes else "n")


def _cannot_draw(result: object) -> ValueError:
    return ValueError(
        f"Cannot draw this {type(result).__name__}. Pass curves, each as an argument of its own "
        "as in plot(*curves), or one other result alone."
    )
