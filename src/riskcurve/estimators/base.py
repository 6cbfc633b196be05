"""What the linear estimators share: predicting, and fitting to rows that arrive in parts."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from riskcurve._types import Floats, Ints
from riskcurve.estimators.inputs import (
    TOO_FEW_ROWS,
    checked_device_features,
    checked_features,
    checked_targets,
    dataset_of,
)
from riskcurve.estimators.streams import FoldFactors, factorise_blocks
from riskcurve.linalg.devices import is_on_device, placed_like, to_host, unwrapped
from riskcurve.tables.dataset import NO_WEIGHT, Dataset

_INTERLEAVED = (
    "partial_fit cannot know how many rows are to come, so each of its folds takes every k-th row. "
    "With the same cv, fit takes consecutive blocks of rows, and may choose another penalty."
)


class LinearModel(BaseEstimator):
    """A model with `coef_` and `intercept_`."""

    _takes_sparse = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _keep(self, slopes: Any, intercepts: Any, *, is_vector: bool) -> None:
        self.coef_ = slopes[:, 0] if is_vector else slopes.T
        if isinstance(slopes, np.ndarray):
            self.coef_ = np.ascontiguousarray(self.coef_)
        self.intercept_ = float(intercepts[0]) if is_vector else intercepts

    def _linear(self, X: Any) -> Floats:
        check_is_fitted(self)
        if is_on_device(X) and is_on_device(self.coef_):
            return self._times_coefficients(checked_device_features(self, X, reset=False))
        return self._times_coefficients(checked_features(self, X, reset=False, keep_single=True))

    def _times_coefficients(self, X: Any) -> Floats:
        """The predictions for a checked X, on its device."""
        X, coefficients, intercepts = unwrapped(X), self.coef_, self.intercept_
        if not is_on_device(X):
            return X @ to_host(coefficients).T + to_host(intercepts)
        if coefficients.ndim == 1:
            return X @ placed_like(coefficients, X) + intercepts
        return X @ placed_like(coefficients, X).T + placed_like(intercepts, X)


def winners(scores: Floats) -> Ints:
    """The class with the highest score. Two classes have one column, for the second."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    """A linear model of one target or many."""

    def predict(self, X: Any) -> Floats:
        """Predict the targets of the rows of X."""
        return self._linear(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R^2 of the predictions for X, averaged over the targets."""
        return r2_score(to_host(y), to_host(self.predict(X)), sample_weight=to_host(sample_weight))


def _can_add_rows(estimator: Any) -> bool:
    if hasattr(estimator, "coef_") and getattr(estimator, "_factors", None) is None:
        raise AttributeError(
            "partial_fit cannot add to the rows of fit, which keeps none of them. Give every "
            "part, the first too, to partial_fit of a new estimator."
        )
    return True


class StreamingRegressor(LinearRegressor, ABC):
    """A regressor that can also take its rows in parts, or as a Dask array."""

    _factors: FoldFactors | None
    _fewest_rows = 1

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (old := state.pop("_dealt", None)) is not None:  # a pickle of release 0.1.0
            state["_factors"] = old.as_fold_factors()
        super().__setstate__(state)

    @available_if(_can_add_rows)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those of the earlier calls, and fit to them all.

        The result is exact, and memory depends on the number of columns alone. It is not
        available after `fit`, which keeps no rows to add to.
        """
        earlier, n_folds = getattr(self, "_factors", None), self._n_folds()
        X, y = checked_features(self, X, reset=earlier is None), checked_targets(y)
        if earlier is not None and y.shape[1:] != earlier.target_shape:
            raise ValueError(
                f"y has shape {y.shape}, but each earlier row had {earlier.target_shape}."
            )
        if earlier is None and n_folds > 1:
            warnings.warn(_INTERLEAVED, stacklevel=2)
        first_row = earlier.n_samples if earlier else 0
        folds = (first_row + np.arange(len(y))) % n_folds
        added = FoldFactors.of(dataset_of(X, y, sample_weight), folds, n_folds, y.shape[1:])
        return self._fit_factors(added if earlier is None else earlier + added)

    def _fit_blocks(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """Fit to a Dask array, a block of rows at a time."""
        factors = factorise_blocks(X, y, sample_weight, self._n_folds())
        if not factors.filled:
            raise ValueError(NO_WEIGHT)
        if factors.n_weighted_rows < self._fewest_rows:
            raise ValueError(TOO_FEW_ROWS)
        # One blank row lets scikit-learn record the number and the names of the features.
        blank = np.zeros((1, X.shape[1]))
        named = pd.DataFrame(blank, columns=X.columns) if hasattr(X, "columns") else blank
        checked_features(self, named, reset=True)
        return self._fit_factors(factors)

    def _fit_factors(self, factors: FoldFactors) -> Self:
        if factors.n_weighted_rows >= self._fewest_rows:
            data = Dataset.of_factors(factors.filled, self.n_features_in_)
            self._fit_equivalent(data, is_vector=not factors.target_shape)
        self._factors = factors
        return self

    def _n_folds(self) -> int:
        """How many folds the rows are divided among."""
        return 1

    @abstractmethod
    def _fit_equivalent(self, data: Dataset[Floats], *, is_vector: bool) -> None:
        """Fit to a few rows that are equivalent to all. Each fold is one of their groups."""
