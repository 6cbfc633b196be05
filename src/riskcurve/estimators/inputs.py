"""What an estimator is given, checked by scikit-learn's rules and made a `Dataset`."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import validate_data

from riskcurve._checks import require_finite, require_flags
from riskcurve._types import Floats
from riskcurve.learners.base import FitOptions
from riskcurve.selection.splits import Fold, default_folds
from riskcurve.tables.dataset import Dataset, checked_weights, group_codes

FILL_IT = "fill it in, for example with SimpleImputer, or leave the row out"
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


def dataset_of(X: Any, y: Floats, sample_weight: Any) -> Dataset[Any]:
    """The dataset of checked features and targets. It still has any rows of weight zero."""
    check_consistent_length(X, y)
    return Dataset(X, y.reshape(len(y), -1), checked_weights(sample_weight, len(y)))


def fit_options(estimator: Any) -> FitOptions:
    """The options that an estimator's parameters stand for."""
    require_flags(fit_intercept=estimator.fit_intercept)
    return FitOptions(bool(estimator.fit_intercept))


def grouped(data: Dataset[Any], groups: Any) -> Dataset[Any]:
    """The data with the `groups` that `fit` was given, if any."""
    check_consistent_length(data.y, groups)
    return data if groups is None else replace(data, groups=group_codes(groups, len(data)))


def folds_of(cv: Any, data: Dataset[Any], groups: Any, labels: Any = None) -> list[Fold]:
    """The folds that `cv` makes, as positions among the rows of positive weight.

    A number means what it does in scikit-learn: consecutive blocks of the rows, stratified by any
    class `labels`. With groups they are blocks of whole groups, in order of first appearance.
    """
    data = grouped(data, groups)
    folds: Iterable[Fold]
    if isinstance(cv, Integral) and int(cv) < 2:
        raise ValueError(f"cv must be 2 folds or more, not {cv!r}.")
    if cv is None:
        folds = default_folds(data, np.random.default_rng(0))
    elif isinstance(cv, Integral) and (codes := data.groups) is not None:
        n_groups = int(codes.max()) + 1
        blocks = check_cv(min(int(cv), n_groups)).split(np.arange(n_groups))
        folds = [
            (np.flatnonzero(np.isin(codes, a)), np.flatnonzero(np.isin(codes, b)))
            for a, b in blocks
        ]
    else:
        y = data.y.squeeze(axis=1) if data.y.shape[1] == 1 else data.y
        y = y if labels is None else labels
        folds = check_cv(cv, y, classifier=labels is not None).split(data.X, y, groups)
    counts = np.ones(len(data), bool) if data.weights is None else data.weights > 0
    places = np.where(counts, counts.cumsum() - 1, -1)
    mapped = ((places[train], places[test]) for train, test in folds)
    usable = [(a[a >= 0], b[b >= 0]) for a, b in mapped if np.any(a >= 0) and np.any(b >= 0)]
    if not usable:
        raise ValueError(
            "No fold has both training and held-out rows. Tuning needs more than 1 sample, "
            "and more than one group if groups are given."
        )
    return usable
