"""Choose a kernel's bandwidth, which takes a decomposition for each value that is tried.

A decomposition of half the rows costs a seventh of one of them all, and the best bandwidth changes
little when the rows are doubled. So a few random rows scan the whole range, half of the rows search
near the best of that scan, and all of them are decomposed only once.

In few dimensions, though, rows are so dense that a random sample misses detail which all of them
would show. There the same is done on a patch of neighbouring rows, and the two results compete.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from riskcurve._random import stream
from riskcurve._types import Ints
from riskcurve.learners.base import FitOptions, Learner
from riskcurve.learners.parabola import parabola_minimum
from riskcurve.linalg.blas import dense
from riskcurve.linalg.kernels import squared_distances
from riskcurve.selection.search import PARTS_OF_A_STEP
from riskcurve.selection.splits import renumbered
from riskcurve.selection.tuning import Scheme, tune
from riskcurve.tables.dataset import Dataset

Kind = TypeVar("Kind", bound=Learner)

# The scan takes a quarter of the rows, within these bounds.
_ROWS_SCANNED = 150, 1000
# The search takes half of them, within these.
_ROWS_SEARCHED = 250, 2500
# More targets than this are represented by so many of them.
_TARGETS_SEARCHED = 50
# The widest kernels are nearly polynomials, which extrapolate badly, so the scan skips this many.
_WIDE_BANDWIDTHS = 3
# For the same reason, a step to a wider kernel must lower the error by this share.
_LEAST_GAIN = 0.005
# The range starts below the distance between neighbours, so a long one means that rows are dense.
_BANDWIDTHS_IF_DENSE = 10


def with_tuned_bandwidth(
    learner: Kind, data: Dataset[Any], options: FitOptions, cv: Scheme | None = None
) -> Kind:
    """The learner with the bandwidth of least held-out error, if it has one that is to be tuned.

    Each bandwidth is judged at the best of the learner's penalties. `cv` is as for `tune`.
    """
    if (bandwidths := learner.bandwidths(data)) is None:
        return learner
    n = len(data)
    targets = data.y[:, :: math.ceil(data.y.shape[1] / _TARGETS_SEARCHED)]
    data = replace(data, X=dense(data.X), y=targets)
    n_scanned = min(n, int(np.clip(n / 4, *_ROWS_SCANNED)))
    n_searched = min(n, int(np.clip(n / 2, *_ROWS_SEARCHED)))
    errors = _Errors(learner, data, options, cv, narrowest=float(bandwidths[0]))
    scanned = range(len(bandwidths) - 1 - _WIDE_BANDWIDTHS, -1, -2)

    shuffled = stream(options.seed).permutation(n)
    start = min(scanned, key=lambda place: errors.at(place, shuffled[:n_scanned]))
    best = errors.walk(start, shuffled[:n_searched], len(bandwidths))
    if len(bandwidths) >= _BANDWIDTHS_IF_DENSE and n > n_scanned:
        centre = np.median(data.X, axis=0, keepdims=True)
        patch = squared_distances(data.X, centre, bandwidths[-1])[:, 0].argsort(kind="stable")
        start = min(scanned, key=lambda place: errors.at(place, patch[:n_scanned]))
        if start < best - 1:
            narrow = errors.walk(start, patch[:n_searched], len(bandwidths))
            largest_patch = patch[: max(_ROWS_SEARCHED)]
            best = min(best, narrow, key=lambda place: errors.at(place, largest_patch))
    return learner.with_bandwidth(errors.narrowest * 2.0**best)


@dataclass(eq=False)
class _Errors:
    """Held-out errors on samples of the rows. The bandwidth doubles from one place to the next."""

    learner: Learner
    data: Dataset[Any]
    options: FitOptions
    cv: Scheme | None
    narrowest: float
    _known: dict[tuple[float, bytes], float] = field(default_factory=dict)

    def at(self, place: float, rows: Ints) -> float:
        """The error at the best penalty."""
        is_taken = np.bincount(rows, minlength=len(self.data)) > 0
        cv = renumbered(self.cv, is_taken) if isinstance(self.cv, list) else self.cv
        if cv == []:  # the folds hold out too few rows to survive sampling
            is_taken, cv = np.ones_like(is_taken), self.cv
        if (key := (place, is_taken.tobytes())) not in self._known:
            learner = self.learner.with_bandwidth(self.narrowest * 2.0**place)
            # A copy of the options starts their random stream again, and so gives the same folds.
            path = learner.fit(self.data.take(np.flatnonzero(is_taken)), replace(self.options))
            self._known[key] = tune(path, cv).chosen.error.item()
        return self._known[key]

    def walk(self, place: int, rows: Ints, n_places: int) -> float:
        """Go downhill from a place, and then to the least point between its neighbours."""
        for step, share in ((-1, 1.0), (1, 1 - _LEAST_GAIN)):
            while 0 <= place + step < n_places:
                is_better = self.at(place + step, rows) < share * self.at(place, rows)
                if not is_better:
                    break
                place += step
        if not 0 < place < n_places - 1:
            return place
        errors = np.array([self.at(place + step, rows) for step in (-1, 0, 1)])
        offset = float(np.clip(parabola_minimum(errors), -0.5, 0.5))
        return place + round(offset * PARTS_OF_A_STEP) / PARTS_OF_A_STEP
