"""Choose a learner's parameter from the training rows alone."""

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import log_grid
from riskcurve.learners.filters import Ridge
from riskcurve.learners.fits import Path
from riskcurve.learners.validation import (
    Folds,
    RidgeShortcut,
    Validation,
    Validator,
    default_splits,
)
from riskcurve.linalg.svd import Svd

_MOST_PENALTIES = 40
_ZOOM = np.array([-0.75, -0.5, -0.25, 0.25, 0.5, 0.75])[:, None]


def tune(
    path: Path, X: Floats, y: Floats, groups: Ints | None, ordered: bool, rng: np.random.Generator
) -> Floats:
    """The value, as a 1 x 1 matrix, that ``"auto"`` stands for on these rows."""
    is_ridge = isinstance(path.learner, Ridge)
    if is_ridge and groups is None and not ordered and len(X) > 1:
        return least_error(search_penalty(RidgeShortcut(path.svd, y), path.svd)).values
    splits = default_splits(len(X), groups, ordered, rng)
    if not splits:  # one row or one group: with nothing to hold out, fit as little as possible
        return penalty_grid(path.svd)[-1:, None] if is_ridge else np.zeros((1, 1))
    folds = Folds(path, X, y, splits)
    if is_ridge:
        return least_error(search_penalty(folds, path.svd)).values
    return least_error(
        folds.validate(path.learner.candidates(path.svd.top, *X.shape)[:, None])
    ).values


def penalty_grid(svd: Svd) -> Floats:
    """Zero, then penalties from one that changes no mode to one that leaves none."""
    low, high = 1e-3 * (svd.s[-1] ** 2 if len(svd.s) else 1.0), 1e4 * svd.top
    return log_grid(low, high, per_decade=min(3, _MOST_PENALTIES / np.log10(high / low)))


def search_penalty(validator: Validator, svd: Svd, *, pooled: bool = True) -> Validation:
    """The curve over the spectrum's own range of penalties, with its minimum refined."""
    grid = penalty_grid(svd)
    curve = validator.validate(grid[:, None], pooled=pooled)
    centre = grid[np.clip(curve.error.argmin(axis=0), 2, len(grid) - 2)]
    curve = curve.joined(validator.validate(centre * (grid[2] / grid[1]) ** _ZOOM, pooled=pooled))
    return curve.joined(validator.validate(_vertex(curve), pooled=pooled))


def least_error(curve: Validation) -> Validation:
    """The point of least error."""
    return curve.at(curve.error.argmin(axis=0))


def within_one_stderr(curve: Validation) -> Validation:
    """The point of largest value whose error is within a standard error of the least."""
    least = least_error(curve)
    close = curve.error <= least.error + np.nan_to_num(least.stderr)
    return curve.at(np.where(close, curve.values, -np.inf).argmax(axis=0))


def _vertex(curve: Validation) -> Floats:
    """The minimum of a parabola in log alpha through the best point and its neighbours."""
    best = np.clip(curve.error.argmin(axis=0), 2, len(curve.error) - 2)
    before, middle, after = (curve.at(best + shift) for shift in (-1, 0, 1))
    down, up = np.log(before.values / middle.values), np.log(after.values / middle.values)
    fall, rise = (before.error - middle.error) / down, (after.error - middle.error) / up
    bend = (rise - fall) / (up - down)
    shift = (up - rise / np.where(bend > 0, bend, np.inf)) / 2
    return middle.values * np.exp(np.clip(shift, 0.99 * down, 0.99 * up))
