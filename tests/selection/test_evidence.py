"""The default search takes a far weaker penalty only on clear evidence."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

import riskcurve as rc


def people(seed):
    rng = np.random.default_rng(seed)
    cm, kg = rng.normal(170, 10, 200), rng.normal(70, 12, 200)
    frame = pd.DataFrame({"cm": cm, "inches": (cm / 2.54).round(4), "kg": kg})
    return frame, 0.5 * cm + 0.3 * kg + 3 * rng.normal(size=200)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("cv", [None, 5, "gcv"])
def test_rounding_noise_is_not_fitted(standardize, cv):
    new = pd.DataFrame({"cm": 180.0, "inches": [np.nan, 70.9, 70.8661], "kg": 70.0})
    for seed in range(100 if cv is None else 30):
        model = make_pipeline(rc.TableEncoder(standardize=standardize), rc.TunedRidge(cv=cv))
        assert model.fit(*people(seed)).predict(new) == pytest.approx(111, abs=1.5)


def test_a_real_signal_in_a_faint_direction_is_fitted():
    for seed in range(20):
        frame, y = people(seed)
        faint = frame["inches"] - frame["cm"] / 2.54
        model = rc.TunedRidge().fit(frame, y + 3 * faint / faint.std())
        assert model.coef_[1] == pytest.approx(3 / faint.std(), rel=0.3)


@pytest.mark.parametrize("cv", [None, "gcv"])
def test_noise_that_was_centred_beforehand_is_not_predicted_perfectly(cv):
    for seed in range(20):
        table = np.random.default_rng(seed).normal(size=(15, 61))
        X, y = np.split(table - table.mean(axis=0), [60], axis=1)
        assert rc.TunedRidge(fit_intercept=False, cv=cv).fit(X, y[:, 0]).cv_error_ > 0.3 * y.var()


def test_descent_says_when_it_never_converged():
    X = np.random.default_rng(0).normal(size=(200, 2))
    with pytest.warns(ConvergenceWarning, match="never converged"):
        rc.EarlyStoppingRegressor().fit(X * [1e12, 1], X.sum(axis=1))


def test_repeated_visits_and_uneven_weights_are_not_taken_for_more_evidence():
    new, groups = pd.DataFrame({"cm": [180], "inches": 70.9, "kg": 70}), np.arange(200) // 10
    for seed in range(40):
        (frame, y), rng = people(seed), np.random.default_rng(seed + 1000)
        visits = frame.iloc[groups], y[groups] + rng.normal(size=200)
        for model in (
            rc.TunedRidge().fit(*visits, groups=groups),
            rc.TunedRidge().fit(frame, y, sample_weight=rng.lognormal(0, 1.5, 200)),
        ):
            assert model.predict(new) == pytest.approx(111, abs=10)
