"""One least-squares fit of minimum norm, ``pinv(X) y``, by the fastest route that is accurate.

1. If the rank is clearly full, a Cholesky factorisation solves the normal equations (see
   `cholesky`).
2. If X is far from square and its rank is clear, the SVD comes from the Gram matrix (see `svd`).
3. Otherwise the staircase QR gives ``X = Q B``, with B of full row rank. A square B is solved by
   back substitution. A wide one takes a second QR, ``B' = Z R``, which makes a complete orthogonal
   decomposition, and the shortest solution is ``Z R'^-1 Q' y``.
"""

import numpy as np

from riskcurve._types import Floats
from riskcurve.linalg import cholesky
from riskcurve.linalg.blas import Reflectors, leading_bits, matmul, solve_upper
from riskcurve.linalg.design import Design
from riskcurve.linalg.staircase import RowSpace
from riskcurve.linalg.svd import Svd, from_gram

# Up to this many cells the QR route, which is the most accurate, is quick enough.
_MAX_CELLS_FOR_QR = 2000
# A solution from the Gram matrix's SVD is refined once if s_min / s_max is below this.
_SVD_REFINEMENT_RATIO = 1e-2
# A QR solution is refined once if a column's residual is below this share of its length.
_QR_REFINEMENT_RATIO = 0.2


def min_norm(design: Design, targets: Floats) -> tuple[Floats, int]:
    """The shortest coefficients that best fit the reduced targets, and the design's rank."""
    short, long = sorted(design.shape)
    if short * long > _MAX_CELLS_FOR_QR:
        if (solution := cholesky.least_squares(design, targets)) is not None:
            return solution, short
        if long > 2 * short and (svd := from_gram(design)) is not None:
            return _by_svd(svd, targets), len(svd.s)
    return _by_qr(design, targets)


def _by_svd(svd: Svd, targets: Floats) -> Floats:
    s = svd.s[:, None]
    solution = svd.combine(svd.project(targets) / s)
    if svd.s[-1] < _SVD_REFINEMENT_RATIO * svd.s[0]:
        solution += svd.combine(svd.project(targets - svd.design.times(solution)) / s)
    return solution


def _by_qr(design: Design, targets: Floats) -> tuple[Floats, int]:
    space = RowSpace.of(design.matrix, design)
    rank, width = space.matrix.shape
    coordinates = space.coordinates(targets)
    coefficients = np.zeros((width, targets.shape[1]))
    if rank == width and space.mixing is None:
        R, order = space.matrix, space.order
        coefficients[order] = solve_upper(R, coordinates)
        if np.any(np.abs(np.diagonal(R)) < _QR_REFINEMENT_RATIO * design.lengths[order]):
            # One round of refinement on the seminormal equations, R' R change = X' residuals.
            gradient = _accurate_gradient(design, targets - design.times(coefficients))[order]
            coefficients[order] += solve_upper(R, solve_upper(R, gradient, transposed=True))
    elif rank:
        # Put the steps first. No reflection then swaps a long column with a short one, which would
        # lose the short one's digits.
        places = np.argsort(~space.stairs.steps & (space.mixing is None), kind="stable")
        reflectors = Reflectors.of(space.matrix[:, places].T, overwrite=True)
        shortest = solve_upper(reflectors.R, coordinates, transposed=True)
        coefficients[space.order[places]] = reflectors.unrotate(shortest)
    return coefficients, rank


def _accurate_gradient(design: Design, reduced: Floats) -> Floats:
    """X' times the weighted residuals, from X as it was given and with about six extra digits.

    The rounding error of this product reaches the coefficients multiplied by the square of the
    condition number, so it alone needs the extra precision. `leading_bits` explains the splitting.
    """
    centering = design.centering
    residuals = centering.expand(reduced) * centering.roots[:, None]
    X = np.column_stack([np.ones(centering.count), design.X])
    bits = (52 - centering.count.bit_length()) // 2
    X_head, head = leading_bits(X, bits), leading_bits(residuals, bits)
    # The product of the heads has no rounding error, and the other two are small.
    sums = matmul(X_head.T, head) + (matmul((X - X_head).T, head) + matmul(X.T, residuals - head))
    return sums[1:] - design.mean[:, None] * sums[0]
