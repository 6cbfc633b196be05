"""Choose a kernel's bandwidth, which takes a decomposition for each value that is tried.

A decomposition of half the rows costs a seventh of one of them all, and the best bandwidth changes
little when the rows are doubled. So a few rows scan the whole range, half of them search near the
best of that scan, and all of them are decomposed only once.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import numpy as np

from riskcurve._random import stream
from riskcurve._types import Floats
from riskcurve.learners.base import FitOptions, Learner
from riskcurve.selection.search import parabola_minimum
from riskcurve.selection.splits import renumbered
from riskcurve.selection.tuning import Scheme, tune
from riskcurve.tables.dataset import Dataset

Kind = TypeVar("Kind", bound=Learner)

# Each stage takes its share of the rows, but no fewer and no more than these.
_SCAN = 1 / 4, 150, 1000
_SEARCH = 1 / 2, 250, 2500
_MOST_TARGETS = 50
_LEAST_GAIN = 0.005


def with_tuned_bandwidth(
    learner: Kind, data: Dataset[Any], options: FitOptions, cv: Scheme | None = None
) -> Kind:
    """The learner with the bandwidth of least held-out error, if it has one that is to be tuned.

    Each bandwidth is judged at the best of the learner's penalties. `cv` is as for `tune`.
    """
    if (candidates := learner.bandwidths(data)) is None:
        return learner
    bandwidths: list[float] = candidates.tolist()
    data = replace(data, y=data.y[:, :: math.ceil(data.y.shape[1] / _MOST_TARGETS)])
    ranks = stream(options.seed).permutation(len(data))

    @cache
    def errors_on(count: int) -> Callable[[int], float]:
        is_taken = ranks < count
        scheme = renumbered(cv, is_taken) if isinstance(cv, list) else cv
        if scheme == []:  # the folds hold out too few rows to survive sampling
            return errors_on(len(data))
        sample = data.take(np.flatnonzero(is_taken))
        return cache(
            lambda i: _error(learner.with_bandwidth(bandwidths[i]), sample, options, scheme)
        )

    scan, search = (
        errors_on(min(len(data), int(np.clip(share * len(data), fewest, most))))
        for share, fewest, most in (_SCAN, _SEARCH)
    )
    best = min(range(len(bandwidths) - 4, -1, -2), key=scan)
    # The widest kernels are nearly polynomials, which extrapolate badly, so they must show a gain.
    for direction, share in ((-1, 1.0), (1, 1 - _LEAST_GAIN)):
        while 0 <= best + direction < len(bandwidths) and search(best + direction) < share * search(
            best
        ):
            best += direction
    offset = 0.0
    if 0 < best < len(bandwidths) - 1:
        offset = parabola_minimum(np.array([search(best + step) for step in (-1, 0, 1)]))
    return learner.with_bandwidth(float(bandwidths[best] * 2**offset))


def _error(learner: Learner, data: Dataset[Any], options: FitOptions, cv: Scheme | None) -> float:
    # Options of their own give every bandwidth the same folds.
    options = FitOptions(options.intercept, options.seed, options.key)
    errors: Floats = tune(learner.fit(data, options), cv).chosen.error
    return errors.item()
