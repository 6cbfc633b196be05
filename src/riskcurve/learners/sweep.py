"""Cover a long axis of a learner's parameter with few fits.

The gains of ridge, gradient flow and plain gradient descent are analytic in the logarithm of the
parameter, within pi / 2 of the real line. So are all errors and predictions, and interpolation
at Chebyshev points reaches rounding error with about 11 points for each factor of e.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import Filter
from riskcurve.learners.task import Scores
from riskcurve.linalg.blas import matmul


@dataclass(frozen=True)
class Sweep:
    """The values that are fitted, and the matrix that takes their results to the wanted ones."""

    computed: Floats
    spreading: Floats | None = None

    @classmethod
    def of(cls, learner: Learner, *, may_interpolate: bool) -> Self:
        """Plan the axis of a learner's parameter."""
        wanted = learner.values
        if not (may_interpolate and isinstance(learner, Filter) and learner.is_smooth):
            return cls(wanted)
        logs = np.log(wanted[wanted > 0])
        if len(logs) < 200 or logs[-1] - logs[0] < 1e-3:
            return cls(wanted)
        count = int(35 / np.arcsinh(np.pi / (logs[-1] - logs[0]))) + 2
        if len(wanted) < 3 * count:
            return cls(wanted)
        angles = np.pi * (np.arange(count) + 0.5) / count
        nodes = logs[0] + (logs[-1] - logs[0]) * (1 - np.cos(angles)) / 2
        gaps = logs[:, None] - nodes
        gaps[gaps == 0] = 1e-300
        terms = np.divide(np.sin(angles) * (-1.0) ** np.arange(count), gaps, out=gaps)
        spreading = np.zeros((len(wanted), count + 1))
        spreading[0, 0] = wanted[0] == 0
        np.divide(terms, terms.sum(axis=1, keepdims=True), out=spreading[-len(logs) :, 1:])
        return cls(np.append(0.0, np.exp(nodes)), spreading)

    def spread(self, scores: Scores) -> Scores:
        """The scores at the wanted values."""
        if self.spreading is None:
            return scores
        fields = {"predictions": _along_values(self.spreading, scores.predictions)}
        for name in ("test", "train", "test_gain", "train_gain", "norm"):
            if (squares := getattr(scores, name)) is not None:
                fields[name] = np.maximum(_along_values(self.spreading, squares), 0)
        return replace(scores, **fields)  # type: ignore[arg-type]


def _along_values(matrix: Floats, field: Floats) -> Floats:
    first = np.moveaxis(field, 2, 0)
    spread = matmul(matrix, first.reshape(len(first), first[0].size))
    return np.moveaxis(spread.reshape(len(matrix), *first.shape[1:]), 0, 2)
