"""`Mean`: the model that every other has to beat."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskcurve.learners.base import FitOptions, FittedPath, Learner, Predictor, Response
from riskcurve.tables.dataset import Dataset


@dataclass(frozen=True)
class Mean(Learner):
    """Predict the mean of the training targets or, for classes, their shares."""

    @property
    def has_probabilities(self) -> bool:
        return True

    def fit(self, data: Dataset[Any], options: FitOptions) -> FittedPath:
        return _MeanPath(self, data.with_features(None), options)


class _MeanPath(FittedPath):
    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        return lambda values: np.tile(self.data.target_mean, (len(values), X.shape[0], 1))
