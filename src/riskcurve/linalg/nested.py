"""``left[:, :j] @ pinv(B[:, :j]) @ right`` for every j, where B is a staircase.

This one product is the minimum-norm fit at every number of features (test rows on the left,
targets on the right) and, transposed, at every number of rows.

Notes
-----
The columns so far are held as ``B = L V'``, with L upper triangular and V orthonormal, along with
``W = left V``. Steps join L as they stand. Dependent columns are absorbed a block at a time by an
orthogonal update, whose spare columns span the null space that the block adds. Made triangular,
that basis leads back from the end of the block to each size within it, by rank-one changes.
Nothing is inverted for longer than a block, so the path recovers from an ill-conditioned start.

LAPACK updates ``R = L'`` from its top left corner, so R and W list the newest direction first.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from riskcurve._types import Bools, Floats, Ints
from riskcurve.linalg.blas import Reflectors, absorb_rows, matmul, solve_upper
from riskcurve.linalg.design import chunks
from riskcurve.linalg.staircase import Staircase

# Sizes inside a block lose digits as the block shrinks the solution; past this it is cut shorter.
_MAX_SHRINKAGE = 1e5


@dataclass(frozen=True)
class Increments:
    """The matrices ``start + left[:, :j] @ right[:j]``, of which `end` is the last."""

    start: Floats
    left: Floats
    right: Floats
    end: Floats

    def transposed(self) -> "Increments":
        """The transposes of the same matrices."""
        return Increments(self.start.T, self.right.T, self.left.T, self.end.T)

    def part(self, rows: slice = slice(None), columns: slice = slice(None)) -> "Increments":
        """The same for some rows and columns."""
        cells = rows, columns
        return Increments(
            self.start[cells], self.left[rows], self.right[:, columns], self.end[cells]
        )

    def at(self, counts: Ints) -> Iterator[tuple[slice, Floats]]:
        """The matrices at rising `counts`, which end at the last, stacked a few at a time."""
        total, done = self.start, 0
        for part in chunks(len(counts) - 1, self.end.size, cells=2**16):
            wanted = counts[part]
            new = slice(done, wanted[-1])
            if len(wanted) == wanted[-1] - done > 1:
                stack = np.multiply(self.left.T[new, :, None], self.right[new, None, :], order="C")
            else:
                spans = zip([done, *wanted], wanted, strict=False)
                stack = np.array([matmul(self.left[:, a:b], self.right[a:b]) for a, b in spans])
            for matrix in stack:  # several times faster than cumsum along the first axis
                matrix += total
                total = matrix
            total, done = total.copy(), wanted[-1]
            yield part, stack
        yield slice(len(counts) - 1, None), self.end[None].copy()

    def squared_norms(self, counts: Ints) -> Floats:
        """The sums of squares of the same matrices, without forming them."""
        overlaps = matmul(self.left.T, self.left) * matmul(self.right, self.right.T)
        changes = 2 * np.einsum("ij,ij->i", matmul(self.left.T, self.start), self.right)
        changes += 2 * np.tril(overlaps).sum(axis=1) - np.diagonal(overlaps)
        inside = np.square(self.start).sum() + np.cumsum(changes)[counts[:-1] - 1]
        return np.append(inside, np.square(self.end).sum())


@dataclass(frozen=True)
class Block:
    """The factorisation at the end of a run of columns, and the way back into the run.

    Attributes
    ----------
    first, steps
        Where the run begins, and which of its columns are steps.
    sizes
        The wanted sizes in the run. If there are any, the last is its end.
    R, W
        As in the module's notes.
    null
        `left` times the null vectors that the run's dependent columns add, in their order.
    recoil
        The weights on those vectors that take a solution, given along V, back out of the run.
        It has no rows if no size inside the run is wanted.
    """

    first: int
    steps: Bools
    sizes: Ints
    R: Floats
    W: Floats
    null: Floats
    recoil: Floats

    def product(self, right: Floats, W: Floats, null: Floats) -> Increments:
        """The product over the run, for the `left` that gives this `W` and `null`."""
        rank, added = len(self.R), int(self.steps.sum()) if len(self.sizes) > 1 else 0
        old, new = right[: rank - added][::-1], right[rank - added : rank]
        (base, gained), (back, coupling) = self._solve([W, self.recoil], old, added)
        end = base + matmul(gained, new)
        if len(self.sizes) == 1:
            return Increments(end, W[:, :0], right[:0], end)
        if not len(back):
            return Increments(base, gained, new, end)
        start = base + matmul(null, back)
        if not added:
            return Increments(start, null, -back, end)
        steps, dependent = np.flatnonzero(self.steps), np.flatnonzero(~self.steps)
        coupling = coupling * (steps < dependent[:, None])
        order = np.argsort(np.concatenate([steps, dependent]))
        lefts = np.hstack([gained + matmul(null, coupling), null])
        rights = np.vstack([new, -back - matmul(coupling, new)])
        return Increments(start, lefts[:, order], rights[order], end)

    def _solve(self, lefts: list[Floats], old: Floats, added: int) -> list[tuple[Floats, Floats]]:
        """Each of `lefts` times the inverse of L: on `old`, and on each added direction."""
        if sum(map(len, lefts)) <= 2 * (old.shape[1] + added):
            solved = [solve_upper(self.R, left, transposed=True, right=True) for left in lefts]
            return [(matmul(each[:, added:], old), each[:, :added][:, ::-1]) for each in solved]
        width = old.shape[1]
        rights = np.zeros((len(self.R), width + added), order="F")
        rights[added:, :width] = old
        rights[:added, width:] = np.eye(added)[::-1]
        solution = solve_upper(self.R, rights, transposed=True)
        products = [matmul(left, solution) for left in lefts]
        return [(each[:, :width], each[:, width:]) for each in products]


@dataclass(frozen=True)
class Truncation:
    """The singular value decomposition of L at a size whose rank is in doubt."""

    kept: int
    along_V: Floats
    values: Floats
    along_directions: Floats

    def product(self, right: Floats, W: Floats) -> Increments:
        """The product at this one size, through the singular values that are kept."""
        left = matmul(W, self.along_V[:, : self.kept]) / self.values[: self.kept]
        end = matmul(left, matmul(self.along_directions[: self.kept], right[: len(self.values)]))
        return Increments(end, W[:, :0], right[:0], end)


def blocks(
    stairs: Staircase, left: Floats, sizes: Ints, cutoff: float
) -> Iterator[tuple[Block, Truncation | None]]:
    """Walk along the columns to the last of `sizes`, which rise.

    Each block is valid until the next is asked for. Where a step is doubtful, singular values
    below `cutoff` are dropped, one size at a time, until there are none.
    """
    R, W = np.zeros((0, 0)), np.zeros((len(left), 0))
    if 0 in sizes[:1]:
        yield Block(0, stairs.steps[:0], sizes[:1], R, W, W, R), None
    done, in_doubt, width = 0, False, _block_width(len(stairs.matrix))
    last = sizes.max(initial=0)
    while done < last:
        stop = _next_stop(stairs, sizes, done, width, in_doubt)
        inside = sizes[
            np.searchsorted(sizes, done, "right") : np.searchsorted(sizes, stop, "right")
        ]
        block = _advance(stairs, left, R, W, slice(done, stop), inside)
        if block is None:
            width = (stop - done) // 2
            continue
        truncation = None
        in_doubt = in_doubt or bool(stairs.doubtful[done:stop].any())
        if in_doubt and len(inside):
            along_V, values, directions = linalg.svd(block.R, check_finite=False)
            truncation = Truncation(
                int(np.sum(values > cutoff)), along_V, values, directions[:, ::-1]
            )
            in_doubt = truncation.kept < len(values)
        yield block, truncation
        R, W, done = block.R, block.W, stop
        width = min(2 * width, _block_width(len(stairs.matrix)))


def _block_width(rank: int) -> int:
    return int(np.clip(rank // 6, 64, 192))


def _next_stop(stairs: Staircase, sizes: Ints, done: int, width: int, in_doubt: bool) -> int:
    """The end of the next block: a wanted size if one is in reach."""
    upcoming = sizes[np.searchsorted(sizes, done, "right") :]
    # Steps cost nothing in accuracy, so a run of them may be as long as it is.
    ahead = stairs.steps[done : done + len(stairs.matrix) + 1]
    run = len(ahead) if ahead.all() else int(ahead.argmin())
    reach = done + max(run, width)
    doubts = np.flatnonzero(stairs.doubtful[done:reach])
    sure = done if in_doubt else done + doubts[0] if len(doubts) else reach
    within = np.searchsorted(upcoming, sure, "right")
    return int(upcoming[within - 1] if within else min(upcoming[0], reach))


def _advance(
    stairs: Staircase, left: Floats, R: Floats, W: Floats, run: slice, sizes: Ints
) -> Block | None:
    """Take in a run of columns; or leave R and W as they are, if sizes inside would be inexact."""
    steps = stairs.steps[run]
    added = int(steps.sum())
    rank = len(R) + added
    columns, companions = stairs.matrix[:rank, run][::-1], left[:, run]
    if added:
        grown = np.zeros((rank, rank), order="F")
        grown[:added], grown[added:, added:] = columns[:, steps].T[::-1], R
        widened = np.empty((len(left), rank), order="F")
        widened[:, :added], widened[:, added:] = companions[:, steps][:, ::-1], W
        R, W, columns, companions = grown, widened, columns[:, ~steps], companions[:, ~steps]
    count = columns.shape[1]
    recoil = np.zeros((count * (len(sizes) > 1), rank), order="F")
    if not (count and rank):
        return Block(run.start, steps, sizes, R, W, companions, recoil)

    R, vectors, factors = absorb_rows(R, columns.T)

    def rotate(kept: Floats, new: Floats) -> tuple[Floats, Floats]:
        return lapack.dtpmqrt(0, vectors, factors, kept, new, side="R", overwrite_a=True)[:2]

    if len(sizes) < 2:
        W, null = rotate(W, companions)
        return Block(run.start, steps, sizes, R, W, null, recoil)

    # Rows of the update for the run's own columns, last column first.
    own, own_null = rotate(recoil, np.eye(count)[::-1])
    nesting = Reflectors.of(own_null.T)
    inverse, singular = lapack.dtrtri(nesting.R)
    if singular or not np.abs(inverse).max() < _MAX_SHRINKAGE:
        return None
    W, null = rotate(W, companions)
    null = matmul(null, nesting.unrotate(np.eye(count))[:, ::-1])
    return Block(run.start, steps, sizes, R, W, null, matmul(-inverse.T[::-1], own))
