import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import awkward_table, exact_fit, exact_leave_one_out, svd_fit
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import riskcurve as rc
from riskcurve.learners.base import FitOptions
from riskcurve.selection.tuning import choose
from riskcurve.selection.validation import ValidationCurve
from riskcurve.tables.dataset import Dataset


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def noisy(rng, n, d, noise=1.0):
    X = rng.normal(size=(n, d))
    return X, X @ rng.normal(size=d) * 2 / np.sqrt(d) + noise * rng.normal(size=n)


def assert_like_refits(X, y, alpha, rows=None, weights=None, intercept=True, form=np.asarray):
    model = rc.TunedRidge([alpha], fit_intercept=intercept).fit(form(X), y, weights)
    expected = exact_leave_one_out(X, y, alpha, rows, weights, intercept)
    residuals = (y - model.cv_predictions_)[slice(None) if rows is None else rows]
    np.testing.assert_allclose(residuals, expected, rtol=1e-8, atol=1e-9 * np.abs(expected).max())
    if rows is None:
        assert model.cv_error_ == pytest.approx(np.average(expected**2, weights=weights), 1e-8)


@pytest.mark.parametrize("alpha", [0, 1e-14, 1])
@pytest.mark.parametrize("d", [10, 11, 30])
def test_leave_one_out_near_interpolation(rng, d, alpha):
    assert_like_refits(rng.normal(size=(12, d)), rng.normal(size=12), alpha)


@pytest.mark.parametrize("alpha", [0, 1e-16])
def test_leave_one_out_with_a_column_that_one_row_has(rng, alpha):
    assert_like_refits(np.c_[rng.normal(size=(20, 3)), np.eye(20)[4]], rng.normal(size=20), alpha)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    n=st.integers(2, 9),
    d=st.integers(1, 12),
    alpha=st.sampled_from([0, 1e-9, 2]),
    intercept=st.booleans(),
    weighted=st.booleans(),
    form=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_leave_one_out_on_any_table(seed, n, d, alpha, intercept, weighted, form):
    rng = np.random.default_rng(seed)
    X, weights = np.round(awkward_table(rng, n, d)), rng.uniform(0.2, 3, n) if weighted else None
    assert_like_refits(X, rng.normal(size=n), alpha, None, weights, intercept, form)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_leave_one_out_in_raw_units(public_arrays, form):
    X, y = public_arrays("who")
    y = y[:, 0]
    assert_like_refits(X[:50, X[:50].any(0)], y[:50], 0, rows=[0, 17, 49], form=form)
    model, lengths = rc.TunedRidge([1.0]).fit(form(X), y), np.linalg.norm(X, axis=0)
    stacked = np.block(
        [[np.ones((len(X), 1)), X / lengths], [0 * lengths[:, None], np.diag(1 / lengths)]]
    )
    for row in [0, 1000, 2500]:
        Q, R = np.linalg.qr(np.delete(stacked, row, 0))
        refit = np.linalg.solve(R, Q[: len(y) - 1].T @ np.delete(y, row))
        assert y[row] - model.cv_predictions_[row] == pytest.approx(
            y[row] - stacked[row] @ refit, 1e-8
        )
    Q = np.linalg.qr(stacked)[0][: len(y)]
    residuals = (y - Q @ (Q.T @ y)) / (1 - np.square(Q).sum(1))
    assert model.cv_error_ == pytest.approx(np.mean(residuals**2), 1e-8)


def test_reference_values_with_weights():
    X = np.array([[1, 2, 0, -1, 1], [0, 1, 1, 2, 0], [2, 0, 1, 1, -1], [1, 1, -1, 0, 3]])
    y, weights = np.array([1, 0, 2, -1]), [1, 2, 1, 0.5]
    for columns, alpha, residuals, gcv in [
        (5, 0, [0.976, -1.2371134, 1.27777778, -1.42682927], 1.21958681),
        (5, 1, [0.970930233, -1.2875, 1.46808511, -1.51351351], 1.39509199),
        (1, 0, [0.315789474, 1.33333333, 1.33333333, -2], 1.56444444),
    ]:
        loo, general = (
            rc.TunedRidge(alpha, cv).fit(X[:, :columns], y, weights) for cv in (None, "gcv")
        )
        np.testing.assert_allclose(y - loo.cv_predictions_, residuals, rtol=1e-7)
        assert general.cv_error_ == pytest.approx(gcv, rel=1e-7)


@pytest.mark.parametrize("shape", [(200, 90), (90, 200), (120, 119)])
@pytest.mark.parametrize("decay", [0, 3, 6, 9])
def test_coefficients_at_any_conditioning(rng, shape, decay):
    U, _, Vt = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    s, y = np.logspace(0, -decay, min(shape)), rng.normal(size=shape[0])
    alpha = s[-1] ** 2
    model = rc.TunedRidge([alpha], fit_intercept=False).fit(U * s @ Vt, y)
    expected = Vt.T @ (s / (s**2 + alpha) * (U.T @ y))
    assert np.linalg.norm(model.coef_ - expected) < max(1e-9, 1e-15 / s[-1]) * np.linalg.norm(
        expected
    )
    assert model.degrees_of_freedom_ == pytest.approx(np.sum(s**2 / (s**2 + alpha)))


def test_dependent_columns_in_different_units(rng):
    a, b = np.round(rng.normal(1e6, 1e5, (2, 40)))
    X, y = np.c_[1e-3 * rng.normal(size=40), a, b, a + b], rng.normal(size=40)
    for alpha in (0, 1e-5):
        np.testing.assert_allclose(
            rc.TunedRidge(alpha).fit(X, y).coef_, exact_fit(X, y, alpha)[0], 1e-8
        )


def test_the_scale_of_x_and_the_origin_of_y_do_not_matter(rng):
    X, y = noisy(rng, 60, 40)
    model, moved = rc.TunedRidge().fit(X, y), rc.TunedRidge().fit(1000 * X, y + 100)
    assert moved.alpha_ == pytest.approx(1e6 * model.alpha_, rel=1e-9)
    np.testing.assert_allclose(moved.predict(1000 * X) - 100, model.predict(X), atol=1e-9)
    np.testing.assert_allclose(moved.cv_predictions_ - 100, model.cv_predictions_, atol=1e-9)


@given(seed=st.integers(0, 10**6), n=st.integers(20, 80), d=st.integers(1, 120))
def test_the_search_matches_a_fine_grid(seed, n, d):
    X, y = noisy(np.random.default_rng(seed), n, d)
    model, grid = rc.TunedRidge().fit(X, y), rc.TunedRidge(np.logspace(-6, 6, 2000)).fit(X, y)
    assert model.alphas_[0] == 0
    assert model.cv_errors_.min() <= grid.cv_error_ * (1 + 1e-4)
    assert model.cv_error_ == model.cv_errors_.min() or n - 11 < d < 2 * n


@pytest.mark.parametrize("model", [rc.TunedRidge(), rc.EarlyStoppingRegressor()])
def test_no_lucky_minimum_brings_the_peak_back(rng, model):
    excess = []
    for _ in range(200):
        X = rng.normal(size=(30, 28))
        slopes = model.fit(X, 2 * X[:, 0] + rng.normal(size=30)).coef_
        excess.append(np.sum((slopes - 2 * np.eye(28)[0]) ** 2))
    oracle = rc.theory(rc.Isotropic(2, 1), rc.Ridge("best"), n=29, d=28).to_frame().test.item()
    assert 1 + np.mean(excess) < 1.25 * oracle


def test_a_noiseless_target_is_still_interpolated(rng):
    X = rng.normal(size=(30, 28))
    np.testing.assert_allclose(rc.TunedRidge().fit(X, X.sum(1)).coef_, 1)


def test_one_standard_error_rule(rng):
    alphas, errors = np.array([[0.1, 1, 10, 100], [1.1, 1.0, 1.05, 1.5]])[:, :, None]
    path = rc.Ridge(alphas[:, 0]).fit(Dataset(np.eye(3), np.eye(3)), FitOptions())
    assert (
        choose(path, ValidationCurve(alphas, errors, np.full((4, 1), 0.1)), "one_se").values == 10
    )
    X, y = noisy(rng, 60, 40)
    least, simpler = rc.TunedRidge().fit(X, y), rc.TunedRidge(rule="one_se").fit(X, y)
    stderr = np.std((y - least.cv_predictions_) ** 2, ddof=1) / np.sqrt(60)
    assert least.cv_stderrs_[least.cv_errors_.argmin()] == pytest.approx(stderr)
    assert simpler.alpha_ == least.alphas_[least.cv_errors_ <= least.cv_error_ + stderr].max()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("d", [8, 70])
@pytest.mark.parametrize(
    "cv", [KFold(4, shuffle=True, random_state=0), GroupKFold(3), TimeSeriesSplit(3)]
)
def test_any_splitter_equals_refits(rng, cv, d, form):
    (X, y), weights, alphas = noisy(rng, 40, d), rng.uniform(0.5, 2, 40), [0.1, 3, 100]
    groups = np.arange(40) % 7 if isinstance(cv, GroupKFold) else None
    model = rc.TunedRidge(alphas, cv).fit(form(X), y, weights, groups)
    held = np.full((3, 40), np.nan)
    for train, test in cv.split(X, y, groups):
        for row, alpha in zip(held, alphas, strict=True):
            row[test] = Ridge(alpha).fit(X[train], y[train], weights[train]).predict(X[test])
    seen = ~np.isnan(held[0])
    errors = np.average((held - y)[:, seen] ** 2, axis=1, weights=weights[seen])
    np.testing.assert_allclose(model.cv_errors_, errors)
    np.testing.assert_allclose(model.cv_predictions_, held[errors.argmin()])


def test_groups_alone_are_held_out_whole(rng):
    groups = np.arange(120) // 6
    X, y = rng.normal(size=(20, 40))[groups], rng.normal(size=20)[groups]
    assert rc.TunedRidge().fit(X, y).cv_error_ < 1e-9
    assert rc.TunedRidge().fit(X, y, groups=groups).cv_error_ > 0.5 * y.var()


@pytest.mark.parametrize("cv", [None, "gcv", 3])
def test_a_penalty_for_each_target(rng, cv):
    X, y = noisy(rng, 50, 30, noise=0)
    Y = y[:, None] + rng.normal(size=(50, 3)) * [0.1, 1, 3]
    model = rc.TunedRidge(cv=cv, alpha_per_target=True).fit(X, Y)
    alone = [rc.TunedRidge(cv=cv).fit(X, target) for target in Y.T]
    for name in ("alpha_", "cv_error_", "coef_", "degrees_of_freedom_"):
        np.testing.assert_allclose(
            getattr(model, name), [getattr(one, name) for one in alone], 1e-7
        )


@pytest.mark.parametrize("shape", [(60_000, 150), (150, 60_000)])
@pytest.mark.parametrize("cv", [None, 3])
def test_sparse_input_is_not_densified(rng, shape, cv):
    X, y = (
        sparse.random_array(shape, density=0.003, rng=rng, format="csr"),
        rng.normal(size=shape[0]),
    )
    tracemalloc.start()
    model = rc.TunedRidge(cv=cv).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * np.prod(shape) / 2
    residuals = y - model.predict(X)
    np.testing.assert_allclose(X.T @ residuals, model.alpha_ * model.coef_, atol=1e-8)


def test_a_design_of_rank_zero_predicts_the_mean():
    model = rc.TunedRidge().fit(np.ones((4, 2)), [1, 2, 3, 6])
    assert model.predict([[5, 5]]) == pytest.approx(3)
    np.testing.assert_allclose(model.cv_predictions_, [11 / 3, 10 / 3, 3, 2])


def test_classifier_is_ridge_on_signs():
    X, y = load_digits(return_X_y=True)
    model = rc.TunedRidgeClassifier().fit(X[:300], y[:300].astype(str))
    peer = RidgeClassifier(model.alpha_).fit(X[:300], y[:300].astype(str))
    np.testing.assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-9)
    assert list(model.predict(X)) == list(peer.predict(X))
    assert model.cv_error_rate_ == np.mean(model.cv_predictions_.argmax(1) != y[:300])


@pytest.mark.parametrize(
    "options",
    [{"alphas": [-1]}, {"alphas": []}, {"alphas": "best"}, {"cv": "aic"}, {"rule": "max"}],
)
def test_bad_options_are_refused(rng, options):
    with pytest.raises(ValueError, match=r"alpha|cv|rule"):
        rc.TunedRidge(**options).fit(*noisy(rng, 10, 3))


def test_early_stopping_equals_real_descent(rng):
    X, y = noisy(rng, 40, 50)
    model = rc.EarlyStoppingRegressor(max_steps=60, cv=KFold(4)).fit(X, y)

    def iterates(rows):
        centred, slopes = X[rows] - X[rows].mean(0), np.zeros(50)
        for _ in range(61):
            yield y[rows].mean() + (X - X[rows].mean(0)) @ slopes
            slopes = slopes + model.step_size_ / 40 * centred.T @ (y[rows] - centred @ slopes)

    errors = sum(
        np.square(np.array(list(iterates(train))) - y)[:, test].sum(1) / 40
        for train, test in KFold(4).split(X)
    )
    np.testing.assert_allclose(model.cv_errors_, errors[model.cv_steps_.astype(int)])
    np.testing.assert_allclose(model.predict(X), list(iterates(slice(None)))[model.steps_])
    assert 0 < model.steps_ < 60


def test_zero_penalty_is_the_minimum_norm_fit(rng):
    X, y = awkward_table(rng, 80, 70), rng.normal(size=(80, 1))
    np.testing.assert_allclose(rc.TunedRidge(0).fit(X, y).coef_.T, svd_fit(X, y)[0], atol=1e-10)
