"""An experiment on a real table. Each repeat splits it, encodes it, and scores every fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from riskcurve._memory import TooLarge, require_memory
from riskcurve._random import COMMON, stream
from riskcurve._types import Arrays, Ints, Rows
from riskcurve.curves.evaluate import evaluate
from riskcurve.curves.oracle import oracle_choice, oracle_sweep
from riskcurve.curves.routes import divisions, repeat_cost
from riskcurve.curves.scores import Scores, Task, rank_and_choice
from riskcurve.curves.sizes import SizeLike, Sizes, parse_sizes
from riskcurve.curves.uncertainty import TrackingSummary, rows_to_track
from riskcurve.curves.wide import block_width, evaluate_in_blocks
from riskcurve.learners.base import Learner
from riskcurve.linalg.blas import sum_of_squares
from riskcurve.problems.features import FeatureMap, FirstFeatures
from riskcurve.runner.cache import Cache
from riskcurve.runner.jobs import WHOLE, Job, Share, copies_in_memory, run
from riskcurve.runner.summary import quantiles
from riskcurve.selection.metrics import MSE, Metric
from riskcurve.selection.splits import Splits, given_test, held_out, rows_to_hold
from riskcurve.tables.chunks import ChunkedColumns
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.encoding import Columns, Encoder

# Tracked predictions may take this many numbers, or a quarter of the table's if that is more.
_TRACKING_ROOM = 2**20
# With this many rows for each column, triangular factors take far less room than the rows.
_TALL = 50
# A fit holds about this many arrays of the size of its training and test rows.
_COPIES_IN_A_FIT = 4


@dataclass(frozen=True, eq=False)
class Holdout:
    """A table, the table that is tested, and their splits. Without a test set the two are one."""

    data: Dataset[Any]
    test_data: Dataset[Any]
    splits: Splits

    @classmethod
    def of(
        cls,
        data: Dataset[Any],
        test: object,
        n: SizeLike | None,
        *,
        shuffle: bool,
        stratify: bool = True,
    ) -> tuple[Self, Sizes]:
        """Read the arguments `test` and `n`, as `measure` describes them."""
        listed = None if n is None or isinstance(n, str) else parse_sizes(n, "n")
        limit = f"X has {len(data)} rows"
        if isinstance(test, tuple | list) and len(test) == 2:
            test_data = data.like(*test)
            splits = given_test(data, len(test_data), shuffle=shuffle)
        else:
            data = test_data = replace(data, ordered=not shuffle)
            n_test = rows_to_hold(test, len(data), listed.largest if listed else None)
            splits = held_out(data, n_test)
            limit += f", and testing takes {len(data) - splits.n_pool}"
            if splits.n_pool + n_test < len(data):
                limit += " (a group is tested whole)"
        sizes = listed or parse_sizes(n, "n", splits.n_pool)
        if sizes.largest > splits.n_pool:
            raise ValueError(
                f"n = {sizes.largest} is too large: {limit}. Keep n to {splits.n_pool} or less."
            )
        return cls(data, test_data, splits if stratify else replace(splits, classes=None)), sizes

    @property
    def has_test_set(self) -> bool:
        """Whether the test rows were given apart from the table."""
        return self.test_data is not self.data

    @property
    def n_rows(self) -> int:
        """The rows that a repeat handles, for training and testing."""
        return self.splits.n_pool + self.splits.n_test

    def seeded(self, seed: int) -> Self:
        """The same, with the rows shuffled by `seed`."""
        return replace(self, splits=self.splits.seeded(seed))

    def fixed_rows(self) -> tuple[Rows, Rows] | None:
        """The training pool and the test rows, if they are the same in every repeat."""
        if self.has_test_set:
            return slice(None), slice(None)
        return self.splits.draw(0, stream(0)) if self.data.ordered else None

    def encoder(self, pool: Rows, standardize: bool) -> Encoder:
        """The encoding learnt from these training rows, to apply to them and to the test rows."""
        expects_gaps = self.test_data.X.has_missing
        return self.data.X.learn(pool, standardize=standardize, expects_gaps=expects_gaps)

    def record(self) -> dict[str, Any]:
        """What a curve records of its table."""
        data = self.data
        return {
            "rows": len(data),
            "columns": data.n_features,
            "targets": data.y.shape[1],
            "classes": data.y.shape[1] if data.has_classes else None,
            "target_variance": data.target_variance,
            "test_rows": self.splits.n_test,
            "test_given": self.has_test_set,
            "groups": data.n_groups,
        }


@dataclass(frozen=True, eq=False)
class Experiment(Job):
    """A learner on a table that is ready to fit as it is, at each n."""

    holdout: Holdout
    learner: Learner
    n: Ints
    d: Ints
    metric: Metric = MSE
    intercept: bool = True
    norms: bool = False
    features: FeatureMap = FirstFeatures()
    standardize: bool = False
    tracked: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows of the test data whose predictions are kept, whenever they are tested."""

    per_repeat: ClassVar[tuple[str, ...]] = ("test", "rank", "chosen")

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.n[-1]), int(self.d[-1])

    @property
    def grid(self) -> tuple[int, int]:
        return len(self.n), len(self.d)

    @property
    def divisions(self) -> tuple[int, int]:
        return divisions(self.learner, self.grid, is_scaled=not self.features.selects)

    @property
    def cost(self) -> float:
        return repeat_cost(self.learner, self.holdout.n_rows, self.shape, math.prod(self.divisions))

    @property
    def prediction_shape(self) -> tuple[int, ...]:
        """The axes of one row's predictions: n, d, the learner's parameter and the targets."""
        return *self.grid, len(self.learner.values), self.holdout.data.y.shape[1]

    def summary(self, repeats: int) -> TrackingSummary:
        return TrackingSummary(repeats, self.per_repeat, self.tracked, self.prediction_shape)

    def __call__(self, index: int, rng: np.random.Generator, share: Share = WHOLE) -> Arrays:
        pool, test = self.holdout.splits.draw(index, rng)
        test_rows = np.arange(len(self.holdout.test_data))[test]
        tracked = np.flatnonzero(np.isin(test_rows, self.tracked))
        scores = self.scores(pool, test, tracked, rng, share)
        return scores.fields() | {"tracked": test_rows[tracked]}

    def scores(
        self, pool: Rows, test: Rows, tracked: Ints, rng: np.random.Generator, share: Share
    ) -> Scores:
        """Fit on the first rows of `pool`, and test on `test`, of which some are `tracked`."""
        tasks = (replace(task, tracked=tracked) for task in self.tasks(pool, test, rng))
        n, d, seed = self.n[share[0]], self.d[share[1]], int(rng.integers(2**63))
        if self.block_width < self.d[-1]:
            return evaluate_in_blocks(self.learner, tasks, n, d, seed)
        (task,) = tasks
        return evaluate(self.learner, task, n, d, seed)

    def tasks(self, pool: Rows, test: Rows, rng: np.random.Generator) -> Iterator[Task]:
        """A task for each block of features, with nothing learnt from the rows that it tests on."""
        train = self.holdout.data.take(_first(pool, self.shape[0]))
        yield self._task(train, self.holdout.test_data.take(test))

    @property
    def block_width(self) -> int:
        """How many features are made at once."""
        n, d = self.shape
        height = n + self.holdout.splits.n_test + self.holdout.data.n_features
        return block_width(self.features, self.learner, n, d, height)

    def top_eigenvalue(self, rng: np.random.Generator) -> float:
        """A bound on the eigenvalues of X'X in the first repeat: their sum at the largest size."""
        total = 0.0
        for task in self.tasks(*self.holdout.splits.draw(0, rng), rng):
            X, weights = task.train.X, task.train.weights
            X = X - X.mean(axis=0) if self.intercept else X
            total += sum_of_squares(X if weights is None else X * np.sqrt(weights)[:, None])
        return total * self.features.scale(self.shape[1]) ** 2 or 1.0

    def content(self) -> tuple[object, ...]:
        """All that the results depend on, except the seed. A cache is keyed by it."""
        return (self,)

    def table_size(self) -> int:
        """The numbers in the encoded table, and in one block of a random map."""
        map_width = 0 if self.features.selects else self.block_width
        return (self.holdout.n_rows + map_width) * self.holdout.data.n_features

    def numbers_held(self) -> tuple[int, int]:
        """The numbers that a repeat holds to encode its rows and draw its map, and then to fit."""
        (n, d), data = self.shape, self.holdout.data
        n_used = n + self.holdout.splits.n_test
        columns = min(d, self.block_width + n) + data.y.shape[1]
        if self.features.selects:  # only the rows that are fitted or tested are encoded
            return n_used * data.n_features, _COPIES_IN_A_FIT * n_used * columns
        return self.table_size(), (_COPIES_IN_A_FIT + 1) * n_used * columns  # and a scaled copy

    def _task(self, train: Dataset[Any], test: Dataset[Any]) -> Task:
        scale = None if self.features.selects else self.features.scale
        # The rank costs far more than a run of SGD, so it is found only to mark a threshold.
        is_sgd = self.learner.is_linear and not self.learner.is_spectral
        ranks = not is_sgd or self.grid != (1, 1)
        return Task(train, test, self.metric, self.intercept, scale, norms=self.norms, ranks=ranks)


class EncodingExperiment(Experiment):
    """An experiment whose table is encoded afresh on each training pool, and mapped to features."""

    def tasks(self, pool: Rows, test: Rows, rng: np.random.Generator) -> Iterator[Task]:
        data, (n, d), block = self.holdout.data, self.shape, self.block_width
        encoder, first = self.holdout.encoder(pool, self.standardize), _first(pool, n)
        # A map that makes new features may learn from the whole pool.
        X = encoder.matrix(data.X, first if self.features.selects else pool)
        train = data.with_features(X[:n], first)
        tested = self.holdout.test_data.encoded(encoder, test)
        # The map has its own stream, so that neither d nor the learner changes the other's draws.
        (map_rng,) = rng.spawn(1)
        for start in range(0, d, block):
            mapped = self.features.draw(data.n_features, min(block, d - start), map_rng, X)
            yield self._task(*(part.with_features(mapped(part.X)) for part in (train, tested)))


def run_experiment(
    experiment: Experiment, repeats: int, cache: Cache, n_jobs: int | None = None
) -> tuple[dict[str, Any], int]:
    """The fields of the curve, with axes (n, d, parameter), and the repeats that had a score."""
    experiment = replace(experiment, holdout=experiment.holdout.seeded(cache.seed))
    if repeats > 1:
        room = max(_TRACKING_ROOM, experiment.table_size() // 4)
        n_tracked = room // math.prod(experiment.prediction_shape)
        groups, rng = experiment.holdout.splits.test_groups, stream(cache.seed, COMMON)
        experiment = replace(experiment, tracked=rows_to_track(groups, n_tracked, rng))
    _require_room(experiment, repeats, copies_in_memory(experiment, repeats, n_jobs))
    if not experiment.learner.is_oracle:
        return _fields(experiment, repeats, cache, n_jobs)
    top = experiment.top_eigenvalue(stream(cache.seed, 0))
    sweep = oracle_sweep(experiment.learner, top, *experiment.shape)
    fields, n_scored = run_experiment(replace(experiment, learner=sweep), repeats, cache, n_jobs)
    higher_is_better = experiment.metric.higher_is_better
    return oracle_choice(fields, sweep, higher_is_better=higher_is_better), n_scored


def _first(pool: Rows, n: int) -> Rows:
    return slice(n) if isinstance(pool, slice) else pool[:n]


def _fields(
    experiment: Experiment, repeats: int, cache: Cache, n_jobs: int | None
) -> tuple[dict[str, Any], int]:
    summary, holdout = run(experiment, repeats, cache, n_jobs), experiment.holdout
    assert isinstance(summary, TrackingSummary)
    fields: dict[str, Any] = summary.means() | rank_and_choice(summary)
    if "norm" in fields:
        fields["norm"] = np.sqrt(fields["norm"])
    draws = summary.draws["test"]
    is_scored = ~np.isnan(draws).all(axis=(1, 2, 3))
    if not is_scored.any():
        raise ValueError(
            f"The metric {experiment.metric.name!r} is undefined on every test set, as when its "
            "rows all have one class or one value. Test on more rows, or choose another metric."
        )
    if not is_scored.all():
        draws = draws[is_scored]
        fields["test"] = draws.mean(axis=0)
    if len(draws) > 1:
        fields |= quantiles(draws)
        fields["stderr"] = summary.standard_error(
            draws, experiment.metric, holdout.test_data, holdout.splits, experiment.n
        )
        fields["sampling_variance"] = summary.sampling_variance()
    return fields, len(draws)


def _require_room(experiment: Experiment, repeats: int, workers: int) -> None:
    """Refuse an experiment that will not fit in memory, before any of it is run."""
    (n, d), holdout, n_tracked = experiment.shape, experiment.holdout, len(experiment.tracked)
    data, n_test = holdout.data, holdout.splits.n_test
    *axes, n_targets = experiment.prediction_shape
    n_points = math.prod(axes)
    encoded, fitting = experiment.numbers_held()
    # Each point has three kept draws a repeat and some twenty fields, each worker's scores and
    # tracked predictions, and the running moments of those predictions.
    of_workers = workers * n_targets * (2 + n_tracked)
    results = n_points * (3 * repeats + 20 + of_workers + 3 * n_targets * n_tracked)

    jobs = ", or n_jobs" if workers > 1 else ""
    table = f"the {data.n_features:,} encoded columns, or the rows{jobs}"
    sizes = f"the largest n ({n:,}), the largest d ({d:,}) or the {n_test:,} test rows{jobs}"
    if n_targets > d:
        sizes = f"the {n_targets:,} {'classes' if data.has_classes else 'targets'} of y, or {sizes}"
    grid = f"the number of points on the curve ({n_points:,}) or the repeats ({repeats:,})"
    layout = data.X.layout if isinstance(data.X, ChunkedColumns) else data.X
    advice = layout.wide_text_advice if isinstance(layout, Columns) else None
    try:
        require_memory({table: workers * encoded, sizes: workers * fitting, grid: results}, advice)
    except TooLarge as error:
        is_tall = holdout.n_rows > _TALL * max(data.n_features, d, n_targets) and fitting > results
        error.in_chunks = is_tall and workers == 1 and experiment.learner.is_spectral
        raise
    experiment.learner.check_size(n)
