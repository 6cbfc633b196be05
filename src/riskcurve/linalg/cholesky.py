"""A design's rank, ridge and least squares, from the Cholesky factor of its Gram matrix.

The factor takes a tenth of the time of the matrix's eigenvectors. Each function gives up, and
returns None, where the answer is not clear; the caller then decomposes the design.

The normal equations are ``X' X b = X' y`` for a tall X, or ``X X' a = y`` and ``b = X' a`` for a
wide one. The Gram matrix has the square of X's condition number. Iterative refinement wins those
digits back, by solving again for the residual, which is computed from X itself.

If the plain factorisation fails, Cholesky with complete pivoting reveals the rank [1]_.

References
----------
.. [1] N. Higham (2002). Accuracy and Stability of Numerical Algorithms, 2nd edition, section 10.3.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from riskcurve._types import Floats
from riskcurve.linalg.blas import column_norms, gram, matmul, solve_upper
from riskcurve.linalg.design import Design

# Each round of refinement multiplies the error by about eps over the Gram matrix's reciprocal
# condition number. Below this, divided by the matrix's order, the rank is not clearly full.
_MIN_RCOND = 1e-11
# With dependent columns it must be above this, or rounding errors would leak into the null space.
_MIN_RCOND_IF_DEFICIENT = 1e-8
# Above this, the first solve already has about eleven digits.
_RCOND_WITHOUT_REFINEMENT = 1e-5
# Refinement has converged when a round changes the coefficients by less than this share.
_REFINEMENT_TOLERANCE = 1e-8
# If it has not converged after this many solves, the route is given up.
_MAX_SOLVES = 4
# Pivoting ends at a squared residual that is this share of a column's squared length.
_LEAST_PIVOT = 1e-11


@dataclass(frozen=True)
class _Factor:
    """The lower factor L of a Gram matrix whose rows and columns were divided by `scale`.

    `rcond` is about its least eigenvalue over its trace, and 0 if the factorisation failed.
    """

    L: Floats
    scale: Floats
    rcond: float

    @classmethod
    def of(cls, products: Floats, design: Design, alpha: float = 0) -> Self:
        scale = _scale(design)
        matrix = _rescaled(products, scale)
        np.einsum("ii->i", matrix)[:] += alpha / scale**2
        trace = max(np.trace(matrix), 1.0)
        L, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True, clean=False)
        return cls(L, scale, 0.0 if failed else lapack.dpocon(L, trace, uplo="L")[0])

    @property
    def has_full_rank(self) -> bool:
        return self.rcond >= _MIN_RCOND / len(self.L)

    def solve(self, b: Floats) -> Floats:
        scale = self.scale[:, None]
        return lapack.dpotrs(self.L, b / scale, lower=True)[0] / scale


def least_squares(design: Design, targets: Floats) -> Floats | None:
    """The shortest coefficients that best fit the reduced targets, if the rank is clearly full."""
    factor = _Factor.of(design.gram, design)
    return _refined(factor, design, targets, 0) if factor.has_full_rank else None


def ridge(design: Design, targets: Floats, alpha: float) -> tuple[Floats, int] | None:
    """Ridge's coefficients for the reduced targets, and the design's rank, if that is clear."""
    if (rank := clear_rank(design)) is None:
        return None
    factor = _Factor.of(design.gram, design, alpha)
    if rank < min(design.shape) and factor.rcond < _MIN_RCOND_IF_DEFICIENT:
        return None
    coefficients = _refined(factor, design, targets, alpha)
    return None if coefficients is None else (coefficients, rank)


def clear_rank(design: Design) -> int | None:
    """The rank, if it is positive and any dependence is plain, as that of one-hot columns is."""
    if not min(design.shape):
        return None
    if _Factor.of(design.gram, design).has_full_rank:
        return min(design.shape)
    return _deficient_rank(design)


def _deficient_rank(design: Design) -> int | None:
    """The number of pivots, if they are well conditioned and the rank rule drops all the rest."""
    scale = _scale(design)
    L, pivots, rank, _ = lapack.dpstrf(
        _rescaled(design.gram, scale), tol=_LEAST_PIVOT, lower=True, overwrite_a=True
    )
    if not 0 < rank < len(L):
        return None
    R, order = L.T[:rank], pivots - 1  # LAPACK counts from 1
    corner, kept = np.asfortranarray(R[:, :rank]), order[:rank]
    if lapack.dpocon(corner, 1.0)[0] < _MIN_RCOND_IF_DEFICIENT:
        return None
    # Two random combinations of the supposed null vectors must pass the rank rule. They are first
    # refined against the design, since the Gram matrix has lost the digits that matter.
    mixtures = np.random.default_rng(0).standard_normal((len(order) - rank, 2))
    probes = np.empty((len(order), 2))
    probes[order] = np.vstack([-solve_upper(corner, matmul(R[:, rank:], mixtures)), mixtures])
    misfit = design.gram_times(probes / scale[:, None]) / scale[:, None]
    probes[kept] -= lapack.dpotrs(corner, misfit[kept])[0]
    return int(rank) if design.annihilates(probes / scale[:, None]) else None


def sample_has_full_rank(design: Design) -> bool:
    """Whether a small part of a long design has full rank, which spares its Gram matrix."""
    short, long = sorted(design.shape)
    if not 0 < short < long / 6:
        return False
    tall, n_sampled = design.matrix.T if design.is_wide else design.matrix, short * 3 // 2 + 1
    return _Factor.of(gram(tall[:: long // n_sampled]), design).has_full_rank


def _scale(design: Design) -> Floats:
    """Each column's length or, for the Gram matrix of the rows, the greatest of them."""
    return np.full(design.shape[0], design.lengths.max()) if design.is_wide else design.lengths


def _rescaled(products: Floats, scale: Floats) -> Floats:
    matrix = products * (1 / scale)
    matrix *= 1 / scale[:, None]
    return matrix


def _refined(factor: _Factor, design: Design, targets: Floats, alpha: float) -> Floats | None:
    """Solve the normal equations with iterative refinement; None if that does not converge."""
    # The unknowns are the coefficients or, for a wide design, the weights of its rows.
    unknowns, coefficients = (
        np.zeros((size, targets.shape[1])) for size in (len(factor.L), design.shape[1])
    )
    residual, lengths = targets, design.lengths[:, None]
    for _ in range(_MAX_SOLVES):
        right_side = residual if design.is_wide else design.transposed_times(residual)
        change = factor.solve(right_side - alpha * unknowns)
        unknowns += change
        change = design.transposed_times(change) if design.is_wide else change
        coefficients += change
        if factor.rcond > _RCOND_WITHOUT_REFINEMENT or np.all(
            column_norms(change * lengths)
            <= _REFINEMENT_TOLERANCE * column_norms(coefficients * lengths)
        ):
            return coefficients
        residual = targets - design.times(coefficients)
    return None
