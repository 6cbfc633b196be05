"""Refuse a job that cannot fit in memory before it starts."""

from collections.abc import Mapping

from riskcurve._memory import ALWAYS_FITS, TooLarge
from riskcurve._memory import available_bytes as available_bytes


def require_memory(numbers: Mapping[str, float]) -> None:
    """Raise a ValueError unless there is room for all these counts of float64 numbers.

    Each key says what to reduce if its count is the largest.
    """
    needed = 8 * sum(numbers.values())
    if needed > ALWAYS_FITS and needed > (free := available_bytes()):
        advice = max(numbers, key=numbers.__getitem__)
        raise TooLarge(
            f"This job needs about {needed / 1e9:,.2f} GB of memory, and {free / 1e9:,.2f} GB is "
            f"available. Reduce {advice}."
        )
