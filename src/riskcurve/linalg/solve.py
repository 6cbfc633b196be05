"""One minimum-norm least-squares fit."""

import numpy as np
from scipy.linalg import lapack

from riskcurve._types import Floats
from riskcurve.linalg.blas import Reflectors, column_norms, leading_bits, matmul, solve_upper
from riskcurve.linalg.design import Design
from riskcurve.linalg.row_space import RowSpace
from riskcurve.linalg.svd import from_gram

# Each round of refinement multiplies the error by about eps over the reciprocal condition.
_LEAST_RECIPROCAL_CONDITION = 1e-11
_NEEDS_NO_REFINING = 1e-5
# Below this many cells the most accurate route is quick enough.
_TINY = 2000
_SETTLED = 1e-8
_WORTH_POLISHING = 0.2


def min_norm(design: Design, targets: Floats) -> tuple[Floats, int]:
    """The shortest coefficients that best fit the reduced targets, and the design's rank."""
    short, long = sorted(design.shape)
    if short * long > _TINY and (solution := by_cholesky(design, targets)) is not None:
        return solution, short
    if short * long > _TINY and long > 2 * short and (svd := from_gram(design)) is not None:
        solution = svd.combine(svd.project(targets) / svd.s[:, None])
        if svd.s[-1] < 1e-2 * svd.s[0]:
            solution += svd.combine(svd.project(targets - design.times(solution)) / svd.s[:, None])
        return solution, len(svd.s)
    space = RowSpace.of(design.matrix, design)
    rank, width = space.matrix.shape
    along = space.coordinates(targets)
    coefficients = np.zeros((width, targets.shape[1]))
    if rank == width and space.mixing is None:
        R, order = space.matrix, space.order
        coefficients[order] = solve_upper(R, along)
        if np.any(np.abs(np.diagonal(R)) < _WORTH_POLISHING * design.lengths[order]):
            slope = _exact_slope(design, targets - design.times(coefficients))[order]
            coefficients[order] += solve_upper(R, solve_upper(R, slope, transposed=True))
    elif rank:
        # With the steps first, no reflection swaps a long column with a short one.
        places = np.argsort(~space.stairs.steps & (space.mixing is None), kind="stable")
        reflectors = Reflectors.of(space.matrix[:, places].T, overwrite=True)
        shortest = solve_upper(reflectors.R, along, transposed=True)
        coefficients[space.order[places]] = reflectors.unrotate(shortest)
    return coefficients, rank


def has_full_rank(design: Design) -> bool:
    """Whether the rank is clearly full, which is quicker to see than a decomposition."""
    return _full_rank_cholesky(design) is not None


def _full_rank_cholesky(design: Design) -> tuple[Floats, Floats, float] | None:
    """The factor of the rescaled Gram matrix, the scales, and its reciprocal condition number."""
    if not min(design.shape):
        return None
    products, lengths = design.gram, design.lengths
    scale = np.full(len(products), lengths.max()) if design.is_wide else lengths
    gram = products / scale
    gram /= scale[:, None]
    trace = max(np.trace(gram), 1.0)
    factor, failed = lapack.dpotrf(gram, lower=True, overwrite_a=True, clean=False)
    reciprocal = 0 if failed else lapack.dpocon(factor, trace, uplo="L")[0]
    return (
        (factor, scale, reciprocal)
        if reciprocal >= _LEAST_RECIPROCAL_CONDITION / len(gram)
        else None
    )


def by_cholesky(design: Design, targets: Floats, alpha: float = 0) -> Floats | None:
    """Ridge or least squares on the reduced targets; None unless the rank is clearly full."""
    if (found := _full_rank_cholesky(design)) is None:
        return None
    factor, scale, reciprocal = found
    lengths = design.lengths
    if alpha:
        penalised = design.gram / scale / scale[:, None]
        np.einsum("ii->i", penalised)[:] += alpha / scale**2
        factor = lapack.dpotrf(penalised, lower=True, overwrite_a=True, clean=False)[0]

    # The unknowns are the coefficients or, for a wide design, the weights of its rows.
    unknowns, coefficients = (
        np.zeros((size, targets.shape[1])) for size in (len(scale), len(lengths))
    )
    residual = targets
    for _ in range(4):
        missed = residual if design.is_wide else design.transposed_times(residual)
        change = lapack.dpotrs(factor, (missed - alpha * unknowns) / scale[:, None], lower=True)[0]
        change /= scale[:, None]
        unknowns += change
        change = design.transposed_times(change) if design.is_wide else change
        coefficients += change
        moved, reached = (column_norms(b * lengths[:, None]) for b in (change, coefficients))
        if reciprocal > _NEEDS_NO_REFINING or np.all(moved <= _SETTLED * reached):
            return coefficients
        residual = targets - design.times(coefficients)
    return None


def _exact_slope(design: Design, reduced: Floats) -> Floats:
    """X' times the weighted residuals, from X as it was given and with about six extra digits.

    Rounding in this one product is what the square of the condition number multiplies.
    """
    centering = design.centering
    residuals = centering.expand(reduced) * centering.roots[:, None]
    X = np.column_stack([np.ones(centering.count), design.X])
    bits = (52 - centering.count.bit_length()) // 2
    X_head, head = leading_bits(X, bits), leading_bits(residuals, bits)
    # The product of the heads has no rounding error, and the other two are small.
    sums = matmul(X_head.T, head) + (matmul((X - X_head).T, head) + matmul(X.T, residuals - head))
    return sums[1:] - design.mean[:, None] * sums[0]
