"""Columns that are not penalised, groups of columns, and heritability."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, optimize, sparse

import riskcurve as rc


def direct(X, y, penalties, weights=None, intercept=True):
    """The slopes and the intercept, by least squares on rows that stand for the penalties."""
    roots = np.sqrt(np.ones(len(y)) if weights is None else weights)
    A = np.c_[X, np.full(len(y), 1.0 * intercept)] * roots[:, None]
    stacked = np.vstack([A, np.diag(np.sqrt(np.append(penalties, 0)))])
    solution = np.linalg.lstsq(stacked, np.append(y * roots, np.zeros(A.shape[1])))[0]
    return solution[:-1], solution[-1]


def banded(n, widths, sizes, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(widths)), widths)
    X = rng.normal(size=(n, len(labels)))
    slopes = rng.normal(size=len(labels)) * (np.array(sizes) / np.sqrt(widths))[labels]
    return X, X @ slopes + rng.normal(size=n), labels


def reml(kernels, y, fixed):
    """Each kernel's share of the variance, by a general optimiser on the likelihood itself."""
    Q = linalg.null_space(fixed.T)
    kernels, y = [Q.T @ K @ Q for K in [*kernels, np.eye(len(y))]], Q.T @ y
    kernels = [K / np.trace(K) * len(y) for K in kernels]

    def deviance(logs):
        C = sum(v * K for v, K in zip(np.exp(logs), kernels, strict=True))
        return np.linalg.slogdet(C)[1] + y @ np.linalg.solve(C, y)

    variances = np.exp(optimize.minimize(deviance, np.zeros(len(kernels)), method="Nelder-Mead").x)
    return variances[:-1] / variances.sum()


@settings(max_examples=40)
@given(
    st.integers(8, 25),
    st.integers(4, 40),
    st.booleans(),
    st.sampled_from([np.asarray, sparse.csr_array]),
    st.integers(0, 99),
)
def test_fixed_effects_agree_with_direct_solves_and_refits(n, d, intercept, container, seed):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.normal(1, 1, (n, d)), rng.normal(size=n), rng.uniform(0.5, 2, n)
    X[:, 2] = 2000 + 1000 * X[:, 2]
    penalties = np.where(np.isin(np.arange(d), [0, 2]), 0, 3.0)
    model = rc.TunedRidge(3.0, fit_intercept=intercept, unpenalized=[0, 2]).fit(
        container(X), y, weights
    )
    slopes, offset = direct(X, y, penalties, weights, intercept)
    assert model.coef_ == pytest.approx(slopes, abs=1e-8)
    assert model.intercept_ == pytest.approx(offset, abs=1e-7)
    for i in range(n):
        slopes, offset = direct(X, y, penalties, weights * (np.arange(n) != i), intercept)
        assert model.cv_predictions_[i] == pytest.approx(X[i] @ slopes + offset, abs=1e-7)


@pytest.mark.parametrize("n_targets", [1, 60])
@pytest.mark.parametrize("cv", [None, 3])
def test_all_levels_of_a_factor_and_a_level_of_one_row(n_targets, cv):
    rng = np.random.default_rng(0)
    levels = np.r_[3, np.arange(44) % 3]
    X = np.c_[np.eye(4)[levels], rng.normal(size=(45, 60))]
    y = (100 * levels + X[:, 4])[:, None] + rng.normal(size=(45, n_targets))
    model = rc.TunedRidge(5.0, cv, unpenalized=range(4)).fit(X, y)
    penalties = np.r_[np.zeros(4), np.full(60, 5.0)]
    slopes, offset = direct(X, y[:, -1], penalties)
    assert model.predict(X)[:, -1] == pytest.approx(X @ slopes + offset)
    is_left_out = np.arange(45) >= (30 if cv else 44)
    slopes, offset = direct(X, y[:, -1], penalties, 1.0 * ~is_left_out)
    assert model.cv_predictions_[44, -1] == pytest.approx(X[44] @ slopes + offset)
    if cv is None:  # no other row says anything of the lone level
        assert np.isnan(model.cv_predictions_[:, 0]).tolist() == [True] + [False] * 44
        assert model.cv_error_ == pytest.approx(np.nanmean((model.cv_predictions_ - y) ** 2))


def test_with_every_column_unpenalised_it_is_least_squares():
    X, y, _ = banded(30, [4], [1])
    model = rc.TunedRidge(unpenalized=slice(None)).fit(X, y)
    assert model.coef_ == pytest.approx(direct(X, y, np.zeros(4))[0])


def test_rows_in_parts_take_both_options():
    X, y, labels = banded(200, [2, 10, 10], [5, 2, 0.5])
    options = {"unpenalized": [0, 1], "feature_groups": labels, "heritability": True}
    whole = rc.TunedRidge(cv="gcv", **options).fit(X, y)
    parts = rc.TunedRidge(**options).partial_fit(X[:120], y[:120]).partial_fit(X[120:], y[120:])
    assert parts.coef_ == pytest.approx(whole.coef_, abs=1e-3)
    assert parts.heritability_ == pytest.approx(whole.heritability_, abs=1e-3)


@pytest.mark.parametrize("widths", [(10, 15, 15), (40, 80, 60)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_groups_get_the_variances_of_reml(widths, container):
    X, y, labels = banded(120, (2, *widths), [3, 2, 1, 1.5])
    options = {"unpenalized": [0, 1], "feature_groups": labels, "heritability": True}
    model = rc.TunedRidge(**options).fit(container(X), y)
    kernels = [X[:, labels == g] @ X[:, labels == g].T for g in (1, 2, 3)]
    assert model.feature_groups_ == [1, 2, 3]
    assert model.heritability_ == pytest.approx(
        reml(kernels, y, np.c_[np.ones(120), X[:, :2]]), abs=0.01
    )
    assert model.coef_ == pytest.approx(direct(X, y, np.r_[0, model.alpha_][labels])[0], abs=1e-7)


@pytest.mark.parametrize("d", [30, 300])
def test_heritability_is_that_of_reml_for_each_target(d):
    X, y, _ = banded(150, [d], [1])
    Y = np.c_[y, y + X[:, :20].sum(axis=1) / 5]
    expected = [reml([X @ X.T], column, np.ones((150, 1)))[0] for column in Y.T]
    assert rc.TunedRidge(heritability=True).fit(X, Y).heritability_ == pytest.approx(
        expected, abs=1e-3
    )
    many = rc.TunedRidge(heritability=True).fit(X, np.tile(Y, 60))
    assert many.heritability_[-2:] == pytest.approx(expected, abs=1e-3)


def test_a_useless_group_is_shrunk_away_whatever_its_scale():
    X, y, labels = banded(1200, [10, 300], [2, 0])
    X[:, 10:] *= 1000
    model = rc.TunedRidge(feature_groups=labels).fit(X[:200], y[:200])
    assert np.mean((model.predict(X[200:]) - y[200:]) ** 2) < 1.25


@pytest.mark.parametrize("n_targets", [2, 40])
def test_each_target_finds_its_own_group(n_targets):
    rng = np.random.default_rng(0)
    X, labels, useful = rng.normal(size=(600, 80)), np.arange(80) // 40, np.arange(n_targets) % 2
    Y = X @ (rng.normal(size=(80, n_targets)) * (labels[:, None] == useful)) / 3
    Y = (Y + rng.normal(size=Y.shape)) * np.logspace(-2, 2, n_targets)
    model = rc.TunedRidge(feature_groups=labels, alpha_per_target=True).fit(X[:150], Y[:150])
    assert model.alpha_.shape == (2, n_targets)
    assert (model.alpha_.argmin(axis=0) == useful).all()
    assert model.coef_[-1] == pytest.approx(
        direct(X[:150], Y[:150, -1], model.alpha_[labels, -1])[0]
    )
    assert model.cv_error_ == pytest.approx(((model.cv_predictions_ - Y[:150]) ** 2).mean(axis=0))
    plain = rc.TunedRidge(alpha_per_target=True).fit(X[:150], Y[:150])
    assert model.score(X[150:], Y[150:]) > plain.score(X[150:], Y[150:]) + 0.05


@pytest.mark.parametrize(
    ("unpenalized", "feature_groups"),
    [
        ("age", {"genes": ["g1", "g2"], "diet": ["d1"]}),
        ([True, False, False, False], {"g1": "genes", "g2": "genes", "d1": "diet"}),
        (pd.Series({"g1": False, "age": True}), {"genes": ["g1", "g2"], "diet": "d1"}),
        (-4, {"genes": slice(1, 3), "diet": [3]}),
        (np.array([0]), pd.Series({"d1": "diet", "g2": "genes", "g1": "genes"})),
    ],
)
def test_columns_by_name_place_or_mask(unpenalized, feature_groups):
    X, y, _ = banded(40, [4], [1])
    expected = rc.TunedRidge(unpenalized=[0], feature_groups=[0, 1, 1, 2]).fit(X, y)
    frame = pd.DataFrame(X, columns=["age", "g1", "g2", "d1"])
    model = rc.TunedRidge(unpenalized=unpenalized, feature_groups=feature_groups).fit(frame, y)
    assert model.feature_groups_ == ["genes", "diet"]
    assert model.coef_ == pytest.approx(expected.coef_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unpenalized": "sex"}, r"does not have.*\['sex_f', 'sex_m'\]"),
        ({"unpenalized": [0, 0, 1]}, "twice"),
        ({"unpenalized": 3}, "only 3"),
        ({"unpenalized": [True]}, "mask of 1"),
        ({"unpenalized": 0.5}, "names of columns"),
        ({"unpenalized": [0, 1, 2]}, "fit all 4 training rows"),
        ({"feature_groups": [0, 1]}, "each of the 3 columns"),
        ({"feature_groups": {"a": ["x"]}}, "no group to the column 'sex_f'"),
        ({"feature_groups": {"a": [0, 1], "b": [1, 2]}}, "'sex_m' in two groups"),
    ],
)
def test_refusals(options, message):
    X = pd.DataFrame(np.eye(4, 3), columns=["sex_f", "sex_m", "x"])
    with pytest.raises(ValueError, match=message):
        rc.TunedRidge(**options).fit(X, np.arange(4.0))


def test_targets_that_share_their_penalties_keep_their_own_heritabilities():
    X, y, labels = banded(300, [20, 20], [1.5, 0])
    Y = np.c_[y, X[:, 20:].sum(axis=1) / 3 + np.random.default_rng(1).normal(size=300)]
    found = rc.TunedRidge(feature_groups=labels, heritability=True).fit(X, Y).heritability_
    assert found == pytest.approx(0.65 * np.eye(2), abs=0.12)
