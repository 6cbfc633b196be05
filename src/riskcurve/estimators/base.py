"""What the linear estimators share: predicting, and fitting to rows that arrive in parts."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from riskcurve._types import Floats
from riskcurve.estimators.rows import (
    NO_WEIGHT,
    TOO_FEW_ROWS,
    Rows,
    checked_features,
    checked_targets,
    checked_weights,
)
from riskcurve.estimators.streams import Dealt, deal, deal_blocks, merged


class LinearModel(BaseEstimator):
    """A model with `coef_` and `intercept_`."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _keep(self, slopes: Floats, intercepts: Floats, *, is_vector: bool) -> None:
        self.coef_ = slopes[:, 0] if is_vector else np.ascontiguousarray(slopes.T)
        self.intercept_ = float(intercepts[0]) if is_vector else intercepts

    def _linear(self, X: Any) -> Floats:
        check_is_fitted(self)
        return checked_features(self, X, reset=False) @ self.coef_.T + self.intercept_


class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    """A linear model of one target or many."""

    def predict(self, X: Any) -> Floats:
        """Predict the targets of the rows of X."""
        return self._linear(X)


def _has_kept_its_rows(estimator: Any) -> bool:
    if hasattr(estimator, "coef_") and getattr(estimator, "_dealt", None) is None:
        raise AttributeError(
            "partial_fit cannot add to the rows of fit, which keeps none of them. Give every "
            "part, the first too, to partial_fit of a new estimator."
        )
    return True


class StreamingRegressor(LinearRegressor, ABC):
    """A regressor that can also take its rows in parts, or as a Dask array."""

    _dealt: Dealt | None
    _fewest_rows = 1

    @available_if(_has_kept_its_rows)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those of the earlier calls, and fit to them all.

        The result is exact, and memory depends on the number of columns alone. It is not
        available after `fit`, which keeps no rows to add to.
        """
        earlier = getattr(self, "_dealt", None)
        X, y = checked_features(self, X, reset=earlier is None), checked_targets(y)
        weights = checked_weights(sample_weight, len(y))
        if earlier is not None and y.shape[1:] != earlier.target_shape:
            raise ValueError(
                f"y has shape {y.shape}, but each earlier row had {earlier.target_shape}."
            )
        dealt = deal(X, y, weights, self._piles(), earlier.seen if earlier else 0)
        return self._fit_dealt(dealt if earlier is None else merged(earlier, dealt))

    def _fit_blocks(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """Fit to a Dask array, a block of rows at a time."""
        dealt = deal_blocks(X, y, sample_weight, self._piles())
        if not any(dealt.piles):
            raise ValueError(NO_WEIGHT)
        if sum(factor.count for factor in dealt.piles if factor) < self._fewest_rows:
            raise ValueError(TOO_FEW_ROWS)
        blank = np.zeros((1, X.shape[1]))
        named = pd.DataFrame(blank, columns=X.columns) if hasattr(X, "columns") else blank
        checked_features(self, named, reset=True)
        return self._fit_dealt(dealt)

    def _fit_dealt(self, dealt: Dealt) -> Self:
        factors = [factor for factor in dealt.piles if factor is not None]
        if sum(factor.count for factor in factors) >= self._fewest_rows:
            rows = Rows.standing_in(factors, self.n_features_in_)
            self._fit_stand_ins(rows, [len(f.R) + 1 for f in factors], not dealt.target_shape)
        self._dealt = dealt
        return self

    def _piles(self) -> int:
        """How many factors the rows are dealt into."""
        return 1

    @abstractmethod
    def _fit_stand_ins(self, rows: Rows, sizes: list[int], is_vector: bool) -> None:
        """Fit to the stand-in rows of the piles, which come in runs of these sizes."""
