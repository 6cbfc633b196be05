"""The oracle: the penalty or stopping time with the least mean error at each size."""

from collections.abc import Callable

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.formulas.risks import Points, Risks
from riskcurve.learners.base import Learner
from riskcurve.learners.edges import range_edge
from riskcurve.problems.models import Latent

_GRID = np.linspace(0, 1, 33)
_N_HALVINGS = 14
_MAX_STEPS = 1e9


def search(
    problem: Latent, learner: Learner, points: Points, run: Callable[[Points], Risks]
) -> tuple[Floats, Ints]:
    """The best parameter at each point, and which edge of its range it is at, as `range_edge` says.

    The search starts on a logarithmic grid. It then tries a value on each side of the best so far,
    at a distance that is halved each time.
    """

    def errors_at(values: Floats) -> Floats:
        values = np.round(values) if learner.is_discrete else values
        n, d = (np.repeat(size, values.shape[1]) for size in (points.n, points.d))
        found = run(Points(n, d, values.ravel()))
        return (found["bias"] + found["variance"]).reshape(values.shape)

    def least(values: Floats) -> tuple[Ints, Floats]:
        errors = errors_at(values)
        return errors.argmin(axis=1), errors.min(axis=1)

    rows = np.arange(len(points.n))
    low, high = np.log(_range(problem, learner, points))
    grid = np.exp(low[:, None] + (high - low)[:, None] * _GRID)
    column, error = least(grid)
    best = grid[rows, column]
    log_distance = (high - low) * _GRID[1]
    for _ in range(_N_HALVINGS):
        log_distance = log_distance / 2
        nearby = best[:, None] * np.exp(log_distance[:, None] * [-1, 1])
        column, nearby_error = least(nearby)
        best = np.where(nearby_error < error, nearby[rows, column], best)
        error = np.minimum(nearby_error, error)

    if learner.is_discrete:
        near_best = [np.maximum(np.round(best) + offset, 0) for offset in (-1, 0, 1)]
    else:
        near_best = [best]
    # 0 (no penalty, or no training) is on no logarithmic grid, so it is tried here. The top of the
    # range is never chosen: its error only shows whether the best value is at that edge.
    top = np.maximum(grid[:, -1], best)
    candidates = np.stack([np.zeros_like(best), *near_best, top], axis=1)
    errors = errors_at(candidates)
    chosen = candidates[rows, errors[:, :-1].argmin(axis=1)]
    return chosen, range_edge(errors + problem.noise**2)


def _range(problem: Latent, learner: Learner, points: Points) -> Floats:
    """Two rows: the ends of the search at each point.

    One end fits next to nothing, and the other fits every mode that n rows can reach.
    """
    if learner.is_discrete:
        return np.outer([1, _MAX_STEPS], np.ones_like(points.n))
    variances = problem.coordinates(problem.head).variances
    smallest = np.full(len(points.n), variances[variances > 0].min())
    if problem.size == np.inf:
        last_reached = problem.at(np.minimum(points.n, points.d)).variances
        smallest = np.minimum(smallest, np.maximum(last_reached, 1e-200))
    largest = np.minimum(problem.trace, points.d * variances.max())
    # These lie far outside the eigenvalues of X'X/n. A mode with the eigenvalue x is half fitted
    # at a penalty of n x, or at a time of about 1 / x.
    eigenvalues = np.stack([1e-7 * smallest / points.n, 1e6 * largest])
    return points.n * eigenvalues if learner.is_penalty else 1 / eigenvalues[::-1]
