"""Input that scikit-learn's own estimators take, and the limits of LAPACK."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
import xarray as xr
from scipy import linalg, sparse
from scipy.linalg import lapack
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskcurve as rc

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.normal(size=(60, 4)), RNG.uniform(1, 2, 60)
Y = (X[:, :3] + RNG.normal(size=(60, 3)) > 0).astype(int)
TUNED = [
    rc.TunedRidge,
    rc.TunedRidgeClassifier,
    rc.TunedLogistic,
    rc.TunedKernelRidge,
    rc.EarlyStoppingRegressor,
]


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_several_labels_a_row(container):
    ours = rc.TunedRidgeClassifier([0.1, 10, 100]).fit(X, container(Y))
    theirs = RidgeClassifierCV([0.1, 10, 100]).fit(X, Y)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X))
    assert (ours.predict(X) == theirs.predict(X)).all()
    assert ours.cv_error_rate_ == pytest.approx(np.mean((ours.cv_predictions_ > 0) != Y), abs=0.03)


@pytest.mark.parametrize("kind", TUNED)
def test_groups_are_routed_to_an_inner_splitter(kind):
    groups, y = np.arange(60) // 5, Y[:, 0]
    pipeline = make_pipeline(StandardScaler(), kind(cv=GroupKFold(3)))
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(
            pipeline,
            X,
            y,
            cv=GroupKFold(2),
            params={"groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    rows = found["indices"]["train"][0]
    expected = kind(cv=GroupKFold(3)).fit(
        StandardScaler().fit_transform(X[rows]), y[rows], groups=groups[rows]
    )
    assert found["estimator"][0][-1].cv_error_ == pytest.approx(expected.cv_error_)


@pytest.mark.parametrize("kind", [*TUNED, rc.MinNormRegressor])
def test_xarray(kind):
    found = kind().fit(*map(xr.DataArray, (X, Y[:, 0], WEIGHTS))).predict(xr.DataArray(X))
    assert found == pytest.approx(kind().fit(X, Y[:, 0], WEIGHTS).predict(X))


@pytest.mark.parametrize("features", [X, da.from_array(X, (25, 4)), xr.DataArray(X).chunk(25)])
def test_a_dask_series_of_weights(features):
    weights = dd.from_pandas(pd.Series(WEIGHTS), npartitions=2)
    found = rc.TunedRidge(cv="gcv").fit(features, Y[:, 0], weights)
    assert found.coef_ == pytest.approx(rc.TunedRidge(cv="gcv").fit(X, Y[:, 0], WEIGHTS).coef_)


def test_other_drivers_take_over_if_lapack_fails_to_converge(monkeypatch):
    powers = np.vander(np.linspace(0, 1, 60), 14)
    expected = [rc.TunedRidge(1e-6).fit(table, X[:, 0]).coef_ for table in (X, powers)]
    svd, calls = linalg.svd, []

    def failing(matrix, **options):
        calls.append(options.get("lapack_driver"))
        if calls[-1] != "gesvd":
            raise linalg.LinAlgError("SVD did not converge")
        return svd(matrix, **options)

    monkeypatch.setattr(linalg, "svd", failing)
    monkeypatch.setattr(lapack, "dsyevd", lambda matrix, lower: (None, None, 1))
    for table, slopes in zip((X, powers), expected, strict=True):
        assert rc.TunedRidge(1e-6).fit(table, X[:, 0]).coef_ == pytest.approx(
            slopes, rel=1e-6, abs=1e-9
        )
    assert "gesvd" in calls


def test_the_held_out_error_rate_of_noise_is_that_of_chance():
    tables = (np.random.default_rng(seed).normal(size=(60, 100)) for seed in range(20))
    rates = [
        rc.TunedRidgeClassifier().fit(table, np.arange(60) % 2).cv_error_rate_ for table in tables
    ]
    assert max(rates) < 0.75
    assert np.mean(rates) == pytest.approx(0.5, abs=0.07)
