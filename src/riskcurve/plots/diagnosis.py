"""The pictures of a diagnosis. Those of its linear models are here, and are in RMSE."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from riskcurve._types import Floats
from riskcurve.analysis.diagnosis import Diagnosis
from riskcurve.analysis.phrases import amount
from riskcurve.curves.result import RiskCurve
from riskcurve.plots import best_model, scales
from riskcurve.plots.style import Key, Look, add_legend, reference_level, set_labels

_RIDGE, _LEAST_SQUARES, _DESCENT = (Look.numbered(index).color for index in range(3))
_DOTS = {"marker": "o", "markersize": 3.2, "linewidth": 1.5}
# Curves leave the picture at these multiples of the mean's RMSE: higher where a peak is to show.
_CEILING = 1.6
_PEAK_CEILING = 5.0


def draw_diagnosis(found: Diagnosis, *others: object, ax: Axes, kind: str = "rows") -> None:
    """Draw one of the `KINDS`."""
    if others:
        raise ValueError("A picture holds one diagnosis. Draw each on an ax of its own.")
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)} for a diagnosis, not {kind!r}.")
    add_legend(ax, KINDS[kind](ax, found))


def _features(ax: Axes, found: Diagnosis) -> list[Key]:
    curve = found.trend.profile
    keys = _two_models(ax, curve["d"].values, curve["test"].values, curve["min_norm"].values)
    return keys + _finish(ax, found, "Columns, drawn at random", _PEAK_CEILING)


def _peak(ax: Axes, found: Diagnosis) -> list[Key]:
    measured, error = found.by_rows, found.error
    keys = _two_models(
        ax,
        np.append(measured["n"], found.rows),
        np.append(measured["test"], error.tuned.mse),
        np.append(measured["min_norm"], error.min_norm.mse),
    )
    return keys + _finish(ax, found, "Training rows", _PEAK_CEILING)


def _penalty(ax: Axes, found: Diagnosis) -> list[Key]:
    curve = found.by_penalty
    shown = _informative(curve, found.alpha, found)
    at, error, stderr = (curve[name].values[shown] for name in ("alpha", "test", "stderr"))
    stderr = np.nan_to_num(stderr)
    low, high = np.sqrt(np.maximum(error - stderr, error / 4)), np.sqrt(error + stderr)
    ax.fill_between(at, low, high, color=_RIDGE, alpha=0.15, linewidth=0)
    (line,) = ax.plot(at, np.sqrt(error), color=_RIDGE, linewidth=1.5)
    keys = [Key(line, "ridge ± standard error")]
    keys += _choice(ax, curve, found.alpha, _RIDGE, f"alpha = {amount(found.alpha)}")
    return keys + _finish(ax, found, "Penalty, alpha", _CEILING, low)


def _time(ax: Axes, found: Diagnosis) -> list[Key]:
    curve = found.by_steps
    shown = _informative(curve, found.steps, found)
    at, error = _points(curve)
    (line,) = ax.plot(at[shown], np.sqrt(error[shown]), color=_DESCENT, linewidth=1.5)
    keys = [Key(line, "gradient descent")]
    keys += _choice(ax, curve, found.steps, _DESCENT, f"stop at {found.steps:,}")
    return keys + _finish(ax, found, "Steps", _CEILING)


def _spectrum(ax: Axes, found: Diagnosis) -> list[Key]:
    s = found.singular_values
    modes, kept = np.arange(1, len(s) + 1), s**2 >= found.alpha
    keys = []
    for part, color, label in ((kept, _RIDGE, "mostly kept"), (~kept, "0.6", "mostly damped")):
        if part.any():
            (dots,) = ax.plot(modes[part], s[part], "o", color=color, markersize=2.6)
            keys.append(Key(dots, f"{part.sum():,} {label}"))
    ax.set(xscale="log", yscale="log")
    if s[-1] / 3 < np.sqrt(found.alpha) < 3 * s[0]:
        keys.append(reference_level(ax, np.sqrt(found.alpha), "root of alpha"))
    _label_x_axis(ax)
    low, high = ax.get_ylim()
    scales.label_log(ax.yaxis, *ax.set_ylim(min(low, high / 5), high))
    set_labels(ax, "Mode, largest first", "Singular value")
    return keys


def _points(curve: RiskCurve) -> tuple[Floats, Floats]:
    return curve[curve.axes[0]].values, curve["test"].values


def _two_models(ax: Axes, at: Floats, tuned: Floats, min_norm: Floats) -> list[Key]:
    (plain,) = ax.plot(at, np.sqrt(min_norm), "s-", color=_LEAST_SQUARES)
    plain.set(linewidth=0.9, markersize=3, markerfacecolor="white")
    (ridge,) = ax.plot(at, np.sqrt(tuned), color=_RIDGE)
    ridge.set(**_DOTS)
    return [Key(ridge, "tuned ridge"), Key(plain, "least squares")]


def _informative(curve: RiskCurve, chosen: float, found: Diagnosis) -> slice:
    """The part of a curve, past its zero, that is neither flat nor far out of the picture."""
    at, error = _points(curve)
    heights = np.minimum(np.sqrt(error[1:]) / found.error.mean_only.rmse, 1.1 * _CEILING)
    tolerance = 0.01 * np.ptp(heights)
    has_left_start = np.abs(heights - heights[0]) > tolerance
    is_short_of_end = np.abs(heights - heights[-1]) > tolerance
    needed = np.flatnonzero((has_left_start & is_short_of_end) | (at[1:] == chosen)).tolist()
    # A few more points on each side show the curve levelling off.
    return slice(max(min(needed, default=0) - 2, 1), max(needed, default=len(heights)) + 5)


def _choice(ax: Axes, curve: RiskCurve, value: float, color: str, label: str) -> list[Key]:
    """Mark the chosen value, unless it is zero, which a logarithmic axis lacks."""
    if not value:
        return []
    height = np.sqrt(np.interp(value, *_points(curve)))
    (dot,) = ax.plot([value], [height], "o", color=color, markersize=6, markeredgecolor="white")
    return [Key(dot, label)]


def _finish(
    ax: Axes, found: Diagnosis, x_label: str, ceiling: float, band: Floats | None = None
) -> list[Key]:
    """Set both axes, and draw the level of predicting the mean."""
    of_mean = found.error.mean_only.rmse
    drawn = np.concatenate([np.asarray(line.get_ydata()) for line in ax.lines])
    low = max(min(drawn.min(), of_mean if band is None else band.min()), 1e-6 * of_mean)
    high = min(max(drawn.max(), of_mean), ceiling * of_mean)
    ax.set_xscale("log")
    _label_x_axis(ax)
    if high > 4 * low:
        ax.set_yscale("log")
        margin = (high / low) ** 0.06
        scales.label_log(ax.yaxis, *ax.set_ylim(low / margin, high * margin))
    else:
        margin = max(0.06 * (high - low), 0.01 * high)
        ax.set_ylim(low - margin, high + margin)
        scales.label_linear(ax.yaxis)
    set_labels(ax, x_label, "Held-out RMSE")
    return [reference_level(ax, of_mean, "the mean")]


def _label_x_axis(ax: Axes) -> None:
    low, high = ax.get_xlim()
    scales.label_log(ax.xaxis, *ax.set_xlim(low, max(high, 3 * low)), most_decades_in_detail=2.2)
    if high > 1e4 * low:
        ax.xaxis.set_major_locator(LogLocator(numticks=5))


KINDS: dict[str, Callable[[Axes, Diagnosis], list[Key]]] = {
    "rows": best_model.learning_curves,
    "predictions": best_model.predictions,
    "columns": best_model.columns,
    "peak": _peak,
    "features": _features,
    "penalty": _penalty,
    "time": _time,
    "spectrum": _spectrum,
}
