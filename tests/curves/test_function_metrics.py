"""What a function is given as a metric, and the notes and refusals that go with classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskcurve as rc

RNG = np.random.default_rng(0)
X, X_TEST = RNG.normal(size=(2, 200, 3))
Y, Y_TEST = (rows[:, 0] + RNG.normal(size=200) for rows in (X, X_TEST))


def measured(learner, metric, y, y_test):
    return rc.measure(X, y, learner, metric=metric, test=(X_TEST, y_test), repeats=1)


@pytest.mark.parametrize("classes", [(0, 1), (1, 2), ("no", "yes"), (False, True)])
@pytest.mark.parametrize(
    ("function", "method"),
    [
        (lambda y, p: metrics.roc_auc_score(y, p), "predict_proba"),
        (lambda y, p: metrics.log_loss(y, p), "predict_proba"),
        (lambda y, p: np.mean(y == p), "predict"),
        (lambda y, p: metrics.balanced_accuracy_score(y, p), "predict"),
        (metrics.hinge_loss, "decision_function"),
    ],
)
def test_a_function_gets_what_it_can_use(classes, function, method):
    y, y_test = (np.array(classes)[(values > 0).astype(int)] for values in (Y, Y_TEST))
    output = getattr(LogisticRegression().fit(X, y), method)(X_TEST)
    expected = function(y_test, output[:, 1] if output.ndim == 2 else output)
    curve = measured(LogisticRegression(), function, y, y_test)
    assert float(curve.test) == pytest.approx(expected)


@pytest.mark.parametrize("function", [metrics.accuracy_score, lambda y, p: np.mean(y == p)])
def test_zeros_and_ones_are_classes_to_a_function_of_labels(function):
    y, y_test = (Y > 0).astype(int), (Y_TEST > 0).astype(int)
    expected = np.mean((Ridge().fit(X, y).predict(X_TEST) > 0.5) == y_test)
    assert float(measured(rc.Ridge(1), function, y, y_test).test) == pytest.approx(expected)
    as_numbers = measured(rc.Ridge(1), metrics.mean_squared_error, y, y_test)
    assert float(as_numbers.test) == pytest.approx(float(measured(Ridge(), "mse", y, y_test).test))


@pytest.mark.parametrize("classes", [(0, 1, 2), ("a", "b", "c")])
def test_a_class_that_only_the_test_set_has_is_always_missed(classes):
    y, y_test = np.take(classes, Y > 0), np.take(classes, np.where(Y_TEST < -1, 2, Y_TEST > 0))
    curve = measured(LogisticRegression(), metrics.accuracy_score, y, y_test)
    assert float(curve.test) == pytest.approx(LogisticRegression().fit(X, y).score(X_TEST, y_test))
    assert f"not among the training rows: {np.sum(Y_TEST < -1)} of 200" in curve.summary()


def test_a_signed_error_has_no_better_direction():
    with pytest.raises(ValueError, match="unclear which way is better"):
        measured(rc.Ridge(1), lambda y, p: np.mean(p - y), Y, Y_TEST)


def test_grades_are_not_scored_as_one_hot_columns():
    with pytest.raises(ValueError, match="compares numbers"):
        measured(LogisticRegression(), "mae", Y.round(), Y_TEST.round())


@pytest.mark.parametrize("metric", ["mae", "r2"])
def test_the_baseline_is_a_dummy_on_the_same_rows(metric):
    for job in {"test": (X_TEST, Y_TEST + 1)}, {"shuffle": False}:
        curve = rc.measure(X, Y, DummyRegressor(), metric=metric, **job)
        assert curve.attrs["baseline"] == pytest.approx(float(curve.test))


class Pinball(rc.MeanLoss):
    name = "pinball"

    def __init__(self, quantile):
        self.quantile = quantile

    def losses(self, y, predictions):
        residuals = (y - predictions)[..., 0]
        return residuals * (self.quantile - (residuals < 0))


def test_a_cache_tells_metrics_apart_by_their_attributes(tmp_path):
    for quantile in 0.1, 0.9:
        job = {"metric": Pinball(quantile), "rng": 0, "repeats": 2}
        assert rc.measure(X, Y, cache=tmp_path, **job).test == rc.measure(X, Y, **job).test


def test_a_pipeline_that_picks_columns_is_never_given_others():
    frame = pd.DataFrame({"kind": ["a", "b"] * 100, "x": np.where(Y > 2, np.nan, X[:, 0])})
    model = make_pipeline(make_column_transformer(("passthrough", [1])), Ridge())
    with pytest.raises(ValueError, match="picks columns"):
        rc.measure(frame, Y, model)


def test_a_frame_of_dates_alone_is_encoded():
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200)})
    assert float(rc.measure(frame, np.arange(200.0), Ridge(), repeats=2).test) < 1e-3


def test_a_linear_pipeline_has_a_threshold():
    model = make_pipeline(StandardScaler(), LinearRegression())
    assert rc.measure(X, Y, model, n=range(2, 9), repeats=3, rng=0).threshold == 4


def test_groups_reach_a_search_that_asks_for_them():
    job = {"groups": np.arange(200) // 10, "repeats": 2}
    grouped, plain = (GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=cv) for cv in (GroupKFold(3), 3))
    assert "split the groups" not in rc.measure(X, Y, grouped, **job).summary()
    assert "split the groups" in rc.measure(X, Y, plain, **job).summary()
