"""The rank rule, applied to the columns of a matrix in their order.

Divide each column by its length before centring. It is dependent if its residual on the earlier
columns is below ``tolerance * sqrt(1 + |c|^2)``, c being its coefficients on them: that is the
size of the rounding error in such a residual. Units play no part in the rule.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import blas, lapack

from riskcurve._types import Bools, Floats, Ints
from riskcurve.linalg.blas import Reflectors, column_norms, matmul, solve_upper

# After ill-conditioned columns the rule can call a large residual dependent. To drop it would
# spoil later sizes, so one above this keeps its direction, and is marked as doubtful.
_HARMLESS = 1e-9
_PANEL = 96


@dataclass
class Staircase:
    """A factorisation ``M = Q B`` in which each column of B uses only the directions so far.

    Attributes
    ----------
    matrix
        B, with a row for each direction.
    steps
        Whether each column brings a new direction.
    doubtful
        The steps that the rank rule does not confirm. From the first on, only singular values
        can tell the rank.
    """

    matrix: Floats
    steps: Bools
    doubtful: Bools
    rotations: list[tuple[int, Reflectors]] = field(default_factory=list)

    @property
    def ranks(self) -> Ints:
        """The number of directions in the first 0, 1, 2, ... columns."""
        return np.concatenate([[0], np.cumsum(self.steps)])

    def rotate(self, vectors: Floats) -> Floats:
        """``Q.T @ vectors`` for the square Q: the first rows lie along the directions."""
        rotated = np.array(vectors, order="F")
        for first, reflectors in self.rotations:
            rows = slice(first, first + len(reflectors.packed))
            rotated[rows] = reflectors.rotate(rotated[rows], overwrite=True)
        return rotated

    def unrotate(self, coordinates: Floats, rows: int) -> Floats:
        """The vectors of `rows` entries that have these coordinates along the directions."""
        vectors = np.zeros((rows, coordinates.shape[1]), order="F")
        vectors[: len(coordinates)] = coordinates
        for first, reflectors in reversed(self.rotations):
            part = slice(first, first + len(reflectors.packed))
            vectors[part] = reflectors.unrotate(vectors[part])
        return vectors


def staircase(matrix: Floats, lengths: Floats, tolerance: float) -> Staircase:
    """Factorise `matrix`, whose columns had the given lengths before centring."""
    rows, columns = matrix.shape
    work = np.array(matrix, order="F")
    stairs = Staircase(work, np.zeros(columns, bool), np.zeros(columns, bool))
    if rows > columns > 0:
        tall = Reflectors.of(work, overwrite=True)
        stairs.rotations.append((0, tall))
        work = stairs.matrix = tall.R
    rank, start, width = 0, 0, len(work)
    while rank < len(work):
        live = column_norms(work[rank:, start:]) > tolerance * lengths[start:]
        if not start:
            work[:, ~live] = 0
        candidates = start + np.flatnonzero(live)[:width]
        if not len(candidates):
            break
        chosen, start, reflectors = _next_steps(stairs, rank, candidates, lengths, tolerance)
        if reflectors is not None:
            _take_steps(stairs, rank, chosen, reflectors)
        rank += len(chosen)
        width = 2 * width if len(chosen) == len(candidates) else _PANEL
    stairs.matrix = work[:rank]
    return stairs


def staircase_like(matrix: Floats, pattern: Staircase) -> Staircase:
    """Factorise `matrix` with the steps that were found for it in other units."""
    stairs = Staircase(np.array(matrix, order="F"), np.zeros_like(pattern.steps), pattern.doubtful)
    chosen = np.flatnonzero(pattern.steps)
    if len(chosen):
        _take_steps(stairs, 0, chosen, Reflectors.of(matrix[:, chosen]))
    stairs.matrix = stairs.matrix[: len(chosen)]
    return stairs


def _next_steps(
    stairs: Staircase, rank: int, candidates: Ints, lengths: Floats, tolerance: float
) -> tuple[Ints, int, Reflectors | None]:
    """The next steps among the candidates, the first column not yet judged, and the steps' QR."""
    work, scale = stairs.matrix, lengths[candidates]
    reflectors = Reflectors.of(work[rank:, candidates], overwrite=True)
    residuals = reflectors.R
    residuals /= scale
    earlier = solve_upper(work[:rank, stairs.steps], work[:rank, candidates])
    earlier *= lengths[stairs.steps, None] / scale

    run = _independent_run(residuals, earlier, tolerance)
    if run >= min(len(reflectors), _PANEL // 2):
        return candidates[:run], candidates[run - 1] + 1, reflectors.first(run)

    candidates = candidates[:_PANEL]
    kept, doubtful = _sift(residuals[:_PANEL, :_PANEL], earlier[:, :_PANEL], tolerance)
    stairs.doubtful[candidates[doubtful]] = True
    chosen = candidates[kept]
    return chosen, candidates[-1] + 1, Reflectors.of(work[rank:, chosen]) if kept else None


def _independent_run(residuals: Floats, earlier: Floats, tolerance: float) -> int:
    """How many leading columns pass the rule, judged all at once from their triangular factor."""
    run = _count_leading(np.abs(np.diagonal(residuals)) > tolerance)
    if not run:
        return 0
    # A column of the inverse has the length sqrt(1 + |c|^2) / residual.
    inverse = lapack.dtrtri(residuals[:run, :run])[0]
    with np.errstate(over="ignore", invalid="ignore"):
        growth = np.hypot(column_norms(inverse), column_norms(matmul(earlier[:, :run], inverse)))
    return _count_leading(growth * tolerance < 1)


def _count_leading(passed: Bools) -> int:
    return len(passed) if passed.all() else int(passed.argmin())


def _sift(residuals: Floats, earlier: Floats, tolerance: float) -> tuple[list[int], list[int]]:
    """The columns that are steps and those that are doubtful, by modified Gram-Schmidt."""
    room, count = residuals.shape
    # Below its residual, each column carries its coefficients through the same eliminations.
    work = np.asfortranarray(np.vstack([residuals, earlier, np.eye(count)]))
    kept: list[int] = []
    doubtful: list[int] = []
    for j in range(count):
        column = work[:, j]
        residual = blas.dnrm2(column[:room])
        if not residual > tolerance * blas.dnrm2(column[room:]):
            if residual <= _HARMLESS:
                continue
            doubtful.append(j)
        kept.append(j)
        if len(kept) == room or j + 1 == count:
            break
        later = work[:, j + 1 :]
        shares = np.einsum("i,ij->j", column[:room], later[:room])
        blas.dger(-1 / residual**2, column, shares, a=later, overwrite_a=True)
    return kept, doubtful


def _take_steps(stairs: Staircase, rank: int, chosen: Ints, reflectors: Reflectors) -> None:
    """Rotate the rows below `rank` so that the chosen columns become the next steps."""
    work = stairs.matrix
    first, stop, top = chosen[0], chosen[-1] + 1, rank + len(chosen)
    stairs.steps[chosen] = True
    stairs.rotations.append((rank, reflectors))
    work[rank:, stop:] = reflectors.rotate(work[rank:, stop:], overwrite=True)

    between = first + np.flatnonzero(~stairs.steps[first:stop])
    along = reflectors.rotate(work[rank:, between], overwrite=True)[: len(chosen)]
    # What lies along later steps is the rounding error that the rule has just dismissed.
    work[rank:top, :first] = 0
    work[rank:top, between] = along * (chosen[:, None] < between)
    work[rank:top, chosen] = reflectors.R
