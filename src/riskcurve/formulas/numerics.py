"""Root finding and quadrature, for many points at once."""

from collections.abc import Callable
from functools import cache

import numpy as np

from riskcurve._types import Floats, Ints

_MAX_ITER = 200


def newton(
    function: Callable[[Floats, Ints], tuple[Floats, Floats]],
    start: Floats,
    low: Floats,
    high: Floats,
    tolerance: float,
) -> Floats:
    """The roots of increasing functions by safeguarded Newton, each between `low` and `high`.

    `function(x, active)` gives the values and slopes of the functions numbered `active`. A step
    that leaves the bracket becomes a bisection. The last step taken is below `tolerance`, so the
    error is of the order of its square.
    """
    roots, low, high = np.clip(start, low, high), low.copy(), high.copy()
    active = np.arange(len(roots))
    for _ in range(_MAX_ITER):
        if not active.size:
            break
        x = roots[active]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            value, slope = function(x, active)
            step = np.where(value == 0, 0.0, -value / slope)
        low[active] = below = np.where(value < 0, x, low[active])
        high[active] = above = np.where(value > 0, x, high[active])
        converged = np.abs(step) < tolerance
        inside = converged | ((below < x + step) & (x + step < above))
        roots[active] = np.where(inside, x + step, (below + above) / 2)
        active = active[~converged & (above - below > tolerance**2)]
    return roots


def panels(edges: Floats, order: int = 16) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on each interval between `edges`."""
    nodes, weights = _legendre(order)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()


@cache
def _legendre(order: int) -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(order)
