import numpy as np
import pytest

import riskcurve as rc
from riskcurve.curves import tuned_rows
from riskcurve.tables.dataset import Dataset


def table(kind, rng):
    X = rng.normal(size=(110, 8)) * rng.uniform(0.2, 5, 8) + 1e4 * (kind == "offset")
    if kind == "levels":  # dependent columns, and a level that comes late and alone
        X[:, 4:] = np.eye(4)[np.r_[rng.integers(3, size=50), 3, rng.integers(3, size=20), [3] * 39]]
    if kind == "near copy":
        X[:, 0] = X[:, 1] + 0.02 * rng.normal(size=110)
    signal = X @ rng.normal(size=(8, 3 if kind == "targets" else 1)) * (kind != "noise")
    return X, signal + rng.normal(size=signal.shape)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", ["plain", "offset", "levels", "near copy", "noise", "targets"])
def test_every_size_gets_the_fit_of_the_estimator(kind, intercept):
    X, y = table(kind, np.random.default_rng(3))
    n = np.arange(12, 91, 2)
    job = {"n": n, "test": (X[90:], y[90:]), "shuffle": False, "intercept": intercept}
    curve = rc.measure(X[:90], y[:90], rc.Ridge("auto"), norm=True, **job)
    for size in n:
        model = rc.TunedRidge(fit_intercept=intercept).fit(X[:size], y[:size])
        squares = np.square(model.predict(X).reshape(y.shape) - y)
        norm = np.sqrt(np.square(model.coef_).sum() / y.shape[1])
        found = [float(curve[name].sel(n=size)) for name in ("train", "test", "norm")]
        # Rounding may move the penalty by one point of the search's lattice, which is under 1%.
        assert float(curve["alpha"].sel(n=size)) == pytest.approx(model.alpha_, rel=0.01)
        rel = 1e-7 if np.isclose(curve["alpha"].sel(n=size), model.alpha_, 1e-7, 0) else 0.01
        assert found == pytest.approx([squares[:size].mean(), squares[90:].mean(), norm], rel=rel)
    if kind != "offset" or intercept:
        train = Dataset(X[:90], y[:90])
        batches = tuned_rows.tuned_over_rows(train, X[90:], n, intercept=intercept)
        assert sum(len(places) for places, _, _ in batches) >= 9
