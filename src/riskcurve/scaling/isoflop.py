"""Find the budgets that several model sizes share, as in an IsoFLOP study."""

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.scaling.runs import Runs

# Budgets that were meant to be equal differ by rounding, and by how the FLOP were counted.
_HALF_WIDTH = 0.1
_MIN_SIZES = 3
_MIN_BUDGETS = 2
# A budget holds at least this share of the runs in a band that is twice as wide.
_MIN_SHARE_OF_WIDE_BAND = 0.75


def shared_budgets(runs: Runs) -> list[Ints]:
    """The positions in `runs` of the runs at each shared budget, the smallest budget first.

    A budget is a narrow band of compute that holds several sizes, and far more runs than the bands
    on either side of it. The second condition excludes runs that are merely dense.
    """
    order = np.argsort(runs.log_budget)
    log_budget = runs.log_budget[order]

    def band(half_width: float) -> tuple[Ints, Ints]:
        below, above = log_budget - half_width, log_budget + half_width
        return np.searchsorted(log_budget, below), np.searchsorted(log_budget, above)

    first, last = band(_HALF_WIDTH)
    wide_first, wide_last = band(2 * _HALF_WIDTH)
    counts, wide_counts = last - first, wide_last - wide_first
    stands_out = (counts >= _MIN_SIZES) & (counts >= _MIN_SHARE_OF_WIDE_BAND * wide_counts)
    taken, found = np.zeros(len(runs), bool), []
    for centre in sorted(np.flatnonzero(stands_out), key=lambda index: -counts[index]):
        members = slice(first[centre], last[centre])
        if not taken[members].any() and _n_levels(runs.log_inputs[0, order[members]]) >= _MIN_SIZES:
            taken[members] = True
            found.append(order[members])
    return sorted(found, key=lambda members: runs.log_budget[members[0]])


def is_isoflop_study(runs: Runs) -> bool:
    """Whether the runs were laid out by budget: most of them share one with other sizes."""
    if runs.inputs != ("size", "data"):
        return False
    budgets = shared_budgets(runs)
    # The diagonals of a grid of size by data share budgets too, but it has few amounts of data.
    is_grid = len(np.unique(runs.amounts[1])) <= _n_levels(runs.log_budget)
    return len(budgets) >= _MIN_BUDGETS and 2 * sum(map(len, budgets)) > len(runs) and not is_grid


def _n_levels(logs: Floats) -> int:
    """The number of values that differ by more than rounding."""
    return 1 + int((np.diff(np.sort(logs)) > _HALF_WIDTH).sum())
