import numpy as np
import pytest

import riskcurve as rc

TUNED = [rc.Ridge("auto"), rc.GradientDescent("auto"), rc.SGD("auto", batch_size=8)]


def assert_no_bump(curve, slack):
    """No point in the middle stands above both ends, by mean or by median."""
    assert curve.peak is None
    for errors in (curve.test.values, curve["median"].values):
        assert errors[1:-1].max() < slack * errors[[0, -1]].max()


@pytest.mark.parametrize("learner", TUNED)
def test_isotropic(learner):
    sizes = {"n": 40, "d": [30, 38, 39, 40, 41, 42, 55], "repeats": 20, "rng": 0}
    assert rc.simulate(rc.Isotropic(2, 1), **sizes).peak.d == pytest.approx(40, abs=1)
    assert_no_bump(rc.simulate(rc.Isotropic(2, 1), learner, **sizes), 1.05)


@pytest.mark.parametrize("learner", TUNED[:2])
def test_wheat(public_arrays, learner):
    X, y = public_arrays("wheat")
    sizes = {"n": 150, "d": [100, *np.arange(147, 153), 220], "repeats": 10, "rng": 0}
    assert rc.measure(X, y, **sizes).peak.d == pytest.approx(149, abs=2)
    assert_no_bump(rc.measure(X, y, learner, **sizes), 1.05)


def test_auto_is_the_estimator(public_arrays):
    X, y = public_arrays("gasoline")
    curve = rc.measure(X[:45], y[:45], rc.Ridge("auto"), test=(X[45:], y[45:]), shuffle=False)
    model = rc.TunedRidge().fit(X[:45], y[:45])
    assert curve.alpha.item() == pytest.approx(model.alpha_)
    assert curve.test.item() == pytest.approx(np.mean((model.predict(X[45:]) - y[45:]) ** 2))
