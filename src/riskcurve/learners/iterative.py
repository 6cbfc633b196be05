"""Ridge on a sparse X that is too large to decompose, in memory that is linear in its entries."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from riskcurve._memory import require_memory
from riskcurve._types import Floats, Ints
from riskcurve.learners.base import (
    FitOptions,
    FittedPath,
    Predictor,
    Response,
    SearchLimits,
    warn_of_no_convergence,
)
from riskcurve.learners.filters import Ridge
from riskcurve.learners.screening import MarginalFits, typical_square
from riskcurve.linalg.design import Design
from riskcurve.linalg.fixed_effects import FixedEffects
from riskcurve.linalg.krylov import MAX_STEPS, ShiftedSolver
from riskcurve.tables.dataset import Dataset

# The share of the objective that a fit may leave unminimised, if it is only to be validated.
_ROUGH = 1e-5
# The same for the fit that is the answer.
_CLOSE = 1e-13
# The grid of penalties has this many in each factor of ten, over at most so many such factors.
_PER_DECADE = 4
_MOST_DECADES = 30
# A column is huge if its squared length is this many times that of all shorter ones together, and
# of every penalty.
_HUGE = 1e7
_MOST_HUGE_COLUMNS = 100


class IterativeRidgePath(FittedPath):
    """Ridge by conjugate gradients. One run serves all the penalties that are validated."""

    learner: Ridge

    def __init__(
        self, learner: Ridge, data: Dataset[Any], options: FitOptions, unpenalized: Ints
    ) -> None:
        super().__init__(learner, data, options)
        (n, d), n_targets = data.X.shape, data.y.shape[1]
        require_memory({
            "the entries of X": 12 * data.X.nnz,
            f"the number of targets ({n_targets:,})": (30 * d + 200 * n) * n_targets,
        })  # fmt: skip
        self._unpenalized = np.union1d(unpenalized, _huge_columns(learner, data, options))
        self._effects = FixedEffects(
            data.X, self._unpenalized, options.intercept, data.weights, None
        )
        self.design = self._effects.design
        self._y_reduced, self._y_mean = self.design.centering.reduce(data.y)
        # The square of a residual must not overflow.
        self._y_unit = np.abs(self._y_reduced).max(axis=0, initial=1e-300)

    @property
    def prefers_leave_one_out(self) -> bool:
        return False

    def candidates(self) -> Floats:
        squares = self._marginal_fits.squares
        strongest = 10 * (squares.sum() or 1.0)
        decades = min(np.log10(strongest / squares.min(initial=strongest)) + 4, _MOST_DECADES)
        return strongest * 10.0 ** (np.arange(-round(decades * _PER_DECADE), 1) / _PER_DECADE)

    def search_limits(self) -> SearchLimits:
        start, floor = self._marginal_fits.likely_penalties(self.candidates())
        mean_weight = self.design.centering.total / len(self.data)
        return SearchLimits(start, min(floor, typical_square(self.data.X) * mean_weight))

    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        def predict(values: Floats) -> Floats:
            fits = map(self.coefficients, values[:, None])
            return np.stack([X @ slopes + intercepts for slopes, intercepts in fits])

        return predict

    def fold_predictor(self, data: Dataset[Any], train: Ints, test: Ints) -> Predictor:
        fold = IterativeRidgePath(self.learner, data.take(train), self.options, self._unpenalized)
        alphas = self.candidates() if self.learner.is_tuned else self.learner.values
        return fold._rough_predictor(data.X[test], alphas)

    def coefficients(self, values: Floats) -> tuple[Floats, Floats]:
        """The coefficients of one fit, with a column for each target, and its intercepts."""
        solver = self._solver(values, lambda slopes: slopes, _CLOSE)
        slopes = self._effects.completed(_solution(solver, 0) * self._y_unit)
        slopes += self._effects.least_squares(self.data.y)
        return slopes, self._y_mean - self.design.mean @ slopes

    def degrees_of_freedom(self, values: Floats) -> Floats:
        """NaN, since the trace of the hat matrix needs the spectrum."""
        return np.full(values.shape, np.nan)

    def _rough_predictor(self, X: Any, alphas: Floats) -> Predictor:
        """Predict X at any of these rising penalties, and at no others."""
        design, effects = self.design, self._effects
        solver = self._solver(
            alphas[:, None], lambda slopes: design.predict(X, effects.completed(slopes)), _ROUGH
        )
        base = design.predict(X, effects.least_squares(self.data.y)) + self._y_mean

        def predict(values: Floats) -> Floats:
            places = np.broadcast_to(alphas.searchsorted(values), (len(values), base.shape[1]))
            predictions = np.empty((len(values), *base.shape))
            for place in np.unique(places):
                fits, targets = np.nonzero(places == place)
                predictions[fits, :, targets] = _solution(solver, place).T[targets]
            return predictions * self._y_unit + base

        return predict

    def _solver(
        self, alphas: Floats, observe: Callable[[Floats], Floats], tolerance: float
    ) -> ShiftedSolver:
        return ShiftedSolver(
            self.design, self._y_reduced / self._y_unit, alphas, observe, tolerance
        )

    @cached_property
    def _marginal_fits(self) -> MarginalFits:
        return MarginalFits.of_columns(self.design, self._y_reduced / self._y_unit)


def _huge_columns(learner: Ridge, data: Dataset[Any], options: FitOptions) -> Ints:
    """Columns such as raw timestamps, on which no penalty has any effect.

    Conjugate gradients would lose all the other columns in their rounding errors, so they are
    fitted directly, as unpenalised columns are.
    """
    squares = Design.of(data.X, options.intercept, data.weights).squares
    order = np.argsort(squares, kind="stable")
    of_shorter_columns = np.cumsum(np.append(0, squares[order[:-1]]))
    below = np.maximum(of_shorter_columns, np.nan_to_num(learner.values.max()))
    places = np.flatnonzero((squares[order] > _HUGE * below) & (below > 0))
    places = places[places >= max(len(order) - _MOST_HUGE_COLUMNS, len(order) / 2)]
    return order[places[0] :] if len(places) else places


def _solution(solver: ShiftedSolver, place: int) -> Floats:
    solution = solver.solution(place)
    if solver.n_steps == MAX_STEPS:
        warn_of_no_convergence(
            f"Ridge did not converge in {MAX_STEPS:,} steps. Put the columns on one scale, for "
            "example with MaxAbsScaler, or leave out the weakest alphas."
        )
    return solution
