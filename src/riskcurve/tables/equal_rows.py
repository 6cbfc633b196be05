"""Find the rows of a matrix that are copies of each other."""

from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from riskcurve._types import Floats, Ints

_COLUMNS_SAMPLED = 16
# Equal rows are no copies if counting the targets adds this share to the number of distinct rows.
_DIFFERING_TARGETS = 0.25

MANY_COPIES = 0.05
"""From this share of copies among the rows, tuning would favour a model that recalls them."""


def equal_rows(X: Any) -> Ints:
    """Codes from 0, in order of first appearance, that equal rows share. X may be sparse."""
    if sparse.issparse(X):
        X = _entries_by_row(X)
    # A weighted sum of a few columns tells most rows apart, so only the others are read whole.
    sampled = X[:, :: max(X.shape[1] // _COLUMNS_SAMPLED, 1)]
    with np.errstate(over="ignore", invalid="ignore"):
        sums = (sampled * np.cos(np.arange(sampled.shape[1]))).sum(axis=1)
    _, codes, counts = np.unique(sums, return_inverse=True, return_counts=True)
    if len(counts) == len(X):
        return np.arange(len(X))
    keys, is_suspect = np.arange(len(X)).astype(object), counts[codes] > 1
    for row in np.flatnonzero(is_suspect):
        # Adding zero makes the row contiguous, and turns -0.0 into 0.0.
        keys[row] = blake2b((X[row] + 0.0).data).digest()
    return pd.factorize(keys)[0]


def _entries_by_row(X: Any) -> Floats:
    """Each row's nonzero entries and their columns, padded to one length."""
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    counts = np.diff(X.indptr)
    entries = np.zeros((len(counts), max(counts.max(), 1), 2))
    entries[np.arange(entries.shape[1]) < counts[:, None]] = np.column_stack([X.data, X.indices])
    return entries.reshape(len(counts), -1)


def copies(X: Any, y: Floats) -> Ints | None:
    """A code for each row, which is shared by its copies; None if no row is a copy of another.

    If rows with equal features often differ in their targets, then rows that are equal in both are
    coincidences and not copies.
    """
    same_features = equal_rows(X)
    if same_features.max() == len(y) - 1:
        return None
    codes = equal_rows(np.column_stack([same_features, y]))
    n_distinct_features, n_distinct = same_features.max() + 1, codes.max() + 1
    are_coincidences = n_distinct >= (1 + _DIFFERING_TARGETS) * n_distinct_features
    return None if are_coincidences or n_distinct == len(y) else codes


def will_recur(codes: Ints) -> bool:
    """Whether so few rows are distinct that new rows will repeat them too."""
    return bool(codes.max() < max(10, len(codes) / 20))
