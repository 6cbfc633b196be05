"""What the page of a `RiskCurve` draws: its axes, its fields, and the scales that suit them."""

from typing import Any

import numpy as np

from riskcurve._types import Floats
from riskcurve.curves import landmarks
from riskcurve.curves.result import RiskCurve
from riskcurve.explorer.packing import packed
from riskcurve.plots import naming, scales, series

MOST_NUMBERS = 10_000_000

_SCORES = ("test", "median", "train", "bias", "variance", "noise")
_BAND = ("low", "high")
_FLAGS = ("exact", "at_edge")
_BAND_OF_FITS = "The band holds 90% of single fits, from the 5% to the 95% quantile."
_BAND_OF_FORECAST = "The band is the forecast's 90% interval."
# A part of the error that is this far below the whole would only take room from the rest.
_LEAST_PART = 0.03
# A test error below this share of the problem's own scale may be only rounding.
_ROUNDING = 1e-12


def content(curve: RiskCurve) -> dict[str, Any]:
    """All that the curve's script draws."""
    fields = [name for name in curve.fields if name not in _FLAGS]
    if (count := curve["test"].size * len(fields)) > MOST_NUMBERS:
        raise ValueError(
            f"A page holds up to {MOST_NUMBERS:,} numbers, and this curve has {count:,}. Explore "
            "a part of it, chosen with .sel()."
        )
    names = list(curve.axes) or [series.default_axis([curve])]
    shape = [curve[name].size for name in names]
    values = {
        name: curve[name].broadcast_like(curve["test"]).values.astype(float).reshape(shape)
        for name in fields
    }
    others = [name for name in fields if name not in (*_SCORES, *_BAND)]
    return {
        "axes": [_axis(curve, name) for name in names],
        "across": names.index(series.default_axis([curve])),
        "labels": {name: naming.quantity(name, curve) for name in fields},
        "views": [_scores_view(curve, values), *(_view(curve, values, name) for name in others)],
        "bandMeaning": _BAND_OF_FORECAST if curve.attrs["source"] == "forecast" else _BAND_OF_FITS,
        "arrays": {name: packed(array) for name, array in values.items()},
    }


def _axis(curve: RiskCurve, name: str) -> dict[str, Any]:
    values = np.atleast_1d(curve[name].values)
    scale = "linear"
    if scales.is_crowded(values):
        # A logarithmic axis has no place for 0, so then the values are spaced evenly.
        scale = "log" if values.min() > 0 else "category"
    return {
        "name": name,
        "label": naming.quantity(name, curve),
        "values": values.tolist(),
        "scale": scale,
        "thresholds": _thresholds(curve, name),
    }


def _thresholds(curve: RiskCurve, name: str) -> list[int | None]:
    """The interpolation threshold along n or d, at each value of the other if that is swept."""
    if name not in ("n", "d"):
        return []
    dataset, other = curve.dataset, "n" if name == "d" else "d"
    if other not in curve.axes:
        return [curve.threshold]
    return [landmarks.threshold(dataset.isel({other: k})) for k in range(dataset.sizes[other])]


def _scores_view(curve: RiskCurve, values: dict[str, Floats]) -> dict[str, Any]:
    """The test score and its parts, within limits that hold at every position of the sliders."""
    fields = [name for name in _SCORES if name in values]
    tests = np.ravel([values[name] for name in ("test", "median") if name in values])
    band = [name for name in _BAND if name in values]
    shown = np.ravel([values[name] for name in (*fields, *band)])
    if curve.higher_is_better:
        low = scales.lowest_score_shown(tests, curve.attrs)
        limits = {"linear": [low, shown[np.isfinite(shown)].max(initial=low)]}
    else:
        limits = _limits(tests, shown, _LEAST_PART)
        if "log" in limits:
            limits["log"][0] = min(limits["log"][0], _least_real_error(curve, tests))
    name = naming.metric_name(curve)
    title = "Squared error" if curve.metric == "mse" else name[:1].upper() + name[1:]
    return {"title": title, "fields": fields, "band": band, "limits": limits}


def _least_real_error(curve: RiskCurve, tests: Floats) -> float:
    """The least error that is surely not rounding, or infinity if the curve has no known scale.

    Where most of a curve is a tall peak, its best points are tiny beside the rest, and would be
    taken for zeros.
    """
    attrs = curve.attrs
    noise = float(curve["noise"].max()) if "noise" in curve else 0.0
    scale = attrs.get("baseline") or attrs.get("target_variance") or noise or np.inf
    return float(tests[tests > _ROUNDING * abs(scale)].min(initial=np.inf))


def _view(curve: RiskCurve, values: dict[str, Floats], name: str) -> dict[str, Any]:
    limits = _limits(values[name], values[name], least_part=1.0)
    return {"title": naming.quantity(name, curve), "fields": [name], "band": [], "limits": limits}


def _limits(main: Floats, shown: Floats, least_part: float) -> dict[str, list[float]]:
    """The axis limits for each kind of scale that can show these values, the better kind first.

    The limits follow the `main` values. They widen for the other values `shown`: up to three times
    the top of `main`, and on a logarithmic scale down to `least_part` times its bottom.
    """
    least, most = scales.readable_range(main, scales.HEADROOM)
    low, high = scales.readable_range(shown, scales.HEADROOM)
    high = float(np.clip(high, most, 3 * most))
    floor = shown[np.isfinite(shown)].min(initial=0)
    limits = {"linear": [floor, min(high, scales.LOG_FROM_RATIO * scales.bulk(main))]}
    if floor < 0:
        return limits
    logarithmic = {"log": [min(least, max(low, least_part * least)), high]}
    return logarithmic | limits if most > scales.LOG_FROM_RATIO * least else limits | logarithmic
