"""Choose a learner's parameter from the training rows alone."""

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import log_grid
from riskcurve.learners.filters import Ridge
from riskcurve.learners.fits import FilterPath, Path
from riskcurve.learners.validation import (
    Folds,
    RidgeShortcut,
    Validation,
    Validator,
    default_splits,
)
from riskcurve.linalg.svd import Svd

_MOST_PENALTIES = 40
_FEW_RESIDUALS = 10
# The error is analytic in log alpha, so a polynomial through seven grid points finds its minimum.
_WINDOW = np.arange(-3, 4)
_OFFSETS = np.linspace(-3, 3, 602)[1:-1]
_INTERPOLATION = np.vander(_OFFSETS, 7) @ np.linalg.inv(np.vander(_WINDOW))


def tune(
    path: Path, X: Floats, y: Floats, groups: Ints | None, ordered: bool, rng: np.random.Generator
) -> Floats:
    """The value, as a 1 x 1 matrix, that ``"auto"`` stands for on these rows."""
    is_ridge = isinstance(path.learner, Ridge)
    validator: Validator
    if is_ridge and groups is None and not ordered and len(X) > 1:
        validator = RidgeShortcut(path.svd, y)
    elif splits := default_splits(len(X), groups, ordered, rng):
        validator = Folds(path, X, y, splits)
    else:  # one row or one group: with nothing to hold out, fit as little as possible
        return penalty_grid(path.svd)[-1:, None] if is_ridge else np.zeros((1, 1))
    if is_ridge:
        curve = search_penalty(validator, path.svd)
    else:
        curve = validator.validate(path.candidates()[:, None])
    chosen = least_error(curve)
    return (steadied(chosen, curve, path) if isinstance(path, FilterPath) else chosen).values


def penalty_grid(svd: Svd) -> Floats:
    """Zero, then penalties from one that changes no mode to one that leaves none."""
    low, high = 1e-3 * svd.min_eigenvalue, 1e4 * svd.max_eigenvalue
    return log_grid(low, high, per_decade=min(3, _MOST_PENALTIES / np.log10(high / low)))


def search_penalty(validator: Validator, svd: Svd, *, pooled: bool = True) -> Validation:
    """The curve over the spectrum's own range of penalties, with its minimum refined."""
    grid = penalty_grid(svd)
    curve = validator.validate(grid[:, None], pooled=pooled)
    best = curve.error.argmin(axis=0)
    centre = np.minimum(np.maximum(best, 4), len(grid) - 4)
    window = curve.error[centre + _WINDOW[:, None], np.arange(len(best))]
    is_near = np.abs(centre + _OFFSETS[:, None] - np.maximum(best, 1)) < 1
    offset = _OFFSETS[np.where(is_near, _INTERPOLATION @ window, np.inf).argmin(axis=0)]
    refined = grid[centre] * (grid[2] / grid[1]) ** offset
    return curve.joined(validator.validate(refined[None], pooled=pooled))


def least_error(curve: Validation) -> Validation:
    """The point of least error."""
    return curve.at(curve.error.argmin(axis=0))


def within_one_stderr(curve: Validation) -> Validation:
    """The point of largest value whose error is within a standard error of the least."""
    least = least_error(curve)
    close = curve.error <= least.error + np.nan_to_num(least.stderr)
    return curve.at(np.where(close, curve.values, -np.inf).argmax(axis=0))


def steadied(chosen: Validation, curve: Validation, path: FilterPath) -> Validation:
    """The chosen point, unless it is a fluke of a nearly interpolating fit.

    With about as many modes as rows, such a fit leaves its residual in a few weak modes. Its
    held-out error is then the square of a few numbers, which is now and then small by luck, and
    the true error is the peak's. So where fewer than ten modes carry the residual, the fit gets no
    more degrees of freedom than ridge at the penalty of greatest marginal likelihood.
    """
    centering, squares = path.svd.design.centering, np.square(path.svd.s)
    rows = (centering.n_represented or centering.count) - centering.intercept
    spare, few = rows - len(squares), min(_FEW_RESIDUALS, rows / 3)
    if spare >= few or not len(squares):
        return chosen
    if not spare and _carrying(squares[-1] / squares, 0) >= few:  # it only rises with the penalty
        return chosen
    alphas = np.append(squares[-1] * 0.001 ** np.arange(10, 1, -1), penalty_grid(path.svd)[1:])
    alphas = alphas[:, None]
    rest = alphas / (squares + alphas)
    ridge_freedom, freedom = (1 - rest).sum(axis=1), path.degrees_of_freedom(chosen.values)[0]
    is_shaky = np.interp(freedom, ridge_freedom[::-1], _carrying(rest, spare)[::-1]) < few
    if not is_shaky.any():
        return chosen

    penalised = rest @ np.square(path.along) + path.unexplained
    if curve.error.shape[1] == 1:
        penalised = penalised.sum(axis=1, keepdims=True)
    deviance = rows * np.log(penalised + 1e-300) - np.log(rest).sum(axis=1, keepdims=True)
    limit = ridge_freedom[deviance.argmin(axis=0)] * (1 + 1e-12)
    limit = np.where(is_shaky & (freedom > limit), limit, freedom)
    freedoms = path.degrees_of_freedom(curve.values)
    errors = np.where(freedoms <= limit, curve.error, np.inf)
    kept = (curve.values == chosen.values).argmax(axis=0)
    return curve.at(np.where(limit < freedom, errors.argmin(axis=0), kept))


def _carrying(rest: Floats, spare: int) -> Floats:
    """The effective number of modes in a residual with the shares `rest`, and `spare` whole."""
    squares = np.square(rest)
    return (squares.sum(axis=-1) + spare) ** 2 / (np.square(squares).sum(axis=-1) + spare)
