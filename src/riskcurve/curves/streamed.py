"""One repeat on a table that comes in chunks, from triangular factors of its rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import cast

import numpy as np

from riskcurve._types import Floats, Ints, Rows
from riskcurve.curves.evaluate import evaluate
from riskcurve.curves.experiment import Experiment
from riskcurve.curves.scores import Scores, Task
from riskcurve.learners.base import FitOptions, Learner
from riskcurve.linalg.blas import EPS, column_squares, dense_svd, matmul, sum_of_squares
from riskcurve.linalg.row_factor import RowFactor
from riskcurve.problems.features import DrawnMap
from riskcurve.runner.jobs import Share, joined
from riskcurve.selection.metrics import SquaredErrorMetric
from riskcurve.selection.tuning import tune
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.encoding import Encoder

# Each value of n keeps a triangular factor of its own.
MAX_SIZES = 1000
# The rank rule allows for more rounding in more rows, so a few equivalent rows are repeated.
_FEWEST_ROWS = 512
# The part of a row that is neither trained on nor tested.
_UNUSED = -1


@dataclass(frozen=True, eq=False)
class StreamedExperiment(Experiment):
    """An experiment with the same splits and results, whose tables hold `ChunkedColumns`."""

    def __post_init__(self) -> None:
        data, learner = self.holdout.data, self.learner
        has_gcv = learner.has_leave_one_out and data.groups is None and not data.ordered
        if not learner.is_spectral or (learner.is_tuned and not has_gcv):
            raise ValueError(
                "A table read in chunks takes least squares, ridge, gradient descent or flow and "
                "PCR, and tunes only ridge on rows with no groups or order. SGD, trees, "
                "scikit-learn estimators and other uses of 'auto' need the rows themselves: give "
                "numbers for the parameter, or measure a sample of the rows."
            )
        if not isinstance(self.metric, SquaredErrorMetric):
            raise ValueError(
                "A table read in chunks takes the metrics 'mse', 'rmse' and 'r2'. For "
                f"{self.metric.name!r}, measure a sample of the rows."
            )
        if self.features.needs_rows:
            raise ValueError(
                f"{self.features!r} learns from the training rows, which are not held when a table "
                "is read in chunks. Measure a sample of its rows."
            )
        if len(self.n) > MAX_SIZES:
            raise ValueError(
                f"A table read in chunks takes up to {MAX_SIZES:,} values of n, not "
                f"{len(self.n):,}. List fewer, such as 25 in equal ratios."
            )

    def scores(
        self, pool: Rows, test: Rows, tracked: Ints, rng: np.random.Generator, share: Share
    ) -> Scores:
        by_size, tested, X_tracked = self._factors(pool, test, tracked, rng)
        by_size, d = by_size[share[0]], self.d[share[1]]
        pieces = []
        for i, factor in enumerate(_without_rounding(each, self.shape[1]) for each in by_size):
            if not self.learner.is_tuned:
                scores = self._evaluate(self.learner, factor, tested, X_tracked, d)
                pieces.append(((slice(i, i + 1), slice(None)), vars(scores)))
                continue
            for j, alpha in enumerate(self._tuned_penalties(factor, d)):
                learner = self.learner.with_setting(alpha)
                scores = self._evaluate(learner, factor, tested, X_tracked, d[j : j + 1])
                fields = vars(scores) | {"chosen": np.full((1, 1, 1), alpha)}
                pieces.append(((slice(i, i + 1), slice(j, j + 1)), fields))
        return Scores(**joined((len(by_size), len(d)), pieces))

    def top_eigenvalue(self, rng: np.random.Generator) -> float:
        factors = self._factors(*self.holdout.splits.draw(0, rng), np.empty(0, np.intp), rng)[0]
        (n, d), factor = self.shape, factors[-1]
        top = sum_of_squares(factor.R[:, :d])
        if not self.intercept:
            top += n * sum_of_squares(factor.mean[:d])
        return top * self.features.scale(d) ** 2 or 1.0

    def table_size(self) -> int:
        # A few numbers for each row, a few copies of a chunk, and any random map.
        data = self.holdout.data
        map_width = 0 if self.features.selects else self.shape[1] + data.y.shape[1]
        return 6 * self.holdout.n_rows + (4 * self._chunk_rows() + map_width) * data.n_features

    def numbers_held(self) -> tuple[int, int]:
        # A few copies of a chunk's features, two factors for each n, and a dozen to work in.
        width = self.shape[1] + self.holdout.data.y.shape[1]
        factor_rows = (2 * len(self.n) + 12) * min(width, self.holdout.n_rows)
        return self.table_size(), (4 * self._chunk_rows() + factor_rows) * width

    def content(self) -> tuple[object, ...]:
        holdout = self.holdout
        tables = [
            data.with_features((data.X.layout, data.X.content()))
            for data in dict.fromkeys([holdout.data, holdout.test_data])
        ]
        return tables, vars(self) | {"holdout": holdout.splits}

    def _chunk_rows(self) -> int:
        return len(next(iter(self.holdout.data.X.chunks)))

    def _factors(
        self, pool: Rows, test: Rows, tracked: Ints, rng: np.random.Generator
    ) -> tuple[list[RowFactor], RowFactor, Floats]:
        """The factor of the first n training rows for each n, the test rows', and tracked rows."""
        data, test_data = self.holdout.data, self.holdout.test_data
        pool, test = np.arange(len(data))[pool], np.arange(len(test_data))[test]
        encoder, features = self._encoding(pool, rng)
        # Part i has the rows that the i-th n adds, and the last part has the test rows.
        parts = {table: np.full(len(table), _UNUSED) for table in (data, test_data)}
        added = np.repeat(np.arange(len(self.n)), np.diff(self.n, prepend=0))
        parts[data][pool[: self.n[-1]]] = added
        parts[test_data][test] = len(self.n)
        factors: dict[int, RowFactor] = {}
        tracked_rows, X_tracked = test[tracked], []
        for table, part in parts.items():
            for rows, columns in table.X:
                X, y = features(encoder.matrix(columns)), table.y[rows]
                for k in np.setdiff1d(part[rows], _UNUSED).tolist():
                    inside = part[rows] == k
                    factor = RowFactor.of(X[inside], y[inside])
                    factors[k] = factors[k] + factor if k in factors else factor
                if table is test_data:
                    here = tracked_rows[(tracked_rows >= rows.start) & (tracked_rows < rows.stop)]
                    X_tracked.append(X[here - rows.start])
        tested = factors.pop(len(self.n))
        return list(accumulate(factors[k] for k in sorted(factors))), tested, np.vstack(X_tracked)

    def _encoding(self, pool: Ints, rng: np.random.Generator) -> tuple[Encoder, DrawnMap]:
        """The encoder and the feature map, both learnt from the rows of the training pool."""
        data = self.holdout.data
        in_pool = np.zeros(len(data), bool)
        in_pool[pool] = True

        def designs() -> Iterator[Floats]:
            chunks = ((columns, np.flatnonzero(in_pool[rows])) for rows, columns in data.X)
            return (columns.expand(inside) for columns, inside in chunks if inside.size)

        fills = data.X.has_missing or self.holdout.test_data.X.has_missing
        encoder = data.X.layout.learn_from(designs, standardize=self.standardize, fills=fills)

        def filled_designs() -> Iterator[Floats]:
            for design in designs():
                yield encoder.fill(design.copy()) if data.X.has_missing else design

        centre, spread = np.zeros(data.n_features), np.ones(data.n_features)
        if not self.features.selects and not self.standardize:
            scaler = data.X.layout.learn_from(filled_designs, standardize=True, fills=False)
            centre, spread = scaler.mean, cast(Floats, scaler.scale)
            spread[scaler.zeroed] = 0
        spread[encoder.zeroed] = 0
        # A map learns the pool's means and variances, and these two rows have the same.
        two_rows, map_rng = centre + np.array([spread, -spread]), rng.spawn(1)[0]
        return encoder, self.features.draw(data.n_features, self.shape[1], map_rng, two_rows)

    def _tuned_penalties(self, factor: RowFactor, d: Ints) -> Iterator[float]:
        """Ridge's penalty at each d by generalised cross-validation, which needs no single row."""
        data = Dataset.of_factors([factor], self.shape[1])
        for size in d.tolist():
            part = data.with_features(data.X[:, :size] * self.features.scale(size))
            yield tune(self.learner.fit(part, FitOptions(self.intercept)), "gcv").value.item()

    def _evaluate(
        self, learner: Learner, factor: RowFactor, tested: RowFactor, X_tracked: Floats, d: Ints
    ) -> Scores:
        """The scores at one n, on a few rows that have the same mean squared errors as all."""
        n, width = factor.count, self.shape[1]
        train, test = factor.equivalent_rows(), tested.equivalent_rows()
        n_copies = min(math.ceil(_FEWEST_ROWS / len(train)), n // len(train))
        train = np.tile(train, (n_copies, 1))
        # A penalty is weighed against a sum over rows; the other learners see only means.
        stretch = np.sqrt(n / len(train)) if learner.is_penalty else 1.0
        task = Task(
            Dataset(train[:, :width], train[:, width:]),
            Dataset(test[:, :width], test[:, width:]),
            metric=self.metric,
            intercept=self.intercept,
            norms=self.norms,
            scale=lambda size: stretch * self.features.scale(size),
        )
        sizes = np.array([len(train)])
        scores = evaluate(learner, task, sizes, d)
        if len(X_tracked):
            new = Dataset(X_tracked, np.zeros((len(X_tracked), task.train.y.shape[1])))
            task = replace(task, test=new, tracked=np.arange(len(new)), norms=False)
            scores = replace(scores, predictions=evaluate(learner, task, sizes, d).predictions)
        return scores if scores.norm is None else replace(scores, norm=scores.norm * stretch**2)


def _without_rounding(factor: RowFactor, d: int) -> RowFactor:
    """Take out of the first d columns what the rank rule calls rounding in this many rows."""
    R = factor.R.copy()
    lengths = np.sqrt(column_squares(R[:, :d]) + factor.total * factor.mean[:d] ** 2)
    if len(R):
        U, s, _ = dense_svd(R[:, :d] / np.where(lengths, lengths, 1))
        noise = U[:, s < EPS * max(factor.count, d)]
        R[:, :d] -= matmul(noise, matmul(noise.T, R[:, :d]))
    return replace(factor, R=R)
