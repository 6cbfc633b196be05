"""Held-out errors of a learner at many values of its parameter."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.fits import Path
from riskcurve.linalg.design import Design, chunks
from riskcurve.linalg.leave_one_out import RidgeLeaveOneOut
from riskcurve.linalg.svd import Svd

Split: TypeAlias = tuple[Ints, Ints]
Blocks: TypeAlias = Iterator[tuple[Ints | slice, slice, Floats]]
FOLDS = 5


@dataclass(frozen=True)
class Validation:
    """Held-out mean squared errors and their standard errors.

    Each field has a row for each value of the parameter. It has one column if the targets are
    pooled, and else one for each, though `values` may be common to all.
    """

    values: Floats
    error: Floats
    stderr: Floats

    def joined(self, other: "Validation") -> "Validation":
        """Both curves as one, in rising order of the values."""
        table = np.concatenate([self._table(), other._table()], axis=1)
        order = table[0].argsort(axis=0, kind="stable")
        return Validation(*table[:, order, np.arange(order.shape[1])])

    def at(self, rows: Ints) -> "Validation":
        """One point of the curve, at a row for each column."""
        return Validation(*self._table()[:, None, rows, np.arange(len(rows))])

    def _table(self) -> Floats:
        table = np.empty((3, *self.error.shape))
        table[0], table[1], table[2] = self.values, self.error, self.stderr
        return table


class Validator(ABC):
    """A way to get residuals on rows that a fit has not seen."""

    def __init__(self, y: Floats, weights: Floats | None) -> None:
        self.y = y
        self.weights = np.ones(len(y)) if weights is None else weights
        self._held_out: tuple[bytes, Floats] | None = None
        self._sizes = np.maximum(y.max(axis=0), -y.min(axis=0))
        if (size := self._sizes.max()) > 1e150 or 0 < size < 1e-150:
            raise ValueError(
                f"y is of size {size:.1g}, so its errors cannot be squared: rescale it to between "
                "1e-150 and 1e150."
            )

    @abstractmethod
    def residuals(self, values: Floats) -> Blocks:
        """Blocks of rows, of fits, and of their residuals by row, fit and target."""

    @abstractmethod
    def units(self, losses: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """A block's losses and weights, by the units whose scatter gives the standard error."""

    def validate(self, values: Floats, *, pooled: bool = True) -> Validation:
        """The curve over `values`, which has one column or a column for each target."""
        targets = self.y.shape[1]
        shape = (len(values), 1 if pooled else targets)
        first, second = np.zeros(shape), np.zeros(shape)
        total, total_square = np.zeros((2, len(values), 1))
        # The scatter is a fourth power, so very large or small targets get a unit of their own.
        sizes = self._sizes.max(keepdims=True) if pooled else self._sizes
        unit = np.where((sizes > 1e50) | ((sizes < 1e-50) & (sizes > 1e-150)), sizes**2, 1.0)
        blocks = self._remembered(values) if len(values) == 1 else self.residuals(values)
        for rows, fits, residuals in blocks:
            if pooled and targets > 1:
                losses = np.einsum("rfk,rfk->rf", residuals, residuals)[:, :, None] / targets
            else:
                losses = np.square(residuals, out=residuals)
            losses, weights = self.units(losses, self.weights[rows])
            if np.any(unit != 1):
                losses /= unit
            first[fits] += np.einsum("r,rfk->fk", weights, losses)
            second[fits] += np.einsum("r,rfk->fk", weights, np.square(losses, out=losses))
            total[fits] += weights.sum()
            total_square[fits] += np.square(weights).sum()
        error = first / total
        scatter = np.maximum(second / total - np.square(error), 0)
        freedom = total**2 / total_square - 1
        stderr = np.sqrt(scatter / np.where(freedom > 1e-9, freedom, np.nan))
        return Validation(values, error * unit, stderr * unit)

    def predictions(self, values: Floats) -> Floats:
        """Each row's held-out prediction by one fit: a mean if it has several, NaN if none."""
        if self._held_out is None or self._held_out[0] != values.tobytes():
            deque(self._remembered(values), maxlen=0)
        assert self._held_out is not None
        return self._held_out[1]

    def _remembered(self, values: Floats) -> Blocks:
        """The residuals of one fit, whose predictions are kept: a search often ends on this fit."""
        sums, counts = np.zeros(self.y.shape), np.zeros((len(self.y), 1))
        for rows, fits, residuals in self.residuals(values):
            sums[rows] += residuals[:, 0]
            counts[rows] += 1
            yield rows, fits, residuals
        self._held_out = values.tobytes(), self.y - sums / np.where(counts > 0, counts, np.nan)


class RidgeShortcut(Validator):
    """Exact leave-one-out, or GCV. Both hold for a fixed quadratic penalty alone."""

    def __init__(self, svd: Svd, y: Floats, *, generalized: bool = False) -> None:
        super().__init__(y, svd.design.centering.weights)
        self.shortcut = RidgeLeaveOneOut(svd, y, generalized=generalized)

    def residuals(self, values: Floats) -> Blocks:
        return self.shortcut.residuals(values)

    def units(self, losses: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return losses, weights


class Folds(Validator):
    """Refits on the training rows of each split, at one decomposition each."""

    def __init__(
        self, path: Path, X: Any, y: Floats, splits: Iterable[Split], weights: Floats | None = None
    ) -> None:
        super().__init__(y, weights)
        whole = path.svd.design.centering
        svd, self.folds = path.svd, []
        if 0 < len(svd.s) == whole.n_reduced < X.shape[1] / 1.5 and svd.s[-1] > 1e-3 * svd.s[0]:
            # Wide rows keep their inner products, and so every fit, in the basis of their modes.
            X = np.multiply(svd.U, svd.s / whole.roots[:, None], order="C")
        for train, test in splits:
            shares = None if weights is None else weights[train]
            design = Design.of(X[train], whole.intercept, shares, whole.n_represented)
            self.folds.append((test, path.on_part(design, y[train]).predictor(X[test], fits=100)))

    def residuals(self, values: Floats) -> Blocks:
        for test, predict in self.folds:
            for fits in chunks(len(values), self.y[test].size, cells=2**21, least=32):
                yield test, fits, (self.y[test] - predict(values[fits])).swapaxes(0, 1)

    def units(self, losses: Floats, weights: Floats) -> tuple[Floats, Floats]:
        total = weights.sum(keepdims=True)
        return np.einsum("r,rfk->fk", weights, losses)[None] / total, total


def default_splits(
    n: int, groups: Ints | None, ordered: bool, rng: np.random.Generator, folds: int = FOLDS
) -> list[Split]:
    """Folds that keep groups whole; for rows in time order, each is tested on its own future."""
    _, first, codes = np.unique(np.arange(n) if groups is None else groups, True, True)
    count = min(folds + ordered, len(first))
    if count < 2:
        return []
    places = np.argsort(np.argsort(first)) if ordered else rng.permutation(len(first))
    fold = (places * count // len(first))[codes]
    return [
        (np.flatnonzero(fold < k if ordered else fold != k), np.flatnonzero(fold == k))
        for k in range(ordered, count)
    ]
