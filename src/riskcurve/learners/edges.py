"""Whether a ``"best"`` value lies at an edge of the range that was searched."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from riskcurve._types import Floats, Ints

# Errors that differ by less than this share are equal. Past convergence the error is flat, and
# rounding alone decides which of those values is the least.
_TIE = 1e-8


def range_edge(errors: Floats) -> Ints:
    """-1 or 1 where the first or the last error along the last axis is the least, and else 0."""
    least = errors.min(axis=-1)
    typical = np.median(np.where(np.isfinite(errors), np.abs(errors), 0), axis=-1)
    good_enough = least + _TIE * np.abs(least) + _TIE**2 * typical
    return np.select([errors[..., 0] <= good_enough, errors[..., -1] <= good_enough], [-1, 1], 0)


def edge_notes(edges: ArrayLike | None, parameter: str | None) -> Iterator[str]:
    """A sentence for each edge that some size reached."""
    sides = {
        -1: "lower edge of its range: the smallest value tried does as well as any",
        1: "upper edge of its range: the largest value tried does as well as any",
    }
    found = np.asarray([] if edges is None else edges)
    for side, words in sides.items():
        if count := np.count_nonzero(found == side):
            note = f"The best {parameter} is at the {words}."
            if found.size > 1:
                note += (
                    f" This is so at {count} of {found.size} sizes, marked in the field 'at_edge'."
                )
            yield note
