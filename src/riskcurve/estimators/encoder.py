"""`TableEncoder`: the library's encoding of a table, as a step of a pipeline."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from riskcurve._types import Floats
from riskcurve.tables.encoding import Columns


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode a DataFrame as `measure`, `forecast` and `diagnose` do.

    Text becomes a 0/1 column for each level, times become days, and a missing number becomes its
    column's mean. Later tables are matched by column name, and a new level is all zeros.

    Parameters
    ----------
    standardize : bool, default True
        Whether to give the encoded columns zero mean and unit variance.
    """

    def __init__(self, *, standardize: bool = True) -> None:
        self.standardize = standardize

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the levels, fill values and scales."""
        columns = Columns.of(X)
        self.encoder_ = columns.learn(standardize=self.standardize)
        # Only the layout is kept, so that a saved model holds none of the rows.
        no_rows = columns.numbers[:0].copy(), columns.codes[:0].copy()
        self.layout_ = Columns(*no_rows, columns.labels, columns.levels)
        return self

    def transform(self, X: Any) -> Floats:
        """The encoded rows."""
        check_is_fitted(self)
        return self.encoder_.matrix(self.layout_.like(X, "X"))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the encoded columns, such as ``"colour=red"``, as `fit` found them."""
        check_is_fitted(self)
        return np.array(self.layout_.names, dtype=object)
