"""Anchor the trend at today's held-out error, and put an interval round it."""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.analysis.extrapolation.groups import group_scatter, group_trend
from riskcurve.analysis.extrapolation.pilot import Pilot
from riskcurve.analysis.extrapolation.trend import Trend, falling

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
        today = pilot.error * np.exp(trend.shift)
        test = _down_from_the_mean(today * np.exp(trend.gain), pilot, multiples)
        low = falling(test * np.exp(-np.hypot(width, trend.down)), multiples)
        high = falling(test * np.exp(np.hypot(width, trend.up)), multiples)
        return cls(rows * multiples, {"test": test, "low": low, "high": high}, trend.shift)

    def at(self, sizes: Ints) -> dict[str, Floats]:
        """Each field at other sizes."""
        wanted, known = np.log(sizes), np.log(self.sizes)
        return {name: np.interp(wanted, known, values) for name, values in self.fields.items()}


def _down_from_the_mean(errors: Floats, pilot: Pilot, multiples: Floats) -> Floats:
    """Bend the curve to start at the error of predicting the mean, which it never passes."""
    blind = pilot.y.var(axis=0, ddof=1).mean() * (1 + 1 / (len(pilot.y) * multiples))
    ceiling = np.maximum(blind, errors[multiples == 1])
    errors = np.minimum(errors, ceiling)
    # The pull falls from all at one row to nothing at today's.
    pull = (np.log(np.minimum(multiples, 1)) / np.log(multiples[0])) ** 3
    return errors ** (1 - pull) * ceiling**pull
