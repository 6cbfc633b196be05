"""Which rows train and which test: the repeats of a curve, and the folds that tune a parameter.

No group is ever on both sides of a split, and rows in time order are tested on their future.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from reprlib import repr as short_repr
from typing import Any, Self, TypeAlias

import numpy as np

from riskcurve._random import COMMON, stream
from riskcurve._types import Bools, Floats, Ints, Rows
from riskcurve.tables.dataset import Dataset

Fold: TypeAlias = tuple[Ints, Ints]
"""The training rows and the held-out rows."""

N_FOLDS = 5
TEST_SHARE = 0.2


def default_folds(
    data: Dataset[Any], rng: np.random.Generator, count: int = N_FOLDS, *, stratify: bool = False
) -> list[Fold]:
    """Folds of whole groups: shuffled, or forward in time order. A single group gives none.

    With `stratify`, shuffled folds each get their share of every class.
    """
    groups = np.arange(len(data)) if data.groups is None else data.groups
    _, first_rows, codes = np.unique(groups, return_index=True, return_inverse=True)
    n_groups = len(first_rows)
    # In time order the first block has no past to train on, so one more block is needed.
    first_tested = 1 if data.ordered else 0
    n_blocks = min(first_tested + count, n_groups)
    if n_blocks < 2:
        return []
    places = np.argsort(np.argsort(first_rows)) if data.ordered else rng.permutation(n_groups)
    block = (places * n_blocks // n_groups)[codes]
    if stratify and not data.ordered:
        by_class = np.lexsort((places, _strata(codes, data.y.argmax(axis=1))))
        block = (np.argsort(by_class) % n_blocks)[codes]
    return [
        (np.flatnonzero(block < k if data.ordered else block != k), np.flatnonzero(block == k))
        for k in range(first_tested, n_blocks)
    ]


def training_order(data: Dataset[Any], train: Ints, rng: np.random.Generator) -> Ints:
    """A fold's training rows, in an order whose first n make a fair smaller training set.

    That is whole groups, or the classes in proportion, or in time order the latest rows.
    """
    if data.ordered:
        return train[::-1]
    if data.groups is None:
        return _shuffled(train, _classes(data), rng)
    return _group_by_group(train, data.groups, rng)


def renumbered(folds: Iterable[Fold], is_kept: Bools) -> list[Fold]:
    """The folds as positions among the rows that are kept, without any that has an empty side."""
    places = np.where(is_kept, is_kept.cumsum() - 1, -1)
    mapped = ((places[train], places[test]) for train, test in folds)
    return [(a[a >= 0], b[b >= 0]) for a, b in mapped if np.any(a >= 0) and np.any(b >= 0)]


@dataclass(frozen=True, eq=False)
class Splits(ABC):
    """The splits of a curve's repeats: at least `n_pool` rows to train on, up to `n_test` to test.

    `classes` holds each row's class, if there are any. Random draws are then stratified.
    """

    n_pool: int
    n_test: int
    classes: Ints | None

    @abstractmethod
    def draw(self, index: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
        """The training pool, of which a fit on n rows takes the first n, and the test rows."""

    @property
    @abstractmethod
    def test_groups(self) -> Ints:
        """For each row of the table that is tested, its group; -1 if no split tests it."""

    @abstractmethod
    def vary(self, n: Ints) -> bool:
        """Whether repeats fit different rows at any of these sizes."""

    @abstractmethod
    def overlap(self, n: Ints) -> tuple[Floats, Floats]:
        """How much of the mean's variance more repeats cannot remove, at each n.

        Returns the weights of the variance between repeats, and of the variance that comes of
        having only these rows to test on.
        """

    @property
    def cycle(self) -> int:
        """The number of repeats that use all rows equally."""
        return 1

    def seeded(self, seed: int) -> Self:
        """The same splits, with any shuffle of the table drawn from `seed`."""
        return self


@dataclass(frozen=True, eq=False)
class RandomSplits(Splits):
    """Balanced random splits: each cycle shuffles the groups, and its test sets take turns.

    With `whole_groups`, a smaller training set is fewer groups, and not fewer rows of each.
    """

    groups: Ints
    seed: int = 0
    whole_groups: bool = False

    def seeded(self, seed: int) -> Self:
        return replace(self, seed=seed)

    @property
    def cycle(self) -> int:
        turns = round(len(self.groups) / min(self.n_pool, self.n_test))
        return min(turns, int(self.groups.max()) + 1)

    def draw(self, index: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
        cycle, turn = divmod(index, self.cycle)
        sizes = np.bincount(self.groups)
        order = np.roll(self._group_order(cycle), -(turn * len(sizes) // self.cycle))
        n_tested = max(1, np.searchsorted(sizes[order].cumsum(), self.n_test, side="right"))
        is_tested_group = np.zeros(len(sizes), bool)
        is_tested_group[order[:n_tested]] = True
        is_tested = is_tested_group[self.groups]
        pool = _shuffled(np.flatnonzero(~is_tested), self.classes, rng)
        if self.whole_groups:
            pool = _group_by_group(pool, self.groups, rng)
        return pool, np.flatnonzero(is_tested)

    @property
    def test_groups(self) -> Ints:
        return self.groups

    def vary(self, n: Ints) -> bool:
        return True

    def overlap(self, n: Ints) -> tuple[Floats, Floats]:
        # With n >= n_test this is Nadeau and Bengio's n_test / n_pool. Their weight is far too
        # large for a smaller n, where it is mostly the training draw that makes repeats differ.
        between = _odds(np.minimum(n, self.n_test), len(self.groups))
        return between, 1 - between / _odds(np.array(self.n_test), len(self.groups))

    def _group_order(self, cycle: int) -> Ints:
        """A random order of the groups, in which every run has the classes in proportion."""
        rng, n_groups = stream(self.seed, COMMON, cycle), int(self.groups.max()) + 1
        order = rng.permutation(n_groups)
        if self.classes is None:
            return order
        strata = _strata(self.groups, self.classes)[order]
        rank, size = _rank_within_class(strata)
        # Systematic sampling: each class is spaced evenly from 0 to 1, from a random start.
        starts = rng.random(int(self.classes.max()) + 1)
        return order[np.argsort((rank + starts[strata]) / size)]


@dataclass(frozen=True, eq=False)
class FixedTest(Splits):
    """The same `test` rows every time. The pool is the first rows, shuffled or not."""

    test: Rows
    groups: Ints
    shuffle: bool

    def draw(self, index: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
        if not self.shuffle:
            return slice(self.n_pool), self.test
        return _shuffled(np.arange(self.n_pool), self.classes, rng), self.test

    @property
    def test_groups(self) -> Ints:
        groups = np.full(len(self.groups), -1)
        groups[self.test] = self.groups[self.test]
        return groups

    def vary(self, n: Ints) -> bool:
        return self.shuffle and n[0] < self.n_pool

    def overlap(self, n: Ints) -> tuple[Floats, Floats]:
        between = _odds(np.minimum(n, self.n_pool - n), self.n_pool)
        return between if self.shuffle else np.zeros(len(n)), np.ones(len(n))


def given_test(data: Dataset[Any], n_test: int, *, shuffle: bool) -> Splits:
    """Train on a whole table, and test on the whole of another."""
    return FixedTest(len(data), n_test, _classes(data), slice(None), np.arange(n_test), shuffle)


def held_out(data: Dataset[Any], n_test: int, *, whole_groups: bool = False) -> Splits:
    """Hold out `n_test` of a table's rows: at random or, if they are in time order, the last."""
    groups = np.arange(len(data)) if data.groups is None else data.groups
    if not data.ordered:
        n_pool = len(data) - max(n_test, int(np.bincount(groups).max()))
        return RandomSplits(n_pool, n_test, _classes(data), groups, whole_groups=whole_groups)
    n_pool = len(data) - n_test
    test = n_pool + np.flatnonzero(~np.isin(groups[n_pool:], groups[:n_pool]))
    if not test.size:
        raise ValueError(
            f"With shuffle=False the last {n_test} rows are tested, but all their groups also "
            "occur in earlier rows. Sort the rows by group, or leave out groups or shuffle=False."
        )
    return FixedTest(n_pool, len(test), None, test, groups, shuffle=False)


def rows_to_hold(test: object, n_samples: int, largest_n: int | None) -> int:
    """Read `test` as a share or a count. If None: all that `largest_n` leaves, or else a fifth."""
    if n_samples < 2:
        raise ValueError("X has one row, and a split needs two. Give more, or a test set.")
    if test is None and largest_n is not None:
        return max(n_samples - largest_n, 1)
    test = TEST_SHARE if test is None else test
    if isinstance(test, Integral) and not isinstance(test, bool) and 0 < int(test) < n_samples:
        return int(test)
    if isinstance(test, Real) and 0 < float(test) < 1:
        return min(max(round(float(test) * n_samples), 1), n_samples - 1)
    raise ValueError(
        f"test must be a share between 0 and 1, a count from 1 to {n_samples - 1}, or a pair "
        f"(X_test, y_test), not {short_repr(test)}."
    )


def _classes(data: Dataset[Any]) -> Ints | None:
    return data.y.argmax(axis=1) if data.has_classes else None


def _shuffled(rows: Ints, classes: Ints | None, rng: np.random.Generator) -> Ints:
    """A random order, in which every first n rows have the classes in proportion."""
    rows = rng.permutation(rows)
    if classes is None:
        return rows
    rank, size = _rank_within_class(classes[rows])
    # Each class's first row leads, so that even a few rows show every class.
    return rows[np.argsort(np.where(rank == 0, 0, rank + 0.5) / size, kind="stable")]


def _group_by_group(rows: Ints, groups: Ints, rng: np.random.Generator) -> Ints:
    """These rows with each group's together, and the groups in a random order."""
    places = rng.permutation(int(groups.max()) + 1)
    return rows[np.argsort(places[groups[rows]], kind="stable")]


def _strata(groups: Ints, classes: Ints) -> Ints:
    """Each group's stratum: its rarest class, which a split is the likeliest to lack.

    The strata are numbered from the rarest class to the commonest.
    """
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    strata = np.full(int(groups.max()) + 1, len(rarity) - 1)
    np.minimum.at(strata, groups, rarity[classes])
    return strata


def _rank_within_class(classes: Ints) -> tuple[Ints, Ints]:
    """For each entry, how many of its class come before it, and how many there are in all."""
    sizes, order = np.bincount(classes), np.argsort(classes, kind="stable")
    rank = np.empty(len(classes), np.intp)
    rank[order] = np.arange(len(classes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return rank, sizes[classes]


def _odds(part: Ints, whole: int) -> Floats:
    return part / (whole - part)
