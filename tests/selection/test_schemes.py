"""How rows are held out: forward in time, with their near-copies, or at random."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskcurve as rc
from riskcurve.selection.schemes import Validation, enough_folds
from riskcurve.selection.splits import default_folds
from riskcurve.tables.dataset import Dataset

RIDGE = rc.Ridge("auto")


def kind(X, y):
    return Validation.of(Dataset.of(X, y), X).kind


def walks(seed, n=400):
    steps = np.random.default_rng(seed).normal(size=(n, 21))
    frame = pd.DataFrame(steps.cumsum(axis=0)).add_prefix("x")
    return frame.assign(date=pd.date_range("2020-01-01", periods=n)), frame.pop("x0")


def scans(seed):
    """Forty samples, each scanned three times, with a target of noise."""
    rng = np.random.default_rng(seed)
    sample = rng.permutation(np.repeat(np.arange(40), 3))
    X = rng.normal(size=(40, 200))[sample] + 0.02 * rng.normal(size=(120, 200))
    return X, rng.normal(size=40)[sample], sample


@pytest.mark.parametrize("seed", range(5))
def test_random_walks_are_tested_forward_with_or_without_a_date(seed):
    X, y = walks(seed)
    X = X.drop(columns="x0")
    mixed = np.random.default_rng(seed).permutation(len(y))
    assert kind(X, y) == kind(X.drop(columns="date"), y) == kind(X.iloc[mixed], y[mixed]) == "time"
    for train, test in rc.validation_folds(X.iloc[mixed], y[mixed]):
        assert mixed[train].max() < mixed[test].min()
    honest, flattered = (
        rc.forecast(X, y, RIDGE, shuffle=s).attrs["cv_error"] for s in (None, True)
    )
    assert honest > 4 * flattered
    curve = rc.measure(X, y, RIDGE)
    assert curve.test == rc.measure(X, y, RIDGE, shuffle=False).test
    assert "tested forward" in curve.summary()


@pytest.mark.parametrize("seed", range(3))
def test_series_with_phases_growth_or_few_wandering_columns_are_found(seed):
    rng = np.random.default_rng(seed)
    X, y = walks(seed)
    X = X.drop(columns=["x0", "date"])
    growing = (rng.normal(size=(400, 6)) + 1.5).cumsum(axis=0)
    assert kind(X.assign(phase=np.repeat(["before", "after"], 200)), y) == "time"
    assert kind(growing[:, 1:], growing[:, 0]) == "time"
    assert kind(np.c_[X.iloc[:, :3], rng.normal(size=(400, 8))], y) == "time"


@pytest.mark.parametrize(("memory", "expected"), [(1, "time"), (0, "rows")])
def test_a_panel_is_tested_forward_if_its_units_remember_their_past(memory, expected):
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(20, 30))
    y = (steps.cumsum(axis=1) if memory else steps) + 3 * rng.normal(size=(20, 1))
    months = np.tile(pd.date_range("2020-01-01", periods=30, freq="MS"), 20)
    X = pd.DataFrame({"firm": np.repeat(np.arange(20), 30), "month": months, "x": rng.random(600)})
    mixed = rng.permutation(600)
    assert kind(X.iloc[mixed], y.ravel()[mixed]) == expected


@pytest.mark.parametrize(
    ("samples", "times", "jitter", "noise"),
    [(40, 15, 0.02, 0), (25, 20, 0, 0), (100, 4, 0.02, 0.5)],
)
def test_many_or_noisy_repeats_are_near_copies(samples, times, jitter, noise):
    rng = np.random.default_rng(0)
    sample = np.repeat(np.arange(samples), times)
    X = rng.normal(size=(samples, 20))[sample] + jitter * rng.normal(size=(len(sample), 20))
    y = rng.normal(size=samples)[sample] + noise * rng.normal(size=len(sample))
    assert kind(X, y) == "groups"


def test_a_large_table_is_searched_in_parts_and_hardly_parts_its_copies():
    rng = np.random.default_rng(0)
    sample = rng.permutation(np.repeat(np.arange(2000), 3))
    X = rng.normal(size=(2000, 20))[sample] + 0.02 * rng.normal(size=(6000, 20))
    found = Validation.of(Dataset.of(X, rng.normal(size=2000)[sample]), X).groups
    assert len(set(zip(found, sample, strict=True))) == found.max() + 1 < 2010


def test_a_replicated_grid_has_no_copies():
    grid = np.tile(np.indices((4, 4, 3)).reshape(3, -1).T, (5, 1)).astype(float)
    for noise in (0, 0.1):
        assert (
            kind(grid, grid @ [1, 2, 3] + np.random.default_rng(0).normal(0, noise, 240)) == "rows"
        )


@settings(max_examples=30)
@given(
    n=st.sampled_from([40, 200, 1000]),
    d=st.sampled_from([1, 3, 30]),
    key=st.sampled_from(["target", "feature", "level", "date"]),
    noise=st.sampled_from([0.01, 1]),
    seed=st.integers(0, 99),
)
def test_a_table_that_is_merely_sorted_is_held_out_at_random(n, d, key, noise, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, d)) + rng.normal(size=(n, 1))).add_prefix("x")
    level, days = rng.integers(5, size=n), rng.integers(2000, size=n)
    y = X.sum(axis=1) + 2 * level + noise * rng.normal(size=n)
    X = X.assign(level=pd.Categorical(level), date=pd.to_datetime(days, unit="D"))
    order = np.argsort(
        {"target": y, "feature": X.x0, "level": level, "date": days}[key], kind="stable"
    )
    assert kind(X.iloc[order], y.iloc[order]) == "rows"


@pytest.mark.parametrize("seed", range(3))
def test_near_copies_are_held_out_together_by_every_function(seed):
    X, y, sample = scans(seed)
    for train, test in rc.validation_folds(X, y):
        assert not set(sample[train]) & set(sample[test])
    found = rc.diagnose(X, y, RIDGE)
    assert (found.validation, found.is_learnable) == ("groups", False)
    assert min(found.forecast.test[0], rc.measure(X, y, rng=0, repeats=5).test) > 0.6 * y.var()
    assert rc.measure(X, y, shuffle=True, rng=0, repeats=5).test < 0.3 * y.var()


def test_a_customer_number_does_not_hide_exact_copies():
    X, y, sample = scans(0)
    X = pd.DataFrame(X[np.unique(sample, return_index=True)[1]][sample, :60])
    assert kind(X.assign(customer=1000 + np.arange(120)), y) == "groups"


def test_rows_of_one_moment_stay_together_and_a_given_time_orders_them():
    X, y = walks(0, 60)
    days = np.random.default_rng(0).permutation(60) // 5
    for train, test in rc.validation_folds(X, y, time=days):
        assert days[train].max() < days[test].min()
    order = np.argsort(days, kind="stable")
    by_time = rc.measure(X, y, rc.Ridge(1.0), time=days, test=10)
    assert by_time.test == pytest.approx(
        rc.measure(X.iloc[order], y[order], rc.Ridge(1.0), shuffle=False, test=10).test
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "when"}, "does not have"),
        ({"time": "date", "shuffle": True}, "not both"),
        ({"time": [1, 2]}, "each of the 40 rows"),
        ({"time": np.arange(40) % 2}, "3 different times"),
        ({"time": [np.nan, *range(39)]}, "missing at row 0"),
        ({"shuffle": "no"}, "True or False"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        rc.validation_folds(*walks(0, 40), **options)


@pytest.mark.parametrize(("n_groups", "n_folds"), [(None, 1), (5, 5), (250, 2), (2500, 1)])
def test_a_large_table_is_tested_on_enough_groups_too(n_groups, n_folds):
    rng = np.random.default_rng(0)
    groups = None if n_groups is None else np.arange(12_500) % n_groups
    data = Dataset(np.zeros((12_500, 1)), rng.normal(size=(12_500, 1)), groups=groups)
    assert len(enough_folds(data, default_folds(data, rng))) == n_folds


def test_tied_times_add_no_earlier_folds():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(13_200, 1)), rng.normal(size=13_200)
    table = Dataset.of(X, y)
    assert len(Validation.of(table, X, time=np.arange(13_200) // 200).folds(table, 0)) == 1
