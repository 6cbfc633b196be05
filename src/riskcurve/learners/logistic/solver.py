"""The penalised fit at each penalty, by preconditioned conjugate gradients.

The preconditioner is the Hessian of an earlier fit. With a fresh and exact one, the first step is
Newton's. With an old or rough one, a few more steps are needed, and each costs only two products
with the data. So a Hessian is computed again only once the steps have cost as much as it would.
"""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import warn_of_no_convergence
from riskcurve.learners.logistic.hessian import (
    ClassHessians,
    DiagonalHessian,
    ExactHessian,
    Hessian,
)
from riskcurve.learners.logistic.leave_one_out import held_out_logits
from riskcurve.learners.logistic.likelihood import LogLossAt, log_loss_at
from riskcurve.learners.logistic.regressors import Regressors
from riskcurve.linalg.costs import CALL, PASS, product_cost

# A fit has converged when Newton's method would lower the objective by less than a share, which
# depends on what the fit is for.
_FOR_A_HESSIAN = 1e-3
_FOR_A_FOLD = 1e-4
_FOR_LEAVE_ONE_OUT = 1e-6
_CLOSE = 1e-10  # for the answer
_EXACT = 1e-16  # for the answer, if an exact Hessian makes the last digits cheap

_MAX_STEPS = 5000
# After this many steps that gain nothing, rounding hides any further gain.
_MOST_STALLS = 3
# A line search halves its step at most this many times.
_MOST_HALVINGS = 40
# A fit starts with the best Hessian that costs no more than this many steps.
_HESSIAN_BUDGET = 8
_FEWEST_STEPS_BETWEEN_HESSIANS = 8
_MAX_HESSIAN_CELLS = 2**25
# The coefficients at this many recent penalties are kept, for later fits to start from.
_FITS_KEPT = 4
# A weak penalty is approached through at most this many stronger ones, each a tenth of the last.
_MOST_STAGES = 20


@dataclass(frozen=True)
class Costs:
    """The rough cost of a step, and of each kind of Hessian, in the units of `linalg.costs`."""

    step: float
    class_hessians: float
    exact_hessian: float

    @classmethod
    def of(cls, shape: tuple[int, int], n_logits: int, nonzeros: int | None = None) -> "Costs":
        """The costs for a matrix of this shape, which is sparse if `nonzeros` is given."""
        n_rows, width = shape
        elementwise = PASS * n_logits * (20 * n_rows + 10 * width)
        step = 2 * product_cost(n_rows * width, n_logits, nonzeros) + elementwise + CALL

        def hessians(count: int, order: int) -> float:
            if nonzeros is not None or count * order**2 > _MAX_HESSIAN_CELLS:
                return np.inf
            passes = 4 * PASS * n_rows * order**2 / width
            return count * (n_rows * order**2 + 1.5 * order**3 + passes) + CALL

        return cls(step, hessians(n_logits, width), hessians(1, max(n_logits - 1, 1) * width))


@dataclass(frozen=True)
class Fit:
    """Coefficients, with a row for each regressor, and the loss that they give."""

    coefficients: Floats
    loss: LogLossAt
    objective: float


class Solver:
    """Fits of one-hot classes `y` on some regressors. Rows of weight zero play no part.

    Attributes
    ----------
    present
        Which classes have any weight. Only these have logits; two classes share one column.
    """

    def __init__(self, regressors: Regressors, y: Floats, weights: Floats) -> None:
        totals, matrix = np.einsum("i,ij->j", weights, y), regressors.matrix
        self.regressors, self.present = regressors, totals > 0
        # With a mean weight of one, single precision cannot overflow. Penalties shrink to match.
        self._unit = totals.sum() / len(y)
        self._weights = (weights[:, None] / self._unit).astype(matrix.dtype)
        y, log_totals = y[:, self.present], np.log(totals[self.present])
        is_binary = y.shape[1] <= 2
        self._y = np.asfortranarray(y[:, -1:] if is_binary else y, matrix.dtype)
        self._null = np.zeros((matrix.shape[1], self._y.shape[1]), order="F")
        if regressors.intercept:
            log_odds = log_totals[-1] - log_totals[0]
            self._null[-1] = log_odds if is_binary else log_totals - log_totals.mean()
        self._costs = Costs.of(matrix.shape, self._y.shape[1], regressors.nonzeros)
        self._solved: dict[float, Floats] = {}
        self._hessian: Hessian | None = None
        self._steps_since_hessian = 0

    def continue_from(self, other: "Solver") -> None:
        """Start from another solver's fits, which is fair if it has seen no other rows."""
        if np.array_equal(self.present, other.present):
            self._solved, self._hessian = dict(other._solved), other._hessian

    def fit(self, alpha: float, *, roughly: bool = False) -> Fit:
        """The fit at a positive penalty; if `roughly`, only as closely as validation needs."""
        has_exact_hessian = self._costs.exact_hessian <= _HESSIAN_BUDGET * self._costs.step
        tolerance = _FOR_A_FOLD if roughly else _EXACT if has_exact_hessian else _CLOSE
        return self._converge(self._start(alpha), alpha, tolerance)

    def held_out_logits(self, alpha: float) -> Floats:
        """The logits of approximate leave-one-out."""
        fit = self._converge(self._start(alpha), alpha, _FOR_A_HESSIAN)
        self._hessian = hessian = ExactHessian(self.regressors, fit.loss)
        self._steps_since_hessian = 0
        fit = self._converge(fit, alpha, _FOR_LEAVE_ONE_OUT)
        return held_out_logits(self.regressors, fit.loss, hessian, self._penalties(alpha))

    def _penalties(self, alpha: float) -> Floats:
        return self.regressors.penalties(alpha / self._unit)

    def _at(self, coefficients: Floats, penalties: Floats, logits: Floats | None = None) -> Fit:
        logits = self.regressors.times(coefficients) if logits is None else logits
        loss = log_loss_at(logits, self._y, self._weights)
        return Fit(coefficients, loss, loss.value + _quadratic(penalties, coefficients) / 2)

    def _start(self, alpha: float) -> Fit:
        """Where to begin. A penalty far below any so far is approached in stages.

        Once the classes separate, a leap would overshoot, and leave every Hessian useless.
        """
        squares = np.square(self.regressors.lengths)
        usual = 1e-3 * self._unit * float(squares.sum()) / max(len(squares), 1)
        stage = min(self._solved, default=10 * usual)
        for _ in range(_MOST_STAGES):
            if (stage := stage / 10) <= 2 * alpha:
                break
            self._converge(self._extrapolated(stage), stage, _FOR_A_HESSIAN)
        return self._extrapolated(alpha)

    def _extrapolated(self, alpha: float) -> Fit:
        """The nearest earlier fit, moved along the line through the nearest two."""
        nearest = sorted(self._solved, key=lambda other: abs(np.log(other / alpha)))[:2]
        start = self._solved[nearest[0]] if nearest else self._null
        if len(nearest) == 2:
            reach = np.log(alpha / nearest[0]) / np.log(nearest[1] / nearest[0])
            start = start + max(reach, -1.0) * (self._solved[nearest[1]] - start)
        return self._at(start, self._penalties(alpha))

    def _converge(self, fit: Fit, alpha: float, tolerance: float) -> Fit:
        if np.count_nonzero(self.present) < 2:
            return fit
        penalties, inverse, n_stalls = self._penalties(alpha), None, 0
        direction = last_gradient = np.zeros_like(fit.coefficients)
        for n_steps in range(_MAX_STEPS):
            if self._renew_hessian(fit, n_steps) or inverse is None:
                assert self._hessian is not None
                inverse, last_decrement = self._hessian.inverse(penalties), np.inf
            gradient = self.regressors.transposed_times(fit.loss.slopes)
            gradient += penalties[:, None] * fit.coefficients
            newton = inverse(gradient)
            decrement = _inner(gradient, newton)
            # A start that is taken for the answer would give two penalties one held-out error.
            is_close = decrement <= tolerance * fit.objective and n_steps > 0
            if is_close or decrement <= _EXACT * fit.objective:
                break
            # Polak and Ribiere's rule, which starts afresh when the directions are not conjugate.
            momentum = max((decrement - _inner(last_gradient, newton)) / last_decrement, 0.0)
            direction = momentum * direction - newton
            slope = _inner(gradient, direction)
            if slope > -0.01 * decrement:
                direction, slope = -newton, -decrement
            better = self._line_search(fit, direction, slope, penalties)
            if better is None or n_stalls == _MOST_STALLS:
                break
            if better.objective >= fit.objective:
                n_stalls += 1
            fit, last_gradient, last_decrement = better, gradient, decrement
            self._steps_since_hessian += 1
        else:
            warn_of_no_convergence(
                f"Logistic regression with alpha={alpha:.3g} did not converge in {_MAX_STEPS:,} "
                "steps. Standardise the columns, or use a larger penalty."
            )
        self._solved.pop(alpha, None)  # so that it counts as the most recent
        self._solved[alpha] = fit.coefficients
        if len(self._solved) > _FITS_KEPT:
            del self._solved[next(iter(self._solved))]
        return fit

    def _renew_hessian(self, fit: Fit, n_steps: int) -> bool:
        """Take the best Hessian that this fit's steps have paid for, if a new one is due."""
        costs = self._costs
        kind: type[Hessian] = DiagonalHessian
        budget, cost = costs.step * max(n_steps, _HESSIAN_BUDGET), costs.step
        if costs.exact_hessian <= budget or isinstance(self._hessian, ExactHessian):
            kind, cost = ExactHessian, costs.exact_hessian
        elif costs.class_hessians <= budget:
            kind, cost = ClassHessians, costs.class_hessians
        due = max(cost / costs.step, _FEWEST_STEPS_BETWEEN_HESSIANS)
        if self._hessian is not None and self._steps_since_hessian < due:
            return False
        self._hessian, self._steps_since_hessian = kind(self.regressors, fit.loss), 0
        return True

    def _line_search(
        self, fit: Fit, direction: Floats, slope: float, penalties: Floats
    ) -> Fit | None:
        """Newton's step along a direction, shortened until the objective falls enough."""
        change = self.regressors.times(direction)
        of_loss = float(fit.loss.curvatures_along(change).sum())
        curvature = of_loss + _quadratic(penalties, direction)
        length = -slope / max(curvature, -slope * 1e-6)
        ceiling = fit.objective * (1 + 50 * float(np.finfo(change.dtype).eps))
        for _ in range(_MOST_HALVINGS):
            coefficients = fit.coefficients + length * direction
            trial = self._at(coefficients, penalties, fit.loss.logits + length * change)
            if trial.objective <= ceiling + 0.1 * length * slope:  # Armijo's condition
                return trial
            length /= 2
        return None


def _inner(a: Floats, b: Floats) -> float:
    return float(np.einsum("ij,ij", a, b))


def _quadratic(penalties: Floats, coefficients: Floats) -> float:
    return float(np.einsum("i,ij,ij", penalties, coefficients, coefficients))
