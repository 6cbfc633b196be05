"""Anchor the trend at today's held-out error, and put an interval round it."""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.analysis.extrapolation.groups import group_scatter, group_trend
from riskcurve.analysis.extrapolation.pilot import Pilot
from riskcurve.analysis.extrapolation.trend import Trend

REACH = 10
"""A forecast goes up to this many times the rows in hand."""

# Half the interval, in standard errors of the pilot's error. Normal theory says 1.64, but the
# penalty was tuned on the same losses, and a pilot that looks too good also promises too much.
_STDERRS_TODAY, _STDERRS_PER_LOG = 2.0, 0.3


@dataclass(frozen=True)
class Outlook:
    """Tuned ridge's mean test error and its 90% interval, on a grid of sizes."""

    sizes: Floats
    fields: dict[str, Floats]
    shift: float

    @classmethod
    def of(cls, pilot: Pilot, groups: Ints | None, unlabeled: Floats | None) -> "Outlook":
        """From one row to `REACH` times the pilot's."""
        rows = len(pilot.y)
        multiples = np.r_[np.geomspace(1 / rows, 1, 25)[:-1], np.geomspace(1, REACH, 25)]
        if groups is None:
            trend = Trend.of(pilot, multiples, unlabeled)
        else:
            trend = group_trend(pilot, groups, multiples, unlabeled)
        scatter = 0.0
        if pilot.error:
            scatter = pilot.scatter if groups is None else group_scatter(pilot, groups)
        width = scatter * (_STDERRS_TODAY + _STDERRS_PER_LOG * np.log(np.maximum(multiples, 1)))
        today, sizes = pilot.error * np.exp(trend.shift), rows * multiples
        # However few the rows, tuning can fall back on their mean.
        ceiling = np.maximum(pilot.y.var(axis=0, ddof=1).mean() * (1 + 1 / sizes), today)
        test = np.minimum(today * np.exp(trend.gain), ceiling)
        low = _falling(test * np.exp(-np.hypot(width, trend.down)), multiples)
        high = _falling(test * np.exp(np.hypot(width, trend.up)), multiples)
        return cls(sizes, {"test": test, "low": low, "high": high}, trend.shift)

    def at(self, sizes: Ints) -> dict[str, Floats]:
        """Each field at other sizes."""
        wanted, known = np.log(sizes), np.log(self.sizes)
        return {name: np.interp(wanted, known, values) for name, values in self.fields.items()}


def _falling(bound: Floats, multiples: Floats) -> Floats:
    """Rows do tuned ridge no harm, so today's bound is a cap for more and a floor for fewer."""
    today = int(np.searchsorted(multiples, 1))
    fewer = np.maximum.accumulate(bound[today::-1])[:0:-1]
    return np.r_[fewer, np.minimum.accumulate(bound[today:])]
