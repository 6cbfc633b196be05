"""Which values to validate, so as to find the least held-out error with little work."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import interpolate

from riskcurve._types import Floats
from riskcurve.learners.base import SearchLimits
from riskcurve.selection.validation import ValidationCurve

Validate: TypeAlias = Callable[[Floats], ValidationCurve]

# The error is analytic in the log of a penalty, so a polynomial through the seven grid points round
# its minimum places that well. The matrix takes their errors to those at 600 points among them.
_WINDOW = np.arange(-3, 4)
_OFFSETS = np.linspace(-3, 3, 602)[1:-1]
_INTERPOLATION = np.vander(_OFFSETS, 7) @ np.linalg.inv(np.vander(_WINDOW))
# The error has levelled off when a penalty four times weaker lowers it by less than this share.
_LEVEL = 1e-3
# Single precision leaves about this share of noise in an error.
_ROUNDING = 1e-6
# Between penalties that are closer than this ratio, there is nothing to gain.
_FINE_RATIO = 2.0
# A minimum between two points is placed on a lattice, so that rounding errors seldom move it.
PARTS_OF_A_STEP = 16


def search_grid(validate: Validate, grid: Floats) -> ValidationCurve:
    """Validate zero and a logarithmic grid of penalties, then the minimum between its points.

    The grid has one column, or one for each column of the errors.
    """
    curve = validate(grid)
    grid = np.broadcast_to(grid, curve.error.shape)
    best = curve.error.argmin(axis=0)
    columns = np.arange(len(best))
    # The window stays inside the grid, and off its first point, which is zero.
    centre = np.minimum(np.maximum(best, 4), len(grid) - 4)
    window = curve.error[centre + _WINDOW[:, None], columns]
    is_near = np.abs(centre + _OFFSETS[:, None] - np.maximum(best, 1)) < 1
    offset = _OFFSETS[np.where(is_near, _INTERPOLATION @ window, np.inf).argmin(axis=0)]
    refined = grid[centre, columns] * (grid[2] / grid[1]) ** offset
    return curve.joined(validate(refined[None]))


def search_locally(validate: Validate, grid: Floats, limits: SearchLimits) -> ValidationCurve:
    """Walk down a logarithmic grid, and then up it, each for as long as the error falls.

    The weak penalties are the slowest to fit, and most of them are never tried.
    """
    start = int(np.abs(np.log(grid / limits.start)).argmin())
    curve = validate(grid[[start], None])
    for value in grid[:start][::-1]:
        curve = curve.joined(validate(np.array([[value]])))
        has_reached_floor = value <= limits.floor * (1 + _ROUNDING)
        if has_reached_floor and not _still_falls(curve.values, curve.error, limits):
            break
    for value in grid[start + 1 :]:
        if (curve.error[-1] > curve.error.min(axis=0) + limits.negligible_gain).all():
            break
        curve = curve.joined(validate(np.array([[value]])))
    if grid[1] / grid[0] <= _FINE_RATIO or len(curve.error) < 3:
        return curve
    place = _interpolated_choice(curve.error[:, 0], limits.negligible_gain)
    if place.is_integer():
        return curve
    return curve.joined(validate(curve.values[:1] * (grid[1] / grid[0]) ** place))


def _interpolated_choice(errors: Floats, negligible_gain: float) -> float:
    """The last place, between even points, at which the error is as good as its least."""
    close = np.flatnonzero(errors <= errors.min() + negligible_gain)
    near = np.arange(max(int(errors.argmin()) - 1, 0), min(int(close[-1]) + 2, len(errors)))
    places = np.arange(near[0] * PARTS_OF_A_STEP, near[-1] * PARTS_OF_A_STEP + 1) / PARTS_OF_A_STEP
    between = interpolate.CubicSpline(near, errors[near])(places)
    # It aims short of the allowance, so that the error of interpolation does not take it past.
    return float(places[between <= between.min() + 0.7 * negligible_gain][-1])


def _still_falls(values: Floats, errors: Floats, limits: SearchLimits) -> bool:
    """Whether any error is still falling at the weakest penalty so far.

    Over the last factor of four, it must have fallen by much, or by more than over the one before.
    """
    stride = int(values[:, 0].searchsorted(4 * values[0, 0]))
    is_falling = errors[0] < errors[1]
    if stride == len(values):
        return bool(is_falling.any())
    gain = errors[stride] - errors[0]
    earlier_gain = errors[2 * stride] - errors[stride] if 2 * stride < len(values) else 0.0
    enough = np.minimum(_LEVEL * errors[0] + limits.negligible_gain, np.maximum(earlier_gain, 0))
    return bool(np.any(is_falling & (gain > enough + _ROUNDING * errors[0])))
