"""Quadrature rules for the mean density of the nonzero eigenvalues of X'X, for isotropic X.

Each returns nodes and weights. The weights sum to min(n, d).
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammainc

from riskcurve._types import Floats
from riskcurve.formulas.numerics import panels
from riskcurve.problems.steps import EDGE_MARGIN

LAGUERRE_LIMIT = 300
"""The largest min(n, d) at which the recurrence's first term does not underflow."""

_HALVINGS = 2.0 ** np.arange(-40, 0)


@lru_cache(maxsize=512)
def laguerre(n: int, d: int) -> tuple[Floats, Floats]:
    """The exact rule for Gaussian X."""
    p, q = min(n, d), abs(n - d)
    width = min(1.0, 4 / math.sqrt(p))
    low = max(0.0, abs(math.sqrt(n) - math.sqrt(d)) - EDGE_MARGIN)
    high = math.sqrt(n) + math.sqrt(d) + EDGE_MARGIN
    edges = np.linspace(low, high, math.ceil((high - low) / width) + 1)
    if q < 40:
        # Small penalties weigh singular values near 0, where the density falls like the power q.
        edges = np.concatenate([[0], edges[1] * _HALVINGS, edges[1:]])
    singular, weights = panels(edges)
    return singular**2, 2 * singular * weights * laguerre_density(singular**2, p, q)


def laguerre_density(x: Floats, p: int, q: int) -> Floats:
    """The one-point density of the real Laguerre ensemble of p x (p + q) matrices."""
    root = np.sqrt(x)
    total = math.exp((q + 1) / 2 * math.log(2) + math.lgamma((q + 1) / 2) - math.lgamma(q + 1) / 2)
    wave = np.exp((q * np.log(x) - x - math.lgamma(q + 1)) / 2)
    partial = total * gammainc((q + 1) / 2, x / 2)
    last_wave, last_partial, density = np.zeros((3, len(x)))
    last_total = a = 0.0
    for k in range(p):
        density += wave**2
        b = math.sqrt((k + 1) * (k + 1 + q))
        last_partial, partial = partial, (2 * root * wave + a * last_partial) / b
        last_wave, wave = wave, ((2 * k + q + 1 - x) * wave - a * last_wave) / b
        last_total, total, a = total, a * last_total / b, b
    odd = 1 / last_total if p % 2 else 0.0
    return density + last_wave / root * (odd - a / 2 * (partial - total / 2))


def marchenko_pastur(n: int, d: int) -> tuple[Floats, Floats]:
    """The rule for the limit of large n and d, whatever the law of the entries."""
    edges = np.concatenate([[0], _HALVINGS / 8, np.arange(1, 9) / 8]) * np.pi / 2
    angle, weights = panels(edges)
    width = 4 * math.sqrt(n * d)
    x = (math.sqrt(n) - math.sqrt(d)) ** 2 + width * np.sin(angle) ** 2
    return x, weights * (width * np.sin(2 * angle)) ** 2 / (4 * np.pi * x)
