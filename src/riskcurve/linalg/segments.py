"""What a block of columns contributes to the path that `nested` computes.

Consecutive products on the path differ by a matrix of rank one. So a segment holds the product at
its start and the two factors of those changes. The caller can then form the products a few at a
time, or get their norms without forming them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import blas

from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import accumulate, matmul, sum_of_squares
from riskcurve.linalg.design import chunks

LazyMatrix: TypeAlias = Callable[[slice], Floats]
"""A matrix given as a function that forms any slice of its columns."""


@dataclass(frozen=True)
class Increments:
    """The matrices ``start + left[:, :j] @ right[:j]`` at each j of the rising `counts`.

    If `end` is given it is the last of them, found without the cancellation that a sum may have.
    """

    counts: Ints
    start: Floats
    left: Floats
    right: Floats
    end: Floats | None = None

    @classmethod
    def single(cls, end: Floats) -> "Increments":
        """Just one matrix."""
        return cls(np.zeros(1, np.intp), end, end[:, :0], end[:0], end)

    def transposed(self) -> "Increments":
        """The transposes of the same matrices."""
        end = None if self.end is None else self.end.T
        return Increments(self.counts, self.start.T, self.right.T, self.left.T, end)

    def rows(self, rows: slice) -> "Increments":
        """The same for some of the rows."""
        end = None if self.end is None else self.end[rows]
        return Increments(self.counts, self.start[rows], self.left[rows], self.right, end)

    def stacks(self) -> Iterator[tuple[slice, Floats]]:
        """The matrices, a few at a time, with their places among the counts.

        Columns are contiguous, so this is quickest for tall matrices.
        """
        total, done, last = self.start.T, 0, len(self.counts) - (self.end is not None)
        for part in chunks(len(self.counts), total.size, cells=2**16):
            stack = np.empty((part.stop - part.start, *total.shape))
            wanted = self.counts[part.start : min(part.stop, last)]
            # Fill the stack with the changes between wanted counts, and then sum them up.
            if len(wanted) > 1 and len(wanted) == wanted[-1] - done:  # each has rank one
                new = slice(done, wanted[-1])
                np.einsum("ja,jb->jba", self.left.T[new], self.right[new], out=stack[: len(wanted)])
            else:
                for matrix, a, b in zip(stack, [done, *wanted], wanted, strict=False):
                    matrix[:] = matmul(self.left[:, a:b], self.right[a:b]).T
            accumulate(stack[: len(wanted)], total)
            if self.end is not None and part.stop > last:
                stack[-1] = self.end.T
            total, done = stack[-1].copy(), self.counts[part.stop - 1]
            yield part, stack.swapaxes(1, 2)

    def squared_norms(self) -> Floats:
        """The sums of squares of the matrices, without forming them.

        Adding ``l r'`` to M adds ``2 (M' l + |l|^2 r / 2)' r`` to its sum of squares.
        """
        size = sum_of_squares(self.start)
        sums = np.full(len(self.counts), size)
        if self.left.size and self.right.size:
            # Row j of `before` is the vector in brackets for change j.
            overlaps = blas.dsyrk(1.0, self.left, trans=True, lower=True)
            np.einsum("ii->i", overlaps)[:] /= 2
            before = matmul(overlaps, self.right)
            if size:
                before += matmul(self.left.T, self.start)
            sums += 2 * np.cumsum(np.einsum("ij,ij->i", before, self.right))[self.counts - 1]
        return sums


@dataclass(frozen=True)
class Segment:
    """The path over a run of columns of B. It is valid until the next segment is asked for.

    Attributes
    ----------
    sizes, ranks
        The wanted sizes in the run, of which there may be none, and the rank at each.
    product
        ``left @ pinv(B) @ right`` at those sizes.
    null, nullities
        `left` times the null vectors that the run adds, and how many each size has of them.
    left_norms, right_norms
        The sums of squares of some rows of ``left @ pinv(B)``, and of ``pinv(B) @ right``.
    dropped
        Where singular values were dropped at the one size: `left` times their right vectors, and
        their left vectors times `right`.
    """

    sizes: Ints
    ranks: Ints
    product: Increments
    null: Floats
    nullities: Ints
    left_norms: Callable[[slice], Floats]
    right_norms: Callable[[], Floats]
    dropped: tuple[Floats, Floats] | None = None
