"""Ridge at many penalties by one run of conjugate gradients, for designs too large to decompose.

Conjugate gradients on ``(X'X + alpha I) b = X'y`` searches the Krylov space of ``X'X`` and ``X'y``,
which is the same for every alpha. The residuals at all penalties are then multiples of one
vector, and each further penalty needs only a scalar recurrence [1]_. So a step costs one product
with X and one with its transpose, however many penalties there are.

References
----------
.. [1] B. Jegerlehner (1996). Krylov space solvers for shifted linear systems.
   arXiv:hep-lat/9612014.
"""

from collections.abc import Callable

import numpy as np

from riskcurve._types import Floats
from riskcurve.linalg.blas import EPS, column_squares
from riskcurve.linalg.design import Design

MAX_STEPS = 10_000


class ShiftedSolver:
    """A run that goes only as far as the penalties that it is asked for need.

    Parameters
    ----------
    design, targets
        The reduced rows of X and of y.
    alphas
        Rising penalties, with one column or a column for each target.
    observe
        A linear map of the coefficients, such as their predictions for other rows. Only its value
        is kept for each penalty, which can take far less memory than the coefficients would.
    tolerance
        A fit has converged when it could lower its objective by less than about this share.
    """

    def __init__(
        self,
        design: Design,
        targets: Floats,
        alphas: Floats,
        observe: Callable[[Floats], Floats],
        tolerance: float,
    ) -> None:
        self._design, self._alphas, self._observe = design, alphas, observe
        self._tolerance, self.n_steps = tolerance, 0
        self._residual = design.transposed_times(targets)
        self._direction = self._residual.copy()
        self._residual_squares = column_squares(self._residual)
        self._null_objective = column_squares(targets)
        shape = (len(alphas), targets.shape[1])
        # Each penalty's residual is `_shares` times that of the weakest, which drives the run.
        self._shares, self._last_ratios = np.ones((2, *shape))
        self._objectives = np.broadcast_to(self._null_objective, shape).copy()
        self._last_momentum_per_step = np.zeros(shape[1])
        self._directions = np.repeat(observe(self._residual)[None], len(alphas), axis=0)
        self._solutions = np.zeros_like(self._directions)
        self._squares = np.maximum(design.squares, EPS * design.lengths**2)[:, None]
        self._least_residual = EPS**2 * self._squares.min() * self._null_objective
        self._n_active = len(alphas)

    def solution(self, place: int) -> Floats:
        """What `observe` makes of the coefficients at this place among the penalties."""
        while self._n_active > place and self.n_steps < MAX_STEPS:
            if self._has_converged(self._n_active - 1):
                self._n_active -= 1
            else:
                self._step()
        return self._solutions[place]

    def _has_converged(self, place: int) -> bool:
        # Each entry of the gradient is weighed by its column's curvature, so units play no part.
        curvatures = self._squares + self._alphas[place]
        gain = np.einsum("jt,jt->t", self._residual, self._residual / curvatures)
        objective = np.maximum(self._objectives[place], 1e-10 * self._null_objective)
        return bool(np.all(gain * self._shares[place] ** 2 <= self._tolerance * objective))

    def _step(self) -> None:
        weakest, active = self._alphas[0], slice(self._n_active)
        product = self._design.transposed_times(self._design.times(self._direction))
        product += weakest * self._direction
        curvature, before = np.einsum("jt,jt->t", self._direction, product), self._residual_squares
        # A target that is fitted to rounding takes no further step, which would only add noise.
        moves = (curvature > 0) & (before > self._least_residual)
        step = np.divide(before, curvature, out=np.zeros_like(before), where=moves)
        self._residual -= step * product
        self._residual_squares = column_squares(self._residual)
        momentum = np.divide(self._residual_squares, before, out=np.zeros_like(before), where=moves)
        self._direction *= momentum
        self._direction += self._residual

        carried = self._last_momentum_per_step * (1 - self._last_ratios[active])
        ratios = 1 / (1 + step * (self._alphas[active] - weakest + carried))
        self._objectives[active] -= step * ratios * self._shares[active] ** 2 * before
        self._solutions[active] += (step * ratios)[:, None] * self._directions[active]
        self._shares[active] *= ratios
        self._directions[active] *= (momentum * ratios**2)[:, None]
        self._directions[active] += self._shares[active, None] * self._observe(self._residual)
        self._last_ratios[active] = ratios
        self._last_momentum_per_step = np.divide(
            momentum, step, out=np.zeros_like(step), where=moves
        )
        self.n_steps += 1
