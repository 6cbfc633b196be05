"""The effective penalty kappa, to which every deterministic equivalent comes down."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcurve._types import Floats, Ints
from riskcurve.formulas.numerics import newton
from riskcurve.formulas.spectrum import Spectrum

Complexes = NDArray[np.complex128]


def total(weights: Floats, terms: NDArray[Any]) -> NDArray[Any]:
    """The weighted sum over the atoms, at each point."""
    return terms @ weights[0] if len(weights) == 1 else np.vecdot(weights, terms)


def solve_kappa(
    spectrum: Spectrum, size: Floats, penalty: Floats, other: Floats | float = np.inf
) -> tuple[Floats, Floats]:
    """Solve ``kappa (1 - df1/size) (1 - df1/other) = penalty``, where `other` >= `size`.

    Here ``df1 = sum(counts * e / (e + kappa))``. Returns kappa and the slack ``size - df1``.
    """
    kappa, slack = np.zeros(len(size)), size - spectrum.rank
    live = (penalty > 0) | (slack < 0)
    spectrum, excess = spectrum[live], -slack[live]
    size, penalty, inverse = (x[live] for x in np.broadcast_arrays(size, penalty, 1 / other))

    def miss(log_kappa: Floats, active: Ints) -> tuple[Floats, Floats]:
        trial, rows = np.exp(log_kappa), size[active]
        found, df1, growth = _sums(spectrum[active], rows, trial)
        wanted, fall = _wanted_slack(trial, rows, penalty[active], inverse[active])
        # log(size / (df1 + wanted)) is close to linear in log kappa, for a power law exactly so.
        return np.log1p((found - wanted) / (df1 + wanted)), (growth + fall) / (df1 + wanted)

    trace = spectrum.counts @ spectrum.eigenvalues
    low = np.log(np.where(penalty > 0, penalty, spectrum.eigenvalues[0] * excess / size) / 2)
    high = np.log(2 * (penalty + trace * (1 / size + inverse)))
    start = _first_guess(spectrum, size, penalty)
    kappa[live] = np.exp(newton(miss, np.log(start), low, high, 1e-6))
    # From the equation rather than by subtraction, since the slack may be tiny.
    slack[live] = _wanted_slack(kappa[live], size, penalty, inverse)[0]
    return kappa, slack


def _first_guess(spectrum: Spectrum, size: Floats, penalty: Floats) -> Floats:
    """The eigenvalue ranked `size` is of the order of the ridgeless kappa."""
    from_top = np.cumsum(spectrum.counts[:, ::-1], axis=1)[:, :-1]
    return penalty + spectrum.eigenvalues[::-1][(from_top < size[:, None] / 2).sum(axis=1)]


def _sums(spectrum: Spectrum, size: Floats, kappa: Floats) -> tuple[Floats, Floats, Floats]:
    """The slack, df1, and the slack's derivative in log kappa."""
    e, counts = spectrum.eigenvalues, spectrum.counts
    inverse = 1 / (e + kappa[:, None])
    # Counting the eigenvalues above kappa as whole keeps the digits of a small slack.
    above = e > kappa[:, None]
    whole = total(counts, above.astype(float))
    whole = np.where(np.abs(whole - np.rint(whole)) < 1e-12 * whole, np.rint(whole), whole)
    rest = total(counts, np.where(above, kappa[:, None], -e) * inverse)
    inverse *= inverse
    return size - whole + rest, whole - rest, kappa * total(counts * e, inverse)


def _wanted_slack(
    kappa: Floats, size: Floats, penalty: Floats, inverse: Floats
) -> tuple[Floats, Floats]:
    """The slack at which `kappa` would solve the equation, and its fall per unit of log kappa."""
    load, spare = size * penalty / kappa, np.maximum(1 - size * inverse, 0)
    root = np.maximum(np.sqrt(spare**2 + 4 * inverse * load), 1e-300)
    return 2 * load / (spare + root), load / root


def continue_kappa(spectrum: Spectrum, n: Floats, penalties: Complexes, start: Floats) -> Complexes:
    """Follow kappa from the real `start` through each column of complex `penalties`.

    The penalties lie in the upper half-plane, and so does the solution that is wanted.
    """
    e, kappa, path = spectrum.eigenvalues, start.astype(complex), []
    for penalty in penalties.T:
        active = np.arange(len(n))
        for _ in range(100):
            last, rows, mass = kappa[active], n[active], spectrum[active].counts * e
            inverse = 1 / (e + last[:, None])
            df1, growth = total(mass, inverse), last * total(mass, inverse * inverse)
            step = (rows * penalty[active] + last * growth) / (rows - df1 + growth)
            kappa[active] = np.where(step.imag > 0, step, penalty[active] + last * df1 / rows)
            # Newton's error is the square of its last step.
            active = active[(np.abs(step - last) > 1e-7 * np.abs(last)) | (step.imag <= 0)]
            if not active.size:
                break
        path.append(kappa.copy())
    return np.stack(path, axis=1)
