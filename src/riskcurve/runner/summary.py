"""Sums over repeats, which can be made in parts by the workers and then merged."""

from collections.abc import Mapping

import numpy as np

from riskcurve._types import Arrays, Floats


class Summary:
    """Named arrays from each repeat: all are summed, and those named in `keep` are kept too."""

    def __init__(self, repeats: int, keep: tuple[str, ...] = ("test",)) -> None:
        self._repeats, self._keep, self._count = repeats, keep, 0
        self._sums: dict[str, Floats] = {}
        self.draws: dict[str, Floats] = {}
        """The kept arrays, with the repeats along a new first axis."""

    def add(self, fields: Arrays) -> None:
        """Take in one repeat."""
        for name, values in fields.items():
            self._take(name, values, values[None])
        self._count += 1

    def state(self) -> Arrays:
        """All that `merge` needs of a full summary. It is far smaller than the repeats."""
        return self._sums | {f"{name}.draws": draws for name, draws in self.draws.items()}

    def merge(self, state: Mapping[str, Floats], repeats: int) -> None:
        """Take in the `state` of a summary of the next `repeats`."""
        for name, total in state.items():
            if "." not in name:
                self._take(name, total, state.get(f"{name}.draws"))
        self._count += repeats

    def means(self) -> dict[str, Floats]:
        """The mean of each field over the repeats."""
        return {name: total / self._count for name, total in self._sums.items()}

    def lower_median(self, name: str) -> Floats:
        """The median of a kept field, taken so that it is a value that did occur."""
        middle = (self._count - 1) // 2
        return np.partition(self.draws[name], middle, axis=0)[middle]

    def _take(self, name: str, total: np.ndarray, draws: np.ndarray | None) -> None:
        if name not in self._sums:
            self._sums[name] = np.zeros(total.shape)
            if name in self._keep:
                self.draws[name] = np.empty((self._repeats, *total.shape))
        self._sums[name] += total
        if name in self._keep and draws is not None:
            self.draws[name][self._count : self._count + len(draws)] = draws


def quantiles(draws: Floats) -> dict[str, Floats]:
    """`low`, `median` and `high`: the 5%, 50% and 95% quantiles along the first axis."""
    low, median, high = np.quantile(draws, [0.05, 0.5, 0.95], axis=0)
    return {"low": low, "median": median, "high": high}
