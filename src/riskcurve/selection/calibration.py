"""Turn a regressor's scores for one-hot classes into probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, special

from riskcurve._types import Floats

# Separable classes would want an infinite slope. One of this size costs half a row's deviance.
_USUAL_SLOPE = 20.0
# The offsets are held loosely to the classes' shares, by a normal prior of this variance. That
# bounds the offset of a class with a single row.
_OFFSET_VARIANCE = 4.0


@dataclass(frozen=True)
class Calibration:
    """The softmax of `slope` times the scores, plus an offset for each class (Platt scaling).

    The slope is never negative. Leaving a row out tilts its scores against its own class, and where
    there is no signal a negative slope would learn just that.
    """

    slope: float
    offsets: Floats

    @classmethod
    def of(cls, held_out: Floats, y: Floats) -> Self:
        """Fit to held-out scores, which are NaN for rows that have none, and one-hot classes."""
        rows = ~np.isnan(held_out[:, 0])
        shares = y.mean(axis=0)
        scores, y = held_out[rows] - shares, y[rows]
        prior = np.log(np.maximum(shares, 1e-12))
        prior_variances = np.append(_USUAL_SLOPE**2, np.full(len(prior), _OFFSET_VARIANCE))

        def loss(point: Floats) -> tuple[float, Floats]:
            """The penalised log loss and its gradient, at the slope followed by the offsets."""
            logs = special.log_softmax(point[0] * scores + prior + point[1:], axis=1)
            residuals, shrinkage = np.exp(logs) - y, point / prior_variances
            gradient = np.append(np.sum(residuals * scores), residuals.sum(axis=0)) + shrinkage
            return float(point @ shrinkage / 2 - np.sum(y * logs)), gradient

        bounds = [(0, None)] + [(None, None)] * len(prior)
        start = np.append(4.0, np.zeros(len(prior)))
        point = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(float(point[0]), prior + point[1:] - point[0] * shares)

    def __call__(self, scores: Floats) -> Floats:
        """The probabilities, with the classes along the last axis."""
        return special.softmax(self.slope * scores + self.offsets, axis=-1)
