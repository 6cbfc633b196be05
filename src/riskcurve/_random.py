"""Seeds, and the independent random streams that come from one."""

from numbers import Integral

import numpy as np

from riskcurve._types import Seed

COMMON = 2**32 - 1
"""The first key of random streams that belong to no one repeat."""


def seed_of(rng: Seed) -> int:
    """The whole number that reproduces a run when passed as `rng`."""
    if rng is None or isinstance(rng, np.random.Generator):
        # 53 bits survive every reader of JSON.
        return int(np.random.default_rng(rng).integers(2**53))
    if isinstance(rng, bool) or not isinstance(rng, Integral) or rng < 0:
        raise ValueError(
            f"rng must be a whole number of 0 or more, a NumPy Generator or None, not {rng!r}."
        )
    return int(rng)


def stream(seed: int, *key: int) -> np.random.Generator:
    """The independent random stream that `key` names. Repeat i has the key (i,)."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
