"""Regression problems whose truth is known."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from riskcurve._types import Floats
from riskcurve.problems.features import FeatureMap, FirstFeatures
from riskcurve.problems.laws import (
    DISTRIBUTIONS,
    Law,
    PowerLaw,
    Spiked,
    checked_array,
    checked_level,
    checked_moments,
    power_sum,
)

_MAX_FEATURES = 10_000_000
_SMOOTH_FROM = 2000
"""From this index on, a sum over a power law is an integral to near rounding error."""


@dataclass(frozen=True)
class Isotropic:
    """``y = x @ beta + noise``, where the d features are independent and have variance 1.

    Parameters
    ----------
    signal
        The length of beta, the same at every d. Not squared.
    noise
        The standard deviation of the noise.
    rows, noise_law
        The distribution of the features and of the noise, as in `Latent`.
    """

    signal: float = 1.0
    noise: float = 1.0
    _: KW_ONLY
    rows: str = "gaussian"
    noise_law: str = "gaussian"

    def __post_init__(self) -> None:
        checked_level("signal", self.signal)
        self.as_latent()

    def __repr__(self) -> str:
        return _constructor_repr(self, always=("signal", "noise"))

    def as_latent(self) -> Latent:
        """The same problem, with beta along the first feature so that it is nested in d.

        The direction changes no mean, and for Gaussian rows no quantile either.
        """
        theta = Spiked([self.signal], bulk=0.0)
        return Latent(theta, noise=self.noise, rows=self.rows, noise_law=self.noise_law)


class FeatureValues(NamedTuple):
    """The coefficients of some latent features, and their variances in training and test rows."""

    theta: Floats
    variances: Floats
    test_variances: Floats


class Decays(NamedTuple):
    """The exponents of the power laws that the `FeatureValues` follow at large j."""

    theta: float
    variances: float
    test_variances: float


@dataclass(frozen=True)
class Coordinates:
    """The first latent features of a problem, and the signal that the others carry.

    Attributes
    ----------
    theta
        The coefficients, or their standard deviations if they are random.
    variances, test_variances
        Of each feature, in training rows and in test rows.
    omitted, test_omitted
        The variance of the rest of the signal, likewise.
    """

    theta: Floats
    variances: Floats
    test_variances: Floats
    omitted: float
    test_omitted: float


@dataclass(frozen=True, eq=False)
class Latent:
    """``y = w @ theta + noise``, where the model sees only d features made from w.

    Parameters
    ----------
    theta
        The coefficients: an array, or a law such as `PowerLaw` or `Gaussian`. If no argument has
        a size, there are infinitely many latent features.
    noise
        The standard deviation of the noise.
    eigenvalues
        The variances of the latent features, which are then uncorrelated: an array, or a law such
        as `PowerLaw` or `Spiked`. All 1 by default.
    covariance
        A whole covariance matrix of w, in place of `eigenvalues`.
    test_covariance
        The second moments of w in test rows: variances (an array or a law) or a whole matrix.
        By default, as in training.
    features
        What the model sees of w.
    rows, noise_law
        ``"gaussian"``, ``"rademacher"``, ``"uniform"``, ``"laplace"`` or ``"student"`` (t with 8
        degrees of freedom). w is the square root of its covariance times independent entries of
        the first distribution, each with variance 1.
    """

    theta: ArrayLike | Law
    _: KW_ONLY
    noise: float
    eigenvalues: ArrayLike | Law | None = None
    covariance: ArrayLike | None = None
    test_covariance: ArrayLike | Law | None = None
    features: FeatureMap = field(default_factory=FirstFeatures)
    rows: str = "gaussian"
    noise_law: str = "gaussian"

    def __post_init__(self) -> None:
        checked_level("noise", self.noise)
        for name in ("rows", "noise_law"):
            if getattr(self, name) not in tuple(DISTRIBUTIONS):
                options = ", ".join(map(repr, DISTRIBUTIONS))
                raise ValueError(f"{name} must be one of {options}, not {getattr(self, name)!r}.")
        if not isinstance(self.features, FeatureMap):
            raise ValueError(
                f"features must be a feature map such as GaussianSketch(), not {self.features!r}."
            )
        if self.eigenvalues is not None and self.covariance is not None:
            raise ValueError("Give eigenvalues or covariance, not both.")
        if not isinstance(self.theta, Law):
            object.__setattr__(self, "theta", checked_array("theta", self.theta))
        for name, ndims in (
            ("eigenvalues", (1,)),
            ("covariance", (2,)),
            ("test_covariance", (1, 2)),
        ):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, checked_moments(name, given, ndims))
        if self.size == math.inf:
            self._check_tails()
        _listable(self.head)

    def __repr__(self) -> str:
        return _constructor_repr(self, always=("theta", "noise", "features"))

    def as_latent(self) -> Latent:
        """The problem itself."""
        return self

    @cached_property
    def size(self) -> float:
        """The number m of latent features, which may be infinite."""
        sizes = {
            name: given.size if isinstance(given, Law) else len(given)
            for name in ("theta", "eigenvalues", "covariance", "test_covariance")
            if (given := getattr(self, name)) is not None
        }
        known = {name: int(size) for name, size in sizes.items() if size is not None}
        if len(set(known.values())) > 1:
            found = ", ".join(f"{name} has {size}" for name, size in known.items())
            raise ValueError(f"The number of latent features must agree, but {found}.")
        return next(iter(known.values()), math.inf)

    @property
    def head(self) -> int:
        """How many features to list one by one: all, or those before every law turns smooth."""
        if self.size < math.inf:
            return int(self.size)
        return max(_SMOOTH_FROM, *(part.head for part in self._parts if isinstance(part, Law)))

    @property
    def is_random(self) -> bool:
        """Whether theta is drawn anew at each repeat."""
        return isinstance(self.theta, Law) and self.theta.is_random

    @property
    def is_diagonal(self) -> bool:
        """Whether the latent features are uncorrelated, in training and test rows."""
        return all(isinstance(part, Law) or part.ndim == 1 for part in self._parts)

    @cached_property
    def is_isotropic(self) -> bool:
        """Whether the covariance is a positive multiple of the identity, in test rows too."""
        if not self.is_diagonal or self.test_covariance is not None:
            return False
        variances = self.at(np.arange(1.0, min(self.head + 2, self.size) + 1)).variances
        return bool(0 < variances.min() == variances.max())

    @cached_property
    def trace(self) -> float:
        """The summed variances of the latent features, which may be infinite."""
        listed = float(self.coordinates(self.head).variances.sum())
        if self.size < math.inf:
            return listed
        start = self.head + 1.0
        first_of_tail = self.at(np.array([start])).variances[0]
        return listed + power_sum(first_of_tail, start, self.decays.variances)

    @property
    def first_variance(self) -> float:
        """The variance of the first latent feature, and so of all if the problem is isotropic."""
        return float(self.at(np.ones(1)).variances[0])

    @cached_property
    def signal_variance(self) -> float:
        """The variance of ``w @ theta`` in training rows, averaged over theta if it is random."""
        if self.covariance is None or self.is_random:
            return self.coordinates(0).omitted
        theta = self.coordinates(self.head).theta
        return float(theta @ np.asarray(self.covariance) @ theta)

    @property
    def decays(self) -> Decays:
        """The exponents with which coefficients, variances and test variances fall in the end."""
        return Decays(*(part.decay if isinstance(part, Law) else 0.0 for part in self._parts))

    def at(self, index: Floats) -> FeatureValues:
        """Coefficients, variances and test variances of the features j = `index`, from 1."""
        return FeatureValues(*(_values(part, index) for part in self._parts))

    def coordinates(self, count: int) -> Coordinates:
        """The first `count` features. The omitted signal supposes that they are uncorrelated."""
        listed = _listable(max(count, self.head))
        theta, train, test = self.at(np.arange(1.0, listed + 1))
        rest = theta[count:] ** 2
        omitted = np.array([rest @ train[count:], rest @ test[count:]])
        if self.size == math.inf:
            omitted += self._signal_from(listed + 1.0)
        return Coordinates(theta[:count], train[:count], test[:count], *omitted.tolist())

    def matrices(self) -> tuple[Floats, Floats]:
        """The second moments of w in training and test rows, for a finite problem."""
        index = np.arange(1.0, self.size + 1)
        train, test = (
            part if not isinstance(part, Law) and part.ndim == 2 else np.diag(_values(part, index))
            for part in self._parts[1:]
        )
        return train, test

    @cached_property
    def _parts(self) -> list[Law | Floats]:
        """Theta, the training covariance and the test covariance, with defaults filled in."""
        train = next(x for x in (self.eigenvalues, self.covariance, PowerLaw(0)) if x is not None)
        test = train if self.test_covariance is None else self.test_covariance
        return [x if isinstance(x, Law) else np.asarray(x) for x in (self.theta, train, test)]

    def _signal_from(self, start: float) -> list[float]:
        """The variance of the signal in features `start`, `start` + 1 and so on, without end.

        The first value is for training rows, and the second for test rows.
        """
        theta, *variances = self.at(np.array([start]))
        return [
            power_sum(float(theta[0] ** 2 * variance[0]), start, 2 * self.decays.theta + decay)
            for variance, decay in zip(variances, self.decays[1:], strict=True)
        ]

    def _check_tails(self) -> None:
        if math.inf in self._signal_from(self.head + 1.0):
            raise ValueError(
                "With infinitely many latent features, theta_j^2 times the variance of feature j "
                "must fall faster than 1/j, or y has infinite variance. Raise an exponent, or "
                "give a law a size."
            )


Problem: TypeAlias = Isotropic | Latent


def checked_problem(problem: object) -> Latent:
    """`problem` as a latent model."""
    if not isinstance(problem, Isotropic | Latent):
        raise ValueError(
            f"problem must be an Isotropic(...) or a Latent(...), not a {type(problem).__name__}. "
            "For real data, use measure."
        )
    return problem.as_latent()


def _listable(count: int) -> int:
    """`count`, if that many features can be held in an array."""
    if count > _MAX_FEATURES:
        raise ValueError(
            f"{count:,} latent features are more than the {_MAX_FEATURES:,} that can be listed "
            "one by one. Use fewer, or use laws with no size and leave d out."
        )
    return count


def _values(part: Law | Floats, index: Floats) -> Floats:
    if isinstance(part, Law):
        return part.at(index)
    return (part if part.ndim == 1 else part.diagonal())[index.astype(np.intp) - 1]


def _constructor_repr(problem: Problem, always: tuple[str, ...]) -> str:
    """The call that makes `problem`, without defaults and with long arrays cut short."""
    given = {item.name: getattr(problem, item.name) for item in fields(problem)}
    with np.printoptions(threshold=8, edgeitems=2, precision=4):
        shown = [
            " ".join(f"{name}={value!r}".split())
            for name, value in given.items()
            if name in always or repr(value) not in ("None", "'gaussian'")
        ]
    return f"{type(problem).__name__}({', '.join(shown)})"
