"""Diagnostics of a fit: outliers, the scatter of the runs, and identifiability."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from riskcurve._types import Bools, Floats
from riskcurve.scaling.laws import EXPONENTS, LawForm
from riskcurve.scaling.regression import LawRegression
from riskcurve.scaling.runs import Runs, log_budget_of

# The median absolute value of a standard normal variable.
_NORMAL_MAD = 0.6745
# The efficiency of the median absolute residual, relative to the standard deviation.
_MAD_EFFICIENCY = 0.37
# A log residual below this is never an outlier, however well the other runs fit.
_MIN_OUTLIER = 1e-3

# The scatter near a budget is measured on half of the runs, but on no fewer than this.
_MIN_SCATTER_RUNS = 10
# Budgets or sizes whose logs differ by less than this count as tied.
TIE_TOL = 0.02

# Singular values of the Jacobian below this share of the largest count as 0.
_RANK_TOL = 1e-7
# A parameter or a prediction changes along a null direction if its derivative exceeds this.
_CHANGE_TOL = 1e-4
# Log size and log data are collinear if no run is further than this from their regression line.
_COLLINEAR_TOL = 0.05


@dataclass(frozen=True)
class Outlier:
    """A run far from the law: its `row` as given, from 0, and its loss and the law's."""

    row: int
    loss: float
    fitted: float


def find_outliers(regression: LawRegression, theta: Floats) -> tuple[Outlier, ...]:
    """The runs that fail a Bonferroni test at 5% with a robust scale, furthest first."""
    runs, residuals = regression.runs, regression.residuals(theta)
    sigma = np.median(_uninterpolated(regression, theta)[0]) / _NORMAL_MAD
    df = max(_MAD_EFFICIENCY * regression.residual_df, 1)
    critical_value = stdtrit(df, 1 - 0.025 / len(runs))
    n_outliers = np.count_nonzero(np.abs(residuals) > max(critical_value * sigma, _MIN_OUTLIER))
    return tuple(
        Outlier(int(runs.rows[i]), float(runs.loss[i]), float(runs.loss[i] / np.exp(residuals[i])))
        for i in np.argsort(-np.abs(residuals))[:n_outliers]
    )


def residual_scale(regression: LawRegression, theta: Floats) -> float:
    """The standard deviation of the runs about the law, from their mean absolute log residual."""
    return float(np.sqrt(np.pi / 2) * _uninterpolated(regression, theta)[0].mean())


def residual_margin(regression: LawRegression, theta: Floats, log_budget: Floats) -> Floats:
    """The distance from the law, in log loss, within which 95% of runs fall at each budget.

    Small runs often scatter far more than large ones. So the margin is measured on the smaller and
    on the larger half of the runs, and interpolated between their middles.
    """
    residuals, budgets = _uninterpolated(regression, theta)
    count = min(max((len(budgets) + 1) // 2, _MIN_SCATTER_RUNS), len(budgets))
    ordered = np.sort(budgets)
    halves = [budgets <= ordered[count - 1] + TIE_TOL, budgets >= ordered[-count] - TIE_TOL]
    margins = [_upper_quantile(residuals[half]) for half in halves]
    return np.interp(log_budget, [np.median(budgets[half]) for half in halves], margins)


def _upper_quantile(residuals: Floats) -> float:
    """The 95% quantile of absolute residuals."""
    # The largest of k residuals exceeds a new one only k times in k + 1. With fewer than 19, that
    # is less than 95%, and the rest of the way is taken as for a normal distribution.
    reached = min(len(residuals) / (len(residuals) + 1), 0.95)
    shortfall = ndtri(0.975) / ndtri((1 + reached) / 2)
    return float(shortfall * np.quantile(residuals, 0.95, method="median_unbiased"))


def _uninterpolated(regression: LawRegression, theta: Floats) -> tuple[Floats, Floats]:
    """Absolute residuals and log budgets, without the `n_free` runs that an L1 fit interpolates."""
    residuals = np.abs(regression.residuals(theta))
    kept = np.argsort(residuals)[regression.n_free :]
    return residuals[kept], regression.runs.log_budget[kept]


def log_extrapolation(runs: Runs, log_inputs: Floats) -> Floats:
    """The log of the greatest factor by which an input, or compute, lies outside the runs'."""
    seen = np.vstack([runs.log_inputs, runs.log_budget])
    asked = np.vstack([log_inputs, log_budget_of(log_inputs)])
    above = asked - seen.max(axis=1)[:, None]
    below = seen.min(axis=1)[:, None] - asked
    return np.maximum(above, below).max(axis=0).clip(0)


def scaled_down_to(runs: Runs, log_inputs: Floats) -> Floats:
    """Each point, reduced until neither an input nor compute exceeds the greatest of the runs."""
    within = np.minimum(log_inputs, runs.log_inputs.max(axis=1)[:, None])
    excess_budget = (log_budget_of(within) - runs.log_budget.max()).clip(0)
    return within - excess_budget / 2


def without_largest(regression: LawRegression, count: int, log_key: Floats) -> LawRegression | None:
    """Drop the `count` runs of largest `log_key` and their ties. None if too few are left."""
    keys = regression.runs.run_maxima(log_key)
    if count >= len(keys):
        return None
    kept = keys < np.sort(keys)[-count] - TIE_TOL
    return restricted(regression, kept[regression.runs.run_index])


def restricted(regression: LawRegression, kept: Bools) -> LawRegression | None:
    """The regression on some of its runs. None if they are too few to fit."""
    reduced = replace(regression, runs=regression.runs[kept])
    enough = reduced.runs.n_distinct >= regression.min_runs and reduced.run_level_df > 0
    return reduced if enough else None


@dataclass(frozen=True, eq=False)
class Identifiability:
    """Which parameters and predictions the runs cannot determine.

    Attributes
    ----------
    unidentified, reasons
        The names of those parameters, and the causes in words.
    null_spaces
        Pairs of a parameter vector and the directions from it, one a row, in which no run's
        fitted loss changes.
    line
        The slope and intercept of log data on log size, if all runs lie on one rising line.
    """

    unidentified: tuple[str, ...]
    reasons: tuple[str, ...]
    null_spaces: tuple[tuple[Floats, Floats], ...]
    line: tuple[float, float] | None

    def not_estimable(self, form: LawForm, log_inputs: Floats) -> Bools:
        """Whether laws that fit the runs equally well predict different losses at each point."""
        differ = np.zeros(log_inputs.shape[1], bool)
        for theta, directions in self.null_spaces:
            _, jacobian = form.linearise(theta[None], log_inputs)
            differ |= (np.abs(directions @ jacobian[0]) > _CHANGE_TOL).any(axis=0)
        if self.line is not None:
            log_size, log_data = log_inputs[:2]
            differ |= np.abs(log_data - np.polyval(self.line, log_size)) > _COLLINEAR_TOL
        return differ


def check_identifiability(regression: LawRegression, theta: Floats) -> Identifiability:
    """Look for a rank-deficient Jacobian, and for collinearity of log size and log data.

    Where many laws fit equally well, rounding decides which the solver returns. It may return one
    with a term that is negligible at some runs, and the Jacobian there does not show that the term
    is confounded with the floor. So the rank is also checked at a generic parameter vector, where
    it depends only on the inputs of the runs.
    """
    form, parametrisation = regression.form, regression.parametrisation
    if regression.run_level_df < 1:
        reason = "they are checkpoints of too few runs to tell the law from run-to-run variation"
        free = tuple(name for name in form.parameters if name not in regression.pins)
        return Identifiability(free, (reason,), ((theta, parametrisation.basis),), None)
    generic = _generic_theta(regression, theta)
    not_decay = np.array([name not in form.decays for name in parametrisation.names], bool)
    null_spaces = (
        (theta, _null_space(regression, theta, parametrisation.basis)),
        (generic, _null_space(regression, generic, parametrisation.basis[not_decay])),
    )
    directions = np.vstack([null_space for _, null_space in null_spaces])
    changes = (np.abs(directions @ parametrisation.centring) > _CHANGE_TOL).any(axis=0)
    names = {form.parameters[index] for index in np.flatnonzero(changes)}
    reasons = _rank_deficiency_reasons(regression, names) if names else []

    if (line := _collinear_line(regression)) is not None:
        # Along the line both terms are powers of size, so they can be exchanged.
        names |= {"size_coef", "data_coef"}
        if not regression.tied:
            names |= set(EXPONENTS)
            if "floor" not in regression.pins:
                names.add("floor")  # a term with an exponent near 0 can replace the floor
        reasons = ["data grows in step with size, so vary the data for each size"]
    unidentified = tuple(name for name in form.parameters if name in names)
    return Identifiability(unidentified, tuple(reasons), null_spaces, line)


def testable(runs: Runs, train: LawRegression, theta: Floats) -> Runs:
    """Those of `runs` that lie beyond a fit to some of them, and that it determines.

    The early checkpoints of a held-out run are no extrapolation. And where the fit leaves a loss
    open, as two sizes do for a third, its error is an accident of the solver.
    """
    undetermined = check_identifiability(train, theta).not_estimable(train.form, runs.log_inputs)
    return runs[~undetermined & (runs.log_budget > train.runs.log_budget.max())]


def _null_space(regression: LawRegression, theta: Floats, basis: Floats) -> Floats:
    """The combinations of the rows of `basis` that, to first order, change no fitted loss."""
    _, jacobian = regression.form.linearise(theta[None], regression.runs.log_inputs)
    vectors, singular_values, _ = np.linalg.svd(basis @ jacobian[0], full_matrices=False)
    is_null = singular_values <= _RANK_TOL * singular_values.max(initial=0)
    return vectors.T[is_null] @ basis


def _generic_theta(regression: LawRegression, theta: Floats) -> Floats:
    """A law whose floor and terms are equal mid-range, each term falling by e across the runs."""
    n_terms, parametrisation = len(regression.form.terms), regression.parametrisation
    log_inputs = regression.runs.log_inputs[:n_terms]
    log_term = regression.runs.log_loss.mean() - np.log(n_terms + 1)
    exponents = 1 / np.maximum(np.ptp(log_inputs, axis=1), 1)
    generic = theta.copy()
    generic[0] = np.exp(log_term)
    generic[regression.form.coef_slice] = log_term + exponents * log_inputs.mean(axis=1)
    generic[regression.form.exponent_slice] = exponents
    # The round trip imposes the pins, ties and bounds.
    return parametrisation.to_theta(parametrisation.from_theta(generic[None]))[0]


def _rank_deficiency_reasons(regression: LawRegression, unidentified: set[str]) -> list[str]:
    runs, reasons = regression.runs, []
    for term, amounts in zip(regression.form.terms, runs.amounts, strict=False):
        if f"{term}_coef" in unidentified and (count := len(np.unique(amounts))) < 3:
            values = "one value" if count == 1 else "two values"
            reasons.append(f"{term} takes only {values}, and a term needs three")
    if "data_decay" in unidentified and (runs.amounts[1] == runs.amounts[2]).all():
        reasons.append("no run repeats its data")
    return reasons or [
        "other values fit just as well, as when the loss does not fall with an input"
    ]


def _collinear_line(regression: LawRegression) -> tuple[float, float] | None:
    """The slope and intercept of log data on log size, if that line confounds the two terms."""
    form, log_inputs = regression.form, regression.runs.log_inputs[:2]
    # Pinning a coefficient or an exponent tells the two terms apart.
    if len(form.terms) < 2 or regression.pins.keys() & {"size_coef", "data_coef", *EXPONENTS}:
        return None
    centre = log_inputs.mean(axis=1)
    size, data = log_inputs - centre[:, None]
    if min(np.ptp(size), np.ptp(data)) < _COLLINEAR_TOL:
        return None
    slope = float(size @ data / (size @ size))
    if slope <= 0 or np.abs(data - slope * size).max() > _COLLINEAR_TOL:
        return None
    return slope, float(centre[1] - slope * centre[0])
