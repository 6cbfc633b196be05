"""Checks of input that several layers share."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse


def require_finite(matrix: Any, name: str, advice: str) -> None:
    """Refuse a dense or sparse matrix with a missing or infinite cell, naming the first."""
    cells = matrix.data if sparse.issparse(matrix) else matrix
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(np.einsum(cells, [*range(cells.ndim)], [])) or np.isfinite(cells).all():
            return
    entries = sparse.coo_array(
        matrix if sparse.issparse(matrix) else np.where(np.isfinite(matrix), 0, matrix)
    )
    first = int(np.isfinite(entries.data).argmin())
    value = entries.data[first]
    raise ValueError(
        f"{name} has {'NaN' if np.isnan(value) else value} at row {entries.row[first]}, column "
        f"{entries.col[first]} (counting from 0); every cell must be finite: {advice}"
    )


def require_flags(**flags: object) -> None:
    """Refuse an option that is not True or False, such as the string "no"."""
    for name, flag in flags.items():
        if not isinstance(flag, bool | np.bool_):
            raise ValueError(f"{name} must be True or False, not {flag!r}.")


def checked_count(given: object, name: str) -> int:
    """`given`, if it is a whole number of 1 or more."""
    if isinstance(given, bool) or not isinstance(given, Integral) or int(given) < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more, not {given!r}.")
    return int(given)
