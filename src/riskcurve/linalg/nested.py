"""``left[:, :j] @ pinv(B[:, :j]) @ right`` for every j, where B is a staircase.

This one product is the minimum-norm fit at every number of features (test rows on the left,
targets on the right) and, transposed, at every number of rows. The walk starts with orthogonal
updates, and goes over to those of an explicit inverse when the rest is well conditioned.
"""

from collections.abc import Iterator

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import sum_of_squares
from riskcurve.linalg.inverse_updates import least_eigenvalue, updates
from riskcurve.linalg.orthogonal_updates import Block, advance
from riskcurve.linalg.pieces import Columns, Piece
from riskcurve.linalg.staircase import Staircase

# Bounds on the condition number of B B' for an explicit inverse. Its relative error is below eps
# times the bound, which is itself high by a factor of up to the rank.
_EXACT, _ROUGH = 1e7, 1e10


def walk(
    stairs: Staircase, left: Columns, right: Floats, sizes: Ints, cutoff: float, *, rough: bool
) -> Iterator[Piece]:
    """Go along the columns to the last of `sizes`, which rise.

    Where a step is doubtful, singular values below `cutoff` are dropped, one size at a time,
    until there are none. If `rough`, six digits are enough.
    """
    B, last, right = stairs.matrix, sizes.max(initial=0), np.ascontiguousarray(right)
    R, W = np.zeros((0, 0)), left(slice(0))
    state = Block(0, stairs.steps[:0], sizes[sizes == 0], R, W, W, R)
    if len(state.sizes):
        yield state.piece(right)
    needed = sum_of_squares(B) / (_ROUGH if rough else _EXACT)
    widest = min(max(len(B) // 5, 64), 192)
    done, in_doubt, width = 0, False, 64
    while done < last:
        upcoming = sizes[sizes.searchsorted(done, "right") :]
        is_settled = 0 < len(state.R) == len(B) < 2 * (last - done) and not in_doubt
        if is_settled and least_eigenvalue(state.R) > needed:
            yield from updates(B, left, right, upcoming, state.R, state.H, done)
            return
        stop = _next_stop(stairs, upcoming, done, width, in_doubt)
        inside = upcoming[: upcoming.searchsorted(stop, "right")]
        block = advance(stairs, left, state.R, state.W, slice(done, stop), inside)
        if block is None:
            width = (stop - done) // 2
            continue
        in_doubt = in_doubt or bool(stairs.doubtful[done:stop].any())
        if in_doubt and len(block.sizes):
            piece = block.truncated_piece(right, cutoff)
            in_doubt = piece.ranks[0] < len(block.R)
        else:
            piece = block.piece(right)
        yield piece
        width = min(2 * width, widest) if done else width
        state, done = block, stop


def _next_stop(stairs: Staircase, upcoming: Ints, done: int, width: int, in_doubt: bool) -> int:
    """The end of the next block: a wanted size if one is in reach."""
    # Steps cost nothing in accuracy, so a run of them may be as long as it is.
    ahead = stairs.steps[done : done + len(stairs.matrix) + 1]
    run = len(ahead) if ahead.all() else int(ahead.argmin())
    reach = done + max(run, width)
    doubts = np.flatnonzero(stairs.doubtful[done:reach])
    sure = done if in_doubt else done + doubts[0] if len(doubts) else reach
    within = np.searchsorted(upcoming, sure, "right")
    return int(upcoming[within - 1] if within else min(upcoming[0], reach))
