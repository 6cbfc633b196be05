"""One repeat on a real table: split it, encode it, map its features and score every fit."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._types import Floats, Ints
from riskcurve.curves.splits import Splits
from riskcurve.learners.base import Learner
from riskcurve.learners.evaluate import evaluate
from riskcurve.learners.task import Scores, Task
from riskcurve.problems.features import FeatureMap
from riskcurve.tables.encoding import Columns
from riskcurve.tables.targets import Targets


@dataclass(frozen=True, eq=False)
class Sample:
    """Parsed rows and their targets."""

    columns: Columns
    targets: Targets

    def __post_init__(self) -> None:
        if len(self.columns) != len(self.targets):
            raise ValueError(
                f"There are {len(self.columns)} rows of features and {len(self.targets)} of "
                "targets. Give one target for each row."
            )

    @classmethod
    def of(cls, X: pd.DataFrame | ArrayLike, y: ArrayLike) -> Self:
        """Parse and check the user's table."""
        return cls(Columns.of(X), Targets.of(y))

    def like(self, X: pd.DataFrame | ArrayLike, y: ArrayLike) -> Self:
        """Parse a test set in the same layout."""
        return type(self)(self.columns.like(X), self.targets.like(y))

    def __len__(self) -> int:
        return len(self.columns)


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

    def __call__(self, index: int, rng: np.random.Generator) -> tuple[Scores, Ints]:
        """The scores of one repeat, and the rows that its predictions are for."""
        task, watched = self.task(index, rng)
        if self.norms:
            task = replace(task, norms=True)
        if isinstance(self.learner, Learner):
            return evaluate(self.learner, task, self.n, self.d, rng), watched
        from riskcurve.curves.refitting import refit  # scikit-learn is slow to import

        return refit(self.learner, task, self.n, self.d, rng), watched

    def task(self, index: int, rng: np.random.Generator) -> tuple[Task, Ints]:
        """The rows of one repeat, with nothing learnt from those that it tests on."""
        pool, held = self.splits.draw(index, rng)
        columns, (n, d) = self.table.columns, self.shape
        first = slice(n) if isinstance(pool, slice) else pool[:n]
        encoder = columns.learn(pool, standardize=self.standardize)
        rows = encoder.matrix(columns, first if self.features.selects else pool)
        # Its own stream, so that neither d nor the learner changes what the other draws.
        features = self.features.draw(columns.width, d, rng.spawn(1)[0], rows)
        held_rows = np.arange(len(self.tested))[held]
        watch = np.flatnonzero(np.isin(held_rows, self.watch))
        task = Task(
            features(rows[:n]),
            self.table.targets.values[first],
            features(encoder.matrix(self.tested.columns, held)),
            self.tested.targets.values[held],
            intercept=self.intercept,
            scale=None if self.features.selects else self.features.scale,
            groups=None if self.groups is None else self.groups[first],
            ordered=self.tunes_in_order,
            labels=self.table.targets.classes is not None,
            watch=watch,
        )
        return task, held_rows[watch]

    def top_eigenvalue(self, rng: np.random.Generator) -> float:
        """A bound on the eigenvalues of X'X in the first repeat: their sum at the largest size."""
        X: Floats = self.task(0, rng)[0].X
        if self.intercept:
            X = X - X.mean(axis=0)
        return float(np.einsum("ij,ij->", X, X)) * self.features.scale(X.shape[1]) ** 2 or 1.0
