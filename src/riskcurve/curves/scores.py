"""What is to be scored in one repeat, and its scores as they are filled in."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from riskcurve._types import Arrays, Floats, Ints
from riskcurve.linalg.paths import Fits, compress_rows
from riskcurve.runner.summary import Summary
from riskcurve.selection.metrics import ERROR_RATE, MSE, Metric, SquaredErrorMetric
from riskcurve.tables.dataset import Dataset

Place: TypeAlias = tuple[int | slice | Ints, int | slice, int | slice]
"""Indices into the grid of n, d and the learner's parameter. One of them picks several fits."""


@dataclass(frozen=True)
class Task:
    """A training set and a test set, of which each fit uses the first n rows and first d features.

    Attributes
    ----------
    intercept
        Whether an unpenalised intercept is fitted.
    scale
        The factor on the first d features, for feature maps that shrink as they widen.
    tracked
        The test rows whose predictions are kept, in rising order.
    noise_gains
        Whether to report what noise of unit variance in the targets would add to each error.
    norms
        Whether to report the coefficients' squared length.
    ranks
        Whether to report the rank of a linear model's design.
    step_size
        The default step of a gradient method at (n, d). If None, each design sets its own.
    n_merged
        How many more features there are than columns, where wide features have been merged.
    """

    train: Dataset[Any]
    test: Dataset[Any]
    metric: Metric = MSE
    intercept: bool = False
    scale: Callable[[int], float] | None = None
    tracked: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    noise_gains: bool = False
    norms: bool = False
    ranks: bool = True
    step_size: Callable[[int, int], float] | None = None
    n_merged: int = 0

    @property
    def is_squared(self) -> bool:
        """Whether the metric follows from the mean squared error."""
        return isinstance(self.metric, SquaredErrorMetric)

    @property
    def has_error_rate(self) -> bool:
        """Whether class labels are scored by squared error, which is hard to read on its own."""
        return self.train.has_classes and self.is_squared

    def scale_at(self, d: int) -> float:
        """The factor on the first `d` columns."""
        return self.scale(int(d) + self.n_merged) if self.scale else 1.0


@dataclass(frozen=True)
class Scores:
    """The scores of every fit. The first three axes are n, d and the learner's parameter.

    Attributes
    ----------
    test, train
        In the task's metric. A last axis is for the targets, or has one entry for them all.
    predictions
        For the tracked test rows, with two last axes for rows and targets.
    rank
        The rank of the design, centred if there is an intercept; axes n and d only. None unless
        the model is linear.
    test_gain, train_gain
        What unit noise adds to the mean squared errors on average. None unless asked for.
    error_rate
        The share of test rows given the wrong class, if the task `has_error_rate`.
    chosen
        The parameter that ``"auto"`` chose; None for other learners.
    norm
        The coefficients' squared length, averaged over targets. None unless asked for.
    """

    test: Floats
    train: Floats
    predictions: Floats
    rank: Ints | None = None
    test_gain: Floats | None = None
    train_gain: Floats | None = None
    error_rate: Floats | None = None
    chosen: Floats | None = None
    norm: Floats | None = None

    def in_metric(self, task: Task, n: Ints) -> "Scores":
        """Turn mean squared errors into the task's metric, if that is a function of them."""
        metric, weights = task.metric, task.train.weights
        if metric == MSE or not isinstance(metric, SquaredErrorMetric):
            return self
        train = [
            metric.from_mse(mse, task.train.y[:size], None if weights is None else weights[:size])
            for size, mse in zip(n, self.train, strict=True)
        ]
        test = metric.from_mse(self.test, task.test.y, task.test.weights)
        return replace(self, test=test, train=np.array(train))

    def fields(self) -> Arrays:
        """The fields that are not None, with `test` and `train` averaged over the targets."""
        known = {name: values for name, values in vars(self).items() if values is not None}
        return known | {"test": self.test.mean(axis=-1), "train": self.train.mean(axis=-1)}


def rank_and_choice(summary: Summary) -> Arrays:
    """The median `rank` and `chosen` over the repeats, of those two that they have."""
    medians: Arrays = {}
    if "rank" in summary.draws:
        medians["rank"] = summary.lower_median("rank").astype(np.int64)
    if "chosen" in summary.draws:
        medians["chosen"] = summary.lower_median("chosen")
    return medians


class Scoreboard:
    """Takes in fits as they arrive. Squared metrics are held as mean squared errors.

    `X` is the rows that a linear fit must predict. For a squared metric they are the test rows, or
    if `compress` a few rows that give the same errors. For another metric the training rows follow
    the test rows, since a sum of squared residuals then says nothing of the training score.
    """

    def __init__(
        self, task: Task, grid: tuple[int, int, int], *, linear: bool, tuned: bool, compress: bool
    ) -> None:
        self.task, self.X, self._tracked = task, task.test.X, task.tracked
        self._y_test, self._test_weights = task.test.y, task.test.weights
        if compress:
            X, self._y_test = compress_rows(task.test.X, task.test.y, task.test.weights)
            self.X, self._test_weights = np.vstack([X, task.test.X[task.tracked]]), None
            self._tracked = np.arange(len(X), len(self.X))
        elif linear and not task.is_squared:
            self.X = np.vstack([task.test.X, task.train.X])
        self._y_test = np.asfortranarray(self._y_test)  # as the predictions are
        weights, n_targets = task.train.weights, task.train.y.shape[1]
        self._total_weights = None if weights is None else weights.cumsum()
        self.is_filled = np.zeros(grid, bool)
        self.scores = Scores(
            test=np.empty((*grid, n_targets if task.is_squared else 1)),
            train=np.empty((*grid, n_targets if task.is_squared else 1)),
            predictions=np.empty((*grid, n_targets, len(task.tracked))).swapaxes(3, 4),
            rank=np.empty(grid[:2], np.intp) if linear and task.ranks else None,
            test_gain=np.empty(grid) if task.noise_gains else None,
            train_gain=np.empty(grid) if task.noise_gains else None,
            error_rate=np.empty(grid) if task.has_error_rate else None,
            chosen=np.empty(grid) if tuned else None,
            norm=np.empty(grid) if task.norms else None,
        )

    def rows_to_predict(self, n: int) -> Floats:
        """The part of `X` that a linear fit on `n` rows needs."""
        return self.X if self.task.is_squared else self.X[: len(self._y_test) + n]

    def record_linear(self, place: Place, n: int | Ints, fits: Fits) -> None:
        """Score linear fits on `n` rows each, overwriting their predictions of `X`."""
        scores, n_test = self.scores, len(self._y_test)
        if scores.rank is not None:
            scores.rank[place[:2]] = fits.rank[0] if isinstance(place[2], slice) else fits.rank
        if scores.test_gain is not None and scores.train_gain is not None:
            assert fits.test_gain is not None
            assert fits.train_gain is not None
            scores.test_gain[place] = fits.test_gain / n_test
            scores.train_gain[place] = fits.train_gain / n
        if self.task.is_squared:
            total = n if self._total_weights is None else self._total_weights[n - 1]
            scores.train[place] = (fits.residual.T / total).T
        else:
            self.record_train(place, n, fits.predictions[:, n_test:])
        self.record_test(place, fits.predictions, norm=fits.norm)

    def record_train(self, place: Place, n: int | Ints, predictions: Floats) -> None:
        """Score the predictions of fits for their first `n` training rows."""
        train, scores = self.task.train, []
        for size, guess in zip(np.broadcast_to(n, len(predictions)), predictions, strict=True):
            y, weights = train.y[:size], None if train.weights is None else train.weights[:size]
            if self.task.is_squared:
                scores.append(np.average(np.square(guess[:size] - y), axis=0, weights=weights))
            else:
                scores.append(self.task.metric.score(y, guess[:size], weights)[None])
        self.scores.train[place] = scores

    def record_test(
        self,
        place: Place,
        predictions: Floats,
        *,
        labels: Floats | None = None,
        norm: Floats | None = None,
    ) -> None:
        """Score and overwrite predictions for the test rows. A classifier gives `labels` too."""
        scores, y, weights = self.scores, self._y_test, self._test_weights
        self.is_filled[place] = True
        tracks_all = len(self._tracked) == predictions.shape[1]
        scores.predictions[place] = predictions if tracks_all else predictions[:, self._tracked]
        predictions = predictions[:, : len(y)]
        if scores.norm is not None and norm is not None:
            scores.norm[place] = norm / y.shape[1]
        if scores.error_rate is not None:
            labels = predictions if labels is None else labels
            scores.error_rate[place] = ERROR_RATE.score(y, labels, weights)
        if not self.task.is_squared:
            scores.test[place] = self.task.metric.score(y, predictions, weights)[:, None]
            return
        predictions -= y
        if weights is not None:
            predictions *= np.sqrt(weights / weights.mean())[:, None]
        scores.test[place] = np.vecdot(predictions.mT, predictions.mT) / len(y)
