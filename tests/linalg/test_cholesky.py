import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline

import riskcurve as rc
from riskcurve.linalg import cholesky
from riskcurve.linalg.design import Design, leading_designs
from riskcurve.linalg.svd import leading_modes, thin_svd, top_eigenvalue


def low_rank(rng, n, d, rank):
    return rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d)) + rng.normal(size=d)


@pytest.mark.parametrize("shape", [(200, 40), (40, 200)])
@pytest.mark.parametrize("rank", [1, 25, 39])
def test_ridge_on_dependent_columns_needs_no_decomposition(shape, rank):
    rng = np.random.default_rng(rank)
    X, y = low_rank(rng, *shape, rank), rng.normal(size=(shape[0], 2))
    design = Design.of(X, intercept=True)
    slopes, found = cholesky.ridge(design, design.centering.reduce(y)[0], 3.0)
    assert found == rank
    np.testing.assert_allclose(slopes, Ridge(3.0, solver="svd").fit(X, y).coef_.T, atol=1e-11)


@given(st.integers(0, 10**6), st.sampled_from([0, 1e-15, 1e-11, 1e-8, 1e-5]), st.integers(0, 6))
def test_a_clear_rank_is_that_of_the_rank_rule(seed, noise, decades):
    rng = np.random.default_rng(seed)
    n, d = rng.permutation([rng.integers(4, 20), rng.integers(4, 200)])
    X = low_rank(rng, n, d, rng.integers(1, min(n, d) + 1))
    X[:, 0] += noise * rng.normal(size=n)
    design = Design.of(X * 10.0 ** rng.uniform(0, decades, d), intercept=True)
    rank = len(thin_svd(design).s)
    assert cholesky.clear_rank(design) in (None, rank)
    assert rank == min(design.shape) or not cholesky.sample_has_full_rank(design)


@pytest.mark.parametrize(("n", "d", "rank"), [(400, 210, 210), (210, 400, 100), (220, 220, 6)])
def test_a_few_components_of_many_match_scikit_learn(n, d, rank):
    rng = np.random.default_rng(0)
    X, y = low_rank(rng, n + 50, d, rank), rng.normal(size=n + 50)
    curve = rc.measure(X[:n], y[:n], rc.PCR([2, 8]), test=(X[n:], y[n:]), shuffle=False)
    assert np.all(curve["rank"] == rank)
    for k in (2, 8):
        peer = make_pipeline(PCA(min(k, rank), svd_solver="full"), LinearRegression())
        squares = np.square(peer.fit(X[:n], y[:n]).predict(X) - y)
        assert curve.train.sel(components=k) == pytest.approx(squares[:n].mean(), rel=1e-9)
        assert curve.test.sel(components=k) == pytest.approx(squares[n:].mean(), rel=1e-9)


@pytest.mark.parametrize(("n_levels", "copies"), [(210, 1), (216, 2), (216, 3), (249, 3)])
@pytest.mark.parametrize("count", [1, 5, 10])
def test_leading_modes_of_balanced_levels_are_all_found_or_none(n_levels, copies, count):
    design = Design.of(np.tile(np.eye(n_levels), (copies, 1)), intercept=True)
    svd = leading_modes(design, count)
    assert svd is None or svd.s**2 == pytest.approx(np.full(count, copies))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_leading_designs_are_those_made_one_by_one(intercept, weighted):
    rng = np.random.default_rng(1)
    X, weights = 5 + rng.normal(size=(12, 30)), rng.uniform(1, 3, 12) if weighted else None
    sizes = np.array([1, 4, 10, 11, 12, 13, 30])
    for d, shared in zip(sizes, leading_designs(X, sizes, intercept, weights), strict=True):
        alone = Design.of(X[:, :d], intercept, weights)
        np.testing.assert_allclose(np.tril(shared.gram), np.tril(alone.gram), atol=1e-10)
        np.testing.assert_allclose(shared.lengths, alone.lengths)


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_the_top_eigenvalue_by_iteration_is_that_of_an_svd(unit, monkeypatch):
    monkeypatch.setattr("riskcurve.linalg.svd._FEWEST_FOR_LANCZOS", 10)
    X = unit * np.random.default_rng(2).normal(size=(60, 90))
    expected = np.linalg.norm(X - X.mean(axis=0), 2) ** 2
    assert top_eigenvalue(Design.of(X, intercept=True)) == pytest.approx(expected, rel=1e-9, abs=0)
