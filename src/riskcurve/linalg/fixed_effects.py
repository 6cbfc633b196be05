"""Columns that are not penalised, taken out of a design as the intercept is.

An unpenalised column is fitted exactly, so the other coefficients depend only on the parts of X and
y that are orthogonal to it (the Frisch-Waugh-Lovell theorem). Householder reflections take those
columns to the first axes, and the rows that remain are the reduced rows.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import Reflectors, dense, matmul
from riskcurve.linalg.design import Centering, Design, SparseDesign
from riskcurve.linalg.svd import thin_svd


@dataclass(frozen=True)
class Projection(Centering):
    """Centring, and then the `reflectors` that take out the unpenalised columns."""

    reflectors: Reflectors = field(kw_only=True)

    @property
    def n_reduced(self) -> int:
        return super().n_reduced - len(self.reflectors)

    @cached_property
    def basis(self) -> Floats:
        spanning = Centering.expand(self, self.reflectors.basis())
        return np.hstack([self.direction[:, None], spanning]) if self.intercept else spanning

    def reduce(self, values: Floats, order: Literal["K", "F"] = "K") -> tuple[Floats, Floats]:
        centred, mean = super().reduce(values, order)
        return np.asfortranarray(self.reflectors.rotate(centred)[len(self.reflectors) :]), mean

    def expand(self, reduced: Floats) -> Floats:
        padded = np.vstack([np.zeros((len(self.reflectors), reduced.shape[1])), reduced])
        return super().expand(self.reflectors.unrotate(padded))


class FixedEffects:
    """A matrix X, dense or sparse, of which some `columns` are not penalised. There may be none.

    Attributes
    ----------
    design
        The reduced rows, in which those columns are zero.
    """

    def __init__(
        self,
        X: Any,
        columns: Ints,
        intercept: bool,
        weights: Floats | None,
        n_represented: int | None,
    ) -> None:
        self._X, self._columns = X, columns
        self.design = plain = Design.of(X, intercept, weights, n_represented)
        self._svd = None
        if not len(columns):
            return
        fixed = dense(X[:, columns])
        self._svd = svd = thin_svd(Design.of(fixed, intercept, weights, n_represented))
        if not len(svd.s):  # they are constant, and the intercept already fits them
            return
        if len(svd.s) >= plain.shape[0]:
            raise ValueError(
                f"The {len(columns)} unpenalised columns fit all {X.shape[0]} training rows "
                "exactly, so nothing is left to tune on. Penalise some of them, or give more rows."
            )
        spanning = svd.design.times(svd.V / svd.s) if svd.reduced_U is None else svd.reduced_U
        projection = Projection(
            X.shape[0], intercept, weights, n_represented, reflectors=Reflectors.of(spanning)
        )
        is_penalised = ~np.isin(np.arange(X.shape[1]), columns)
        if sparse.issparse(X):
            self.design = SparseDesign(plain.X @ sparse.diags_array(1.0 * is_penalised), projection)
            self.design.mean = plain.mean
        else:
            matrix = projection.reflectors.rotate(plain.matrix)[len(svd.s) :] * is_penalised
            self.design = Design(matrix, plain.mean, projection, X)
        # Rounding errors are those of the columns as they were given.
        self.design.lengths = plain.lengths

    def completed(self, slopes: Floats) -> Floats:
        """Coefficients of the penalised columns, with the others set to undo what they overlap."""
        if self._svd is None:
            return slopes
        completed = slopes.copy()
        completed[self._columns] = 0
        completed[self._columns] = -matmul(self._overlaps, completed)
        return completed

    def least_squares(self, y: Floats) -> Floats:
        """The coefficients of all columns, if the unpenalised ones were fitted to y alone."""
        slopes = np.zeros((self._X.shape[1], y.shape[1]))
        if (svd := self._svd) is not None and len(svd.s):
            reduced = svd.design.centering.reduce(y)[0]
            slopes[self._columns] = svd.combine(svd.project(reduced) / svd.s[:, None])
        return slopes

    @cached_property
    def _overlaps(self) -> Floats:
        """The coefficients of each column of X, when it is regressed on the unpenalised ones."""
        assert self._svd is not None
        svd = self._svd
        weighted = svd.U * svd.design.centering.roots[:, None]
        along = matmul(self._X.T, weighted) - np.outer(self.design.mean, weighted.sum(axis=0))
        return svd.combine(along.T / svd.s[:, None])
