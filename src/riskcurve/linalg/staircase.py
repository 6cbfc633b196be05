"""The rank rule, and the QR factorisation that applies it to columns in their given order.

**The rank rule.** Divide each column by its length before centring. It is dependent if its
residual on the earlier columns is below ``tolerance * sqrt(1 + |c|^2)``, c being its coefficients
on them. That is how far the residual moves if every column changes by `tolerance`, so a smaller
one cannot be told from rounding error. The columns' units play no part.

**The staircase.** Householder QR takes the columns in order, but skips the dependent ones. This
gives ``M = Q B`` with B in row echelon, or staircase, form. A column that passes the rule is a
*step*: it adds a *direction*, which is a column of Q and a row of B. Unlike a pivoted QR, the
first j columns of B factorise the first j of M, for every j.

**Realignment.** The directions come from the steps alone. If these are barely independent, the
directions drift from the true column space, even where the dependent columns make the whole matrix
well conditioned (as with images). The residuals of dependent columns then grow. When they do, we
regress those residuals on all the columns so far, and subtract the fit from later columns.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from riskcurve._types import Bools, Floats, Ints
from riskcurve.linalg.blas import Reflectors, column_norms, dense_svd, gram, matmul, solve_upper
from riskcurve.linalg.design import Design

# After ill-conditioned columns the rule can call a large residual dependent. To drop it would
# spoil the fits on more columns, so one above this keeps its direction, and is marked as doubtful.
MAX_DROPPED_RESIDUAL = 1e-9
# A dependent unit column with a residual above this shows drift, and calls for a realignment.
_DRIFT_RESIDUAL = 5e-14
# Columns that are classified one by one between two blocked updates of the rest of the matrix.
_PANEL_WIDTH = 96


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
    rotations
        The factors of Q in order, each with the first row that it acts on.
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
        has_residual = column_norms(work[builder.rank :, start:]) > tolerance * lengths[start:]
        if not start:
            work[:, ~has_residual] = 0
        candidates = start + np.flatnonzero(has_residual)[:width]
        if not len(candidates):
            break
        rank = builder.rank
        start = builder.classify_and_take(candidates, tolerance)
        # Look further ahead while every candidate is a step, and else at one panel.
        width = 2 * width if builder.rank - rank == len(candidates) else _PANEL_WIDTH
    return builder.finished()


def staircase_like(matrix: Floats, pattern: Staircase) -> Staircase:
    """Factorise `matrix` with the steps that were found for it in other units."""
    builder = _Builder(np.array(matrix, order="F"), np.ones(len(pattern.steps)))
    builder.stairs.doubtful = pattern.doubtful
    for start, stop in pairwise([0, *pattern.realigned, len(pattern.steps)]):
        builder.take_steps(start + np.flatnonzero(pattern.steps[start:stop]))
        builder.realign(stop)
    return builder.finished()


@dataclass(frozen=True)
class RowSpace:
    """A design as an orthonormal basis times `matrix`, which has as many rows as its rank.

    The columns are taken longest first. A dependent column then has no rounding error along
    shorter ones, which a minimum-norm fit in the user's units would magnify.

    Attributes
    ----------
    matrix, order
        The coordinates of the design's columns, and the order in which it holds them.
    stairs
        The staircase of the columns in that order.
    mixing
        None if the staircase's directions are the basis. If some steps are doubtful, the basis is
        their combinations by these left singular vectors, which are those above the tolerance.
    """

    matrix: Floats
    order: Ints
    stairs: Staircase
    mixing: Floats | None

    @classmethod
    def of(cls, matrix: Floats, design: Design) -> Self:
        """Factorise `matrix`, which is the design's or any with the same Gram matrix."""
        order = np.argsort(-design.squares, kind="stable")
        lengths = design.lengths[order]
        stairs = staircase(matrix[:, order], lengths, design.tolerance, overwrite=True)
        if not stairs.doubtful.any():
            return cls(stairs.matrix, order, stairs, None)
        vectors, values, _ = dense_svd(stairs.matrix / lengths)
        mixing = vectors[:, values > design.tolerance]
        return cls(matmul(mixing.T, stairs.matrix), order, stairs, mixing)

    def coordinates(self, vectors: Floats) -> Floats:
        """The coordinates of vectors along the basis."""
        along = self.stairs.rotate(vectors)[: len(self.stairs.matrix)]
        return along if self.mixing is None else matmul(self.mixing.T, along)

    def vectors(self, coordinates: Floats, rows: int) -> Floats:
        """The vectors of `rows` entries that have these coordinates."""
        along = coordinates if self.mixing is None else matmul(self.mixing, coordinates)
        return self.stairs.unrotate(along, rows)


class _Builder:
    """A staircase in the making. Below its first `rank` rows lie the columns' residuals."""

    def __init__(self, work: Floats, lengths: Floats) -> None:
        rows, columns = work.shape
        rotations = []
        if rows > columns > 0:
            # A plain QR first shrinks a tall matrix to a square one with the same Gram matrix.
            tall = Reflectors.of(work, overwrite=True)
            work, rotations = tall.R, [(0, tall)]
        self.stairs = Staircase(work, np.zeros(columns, bool), np.zeros(columns, bool), rotations)
        self.lengths, self.rank = lengths, 0
        # A triangle with the Gram matrix of the unit-length columns up to the last realignment.
        self.gram_factor, self.n_realigned = np.zeros((0, 0)), 0

    def finished(self) -> Staircase:
        self.stairs.matrix = self.stairs.matrix[: self.rank]
        return self.stairs

    def classify_and_take(self, candidates: Ints, tolerance: float) -> int:
        """Take the next steps among the candidates; return the first column not yet classified."""
        work, scale = self.stairs.matrix, self.lengths[candidates]
        reflectors = Reflectors.of(work[self.rank :, _as_slice(candidates)])
        residuals = reflectors.R
        residuals /= scale
        earlier = solve_upper(self._basis(), work[: self.rank, candidates] / scale)
        n_passed = _count_independent(residuals, earlier, tolerance)
        if n_passed >= min(len(reflectors), _PANEL_WIDTH // 2):
            self.take_steps(candidates[:n_passed], reflectors.first(n_passed))
            return int(candidates[n_passed - 1]) + 1

        # Dependent columns come early among the candidates, so go through a panel one by one.
        kinds = _classify_columns(
            residuals[:_PANEL_WIDTH, :_PANEL_WIDTH], earlier[:, :_PANEL_WIDTH], tolerance
        )
        classified = candidates[: len(kinds)]
        self.stairs.doubtful[classified[kinds == _ColumnKind.DOUBTFUL]] = True
        self.take_steps(classified[kinds >= _ColumnKind.STEP])
        stop = int(classified[-1]) + 1
        # Realigning again needs new directions, or twice as many columns to regress on.
        is_worthwhile = self.rank > len(self.gram_factor) or stop > 2 * self.n_realigned
        if is_worthwhile and _ColumnKind.DRIFTED in kinds:
            self.realign(stop)
        return stop

    def take_steps(self, chosen: Ints, reflectors: Reflectors | None = None) -> None:
        """Rotate the residuals so that the chosen columns become the next steps."""
        if not len(chosen):
            return
        stairs, rank = self.stairs, self.rank
        work, stop, top = stairs.matrix, chosen[-1] + 1, rank + len(chosen)
        reflectors = reflectors or Reflectors.of(work[rank:, chosen], overwrite=True)
        stairs.steps[chosen] = True
        stairs.rotations.append((rank, reflectors))
        work[rank:, stop:] = reflectors.rotate(work[rank:, stop:], overwrite=True)

        others = self.n_realigned + np.flatnonzero(~stairs.steps[self.n_realigned : stop])
        rotated = reflectors.rotate(work[rank:, others], overwrite=True)
        # A dependent column's coordinates along later steps are rounding error: set them to zero.
        rotated[: len(chosen)] *= chosen[:, None] < others
        work[rank:, others] = rotated
        place = _as_slice(chosen)
        work[rank:top, place], work[top:, place] = reflectors.R, 0
        self.rank = top

    def realign(self, stop: int) -> None:
        """Regress the residuals of the first `stop` columns on the columns, and take that out."""
        work, rank, recent = self.stairs.matrix, self.rank, slice(self.n_realigned, stop)
        if rank in (0, len(work)) or stop == work.shape[1] or self.stairs.doubtful.any():
            return
        unit = work[:, recent] / self.lengths[recent]
        known = np.zeros((rank, len(self.gram_factor)))
        known[: len(self.gram_factor)] = self.gram_factor
        # Later steps extend an upper triangular T with T T' equal to this Gram matrix. That is
        # the lower Cholesky factor of the matrix with its rows and columns reversed.
        products = gram(np.hstack([known, unit[:rank]])[::-1].T)
        factor, failed = lapack.dpotrf(products, lower=True, overwrite_a=True)
        if failed:
            return
        drift = lapack.dpotrs(factor, matmul(unit[:rank], unit[rank:].T)[::-1], lower=True)[0][::-1]
        work[rank:, stop:] -= matmul(drift.T, work[:rank, stop:])
        work[rank:, recent] = 0
        self.gram_factor, self.n_realigned = factor[::-1, ::-1], stop
        self.stairs.realigned.append(stop)

    def _basis(self) -> Floats:
        """A triangular stand-in for the earlier columns, from which the rank rule gets ``|c|``.

        A column's coefficients on it are as long as its shortest coefficients on the steps and on
        the columns that the last realignment covered.
        """
        basis, known = np.zeros((self.rank, self.rank), order="F"), len(self.gram_factor)
        later = np.flatnonzero(self.stairs.steps)[known:]
        basis[:known, :known] = self.gram_factor
        basis[:, known:] = self.stairs.matrix[: self.rank, later] / self.lengths[later]
        return basis


def _as_slice(columns: Ints) -> Ints | slice:
    """Rising columns as a slice if they have no gap, which avoids a copy."""
    return slice(columns[0], columns[-1] + 1) if np.ptp(columns) < len(columns) else columns


class _ColumnKind(IntEnum):
    """What the rank rule makes of a column. The kinds from STEP on get a direction."""

    DEPENDENT = 0
    DRIFTED = 1  # dependent, with a residual that calls for a realignment
    STEP = 2
    DOUBTFUL = 3  # dependent, but with a residual too large to drop


def _count_independent(residuals: Floats, earlier: Floats, tolerance: float) -> int:
    """How many leading columns pass the rank rule.

    `residuals` is the triangular factor of their residuals on the earlier columns, and `earlier`
    holds their coefficients on those.
    """
    n_passed = _count_leading(np.abs(np.diagonal(residuals)) > tolerance)
    if not n_passed:
        return 0
    triangle = residuals[:n_passed, :n_passed]
    if not len(earlier) and n_passed == len(residuals):
        one_over_inverse_norm = lapack.dtrcon(triangle)[0] * lapack.dlange("1", triangle)
        if one_over_inverse_norm > 100 * tolerance:  # an estimate will do, this far from the bound
            return n_passed
    # A column of the inverse has the length sqrt(1 + |c|^2) / residual.
    inverse = lapack.dtrtri(triangle)[0]
    with np.errstate(over="ignore", invalid="ignore"):
        on_earlier = matmul(earlier[:, :n_passed], inverse)
        growth = np.hypot(column_norms(inverse), column_norms(on_earlier))
    return _count_leading(growth * tolerance < 1)


def _count_leading(passed: Bools) -> int:
    return len(passed) if passed.all() else int(passed.argmin())


def _classify_columns(residuals: Floats, earlier: Floats, tolerance: float) -> Ints:
    """The kinds of the leading columns, by modified Gram-Schmidt, from the same arguments.

    They end before the first step that follows a drifted column, since the directions must be
    realigned before any more are built on them.
    """
    n_rows, count = residuals.shape
    # Below its residual, each column carries its coefficients through the same eliminations.
    work = np.asfortranarray(np.vstack([residuals, earlier, np.eye(count)]))
    kinds, steps, must_realign = [], 0, False
    for j in range(count):
        column = work[:, j]
        residual = blas.dnrm2(column[:n_rows])
        is_clear = residual > tolerance * blas.dnrm2(column[n_rows:])
        if not is_clear and residual <= MAX_DROPPED_RESIDUAL:
            has_drift = residual > _DRIFT_RESIDUAL
            kinds.append(_ColumnKind.DRIFTED if has_drift else _ColumnKind.DEPENDENT)
            must_realign |= has_drift
            continue
        if must_realign:
            break
        kinds.append(_ColumnKind.STEP if is_clear else _ColumnKind.DOUBTFUL)
        steps += 1
        if steps == n_rows or j + 1 == count:
            break
        later = work[:, j + 1 :]
        overlaps = np.einsum("i,ij->j", column[:n_rows], later[:n_rows])
        blas.dger(-1 / residual**2, column, overlaps, a=later, overwrite_a=True)
    return np.array(kinds)
