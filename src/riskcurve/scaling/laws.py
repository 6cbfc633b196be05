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

EXPONENTS = ("size_exponent", "data_exponent")
"""The two exponents of a law in size and data."""

# The log of an amount over its useful part is capped at this, so that the ratio cannot overflow.
_MAX_LOG_EXCESS = 100


def size_and_data_terms(theta: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The log coefficient and the exponent of size, then of data, each of shape (n_fits, 1)."""
    log_size_coef, size_exponent, log_data_coef, data_exponent = theta.T[1:5, :, None]
    return log_size_coef, size_exponent, log_data_coef, data_exponent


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

    @property
    def coef_slice(self) -> slice:
        """Where `theta` holds the log coefficients of the terms."""
        return slice(1, 2 * len(self.terms) + 1, 2)

    @property
    def exponent_slice(self) -> slice:
        """Where `theta` holds the exponents of the terms."""
        return slice(2, 2 * len(self.terms) + 1, 2)

    @property
    def decay_slice(self) -> slice:
        """Where `theta` holds the logs of the decay constants."""
        return slice(2 * len(self.terms) + 1, None)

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
        coefs, exponents = self.coef_slice, self.exponent_slice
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
        # An effective amount is its useful part times 1 + gain.
        gain = -decay * np.expm1(-repeats / decay)
        discount = np.exp(-repeats / decay)
        value, jacobian = super().linearise(theta, log_useful + np.log1p(gain))
        d_log_amount = -theta[:, self.exponent_slice, None] * jacobian[:, self.coef_slice]
        by_log_decay = (gain - repeats * discount) / (1 + gain)
        jacobian[:, self.decay_slice] = d_log_amount * by_log_decay.transpose(1, 0, 2)
        # The useful size depends on both coefficients and both exponents, which adds a chain-rule
        # term to their derivatives. That term is 0 for a run with no excess size.
        _, b, _, a = size_and_data_terms(theta)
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
        log_size_coef, b, log_data_coef, a = size_and_data_terms(theta)
        log_optimal_size = (np.log(b / a) + log_size_coef - log_data_coef + a * unique) / b
        log_useful = np.stack(np.broadcast_arrays(np.minimum(size, log_optimal_size), unique))
        excess = np.stack([size - log_useful[0], data - log_useful[1]])
        repeats = np.expm1(np.minimum(excess, _MAX_LOG_EXCESS))
        return log_useful, repeats, np.exp(theta.T[self.decay_slice, :, None])


def form_for(inputs: tuple[str, ...]) -> LawForm:
    """The form that takes these inputs."""
    if len(inputs) == 1:
        return SingleLaw(inputs)
    return {law.inputs: law for law in (AdditiveLaw(), RepeatedDataLaw())}[inputs]
