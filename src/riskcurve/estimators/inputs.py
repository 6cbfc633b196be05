"""What an estimator is given, checked by scikit-learn's rules and made a `Dataset`."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv
from sklearn.utils import (
    assert_all_finite,
    check_array,
    check_consistent_length,
    column_or_1d,
    compute_sample_weight,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from riskcurve._checks import require_finite, require_flags
from riskcurve._types import Floats, Ints
from riskcurve.learners.base import FitOptions
from riskcurve.linalg.devices import DeviceMatrix, as_floats, namespace, to_host
from riskcurve.selection.splits import Fold, default_folds, renumbered
from riskcurve.tables.dataset import Dataset, checked_weights, group_codes

FILL_IT = "fill it in, for example with SimpleImputer, or leave the row out"
TOO_FEW_ROWS = "Tuning holds rows out, so it needs more than 1 sample."


def checked_features(estimator: Any, X: Any, *, reset: bool, keep_single: bool = False) -> Any:
    """X as finite float64, dense or CSR, with its width and names recorded or compared.

    With `keep_single`, float32 stays as it is.
    """
    takes_sparse = "csr" if estimator.__sklearn_tags__().input_tags.sparse else False
    X = validate_data(
        estimator,
        on_host(X),
        reset=reset,
        accept_sparse=takes_sparse,
        dtype=[np.float64, np.float32] if keep_single else np.float64,
        ensure_all_finite=False,
    )
    require_finite(X, "X", FILL_IT)
    return X


def checked_targets(y: Any, *, keep_single: bool = False) -> Floats:
    """y as finite float64, or with `keep_single` float32, of one dimension or two."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    dtype = [np.float64, np.float32] if keep_single else np.float64
    y = check_array(
        on_host(y), dtype=dtype, ensure_2d=False, ensure_all_finite=False, input_name="y"
    )
    require_finite(y.reshape(len(y), -1), "y", "leave the row out")
    return y


def checked_classes(
    y: Any, sample_weight: Any, class_weight: Any
) -> tuple[Any, Ints, Floats | None]:
    """The classes, each row's place among them, and each row's weight times that of its class."""
    y = column_or_1d(on_host(y), warn=True)
    if y.dtype == object and pd.isna(y).any():
        raise ValueError(
            f"y has no label at row {pd.isna(y).argmax()} (counting from 0): leave it out."
        )
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y has one class; a classifier needs two or more.")
    return classes, codes, with_class_weights(y, sample_weight, class_weight)


def with_class_weights(y: Any, sample_weight: Any, class_weight: Any) -> Floats | None:
    """Each row's weight times that of its class."""
    weights = checked_weights(on_host(sample_weight), len(y))
    if class_weight is None:
        return weights
    return compute_sample_weight(class_weight, y) * (1 if weights is None else weights)


def checked_on_device(array: Any, name: str, ndims: tuple[int, ...]) -> Any:
    """A device's array as finite floats, without moving it."""
    array = as_floats(array)
    if array.ndim not in ndims or 0 in array.shape:
        raise ValueError(f"{name} has shape {tuple(array.shape)}; it needs a row for each sample.")
    xp = namespace(array)
    if not bool(xp.all(xp.isfinite(array))):
        require_finite(to_host(array).reshape(array.shape[0], -1), name, FILL_IT)
    return array


def checked_device_features(estimator: Any, X: Any, *, reset: bool) -> Any:
    """What `checked_features` does, for an X that stays on its device."""
    X = checked_on_device(X, "X", (2,))
    checked_features(estimator, np.zeros((1, X.shape[1])), reset=reset)
    return X


def on_host(values: Any) -> Any:
    """A tensor, an xarray or a Dask collection as a NumPy array. Anything else stays as it is."""
    is_wrapped = hasattr(values, "__dask_graph__") and not hasattr(values, "columns")
    return np.asarray(values) if is_wrapped else to_host(values)


def dataset_of(X: Any, y: Floats, sample_weight: Any) -> Dataset[Any]:
    """The dataset of checked features and targets. It still has any rows of weight zero."""
    check_consistent_length(X, y)
    return Dataset(X, y.reshape(len(y), -1), checked_weights(on_host(sample_weight), len(y)))


def fit_options(estimator: Any) -> FitOptions:
    """The options that an estimator's parameters stand for."""
    require_flags(fit_intercept=estimator.fit_intercept)
    return FitOptions(bool(estimator.fit_intercept))


def grouped(data: Dataset[Any], groups: Any) -> Dataset[Any]:
    """The data with the `groups` that `fit` was given, if any."""
    return data if groups is None else replace(data, groups=group_codes(on_host(groups), len(data)))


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
        folds = default_folds(data, np.random.default_rng(0), stratify=data.has_classes)
    elif isinstance(cv, Integral) and (codes := data.groups) is not None:
        n_groups = int(codes.max()) + 1
        blocks = check_cv(min(int(cv), n_groups)).split(np.arange(n_groups))
        folds = [
            (np.flatnonzero(np.isin(codes, train)), np.flatnonzero(np.isin(codes, test)))
            for train, test in blocks
        ]
    else:
        X, y = data.X, to_host(data.y)
        X = np.empty((len(y), 0)) if isinstance(X, DeviceMatrix) else X
        y = y.squeeze(axis=1) if y.shape[1] == 1 else y
        y = y if labels is None else labels
        folds = check_cv(cv, y, classifier=labels is not None).split(X, y, on_host(groups))
    has_weight = np.ones(len(data), bool) if data.weights is None else data.weights > 0
    if not (usable := renumbered(folds, has_weight)):
        raise ValueError(
            "No fold has both training and held-out rows. Tuning needs more than 1 sample, "
            "and more than one group if groups are given."
        )
    return usable
