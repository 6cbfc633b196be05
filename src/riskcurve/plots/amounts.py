"""Log axes and colour bars for amounts such as 70B, which the pictures of scaling laws share."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from riskcurve._types import Floats
from riskcurve.scaling.inputs import format_amount

# The palest end of viridis is lost on white.
_COLORS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.9, 256)))


def short_amount(value: float) -> str:
    """An amount as in "70B" or "1e21"."""
    return format_amount(value).replace("e+", "e")


def log_axis(ax: Axes, which: str, values: Floats) -> None:
    """Give the "x" or "y" axis a log scale, with ticks that suit `values`."""
    ax.set(**{f"{which}scale": "log"})
    _tick_amounts(getattr(ax, f"{which}axis"), values.min(), values.max())


def color_scale(ax: Axes, values: Floats, name: str) -> ScalarMappable:
    """Colours for `values` on a log scale, with their bar beside `ax`."""
    low, high = values.min() / 1.01, values.max() * 1.01
    shade = ScalarMappable(LogNorm(low, high), _COLORS)
    bar = ax.figure.colorbar(shade, ax=ax, pad=0.02)
    bar.set_label(name)
    bar.ax.tick_params(labelsize="small")
    _tick_amounts(bar.ax.yaxis, low, high)
    return shade


def _tick_amounts(axis: Any, low: float, high: float) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 150 * low else (1,), numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda value, _: short_amount(value)))
    axis.set_minor_formatter(NullFormatter())
