"""Leave-one-out on nearly singular designs, against refits in high precision.

Rounding X moves these residuals by a modest multiple of eps over the gap. The tolerance is far
above that, and far below the error of a misjudged leverage.
"""

import numpy as np
import pytest
from oracles import exact_leave_one_out
from scipy import sparse

from riskcurve.linalg.design import Design
from riskcurve.linalg.leave_one_out import RidgeLeaveOneOut
from riskcurve.linalg.svd import thin_svd

GAPS = [1e-5, 1e-6, 1e-7, 1e-8]


def assert_like_refits(X, y, rows, alpha=0.0, weights=None, intercept=True):
    expected = exact_leave_one_out(X, y, alpha, rows, weights, intercept)
    for form in (np.asarray, sparse.csr_array):
        shortcut = RidgeLeaveOneOut(thin_svd(Design.of(form(X), intercept, weights)), y[:, None])
        residuals = np.vstack([block for *_, block in shortcut.residuals(np.array([[alpha]]))])
        np.testing.assert_allclose(residuals[rows, 0, 0], expected, rtol=5e-4, atol=5e-4)


def nearly_collinear(seed, n_samples, gap):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_samples, 6)), rng.normal(size=n_samples)
    X[:, 1] = X[:, 0] + gap * rng.normal(size=n_samples)
    return X, y


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_repeated_and_a_nearly_repeated_row(seed, gap):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(8, 14)), rng.normal(size=8)
    X[1], X[7] = X[2], X[0] + gap * rng.normal(size=14)
    assert_like_refits(X, y, [0, 1, 4, 7])


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("n_samples", [7, 20], ids=["interpolating", "tall"])
@pytest.mark.parametrize("row", [0, 3])
def test_a_column_that_one_row_has_beside_nearly_collinear_ones(row, n_samples, gap):
    X, y = nearly_collinear(row, n_samples, gap)
    X[:, 5] = np.arange(n_samples) == row
    assert_like_refits(X, y, [row, 5])


@pytest.mark.parametrize("alpha", [0, 1e-16, 1])
@pytest.mark.parametrize("intercept", [False, True])
def test_leverage_one_with_weights_and_penalties(intercept, alpha):
    X, y = nearly_collinear(4, 20, 1e-8)
    X[:, 5] = np.arange(20) == 2
    assert_like_refits(X, y, [2, 5], alpha, np.linspace(0.3, 3, 20), intercept)


def test_a_reference_level_that_one_row_has():
    """No single column marks the row: it is the intercept less the other two levels."""
    X, y = nearly_collinear(5, 20, 1e-8)
    X[:, 4], X[:, 5] = np.arange(20) % 2, 1 - np.arange(20) % 2
    X[3, 4:] = 0
    assert_like_refits(X, y, [3, 5])


def test_a_refined_row_beyond_the_first_block():
    X, y = nearly_collinear(6, 300, 1e-8)
    X[:, 5] = np.arange(300) == 280
    shortcut = RidgeLeaveOneOut(thin_svd(Design.of(X, True)), y[:, None])
    blocks = [block[:, 0, 0] for *_, block in shortcut.residuals(np.zeros((4096, 1)))]
    assert len(blocks) > 1
    expected = exact_leave_one_out(X, y, 0, [280])
    np.testing.assert_allclose(np.concatenate(blocks)[[280]], expected, rtol=5e-4, atol=5e-4)


def test_a_leverage_just_below_one_is_not_rounded_up():
    X, y = nearly_collinear(7, 20, 1e-5)
    X[:, 5] = (np.arange(20) == 2) + 1e-5 * X[:, 5]
    assert_like_refits(X, y, [2, 5])


@pytest.mark.parametrize("shape", [(60, 10), (30, 80)])
def test_ordinary_tables_need_no_refinement(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=(shape[0], 1))
    X[1], X[:, 0] = X[2], np.arange(len(X)) == 5
    assert not len(RidgeLeaveOneOut(thin_svd(Design.of(X, True)), y).refined_rows)


def test_rows_of_leverage_one_keep_their_digits_at_a_large_penalty():
    """Smooth features have singular values all the way down to the rank tolerance."""
    for seed in range(6):
        rng = np.random.default_rng(seed)
        points, y = rng.uniform(-1, 1, (100, 2)), rng.normal(size=100)
        X = np.cos(points @ rng.normal(0, 2, (2, 95)) + rng.uniform(0, 7, 95))
        shortcut = RidgeLeaveOneOut(thin_svd(Design.of(X, False)), y[:, None])
        residuals = np.vstack([block for *_, block in shortcut.residuals(np.ones((1, 1)))])
        G = np.linalg.inv(X @ X.T + np.eye(100))
        np.testing.assert_allclose(residuals[:, 0, 0], G @ y / np.diag(G), atol=2e-3)


def test_a_tiny_complement_counts_in_a_well_conditioned_design():
    """One minus the leverage is about 1e-21, far above the square of the rounding error."""
    X, y = nearly_collinear(8, 20, 1.0)
    X[:, 5] = (np.arange(20) == 2) + 1e-11 * X[:, 5]
    assert_like_refits(X, y, [2, 5])
