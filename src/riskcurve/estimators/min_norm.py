"""`MinNormRegressor`: least squares that is right at any rank and in any units."""

from typing import Any, Self

from riskcurve.estimators.base import StreamingRegressor
from riskcurve.estimators.rows import Rows, checked_features, checked_targets, checked_weights
from riskcurve.estimators.streams import is_dask
from riskcurve.linalg.solve import min_norm


class MinNormRegressor(StreamingRegressor):
    """Least squares; where many coefficient vectors fit equally well, the shortest.

    A column counts as dependent only if it is so up to rounding, whatever the columns' units.

    Parameters
    ----------
    fit_intercept : bool, default True
        Whether to fit an intercept, which is no part of the norm.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    rank_ : int
        The rank of X, after centring if there is an intercept.
    """

    def __init__(self, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a dense X, which may be a Dask array. A weight of 2 counts a row twice."""
        if is_dask(X):
            return self._fit_blocks(X, y, sample_weight)
        X, y = checked_features(self, X, reset=True), checked_targets(y)
        self._fit_rows(Rows.of(X, y, checked_weights(sample_weight, len(y))), y.ndim == 1)
        self._dealt = None
        return self

    def _fit_stand_ins(self, rows: Rows, sizes: list[int], is_vector: bool) -> None:
        self._fit_rows(rows, is_vector)

    def _fit_rows(self, rows: Rows, is_vector: bool) -> None:
        design = rows.design(self.fit_intercept)
        targets, y_mean = design.centering.reduce(rows.y)
        slopes, self.rank_ = min_norm(design, targets)
        self._keep(slopes, y_mean - design.mean @ slopes, is_vector=is_vector)
