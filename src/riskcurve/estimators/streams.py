"""Rows that arrive in parts, of which only a triangular factor for each fold is kept."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from riskcurve._checks import require_finite
from riskcurve._types import Ints
from riskcurve.estimators.inputs import FILL_IT, checked_targets, dataset_of
from riskcurve.linalg.row_factor import RowFactor
from riskcurve.tables.dataset import Dataset

MAX_STREAMED_COLUMNS = 20_000


@dataclass(frozen=True)
class FoldFactors:
    """The factor of each fold's rows (None while it has none), after `n_samples` rows."""

    factors: tuple[RowFactor | None, ...]
    n_samples: int
    target_shape: tuple[int, ...]

    @classmethod
    def of(
        cls, data: Dataset[Any], folds: Ints, n_folds: int, target_shape: tuple[int, ...]
    ) -> "FoldFactors":
        """Factorise some rows, given the fold of each."""
        if sparse.issparse(data.X):
            raise ValueError(
                "Rows given in parts must be dense: call fit on the whole sparse matrix."
            )
        if data.n_features > MAX_STREAMED_COLUMNS:
            raise ValueError(
                f"Rows given in parts may have {MAX_STREAMED_COLUMNS:,} columns, not "
                f"{data.n_features:,}: the factor that is kept is square in them. Call fit on all "
                "the rows at once."
            )
        folds = folds if data.weights is None else np.where(data.weights > 0, folds, -1)
        members = (np.flatnonzero(folds == fold) for fold in range(n_folds))
        parts = (data if len(rows) == len(data) else data.take(rows) for rows in members)
        factors = (RowFactor.of(p.X, p.y, p.weights) if len(p) else None for p in parts)
        return cls(tuple(factors), len(data), target_shape)

    @property
    def filled(self) -> list[RowFactor]:
        """The factors of the folds that have rows."""
        return [factor for factor in self.factors if factor is not None]

    @property
    def n_weighted_rows(self) -> int:
        """The number of rows of positive weight."""
        return sum(factor.count for factor in self.filled)

    def __add__(self, other: "FoldFactors") -> "FoldFactors":
        if len(self.factors) != len(other.factors):
            raise ValueError("cv cannot change between calls of partial_fit: use a new estimator.")
        pairs = zip(self.factors, other.factors, strict=True)
        factors = tuple(a + b if a and b else a or b for a, b in pairs)
        return FoldFactors(factors, self.n_samples + other.n_samples, self.target_shape)


class Dealt:
    """What pickles of release 0.1.0 hold in place of `FoldFactors`. It only reads them."""

    piles: tuple[RowFactor | None, ...]
    seen: int
    target_shape: tuple[int, ...]

    def as_fold_factors(self) -> FoldFactors:
        """The same factors, in the present form."""
        return FoldFactors(self.piles, self.seen, self.target_shape)


def is_dask(X: object) -> bool:
    """Whether X is a Dask collection, which is not to be brought into memory whole."""
    # An xarray has the method too, and gives None unless it wraps a Dask array.
    return hasattr(X, "__dask_graph__") and X.__dask_graph__() is not None


def factorise_blocks(X: Any, y: Any, weights: Any, n_folds: int) -> FoldFactors:
    """Factorise each block of a Dask array where it lies, and add the factors up in a tree.

    The folds are consecutive blocks of the rows, as they are for an array in memory.
    """
    import dask.array as da
    from dask.delayed import delayed

    X, y, weights = (
        a.to_dask_array(lengths=True) if hasattr(a, "to_dask_array") else a for a in (X, y, weights)
    )
    X = da.asarray(X)
    X = X.compute_chunk_sizes() if np.isnan(X.shape).any() else X
    if X.ndim != 2 or not X.size or y is None or len(y) != len(X):
        raise ValueError(f"X has shape {X.shape}; it needs rows, columns and a y for each row.")
    heights = X.chunks[0]
    fold_sizes = np.full(n_folds, len(X) // n_folds)
    fold_sizes[: len(X) % n_folds] += 1
    fold_ends = fold_sizes.cumsum()

    def blocks(array: Any) -> Any:
        array = da.asarray(array)
        return array.rechunk((heights, *array.shape[1:])).to_delayed().ravel()

    is_one_weight = weights is None or np.isscalar(weights)
    block_weights = [weights] * len(heights) if is_one_weight else blocks(weights)
    starts = np.cumsum([0, *heights[:-1]])
    parts = zip(blocks(X), blocks(y), block_weights, starts, heights, strict=True)
    level = [delayed(_factorise_block)(*part, fold_ends) for *part, height in parts if height]
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=False)
        unpaired = level[-1:] if len(level) % 2 else []
        level = [one + other for one, other in pairs] + unpaired
    factors: FoldFactors = level[0].compute()
    return factors


def _factorise_block(X: Any, y: Any, weights: Any, start: int, fold_ends: Ints) -> FoldFactors:
    X, y = np.asarray(X, np.float64), checked_targets(y)
    require_finite(X, f"The block of X from row {start}", FILL_IT)
    folds = fold_ends.searchsorted(start + np.arange(len(X)), side="right")
    return FoldFactors.of(dataset_of(X, y, weights), folds, len(fold_ends), y.shape[1:])
