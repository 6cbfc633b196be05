import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.svm import SVR
from sklearn.tree import ExtraTreeRegressor

import riskcurve as rc
from riskcurve.curves import experiment

MAPS = [rc.FirstFeatures(), rc.RandomSubset(), rc.GaussianSketch(), rc.RandomFeatures("fourier")]


def linear(rows, columns, seed=0):
    """A signal of variance 1, and noise of variance 1."""
    rng = default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, X.sum(axis=1) / np.sqrt(columns) + rng.normal(size=rows)


@pytest.fixture
def tasks(monkeypatch):
    """What each repeat hands to the learner."""
    seen, evaluate = [], experiment.evaluate

    def recording(learner, task, *rest):
        seen.append(task)
        return evaluate(learner, task, *rest)

    monkeypatch.setattr(experiment, "evaluate", recording)
    return seen


@settings(max_examples=20)
@given(st.integers(2, 9), st.integers(1, 9), st.integers(1, 3), st.booleans(), st.integers(0, 99))
def test_one_pass_equals_a_separate_fit_at_each_size(rows, columns, targets, intercept, seed):
    rng = default_rng(seed)
    X, X_test, y, y_test = (rng.normal(size=(k, m)) for m in (columns, targets) for k in (rows, 4))
    curve = rc.measure(
        X, y, n="all", d="all", test=(X_test, y_test), shuffle=False, intercept=intercept
    )
    assert (curve.attrs["repeats"], curve.fields) == (1, ("test", "train", "rank"))
    for point in curve.to_frame().itertuples():
        A, b = X[: point.n, : point.d], y[: point.n]
        x0, y0 = intercept * A.mean(axis=0), intercept * b.mean(axis=0)
        coef = np.linalg.pinv(A - x0, rtol=1e-10) @ (b - y0)
        errors = (X_test[:, : point.d] - x0) @ coef + y0 - y_test, (A - x0) @ coef + y0 - b
        assert_allclose([point.test, point.train], [np.mean(e**2) for e in errors], 1e-8, 1e-12)


def test_one_pass_copies_nothing(tasks):
    X, y = linear(30, 8)
    rc.measure(X[:20], y[:20], n=15, d=[2, 5], test=(X[20:], y[20:]), shuffle=False)
    assert np.shares_memory(tasks[0].train.X, X)
    assert np.shares_memory(tasks[0].test.X, X)


def test_sorted_rows_are_shuffled_by_default():
    x = np.linspace(0, 1, 100)
    assert 0.005 < rc.measure(x[:, None], x**2, n=10, rng=0).test < 0.015
    assert rc.measure(x[:, None], x**2, n=10, shuffle=False).test > 0.1


@pytest.mark.parametrize("intercept", [False, True])
def test_the_peak_is_where_the_rank_meets_the_rows(intercept):
    curve = rc.measure(*linear(200, 30), n=range(1, 101), intercept=intercept, repeats=60, rng=0)
    assert curve.peak.n == curve.threshold == 30 + intercept


def test_noise_is_never_reported_as_bias():
    curve = rc.measure(*linear(200, 2), n=20, rng=0)
    assert not {"bias", "variance", "noise", "excess"} & set(curve.fields)
    assert 0.8 < curve.test < 1.5
    # Three fitted numbers add 1/20 + (21/20) 2/16 times the noise; shared rows take a tenth off.
    assert 0.12 < curve.sampling_variance < 0.22


def test_summaries_match_the_repeats_refitted(tasks):
    X, y = linear(40, 3)
    curve = rc.measure(X[:30], y[:30], n=10, test=(X[30:], y[30:]), intercept=False, repeats=7)
    predictions = np.array([X[30:] @ np.linalg.lstsq(t.train.X, t.train.y[:, 0])[0] for t in tasks])
    errors = np.mean((predictions - y[30:]) ** 2, axis=1)
    assert_allclose(curve.test, errors.mean())
    assert_allclose([curve.low, curve.median, curve.high], np.quantile(errors, [0.05, 0.5, 0.95]))
    assert_allclose(curve.sampling_variance, predictions.var(axis=0, ddof=1).mean())


@pytest.mark.parametrize(("n", "test"), [(12, None), (64, 0.2)])
def test_stderr_matches_the_spread_over_fresh_tables(n, test):
    curves = [
        rc.measure(*linear(80, 3, seed), n=n, test=test, repeats=15, rng=seed) for seed in range(60)
    ]
    spread = np.std([curve.test for curve in curves], ddof=1)
    # The spread of 60 tables is itself known to about 10%.
    assert 0.75 < np.mean([curve.stderr for curve in curves]) / spread < 1.35


def test_one_seed_gives_one_result():
    X, y = linear(40, 10)
    settings = {"d": "all", "features": rc.GaussianSketch(), "repeats": 4}
    curve = rc.measure(X, y, **settings)
    again = rc.measure(X, y, **settings, rng=curve.attrs["seed"], n_jobs=2)
    pd.testing.assert_frame_equal(curve.to_frame(), again.to_frame(), rtol=1e-9)


@pytest.mark.parametrize("features", MAPS)
def test_a_point_does_not_depend_on_the_others(features):
    settings = {"features": features, "test": 10, "repeats": 3, "rng": 0}
    grid = rc.measure(*linear(40, 9), rc.Ridge([0.1, 2]), n=[8, 20], d=[4, 9], **settings)
    point = rc.measure(*linear(40, 9), rc.Ridge(2), n=8, d=4, **settings)
    assert_allclose(grid.sel(n=8, d=4, alpha=2).test, point.test)


@pytest.mark.parametrize("features", MAPS)
def test_refitting_agrees_with_the_fast_path(features):
    X, y = linear(40, 9)
    settings = {"n": [6, 20], "d": [4, 9], "features": features, "repeats": 3, "rng": 0}
    fast, slow = (
        rc.measure(X, np.c_[y, y**2], learner, **settings).to_frame()
        for learner in (rc.Ridge(0.5), linear_model.Ridge(0.5, copy_X=False))
    )
    pd.testing.assert_frame_equal(fast.drop(columns="alpha"), slow, rtol=1e-8)


def test_random_and_single_target_regressors_are_refitted():
    X, y = linear(30, 4)
    tree = ExtraTreeRegressor()
    assert rc.measure(X, y, tree, repeats=2, rng=0) == rc.measure(X, y, tree, repeats=2, rng=0)
    assert tree.random_state is None
    both, *each = (
        rc.measure(X, t, SVR(), repeats=2, rng=0).test for t in (np.c_[y, y**2], y, y**2)
    )
    assert_allclose(both, np.mean(each))


def test_nothing_is_learnt_from_test_rows(tasks):
    X, y = linear(30, 2)
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 1, np.nan, X[:, 1])})
    frame["kind"] = np.where(y > 0, "up", "down")
    changed = frame.copy()
    changed.loc[25:, ["a", "b"]] *= 1000
    for table in (frame, changed):
        rc.measure(
            table, y, test=5, shuffle=False, standardize=True, features=MAPS[3], repeats=1, rng=0
        )
    assert_array_equal(tasks[0].train.X, tasks[1].train.X)
    assert not np.allclose(tasks[0].test.X, tasks[1].test.X)


def test_groups_stay_on_one_side_and_reach_the_tuner(tasks):
    rng = default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(20), 5))
    X, y = rng.normal(size=(20, 40))[groups], rng.normal(size=20)[groups]
    assert rc.measure(X, y, groups=groups.astype(str), repeats=5, rng=0).test > 0.3
    for task in tasks:
        assert not set(task.train.y.flat) & set(task.test.y.flat)
        assert_array_equal(pd.factorize(task.train.groups)[0], pd.factorize(task.train.y[:, 0])[0])
    assert rc.measure(X, y, shuffle=True, repeats=5, rng=0).test < 0.1


def test_rows_in_order_skip_the_rest_of_a_trained_group(tasks):
    X, y = linear(20, 2)
    curve = rc.measure(X, y, n=10, groups=np.arange(20) // 4, shuffle=False, repeats=5)
    assert_array_equal(tasks[0].train.X, X[:10])
    assert_array_equal(tasks[0].test.X, X[12:])
    assert len(tasks) == curve.attrs["repeats"] == 1
    assert len(curve.attrs["notes"]) == 2


@pytest.mark.parametrize(
    ("n", "test", "shape"),
    [(None, None, (40, 10)), (47, None, (47, 3)), (5, 0.5, (5, 25)), (None, 7, (43, 7))],
)
def test_the_sizes_of_a_split(tasks, n, test, shape):
    rc.measure(*linear(50, 2), n=n, test=test, repeats=1)
    assert (len(tasks[0].train.X), len(tasks[0].test.X)) == shape


def test_class_labels_get_an_error_rate():
    X, y = linear(60, 3)
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [-1, 1])]
    wrong = linear_model.RidgeClassifier(2).fit(X[:40], labels[:40]).predict(X[40:]) != labels[40:]
    for learner in (rc.Ridge(2), linear_model.Ridge(2)):
        assert_allclose(
            rc.measure(X, labels, learner, n=40, shuffle=False).error_rate, wrong.mean()
        )


def test_tuning_removes_the_peak_and_the_oracle_does_better_still():
    settings = {"n": 20, "d": [5, 12, 19, 26, 40], "repeats": 20, "rng": 0}
    plain, tuned, oracle = (
        rc.measure(*linear(100, 40), learner, **settings)
        for learner in (rc.MinNorm(), rc.Ridge("auto"), rc.Ridge("best"))
    )
    assert (plain.peak.d, tuned.peak, oracle.peak) == (19, None, None)
    assert (oracle.test <= tuned.test).all()
    assert (tuned.alpha > 0).all()
    assert (oracle.attrs["oracle"], tuned.attrs["oracle"]) == (True, False)
    fixed = rc.measure(*linear(100, 40), rc.Ridge(float(oracle.alpha[2])), **settings)
    assert_allclose(fixed.test[2], oracle.test[2])


def test_memory_stays_a_small_multiple_of_a_wide_table():
    X, y = linear(200, 8000)
    tracemalloc.start()
    rc.measure(X, y, d="all", repeats=3, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.nbytes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n": 20}, "Keep n to 19 or less"),
        ({"n": 18, "test": 0.25}, "Keep n to 15 or less"),
        ({"d": 4}, "3 columns once encoded"),
        ({"test": 1.0}, "test must be"),
        ({"test": (np.ones((4, 3)), np.ones(5))}, "one target for each row"),
        ({"groups": [1, 2]}, "each of the 20 rows"),
        ({"groups": [1] * 20}, "two or more"),
        ({"groups": [None, 1] * 10}, "no label at row 0"),
        ({"groups": [0, 1] * 10, "shuffle": False}, "Sort the rows by group"),
        ({"repeats": 0}, "repeats must be"),
        ({"rng": -1}, "rng must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"shuffle": "no"}, "shuffle must be"),
        ({"features": "relu"}, "features must be"),
        ({"learner": rc.MinNorm}, "learner must be"),
        ({"learner": linear_model.RidgeClassifier(), "metric": "log_loss"}, "needs probabilities"),
        ({"learner": linear_model.RidgeClassifier()}, "holds numbers in 20 values"),
        ({"learner": linear_model.Ridge(), "intercept": False}, "own fit_intercept"),
        ({"features": rc.GaussianSketch(), "d": 10**12}, "at most 10,000,000"),
        ({"repeats": 10**13}, "or the repeats"),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        rc.measure(*linear(20, 3), **settings)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is read on Linux only")
def test_a_fresh_process_imports_little_and_respects_its_memory_cap():
    script = """
import resource, sys, numpy as np, psutil, pytest, riskcurve as rc
X, y = np.eye(100), np.arange(100.0)
rc.measure(X, y, repeats=2)
assert not {"sklearn", "matplotlib"} & set(sys.modules)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**8,) * 2)
with pytest.raises(ValueError, match="GB of memory"):
    rc.measure(X, y, rc.Ridge(range(10**4)), d=range(1, 10**4), features=rc.GaussianSketch())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_refusal_for_memory_names_its_cause(monkeypatch):
    monkeypatch.setattr("riskcurve._memory.available_bytes", lambda: 4 * 10**7)
    X, y = linear(8000, 2)
    shops = pd.Series(np.arange(8000) % 800).map("shop {}".format)
    frame = pd.DataFrame({"size": X[:, 0], "shop": shops})
    job = {"repeats": 1, "shuffle": True}
    for d in (None, 2):
        with pytest.raises(ValueError, match=r"each level: 800 for 'shop'"):
            rc.measure(frame, y, d=d, **job)
    assert rc.measure(frame, y, n=20, test=20, **job).test > 0  # only those rows are encoded
    with pytest.raises(ValueError, match="Reduce the 800 classes of y"):
        rc.measure(X, shops, **job)
    monkeypatch.setattr(experiment, "evaluate", None)  # refused before the smaller n is fitted
    with pytest.raises(ValueError, match="n_landmarks"):
        rc.measure(X, y, rc.KernelRidge(), n=[10, 3000], **job)


def test_a_constant_target_is_noted():
    X, y = linear(20, 3)
    assert "nothing to predict" in rc.measure(X, np.full(20, 0.1), repeats=2).summary()
    assert "nothing to predict" not in rc.measure(X, y, repeats=2).summary()


def test_a_bump_that_tuning_leaves_is_not_passed_off_as_interpolation(shared_data):
    table = rc.read_table(shared_data / "gasoline" / "gasoline.csv", target="octane")
    job = {"d": [23, 60, 292], "standardize": True, "repeats": 60, "rng": 0}
    tuned = rc.measure(table.X, table.y, rc.Ridge("auto"), **job)
    assert tuned.peak.d == 60
    assert "the table's own bump" in tuned.summary()
    assert "random subsets" in tuned.summary()
    assert "own bump" not in rc.measure(table.X, table.y, **job).summary()
    shuffled = rc.measure(table.X, table.y, rc.Ridge("auto"), features=rc.RandomSubset(), **job)
    assert shuffled.peak is None


def test_wheat_peaks_near_400_though_its_rank_is_full_only_near_720(shared_data):
    wheat = pd.read_csv(shared_data / "wheat" / "wheat.csv")
    X, y = wheat.drop(columns=wheat.filter(like="yield_").columns), wheat["yield_env1"].to_numpy()
    curve = rc.measure(X, y, n=400, d="all", shuffle=False)
    assert (curve.peak.d, curve.threshold) == (398, 718)
    centred, mean = (X - X[:400].mean()).to_numpy(), y[:400].mean()
    for d in (398, 717, 718):
        coef, _, rank, _ = np.linalg.lstsq(centred[:400, :d], y[:400] - mean)
        error = np.mean((centred[400:, :d] @ coef + mean - y[400:]) ** 2)
        assert_allclose([curve.sel(d=d).test, curve.sel(d=d).rank], [error, rank], rtol=1e-8)
    assert abs(rc.measure(X, y, n=400, d="all", repeats=6, rng=0).peak.d - 400) < 10


def test_sixty_rows_give_a_steady_answer(shared_data):
    gasoline = pd.read_csv(shared_data / "gasoline" / "gasoline.csv")
    X, y = gasoline.drop(columns="octane").to_numpy(), gasoline["octane"]
    errors = [float(rc.measure(X, y, rng=seed).test) for seed in range(3)]
    assert max(errors) < 1.1 * min(errors)


def test_the_norm_is_that_of_the_coefficients(tmp_path):
    X, y = linear(40, 30)
    y = np.column_stack([y, y**2])
    job = {"n": 12, "d": [3, 11, 30], "shuffle": False, "norm": True}
    fits = [linear_model.LinearRegression().fit(X[:12, :d], y[:12]) for d in job["d"]]
    expected = [np.sqrt(np.square(fit.coef_).sum() / 2) for fit in fits]
    for learner in (rc.MinNorm(), linear_model.LinearRegression()):
        curve = rc.measure(X, y, learner, **job)
        assert_allclose(curve.norm, expected, rtol=1e-8)
    curve.save(tmp_path / "curve.npz")
    assert rc.RiskCurve.load(tmp_path / "curve.npz") == curve
    assert "norm" not in rc.measure(X, y, n=12, repeats=2)
    with pytest.raises(ValueError, match="ExtraTreeRegressor has no coef_"):
        rc.measure(X, y, ExtraTreeRegressor(), **job)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_standard_error_follows_the_units_of_y(unit):
    X = np.random.default_rng(0).normal(size=(50, 4))
    plain, scaled = (
        rc.measure(X[:, 1:], X[:, 0] * k, n=[10, 30], repeats=5, rng=0) for k in (1, unit)
    )
    np.testing.assert_allclose(scaled.stderr / unit**2, plain.stderr)


def test_sgd_finds_the_rank_only_where_it_can_mark_a_threshold():
    X, y = linear(40, 6)
    assert "rank" not in rc.measure(X, y, rc.SGD([5, 50]), n=20, repeats=2).fields
    assert rc.measure(X, y, rc.SGD(50), n=range(4, 12), repeats=2).threshold == 7


@pytest.mark.parametrize("unit", [1e-160, 1e160])
def test_sgd_refuses_a_table_that_cannot_be_squared(unit):
    X, y = linear(40, 6)
    with pytest.raises(ValueError, match="rescale it"):
        rc.measure(X * unit, y, rc.SGD(batch_size=4), n=20, repeats=1, shuffle=True)


def test_components_that_tie_are_chosen_alike_in_any_list_of_sizes():
    X, y = linear(60, 90)
    job = {"n": 30, "intercept": False, "repeats": 1, "rng": 0, "shuffle": True}
    together = rc.measure(X, y, rc.PCR("auto"), d=range(60, 91), **job)["components"].values
    alone = [int(rc.measure(X, y, rc.PCR("auto"), d=d, **job)["components"]) for d in range(60, 91)]
    assert together.tolist() == alone
    assert together.max() <= 24  # the rank of a fold
