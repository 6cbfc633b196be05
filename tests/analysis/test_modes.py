import dataclasses
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes

import riskcurve as rc
from riskcurve.analysis.causes import peak_causes
from riskcurve.analysis.decomposition import CAUSES

RANK_TWO = np.array([[1, 2, 0, -1], [0, 1, 1, 2], [1, 3, 1, 1]])
TRUTH = {"beta": [1, -1, 2, 0.5], "noise": 0.5}


def drawn(n, d, seed=0, tested=50):
    rng = np.random.default_rng(seed)
    X, X_test = rng.normal(size=(n, d)), rng.normal(size=(tested, d))
    beta = rng.normal(size=d) / np.sqrt(d)
    return X, X @ beta + rng.normal(size=n), X_test, X_test @ beta + rng.normal(size=tested), beta


def ridge_operator(X, alpha):
    """The matrix that takes y to the estimate, by a route with no filter."""
    if alpha == 0:
        return np.linalg.pinv(X, rcond=1e-10)
    return np.linalg.solve(X.T @ X + alpha * np.eye(X.shape[1]), X.T)


@pytest.mark.parametrize("covariance", [[1, 2, 3, 4], np.diag([1, 2, 3, 4])])
@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (rc.MinNorm(), (11.9791667, 0.175925926, 0.0833333333)),
        (rc.Ridge(2), (12.2650781, 0.10640625, 0.218229167)),
        (rc.GradientDescent(5, step_size=0.1), (12.4427517, 0.0953981867, 0.311525316)),
        (rc.GradientFlow(0.5), (12.554068, 0.0854422992, 0.371437217)),
        (rc.PCR(1), (15.7951389, 0.0300925926, 2.20833333)),
    ],
)
def test_reference_values(learner, expected, covariance):
    parts = rc.decompose(RANK_TWO, learner=learner, test_covariance=covariance, **TRUTH)
    assert_allclose((parts.bias, parts.variance, parts.train), expected, rtol=1e-6)
    assert parts.test == pytest.approx(0.25 + expected[0] + expected[1])
    assert not parts.is_reference
    assert parts.coef is None


@given(
    n=st.integers(2, 12),
    d=st.integers(1, 12),
    alpha=st.sampled_from([0, 0.3, 5]),
    intercept=st.booleans(),
    repeated=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_every_part_equals_dense_algebra(n, d, alpha, intercept, repeated, seed):
    X, y, X_test, y_test, beta = drawn(n, d, seed, tested=7)
    if repeated:
        X[:, -1] = X[:, 0]
    parts = rc.decompose(
        X, y, rc.Ridge(alpha), test=(X_test, y_test), beta=beta, noise=0.7, intercept=intercept
    )
    centre = X.mean(axis=0) * intercept
    solve = ridge_operator(X - centre, alpha)
    predict, hat = ((rows - centre) @ solve + intercept / n for rows in (X_test, X))

    def same(actual, expected):
        assert_allclose(actual, expected, rtol=1e-7, atol=1e-8)

    same(parts.recovered_signal, solve @ X @ beta)
    same(parts.fitted_noise, solve @ (y - X @ beta))
    same(parts.coef, solve @ y)
    same(parts.coef_bias, solve @ X @ beta - beta)
    same(parts.coef_covariance(), 0.49 * solve @ solve.T)
    same(parts.coef_variance, 0.49 * np.sum(solve**2, axis=1))
    same(parts.point_bias, predict @ X @ beta - X_test @ beta)
    same(parts.point_variance.sum(axis=1) + intercept * 0.49 / n, 0.49 * np.sum(predict**2, axis=1))
    same(parts.variance, 0.49 * np.sum(predict**2) / 7)
    same(parts.mode_bias.sum() + parts.unseen_bias, parts.bias)
    same(parts.errors, predict @ y - X_test @ beta)
    same(parts.mode_errors.sum(axis=1) + parts.unseen_errors + parts.mean_residual, parts.errors)
    same(parts.observed_test, np.mean((predict @ y - y_test) ** 2))
    misfit = np.eye(n) - hat
    same(parts.train, (np.sum((misfit @ X @ beta) ** 2) + 0.49 * np.sum(misfit**2)) / n)


def test_a_covariance_equals_test_rows_with_those_moments():
    X, _, X_test, _, beta = drawn(6, 9)
    by_rows = rc.decompose(X, learner=rc.Ridge(1), test=X_test, beta=beta, noise=1)
    moments = X_test.T @ X_test / len(X_test)
    by_matrix = rc.decompose(X, learner=rc.Ridge(1), test_covariance=moments, beta=beta, noise=1)
    assert_allclose(by_matrix.mode_variance, by_rows.mode_variance)
    assert_allclose(by_matrix.mode_bias, by_rows.mode_bias)
    assert by_matrix.unseen_bias == pytest.approx(by_rows.unseen_bias)


def test_isotropic_bias_splits_into_squares():
    X, *_, beta = drawn(6, 9)
    parts = rc.decompose(X, learner=rc.Ridge(2), beta=beta, noise=1)
    assert_allclose(parts.mode_bias, (parts.shortfalls * parts.signal) ** 2)
    assert parts.unseen_bias == pytest.approx(np.sum((beta - np.linalg.pinv(X) @ X @ beta) ** 2))
    assert "identity" in parts.notes[0]


@pytest.mark.parametrize("cause", CAUSES)
def test_switching_a_cause_off_equals_changing_the_data(cause):
    X, y, X_test, _, beta = drawn(20, 20)
    parts = rc.decompose(X, y, test=X_test, beta=beta, noise=1)
    U, s, Vt = np.linalg.svd(X)
    weak = s < 0.5 * np.sqrt(20 * np.mean((X_test @ Vt.T) ** 2, axis=0))
    solve = np.linalg.inv(X)
    if cause == "small_values":
        solve = Vt[~weak].T / s[~weak] @ U[:, ~weak].T
    elif cause == "test_variation":
        X_test = X_test - X_test @ Vt[weak].T @ Vt[weak]
    else:
        y = y - U[:, weak] @ U[:, weak].T @ (y - X @ beta)
    off = parts.without(cause)
    assert_allclose(off.errors, X_test @ (solve @ y - beta), atol=1e-9)
    assert off.switched_off == (cause,)
    assert off.excess < 4 < 20 < parts.excess


def test_far_from_the_peak_no_mode_is_weak():
    X, y, X_test, _, beta = drawn(200, 10)
    parts = rc.decompose(X, y, test=X_test, beta=beta, noise=1)
    assert [parts.without(cause).test for cause in CAUSES] == [parts.test] * 3


def test_real_data_gets_a_least_squares_reference_and_says_so():
    X, y = load_diabetes(return_X_y=True)
    parts = rc.decompose(X[:30], y[:30], test=(X[30:], y[30:]))
    ones = np.column_stack([X, np.ones(len(X))])
    reference, squares, *_ = np.linalg.lstsq(ones, y)
    own = np.linalg.lstsq(ones[:30], y[:30])[0]
    assert parts.is_reference
    assert "reference fit" in repr(parts)
    assert_allclose(parts.recovered_signal, reference[:-1])
    assert parts.noise == pytest.approx(squares[0] / (442 - 11))
    assert parts.observed_test == pytest.approx(np.mean((ones[30:] @ own - y[30:]) ** 2))


def test_a_wide_table_gets_a_reference_that_does_not_interpolate():
    X, y, X_test, y_test, _ = drawn(150, 260, tested=100)
    parts = rc.decompose(X, y, test=(X_test, y_test))
    assert "ridge" in parts.notes[0]
    assert 0.5 < parts.noise < 2


def test_a_data_frame_is_encoded_as_measure_does():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=40) * 100, "kind": rng.choice(list("xyz"), 40)})
    frame.loc[3, "a"] = np.nan
    y, common = rng.normal(size=40), {"standardize": True, "learner": rc.Ridge(3)}
    common["test"] = frame[15:], y[15:]
    measured = rc.measure(frame[:15], y[:15], shuffle=False, **common)
    assert rc.decompose(frame[:15], y[:15], **common).observed_test == pytest.approx(measured.test)


def test_no_square_matrix_is_formed_for_a_wide_design():
    X, *_, beta = drawn(5, 5000, tested=1)
    tracemalloc.start()
    parts = rc.decompose(X, beta=beta, noise=1)
    assert parts.test > 1
    assert parts.coef_variance.shape == (5000,)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000**2


def test_the_result_is_immutable_and_the_inputs_stay_writable():
    X, y, X_test, _, beta = drawn(5, 3)
    parts = rc.decompose(X, y, test=X_test, beta=beta, noise=1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        parts.noise = 0
    with pytest.raises(ValueError, match="read-only"):
        parts.gains[0] = 0
    assert all(array.flags.writeable for array in (X, y, X_test, beta))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "targets y"),
        ({"beta": [1, 2, 3, 4]}, "both beta and noise"),
        ({"y": [1, 2, 3]}, "intercept=False"),
        ({"beta": [1, 2], "noise": 1}, "2 entries"),
        ({**TRUTH, "noise": -1}, "noise must"),
        ({**TRUTH, "y": [1, 2]}, "each of 3 rows"),
        ({**TRUTH, "y": ["a", "b", "a"]}, "class labels"),
        ({**TRUTH, "learner": rc.Ridge([1, 2])}, "one number"),
        ({**TRUTH, "learner": rc.Ridge("auto")}, "one number"),
        ({**TRUTH, "learner": rc.SGD(3)}, "one number"),
        ({**TRUTH, "test": np.ones((2, 3))}, "3 columns"),
        ({**TRUTH, "test": RANK_TWO, "test_covariance": [1] * 4}, "not both"),
        ({**TRUTH, "test_covariance": [1, 2]}, "shape"),
        ({**TRUTH, "test_covariance": [1, 1, 1, -1]}, "negative"),
        ({**TRUTH, "standardize": True}, "units"),
        ({**TRUTH, "cutoff": -1}, "cutoff"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        rc.decompose(RANK_TWO, **arguments)


def test_an_unknown_cause_is_refused():
    with pytest.raises(ValueError, match="'residual', not 'noise'"):
        rc.decompose(RANK_TWO, **TRUTH).without("noise")


def test_on_a_real_table_the_peak_goes_with_any_one_cause():
    X, y = load_diabetes(return_X_y=True)
    curves = peak_causes(X, y, n=range(3, 41, 2), standardize=True, repeats=30, rng=0)
    assert_allclose(curves["test_variation"].test, curves["residual"].test)
    plain = curves.pop("none")
    assert plain.peak.n == plain.threshold == 11
    assert list(curves) == list(CAUSES)
    for curve in curves.values():
        assert curve["median"].max() < plain.peak["median"] / 4
        assert curve["median"].sel(n=11) < curve["median"].sel(n=3) * 1.2
        assert curve.attrs["notes"] == plain.attrs["notes"]
