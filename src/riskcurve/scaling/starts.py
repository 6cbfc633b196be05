"""Starting points: scan the exponents, with the floor and coefficients solved linearly."""

from functools import cache

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.scaling.laws import Law

_EXPONENTS = np.array([0.03, 0.07, 0.13, 0.2, 0.28, 0.38, 0.5, 0.7, 1.0, 1.6, 3.0, 7.0])
_LEAST_SHARE = 1e-2


def scan(law: Law, logs: Floats, log_loss: Floats, count: int) -> Floats:
    """Up to `count` parameter vectors: the best of the scan, and then others spread over it."""
    terms = len(law.axes)
    centre, level = logs[:terms].mean(axis=1), log_loss.mean()
    exponents = -_EXPONENTS[:, None] * (logs[:terms] - centre[:, None])[:, None]
    tops = exponents.max(axis=2, keepdims=True)
    columns = np.ones((1 + terms * len(_EXPONENTS), len(log_loss)))
    columns[1:] = np.exp(exponents - tops).reshape(-1, len(log_loss))
    # Dividing by the loss makes a residual relative, as that of the logs is.
    columns *= np.exp(level - log_loss)
    cells = _cells(terms)
    heights = _heights(columns, cells)
    spread = np.zeros((len(cells), len(columns)))
    spread[np.arange(len(cells))[:, None], cells] = heights
    misfit = spread @ columns
    misfit -= 1
    chosen = _varied(np.abs(misfit, out=misfit).sum(axis=1).argsort(), count)

    at = cells[chosen, 1:] - 1
    theta = np.empty((len(chosen), len(law.parameters)))
    theta[:, 0] = heights[chosen, 0] * np.exp(level)
    theta[:, 2 : 2 * terms + 1 : 2] = powers = _EXPONENTS[at % len(_EXPONENTS)]
    log_heights = np.log(heights[chosen, 1:]) - tops.ravel()[at]
    theta[:, 1 : 2 * terms : 2] = log_heights + level + powers * centre
    theta[:, 2 * terms + 1 :] = np.log(list(law.further.values()))
    return theta


@cache
def _cells(terms: int) -> Ints:
    """For each choice of exponents, its columns: the floor's and one for each term."""
    grid = np.indices((len(_EXPONENTS),) * terms).reshape(terms, -1).T
    return np.insert(1 + grid + len(_EXPONENTS) * np.arange(terms), 0, 0, axis=1)


def _heights(columns: Floats, cells: Ints) -> Floats:
    """Least-squares weights of each cell's columns, with no floor where it would be negative."""
    gram = columns @ columns.T
    gram.flat[:: len(gram) + 1] *= 1 + 1e-9
    systems, sums = gram[cells[:, :, None], cells[:, None]], columns.sum(axis=1)[cells, None]
    heights = np.linalg.solve(systems, sums)[..., 0]
    below = heights[:, 0] < 0
    heights[below, 0] = 0
    heights[below, 1:] = np.linalg.solve(systems[below, 1:, 1:], sums[below, 1:])[..., 0]
    np.maximum(heights[:, 1:], _LEAST_SHARE, out=heights[:, 1:])
    return heights


def _varied(ranking: Ints, count: int) -> Ints:
    """`count` of `ranking`, thinning out with rank: the best cells tend to share one valley."""
    count = min(count, len(ranking))
    steps = np.arange(count)
    reach = min(len(ranking) - count, count * (count - 1) // 2)
    return ranking[steps + reach * steps**3 // max(count - 1, 1) ** 3]
