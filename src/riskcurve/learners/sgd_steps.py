"""The steps of SGD, taken a block of rows at a time so that compiled code does the work.

A step on the row x adds ``rate * (y - x'b) * x`` to the coefficients b. We call the number that
multiplies x the row's *update*.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy.linalg import blas, lapack

from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import gram, matmul

Stepper: TypeAlias = Callable[[Floats, Floats, Floats, Floats], tuple[Floats, Floats]]
"""From rows, their targets, their rates and the coefficients, to the updates and the new ones."""

# A block of single steps has about this many cells, so that it stays in the cache,
_CELLS_IN_CACHE = 2**16
# within these bounds on its rows.
_FEWEST_ROWS = 8
_MOST_ROWS = 128
# A block of mini-batches has about this many rows.
_BATCHED_ROWS = 64


def descend(
    X: Floats, y: Floats, batches: Ints, rates: Floats, checkpoints: Ints, *, averages: bool
) -> tuple[Floats, Floats]:
    """The iterate after each rising number of steps, and for `averages` the sum of those so far.

    `batches` holds the rows of each step, and `rates` what multiplies each step's summed gradient.
    """
    iterate, total = np.zeros((2, X.shape[1], y.shape[1]))
    iterates, sums = np.zeros((2, len(checkpoints), *iterate.shape))
    if not len(rates):
        return iterates, sums
    size = batches.shape[1]
    if size == 1:
        width = int(np.clip(_CELLS_IN_CACHE // X.shape[1], _FEWEST_ROWS, _MOST_ROWS))
        take_steps = _single_rows(width, X.shape[1], rates.max())
    else:
        width = max(_BATCHED_ROWS // size, 1)
        take_steps = _mini_batches(width, size)
    for place, (first, last) in enumerate(pairwise([0, *checkpoints.tolist()])):
        for start in range(first, last, width):
            stop = min(start + width, last)
            visited, row_rates = batches[start:stop].ravel(), rates[start:stop].repeat(size)
            rows = X.take(visited, axis=0)
            updates, moved = take_steps(rows, y.take(visited, axis=0), row_rates, iterate)
            if averages:  # an update is part of every later iterate
                ages = np.arange(stop - start, 0, -1).repeat(size)[:, None]
                total += (stop - start) * iterate + matmul(rows.T, ages * updates)
            iterate = moved
        iterates[place], sums[place] = iterate, total
    return iterates, sums


def _single_rows(width: int, n_features: int, largest_rate: float) -> Stepper:
    """Steps on one row each, by LAPACK's loop over elementary reflectors.

    That loop multiplies a vector by ``I - tau v v'`` for each v in turn. Let the vector be the
    negated targets above b, let v be the i-th unit vector above the row x, and let tau be its rate.
    The product then takes one step on b, and adds the update to the i-th entry.
    """
    reflectors = np.zeros((width, width + n_features))
    # In these units the rates are near 1, so that an update is not lost beside its target.
    unit = np.sqrt(largest_rate)

    def take_steps(rows: Floats, y: Floats, rates: Floats, b: Floats) -> tuple[Floats, Floats]:
        count = len(rows)
        np.multiply(rows, unit, out=reflectors[:count, width:])
        vector = np.zeros((width + n_features, y.shape[1]), order="F")
        vector[:count], vector[width:] = -y, b / unit
        # The least workspace selects the plain loop, which is the faster for so few targets.
        factor = reflectors[:count].T, rates / largest_rate
        vector = lapack.dormqr("L", "T", *factor, vector, lwork=y.shape[1], overwrite_c=True)[0]
        return (vector[:count] + y) * largest_rate, vector[width:] * unit

    return take_steps


def _mini_batches(width: int, size: int) -> Stepper:
    """Steps on `size` rows each. Updates depend on earlier ones, which is a triangular solve."""
    steps = np.arange(width * size) // size
    is_earlier = np.asfortranarray(steps < steps[:, None], float) if width > 1 else None

    def take_steps(rows: Floats, y: Floats, rates: Floats, b: Floats) -> tuple[Floats, Floats]:
        updates = rates[:, None] * (y - matmul(rows, b))
        if is_earlier is not None:
            coupling = gram(rows.T) * (rates[:, None] * is_earlier[: len(rows), : len(rows)])
            updates = blas.dtrsm(1.0, coupling, updates, lower=True, diag=True)
        return updates, b + matmul(rows.T, updates)

    return take_steps
