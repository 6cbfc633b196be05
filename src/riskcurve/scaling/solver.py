"""Local minimisation of a summed Huber loss of log residuals, for many starts or resamples at once.

With a small delta the Huber loss is nearly L1. Iteratively reweighted least squares then converges
slowly, and Newton's method gets curvature only from the few residuals within delta. The solver is
the primal-dual Newton method of Hintermueller and Stadler (2006), which lies between the two.

Write psi for the derivative of the Huber loss: the residual clipped to [-delta, delta]. Each run
has a dual variable that estimates its psi at the solution, and the run's weight falls towards 0 as
that estimate settles on -delta or delta. So the first step is one of reweighted least squares, and
the last are Newton steps. Steps are damped as in Levenberg-Marquardt, and are rejected if they
raise the objective.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from riskcurve._types import Bools, Floats
from riskcurve.scaling.laws import EXPONENTS, LawForm
from riskcurve.scaling.runs import Runs

EXPONENT_BOUNDS = (1e-4, 10.0)
DECAY_BOUNDS = (1e-3, 1e6)
# Bounds on the log of a term's value at the centre of the runs, relative to the typical loss.
_LOG_TERM_BOUNDS = (-100.0, 10.0)

_MAX_ITER = 300
# The dual variable is shrunk by this factor, so that no run's weight becomes exactly 0.
_DUAL_SHRINKAGE = 0.99
# The damping is relative to the Hessian's trace. It rises after a failed step, and otherwise falls.
_INITIAL_DAMPING = 1e-6
_MIN_DAMPING = 1e-13
_DAMPING_RISE = 10
_DAMPING_FALL = 0.2
# An objective this small for each run is rounding error. It ends a fit to noiseless runs.
_ROUNDING_ERROR = 1e-29


@dataclass(frozen=True)
class Parametrisation:
    """The solver's coordinates z, with ``theta = offset + z @ basis`` and ``low <= z <= high``.

    z holds the exponents, and the floor and the log of each term at the centre of the runs, both
    relative to the typical loss. That makes the fit independent of units. Because `theta` holds
    log coefficients, centring, pinning a parameter and tying the exponents are all linear maps.

    `names` are the free parameters, one for each entry of z. `centring` takes a change of `theta`
    to the centred coordinates of all the parameters, free or not.
    """

    names: tuple[str, ...]
    offset: Floats
    basis: Floats
    low: Floats
    high: Floats
    centring: Floats

    @classmethod
    def centred_on(
        cls, runs: Runs, form: LawForm, pins: Mapping[str, float], tied: bool
    ) -> "Parametrisation":
        """Coordinates centred on the mean log inputs and the mean log loss of `runs`."""
        centre, mean_log_loss = runs.log_inputs.mean(axis=1), float(runs.log_loss.mean())
        names = form.parameters
        offset, basis, centring = np.zeros(len(names)), np.eye(len(names)), np.eye(len(names))
        basis[0, 0], centring[0, 0] = np.exp(mean_log_loss), np.exp(-mean_log_loss)
        for term in range(len(form.terms)):
            coef, exponent = 2 * term + 1, 2 * term + 2
            offset[coef] = mean_log_loss
            centring[exponent, coef] = -centre[term]
            if names[coef] not in pins:
                basis[exponent, coef] = centre[term]

        for name, value in pins.items():
            if name.endswith("_exponent"):
                offset += value * basis[names.index(name)]
            else:
                offset[names.index(name)] = np.log(value) if form.is_logged(name) else value
        free = [index for index, name in enumerate(names) if name not in pins]
        if tied and "data_exponent" not in pins:
            size_exponent, data_exponent = map(names.index, EXPONENTS)
            basis[size_exponent] += basis[data_exponent]
            free = [index for index in free if index != data_exponent]

        bounds = np.empty((len(names), 2))
        bounds[0] = 0, np.inf  # the floor
        bounds[form.coef_slice] = _LOG_TERM_BOUNDS
        bounds[form.exponent_slice] = EXPONENT_BOUNDS
        bounds[form.decay_slice] = np.log(DECAY_BOUNDS)
        low, high = bounds[free].T
        return cls(tuple(names[index] for index in free), offset, basis[free], low, high, centring)

    def to_theta(self, z: Floats) -> Floats:
        """The parameter vector for each row of `z`."""
        return self.offset + z @ self.basis

    def from_theta(self, theta: Floats) -> Floats:
        """The z nearest each row of `theta`, by least squares in the centred coordinates."""
        basis = self.basis @ self.centring
        z = np.linalg.solve(basis @ basis.T, basis @ ((theta - self.offset) @ self.centring).T)
        return z.T.clip(self.low, self.high)

    def clip(self, z: Floats) -> Floats:
        """The nearest point within the bounds."""
        return np.minimum(np.maximum(z, self.low), self.high)


@dataclass
class _Iterates:
    """The state of the fits that have not yet converged, with a row for each."""

    z: Floats
    sample_weight: Floats
    residual: Floats
    psi: Floats
    jacobian: Floats
    objective: Floats

    def __getitem__(self, rows: Bools) -> "_Iterates":
        return _Iterates(*(values[rows] for values in vars(self).values()))

    def restore(self, rows: Bools, earlier: "_Iterates") -> None:
        for name in ("z", "residual", "psi", "jacobian", "objective"):
            getattr(self, name)[rows] = getattr(earlier, name)[rows]


@dataclass(frozen=True)
class HuberSolver:
    """Fits `form` to `runs` from given starting points."""

    form: LawForm
    parametrisation: Parametrisation
    runs: Runs
    delta: float

    def minimise(self, z: Floats, sample_weight: Floats, tol: float) -> tuple[Floats, Floats]:
        """The local minimum reached from each row of `z`, and its objective.

        `sample_weight` has shape (n_fits, n_runs). A fit stops once the decrease predicted for a
        step is less than `tol` times its objective.
        """
        with np.errstate(all="ignore"):
            start = self._evaluate(z, sample_weight)
            all_pinned = z.shape[1] == 0
            return (z, start.objective) if all_pinned else self._iterate(start, tol)

    def _iterate(self, current: _Iterates, tol: float) -> tuple[Floats, Floats]:
        basis, clip = self.parametrisation.basis, self.parametrisation.clip
        z, objective = current.z.copy(), current.objective.copy()
        active = np.arange(len(z))
        dual = np.zeros_like(current.residual)
        damping = np.full(len(z), _INITIAL_DAMPING)
        for _ in range(_MAX_ITER):
            weight = self._working_weights(current, dual)
            weighted_jacobian = current.jacobian * (weight * current.sample_weight)[:, None]
            step, decrease, hessian = self._newton_step(current, weighted_jacobian, damping)
            linear_change = ((step @ basis)[:, None] @ current.jacobian)[:, 0]
            dual = self._psi(current.psi + weight * linear_change)

            trial = self._evaluate(clip(current.z + step), current.sample_weight)
            # Written with `not <=` so that a NaN objective counts as a failure.
            if (failed := ~(trial.objective <= current.objective)).any():
                # A straight step leaves a curved valley. Apply a second-order correction, which
                # cancels the nonlinear part of the change in the residuals, before rejecting it.
                nonlinear = trial.residual - current.residual - linear_change
                gradient = basis @ (weighted_jacobian @ nonlinear[..., None])
                correction = np.linalg.solve(hessian, gradient)[..., 0]
                trial = self._evaluate(clip(trial.z - correction), current.sample_weight)
                failed = ~(trial.objective <= current.objective)
                trial.restore(failed, current)
            current = trial
            change = np.where(failed, _DAMPING_RISE, _DAMPING_FALL)
            damping = np.maximum(damping * change, _MIN_DAMPING)

            z[active], objective[active] = current.z, current.objective
            unconverged = decrease > tol * current.objective + _ROUNDING_ERROR * dual.shape[1]
            if not unconverged.all():
                if not unconverged.any():
                    break
                current, active = current[unconverged], active[unconverged]
                dual, damping = dual[unconverged], damping[unconverged]
        return z, objective

    def _psi(self, residual: Floats) -> Floats:
        return np.minimum(np.maximum(residual, -self.delta), self.delta)

    def _evaluate(self, z: Floats, sample_weight: Floats) -> _Iterates:
        theta = self.parametrisation.to_theta(z)
        residual, jacobian = self.form.linearise(theta, self.runs.log_inputs)
        residual -= self.runs.log_loss
        psi = self._psi(residual)
        objective = np.vecdot(psi * sample_weight, residual - 0.5 * psi)
        return _Iterates(z, sample_weight, residual, psi, jacobian, objective)

    def _working_weights(self, current: _Iterates, dual: Floats) -> Floats:
        """1 within delta; beyond it, the slope of the line from (0, dual) to (residual, psi)."""
        slope = (current.psi - _DUAL_SHRINKAGE * dual) / current.residual
        return np.where(current.psi == current.residual, 1.0, slope)

    def _newton_step(
        self, current: _Iterates, weighted_jacobian: Floats, damping: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The damped step within the bounds, its predicted decrease, and the damped Hessian."""
        basis, n_free = self.parametrisation.basis, current.z.shape[1]
        weighted_psi = current.psi * current.sample_weight
        descent = -(current.jacobian @ weighted_psi[..., None])[..., 0] @ basis.T
        hessian = basis @ (weighted_jacobian @ current.jacobian.mT) @ basis.T
        diagonal = hessian.reshape(len(hessian), -1)[:, :: n_free + 1]  # a view into `hessian`
        scale = diagonal.sum(axis=1, keepdims=True) + 1e-9
        diagonal += damping[:, None] * scale
        step = np.linalg.solve(hessian, descent[..., None])[..., 0]

        right_side = descent
        for _ in range(n_free):
            allowed = self.parametrisation.clip(current.z + step) - current.z
            if not (out_of_bounds := np.abs(allowed - step) > 1e-9).any():
                break
            # A huge quadratic penalty holds these coordinates at their bounds while the others
            # are solved for again. Dropping them would give each fit a system of its own size.
            penalty = 1e14 * scale * out_of_bounds
            diagonal += penalty
            right_side = right_side + penalty * allowed
            step = np.linalg.solve(hessian, right_side[..., None])[..., 0]
        return np.asarray(step, float), np.abs(np.vecdot(descent, step)), hessian
