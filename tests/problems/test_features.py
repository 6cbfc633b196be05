import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.spatial.distance import cdist

from riskcurve.problems.features import FirstFeatures, GaussianSketch, RandomFeatures, RandomSubset

LINEAR = [FirstFeatures(), RandomSubset(), GaussianSketch()]
PHI = {"fourier": lambda z: np.cos(z) + np.sin(z), "relu": lambda z: max(z, 0), "tanh": np.tanh}
NONLINEAR = [RandomFeatures(kind) for kind in PHI]


@given(st.sampled_from(LINEAR + NONLINEAR), st.integers(1, 12), st.integers(0, 1000))
def test_a_column_does_not_depend_on_how_many_are_drawn(features, d, seed):
    rows = default_rng(0).normal(size=(5, 12))
    rows.flags.writeable = False
    few, many = (features.draw(12, k, default_rng(seed), rows)(rows) for k in (d, 12))
    assert_allclose(few, many[:, :d], atol=1e-13)


@pytest.mark.parametrize("features", LINEAR)
def test_linear_maps_expose_their_matrix(features):
    rows = default_rng(0).normal(size=(5, 8))
    drawn = features.draw(8, 6, default_rng(1))
    assert_allclose(drawn(rows), rows @ drawn.matrix)


def test_a_subset_has_no_column_twice():
    picked = RandomSubset().draw(9, 9, default_rng(0))(np.arange(9.0)[None])
    assert_array_equal(np.sort(picked[0]), np.arange(9))
    assert RandomSubset().scale(9) == FirstFeatures().scale(9) == 1


def test_a_sketch_keeps_inner_products_on_average():
    S = GaussianSketch().draw(3, 40_000, default_rng(0)).matrix * GaussianSketch().scale(40_000)
    assert_allclose(S @ S.T, np.eye(3), atol=0.03)


@pytest.mark.parametrize("kind", PHI)
def test_moments_match_quadrature(kind):
    def mean(f):
        return integrate.quad(lambda z: f(z) * stats.norm.pdf(z), -12, 12, points=[0])[0]

    phi = PHI[kind]
    mu0, mu1 = mean(phi), mean(lambda z: z * phi(z))
    expected = mu0, mu1, mean(lambda z: phi(z) ** 2) - mu0**2 - mu1**2
    assert_allclose(RandomFeatures(kind).moments, expected, atol=1e-10)


@pytest.mark.parametrize("features", [*NONLINEAR, RandomFeatures("fourier", bandwidth=3.0)])
def test_each_feature_has_mean_zero_on_normal_columns(features):
    drawn = features.draw(4, 10, default_rng(0))
    assert drawn.matrix is None
    assert_allclose(drawn(default_rng(1).normal(size=(50_000, 4))).mean(axis=0), 0, atol=0.02)


def test_fourier_features_approach_the_gaussian_kernel():
    rows, features = default_rng(0).normal(size=(6, 2)), RandomFeatures("fourier", bandwidth=1.5)
    mapped = features.draw(2, 50_000, default_rng(1))(rows) * features.scale(50_000)
    kernel = np.exp(-cdist(rows, rows, "sqeuclidean") / (2 * 1.5**2))
    assert_allclose(cdist(mapped, mapped, "sqeuclidean"), 2 - 2 * kernel, atol=0.04)


def test_the_default_bandwidth_follows_the_scale_of_the_pool():
    rows = default_rng(0).normal(size=(30, 3))
    small, large = (
        RandomFeatures("fourier").draw(3, 7, default_rng(1), pool)(pool)
        for pool in (rows, 1e6 * rows)
    )
    assert_allclose(small, large, atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("sine",), "kind must be"), (("relu", 2.0), "Only 'fourier'"), (("fourier", 0), "above 0")],
)
def test_bad_settings_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        RandomFeatures(*arguments)
