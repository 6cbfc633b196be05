"""Cover a long axis of a learner's parameter with few fits.

The gains of ridge, gradient flow and plain gradient descent are analytic in the logarithm of the
parameter, within pi / 2 of the real line. So are all squared errors and predictions, and
interpolation at Chebyshev points reaches rounding error with about 11 points for each factor of e.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riskcurve._types import Floats
from riskcurve.curves.scores import Scores
from riskcurve.linalg.blas import matmul

# Fewer values than this, or values within so narrow a range of logarithms, are all fitted.
_FEWEST_VALUES = 200
_NARROWEST_RANGE = 1e-3
# The error of interpolation is to fall by this many factors of e, which is to about 1e-15.
_LOG_ACCURACY = 35


@dataclass(frozen=True)
class Interpolation:
    """The values that are `fitted`, and the `matrix` from their results to the wanted ones."""

    fitted: Floats
    matrix: Floats | None = None

    @classmethod
    def of(cls, wanted: Floats, *, is_smooth: bool) -> Self:
        """Interpolate if that saves two thirds of the fits."""
        if not is_smooth:
            return cls(wanted)
        logs = np.log(wanted[wanted > 0])
        if len(logs) < _FEWEST_VALUES or logs[-1] - logs[0] < _NARROWEST_RANGE:
            return cls(wanted)
        # Bernstein's theorem: each point divides the error by the radius of the largest ellipse
        # round the range in which the function is analytic.
        log_radius = np.arcsinh(np.pi / (logs[-1] - logs[0]))
        count = int(_LOG_ACCURACY / log_radius) + 2
        if len(wanted) < 3 * count:
            return cls(wanted)
        angles = np.pi * (np.arange(count) + 0.5) / count
        nodes = logs[0] + (logs[-1] - logs[0]) * (1 - np.cos(angles)) / 2
        # The barycentric formula, written as a matrix so that one product serves each field.
        gaps = logs[:, None] - nodes
        gaps[gaps == 0] = 1e-300
        terms = np.divide(np.sin(angles) * (-1.0) ** np.arange(count), gaps, out=gaps)
        matrix = np.zeros((len(wanted), count + 1))
        matrix[0, 0] = wanted[0] == 0  # zero has no logarithm, so it is fitted itself
        np.divide(terms, terms.sum(axis=1, keepdims=True), out=matrix[-len(logs) :, 1:])
        return cls(np.append(0.0, np.exp(nodes)), matrix)

    def applied(self, scores: Scores) -> Scores:
        """The scores at the wanted values."""
        if self.matrix is None:
            return scores
        fields: dict[str, Any] = {"predictions": _along_values(self.matrix, scores.predictions)}
        for name in ("test", "train", "test_gain", "train_gain", "norm"):
            if (squares := getattr(scores, name)) is not None:
                fields[name] = np.maximum(_along_values(self.matrix, squares), 0)
        return replace(scores, **fields)


def _along_values(matrix: Floats, field: Floats) -> Floats:
    by_value = np.moveaxis(field, 2, 0)
    product = matmul(matrix, by_value.reshape(len(by_value), by_value[0].size))
    return np.moveaxis(product.reshape(len(matrix), *by_value.shape[1:]), 0, 2)
