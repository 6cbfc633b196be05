"""``left[:, :j] @ pinv(B[:, :j]) @ right`` for every j, where B is a staircase.

This one product is the minimum-norm fit at every number of features (test rows on the left,
targets on the right) and, transposed, at every number of rows; see `paths`. We call j the *size*.

Each new column changes a pseudoinverse by a matrix of rank one (Greville's recursion [1]_), so all
sizes together cost about as much as the last. But the recursion as it stands never recovers from
the errors that it makes at an ill-conditioned size, such as the interpolation threshold. So the
path starts with `orthogonal_updates`, which do recover.

Once every step has been taken and ``K = B B'`` is well conditioned, the path goes over to a block
form of the recursion, whose plain matrix products run faster. It keeps ``K^-1`` and
``H = left B' K^-1``, so that the product is ``H right``. For a block X of new columns, with the
columns `left_X` of `left`, factorise ``I + X' K^-1 X = C' C`` by Cholesky. By Woodbury's identity::

    gains       = K^-1 X C^-1
    innovations = (left_X - H X) C^-1
    K^-1       -= gains gains'
    H          += innovations gains'

These are the updates of recursive least squares. As C is triangular, the first k gains and
innovations are those of the first k columns of X, which gives every size inside the block.

References
----------
.. [1] T. Greville (1960). Some applications of the pseudoinverse of a matrix. SIAM Review 2.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from scipy.linalg import blas, lapack

from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import column_squares, matmul, solve_upper, sum_of_squares
from riskcurve.linalg.orthogonal_updates import Block, add_columns
from riskcurve.linalg.segments import Increments, LazyMatrix, Segment
from riskcurve.linalg.staircase import Staircase
from riskcurve.linalg.weak_modes import WeakModeTracker

# The explicit inverse is used only if trace(K) over K's least eigenvalue is below one of these.
# Its relative error is below eps times that ratio, which overstates the condition number by a
# factor of up to the rank. The second bound serves where six digits are enough.
_MAX_CONDITION = 1e7
_MAX_ROUGH_CONDITION = 1e10
# The least and greatest widths of a block, which grow with the rank. Wide blocks make for efficient
# matrix products, but the work inside a block grows with the square of its width.
_ORTHOGONAL_WIDTHS = (64, 192)
_INVERSE_WIDTHS = (72, 128)


def nested_products(
    stairs: Staircase, left: LazyMatrix, right: Floats, sizes: Ints, cutoff: float, *, rough: bool
) -> Iterator[Segment]:
    """Yield the product at each of the rising `sizes`, a block of columns at a time.

    From a doubtful step on, each size drops the singular values below `cutoff`, until a size has
    none to drop. If `rough`, six digits are enough.
    """
    B, last, right = stairs.matrix, sizes.max(initial=0), np.ascontiguousarray(right)
    R, W = np.zeros((0, 0)), left(slice(0))
    previous = Block(0, stairs.steps[:0], sizes[sizes == 0], R, W, W, R)
    if len(previous.sizes):
        yield previous.segment(right)
    safe_eigenvalue = sum_of_squares(B) / (_MAX_ROUGH_CONDITION if rough else _MAX_CONDITION)
    width, widest = _ORTHOGONAL_WIDTHS
    widest = min(max(len(B) // 5, width), widest)
    done, in_doubt, tracker = 0, False, WeakModeTracker(cutoff)
    while done < last:
        upcoming = sizes[sizes.searchsorted(done, "right") :]
        has_all_steps = 0 < len(previous.R) == len(B) and not in_doubt
        repays_inverse = len(B) < 2 * (last - done)
        if has_all_steps and repays_inverse and _least_eigenvalue(previous.R) > safe_eigenvalue:
            yield from _inverse_updates(B, left, right, upcoming, previous.R, previous.H, done)
            return
        stop = _next_stop(stairs, upcoming, done, width, in_doubt)
        inside = upcoming[: upcoming.searchsorted(stop, "right")]
        block = add_columns(stairs, left, previous.R, previous.W, slice(done, stop), inside)
        if block is None:  # sizes inside it would lose digits, so try a shorter block
            width = (stop - done) // 2
            continue
        in_doubt = in_doubt or bool(stairs.doubtful[done:stop].any())
        if in_doubt and len(block.sizes):
            segment = block.truncated_segment(right, tracker.weak_vectors(block.R))
            in_doubt = segment.ranks[0] < len(block.R)
        else:
            segment = block.segment(right)
        yield segment
        width = min(2 * width, widest) if done else width
        previous, done = block, stop


def _next_stop(stairs: Staircase, upcoming: Ints, done: int, width: int, in_doubt: bool) -> int:
    """The end of the next block: a wanted size if one is in reach."""
    # Steps are appended without rounding error, so a run of them may exceed the block's width.
    ahead = stairs.steps[done : done + len(stairs.matrix) + 1]
    run = len(ahead) if ahead.all() else int(ahead.argmin())
    reach = done + max(run, width)
    doubts = np.flatnonzero(stairs.doubtful[done:reach])
    last_sure = done + doubts[0] if len(doubts) else reach
    # Where the rank is in doubt, each wanted size needs its weak modes, and a block of its own.
    within = 0 if in_doubt else np.searchsorted(upcoming, last_sure, "right")
    return int(upcoming[within - 1] if within else min(upcoming[0], reach))


def _least_eigenvalue(R: Floats) -> float:
    """An estimate, from above, of the least eigenvalue of ``R' R``, by inverse iteration."""
    # The start is fixed, but irregular enough not to be orthogonal to the eigenvector.
    vector, growth = np.cos(np.arange(len(R)) ** 2.0), np.inf
    for _ in range(3):
        vector = blas.dtrsv(R, blas.dtrsv(R, vector / blas.dnrm2(vector), trans=True))
        growth = blas.dnrm2(vector)
        if not growth < np.inf:
            return 0.0
    return 1 / growth


def _inverse_updates(
    B: Floats, left: LazyMatrix, right: Floats, sizes: Ints, R: Floats, H: Floats, done: int
) -> Iterator[Segment]:
    """The segments for `sizes`, by the updates in the module's description.

    R and H are those of the `Block` that ends after `done` columns. H is overwritten.
    """
    rank = len(R)
    solution_norms, inverse = _SolutionNorms(R, right), lapack.dpotri(R)[0]
    B, H, right = B[::-1], np.asfortranarray(H[:, ::-1]), right[::-1].copy()  # in R's order
    product = matmul(H, right)
    narrowest, widest = _INVERSE_WIDTHS
    width = min(max(rank // 8, narrowest), widest)
    for start in range(done, sizes[-1], width):
        run = slice(start, min(start + width, sizes[-1]))
        X = np.asfortranarray(B[:, run])
        gains = blas.dsymm(1.0, inverse, X)
        covariance = blas.dgemm(1.0, X, gains, 1.0, np.eye(X.shape[1]), trans_a=True)
        C = lapack.dpotrf(covariance, overwrite_a=True)[0]
        C_inverse = lapack.dtrtri(C, overwrite_c=True)[0]
        gains = blas.dtrmm(1.0, C_inverse, gains, side=True, overwrite_b=True)
        innovations = blas.dgemm(-1.0, H, X, 1.0, left(run))
        innovations = blas.dtrmm(1.0, C_inverse, innovations, side=True, overwrite_b=True)

        inside = sizes[slice(*sizes.searchsorted((start, run.stop), "right"))]
        counts, weights = inside - start, matmul(right.T, gains).T
        solution_norms.advance(weights)
        yield Segment(
            inside,
            np.full(len(inside), rank),
            Increments(counts, product, innovations, weights),
            innovations,
            counts,
            partial(_row_norms, Increments(counts, H, innovations, gains.T)),
            partial(solution_norms.at, counts),
        )
        if run.stop < sizes[-1]:
            product = product + matmul(innovations, weights)
            blas.dsyrk(-1.0, gains, 1.0, inverse, overwrite_c=True)
            blas.dgemm(1.0, innovations, gains, 1.0, H, trans_b=True, overwrite_c=True)


def _row_norms(increments: Increments, rows: slice) -> Floats:
    return increments.rows(rows).squared_norms()


class _SolutionNorms:
    """The sum of squares of ``pinv(B) @ right``, which is ``trace(right' K^-1 right)``.

    Each column lowers it by the sum of squares of its row of ``gains' right``. The starting value
    is costly, and is found only if it is asked for.
    """

    def __init__(self, R: Floats, right: Floats) -> None:
        self.start = cache(lambda: np.square(solve_upper(R, right[::-1], transposed=True)).sum())
        self.decrease = np.zeros(1)

    def advance(self, weights: Floats) -> None:
        self.decrease = self.decrease[-1] + np.cumsum(column_squares(weights.T))

    def at(self, counts: Ints) -> Floats:
        return self.start() - self.decrease[counts - 1]
