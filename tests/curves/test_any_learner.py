"""Any model and any metric through `measure` and `simulate`, against plain scikit-learn loops."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn import linear_model, metrics
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import riskcurve as rc
from riskcurve._random import stream
from riskcurve.selection.splits import held_out
from riskcurve.tables.dataset import Dataset

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 6))
Y = X[:, 0] + X[:, 1] ** 2 + 0.5 * RNG.normal(size=150)
BINARY, WEIGHTS = (Y > 2).astype(int), RNG.uniform(0.2, 3, 150)
WORDS = np.array(["low", "mid", "high"])[np.digitize(Y, [0.3, 2])]
FRAME = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(kind=RNG.choice(list("uvw"), 150))
SIZES = [20, 60, 110]
JOB = {"n": SIZES, "repeats": 3, "rng": 4}
LOGISTIC = linear_model.LogisticRegression()


def plain_loop(model, features, y, score, method="predict", weights=None, classes=False):
    """The mean test and training scores on the splits that `JOB` makes."""
    splits = held_out(Dataset.of(X, y, needs_classes=classes), 40).seeded(4)
    table, take = (
        [],
        lambda rows: features.iloc[rows] if hasattr(features, "iloc") else features[rows],
    )
    for index in range(3):
        pool, test = splits.draw(index, stream(4, index))
        for train in (pool[:n] for n in SIZES):
            options = [
                {} if weights is None else {"sample_weight": weights[r]} for r in (test, train)
            ]
            fit = clone(model).fit(take(train), y[train], **options[1])
            for rows, extra in zip((test, train), options, strict=True):
                guess = getattr(fit, method)(take(rows))
                table.append(
                    score(y[rows], guess[:, 1] if guess.shape[1:] == (2,) else guess, **extra)
                )
    return np.reshape(table, (3, len(SIZES), 2)).mean(axis=0).T


def by_name(final):
    columns = make_column_transformer((StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["kind"]))
    return make_pipeline(columns, final)


def ovr_auc(y, p, **options):
    return metrics.roc_auc_score(y, p, multi_class="ovr", **options)


@pytest.mark.parametrize("y", [BINARY, WORDS], ids=["binary", "words"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("metric", "score", "method"),
    [
        ("auc", ovr_auc, "predict_proba"),
        ("log_loss", metrics.log_loss, "predict_proba"),
        ("error_rate", metrics.zero_one_loss, "predict"),
        (metrics.balanced_accuracy_score, metrics.balanced_accuracy_score, "predict"),
    ],
)
def test_a_classifiers_curve_is_that_of_a_plain_loop(y, weights, metric, score, method):
    curve = rc.measure(X, y, LOGISTIC, metric=metric, sample_weight=weights, **JOB)
    assert_allclose(
        [curve.test, curve.train], plain_loop(LOGISTIC, X, y, score, method, weights, True)
    )
    assert "rank" not in curve
    assert "threshold" not in curve.summary()


@pytest.mark.parametrize(
    ("model", "metric", "score", "method"),
    [
        (RandomForestClassifier(5, random_state=0), "auc", ovr_auc, "predict_proba"),
        (LinearSVC(class_weight={1: 5}), "auc", ovr_auc, "decision_function"),
        (LOGISTIC, metrics.roc_auc_score, ovr_auc, "predict_proba"),
        (LOGISTIC, "average_precision", metrics.average_precision_score, "predict_proba"),
        (LOGISTIC, "mse", metrics.brier_score_loss, "predict_proba"),
    ],
)
def test_each_metric_gets_the_response_that_it_needs(model, metric, score, method):
    curve = rc.measure(X, BINARY, model, metric=metric, **JOB)
    assert_allclose(
        [curve.test, curve.train], plain_loop(model, X, BINARY, score, method, None, True)
    )


def test_the_error_rate_is_that_of_the_classifiers_own_threshold():
    model = FixedThresholdClassifier(LOGISTIC, threshold=0.1)
    expected = plain_loop(model, X, BINARY, metrics.zero_one_loss, classes=True)[0]
    assert_allclose(rc.measure(X, BINARY, model, **JOB).error_rate, expected)
    assert_allclose(rc.measure(X, BINARY, model, metric="error_rate", **JOB).test, expected)


@pytest.mark.parametrize("metric", ["mse", "rmse", "r2", "mae", "correlation", "auc", "error_rate"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("axis", ["n", "d"])
def test_nested_paths_give_the_scores_of_refits_in_any_metric(monkeypatch, metric, weights, axis):
    from riskcurve.curves import evaluate

    y = BINARY if metric in ("auc", "error_rate") else np.c_[Y, X[:, 2] + Y]
    sizes = {"n": range(4, 34, 3)} if axis == "n" else {"n": 12, "d": "all"}
    job = {"metric": metric, "sample_weight": weights, "repeats": 2, "rng": 0, **sizes}
    slow = rc.measure(X, y, linear_model.Ridge(0.5), **job).to_frame()
    route = evaluate.Route.ROWS if axis == "n" else evaluate.Route.COLUMNS
    monkeypatch.setattr(evaluate, "cheapest_route", lambda *_: route)
    fast = rc.measure(X, y, rc.Ridge(0.5), **job).to_frame()
    pd.testing.assert_frame_equal(fast.drop(columns="alpha"), slow, rtol=1e-7)


@pytest.mark.parametrize(
    "learner", [rc.MinNorm(), rc.Ridge([0.1, 9]), rc.GradientDescent(7)], ids=repr
)
def test_whole_weights_count_as_repeated_rows(learner):
    counts, test = RNG.integers(0, 4, 100), (X[100:], Y[100:])
    job = {"d": "all", "test": test, "shuffle": False, "metric": "r2"}
    weighted = rc.measure(X[:100], Y[:100], learner, sample_weight=counts, **job)
    repeated = rc.measure(X[:100].repeat(counts, 0), Y[:100].repeat(counts), learner, **job)
    assert_allclose([weighted.test, weighted.train], [repeated.test, repeated.train])


def test_weights_reach_tuning_a_compressed_test_set_and_the_end_of_a_pipeline():
    job = {"sample_weight": WEIGHTS, "test": 40, "repeats": 2, "rng": 0}
    tuned = [rc.measure(X, Y, m, n=50, **job).test for m in (rc.Ridge("auto"), rc.TunedRidge())]
    assert_allclose(*tuned)
    searched = GridSearchCV(make_pipeline(FunctionTransformer(), linear_model.Ridge()), {}, cv=2)
    many = rc.measure(X, Y, rc.Ridge(1), n="all", **job | {"repeats": 1})
    one = rc.measure(X, Y, searched, n=50, **job | {"repeats": 1})
    assert_allclose(many.sel(n=50).test, one.test)


@given(st.lists(st.integers(1, 40), min_size=2, max_size=5), st.integers(0, 30))
def test_test_sets_and_every_training_size_are_stratified(counts, index):
    y = np.random.default_rng(index).permutation(np.repeat(np.arange(len(counts)), counts))
    n_test = max(len(y) // 4, 1)
    splits = held_out(Dataset.of(y[:, None], y, needs_classes=True), n_test)
    pool, test = splits.draw(index, stream(0, index))
    assert sorted([*pool, *test]) == list(range(len(y)))
    in_test, in_pool = (np.bincount(y[rows], minlength=len(counts)) for rows in (test, pool))
    assert np.abs(in_test - np.multiply(counts, n_test / len(y))).max() < 2
    assert len(set(y[pool[: np.count_nonzero(in_pool)]])) == np.count_nonzero(in_pool)
    half = len(pool) // 2
    in_half = np.bincount(y[pool[:half]], minlength=len(counts))
    assert np.abs(in_half - in_pool * half / len(pool)).max() <= len(counts) / 2 + 1


def test_a_class_too_rare_for_every_test_set_is_noted_and_one_class_can_be_fitted():
    rare = np.arange(150) < 3
    curve = rc.measure(X, rare, LOGISTIC, metric="auc", n=[1, 50], test=15, repeats=10, rng=0)
    assert curve.attrs["repeats"] == 3
    assert "undefined on the test rows of 7 of the 10" in curve.summary()
    assert curve.sel(n=1).test == 0.5
    with pytest.raises(ValueError, match="undefined on every test set"):
        rc.measure(X, rare, LOGISTIC, metric="auc", shuffle=False)


@pytest.mark.parametrize("metric", ["auc", "log_loss", "error_rate"])
def test_stderr_matches_the_spread_over_fresh_tables_of_classes(metric):
    from sklearn.naive_bayes import GaussianNB

    curves = []
    for seed in range(40):
        features, noise = np.split(np.random.default_rng(seed).normal(size=(200, 3)), [2], axis=1)
        y = features[:, 0] + noise[:, 0] > 0
        curves.append(
            rc.measure(features, y, GaussianNB(), metric=metric, n=100, repeats=4, rng=seed)
        )
    spread = np.std([curve.test for curve in curves], ddof=1)
    assert 0.7 < np.mean([curve.stderr for curve in curves]) / spread < 1.5


def test_scores_that_rise_have_a_dip_a_highest_point_and_an_oracle():
    job = {"n": range(3, 30), "repeats": 30, "rng": 0}
    error, score = (rc.measure(X, Y, metric=metric, **job) for metric in ("mse", "r2"))
    assert score.peak.n == error.peak.n == score.threshold == 7
    assert score.best.test == score.test.max()
    assert "Dip: n = 7, median test R^2" in score.summary()
    ax = rc.plot(score)
    assert (ax.get_ylabel(), ax.get_yscale()) == ("Median test R²", "linear")
    assert ax.get_ylim()[1] < 1
    with pytest.raises(ValueError, match="different metrics"):
        rc.plot(error, score)
    with pytest.raises(ValueError, match="score that rises"):
        rc.fit_scaling_law(score)
    oracle = rc.measure(X, Y, rc.Ridge("best"), metric="r2", n=7, repeats=5, rng=0)
    assert oracle.test > rc.measure(X, Y, rc.Ridge(1), metric="r2", n=7, repeats=5, rng=0).test


def test_a_saved_curve_keeps_its_metric(tmp_path):
    curve = rc.measure(X, BINARY, LOGISTIC, metric=metrics.f1_score, **JOB)
    curve.save(tmp_path / "curve.npz")
    loaded = rc.RiskCurve.load(tmp_path / "curve.npz")
    assert (loaded.metric, loaded.higher_is_better, loaded.best) == ("f1_score", True, curve.best)


@pytest.mark.parametrize("y", [Y, WORDS], ids=["numbers", "words"])
def test_boosted_trees_are_the_estimator_that_they_name(y):
    job, trees = {"n": 100, "repeats": 1, "rng": 0}, rc.BoostedTrees()
    curve = rc.measure(X, y, trees, **job)
    assert curve.test == rc.measure(X, y, trees.estimator(100, classifier=y is WORDS), **job).test
    assert curve.test < rc.measure(X, y, rc.Ridge("auto"), **job).test


def test_a_pipeline_is_given_the_frame_wherever_it_runs():
    model = by_name(linear_model.Ridge())
    serial = rc.measure(FRAME, Y, model, **JOB)
    assert_allclose(serial.test, plain_loop(model, FRAME, Y, metrics.mean_squared_error)[0])
    assert serial.attrs["notes"] == []
    for backend in ("loky", "multiprocessing", "threading"):
        with parallel_config(backend=backend, n_jobs=2):
            assert rc.measure(FRAME, Y, model, **JOB) == serial
    picks_by_name = make_column_transformer(("passthrough", ["a", "b"]))
    needs_frames = make_pipeline(StandardScaler(), picks_by_name, linear_model.Ridge())
    with sklearn.config_context(transform_output="pandas"):
        alone, shared = (
            rc.measure(FRAME.iloc[:, :3], Y, needs_frames, n_jobs=k, **JOB) for k in (1, 2)
        )
    assert alone == shared


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.assign(kind=pd.Categorical(np.arange(150) % 3)),
        FRAME.iloc[:, :3].mask(X[:, :3] > 2.5),
    ],
    ids=["text", "numbered levels", "gaps"],
)
def test_an_estimator_that_cannot_take_the_frame_gets_it_encoded(frame):
    curve = rc.measure(frame, Y, linear_model.Ridge(), **JOB)
    assert_allclose(curve.test, rc.measure(frame, Y, rc.Ridge(1), **JOB).test)
    assert "given X encoded" in curve.attrs["notes"][0]


def test_gaps_in_the_test_frame_alone_are_filled_too():
    numbers = FRAME.iloc[:, :3]
    job = {"test": (numbers[100:].mask(X[100:, :3] > 1), Y[100:]), "shuffle": False}
    curves = (
        rc.measure(numbers[:100], Y[:100], m, **job) for m in (linear_model.Ridge(), rc.Ridge(1))
    )
    assert_allclose(*(curve.test for curve in curves))


def test_a_pipelines_own_mistake_is_told():
    model = make_pipeline(make_column_transformer(("passthrough", ["typo"])), linear_model.Ridge())
    with pytest.raises(ValueError, match=r"typo|not a column"):
        rc.measure(FRAME, Y, model, **JOB)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda f: pl.from_pandas(f).lazy()])
@pytest.mark.parametrize(
    "learner", [rc.Ridge(1), by_name(linear_model.Ridge())], ids=["ours", "pipeline"]
)
def test_other_frames_are_matched_by_name_as_pandas_is(convert, learner):
    table = FRAME.assign(
        c=FRAME.c.mask(FRAME.c > 1), level=pd.Categorical(np.where(X[:, 4] > 0, "x", "y")),
        day=pd.date_range("2020-01-01", periods=150), flag=X[:, 5] > 0,
    )  # fmt: skip
    train, test = table[:100], table.iloc[100:, ::-1].reset_index(drop=True)
    expected = rc.measure(train, Y[:100], learner, test=(test, Y[100:]), shuffle=False)
    found = rc.measure(
        convert(train), pl.Series(Y[:100]), learner, test=(convert(test), Y[100:]), shuffle=False
    )
    assert_allclose(found.test, expected.test, rtol=1e-6)


def test_one_seed_fixes_the_shuffles_of_inner_folds():
    lasso = linear_model.LassoCV(cv=KFold(3, shuffle=True), alphas=np.logspace(-2, 0, 20))
    assert rc.measure(X, Y, lasso, **JOB) == rc.measure(X, Y, lasso, **JOB)
    assert lasso.cv.random_state is None


@pytest.mark.parametrize(
    "problem",
    [
        rc.Isotropic(2, 1),
        rc.Latent(
            rc.PowerLaw(1), noise=0.5, eigenvalues=rc.PowerLaw(1.5), features=rc.GaussianSketch()
        ),
    ],
)
def test_a_simulated_regressor_agrees_with_our_own_ridge(problem):
    job = {"n": 30, "d": [5, 40], "repeats": 150}
    theirs = rc.simulate(problem, linear_model.Ridge(0.3, fit_intercept=False), **job, rng=0)
    ours = rc.simulate(problem, rc.Ridge(0.3), **job, rng=1)
    assert (abs(theirs.test - ours.test) < 4 * np.hypot(theirs.stderr, ours.stderr)).all()
    assert "bias" not in theirs


def test_a_simulated_nonlinear_regressor_is_tested_on_real_rows():
    curve = rc.simulate(rc.Isotropic(0, 1), KNeighborsRegressor(4), n=50, d=3, repeats=100, rng=0)
    assert abs(curve.test - 1.25) < 4 * curve.stderr  # the noise, and its mean over four rows
    assert curve.threshold is None
    with pytest.raises(ValueError, match="is a classifier"):
        rc.simulate(rc.Isotropic(0, 1), LOGISTIC, n=50, d=3)


def test_a_new_learner_and_a_new_metric_are_one_class_each():
    @dataclass(frozen=True)
    class Quantile(rc.Learner):
        percent: object
        parameter = "percent"

        def candidates(self, *sizes):
            return np.arange(101.0)

        def fit(self, data, options):
            class Path(rc.FittedPath):
                def predictor(self, X, n_fits=1, response="values"):
                    return lambda values: np.percentile(data.y, values)[:, None].repeat(len(X), 1)

            return Path(self, data, options)

    class Pinball(rc.MeanLoss):
        name = "pinball"

        def losses(self, y, predictions):
            return np.maximum(0.9 * (y - predictions), 0.1 * (predictions - y)).mean(axis=-1)

    curve = rc.measure(X, Y, Quantile([10, 50, 90]), metric=Pinball(), **JOB)
    peer = DummyRegressor(strategy="quantile", quantile=0.9)
    expected = plain_loop(
        peer, X, Y, lambda y, guess: metrics.mean_pinball_loss(y, guess, alpha=0.9)
    )
    assert_allclose(curve.sel(percent=90).test, expected[0])
    assert curve.best.percent == 90
    assert 40 < rc.measure(X, Y, Quantile("auto"), n=110, repeats=3, rng=0).percent < 70


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "accuracy"}, "metric must be one of"),
        ({"metric": "auc"}, "holds numbers in 150 values"),
        ({"metric": metrics.get_scorer("r2")}, "metric must be a function"),
        ({"metric": lambda y, guess: 1.0}, "unclear which way"),
        (
            {"metric": lambda y, guess: abs(y - guess).max(), "sample_weight": WEIGHTS},
            "sample_weight=",
        ),
        ({"sample_weight": -WEIGHTS}, "negative at row"),
        ({"sample_weight": WEIGHTS[1:]}, "each of 150 rows"),
        ({"sample_weight": 0 * WEIGHTS}, "Every sample weight is zero"),
        ({"sample_weight": WEIGHTS, "learner": KNeighborsRegressor()}, "takes no sample weights"),
        ({"learner": rc.BoostedTrees(), "intercept": False}, "no intercept"),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        rc.measure(X, Y, **settings)
