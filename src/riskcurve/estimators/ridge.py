"""`TunedRidge` and `TunedRidgeClassifier`: ridge that finds its own penalty."""

from numbers import Integral
from typing import Any, Self, cast, get_args

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, column_or_1d, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets

from riskcurve._types import Floats
from riskcurve.estimators.base import LinearModel, StreamingRegressor
from riskcurve.estimators.inputs import (
    TOO_FEW_ROWS,
    checked_features,
    checked_targets,
    dataset_of,
    fit_options,
    folds_of,
    grouped,
)
from riskcurve.estimators.streams import is_dask
from riskcurve.learners.filters import Ridge, RidgePath
from riskcurve.selection.tuning import Rule, Scheme, TunedFit, tune
from riskcurve.tables.dataset import Dataset, checked_weights


class _PenaltySearch(LinearModel):
    """The search for a penalty, and the fit with it."""

    alphas: Any
    cv: Any
    fit_intercept: bool
    rule: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_whole(
        self, data: Dataset[Any], groups: Any, labels: Any, *, is_vector: bool, per_target: bool
    ) -> None:
        """Tune and fit on rows that are all in memory. A classifier has their `labels`."""
        weighted = grouped(data, groups).without_zero_weights()
        cv: Scheme
        if not self._takes_shortcut(groups):
            cv = folds_of(self.cv, data, groups, labels)
        elif len(weighted) < 2:
            raise ValueError(TOO_FEW_ROWS)
        else:
            cv = "gcv" if self.cv == "gcv" else "loo"
        held_out = self._tune(weighted, cv, is_vector=is_vector, per_target=per_target).predictions
        self.cv_predictions_ = held_out[:, 0] if is_vector else held_out
        if data.weights is not None and len(weighted) < len(data):
            # No fit has seen the rows of weight zero, so the final one predicts them.
            predictions = data.X @ self.coef_.T + self.intercept_
            predictions[data.weights > 0] = self.cv_predictions_
            self.cv_predictions_ = predictions

    def _takes_shortcut(self, groups: Any) -> bool:
        if not isinstance(self.cv, str):
            return self.cv is None and groups is None
        if self.cv not in ("loo", "gcv"):
            raise ValueError(
                f"cv must be 'loo', 'gcv', a number of folds or a splitter, not {self.cv!r}."
            )
        if groups is not None:
            raise ValueError(
                f"cv={self.cv!r} cannot keep groups whole: leave cv out, or give folds."
            )
        return True

    def _tune(
        self, data: Dataset[Any], cv: Scheme, *, is_vector: bool, per_target: bool
    ) -> TunedFit[RidgePath]:
        if not isinstance(self.rule, str) or self.rule not in get_args(Rule):
            raise ValueError(f"rule must be 'min' or 'one_se', not {self.rule!r}.")
        if isinstance(self.alphas, str):
            raise ValueError(f"alphas must be numbers, or None to search, not {self.alphas!r}.")
        path = Ridge("auto" if self.alphas is None else self.alphas).fit(data, fit_options(self))
        tuned = tune(path, cv, rule=cast(Rule, self.rule), per_target=per_target)
        self._keep(*path.coefficients(tuned.value), is_vector=is_vector)
        self.alpha_, self.cv_error_, self.degrees_of_freedom_ = (
            point.item() if point.size == 1 else point[0]
            for point in (tuned.value, tuned.chosen.error, path.degrees_of_freedom(tuned.value))
        )
        self.alphas_, self.cv_errors_, self.cv_stderrs_ = (
            field[:, 0] if field.shape[1] == 1 else field
            for field in (tuned.curve.values, tuned.curve.error, tuned.curve.stderr)
        )
        return tuned


class TunedRidge(_PenaltySearch, StreamingRegressor):
    """Ridge regression with the penalty of least held-out error.

    It minimises ``|y - X b|^2 + alpha |b|^2``, with an unpenalised intercept, from one
    decomposition of the shorter side of X. X may be sparse.

    Parameters
    ----------
    alphas : float or sequence of float, optional
        The penalties to try, which may include zero. By default the range comes from the spectrum
        of X and the minimum is refined, so the overall scale of X makes no difference. That
        search takes a far weaker penalty only on clear evidence.
    cv : "loo", "gcv", int, splitter or iterable of splits, optional
        By default exact leave-one-out, or five folds of whole groups if `fit` is given `groups`.
        A number k means k consecutive blocks of the rows, as in scikit-learn, or of the groups.
        Rows given in parts or as a Dask array are tuned by GCV unless `cv` is a number. The folds
        of `partial_fit`, which cannot know where blocks would end, take every k-th row.
    fit_intercept : bool, default True
    rule : {"min", "one_se"}, default "min"
        The least error, or the largest penalty within one standard error of it.
    alpha_per_target : bool, default False
        Whether each target gets its own penalty. The attributes then gain an axis of targets.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    alpha_ : float
        The chosen penalty.
    cv_error_ : float
        Its held-out mean squared error, averaged over targets.
    alphas_, cv_errors_, cv_stderrs_ : ndarray
        The validation curve, by rising penalty. Standard errors come from the scatter over rows
        or, with folds, over folds.
    cv_predictions_ : ndarray in the shape of y
        Each row's held-out prediction, or NaN if no fold holds it out. Absent for rows given in
        parts.
    degrees_of_freedom_ : float
        The trace of the hat matrix, without the intercept's one.
    """

    _fewest_rows = 2

    def __init__(
        self,
        alphas: Any = None,
        cv: Any = None,
        fit_intercept: bool = True,
        *,
        rule: str = "min",
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.rule = rule
        self.alpha_per_target = alpha_per_target

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and fit. Rows of one group are held out together."""
        if is_dask(X):
            if groups is not None:
                raise ValueError(
                    "Folds of a Dask array cannot keep groups whole: leave groups out."
                )
            return self._fit_blocks(X, y, sample_weight)
        X, y = checked_features(self, X, reset=True), checked_targets(y)
        data = dataset_of(X, y, sample_weight)
        self._fit_whole(data, groups, None, is_vector=y.ndim == 1, per_target=self.alpha_per_target)
        self._factors = None
        return self

    def _n_folds(self) -> int:
        if isinstance(self.cv, Integral) and self.cv >= 2:  # type: ignore[operator]
            return int(self.cv)
        if self.cv not in (None, "gcv") or self.rule == "one_se":
            raise ValueError(
                "Rows given in parts are tuned by GCV, which has no standard errors, or by folds: "
                f"for cv={self.cv!r} with rule={self.rule!r}, give cv as a number of folds."
            )
        return 1

    def _fit_equivalent(self, data: Dataset[Floats], *, is_vector: bool) -> None:
        folds = [
            (np.flatnonzero(data.groups != fold), np.flatnonzero(data.groups == fold))
            for fold in range(data.n_groups or 1)
        ]
        cv: Scheme = folds if len(folds) > 1 else "gcv"
        self._tune(data, cv, is_vector=is_vector, per_target=self.alpha_per_target)
        if cv == "gcv":
            self.cv_stderrs_ = np.full_like(self.cv_errors_, np.nan)
        self.__dict__.pop("cv_predictions_", None)


class TunedRidgeClassifier(ClassifierMixin, _PenaltySearch):
    """`TunedRidge` on a target of +1 or -1 for each class; the largest prediction wins.

    Parameters
    ----------
    alphas, cv, fit_intercept, rule
        As for `TunedRidge`. The penalty minimises the held-out squared error of those targets,
        which is steadier than the error rate.
    class_weight : dict or "balanced", optional
        As in scikit-learn.

    Attributes
    ----------
    classes_ : ndarray
    cv_error_rate_ : float
        The weighted share of rows that are misclassified when held out.
    coef_, intercept_, alpha_, cv_error_, alphas_, cv_errors_, cv_stderrs_, cv_predictions_
        As for `TunedRidge`, with one target for two classes.
    """

    def __init__(
        self,
        alphas: Any = None,
        cv: Any = None,
        fit_intercept: bool = True,
        *,
        rule: str = "min",
        class_weight: Any = None,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.rule = rule
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and fit. Rows of one group are held out together."""
        X, y = checked_features(self, X, reset=True), column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y has one class; a classifier needs two or more.")
        weights = checked_weights(sample_weight, len(y))
        if self.class_weight is not None:
            weights = compute_sample_weight(self.class_weight, y) * (
                1 if weights is None else weights
            )
        signs = 2.0 * (codes[:, None] == np.arange(len(classes) == 2, len(classes))) - 1
        self._fit_whole(dataset_of(X, signs, weights), groups, y, is_vector=False, per_target=False)
        self.classes_ = classes
        held = ~np.isnan(self.cv_predictions_[:, 0])
        wrong = _winners(self.cv_predictions_[held]) != codes[held]
        self.cv_error_rate_ = float(
            np.average(wrong, weights=None if weights is None else weights[held])
        )
        return self

    def decision_function(self, X: Any) -> Floats:
        """The prediction for each class; with two classes, that for the second alone."""
        scores = self._linear(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Any:
        """The class of each row."""
        scores = self._linear(X)
        return self.classes_[_winners(scores)]


def _winners(scores: Floats) -> Any:
    return (scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)
