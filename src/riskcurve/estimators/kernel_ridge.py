"""`TunedKernelRidge`: kernel ridge that finds its own penalty and bandwidth."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from riskcurve._checks import require_flags
from riskcurve._types import Floats
from riskcurve.estimators.inputs import (
    checked_features,
    checked_targets,
    dataset_of,
    fit_options,
    on_host,
)
from riskcurve.estimators.search import HeldOutIntervals, PenaltySearch, plain, with_unweighted_rows
from riskcurve.learners.kernel_ridge import KernelPath, KernelRidge
from riskcurve.learners.many_targets import ManyTargetsPath, for_all_targets
from riskcurve.linalg.kernels import kernel_times
from riskcurve.selection.bandwidth import with_tuned_bandwidth
from riskcurve.selection.tuning import tune


class TunedKernelRidge(MultiOutputMixin, RegressorMixin, HeldOutIntervals, PenaltySearch):
    """Kernel ridge regression with the penalty and the bandwidth of least held-out error.

    It minimises ``|y - f(X) - intercept|^2 + alpha |f|^2``, with the norm that the kernel defines.
    Distances mix the columns, so standardise them first unless they share a unit.

    Parameters
    ----------
    alphas, cv, fit_intercept, rule, alpha_per_target
        As for `TunedRidge`. By default each penalty is validated by exact leave-one-out.
    kernel : {"gaussian", "laplace", "polynomial", "precomputed"}, default "gaussian"
        For rows x and z at the bandwidth h, these are ``exp(-|x - z|^2 / (2 h^2))``,
        ``exp(-|x - z| / h)`` and ``(1 + x'z / h^2)^degree``. With "precomputed", `fit` takes the
        square kernel of the training rows, and `predict` that of new rows with them.
    bandwidth : float, optional
        In the units of X. By default it searches; all targets share the result.
    degree : int, default 3
        That of the polynomial kernel.
    n_landmarks : int, optional
        With more rows than this, f is a combination of the kernels of so many random rows. By
        default, fits to 6,000 rows are exact, and larger ones take 2,000 landmarks and warn.

    Attributes
    ----------
    X_fit_ : ndarray of shape (n_centres, n_features)
        A copy of the rows whose kernels make up f. With "precomputed", a column of their places.
    dual_coef_ : ndarray of shape (n_centres,) or (n_centres, n_targets)
    intercept_ : float or ndarray of shape (n_targets,)
    bandwidth_ : float, or None for a precomputed kernel
    n_landmarks_ : int, or None if the fit is exact
    alpha_, cv_error_, alphas_, cv_errors_, cv_stderrs_, cv_predictions_, degrees_of_freedom_
        As for `TunedRidge`, at that bandwidth.
    """

    def __init__(
        self,
        alphas: Any = None,
        cv: Any = None,
        fit_intercept: bool = True,
        *,
        kernel: str = "gaussian",
        bandwidth: float | None = None,
        degree: int = 3,
        n_landmarks: int | None = None,
        rule: str = "min",
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.degree = degree
        self.n_landmarks = n_landmarks
        self.rule = rule
        self.alpha_per_target = alpha_per_target

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and fit. Rows of one group are held out together."""
        require_flags(alpha_per_target=self.alpha_per_target)
        X, y, options = checked_features(self, X, reset=True), checked_targets(y), fit_options(self)
        data = dataset_of(X, y, sample_weight)
        kernel: Any = self.kernel
        if kernel == "precomputed":
            data, kernel = replace(data, X=np.arange(len(X))[:, None]), _Precomputed(X)
        learner = KernelRidge(
            self._setting,
            kernel=kernel,
            bandwidth="auto" if self.bandwidth is None else self.bandwidth,
            degree=self.degree,
            n_landmarks=self.n_landmarks,
        )
        rows, cv = self._rows_and_scheme(data, groups)
        if self.n_landmarks is None:
            for note in learner.notes(len(rows)):
                warnings.warn(note, stacklevel=2)
        learner.require_memory(len(rows))
        learner = with_tuned_bandwidth(learner, rows, options, cv)
        path = for_all_targets(rows, lambda some: learner.fit(some, options))
        tuned = tune(path, cv, rule=self._rule, per_target=self.alpha_per_target)
        fitted = path.ridge if isinstance(path, ManyTargetsPath) else path
        assert isinstance(fitted, KernelPath)
        slopes, intercepts = path.coefficients(tuned.value)
        duals = fitted.duals(slopes)

        self.X_fit_ = fitted.centres.copy()
        self.dual_coef_ = duals[:, 0] if y.ndim == 1 else duals
        self.intercept_ = float(intercepts[0]) if y.ndim == 1 else intercepts
        self._kernel = None if self.kernel == "precomputed" else fitted.kernel
        self.bandwidth_ = getattr(self._kernel, "bandwidth", None)
        self.n_landmarks_ = learner.landmark_count(len(rows))
        self.degrees_of_freedom_ = plain(path.degrees_of_freedom(tuned.value))
        self._keep_search(tuned.curve, tuned.chosen)
        self._keep_residuals(rows, tuned.predictions)
        held_out = with_unweighted_rows(tuned.predictions, replace(data, X=X), self._predict)
        self.cv_predictions_ = held_out.reshape(y.shape)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the targets of the rows of X."""
        check_is_fitted(self, "dual_coef_")
        if self._kernel is None:  # scikit-learn's checks want a gap named before a wrong width
            check_array(on_host(X), input_name="X")
        return self._predict(checked_features(self, X, reset=False))

    def _predict(self, X: Floats) -> Floats:
        if self._kernel is None:
            return X[:, self.X_fit_[:, 0]] @ self.dual_coef_ + self.intercept_
        duals = self.dual_coef_.reshape(len(self.X_fit_), -1)
        predictions = kernel_times(self._kernel, X, self.X_fit_, duals) + self.intercept_
        return predictions.reshape(len(X), *self.dual_coef_.shape[1:])


@dataclass(frozen=True, eq=False)
class _Precomputed:
    """A kernel that is looked up, for rows that hold only their place in its matrix."""

    matrix: Floats

    def __post_init__(self) -> None:
        K = self.matrix
        if K.shape[0] != K.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {K.shape}.")
        if np.abs(K - K.T).max() > 1e-4 * np.abs(K).max():
            raise ValueError(
                "A precomputed kernel must be symmetric. Check that its rows and its columns are "
                "in the same order."
            )

    def __call__(self, rows: Any, columns: Any) -> Floats:
        return self.matrix[np.ix_(rows[:, 0], columns[:, 0])]
