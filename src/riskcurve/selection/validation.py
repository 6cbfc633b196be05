"""Held-out errors of a learner at many values of its parameter."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import Blocks, FitOptions, FittedPath, Learner
from riskcurve.linalg.design import chunks
from riskcurve.selection.metrics import MSE, tuning_loss
from riskcurve.selection.splits import Fold
from riskcurve.tables.dataset import Dataset


@dataclass(frozen=True)
class ValidationCurve:
    """Held-out errors and their standard errors.

    Each field has a row for each value of the parameter. It has one column if the targets are
    pooled, and else one for each, though `values` may be common to all.
    """

    values: Floats
    error: Floats
    stderr: Floats

    def __getitem__(self, rows: slice) -> "ValidationCurve":
        return ValidationCurve(self.values[rows], self.error[rows], self.stderr[rows])

    def joined(self, other: "ValidationCurve") -> "ValidationCurve":
        """Both curves as one, in rising order of the values."""
        table = np.concatenate([self._table(), other._table()], axis=1)
        order = table[0].argsort(axis=0, kind="stable")
        return ValidationCurve(*table[:, order, np.arange(order.shape[1])])

    def at(self, rows: Ints) -> "ValidationCurve":
        """One point of the curve, at a row for each column."""
        columns = np.arange(len(rows))
        values = self.values[rows, columns if self.values.shape[1] > 1 else 0]
        point = values, self.error[rows, columns], self.stderr[rows, columns]
        return ValidationCurve(*(field[None] for field in point))

    def _table(self) -> Floats:
        table = np.empty((3, *self.error.shape))
        table[0], table[1], table[2] = self.values, self.error, self.stderr
        return table


class LossSums:
    """Running sums of the losses of independent units, by fit and by target or for all targets."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._sums, self._squares = np.zeros((2, *shape))
        self._weight, self._square_weight = np.zeros((2, shape[0], 1))

    def add(self, fits: slice, losses: Floats, weights: Floats) -> None:
        """Add losses by unit, fit and target, and overwrite them."""
        self._sums[fits] += np.einsum("r,rfk->fk", weights, losses)
        self._squares[fits] += np.einsum("r,rfk->fk", weights, np.square(losses, out=losses))
        self._weight[fits] += weights.sum()
        self._square_weight[fits] += np.square(weights).sum()

    def add_means(self, of_losses: Floats, of_squares: Floats, weights: Floats) -> None:
        """Add units of which only the weighted means over them are known, for all the fits."""
        self._sums += weights.sum() * of_losses
        self._squares += weights.sum() * of_squares
        self._weight += weights.sum()
        self._square_weight += np.square(weights).sum()

    def curve(self, values: Floats, unit: Floats) -> ValidationCurve:
        """The mean losses and their standard errors, given the unit that the losses were in."""
        error = self._sums / self._weight
        variance = np.maximum(self._squares / self._weight - np.square(error), 0)
        freedom = self._weight**2 / self._square_weight - 1  # Kish's effective count, less one
        stderr = np.sqrt(variance / np.where(freedom > 1e-9, freedom, np.nan))
        return ValidationCurve(values, error * unit, stderr * unit)


class Validator(ABC):
    """A way to get a path's mean loss, and its predictions, on rows that it has not seen."""

    def __init__(self, path: FittedPath) -> None:
        self.y, self.loss, weights = path.data.y, tuning_loss(path.learner), path.data.weights
        self.weights = np.ones(len(self.y)) if weights is None else weights
        self._sizes = np.maximum(self.y.max(axis=0), -self.y.min(axis=0))
        if (size := self._sizes.max()) > 1e150 or 0 < size < 1e-150:
            raise ValueError(
                f"y is of size {size:.1g}, so its errors cannot be squared: rescale it to between "
                "1e-150 and 1e150."
            )

    @abstractmethod
    def validate(self, values: Floats, *, per_target: bool = False) -> ValidationCurve:
        """The curve over `values`, which has one column or a column for each target."""

    @abstractmethod
    def predictions(self, values: Floats) -> Floats:
        """Each row's held-out prediction by one fit: a mean if it has several, NaN if none."""


class ResidualValidator(Validator):
    """A validator that needs only the held-out residuals, which come a block at a time."""

    _last_predictions: tuple[bytes, Floats] | None = None

    @abstractmethod
    def residuals(self, values: Floats) -> Blocks:
        """The held-out residuals, a block at a time so that they need little memory."""

    def independent_units(self, losses: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """A block's losses and weights, by the units whose scatter gives the standard error."""
        return losses, weights

    def validate(self, values: Floats, *, per_target: bool = False) -> ValidationCurve:
        sums = LossSums((len(values), self.y.shape[1] if per_target else 1))
        # A squared loss is a fourth power, so very large or small targets get a unit of their own.
        sizes = self._sizes if per_target else self._sizes.max(keepdims=True)
        is_extreme = (sizes > 1e50) | ((sizes < 1e-50) & (sizes > 1e-150))
        unit = np.where(is_extreme, sizes**2, 1.0)
        blocks = self._remembered(values) if len(values) == 1 else self.residuals(values)
        for rows, fits, residuals in blocks:
            # Targets are pooled along the last axis, so each gets such an axis to itself.
            axes = (..., None) if per_target else (..., None, slice(None))
            losses = self.loss.losses_of_residuals(self.y[rows, None][axes], residuals[axes])
            losses, weights = self.independent_units(losses, self.weights[rows])
            sums.add(fits, losses / unit if is_extreme.any() else losses, weights)
        return sums.curve(values, unit)

    def row_losses(self, value: float) -> Floats:
        """Each row's held-out loss at one value, for folds that hold each row out once."""
        losses = np.empty(len(self.y))
        for rows, _, residuals in self.residuals(np.array([[value]])):
            losses[rows] = self.loss.losses_of_residuals(self.y[rows], residuals[:, 0])
        return losses

    def predictions(self, values: Floats) -> Floats:
        if self._last_predictions is None or self._last_predictions[0] != values.tobytes():
            for _ in self._remembered(values):  # going through the blocks keeps the predictions
                pass
        assert self._last_predictions is not None
        return self._last_predictions[1]

    def _remembered(self, values: Floats) -> Blocks:
        """The residuals of one fit, whose predictions are kept: a search often ends on this fit."""
        sums, counts = np.zeros(self.y.shape), np.zeros((len(self.y), 1))
        for rows, fits, residuals in self.residuals(values):
            sums[rows] += residuals[:, 0]
            counts[rows] += 1
            yield rows, fits, residuals
        predictions = self.y - sums / np.where(counts > 0, counts, np.nan)
        self._last_predictions = values.tobytes(), predictions


class LeaveOneOutValidator(ResidualValidator):
    """Leave-one-out, or if `generalized` GCV, from a learner's own shortcut."""

    def __init__(self, path: FittedPath, *, generalized: bool) -> None:
        super().__init__(path)
        self._shortcut = path.leave_one_out(generalized=generalized)

    def residuals(self, values: Floats) -> Blocks:
        return self._shortcut.residuals(values)


class FoldValidator(ResidualValidator):
    """Refits on the training rows of each fold. The standard error is that over folds."""

    def __init__(self, path: FittedPath, folds: Iterable[Fold]) -> None:
        super().__init__(path)
        data = path.compact_data()
        self._folds = [(test, path.fold_predictor(data, train, test)) for train, test in folds]

    def residuals(self, values: Floats) -> Blocks:
        for test, predict in self._folds:
            for fits in chunks(len(values), self.y[test].size, cells=2**21, least=32):
                yield test, fits, (self.y[test] - predict(values[fits])).swapaxes(0, 1)

    def independent_units(self, losses: Floats, weights: Floats) -> tuple[Floats, Floats]:
        total = weights.sum(keepdims=True)
        return np.einsum("r,rfk->fk", weights, losses)[None] / total, total


def cross_validated_losses(
    learner: Learner, data: Dataset[Any], folds: Iterable[Fold], options: FitOptions
) -> Floats:
    """Each row's squared error when its fold is held out, for a learner with one fixed value."""
    losses, value = np.empty(len(data)), learner.values[:, None]
    for train, test in folds:
        predictions = learner.solve(data.take(train), options).predictor(data.X[test])(value)
        losses[test] = MSE.losses(data.y[test], predictions[0])
    return losses
