"""The rank rule, applied to the columns of a matrix in their order.

Divide each column by its length before centring. It is dependent if its residual on the earlier
columns is below ``tolerance * sqrt(1 + |c|^2)``, c being its coefficients on them: that is the
size of the rounding error in such a residual. Units play no part in the rule.

A chain of barely independent columns compounds the rounding error in the directions, even where
the dependent columns among them make the matrix well conditioned (as with images). So when
residuals of dependent columns grow, the directions are realigned to all the columns so far.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise

import numpy as np
from scipy.linalg import blas, lapack

from riskcurve._types import Bools, Floats, Ints
from riskcurve.linalg.blas import Reflectors, column_norms, gram, matmul, solve_upper

# After ill-conditioned columns the rule can call a large residual dependent. To drop it would
# spoil later sizes, so one above this keeps its direction, and is marked as doubtful.
MAX_DROPPED_RESIDUAL = 1e-9
_NOISY = 5e-14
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
    realigned
        The numbers of columns after which the directions were realigned.
    """

    matrix: Floats
    steps: Bools
    doubtful: Bools
    rotations: list[tuple[int, Reflectors]] = field(default_factory=list)
    realigned: list[int] = field(default_factory=list)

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


def staircase(
    matrix: Floats, lengths: Floats, tolerance: float, *, overwrite: bool = False
) -> Staircase:
    """Factorise `matrix`, whose columns had the given lengths before centring."""
    builder = _Builder(np.array(matrix, order="F", copy=None if overwrite else True), lengths)
    work = builder.stairs.matrix
    start, width = 0, len(work)
    while builder.rank < len(work):
        live = column_norms(work[builder.rank :, start:]) > tolerance * lengths[start:]
        if not start:
            work[:, ~live] = 0
        candidates = start + np.flatnonzero(live)[:width]
        if not len(candidates):
            break
        rank = builder.rank
        start = builder.judge(candidates, tolerance)
        width = 2 * width if builder.rank - rank == len(candidates) else _PANEL
    return builder.finished()


def staircase_like(matrix: Floats, pattern: Staircase) -> Staircase:
    """Factorise `matrix` with the steps that were found for it in other units."""
    builder = _Builder(np.array(matrix, order="F"), np.ones(len(pattern.steps)))
    builder.stairs.doubtful = pattern.doubtful
    for start, stop in pairwise([0, *pattern.realigned, len(pattern.steps)]):
        builder.take(start + np.flatnonzero(pattern.steps[start:stop]))
        builder.realign(stop)
    return builder.finished()


class _Builder:
    """A staircase in the making. Below its first `rank` rows lie the columns' residuals."""

    def __init__(self, work: Floats, lengths: Floats) -> None:
        (rows, columns), rotations = work.shape, []
        if rows > columns > 0:
            tall = Reflectors.of(work, overwrite=True)
            work, rotations = tall.R, [(0, tall)]
        self.stairs = Staircase(work, np.zeros(columns, bool), np.zeros(columns, bool), rotations)
        self.lengths, self.rank = lengths, 0
        # A triangle with the Gram matrix of the unit-length columns up to the last realignment.
        self.summary, self.summarised = np.zeros((0, 0)), 0

    def finished(self) -> Staircase:
        self.stairs.matrix = self.stairs.matrix[: self.rank]
        return self.stairs

    def judge(self, candidates: Ints, tolerance: float) -> int:
        """Take the next steps among the candidates; return the first column not yet judged."""
        work, scale = self.stairs.matrix, self.lengths[candidates]
        reflectors = Reflectors.of(work[self.rank :, _as_slice(candidates)])
        residuals = reflectors.R
        residuals /= scale
        earlier = solve_upper(self._basis(), work[: self.rank, candidates] / scale)
        run = _independent_run(residuals, earlier, tolerance)
        if run >= min(len(reflectors), _PANEL // 2):
            self.take(candidates[:run], reflectors.first(run))
            return int(candidates[run - 1]) + 1

        verdicts = _sift(residuals[:_PANEL, :_PANEL], earlier[:, :_PANEL], tolerance)
        judged = candidates[: len(verdicts)]
        self.stairs.doubtful[judged[verdicts == _Verdict.DOUBTFUL]] = True
        self.take(judged[verdicts >= _Verdict.STEP])
        stop = int(judged[-1]) + 1
        has_news = self.rank > len(self.summary) or stop > 2 * self.summarised
        if has_news and _Verdict.NOISY in verdicts:
            self.realign(stop)
        return stop

    def take(self, chosen: Ints, reflectors: Reflectors | None = None) -> None:
        """Rotate the residuals so that the chosen columns become the next steps."""
        if not len(chosen):
            return
        stairs, rank = self.stairs, self.rank
        work, stop, top = stairs.matrix, chosen[-1] + 1, rank + len(chosen)
        reflectors = reflectors or Reflectors.of(work[rank:, chosen], overwrite=True)
        stairs.steps[chosen] = True
        stairs.rotations.append((rank, reflectors))
        work[rank:, stop:] = reflectors.rotate(work[rank:, stop:], overwrite=True)

        others = self.summarised + np.flatnonzero(~stairs.steps[self.summarised : stop])
        rotated = reflectors.rotate(work[rank:, others], overwrite=True)
        # What lies along later steps is the rounding error that the rule has dismissed.
        rotated[: len(chosen)] *= chosen[:, None] < others
        work[rank:, others] = rotated
        place = _as_slice(chosen)
        work[rank:top, place], work[top:, place] = reflectors.R, 0
        self.rank = top

    def realign(self, stop: int) -> None:
        """Regress the residuals of the first `stop` columns on the columns, and take that out."""
        work, rank, recent = self.stairs.matrix, self.rank, slice(self.summarised, stop)
        if rank in (0, len(work)) or stop == work.shape[1] or self.stairs.doubtful.any():
            return
        unit = work[:, recent] / self.lengths[recent]
        known = np.zeros((rank, len(self.summary)))
        known[: len(self.summary)] = self.summary
        # In reverse order, Cholesky's lower factor is the upper one that later steps extend.
        products = gram(np.hstack([known, unit[:rank]])[::-1].T)
        factor, failed = lapack.dpotrf(products, lower=True, overwrite_a=True)
        if failed:
            return
        tilt = lapack.dpotrs(factor, matmul(unit[:rank], unit[rank:].T)[::-1], lower=True)[0][::-1]
        work[rank:, stop:] -= matmul(tilt.T, work[:rank, stop:])
        work[rank:, recent] = 0
        self.summary, self.summarised = factor[::-1, ::-1], stop
        self.stairs.realigned.append(stop)

    def _basis(self) -> Floats:
        """A triangle on which a column has coefficients as long as on the earlier columns."""
        basis, known = np.zeros((self.rank, self.rank), order="F"), len(self.summary)
        later = np.flatnonzero(self.stairs.steps)[known:]
        basis[:known, :known] = self.summary
        basis[:, known:] = self.stairs.matrix[: self.rank, later] / self.lengths[later]
        return basis


def _as_slice(columns: Ints) -> Ints | slice:
    """Rising columns as a slice if they have no gap, which spares a copy."""
    return slice(columns[0], columns[-1] + 1) if np.ptp(columns) < len(columns) else columns


class _Verdict(IntEnum):
    DEPENDENT = 0
    NOISY = 1
    STEP = 2
    DOUBTFUL = 3


def _independent_run(residuals: Floats, earlier: Floats, tolerance: float) -> int:
    """How many leading columns pass the rule, judged all at once from their triangular factor."""
    run = _count_leading(np.abs(np.diagonal(residuals)) > tolerance)
    if not run:
        return 0
    if not len(earlier) and run == len(residuals):
        reciprocal = lapack.dtrcon(residuals[:, :run])[0] * lapack.dlange("1", residuals[:, :run])
        if reciprocal > 100 * tolerance:  # an estimate is enough, this far from the bound
            return run
    # A column of the inverse has the length sqrt(1 + |c|^2) / residual.
    inverse = lapack.dtrtri(residuals[:run, :run])[0]
    with np.errstate(over="ignore", invalid="ignore"):
        growth = np.hypot(column_norms(inverse), column_norms(matmul(earlier[:, :run], inverse)))
    return _count_leading(growth * tolerance < 1)


def _count_leading(passed: Bools) -> int:
    return len(passed) if passed.all() else int(passed.argmin())


def _sift(residuals: Floats, earlier: Floats, tolerance: float) -> Ints:
    """Verdicts on the leading columns, by modified Gram-Schmidt.

    They end before a step that would build on directions which have shown noise.
    """
    room, count = residuals.shape
    # Below its residual, each column carries its coefficients through the same eliminations.
    work = np.asfortranarray(np.vstack([residuals, earlier, np.eye(count)]))
    verdicts, steps, is_noisy = [], 0, False
    for j in range(count):
        column = work[:, j]
        residual = blas.dnrm2(column[:room])
        is_clear = residual > tolerance * blas.dnrm2(column[room:])
        if not is_clear and residual <= MAX_DROPPED_RESIDUAL:
            verdicts.append(_Verdict.NOISY if residual > _NOISY else _Verdict.DEPENDENT)
            is_noisy |= residual > _NOISY
            continue
        if is_noisy:
            break
        verdicts.append(_Verdict.STEP if is_clear else _Verdict.DOUBTFUL)
        steps += 1
        if steps == room or j + 1 == count:
            break
        later = work[:, j + 1 :]
        shares = np.einsum("i,ij->j", column[:room], later[:room])
        blas.dger(-1 / residual**2, column, shares, a=later, overwrite_a=True)
    return np.array(verdicts)
