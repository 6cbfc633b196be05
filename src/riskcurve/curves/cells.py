"""Divide a grid of sizes into shares, whose scores do not depend on how it was divided."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from riskcurve._types import Ints
from riskcurve.curves.repeats import stream
from riskcurve.learners.base import Learner
from riskcurve.learners.evaluate import evaluate
from riskcurve.learners.filters import Filter, Ridge
from riskcurve.learners.task import Scores, Task

Share: TypeAlias = tuple[slice, slice]
"""Some of the values of n, and some of those of d."""

WHOLE: Share = slice(None), slice(None)

# With more penalties than this, one decomposition at each size is the usual route.
_MOST_PATHS = 8


def separate_fits(learner: object, grid: tuple[int, int], scaled: bool) -> tuple[int, int]:
    """Into how many parts each axis can be cut without cutting a nested path.

    `scaled` says that the features shrink as they widen, so that one penalty is not nested in d.
    """
    penalties = learner.penalties(learner.values) if isinstance(learner, Filter) else None
    if penalties is None or len(penalties) > _MOST_PATHS:
        return grid
    return (1, grid[1]) if (penalties.any() and scaled) or grid[0] > grid[1] else (grid[0], 1)


def divide(most: tuple[int, int], wanted: int) -> list[Share]:
    """About `wanted` shares. They interleave, since larger sizes cost more."""
    long = min(max(most), wanted)
    short = min(min(most), math.ceil(wanted / long))
    rows, columns = (long, short) if most[0] > most[1] else (short, long)
    return [(slice(i, None, rows), slice(j, None, columns)) for i, j in np.ndindex(rows, columns)]


def joined(
    grid: tuple[int, int], pieces: Iterable[tuple[Share, Mapping[str, Any]]]
) -> dict[str, Any]:
    """The fields of the whole grid. Those without the axes n and d are the same in every piece."""
    whole: dict[str, Any] = {}
    for share, fields in pieces:
        for name, values in fields.items():
            if np.ndim(values) < 2:
                whole[name] = values
                continue
            if name not in whole:
                whole[name] = np.empty((*grid, *values.shape[2:]), values.dtype)
            whole[name][share] = values
    return whole


def draw_key(rng: np.random.Generator) -> int:
    """The seed of all that the fits of one repeat draw."""
    return int(rng.integers(2**63))


def score(learner: Any, task: Task, n: Ints, d: Ints, key: int, absent: int = 0) -> Scores:
    """Score a learner or a scikit-learn regressor at each (n, d).

    A fit that draws batches or folds has a stream of its own, named by `key` and its sizes.
    The true d is larger by `absent`, where some columns of the task stand in for more.
    """
    if not isinstance(learner, Learner):
        from riskcurve.curves.refitting import refit  # scikit-learn is slow to import

        return refit(learner, task, n, d, stream(key))
    leaves_one_out = isinstance(learner, Ridge) and task.groups is None
    if isinstance(learner, Filter) and (learner.setting != "auto" or leaves_one_out):
        return evaluate(learner, task, n, d, stream(key))

    def alone(i: int, j: int) -> tuple[Share, dict[str, Any]]:
        share, rng = (slice(i, i + 1), slice(j, j + 1)), stream(key, int(n[i]), int(d[j]) + absent)
        return share, vars(evaluate(learner, task, n[share[0]], d[share[1]], rng))

    grid = len(n), len(d)
    return Scores(**joined(grid, (alone(i, j) for i, j in np.ndindex(grid))))
