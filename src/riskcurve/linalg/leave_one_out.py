"""Exact leave-one-out residuals and GCV of ridge, at any penalties down to zero.

Notes
-----
With ``G = (X X' + alpha I)^-1`` on the reduced rows, the residual of row i from a refit without it
is ``(G y)_i / G_ii``. The modes give ``1 / (s^2 + alpha)`` of G, and their complement gives
``1 / alpha``. A row of leverage one has no part in the complement, so its residual has a limit
at zero that needs no special case, provided that its part is exactly zero. That is why small
parts are recomputed, and not taken as one minus the leverage.
"""

from collections.abc import Iterator

import numpy as np

from riskcurve._types import Bools, Floats
from riskcurve.linalg.blas import Reflectors, column_squares, matmul
from riskcurve.linalg.design import chunks
from riskcurve.linalg.svd import Svd

_CANCELS = 0.02
_NOTHING = 1e-19


class RidgeLeaveOneOut:
    """Held-out residuals of ridge on one design, for targets `y` with a column each.

    If `generalized`, each row's leverage is replaced by the mean leverage, which gives GCV.
    """

    def __init__(self, svd: Svd, y: Floats, *, generalized: bool = False) -> None:
        self.svd, self.generalized = svd, generalized
        self.centering = centering = svd.design.centering
        reduced = centering.reduce(y)[0]
        self.along = svd.project(reduced)
        self.spare = centering.n_reduced - len(svd.s)
        self.outside = np.zeros(centering.count)
        self.unexplained = np.zeros(y.shape)
        if self.spare:
            self._split_complement(svd.remainder(reduced, self.along))

    def residuals(self, alphas: Floats) -> Iterator[tuple[slice, slice, Floats]]:
        """Blocks of residuals in y's units, by row, penalty and target.

        `alphas` has a row for each penalty and one column, or a column for each target. Each
        block comes with its rows and its penalties.
        """
        rank, targets = self.along.shape
        for part in chunks(len(alphas), rank * targets, cells=2**21):
            filters, beyond = self._inverses(alphas[part])
            weights = (filters * self.along[:, None]).reshape(rank, len(beyond) * targets)
            filters = filters.reshape(rank, beyond.size)
            for rows in chunks(self.centering.count, max(rank, weights.shape[1]), least=256):
                U = self.svd.left_rows(rows)
                top = matmul(weights.T, U.T).T.reshape(len(U), len(beyond), targets)
                if self.spare:
                    top += self.unexplained[rows, None] * beyond
                top /= self._diagonal(U, rows, filters, beyond)
                yield rows, part, top

    def _diagonal(self, U: Floats, rows: slice, filters: Floats, beyond: Floats) -> Floats:
        """G_ii for some rows, times the factor that takes their residuals out of the weights."""
        roots = self.centering.roots[rows, None, None]
        if self.generalized:
            count = self.centering.n_represented or self.centering.count
            spare = self.spare + count - self.centering.count
            return (filters.sum(axis=0).reshape(beyond.shape) + spare * beyond) / count * roots
        diagonal = matmul(filters.T, np.square(U).T).T.reshape(len(U), *beyond.shape)
        if self.spare:
            diagonal += self.outside[rows, None, None] * beyond
        if self.centering.weights is not None:
            diagonal *= roots
        return diagonal

    def _inverses(self, alphas: Floats) -> tuple[Floats, Floats]:
        """G on the modes and on their complement, up to a factor that cancels."""
        squares, least = np.square(self.svd.s), self.svd.min_eigenvalue
        alphas = np.maximum(alphas, 1e-40 * least)
        return (least + alphas) / (squares[:, None, None] + alphas), (least + alphas) / alphas

    def _split_complement(self, remainder: Floats) -> None:
        centering, svd = self.centering, self.svd
        remainder = self._off_modes(remainder)
        self.unexplained = np.array(centering.expand(remainder))
        for rows in chunks(centering.count, len(svd.s), least=256):
            leverage = centering.direction[rows] ** 2 + column_squares(svd.left_rows(rows).T)
            self.outside[rows] = 1 - leverage
        suspects = np.flatnonzero(self.outside < _CANCELS)
        if len(suspects) > self.spare:
            draws = np.random.default_rng(0).standard_normal((centering.n_reduced, self.spare))
            basis = Reflectors.of(self._off_modes(draws)).unrotate(np.eye(self.spare))
            basis = self._off_modes(basis)
            spread = centering.expand(basis)
            self.outside = column_squares(spread.T)
            self.unexplained = matmul(spread, matmul(basis.T, remainder))
        else:
            for part in chunks(len(suspects), centering.count):
                chosen = suspects[part]
                units = (np.arange(centering.count)[:, None] == chosen) / centering.roots[chosen]
                vectors = self._off_modes(self._off_modes(centering.reduce(units)[0]))
                self.outside[chosen] = column_squares(vectors)
                self.unexplained[chosen] = matmul(vectors.T, remainder)
        alone = self._alone()
        self.outside[alone] = self.unexplained[alone] = 0

    def _alone(self) -> Bools:
        """The rows of leverage one: without such a row, the rank rule would drop a mode."""
        svd, design, alone = self.svd, self.svd.design, self.outside < _NOTHING
        if not len(svd.s):
            return alone
        # Weak modes magnify the rounding error in a row's part of the complement.
        most = min((design.tolerance * design.lengths.max() / svd.s[-1]) ** 2, _CANCELS)
        for row in np.flatnonzero(~alone & (self.outside < most)):
            pull = svd.combine((svd.left_rows(slice(row, row + 1)) / svd.s).T)[:, 0]
            alone[row] = (
                self.outside[row] < np.square(design.tolerance * design.lengths * pull).sum()
            )
        return alone

    def _off_modes(self, reduced: Floats) -> Floats:
        return self.svd.remainder(reduced, self.svd.project(reduced))
