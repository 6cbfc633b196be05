"""Thousands of targets, devices, and sparse tables that are too large to decompose."""

import tracemalloc

import array_api_strict as strict
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit

import riskcurve as rc
from riskcurve.linalg import devices

ALPHAS = np.logspace(-2, 5, 20)
FIELDS = [
    "alpha_",
    "cv_errors_",
    "cv_stderrs_",
    "cv_predictions_",
    "coef_",
    "intercept_",
    "degrees_of_freedom_",
]


def targets(n, d, k, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 1, size=(n, d)) * np.logspace(0, -1.5, d)
    signal = X @ rng.normal(size=(d, k)) * rng.uniform(0, 1, k)
    return X, 3 + signal + rng.normal(size=(n, k))


def assert_same_fit(ours, expected, tolerance, fields=FIELDS):
    for name in fields:
        found, wanted = devices.to_host(getattr(ours, name)), getattr(expected, name)
        size = np.nanmax(np.abs(np.append(wanted, 0))) if name.endswith(("s_", "f_", "t_")) else 0
        assert found == pytest.approx(wanted, rel=tolerance, abs=tolerance * size, nan_ok=True), (
            name
        )


@settings(max_examples=50)
@given(
    shape=st.sampled_from([(60, 25), (30, 70), (32, 30), (40, 1)]),
    cv=st.sampled_from([None, "gcv", 3, TimeSeriesSplit(2), ShuffleSplit(3, random_state=0)]),
    alphas=st.sampled_from([None, tuple(ALPHAS), (0.0, 1.0)]),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans(), st.booleans()),
)
def test_tiles_agree_with_the_plain_route(shape, cv, alphas, flags):
    per_target, intercept, is_weighted, has_lone_column = flags
    X, Y = targets(*shape, 110)
    X[:, 0] = np.eye(len(X))[5] if has_lone_column else X[:, 0]
    weights = np.r_[0, np.linspace(0.5, 3, len(X) - 1)] if is_weighted else None
    options = {
        "alphas": alphas,
        "cv": cv,
        "fit_intercept": intercept,
        "alpha_per_target": per_target,
    }
    ours = rc.TunedRidge(**options).fit(X, Y, weights)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("riskcurve.learners.many_targets._MANY", np.inf)
        expected = rc.TunedRidge(**options).fit(X, Y, weights)
    # Where the error is flat, rounding may choose among fits that are equally good.
    assert_same_fit(
        ours, expected, 1e-6, ["cv_error_"] if alphas is None else ["cv_errors_", "cv_stderrs_"]
    )
    if np.array_equal(ours.alpha_, expected.alpha_):
        assert_same_fit(ours, expected, 1e-6, FIELDS[3:])


@pytest.mark.parametrize("shape", [(300, 120), (100, 400), (103, 100)])
@pytest.mark.parametrize("size", [1e-20, 1, 1e20])
def test_single_precision_stays_single_and_agrees_with_scikit_learn(shape, size):
    X, Y = targets(*shape, 600)
    X, Y = X.astype(np.float32), (Y * size).astype(np.float32)
    ours = rc.TunedRidge(ALPHAS, alpha_per_target=True).fit(X, Y)
    theirs = RidgeCV(ALPHAS, alpha_per_target=True, store_cv_results=True).fit(
        X.astype(float), Y.astype(float)
    )
    results = (
        ours.coef_,
        ours.intercept_,
        ours.cv_predictions_,
        ours.predict(X),
        *ours.predict_interval(X),
    )
    assert {result.dtype for result in results} == {np.dtype(np.float32)}
    assert ours.cv_errors_ == pytest.approx(theirs.cv_results_.mean(axis=0).T, rel=1e-4, abs=0)
    same = ours.alpha_ == theirs.alpha_
    assert same.mean() > 0.99
    assert ours.predict(X)[:, same] / size == pytest.approx(
        theirs.predict(X)[:, same] / size, abs=1e-3
    )


def test_many_centred_targets_are_not_given_away_without_an_intercept():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(30, 200)), rng.normal(size=(30, 60))
    assert (
        rc.TunedRidge(fit_intercept=False).fit(X - X.mean(axis=0), Y - Y.mean(axis=0)).cv_error_
        > 0.9
    )


ON_DEVICE = {
    "strict": lambda a: strict.asarray(a, device=strict.Device("device1")),
    "torch": torch.tensor,
}


@pytest.mark.parametrize("library", ON_DEVICE)
@pytest.mark.parametrize("shape", [(60, 20), (25, 50)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alphas": ALPHAS, "cv": 3, "alpha_per_target": True},
        {"unpenalized": [1]},
        {"feature_groups": {"a": [0], "b": slice(1, None)}},
    ],
)
@pytest.mark.parametrize("columns", [0, slice(None)])
def test_arrays_stay_on_their_device(library, shape, options, columns):
    (X, Y), move = targets(*shape, 3), ON_DEVICE[library]
    y, weights = Y[:, columns].copy(), np.r_[0, np.linspace(0.5, 2, len(X) - 1)]
    expected = rc.TunedRidge(**options).fit(X, y, weights)
    ours, there = rc.TunedRidge(**options).fit(move(X), move(y), move(weights)), move(X)
    assert_same_fit(ours, expected, 1e-7)
    for result in (
        ours.coef_,
        ours.cv_predictions_,
        ours.predict(there),
        *ours.predict_interval(there),
    ):
        assert (type(result), result.device, result.dtype) == (
            type(there),
            there.device,
            there.dtype,
        )
    assert ours.predict(X) == pytest.approx(expected.predict(X))
    assert ours.score(there, move(y)) == pytest.approx(expected.score(X, y))


def test_x_is_not_copied_to_the_host(monkeypatch):
    for name in ("X", "matrix"):
        monkeypatch.setattr(devices.DeviceDesign, name, property(lambda _: pytest.fail("copied")))
    X, Y = targets(80, 30, 200)
    assert_same_fit(
        rc.TunedRidge(ALPHAS).fit(*map(ON_DEVICE["strict"], (X, Y))),
        rc.TunedRidge(ALPHAS).fit(X, Y),
        1e-7,
    )


def test_an_ill_conditioned_tensor_is_decomposed_on_the_host():
    X, y = np.vander(np.linspace(0, 30, 50), 9), np.sin(np.linspace(0, 6, 50))
    ours = rc.TunedRidge(1e-3).fit(torch.tensor(X), y)
    assert ours.predict(X) == pytest.approx(rc.TunedRidge(1e-3).fit(X, y).predict(X), abs=1e-6)


def test_a_device_without_doubles():
    X, Y = (a.astype(np.float32) for a in targets(60, 20, 3))
    device = strict.Device("no_float64")
    ours = rc.TunedRidge(ALPHAS).fit(*(strict.asarray(a, device=device) for a in (X, Y)))
    assert ours.coef_.device == device
    assert_same_fit(ours, rc.TunedRidge(ALPHAS).fit(X, Y), 1e-4)


@pytest.mark.parametrize(
    "model", [rc.TunedRidge(1.0), rc.MinNormRegressor(), rc.TunedKernelRidge()]
)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_narrow_tensors_that_need_gradients(model, dtype):
    X, y = (torch.tensor(a, dtype=dtype, requires_grad=True) for a in targets(40, 5, 1))
    found = np.asarray(model.fit(X, y).predict(X))
    X, y = (a.detach().double().numpy() for a in (X, y))
    assert found == pytest.approx(model.fit(X, y).predict(X), abs=1e-4)


def test_a_gap_in_a_tensor_is_named():
    X = torch.ones(5, 3)
    X[2, 1] = torch.nan
    with pytest.raises(ValueError, match="NaN at row 2, column 1"):
        rc.TunedRidge().fit(X, torch.ones(5))


def words(n, d, density, k=1, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, d), density=density, rng=rng, format="csr")
    return X, 7 + X @ rng.normal(size=(d, k)) + rng.normal(size=(n, k)) * np.arange(1, k + 1) / 2


@pytest.mark.parametrize("shape", [(300, 80), (150, 500)])
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"alpha_per_target": True}, {"unpenalized": [0, 3]}]
)
@pytest.mark.parametrize("large_column", [1, 1e5])
def test_the_iterative_route_agrees_with_the_exact_one(shape, options, large_column, monkeypatch):
    X, Y = words(*shape, 0.05, k=3)
    X = X @ sparse.diags_array(np.r_[1, large_column, np.ones(shape[1] - 2)])
    weights = np.linspace(0.5, 2, len(Y))
    expected = rc.TunedRidge(ALPHAS[3:], cv=4, **options).fit(X, Y, weights)
    searched = rc.TunedRidge(cv=4, **options).fit(X, Y, weights)
    monkeypatch.setattr(
        "riskcurve.estimators.ridge_routes.RidgeSearch._should_iterate", lambda *_: True
    )
    ours = rc.TunedRidge(ALPHAS[3:], cv=4, **options).fit(X, Y, weights)
    assert_same_fit(ours, expected, 3e-3, ["cv_errors_", "cv_predictions_"])
    assert_same_fit(ours, expected, 1e-5, ["alpha_", "coef_", "intercept_"])
    assert np.all(
        rc.TunedRidge(cv=4, **options).fit(X, Y, weights).cv_error_ < 1.01 * searched.cv_error_
    )


def test_a_large_sparse_table_takes_memory_in_proportion_to_its_entries():
    X, y = words(20_000, 100_000, 2e-4)
    tracemalloc.start()
    model = rc.TunedRidge().fit(X, y[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 * (X.data.nbytes + X.indices.nbytes)
    residuals = y[:, 0] - model.predict(X)
    assert X.T @ residuals == pytest.approx(model.alpha_ * model.coef_, abs=1e-4)
    assert model.cv_error_ < y.var()


def test_a_job_that_cannot_fit_is_refused_before_it_starts(monkeypatch):
    X, y = words(40_000, 50_000, 1e-5)
    with pytest.raises(ValueError, match="order 39,999, and the limit is 32,766"):
        rc.TunedRidge(cv="loo").fit(X, y)
    monkeypatch.setattr("riskcurve._memory.available_bytes", lambda: 10**7)
    X, y = np.zeros((3000, 1500)), np.arange(3000) % 2
    for model in (
        rc.TunedRidge(),
        rc.TunedLogistic(),
        rc.TunedKernelRidge(),
        rc.MinNormRegressor(),
        rc.EarlyStoppingRegressor(),
    ):
        with pytest.raises(ValueError, match="GB of memory"):
            model.fit(X, y)


@pytest.mark.parametrize("unit", [1, 1e3, 1e9])
@pytest.mark.parametrize("alphas", [None, [0.1, 1, 10]])
def test_a_raw_timestamp_does_not_spoil_the_iterative_route(unit, alphas):
    X, y = words(3000, 6000, 0.002)
    times = unit * (1.7e9 + 3e7 * np.random.default_rng(1).random((3000, 1)))
    with_times = rc.TunedRidge(alphas).fit(sparse.hstack([X, times]), y)
    assert with_times.cv_error_ == pytest.approx(
        rc.TunedRidge(alphas).fit(X, y).cv_error_, rel=0.01
    )


def test_a_double_target_is_not_rounded_to_suit_a_single_tensor():
    X, y = targets(80, 5, 1)
    found = rc.TunedRidge().fit(torch.tensor(X).float(), torch.tensor(y + 1.7e9))
    assert found.cv_error_ == pytest.approx(rc.TunedRidge().fit(X, y).cv_error_, rel=1e-4)
