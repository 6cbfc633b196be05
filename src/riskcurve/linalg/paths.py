"""Least squares of minimum norm, or ridge, at every number of columns or of rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import column_squares, matmul
from riskcurve.linalg.design import Centering, Design
from riskcurve.linalg.nested import Block, Increments, Truncation, blocks
from riskcurve.linalg.row_factor import RowFactor
from riskcurve.linalg.staircase import Staircase, staircase, staircase_like

# Columns whose lengths are within this factor are taken to share their units.
_EVEN = 1e3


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
    """

    predictions: Floats
    residual: Floats
    rank: Ints
    test_gain: Floats | None = None
    train_gain: Floats | None = None


def over_columns(
    design: Design, y: Floats, X_test: Floats, sizes: Ints, *, alpha: float = 0, gains: bool = False
) -> Iterator[Fits]:
    """Fit the first d columns, for each d of the rising `sizes`.

    The fits end early if the rank is in doubt and the columns have different units: such sizes
    need separate fits.
    """
    stairs = staircase(design.matrix, design.lengths, design.tolerance)
    sizes = _trusted(sizes, stairs, design.lengths, alpha)
    targets, y_mean = design.centering.reduce(y)
    rotated, ranks, rank = stairs.rotate(targets), stairs.ranks, len(stairs.matrix)
    beyond = np.cumsum(np.vstack([np.square(rotated), np.zeros_like(y[:1])])[::-1], axis=0)[::-1]
    left = np.subtract(X_test, design.mean, order="F")
    tests, k, virtual = len(left), y.shape[1], rank if alpha else 0
    if alpha:
        # The weights of the virtual columns are the training residuals.
        stairs, ridge = _with_ridge(stairs, alpha), np.sqrt(alpha) * np.eye(rank)
        left = np.block(
            [[np.zeros((tests, rank)), left], [ridge, np.zeros((rank, len(ranks) - 1))]]
        )
    right = np.hstack([rotated[:rank], np.eye(rank)]) if gains else rotated[:rank]
    cutoff = design.tolerance * design.lengths.max()

    for block, truncation in blocks(stairs, left, sizes + virtual, cutoff):
        if not len(block.sizes):
            continue
        counts, reached = block.sizes - block.first, stairs.ranks[block.sizes]
        product = _product(block, truncation, right, block.W, block.null)
        residual, block_ranks = beyond[reached], ranks[block.sizes - virtual]
        if truncation:
            dropped = matmul(truncation.along_directions[truncation.kept :], rotated[: reached[0]])
            residual, reached = residual + column_squares(dropped), np.array([truncation.kept])
            block_ranks = reached
        test_gain = train_gain = None
        if gains:
            test_gain = product.part(slice(tests), slice(k, None)).squared_norms(counts)
            train_gain = design.shape[0] - reached.astype(float)
            if alpha:
                train_gain += product.part(slice(tests, None), slice(k, None)).squared_norms(counts)
        for part, stack in product.part(columns=slice(k)).at(counts):
            stack[:, :tests] += y_mean
            missed = residual[part] + np.square(stack[:, tests:]).sum(axis=1)
            fits = Fits(stack[:, :tests], missed, block_ranks[part])
            yield _with_gains(fits, test_gain, train_gain, part)


def over_rows(
    X: Floats,
    y: Floats,
    X_test: Floats,
    sizes: Ints,
    *,
    intercept: bool,
    alpha: float = 0,
    gains: bool = False,
) -> Iterator[Fits]:
    """Fit the first n rows, for each n of the rising `sizes`; they end early as `over_columns`.

    `gains` are available without a penalty only.
    """
    rows, targets = (_helmert(X), _helmert(y)) if intercept else (X, y)
    design = Design(rows, X.mean(axis=0) * intercept, Centering(len(X), intercept))
    stairs, order = _row_staircase(design)
    sizes = _trusted(sizes - intercept, stairs, design.lengths, alpha)
    tests = X_test - X[0] if intercept else X_test
    right = stairs.rotate(tests[:, order].T)[: len(stairs.matrix)]
    # The mean of the first n rows is the first row plus this combination of Helmert rows.
    place = np.arange(1.0, len(rows) + 1)
    left = np.vstack([targets.T, intercept / np.sqrt(place * (place + 1))])
    cutoff = design.tolerance * design.lengths.max()
    ranks, carried = stairs.ranks, np.zeros((2, y.shape[1]))
    virtual = len(right) if alpha else 0
    if alpha:
        # The virtual rows' residuals are no training error: predict them, to take them out.
        stairs = _with_ridge(stairs, alpha)
        left = np.hstack([np.zeros((len(left), virtual)), left])
        right = np.hstack([right, np.sqrt(alpha) * np.eye(virtual)])

    for block, truncation in blocks(stairs, left, sizes + virtual, cutoff):
        running = carried + _residual_products(block.null)
        carried = running[-1]
        if not len(block.sizes):
            continue
        counts, reached = block.sizes - block.first, ranks[block.sizes - virtual]
        sums = running[np.append(0, np.cumsum(~block.steps))[counts]]
        if truncation:
            sums += _residual_products(matmul(block.W, truncation.along_V[:, truncation.kept :]))[
                -1
            ]
            reached = np.array([truncation.kept])
        test_gain = train_gain = None
        if gains:
            # Unit noise stays so in any orthonormal basis of the rows.
            W, null = np.hsplit(np.eye(len(block.R) + block.null.shape[1]), [len(block.R)])
            test_gain = _product(block, truncation, right, W, null).squared_norms(counts)
            train_gain = (block.sizes - reached).astype(float)
        product = _product(block, truncation, right, block.W[:-1], block.null[:-1])
        for part, stack in product.transposed().at(counts):
            predictions, penalties = stack[:, : len(X_test)], np.square(stack[:, len(X_test) :])
            if intercept:
                predictions += (y[0] + sums[part, 1])[:, None]
            fits = Fits(predictions, np.maximum(sums[part, 0] - penalties.sum(1), 0), reached[part])
            yield _with_gains(fits, test_gain, train_gain, part)


def shorten_test(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    """At most d + k + 1 rows on which each affine predictor has the same mean squared error."""
    rows = RowFactor.of(X, y).stand_ins()
    return rows[:, : X.shape[1]], rows[:, X.shape[1] :]


def _product(
    block: Block, truncation: Truncation | None, right: Floats, W: Floats, null: Floats
) -> Increments:
    return truncation.product(right, W) if truncation else block.product(right, W, null)


def _with_gains(fits: Fits, test: Floats | None, train: Floats | None, part: slice) -> Fits:
    if test is None or train is None:
        return fits
    return replace(fits, test_gain=test[part], train_gain=train[part])


def _is_even(lengths: Floats) -> bool:
    return bool(lengths.max() <= _EVEN * lengths.min())


def _trusted(sizes: Ints, stairs: Staircase, lengths: Floats, alpha: float) -> Ints:
    """The sizes at which singular values in the user's units can settle any doubt on the rank."""
    if (_is_even(lengths) and not alpha) or not stairs.doubtful.any():
        return sizes
    return sizes[sizes <= stairs.doubtful.argmax()]


def _with_ridge(stairs: Staircase, alpha: float) -> Staircase:
    """Ridge is the minimum-norm fit with sqrt(alpha) times the identity as its first columns."""
    rank, columns = stairs.matrix.shape
    steps = np.arange(rank + columns) < rank
    return Staircase(
        np.hstack([np.sqrt(alpha) * np.eye(rank), stairs.matrix]), steps, steps & False
    )


def _helmert(values: Floats) -> Floats:
    """Rows of which the first n - 1 are orthonormal contrasts of the first n, for every n."""
    place = np.arange(1.0, len(values))[:, None]
    contrasts = values[1:] - values[0]
    means = np.cumsum(contrasts[:-1], axis=0)
    means /= place[1:]
    contrasts[1:] -= means
    contrasts *= np.sqrt(place / (place + 1))
    return contrasts


def _row_staircase(design: Design) -> tuple[Staircase, Ints | slice]:
    """The staircase of the rows, and the order in which it holds the columns."""
    rows, lengths, tolerance = design.matrix, design.lengths, design.tolerance
    if _is_even(lengths):
        return staircase(rows.T, np.full(len(rows), lengths.max()), tolerance), slice(None)
    pattern = staircase((rows / lengths).T, np.ones(len(rows)), tolerance)
    # Reflections keep the digits of small columns only if the large ones come first.
    order = np.argsort(-design.squares, kind="stable")
    varies = design.squares[order] > np.square(tolerance * lengths[order])
    return staircase_like((rows[:, order] * varies).T, pattern), order


def _residual_products(null: Floats) -> Floats:
    """Running sums over null vectors, from none to all, of two products for each target.

    They are the squared residual and the intercept's share, which pairs it with the last row.
    """
    sums = np.zeros((null.shape[1] + 1, 2, len(null) - 1))
    sums[1:, 0], sums[1:, 1] = np.square(null[:-1]).T, (null[:-1] * null[-1]).T
    return np.cumsum(sums, axis=0)
