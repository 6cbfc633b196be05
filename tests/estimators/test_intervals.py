import numpy as np
import pytest
from sklearn.preprocessing import scale

import riskcurve as rc

MODELS = [rc.TunedRidge(), rc.TunedKernelRidge(), rc.EarlyStoppingRegressor()]


def table(n, d, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X @ rng.normal(size=d) / np.sqrt(d) + rng.standard_t(3, n) / 2


def coverage(model, X, y, n, level=0.9):
    low, high = model.fit(X[:n], y[:n]).predict_interval(X[n:], level)
    return np.mean((low <= y[n:]) & (y[n:] <= high))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("d", "level"), [(5, 0.5), (60, 0.9), (200, 0.9)])
def test_intervals_cover_their_level(model, d, level):
    shares = [coverage(model, *table(400, d, seed), 60, level) for seed in range(25)]
    assert np.mean(shares) == pytest.approx(level, abs=0.04)


def test_intervals_cover_on_public_tables(public_table):
    X, y = scale(public_table[0]), public_table[1][:, 0]
    orders = (
        np.random.default_rng(seed).permutation(len(y)) for seed in range(40 if len(y) < 100 else 6)
    )
    n = min(len(y) * 2 // 3, 400)
    assert 0.87 <= np.mean([coverage(rc.TunedRidge(), X[o], y[o], n) for o in orders]) <= 0.94


def test_each_target_has_the_quantile_of_its_own_residuals():
    X, y = table(39, 3, 0)
    Y = np.c_[y, 100 * y[::-1]]
    model = rc.TunedRidge().fit(X, Y)
    low, high = model.predict_interval(X[:2])
    assert (high + low) / 2 == pytest.approx(model.predict(X[:2]))
    assert (high - low)[0] / 2 == pytest.approx(
        np.sort(np.abs(Y - model.cv_predictions_), axis=0)[35]
    )


def test_rows_count_by_their_weight():
    X, y = table(2000, 2, 0)
    y[1000:] *= 50
    weights = np.repeat([1, 1e-4], 1000)
    low, high = rc.TunedRidge().fit(X, y, weights).predict_interval(X[:1000])
    assert np.mean((low <= y[:1000]) & (y[:1000] <= high)) == pytest.approx(0.9, abs=0.01)


def test_too_few_rows_bound_nothing():
    X, y = table(9, 2, 0)
    assert np.isinf(rc.TunedRidge().fit(X[:8], y[:8]).predict_interval(X)).all()
    assert np.isfinite(rc.TunedRidge().fit(X, y).predict_interval(X)).all()


def test_refusals():
    X, y = table(20, 2, 0)
    with pytest.raises(ValueError, match="between 0 and 1"):
        rc.TunedRidge().fit(X, y).predict_interval(X, 90)
    with pytest.raises(ValueError, match="kept none"):
        rc.TunedRidge().partial_fit(X, y).predict_interval(X)
