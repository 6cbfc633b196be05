"""Linear models fitted by squared error, and the spectral filters among them.

With ``X = U diag(s) V'``, a spectral filter is the fit ``b = V diag(g / s) U' y`` for gains g
between 0 and 1. Least squares, ridge, gradient descent and PCR differ only in g, so one
decomposition gives any of them at every value of its parameter.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import (
    FitOptions,
    FittedPath,
    Learner,
    Predictor,
    Response,
    Sensitivity,
)
from riskcurve.learners.sensitivity import NoiseModel
from riskcurve.linalg import cholesky
from riskcurve.linalg.blas import column_squares, matmul
from riskcurve.linalg.design import Design
from riskcurve.linalg.solve import min_norm
from riskcurve.linalg.svd import Svd, thin_svd
from riskcurve.tables.dataset import Dataset

# From this many cells on, a copy of the design is worth some time to avoid under `low_memory`.
LARGE_DESIGN = 2**21


class LinearPath(FittedPath):
    """The fits of a linear model, which also know their rank and their training error."""

    def __init__(
        self, learner: Learner, data: Dataset[Any], options: FitOptions, svd: Svd | None = None
    ) -> None:
        super().__init__(learner, data, options)
        if svd is not None:
            self.design, self.svd = svd.design, svd

    @cached_property
    def design(self) -> Design:
        """The training rows, with the intercept and the weights taken out."""
        return self.data.design(self.options.intercept)

    @property
    def has_threshold(self) -> bool:
        return True

    @property
    @abstractmethod
    def rank(self) -> int:
        """The rank of the design."""

    @abstractmethod
    def residual_squares(self, values: Floats) -> Floats:
        """The weighted sum of squared training residuals, by fit and target."""

    @cached_property
    def svd(self) -> Svd:
        """The decomposition of the design."""
        svd = thin_svd(self.design)
        is_large = self.design.shape[0] * self.design.shape[1] > LARGE_DESIGN
        return replace(svd, low_memory=True) if self.options.low_memory and is_large else svd

    def noise_gains(self, X: Floats, values: Floats) -> tuple[Floats, Floats]:
        """What unit noise adds to the summed squared error on X and on the training rows.

        Only a spectral filter has them.
        """
        raise NotImplementedError

    def compact_data(self) -> Dataset[Any]:
        s = self.svd.s
        is_wide = 0 < len(s) == self.design.shape[0] < self.data.n_features / 1.5
        # Weaker modes would carry enough rounding error to change a fold's rank.
        return self.data_along_modes() if is_wide and s[-1] > 1e-3 * s[0] else self.data

    def data_along_modes(self) -> Dataset[Floats]:
        """The rows in the basis of the modes, where they have the same inner products and fits."""
        return self.data.with_features(np.ascontiguousarray(self.row_scores()))

    def row_scores(self, rows: slice = slice(None)) -> Floats:
        """``X V``: some of the centred training rows along each mode."""
        svd = self.svd
        if svd.reduced_U is None:
            return self.design.predict(self.data.X[rows], svd.V)
        return svd.U[rows] * (svd.s / self.design.centering.roots[rows, None])


@dataclass(frozen=True)
class Filter(Learner):
    """A spectral filter. A new one needs only `gains_at` and, to be tuned, `candidates`."""

    is_linear: ClassVar[bool] = True
    is_spectral: ClassVar[bool] = True
    default_fits: ClassVar[float] = 10_000

    def fit(self, data: Dataset[Any], options: FitOptions) -> FilterPath:
        return FilterPath(self, data, options)

    def solve(self, data: Dataset[Any], options: FitOptions) -> LinearPath:
        penalties = self.penalties(self.values)
        if penalties is not None and len(penalties) == 1:
            path = SolvedPath(self, data, options, penalties.item())
            if path.slopes is not None:
                return path
        return self.fit(data, options)

    def gains(self, eigenvalues: Floats, n: float) -> tuple[Floats, Floats]:
        """g and 1 - g, each to full precision, by value of the parameter and by mode.

        `eigenvalues` are the squared singular values, largest first, of a design with n rows.
        """
        return self.gains_at(self.values[:, None], eigenvalues, n)

    @abstractmethod
    def gains_at(self, values: Floats, eigenvalues: Floats, n: float) -> tuple[Floats, Floats]:
        """The same for a column of values."""

    def with_defaults(self, top: float, n: float, step_size: float | None = None) -> Self:
        """The learner with its defaults fixed, for a design whose top eigenvalue is `top`."""
        return self


class SolvedPath(LinearPath):
    """One fit of least squares or ridge by a direct solve, a third of the cost of a decomposition.

    `slopes` is None for a penalised design whose rank only a decomposition can tell.
    """

    def __init__(
        self, learner: Learner, data: Dataset[Any], options: FitOptions, alpha: float
    ) -> None:
        super().__init__(learner, data, options)
        self.y_reduced, self.y_mean = self.design.centering.reduce(data.y)
        design, y, self.alpha = self.design, self.y_reduced, alpha
        solution = cholesky.ridge(design, y, alpha) if alpha else min_norm(design, y)
        self.slopes: Floats | None
        self.slopes, self._rank = solution or (None, 0)

    @property
    def rank(self) -> int:
        return self._rank

    def coefficients(self) -> tuple[Floats, Floats]:
        """The coefficients, with a column for each target, and the intercepts."""
        assert self.slopes is not None
        return self.slopes, self.y_mean - self.design.mean @ self.slopes

    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        slopes = self.coefficients()[0]
        return lambda values: (self.design.predict(X, slopes) + self.y_mean)[None]

    def residual_squares(self, values: Floats) -> Floats:
        if self.rank == len(self.y_reduced) and not self.alpha:
            return np.zeros((1, len(self.y_mean)))
        return column_squares(self.y_reduced - self.design.times(self.coefficients()[0]))[None]

    def squared_norm(self, values: Floats) -> Floats:
        return np.square(self.coefficients()[0]).sum()[None]


class FilterPath(LinearPath):
    """The fits of a spectral filter, from one decomposition.

    `n` divides the loss that gradient methods descend. A fold keeps that of the whole sample, so
    that it takes the same steps on the summed loss.
    """

    learner: Filter

    def __init__(
        self,
        learner: Filter,
        data: Dataset[Any],
        options: FitOptions,
        n: float | None = None,
        svd: Svd | None = None,
    ) -> None:
        super().__init__(learner, data, options, svd)
        self.y_reduced, self.y_mean = self.design.centering.reduce(data.y)
        self.n = n or self.design.centering.total
        self.learner = learner.with_defaults(self.svd.max_eigenvalue, self.n, options.step_size)
        self.y_along_modes = self.svd.project(self.y_reduced)

    @property
    def rank(self) -> int:
        return len(self.svd.s)

    def with_filter(self, learner: Filter, n: float) -> Self:
        """Another filter on the same decomposition, for the loss divided by `n`."""
        other = copy(self)
        other.learner, other.n = learner, n
        return other

    def candidates(self) -> Floats:
        svd = self.svd
        return self.learner.candidates(svd.max_eigenvalue, self.n, self.rank, svd.min_eigenvalue)

    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        shrink, y_mean = self.mode_weights(), self.y_mean
        combine = self.svd.predictor(X, n_fits * len(y_mean))
        return lambda values: by_fit(combine(shrink(values)), y_mean)

    def refitted(self, data: Dataset[Any], options: FitOptions | None = None) -> Self:
        """The same filter on other rows, or with other options."""
        return type(self)(self.learner, data, options or self.options, self.n)

    def fold_predictor(self, data: Dataset[Any], train: Ints, test: Ints) -> Predictor:
        fold = self.refitted(data.take(train))
        if not self.svd.low_memory or fold.svd.known_V is None:
            return fold.predictor(data.X[test], n_fits=100)
        # Keep neither the fold's training rows nor a copy of its test rows between calls.
        shrink, y_mean = fold.mode_weights(), fold.y_mean
        svd = replace(fold.svd, design=fold.design.without_rows())
        return lambda values: by_fit(svd.predictor(data.X[test], 0)(shrink(values)), y_mean)

    def residual_squares(self, values: Floats) -> Floats:
        unfitted = self.gains_at(values)[1]
        return matmul(np.square(unfitted), np.square(self.y_along_modes)) + self.least_squares_error

    def squared_norm(self, values: Floats) -> Floats:
        return column_squares(self.mode_weights()(values)).reshape(len(values), -1).sum(axis=1)

    def coefficients(self, values: Floats) -> tuple[Floats, Floats]:
        """The coefficients of one fit, with a column for each target, and its intercepts."""
        slopes = self.slopes_of_modes(self.mode_weights()(values))
        slopes += self.unpenalized_slopes(self.data.y)
        return slopes, self.y_mean - self.design.mean @ slopes

    def fixed_at(self, value: Floats) -> Callable[[Any, Response], Floats]:
        slopes, y_mean = self.coefficients(value)[0], self.y_mean
        design = self.design.without_rows()
        return lambda X, response: design.predict(X, slopes) + y_mean

    def slopes_of_modes(self, weights: Floats) -> Floats:
        """The coefficients that these weights on the modes stand for."""
        return self.svd.combine(weights)

    def unpenalized_slopes(self, y: Floats) -> Floats:
        """The coefficients for any targets, if every mode were shrunk to nothing."""
        return np.zeros((len(self.design.mean), y.shape[1]))

    def centred_predictions(self, X: Any, slopes: Floats) -> Floats:
        """What coefficients predict for the rows of X, less their mean on the training rows."""
        return self.design.predict(X, slopes)

    def _predictor_by_slopes(self, X: Any) -> Predictor:
        """A predictor for subclasses, whose coefficients are not simply ``V`` times the weights."""
        weights, base = self.mode_weights(), self.y_mean
        if (unpenalized := self.unpenalized_slopes(self.data.y)).any():
            base = base + self.centred_predictions(X, unpenalized)
        return lambda values: by_fit(
            self.centred_predictions(X, self.slopes_of_modes(weights(values))), base
        )

    def degrees_of_freedom(self, values: Floats) -> Floats:
        """The trace of the hat matrix, the intercept aside, in the shape of `values`."""
        return _gains(self.learner, values, self.svd.s, self.n).sum(axis=2)

    def noise_gains(self, X: Floats, values: Floats) -> tuple[Floats, Floats]:
        s = self.svd.s
        gains, unfitted = self.gains_at(values)
        spread = column_squares(self.mode_scores(X))
        on_training_rows = column_squares(unfitted.T) + (self.design.shape[0] - len(s))
        return np.einsum("pr,r->p", np.square(gains / s), spread), on_training_rows

    def mode_scores(self, X: Floats) -> Floats:
        """``X V``: other rows, centred as these were, along each mode."""
        return self.svd.predictor(X, self.rank + 9)(np.eye(self.rank))

    @cached_property
    def least_squares_error(self) -> Floats:
        """The summed squared residual of least squares, for each target."""
        return column_squares(self._least_squares_residual)

    @cached_property
    def _least_squares_residual(self) -> Floats:
        if len(self.svd.s) == len(self.y_reduced):
            return np.zeros_like(self.y_reduced)
        return self.svd.remainder(self.y_reduced, self.y_along_modes)

    def sensitivity(self, values: Floats) -> Sensitivity | None:
        return self.noise.sensitivity(self.gains_at, values) if self.rank else None

    def gains_at(self, values: Floats) -> tuple[Floats, Floats]:
        """The share of each mode that is fitted, and the rest, for a column of values."""
        return self.learner.gains_at(values, np.square(self.svd.s), self.n)

    @cached_property
    def noise(self) -> NoiseModel:
        """How the targets are spread over the modes."""
        residuals = self._least_squares_residual
        return NoiseModel.of(self.svd, self.data, self.y_reduced, self.y_along_modes, residuals)

    def mode_weights(self) -> Predictor:
        """The map from values to each mode's weight, with a column for each fit and target."""
        # It holds no reference to the design, so that a fold does not keep its rows alive.
        learner, s, n, y_along_modes = self.learner, self.svd.s, self.n, self.y_along_modes

        def weights(values: Floats) -> Floats:
            shrunk = _gains(learner, values, s, n) * (y_along_modes.T / s)
            return shrunk.reshape(len(values) * y_along_modes.shape[1], len(s)).T

        return weights


def _gains(learner: Filter, values: Floats, s: Floats, n: float) -> Floats:
    gains = learner.gains_at(values.reshape(-1, 1), np.square(s), n)[0]
    return gains.reshape(*values.shape, len(s))


def by_fit(centred: Floats, base: Floats) -> Floats:
    """Predictions by fit, row and target, from centred ones with a column for each pair."""
    return centred.T.reshape(-1, base.shape[-1], len(centred)).swapaxes(1, 2) + base
