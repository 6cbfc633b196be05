"""Score random features too many to hold, by making them a block at a time.

A linear learner sees the features only through ``X X'`` and ``X_test X'``. So the columns so far
can be replaced by n columns with the same products, before the next block is appended.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.curves.evaluate import evaluate
from riskcurve.curves.scores import Scores, Task
from riskcurve.learners.base import Learner
from riskcurve.linalg.blas import Reflectors, matmul
from riskcurve.problems.features import FeatureMap
from riskcurve.runner.jobs import Share, joined

MAX_FEATURES = 10_000_000
# Features are made in blocks from this many cells on, and a block then has about so many.
BLOCKED_FROM = 2**25
BLOCK_CELLS = 2**22


def block_width(features: FeatureMap, learner: Learner, n: int, d: int, height: int) -> int:
    """How many features to make at once, when each takes `height` numbers; d if all."""
    width = max(2 * n, BLOCK_CELLS // height)
    is_large = d * height > BLOCKED_FROM and d > 2 * width
    return width if is_large and features.continues and learner.is_linear else d


def evaluate_in_blocks(
    learner: Learner, blocks: Iterator[Task], n: Ints, d: Ints, seed: int
) -> Scores:
    """Score the task whose columns are those of all the `blocks`, side by side."""
    return Scores(**joined((len(n), len(d)), _scores_by_block(learner, blocks, n, d, seed)))


def _scores_by_block(
    learner: Learner, blocks: Iterator[Task], n: Ints, d: Ints, seed: int
) -> Iterator[tuple[Share, dict[str, Any]]]:
    task, n_scored = next(blocks), 0
    # Where the rank is low, some triangular columns would hold only rounding errors, which a
    # rank rule free of units takes for signal. A rotation spreads the signal over all of them.
    rotation = Reflectors.of(np.random.default_rng(0).standard_normal((len(task.train),) * 2))
    while True:
        n_made = task.n_merged + task.train.n_features
        inside = slice(*np.searchsorted(d, [n_scored, n_made], "right"))
        if d[inside].size:
            scores = evaluate(learner, task, n, d[inside] - task.n_merged, seed)
            yield (slice(None), inside), vars(scores)
        if n_made >= d[-1]:
            return
        X, X_test = _merged(task.train.X, task.test.X, rotation)
        n_scored, task = n_made, next(blocks)
        task = replace(
            task,
            train=task.train.with_features(np.hstack([X, task.train.X])),
            test=task.test.with_features(np.hstack([X_test, task.test.X])),
            n_merged=n_made - len(X),
        )


def _merged(X: Floats, X_test: Floats, rotation: Reflectors) -> tuple[Floats, Floats]:
    """Both sets of rows in an orthonormal basis of the training rows."""
    basis = Reflectors.of(X.T).unrotate(rotation.unrotate(np.eye(len(X))))
    return matmul(X, basis), matmul(X_test, basis)
