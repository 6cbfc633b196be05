import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import riskcurve as rc


def exact_law(A, B, a, b, floor):
    return rc.ScalingLaw.from_parameters(
        floor=floor, data_coef=A, data_exponent=a, size_coef=B, size_exponent=b
    )


@pytest.mark.parametrize(
    ("parameters", "compute", "expected"),
    [
        ((2, 3, 0.5, 1, 0.1), 6e6, (4807.49857, 208.008382, 0.143267487)),
        ((410.7, 406.4, 0.28, 0.34, 1.69), 1e21, (9.13633647e10, 1.8242177e9, 2.32888294)),
    ],
)
def test_reference_allocations(parameters, compute, expected):
    law = exact_law(*parameters)
    best = law.allocate(compute)
    assert_allclose([best.data, best.size, best.loss], expected, rtol=1e-8)
    assert law.compute_for(best.loss) == pytest.approx(compute, rel=1e-9)


@pytest.mark.parametrize("cap", [1e10, 1e15])
def test_a_cap_on_data_matches_a_search(law, cap):
    data = np.geomspace(1e9, cap, 100_001)
    losses = law.predict(data=data, size=1e23 / 6 / data)
    best = law.allocate(1e23, max_data=cap)
    assert best.data == pytest.approx(data[losses.argmin()], rel=1e-3)
    assert best.loss == pytest.approx(losses.min(), rel=1e-9)
    assert law.compute_for(best.loss, max_data=cap) == pytest.approx(1e23, rel=1e-7)


def test_limits(law):
    least = law.least_loss("10B")
    assert least == pytest.approx(law.predict(data=1e10, size=1e60))
    with pytest.raises(ValueError, match=r"stays above .* with that much data"):
        law.compute_for(least, max_data="10B")
    with pytest.raises(ValueError, match="No compute reaches"):
        law.compute_for(law.floor)


def test_predictions_broadcast_and_say_how_far_they_reach(law):
    assert law.predict(size=[[1e8], [1e9]], data=["1B", "2B", "3B"]).shape == (2, 3)
    found = law.predict_interval(size=[1e9, 1e11, 1e11, 1e6], data=[1e10, 1e10, 1e13, 1e11])
    assert_allclose(found.extrapolation, [1, 10, 100, 10])
    ordered = [found.low, found.mean_low, found.loss, found.mean_high, found.high]
    assert (np.diff(ordered, axis=0) > 0).all()
    with pytest.raises(ValueError, match="from size and data, but was given size"):
        law.predict(size=1e9)


def test_no_bootstrap_means_no_intervals(make_runs):
    law = rc.fit_scaling_law(**make_runs(0.01), bootstrap=0)
    assert law.intervals == law.allocate(1e21).intervals == {}
    with pytest.raises(ValueError, match="bootstrap=0"):
        law.predict_interval(size=1e9, data=1e10)


def test_intervals_hold_the_truth(make_runs, truth):
    laws = (rc.fit_scaling_law(**make_runs(0.01, s), bootstrap=100, rng=s) for s in range(50))
    held = [[lo <= truth[name] <= hi for name, (lo, hi) in x.intervals.items()] for x in laws]
    assert 0.89 <= np.mean(held) < 1


def test_intervals_cover_the_large_runs_of_loss_to_loss(public_runs):
    large = public_runs("loss_to_loss/extrapolation.csv", "data", "val_loss")
    for name, runs in public_runs("loss_to_loss/sweep.csv", "data", "val_loss").items():
        loss = large[name].pop("loss").item()
        found = rc.fit_scaling_law(**runs, bootstrap=200).predict_interval(**large[name])
        assert 0.9 * loss < found.low.item() < loss < found.high.item() < 1.15 * loss


def test_overtraining_is_fragile(public_runs):
    runs = public_runs("overtraining/runs.csv", "dataset_name", "loss_c4_val")["c4_original"]
    best = rc.fit_scaling_law(**runs, bootstrap=0).allocate(1e23)
    assert best.fragile
    assert round(best.data_per_size) == 6
    assert round(best.alternatives["without the 3 largest runs by size"]) == 1
    assert round(best.alternatives["with the exponents tied"]) == 8


def test_good_runs_are_not_fragile(make_runs):
    assert not rc.fit_scaling_law(**make_runs(0.001), bootstrap=100).allocate(1e21).fragile


def test_an_outlier_is_named_and_kept(make_runs):
    runs = make_runs(0.003)
    runs["loss"][13] *= 1.3
    law = rc.fit_scaling_law(**runs, bootstrap=0)
    assert [run.row for run in law.outliers] == [13]
    assert "row 13" in law.summary()
    assert_allclose(law.to_frame()["loss"], runs["loss"])
    assert law.to_frame()["outlier"].idxmax() == 13


def test_two_sizes_leave_the_size_term_open(make_runs):
    size, data = np.repeat([1e8, 1e9], 6), np.tile(np.logspace(9, 12, 6), 2)
    with pytest.warns(UserWarning, match="size takes only two values"):
        law = rc.fit_scaling_law(**make_runs(0.002, 0, size, data), bootstrap=50)
    assert law.unidentified == ("floor", "size_coef", "size_exponent")
    assert law.intervals["size_exponent"] == law.allocate(1e21).intervals["size"] == (0, np.inf)
    assert np.isinf(law.predict_interval(size=[1e9, 1e10], data=1e11).high).tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore:.*size takes only two values")
def test_two_sizes_leave_the_floor_open_wherever_the_solver_stops(make_runs):
    size, data = np.repeat([1e8, 1e9], 6), np.tile(np.logspace(9, 12, 6), 2)
    for seed in range(60):
        law = rc.fit_scaling_law(**make_runs(0.002, seed, size, data), bootstrap=39)
        assert law.intervals["floor"] == (0, np.inf)
        assert np.isinf(law.predict_interval(size=[1e9, 1e10], data=1e11).high).tolist() == [0, 1]


def test_data_proportional_to_size_leaves_both_terms_open(make_runs):
    size = np.logspace(7, 10, 12)
    with pytest.warns(UserWarning, match="in step with size"):
        law = rc.fit_scaling_law(**make_runs(0.002, 0, size, 20 * size), bootstrap=50)
    assert {"floor", "size_exponent", "data_exponent"} <= set(law.unidentified)
    assert np.isinf(law.predict_interval(size=1e9, data=[2e10, 1e11]).high).tolist() == [0, 1]
    assert law.allocate(1e21).fragile


def test_save_load_and_pickle(law, tmp_path):
    law.save(tmp_path / "law.npz")
    for copy in (rc.ScalingLaw.load(tmp_path / "law.npz"), pickle.loads(pickle.dumps(law))):
        assert copy.to_json() == law.to_json()
        assert copy.allocate(1e23) == law.allocate(1e23)
    assert json.loads(law.to_json())["intervals"]["floor"] == list(law.intervals["floor"])
    with pytest.raises(ValueError, match="holds a ScalingLaw"):
        rc.RiskCurve.load(tmp_path / "law.npz")
    with pytest.raises(AttributeError):
        law.floor = 0


def test_version_1_still_loads(truth):
    law = rc.ScalingLaw.load(Path(__file__).with_name("version1.riskcurve"))
    assert law.parameters == pytest.approx(truth)
    assert law.to_dict()["pinned"] == ["floor"]
    assert law.intervals["size_exponent"] == pytest.approx((0.35, 0.35))
    assert len(law.to_frame()) == law.to_dict()["independent_runs"] == 9
    far = law.predict_interval(size=1e12, data=1e14)
    assert far.low < 0.99 * far.loss
    assert "Back-test" in law.summary()
