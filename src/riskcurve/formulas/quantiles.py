"""Quantiles of the excess risk of one minimum-norm fit, exact at finite size.

The rows are isotropic Gaussian, the noise is Gaussian and the coefficients are fixed. With
p = min(n, d) and q = |n - d|, the excess risk is then a sum of two independent terms:
``noise * chi2(p) / chi2(q + 1)`` and, for d > n, ``signal * Beta(q / 2, n / 2)``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, betaln, xlogy

from riskcurve._types import Floats, Ints
from riskcurve.formulas.numerics import newton, panels

# The probability that the convolution leaves out in each tail, and its number of nodes.
_TAIL_MASS = 1e-10
_N_NODES = 48


@dataclass(frozen=True)
class _BetaTerm:
    """The variable ``scale * B / (1 - odds * B)`` with B ~ Beta(a, b); a row for each point.

    `odds` is 0 for a scaled beta variable, and 1 for a scaled ratio of chi-squared variables.
    """

    a: Floats
    b: Floats
    scale: Floats
    odds: Floats

    def from_beta(self, beta: Floats) -> Floats:
        return self.scale * beta / np.maximum(1 - self.odds * beta, 1e-300)

    def to_beta(self, value: Floats) -> Floats:
        value = np.maximum(value, 0)
        return np.minimum(value / (self.scale + self.odds * value), 1)

    def quantile(self, level: Floats | float) -> Floats:
        # In the far tail B is close to 1, so 1 - B is computed directly to avoid cancellation.
        rest = betaincinv(self.b, self.a, 1 - level)
        return self.scale * betaincinv(self.a, self.b, level) / np.where(self.odds, rest, 1)

    def density(self, beta: Floats, shift: float = 1.0) -> Floats:
        """The density of B; with `shift` 1/2, half the density of ``arcsin(sqrt(B))``."""
        powers = xlogy(self.a - shift, beta) + xlogy(self.b - shift, 1 - beta)
        return np.exp(powers - betaln(self.a, self.b))


def excess_quantiles(n: Floats, d: Floats, signal: Floats, noise: Floats, level: float) -> Floats:
    """The `level` quantile at each point; `signal` is |beta|^2 and `noise` a variance."""
    p, q = np.maximum(np.minimum(n, d), 1), np.abs(n - d)
    noise_scale, signal_scale = np.where(d > 0, noise, 0), np.where(d > n, signal, 0)
    # The rows of each term are the fields of a _BetaTerm.
    noise_term = np.stack([p / 2, (q + 1) / 2, noise_scale, np.ones_like(p)])
    signal_term = np.stack([np.maximum(q, 1) / 2, n / 2, signal_scale, np.zeros_like(p)])
    # Quantiles add only where one of the terms is 0. The other points need a convolution.
    result = _BetaTerm(*noise_term).quantile(level) + _BetaTerm(*signal_term).quantile(level)
    both = (noise_scale > 0) & (signal_scale > 0)
    result[both] = _quantile_of_sum(noise_term[:, both], signal_term[:, both], level)
    return result


def _quantile_of_sum(first: Floats, second: Floats, level: float) -> Floats:
    """Invert the convolution: the wider term's CDF, integrated over the narrower term."""
    levels = np.array([[0.25], [0.5], [0.75], [level], [np.sqrt(level)]])
    lower, median, upper, own, at_root_level = np.stack(
        [_BetaTerm(*term).quantile(levels) for term in (first, second)], axis=1
    )
    first_range, second_range = upper - lower
    narrow, wide = np.where(first_range < second_range, [first, second], [second, first])
    support = betaincinv(narrow[0], narrow[1], np.array([[_TAIL_MASS], [1 - _TAIL_MASS]]))

    # Solve for log x in units of the interquartile range, which may be tiny relative to x.
    unit = np.log(upper.sum(0) / lower.sum(0))

    def equation(z: Floats, active: Ints) -> tuple[Floats, Floats]:
        x = np.exp(z * unit[active])
        terms = _BetaTerm(*narrow[:, active, None]), _BetaTerm(*wide[:, active, None])
        below, density = _cdf_and_density(x[:, None], *terms, support[:, active, None])
        return below - level, density * x * unit[active]

    # The quantile of the sum is at least each term's own, and by independence it is at most the
    # sum of their sqrt(level) quantiles.
    guess = median.sum(0) + np.sign(level - 0.5) * np.hypot(*(own - median))
    least, most = own.max(0), at_root_level.sum(0)
    start, low, high = np.log([np.maximum(guess, least), least, most]) / unit
    return np.exp(unit * newton(equation, start, low, high, 1e-6))


def _cdf_and_density(
    x: Floats, narrow: _BetaTerm, wide: _BetaTerm, support: Floats
) -> tuple[Floats, Floats]:
    """The distribution function and the density of the sum at x."""
    # Below `first` the sum is under x whatever the wide term is; above `last` it never is.
    first = np.clip(np.where(wide.odds, 0, narrow.to_beta(x - wide.scale)), *support)
    last = np.clip(narrow.to_beta(x), *support)
    start, stop = np.arcsin(np.sqrt([first, last]))
    # The integrand has half-integer powers at both ends. This substitution makes it smooth.
    nodes, weights = panels(np.array([0, np.pi]), _N_NODES)
    beta = np.sin(start + (stop - start) * np.sin(nodes / 2) ** 2) ** 2
    mass = (stop - start) * np.sin(nodes) * weights * narrow.density(beta, 0.5)
    other = np.clip(wide.to_beta(x - narrow.from_beta(beta)), 1e-300, 1 - 1e-16)
    surely_below = betainc(narrow.a, narrow.b, first)[:, 0]
    below = surely_below + np.vecdot(mass, betainc(wide.a, wide.b, other))
    slope = wide.density(other) * (1 - wide.odds * other) ** 2 / wide.scale
    return below, np.vecdot(mass, slope)
