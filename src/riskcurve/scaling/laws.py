"""The laws. Each maps a batch of parameter vectors and the logs of its inputs to losses.

A vector holds the floor, then the log coefficient and the exponent of each term, then the logs
of any further parameters. Batches have shape (fits, parameters), and logs (inputs, runs) or
(inputs, fits, runs).
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskcurve._types import Floats


@dataclass(frozen=True)
class Law:
    """``floor + sum(coef / x ** exponent)``, with a term for each of `axes`."""

    axes: tuple[str, ...]
    name: ClassVar[str]
    further: ClassVar[dict[str, float]] = {}
    """Parameters beyond those of the terms, each with a typical value."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """What must be known of a run."""
        return self.axes

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of a vector's entries."""
        terms = (f"{axis}_{part}" for axis in self.axes for part in ("coef", "exponent"))
        return ("floor", *terms, *self.further)

    def is_logged(self, parameter: str) -> bool:
        """Whether a vector holds the log of this parameter."""
        return parameter.endswith("_coef") or parameter in self.further

    def effective(self, theta: Floats, logs: Floats) -> Floats:
        """The logs of the amounts that enter the terms."""
        return logs

    def loss(self, theta: Floats, logs: Floats) -> Floats:
        """The loss, of shape (fits, runs)."""
        total = theta[:, :1]
        for term, x in enumerate(self.effective(theta, logs)):
            total = total + np.exp(theta[:, 2 * term + 1, None] - theta[:, 2 * term + 2, None] * x)
        return total

    def linearise(self, theta: Floats, logs: Floats) -> tuple[Floats, Floats]:
        """The log loss, and its derivatives with shape (fits, parameters, runs)."""
        slopes = np.empty((theta.shape[1], len(theta), logs.shape[-1]))
        end = 2 * len(self.axes) + 1
        minus_x = -logs if logs.ndim == 3 else -logs[:, None]
        columns = theta.T[:, :, None]
        terms = np.exp(columns[1:end:2] + columns[2:end:2] * minus_x)
        total = terms.sum(axis=0) + columns[0]
        np.multiply(terms, np.reciprocal(total, out=slopes[0]), out=slopes[1:end:2])
        np.multiply(slopes[1:end:2], minus_x, out=slopes[2:end:2])
        return np.log(total), slopes.transpose(1, 0, 2)


@dataclass(frozen=True)
class SingleLaw(Law):
    """``floor + coef / x ** exponent``, in size, data or compute alone."""

    name = "single"


@dataclass(frozen=True)
class AdditiveLaw(Law):
    """``floor + size_coef / size ** b + data_coef / data ** a`` (Hoffmann et al. 2022)."""

    axes: tuple[str, ...] = ("size", "data")
    name = "additive"


@dataclass(frozen=True)
class RepeatedDataLaw(Law):
    """The additive law in effective amounts (Muennighoff et al. 2023).

    An amount that is ``1 + R`` times its useful part U counts as ``U + U S (1 - exp(-R / S))``.
    For data, U is the unique data and S is `data_decay`. For size, U is the size for which that
    much data is compute-optimal (or the size itself, if less), and S is `size_decay`.
    """

    axes: tuple[str, ...] = ("size", "data")
    name = "repeated"
    further: ClassVar[dict[str, float]] = {"size_decay": 5.0, "data_decay": 15.0}

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.axes, "unique_data")

    def effective(self, theta: Floats, logs: Floats) -> Floats:
        useful, repeats, decay = self._split(theta, logs)
        return useful + np.log1p(-decay * np.expm1(-repeats / decay))

    def linearise(self, theta: Floats, logs: Floats) -> tuple[Floats, Floats]:
        useful, repeats, decay = self._split(theta, logs)
        left, gain = np.exp(-repeats / decay), -decay * np.expm1(-repeats / decay)
        value, slopes = super().linearise(theta, useful + np.log1p(gain))
        by_amount = -theta[:, 2:5:2, None] * slopes[:, 1:5:2]
        slopes[:, 5:] = by_amount * ((gain - repeats * left) / (1 + gain)).transpose(1, 0, 2)
        # The useful size moves with both terms' parameters. Its effect is 0 where none is excess.
        b, a = theta[:, 2, None], theta[:, 4, None]
        by_useful = by_amount[:, 0] * (1 - (1 + repeats[0]) * left[0] / (1 + gain[0])) / b
        for index, change in enumerate([1, 1 / b - useful[0], -1, logs[2] - 1 / a], start=1):
            slopes[:, index] += by_useful * change
        return value, slopes

    def _split(self, theta: Floats, logs: Floats) -> tuple[Floats, Floats, Floats]:
        """For size and data: the log of the useful part, the repeats of it, and their decay."""
        size, data, unique = logs
        _, log_size_coef, b, log_data_coef, a = theta.T[:5, :, None]
        balanced = (np.log(b / a) + log_size_coef - log_data_coef + a * unique) / b
        useful = np.stack(np.broadcast_arrays(np.minimum(size, balanced), unique))
        excess = np.stack([size - useful[0], data - useful[1]])
        return useful, np.expm1(np.minimum(excess, 100)), np.exp(theta.T[5:, :, None])


def law_for(inputs: tuple[str, ...]) -> Law:
    """The law that takes these inputs."""
    if len(inputs) == 1:
        return SingleLaw(inputs)
    return {law.inputs: law for law in (AdditiveLaw(), RepeatedDataLaw())}[inputs]
