"""Equivalents at 1,000 points on 10,000 eigenvalues, against a root-finder at each."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import brentq
from timing import compare

import riskcurve as rc

INDEX = np.arange(1.0, 10_001)
EIGENVALUES, THETA, NOISE = INDEX**-1.5, INDEX**-0.25, 0.5
POWER = EIGENVALUES * THETA**2


def ours(n: object, d: object, alpha: object) -> np.ndarray:
    problem = rc.Latent(THETA, noise=NOISE, eigenvalues=EIGENVALUES)
    return rc.theory(problem, rc.Ridge(alpha), n=n, d=d).test.values


def peer(n: Iterable[int], d: Iterable[int], alpha: Iterable[float]) -> np.ndarray:
    return np.array([one_point(*point) for point in np.broadcast(n, d, alpha)])


def one_point(n: int, d: int, alpha: float) -> float:
    """Brent's method on log kappa, which takes fewer steps than on kappa itself."""
    e = EIGENVALUES[:d]

    def miss(log_kappa: float) -> float:
        kappa = np.exp(log_kappa)
        return n - (e / (e + kappa)).sum() - alpha / kappa

    kappa = np.exp(brentq(miss, np.log(alpha / n), np.log((alpha + e.sum()) / n), xtol=1e-10))
    fitted = e / (e + kappa)
    residual = NOISE**2 + POWER[d:].sum() + POWER[:d] @ (1 - fitted) ** 2
    return residual * n / (n - fitted @ fitted)


def main() -> None:
    sweeps = {
        "rows": (np.arange(5, 5005, 5), 10_000, 1e-3),
        "features": (500, np.arange(10, 10_010, 10), 1e-3),
        "penalties": (500, 10_000, np.logspace(-6, 3, 1000)),
    }
    for name, sweep in sweeps.items():
        compare(
            f"Equivalents over 1,000 values of {name}, against scipy.optimize.brentq",
            lambda sweep=sweep: ours(*sweep),
            lambda sweep=sweep: peer(*sweep),
            agree=lambda found, expected: np.allclose(found, expected, rtol=1e-8, atol=0),
            target=10,
        )


if __name__ == "__main__":
    main()
