"""One repeat on a real table: split it, encode it, map its features and score every fit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from riskcurve._types import Ints
from riskcurve.curves.cache import Arrays
from riskcurve.curves.cells import WHOLE, Share, draw_key, score
from riskcurve.curves.jobs import Summary
from riskcurve.curves.repeats import Tally
from riskcurve.curves.sample import Sample
from riskcurve.curves.splits import Splits
from riskcurve.curves.watched import Watched
from riskcurve.curves.wide import block_width, score_blocks
from riskcurve.learners.base import Learner
from riskcurve.learners.task import Scores, Task
from riskcurve.linalg.blas import sum_of_squares
from riskcurve.problems.features import FeatureMap
from riskcurve.tables.encoding import Rows


@dataclass(frozen=True, eq=False)
class Experiment:
    """All that a worker needs for any repeat. `tested` is `table`, unless a test set is given."""

    table: Sample
    tested: Sample
    splits: Splits
    groups: Ints | None
    features: FeatureMap
    learner: Any
    n: Ints
    d: Ints
    intercept: bool
    standardize: bool
    ordered: bool
    watch: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows of `tested` whose predictions are kept, whenever they are tested."""
    norms: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """The largest n and d."""
        return int(self.n[-1]), int(self.d[-1])

    @property
    def tunes_in_order(self) -> bool:
        """Whether the test rows are the table's later ones, so that tuning must look ahead too."""
        return self.ordered and self.tested is self.table

    @property
    def is_scaled(self) -> bool:
        """Whether the features shrink as they widen."""
        return not self.features.selects

    @property
    def rows_per_repeat(self) -> int:
        """The rows that a repeat handles, for training and testing."""
        return self.splits.pool + self.splits.held

    @property
    def grid(self) -> tuple[int, int, int]:
        """How many values n, d and the learner's parameter take."""
        values = len(self.learner.values) if isinstance(self.learner, Learner) else 1
        return len(self.n), len(self.d), values

    @property
    def block(self) -> int:
        """How many features are made at once."""
        n, d = self.shape
        height = n + self.splits.held + self.table.columns.width
        return block_width(self.features, self.learner, n, d, height)

    def seeded(self, seed: int) -> Self:
        """The same experiment, with its rows shuffled by `seed`."""
        return replace(self, splits=self.splits.seeded(seed))

    def summary(self, repeats: int) -> Summary:
        """An empty summary with room for this many repeats."""
        watched = Watched(self.watch, self.grid, len(self.table.targets.names))
        return Summary(Tally(repeats, keep=("test", "rank", "chosen")), watched)

    def __call__(self, index: int, rng: np.random.Generator, share: Share = WHOLE) -> Arrays:
        """The errors of one repeat, and its predictions for the watched rows that it tests."""
        pool, held = self.splits.draw(index, rng)
        held_rows = np.arange(len(self.tested))[held]
        watch = np.flatnonzero(np.isin(held_rows, self.watch))
        scores = self.scores(pool, held, watch, rng, share)
        fields = {
            "test": scores.test.mean(axis=-1),
            "train": scores.train.mean(axis=-1),
            "error_rate": scores.error_rate,
            "chosen": scores.chosen,
            "rank": scores.rank,
            "norm": None if scores.norm is None else scores.norm.mean(axis=-1),
            "watched.rows": held_rows[watch],
            "watched.predictions": scores.predictions,
        }
        return {name: values for name, values in fields.items() if values is not None}

    def scores(
        self, pool: Rows, held: Rows, watch: Ints, rng: np.random.Generator, share: Share
    ) -> Scores:
        """Fit on the first rows of `pool`, and test on `held`, of which `watch` are followed."""
        tasks = (replace(task, watch=watch) for task in self._tasks(pool, held, rng))
        n, d, key = self.n[share[0]], self.d[share[1]], draw_key(rng)
        if self.block < self.d[-1]:
            return score_blocks(self.learner, tasks, n, d, key)
        (task,) = tasks
        return score(self.learner, task, n, d, key)

    def top_eigenvalue(self, rng: np.random.Generator) -> float:
        """A bound on the eigenvalues of X'X in the first repeat: their sum at the largest size."""
        tasks = self._tasks(*self.splits.draw(0, rng), rng)
        designs = (task.X - task.X.mean(axis=0) if self.intercept else task.X for task in tasks)
        return sum(map(sum_of_squares, designs)) * self.features.scale(self.shape[1]) ** 2 or 1.0

    def _tasks(self, pool: Rows, held: Rows, rng: np.random.Generator) -> Iterator[Task]:
        """A task for each block of features, with nothing learnt from the rows that it tests on."""
        columns, (n, d), block = self.table.whole, self.shape, self.block
        first = slice(n) if isinstance(pool, slice) else pool[:n]
        encoder = columns.learn(pool, standardize=self.standardize)
        rows = encoder.matrix(columns, first if self.features.selects else pool)
        test_rows = encoder.matrix(self.tested.whole, held)
        # Its own stream, so that neither d nor the learner changes what the other draws.
        (own,) = rng.spawn(1)
        for start in range(0, d, block):
            features = self.features.draw(columns.width, min(block, d - start), own, rows)
            yield Task(
                features(rows[:n]),
                self.table.targets.values[first],
                features(test_rows),
                self.tested.targets.values[held],
                intercept=self.intercept,
                scale=self.features.scale if self.is_scaled else None,
                groups=None if self.groups is None else self.groups[first],
                ordered=self.tunes_in_order,
                labels=self.table.targets.classes is not None,
                norms=self.norms,
            )

    def content(self) -> tuple[object, ...]:
        """All that the results depend on, but for the seed."""
        return (self,)

    def numbers_held(self) -> tuple[int, int]:
        """The numbers that a repeat holds to encode its rows and draw its map, and then to fit."""
        (n, d), held, block = self.shape, self.splits.held, self.block
        encoded = (self.rows_per_repeat + block * self.is_scaled) * self.table.columns.width
        columns = min(d, block + n) + len(self.table.targets.names)
        return encoded, (4 + self.is_scaled) * (n + held) * columns
