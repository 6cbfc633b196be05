"""`EarlyStoppingRegressor`: gradient descent, stopped where the held-out error is least."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from riskcurve.estimators.base import LinearRegressor
from riskcurve.estimators.rows import Rows, checked_features, checked_targets, checked_weights
from riskcurve.learners.filters import GradientDescent
from riskcurve.learners.fits import FilterPath
from riskcurve.learners.tuning import least_error, steadied
from riskcurve.learners.validation import Folds


class EarlyStoppingRegressor(LinearRegressor):
    """Gradient descent on the squared error from zero, stopped by cross-validation.

    No step is actually taken: all iterates come from one decomposition a fold. Folds are needed,
    since leave-one-out shortcuts and GCV hold for ridge and not for early stopping.

    Parameters
    ----------
    max_steps : int, optional
        The latest stop. By default, descent may run to convergence, or for about 1e19 steps.
    cv : int, splitter or iterable of splits, optional
        By default five shuffled folds, the same on every run, which keep any `groups` whole.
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and fit. Rows of one group are held out together."""
        latest = self.max_steps
        if latest is not None and not (isinstance(latest, Integral) and latest >= 1):
            raise ValueError(f"max_steps must be a whole number from 1, or None, not {latest!r}.")
        X, y = checked_features(self, X, reset=True), checked_targets(y)
        rows = Rows.of(X, y, checked_weights(sample_weight, len(y)))
        splits = rows.splits(self.cv, X, y, groups)
        descent = GradientDescent("auto", step_size=self.step_size)
        path = FilterPath(descent, rows.design(self.fit_intercept), rows.y)
        steps = path.candidates()
        if latest is not None:
            steps = np.append(steps[steps < latest], latest)
        curve = Folds(path, rows.X, rows.y, splits, rows.weights).validate(steps[:, None])
        chosen = steadied(least_error(curve), curve, path)
        self._keep(*path.coefficients(chosen.values), is_vector=y.ndim == 1)
        assert isinstance(path.learner, GradientDescent)
        self.steps_, self.step_size_ = int(chosen.values.item()), path.learner.step_size
        self.cv_error_ = chosen.error.item()
        self.cv_steps_, self.cv_errors_, self.cv_stderrs_ = (
            steps,
            curve.error[:, 0],
            curve.stderr[:, 0],
        )
        self.degrees_of_freedom_ = path.degrees_of_freedom(chosen.values).item()
        return self
