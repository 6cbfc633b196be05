"""Least squares of minimum norm, or ridge, at every number of columns or of rows.

Each case is reduced to the product ``left[:, :j] @ pinv(B[:, :j]) @ right`` of `nested`.

**Columns.** With the staircase ``X = Q B``, the fit on the first d columns predicts
``X_test[:, :d] pinv(B[:, :d]) Q' y``.

**Rows.** With the staircase ``X' = Q B``, the fit on the first n rows predicts the transpose of
``y[:n]' pinv(B[:, :n]) Q' X_test'``. Its training residuals are the part of y in the null space of
``B[:, :n]``. An intercept would centre the rows differently at each n, so they are replaced by
their Helmert contrasts, of which the first n - 1 have the centred Gram matrix of the first n rows.

**Ridge.** Put ``sqrt(alpha) I`` in front of B, as *virtual* columns. Along columns, the shortest
solution of ``sqrt(alpha) r + X b = y`` has the ridge coefficients as b, and ``sqrt(alpha) r`` as
its training residuals. Along rows, this is the usual augmentation of X by rows with zero targets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import accumulate, column_squares
from riskcurve.linalg.design import Centering, Design, chunks
from riskcurve.linalg.nested import nested_products
from riskcurve.linalg.row_factor import RowFactor
from riskcurve.linalg.segments import LazyMatrix
from riskcurve.linalg.staircase import Staircase, staircase, staircase_like

# Columns whose lengths are within this factor are taken to share their units. One cutoff on the
# singular values can then stand in for the rank rule, which rescales each column.
_MAX_LENGTH_RATIO = 1e4


@dataclass(frozen=True)
class Fits:
    """Several fits; each field has a first axis over them.

    Attributes
    ----------
    predictions
        For each test row and target.
    residual
        The sum of squared training residuals of each target.
    rank
        The rank of the design.
    test_gain, train_gain
        What unit noise in the targets adds to the summed squared errors; None unless asked for.
    norm
        The sum of the squared coefficients of all targets; None unless asked for.
    """

    predictions: Floats
    residual: Floats
    rank: Ints
    test_gain: Floats | None = None
    train_gain: Floats | None = None
    norm: Floats | None = None


def over_columns(
    X: Floats,
    y: Floats,
    X_test: Floats,
    sizes: Ints,
    *,
    intercept: bool,
    weights: Floats | None = None,
    alpha: float = 0,
    gains: bool = False,
    norms: bool = False,
) -> Iterator[Fits]:
    """Fit the first d columns, for each d of the rising `sizes`.

    The fits end early if the rank is in doubt and the columns have different units: such sizes
    need separate fits. `norms` are available without a penalty only.
    """
    centering = Centering(len(X), intercept, weights)
    design = Design(*centering.reduce(X, order="F"), centering)
    stairs = staircase(design.matrix, design.lengths, design.tolerance, overwrite=intercept)
    sizes = _sizes_with_known_rank(sizes, stairs, design.lengths, alpha)
    targets, y_mean = centering.reduce(y)
    rotated, ranks, rank = stairs.rotate(targets), stairs.ranks, len(stairs.matrix)
    # Row r is the residual sum of squares of a fit on the first r directions.
    squares = np.vstack([np.square(rotated), np.zeros_like(y[:1])])
    tail_squares = np.cumsum(squares[::-1], axis=0)[::-1]
    n_virtual = rank if alpha else 0
    left: LazyMatrix = partial(_centred, X_test, design.mean)
    if alpha:
        stairs, left = _with_ridge(stairs, alpha), partial(_with_residual_rows, left, alpha, rank)
    fitted, tested = slice(n_virtual), slice(n_virtual, None)
    cutoff = design.tolerance * design.lengths.max()

    sizes = sizes + n_virtual
    for segment in nested_products(stairs, left, rotated[:rank], sizes, cutoff, rough=gains):
        if not len(segment.sizes):
            continue
        residual = tail_squares[segment.ranks]
        if segment.dropped:
            residual = tail_squares[ranks[segment.sizes]] + column_squares(segment.dropped[1])
        design_ranks = ranks[segment.sizes - n_virtual] if alpha else segment.ranks
        extras = {"norm": segment.right_norms()} if norms else {}
        if gains:
            train_gain = (
                centering.n_reduced - segment.ranks + (segment.left_norms(fitted) if alpha else 0.0)
            )
            extras |= {
                "test_gain": segment.left_norms(tested),
                "train_gain": train_gain.astype(float),
            }
        for part, stack in segment.product.stacks():
            rss = residual[part] + (np.square(stack[:, fitted]).sum(1) if alpha else 0)
            if intercept:
                stack += y_mean
            yield Fits(stack[:, tested], rss, design_ranks[part], **_part_of(extras, part))


def over_rows(
    X: Floats,
    y: Floats,
    X_test: Floats,
    sizes: Ints,
    *,
    intercept: bool,
    weights: Floats | None = None,
    alpha: float = 0,
    gains: bool = False,
    norms: bool = False,
) -> Iterator[Fits]:
    """Fit the first n rows, for each n of the rising `sizes`; they end early as `over_columns`.

    `gains` are available without a penalty only.
    """
    centering = Centering(len(X), intercept, weights)
    if intercept:
        rows, targets = helmert(X, centering), helmert(y, centering)
        mean = np.average(X, axis=0, weights=weights)
    else:
        (rows, mean), targets = centering.reduce(X), centering.reduce(y)[0]
    design = Design(rows, mean, centering)
    stairs, order = _row_staircase(design)
    sizes = _sizes_with_known_rank(sizes - intercept, stairs, design.lengths, alpha)
    tests = X_test - X[0] if intercept else X_test
    right = stairs.rotate(tests[:, order].T)[: len(stairs.matrix)]
    # The mean of the first n rows is the first row plus this combination of Helmert rows.
    totals = np.cumsum(np.square(centering.roots))
    shares = centering.roots[1:] / np.sqrt(totals[:-1] * totals[1:])
    left = np.vstack([targets.T, shares if intercept else np.zeros(len(rows))])
    cutoff = design.tolerance * design.lengths.max()
    ranks, carried = stairs.ranks, np.zeros((2, y.shape[1]))
    n_virtual = len(right) if alpha else 0
    if alpha:
        # The residuals of the virtual rows are the penalty, not training error. Append those rows
        # to the test rows, so that their squared predictions can be subtracted.
        stairs = _with_ridge(stairs, alpha)
        left = np.hstack([np.zeros((len(left), n_virtual)), left])
        right = np.hstack([right, np.sqrt(alpha) * np.eye(n_virtual)])

    segments = nested_products(
        stairs, lambda run: left[:, run], right, sizes + n_virtual, cutoff, rough=gains
    )
    for segment in segments:
        running = carried + _residual_products(segment.null)
        carried = running[-1]
        if not len(segment.sizes):
            continue
        sums = running[segment.nullities]
        if segment.dropped:
            sums += _residual_products(segment.dropped[0])[-1]
        design_ranks = ranks[segment.sizes - n_virtual] if alpha else segment.ranks
        extras = {"norm": segment.left_norms(slice(-1))} if norms else {}
        if gains:
            extras |= {
                "test_gain": segment.right_norms(),
                "train_gain": 1.0 * (segment.sizes - design_ranks),
            }
        for part, stack in segment.product.rows(slice(-1)).transposed().stacks():
            predictions, penalties = stack[:, : len(X_test)], np.square(stack[:, len(X_test) :])
            if intercept:
                predictions += (y[0] + sums[part, 1])[:, None]
            residual = np.maximum(sums[part, 0] - penalties.sum(1), 0)
            yield Fits(predictions, residual, design_ranks[part], **_part_of(extras, part))


def compress_rows(X: Floats, y: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """At most d + k + 1 unweighted rows on which each affine predictor has the same error."""
    rows = RowFactor.of(X, y, weights).equivalent_rows()
    return rows[:, : X.shape[1]], rows[:, X.shape[1] :]


def _part_of(extras: dict[str, Floats], part: slice) -> dict[str, Floats]:
    return {name: values[part] for name, values in extras.items()}


def _have_like_units(lengths: Floats) -> bool:
    return bool(lengths.max() <= _MAX_LENGTH_RATIO * lengths.min())


def _sizes_with_known_rank(sizes: Ints, stairs: Staircase, lengths: Floats, alpha: float) -> Ints:
    """The sizes at which singular values in the user's units can settle any doubt on the rank."""
    if (_have_like_units(lengths) and not alpha) or not stairs.doubtful.any():
        return sizes
    return sizes[sizes <= stairs.doubtful.argmax()]


def _with_ridge(stairs: Staircase, alpha: float) -> Staircase:
    """Ridge is the minimum-norm fit with sqrt(alpha) times the identity as its first columns."""
    rank, columns = stairs.matrix.shape
    steps = np.arange(rank + columns) < rank
    return Staircase(
        np.hstack([np.sqrt(alpha) * np.eye(rank), stairs.matrix]), steps, steps & False
    )


def _centred(X: Floats, mean: Floats, run: slice) -> Floats:
    return np.subtract(X[:, run], mean[run], order="F")


def _with_residual_rows(left: LazyMatrix, alpha: float, n_virtual: int, run: slice) -> Floats:
    """Columns of `left` for ridge, under extra rows that predict the training residuals."""
    first, stop = run.start or 0, run.stop
    count = max(min(stop, n_virtual) - first, 0)
    real = left(slice(max(first - n_virtual, 0), max(stop - n_virtual, 0)))
    return linalg.block_diag(np.sqrt(alpha) * np.eye(n_virtual, count, -first), real)


def helmert(values: Floats, centering: Centering) -> Floats:
    """Rows of which the first n - 1 are orthonormal contrasts of the first n, for every n.

    These are Helmert's contrasts, with weights. Each is a row less the weighted mean of the rows
    up to it, scaled so that the contrast has unit length.
    """
    contrasts, total = np.empty((len(values) - 1, values.shape[1])), np.zeros(values.shape[1])
    weights = np.square(centering.roots)[:, None]
    totals = np.cumsum(weights, axis=0)
    scales = np.sqrt(weights[1:] * (totals[1:] / totals[:-1]))
    for rows in chunks(*contrasts.shape, cells=2**15):
        block = contrasts[rows]
        np.subtract(values[1:][rows], values[0], out=block)
        sums = block * weights[1:][rows]
        accumulate(sums, total)
        total = sums[-1].copy()
        sums /= totals[1:][rows]
        block -= sums
        block *= scales[rows]
    return contrasts


def _row_staircase(design: Design) -> tuple[Staircase, Ints | slice]:
    """The staircase of the rows, and the order in which it holds the columns."""
    rows, lengths, tolerance = design.matrix, design.lengths, design.tolerance
    order: Ints | slice = slice(None)
    varies = design.squares > np.square(tolerance * lengths)
    if not varies.all():
        order = np.flatnonzero(varies)
    if _have_like_units(lengths):
        size, is_copy = np.full(len(rows), lengths.max()), design.centering.intercept
        return staircase(rows[:, order].T, size, tolerance, overwrite=is_copy), order
    # Find the steps with columns of unit length, and then factorise in the user's units.
    pattern = staircase((rows[:, order] / lengths[order]).T, np.ones(len(rows)), tolerance)
    # Reflections keep the digits of small columns only if the large ones come first.
    order = np.flatnonzero(varies)[np.argsort(-design.squares[varies], kind="stable")]
    return staircase_like(rows[:, order].T, pattern), order


def _residual_products(null: Floats) -> Floats:
    """Running sums over null vectors, from none to all, of two products for each target.

    `null` has a row for each target, and a last row for the combination of Helmert rows that gives
    their mean. A target's squares sum to its residual sum of squares. Its products with the last
    row sum to the mean residual that the intercept takes up.
    """
    sums = np.zeros((null.shape[1] + 1, 2, len(null) - 1))
    sums[1:, 0], sums[1:, 1] = np.square(null[:-1]).T, (null[:-1] * null[-1]).T
    return np.cumsum(sums, axis=0)
