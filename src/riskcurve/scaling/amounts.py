"""Amounts as people write them: ``70B``, ``1.4T``, ``6e23``."""

import math
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from riskcurve._types import Floats

Amounts: TypeAlias = ArrayLike | Sequence[float | str]

_POWERS = {"K": 3, "M": 6, "B": 9, "G": 9, "T": 12}
_SUFFIXED = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*([KMBGT])\s*", re.IGNORECASE)


def number_in(cell: Any) -> float:
    """The number that `cell` holds or spells, or NaN."""
    if isinstance(cell, str) and (match := _SUFFIXED.fullmatch(cell)):
        cell = f"{match[1]}e{_POWERS[match[2].upper()]}"
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def positive(values: Amounts, name: str, lines: Sequence[int] | None = None) -> Floats:
    """`values` as a new array, refusing the first that is no positive, finite number.

    `lines` gives each value's line in a file, to name in place of its row.
    """
    cells = np.asarray(values)
    if cells.dtype.kind in "iuf":
        numbers = cells.astype(float)
    else:
        numbers = np.reshape([number_in(cell) for cell in cells.ravel().tolist()], cells.shape)
    valid = (numbers > 0) & (numbers < np.inf)
    if valid.all():
        return numbers
    first = int(valid.argmin())
    cell = cells.ravel().tolist()[first]
    found = "missing" if str(cell) in ("nan", "None", "<NA>") else repr(cell)
    rule = "a positive number, such as 2.5, 7e10 or 70B"
    if cells.ndim == 0:
        raise ValueError(f"{name} is {found}; it must be {rule}.")
    place = f"row {first} (counting from 0)" if lines is None else f"line {lines[first]}"
    raise ValueError(
        f"{name} is {found} at {place}; it must be {rule}. Correct that row or leave it out."
    )


def one_positive(value: float | str, name: str) -> float:
    """A single positive amount."""
    if np.ndim(value):
        raise ValueError(f"{name} must be one number, not {np.size(value)}. Call once for each.")
    return float(positive(value, name))


def spell(amount: float) -> str:
    """Three digits of `amount`, with a suffix where one fits."""
    rounded = float(f"{amount:.3g}")
    for suffix in "TBMK":
        if 1 <= (scaled := rounded / 10 ** _POWERS[suffix]) < 1000:
            return f"{scaled:.3g}{suffix}"
    return f"{rounded:.3g}"
