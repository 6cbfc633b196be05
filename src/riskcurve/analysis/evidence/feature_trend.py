"""Would more columns help? The error of tuned ridge on random subsets of those in hand."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from riskcurve._types import Arrays, Bools, Floats, Ints
from riskcurve.analysis.evidence.comparisons import WORTHWHILE, clearly_below
from riskcurve.analysis.evidence.curves import AROUND_THE_PEAK, SHARES, measured
from riskcurve.analysis.evidence.refits import COSTLY
from riskcurve.analysis.tuned_ridge import RidgeFit, table_options
from riskcurve.curves.result import RiskCurve
from riskcurve.learners.filters import Ridge
from riskcurve.linalg.blas import matmul
from riskcurve.runner.cache import Cache
from riskcurve.runner.jobs import WHOLE, Job, Share, run
from riskcurve.selection.splits import N_FOLDS
from riskcurve.selection.tuning import tune
from riskcurve.tables.dataset import Dataset

# The random orders of the columns. If fits are costly, there is only one.
_ORDERS = 4


@dataclass(frozen=True, eq=False)
class FeatureTrend:
    """How the error moves with the number of columns, which is the axis d of `profile`.

    `half` is the error on a random half of them, as a multiple of that on all; None if there is
    only one column. `is_falling` says whether that gap is clear and worth having.
    """

    profile: RiskCurve
    half: float | None
    is_falling: bool

    @classmethod
    def of(cls, fit: RidgeFit, sources: Ints, error: float, seed: int) -> Self:
        """Measure it, where `fit` is that to all columns and the profile is to end at `error`.

        `sources` holds, for each feature, the column of the table that it encodes.
        """
        data, n_columns = fit.path.data, int(sources.max()) + 1
        subsets = _ColumnSubsets.of(data, sources, seed)
        whole = fit.losses.mean() or 1.0
        tuned, min_norm = [error], [fit.curve.error[0, 0]]
        half, is_falling = None, False
        if subsets.sizes:
            means = run(subsets, len(subsets.orders), Cache(seed)).means()
            tuned = [*(means["test"] / whole * error), *tuned]
            min_norm = [*means["min_norm"], *min_norm]
            half = float(means["half"].mean() / whole)
            is_clear = clearly_below(fit.losses, means["half"], data.groups)
            is_falling = half * WORTHWHILE > 1 and is_clear
        fields = {"test": tuned, "min_norm": min_norm}
        profile = measured(fields, Ridge("auto"), len(data), [*subsets.sizes, n_columns])
        return cls(profile, half, is_falling)


@dataclass(frozen=True, eq=False)
class _ColumnSubsets(Job):
    """Each repeat tunes ridge on the first columns of one order. Text columns stay whole."""

    data: Dataset[Floats]
    sources: Ints
    orders: list[Ints]
    sizes: list[int]
    seed: int

    stays_in_process: ClassVar[bool] = True

    @classmethod
    def of(cls, data: Dataset[Floats], sources: Ints, seed: int) -> Self:
        (n, d), n_columns = data.X.shape, int(sources.max()) + 1
        n_folds = 1 if data.n_groups is None else min(N_FOLDS, data.n_groups)
        is_costly = n * d * min(n, d) * n_folds > COSTLY
        rng, start = np.random.default_rng(seed), _order_by_content(data.X, sources)
        orders = [rng.permutation(start) for _ in range(1 if is_costly else _ORDERS)]
        # Each order is used from both ends, so every column is in half of the halves.
        orders += [order[::-1] for order in orders]
        # The peak of least squares is where the features meet the training rows.
        n_train = n - 1 if n_folds == 1 else n * (1 - 1 / n_folds)
        peak = (n_train - 1) * n_columns / d
        near_peak = [peak] if is_costly else peak * AROUND_THE_PEAK
        wanted = map(round, [*(n_columns * SHARES), *near_peak])
        sizes = sorted({size for size in wanted if 1 <= size < n_columns})
        return cls(data, sources, orders, sizes, seed)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.data), self.data.n_features

    def __call__(self, index: int, rng: np.random.Generator, share: Share = WHOLE) -> Arrays:
        order, errors = self.orders[index], []
        places = np.argsort(order)[self.sources]
        for size in self.sizes:
            X = _columns(self.data.X, places < size)
            path = Ridge("auto").fit(self.data.with_features(X), table_options(self.seed))
            # The grid alone is fine enough for a trend, and takes half the time of a full search.
            fit = tune(path.with_filter(Ridge(path.candidates()), path.n))
            # A validation curve starts at no penalty, which is least squares.
            errors.append((fit.chosen.error.item(), fit.curve.error[0, 0]))
            if size == round(len(order) / 2):
                half = fit.losses
            del X, path, fit  # so that two subsets are never held at once
        tuned, least_squares = np.array(errors).T
        return {"test": tuned, "min_norm": least_squares, "half": half}


def _columns(X: Any, are_taken: Bools) -> Any:
    """Some columns of X. A sparse X turns dense if most of its zeros were in the others."""
    if not sparse.issparse(X):
        return np.compress(are_taken, X, axis=1)
    X = X[:, np.flatnonzero(are_taken)]
    return X.toarray() if X.nnz > X.shape[0] * X.shape[1] / 4 else X


def _order_by_content(X: Floats, sources: Ints) -> Ints:
    """The table's columns sorted by a hash of their values, so that moving one changes nothing."""
    weights = np.random.default_rng(0).standard_normal((X.shape[0], 1))
    keys = np.square(matmul(X.T, weights - weights.mean())[:, 0])
    return np.argsort(np.bincount(sources, keys), kind="stable")
