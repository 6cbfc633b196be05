"""A model's learning curve on a table's own folds, from which any metric can be scored."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from riskcurve._random import stream
from riskcurve._types import Floats, Ints
from riskcurve.learners.base import FitOptions, Learner, Response
from riskcurve.selection.bandwidth import with_tuned_bandwidth
from riskcurve.selection.calibration import Calibration
from riskcurve.selection.metrics import MeanLoss, Metric, SquaredErrorMetric
from riskcurve.selection.schemes import Validation, stretches_of_time
from riskcurve.selection.splits import Fold, training_order
from riskcurve.selection.tuning import tune
from riskcurve.tables.dataset import Dataset

Outputs: TypeAlias = dict[Response, Floats]

# The shares of a fold's training rows that are fitted.
SHARES = (1 / 4, 1 / 2, 1.0)
# A share is skipped if it would hold fewer rows or groups than this.
_FEWEST_ROWS = 12
_FEWEST_GROUPS = 2
# The training error is measured on at most this many rows.
_SCORED_TRAINING_ROWS = 400
# A kernel's bandwidth changes little with the rows, so the one that a fold finds on this many rows
# serves its larger fits too.
_ROWS_FOR_A_BANDWIDTH = 300
_MOST_ROWS_FOR_A_BANDWIDTH = 500
_JACKKNIFE_BLOCKS = 20


@dataclass(frozen=True, eq=False)
class Plan:
    """The splits that all models share, so that their scores can be compared row by row.

    Attributes
    ----------
    folds
        Each fold's training rows, of which a smaller fit takes the first, and its test rows.
    shares
        The rising shares of those training rows that are fitted.
    """

    data: Dataset[Any]
    folds: list[Fold]
    shares: tuple[float, ...]
    seed: int

    @classmethod
    def of(cls, data: Dataset[Any], validation: Validation, seed: int) -> Self:
        """The plan for a table whose rows are in their own order."""
        folds = validation.folds(data, seed)
        data, rng = validation.arranged(data), stream(seed)
        folds = [(training_order(data, train, rng), test) for train, test in folds]
        pool = min(len(train) for train, _ in folds)
        fewest = max(_FEWEST_ROWS, _FEWEST_GROUPS * len(data) / (data.n_groups or len(data)))
        shares = tuple(share for share in SHARES if share * pool >= fewest or share == 1)
        return cls(data, folds, shares, seed)

    def training_rows(self, fold: int, level: int) -> Ints:
        """The rows of one fit. In time order they are the latest, and run forward."""
        pool = self.folds[fold][0]
        rows = pool[: max(round(self.shares[level] * len(pool)), 1)]
        return rows[::-1] if self.data.ordered else rows

    @cached_property
    def sizes(self) -> Floats:
        """The mean number of training rows at each share."""
        return np.mean([len(train) for train, _ in self.folds]) * np.array(self.shares)

    @cached_property
    def tested(self) -> Ints:
        """The test rows of all the folds, one fold after another."""
        return np.concatenate([test for _, test in self.folds])

    @cached_property
    def fold_of(self) -> Ints:
        """The fold of each tested row."""
        return np.repeat(np.arange(len(self.folds)), [len(test) for _, test in self.folds])

    @cached_property
    def units(self) -> Ints | None:
        """For each tested row, the set that it may depend on; None if rows are independent."""
        if self.data.ordered:
            return stretches_of_time(len(self.tested))
        groups = self.data.groups
        return None if groups is None else np.unique(groups[self.tested], return_inverse=True)[1]

    @cached_property
    def blocks(self) -> Ints:
        """The tested rows in random blocks of whole units, for the jackknife."""
        units = np.arange(len(self.tested)) if self.units is None else self.units
        return (stream(self.seed).permutation(int(units.max()) + 1) % _JACKKNIFE_BLOCKS)[units]

    def score(self, metric: Metric, predictions: Floats, rows: Any = slice(None)) -> Floats:
        """The score of predictions for some of the tested rows, with any leading axes.

        A metric that compares rows with each other, as AUC does, is scored fold by fold. Pooling
        would bias it: a fold that tests more of a class trains on less of it, and predicts lower.
        """
        y, predictions = self.data.y[self.tested[rows]], predictions[..., rows, :]
        if isinstance(metric, MeanLoss | SquaredErrorMetric):
            return metric.score(y, predictions)
        folds = self.fold_of[rows]
        each = [
            metric.score(y[folds == k], predictions[..., folds == k, :]) for k in np.unique(folds)
        ]
        return _mean_of_known(np.array(each))


@dataclass(frozen=True, eq=False)
class Model:
    """A learner that has been fitted, at one `value` of its parameter."""

    learner: Learner
    value: Floats
    predict: Callable[[Any, Response], Floats]
    calibration: Calibration | None
    has_threshold: bool

    def __call__(self, X: Any, response: Response) -> Floats:
        """The predictions, by row and target."""
        predictions = self.predict(X, response)
        return predictions if self.calibration is None else self.calibration(predictions)

    @property
    def settings(self) -> dict[str, float]:
        """Its penalty and its bandwidth, if it has them."""
        found = {"alpha": self.value.item()} if self.learner.is_penalty else {}
        if isinstance(bandwidth := getattr(self.learner, "bandwidth", None), float):
            found["bandwidth"] = bandwidth
        return found


@dataclass(eq=False)
class HeldOutCurve:
    """One learner's predictions at each size of a plan that has been measured so far."""

    plan: Plan
    learner: Learner
    responses: tuple[Response, ...]
    has_threshold: bool = False
    _tested: list[Outputs] = field(default_factory=list)
    _with_bandwidth: dict[int, Learner] = field(default_factory=dict)
    # These three are of the largest size so far.
    _models: list[Model] = field(default_factory=list)
    _settings: list[dict[str, float]] = field(default_factory=list)
    _on_training_rows: Outputs = field(default_factory=dict)

    @property
    def sizes(self) -> Floats:
        """The numbers of training rows that have been measured."""
        return self.plan.sizes[: len(self._tested)]

    @property
    def is_complete(self) -> bool:
        """Whether all the plan's sizes have been measured."""
        return len(self._tested) == len(self.plan.shares)

    @property
    def settings(self) -> dict[str, float]:
        """The median over the folds of each setting that was tuned."""
        folds = self._settings
        return {name: float(np.median([each[name] for each in folds])) for name in folds[0]}

    def measure_next_size(self, on_fit: Callable[[], object] = lambda: None) -> None:
        """Fit every fold at the next size, and call `on_fit` after each."""
        data, level = self.plan.data, len(self._tested)
        # A kernel model holds its training rows, which in a wide table are too large to keep.
        keeps_models = len(data) > data.n_features or not self.learner.keeps_training_rows
        self._models, self._settings, outputs = [], [], []
        for fold, (_, test) in enumerate(self.plan.folds):
            model = self._fitted(fold, level)
            outputs.append(self._outputs(model, test))
            if fold == 0:
                self.has_threshold = model.has_threshold
                self._on_training_rows = self._outputs(model, self._scored_training_rows(level))
            self._settings.append(model.settings)
            if keeps_models:
                self._models.append(model)
            del model  # so that it is not held while the next is fitted
            on_fit()
        self._tested.append({r: np.vstack([each[r] for each in outputs]) for r in self.responses})

    def model(self, fold: int) -> Model:
        """A fold's fit at the largest size so far."""
        return self._models[fold] if self._models else self._fitted(fold, len(self._tested) - 1)

    def predictions(self, response: Response) -> Floats:
        """The held-out predictions, by size, tested row and target."""
        return np.stack([each[self._nearest(response)] for each in self._tested])

    def scores(self, metric: Metric) -> Floats:
        """The held-out score at each size."""
        return self.plan.score(metric, self.predictions(metric.response))

    def jackknife(self, metric: Metric) -> Floats:
        """The same without each block of the tested rows, by block and size."""
        plan, predictions = self.plan, self.predictions(metric.response)
        return np.array(
            [plan.score(metric, predictions, plan.blocks != b) for b in np.unique(plan.blocks)]
        )

    def training_score(self, metric: Metric) -> float:
        """The score on its own rows of a fit at the largest size."""
        y = self.plan.data.y[self._scored_training_rows(len(self._tested) - 1)]
        return float(metric.score(y, self._on_training_rows[self._nearest(metric.response)]))

    def _fitted(self, fold: int, level: int) -> Model:
        data, train = self.plan.data, self.plan.training_rows(fold, level)
        options = FitOptions(seed=self.plan.seed, key=(fold, level), low_memory=True)
        if fold not in self._with_bandwidth and len(train) >= _ROWS_FOR_A_BANDWIDTH:
            some = data.take(train[-_MOST_ROWS_FOR_A_BANDWIDTH:])
            self._with_bandwidth[fold] = with_tuned_bandwidth(self.learner, some, replace(options))
        return fitted_model(self._with_bandwidth.get(fold, self.learner), data.take(train), options)

    def _outputs(self, model: Model, rows: Ints) -> Outputs:
        X = self.plan.data.X[rows]
        return {response: model(X, response) for response in self.responses}

    def _scored_training_rows(self, level: int) -> Ints:
        """Some of one fold's training rows are enough to show how closely the model fits them."""
        return self.plan.training_rows(0, level)[:_SCORED_TRAINING_ROWS]

    def _nearest(self, response: Response) -> Response:
        return response if response in self.responses else self.responses[0]


def fitted_model(learner: Learner, train: Dataset[Any], options: FitOptions) -> Model:
    """Fit a learner, and tune on the training rows whatever it leaves open."""
    learner = with_tuned_bandwidth(learner, train, options)
    path = learner.solve(train, options)
    needs_calibration = learner.can_be_calibrated and train.has_classes
    tuned = tune(path) if learner.is_tuned or needs_calibration else None
    value = learner.values[:1, None] if tuned is None else tuned.value
    calibration = None
    if tuned is not None and needs_calibration:
        held_out = np.full(train.y.shape, np.nan) if tuned.validator is None else tuned.predictions
        calibration = Calibration.of(held_out, train.y)
    return Model(learner, value, path.fixed_at(value), calibration, path.has_threshold)


def _mean_of_known(values: Floats) -> Floats:
    """The mean along the first axis of what is not NaN; NaN if nothing is known."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    return np.nansum(values, axis=0) / np.where(counts > 0, counts, np.nan)
