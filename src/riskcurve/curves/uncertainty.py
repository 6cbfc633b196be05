"""How sure a measured curve is, given that all its repeats share one table.

The spread between repeats misses the luck of having only these rows to test on. To see that, the
predictions for a sample of test rows are tracked from one repeat to the next.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from riskcurve._types import Arrays, Floats, Ints
from riskcurve.linalg.design import chunks
from riskcurve.runner.summary import Summary
from riskcurve.selection.metrics import Metric, standard_error_of_mean
from riskcurve.selection.splits import Splits
from riskcurve.tables.dataset import Dataset

# The bounds on the number of rows that are tracked.
_FEWEST_ROWS = 8
_MOST_ROWS = 1000


def rows_to_track(groups: Ints, room: int, rng: np.random.Generator) -> Ints:
    """About `room` random rows, sorted, of those whose group is not -1.

    They come a group at a time, so that they show how alike the rows of a group are.
    """
    count = min(max(room, _FEWEST_ROWS), _MOST_ROWS)
    rows = rng.permutation(np.flatnonzero(groups >= 0))
    if len(rows) > count:
        rows = rows[np.argsort(rng.permutation(groups.max() + 1)[groups[rows]], kind="stable")]
        starts = np.flatnonzero(np.diff(groups[rows], prepend=-1))
        place = np.arange(len(rows)) - np.repeat(starts, np.diff(starts, append=len(rows)))
        # No group may fill more than an eighth of the sample while others are left out.
        rows = rows[np.argsort(place >= count // _FEWEST_ROWS, kind="stable")]
    return np.sort(rows[:count])


class TrackingSummary(Summary):
    """A summary that also has each tracked row's mean prediction and its variance, at every point.

    A repeat gives ``tracked``, the rows that it tested, and their ``predictions``, with axes
    (n, d, parameter, row, target).
    """

    def __init__(
        self, repeats: int, keep: tuple[str, ...], rows: Ints, shape: tuple[int, ...]
    ) -> None:
        super().__init__(repeats, keep)
        self._rows, self._counts = rows, np.zeros(len(rows), np.intp)
        self._means = np.zeros((len(rows), *shape))
        self._squares = np.zeros((len(rows), *shape[:-1]))

    def add(self, fields: Arrays) -> None:
        fields = dict(fields)
        at, predictions = self._rows.searchsorted(fields.pop("tracked")), fields.pop("predictions")
        super().add(fields)
        # Welford's update, which keeps its digits however large the mean is.
        self._counts[at] += 1
        predictions = np.moveaxis(predictions, 3, 0)
        for part in chunks(len(at), predictions[:1].size, cells=2**15):  # to stay in the cache
            rows = at[part]
            counts, means = self._counts[rows].reshape(-1, 1, 1, 1), self._means[rows]
            step = predictions[part] - means
            self._squares[rows] += _mean_square(step) * (1 - 1 / counts)
            step /= counts[..., None]
            self._means[rows] = np.add(means, step, out=means)

    def state(self) -> Arrays:
        at = np.flatnonzero(self._counts)
        parts = {"counts": self._counts, "means": self._means, "squares": self._squares}
        return super().state() | {"tracked.at": at} | {f"tracked.{k}": parts[k][at] for k in parts}

    def merge(self, state: Mapping[str, Any], repeats: int) -> None:
        super().merge(state, repeats)
        # Chan's update, which is Welford's for two sets of repeats.
        at, counts = state["tracked.at"], state["tracked.counts"]
        before = self._counts[at].reshape(-1, 1, 1, 1)
        self._counts[at] += counts
        share = (counts / self._counts[at]).reshape(-1, 1, 1, 1)
        step = state["tracked.means"] - self._means[at]
        self._squares[at] += state["tracked.squares"] + _mean_square(step) * share * before
        step *= share[..., None]
        self._means[at] += step

    def sampling_variance(self) -> Floats | None:
        """The variance of a row's prediction over repeats; None if no row was tested twice."""
        twice = self._counts > 1
        if not twice.any():
            return None
        weights = np.where(twice, 1 / np.maximum(self._counts - 1, 1), 0) / twice.sum()
        return np.tensordot(weights, self._squares, axes=1)

    def standard_error(
        self, draws: Floats, metric: Metric, test_data: Dataset[Any], splits: Splits, n: Ints
    ) -> Floats:
        """The spread of the mean of `draws` over fresh tables, and not only fresh splits."""
        of_repeats, of_rows = (weight[:, None, None] for weight in splits.overlap(n))
        between = standard_error_of_mean(draws) * np.sqrt(1 + len(draws) * of_repeats)
        if not of_rows.any():
            return between
        from_rows = self._error_from_rows(metric, test_data, splits.test_groups)
        return np.hypot(between, np.where(of_rows > 0, np.sqrt(np.abs(of_rows)) * from_rows, 0))

    def _error_from_rows(self, metric: Metric, test_data: Dataset[Any], groups: Ints) -> Floats:
        """How much the mean score would vary over other test rows, drawn a group at a time."""
        at = np.flatnonzero(self._counts)
        rows = self._rows[at]
        n_seen, n_groups = len(np.unique(groups[rows])), len(np.unique(groups[groups >= 0]))
        if n_seen < 2:
            return np.full(self._squares.shape[1:], np.nan)
        at = slice(None) if len(at) == len(self._rows) else at  # type: ignore[assignment]
        variances = self._squares[at] / self._counts[at].reshape(-1, 1, 1, 1)
        error = metric.standard_error(
            test_data.y[rows],
            np.moveaxis(self._means[at], 0, -2),
            None if test_data.weights is None else test_data.weights[rows],
            None if n_seen == len(rows) else groups[rows],
            np.moveaxis(variances, 0, -1),
        )
        return error * np.sqrt(n_seen / n_groups)


def _mean_square(values: Floats) -> Floats:
    return np.einsum("...k,...k->...", values, values) / values.shape[-1]
