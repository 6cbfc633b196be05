"""`TunedLogistic`: logistic regression that finds its own penalty."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin

from riskcurve._types import Floats
from riskcurve.estimators.base import LinearModel, winners
from riskcurve.estimators.inputs import checked_classes, checked_features, dataset_of, fit_options
from riskcurve.estimators.search import PenaltySearch, with_unweighted_rows
from riskcurve.learners.logistic.likelihood import probabilities_of
from riskcurve.learners.logistic.path import Logistic
from riskcurve.selection.tuning import tune
from riskcurve.tables.targets import Target


class TunedLogistic(ClassifierMixin, PenaltySearch, LinearModel):
    """L2 logistic regression, binary or multinomial, with the penalty of least held-out log loss.

    It minimises the summed log loss plus ``alpha / 2`` times the squared norm of the coefficients,
    so alpha is scikit-learn's ``1 / C``. The intercept is not penalised. X may be sparse.

    Parameters
    ----------
    alphas : float or sequence of float, optional
        The positive penalties to try. By default it searches, over a range that comes from X, so
        the overall scale of X makes no difference.
    cv : "loo", int, splitter or iterable of splits, optional
        "loo" is approximate leave-one-out. That is the default where it is cheaper than five
        stratified folds, which are used otherwise, and always with `groups`. A number k means k
        consecutive blocks of each class, as in scikit-learn, or of the groups.
    fit_intercept : bool, default True
    rule : {"min", "one_se"}, default "min"
        The least error, or the largest penalty within one standard error of it.
    class_weight : dict or "balanced", optional
        As in scikit-learn. The probabilities are then those of the reweighted classes.

    Attributes
    ----------
    classes_ : ndarray
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : ndarray of shape (n_classes,) or (1,)
    alpha_ : float
        The chosen penalty.
    cv_error_ : float
        Its held-out log loss.
    alphas_, cv_errors_, cv_stderrs_ : ndarray
        The penalties that were tried, rising, with their held-out log loss and its standard error.
    cv_predictions_ : ndarray of shape (n_samples, n_classes)
        Each row's held-out probabilities, or NaN if no fold holds it out.
    """

    _shortcuts = ("loo",)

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
        X = checked_features(self, X, reset=True)
        classes, codes, weights = checked_classes(y, sample_weight, self.class_weight)
        one_hot = (codes[:, None] == np.arange(len(classes))).astype(float)
        data = replace(dataset_of(X, one_hot, weights), target=Target(classes=classes))
        rows, cv = self._rows_and_scheme(data, groups, codes)
        if np.count_nonzero(rows.y.any(axis=0)) < 2:
            raise ValueError("Only one class has any weight; a classifier needs two or more.")
        path = Logistic(self._setting).fit(rows, fit_options(self))
        tuned = tune(path, cv, rule=self._rule)
        self._keep(*path.coefficients(tuned.value.item()), is_vector=False)
        self._keep_search(tuned.curve, tuned.chosen)
        self.classes_ = classes
        self.cv_predictions_ = with_unweighted_rows(
            tuned.predictions,
            data,
            lambda unseen: probabilities_of(self._times_coefficients(unseen)),
        )
        return self

    def decision_function(self, X: Any) -> Floats:
        """The logit of each class; with two classes, the log odds of the second."""
        logits = self._linear(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return probabilities_of(self._linear(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Their logarithms, which stay accurate where a probability would round to zero."""
        logits = self._linear(X)
        both = np.hstack([np.zeros_like(logits), logits]) if logits.shape[1] == 1 else logits
        return special.log_softmax(both, axis=1)

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row."""
        likeliest = winners(self._linear(X))
        return self.classes_[likeliest]
