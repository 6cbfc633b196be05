import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, mean_absolute_error

import riskcurve as rc
from riskcurve.analysis.extrapolation.measured import _ROUGHNESS, Prior

SIZES, ERRORS = [250, 500, 1000], np.array([0.21, 0.17, 0.15])


def fields(curve):
    return np.array([curve.low, curve.test, curve.high])


def test_the_local_trend_is_the_regression_on_simulated_curves(monkeypatch):
    """Curves are drawn from the prior in steps, and their last slope regressed on their points."""
    monkeypatch.setattr("riskcurve.analysis.extrapolation.measured._ROUGHNESS", _ROUGHNESS[:1])
    prior, rng, step = Prior.of("error_rate"), np.random.default_rng(0), 0.05
    first = rng.normal(prior.usual_slope, prior.slope_sd, 20_000)
    changes = rng.normal(0, prior.wander * np.sqrt(step), (20_000, 40))
    slopes = first[:, None] + changes.cumsum(axis=1) - changes / 2
    logs = np.c_[(slopes.cumsum(axis=1) * step)[:, [39, 19]], 0 * first]
    logs += rng.normal(0, np.hypot(0.03, prior.roughness), logs.shape)
    design = np.c_[np.ones(len(logs)), logs[:, :2] - logs[:, 2:]]
    fitted = design @ np.linalg.lstsq(design, first)[0]
    trend = prior.local_trend(np.array([2.0, 1.0, 0.0]), logs[0] + 5, 0.03**2 * np.eye(3))
    assert trend.slope == pytest.approx(fitted[0], abs=0.005)
    assert trend.slope_sd == pytest.approx(np.std(first - fitted), rel=0.03)


@pytest.mark.parametrize("exponent", [0.1, 0.3, 0.5])
def test_a_power_law_goes_on_falling_and_is_covered(exponent):
    n = np.array([100, 200, 400, 800, 3200])
    errors = 0.05 + 0.3 * (n / 100) ** -exponent
    curve = rc.extrapolate(n[:-1], errors[:-1], n=3200, metric="error_rate")
    assert curve.low < errors[-1] < curve.high
    assert abs(np.log(curve.test / errors[-1])) < 0.4 * np.log(errors[-2] / errors[-1])


def test_a_score_and_its_error_get_one_forecast():
    plain = fields(rc.extrapolate(SIZES, ERRORS, metric="error_rate"))
    for metric in ("accuracy", accuracy_score):
        assert_allclose(fields(rc.extrapolate(SIZES, 1 - ERRORS, metric=metric)), 1 - plain[::-1])
    squared = fields(rc.extrapolate(SIZES, 1e6 * ERRORS, metric="mse"))
    assert_allclose(fields(rc.extrapolate(SIZES, 1e3 * ERRORS**0.5, metric="rmse")) ** 2, squared)
    assert not rc.extrapolate(SIZES, ERRORS, metric=mean_absolute_error).higher_is_better


def test_runs_of_one_size_are_averaged_in_any_order():
    twice = rc.extrapolate(
        [*SIZES[::-1], *SIZES], [*ERRORS[::-1] - 0.01, *ERRORS + 0.01], metric="mse"
    )
    assert_allclose(
        fields(twice), fields(rc.extrapolate(SIZES, ERRORS, metric="mse", stderr=[0.01] * 3))
    )


def test_a_perfect_score_stays_possible_and_rising_errors_are_questioned():
    curve = rc.extrapolate(SIZES, [0.99, 1, 1], metric="accuracy")
    assert (curve.test[0] > 0.996, curve.high[0]) == (True, 1)
    assert "get worse" in rc.extrapolate(SIZES, 1 - ERRORS, metric="error_rate").summary()


def test_noise_widens_the_interval_and_a_close_training_fit_promises_more():
    def at_4000(**known):
        return rc.extrapolate(SIZES, ERRORS, n=4000, metric="error_rate", **known)

    plain, noisy = at_4000(), at_4000(stderr=[0.02] * 3)
    assert noisy.high / noisy.low > 1.1 * plain.high / plain.low
    assert at_4000(train=[0, 0, 0]).test < plain.test < at_4000(train=ERRORS - 0.005).test


@settings(max_examples=60)
@given(
    scores=st.lists(st.sampled_from([0, 1e-9, 0.1, 0.5, 0.51, 0.9, 1]), min_size=2, max_size=6),
    metric=st.sampled_from(["auc", "error_rate", "accuracy", "log_loss", "r2", "rmse"]),
    ratio=st.sampled_from([1.1, 2, 30]),
)
def test_any_runs_get_an_ordered_forecast_within_the_bounds(scores, metric, ratio):
    curve = rc.extrapolate(np.rint(20 * ratio ** np.arange(len(scores))), scores, metric=metric)
    found = fields(curve)
    assert np.isfinite(found).all()
    assert (found[:-1] <= found[1:]).all()
    assert metric == "r2" or found.min() >= 0
    assert metric in ("log_loss", "rmse") or found.max() <= 1
    assert (np.diff(found[1]) * (-1 if curve.higher_is_better else 1) <= 1e-12).all()


def test_a_measured_curve_brings_all_that_it_knows(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 30))
    y = X.sum(axis=1) + 3 * rng.normal(size=1500)
    curve = rc.measure(X, y, rc.Ridge("auto"), n=[40, 80, 160, 640], metric="r2", repeats=10, rng=0)
    ahead = rc.extrapolate(type(curve)(curve.dataset.sel(n=[40, 80, 160])), n=[320, 640])
    assert ahead.low[1] < curve.test[3] < ahead.high[1]
    ahead.save(tmp_path / "a.npz")
    assert rc.RiskCurve.load(tmp_path / "a.npz") == ahead
    assert "R" in rc.figure(ahead).axes[0].get_ylabel()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sizes": [100, 100, 100]}, "two different sizes"),
        ({"sizes": [0.1, 0.5, 1]}, "whole number"),
        ({"scores": [21, 17, 15]}, "not percentages"),
        ({"scores": [0.2, np.nan, 0.1]}, "finite score"),
        ({"scores": [0.2, 0.1]}, "one number for each run"),
        ({"metric": None}, "their metric"),
        ({"stderr": [-1, 0, 0]}, "negative"),
        ({"n": 10**6}, "Keep n between"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        rc.extrapolate(**{"sizes": SIZES, "scores": ERRORS, "metric": "error_rate"} | change)
