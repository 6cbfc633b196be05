"""The pictures of a diagnosis that are about its best model: curves, predictions and columns."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from riskcurve._types import Floats
from riskcurve.analysis.diagnosis import Diagnosis
from riskcurve.analysis.extrapolation.measured import NORMAL_90
from riskcurve.analysis.phrases import metric_text, model_name
from riskcurve.plots import scales
from riskcurve.plots.style import GREY, Key, Look, name_rows, reference_level, set_labels

_BLUE = Look.numbered(0).color
# A curve leaves the picture once it is this many times further from perfect than the mean is.
_CEILING = 1.25
_MOST_POINTS = 1200
_MOST_BARS = 10
_MOST_BINS = 10
_ROWS_IN_A_BIN = 25


def learning_curves(ax: Axes, found: Diagnosis) -> list[Key]:
    """Each model's measured curve and its forecast, with the band of the best at each size."""
    outlook, keys = found.outlook, []
    names = sorted(found.models.keys() - {"mean"}, key=lambda name: (name != found.model, name))
    for index, name in enumerate(names):
        (curve, forecast), look = found.models[name], Look.numbered(index)
        style: dict[str, Any] = {
            "color": look.color,
            "linewidth": 2.0 if name == found.model else 1.2,
        }
        (line,) = ax.plot(curve["n"], curve["test"], marker=look.marker, markersize=3.6, **style)
        keys.append(Key(line, model_name(name)))
        if forecast is not None:
            n, scores = (np.append(curve[key][-1], forecast[key]) for key in ("n", "test"))
            ax.plot(n, scores, linestyle=(0, (3, 1.5)), **style)
    band = ax.fill_between(
        outlook["n"], outlook["low"], outlook["high"], color=_BLUE, alpha=0.14, linewidth=0
    )
    keys.append(Key(band, "forecast of the best, 90%"))
    ax.set_xscale("log")
    ax.set_xmargin(0.03)
    scales.label_log(ax.xaxis, *ax.get_xlim())
    keys += _scale_scores(ax, found)
    keys.append(Key(ax.axvline(found.rows, color="0.7", linewidth=0.8, zorder=0), "rows in hand"))
    set_labels(ax, "Training rows", f"Held-out {metric_text(found.metric)}")
    return keys


def _scale_scores(ax: Axes, found: Diagnosis) -> list[Key]:
    """Fit the y axis to the curves, and draw the level of the mean if it is near them."""
    outlook, of_mean = found.outlook, found.baseline[found.metric]
    perfect, sign = outlook.attrs["perfect_score"], -1 if outlook.higher_is_better else 1
    drawn = np.concatenate([*(line.get_ydata() for line in ax.lines), outlook.low, outlook.high])
    errors, mean_error = sign * (drawn[np.isfinite(drawn)] - perfect), sign * (of_mean - perfect)
    best, worst = errors.min(), min(errors.max(), _CEILING * max(mean_error, errors.min()))
    shows_mean = mean_error < worst + (worst - best) / 2
    if shows_mean:
        best, worst = min(best, mean_error), max(worst, mean_error)
    margin = max(0.06 * (worst - best), 0.01 * worst) or 1.0
    ax.set_ylim(*sorted(perfect + sign * np.array([best - margin, worst + margin])))
    scales.label_linear(ax.yaxis)
    if found.metric == "error_rate":
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    if not shows_mean:
        return []
    return [reference_level(ax, of_mean, "no model")]


def predictions(ax: Axes, found: Diagnosis) -> list[Key]:
    """Calibration for classes, and otherwise the residuals of the first target."""
    y, predicted = found.held_out
    if not found.is_labels:
        every = slice(None, None, math.ceil(len(y) / _MOST_POINTS))
        return _residuals(ax, y[every, 0], predicted[every, 0])
    if y.shape[1] == 2:
        rarer = int(y.sum(axis=0).argmin())
        set_labels(ax, f"Predicted chance of {found.targets[rarer]!r}", "Share that had it")
        return _calibration(ax, y[:, rarer], predicted[:, rarer])
    set_labels(ax, "Predicted chance of the likeliest class", "Share that had it")
    is_right = y[np.arange(len(y)), predicted.argmax(axis=1)]
    return _calibration(ax, is_right, predicted.max(axis=1))


def _residuals(ax: Axes, y: Floats, predicted: Floats) -> list[Key]:
    residuals = y - predicted
    ax.axhline(0, color=GREY, linestyle=":", linewidth=1)
    opacity = float(np.clip(8 / np.sqrt(len(y)), 0.2, 0.8))
    (dots,) = ax.plot(predicted, residuals, "o", color=_BLUE, markersize=2.6, mew=0, alpha=opacity)
    means = np.array(
        [(predicted[rows].mean(), residuals[rows].mean()) for rows in _bins(predicted)]
    )
    (trend,) = ax.plot(*means.T, color=Look.numbered(1).color, linewidth=1.5)
    scales.label_linear(ax.xaxis)
    scales.label_linear(ax.yaxis)
    ax.locator_params(axis="x", nbins=5)
    set_labels(ax, "Prediction", "Target less prediction")
    return [Key(dots, "held-out rows"), Key(trend, "their mean")]


def _calibration(ax: Axes, happened: Floats, chances: Floats) -> list[Key]:
    chances = chances.clip(0, 1)  # a regressor's scores may stray outside
    bins = _bins(chances)
    counts = np.array(list(map(len, bins)))
    predicted, observed = (
        np.array([values[rows].mean() for rows in bins]) for values in (chances, happened)
    )
    # Wilson's interval, which is sound even where none of a bin's rows had the class.
    z = NORMAL_90
    middle = (counts * observed + z**2 / 2) / (counts + z**2)
    half = z * np.sqrt(counts * observed * (1 - observed) + z**2 / 4) / (counts + z**2)
    top = min(1.0, 1.1 * max(predicted.max(), (middle + half).max()))
    (diagonal,) = ax.plot([0, top], [0, top], color=GREY, linestyle=":", linewidth=1)
    ax.vlines(predicted, middle - half, middle + half, color=_BLUE, linewidth=1, alpha=0.6)
    (dots,) = ax.plot(predicted, observed, "o-", color=_BLUE, markersize=3.6, linewidth=1.2)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=None if top < 0.1 else 0))
    return [Key(dots, "held-out rows, 90%"), Key(diagonal, "perfect")]


def _bins(values: Floats) -> list[np.ndarray]:
    """The rows in rising order of their values, in bins that are neither too wide nor empty."""
    count = int(np.clip(len(values) // _ROWS_IN_A_BIN, 2, _MOST_BINS))
    # Bins of one size would put all the likely rows of a rare class together, so values count too.
    low, high = np.quantile(values, [0.01, 0.99])
    by_value = np.clip((values - low) / ((high - low) or 1), 0, 1)
    by_rank = np.sort(values).searchsorted(values) / len(values)
    places = ((by_value + by_rank) / 2 * count).astype(int)
    return [np.flatnonzero(places == place) for place in np.unique(places)]


def columns(ax: Axes, found: Diagnosis) -> list[Key]:
    """The rise in error when each of the leading columns is shuffled."""
    shown = found.importances[:_MOST_BARS]
    rises, stderrs = [each.rise for each in shown], [each.stderr for each in shown]
    ax.barh(range(len(shown)), rises, 0.65, xerr=stderrs, color=_BLUE, ecolor=GREY)
    name_rows(ax, [each.column for each in shown])
    ax.set_ylim(max(len(shown), 4) - 0.5, -0.6)
    ax.xaxis.set_major_formatter(
        PercentFormatter(1, decimals=0 if max(rises, default=1) > 0.05 else 1)
    )
    ax.locator_params(axis="x", nbins=4)
    if not shown:
        ax.set_xticks([])
        ax.text(0.5, 0.5, "No column stands out", ha="center", transform=ax.transAxes)
    set_labels(ax, "Rise in squared error", "")
    return []
