"""`MinNormRegressor`: least squares that is right at any rank and in any units."""

from typing import Any, Self

from riskcurve._types import Floats
from riskcurve.estimators.base import StreamingRegressor
from riskcurve.estimators.inputs import checked_features, checked_targets, dataset_of, fit_options
from riskcurve.estimators.streams import is_dask
from riskcurve.learners.filters import MinNorm
from riskcurve.learners.linear import SolvedPath
from riskcurve.tables.dataset import Dataset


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

    _takes_sparse = False

    def __init__(self, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a dense X, which may be a Dask array. A weight of 2 counts a row twice."""
        if is_dask(X):
            return self._fit_blocks(X, y, sample_weight)
        X, y = checked_features(self, X, reset=True), checked_targets(y)
        data = dataset_of(X, y, sample_weight).without_zero_weights()
        self._fit_equivalent(data, is_vector=y.ndim == 1)
        self._factors = None
        return self

    def _fit_equivalent(self, data: Dataset[Floats], *, is_vector: bool) -> None:
        path = SolvedPath(MinNorm(), data, fit_options(self), alpha=0)
        self._keep(*path.coefficients(), is_vector=is_vector)
        self.rank_ = path.rank
