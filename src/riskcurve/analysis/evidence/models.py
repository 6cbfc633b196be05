"""What only refits can show: the cost of tuning, early stopping, and the curve in rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence.ridge import (
    TunedFit,
    lightened,
    ridge_path,
    searched,
    tested,
    validator_of,
)
from riskcurve.analysis.evidence.rows import Rows
from riskcurve.analysis.modes import CUTOFF, split_error
from riskcurve.analysis.truth import Truth
from riskcurve.learners.base import log_grid
from riskcurve.learners.filters import GradientDescent, MinNorm
from riskcurve.learners.fits import FilterPath
from riskcurve.learners.tuning import penalty_grid
from riskcurve.learners.validation import default_splits

_SHARES_OF_ROWS = 1 / np.array([32, 16, 8, 4, 2])
AROUND_THE_PEAK = np.array([0.7, 1, 1.4])
_FEWEST_TO_FIT = 5
_UPSET = 10


@dataclass(frozen=True, eq=False)
class Profile:
    """Held-out mean squared error along one axis.

    Attributes
    ----------
    at
        Features, rows, penalties or steps, rising.
    error
        That of tuned ridge or, along penalties and steps, of the fit that stops there.
    min_norm
        Along features and rows, the error of least squares.
    stderr
        Along penalties, the standard error of `error`.
    """

    at: Floats
    error: Floats
    min_norm: Floats | None = None
    stderr: Floats | None = None

    def __post_init__(self) -> None:
        for values in vars(self).values():
            if values is not None:
                values.setflags(write=False)


@dataclass(frozen=True)
class WeakModes:
    """In a least-squares fit, the modes along which new rows spread twice as far as its own.

    Of its `modes`, they are `count`, and make `share` of the error that comes of fitting noise.
    """

    count: int
    modes: int
    share: float

    @classmethod
    def of(cls, rows: Rows, X: Floats, seed: int) -> Self:
        """Find them with a tenth of `rows`, whose design is `X`, held out."""
        (split,) = lightened(rows.splits(seed, folds=10)[:1], X.shape, np.random.default_rng(seed))
        train, test = (X[split[0]], None), (X[split[1]], None)
        unit_noise = Truth(np.zeros(X.shape[1]), 1.0)
        parts = split_error(train, test, unit_noise, MinNorm(), True, CUTOFF)
        variance = parts.mode_variance
        share = variance[parts.weak].sum() / (variance.sum() or 1.0)
        return cls(int(parts.weak.sum()), len(variance), float(share))


@dataclass(frozen=True, eq=False)
class Refits:
    """Losses on held-out folds, with a row for each row of the table.

    Attributes
    ----------
    chosen
        Ridge's at the whole table's penalty, in whose choice the fold had a say.
    nested
        Ridge's at the penalty that the other folds choose alone.
    least
        Ridge's error at the penalty that is best on these folds.
    descent
        Gradient descent's, with a column for each of `steps`.
    """

    chosen: Floats
    nested: Floats
    least: float
    steps: Floats
    descent: Floats
    by_rows: Profile

    @classmethod
    def of(cls, rows: Rows, X: Floats, fit: TunedFit, seed: int) -> Self:
        """Refit on five folds of `rows`, whose design, in any orthonormal basis, is `X`."""
        svd, rng = fit.path.svd, np.random.default_rng(seed)
        splits = lightened(rows.splits(seed), X.shape, rng)
        steps = log_grid(
            1, min(30 * svd.max_eigenvalue / svd.s[-1] ** 2, 1e10), per_decade=6, whole=True
        )
        step_size = fit.path.n / svd.max_eigenvalue
        sizes = _sizes(min(len(train) for train, _ in splits), len(rows), len(svd.s))
        alphas = np.append(fit.alpha, fit.curve.values)
        ridge, stopped = (np.empty((len(rows), len(values))) for values in (alphas, steps))
        nested = np.empty(len(rows))
        errors = []
        for train, test in splits:
            train, held = _shuffled(train, rows.groups, rng), (X[test], rows.y[test])
            for size in [*sizes, len(train)]:
                path = None  # the last one is let go before the next is made
                path, alpha = _tuned(X, rows, train[:size], rng)
                losses = tested(path, *held, np.array([alpha, 0.0]))
                errors.append([size, *losses.mean(axis=0)])
            assert path is not None
            nested[test], ridge[test] = losses[:, 0], tested(path, *held, alphas)
            # As in `Folds`, a fold takes the same steps on the summed loss as the whole table.
            path.n = len(rows)
            path.learner = GradientDescent("auto").settled(
                path.svd.max_eigenvalue, path.n, step_size
            )
            stopped[test] = tested(path, *held, steps)
        at, tuned, plain = np.reshape(errors, (len(splits), -1, 3)).T
        weights = [len(test) for _, test in splits]
        by_rows = Profile(at.mean(1).round(), *(np.average(e, 1, weights) for e in (tuned, plain)))
        return cls(ridge[:, 0].copy(), nested, ridge.mean(axis=0).min(), steps, stopped, by_rows)

    @property
    def flattery(self) -> float:
        """By what factor choosing the penalty on the tested rows understates the error."""
        return max(float(self.nested.mean() / (self.chosen.mean() or 1.0)), 1.0)

    def unflattered(self, losses: Floats) -> Floats:
        """Ridge's held-out `losses` on the whole table, raised by the cost of tuning.

        A huge cost comes of rows that only a penalty chosen with them can tame. It stays on those.
        """
        if self.flattery > _UPSET and len(losses) == len(self.nested):
            return self.nested * (losses.mean() * self.flattery / self.nested.mean())
        return losses * self.flattery


def _sizes(most: int, rows: int, rank: int) -> list[int]:
    """Numbers of training rows below `most`, with that of the peak among them."""
    sizes = {round(size) for size in (*(rows * _SHARES_OF_ROWS), *((rank + 1) * AROUND_THE_PEAK))}
    return sorted(size for size in sizes if _FEWEST_TO_FIT <= size < most)


def _shuffled(train: Ints, groups: Ints | None, rng: np.random.Generator) -> Ints:
    """The rows in a random order in which groups stay together: fewer rows are fewer groups."""
    train = rng.permutation(train)
    if groups is None:
        return train
    return train[np.argsort(rng.permutation(groups.max() + 1)[groups[train]], kind="stable")]


def _tuned(
    X: Floats, rows: Rows, train: Ints, rng: np.random.Generator
) -> tuple[FilterPath, float]:
    X, y = X[train], rows.y[train]
    path, groups = ridge_path(X, y), None if rows.groups is None else rows.groups[train]
    splits = None if groups is None else default_splits(len(X), groups, False, rng)
    if splits == []:  # one group leaves nothing to hold out, so fit as little as possible
        return path, float(penalty_grid(path.svd)[-1])
    return path, searched(path, validator_of(path, X, y, splits))[1]
