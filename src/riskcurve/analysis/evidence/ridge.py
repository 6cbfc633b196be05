"""Ridge on one design, with its held-out errors, in little more memory than the design's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence.losses import row_losses
from riskcurve.learners.filters import Ridge
from riskcurve.learners.fits import FilterPath
from riskcurve.learners.tuning import least_error, search_penalty, steadied
from riskcurve.learners.validation import Folds, RidgeShortcut, Split, Validation, Validator
from riskcurve.linalg.design import Design
from riskcurve.linalg.svd import Svd

# From this many cells on, a tall design's left vectors are worked out again and not stored.
_LARGE = 2**21
_ROWS_A_FEATURE = 12


@dataclass(frozen=True, eq=False)
class TunedFit:
    """Ridge with the penalty that `TunedRidge` would choose.

    `losses` are each row's when held out, and `min_norm_losses` are those with no penalty.
    """

    path: FilterPath
    validator: Validator
    curve: Validation
    alpha: float
    losses: Floats
    min_norm_losses: Floats

    @classmethod
    def of(cls, X: Floats, y: Floats, splits: list[Split] | None) -> Self:
        """Tune by leave-one-out, or on the `splits` if there are any."""
        path = ridge_path(X, y)
        validator = validator_of(path, X, y, splits)
        curve, alpha = searched(path, validator)
        losses = row_losses(validator, np.array([alpha, 0.0]))
        return cls(path, validator, curve, alpha, losses[:, 0], losses[:, 1])

    def compact_rows(self, X: Floats) -> Floats:
        """`X` or, if it is wide, its rows in the basis of its modes, where ridge fits the same."""
        svd = self.path.svd
        return np.multiply(svd.U, svd.s, order="C") if 1.5 * len(svd.s) < X.shape[1] else X


def ridge_path(X: Floats, y: Floats) -> FilterPath:
    """Ridge with an intercept, at every penalty."""
    path = FilterPath(Ridge("auto"), Design.of(X, intercept=True), y)
    if _is_large_and_tall(path.svd):
        path.svd = _StreamedSvd(path.svd.design, path.svd.s, None, path.svd.known_V)
    return path


def without_rows(path: FilterPath) -> FilterPath:
    """Let go of a tall path's rows. It can still predict and make folds, but leave none out."""
    if path.svd.known_V is not None:
        path.svd = replace(path.svd, design=path.svd.design.without_rows())
    return path


def validator_of(path: FilterPath, X: Floats, y: Floats, splits: list[Split] | None) -> Validator:
    """Exact leave-one-out, or refits on the `splits` if there are any."""
    if splits is None:
        return RidgeShortcut(path.svd, y)
    return (_StreamedFolds if _is_large_and_tall(path.svd) else Folds)(path, X, y, splits)


def searched(path: FilterPath, validator: Validator) -> tuple[Validation, float]:
    """The held-out error by penalty, and the penalty to use."""
    curve = search_penalty(validator, path.svd)
    return curve, float(steadied(least_error(curve), curve, path).values.item())


def lightened(splits: list[Split], shape: tuple[int, ...], rng: np.random.Generator) -> list[Split]:
    """The splits of a large, tall table with fewer training rows, since a refit copies them."""
    rows, columns = shape
    most = max(rows // 3, _ROWS_A_FEATURE * columns, _LARGE // columns + 2)
    return [
        (np.sort(rng.choice(train, most, replace=False)) if len(train) > most else train, test)
        for train, test in splits
    ]


def fold_losses(X: Floats, y: Floats, splits: list[Split], alpha: float) -> Floats:
    """Each row's loss when its fold is held out, at one penalty."""
    losses = np.empty(len(y))
    for train, test in splits:
        predictions = _rowless(X, y, train, test)(np.array([[alpha]]))[0]
        losses[test] = np.square(predictions - y[test]).mean(axis=1)
    return losses


def tested(path: FilterPath, X: Floats, y: Floats, values: Floats) -> Floats:
    """The losses of a path on other rows, by row and by value of its parameter."""
    return np.square(path.predictor(X, len(values))(values[:, None]) - y).mean(axis=2).T


def _is_large_and_tall(svd: Svd) -> bool:
    rows, columns = svd.design.shape
    return svd.reduced_U is None and rows * columns > _LARGE


class _StreamedSvd(Svd):
    def left_rows(self, rows: slice) -> Floats:
        return self.design.predict(self.design.X[rows], self.V / self.s)


class _StreamedFolds(Folds):
    """Folds that keep none of their rows."""

    def __init__(self, path: FilterPath, X: Floats, y: Floats, splits: list[Split]) -> None:
        Validator.__init__(self, y, None)
        self.folds = [(test, _rowless(X, y, train, test)) for train, test in splits]


def _rowless(X: Floats, y: Floats, train: Ints, test: Ints) -> Callable[[Floats], Floats]:
    part = without_rows(ridge_path(X[train], y[train]))
    return lambda values: part.predictor(X[test], fits=0)(values)
