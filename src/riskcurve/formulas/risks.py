"""What every formula takes and returns: points, and a record of risks for each."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riskcurve._types import Floats, Ints

Risks: TypeAlias = NDArray[np.void]

LEVELS = {"low": 0.05, "median": 0.5, "high": 0.95}
_NUMBERS = ("bias", "variance", "train", "sampling_bias", *LEVELS)
_RECORD = np.dtype([*((name, float) for name in _NUMBERS), ("exact", bool)])


@dataclass(frozen=True)
class Points:
    """Rows, features and the learner's parameter, as three vectors of one length."""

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
        return np.split(order, 1 + np.flatnonzero((ranked[:, 1:] != ranked[:, :-1]).any(axis=0)))


def risks(count: int, *, exact: ArrayLike = False, **known: ArrayLike) -> Risks:
    """Records with the `known` fields filled in, and NaN in the others.

    `bias` is the error, less the noise, that is left when y has no noise, and `variance` is what
    the noise adds. `sampling_bias` is the error of the predictor averaged over all training sets.
    The quantiles are of the test error.
    """
    records = np.empty(count, _RECORD)
    for name, value in (dict.fromkeys(_NUMBERS, np.nan) | known | {"exact": exact}).items():
        records[name] = value
    return records


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """``top / bottom``, where nothing over 0 is 0 and something over 0 is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.equal(top, 0), 0.0, np.divide(top, bottom))
