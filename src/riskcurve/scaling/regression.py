"""Huber regression of log loss on a scaling law, with a multi-start search for the optimum.

The objective is not convex. But for fixed exponents the law is linear in its floor and
coefficients, so a grid over the exponents gives good starting points cheaply.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.scaling.laws import LawForm, form_for
from riskcurve.scaling.runs import Runs
from riskcurve.scaling.solver import HuberSolver, Parametrisation

DEFAULT_DELTA = 1e-3

# Relative tolerances on the objective. A bootstrap refit needs far fewer digits than the estimate.
_FIT_TOL = 1e-10
_REFIT_TOL = 1e-4
# A term may be redundant if its log, relative to the typical loss, is below this.
_NEGLIGIBLE_LOG_TERM = -7.0
# Fits times runs in one batch: few enough that the solver's arrays stay in cache.
_BATCH_ELEMENTS = 24_000
_EXPONENT_GRID = np.array([0.03, 0.07, 0.13, 0.2, 0.28, 0.38, 0.5, 0.7, 1.0, 1.6, 3.0, 7.0])
# Coefficients are logged, so a term must start positive: at least this share of the typical loss.
_MIN_STARTING_TERM = 1e-2


@dataclass(frozen=True, eq=False)
class LawRegression:
    """A fitting problem: the runs, the pinned parameters, tied exponents, and Huber's delta."""

    runs: Runs
    pins: Mapping[str, float]
    tied: bool
    delta: float

    @cached_property
    def form(self) -> LawForm:
        """The form of the law, which follows from the inputs of the runs."""
        return form_for(self.runs.inputs)

    @cached_property
    def parametrisation(self) -> Parametrisation:
        """The coordinates of the free parameters."""
        return Parametrisation.centred_on(self.runs, self.form, self.pins, self.tied)

    @property
    def n_free(self) -> int:
        """The number of free parameters."""
        return len(self.parametrisation.names)

    @property
    def residual_df(self) -> int:
        """The residual degrees of freedom."""
        return len(self.runs) - self.n_free

    @property
    def run_level_df(self) -> int:
        """The degrees of freedom that are left to show how much training runs vary.

        However many checkpoints a run has, it gives one observation of run-to-run variation. The
        floor and the size term can absorb that variation, so they count against the runs.
        """
        if not self.runs.has_checkpoints:
            return self.residual_df
        run_level = {"floor", "size_coef"} if self.tied else {"floor", "size_coef", "size_exponent"}
        return self.runs.n_independent - max(len(run_level & set(self.parametrisation.names)), 1)

    @property
    def min_runs(self) -> int:
        """The fewest distinct runs that leave a residual degree of freedom."""
        return self.n_free + 1

    def with_one_run_per_size(self) -> "LawRegression":
        """The same regression, with the rows of each size taken as checkpoints of one run."""
        return replace(self, runs=replace(self.runs, run_ids=self.runs.size_index))

    def fit(self) -> Floats:
        """The parameter vector of least objective, over all starting points."""
        starts = self.parametrisation.from_theta(_grid_starts(self.form, self.runs, self._n_starts))
        sample_weight = np.ones((len(starts), len(self.runs)))
        thetas, objectives = self._minimise(starts, sample_weight, _FIT_TOL)
        return self._drop_negligible_terms(thetas[np.nanargmin(objectives)])

    def refit(self, theta: Floats, sample_weight: Floats) -> Floats:
        """The local optimum reached from `theta`, for each row of weights on the runs."""
        starts = np.repeat(self.parametrisation.from_theta(theta[None]), len(sample_weight), axis=0)
        return self._minimise(starts, sample_weight, _REFIT_TOL)[0]

    def residuals(self, theta: Floats) -> Floats:
        """Each run's log loss minus the fitted log loss."""
        return self.runs.log_loss - np.log(self.form.loss(theta[None], self.runs.log_inputs)[0])

    def objective(self, theta: Floats) -> float:
        """The summed Huber loss of the residuals."""
        residuals = self.residuals(theta)
        psi = residuals.clip(-self.delta, self.delta)
        return float(psi @ (residuals - psi / 2))

    @property
    def _n_starts(self) -> int:
        # The grid ignores pins, ties and decay constants, so its ranking is then a weaker guide.
        if self.form.decays or self.n_free < len(self.form.parameters):
            return 36
        # With few runs the objective has several local minima; with many it is smooth.
        return min(max(3, 150_000 // self.runs.n_distinct**2), 72)

    def _drop_negligible_terms(self, theta: Floats) -> Floats:
        """Refit with tiny coefficients set to their lower bound, and keep the better fit.

        The solver works on log coefficients, so it approaches a coefficient of 0 only slowly.
        """
        z = self.parametrisation.from_theta(theta[None])
        is_coef = np.array([name.endswith("_coef") for name in self.parametrisation.names], bool)
        negligible = is_coef & (z < _NEGLIGIBLE_LOG_TERM)
        if not negligible.any():
            return theta
        start = np.where(negligible, self.parametrisation.low, z)
        reduced, _ = self._minimise(start, np.ones((1, len(self.runs))), _FIT_TOL)
        return min(theta, reduced[0], key=self.objective)

    def _minimise(self, starts: Floats, sample_weight: Floats, tol: float) -> tuple[Floats, Floats]:
        solver = HuberSolver(self.form, self.parametrisation, self.runs, self.delta)
        batch_size = max(1, _BATCH_ELEMENTS // len(self.runs))
        batches = (slice(first, first + batch_size) for first in range(0, len(starts), batch_size))
        solutions = [solver.minimise(starts[batch], sample_weight[batch], tol) for batch in batches]
        z, objectives = map(np.concatenate, zip(*solutions, strict=True))
        return self.parametrisation.to_theta(z), objectives


def _grid_starts(form: LawForm, runs: Runs, n_starts: int) -> Floats:
    """Up to `n_starts` parameter vectors from the grid of exponents, the best first."""
    n_terms, n_exponents = len(form.terms), len(_EXPONENT_GRID)
    log_inputs = runs.log_inputs[:n_terms]
    centre, mean_log_loss = log_inputs.mean(axis=1), runs.log_loss.mean()

    # The regressors are a constant, and each input to each power, scaled to a maximum of 1.
    log_powers = -_EXPONENT_GRID[:, None] * (log_inputs - centre[:, None])[:, None]
    log_maxima = log_powers.max(axis=2, keepdims=True)
    regressors = np.ones((1 + n_terms * n_exponents, len(runs)))
    regressors[1:] = np.exp(log_powers - log_maxima).reshape(-1, len(runs))
    # After dividing by the loss the target is 1, and residuals approximate those of the log loss.
    regressors *= np.exp(mean_log_loss - runs.log_loss)

    subsets = _regressor_subsets(n_terms)
    coefs = _linear_fits(regressors, subsets)
    padded_coefs = np.zeros((len(subsets), len(regressors)))
    padded_coefs[np.arange(len(subsets))[:, None], subsets] = coefs
    residuals = padded_coefs @ regressors
    residuals -= 1
    ranking = np.abs(residuals, out=residuals).sum(axis=1).argsort()
    chosen = _spread_over_ranks(ranking, n_starts)

    power_index = subsets[chosen, 1:] - 1
    exponents = _EXPONENT_GRID[power_index % n_exponents]
    log_terms_at_centre = np.log(coefs[chosen, 1:]) - log_maxima.ravel()[power_index]
    theta = np.empty((len(chosen), len(form.parameters)))
    theta[:, 0] = coefs[chosen, 0] * np.exp(mean_log_loss)
    theta[:, form.coef_slice] = log_terms_at_centre + mean_log_loss + exponents * centre
    theta[:, form.exponent_slice] = exponents
    theta[:, form.decay_slice] = np.log(list(form.decays.values()))
    return theta


@cache
def _regressor_subsets(n_terms: int) -> Ints:
    """For each grid point, the indices of its regressors: the constant, and one for each term."""
    grid = np.indices((len(_EXPONENT_GRID),) * n_terms).reshape(n_terms, -1).T
    return np.insert(1 + grid + len(_EXPONENT_GRID) * np.arange(n_terms), 0, 0, axis=1)


def _linear_fits(regressors: Floats, subsets: Ints) -> Floats:
    """Regress 1 on each subset by least squares, dropping the floor where it comes out negative."""
    gram = regressors @ regressors.T
    gram.flat[:: len(gram) + 1] *= 1 + 1e-9  # a tiny ridge, since regressors may be collinear
    grams = gram[subsets[:, :, None], subsets[:, None]]
    sums = regressors.sum(axis=1)[subsets, None]
    coefs = np.linalg.solve(grams, sums)[..., 0]
    negative = coefs[:, 0] < 0
    coefs[negative, 0] = 0
    coefs[negative, 1:] = np.linalg.solve(grams[negative, 1:, 1:], sums[negative, 1:])[..., 0]
    np.maximum(coefs[:, 1:], _MIN_STARTING_TERM, out=coefs[:, 1:])
    return coefs


def _spread_over_ranks(ranking: Ints, count: int) -> Ints:
    """`count` entries of `ranking`: the first few, and then ever more widely spaced ones.

    The best grid points tend to lead to the same local minimum, so they alone would miss others.
    """
    count = min(count, len(ranking))
    steps = np.arange(count)
    n_skipped = min(len(ranking) - count, count * (count - 1) // 2)
    return ranking[steps + n_skipped * steps**3 // max(count - 1, 1) ** 3]
