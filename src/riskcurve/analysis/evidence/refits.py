"""What only refits on folds can show: the cost of tuning, early stopping, and the weak modes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.analysis.modes import CUTOFF, split_error
from riskcurve.analysis.truth import Truth
from riskcurve.analysis.tuned_ridge import RidgeFit, table_options, tuned_ridge
from riskcurve.learners.base import FittedPath, log_grid
from riskcurve.learners.filters import GradientDescent, MinNorm
from riskcurve.learners.linear import LARGE_DESIGN
from riskcurve.linalg.blas import dense
from riskcurve.selection.metrics import MSE
from riskcurve.selection.schemes import enough_folds
from riskcurve.selection.splits import N_FOLDS, Fold, default_folds
from riskcurve.tables.dataset import Dataset

COSTLY = 2e9
"""A fit of more than this many operations is repeated as seldom as will do."""

# A refit that takes only some of the rows still has this many for each feature.
_ROWS_PER_FEATURE = 12
# Gradient descent is followed for this many times the condition number, by when it has converged.
_STEPS_PER_CONDITION = 30
_MOST_STEPS = 1e10
# If nested tuning multiplies the error by more than this, a few rows are to blame.
_EXTREME_OPTIMISM = 10


@dataclass(frozen=True, eq=False)
class NestedValidation:
    """Losses on five outer folds or, where fits are costly, on as many as test enough rows.

    Attributes
    ----------
    rows
        The rows that were tested, for each of which the losses have a row.
    shared
        Ridge's at the whole table's penalty, in whose choice the held-out fold had a say.
    nested
        Ridge's at the penalty that the other folds choose alone.
    least_error
        Ridge's error at the penalty that is best on these folds.
    descent
        Gradient descent's, with a column for each of `steps`.
    """

    rows: Ints
    shared: Floats
    nested: Floats
    least_error: float
    steps: Floats
    descent: Floats

    @classmethod
    def of(cls, data: Dataset[Floats], fit: RidgeFit, seed: int) -> Self:
        """Tune afresh on each fold of `data`, which has the rows of `fit` in any basis."""
        svd = fit.path.svd
        latest = min(_STEPS_PER_CONDITION * svd.max_eigenvalue / svd.min_eigenvalue, _MOST_STEPS)
        steps = log_grid(1, latest, per_decade=6, whole=True)
        alphas = np.append(fit.value, fit.curve.values)
        ridge, descent = (np.empty((len(data), len(values))) for values in (alphas, steps))
        nested, folds = np.empty(len(data)), _refit_folds(data, seed)
        if len(data) * data.n_features**2 > COSTLY:
            folds = enough_folds(data, folds)
        for train, test in folds:
            fold, held_out = tuned_ridge(data.take(train), table_options(seed)), data.take(test)
            nested[test] = _losses(fold.path, held_out, fold.value[0])[:, 0]
            ridge[test] = _losses(fold.path, held_out, alphas)
            # A fold takes the same steps on the summed loss as the whole table, as in tuning.
            learner = GradientDescent("auto").with_defaults(
                fold.path.svd.max_eigenvalue, len(data), len(data) / svd.max_eigenvalue
            )
            descent[test] = _losses(fold.path.with_filter(learner, len(data)), held_out, steps)
            del fold  # so that two folds are never held at once
        rows = np.sort(np.concatenate([test for _, test in folds]))
        least_error = ridge[rows].mean(axis=0).min()
        return cls(rows, ridge[rows, 0], nested[rows], least_error, steps, descent[rows])

    @property
    def optimism(self) -> float:
        """By what factor choosing the penalty on the tested rows understates the error."""
        return max(float(self.nested.mean() / (self.shared.mean() or 1.0)), 1.0)

    def bias_corrected(self, losses: Floats) -> Floats:
        """Ridge's held-out `losses` on the whole table, raised by the optimism of tuning.

        A huge optimism comes from a few rows that are predicted well only if they help to choose
        the penalty. The nested losses then show which rows those are, so their pattern is used.
        """
        if self.optimism > _EXTREME_OPTIMISM and len(losses) == len(self.nested):
            return self.nested * (losses.mean() * self.optimism / self.nested.mean())
        return losses * self.optimism


@dataclass(frozen=True)
class WeakModes:
    """In a least-squares fit, the modes along which new rows spread twice as far as its own.

    Of its `modes`, they are `count`, and make `share` of the error that comes of fitting noise.
    """

    count: int
    modes: int
    share: float

    @classmethod
    def of(cls, data: Dataset[Floats], seed: int) -> Self:
        """Find them with a tenth of the rows held out."""
        train, test = _refit_folds(data, seed, count=10)[0]
        unit_noise = Truth(np.zeros(data.n_features), 1.0)
        rows = (data.X[train], None), (dense(data.X[test]), None)
        parts = split_error(*rows, unit_noise, MinNorm(), intercept=True, cutoff=CUTOFF)
        variance = parts.mode_variance
        share = variance[parts.weak].sum() / (variance.sum() or 1.0)
        return cls(int(parts.weak.sum()), len(variance), float(share))


def most_refit_rows(data: Dataset[Floats]) -> int:
    """A refit copies its rows, so on a large, tall table it takes only some of them."""
    n, d = data.X.shape
    return max(n // 3, _ROWS_PER_FEATURE * d, LARGE_DESIGN // d + 2)


def _refit_folds(data: Dataset[Floats], seed: int, count: int = N_FOLDS) -> list[Fold]:
    rng, most = np.random.default_rng(seed), most_refit_rows(data)
    return [
        (np.sort(rng.choice(train, most, replace=False)) if len(train) > most else train, test)
        for train, test in default_folds(data, np.random.default_rng(seed), count)
    ]


def _losses(path: FittedPath, test: Dataset[Floats], values: Floats) -> Floats:
    """The squared errors of a path on other rows, by row and by value of its parameter."""
    return MSE.losses(test.y, path.predictor(test.X, len(values))(values[:, None])).T
