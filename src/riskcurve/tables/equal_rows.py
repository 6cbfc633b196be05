"""Find the rows of a matrix that are copies of each other."""

from hashlib import blake2b

import numpy as np
import pandas as pd

from riskcurve._types import Floats, Ints

_COLUMNS_SAMPLED = 16


def equal_rows(X: Floats) -> Ints:
    """Codes from 0, in order of first appearance, that equal rows share."""
    # A weighted sum of a few columns tells most rows apart, so only the others are read whole.
    some = X[:, :: max(X.shape[1] // _COLUMNS_SAMPLED, 1)]
    with np.errstate(over="ignore", invalid="ignore"):
        sums = (some * np.cos(np.arange(some.shape[1]))).sum(axis=1)
    _, codes, counts = np.unique(sums, return_inverse=True, return_counts=True)
    if len(counts) == len(X):
        return np.arange(len(X))
    keys, is_suspect = np.arange(len(X)).astype(object), counts[codes] > 1
    for row in np.flatnonzero(is_suspect):
        # Adding zero makes the row contiguous, and turns -0.0 into 0.0.
        keys[row] = blake2b((X[row] + 0.0).data).digest()
    return pd.factorize(keys)[0]
