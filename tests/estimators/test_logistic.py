import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

import riskcurve as rc


def classes(n, d, k, seed=0, signal=2.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + rng.normal(size=d)
    logits = (X - X.mean(axis=0)) @ rng.normal(size=(d, k)) * signal / np.sqrt(d)
    y = (logits + rng.gumbel(size=(n, k))).argmax(axis=1)
    y[:k] = np.arange(k)
    return X, y


def reference(alpha, **options):
    return LogisticRegression(C=1 / alpha, solver="newton-cg", tol=1e-11, max_iter=1000, **options)


def gradient_size(model, X, y, weights=None):
    """The objective's gradient, beside the size of the terms that cancel in it."""
    residuals = model.predict_proba(X) - (y[:, None] == model.classes_)
    residuals = residuals[:, -len(model.coef_) :] * (1 if weights is None else weights[:, None])
    gradient = X.T @ residuals + model.alpha_ * model.coef_.T
    size = np.abs(gradient).max() / (abs(X).T @ np.abs(residuals)).max()
    of_intercept = np.abs(residuals.sum(axis=0)).max() / np.abs(residuals).sum()
    return max(size, model.fit_intercept * of_intercept)


@pytest.mark.parametrize("shape", [(200, 8), (40, 150)])
@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_fit_is_scikit_learns_at_the_chosen_penalty(shape, k, intercept, container):
    X, y = classes(*shape, k)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    ours = rc.TunedLogistic(fit_intercept=intercept).fit(container(X), y, weights)
    theirs = reference(ours.alpha_, fit_intercept=intercept).fit(X, y, weights)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=2e-5)
    assert ours.predict_proba(container(X)) == pytest.approx(theirs.predict_proba(X), abs=2e-5)
    assert ours.predict_log_proba(X) == pytest.approx(np.log(ours.predict_proba(X)), abs=1e-9)
    assert log_loss(y, ours.cv_predictions_, sample_weight=weights) == pytest.approx(ours.cv_error_)


@settings(max_examples=40)
@given(
    st.integers(8, 80),
    st.integers(1, 60),
    st.integers(2, 5),
    st.integers(-6, 4),
    st.integers(0, 99),
)
def test_any_fit_is_a_stationary_point(n, d, k, exponent, seed):
    X, y = classes(n, d, k, seed)
    assert gradient_size(rc.TunedLogistic(10.0**exponent).fit(X, y), X, y) < 1e-4


@pytest.mark.parametrize("k", [2, 5])
def test_a_large_sparse_table_is_fitted_without_a_decomposition(k, monkeypatch):
    monkeypatch.setattr("riskcurve.learners.linear.thin_svd", None)
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 6000), density=0.002, rng=rng, format="csr")
    y = (X @ rng.normal(size=(6000, k)) * 2 + rng.gumbel(size=(4000, k))).argmax(axis=1)
    model = rc.TunedLogistic().fit(X, y)
    assert gradient_size(model, X, y) < 1e-4
    others = rc.TunedLogistic(model.alpha_ * np.logspace(-2, 2, 9)).fit(X, y)
    assert model.cv_error_ < 1.002 * others.cv_error_ < np.log(k) - 0.03


@pytest.mark.parametrize(("n", "d", "k"), [(120, 10, 2), (60, 200, 2), (120, 6, 3)])
def test_approximate_leave_one_out_agrees_with_refits(n, d, k):
    X, y = classes(n, d, k)
    ours = rc.TunedLogistic(cv="loo").fit(X, y)
    refits = cross_val_predict(
        reference(ours.alpha_), X, y, cv=LeaveOneOut(), method="predict_proba"
    )
    assert ours.cv_error_ == pytest.approx(log_loss(y, refits), rel=0.01)
    assert np.abs(ours.cv_predictions_ - refits).mean() < 0.003
    assert log_loss(y, ours.predict_proba(X)) < 0.95 * ours.cv_error_


def test_single_precision_does_not_change_leave_one_out(monkeypatch):
    X, y = load_breast_cancer(return_X_y=True)
    X, y, alphas = np.tile(X, (2, 1)), np.tile(y, 2), [1e-3, 1, 1e3]
    single = rc.TunedLogistic(alphas).fit(X, y)
    monkeypatch.setattr("riskcurve.learners.logistic.regressors._ENTRIES_FOR_SINGLE", np.inf)
    assert single.cv_errors_ == pytest.approx(
        rc.TunedLogistic(alphas).fit(X, y).cv_errors_, rel=2e-3
    )


@pytest.mark.parametrize("k", [2, 3])
def test_folds_agree_with_refits(k):
    X, y = classes(150, 12, k)
    groups = np.arange(150) // 10
    for cv, given_groups in [(StratifiedKFold(4), None), (GroupKFold(3), groups)]:
        ours = rc.TunedLogistic(cv=cv).fit(X, y, groups=given_groups)
        refits = cross_val_predict(
            reference(ours.alpha_), X, y, cv=cv, groups=given_groups, method="predict_proba"
        )
        assert ours.cv_predictions_ == pytest.approx(refits, abs=0.01)


def test_copies_in_one_group_do_not_predict_each_other():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 4)
    X, y = rng.normal(size=(40, 60))[groups], (np.arange(40) % 2)[groups]
    assert rc.TunedLogistic().fit(X, y).cv_error_ < 0.1
    assert rc.TunedLogistic().fit(X, y, groups=groups).cv_error_ > 0.6


@pytest.mark.parametrize("n", [6, 40, 2000])
def test_separable_classes_get_about_the_certainty_that_their_rows_show(n):
    y = np.arange(n) % 2
    X = np.random.default_rng(0).normal(size=(n, 2)) + 20 * y[:, None]
    model = rc.TunedLogistic().fit(X, y)
    assert (model.predict(X) == y).all()
    assert 0.02 / n < log_loss(y, model.predict_proba(X)) < 2 / n


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("cv", [None, "folds"])
def test_a_tiny_class_gets_about_its_share(count, cv):
    X, y = classes(300, 5, 2)
    y[:count] = 2
    model = rc.TunedLogistic().fit(X, y, groups=np.arange(300) if cv else None)
    assert model.predict_proba(X)[:, 2].mean() == pytest.approx(count / 300, rel=1e-4)
    assert model.cv_error_ < 0.75
    assert model.score(X, y) > 0.7


def test_a_class_without_weight_is_never_predicted():
    X, y = classes(90, 4, 3)
    model = rc.TunedLogistic(1.0).fit(X, y, sample_weight=1.0 * (y != 1))
    expected = reference(1.0).fit(X[y != 1], y[y != 1]).predict_proba(X)
    assert model.predict_proba(X) == pytest.approx(np.insert(expected, 1, 0, axis=1), abs=1e-6)
    assert model.cv_predictions_[y == 1] == pytest.approx(model.predict_proba(X[y == 1]))


@pytest.mark.parametrize("factor", [1e-40, 1e-3, 1e40])
def test_the_scale_of_x_and_of_the_weights_changes_no_prediction(factor):
    X, y = classes(1500, 20, 2)
    expected = rc.TunedLogistic().fit(X, y).predict_proba(X)
    scaled = rc.TunedLogistic().fit(X * factor, y, np.full(1500, 1 / factor))
    assert scaled.predict_proba(X * factor) == pytest.approx(expected, abs=2e-3)


def test_a_small_column_is_found_behind_large_useless_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 21)) * np.r_[1e-3, np.full(20, 1e4)]
    y = rng.random(300) < special.expit(3000 * X[:, 0])
    assert rc.TunedLogistic().fit(X, y).cv_error_ < 0.5


def test_rounding_between_two_units_is_not_fitted():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        height = rng.normal(170, 10, 100)
        X = scale(np.c_[height.round(3), (height / 2.54).round(3)])
        y = rng.random(100) < special.expit(X[:, 0])
        assert np.abs(rc.TunedLogistic().fit(X, y).coef_).max() < 5


def test_noise_gets_the_shares_of_the_classes():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1100, 200)), rng.random(1100) < 0.3
    model = rc.TunedLogistic().fit(X[:100], y[:100])
    constant = log_loss(y[100:], np.full(1000, y[:100].mean()))
    assert log_loss(y[100:], model.predict_proba(X[100:])) < 1.03 * constant


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"alphas": [0, 1]}, [0, 1] * 5, "positive alpha"),
        ({"cv": "gcv"}, [0, 1] * 5, "cv must be 'loo', a number"),
        ({}, [1] * 10, "one class"),
        ({}, pd.Series(["a", "b", None, "a", "b"] * 2), "no label at row 2"),
        ({}, np.linspace(0, 1, 10), "Unknown label type"),
    ],
)
def test_refusals(options, y, message):
    with pytest.raises(ValueError, match=message):
        rc.TunedLogistic(**options).fit(np.eye(10), y)


def test_the_learner_sweeps_and_tunes_as_the_estimator_does():
    X, y = classes(300, 6, 3)
    job = {"n": [30, 200], "metric": "log_loss", "repeats": 3, "rng": 0}
    swept = rc.measure(X, y, rc.Logistic([0.1, 10]), **job)
    for alpha in (0.1, 10):
        expected = rc.measure(X, y, reference(alpha), **job)
        assert swept.test.sel(alpha=alpha).values == pytest.approx(expected.test.values, rel=1e-5)
    tuned, expected = (
        rc.measure(X, y, model, **job) for model in (rc.Logistic(), rc.TunedLogistic())
    )
    assert tuned.test.values == pytest.approx(expected.test.values, rel=1e-3)


def test_a_curve_over_d_shows_double_descent_that_tuning_removes():
    X, y = load_digits(return_X_y=True)
    flipped = (y % 2 == 1) ^ (np.random.default_rng(0).random(len(y)) < 0.15)
    job = {
        "n": 150,
        "d": [15, 70, 600],
        "features": rc.RandomFeatures("relu"),
        "repeats": 8,
        "rng": 0,
    }
    few, peak, many = rc.measure(
        X, flipped, rc.Logistic(1e-6), metric="log_loss", **job
    ).test.values
    assert peak > 2 * max(few, many)
    tuned = rc.measure(X, flipped, rc.Logistic(), metric="log_loss", **job).test.values
    assert tuned[0] > tuned[1] > tuned[2]


@pytest.mark.parametrize("cv", [None, 5])
def test_one_wild_cell_does_not_end_the_search(cv):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 5))
    y = 2 * X[:, 0] + rng.logistic(size=300) > 0
    X[y.argmax(), 0] = 9999
    assert rc.TunedLogistic(cv=cv).fit(X, y).score(X, y) > 0.72


@pytest.mark.parametrize(
    ("file", "target"), [("attrition.csv", "Attrition"), ("mlc_churn.csv", "churn")]
)
def test_the_search_crosses_the_scales_of_a_raw_table(shared_data, file, target):
    table = rc.read_table(shared_data / "modeldata" / file, target=target)
    X, y = pd.get_dummies(table.X, dtype=float).to_numpy(), np.asarray(table.y)
    for seed in range(4):
        rows = np.random.default_rng(seed).permutation(len(y))[:200]
        grid = rc.TunedLogistic(np.logspace(-1, 11, 25)).fit(X[rows], y[rows])
        assert rc.TunedLogistic().fit(X[rows], y[rows]).cv_error_ < 1.05 * grid.cv_error_


def test_leave_one_out_sees_the_cost_of_a_rare_levels_only_positive():
    levels = np.repeat(np.arange(20), 10)
    X, y = np.eye(20)[levels], (np.arange(200) % 10 == 0) ^ (levels % 2 == 0)
    refits = cross_val_predict(reference(0.03), X, y, cv=LeaveOneOut(), method="predict_proba")
    assert rc.TunedLogistic(0.03).fit(X, y).cv_error_ == pytest.approx(
        log_loss(y, refits), rel=0.05
    )
