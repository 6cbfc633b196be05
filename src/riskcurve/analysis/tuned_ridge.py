"""Tuned ridge on a whole table: the one fit that both a forecast and a diagnosis start from."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import FitOptions
from riskcurve.learners.filters import Ridge, RidgePath
from riskcurve.selection.splits import Fold
from riskcurve.selection.tuning import TunedFit, tune
from riskcurve.selection.validation import cross_validated_losses
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.equal_rows import copies

RidgeFit: TypeAlias = TunedFit[RidgePath]


@dataclass(frozen=True)
class Duplicates:
    """Rows that repeat an earlier row's features and target.

    Attributes
    ----------
    pairs
        Each such row and the first row like it, by place from 0.
    optimistic_error
        If the copies are many, the leave-one-out error, in which they predict each other. Every
        other number then holds copies out together.
    """

    pairs: tuple[tuple[int, int], ...]
    optimistic_error: float | None = None


def table_options(seed: int) -> FitOptions:
    """The options of a fit to a user's whole table, which may fill much of the memory."""
    return FitOptions(seed=seed, low_memory=True)


def tuned_ridge(data: Dataset[Floats], options: FitOptions | None = None) -> RidgeFit:
    """Ridge with an intercept, at the penalty that `TunedRidge` would choose."""
    return tune(Ridge("auto").fit(data, options or table_options(0)))


def duplicates_of(
    data: Dataset[Floats], options: FitOptions, *, are_grouped: bool
) -> Duplicates | None:
    """The rows that repeat others, if any do. If they `are_grouped`, fits keep them together."""
    if (codes := copies(data.X, data.y)) is None:
        return None
    originals = np.unique(codes, return_index=True)[1][codes]
    later = np.flatnonzero(originals != np.arange(len(data)))
    pairs = tuple(zip(later.tolist(), originals[later].tolist(), strict=True))
    if not are_grouped:
        return Duplicates(pairs)
    return Duplicates(pairs, optimistic_error=float(tuned_ridge(data, options).losses.mean()))


def for_refits(fit: RidgeFit) -> Dataset[Floats]:
    """The fit's data with no more columns than it needs, for ridge on subsets of its rows."""
    path = fit.path
    return path.data_along_modes() if 1.5 * path.rank < path.data.n_features else path.data


def fold_losses(data: Dataset[Floats], folds: list[Fold], fit: RidgeFit) -> Floats:
    """Each row's loss when its fold is held out, at the penalty that `fit` chose."""
    return cross_validated_losses(Ridge(fit.value.item()), data, folds, fit.path.options)
