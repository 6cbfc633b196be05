"""The oracle: the penalty or stopping time with the least mean error at each size."""

from collections.abc import Callable

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.formulas.risks import Points, Risks
from riskcurve.learners.base import Learner
from riskcurve.learners.edges import range_edge
from riskcurve.problems.models import Latent

_GRID = np.linspace(0, 1, 33)
_HALVINGS = 14


def search(
    problem: Latent, learner: Learner, at: Points, run: Callable[[Points], Risks]
) -> tuple[Floats, Ints]:
    """The best parameter at each point, and which edge of its range it is at, as `range_edge` says.

    It is found on a grid of logarithms, and then closer by halves.
    """

    def errors_at(values: Floats) -> Floats:
        values = np.round(values) if learner.is_discrete else values
        n, d = (np.repeat(size, values.shape[1]) for size in (at.n, at.d))
        found = run(Points(n, d, values.ravel()))
        return (found["bias"] + found["variance"]).reshape(values.shape)

    def least(values: Floats) -> tuple[Ints, Floats]:
        errors = errors_at(values)
        return errors.argmin(axis=1), errors.min(axis=1)

    rows = np.arange(len(at.n))
    low, high = np.log(_range(problem, learner, at))
    grid = np.exp(low[:, None] + (high - low)[:, None] * _GRID)
    column, error = least(grid)
    best, reach = grid[rows, column], (high - low) * _GRID[1]
    for _ in range(_HALVINGS):
        reach = reach / 2
        nearby = best[:, None] * np.exp(reach[:, None] * [-1, 1])
        column, nearby_error = least(nearby)
        best = np.where(nearby_error < error, nearby[rows, column], best)
        error = np.minimum(nearby_error, error)
    # No penalty, or no training, lies off the end of any grid of logarithms.
    finalists = [np.zeros_like(best), best]
    if learner.is_discrete:
        finalists[1:] = [np.maximum(np.round(best) + step, 0) for step in (-1, 0, 1)]
    last = np.stack([*finalists, np.maximum(grid[:, -1], best)], axis=1)
    errors = errors_at(last)
    return last[rows, errors[:, :-1].argmin(axis=1)], range_edge(errors + problem.noise**2)


def _range(problem: Latent, learner: Learner, at: Points) -> Floats:
    """From a parameter that fits nothing to one that fits every mode that n rows can reach."""
    if learner.is_discrete:
        return np.outer([1, 1e9], np.ones_like(at.n))
    variances = problem.coordinates(problem.head).variances
    least = np.full(len(at.n), variances[variances > 0].min())
    if problem.size == np.inf:
        least = np.minimum(least, np.maximum(problem.at(np.minimum(at.n, at.d))[1], 1e-200))
    most = np.minimum(problem.trace, at.d * variances.max())
    rates = np.stack([1e-7 * least / at.n, 1e6 * most])
    return at.n * rates if learner.is_penalty else 1 / rates[::-1]
