import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import riskcurve as rc


@parametrize_with_checks(
    [
        rc.MinNormRegressor(),
        rc.TunedRidge(),
        rc.TunedRidge(cv=3, alpha_per_target=True),
        rc.TunedRidgeClassifier(),
        rc.TunedRidge(unpenalized=0, heritability=True),
        rc.TunedLogistic(),
        rc.TunedKernelRidge(),
        rc.TunedKernelRidge(kernel="laplace", alpha_per_target=True),
        rc.TunedKernelRidge(kernel="polynomial", degree=2),
        rc.TunedKernelRidge(kernel="precomputed"),
        rc.TunedKernelRidgeClassifier(),
        rc.EarlyStoppingRegressor(),
        rc.TableEncoder(),
        rc.RandomFeaturesTransformer(),
        rc.RandomFeaturesTransformer("relu"),
        rc.GaussianSketchTransformer(),
        rc.RandomSubsetTransformer(1),
    ]
)
@pytest.mark.filterwarnings("ignore:partial_fit cannot know")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_on_a_data_frame_learns_a_curve():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    y = np.c_[np.sin(X.a), X.a * X.b]
    features = rc.RandomFeaturesTransformer(n_components=150, random_state=0)
    pipeline = make_pipeline(StandardScaler(), features, rc.TunedRidge()).set_output(
        transform="pandas"
    )
    pipeline.fit(X[:300], y[:300], tunedridge__sample_weight=rng.uniform(1, 2, 300))
    assert pipeline.score(X[300:], y[300:]) > 0.95


def test_fourier_features_approach_the_gaussian_kernel():
    X = np.random.default_rng(0).normal(size=(6, 3))
    features = rc.RandomFeaturesTransformer(n_components=100_000, bandwidth=2, random_state=0)
    centre = np.eye(6) - 1 / 6
    Z = centre @ features.fit_transform(X)
    assert pytest.approx(centre @ rbf_kernel(X, gamma=1 / 8) @ centre, abs=0.01) == Z @ Z.T
