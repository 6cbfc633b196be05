"""The curves of a diagnosis: tuned ridge and least squares, by rows and by the table's columns."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from riskcurve._types import Arrays, Bools, Floats, Ints
from riskcurve.analysis.evidence.comparisons import WORTHWHILE, clearly_below
from riskcurve.analysis.evidence.refits import most_refit_rows
from riskcurve.analysis.tuned_ridge import RidgeFit, table_options
from riskcurve.curves.experiment import Experiment, Holdout
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import parse_sizes
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import Ridge
from riskcurve.linalg.blas import matmul
from riskcurve.runner.cache import Cache
from riskcurve.runner.jobs import WHOLE, Job, Share, run
from riskcurve.selection.splits import N_FOLDS, held_out
from riskcurve.selection.tuning import tune
from riskcurve.tables.dataset import Dataset

_SHARES = 1 / np.array([32, 16, 8, 4, 2])
_AROUND_THE_PEAK = np.array([0.7, 1, 1.4])
_FEWEST_TO_FIT = 5
# Random orders of the columns: fewer once a fit takes more than this many operations.
_ORDERS, _ORDERS_IF_COSTLY, _COSTLY = 4, 1, 2e9


def measured(fields: dict[str, Any], learner: Learner, n: Any, d: Any) -> RiskCurve:
    """The curve of values that lie along the one of n, d and the parameter that is a sequence."""
    rows, columns = parse_sizes(n, "n"), parse_sizes(d, "d")
    shape = len(rows), len(columns), -1
    on_grid = {name: np.reshape(values, shape) for name, values in fields.items()}
    return label_curve(on_grid, source="measurement", learner=learner, n=rows, d=columns)


def by_rows(data: Dataset[Floats], rank: int, seed: int) -> RiskCurve:
    """A few splits as `measure` makes them, at up to half the rows and round the peak."""
    splits = held_out(data, len(data) // N_FOLDS, whole_groups=True).seeded(seed)
    most = min(splits.n_pool, most_refit_rows(data))
    near_peak = [rank + 1] if rank**3 > _COSTLY / 2 else (rank + 1) * _AROUND_THE_PEAK
    wanted = np.rint([*(len(data) * _SHARES), *near_peak])
    n = np.unique([size for size in wanted if _FEWEST_TO_FIT <= size < most] or [most]).astype(int)
    holdout, d = Holdout(data, data, splits), np.array([data.n_features])
    experiment = _InProcess(holdout, _TunedAndUnpenalised("auto"), n, d)
    is_costly = n[-1] * d[0] * min(n[-1], d[0]) > _COSTLY
    errors = run(experiment, 1 if is_costly else N_FOLDS, Cache(seed)).means()["test"]
    fields = {"test": errors[..., 0], "min_norm": errors[..., 1]}
    return measured(fields, Ridge("auto"), n, data.n_features)


class _TunedAndUnpenalised(Ridge):
    """Tuned ridge and least squares as two values of one learner, so that they share their work."""

    @property
    def values(self) -> Floats:
        return np.array([np.nan, 0.0])  # NaN stands for the tuned penalty


class _InProcess(Experiment):
    stays_in_process: ClassVar[bool] = True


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
        fields = {"test": [error], "min_norm": [fit.curve.error[0, 0]]}
        half, is_falling = None, False
        if subsets.sizes:
            means = run(subsets, len(subsets.orders), Cache(seed)).means()
            fields["test"][:0] = means["test"] / whole * error
            fields["min_norm"][:0] = means["min_norm"]
            half = float(means["half"].mean() / whole)
            is_clear = clearly_below(fit.losses, means["half"], data.groups)
            is_falling = half * WORTHWHILE > 1 and is_clear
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
        is_costly = n * d * min(n, d) * n_folds > _COSTLY
        rng, start = np.random.default_rng(seed), _order_by_content(data.X, sources)
        orders = [
            rng.permutation(start) for _ in range(_ORDERS_IF_COSTLY if is_costly else _ORDERS)
        ]
        # Each order is used from both ends, so every column is in half of the halves.
        orders += [order[::-1] for order in orders]
        # The peak of least squares is where the features meet the training rows.
        n_train = n - 1 if n_folds == 1 else n * (1 - 1 / n_folds)
        peak = (n_train - 1) * n_columns / d
        near_peak = [peak] if is_costly else peak * _AROUND_THE_PEAK
        wanted = map(round, [*(n_columns * _SHARES), *near_peak])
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
    if not sparse.issparse(X):
        return np.compress(are_taken, X, axis=1)
    X = X[:, np.flatnonzero(are_taken)]
    return X.toarray() if X.nnz > X.shape[0] * X.shape[1] / 4 else X  # if the levels are left out


def _order_by_content(X: Floats, sources: Ints) -> Ints:
    """The table's columns in an order that their contents decide, and not their places."""
    weights = np.random.default_rng(0).standard_normal((X.shape[0], 1))
    keys = np.square(matmul(X.T, weights - weights.mean())[:, 0])
    return np.argsort(np.bincount(sources, keys), kind="stable")
