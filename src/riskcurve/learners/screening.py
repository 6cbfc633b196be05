"""A quick guess at the useful range of a ridge penalty, for paths that fit each one separately."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from riskcurve._types import Floats
from riskcurve.linalg.blas import column_squares, sum_of_squares
from riskcurve.linalg.design import Design

# A column explains this chi-square by luck once in 15,000 times.
_SURE_SIGNAL = 16
# It explains this one by luck once in 12 times.
_POSSIBLE_SIGNAL = 3
# A dense table is judged on about this many rows and columns.
_ROWS_SAMPLED = 200
_COLUMNS_SAMPLED = 500


@dataclass(frozen=True)
class MarginalFits:
    """The fits of the targets to each column on its own. The columns may be singular modes.

    Attributes
    ----------
    squares
        Each column's squared length.
    chi_squares
        The sum of squares that it explains, as a multiple of what chance would.
    """

    squares: Floats
    chi_squares: Floats

    @classmethod
    def of(cls, design: Design, y: Floats, squares: Floats, products: Floats) -> Self:
        """From the columns' `products` with the reduced targets `y`, by column and target."""
        chance = (sum_of_squares(y) or 1.0) / design.centering.n_copies
        return cls(squares, column_squares(products.T) / (squares * chance))

    @classmethod
    def of_columns(cls, design: Design, y: Floats) -> Self:
        """Those of the design's own columns, without any that are constant."""
        varies = design.squares > np.square(design.tolerance * design.lengths)
        return cls.of(design, y, design.squares[varies], design.transposed_times(y)[varies])

    def likely_penalties(self, penalties: Floats) -> tuple[float, float]:
        """Among these ridge penalties, one that is surely not too weak, and one that may be needed.

        The columns are taken to be uncorrelated. Both answers minimise Mallows' criterion, but
        charge more than its 2 for a degree of freedom.
        """
        # Columns of nearly the same length are shrunk alike, so they are counted together.
        logs, bins = np.unique(np.round(np.log(self.squares), 1), return_inverse=True)
        gains = np.exp(logs) / (np.exp(logs) + penalties[:, None])
        explained = (gains * (2 - gains)) @ np.bincount(bins, self.chi_squares)
        freedom = gains @ np.bincount(bins)
        # At a penalty above every column, a signal that is thinly spread would go unseen.
        top = self.squares.max(initial=penalties.min())

        def best_at(price: float) -> float:
            return float(min(penalties[np.argmin(price * freedom - explained)], top))

        return best_at(_SURE_SIGNAL), best_at(_POSSIBLE_SIGNAL)


def typical_square(X: Any) -> float:
    """The squared length, after centring, of a column in the lower quartile of X's entries.

    A penalty that is far above this leaves most of the table unused, however little a few large
    columns or wild cells then seem to gain from a weaker one.
    """
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        counts, squares = np.bincount(X.indices, minlength=X.shape[1]), X.power(2).sum(axis=0)
    else:
        sample = X[
            :: math.ceil(len(X) / _ROWS_SAMPLED), :: math.ceil(X.shape[1] / _COLUMNS_SAMPLED)
        ]
        sizes = np.sort(np.abs(sample - np.median(sample, axis=0)), axis=0)
        kept = sizes[: math.ceil(0.95 * len(sizes))]  # without the wildest cells
        counts, squares = np.count_nonzero(kept, axis=0), len(X) * np.square(kept).mean(axis=0)
    if not counts.any():
        return np.inf
    return float(np.quantile(squares, 0.25, weights=counts, method="inverted_cdf"))
