"""One fit's error by singular mode, and the three causes of a peak."""

from dataclasses import replace
from numbers import Integral

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from riskcurve.analysis.decomposition import Decomposition
from riskcurve.plots import scales
from riskcurve.plots.style import GREY, Key, Look, add_legend, set_labels, set_title

_MODE_AXIS = "Mode, from largest singular value to smallest"


def draw_modes(
    parts: Decomposition, *others: object, ax: Axes, kind: str = "error", point: int | None = None
) -> None:
    """Draw the error of each mode, or its causes, over all test points or at one."""
    if others:
        raise ValueError("A picture holds one decomposition. Draw each on an ax of its own.")
    if kind not in _KINDS:
        raise ValueError(f"kind must be 'error' or 'causes' for a decomposition, not {kind!r}.")
    if point is not None:
        parts = _at_point(parts, point)
    keys = _KINDS[kind](ax, parts)
    if parts.weak.any():
        weak = np.flatnonzero(parts.weak) + 1
        place = {"transform": ax.get_xaxis_transform(), "zorder": 0, "gid": "weak"}
        shade = ax.bar(weak, 1, width=1, color="0.9", linewidth=0, **place)  # type: ignore[arg-type]
        keys.append(Key(shade[0], "weak modes"))
    add_legend(ax, keys)
    set_title(ax, _title(parts, point))


def _at_point(parts: Decomposition, point: int) -> Decomposition:
    count = len(parts.test_along)
    if not isinstance(point, Integral) or not 0 <= point < count:
        raise ValueError(f"point must be a whole number from 0 to {count - 1}, not {point!r}.")
    return replace(
        parts,
        test_along=parts.test_along[[point]],
        test_unseen=parts.test_unseen[[point]],
        test_residuals=None,
    )


def _draw_error(ax: Axes, parts: Decomposition) -> list[Key]:
    count = len(parts.singular_values)
    modes = np.arange(1, count + 1)
    shares = {"variance": parts.mode_variance}
    if parts.shortfalls.any():
        shares["squared bias"] = parts.mode_bias
    keys = []
    for index, (name, share) in enumerate(shares.items()):
        color, _, marker = Look.numbered(index)
        ax.vlines(modes, 0, share, color=color, linewidth=0.7)
        (heads,) = ax.plot(modes, share, marker, color=color, markersize=2.8, gid=name)
        if index:
            heads.set_markerfacecolor("white")
        keys.append(Key(heads, name))

    # What belongs to no mode stands to the left of them, as bars.
    rest = {"noise": parts.noise + parts.intercept * parts.noise / parts.n}
    rest["unseen"] = parts.unseen_bias
    unit = max(count, 4) / 7
    places = [-2.2 * unit, -0.9 * unit]
    ax.bar(places, list(rest.values()), width=0.5 * unit, color="0.6", gid="rest")
    ax.use_sticky_edges = False
    ax.axhline(0, color=GREY, linewidth=0.6)
    ticks = MaxNLocator(4, integer=True).tick_values(1, max(count, 2))
    ticks = [1, *(int(tick) for tick in ticks if 1 + count / 10 < tick <= count)]
    ax.set_xticks([*places, *ticks], [*rest, *map(str, ticks)])
    scales.label_linear(ax.yaxis)
    set_labels(ax, _MODE_AXIS, "Part of the mean test error")
    return keys


def _draw_causes(ax: Axes, parts: Decomposition) -> list[Key]:
    residuals = np.sqrt(parts.mode_noise) if parts.residuals is None else np.abs(parts.residuals)
    factors = {
        "gain / singular value": parts.amplification,
        "test spread along it": np.sqrt(parts.test_spread),
        "residual along it": residuals,
    }
    modes = np.arange(1, len(parts.singular_values) + 1)
    keys = []
    for index, (name, factor) in enumerate(factors.items()):
        color, _, marker = Look.numbered(index)
        # The factors have different units, so each is shown beside its own typical size.
        positive = factor[factor > 0]
        ratio = np.where(factor > 0, factor, np.nan) / (np.median(positive) if positive.size else 1)
        (points,) = ax.plot(modes, ratio, marker, color=color, markersize=3, zorder=4 - index)
        points.set(gid=name, markerfacecolor="white" if index else color, markeredgewidth=0.7)
        keys.append(Key(points, name))
    ax.set_ylim(*(ax.get_ylim() if ax.dataLim.y1 > 0 else (0.1, 10)), auto=True)
    ax.set_yscale("log")
    scales.label_log(ax.yaxis, *ax.get_ylim())
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    set_labels(ax, _MODE_AXIS, "Factor, over its median")
    return keys


def _title(parts: Decomposition, point: int | None) -> str:
    where = "" if point is None else f" at test point {point}"
    phrases = [
        f"n = {parts.n}, d = {len(parts.directions)}",
        f"mean error {scales.number(parts.test)}{where}",
        *(f"without {cause.replace('_', ' ')}" for cause in parts.switched_off),
    ]
    if parts.is_reference:
        phrases.append("against a reference fit")
    return ", ".join(phrases)


_KINDS = {"error": _draw_error, "causes": _draw_causes}
