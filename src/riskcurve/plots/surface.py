"""A curve over two axes, as a heat map."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from riskcurve._types import Floats
from riskcurve.curves.result import RiskCurve
from riskcurve.plots import naming, scales
from riskcurve.plots.style import GREY, Key, add_legend, set_labels, set_title

# The colours brighten as the error grows, so in grey too white reads as past the top.
_COLORS = "viridis"
_INFINITE = "white"
_UNKNOWN = "0.6"
# The colour scale ends this many times above the upper quartile.
_HEADROOM = 20
_THRESHOLD_POINTS = 80


def draw_heatmap(ax: Axes, curve: RiskCurve, x: str, field: str) -> None:
    """Draw one field of a curve that has two axes, with `x` across."""
    (y,) = (name for name in curve.axes if name != x)
    values = curve[field].transpose(y, x).values.astype(float)
    across, up = curve[x].values.astype(float), curve[y].values.astype(float)
    scales.scale_sweep(ax, "x", across)
    scales.scale_sweep(ax, "y", up)
    edges = _edges(ax.xaxis, across), _edges(ax.yaxis, up)
    _draw_finite(ax, edges, values, curve, field)
    keys = []
    if np.isinf(values).any():
        infinite = np.ma.masked_where(~np.isinf(values), np.ones(values.shape))
        colors = ListedColormap([_INFINITE])
        ax.pcolormesh(*edges, infinite, cmap=colors, rasterized=True, gid="infinite")
        keys.append(Key(Patch(facecolor=_INFINITE, edgecolor=GREY, linewidth=0.6), "infinite"))
    keys += _mark_threshold(ax, curve, x, y)
    ax.set(xlim=edges[0][[0, -1]], ylim=edges[1][[0, -1]])
    add_legend(ax, keys)
    set_labels(ax, naming.quantity(x, curve), naming.quantity(y, curve))
    set_title(ax, naming.title([naming.facts_of(curve)], curve))


def _draw_finite(
    ax: Axes, edges: tuple[Floats, Floats], values: Floats, curve: RiskCurve, field: str
) -> None:
    least, most = scales.readable_range(values, _HEADROOM)
    finite = values[np.isfinite(values)]
    is_log = most > scales.LOG_FROM_RATIO * least and not np.any(finite < least)
    norm = LogNorm(least, most) if is_log else Normalize(finite.min(initial=least), most)
    colors, beyond = colormaps[_COLORS], "max" if np.any(finite > most) else "neither"
    if naming.is_score(field, curve):  # reversed, so that bright still means bad
        lowest, is_log = scales.lowest_score_shown(values, curve.attrs), False
        norm, colors = Normalize(lowest, finite.max(initial=lowest)), colors.reversed()
        beyond = "min" if np.any(finite < lowest) else "neither"
    colors = colors.with_extremes(bad=_UNKNOWN)
    mesh = ax.pcolormesh(
        *edges, np.ma.masked_invalid(values), norm=norm, cmap=colors, rasterized=True
    )
    bar = ax.figure.colorbar(mesh, ax=ax, extend=beyond)
    bar.set_label(naming.quantity(field, curve))
    bar.ax.tick_params(labelsize="small")
    if is_log:
        scales.label_log(bar.ax.yaxis, least, most)
    else:
        scales.label_linear(bar.ax.yaxis)


def _edges(axis: Axis, centres: Floats) -> Floats:
    """Cell edges halfway between the centres, as the page sees them."""
    scale = axis.get_transform()
    at = scale.transform(centres)
    half = np.diff(at) / 2 if len(at) > 1 else np.array([0.5])
    edges = np.concatenate([[at[0] - half[0]], at[:-1] + half[: len(at) - 1], [at[-1] + half[-1]]])
    return scale.inverted().transform(edges)


def _mark_threshold(ax: Axes, curve: RiskCurve, x: str, y: str) -> list[Key]:
    along = "d" if "d" in curve.axes else "n"
    other = y if along == x else x
    levels = curve[other].values
    levels = levels[np.unique(np.linspace(0, len(levels) - 1, _THRESHOLD_POINTS).astype(int))]
    sizes = np.array([curve.sel(**{other: level}).threshold for level in levels], float)
    if np.isnan(sizes).all():
        return []
    (line,) = ax.plot(
        *((sizes, levels) if along == x else (levels, sizes)),
        color="black",
        linestyle=(0, (3, 3)),
        linewidth=0.7,
        path_effects=[withStroke(linewidth=1.5, foreground="white")],
        gid="threshold",
    )
    return [Key(line, "interpolation threshold")]
