"""The rows that an estimator is fitted to, checked once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import validate_data

from riskcurve._checks import require_finite, require_flags
from riskcurve._types import Floats, Ints
from riskcurve.curves.splits import group_codes
from riskcurve.learners.validation import FOLDS, Split, default_splits
from riskcurve.linalg.design import Design
from riskcurve.linalg.row_factor import RowFactor

FILL_IT = "fill it in, for example with SimpleImputer, or leave the row out"
NO_WEIGHT = "Every sample weight is zero: give at least one row a positive one."
TOO_FEW_ROWS = "Tuning holds rows out, so it needs more than 1 sample."


def checked_features(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X as finite float64, dense or CSR, with its width and names recorded or compared."""
    takes_sparse = "csr" if estimator.__sklearn_tags__().input_tags.sparse else False
    X = validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse=takes_sparse,
        dtype=np.float64,
        ensure_all_finite=False,
    )
    require_finite(X, "X", FILL_IT)
    return X


def checked_targets(y: Any) -> Floats:
    """y as finite float64, of one dimension or two."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite=False, input_name="y")
    require_finite(y.reshape(len(y), -1), "y", "leave the row out")
    return y


def checked_weights(sample_weight: Any, count: int) -> Floats | None:
    """A weight for each row, or None."""
    if sample_weight is None:
        return None
    given = np.full(count, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(given, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (count,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; give one for each of {count} rows."
        )
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}; give 0 or more.")
    return weights


@dataclass(frozen=True)
class Rows:
    """Rows of positive weight, with a column of `y` for each target.

    Attributes
    ----------
    kept
        Their places among the rows that were given.
    n_represented
        The number of rows that they stand in for, if they come from a `RowFactor`.
    """

    X: Any
    y: Floats
    weights: Floats | None
    kept: Ints
    n_represented: int | None = None

    @classmethod
    def of(cls, X: Any, y: Floats, weights: Floats | None) -> Self:
        """Leave out the rows of weight zero."""
        check_consistent_length(X, y)
        y = y.reshape(len(y), -1)
        if weights is None or weights.all():
            return cls(X, y, weights, np.arange(len(y)))
        if not weights.any():
            raise ValueError(NO_WEIGHT)
        kept = np.flatnonzero(weights)
        return cls(X[kept], y[kept], weights[kept], kept)

    @classmethod
    def standing_in(cls, factors: Sequence[RowFactor], width: int) -> Self:
        """The stand-in rows of each factor in turn, whose first `width` columns are features."""
        parts = [factor.equivalent_rows() for factor in factors]
        sizes = [len(part) for part in parts]
        weights = np.repeat(np.divide([factor.total for factor in factors], sizes), sizes)
        rows, count = np.vstack(parts), sum(factor.count for factor in factors)
        return cls(rows[:, :width], rows[:, width:], weights, np.arange(len(rows)), count)

    def design(self, intercept: bool) -> Design:
        """The design of these rows."""
        require_flags(fit_intercept=intercept)
        return Design.of(self.X, bool(intercept), self.weights, self.n_represented)

    def splits(
        self, cv: Any, X: Any, y: Any, groups: Any, *, classifier: bool = False
    ) -> list[Split]:
        """The splits that `cv` makes of the given `X` and `y`, as places among these rows."""
        check_consistent_length(X, groups)
        splits: Iterable[Split]
        if cv is None or (isinstance(cv, Integral) and groups is not None):
            if cv is not None and int(cv) < 2:
                raise ValueError(f"cv must be 2 folds or more, not {cv!r}.")
            codes = None if groups is None else group_codes(groups, len(y))
            splits = default_splits(
                len(y), codes, False, np.random.default_rng(0), int(cv or FOLDS)
            )
        else:
            splits = check_cv(cv, y, classifier=classifier).split(X, y, groups)
        places = np.full(len(y), -1)
        places[self.kept] = np.arange(len(self.kept))
        mapped = ((places[train], places[test]) for train, test in splits)
        usable = [(a[a >= 0], b[b >= 0]) for a, b in mapped if np.any(a >= 0) and np.any(b >= 0)]
        if not usable:
            raise ValueError(
                "No fold has both training and held-out rows. Tuning needs more than 1 sample, "
                "and more than one group if groups are given."
            )
        return usable
