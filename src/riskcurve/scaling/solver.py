"""Minimise a summed Huber loss of log residuals, for many starts or resamples at once.

With a small delta the loss is nearly L1. Reweighted least squares then crawls, and Newton's
method sees only the few residuals within delta. This is the primal-dual Newton method between
them (Hintermueller and Stadler 2006): each run carries an estimate of its final pull on the fit,
and loses its weight as that estimate settles on +delta or -delta. The first step is one of
reweighted least squares and the last are Newton's, which end exactly. Steps are damped as in
Levenberg-Marquardt, and only those that lower the objective are taken.
"""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Bools, Floats
from riskcurve.scaling.laws import Law
from riskcurve.scaling.space import Space

_MOST_STEPS = 300
# Short of 1, so that a run far from the fit keeps a trace of weight.
_TRUST = 0.99
_FIRST_DAMPING, _LEAST_DAMPING = 1e-6, 1e-13
# A fit whose squared residuals are this small, on average, is exact.
_EXACT = 1e-29


@dataclass
class _Batch:
    """The fits still under way, a row each."""

    z: Floats
    counts: Floats
    residual: Floats
    pull: Floats
    slopes: Floats
    objective: Floats

    def __getitem__(self, rows: Bools) -> "_Batch":
        return _Batch(*(values[rows] for values in vars(self).values()))

    def restore(self, rows: Bools, earlier: "_Batch") -> None:
        for name in ("z", "residual", "pull", "slopes", "objective"):
            getattr(self, name)[rows] = getattr(earlier, name)[rows]


@dataclass(frozen=True)
class Solver:
    """Local minimisation of `law` over `space`, on runs whose inputs have these `logs`."""

    law: Law
    space: Space
    logs: Floats
    log_loss: Floats
    delta: float

    def minimise(self, z: Floats, counts: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """The minimum nearest each row of `z`, and its objective.

        `counts` is the weight of each run in each fit. A fit ends once a step promises less than
        `tolerance` of its objective.
        """
        with np.errstate(all="ignore"):
            now = self._at(z, counts)
            return self._descend(now, tolerance) if z.shape[1] else (z, now.objective)

    def _descend(self, now: _Batch, tolerance: float) -> tuple[Floats, Floats]:
        found, least, rows = now.z.copy(), now.objective.copy(), np.arange(len(now.z))
        dual, damping = np.zeros_like(now.residual), np.full(len(rows), _FIRST_DAMPING)
        for _ in range(_MOST_STEPS):
            weight = self._weights(now, dual)
            weighted = now.slopes * (weight * now.counts)[:, None]
            step, promise, system = self._step(now, weighted, damping)
            change = ((step @ self.space.basis)[:, None] @ now.slopes)[:, 0]
            dual = np.minimum(np.maximum(now.pull + weight * change, -self.delta), self.delta)
            trial = self._at(self._inside(now.z + step), now.counts)
            if (failed := ~(trial.objective <= now.objective)).any():
                # In a curved valley, take back the part of the change that was not linear.
                bend = trial.residual - now.residual - change
                back = np.linalg.solve(system, self.space.basis @ (weighted @ bend[..., None]))
                trial = self._at(self._inside(trial.z - back[..., 0]), now.counts)
                failed = ~(trial.objective <= now.objective)
                trial.restore(failed, now)
            now = trial
            damping = np.maximum(damping * np.where(failed, 10, 0.2), _LEAST_DAMPING)
            found[rows], least[rows] = now.z, now.objective
            going = promise > tolerance * now.objective + _EXACT * dual.shape[1]
            if not going.all():
                if not going.any():
                    break
                now, rows, dual, damping = now[going], rows[going], dual[going], damping[going]
        return found, least

    def _at(self, z: Floats, counts: Floats) -> _Batch:
        residual, slopes = self.law.linearise(self.space.vectors(z), self.logs)
        residual -= self.log_loss
        pull = np.minimum(np.maximum(residual, -self.delta), self.delta)
        objective = np.vecdot(pull * counts, residual - 0.5 * pull)
        return _Batch(z, counts, residual, pull, slopes, objective)

    def _weights(self, now: _Batch, dual: Floats) -> Floats:
        """1 within delta; beyond it, the slope of the line from (0, dual) to (residual, pull)."""
        beyond = (now.pull - _TRUST * dual) / now.residual
        return np.where(now.pull == now.residual, 1.0, beyond)

    def _step(
        self, now: _Batch, weighted: Floats, damping: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The damped step within the bounds, the fall that it promises, and its linear system."""
        space, size = self.space, now.z.shape[1]
        descent = -(now.slopes @ (now.pull * now.counts)[..., None])[..., 0] @ space.basis.T
        system = space.basis @ (weighted @ now.slopes.mT) @ space.basis.T
        diagonal = system.reshape(len(system), -1)[:, :: size + 1]
        scale = diagonal.sum(axis=1, keepdims=True) + 1e-9
        diagonal += damping[:, None] * scale
        step = np.linalg.solve(system, descent[..., None])[..., 0]
        pushed = descent
        for _ in range(size):
            allowed = self._inside(now.z + step) - now.z
            if not (beyond := np.abs(allowed - step) > 1e-9).any():
                break
            # A stiff spring holds each such coordinate at its bound while the rest are solved.
            spring = 1e14 * scale * beyond
            diagonal += spring
            pushed = pushed + spring * allowed
            step = np.linalg.solve(system, pushed[..., None])[..., 0]
        return np.asarray(step, float), np.abs(np.vecdot(descent, step)), system

    def _inside(self, z: Floats) -> Floats:
        return np.minimum(np.maximum(z, self.space.low), self.space.high)
