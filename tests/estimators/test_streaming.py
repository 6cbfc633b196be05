import pickle
from contextlib import nullcontext

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import awkward_table
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

import riskcurve as rc
from riskcurve.estimators.streams import Dealt


def streamed(model, X, y, weights=None, parts=4):
    model = clone(model)
    for rows in np.array_split(np.arange(len(X)), parts):
        model.partial_fit(X[rows], y[rows], None if weights is None else weights[rows])
    return model


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(4, 200),
    d=st.integers(1, 30),
    intercept=st.booleans(),
    weighted=st.booleans(),
)
def test_parts_give_the_fit_of_the_whole(seed, n, d, intercept, weighted):
    rng = np.random.default_rng(seed)
    X, y = awkward_table(rng, n, d) + 50, rng.normal(size=(n, 2))
    weights = np.append(1, rng.integers(3, size=n - 1)) if weighted else None
    model = rc.MinNormRegressor(fit_intercept=intercept)
    parts, whole = streamed(model, X, y, weights), model.fit(X, y, weights)
    assert parts.rank_ == whole.rank_
    np.testing.assert_allclose(parts.coef_, whole.coef_, atol=1e-9 * np.abs(whole.coef_).max())


@pytest.mark.parametrize("shape", [(500, 40), (30, 40)])
@pytest.mark.parametrize("folds", [None, 4])
@pytest.mark.parametrize("through_dask", [False, True])
def test_tuning_in_parts(shape, folds, through_dask):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(3, 1, shape), rng.uniform(1, 2, shape[0])
    y = X.sum(1) / 4 + rng.normal(size=len(X))
    interleaved = folds and PredefinedSplit(np.arange(len(X)) % folds)
    cv = (folds if through_dask else interleaved) or "gcv"
    whole, model = rc.TunedRidge(cv=cv).fit(X, y, weights), rc.TunedRidge(cv=folds)
    if through_dask:
        parts = model.fit(
            da.from_array(X, chunks=(len(X) // 5 + 1, 7)), da.from_array(y, 11), weights
        )
    else:
        with pytest.warns(UserWarning, match="every k-th row") if folds else nullcontext():
            parts = streamed(model, X, y, weights, parts=7)
    np.testing.assert_allclose(parts.cv_errors_, whole.cv_errors_, rtol=1e-9)
    np.testing.assert_allclose(parts.predict(X), whole.predict(X), rtol=1e-9)


def test_one_row_at_a_time():
    X = np.random.default_rng(0).normal(size=(12, 2))
    model = streamed(rc.TunedRidge(), X, X @ [1, 2], parts=12)
    np.testing.assert_allclose(model.coef_, [1, 2])


def test_rows_of_fit_are_never_silently_forgotten():
    model = rc.MinNormRegressor().fit([[0], [1]], [0, 1])
    with pytest.raises(AttributeError) as refusal:
        model.partial_fit([[2]], [5])
    assert "keeps none" in str(refusal.value.__cause__)


def test_a_pickle_of_the_first_release_takes_more_rows():
    model = rc.MinNormRegressor().partial_fit([[0], [1]], [0, 1])
    factors, model._dealt = vars(model).pop("_factors"), Dealt()
    vars(model._dealt).update(piles=factors.factors, seen=2, target_shape=())
    assert pickle.loads(pickle.dumps(model)).partial_fit([[2]], [4]).coef_ == pytest.approx([2])


def test_a_bad_part_changes_nothing():
    model = rc.MinNormRegressor().partial_fit([[0], [1]], [0, 1])
    for X, y in [([[np.nan]], [1]), ([[1, 2]], [1]), ([[1]], [[1, 2]])]:
        with pytest.raises(ValueError, match=r"NaN|features|shape"):
            model.partial_fit(X, y)
    assert model.partial_fit([[2]], [2]).coef_ == pytest.approx([1])


def test_dask_input_is_checked_as_arrays_are():
    X = np.random.default_rng(0).normal(size=(12, 2))
    blocks, y = da.from_array(X, chunks=5), X @ [1, 2]
    np.testing.assert_allclose(rc.MinNormRegressor().fit(blocks, y, 2.0).coef_, [1, 2])
    with pytest.raises(ValueError, match="weight is zero"):
        rc.MinNormRegressor().fit(blocks, y, np.zeros(12))
    with pytest.raises(ValueError, match="more than 1 sample"):
        rc.TunedRidge().fit(X, y).fit(blocks[:1], y[:1])
