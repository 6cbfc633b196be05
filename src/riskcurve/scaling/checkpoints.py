"""Recognise a table of checkpoints that does not say which run each row belongs to."""

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.scaling.regression import LawRegression

# Sweeps of separate runs space their amounts of data by a factor, and checkpoints by a fixed step.
# Equal steps are taken as evidence once a size has this many amounts.
_MIN_EVENLY_SPACED = 5
# Steps that differ by less than this share are equal.
_STEP_TOL = 0.01
# Sweeps of separate runs seldom have this many amounts at one size. From here on, residuals that
# are correlated from one amount to the next are evidence too.
_MIN_CORRELATED = 10
_MIN_AUTOCORRELATION = 0.5
# Residuals below this are rounding error.
_MIN_RESIDUAL = 1e-6


def group_checkpoints(regression: LawRegression, theta: Floats) -> tuple[LawRegression, list[str]]:
    """The regression with a run for each size if its rows look like checkpoints, and a note."""
    runs = regression.runs
    if len(runs.inputs) > 1 and runs.size_index.any():
        if not look_like_checkpoints(regression, theta):
            return regression, []
        return regression.with_one_run_per_size(), [
            "The rows of each size look like checkpoints, and count as one run in the intervals. "
            "If they are not one run, name each row's run, or set independent."
        ]
    # A single curve may as well be of separate runs, and as one run it would have no intervals.
    progress = runs.amounts[1] if len(runs.inputs) > 1 else runs.amounts[0]
    if runs.inputs != ("size",) and _is_evenly_spaced(np.unique(progress)):
        return regression, [
            "The rows are at equal steps, as checkpoints are, but count as separate runs. If they "
            "are checkpoints, the intervals are too narrow: name each row's run."
        ]
    return regression, []


def look_like_checkpoints(regression: LawRegression, theta: Floats) -> bool:
    """Whether most rows are of sizes whose rows look like checkpoints.

    They look so if their data grows in equal steps, or if there are many and each one's residual
    follows the last one's. Rows at the same step, from seeds or a resumed run, are averaged.
    """
    runs = regression.runs
    if len(runs.inputs) == 1:
        return False
    counts = np.bincount(runs.size_index)
    sizes = np.flatnonzero(counts >= _MIN_EVENLY_SPACED)
    residuals = regression.residuals(theta)
    n_possible = counts[sizes].sum()  # the rows that may yet be checkpoints
    # The sizes with most rows go first, so that an ordinary table is cleared after a few.
    for size in sizes[np.argsort(-counts[sizes])]:
        if 2 * n_possible <= len(runs):
            break
        if not _is_one_run(regression, residuals, np.flatnonzero(runs.size_index == size)):
            n_possible -= counts[size]
    return bool(2 * n_possible > len(runs))


def _is_one_run(regression: LawRegression, residuals: Floats, rows: Ints) -> bool:
    runs = regression.runs
    _, firsts, step = np.unique(runs.setting_index[rows], return_index=True, return_inverse=True)
    data = runs.amounts[1, rows[firsts]]
    if not np.diff(data).all():
        return False  # runs that differ only in their unique data were laid out as a grid
    mean_residuals = np.bincount(step, residuals[rows]) / np.bincount(step)
    return _is_evenly_spaced(data) or _is_autocorrelated(mean_residuals)


def _is_evenly_spaced(amounts: Floats) -> bool:
    if len(amounts) < _MIN_EVENLY_SPACED:
        return False
    steps = np.diff(amounts)
    usual_step = np.median(steps)
    return bool(np.mean(np.abs(steps - usual_step) < _STEP_TOL * usual_step) > 2 / 3)


def _is_autocorrelated(residuals: Floats) -> bool:
    if len(residuals) < _MIN_CORRELATED or np.abs(residuals).max() < _MIN_RESIDUAL:
        return False
    return bool(residuals[1:] @ residuals[:-1] > _MIN_AUTOCORRELATION * (residuals @ residuals))
