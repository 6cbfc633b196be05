"""Intervals beyond the runs, fragility, and the back-test."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import riskcurve as rc
from riskcurve.scaling.misfit import BASE_DRIFT, SPLIT_DRIFT


@pytest.fixture(scope="module")
def exact(make_runs):
    return rc.fit_scaling_law(**make_runs(), bootstrap=39)


@pytest.fixture(scope="module")
def chinchilla(shared_data):
    runs = pd.read_csv(shared_data / "chinchilla/svg_extracted_data.csv")
    return runs.rename(columns={"Model Size": "size", "Training FLOP": "compute"})[
        ["size", "compute", "loss"]
    ]


def test_intervals_widen_with_distance_though_the_runs_fit_exactly(exact):
    beyond = np.array([1, 10, 1000])
    found = exact.predict_interval(size=1e10 * beyond, data=1e12)
    assert_allclose(np.log(found.loss / found.low), 1.96 * BASE_DRIFT * np.log(beyond), atol=1e-7)
    best = exact.allocate(6e24)
    margins = np.log(np.array(best.intervals["size"]) / best.size)
    assert_allclose(margins, 1.96 * SPLIT_DRIFT * np.log(100) * np.array([-1, 1]), rtol=1e-6)


def test_a_larger_run_is_never_expected_to_be_worse_than_the_largest(law):
    found = law.predict_interval(size=[1e10, 1e16], data=[1e12, 1e18])
    assert found.mean_high[1] == pytest.approx(found.mean_high[0])


def test_misfit_within_the_runs_widens_intervals_further(make_runs, exact):
    runs = make_runs()
    runs["loss"] /= np.maximum(runs["size"] * runs["data"] / 1e20, 1) ** 0.04
    bent = rc.fit_scaling_law(**runs, bootstrap=39)
    assert bent.estimate.drift > 2 * BASE_DRIFT
    assert exact.estimate.drift == pytest.approx(BASE_DRIFT)


def test_the_interval_of_compute_inverts_that_of_the_loss(law):
    target = law.allocate(1e20).loss
    low, high = law.compute_interval(target)
    assert law.allocate(low).intervals["loss"][0] == pytest.approx(target)
    assert law.allocate(high).intervals["loss"][1] == pytest.approx(target)
    far_low, far_high = law.compute_interval(law.allocate(1e27).loss)
    assert 1e27 / far_low > 10 * 1e20 / low
    assert far_high == np.inf


def test_large_runs_that_scatter_less_get_narrower_intervals(make_runs):
    size = np.geomspace(1e7, 1e10, 60)
    runs = make_runs(np.where(size < 2e8, 0.03, 0.001), 0, size, size * np.tile([5, 20, 80], 20))
    found = rc.fit_scaling_law(**runs, bootstrap=60).predict_interval(
        size=[2e7, 5e9], data=[4e8, 1e11]
    )
    small, large = np.log(found.high / found.low)
    assert small > 0.08
    assert large < 0.02


def test_a_run_two_hundred_times_beyond_is_covered(shared_data):
    runs = pd.read_csv(shared_data / "loss_to_loss/sweep.csv")
    runs = runs.query("data == 'fineweb-100b' and iso_flop < 4.84e18")
    law = rc.fit_scaling_law(size=runs["params"], data=runs["tokens"], loss=runs["val_loss"])
    assert 2.25 < law.predict_interval(size=3.31e9, data=50.35e9).low < 2.328


def test_chinchilla_passes_its_backtest(chinchilla):
    found = rc.fit_scaling_law(**chinchilla[5:], bootstrap=60).backtest([0.01]).to_frame()
    assert found["coverage"].item() > 0.9
    assert found["width"].item() < 0.15


def test_dropping_the_outliers_is_an_alternative(chinchilla):
    law = rc.fit_scaling_law(**chinchilla, bootstrap=0)
    best, rows = law.allocate(5.76e23), [run.row for run in law.outliers]
    without = rc.fit_scaling_law(**chinchilla.drop(rows), bootstrap=0).allocate(5.76e23)
    found = best.alternatives[f"without the {len(rows)} outliers"]
    assert found == pytest.approx(without.data_per_size)
    assert found > 2 * best.data_per_size
    assert best.fragile


def test_a_decay_at_its_limit_makes_only_repeats_fragile(truth):
    size, unique, epochs = np.reshape(
        np.meshgrid(np.logspace(7, 10, 3), np.logspace(8, 11, 3), [1, 4, 16]), (3, -1)
    )
    runs = {"size": size, "data": unique * epochs, "unique_data": unique}
    # Repeats are worth more than fresh data here, which no decay can describe.
    loss = rc.ScalingLaw.from_parameters(**truth).predict(size=size, data=unique * epochs**1.1)
    law = rc.fit_scaling_law(**runs, loss=loss, pin=truth | {"size_decay": 1e5}, bootstrap=39)
    assert law.allocate(1e22, max_data="25B").reasons[0] == "data_decay is at its limit"
    assert not law.allocate(1e22).fragile
    found = law.predict_interval(size=1e11, data=1e12, unique_data=[1e11, 1e12])
    assert found.fragile.tolist() == [True, False]


def test_the_backtest_is_what_fits_to_the_smaller_runs_predict(make_runs, law):
    runs = pd.DataFrame(make_runs(0.01))
    below = runs["size"] * runs["data"] < 1e22 / 100
    smaller = rc.fit_scaling_law(**runs[below], bootstrap=200)
    expected = smaller.predict_interval(**runs[~below][["size", "data"]])
    backtest = law.backtest([0.01])
    found = backtest.predictions().sort_values("row")
    assert found["row"].tolist() == runs.index[~below].tolist()
    assert_allclose(
        found[["predicted", "low", "high"]].T, [expected.loss, expected.low, expected.high]
    )
    (row,) = backtest.to_frame().itertuples()
    assert (row.fitted, row.predicted) == (below.sum(), (~below).sum())
    assert row.bias == pytest.approx(np.mean(expected.loss / runs["loss"][~below] - 1))
    assert backtest.coverage == found["loss"].between(found["low"], found["high"]).mean()
    with pytest.raises(ValueError, match="shares of the top compute"):
        law.backtest([10])


def test_too_few_runs_give_an_empty_backtest():
    x = np.logspace(2, 5, 4)
    law = rc.fit_scaling_law(data=x, loss=1 + 9 / x**0.5, bootstrap=0)
    assert law.backtest().to_frame().empty
    assert law.backtest().predictions().empty
    assert "Back-test: too few runs" in law.summary()


def test_the_headline_gives_the_width_beside_the_coverage(law):
    runs = law.backtest().predictions()
    width = ((runs["high"] - runs["low"]) / runs["loss"]).median()
    assert f"median width of {width:.1%}" in law.summary()
