"""The functional forms of the scaling laws, and their derivatives.

Throughout this package `theta` is a parameter vector. It holds the floor, then the log coefficient
and the exponent of each term, then the logs of any decay constants. A form evaluates many vectors
at once: `theta` has shape (n_fits, n_parameters), and `log_inputs` has shape (n_inputs, n_runs)
or (n_inputs, n_fits, n_runs).
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from riskcurve._types import Bools, Floats


@dataclass(frozen=True)
class LawForm:
    """``floor + sum(coef / x ** exponent)``, with one x for each name in `terms`."""

    terms: tuple[str, ...]
    name: ClassVar[str]
    decays: ClassVar[dict[str, float]] = {}
    """The decay constants, if the law has any, each with its starting value."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the predictors."""
        return self.terms

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the entries of `theta`."""
        names = (f"{term}_{part}" for term in self.terms for part in ("coef", "exponent"))
        return ("floor", *names, *self.decays)

    def is_logged(self, parameter: str) -> bool:
        """Whether `theta` holds the log of this parameter."""
        return parameter.endswith("_coef") or parameter in self.decays

    def parameters_in_use(self, theta: Floats, log_inputs: Floats) -> dict[str, Bools]:
        """For each parameter, the points at which the loss under one `theta` depends on it."""
        return dict.fromkeys(self.parameters, np.ones(log_inputs.shape[1], bool))

    def log_effective(self, theta: Floats, log_inputs: Floats) -> Floats:
        """The logs of the amounts that enter the terms."""
        return log_inputs

    def loss(self, theta: Floats, log_inputs: Floats) -> Floats:
        """The predicted loss, of shape (n_fits, n_runs)."""
        total = theta[:, :1]
        for term, log_x in enumerate(self.log_effective(theta, log_inputs)):
            log_coef, exponent = theta[:, 2 * term + 1, None], theta[:, 2 * term + 2, None]
            total = total + np.exp(log_coef - exponent * log_x)
        return total

    def linearise(self, theta: Floats, log_inputs: Floats) -> tuple[Floats, Floats]:
        """The log loss, and its Jacobian in `theta`, of shape (n_fits, n_parameters, n_runs)."""
        end = 2 * len(self.terms) + 1
        coefs, exponents = slice(1, end, 2), slice(2, end, 2)
        minus_log_x = -log_inputs if log_inputs.ndim == 3 else -log_inputs[:, None]
        parameters = theta.T[:, :, None]
        terms = np.exp(parameters[coefs] + parameters[exponents] * minus_log_x)
        total = terms.sum(axis=0) + parameters[0]
        # The Jacobian is filled in place, because this is the solver's inner loop.
        jacobian = np.empty((theta.shape[1], len(theta), log_inputs.shape[-1]))
        np.reciprocal(total, out=jacobian[0])
        np.multiply(terms, jacobian[0], out=jacobian[coefs])
        np.multiply(jacobian[coefs], minus_log_x, out=jacobian[exponents])
        return np.log(total), jacobian.transpose(1, 0, 2)


@dataclass(frozen=True)
class SingleLaw(LawForm):
    """``floor + coef / x ** exponent``, in size, data or compute alone."""

    name = "single"


@dataclass(frozen=True)
class AdditiveLaw(LawForm):
    """``floor + size_coef / size ** b + data_coef / data ** a`` (Hoffmann et al. 2022)."""

    terms: tuple[str, ...] = ("size", "data")
    name = "additive"


@dataclass(frozen=True)
class RepeatedDataLaw(LawForm):
    """The additive law in effective amounts (Muennighoff et al. 2023).

    An amount that is ``1 + R`` times its useful part U counts as ``U + U S (1 - exp(-R / S))``.
    For data, U is the unique data and S is `data_decay`. For size, U is the size for which that
    much data is compute-optimal (or the size itself, if less), and S is `size_decay`.
    """

    terms: tuple[str, ...] = ("size", "data")
    name = "repeated"
    decays: ClassVar[dict[str, float]] = {"size_decay": 5.0, "data_decay": 15.0}

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.terms, "unique_data")

    def parameters_in_use(self, theta: Floats, log_inputs: Floats) -> dict[str, Bools]:
        _, repeats, _ = self._useful_and_repeats(theta[None], log_inputs[:, None])
        # A compute-optimal size has no excess, but for rounding.
        decays_in_use = dict(zip(self.decays, repeats[:, 0] > 1e-3, strict=True))
        return super().parameters_in_use(theta, log_inputs) | decays_in_use

    def log_effective(self, theta: Floats, log_inputs: Floats) -> Floats:
        log_useful, repeats, decay = self._useful_and_repeats(theta, log_inputs)
        return log_useful + np.log1p(-decay * np.expm1(-repeats / decay))

    def linearise(self, theta: Floats, log_inputs: Floats) -> tuple[Floats, Floats]:
        log_useful, repeats, decay = self._useful_and_repeats(theta, log_inputs)
        discount, gain = np.exp(-repeats / decay), -decay * np.expm1(-repeats / decay)
        value, jacobian = super().linearise(theta, log_useful + np.log1p(gain))
        d_log_amount = -theta[:, 2:5:2, None] * jacobian[:, 1:5:2]
        by_log_decay = (gain - repeats * discount) / (1 + gain)
        jacobian[:, 5:] = d_log_amount * by_log_decay.transpose(1, 0, 2)
        # The useful size depends on both coefficients and both exponents, which adds a chain-rule
        # term to their derivatives. That term is 0 for a run with no excess size.
        b, a = theta[:, 2, None], theta[:, 4, None]
        d_log_useful = d_log_amount[:, 0] * (1 - (1 + repeats[0]) * discount[0] / (1 + gain[0])) / b
        # These are the derivatives of the log useful size in theta[1:5], each times b.
        changes = [1, 1 / b - log_useful[0], -1, log_inputs[2] - 1 / a]
        for index, change in enumerate(changes, start=1):
            jacobian[:, index] += d_log_useful * change
        return value, jacobian

    def _useful_and_repeats(
        self, theta: Floats, log_inputs: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """For size and data: the log of the useful part, the repeats R and the decay S."""
        size, data, unique = log_inputs
        _, log_size_coef, b, log_data_coef, a = theta.T[:5, :, None]
        log_optimal_size = (np.log(b / a) + log_size_coef - log_data_coef + a * unique) / b
        log_useful = np.stack(np.broadcast_arrays(np.minimum(size, log_optimal_size), unique))
        excess = np.stack([size - log_useful[0], data - log_useful[1]])
        return log_useful, np.expm1(np.minimum(excess, 100)), np.exp(theta.T[5:, :, None])


def form_for(inputs: tuple[str, ...]) -> LawForm:
    """The form that takes these inputs."""
    if len(inputs) == 1:
        return SingleLaw(inputs)
    return {law.inputs: law for law in (AdditiveLaw(), RepeatedDataLaw())}[inputs]
