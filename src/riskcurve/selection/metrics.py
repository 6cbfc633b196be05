"""`Metric`: score predictions, with a standard error, and know which way is better.

Throughout, `y` has a row for each sample and a column for each target or, one-hot, for each class.
`predictions` has any number of leading axes, such as one over fits, before those two.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import Learner, Response
from riskcurve.tables.dataset import Dataset

_JACKKNIFE_BLOCKS = 30
_EPS = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Metric(ABC):
    """A way to score predictions. A new one needs a `name` and `score`.

    Where a score is undefined, such as an AUC on rows of one class, it is NaN.
    """

    name: ClassVar[str]
    higher_is_better: ClassVar[bool] = False
    response: ClassVar[Response] = "values"
    """What it wants of a classifier. Anything but ``"values"`` needs class labels."""

    @abstractmethod
    def score(self, y: Floats, predictions: Floats, weights: Floats | None = None) -> Floats:
        """The score of each fit, in the shape of the leading axes of `predictions`."""

    @property
    def label(self) -> str:
        """What a summary or an axis calls it."""
        return self.name.replace("_", " ")

    @property
    def needs_classes(self) -> bool:
        """Whether the target must be class labels."""
        return self.response != "values"

    @property
    def perfect(self) -> float:
        """The score of predictions that equal the truth."""
        return 1.0 if self.higher_is_better else 0.0

    @property
    def notes(self) -> list[str]:
        """What a reader must know to interpret the score."""
        return []

    @property
    def prefers_classes(self) -> bool:
        """Whether numbers that could be class labels should be taken as such."""
        return self.needs_classes

    def for_data(self, data: Dataset[Any]) -> Metric:
        """The metric with whatever it needs to know of this table's target."""
        return self

    def standard_error(
        self,
        y: Floats,
        predictions: Floats,
        weights: Floats | None = None,
        groups: Ints | None = None,
        variances: Floats | float = 0.0,
    ) -> Floats:
        """How much the score would vary over other rows, drawn a whole group at a time.

        By default this is the jackknife over up to 30 blocks of groups. If `predictions` are means
        over several fits, `variances` may give each row's variance about them.
        """
        units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        n_blocks = min(int(units.max()) + 1, _JACKKNIFE_BLOCKS)
        # Units go to the blocks in turn, sorted by class, so every block has its share of each.
        first_rows = np.unique(units, return_index=True)[1]
        by_class = np.argsort(y[first_rows].argmax(axis=1), kind="stable")
        blocks = (np.argsort(by_class) % n_blocks)[units]
        scores = np.array(
            [
                self.score(y[kept], predictions[..., kept, :], _some(weights, kept))
                for kept in (np.flatnonzero(blocks != block) for block in range(n_blocks))
            ]
        )
        # The jackknife's pseudo-values are spread n_blocks - 1 times as widely as these scores.
        return standard_error_of_mean(scores) * (n_blocks - 1)


class MeanLoss(Metric):
    """A metric that is the mean of a loss on each row. A new one needs a `name` and `losses`."""

    @abstractmethod
    def losses(self, y: Floats, predictions: Floats) -> Floats:
        """Each row's loss, along a last axis."""

    def losses_of_residuals(self, y: Floats, residuals: Floats) -> Floats:
        """The same from `y` less the predictions, as validation has them. It may overwrite them."""
        return self.losses(y, y - residuals)

    def deviance_per_log(self, errors: Floats) -> Floats | float:
        """What a row adds to a chi-square, for each unit by which the log of these errors falls."""
        return 1.0

    def score(self, y: Floats, predictions: Floats, weights: Floats | None = None) -> Floats:
        return np.average(self.losses(y, predictions), axis=-1, weights=weights)

    def standard_error(
        self,
        y: Floats,
        predictions: Floats,
        weights: Floats | None = None,
        groups: Ints | None = None,
        variances: Floats | float = 0.0,
    ) -> Floats:
        losses = np.moveaxis(self.losses(y, predictions), -1, 0)
        return standard_error_of_mean(losses, groups, weights)


class SquaredErrorMetric(Metric):
    """A function of each target's mean squared error, averaged over the targets.

    Linear learners get such a metric without predicting every row at every size.
    """

    @abstractmethod
    def from_mse(self, mse: Floats, y: Floats, weights: Floats | None) -> Floats:
        """Each target's score, given its mean squared error on `y` along a last axis."""

    def score(self, y: Floats, predictions: Floats, weights: Floats | None = None) -> Floats:
        mse = np.average(np.square(predictions - y), axis=-2, weights=weights)
        return self.from_mse(mse, y, weights).mean(axis=-1)


class MeanSquaredError(MeanLoss, SquaredErrorMetric):
    """The mean squared error. On a classifier's probabilities it is the Brier score per class."""

    name = "mse"
    label = "error"

    def from_mse(self, mse: Floats, y: Floats, weights: Floats | None) -> Floats:
        return mse

    def losses(self, y: Floats, predictions: Floats) -> Floats:
        return self.losses_of_residuals(y, y - predictions)

    def losses_of_residuals(self, y: Floats, residuals: Floats) -> Floats:
        if residuals.shape[-1] == 1:
            return np.square(residuals, out=residuals)[..., 0]
        return np.einsum("...k,...k->...", residuals, residuals) / residuals.shape[-1]

    def standard_error(
        self,
        y: Floats,
        predictions: Floats,
        weights: Floats | None = None,
        groups: Ints | None = None,
        variances: Floats | float = 0.0,
    ) -> Floats:
        # A row's mean loss over several fits is that of their mean, plus their variance.
        losses = self.losses(y, predictions) + variances
        return standard_error_of_mean(np.moveaxis(losses, -1, 0), groups, weights)


class RootMeanSquaredError(SquaredErrorMetric):
    """The root of the mean squared error, in the target's units."""

    name = "rmse"
    label = "RMSE"

    def from_mse(self, mse: Floats, y: Floats, weights: Floats | None) -> Floats:
        return np.sqrt(mse)


class RSquared(SquaredErrorMetric):
    """One less the mean squared error over the variance of the rows that are scored."""

    name = "r2"
    label = "R^2"
    higher_is_better = True

    def from_mse(self, mse: Floats, y: Floats, weights: Floats | None) -> Floats:
        variance = np.average(np.square(_centred(y, weights)), axis=0, weights=weights)
        return 1 - mse / np.where(variance > 0, variance, np.nan)


class MeanAbsoluteError(MeanLoss):
    """The mean absolute error."""

    name = "mae"
    label = "absolute error"

    def losses(self, y: Floats, predictions: Floats) -> Floats:
        return np.abs(predictions - y).mean(axis=-1)


class Correlation(Metric):
    """Pearson's correlation of predictions and targets. A constant prediction scores 0."""

    name = "correlation"
    higher_is_better = True

    def score(self, y: Floats, predictions: Floats, weights: Floats | None = None) -> Floats:
        truth, predicted = _centred(y, weights), _centred(predictions, weights)
        covariance, of_truth, of_predicted = (
            np.average(product, axis=-2, weights=weights)
            for product in (truth * predicted, truth**2, predicted**2)
        )
        truth_scale = np.sqrt(np.where(of_truth > 0, of_truth, np.nan))
        predicted_scale = np.sqrt(np.where(of_predicted > 0, of_predicted, np.inf))
        return (covariance / predicted_scale / truth_scale).mean(axis=-1)


class LogLoss(MeanLoss):
    """Minus the log of the true class's probability, kept above 2e-16 as in scikit-learn."""

    name = "log_loss"
    response = "probabilities"

    def losses(self, y: Floats, predictions: Floats) -> Floats:
        return -np.log(np.clip(np.vecdot(predictions, y), _EPS, 1 - _EPS))

    def deviance_per_log(self, errors: Floats) -> Floats:
        return 2 * errors


class ErrorRate(MeanLoss):
    """The share of rows that are given the wrong class."""

    name = "error_rate"
    response = "labels"

    def losses(self, y: Floats, predictions: Floats) -> Floats:
        return 1 - y[np.arange(len(y)), predictions.argmax(axis=-1)]


class RankingMetric(Metric):
    """A score of how well one class is ranked above the rest, averaged over the classes present."""

    higher_is_better = True
    response = "scores"

    @abstractmethod
    def of_ranking(self, positives: Floats, negatives: Floats) -> float:
        """The score, given the weight of the class and of the rest at each score, highest first."""

    def scored_classes(self, n_classes: int) -> list[int]:
        """The classes to average over."""
        return [1] if n_classes == 2 else list(range(n_classes))

    def score(self, y: Floats, predictions: Floats, weights: Floats | None = None) -> Floats:
        weights = np.ones(len(y)) if weights is None else weights
        classes = [k for k in self.scored_classes(y.shape[1]) if 0 < y[:, k].sum() < len(y)]
        if not classes:
            return np.full(predictions.shape[:-2], np.nan)
        scores = np.zeros(predictions.shape[:-2])
        for k in classes:
            positives, negatives = weights * y[:, k], weights * (1 - y[:, k])
            for fit in np.ndindex(scores.shape):
                values = predictions[fit][:, k]
                order = np.argsort(-values)
                starts = np.flatnonzero(np.diff(values[order], prepend=np.inf))
                at_each = (np.add.reduceat(part[order], starts) for part in (positives, negatives))
                scores[fit] += self.of_ranking(*at_each)
        return scores / len(classes)


class AreaUnderRoc(RankingMetric):
    """The chance that a row of the class scores above a row of the rest, a tie counting half."""

    name = "auc"
    label = "AUC"

    def of_ranking(self, positives: Floats, negatives: Floats) -> float:
        positives_above = positives.cumsum() - positives / 2
        return float(negatives @ positives_above / (positives.sum() * negatives.sum()))


@dataclass(frozen=True)
class AveragePrecision(RankingMetric):
    """The precision at each row of the class, averaged over those rows.

    Of two classes, the one scored is the larger number or, of two words, the rarer.
    """

    positive: int = 1
    positive_name: str | None = None
    name = "average_precision"

    def for_data(self, data: Dataset[Any]) -> Self:
        classes = data.target.classes
        assert classes is not None
        if len(classes) > 2:
            return self
        counts = data.y.sum(axis=0)
        is_numeric = classes.dtype.kind in "biuf"
        positive = int(classes.argmax() if is_numeric else counts[1] <= counts[0])
        return replace(self, positive=positive, positive_name=data.target.names[positive])

    @property
    def notes(self) -> list[str]:
        name = self.positive_name
        return [] if name is None else [f"Average precision is that of the class {name!r}."]

    def scored_classes(self, n_classes: int) -> list[int]:
        return [self.positive] if n_classes == 2 else list(range(n_classes))

    def of_ranking(self, positives: Floats, negatives: Floats) -> float:
        precisions = positives.cumsum() / (positives + negatives).cumsum()
        return float(positives @ precisions / positives.sum())


MSE = MeanSquaredError()
ERROR_RATE = ErrorRate()
METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        MSE,
        RootMeanSquaredError(),
        MeanAbsoluteError(),
        RSquared(),
        Correlation(),
        LogLoss(),
        ERROR_RATE,
        AreaUnderRoc(),
        AveragePrecision(),
    )
}


def tuning_loss(learner: Learner) -> MeanLoss:
    """The loss by which a learner is tuned."""
    return cast(MeanLoss, METRICS[learner.tuned_by])


def standard_error_of_mean(
    values: Floats, groups: Ints | None = None, weights: Floats | None = None
) -> Floats:
    """The standard error of a weighted mean along the first axis, of two or more groups.

    Rows of one group may depend on each other in any way: this is the cluster-robust formula.
    """
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    deviations = values - np.average(values, axis=0, weights=weights)
    deviations *= shares.reshape(-1, *[1] * (values.ndim - 1))
    if groups is not None:
        order = np.argsort(groups, kind="stable")
        starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
        deviations = np.add.reduceat(deviations[order], starts)
    # In a unit near the largest deviation, their squares neither overflow nor vanish.
    unit = np.ldexp(1.0, np.frexp(np.abs(deviations).max(axis=0))[1])
    deviations /= unit
    squares = np.einsum("i...,i...->...", deviations, deviations)
    return unit * np.sqrt(squares * len(deviations) / (len(deviations) - 1))


def _centred(values: Floats, weights: Floats | None) -> Floats:
    """Less their mean over the rows. Subtracting a row first leaves a constant at exactly zero."""
    shifted = values - values[..., :1, :]
    return shifted - np.average(shifted, axis=-2, weights=weights, keepdims=True)


def _some(weights: Floats | None, rows: Ints) -> Floats | None:
    return None if weights is None else weights[rows]
