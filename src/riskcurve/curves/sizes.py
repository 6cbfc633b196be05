"""The arguments `n` and `d`: one size, or an axis of sizes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from reprlib import repr as short_repr
from typing import Literal, TypeAlias

import numpy as np

from riskcurve._types import Ints
from riskcurve.problems.bases import Basis
from riskcurve.problems.features import FeatureMap, FirstFeatures, GaussianSketch
from riskcurve.problems.models import Latent

SizeLike: TypeAlias = int | Iterable[int] | Literal["all"]

MAX_SIZES = 10_000_000


@dataclass(frozen=True, eq=False)
class Sizes:
    """Sorted, distinct sizes, and whether they make an axis of the result."""

    values: Ints
    is_axis: bool

    @property
    def largest(self) -> int:
        """The last size."""
        return int(self.values[-1])

    def __len__(self) -> int:
        return len(self.values)


def parse_sizes(given: SizeLike | None, name: str, every: int | None = None) -> Sizes:
    """Read a whole number, a sequence of them, ``"all"`` (1 to `every`) or None (`every`)."""
    if given is None or (isinstance(given, str) and given == "all"):
        if every is None:
            raise ValueError(
                f"{name} has no largest value here, so it cannot be {given!r}. "
                f"Give a number or a sequence, such as {name}=range(1, 301)."
            )
        given = every if given is None else range(1, every + 1)
    values = _as_array(given, name)
    if not (
        values.dtype.kind in "iuf"
        and values.ndim <= 1
        and values.size
        and np.all((values >= 1) & (values < 2**62) & (values == np.round(values)))
    ):
        raise ValueError(
            f"{name} must be a whole number of 1 or more, a sequence of them, or 'all', "
            f"not {short_repr(given)}."
        )
    return Sizes(np.unique(values.astype(np.intp)), is_axis=values.ndim == 1)


def feature_counts(d: SizeLike | None, n_columns: int, features: FeatureMap) -> Sizes:
    """The values of d for a map of `n_columns` columns. Left out, d is that number."""
    # With as many features as columns, a basis of one column would be only the constant.
    if isinstance(features, Basis) and (d is None or (isinstance(d, str) and d == "all")):
        raise ValueError(
            f"{features!r} can make any number of features, so it needs d. Give a number or a "
            "sequence: for one column, d = 4 is a cubic."
        )
    return parse_sizes(d, "d", n_columns)


def problem_sizes(problem: Latent, d: SizeLike | None) -> Sizes:
    """The values of d for a known problem. Left out, d is all its features, perhaps infinite."""
    features = problem.features
    if problem.size < math.inf:
        widths = feature_counts(d, int(problem.size), features)
        if features.selects and widths.largest > problem.size:
            raise ValueError(
                f"d = {widths.largest} is more than the problem's {problem.size} latent features, "
                f"from which {features!r} selects. Use a smaller d, or GaussianSketch()."
            )
        return widths
    if isinstance(features, FirstFeatures):
        if d is None and problem.trace < math.inf:
            return Sizes(np.array([math.inf]), is_axis=False)
    elif not isinstance(features, GaussianSketch):
        raise ValueError(f"{features!r} needs finitely many latent features: give a law a size.")
    elif problem.trace == math.inf:
        raise ValueError(
            "A sketch of infinitely many latent features needs eigenvalues with a finite sum, "
            "such as PowerLaw(a) with a > 1. Raise the exponent, or give a law a size."
        )
    return parse_sizes(d, "d")


def _as_array(given: object, name: str) -> np.ndarray:
    if isinstance(given, range):
        if given[MAX_SIZES:]:
            raise ValueError(
                f"{name} may have up to {MAX_SIZES:,} sizes, and {given} has more. Take a step."
            )
        return np.arange(given.start, given.stop, given.step)
    if isinstance(given, Iterable) and not isinstance(given, str | np.ndarray):
        given = list(given)
    try:
        return np.asarray(given)
    except ValueError:  # ragged
        return np.array([])
