"""`EarlyStoppingRegressor`: gradient descent, stopped where the held-out error is least."""

import warnings
from typing import Any, Self, cast

from sklearn.exceptions import ConvergenceWarning

from riskcurve._checks import checked_count
from riskcurve.estimators.base import LinearRegressor
from riskcurve.estimators.inputs import (
    checked_features,
    checked_targets,
    dataset_of,
    fit_options,
    folds_of,
    grouped,
)
from riskcurve.estimators.search import CrossValidated, HeldOutIntervals
from riskcurve.learners.filters import GradientDescent
from riskcurve.selection.tuning import tune

_NEVER_CONVERGES = (
    "Gradient descent never converged: even 1e19 steps leave some directions of X unfitted, as "
    "when its columns are on very different scales. Standardise them, or use TunedRidge."
)


class EarlyStoppingRegressor(HeldOutIntervals, CrossValidated, LinearRegressor):
    """Gradient descent on the squared error from zero, stopped by cross-validation.

    No step is actually taken: all iterates come from one decomposition a fold. Folds are needed,
    since leave-one-out shortcuts and GCV hold for ridge and not for early stopping.

    Parameters
    ----------
    max_steps : int, optional
        The latest stop. By default, descent may run to convergence, or for about 1e19 steps.
    cv : int, splitter or iterable of splits, optional
        By default five shuffled folds, the same on every run, which keep any `groups` whole. A
        number means consecutive blocks of rows or groups, as for `TunedRidge`.
    fit_intercept : bool, default True
    step_size : float, optional
        The step on ``|y - X b|^2 / (2 n)``. By default half of the largest stable one.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    steps_ : int
        The chosen stop.
    step_size_ : float
    cv_error_ : float
        The held-out mean squared error at that stop, averaged over targets.
    cv_steps_, cv_errors_, cv_stderrs_ : ndarray
        The validation curve, with standard errors over folds.
    degrees_of_freedom_ : float
        The trace of the hat matrix, without the intercept's one.
    """

    def __init__(
        self,
        max_steps: int | None = None,
        cv: Any = None,
        fit_intercept: bool = True,
        *,
        step_size: float | None = None,
    ) -> None:
        self.max_steps = max_steps
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.step_size = step_size

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and fit. Rows of one group are held out together."""
        latest = None if self.max_steps is None else checked_count(self.max_steps, "max_steps")
        X, y = checked_features(self, X, reset=True), checked_targets(y)
        data = dataset_of(X, y, sample_weight)
        descent = GradientDescent("auto", step_size=self.step_size)
        path = descent.fit(grouped(data, groups).without_zero_weights(), fit_options(self))
        tuned = tune(path, folds_of(self.cv, data, groups), at_most=latest)
        if latest is None and path.degrees_of_freedom(tuned.curve.values[-1:]) < path.rank - 0.5:
            warnings.warn(_NEVER_CONVERGES, ConvergenceWarning, stacklevel=2)
        self._keep(*path.coefficients(tuned.value), is_vector=y.ndim == 1)
        self._keep_residuals(path.data, tuned.predictions)
        self.steps_ = int(tuned.value.item())
        self.step_size_ = cast(GradientDescent, path.learner).step_size
        self.cv_error_ = tuned.chosen.error.item()
        self.cv_steps_ = tuned.curve.values[:, 0]
        self.cv_errors_, self.cv_stderrs_ = tuned.curve.error[:, 0], tuned.curve.stderr[:, 0]
        self.degrees_of_freedom_ = path.degrees_of_freedom(tuned.value).item()
        return self
