"""Quadrature rules for the mean density of the nonzero eigenvalues of X'X, for isotropic X.

X is n x d with independent entries of mean 0 and variance 1, and X'X is not divided by n. Each
rule returns nodes and weights such that ``weights @ f(nodes)`` is the expected sum of f over those
eigenvalues. The weights sum to min(n, d).
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammainc

from riskcurve._types import Floats
from riskcurve.formulas.numerics import panels
from riskcurve.learners.filters import EDGE_MARGIN

LAGUERRE_LIMIT = 300
"""The largest min(n, d) at which the recurrence's first term does not underflow."""

_HALVINGS = 2.0 ** np.arange(-40, 0)


@lru_cache(maxsize=512)
def laguerre(n: int, d: int) -> tuple[Floats, Floats]:
    """The rule for Gaussian X, exact at finite size. Needs ``min(n, d) <= LAGUERRE_LIMIT``.

    It integrates over the singular values, of which the density is smoother.
    """
    p, q = min(n, d), abs(n - d)
    width = min(1.0, 4 / math.sqrt(p))
    low = max(0.0, abs(math.sqrt(n) - math.sqrt(d)) - EDGE_MARGIN)
    high = math.sqrt(n) + math.sqrt(d) + EDGE_MARGIN
    edges = np.linspace(low, high, math.ceil((high - low) / width) + 1)
    if q < 40:
        # The density of a singular value s falls only like s ** q near 0, and a small penalty
        # gives that region much weight. So the panels there shrink geometrically.
        edges = np.concatenate([[0], edges[1] * _HALVINGS, edges[1:]])
    singular, weights = panels(edges)
    return singular**2, 2 * singular * weights * laguerre_density(singular**2, p, q)


def laguerre_density(x: Floats, p: int, q: int) -> Floats:
    """The one-point density of the real Laguerre ensemble of p x (p + q) matrices.

    It is the sum of the squares of the first p orthonormal Laguerre functions, which is the density
    for complex matrices, plus a correction for real ones. The correction needs the integrals of
    ``function / sqrt(x)`` from 0 to x (`partial`) and to infinity (`total`). All three follow
    recurrences in the degree k.
    """
    root = np.sqrt(x)
    total = math.exp((q + 1) / 2 * math.log(2) + math.lgamma((q + 1) / 2) - math.lgamma(q + 1) / 2)
    function = np.exp((q * np.log(x) - x - math.lgamma(q + 1)) / 2)
    partial = total * gammainc((q + 1) / 2, x / 2)
    last_function, last_partial, density = np.zeros((3, len(x)))
    last_total = a = 0.0
    for k in range(p):
        density += function**2
        b = math.sqrt((k + 1) * (k + 1 + q))
        last_partial, partial = partial, (2 * root * function + a * last_partial) / b
        last_function, function = function, ((2 * k + q + 1 - x) * function - a * last_function) / b
        last_total, total, a = total, a * last_total / b, b
    odd_size_term = 1 / last_total if p % 2 else 0.0
    return density + last_function / root * (odd_size_term - a / 2 * (partial - total / 2))


def marchenko_pastur(n: int, d: int) -> tuple[Floats, Floats]:
    """The rule for the Marchenko-Pastur limit of large n and d. X need not be Gaussian."""
    edges = np.concatenate([[0], _HALVINGS / 8, np.arange(1, 9) / 8]) * np.pi / 2
    # Substituting a squared sine for x removes the square roots at both edges of the density.
    angle, weights = panels(edges)
    width = 4 * math.sqrt(n * d)
    x = (math.sqrt(n) - math.sqrt(d)) ** 2 + width * np.sin(angle) ** 2
    return x, weights * (width * np.sin(2 * angle)) ** 2 / (4 * np.pi * x)
