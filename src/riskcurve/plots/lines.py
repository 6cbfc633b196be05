"""Curves as lines with bands; beside a formula, a simulation as points."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from riskcurve._types import Floats
from riskcurve.plots import marks, naming, scales
from riskcurve.plots.series import Series
from riskcurve.plots.style import GREY, Key, Look, add_legend, set_labels, set_title

_MOST_BANDS = 3
_MOST_MARKED_POINTS = 25
_ERRORS = {"test", "train", "median", "low", "high", "excess", "bias", "variance", "noise"}


def draw_lines(ax: Axes, series: Sequence[Series], labels: Sequence[str] | None) -> None:
    """Draw series that share an axis. `labels` name the results that they came from."""
    facts = [line.facts for line in series]
    paired = {"theory", "simulation"} <= {line.source for line in series}
    identities = list(map(naming.essentials, facts)) if paired else facts
    groups = _group(series, identities, paired)
    looks = [Look.numbered(group) for group in groups]
    dotted = [paired and line.source == "simulation" for line in series]
    bands = _bands(series, groups)
    _set_scales(ax, series, list(bands.values()))

    handles, extras = [], []
    for line, look, group, as_points in zip(series, looks, groups, dotted, strict=True):
        if as_points:
            handle, keys = marks.draw_points(ax, line, look)
            extras += keys
        else:
            handle = _line(ax, line, look, group, groups)
        handles.append(handle)
    extras += _draw_bands(ax, [(series[k], *band, looks[k].color) for k, band in bands.items()])
    extras += marks.mark_thresholds(ax, series, [look.color for look in looks])
    extras += _mark_rows_in_hand(ax, series)
    if len(series) == 1:
        marks.mark_peak(ax, series[0])
    solid = zip(series, looks, dotted, strict=True)
    drawn = [(line.x, line.y, look.color) for line, look, dot in solid if not dot]
    is_score = naming.is_score(series[0].field, series[0].curve)
    extras += (marks.mark_underflow if is_score else marks.mark_overflow)(ax, drawn)

    if labels is not None:
        keys = list(map(Key, handles, _relabelled(series, facts, labels)))
    elif paired and 1 < len(set(groups)) < len(series):
        keys = _paired_keys(facts, identities, groups, dotted)
    else:
        keys = list(map(Key, handles, naming.differences(facts)))
    distinct_extras = {key.label: key for key in extras}.values()
    add_legend(ax, [*(key for key in keys if key.label), *distinct_extras])
    set_labels(ax, _x_label(series), _y_label(series))
    set_title(ax, naming.title(facts, series[0].curve))


def _group(series: Sequence[Series], identities: Sequence[naming.Facts], paired: bool) -> list[int]:
    """Number the looks: a simulation shares one with the formula for the same thing."""
    groups: list[int] = []
    for k, line in enumerate(series):
        partners = (
            groups[j]
            for j in range(k)
            if paired
            and identities[j] == identities[k]
            and {series[j].source, line.source} == {"theory", "simulation"}
            and groups.count(groups[j]) == 1
        )
        groups.append(next(partners, len(set(groups))))
    return groups


def _bands(series: Sequence[Series], groups: Sequence[int]) -> dict[int, tuple[Floats, Floats]]:
    """The first band of each group, by series; none if they are too many to see through."""
    first: dict[int, tuple[int, tuple[Floats, Floats]]] = {}
    for k, line in enumerate(series):
        if (band := line.band) is not None:
            first.setdefault(groups[k], (k, band))
    return dict(first.values()) if len(first) <= _MOST_BANDS else {}


def _set_scales(ax: Axes, series: Sequence[Series], bands: Sequence[tuple[Floats, Floats]]) -> None:
    x = np.concatenate([line.x for line in series])
    thresholds = [at for line in series if (at := line.threshold) is not None]
    scales.scale_sweep(ax, "x", x, thresholds)
    ax.update_datalim([(x.min(), 1), (x.max(), 1)], updatey=False)
    ax.set_xmargin(0.02)
    if x.min() == x.max():
        ax.set_xticks(x[:1])
    ax.autoscale_view(scaley=False)
    edges = np.concatenate([[], *(edge for band in bands for edge in band)])
    values = np.concatenate([line.y for line in series])
    if any(naming.is_score(line.field, line.curve) for line in series):
        scales.scale_scores(ax, values, edges, series[0].curve.attrs)
    else:
        scales.scale_errors(ax, values, edges)
    ax.grid(axis="y", color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)


def _line(ax: Axes, line: Series, look: Look, group: int, groups: Sequence[int]) -> Line2D:
    # Markers go on every point of a short curve, and here and there among many curves.
    few = len(line.x) <= (1 if line.source == "theory" else _MOST_MARKED_POINTS)
    is_crowded = max(groups) >= 3 and len(set(groups)) == len(groups)
    shift = group / (max(groups) + 1)
    (drawn,) = ax.plot(
        line.x,
        _drawable(ax, line.y),
        color=look.color,
        linestyle=look.linestyle,
        linewidth=1.3,
        marker=look.marker if few or is_crowded else "",
        markersize=3.4,
        markevery=None if few else marks.spread_out(ax, line.x, 8, shift).tolist(),
        gid="curve",
    )
    return drawn


def _draw_bands(ax: Axes, bands: Sequence[tuple[Series, Floats, Floats, str]]) -> list[Key]:
    for line, low, high, color in bands:
        x, low, high = line.x, _drawable(ax, low), _drawable(ax, high)
        if len(x) == 1:
            ax.vlines(x, low, high, color=color, alpha=0.2, linewidth=6, gid="band")
        else:
            ax.fill_between(x, low, high, color=color, alpha=0.18, linewidth=0, gid="band")
    color = bands[0][3] if len(bands) == 1 else GREY
    of_fits = all(line.source != "forecast" for line, *_ in bands)
    label = "5% to 95% of fits" if of_fits else "90% interval"
    return [Key(Patch(color=color, alpha=0.18, linewidth=0), label)] if bands else []


def _mark_rows_in_hand(ax: Axes, series: Sequence[Series]) -> list[Key]:
    """A rule where a forecast that also looks back leaves its data behind."""
    forecasts = (line for line in series if line.source == "forecast" and line.axis == "n")
    places = {rows for s in forecasts if s.x[0] < (rows := s.curve.attrs["rows"]) <= s.x[-1]}
    return [
        Key(ax.axvline(rows, color=GREY, linestyle=":", linewidth=1), "rows in hand")
        for rows in places
    ]


def _drawable(ax: Axes, y: Floats) -> Floats:
    """Matplotlib leaves a gap at an infinite value, where the line should leave by the top."""
    return np.where(np.isposinf(y), 1e3 * ax.get_ylim()[1], y)


def _relabelled(
    series: Sequence[Series], facts: Sequence[naming.Facts], labels: Sequence[str]
) -> list[str]:
    """Each result's given label, and what tells its own lines apart."""
    names = []
    for origin, label in enumerate(labels):
        own = [f for f, line in zip(facts, series, strict=True) if line.origin == origin]
        names += [", ".join(filter(None, [label, rest])) for rest in naming.differences(own)]
    return names


def _paired_keys(
    facts: Sequence[naming.Facts],
    identities: Sequence[naming.Facts],
    groups: Sequence[int],
    dotted: Sequence[bool],
) -> list[Key]:
    """A key for each group, then one for lines and one for points."""
    firsts = [groups.index(group) for group in range(max(groups) + 1)]
    keys = []
    for group, label in enumerate(naming.differences([identities[k] for k in firsts])):
        kinds = {dot for dot, member in zip(dotted, groups, strict=True) if member == group}
        keys.append(Key(_sample(Look.numbered(group), False in kinds, True in kinds), label))
    for as_points in (False, True):
        sources = (f["source"] for f, dot in zip(facts, dotted, strict=True) if dot == as_points)
        sample = _sample(Look(GREY, "-", "o"), not as_points, as_points)
        keys.append(Key(sample, " or ".join(dict.fromkeys(sources))))
    return keys


def _sample(look: Look, line: bool, points: bool) -> Line2D:
    return Line2D(
        [],
        [],
        color=look.color,
        linestyle=look.linestyle if line else "",
        linewidth=1.3,
        marker=look.marker if points else "",
        markersize=3.4,
    )


def _x_label(series: Sequence[Series]) -> str:
    names = {naming.quantity(line.axis, line.curve) for line in series}
    return names.pop() if len(names) == 1 else "Features or parameters, d"


def _y_label(series: Sequence[Series]) -> str:
    fields = {line.field for line in series}
    if len(fields) == 1:
        return naming.quantity(series[0].field, series[0].curve)
    if not fields <= _ERRORS:
        return "Value"
    name = naming.metric_name(series[0].curve)
    return "Squared error" if series[0].curve.metric == "mse" else name[0].upper() + name[1:]
