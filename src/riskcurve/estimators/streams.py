"""Deal rows in turn into piles, of which only the triangular factors are kept."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_consistent_length

from riskcurve._checks import require_finite
from riskcurve._types import Floats
from riskcurve.estimators.rows import FILL_IT, checked_targets, checked_weights
from riskcurve.linalg.row_factor import RowFactor

MAX_STREAMED_COLUMNS = 20_000


@dataclass(frozen=True)
class Dealt:
    """The factor of each pile (None while it is empty), after `seen` rows."""

    piles: tuple[RowFactor | None, ...]
    seen: int
    target_shape: tuple[int, ...]


def deal(X: Any, y: Floats, weights: Floats | None, piles: int, first: int) -> Dealt:
    """Put row i into pile ``(first + i) % piles``, so that the parts' sizes do not matter."""
    check_consistent_length(X, y)
    if sparse.issparse(X):
        raise ValueError("Rows given in parts must be dense: call fit on the whole sparse matrix.")
    if X.shape[1] > MAX_STREAMED_COLUMNS:
        raise ValueError(
            f"Rows given in parts may have {MAX_STREAMED_COLUMNS:,} columns, not {X.shape[1]:,}: "
            "the factor that is kept is square in them. Call fit on all the rows at once."
        )
    targets, factors = y.reshape(len(y), -1), []
    for pile in range(piles):
        rows: Any = slice((pile - first) % piles, None, piles)
        if weights is not None and not weights[rows].all():
            rows = np.arange(len(y))[rows][weights[rows] > 0]
        some = None if weights is None else weights[rows]
        factors.append(RowFactor.of(X[rows], targets[rows], some) if len(y[rows]) else None)
    return Dealt(tuple(factors), len(y), y.shape[1:])


def merged(one: Dealt, other: Dealt) -> Dealt:
    """The piles of both sets of rows."""
    if len(one.piles) != len(other.piles):
        raise ValueError("cv cannot change between calls of partial_fit: use a new estimator.")
    piles = tuple(a + b if a and b else a or b for a, b in zip(one.piles, other.piles, strict=True))
    return Dealt(piles, one.seen + other.seen, one.target_shape)


def is_dask(X: object) -> bool:
    """Whether X is a Dask collection, which is not to be brought into memory whole."""
    return hasattr(X, "__dask_graph__")


def deal_blocks(X: Any, y: Any, weights: Any, piles: int) -> Dealt:
    """Deal each block of a Dask array where it lies, and merge the factors in a tree."""
    import dask.array as da
    from dask.delayed import delayed

    X, y = (a.to_dask_array(lengths=True) if hasattr(a, "to_dask_array") else a for a in (X, y))
    X = X.compute_chunk_sizes() if np.isnan(X.shape).any() else X
    if X.ndim != 2 or not X.size or y is None or len(y) != len(X):
        raise ValueError(f"X has shape {X.shape}; it needs rows, columns and a y for each row.")
    heights = X.chunks[0]

    def blocks(array: Any) -> Any:
        array = da.asarray(array)
        return array.rechunk((heights, *array.shape[1:])).to_delayed().ravel()

    shares = (
        [weights] * len(heights) if weights is None or np.isscalar(weights) else blocks(weights)
    )
    parts = zip(blocks(X), blocks(y), shares, np.cumsum([0, *heights[:-1]]), heights, strict=True)
    level = [delayed(_deal_block)(*part, piles) for *part, height in parts if height]
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=False)
        level = [delayed(merged)(*pair) for pair in pairs] + level[len(level) // 2 * 2 :]
    dealt: Dealt = level[0].compute()
    return dealt


def _deal_block(X: Any, y: Any, weights: Any, first: int, piles: int) -> Dealt:
    X = np.asarray(X, np.float64)
    require_finite(X, f"The block of X from row {first}", FILL_IT)
    return deal(X, checked_targets(y), checked_weights(weights, len(X)), piles, int(first))
