"""Score random features too many to hold, by making them a block at a time.

Every learner sees the features only through ``X X'`` and ``X_test X'``. So the columns so far
can be replaced by n columns with the same products, before the next block is appended.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.curves.cells import Share, joined, score
from riskcurve.learners.base import Learner
from riskcurve.learners.task import Scores, Task
from riskcurve.linalg.blas import Reflectors, matmul
from riskcurve.problems.features import FeatureMap

MAX_FEATURES = 10_000_000
BLOCKED_FROM = 2**25
BLOCK_CELLS = 2**22


def block_width(features: FeatureMap, learner: object, n: int, d: int, height: int) -> int:
    """How many features to make at once, when each takes `height` numbers; d if all."""
    width = max(2 * n, BLOCK_CELLS // height)
    is_large = d * height > BLOCKED_FROM and d > 2 * width
    return width if is_large and features.continues and isinstance(learner, Learner) else d


def score_blocks(learner: Learner, blocks: Iterator[Task], n: Ints, d: Ints, key: int) -> Scores:
    """Score the task whose columns are those of all the `blocks`, side by side."""
    return Scores(**joined((len(n), len(d)), _pieces(learner, blocks, n, d, key)))


def _pieces(
    learner: Learner, blocks: Iterator[Task], n: Ints, d: Ints, key: int
) -> Iterator[tuple[Share, dict[str, Any]]]:
    task = next(blocks)
    scale, done, absent = task.scale, 0, 0
    assert scale is not None
    # Where the rank is low, some triangular columns would hold only rounding errors, which a
    # rank rule free of units takes for signal. A rotation spreads the signal over all of them.
    mixer = Reflectors.of(np.random.default_rng(0).standard_normal((len(task.X),) * 2))
    while True:
        made = absent + task.X.shape[1]
        inside = slice(*np.searchsorted(d, [done, made], "right"))
        if d[inside].size:
            shifted = replace(task, scale=partial(_scale_at, scale, absent))
            scores = score(learner, shifted, n, d[inside] - absent, key, absent)
            yield (slice(None), inside), vars(scores)
        if made >= d[-1]:
            return
        X, X_test = _narrowed(task.X, task.X_test, mixer)
        done, absent, task = made, made - len(X), next(blocks)
        task = replace(task, X=np.hstack([X, task.X]), X_test=np.hstack([X_test, task.X_test]))


def _narrowed(X: Floats, X_test: Floats, mixer: Reflectors) -> tuple[Floats, Floats]:
    factors = Reflectors.of(X.T)
    basis = factors.unrotate(mixer.unrotate(np.eye(len(X))))
    return matmul(X, basis), matmul(X_test, basis)


def _scale_at(scale: Callable[[int], float], absent: int, d: int) -> float:
    return scale(d + absent)
