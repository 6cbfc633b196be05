"""Sequences of coefficients or variances, and the distributions of rows and noise."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from riskcurve._types import Floats

Sampler = Callable[[np.random.Generator, tuple[int, ...]], Floats]

#: Each is symmetric, with mean 0 and variance 1. Student's t has 8 degrees of freedom.
DISTRIBUTIONS: dict[str, Sampler] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "rademacher": lambda rng, shape: 2.0 * rng.integers(2, size=shape) - 1.0,
    "uniform": lambda rng, shape: rng.uniform(-math.sqrt(3), math.sqrt(3), shape),
    "laplace": lambda rng, shape: rng.laplace(0.0, math.sqrt(0.5), shape),
    "student": lambda rng, shape: math.sqrt(0.75) * rng.standard_t(8, shape),
}


def checked_level(name: str, value: object) -> float:
    """`value` as a float, if it is a finite number of 0 or more."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be one finite number of 0 or more, not {value!r}.")
    return float(value)


def checked_array(name: str, values: ArrayLike, ndims: tuple[int, ...] = (1,)) -> Floats:
    """A read-only float copy of `values`, if they are finite and have one of `ndims` axes."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of numbers, not {values!r}.") from None
    if array.ndim not in ndims or not array.size:
        axes = " or ".join(f"{ndim}-D" for ndim in ndims)
        raise ValueError(f"{name} must be a {axes} array with entries, not of shape {array.shape}.")
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(f"{name} must be finite, but entry {where} is {array[tuple(where)]}.")
    array.flags.writeable = False
    return array


@dataclass(frozen=True)
class Law(ABC):
    """A value for each latent feature j = 1, 2, ...

    A subclass gives `at`, and `decay` if its values keep falling.

    Parameters
    ----------
    size
        The number of latent features. If None, the problem's other arguments set it, and it is
        infinite if none of them does.
    """

    size: int | None = field(default=None, kw_only=True)
    is_random: ClassVar[bool] = False
    """Whether `at` is the standard deviation of a Gaussian draw rather than the value itself."""

    def __post_init__(self) -> None:
        if self.size is not None and (not isinstance(self.size, Integral) or self.size < 1):
            raise ValueError(
                f"size must be a whole number of 1 or more, or None for no end, not {self.size!r}."
            )

    @abstractmethod
    def at(self, index: Floats) -> Floats:
        """The values at these j, which past `head` need not be whole."""

    @property
    def decay(self) -> float:
        """Past `head`, the values are proportional to ``j ** -decay``."""
        return 0.0

    @property
    def head(self) -> int:
        """How many leading values are exempt from `decay`."""
        return 0


@dataclass(frozen=True)
class PowerLaw(Law):
    """The values ``scale * j ** -exponent``. With exponent 0 they are constant.

    Examples
    --------
    >>> PowerLaw(1.0, size=100)  # 1, 1/2, ..., 1/100
    PowerLaw(size=100, exponent=1.0, scale=1.0)
    """

    exponent: float
    scale: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_level("exponent", self.exponent)
        checked_level("scale", self.scale)

    def at(self, index: Floats) -> Floats:
        return self.scale * index ** -float(self.exponent)

    @property
    def decay(self) -> float:
        return self.exponent


@dataclass(frozen=True)
class Gaussian(Law):
    """Independent coefficients with standard deviation `scale`, drawn anew at each repeat."""

    scale: float = 1.0
    is_random: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_level("scale", self.scale)

    def at(self, index: Floats) -> Floats:
        return np.full(index.shape, float(self.scale))


@dataclass(frozen=True)
class Spiked(Law):
    """The values in `spikes`, and then `bulk` for every other feature."""

    spikes: Sequence[float]
    bulk: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        spikes = checked_array("spikes", self.spikes, (0, 1)).ravel()
        object.__setattr__(self, "spikes", tuple(spikes.tolist()))
        checked_level("bulk", self.bulk)

    def at(self, index: Floats) -> Floats:
        position = np.minimum(index - 1, self.head).astype(np.intp)
        return np.array([*self.spikes, self.bulk], dtype=float)[position]

    @property
    def head(self) -> int:
        return len(self.spikes)


def power_sum(first: float, start: float, decay: float) -> float:
    """The sum of ``first * (j / start) ** -decay`` from a large j = `start` (Euler-Maclaurin)."""
    if first == 0:
        return 0.0
    return first * (start / (decay - 1) + 0.5 + decay / (12 * start)) if decay > 1 else math.inf


def checked_moments(name: str, given: ArrayLike | Law, ndims: tuple[int, ...]) -> Law | Floats:
    """`given`, if it can be variances or a covariance matrix."""
    moments: Law | Floats
    if isinstance(given, Law) and 1 in ndims:
        if given.is_random:
            raise ValueError(f"{name} must be fixed; {given!r} is a law for theta only.")
        moments, values = given, given.at(np.arange(1.0, given.head + 2))
    else:
        moments = values = checked_array(name, given, ndims)  # type: ignore[arg-type]
    tolerance = 0.0
    if values.ndim == 2:
        tolerance = 1e-10 * np.abs(values).max()
        if values.shape[0] != values.shape[1] or np.abs(values - values.T).max() > tolerance:
            raise ValueError(f"{name} must be square and symmetric; its shape is {values.shape}.")
        values = np.linalg.eigvalsh(values).astype(float)
    if values.min() < -tolerance or values.max() <= 0:
        raise ValueError(
            f"{name} must have no negative eigenvalue and a positive one, but they run from "
            f"{values.min():g} to {values.max():g}."
        )
    return moments
