import numpy as np
import pytest
from scipy import sparse

from riskcurve.linalg.design import Design
from riskcurve.linalg.svd import thin_svd


def ridge_predictions(X, y, X_new, alpha, n_fits):
    svd = thin_svd(Design.of(X, intercept=True))
    along = svd.project(svd.design.centering.reduce(y)[0])
    return svd.predictor(X_new, n_fits)(along * (svd.s / (svd.s**2 + alpha))[:, None])


@pytest.mark.parametrize("units", [(1e7, 1, 1), (1e12, 1, 1), (1e9, 1e5, 1e-6)])
@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("n_fits", [1, 20])
def test_a_wide_sparse_design_with_a_long_column_predicts_as_a_dense_one(units, alpha, n_fits):
    rng = np.random.default_rng(0)
    levels = [np.eye(count)[rng.integers(count, size=100)] for count in (70, 20)]
    X, y = np.hstack([rng.normal(size=(100, 3)) * units, *levels]), rng.normal(size=(40, 1))
    expected = ridge_predictions(X[:40], y, X[40:], alpha, n_fits)
    X = sparse.csr_array(X)
    found = ridge_predictions(X[:40], y, X[40:], alpha, n_fits)
    np.testing.assert_allclose(found, expected, atol=1e-8)
