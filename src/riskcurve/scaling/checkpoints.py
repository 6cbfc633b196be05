"""Recognise a table of checkpoints that does not say which run each row belongs to."""

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.scaling.regression import LawRegression

# The rows that a size needs before each sign is believed. Sweeps of separate runs seldom have ten
# amounts of data at one size, and they space them by a factor, not by a step.
_MIN_EVENLY_SPACED, _MIN_CORRELATED = 5, 10
_STEP_TOL = 0.01
_MIN_AUTOCORRELATION = 0.5
# Residuals below this are rounding error.
_MIN_RESIDUAL = 1e-6


def infer_run_ids(regression: LawRegression, theta: Floats) -> Ints | None:
    """A run for each size, if most rows look like checkpoints; otherwise None.

    The rows of one size look so if their data grows in equal steps, or if there are many and each
    one's residual follows the last one's.
    """
    runs = regression.runs
    if len(runs.inputs) == 1:
        return None
    # The rows are sorted by size and then by data, so each size is one slice.
    sizes = runs.amounts[0]
    edges = np.flatnonzero(np.concatenate([[True], sizes[1:] != sizes[:-1], [True]]))
    counts = np.diff(edges)
    long = counts >= _MIN_EVENLY_SPACED
    if len(counts) == 1 or 2 * counts[long].sum() <= len(runs):
        return None
    residuals = regression.residuals(theta)
    slices = map(slice, edges[:-1][long], edges[1:][long])
    n_checkpoints = sum(
        rows.stop - rows.start
        for rows in slices
        if _are_checkpoints(runs.amounts[1, rows], residuals[rows])
    )
    return np.repeat(np.arange(len(counts)), counts) if 2 * n_checkpoints > len(runs) else None


def _are_checkpoints(data: Floats, residuals: Floats) -> bool:
    steps = np.diff(data)
    if not steps.all():
        return False  # one run has one loss at each step
    usual_step = np.median(steps)
    if np.mean(np.abs(steps - usual_step) < _STEP_TOL * usual_step) > 2 / 3:
        return True
    if len(data) < _MIN_CORRELATED or np.abs(residuals).max() < _MIN_RESIDUAL:
        return False
    return bool(residuals[1:] @ residuals[:-1] > _MIN_AUTOCORRELATION * (residuals @ residuals))
