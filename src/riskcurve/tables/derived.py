"""Features made from a numeric column: the cycles of a date, and whether a cell is missing.

They are chosen from the table's features alone, never from its targets.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from riskcurve._types import Floats, Ints

_DAYS_IN_A_YEAR = 365.2425
# The days that the rows must span for each cycle.
_LEAST_DAYS = {"month": 360, "weekday": 13, "hour": 1.9}
# A useless feature costs a linear model about 1/n of its error, so these bound that cost.
_ROWS_PER_CYCLE_FEATURE = 12
_ROWS_PER_INDICATOR = 25
_LEVEL_NAMES = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
}
_SATURDAY = 5
# A column gets an indicator only if it has this many gaps,
_FEWEST_GAPS = 5
# and they are either this share of the rows or this many.
_GAP_SHARE = 0.02
_PLENTY_OF_GAPS = 50
# With gaps in more columns than this, only those with unusually many get an indicator.
_MANY_COLUMNS = 10


@dataclass(frozen=True)
class Derived(ABC):
    """Some features made from the numeric column at this place among the numeric ones."""

    column: int
    is_binary: ClassVar[bool] = True

    @property
    @abstractmethod
    def meaning(self) -> str:
        """What a note calls the features."""

    @property
    @abstractmethod
    def suffixes(self) -> list[str]:
        """What each feature adds to the column's name."""

    @abstractmethod
    def __call__(self, values: Floats) -> np.ndarray:
        """The features of these values, a column each. They are never missing."""


class GapIndicator(Derived):
    """1 where the cell is missing. That a test was never ordered can say more than any fill."""

    meaning = "whether a cell is missing"

    @property
    def suffixes(self) -> list[str]:
        return ["missing"]

    def __call__(self, values: Floats) -> np.ndarray:
        return np.isnan(values)[:, None]


class Season(Derived):
    """The sine and cosine of the time of year."""

    is_binary = False
    meaning = "the season"

    @property
    def suffixes(self) -> list[str]:
        return ["season_sin", "season_cos"]

    def __call__(self, values: Floats) -> np.ndarray:
        return _wave(values / _DAYS_IN_A_YEAR)


@dataclass(frozen=True)
class TimeOfDay(Derived):
    """The sine and cosine of the hour, on the clock of `zone`."""

    zone: Any
    is_binary = False
    meaning = "the time of day"

    @property
    def suffixes(self) -> list[str]:
        return ["hour_sin", "hour_cos"]

    def __call__(self, values: Floats) -> np.ndarray:
        hours = _positions(values, self.zone)["hour"]
        return _wave(np.where(hours < 0, np.nan, hours / 24))


@dataclass(frozen=True)
class Weekend(Derived):
    """1 on Saturdays and Sundays, on the clock of `zone`."""

    zone: Any
    meaning = "the weekend"

    @property
    def suffixes(self) -> list[str]:
        return ["weekend"]

    def __call__(self, values: Floats) -> np.ndarray:
        return _positions(values, self.zone)["weekday"][:, None] >= _SATURDAY


@dataclass(frozen=True)
class Cycle(Derived):
    """A 0/1 feature for each month, weekday or hour among `levels`, on the clock of `zone`."""

    name: str
    levels: tuple[int, ...]
    zone: Any

    @property
    def meaning(self) -> str:
        return f"the {self.name}"

    @property
    def suffixes(self) -> list[str]:
        words = _LEVEL_NAMES.get(self.name)
        return [f"{self.name}={words[level] if words else level}" for level in self.levels]

    def __call__(self, values: Floats) -> np.ndarray:
        return _positions(values, self.zone)[self.name][:, None] == self.levels


class DerivedPlanner:
    """Takes in the numeric columns a chunk of rows at a time, and says which features to derive.

    `dates` gives the time zone, or None, of each column that holds days since 1970.
    """

    def __init__(self, n_columns: int, dates: dict[int, Any]) -> None:
        self._dates, self._n_rows = dates, 0
        self._gaps = np.zeros(n_columns, np.intp)
        self._patterns = np.zeros(n_columns, np.uint64)
        self._spans = dict.fromkeys(dates, (np.inf, -np.inf))
        self._seen = {
            (k, name): np.zeros(31, bool) for k in dates for name in (*_LEAST_DAYS, "day")
        }

    def add(self, numbers: Floats) -> None:
        """Take in the next rows."""
        if numbers.size and np.isnan(numbers.min()):
            rows, columns = np.nonzero(np.isnan(numbers))
            self._gaps += np.bincount(columns, minlength=len(self._gaps))
            # Columns with their gaps in the same rows get the same sum of the rows' hashes.
            np.add.at(self._patterns, columns, pd.util.hash_array(self._n_rows + 1 + rows))
        self._n_rows += len(numbers)
        for k, zone in self._dates.items():
            days = numbers[~np.isnan(numbers[:, k]), k]
            first, last = self._spans[k]
            self._spans[k] = days.min(initial=first), days.max(initial=last)
            for name, positions in _positions(days, zone).items():
                self._seen[k, name][positions] = True

    def features(self) -> tuple[Derived, ...]:
        """The cycles that the dates span, and the indicators of gaps."""
        return *self._cycles(), *map(GapIndicator, self._columns_to_indicate().tolist())

    def _cycles(self) -> list[Derived]:
        """Choose each cycle's short form and then, as far as the rows allow, its full one.

        A short form is a wave or a flag for the weekend. A full one has a feature for each level.
        """
        cycles = [forms for k in self._dates for forms in self._forms_of_cycles(k)]
        cycles.sort(key=lambda forms: _n_features(forms[1]))
        chosen: list[list[Derived]] = [[] for _ in cycles]
        for form in 0, 1:  # short, then full
            for index, forms in enumerate(cycles):
                n_features = (
                    sum(map(_n_features, chosen))
                    - _n_features(chosen[index])
                    + _n_features(forms[form])
                )
                if n_features * _ROWS_PER_CYCLE_FEATURE <= self._n_rows:
                    chosen[index] = forms[form]
        return sorted(chain(*chosen), key=lambda each: each.column)

    def _forms_of_cycles(self, k: int) -> Iterator[tuple[list[Derived], list[Derived]]]:
        """The short and the full form of each cycle that column k spans."""
        zone, (first, last) = self._dates[k], self._spans[k]
        for name, span in _LEAST_DAYS.items():
            levels = tuple(np.flatnonzero(self._seen[k, name]).tolist())
            # Monthly rows fall on a few days at the month's ends, and their weekday means nothing.
            is_monthly = name == "weekday" and self._seen[k, "day"].sum() <= 7
            if last - first < span or len(levels) < 2 or is_monthly:
                continue
            full: list[Derived] = [Cycle(k, name, levels, zone)]
            if name == "weekday" and levels[0] < _SATURDAY <= levels[-1]:
                yield [Weekend(k, zone)], full
            elif name == "month" and len(levels) > 3:
                yield [Season(k)], [Season(k), *full]  # the wave moves within a month too
            elif name == "hour" and len(levels) > 3:
                yield [TimeOfDay(k, zone)], full
            else:
                yield full, full

    def _columns_to_indicate(self) -> Ints:
        """The first column of each pattern of gaps that is common enough to learn from."""
        n, gaps = self._n_rows, self._gaps
        fewest = max(_FEWEST_GAPS, min(_GAP_SHARE * n, _PLENTY_OF_GAPS))
        columns = np.sort(np.unique(self._patterns, return_index=True)[1])
        with_gaps = columns[(gaps[columns] > 0) & (gaps[columns] < n)]
        columns, most = with_gaps[gaps[with_gaps] >= fewest], n // _ROWS_PER_INDICATOR
        if len(with_gaps) > min(most, _MANY_COLUMNS):
            # Cells missing at random give each column a Poisson count of gaps. Keep the columns
            # whose count is six standard deviations above the usual one.
            usual = np.quantile(gaps, 0.25)
            columns = columns[gaps[columns] > usual + 6 * np.sqrt(usual + 3)]
        return np.sort(columns[np.argsort(-gaps[columns], kind="stable")[:most]])


def _n_features(features: list[Derived]) -> int:
    return sum(len(each.suffixes) for each in features)


def _wave(turns: Floats) -> Floats:
    """The sine and cosine of so many whole turns; zeros where that is missing."""
    return np.nan_to_num(np.column_stack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)]))


def _positions(days: Floats, zone: Any) -> dict[str, Ints]:
    """Each time's month, day, weekday from Monday and hour, from 0; -1 if it is missing."""
    is_known = ~np.isnan(days)
    seconds = np.rint(np.where(is_known, days, 0) * 86_400).astype("datetime64[s]")
    times = pd.DatetimeIndex(seconds, tz="UTC").tz_convert(zone)
    found = {"month": times.month - 1, "day": times.day - 1}
    found |= {"weekday": times.day_of_week, "hour": times.hour}
    return {name: np.where(is_known, values, -1) for name, values in found.items()}
