"""Ridge and its leave-one-out error on the first n rows of a tall table, for many n.

On a small table, `svd` and `leave_one_out` spend most of their time in the checks that an awkward
design needs. Here one test a size rules all those out, and the Gram matrix grows by the new rows
alone. That is three times as fast. A size that fails the test is left to the general route.

With ``X = U diag(s) V'``, ridge leaves unfitted the share ``f = alpha / (s^2 + alpha)`` of each
mode. Let e be the residuals of least squares, and h its leverages. The leave-one-out residual of
row i is ridge's residual over one less its leverage (see `leave_one_out`)::

    (e + U diag(f) U' y)_i / (1 - h_i + sum_k U_ik^2 f_k)
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import column_squares, eigh, matmul
from riskcurve.linalg.design import Design
from riskcurve.linalg.leave_one_out import CANCELLATION_LIMIT
from riskcurve.linalg.paths import helmert
from riskcurve.linalg.svd import NULL_EIGENVALUE, WEAK_EIGENVALUE, least_clear_value, thin_svd

# A size needs so many more rows than columns.
_FEWEST_SPARE_ROWS = 10
# Residuals below this share of the targets' sum of squares have lost too many digits.
_LEAST_RESIDUAL = 1e-8


@dataclass(frozen=True, eq=False)
class RegularFit:
    """A design with no weak mode and no row of high leverage, and its targets.

    Attributes
    ----------
    eigenvalues, V
        The squared singular values, largest first, and their right vectors.
    along, outside
        ``U' y``, and each target's sum of squares outside the modes.
    squares
        The squared length of each centred column.
    x_mean, y_mean
        Zero without an intercept.
    scores
        U, and beside it the residuals of least squares.
    squared_scores
        The squares of U, and beside them one less each row's leverage in least squares.
    """

    eigenvalues: Floats
    V: Floats
    along: Floats
    outside: Floats
    squares: Floats
    x_mean: Floats
    y_mean: Floats
    scores: Floats
    squared_scores: Floats

    @property
    def residuals(self) -> Floats:
        """Those of least squares, by row and target."""
        return self.scores[:, len(self.eigenvalues) :]

    def gains_at(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The share of each mode that is fitted, and the rest, for a column of penalties."""
        total = self.eigenvalues + alphas
        return self.eigenvalues / total, alphas / total

    def held_out_errors(self, alphas: Floats) -> Floats:
        """The mean squared leave-one-out residual at each penalty."""
        (rank, n_targets), n_rows = self.along.shape, len(self.scores)
        unfitted = np.ones((rank + 1, len(alphas)), order="F")
        unfitted[:rank] = alphas / (self.eigenvalues[:, None] + alphas)
        complements = matmul(self.squared_scores, unfitted)
        total = np.zeros(len(alphas))
        for target in range(n_targets):
            weights = np.zeros((rank + n_targets, len(alphas)), order="F")
            weights[:rank] = unfitted[:rank] * self.along[:, target, None]
            weights[rank + target] = 1
            held_out = matmul(self.scores, weights)
            held_out /= complements
            total += np.vecdot(held_out.T, held_out.T)
        return total / (n_rows * n_targets)

    def solution(self, alpha: float) -> tuple[Floats, Floats, Floats]:
        """The slopes and the intercepts at one penalty, and the summed squared residuals."""
        total = self.eigenvalues + alpha
        slopes = matmul(self.V, self.along * (np.sqrt(self.eigenvalues) / total)[:, None])
        unfitted = column_squares(self.along * (alpha / total)[:, None])
        return slopes, self.y_mean - self.x_mean @ slopes, self.outside + unfitted


def regular_fits(
    X: Floats, y: Floats, sizes: Ints, *, intercept: bool
) -> Iterator[RegularFit | None]:
    """The fit to the first n rows for each n of the rising `sizes`, or None if it is irregular."""
    design = Design.of(X, intercept)
    # No part of the table has a higher rank than the whole, so the modes beyond that are null.
    rank, d = len(thin_svd(design).s), X.shape[1]
    least_eigenvalue = least_clear_value(design) ** 2
    table = np.hstack([X, y])
    origin = table[0] * intercept
    contrasts = helmert(table, design.centering) if intercept else table
    shifted = np.hstack([table - origin, np.ones((len(X), 1))])
    sums = np.cumsum(shifted[:, :-1], axis=0) * intercept
    products, done = np.zeros((table.shape[1],) * 2), 0
    for n in sizes.tolist():
        # The first n - 1 contrasts have the centred Gram matrix of the first n rows.
        new, done = contrasts[done : n - intercept], n - intercept
        products = products + matmul(new.T, new)
        is_tall = rank > 0 and n >= d + _FEWEST_SPARE_ROWS
        modes = _clear_modes(products[:d, :d], rank, least_eigenvalue) if is_tall else None
        if modes is None:
            yield None
        else:
            yield _fit(*modes, products, shifted[:n], origin, sums[n - 1] / n, intercept)


def _clear_modes(gram: Floats, rank: int, least: float) -> tuple[Floats, Floats] | None:
    """The largest eigenvalues and their vectors, if none is weak and all the others are null."""
    values, vectors = eigh(gram)
    top, n_null = values[-1], len(values) - rank
    are_strong = values[n_null] > max(WEAK_EIGENVALUE * top, least)
    if not are_strong or (n_null and values[n_null - 1] > NULL_EIGENVALUE * top):
        return None
    return values[::-1][:rank], vectors[:, ::-1][:, :rank].copy()


def _fit(
    eigenvalues: Floats,
    V: Floats,
    products: Floats,
    shifted: Floats,
    origin: Floats,
    mean: Floats,
    intercept: bool,
) -> RegularFit | None:
    """None if a row has a high leverage, or the fit is all but exact.

    `products` is the centred Gram matrix of X beside y. `shifted` holds their rows less the
    `origin`, which have this `mean`, and then a column of ones.
    """
    (d, rank), to_U, squares = V.shape, V / np.sqrt(eigenvalues), products.diagonal()
    along = matmul(to_U.T, products[:d, d:])
    # One product with the rows gives U and the residuals. Its last row does the centring.
    transform = np.zeros((shifted.shape[1], rank + along.shape[1]), order="F")
    transform[:d, :rank], transform[:d, rank:] = to_U, -matmul(to_U, along)
    np.fill_diagonal(transform[d:-1, rank:], 1)
    transform[-1] = -mean @ transform[:-1]
    scores = matmul(shifted, transform)
    squared = np.square(scores[:, : rank + 1])
    leverages = matmul(squared[:, :rank], np.ones((rank, 1)))[:, 0] + intercept / len(shifted)
    squared[:, rank] = 1 - leverages
    outside = column_squares(scores[:, rank:])
    if leverages.max() > 1 - CANCELLATION_LIMIT or (outside <= _LEAST_RESIDUAL * squares[d:]).any():
        return None
    means = origin + mean
    return RegularFit(
        eigenvalues, V, along, outside, squares[:d], means[:d], means[d:], scores, squared
    )
