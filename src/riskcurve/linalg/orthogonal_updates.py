"""Take a block of columns into a nested path, at any rank and any conditioning.

The columns so far are held as ``B = L V'``, with L upper triangular and V orthonormal, along with
``W = left V``. Steps join L as they stand. Dependent columns are absorbed by an orthogonal update,
whose spare columns span the null space that the block adds. Made triangular, that basis leads back
from the end of the block to each size within it, by rank-one changes. Nothing is inverted for
longer than a block, so the path recovers from an ill-conditioned start.

LAPACK updates ``R = L'`` from its top left corner, so R and W list the newest direction first.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from riskcurve._types import Bools, Floats, Ints
from riskcurve.linalg.blas import Reflectors, absorb_rows, column_squares, matmul, solve_upper
from riskcurve.linalg.pieces import Columns, Increments, Piece
from riskcurve.linalg.staircase import Staircase

# Sizes inside a block lose digits as the block shrinks the solution; past this it is cut shorter.
_MAX_SHRINKAGE = 1e5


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
        As in the module's description.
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

    @cached_property
    def H(self) -> Floats:
        """``left @ pinv(B)`` at the end of the run."""
        return self._over_L(self.W)

    def piece(self, right: Floats) -> Piece:
        """The run's part of the path."""
        rank, counts = len(self.R), self.sizes - self.first
        nullities = np.append(0, np.cumsum(~self.steps))[counts]
        ranks = rank - self.steps.sum() + counts - nullities

        def left_norms(rows: slice) -> Floats:
            if self.steps.all():
                return np.append(0, np.cumsum(column_squares(self.H[rows])))[ranks]
            return self._product(np.eye(rank), self.W[rows], self.null[rows]).squared_norms()

        def right_norms() -> Floats:
            # Norms are the same in any orthonormal basis, such as V and the null vectors.
            W, null = np.hsplit(np.eye(rank + self.null.shape[1]), [rank])
            return self._product(right, W, null).squared_norms()

        product = self._product(right, self.W, self.null)
        return Piece(self.sizes, ranks, product, self.null, nullities, left_norms, right_norms)

    def truncated_piece(self, right: Floats, cutoff: float) -> Piece:
        """The same at the run's one size, without the singular values below `cutoff`."""
        along_V, values, directions = linalg.svd(self.R, check_finite=False)
        kept = int(np.sum(values > cutoff))
        lefts, rights = matmul(self.W, along_V), matmul(directions[:, ::-1], right[: len(values)])
        scaled_left, scaled_right = (
            lefts[:, :kept] / values[:kept],
            rights[:kept] / values[:kept, None],
        )
        return Piece(
            self.sizes,
            np.array([kept]),
            Increments.single(matmul(scaled_left, rights[:kept])),
            self.null,
            np.array([self.null.shape[1]]),
            lambda rows: np.square(scaled_left[rows]).sum()[None],
            lambda: np.square(scaled_right).sum()[None],
            (lefts[:, kept:], rights[kept:]),
        )

    def _over_L(self, left: Floats) -> Floats:
        return solve_upper(self.R, left, transposed=True, right=True)[:, ::-1]

    def _product(self, right: Floats, W: Floats, null: Floats) -> Increments:
        """The product over the run, for the `left` that gives this `W` and `null`."""
        counts = self.sizes - self.first
        rank, added = len(self.R), int(self.steps.sum()) if len(counts) > 1 else 0
        old, new = right[: rank - added], right[rank - added : rank]
        (base, gained), (back, coupling) = self._solve([W, self.recoil], old, added)
        if len(counts) < 2:
            return Increments.single(base)
        if not len(back):
            return Increments(counts, base, gained, new)
        start = base + matmul(null, back)
        if not added:
            return Increments(counts, start, null, -back, base)
        steps, dependent = np.flatnonzero(self.steps), np.flatnonzero(~self.steps)
        coupling = coupling * (steps < dependent[:, None])
        order = np.argsort(np.concatenate([steps, dependent]))
        lefts = np.hstack([gained + matmul(null, coupling), null])
        rights = np.vstack([new, -back - matmul(coupling, new)])
        return Increments(counts, start, lefts[:, order], rights[order], base + matmul(gained, new))

    def _solve(self, lefts: list[Floats], old: Floats, added: int) -> list[tuple[Floats, Floats]]:
        """Each of `lefts` times the inverse of L: on `old`, and on each added direction."""
        width, height, rank = old.shape[1], sum(map(len, lefts)), len(self.R)
        if height * rank <= (rank + 2 * height) * (width + added):
            solved = [self.H if left is self.W else self._over_L(left) for left in lefts]
            return [(matmul(each[:, : len(old)], old), each[:, len(old) :]) for each in solved]
        rights = np.zeros((len(self.R), width + added), order="F")
        rights[added:, :width] = old[::-1]
        rights[:added, width:] = np.eye(added)[::-1]
        solution = solve_upper(self.R, rights, transposed=True)
        products = [matmul(left, solution) for left in lefts]
        return [(each[:, :width], each[:, width:]) for each in products]


def advance(
    stairs: Staircase, left: Columns, R: Floats, W: Floats, run: slice, sizes: Ints
) -> Block | None:
    """Take in a run of columns; or leave R and W as they are, if sizes inside would be inexact."""
    steps = stairs.steps[run]
    added = int(steps.sum())
    rank = len(R) + added
    columns, companions = stairs.matrix[:rank, run][::-1], left(run)
    if added:
        new = slice(None) if added == len(steps) else steps
        grown = np.zeros((rank, rank), order="F")
        grown[:added], grown[added:, added:] = columns[:, new].T[::-1], R
        widened = np.empty((len(W), rank), order="F")
        widened[:, :added], widened[:, added:] = companions[:, new][:, ::-1], W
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
