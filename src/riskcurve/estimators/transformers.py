"""The random feature maps as scikit-learn transformers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from riskcurve._checks import checked_count
from riskcurve._types import Floats
from riskcurve.estimators.inputs import checked_features
from riskcurve.problems.features import (
    DrawnMap,
    FeatureMap,
    GaussianSketch,
    RandomFeatures,
    RandomSubset,
)


class _MapTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """One draw of a feature map, with `n_components` features."""

    map_: DrawnMap
    scale_: float

    def __init__(self, n_components: int = 100, *, random_state: Any = None) -> None:
        self.n_components = n_components
        self.random_state = random_state

    @abstractmethod
    def _feature_map(self) -> FeatureMap: ...

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the map."""
        features, count = self._feature_map(), checked_count(self.n_components, "n_components")
        X = checked_features(self, X, reset=True)
        if features.selects and count > X.shape[1]:
            raise ValueError(f"n_components is {count}, but X has only {X.shape[1]} feature(s).")
        rng = self.random_state
        if not isinstance(rng, np.random.Generator):
            rng = np.random.default_rng(check_random_state(rng).randint(2**31, size=4))
        self.map_ = features.draw(X.shape[1], count, rng, X)
        self.scale_, self._n_features_out = features.scale(count), count
        return self

    def transform(self, X: Any) -> Floats:
        """The features of the rows of X."""
        check_is_fitted(self, "map_")
        features = self.map_(checked_features(self, X, reset=False))
        features *= self.scale_
        return features


class RandomSubsetTransformer(_MapTransformer):
    """`RandomSubset` as a transformer: `n_components` columns, drawn without replacement."""

    def _feature_map(self) -> FeatureMap:
        return RandomSubset()


class GaussianSketchTransformer(_MapTransformer):
    """`GaussianSketch` as a transformer: `n_components` random linear combinations."""

    def _feature_map(self) -> FeatureMap:
        return GaussianSketch()


class RandomFeaturesTransformer(_MapTransformer):
    """`RandomFeatures` as a transformer; `kind`, `bandwidth` and `bias` are as described there."""

    def __init__(
        self,
        kind: Literal["fourier", "relu", "tanh"] = "fourier",
        n_components: int = 100,
        *,
        bandwidth: float | None = None,
        bias: bool | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(n_components, random_state=random_state)
        self.kind = kind
        self.bandwidth = bandwidth
        self.bias = bias

    def _feature_map(self) -> FeatureMap:
        return RandomFeatures(self.kind, self.bandwidth, bias=self.bias)
