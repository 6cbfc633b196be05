"""Follow the predictions for some test rows from one repeat to the next."""

import numpy as np

from riskcurve._types import Floats, Ints

_MOST_ROWS = 1000
_FEWEST_ROWS = 8


def rows_to_watch(groups: Ints, room: int, rng: np.random.Generator) -> Ints:
    """About `room` random rows, sorted, of those whose group is not -1.

    They come a group at a time, so that they show how alike the rows of a group are.
    """
    count = min(max(room, _FEWEST_ROWS), _MOST_ROWS)
    rows = rng.permutation(np.flatnonzero(groups >= 0))
    if len(rows) > count:
        rows = rows[np.argsort(rng.permutation(groups.max() + 1)[groups[rows]], kind="stable")]
        starts = np.flatnonzero(np.diff(groups[rows], prepend=-1))
        place = np.arange(len(rows)) - np.repeat(starts, np.diff(starts, append=len(rows)))
        rows = rows[np.argsort(place >= count // _FEWEST_ROWS, kind="stable")]
    return np.sort(rows[:count])


class Watched:
    """Each watched row's mean prediction and spread at every point, by Welford's update."""

    def __init__(self, rows: Ints, grid: tuple[int, ...], targets: int) -> None:
        self._rows = rows
        self._count = np.zeros(len(rows), np.intp)
        self._mean = np.zeros((len(rows), *grid, targets))
        self._squares = np.zeros((len(rows), *grid))

    def add(self, rows: Ints, predictions: Floats) -> None:
        """Take in one repeat's predictions, with axes (n, d, parameter, `rows`, targets)."""
        at = np.searchsorted(self._rows, rows)
        self._count[at] += 1
        count = self._count[at].reshape(-1, 1, 1, 1)
        step = np.moveaxis(predictions, 3, 0) - self._mean[at]
        self._squares[at] += _mean_square(step) * (1 - 1 / count)
        step /= count[..., None]
        self._mean[at] += step

    def state(self) -> tuple[Ints, Ints, Floats, Floats]:
        """The arguments of `merge`, for the rows that were tested."""
        seen = np.flatnonzero(self._count)
        return self._rows[seen], self._count[seen], self._mean[seen], self._squares[seen]

    def merge(self, rows: Ints, count: Ints, mean: Floats, squares: Floats) -> None:
        """Take in the `state` of other repeats, by Chan's update."""
        at = np.searchsorted(self._rows, rows)
        before = self._count[at]
        self._count[at] += count
        share = (count / self._count[at]).reshape(-1, 1, 1, 1)
        step = mean - self._mean[at]
        self._squares[at] += squares + _mean_square(step) * share * before.reshape(-1, 1, 1, 1)
        step *= share[..., None]
        self._mean[at] += step

    def sampling_variance(self) -> Floats | None:
        """The variance of a row's prediction over repeats; None if no row was tested twice."""
        twice = self._count > 1
        if not twice.any():
            return None
        weights = np.where(twice, 1 / np.maximum(self._count - 1, 1), 0) / twice.sum()
        return np.tensordot(weights, self._squares, axes=1)

    def variance_from_rows(self, y: Floats, groups: Ints, unit: Floats) -> Floats:
        """How much the mean error would vary over other test rows, drawn a group at a time.

        `y` and `groups` cover the whole table, as in `rows_to_watch`. Errors are in `unit`.
        """
        seen = np.flatnonzero(self._count)
        seen = seen[np.argsort(groups[self._rows[seen]], kind="stable")]
        rows = self._rows[seen]
        _, starts = np.unique(groups[rows], return_index=True)
        if len(starts) < 2:
            return np.full(self._squares.shape[1:], np.nan)
        loss = _mean_square(self._mean[seen] - y[rows, None, None, None])
        loss += self._squares[seen] / self._count[seen].reshape(-1, 1, 1, 1)
        loss -= loss.mean(axis=0)
        loss /= unit
        of_one_group = np.add.reduceat(loss, starts) * (len(starts) / len(rows))
        return of_one_group.var(axis=0, ddof=1) / len(np.unique(groups[groups >= 0]))


def _mean_square(values: Floats) -> Floats:
    return np.einsum("...k,...k->...", values, values) / values.shape[-1]
