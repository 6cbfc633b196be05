"""`TunedRidge` and `TunedRidgeClassifier`: ridge that finds its own penalty."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import is_multilabel

from riskcurve._checks import require_flags
from riskcurve._types import Floats
from riskcurve.estimators.base import LinearModel, StreamingRegressor, winners
from riskcurve.estimators.columns import column_places, group_codes_of
from riskcurve.estimators.inputs import (
    checked_classes,
    checked_device_features,
    checked_features,
    checked_on_device,
    checked_targets,
    dataset_of,
    fit_options,
    on_host,
    with_class_weights,
)
from riskcurve.estimators.ridge_routes import RidgeSearch, RidgeSolution
from riskcurve.estimators.search import HeldOutIntervals, PenaltySearch, plain, with_unweighted_rows
from riskcurve.estimators.streams import is_dask
from riskcurve.learners.filters import Ridge
from riskcurve.linalg.devices import (
    DeviceMatrix,
    has_doubles,
    is_on_device,
    namespace,
    placed_like,
    to_host,
)
from riskcurve.selection.tuning import Scheme
from riskcurve.tables.dataset import Dataset


class _RidgeModel(PenaltySearch, LinearModel):
    """The search for a penalty, and the fit with it."""

    def _search(self, cv: Scheme | None) -> RidgeSearch:
        no_columns = np.zeros(0, np.intp)
        return RidgeSearch(Ridge(self._setting), fit_options(self), cv, self._rule, no_columns)

    def _keep_solution(self, solution: RidgeSolution, y: Any, *, is_vector: bool) -> None:
        """Set the attributes, with the coefficients in the precision and on the device of `y`."""
        slopes, intercepts = placed_like(solution.slopes, y), placed_like(solution.intercepts, y)
        self._keep(slopes, intercepts, is_vector=is_vector)
        self._keep_search(solution.curve, solution.chosen)
        self.degrees_of_freedom_ = plain(solution.degrees_of_freedom)


class TunedRidge(HeldOutIntervals, _RidgeModel, StreamingRegressor):
    """Ridge regression with the penalty of least held-out error.

    It minimises ``|y - X b|^2 + alpha |b|^2``, with an unpenalised intercept, from one
    decomposition of the shorter side of X. X may be sparse, and a large sparse X is fitted
    iteratively. PyTorch tensors, and other arrays of the array API, stay on their device.

    Parameters
    ----------
    alphas : float or sequence of float, optional
        The penalties to try, which may include zero. By default the range comes from the spectrum
        of X and the minimum is refined, so the overall scale of X makes no difference. That
        search takes a far weaker penalty only on clear evidence.
    cv : "loo", "gcv", int, splitter or iterable of splits, optional
        By default exact leave-one-out. It is five shuffled folds if `fit` is given `groups`, which
        they keep whole, or if X is sparse and too large to decompose.
        A number k means k consecutive blocks of the rows, as in scikit-learn, or of the groups.
        Rows given in parts or as a Dask array are tuned by GCV unless `cv` is a number. The folds
        of `partial_fit`, which cannot know where blocks would end, take every k-th row.
    fit_intercept : bool, default True
    rule : {"min", "one_se"}, default "min"
        The least error, or the largest penalty within one standard error of it.
    alpha_per_target : bool, default False
        Whether each target gets its own penalty. The attributes then gain an axis of targets.
    unpenalized : column or sequence of columns, optional
        Columns that are not shrunk (fixed effects), by name, by place from 0, or as a mask.
    feature_groups : sequence or dict, optional
        A label for each column, or a dict from each label to a list of its columns. Each group gets
        its own penalty. Their ratios come from restricted maximum likelihood, and their common size
        from the held-out error; `alphas` are then those of the least penalised group.
    heritability : bool, default False
        Whether to estimate `heritability_`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    alpha_ : float or ndarray of shape (n_groups,)
        The chosen penalty, or that of each group.
    feature_groups_ : list
        The label of each group, in the order of their first columns.
    heritability_ : float or ndarray of shape (n_groups,)
        The share of the variance, after the unpenalised columns, that the others explain, by
        restricted maximum likelihood. Several targets add a last axis.
    cv_error_ : float
        Its held-out mean squared error, averaged over targets.
    alphas_, cv_errors_, cv_stderrs_ : ndarray
        The validation curve, by rising penalty. Standard errors come from the scatter over rows
        or, with folds, over folds.
    cv_predictions_ : ndarray in the shape of y
        Each row's held-out prediction, or NaN if no fold holds it out. Absent for rows given in
        parts.
    degrees_of_freedom_ : float
        The trace of the hat matrix, without the intercept and the unpenalised columns. NaN for an
        iterative fit.

    Notes
    -----
    If X and several targets are all float32, so are the coefficients and the predictions.
    """

    _fewest_rows = 2
    # A pickle from a release without these parameters has no attributes for them.
    unpenalized: Any = None
    feature_groups: Any = None
    heritability = False

    def __init__(
        self,
        alphas: Any = None,
        cv: Any = None,
        fit_intercept: bool = True,
        *,
        rule: str = "min",
        alpha_per_target: bool = False,
        unpenalized: Any = None,
        feature_groups: Any = None,
        heritability: bool = False,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.rule = rule
        self.alpha_per_target = alpha_per_target
        self.unpenalized = unpenalized
        self.feature_groups = feature_groups
        self.heritability = heritability

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and fit. Rows of one group are held out together."""
        if is_dask(X):
            if groups is not None:
                raise ValueError(
                    "Folds of a Dask array cannot keep groups whole: leave groups out."
                )
            return self._fit_blocks(X, y, sample_weight)
        if is_on_device(X):
            data, y = self._device_data(X, y, sample_weight)
        else:
            data, y = self._host_data(X, y, sample_weight)
        rows, cv = self._rows_and_scheme(data, groups)
        solution = self._search(cv).solve(rows)
        self._keep_solution(solution, y, is_vector=y.ndim == 1)
        held_out = placed_like(solution.held_out, y)
        self._keep_residuals(rows, held_out)
        held_out = with_unweighted_rows(held_out, data, self._times_coefficients)
        self.cv_predictions_ = held_out[:, 0] if y.ndim == 1 else held_out
        self._factors = None
        return self

    def _host_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Dataset[Any], Any]:
        """The dataset, and y in the precision that the results are to have."""
        X = checked_features(self, X, reset=True, keep_single=True)
        y = checked_targets(y, keep_single=X.dtype == np.float32)
        if y.size == len(y):  # single precision pays only with several targets
            y = y.astype(np.float64, copy=False)
        return dataset_of(X.astype(np.float64, copy=False), y, sample_weight), y

    def _device_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Dataset[Any], Any]:
        """The dataset, and y on the device of X, in the wider of their precisions."""
        X = checked_device_features(self, X, reset=True)
        if is_on_device(y):
            y = checked_on_device(y, "y", (1, 2))
        else:
            y = checked_targets(y, keep_single=True)
        xp = namespace(X)
        # Single precision would round away a target with a large offset, such as a time.
        needs_double = namespace(y).finfo(y.dtype).bits > 32 and has_doubles(X)
        y = placed_like(y, xp.astype(X[:1, :], xp.float64) if needs_double else X)
        # Blank arrays stand for X and y, so that the lengths are checked without moving either.
        weights = dataset_of(np.empty(X.shape[0]), np.empty(y.shape[0]), sample_weight).weights
        # The decomposition needs double precision, so without it the host takes over that part.
        features = DeviceMatrix(X) if has_doubles(X) else to_host(X).astype(np.float64)
        targets: Any = DeviceMatrix(namespace(y).reshape(y, (y.shape[0], -1)))
        return Dataset(features, targets, weights), y

    def _search(self, cv: Scheme | None) -> RidgeSearch:
        require_flags(alpha_per_target=self.alpha_per_target, heritability=self.heritability)
        unpenalized, codes = column_places(self.unpenalized, self, "unpenalized"), None
        self.__dict__.pop("feature_groups_", None)
        if self.feature_groups is not None:
            codes, self.feature_groups_ = group_codes_of(self.feature_groups, self, unpenalized)
        return replace(
            super()._search(cv),
            unpenalized=unpenalized,
            codes=codes if codes is not None and codes.max() >= 0 else None,
            per_target=self.alpha_per_target,
            heritability=self.heritability,
        )

    def _keep_solution(self, solution: RidgeSolution, y: Any, *, is_vector: bool) -> None:
        super()._keep_solution(solution, y, is_vector=is_vector)
        has_groups = self.feature_groups is not None
        for name, values in (
            ("alpha_", solution.penalties),
            ("heritability_", solution.heritability),
        ):
            if values is None:
                self.__dict__.pop(name, None)
            elif has_groups:
                setattr(self, name, values[:, 0] if values.shape[1] == 1 else values)
            else:
                setattr(self, name, plain(values))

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
        self._keep_solution(self._search(cv).solve(data), data.y, is_vector=is_vector)
        if cv == "gcv":
            self.cv_stderrs_ = np.full_like(self.cv_errors_, np.nan)
        for name in ("cv_predictions_", "_residuals"):
            self.__dict__.pop(name, None)


class TunedRidgeClassifier(ClassifierMixin, _RidgeModel):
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
        The labels or, if y has a 0/1 column for each of several labels, the columns' places.
    cv_error_rate_ : float
        The weighted share of rows, or of their 0/1 labels, that are wrong when held out. Under
        leave-one-out, the intercept is that of all the rows, or noise would be wrong every time.
    coef_, intercept_, alpha_, cv_error_, alphas_, cv_errors_, cv_stderrs_, cv_predictions_
        As for `TunedRidge`, with one target for two classes.
    """

    _is_multilabel = False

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune and fit. Rows of one group are held out together."""
        X, y = checked_features(self, X, reset=True), on_host(y)
        if isinstance(y, pd.DataFrame) and y.shape[1] > 1 and (y.dtypes == "boolean").any():
            y = y.astype(float)  # scikit-learn does not take pandas' nullable booleans for labels
        self._is_multilabel = is_multilabel(y)
        if self._is_multilabel:
            y = y.toarray() if sparse.issparse(y) else np.asarray(y)
            classes, is_member = np.arange(y.shape[1]), y == y.max(initial=1)
            weights = with_class_weights(y, sample_weight, self.class_weight)
        else:
            classes, y, weights = checked_classes(y, sample_weight, self.class_weight)
            # Two classes need only one target, that of the second.
            targeted = [1] if len(classes) == 2 else np.arange(len(classes))
            is_member = y[:, None] == targeted
        data = dataset_of(X, 2.0 * is_member - 1, weights)
        rows, cv = self._rows_and_scheme(data, groups, y)
        solution = self._search(cv).solve(rows)
        self._keep_solution(solution, data.y, is_vector=False)
        self.classes_ = classes
        self.cv_predictions_ = with_unweighted_rows(
            solution.held_out, data, self._times_coefficients
        )
        held = ~np.isnan(self.cv_predictions_[:, 0])
        scores = self.cv_predictions_[held]
        # The default is leave-one-out, unless the fit was iterative and so used folds.
        is_iterative = np.isnan(self.degrees_of_freedom_)
        left_one_out = (cv is None or isinstance(cv, str)) and not is_iterative
        if left_one_out and self.fit_intercept:
            scores = scores + _intercept_shifts(data)[held]
        if self._is_multilabel:
            wrong = ((scores > 0) != is_member[held]).mean(axis=1)
        else:
            wrong = winners(scores) != y[held]
        held_weights = None if weights is None else weights[held]
        self.cv_error_rate_ = float(np.average(wrong, weights=held_weights))
        return self

    def decision_function(self, X: Any) -> Floats:
        """The prediction for each class; with two classes, that for the second alone."""
        scores = self._linear(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Any:
        """The class of each row, or a 0/1 column for each of several labels."""
        scores = self._linear(X)
        if self._is_multilabel:
            return (scores > 0).astype(np.intp)
        return self.classes_[winners(scores)]


def _intercept_shifts(data: Dataset[Any]) -> Floats:
    """How far each row's absence moves the mean target, and so the intercept, away from that row.

    Where the model learns little else, that alone would get every row's class wrong.
    """
    weights = np.ones(len(data)) if data.weights is None else data.weights
    return (data.y - data.target_mean) * (weights / (weights.sum() - weights))[:, None]
