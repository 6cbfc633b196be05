"""Quantiles of the excess risk of one minimum-norm fit to isotropic Gaussian data.

With p = min(n, d) and q = |n - d|, that risk is a sum of two independent terms:
``noise * chi2(p) / chi2(q + 1)`` and, for d > n, ``signal * Beta(q / 2, n / 2)``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, betaln, xlogy

from riskcurve._types import Floats, Ints
from riskcurve.formulas.numerics import newton, panels

_NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class _Term:
    """``scale * B / (1 - odds * B)`` with B ~ Beta(a, b) and odds 0 or 1; a row for each point."""

    a: Floats
    b: Floats
    scale: Floats
    odds: Floats

    def value(self, share: Floats) -> Floats:
        return self.scale * share / np.maximum(1 - self.odds * share, 1e-300)

    def share(self, value: Floats) -> Floats:
        value = np.maximum(value, 0)
        return np.minimum(value / (self.scale + self.odds * value), 1)

    def quantile(self, level: Floats | float) -> Floats:
        # The complement comes from its own inverse, since far tails have B close to 1.
        rest = betaincinv(self.b, self.a, 1 - level)
        return self.scale * betaincinv(self.a, self.b, level) / np.where(self.odds, rest, 1)

    def density(self, share: Floats, shift: float = 1.0) -> Floats:
        """Of B; with `shift` 1/2, half that of the angle whose squared sine is B."""
        powers = xlogy(self.a - shift, share) + xlogy(self.b - shift, 1 - share)
        return np.exp(powers - betaln(self.a, self.b))


def excess_quantiles(n: Floats, d: Floats, signal: Floats, noise: Floats, level: float) -> Floats:
    """The `level` quantile at each point; `signal` and `noise` are squared."""
    p, q = np.maximum(np.minimum(n, d), 1), np.abs(n - d)
    fitted = np.stack([p / 2, (q + 1) / 2, noise * (d > 0), np.ones_like(p)])
    missed = np.stack([np.maximum(q, 1) / 2, n / 2, signal * (d > n), np.zeros_like(p)])
    result = _Term(*fitted).quantile(level) + _Term(*missed).quantile(level)
    both = (fitted[2] > 0) & (missed[2] > 0)
    result[both] = _quantile_of_sum(fitted[:, both], missed[:, both], level)
    return result


def _quantile_of_sum(first: Floats, second: Floats, level: float) -> Floats:
    """Integrate the wider term's distribution function over the narrower term, and invert."""
    marks = np.array([[0.25], [0.5], [0.75], [level], [np.sqrt(level)]])
    lower, median, upper, own, root = np.stack(
        [_Term(*term).quantile(marks) for term in (first, second)], axis=1
    )
    narrow, wide = np.where(np.less(*(upper - lower)), [first, second], [second, first])
    bulk = betaincinv(narrow[0], narrow[1], np.array([[_NEGLIGIBLE], [1 - _NEGLIGIBLE]]))

    # The unknown is log x in units of the spread, which may be a tiny share of x.
    unit = np.log(upper.sum(0) / lower.sum(0))

    def miss(z: Floats, active: Ints) -> tuple[Floats, Floats]:
        x = np.exp(z * unit[active])
        terms = _Term(*narrow[:, active, None]), _Term(*wide[:, active, None])
        below, density = _distribution(x[:, None], *terms, bulk[:, active, None])
        return below - level, density * x * unit[active]

    guess = median.sum(0) + np.sign(level - 0.5) * np.hypot(*(own - median))
    start, low, high = np.log([np.maximum(guess, own.max(0)), own.max(0), root.sum(0)]) / unit
    return np.exp(unit * newton(miss, start, low, high, 1e-6))


def _distribution(x: Floats, narrow: _Term, wide: _Term, bulk: Floats) -> tuple[Floats, Floats]:
    """The distribution function and the density of the sum at x."""
    # Below `first` the sum is under x whatever the wide term is; above `last` it never is.
    first = np.clip(np.where(wide.odds, 0, narrow.share(x - wide.scale)), *bulk)
    last = np.clip(narrow.share(x), *bulk)
    start, stop = np.arcsin(np.sqrt([first, last]))
    # Both ends behave like half-integer powers, which this substitution makes smooth.
    nodes, weights = panels(np.array([0, np.pi]), 48)
    share = np.sin(start + (stop - start) * np.sin(nodes / 2) ** 2) ** 2
    mass = (stop - start) * np.sin(nodes) * weights * narrow.density(share, 0.5)
    other = np.clip(wide.share(x - narrow.value(share)), 1e-300, 1 - 1e-16)
    below = betainc(narrow.a, narrow.b, first)[:, 0] + np.vecdot(
        mass, betainc(wide.a, wide.b, other)
    )
    slope = wide.density(other) * (1 - wide.odds * other) ** 2 / wide.scale
    return below, np.vecdot(mass, slope)
