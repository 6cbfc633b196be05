"""Type aliases shared by every layer."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | None
Rows: TypeAlias = Ints | slice
"""Some rows of a table, by their positions."""
Arrays: TypeAlias = dict[str, np.ndarray]
