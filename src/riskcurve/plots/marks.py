"""Marks that several kinds of picture use: thresholds, points, and values past the top."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from riskcurve._types import Bools, Floats, Ints
from riskcurve.plots.scales import number
from riskcurve.plots.series import Series
from riskcurve.plots.style import GREY, Key, Look

_MOST_POINTS = 36


def mark_thresholds(ax: Axes, series: Sequence[Series], colors: Sequence[str]) -> list[Key]:
    """Draw each interpolation threshold once, in its curve's colour if there are several."""
    found = {
        at: color
        for line, color in zip(reversed(series), reversed(colors), strict=True)
        if (at := line.threshold) is not None
    }
    if not found:
        return []
    style: dict[str, Any] = {"linestyle": (0, (1, 2)), "linewidth": 0.9, "zorder": 1.5}
    for at, color in found.items():
        ax.axvline(at, color=color if len(found) > 1 else GREY, gid="threshold", **style)
    label = "interpolation threshold"
    if len(found) == 1:
        label = f"threshold at {series[0].axis} = {next(iter(found))}"
    return [Key(Line2D([], [], color=GREY, **style), label)]


def mark_peak(ax: Axes, line: Series) -> None:
    """Say where the peak is, unless it is off the scale or at the threshold, which are marked."""
    peak = line.curve.peak if line.field in ("test", "median") else None
    bottom, top = ax.get_ylim()
    if peak is None or peak[line.axis] == line.threshold or not bottom <= peak[line.field] <= top:
        return
    at = peak[line.axis]
    # Keep clear of the threshold's line and of the nearer edge.
    across = _across(ax, np.array([at]))[0]
    to_left = across > 0.7 or (across > 0.3 and (line.threshold or 0) > at)
    ax.annotate(
        f"{'dip' if line.curve.higher_is_better else 'peak'} at {line.axis} = {at:g}",
        (at, peak[line.field]),
        xytext=(-4 if to_left else 4, 0),
        textcoords="offset points",
        horizontalalignment="right" if to_left else "left",
        fontsize="small",
        gid="peak",
    )


def mark_overflow(ax: Axes, curves: Iterable[tuple[Floats, Floats, str]]) -> list[Key]:
    """Put a triangle on the top edge where a curve (x, y, colour) is infinite or off the scale."""
    top = ax.get_ylim()[1]
    any_infinite, highest = False, 0.0
    for x, y, color in curves:
        for run in _runs(y > top):
            infinite = run[np.isinf(y[run])]
            any_infinite |= infinite.size > 0
            if not infinite.size:
                highest = max(highest, y[run].max())
            at = x[infinite if infinite.size else run[[y[run].argmax()]]]
            # A wide stretch gets a row of triangles, and a narrow one a single one.
            at = at[spread_out(ax, at, 25)] if _length(ax, at) > 0.04 else at[[len(at) // 2]]
            marker = _triangle(color, filled=infinite.size > 0)
            marker.set(data=(at, np.ones(len(at))), transform=ax.get_xaxis_transform())
            ax.add_artist(marker).set(clip_on=False, zorder=4)
    keys = [Key(_triangle(GREY, filled=True), "infinite")] if any_infinite else []
    if highest:
        keys.append(Key(_triangle(GREY, filled=False), f"off the scale, up to {number(highest)}"))
    return keys


def mark_underflow(ax: Axes, curves: Iterable[tuple[Floats, Floats, str]]) -> list[Key]:
    """Put a triangle on the bottom edge where a score (x, y, colour) falls off the scale."""
    lowest = []
    for x, y, color in curves:
        for run in _runs(y < ax.get_ylim()[0]):
            lowest.append(y[run].min())
            marker = _triangle(color, filled=False, shape="v")
            marker.set(data=([x[run[y[run].argmin()]]], [0]), transform=ax.get_xaxis_transform())
            ax.add_artist(marker).set(clip_on=False, zorder=4)
    key = _triangle(GREY, filled=False, shape="v")
    return [Key(key, f"off the scale, down to {number(min(lowest))}")] if lowest else []


def draw_points(ax: Axes, line: Series, look: Look) -> tuple[Line2D, list[Key]]:
    """Draw a simulation as points, with the median in place of a mean that has no variance."""
    x, y = line.x, line.y
    shown = np.zeros(len(x), bool)
    shown[spread_out(ax, x, _MOST_POINTS)] = True
    unsteady = np.zeros(len(x), bool)
    if line.field == "test" and "median" in line.curve and "stderr" in line.curve:
        unsteady = ~np.isfinite(line.column("stderr") + y)
    style: dict[str, Any] = {
        "linestyle": "",
        "marker": look.marker,
        "markersize": 3.4,
        "markeredgewidth": 0.8,
    }
    steady = shown & ~unsteady
    (points,) = ax.plot(x[steady], y[steady], color=look.color, zorder=3, gid="points", **style)
    if not (unsteady.any() and np.any(line.column("median")[unsteady] < ax.get_ylim()[1])):
        return points, []
    at = np.flatnonzero(unsteady)[spread_out(ax, x[unsteady], 2 * _MOST_POINTS)]
    style["markerfacecolor"] = "white"
    ax.plot(x[at], line.column("median")[at], color=look.color, zorder=3, gid="medians", **style)
    return points, [Key(Line2D([], [], color=GREY, **style), "median (mean unsteady)")]


def spread_out(ax: Axes, x: Floats, most: int, shift: float = 0.0) -> Ints:
    """Indices of points about evenly spaced on the page, `most` to the width of the axes.

    `shift` moves them by a share of that spacing.
    """
    if len(x) <= most and _length(ax, x) * most >= len(x) / 2:
        return np.arange(len(x))
    cells = np.floor(_across(ax, x) * most + shift)
    return np.unique(cells, return_index=True)[1]


def _across(ax: Axes, x: Floats) -> Floats:
    """Positions as shares of the width of the axes."""
    scale = ax.xaxis.get_transform()
    left, right = scale.transform(np.array(ax.get_xlim()))
    return (scale.transform(x) - left) / (right - left)


def _length(ax: Axes, x: Floats) -> float:
    return float(np.ptp(_across(ax, x)))


def _runs(flags: Bools) -> list[Ints]:
    indices = np.flatnonzero(flags)
    return np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1) if indices.size else []


def _triangle(color: str, *, filled: bool, shape: str = "^") -> Line2D:
    return Line2D(
        [],
        [],
        linestyle="",
        marker=shape,
        markersize=5,
        markeredgewidth=0.8,
        color=color,
        markerfacecolor=color if filled else "white",
        gid="infinite" if filled else "off the scale",
    )
