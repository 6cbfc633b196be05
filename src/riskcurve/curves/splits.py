"""Which rows each repeat trains on, and which it tests on."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from numbers import Integral, Real
from reprlib import repr as short_repr
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._types import Floats, Ints
from riskcurve.curves.repeats import COMMON, stream
from riskcurve.tables.encoding import Rows

TEST_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Splits(ABC):
    """A way to split a table, with at least `pool` rows to train on and up to `held` to test on."""

    pool: int
    held: int

    @abstractmethod
    def draw(self, index: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
        """The training pool, in the order in which it is used, and the test rows."""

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
    """Balanced random splits: each cycle shuffles the groups, and its test sets take turns."""

    groups: Ints
    seed: int

    def seeded(self, seed: int) -> Self:
        return replace(self, seed=seed)

    @property
    def cycle(self) -> int:
        turns = round(len(self.groups) / min(self.pool, self.held))
        return min(turns, int(self.groups.max()) + 1)

    def draw(self, index: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
        cycle, turn = divmod(index, self.cycle)
        sizes = np.bincount(self.groups)
        order = stream(self.seed, COMMON, cycle).permutation(len(sizes))
        order = np.roll(order, -(turn * len(sizes) // self.cycle))
        taken = max(1, np.searchsorted(sizes[order].cumsum(), self.held, side="right"))
        tested = np.zeros(len(sizes), bool)
        tested[order[:taken]] = True
        tested = tested[self.groups]
        return rng.permutation(np.flatnonzero(~tested)), np.flatnonzero(tested)

    @property
    def test_groups(self) -> Ints:
        return self.groups

    def vary(self, n: Ints) -> bool:
        return True

    def overlap(self, n: Ints) -> tuple[Floats, Floats]:
        # With n >= held this is Nadeau and Bengio's held/pool. Their weight is far too large for
        # a smaller n, where it is mostly the training draw that makes repeats differ.
        between = _odds(np.minimum(n, self.held), len(self.groups))
        return between, 1 - between / _odds(np.array(self.held), len(self.groups))


@dataclass(frozen=True, eq=False)
class FixedTest(Splits):
    """The same `test` rows every time. The pool is the first rows, shuffled or not."""

    test: Rows
    groups: Ints
    shuffle: bool

    def draw(self, index: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
        return rng.permutation(self.pool) if self.shuffle else slice(self.pool), self.test

    @property
    def test_groups(self) -> Ints:
        groups = np.full(len(self.groups), -1)
        groups[self.test] = self.groups[self.test]
        return groups

    def vary(self, n: Ints) -> bool:
        return self.shuffle and n[0] < self.pool

    def overlap(self, n: Ints) -> tuple[Floats, Floats]:
        return self.shuffle * _odds(np.minimum(n, self.pool - n), self.pool), np.ones(len(n))


def given_test(rows: int, test_rows: int, *, shuffle: bool) -> Splits:
    """Train on a whole table, and test on the whole of another."""
    return FixedTest(rows, test_rows, slice(None), np.arange(test_rows), shuffle)


def held_out(rows: int, held: int, groups: Ints | None, *, shuffle: bool, seed: int) -> Splits:
    """Hold out `held` of a table's rows: at random, or else the last. No group is on both sides."""
    codes = np.arange(rows) if groups is None else groups
    if shuffle:
        return RandomSplits(rows - max(held, int(np.bincount(codes).max())), held, codes, seed)
    pool = rows - held
    test = pool + np.flatnonzero(~np.isin(codes[pool:], codes[:pool]))
    if not test.size:
        raise ValueError(
            f"With shuffle=False the last {held} rows are tested, but all their groups also "
            "occur in earlier rows. Sort the rows by group, or leave out groups or shuffle=False."
        )
    return FixedTest(pool, len(test), test, codes, shuffle=False)


def rows_to_hold(test: object, rows: int, largest_n: int | None) -> int:
    """Read `test` as a share or a count. If None: all that `largest_n` leaves, or else a fifth."""
    if rows < 2:
        raise ValueError("X has one row, and a split needs two. Give more, or a test set.")
    if test is None and largest_n is not None:
        return max(rows - largest_n, 1)
    test = TEST_SHARE if test is None else test
    if isinstance(test, Integral) and not isinstance(test, bool) and 0 < int(test) < rows:
        return int(test)
    if isinstance(test, Real) and 0 < float(test) < 1:
        return min(max(round(float(test) * rows), 1), rows - 1)
    raise ValueError(
        f"test must be a share between 0 and 1, a count from 1 to {rows - 1}, or a pair "
        f"(X_test, y_test), not {short_repr(test)}."
    )


def group_codes(groups: ArrayLike, rows: int) -> Ints:
    """Number the groups from 0, given a label for each row."""
    labels = np.asarray(groups, dtype=object)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"groups must have one label for each of the {rows} rows of X, "
            f"but its shape is {labels.shape}."
        )
    codes, names = pd.factorize(labels.ravel())
    if codes.min() < 0:
        raise ValueError(
            f"groups has no label at row {codes.argmin()} (counting from 0). "
            "Give the row a group, or leave it out."
        )
    if len(names) < 2:
        raise ValueError(f"groups has only the label {names[0]!r}, and a split needs two or more.")
    return codes


def _odds(part: Ints, whole: int) -> Floats:
    return part / (whole - part)
