"""`TunedKernelRidgeClassifier`: kernel ridge on the classes, with calibrated probabilities."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from riskcurve._types import Floats
from riskcurve.estimators.inputs import checked_classes, checked_features
from riskcurve.estimators.kernel_ridge import TunedKernelRidge
from riskcurve.estimators.search import CrossValidated
from riskcurve.selection.calibration import Calibration


class TunedKernelRidgeClassifier(ClassifierMixin, CrossValidated):
    """`TunedKernelRidge` on each class's 0/1 target, with a softmax fitted to held-out scores.

    Parameters
    ----------
    alphas, cv, kernel, bandwidth, degree, n_landmarks
        As for `TunedKernelRidge`, except that the kernel cannot be "precomputed".

    Attributes
    ----------
    classes_ : ndarray
    regressor_ : TunedKernelRidge
        The fit to the classes' 0/1 targets.
    """

    def __init__(
        self,
        alphas: Any = None,
        cv: Any = None,
        *,
        kernel: str = "gaussian",
        bandwidth: float | None = None,
        degree: int = 3,
        n_landmarks: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.cv = cv
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.degree = degree
        self.n_landmarks = n_landmarks

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune, fit and calibrate. Rows of one group are held out together."""
        X = checked_features(self, X, reset=True)
        classes, codes, _ = checked_classes(y, sample_weight=None, class_weight=None)
        one_hot = np.eye(len(classes))[codes]
        regressor = TunedKernelRidge(**self.get_params(deep=False))
        self.regressor_ = regressor.fit(X, one_hot, groups=groups)
        self._calibration = Calibration.of(self.regressor_.cv_predictions_, one_hot)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        check_is_fitted(self, "classes_")
        return self._calibration(self.regressor_.predict(checked_features(self, X, reset=False)))

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
