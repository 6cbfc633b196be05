"""One repeat on a table that comes in chunks, from triangular factors of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import cast

import numpy as np
from scipy import linalg

from riskcurve._types import Floats, Ints
from riskcurve.curves.cells import Share, joined, score
from riskcurve.curves.experiment import Experiment
from riskcurve.curves.sample import Sample
from riskcurve.learners.filters import Filter, Ridge
from riskcurve.learners.fits import FilterPath
from riskcurve.learners.task import Scores, Task
from riskcurve.learners.tuning import least_error, penalty_grid, search_penalty, steadied
from riskcurve.learners.validation import RidgeShortcut
from riskcurve.linalg.blas import EPS, column_squares, matmul, sum_of_squares
from riskcurve.linalg.design import Design
from riskcurve.linalg.row_factor import RowFactor
from riskcurve.problems.features import DrawnMap
from riskcurve.tables.encoding import Encoder, Rows
from riskcurve.tables.tall import TallColumns

MAX_SIZES = 1000
# The rank rule allows for more rounding in more rows, so a few stand-ins are repeated.
_FEWEST_STAND_INS = 512
_UNUSED = -1


@dataclass(frozen=True, eq=False)
class StreamedExperiment(Experiment):
    """An experiment with the same splits and results, whose tables hold `TallColumns`."""

    def __post_init__(self) -> None:
        has_gcv = (
            isinstance(self.learner, Ridge) and self.groups is None and not self.tunes_in_order
        )
        if not isinstance(self.learner, Filter) or (self.learner.setting == "auto" and not has_gcv):
            raise ValueError(
                "A table read in chunks takes least squares, ridge, gradient descent or flow and "
                "PCR, and tunes only ridge on rows with no groups or order. SGD, scikit-learn "
                "regressors and other uses of 'auto' need the rows themselves: give numbers for "
                "the parameter, or measure a sample of the rows."
            )
        if len(self.n) > MAX_SIZES:
            raise ValueError(
                f"A table read in chunks takes up to {MAX_SIZES:,} values of n, not "
                f"{len(self.n):,}. List fewer, such as 25 in equal ratios."
            )

    def scores(
        self, pool: Rows, held: Rows, watch: Ints, rng: np.random.Generator, share: Share
    ) -> Scores:
        factors, tested, watched = self._factors(pool, held, watch, rng)
        sizes, d = factors[share[0]], self.d[share[1]]
        pieces = []
        for i, factor in enumerate(_cleaned(factor, self.shape[1]) for factor in sizes):
            if self.learner.setting != "auto":
                scores = self._at(self.learner, factor, tested, watched, d)
                pieces.append(((slice(i, i + 1), slice(None)), vars(scores)))
                continue
            for j, alpha in enumerate(self._penalties(factor, d)):
                scores = self._at(Ridge(alpha), factor, tested, watched, d[j : j + 1])
                fields = vars(scores) | {"chosen": np.full((1, 1, 1), alpha)}
                pieces.append(((slice(i, i + 1), slice(j, j + 1)), fields))
        return Scores(**joined((len(sizes), len(d)), pieces))

    def top_eigenvalue(self, rng: np.random.Generator) -> float:
        factors = self._factors(*self.splits.draw(0, rng), np.empty(0, np.intp), rng)[0]
        (n, d), factor = self.shape, factors[-1]
        top = sum_of_squares(factor.R[:, :d])
        top += 0 if self.intercept else n * sum_of_squares(factor.mean[:d])
        return top * self.features.scale(d) ** 2 or 1.0

    def numbers_held(self) -> tuple[int, int]:
        width, d = self.table.columns.width, self.shape[1] + len(self.table.targets.names)
        chunk = len(next(iter(_columns(self.table).chunks)))
        encoded = 6 * self.rows_per_repeat + (4 * chunk + d * self.is_scaled) * width
        return encoded, (4 * chunk + (2 * len(self.n) + 12) * min(d, self.rows_per_repeat)) * d

    def content(self) -> tuple[object, ...]:
        tables = [
            (_columns(table).layout, _columns(table).content(), table.targets)
            for table in dict.fromkeys([self.table, self.tested])
        ]
        return tables, {k: v for k, v in vars(self).items() if k not in ("table", "tested")}

    def _factors(
        self, pool: Rows, held: Rows, watch: Ints, rng: np.random.Generator
    ) -> tuple[list[RowFactor], RowFactor, Floats]:
        """The factor of the first n training rows for each n, the test rows', and watched rows."""
        pool, held = np.arange(len(self.table))[pool], np.arange(len(self.tested))[held]
        encoder, features = self._encoding(pool, rng)
        # Pile i has the rows that the i-th n adds, and the last has the test rows.
        piles = {table: np.full(len(table), _UNUSED) for table in (self.table, self.tested)}
        added = np.repeat(np.arange(len(self.n)), np.diff(self.n, prepend=0))
        piles[self.table][pool[: self.n[-1]]] = added
        piles[self.tested][held] = len(self.n)
        factors: dict[int, RowFactor] = {}
        followed, watched = held[watch], []
        for table, pile in piles.items():
            for rows, columns in _columns(table):
                X, y = features(encoder.matrix(columns)), table.targets.values[rows]
                for k in np.setdiff1d(pile[rows], _UNUSED).tolist():
                    part = RowFactor.of(X[(inside := pile[rows] == k)], y[inside])
                    factors[k] = factors[k] + part if k in factors else part
                if table is self.tested:
                    here = followed[(followed >= rows.start) & (followed < rows.stop)]
                    watched.append(X[here - rows.start])
        tested = factors.pop(len(self.n))
        return list(accumulate(factors[k] for k in sorted(factors))), tested, np.vstack(watched)

    def _encoding(self, pool: Ints, rng: np.random.Generator) -> tuple[Encoder, DrawnMap]:
        columns, in_pool = _columns(self.table), np.zeros(len(self.table), bool)
        in_pool[pool] = True

        def designs() -> Iterator[Floats]:
            parts = ((part, np.flatnonzero(in_pool[rows])) for rows, part in columns)
            return (part.expand(inside) for part, inside in parts if inside.size)

        encoder = columns.layout.learn_from(designs, standardize=self.standardize)
        spread = np.ones(columns.width)
        if self.is_scaled and not self.standardize:
            encoder_with_scale = columns.layout.learn_from(designs, standardize=True)
            spread = cast(Floats, encoder_with_scale.scale)
            spread[encoder_with_scale.zeroed] = 0
        spread[encoder.zeroed] = 0
        # A map learns only the variances of the pool, and these two rows have the same.
        twins = np.array([spread, -spread])
        return encoder, self.features.draw(columns.width, self.shape[1], rng.spawn(1)[0], twins)

    def _penalties(self, factor: RowFactor, d: Ints) -> Iterator[float]:
        """Ridge's penalty at each d by generalised cross-validation, which needs no single row."""
        rows = factor.equivalent_rows()
        y, weights = rows[:, self.shape[1] :], np.full(len(rows), factor.count / len(rows))
        for size in d.tolist():
            X = rows[:, :size] * self.features.scale(size)
            design = Design.of(X, self.intercept, weights, factor.count)
            path = FilterPath(self.learner, design, y)
            if factor.count == 1:
                yield penalty_grid(path.svd)[-1].item()
                continue
            curve = search_penalty(RidgeShortcut(path.svd, y, generalized=True), path.svd)
            yield steadied(least_error(curve), curve, path).values.item()

    def _at(
        self, learner: Filter, factor: RowFactor, tested: RowFactor, watched: Floats, d: Ints
    ) -> Scores:
        """The scores at one n. The stand-ins have the same mean squared errors as the rows."""
        n, width = factor.count, self.shape[1]
        train, test = factor.equivalent_rows(), tested.equivalent_rows()
        train = np.tile(train, (min(-(-_FEWEST_STAND_INS // len(train)), n // len(train)), 1))
        # Ridge weighs its penalty against a sum over rows; the others see only means.
        weight = np.sqrt(n / len(train)) if isinstance(learner, Ridge) else 1.0
        task = Task(
            train[:, :width], train[:, width:], test[:, :width], test[:, width:],
            intercept=self.intercept, norms=self.norms,
            scale=lambda size: weight * self.features.scale(size),
        )  # fmt: skip
        rows = np.array([len(train)])
        scores = score(learner, task, rows, d, key=0)
        if len(watched):
            y = np.zeros((len(watched), task.y.shape[1]))
            task = replace(task, X_test=watched, y_test=y, watch=np.arange(len(y)), norms=False)
            scores = replace(scores, predictions=score(learner, task, rows, d, 0).predictions)
        return scores if scores.norm is None else replace(scores, norm=scores.norm * weight**2)


def _columns(table: Sample) -> TallColumns:
    assert isinstance(table.columns, TallColumns)
    return table.columns


def _cleaned(factor: RowFactor, d: int) -> RowFactor:
    """Take out of the first d columns what the rank rule calls rounding in this many rows."""
    R = factor.R.copy()
    lengths = np.sqrt(column_squares(R[:, :d]) + factor.total * factor.mean[:d] ** 2)
    if len(R):
        U, s, _ = linalg.svd(R[:, :d] / np.where(lengths, lengths, 1), full_matrices=False)
        noise = U[:, s < EPS * max(factor.count, d)]
        R[:, :d] -= matmul(noise, matmul(noise.T, R[:, :d]))
    return replace(factor, R=R)
