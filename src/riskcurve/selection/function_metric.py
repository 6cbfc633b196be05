"""A user's function as a `Metric`. What it takes and which way is better are found by trial."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import Response
from riskcurve.selection.metrics import METRICS, Metric
from riskcurve.tables.dataset import Dataset

# The words in the name of a second argument by which scikit-learn's metrics say what they take.
_NAMED: dict[str, Response] = {
    "prob": "probabilities",
    "score": "scores",
    "decision": "margins",
    "y_pred": "labels",
}


def as_metric(given: object) -> Metric:
    """The metric that a name or a function stands for."""
    if isinstance(given, Metric):
        return given
    if isinstance(given, str) and given in METRICS:
        return METRICS[given]
    if callable(given) and not isinstance(given, type):
        return FunctionMetric(given)
    raise ValueError(
        f"metric must be one of {', '.join(map(repr, METRICS))}, or a function of truth and "
        f"prediction, not {given!r}."
    )


@dataclass(frozen=True, eq=False)
class FunctionMetric(Metric):
    """A ``function(y_true, y_pred)``, called as scikit-learn's metrics are.

    For classes it is given what its second argument's name asks for: ``y_pred``, ``y_score``,
    ``y_proba`` or ``pred_decision``. Under another name it is given scores if it can use them, and
    else labels.
    """

    function: Callable[..., float]
    classes: np.ndarray | None = None
    given: Response | None = None
    score_of_truth: float = 0.0
    score_of_errors: float = 1.0

    @property
    def name(self) -> str:  # type: ignore[override]
        name = self._own_name
        return "custom metric" if name == "<lambda>" or name in METRICS else name

    @property
    def higher_is_better(self) -> bool:  # type: ignore[override]
        return self.score_of_truth > self.score_of_errors

    @property
    def perfect(self) -> float:
        return self.score_of_truth

    @property
    def response(self) -> Response:  # type: ignore[override]
        named = self._named_response
        return self.given or ("values" if named is None or named == "labels" else named)

    @property
    def prefers_classes(self) -> bool:
        y = np.array([[0.0], [1.0], [0.0], [1.0]])
        on_numbers, trials = replace(self, given="values"), np.stack([y, 1 - y])
        takes_labels = not np.isnan(on_numbers._tried(y, trials)).any()
        return self.needs_classes or (takes_labels and not on_numbers._takes_fractions(y, trials))

    @property
    def notes(self) -> list[str]:
        if self.classes is None or self._named_response:
            return []
        given = "predicted labels" if self.given == "labels" else "probabilities or scores"
        return [
            f"The metric was given {given}. To choose, name its second argument y_pred, y_score "
            "or y_proba."
        ]

    def for_data(self, data: Dataset[Any]) -> Self:
        y, metric = data.y, replace(self, classes=data.target.classes)
        # For predictions that are far off, rows with small targets swap them for large ones.
        order, wrong = np.lexsort(y.T), np.empty_like(y)
        wrong[order] = y[np.roll(order, len(y) // 2)]
        trials = np.stack([y, wrong])
        if data.has_classes:
            metric = replace(metric, given=self._named_response or metric._usable(y, trials))
        else:  # errors that are all too high, or all too low, must not score better than none
            trials = np.stack([y, wrong, np.maximum(y, wrong), np.minimum(y, wrong)])
        try:
            of_truth, *of_errors = metric.score(y, trials, data.weights)
        except TypeError as error:
            weighted = "" if data.weights is None else ", sample_weight=..."
            raise ValueError(
                f"metric must be a function (y_true, y_pred{weighted}) that returns one number. "
                f"Calling {self.name} gave: {error}"
            ) from error
        is_higher, is_lower = np.greater(of_errors, of_truth), np.less(of_errors, of_truth)
        if not np.isfinite(of_truth) or is_higher.any() == is_lower.any():
            raise ValueError(
                f"{self.name} scores perfect predictions {of_truth:g} and wrong ones "
                f"{', '.join(f'{score:g}' for score in of_errors)}, so it is unclear which way is "
                "better. Subclass Metric to say so."
            )
        worst = np.nanmax(of_errors) if is_higher.any() else np.nanmin(of_errors)
        return replace(metric, score_of_truth=float(of_truth), score_of_errors=float(worst))

    def score(self, y: Floats, predictions: Floats, weights: Floats | None = None) -> Floats:
        options = {} if weights is None else {"sample_weight": weights}
        truth, response = self._as_given(y, "labels"), self.response
        if self.classes is not None and not (is_known := y.any(axis=1)).all():
            # A test row's class may be one that training never saw. It gets a label of its own.
            is_text = self.classes.dtype.kind not in "biuf"
            truth = np.where(is_known, truth, "(new class)" if is_text else self.classes.max() + 1)
        scores = np.empty(predictions.shape[:-2])
        for fit in np.ndindex(scores.shape):
            predicted = self._as_given(predictions[fit], response)
            scores[fit] = float(self.function(truth.copy(), predicted, **options))
        return scores

    @property
    def _own_name(self) -> str:
        inner = getattr(self.function, "func", self.function)  # that of a functools.partial
        return getattr(inner, "__name__", type(inner).__name__)

    @property
    def _named_response(self) -> Response | None:
        if self._own_name == "log_loss":  # whose argument is y_pred in some releases
            return "probabilities"
        arguments = list(inspect.signature(self.function).parameters)
        second = arguments[1] if len(arguments) > 1 else ""
        return next((response for word, response in _NAMED.items() if word in second), None)

    def _usable(self, y: Floats, trials: Floats) -> Response:
        """Scores, if the function reads them as it would the labels that they stand for."""
        on_scores = replace(self, given="scores")
        of_labels = replace(self, given="labels")._tried(y, trials)
        reads_labels = _differ(*of_labels)
        agrees = not reads_labels or np.allclose(of_labels, on_scores._tried(y, trials))
        return "scores" if agrees and on_scores._takes_fractions(y, trials) else "labels"

    def _takes_fractions(self, y: Floats, trials: Floats) -> bool:
        """Whether it tells right from wrong `trials` once they are moved just inside 0 and 1.

        A function that counts exact matches finds none in either.
        """
        right, wrong = self._tried(y, trials + 1e-3 * (1 / max(y.shape[1], 2) - trials))
        return _differ(right, wrong)

    def _tried(self, y: Floats, trials: Floats) -> Floats:
        """The scores of these predictions, or NaN if the function cannot take them."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return self.score(y, trials)
        except Exception:  # a function refuses its input with an error of any type
            return np.full(len(trials), np.nan)

    def _as_given(self, columns: Floats, response: Response) -> np.ndarray:
        """A matrix in the form that scikit-learn's metrics take."""
        if self.classes is None:
            return np.array(columns[:, 0] if columns.shape[1] == 1 else columns)
        if response == "labels":
            return self.classes[columns.argmax(axis=1)]
        in_sorted_order = columns[:, np.argsort(self.classes)]
        return in_sorted_order[:, 1] if len(self.classes) == 2 else in_sorted_order


def _differ(one: float, other: float) -> bool:
    """Whether two scores are unequal, and neither is NaN."""
    return bool(one < other or one > other)
