import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold, cross_val_score

import riskcurve as rc
from riskcurve.learners.base import FitOptions
from riskcurve.selection.tuning import tune
from riskcurve.tables.dataset import Dataset

KERNELS = {
    "gaussian": lambda X, Z, h: np.exp(-cdist(X, Z, "sqeuclidean") / (2 * h**2)),
    "laplace": lambda X, Z, h: np.exp(-cdist(X, Z) / h),
    "polynomial": lambda X, Z, h: (1 + X @ Z.T / h**2) ** 3,
}


def curved(n, d=3, k=1, seed=0, noise=0.2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    y = 5 + np.sin(X @ rng.normal(size=(d, k))) + noise * rng.normal(size=(n, k))
    return X, y[:, 0] if k == 1 else y


def bordered(K, y, alpha, weights, intercept=True):
    """The dual coefficients and the intercept, from the equations that define them."""
    n = len(K)
    system = np.block([[K + np.diag(alpha / weights), np.ones((n, 1))], [np.ones(n), 0]])
    if not intercept:
        return np.linalg.solve(system[:n, :n], y), 0
    solution = np.linalg.solve(system, np.concatenate([y, 0 * y[:1]]))
    return solution[:n], solution[n]


@settings(max_examples=30)
@given(
    st.sampled_from(list(KERNELS)),
    st.booleans(),
    st.integers(4, 25),
    st.integers(1, 4),
    st.integers(0, 99),
)
def test_the_fit_and_leave_one_out_agree_with_direct_solves(kernel, intercept, n, d, seed):
    (X, y), weights = curved(n, d, 2, seed), np.random.default_rng(seed).uniform(0.3, 2, n)
    model = rc.TunedKernelRidge(0.1, fit_intercept=intercept, kernel=kernel, bandwidth=1.5)
    model.fit(X, y, weights)
    K = KERNELS[kernel](X, X, 1.5)
    duals, offset = bordered(K, y, 0.1, weights, intercept)
    assert model.predict(X + 1) == pytest.approx(
        KERNELS[kernel](X + 1, X, 1.5) @ duals + offset, abs=1e-6
    )
    for i in range(n):
        rest = np.arange(n) != i
        duals, offset = bordered(K[rest][:, rest], y[rest], 0.1, weights[rest], intercept)
        assert model.cv_predictions_[i] == pytest.approx(K[i, rest] @ duals + offset, abs=1e-6)


@pytest.mark.parametrize("k", [1, 60])
def test_folds_agree_with_scikit_learn(k):
    X, y = curved(80, k=k)
    ours = rc.TunedKernelRidge([0.01, 1], cv=4, fit_intercept=False, bandwidth=2).fit(X, y)
    for alpha, error in zip(ours.alphas_, ours.cv_errors_, strict=True):
        theirs = KernelRidge(alpha=alpha, kernel="rbf", gamma=1 / 8)
        assert error == pytest.approx(
            -cross_val_score(theirs, X, y, cv=4, scoring="neg_mean_squared_error").mean()
        )


@pytest.mark.parametrize("n_landmarks", [None, 30])
def test_many_targets_are_each_fitted_as_if_alone(n_landmarks):
    X, y = curved(70, k=60)
    options = {"alphas": np.logspace(-3, 2, 12), "bandwidth": 2, "n_landmarks": n_landmarks}
    together = rc.TunedKernelRidge(alpha_per_target=True, **options).fit(X, y)
    for target in (0, 59):
        alone = rc.TunedKernelRidge(**options).fit(X, y[:, target])
        assert together.cv_errors_[:, target] == pytest.approx(alone.cv_errors_)
        assert together.predict(X + 0.1)[:, target] == pytest.approx(alone.predict(X + 0.1))


@pytest.mark.parametrize("cv", [None, KFold(3)])
def test_a_precomputed_linear_kernel_is_ridge(cv):
    X, y = curved(50, 80)
    weights, alphas = np.r_[0, np.linspace(0.5, 2, 49)], [0.1, 10, 1000]
    ours = rc.TunedKernelRidge(alphas, cv, kernel="precomputed").fit(X @ X.T, y, weights)
    ridge = rc.TunedRidge(alphas, cv).fit(X, y, weights)
    assert ours.cv_errors_ == pytest.approx(ridge.cv_errors_)
    assert ours.cv_predictions_ == pytest.approx(ridge.cv_predictions_)
    assert ours.predict((X + 1) @ X.T) == pytest.approx(ridge.predict(X + 1))


def test_a_centred_kernel_does_not_give_away_a_centred_target():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 300)), rng.normal(size=40)
    X, y = X - X.mean(axis=0), y - y.mean()
    assert (
        rc.TunedKernelRidge(fit_intercept=False, kernel="precomputed").fit(X @ X.T, y).cv_error_
        > 0.7 * y.var()
    )


@pytest.mark.parametrize("frequency", [0.3, 3, 40])
@pytest.mark.parametrize("n", [200, 700])
def test_the_search_is_as_good_as_a_grid_of_bandwidths(frequency, n):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (n, 1))
    y = np.sin(frequency * X[:, 0]) + 0.1 * rng.normal(size=n)
    grid = [rc.TunedKernelRidge(bandwidth=h).fit(X, y).cv_error_ for h in np.logspace(-2, 1, 7)]
    assert rc.TunedKernelRidge().fit(X, y).cv_error_ < 1.02 * min(grid)


@pytest.mark.parametrize("factor", [1e-100, 1e100])
def test_the_scale_and_the_origin_of_x_change_no_prediction(factor):
    X, y = curved(100)
    moved = (X + 1e4) * factor
    assert rc.TunedKernelRidge().fit(moved, y).predict(moved) == pytest.approx(
        rc.TunedKernelRidge().fit(X, y).predict(X), abs=1e-6
    )


def test_no_penalty_interpolates_and_averages_equal_rows():
    X, y = curved(40)
    X[1] = X[0]
    fitted = rc.TunedKernelRidge(0, kernel="laplace", bandwidth=1).fit(X, y).predict(X)
    assert fitted == pytest.approx(np.r_[[y[:2].mean()] * 2, y[2:]], abs=2e-3)


def test_past_the_limit_landmarks_stand_in_and_it_says_so(monkeypatch):
    (X, y), module = curved(1500), "riskcurve.learners.kernel_ridge"
    exact = rc.TunedKernelRidge().fit(X[:500], y[:500])
    monkeypatch.setattr(f"{module}.MAX_EXACT_ROWS", 300)
    monkeypatch.setattr(f"{module}.DEFAULT_LANDMARKS", 120)
    with pytest.warns(UserWarning, match="low-rank approximation through 120"):
        approximate = rc.TunedKernelRidge().fit(X[:500], y[:500])
    assert (exact.n_landmarks_, approximate.n_landmarks_, len(approximate.X_fit_)) == (
        None,
        120,
        120,
    )
    assert approximate.score(X[500:], y[500:]) > exact.score(X[500:], y[500:]) - 0.01
    assert "low-rank" in str(rc.measure(X, y, rc.KernelRidge(1, bandwidth=1), n=400, repeats=1))


def test_the_fit_keeps_its_own_copy_of_the_rows():
    X, y = curved(30)
    model, rows = rc.TunedKernelRidge().fit(X, y), X.copy()
    before = model.predict(rows)
    X[:] = 0
    assert (model.predict(rows) == before).all()


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"kernel": "rbf"}, np.eye(6), "'gaussian', 'laplace'"),
        ({"bandwidth": 0}, np.eye(6), "positive number"),
        ({"degree": 2}, np.eye(6), "only to kernel='polynomial'"),
        ({"kernel": "precomputed", "bandwidth": 1}, np.eye(6), "no bandwidth"),
        ({"kernel": "precomputed"}, np.ones((6, 5)), "square"),
        ({"kernel": "precomputed"}, np.tri(6), "symmetric"),
        ({"kernel": "precomputed"}, cdist(np.c_[0:6], np.c_[0:6]), "distances"),
    ],
)
def test_refusals(options, X, message):
    with pytest.raises(ValueError, match=message):
        rc.TunedKernelRidge(**options).fit(X, np.arange(6.0))


@pytest.mark.parametrize("metric", ["mse", "mae"])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_n_comes_from_one_factorisation(metric, intercept, monkeypatch):
    (X, y), weights = curved(90, k=2), np.linspace(0.5, 2, 90)
    job = {
        "metric": metric,
        "intercept": intercept,
        "sample_weight": weights,
        "test": 30,
        "repeats": 2,
        "rng": 0,
    }
    learner = rc.KernelRidge([0.01, 1], bandwidth=1.5)
    apart = {n: rc.measure(X, y, learner, n=n, **job) for n in (1, 2, 17, 60)}
    monkeypatch.setattr("riskcurve.learners.kernel_ridge.kernel_svd", None)
    curve = rc.measure(X, y, learner, n="all", **job)
    for n, expected in apart.items():
        assert curve.test.sel(n=n).values == pytest.approx(expected.test.values)
        assert curve.train.sel(n=n).values == pytest.approx(expected.train.values, abs=1e-9)


def test_the_learner_tunes_as_the_estimator_does():
    X, y = curved(200)
    ours, expected = (
        rc.measure(X, y, model, n=[40, 150], repeats=2, rng=0).test.values
        for model in (rc.KernelRidge(), rc.TunedKernelRidge())
    )
    assert ours == pytest.approx(expected)
    assert ours[1] < 0.5 * rc.measure(X, y, rc.Ridge("auto"), n=150, repeats=2, rng=0).test


@pytest.mark.parametrize("kernel", ["gaussian", "precomputed"])
def test_copies_of_rows_do_not_choose_the_penalty(kernel):
    X, y = curved(900, noise=0.4)
    rows = np.tile(np.arange(150), 2)
    X = KERNELS["gaussian"](X, X[rows], 1.0) if kernel == "precomputed" else X
    model = rc.TunedKernelRidge(kernel=kernel).fit(X[rows], y[rows])
    assert model.cv_error_ > 0.15
    assert np.mean((model.predict(X[150:]) - y[150:]) ** 2) < 0.3


def test_detail_that_only_all_the_rows_can_show_is_found():
    t = np.arange(1000.0)
    y = np.sin(t / 1.2) + 0.1 * np.random.default_rng(0).normal(size=1000)
    assert rc.TunedKernelRidge().fit(t[:, None], y).cv_error_ < 0.025


def test_a_gain_that_rests_on_a_few_wild_rows_does_not_buy_a_tiny_penalty(shared_data):
    table = rc.read_table(
        shared_data / "modeldata/biomass.csv", target="HHV", drop=["sample", "dataset"]
    )
    X, y = rc.TableEncoder().fit_transform(table.X), table.y.to_numpy()
    train, test = np.split(np.random.default_rng(7).permutation(len(y)), [400])
    models = [rc.TunedKernelRidge(), rc.TunedRidge()]
    curved, straight = (
        np.mean((m.fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2) for m in models
    )
    assert curved < 1.2 * straight


def test_the_classifier_gives_calibrated_probabilities():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3600, 2))
    chances = 1 / (1 + np.exp(-3 * X[:, 0] * X[:, 1]))
    y = np.where(rng.random(3600) < chances, "b", "a")
    model = rc.TunedKernelRidgeClassifier().fit(X[:600], y[:600])
    assert np.abs(model.predict_proba(X[600:])[:, 1] - chances[600:]).mean() < 0.06


@pytest.mark.parametrize("n_landmarks", [None, 20])
def test_folds_that_keep_no_rows_give_the_same_errors(n_landmarks):
    rng = np.random.default_rng(0)
    data = Dataset(rng.normal(size=(60, 3)), rng.normal(size=(60, 2)), groups=np.arange(60) // 4)
    learner = rc.KernelRidge([1e-3, 1.0], bandwidth=2.0, n_landmarks=n_landmarks)
    plain, light = (tune(learner.fit(data, FitOptions(low_memory=low))) for low in (False, True))
    np.testing.assert_allclose(light.curve.error, plain.curve.error, rtol=1e-7)
