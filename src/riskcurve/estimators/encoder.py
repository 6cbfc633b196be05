"""`TableEncoder`: the library's encoding of a table, as a step of a pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from riskcurve._checks import require_flags
from riskcurve._types import Floats
from riskcurve.tables.encoding import Columns
from riskcurve.tables.frames import as_pandas


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode a DataFrame as `measure`, `forecast` and `diagnose` do.

    Text becomes a 0/1 column for each level, a date becomes its trend and its cycles, and a
    missing number is filled from the row's other cells. Text that hardly ever repeats is left out.
    Later tables are matched by column name, and a new level is all zeros.

    Parameters
    ----------
    standardize : bool, default True
        Whether to give the encoded columns zero mean and unit variance.
    drop : sequence of str, optional
        The names of columns to leave out, which later tables may have or not.
    """

    drop: Sequence[str] = ()  # on the class too, since a saved encoder may not hold it

    def __init__(self, *, standardize: bool = True, drop: Sequence[str] = ()) -> None:
        self.standardize = standardize
        self.drop = drop

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the levels, the scales, and how the columns predict each other."""
        self._learnt_from(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """`fit` and `transform`, with the table parsed once."""
        columns = self._learnt_from(X)
        return self.encoder_.matrix(columns)

    def transform(self, X: Any) -> Floats:
        """The encoded rows."""
        check_is_fitted(self)
        return self.encoder_.matrix(self.layout_.like(self._checked(X, reset=False), "X"))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the encoded columns, such as ``"colour=red"``, as `fit` found them."""
        check_is_fitted(self)
        return np.array(self.layout_.names, dtype=object)

    def _learnt_from(self, X: Any) -> Columns:
        require_flags(standardize=self.standardize)
        X = self._checked(X, reset=True)
        dropped = self._dropped(X)
        columns = Columns.of(X.drop(columns=dropped) if dropped else X, is_sample=True)
        columns = replace(columns, ids=(*columns.ids, *dropped))
        self.encoder_ = columns.learn(standardize=self.standardize, expects_gaps=True)
        self.layout_ = columns.layout()
        return columns

    def _dropped(self, X: Any) -> list[Any]:
        labels = {str(label): label for label in getattr(X, "columns", ())}
        names = [self.drop] if isinstance(self.drop, str) else list(map(str, self.drop))
        if unknown := [name for name in names if name not in labels]:
            raise ValueError(f"drop names {unknown}, and X has no such columns.")
        return [labels[name] for name in names]

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """An array by scikit-learn's rules. A DataFrame passes, since `Columns` checks it."""
        if not isinstance(X := as_pandas(X), pd.DataFrame):
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        elif reset:
            self.n_features_in_ = X.shape[1]
        return X
