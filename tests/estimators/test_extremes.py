import numpy as np
import pytest
from oracles import exact_leave_one_out
from scipy import sparse

import riskcurve as rc


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 5))
    return X, X.sum(1) + 0.1 * rng.normal(size=60)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
@pytest.mark.parametrize("cv", [None, 4])
def test_standard_errors_follow_the_unit_of_y(table, unit, cv):
    X, y = table
    plain, scaled = (rc.TunedRidge(cv=cv, rule="one_se").fit(X, y * u) for u in (1, unit))
    np.testing.assert_allclose(scaled.cv_stderrs_ / unit**2, plain.cv_stderrs_, rtol=1e-6)
    assert scaled.alpha_ == pytest.approx(plain.alpha_)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-170, 1), (1, 1e-170), (1, 1e170)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_values_that_cannot_be_squared_are_refused(table, x_unit, y_unit, form):
    with pytest.raises(ValueError, match="rescale"):
        rc.TunedRidge().fit(form(table[0] * x_unit), table[1] * y_unit)


def test_descent_may_converge_on_columns_in_very_different_units(table):
    X, y = table[0] * [1e8, 1, 1, 1, 1], table[1]
    assert rc.EarlyStoppingRegressor().fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("kind", [rc.Ridge, rc.GradientDescent, rc.GradientFlow])
@pytest.mark.parametrize("word", ["auto", "best"])
def test_tuned_curves_reach_the_weakest_modes(table, kind, word):
    X, y = table[0] * [1e8, 1, 1, 1, 1], table[1]
    assert rc.measure(X, y, kind(word), n=40, repeats=2, rng=0).test < 0.03


def test_a_very_late_stop_is_still_a_count(table):
    X, y = table[0] * [1e12, 1, 1, 1, 1], table[1]
    assert rc.measure(X, y, rc.GradientDescent("auto"), n=40, repeats=2, rng=0).steps >= 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_leave_one_out_with_a_repeated_and_a_nearly_repeated_row(form):
    # On these rows, a change in the last digit of X moves no exact residual by more than 1e-7.
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(8, 14)), rng.normal(size=8)
    X[1], X[7] = X[2], X[0] + 1e-8 * rng.normal(size=14)
    held_out = rc.TunedRidge(0).fit(form(X), y).cv_predictions_
    np.testing.assert_allclose(y - held_out, exact_leave_one_out(X, y, 0), rtol=1e-5)


@pytest.mark.parametrize("shape", [(20, 5), (20, 50)])
def test_an_empty_sparse_matrix_predicts_the_mean(shape):
    model = rc.TunedRidge().fit(sparse.csr_array(shape), np.arange(20))
    assert not model.coef_.any()
    assert model.intercept_ == pytest.approx(9.5)


def test_repeated_sparse_entries_are_summed_in_a_copy(table):
    X, y = table
    A = sparse.csr_array(X)
    halves = sparse.csr_array((A.data.repeat(2) / 2, A.indices.repeat(2), 2 * A.indptr), X.shape)
    before = halves.data.copy()
    model = rc.TunedRidge().fit(halves, y)
    np.testing.assert_array_equal(halves.data, before)
    np.testing.assert_allclose(model.coef_, rc.TunedRidge().fit(X, y).coef_)


def test_bad_groups_and_folds_are_refused(table):
    with pytest.raises(ValueError, match="no label at row 2"):
        rc.TunedRidge().fit(*table, groups=["a", "b", None] * 20)
    with pytest.raises(ValueError, match="2 folds or more"):
        rc.TunedRidge(cv=0).fit(*table, groups=["a", "b", "c"] * 20)
