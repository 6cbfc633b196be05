"""Tuned ridge at many numbers of rows, with one search for a whole batch of sizes.

The penalties are those that `tune` chooses for each size alone: the grid, the search and the rule
of evidence are the same, and a column of their arrays is here a size in place of a target.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import Sensitivity, penalty_grid
from riskcurve.learners.linear import by_fit
from riskcurve.learners.sensitivity import NoiseModel, independent_targets
from riskcurve.linalg.blas import matmul
from riskcurve.linalg.growing_rows import RegularFit, regular_fits
from riskcurve.linalg.paths import Fits
from riskcurve.selection.metrics import MSE
from riskcurve.selection.search import search_grid
from riskcurve.selection.tuning import errors_with_evidence
from riskcurve.selection.validation import ValidationCurve
from riskcurve.tables.dataset import Dataset

# The route pays from this many sizes with more rows than columns.
_FEWEST_SIZES = 10
# On a larger table, or with more targets, the arithmetic far outweighs the overhead that it saves.
_MOST_CELLS = 2**19
_MOST_TARGETS = 10
# Towards that limit, the work on a row's penalties counts as this many more cells.
_CELLS_FOR_PENALTIES = 10
# The sizes that share one search.
_SIZES_AT_ONCE = 12


class _Size(NamedTuple):
    place: int
    fit: RegularFit
    grid: Floats


def is_suited(train: Dataset[Floats], n: Ints) -> bool:
    """Whether there are many sizes of a small, tall table that is tuned by plain leave-one-out."""
    (rows, d), n_targets = train.X.shape, train.y.shape[1]
    are_plain = train.weights is None and train.groups is None and not train.ordered
    is_small = rows * (d + _CELLS_FOR_PENALTIES) <= _MOST_CELLS and n_targets <= _MOST_TARGETS
    # Far larger or smaller numbers need the care of the general route, since they are squared.
    is_ordinary = is_small and all(1e-30 < np.abs(part).max() < 1e30 for part in (train.X, train.y))
    return are_plain and is_ordinary and int(np.sum(n > d)) >= _FEWEST_SIZES


def tuned_over_rows(
    train: Dataset[Floats], X_new: Floats, n: Ints, *, intercept: bool
) -> Iterator[tuple[Ints, Floats, Fits]]:
    """Some places in `n`, their penalties and their fits. Irregular sizes are left out."""
    sizes = (
        _Size(place, fit, penalty_grid(fit.eigenvalues[0], fit.eigenvalues[-1]))
        for place, fit in enumerate(regular_fits(train.X, train.y, n, intercept=intercept))
        if fit is not None
    )
    for _, group in groupby(sizes, lambda size: (size.place // _SIZES_AT_ONCE, len(size.grid))):
        places, fits, grids = zip(*group, strict=True)
        alphas = _chosen_penalties(fits, np.column_stack(grids), intercept)
        solutions = [fit.solution(alpha) for fit, alpha in zip(fits, alphas, strict=True)]
        slopes, intercepts, residuals = map(np.array, zip(*solutions, strict=True))
        ranks = np.full(len(fits), len(fits[0].eigenvalues))
        norms = np.square(slopes).sum(axis=(1, 2))
        predictions = by_fit(matmul(X_new, np.hstack(list(slopes))), intercepts[:, None])
        yield np.array(places), alphas, Fits(predictions, residuals, ranks, norm=norms)


def _chosen_penalties(fits: tuple[RegularFit, ...], grids: Floats, intercept: bool) -> Floats:
    def validate(alphas: Floats) -> ValidationCurve:
        errors = np.column_stack(list(map(RegularFit.held_out_errors, fits, alphas.T)))
        return ValidationCurve(alphas, errors, np.full(errors.shape, np.nan))

    curve = search_grid(validate, grids)
    each = [
        _noise_model(fit, intercept).sensitivity(fit.gains_at, alphas[:, None])
        for fit, alphas in zip(fits, curve.values.T, strict=True)
    ]
    sensitivity = Sensitivity(*map(np.hstack, zip(*each, strict=True)))
    return curve.at(errors_with_evidence(curve.error, sensitivity, MSE).argmin(axis=0)).values[0]


def _noise_model(fit: RegularFit, intercept: bool) -> NoiseModel:
    residuals, eigenvalues = fit.residuals, fit.eigenvalues
    return NoiseModel(
        eigenvalues,
        mode_inflations=fit.squares @ np.square(fit.V) / eigenvalues,
        along=np.square(fit.along),
        outside=fit.outside,
        spare_rows=len(residuals) - intercept - len(eigenvalues),
        n_targets=independent_targets(residuals),
    )
