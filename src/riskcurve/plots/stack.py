"""Test error as layers of noise, squared bias and variance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from riskcurve.plots import marks, naming, scales
from riskcurve.plots.series import Series
from riskcurve.plots.style import GREY, Key, Look, add_legend, set_labels, set_title

LAYERS: dict[str, dict[str, Any]] = {
    "noise": {"facecolor": "0.88", "edgecolor": "0.6"},
    "bias": {"facecolor": "#F6D9C3", "edgecolor": "#D55E00", "hatch": "////"},
    "variance": {"facecolor": "#6FB0D6", "edgecolor": "#0072B2"},
}
# Layers need a linear scale, so the peak is cut off sooner than on a logarithmic one.
_HEADROOM = 2.2


def draw_stack(ax: Axes, series: Sequence[Series], labels: Sequence[str] | None) -> None:
    """Draw the layers of the first series, and the test error of the others as points."""
    base, *others = series
    _, top = scales.readable_range(base.y, _HEADROOM)
    scales.scale_sweep(ax, "x", base.x, [base.threshold] if base.threshold else [])
    ax.set_ylim(0, 1.08 * top)
    scales.label_linear(ax.yaxis)
    ax.set_xmargin(0)

    keys: list[Key] = []
    floor = np.zeros(len(base.x))
    for name, style in LAYERS.items():
        ceiling = np.minimum(floor + base.column(name), 100 * top)
        layer = ax.fill_between(base.x, floor, ceiling, linewidth=0, gid=name, **style)
        keys.insert(0, Key(layer, naming.quantity(name, base.curve).lower()))
        floor = ceiling
    (total,) = ax.plot(base.x, floor, color="black", linewidth=1, gid="curve")

    facts = [line.facts for line in series]
    names = labels or naming.differences(facts)
    keys.insert(0, Key(total, ", ".join(filter(None, ["total", names[0]]))))
    extras: list[Key] = []
    for index, (line, name) in enumerate(zip(others, names[1:], strict=True)):
        points, more = marks.draw_points(ax, line, Look.numbered(index)._replace(color="black"))
        keys.append(Key(points, name))
        extras = more or extras
    keys += extras + marks.mark_thresholds(ax, [base], [GREY])
    add_legend(ax, keys + marks.mark_overflow(ax, [(base.x, base.y, "black")]))
    set_labels(ax, naming.quantity(base.axis, base.curve), naming.quantity("test", base.curve))
    set_title(ax, naming.title(facts, base.curve))
