"""Choose scales and limits on which both a peak and the valleys beside it can be read."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from riskcurve._types import Floats

# A peak is cut off this many times above the upper quartile...
HEADROOM = 200
# ...unless it is less than this many times higher still, so that cutting would save little room.
_WORTH_CUTTING = 10
# Errors get a logarithmic axis if the greatest is this many times the least.
LOG_FROM_RATIO = 6
# Scores are cut off at this many times their usual distance from perfect.
_SCORE_HEADROOM = 3
# Errors below this share of the upper quartile are zero but for rounding.
_ROUNDING = 1e-14


def number(value: float) -> str:
    """A number of three digits at most, in plain text."""
    if value and not 1e-3 <= abs(value) < 1e5:
        mantissa, exponent = f"{value:.2e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    return f"{float(f'{value:.3g}'):g}"


def bulk(values: Floats) -> float:
    """The upper quartile of the finite, positive values: a level that no narrow peak moves."""
    positive = values[np.isfinite(values) & (values > 0)]
    return float(np.quantile(positive, 0.75, method="lower")) if positive.size else 1.0


def readable_range(values: Floats, headroom: float) -> tuple[float, float]:
    """The least value that is not zero, and the greatest that is worth showing."""
    finite = values[np.isfinite(values)]
    level = bulk(finite[finite > _ROUNDING**1.5 * finite.max(initial=0)])
    shown = finite[finite > _ROUNDING * level]
    if not shown.size:
        return 1.0, 1.0
    return float(shown.min()), float(min(shown.max(), headroom * level))


def scale_errors(ax: Axes, values: Floats, bands: Floats) -> None:
    """Set the y axis for curves through `values`, with room for their bands where that is cheap."""
    finite, edges = values[np.isfinite(values)], bands[np.isfinite(bands)]
    least, most = readable_range(finite, HEADROOM)
    tallest = finite.max(initial=most)
    most = tallest if tallest < _WORTH_CUTTING * most else most
    nonzero = finite[finite >= least]
    has_zero, has_infinite = len(nonzero) < len(finite), np.isinf(values).any()
    low = max(edges.min(initial=least), least / 3)
    high = min(edges.max(initial=most), most * 3) * (1.5 if has_infinite else 1)
    if has_zero and nonzero.size and (has_infinite or most > LOG_FROM_RATIO * np.median(nonzero)):
        linear_below = 10 ** math.floor(math.log10(np.quantile(nonzero, 0.1)))
        ax.set_yscale("symlog", linthresh=linear_below, linscale=0.6)
        ax.set_ylim(-0.1 * linear_below, 1.4 * high)
        ax.yaxis.set_major_formatter(FuncFormatter(_tick))
    elif not has_zero and most > LOG_FROM_RATIO * least:
        margin = (high / low) ** 0.04
        ax.set_yscale("log")
        ax.set_ylim(low / margin, high * margin)
        label_log(ax.yaxis, low, high)
    else:
        # On a linear scale a tall band would flatten the curve.
        low, high = 0.0 if has_zero else low, min(high, 2 * most - 0.5 * least)
        margin = 0.05 * (high - low or high)
        ax.set_ylim(low - margin, high + margin)
        label_linear(ax.yaxis)


def lowest_score_shown(values: Floats, attrs: Mapping[str, Any]) -> float:
    """The least of these scores, unless it is far worse than both the rest and no model at all.

    At an interpolation peak R^2 can be minus millions, which would flatten all else.
    """
    perfect, finite = attrs["perfect_score"], values[np.isfinite(values)]
    usual_gap = max(bulk(perfect - finite), perfect - (attrs.get("baseline") or 0.0))
    return float(max(finite.min(initial=perfect), perfect - _SCORE_HEADROOM * usual_gap))


def scale_scores(ax: Axes, values: Floats, bands: Floats, attrs: Mapping[str, Any]) -> None:
    """Set a linear y axis for scores such as AUC, given the `attrs` of their curve."""
    shown = np.append(values, bands)
    low = lowest_score_shown(values, attrs)
    high = float(shown[np.isfinite(shown)].max(initial=low))
    low = max(min(np.nanmin(bands, initial=low), low), low - (high - low) / 2)
    margin = 0.05 * (high - low or 1.0)
    ax.set_ylim(low - margin, high + margin)
    label_linear(ax.yaxis)


def is_crowded(values: Floats, landmarks: Iterable[float] = ()) -> bool:
    """Whether these rising values, or the `landmarks`, crowd at the low end of a wide range."""
    positive = values[values > 0]
    crowded = np.median(values) < 0.25 * values[-1] or any(
        mark < 0.08 * values[-1] for mark in landmarks
    )
    return bool(crowded and positive.size and positive[-1] >= 20 * positive[0])


def scale_sweep(
    ax: Axes, which: Literal["x", "y"], values: Floats, landmarks: Iterable[float] = ()
) -> None:
    """Make an axis logarithmic if its values, or its `landmarks`, crowd at the low end."""
    axis, set_scale = (ax.xaxis, ax.set_xscale) if which == "x" else (ax.yaxis, ax.set_yscale)
    values = np.unique(values)
    positive = values[values > 0]
    if not is_crowded(values, landmarks):
        whole = bool(np.all(values == np.round(values)))
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10], integer=whole))
        label_linear(axis)
    elif values[0] > 0:
        set_scale("log")
        label_log(axis, values[0], values[-1], most_decades_in_detail=2)
    else:
        set_scale("symlog", linthresh=10 ** math.floor(math.log10(positive[0])))
        axis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]
        axis.set_major_formatter(FuncFormatter(_tick))


def label_log(axis: Axis, low: float, high: float, most_decades_in_detail: float = 2.5) -> None:
    """Tick a logarithmic axis with plain numbers, at 1, 2 and 5 if there is room."""
    detailed = math.log10(high / low) <= most_decades_in_detail
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if detailed else (1,), numticks=8))
    axis.set_major_formatter(FuncFormatter(_tick))
    axis.set_minor_formatter(NullFormatter())


def label_linear(axis: Axis) -> None:
    """Tick a linear axis with whole values, since an offset in the corner is easily missed."""
    axis.set_major_formatter(FuncFormatter(_tick))


def _tick(value: float, _position: object = None) -> str:
    if not value or 1e-4 <= abs(value) < 1e6:
        return f"{value:g}".replace("-", "\N{MINUS SIGN}")
    mantissa, exponent = f"{value:.5e}".split("e")
    factor = "" if float(mantissa) == 1 else rf"{float(mantissa):g}{{\times}}"
    return rf"$\mathdefault{{{factor}10^{{{int(exponent)}}}}}$"
