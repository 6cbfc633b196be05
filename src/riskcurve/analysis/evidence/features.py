"""Tuned ridge's error on random subsets of the table's own columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence.losses import clearly_below, row_losses
from riskcurve.analysis.evidence.models import AROUND_THE_PEAK, Profile
from riskcurve.analysis.evidence.ridge import TunedFit, ridge_path, validator_of, without_rows
from riskcurve.analysis.evidence.rows import Rows
from riskcurve.learners.tuning import penalty_grid
from riskcurve.learners.validation import Split

_SHARES = 1 / np.array([64, 32, 16, 8, 4, 2])
# Each order is used from both ends, so every column is in half of the halves.
_ORDERS, _ORDERS_IF_COSTLY, _COSTLY = 4, 1, 2e9
# A fall of 3% in RMSE from doubling the columns is the least that is worth collecting for.
_WORTHWHILE = 0.97**2


@dataclass(frozen=True, eq=False)
class FeatureTrend:
    """How the error moves with the number of columns.

    `half` is the error on a random half of them, as a multiple of that on all; None if there is
    only one column. `is_falling` says whether that gap is clear and worth having.
    """

    profile: Profile
    half: float | None
    is_falling: bool

    @classmethod
    def of(cls, rows: Rows, fit: TunedFit, error: float, seed: int) -> Self:
        """Measure it, where `fit` is that to all columns and the profile ends at `error`."""
        count, (n, d) = len(rows.columns), rows.X.shape
        splits = None if rows.groups is None else rows.splits(seed)
        costly = n * d * min(n, d) * (len(splits) if splits else 1) > _COSTLY
        rng, base = np.random.default_rng(seed), rows.column_order()
        orders = [rng.permutation(base) for _ in range(_ORDERS_IF_COSTLY if costly else _ORDERS)]
        orders += [order[::-1] for order in orders]
        # The peak of least squares is where the columns meet the training rows.
        peak = (len(splits[0][0]) - 1 if splits else n - 2) * count / d
        wanted = [*(count * _SHARES), *([peak] if costly else peak * AROUND_THE_PEAK)]
        sizes = sorted({round(size) for size in wanted if 1 <= round(size) < count})
        whole = fit.losses.mean() or 1.0
        points, half, is_falling = [], None, False
        for size in sizes:
            draws = np.array([_losses(rows, order[:size], splits) for order in orders])
            tuned = draws[..., 0].mean(axis=0)
            points.append((size, tuned.mean() / whole * error, draws[..., 1].mean()))
            if size == round(count / 2):
                half = float(tuned.mean() / whole)
                is_falling = half * _WORTHWHILE > 1 and clearly_below(
                    fit.losses, tuned, rows.groups
                )
        points.append((count, error, fit.min_norm_losses.mean()))
        return cls(Profile(*np.array(points, float).T), half, is_falling)


def _losses(rows: Rows, columns: Ints, splits: list[Split] | None) -> Floats:
    """Each row's loss under tuned ridge and under least squares, on some columns of the table."""
    X = np.compress(np.isin(rows.sources, columns), rows.X, axis=1)
    path = ridge_path(X, rows.y) if splits is None else without_rows(ridge_path(X, rows.y))
    losses = row_losses(validator_of(path, X, rows.y, splits), penalty_grid(path.svd))
    return losses[:, [losses.mean(axis=0).argmin(), 0]]
