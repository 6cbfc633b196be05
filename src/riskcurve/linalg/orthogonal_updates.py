"""Add a block of columns to the path of `nested`, at any rank and any conditioning.

The columns so far are held as an RQ factorisation ``B = L V'``, where L is upper triangular and V
has orthonormal columns. Then ``left pinv(B) = W L^-1`` with ``W = left V``, so V is never stored.

A step of the staircase adds a row and a column to L as it stands. A block X of dependent columns
is absorbed by Householder reflections Z, with ``[L, X] Z = [L_new, 0]``. The same Z updates W, and
its last columns span the null space that the block adds.

That gives the end of the block. The minimum-norm solution at a size inside it is the solution at
the end, plus the combination of null vectors that makes the coefficients of the later columns
zero. We rotate the null vectors so that the k-th involves only the first k dependent columns.
Going back by one column is then a change of rank one, which we call a downdate.

No inverse is carried from one block to the next, so the path recovers from ill-conditioned sizes.

LAPACK updates a triangle from its top left corner. So the code holds R, which is L' with its rows
and columns reversed, and both R and W list the newest direction first.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from riskcurve._types import Bools, Floats, Ints
from riskcurve.linalg.blas import (
    Reflectors,
    absorb_rows,
    column_squares,
    matmul,
    solve_upper,
)
from riskcurve.linalg.segments import Increments, LazyMatrix, Segment
from riskcurve.linalg.staircase import Staircase

# A downdate multiplies rounding errors by the factor by which the block has shrunk the solution.
# A block whose factor is above this is refused, and the caller tries a shorter one.
_MAX_SHRINKAGE = 1e5


@dataclass(frozen=True)
class Block:
    """The factorisation at the end of a run of columns, and the downdates to sizes inside it.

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
    downdate
        Maps a solution, in coordinates along V, to the weights on those vectors that remove the
        run's dependent columns from it. It has no rows if no size inside the run is wanted.
    """

    first: int
    steps: Bools
    sizes: Ints
    R: Floats
    W: Floats
    null: Floats
    downdate: Floats

    @cached_property
    def H(self) -> Floats:
        """``left @ pinv(B)`` at the end of the run."""
        return self._times_L_inverse(self.W)

    def segment(self, right: Floats) -> Segment:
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
        return Segment(self.sizes, ranks, product, self.null, nullities, left_norms, right_norms)

    def truncated_segment(self, right: Floats, weak: Floats) -> Segment:
        """The same at the run's one size, without the modes that have these right vectors in R.

        For each such mode, B gains a long extra column along it, on which `left` is zero. The
        shortest solution then fits that direction by the extra column, whose coefficient is tiny,
        and fits all other directions by the real columns. That is the truncated solution.
        """
        if not weak.size:
            return self.segment(right)
        rank, n_weak = weak.shape
        R, vectors, factors = absorb_rows(self.R, np.abs(self.R.diagonal()).max() * weak.T)
        W, left_dropped = lapack.dtpmqrt(
            0, vectors, factors, self.W, np.zeros((len(self.W), n_weak)), side="R"
        )[:2]
        directions = weak[::-1]
        right_dropped = matmul(directions.T, right[:rank])
        kept = replace(self, R=R, W=W).segment(right[:rank] - matmul(directions, right_dropped))
        return replace(kept, ranks=kept.ranks - n_weak, dropped=(left_dropped, right_dropped))

    def _times_L_inverse(self, left: Floats) -> Floats:
        return solve_upper(self.R, left, transposed=True, right=True)[:, ::-1]

    def _product(self, right: Floats, W: Floats, null: Floats) -> Increments:
        """The product over the run, for the `left` that gives this `W` and `null`."""
        counts = self.sizes - self.first
        rank, added = len(self.R), int(self.steps.sum()) if len(counts) > 1 else 0
        old, new = right[: rank - added], right[rank - added : rank]
        (on_old, on_new), (null_weights, coupling) = self._solve([W, self.downdate], old, added)
        if len(counts) < 2:  # only the end of the run is wanted
            return Increments.single(on_old)
        if not len(null_weights):  # only steps: each adds its own term
            return Increments(counts, on_old, on_new, new)
        start = on_old + matmul(null, null_weights)
        if not added:  # only dependent columns: each undoes its own downdate
            return Increments(counts, start, null, -null_weights, on_old)
        # Both kinds, in their order. A dependent column involves only the steps before it.
        steps, dependent = np.flatnonzero(self.steps), np.flatnonzero(~self.steps)
        coupling = coupling * (steps < dependent[:, None])
        order = np.argsort(np.concatenate([steps, dependent]))
        lefts = np.hstack([on_new + matmul(null, coupling), null])
        rights = np.vstack([new, -null_weights - matmul(coupling, new)])
        end = on_old + matmul(on_new, new)
        return Increments(counts, start, lefts[:, order], rights[order], end)

    def _solve(self, lefts: list[Floats], old: Floats, added: int) -> list[tuple[Floats, Floats]]:
        """Each of `lefts` times the inverse of L: on `old`, and on each added direction."""
        width, height, rank = old.shape[1], sum(map(len, lefts)), len(self.R)
        # Solve with L on whichever side takes fewer operations.
        if height * rank <= (rank + 2 * height) * (width + added):
            solved = [self.H if left is self.W else self._times_L_inverse(left) for left in lefts]
            return [(matmul(each[:, : len(old)], old), each[:, len(old) :]) for each in solved]
        rights = np.zeros((len(self.R), width + added), order="F")
        rights[added:, :width] = old[::-1]
        rights[:added, width:] = np.eye(added)[::-1]
        solution = solve_upper(self.R, rights, transposed=True)
        products = [matmul(left, solution) for left in lefts]
        return [(each[:, :width], each[:, width:]) for each in products]


def add_columns(
    stairs: Staircase, left: LazyMatrix, R: Floats, W: Floats, run: slice, sizes: Ints
) -> Block | None:
    """The factorisation after a run of columns, given R and W before it. W may be overwritten.

    If the wanted `sizes` inside the run would lose digits, return None and leave R and W intact.
    """
    steps = stairs.steps[run]
    added = int(steps.sum())
    rank = len(R) + added
    columns, left_columns = stairs.matrix[:rank, run][::-1], left(run)
    if added:
        new = slice(None) if added == len(steps) else steps
        grown = np.zeros((rank, rank), order="F")
        grown[:added], grown[added:, added:] = columns[:, new].T[::-1], R
        widened = np.empty((len(W), rank), order="F")
        widened[:, :added], widened[:, added:] = left_columns[:, new][:, ::-1], W
        R, W, columns, left_columns = grown, widened, columns[:, ~steps], left_columns[:, ~steps]
    count = columns.shape[1]
    downdate = np.zeros((count * (len(sizes) > 1), rank), order="F")
    if not (count and rank):
        return Block(run.start, steps, sizes, R, W, left_columns, downdate)

    R, vectors, factors = absorb_rows(R, columns.T)

    def rotate(kept: Floats, new: Floats) -> tuple[Floats, Floats]:
        return lapack.dtpmqrt(0, vectors, factors, kept, new, side="R", overwrite_a=True)[:2]

    if len(sizes) < 2:
        W, null = rotate(W, left_columns)
        return Block(run.start, steps, sizes, R, W, null, downdate)

    # The rows of Z for the run's dependent columns, last column first: their entries in V and in
    # the null vectors. A QR factorisation of the latter gives the triangular basis of those.
    block_rows, block_null = rotate(downdate, np.eye(count)[::-1])
    triangularise = Reflectors.of(block_null.T)
    inverse, singular = lapack.dtrtri(triangularise.R)
    if singular or not np.abs(inverse).max() < _MAX_SHRINKAGE:
        return None
    W, null = rotate(W, left_columns)
    null = matmul(null, triangularise.basis()[:, ::-1])
    return Block(run.start, steps, sizes, R, W, null, matmul(-inverse.T[::-1], block_rows))
