"""Columns as a user names them in an estimator's parameters: by name, by place or by mask."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from riskcurve._types import Ints


def column_places(given: Any, estimator: Any, parameter: str) -> Ints:
    """The rising places of the columns that `given` names, for an estimator that has seen X."""
    if given is None:
        return np.zeros(0, np.intp)
    n_columns = estimator.n_features_in_
    if isinstance(given, slice):
        given = range(n_columns)[given]
    is_mask_series = isinstance(given, pd.Series) and given.dtype == bool
    if is_mask_series and given.index.inferred_type == "string":
        given = given.index[given]
    items = list(given) if _is_list(given) else [given]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_columns:
            raise ValueError(f"{parameter} is a mask of {len(items)} columns; X has {n_columns}.")
        return np.flatnonzero(items)
    names = {name: place for place, name in enumerate(getattr(estimator, "feature_names_in_", ()))}
    places = np.array([_place(item, names, n_columns, parameter) for item in items], np.intp)
    if len(np.unique(places)) < len(places):
        raise ValueError(f"{parameter} names a column twice. Give a mask as True and False.")
    return np.sort(places)


def group_codes_of(given: Any, estimator: Any, unpenalized: Ints) -> tuple[Ints, list[Any]]:
    """Each column's group, from 0 or -1 if it is `unpenalized`, and the label of each group."""
    n_columns = estimator.n_features_in_
    if isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex):
        given = given.to_dict()
    if isinstance(given, Mapping):
        labels = _labels_of_mapping(given, estimator)
    else:
        listed = list(given) if _is_list(given) else []
        if len(listed) != n_columns or any(map(_is_list, listed)):
            raise ValueError(
                f"feature_groups needs one label for each of the {n_columns} columns of X, or a "
                "dict from each label to a list of its columns."
            )
        labels = np.array(listed, dtype=object)
    is_penalised = ~np.isin(np.arange(n_columns), unpenalized)
    if (missing := np.flatnonzero(is_penalised & pd.isna(labels))).size:
        raise ValueError(
            f"feature_groups gives no group to {_name(missing[0], estimator)}. Give it one, or "
            "list it in unpenalized."
        )
    labels[~is_penalised] = None
    codes, distinct = pd.factorize(labels)
    return codes, distinct.tolist()


def _labels_of_mapping(given: Mapping[Any, Any], estimator: Any) -> np.ndarray:
    """Each column's label or None, from a map of labels to columns, or of columns to labels."""
    labels = np.full(estimator.n_features_in_, None)
    lists_columns = any(_is_list(value) or isinstance(value, slice) for value in given.values())
    for key, value in given.items():
        label, columns = (key, value) if lists_columns else (value, key)
        places = column_places(columns, estimator, "feature_groups")
        if (taken := places[pd.notna(labels[places])]).size:
            raise ValueError(f"feature_groups puts {_name(taken[0], estimator)} in two groups.")
        labels[places] = label
    return labels


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _place(item: Any, names: dict[str, int], n_columns: int, parameter: str) -> int:
    if isinstance(item, Integral) and not isinstance(item, bool):
        if not -n_columns <= int(item) < n_columns:
            raise ValueError(
                f"{parameter} names column {item}, and X has only {n_columns} (from 0)."
            )
        return int(item) % n_columns
    if not isinstance(item, str):
        raise ValueError(f"{parameter} takes the names of columns, or their places, not {item!r}.")
    if not names:
        raise ValueError(
            f"{parameter} names the column {item!r}, but X has no names. Give a DataFrame (in a "
            "pipeline, by set_output(transform='pandas')), or give places."
        )
    if item not in names:
        alike = [name for name in names if name.startswith(item)][:5]
        hint = f" If it was encoded, list its columns, such as {alike}." if alike else ""
        raise ValueError(f"{parameter} names the column {item!r}, which X does not have.{hint}")
    return names[item]


def _name(place: int, estimator: Any) -> str:
    names = getattr(estimator, "feature_names_in_", None)
    return f"column {place}" if names is None else f"the column {names[place]!r}"
