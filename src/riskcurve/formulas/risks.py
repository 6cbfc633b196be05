"""What every formula takes and returns: points, and a record of risks for each."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riskcurve._types import Floats, Ints

Risks: TypeAlias = NDArray[np.void]

LEVELS = {"low": 0.05, "median": 0.5, "high": 0.95}
_NUMBERS = ("bias", "variance", "train", "sampling_bias", "gap", "at_edge", *LEVELS)
_RECORD = np.dtype([*((name, float) for name in _NUMBERS), ("exact", bool)])


@dataclass(frozen=True)
class Points:
    """Where to evaluate a formula: n, d and the learner's parameter, as vectors of one length."""

    n: Floats
    d: Floats
    value: Floats

    def __getitem__(self, which: NDArray[Any]) -> "Points":
        return Points(self.n[which], self.d[which], self.value[which])

    @staticmethod
    def groups(*keys: Floats) -> list[Ints]:
        """The positions of each distinct combination of `keys`."""
        order = np.lexsort(keys)
        ranked = np.array(keys)[:, order]
        differs_from_next = (ranked[:, 1:] != ranked[:, :-1]).any(axis=0)
        return np.split(order, 1 + np.flatnonzero(differs_from_next))


def risks(count: int, *, exact: ArrayLike = False, **known: ArrayLike) -> Risks:
    """Records with the `known` fields filled in, and NaN in the others.

    The fields are:

    bias, variance
        The expected excess test error of a fit to noiseless targets, and what noise adds to it.
    sampling_bias
        The excess error of the mean predictor over all training sets.
    train
        The training error.
    low, median, high
        The quantiles of the test error at `LEVELS`.
    exact
        Whether the values hold at finite size, and not only asymptotically.
    gap
        For an equivalent, ``n - df2``: the degrees of freedom left to average the error over.
    at_edge
        -1 or 1 where a ``"best"`` value is at the bottom or the top of its range.
    """
    records = np.empty(count, _RECORD)
    records["exact"] = exact
    for name, value in (dict.fromkeys(_NUMBERS, np.nan) | known).items():
        records[name] = value
    return records


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """``top / bottom``, where 0 / 0 is 0 and any other division by 0 is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(top, 0), 0.0, np.divide(top, bottom))
