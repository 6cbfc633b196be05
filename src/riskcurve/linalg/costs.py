"""Rough costs, by which the cheapest route is chosen.

The unit is one operation of a large matrix product. A choice depends on shapes alone, and never on
a clock, so one input takes one route on every machine.
"""

PASS = 30.0
"""A pass over one number of an array."""
CALL = 5e6
"""The interpreter's share of one step of an iterative method."""

_SPARSE_ENTRY = 70.0


def product_cost(cells: int, n_columns: int, nonzeros: int | None = None) -> float:
    """A matrix of so many cells, sparse if `nonzeros` is given, times a few columns."""
    if nonzeros is not None:
        return _SPARSE_ENTRY * nonzeros * (1 + (n_columns - 1) / 3)
    return cells * (15.0 + 3 * n_columns)


def svd_cost(n_rows: int, n_columns: int, nonzeros: int | None = None) -> float:
    """The Gram matrix of the shorter side, its eigenvectors, and the rows in their basis."""
    short, long = sorted((n_rows, n_columns))
    gram = short**2 * long if nonzeros is None else 4 * _SPARSE_ENTRY * nonzeros**2 / long
    return gram + 8.0 * short**3 + 2.0 * n_rows * short**2
