"""Tuned ridge on a whole table: the one fit that both a forecast and a diagnosis start from."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence.comparisons import clearly_below
from riskcurve.learners.base import FitOptions
from riskcurve.learners.filters import Ridge, RidgePath
from riskcurve.selection.splits import Fold, default_folds
from riskcurve.selection.tuning import TunedFit, tune
from riskcurve.selection.validation import cross_validated_losses
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.equal_rows import copies, will_recur

RidgeFit: TypeAlias = TunedFit[RidgePath]

# Copies matter if holding them out together multiplies the squared error by this.
_COPIES_MATTER = 1.1


@dataclass(frozen=True)
class Duplicates:
    """Rows that repeat an earlier row's features and target.

    Attributes
    ----------
    pairs
        Each such row and the first row like it, by place from 0.
    optimistic_error
        If the copies matter, the leave-one-out error, in which they predict each other. The fit
        then holds copies out together.
    """

    pairs: tuple[tuple[int, int], ...]
    optimistic_error: float | None = None


def table_options(seed: int) -> FitOptions:
    """The options of a fit to a user's whole table, which may fill much of the memory."""
    return FitOptions(seed=seed, low_memory=True)


def tuned_ridge(data: Dataset[Floats], options: FitOptions | None = None) -> RidgeFit:
    """Ridge with an intercept, at the penalty that `TunedRidge` would choose."""
    return tune(Ridge("auto").fit(data, options or table_options(0)))


def fit_table(data: Dataset[Floats], options: FitOptions) -> tuple[RidgeFit, Duplicates | None]:
    """Tuned ridge and any duplicates. If those would predict each other, the fit groups them."""
    fit = tuned_ridge(data, options)
    if (codes := copies(data.X, data.y)) is None:
        return fit, None
    originals = np.unique(codes, return_index=True)[1][codes]
    later = np.flatnonzero(originals != np.arange(len(data)))
    pairs = tuple(zip(later.tolist(), originals[later].tolist(), strict=True))
    if (
        data.groups is not None
        or will_recur(codes)
        or not _copies_matter(fit, originals, options.seed)
    ):
        return fit, Duplicates(pairs)
    duplicates = Duplicates(pairs, float(fit.losses.mean()))
    del fit  # its design is as large as the table
    return tuned_ridge(replace(data, groups=codes), options), duplicates


def for_refits(fit: RidgeFit) -> Dataset[Floats]:
    """The fit's data with no more columns than it needs, for ridge on subsets of its rows."""
    path = fit.path
    return path.data_along_modes() if 1.5 * path.rank < path.data.n_features else path.data


def fold_losses(data: Dataset[Floats], folds: list[Fold], fit: RidgeFit) -> Floats:
    """Each row's loss when its fold is held out, at the penalty that `fit` chose."""
    return cross_validated_losses(Ridge(fit.value.item()), data, folds, fit.path.options)


def _copies_matter(fit: RidgeFit, originals: Ints, seed: int) -> bool:
    """Compare two sets of folds that differ only in that each copy moves to its original."""
    data = for_refits(fit)
    apart = default_folds(data, np.random.default_rng(seed))
    moved = [np.isin(originals, test) for _, test in apart]
    together = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in moved if held.any()]
    before, after = (fold_losses(data, folds, fit) for folds in (apart, together))
    return after.mean() > _COPIES_MATTER * before.mean() and clearly_below(before, after, None)
