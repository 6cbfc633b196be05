"""Feature maps: what a model with d features sees of m columns.

One draw serves every d: its first d output columns, times ``scale(d)``, are the features of the
model of that size. Column j is the same however many columns are drawn.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from riskcurve._checks import require_flags
from riskcurve._types import Floats, Ints

# By default, random features of up to this many inputs have a bias term.
_FEW_INPUTS = 3


class DrawnMap(ABC):
    """One draw of a feature map, from m columns to d."""

    @abstractmethod
    def __call__(self, rows: Floats) -> Floats:
        """The features of `rows`, before `FeatureMap.scale`. They may be a view of `rows`."""

    @property
    def matrix(self) -> Floats | None:
        """The m x d matrix M for which the features are ``rows @ M``; None if nonlinear."""
        return None


@dataclass(frozen=True, eq=False)
class Selection(DrawnMap):
    """Some of the `m` columns, as they are."""

    m: int
    columns: Ints | slice

    def __call__(self, rows: Floats) -> Floats:
        return rows[:, self.columns]

    @property
    def matrix(self) -> Floats:
        every = np.arange(self.m)
        return (every[:, None] == every[self.columns]).astype(float)


@dataclass(frozen=True, eq=False)
class Projection(DrawnMap):
    """Linear combinations of the columns, with the m x d `weights`."""

    weights: Floats

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self.weights

    @property
    def matrix(self) -> Floats:
        return self.weights


@dataclass(frozen=True, eq=False)
class Layer(DrawnMap):
    """``activation(rows @ weights + bias) - offset``, where `activation` works in place."""

    weights: Floats
    activation: Callable[[Floats], object]
    offset: Floats | float
    bias: Floats | None = None

    def __call__(self, rows: Floats) -> Floats:
        features = rows @ self.weights
        if self.bias is not None:
            features += self.bias
        self.activation(features)
        features -= self.offset
        return features


@dataclass(frozen=True)
class FeatureMap(ABC):
    """A way to turn m columns into d features."""

    is_random: ClassVar[bool] = True
    selects: ClassVar[bool] = False
    """Whether the features are columns as they stand, so that d <= m and `scale` is 1."""
    continues: ClassVar[bool] = False
    """Whether a second draw from one stream gives the next columns of a wider draw."""
    is_linear: ClassVar[bool] = True
    """Whether each feature is a linear combination of the columns."""
    needs_rows: ClassVar[bool] = False
    """Whether it learns more from the training rows than their columns' means and variances."""

    @abstractmethod
    def draw(
        self, m: int, d: int, rng: np.random.Generator, pool: Floats | None = None
    ) -> DrawnMap:
        """Draw a map from `m` columns to `d` features.

        Whatever the map learns from data, it learns from the training rows `pool`. Without them
        it takes the columns to be standard normal.
        """

    def is_placed_by_rows(self, m: int) -> bool:
        """Whether the features of m columns have knots or bends that depend on the rows."""
        return self.needs_rows

    def scale(self, d: int) -> float:
        """The factor on the first `d` columns of a draw."""
        return 1.0 if self.selects else 1 / math.sqrt(max(d, 1))


@dataclass(frozen=True)
class FirstFeatures(FeatureMap):
    """The first d columns, in their given order."""

    is_random: ClassVar[bool] = False
    selects: ClassVar[bool] = True

    def draw(
        self, m: int, d: int, rng: np.random.Generator, pool: Floats | None = None
    ) -> Selection:
        return Selection(m, slice(d))


@dataclass(frozen=True)
class RandomSubset(FeatureMap):
    """d columns drawn without replacement, afresh in each repeat."""

    selects: ClassVar[bool] = True

    def draw(
        self, m: int, d: int, rng: np.random.Generator, pool: Floats | None = None
    ) -> Selection:
        return Selection(m, rng.permutation(m)[:d])


@dataclass(frozen=True)
class GaussianSketch(FeatureMap):
    """``x = S w``, where S is d x m with independent N(0, 1/d) entries. d may exceed m."""

    continues: ClassVar[bool] = True

    def draw(
        self, m: int, d: int, rng: np.random.Generator, pool: Floats | None = None
    ) -> Projection:
        return Projection(_gaussian_columns(m, d, rng))


class Moments(NamedTuple):
    """``E phi(Z)``, ``E Z phi(Z)`` and ``Var phi(Z) - mu1**2`` for a standard normal Z."""

    mu0: float
    mu1: float
    residual_variance: float


def _relu(z: Floats) -> None:
    np.maximum(z, 0.0, out=z)


def _tanh(z: Floats) -> None:
    np.tanh(z, out=z)


def _cos_plus_sin(z: Floats) -> None:
    z += math.pi / 4
    np.sin(z, out=z)
    z *= math.sqrt(2)


_ACTIVATIONS = {
    "fourier": (_cos_plus_sin, Moments(math.exp(-0.5), math.exp(-0.5), 1 - 2 / math.e)),
    "relu": (_relu, Moments(1 / math.sqrt(2 * math.pi), 0.5, 0.25 - 0.5 / math.pi)),
    "tanh": (_tanh, Moments(0.0, 0.6057055096021589, 0.027415326035430)),
}


@dataclass(frozen=True)
class RandomFeatures(FeatureMap):
    """``x = (phi(F w + b) - mu0) / sqrt(d)``, where mu0 is the mean of phi(Z) for normal Z.

    Parameters
    ----------
    kind : {"fourier", "relu", "tanh"}
        For "relu" and "tanh" the rows of F are uniform on the unit sphere, which suits
        standardised columns. For "fourier", phi is ``cos + sin`` and F has N(0, 1 / bandwidth**2)
        entries, so that wide models approach the Gaussian kernel of that bandwidth.
    bandwidth : float, optional
        For "fourier" only. By default, the root of the training columns' summed variances: two
        typical rows then have a kernel of 1/e, and F's rows have about unit length on
        standardised columns.
    bias : bool, optional
        For "relu" and "tanh": whether to add the random term b, which puts each feature's bend at
        a normal draw with the mean and variance of the training rows along its direction. Without
        it every bend is at the origin, and ReLU features of one input have rank 2. By default it
        is added for up to three inputs. `theory` has no formula for it.
    """

    kind: Literal["fourier", "relu", "tanh"]
    bandwidth: float | None = None
    bias: bool | None = field(default=None, kw_only=True)
    continues: ClassVar[bool] = True
    is_linear: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.kind, str) or self.kind not in _ACTIVATIONS:
            raise ValueError(f"kind must be 'fourier', 'relu' or 'tanh', not {self.kind!r}.")
        if self.bias is not None:
            require_flags(bias=self.bias)
            if self.kind == "fourier":
                raise ValueError("Fourier features need no bias: leave it out.")
        if self.bandwidth is None:
            return
        if self.kind != "fourier":
            raise ValueError(f"Only 'fourier' has a bandwidth: leave it out for {self.kind!r}.")
        if not (isinstance(self.bandwidth, Real) and 0 < self.bandwidth < math.inf):
            raise ValueError(f"bandwidth must be a finite number above 0, not {self.bandwidth!r}.")

    def __repr__(self) -> str:
        bias = "" if self.bias is None else f", bias={self.bias}"
        return f"RandomFeatures(kind={self.kind!r}, bandwidth={self.bandwidth!r}{bias})"

    def has_bias(self, m: float) -> bool:
        """Whether the features of m inputs have the term b."""
        return self.kind != "fourier" and (m <= _FEW_INPUTS if self.bias is None else self.bias)

    def is_placed_by_rows(self, m: int) -> bool:
        return self.has_bias(m)

    @property
    def moments(self) -> Moments:
        """The Gaussian moments of phi; for "fourier", they hold at the default bandwidth."""
        return _ACTIVATIONS[self.kind][1]

    def draw(self, m: int, d: int, rng: np.random.Generator, pool: Floats | None = None) -> Layer:
        activation, moments = _ACTIVATIONS[self.kind]
        has_bias = self.has_bias(m)
        draws = _gaussian_columns(m + 1 if has_bias else m, d, rng)
        weights = draws[:m]
        squared_lengths = np.einsum("ij,ij->j", weights, weights)
        if self.kind != "fourier":
            weights /= np.sqrt(squared_lengths)
            bias = draws[m] if has_bias else None
            if bias is not None and pool is not None:
                bias = bias * np.sqrt(pool.var(axis=0) @ weights**2) - pool.mean(axis=0) @ weights
            return Layer(weights, activation, moments.mu0, bias)
        spread = math.sqrt(m if pool is None else pool.var(axis=0).sum())
        bandwidth = self.bandwidth or spread or 1.0
        weights /= bandwidth
        # Frequencies differ in length, and so does each feature's mean.
        stretch = spread / bandwidth
        return Layer(weights, activation, np.exp(-squared_lengths * stretch**2 / (2 * m)))


def _gaussian_columns(m: int, d: int, rng: np.random.Generator) -> Floats:
    """Drawn a column at a time, so that column j does not depend on d."""
    return rng.standard_normal((d, m)).T
