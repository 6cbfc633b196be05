"""The coordinates in which a law is fitted: free of units, with pins and ties built in."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats
from riskcurve.scaling.laws import Law

EXPONENTS = (1e-4, 10.0)
DECAYS = (1e-3, 1e6)
# The log of a term's share of a typical loss, at the centre of the runs.
_LOG_SHARES = (-100.0, 10.0)


@dataclass(frozen=True)
class Space:
    """The vectors ``offset + z @ basis`` for z between `low` and `high`.

    z holds the floor and each term's height at the centre of the runs, both relative to a typical
    loss, and the exponents. Since coefficients are logged, centring, pins and ties are all linear.
    """

    names: tuple[str, ...]
    offset: Floats
    basis: Floats
    low: Floats
    high: Floats
    centring: Floats

    @classmethod
    def around(
        cls, law: Law, centre: Floats, log_loss: float, pins: Mapping[str, float], tied: bool
    ) -> "Space":
        """The space for runs whose mean logs are `centre` and `log_loss`."""
        names = law.parameters
        offset, basis, centring = np.zeros(len(names)), np.eye(len(names)), np.eye(len(names))
        basis[0, 0], centring[0, 0] = np.exp(log_loss), np.exp(-log_loss)
        for term in range(len(law.axes)):
            coef, exponent = 2 * term + 1, 2 * term + 2
            offset[coef], centring[exponent, coef] = log_loss, -centre[term]
            if names[coef] not in pins:
                basis[exponent, coef] = centre[term]
        free = [index for index, name in enumerate(names) if name not in pins]
        for name, value in pins.items():
            if name.endswith("_exponent"):
                offset += value * basis[names.index(name)]
            else:
                offset[names.index(name)] = np.log(value) if law.is_logged(name) else value
        if tied and 4 in free:
            basis[2] += basis[4]
            free.remove(4)
        bounds = [(0, np.inf), *[_LOG_SHARES, EXPONENTS] * len(law.axes)]
        low, high = np.array(bounds + [np.log(DECAYS)] * len(law.further))[free].T
        return cls(tuple(names[index] for index in free), offset, basis[free], low, high, centring)

    def vectors(self, z: Floats) -> Floats:
        """The law's parameter vectors at `z`."""
        return self.offset + z @ self.basis

    def nearest(self, theta: Floats) -> Floats:
        """The z whose terms, at the centre of the runs, are nearest to those of `theta`."""
        basis = self.basis @ self.centring
        z = np.linalg.solve(basis @ basis.T, basis @ ((theta - self.offset) @ self.centring).T)
        return z.T.clip(self.low, self.high)
