"""`BoostedTrees`: gradient boosting whose settings follow the number of rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from riskcurve._checks import checked_count
from riskcurve._types import Floats, Ints
from riskcurve.learners.base import FitOptions, FittedPath, Learner
from riskcurve.tables.dataset import Dataset


@dataclass(frozen=True)
class BoostedTrees(Learner):
    """scikit-learn's histogram gradient boosting, with settings that suit 100 rows or 100,000.

    It is a classifier for class labels and a regressor otherwise. scikit-learn's own defaults
    barely split a hundred rows, and overfit the probabilities of a thousand. Here the trees grow
    with the rows. For settings of your own, pass the scikit-learn estimator itself.

    Parameters
    ----------
    max_columns
        If given, the trees see only so many columns: those most related to the target on their own.
        On a table with more columns than rows, that is far faster.
    """

    max_columns: int | None = None

    def __post_init__(self) -> None:
        if self.max_columns is not None:
            checked_count(self.max_columns, "max_columns")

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
        trees = kind(
            learning_rate=0.08 if classifier else 0.1,
            max_iter=max(100, min(round(math.sqrt(n_samples)), 300)),
            max_leaf_nodes=max(4, min(round(math.sqrt(n_samples) / (4 if classifier else 2)), 63)),
            min_samples_leaf=max(2, min(n_samples // 40, 20)),
            l2_regularization=1.0,
            max_features=0.5,
            # Its random validation rows would ignore groups and time order.
            early_stopping=False,
        )
        if self.max_columns is None:
            return trees
        from sklearn.feature_selection import SelectKBest
        from sklearn.pipeline import make_pipeline

        screen = SelectKBest(partial(_explained, classes=classifier), k=self.max_columns)
        return make_pipeline(screen, trees)

    def fit(self, data: Dataset[Any], options: FitOptions) -> FittedPath:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer

        from riskcurve.learners.adapter import SklearnLearner

        estimator = self.estimator(len(data), classifier=data.has_classes)
        columns = np.arange(data.n_features)
        if self.max_columns is None:
            # Each column costs time at every node, though a rare level can never fill a leaf.
            useful = _splittable(data.X, estimator.min_samples_leaf)
            columns = useful if len(useful) else columns[:1]
        if len(columns) < data.n_features or sparse.issparse(data.X):
            picker = FunctionTransformer(partial(_picked, columns=columns))
            estimator = make_pipeline(picker, estimator)
        return SklearnLearner(estimator).fit(data, options)


def _picked(X: Any, columns: Ints) -> Floats:
    return X[:, columns].toarray() if sparse.issparse(X) else np.take(X, columns, axis=1)


def _splittable(X: Any, leaf_rows: int) -> Ints:
    """The columns that have a threshold with at least so many rows on each side."""
    if X.shape[0] < 2 * leaf_rows:
        return np.arange(0)
    candidates = np.flatnonzero((X != 0).sum(axis=0) >= leaf_rows)
    ends = np.partition(_picked(X, candidates), [leaf_rows - 1, -leaf_rows], axis=0)
    return candidates[ends[leaf_rows - 1] < ends[-leaf_rows]]


def _explained(X: Floats, y: Any, *, classes: bool) -> Floats:
    """How much of the target, or of the classes' 0/1 columns, a line in each column explains."""
    targets = 1.0 * (y[:, None] == np.unique(y)) if classes else y[:, None]
    products = X.T @ (targets - targets.mean(axis=0))
    return np.square(products).sum(axis=1) / np.where(np.ptp(X, axis=0) > 0, X.var(axis=0), np.inf)
