"""Find numbers such as -999 that look like codes for a missing cell."""

import numpy as np

from riskcurve._types import Floats

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_CODES = [*_NINES, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99]
_CODES = [-1, -9, -9.9, -9.99, -88, -888, -8888, -32768, *_CODES, *(-code for code in _CODES)]
CODES = np.concatenate([_CODES, np.array(_CODES, np.float32)])
"""The usual codes, also as they come out of a column of single precision."""


def stands_apart(code: float, column: Floats) -> bool:
    """Say whether one of the `CODES`, a column's least or greatest value, is unlike its others.

    The evidence is a gap between the code and the rest, a sign that no other value has, or a spike
    of equal cells. The likelier the code is as a real value, the more is needed.
    """
    count, rest = int((column == code).sum()), column[np.isfinite(column) & (column != code)]
    # Surveys give neighbouring codes to "refused" and "not known": -9, -8, -7 or 99, 98, 97.
    inner = code
    while abs(code) >= 9 and abs(inner - code) < 2 and inner - np.sign(code) in rest:
        inner -= np.sign(code)
        count, rest = count + int((rest == inner).sum()), rest[rest != inner]
    n_distinct = len(np.unique(rest))
    if n_distinct < 2 or len(rest) < (2 if abs(code) > 900 else 8) or -code in rest:
        return False
    low, high = rest.min(), rest.max()
    if code > 0:
        are_prices = bool((np.floor(rest) % 10 == 9).all())
        is_far = inner > 3 * np.abs(rest).max()
        return not are_prices and is_far and (count > 1 or (code > 900 and inner > 10 * high))
    gap, spread = low - inner, rest.std()
    if code == -1:
        return bool(low >= 0 and n_distinct >= 10 and count >= 3 and gap > max(spread / 2, 2))
    is_telling = count > 1 or code < -90
    is_only_negative = low >= 0 and (is_telling or gap > high - low)
    is_far = is_telling and gap > high - low and inner < 2 * low
    is_spike = count >= max(3, len(rest) / 50) and n_distinct >= 10 and gap > max(spread, 3)
    return bool(is_only_negative or is_far or is_spike)
