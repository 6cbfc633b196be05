"""Fixed feature maps for one input or a few: polynomials and splines.

Each has a sequence of functions of one input, of which the first is the constant. With several
inputs, a feature is a product of one function of each, in order of the sum of their positions.
Later functions are smaller. That changes no least-squares fit with d <= n, and it makes the fit of
least norm past the threshold a smooth one.
"""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import ndtri

from riskcurve._types import Floats, Ints
from riskcurve.problems.features import DrawnMap, FeatureMap

MOST_FEATURES = 10_000
_CUBIC_TERMS = 4
# With no training rows to learn from, these stand for a standard normal input.
_NORMAL_SAMPLE = ndtri((np.arange(1000) + 0.5) / 1000)


@dataclass(frozen=True, eq=False)
class Products(DrawnMap):
    """Feature j is the product over inputs i of function ``positions[j, i]`` of `functions[i]`."""

    functions: Sequence[Callable[[Floats], Floats]]
    positions: Ints

    def __call__(self, rows: Floats) -> Floats:
        features = np.ones((len(rows), len(self.positions)))
        for values, functions, which in zip(rows.T, self.functions, self.positions.T, strict=False):
            used = np.flatnonzero(which)
            features[:, used] *= functions(values)[:, which[used]]
        return features


@dataclass(frozen=True)
class Basis(FeatureMap):
    """A map that draws nothing, and learns from the training rows only where they lie."""

    is_random: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False
    needs_rows: ClassVar[bool] = True

    @abstractmethod
    def functions(self, seen: Floats, count: int) -> Callable[[Floats], Floats]:
        """The first `count` functions, for an input whose distinct training values are `seen`."""

    def draw(
        self, m: int, d: int, rng: np.random.Generator | None = None, pool: Floats | None = None
    ) -> Products:
        if d > MOST_FEATURES:
            raise ValueError(f"{self!r} makes at most {MOST_FEATURES:,} features, not d = {d:,}.")
        # The constant comes first, so d features use at most the first d - 1 inputs.
        n_inputs = max(min(m, d - 1), 1)
        positions = np.array(list(itertools.islice(_multi_indices(n_inputs), d)))
        functions = []
        for column, count in enumerate(positions.max(axis=0) + 1):
            seen = _NORMAL_SAMPLE if pool is None else np.unique(pool[:, column])
            if len(seen) == 1:  # a constant input has no range, so make one up
                seen = seen + np.array([-1, 1]) * max(abs(seen[0]), 1)
            functions.append(self.functions(seen, int(count)))
        return Products(functions, positions)

    def scale(self, d: int) -> float:
        return 1.0


@dataclass(frozen=True)
class Polynomial(Basis):
    """Polynomials in order of degree. For one input, d features span the degrees 0 to d - 1.

    They are Legendre's, on a range a little wider than that of the training rows, and that of
    degree k is divided by k + 1. Outside that range the terms above the cubic keep their value at
    its edge, since they would grow exponentially with their degree.
    """

    def functions(self, seen: Floats, count: int) -> Callable[[Floats], Floats]:
        return partial(_legendre, *_range(seen), count)


@dataclass(frozen=True)
class Splines(Basis):
    """Cubic splines. For one input, d features are a cubic and d - 4 B-splines, each with a knot.

    The knots halve the training values again and again: the median, the quartiles, and so on. With
    ``d = 2^k + 3``, the features span all the cubic splines on 2^k pieces. A B-spline's height is
    its share of the rows to the power 3/2, so the norm of a fit is much like its total curvature.
    """

    def functions(self, seen: Floats, count: int) -> Callable[[Floats], Floats]:
        levels, spacings = _van_der_corput(max(count - _CUBIC_TERMS, 0))
        # Each B-spline has five knots, at quantiles of the values. Levels outside 0 to 1 go on
        # linearly beyond the range.
        levels = levels[:, None] + spacings[:, None] * np.arange(-2, 3)
        inside = np.clip(levels, 0, 1)
        quantiles = np.interp(inside, np.linspace(0, 1, len(seen)), seen)
        knots = quantiles + (levels - inside) * np.ptp(seen)
        return partial(_cubic_and_b_splines, *_range(seen), knots, spacings**1.5)


def _multi_indices(m: int) -> Iterator[Ints]:
    """All the tuples of m whole numbers, in order of their sum."""
    if m == 1:
        return (np.array([total]) for total in itertools.count())
    return (
        np.bincount(np.array(inputs, np.intp), minlength=m)
        for total in itertools.count()
        for inputs in itertools.combinations_with_replacement(range(m), total)
    )


def _range(seen: Floats) -> tuple[float, float]:
    """The centre and half width of the values, widened by two mean gaps for rows yet to come."""
    half_width = float(np.ptp(seen)) / 2
    return float(seen[0]) + half_width, half_width * (1 + 4 / len(seen))


def _legendre(centre: float, half_width: float, count: int, values: Floats) -> Floats:
    scaled = (values - centre) / half_width
    terms = legvander(np.clip(scaled, -1, 1), count - 1)
    terms[:, :_CUBIC_TERMS] = legvander(scaled, min(count, _CUBIC_TERMS) - 1)
    return terms / np.arange(1, count + 1)


def _van_der_corput(count: int) -> tuple[Floats, Floats]:
    """Van der Corput's sequence 1/2, 1/4, 3/4, 1/8, 5/8, ..., and the spacing at each term."""
    digits = [f"{index:b}" for index in range(1, count + 1)]
    spacings = np.array([0.5 ** len(bits) for bits in digits])
    return np.array([int(bits[::-1], 2) for bits in digits]) * spacings, spacings


def _cubic_and_b_splines(
    centre: float, half_width: float, knots: Floats, heights: Floats, values: Floats
) -> Floats:
    """A cubic, and then the B-spline on each row of five `knots`, by the Cox-de Boor recursion."""
    x, t = values[:, None], knots.T
    splines = [((t[i] <= x) & (x < t[i + 1])).astype(float) for i in range(4)]
    for degree in (1, 2, 3):
        # Knots between two neighbouring floats coincide, and their spline is then 0.
        widths = np.maximum(t[degree:] - t[:-degree], 1e-200 * half_width)
        rising = [(x - t[i]) * spline / widths[i] for i, spline in enumerate(splines)]
        splines = [rising[i] + splines[i + 1] - rising[i + 1] for i in range(4 - degree)]
    return np.hstack([_legendre(centre, half_width, _CUBIC_TERMS, values), splines[0] * heights])
