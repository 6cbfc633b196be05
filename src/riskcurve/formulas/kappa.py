"""The effective penalty kappa, on which the deterministic equivalents of ridge depend.

Ridge on n random rows behaves like ridge on the population with a larger penalty, kappa (Hastie,
Montanari, Rosset and Tibshirani 2022; Bach 2023). Here `penalty` is ``alpha / n`` for the objective
``|y - Xb|^2 + alpha |b|^2``. For eigenvalues e, ``df1 = sum(counts * e / (e + kappa))`` is the
effective degrees of freedom, and the slack ``size - df1`` is the residual degrees of freedom.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcurve._types import Floats, Ints
from riskcurve.formulas.numerics import newton
from riskcurve.formulas.spectrum import Spectrum

Complexes = NDArray[np.complex128]

_MAX_ITER = 100


def spectral_sum(weights: Floats, terms: NDArray[Any]) -> NDArray[Any]:
    """The sum over the spectrum at each point. A single row of `weights` serves all points."""
    return terms @ weights[0] if len(weights) == 1 else np.vecdot(weights, terms)


def solve_kappa(
    spectrum: Spectrum, size: Floats, penalty: Floats, other: Floats | float = np.inf
) -> tuple[Floats, Floats]:
    """Solve ``kappa (1 - df1/size) (1 - df1/other) = penalty``, where `other` >= `size`.

    For plain ridge, `size` is n and `other` is infinite. For a Gaussian sketch they are the smaller
    and the larger of n and d. Returns kappa and the slack. With no penalty and a rank of at most
    `size`, kappa is 0.
    """
    kappa = np.zeros(len(size))
    slack = size - spectrum.rank
    # Only the points where kappa is positive need solving.
    positive = (penalty > 0) | (slack < 0)
    spectrum, excess = spectrum[positive], -slack[positive]
    size, penalty, inverse_other = (
        x[positive] for x in np.broadcast_arrays(size, penalty, 1 / other)
    )

    def equation(log_kappa: Floats, active: Ints) -> tuple[Floats, Floats]:
        trial, sizes = np.exp(log_kappa), size[active]
        actual, df1, slack_slope = _degrees_of_freedom(spectrum[active], sizes, trial)
        required, required_slope = _required_slack(
            trial, sizes, penalty[active], inverse_other[active]
        )
        # The equation is written as log(size / (df1 + required)) = 0. That is nearly linear in
        # log kappa, so Newton's method needs few steps.
        implied_size = df1 + required
        value = np.log1p((actual - required) / implied_size)
        return value, (slack_slope + required_slope) / implied_size

    trace = spectrum.counts @ spectrum.eigenvalues
    low = np.log(np.where(penalty > 0, penalty, spectrum.eigenvalues[0] * excess / size) / 2)
    high = np.log(2 * (penalty + trace * (1 / size + inverse_other)))
    start = _first_guess(spectrum, size, penalty)
    kappa[positive] = np.exp(newton(equation, np.log(start), low, high, 1e-6))
    # The slack may be tiny, so take it from the equation: size - df1 would lose its digits.
    slack[positive] = _required_slack(kappa[positive], size, penalty, inverse_other)[0]
    return kappa, slack


def ridge_gap(spectrum: Spectrum, size: Floats, penalty: Floats) -> Floats:
    """``size - df2`` at a positive penalty."""
    kappa, slack = solve_kappa(spectrum, size, penalty)
    return slack + _degrees_of_freedom(spectrum, size, kappa)[2]


def _first_guess(spectrum: Spectrum, size: Floats, penalty: Floats) -> Floats:
    """The penalty plus the eigenvalue ranked ``size / 2``, a rough ridgeless kappa."""
    from_top = np.cumsum(spectrum.counts[:, ::-1], axis=1)[:, :-1]
    return penalty + spectrum.eigenvalues[::-1][(from_top < size[:, None] / 2).sum(axis=1)]


def _degrees_of_freedom(
    spectrum: Spectrum, size: Floats, kappa: Floats
) -> tuple[Floats, Floats, Floats]:
    """The slack, df1, and the slack's derivative in log kappa."""
    e, counts = spectrum.eigenvalues, spectrum.counts
    inverse = 1 / (e + kappa[:, None])
    # For e > kappa, write e / (e + kappa) as 1 - kappa / (e + kappa). The ones then cancel
    # exactly against `size`, so a small slack keeps its precision.
    above = e > kappa[:, None]
    n_above = spectral_sum(counts, above.astype(float))
    rounded = np.rint(n_above)
    # The weights of a compressed spectrum sum to a whole number only up to rounding.
    n_above = np.where(np.abs(n_above - rounded) < 1e-12 * n_above, rounded, n_above)
    remainder = spectral_sum(counts, np.where(above, kappa[:, None], -e) * inverse)
    inverse *= inverse
    slack_slope = kappa * spectral_sum(counts * e, inverse)
    return size - n_above + remainder, n_above - remainder, slack_slope


def _required_slack(
    kappa: NDArray[Any], size: Floats, penalty: NDArray[Any], inverse_other: Floats
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The slack at which `kappa` would solve the equation, and minus its slope in log kappa."""
    # The slack solves the quadratic inverse_other * slack^2 + linear * slack = constant.
    constant, linear = size * penalty / kappa, np.maximum(1 - size * inverse_other, 0)
    root = np.sqrt(linear**2 + 4 * inverse_other * constant) + 1e-300
    return 2 * constant / (linear + root), constant / root


def continue_kappa(
    spectrum: Spectrum, size: Floats, penalties: Complexes, other: Floats | float = np.inf
) -> tuple[Complexes, Complexes]:
    """Solve the equation of `solve_kappa` along a path of complex `penalties` for each point.

    Each column of penalties starts from the solution for the one before, and the first from that
    for its modulus. The penalties lie in the upper half-plane, and so does the right root. A Newton
    step that leaves that half-plane is replaced by a fixed-point step.
    """
    e, inverse_other = spectrum.eigenvalues, np.broadcast_to(1 / other, size.shape)
    kappa = solve_kappa(spectrum, size, np.abs(penalties[:, 0]), other)[0].astype(complex)
    path = np.empty_like(penalties)
    for column, penalty in enumerate(penalties.T):
        active = np.arange(len(size))
        for _ in range(_MAX_ITER):
            last, sizes = kappa[active], size[active]
            mass = spectrum[active].counts * e
            inverse = 1 / (e + last[:, None])
            df1 = spectral_sum(mass, inverse)
            required, slope = _required_slack(last, sizes, penalty[active], inverse_other[active])
            slope += last * spectral_sum(mass, inverse * inverse)
            by_newton = last * slope / (sizes - df1 - required + slope)
            by_fixed_point = last * (df1 + required) / sizes
            kappa[active] = np.where(by_newton.imag > 0, by_newton, by_fixed_point)
            # Convergence is quadratic, so a step of 1e-7 leaves an error near 1e-14.
            has_moved = np.abs(by_newton - last) > 1e-7 * np.abs(last)
            active = active[has_moved | (by_newton.imag <= 0)]
            if not active.size:
                break
        path[:, column] = kappa
    return path, _required_slack(path, size[:, None], penalties, inverse_other[:, None])[0]
