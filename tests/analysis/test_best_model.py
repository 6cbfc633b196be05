"""Forecasts and diagnoses for the best of several models, and for a user's own."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import riskcurve as rc
from riskcurve.analysis.models.comparison import Comparison
from riskcurve.analysis.models.study import Study
from riskcurve.runner.jobs import reporting_progress
from riskcurve.selection.metrics import MSE


def curved(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    return X, np.sin(2 * X.a) * 2 + X.b * X.c + rng.normal(size=n) / 3


def classes(n, share, strength, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 8))
    latent = strength * X[:, 0] + rng.normal(size=n)
    return X, 1 * (latent > np.quantile(latent, 1 - share))


def said(found, topic):
    return next(str(finding) for finding in found.findings if finding.topic == topic)


@pytest.fixture(scope="module")
def nonlinear():
    return rc.diagnose(*curved(300), goal=0.6)


def test_a_curved_target_gets_a_nonlinear_model_and_its_gain(nonlinear):
    assert (nonlinear.model, nonlinear.validation) == ("kernel_ridge", "rows")
    assert "More rows would" in said(nonlinear, "rows")
    X, y = curved(4200, seed=1)
    model = rc.TunedKernelRidge().fit(X[:1200], y[:1200])
    actual, point = (
        np.mean((model.predict(X[1200:]) - y[1200:]) ** 2),
        nonlinear.forecast.sel(n=1200),
    )
    assert point.low < actual < point.high
    assert point.test < 0.4 * rc.forecast(*curved(300), rc.Ridge("auto"), n=1200).test


def test_the_columns_that_carry_the_signal_are_named(nonlinear):
    assert {each.column for each in nonlinear.importances} == {"a", "b", "c"}
    assert "carry the most signal" in said(nonlinear, "features")


def test_the_goal_is_where_the_outlook_reaches_it(nonlinear):
    needed, outlook = nonlinear.goal, nonlinear.outlook
    assert_allclose(outlook.test**2, nonlinear.forecast.test)
    assert np.interp(np.log(needed.n), np.log(outlook.n), outlook.test) == pytest.approx(
        0.6, rel=0.01
    )
    assert "RMSE 0.600 needs about" in said(nonlinear, "goal")
    reached = rc.RowsNeeded.of(outlook, 1.02 * nonlinear.scores["rmse"])
    assert str(reached).startswith("Already reached")


def test_scores_are_scikit_learns_on_the_same_folds():
    X, y = classes(300, 0.3, 1.5)
    X = X / 20  # in these units its penalty bites, unless the columns are standardised
    found = rc.diagnose(X, y, LogisticRegression())
    scoring = {"auc": "roc_auc", "log_loss": "neg_log_loss", "accuracy": "accuracy"}
    peer = cross_validate(LogisticRegression(), X, y, cv=rc.validation_folds(X, y), scoring=scoring)
    auc, loss, accuracy = (peer[f"test_{name}"].mean() for name in scoring)
    scores = [found.scores[name] for name in ("auc", "log_loss", "error_rate")]
    assert_allclose(scores, [auc, -loss, 1 - accuracy], rtol=1e-4)


def test_a_pipeline_gets_its_frame_and_any_metric_will_do():
    X, y = curved(120)
    X["kind"] = np.where(X.pop("d") > 0, "p", "q")
    y = np.where(y + 3 * (X.kind == "p") > 1.5, 1, 0)
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    found = rc.diagnose(X, y, make_pipeline(encoder, SVC()), metric=f1_score)
    assert found.importances[0].column == "kind"
    assert found.outlook.higher_is_better
    assert 0.7 < found.scores["f1_score"] < found.outlook.test[-1] <= found.outlook.high[-1] <= 1
    assert "log_loss" not in found.scores


def test_a_poor_model_is_blamed_and_not_the_table():
    X, y = curved(200)
    found = rc.diagnose(X, y + 2 * X.d, DummyRegressor())
    assert str(found).startswith("Your model does not clearly beat the mean")


def test_standard_errors_are_the_scatter_between_tables():
    each = [rc.diagnose(*classes(150, 0.3, 1, seed), rc.Logistic(1.0)) for seed in range(25)]
    scatter = np.std([found.scores["auc"] for found in each])
    assert np.mean([found.stderrs["auc"] for found in each]) == pytest.approx(scatter, rel=0.35)


def test_the_winner_of_equals_is_charged_for_its_luck(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 12)), rng.normal(size=100)
    study = Study.of(
        X, y, "auto", "mse", groups=None, time=None, shuffle=None, standardize=True, rng=0
    )
    comparison = Comparison(study, (MSE,))
    # Three rivals whose log errors have independent noise of 0.1, and the mean far behind.
    noise = dict(zip(comparison.rivals, np.c_[np.zeros(3), 0.1 * np.eye(3)].T, strict=True))
    monkeypatch.setattr(Comparison, "_deviations", lambda _, name, metric: noise[name][:, None])
    # The least of three normal numbers is 0.846 below their mean, and a clear winner has no luck.
    for errors, expected in [([9, 1, 1, 1], 0.0846), ([9, 1, 3, 3], 0)]:
        curves = {k: SimpleNamespace(errors=[e]) for k, e in zip(noise, errors, strict=True)}
        monkeypatch.setattr(Comparison, "error_curve", lambda _, name, metric, c=curves: c[name])
        assert np.log(comparison.optimism(MSE)) == pytest.approx(expected, abs=0.01)


def test_the_forecast_follows_the_curve_that_crosses():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 6))
    y = X @ np.ones(6) + 2 * (X[:, 0] > 0) * (X[:, 1] > 0) + rng.normal(size=400) / 3
    found = rc.diagnose(X, y)
    each = [found.models[name].forecast.test for name in found.models]
    assert (found.outlook.test >= np.min(each, axis=0) * (1 - 1e-9)).all()
    assert (found.outlook.test <= np.min(each, axis=0) * 1.05).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_is_never_forecast_to_do_worse_than_the_mean(seed):
    X, y = classes(200, 0.05, 0.3, seed)
    curve = rc.forecast(X, y)
    assert (curve.test <= 1.01 * y.var()).all()
    assert curve.low[3] < y.var() * 0.99 < curve.high[3]


def test_two_equal_classes_of_noise_are_wrong_half_the_time():
    X = np.random.default_rng(0).normal(size=(60, 100))
    found = rc.diagnose(X, np.arange(60) % 2)
    assert (found.model, found.scores["error_rate"]) == ("mean", 0.5)


@pytest.mark.parametrize(
    ("n", "headline"), [(80, "Too few rows to tell"), (800, "Nothing useful is learnable")]
)
def test_noise_is_ruled_unlearnable_only_on_enough_rows(n, headline):
    rng = np.random.default_rng(0)
    assert str(rc.diagnose(rng.normal(size=(n, 5)), rng.normal(size=n))).startswith(headline)


def test_on_noise_chance_stays_possible_and_no_goal_is_reached():
    tables = [classes(150, 0.15, 0, seed) for seed in range(12)]
    ahead = [rc.forecast(X, y, rc.Logistic(), n=600, metric="auc").low for X, y in tables]
    assert np.mean(np.array(ahead) <= 0.5) > 0.8
    assert "not in sight" in said(rc.diagnose(*tables[0], goal=0.55), "goal")


def test_a_model_that_nears_its_peak_gets_no_firm_forecast():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 100))
    found = rc.diagnose(X, X[:, :5].sum(axis=1) + rng.normal(size=100), LinearRegression())
    assert "unclear" in said(found, "rows")
    assert found.forecast.low[-1] < 1 + 100 / 898  # the error of least squares at 1,000 rows


def test_nothing_is_claimed_of_sizes_below_those_measured(nonlinear):
    assert "far fewer" in str(rc.rows_needed(*curved(300), 2.5, learner=rc.KernelRidge()))
    later = type(nonlinear.outlook)(nonlinear.outlook.dataset.sel(n=[1200, 3000]))
    assert str(rc.RowsNeeded.of(later, 0.69)).startswith("At most about 1,200")


def test_long_work_reports_its_progress():
    seen = []
    with reporting_progress(lambda done, total: seen.append(done / total)):
        rc.forecast(*curved(100), KNeighborsRegressor())
    assert len(seen) > 10
    assert (seen == sorted(seen), seen[-1]) == (True, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": rc.Ridge([1, 2])}, "one model"),
        ({"metric": "auc"}, "class"),
        ({"metric": "r2", "goal": 1.5}, "a score below 1"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        rc.diagnose(*curved(40), **options)


def test_more_rows_help_the_best_model_of_concrete_though_not_ridge(shared_data):
    table = rc.read_table(shared_data / "modeldata/concrete.csv", target="compressive_strength")
    rows = np.random.default_rng(0).permutation(len(table.y))[:206]
    X, y = table.X.iloc[rows], table.y.iloc[rows]
    best, ridge = (rc.forecast(X, y, m, n=[206, 824]).test for m in ("auto", rc.Ridge("auto")))
    assert best[1] / best[0] < 0.7 < 0.9 < ridge[1] / ridge[0]


def test_churners_are_found_by_trees(shared_data):
    table = rc.read_table(shared_data / "modeldata/mlc_churn.csv", target="churn")
    found = rc.diagnose(table.X[:800], table.y[:800])
    assert (found.model, found.rarest_class[0]) == ("boosted_trees", "yes")
    y, chances = (part[:, 1] for part in found.held_out)
    assert np.mean(chances[y == 1] > 0.5) > 0.4


def test_a_perfect_ranking_of_few_rows_is_not_taken_for_certain():
    x = np.r_[np.linspace(-3, -1, 30), np.linspace(1, 3, 30)]
    curve = rc.forecast(x[:, None], x > 0, rc.Logistic(), n=60, metric="auc", shuffle=True)
    assert 1 - curve.low > 3 * (1 - curve.test) > 0
