"""`BoostedTrees`: gradient boosting whose settings follow the number of rows."""

import math
from dataclasses import dataclass
from typing import Any

from riskcurve.learners.base import FitOptions, FittedPath, Learner
from riskcurve.tables.dataset import Dataset


@dataclass(frozen=True)
class BoostedTrees(Learner):
    """scikit-learn's histogram gradient boosting, with settings that suit 100 rows or 100,000.

    It is a classifier for class labels and a regressor otherwise. scikit-learn's own defaults
    barely split a hundred rows, and overfit the probabilities of a thousand. Here the trees grow
    with the rows. For settings of your own, pass the scikit-learn estimator itself.
    """

    @property
    def has_probabilities(self) -> bool:
        return True

    def fits_intercept(self, asked: bool) -> bool:
        if not asked:
            raise ValueError("Trees have no intercept to leave out: omit intercept=False.")
        return True

    def estimator(self, n_samples: int, *, classifier: bool) -> Any:
        """The scikit-learn estimator that is fitted to this many rows."""
        from sklearn import ensemble  # slow to import

        kind = (
            ensemble.HistGradientBoostingClassifier
            if classifier
            else ensemble.HistGradientBoostingRegressor
        )
        # benchmarks/classifiers.py scores these on tables that had no part in choosing them.
        return kind(
            learning_rate=0.08 if classifier else 0.1,
            max_iter=max(100, min(round(math.sqrt(n_samples)), 300)),
            max_leaf_nodes=max(4, min(round(math.sqrt(n_samples) / (4 if classifier else 2)), 63)),
            min_samples_leaf=max(2, min(n_samples // 40, 20)),
            l2_regularization=1.0,
            max_features=0.5,
            # Its random validation rows would ignore groups and time order.
            early_stopping=False,
        )

    def fit(self, data: Dataset[Any], options: FitOptions) -> FittedPath:
        from riskcurve.learners.adapter import SklearnLearner

        estimator = self.estimator(len(data), classifier=data.has_classes)
        return SklearnLearner(estimator).fit(data, options)
