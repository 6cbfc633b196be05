"""Tables as they are exported: sweeps, seeds, checkpoints, and rows with nothing in them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskcurve as rc


def fit(runs, **options):
    return rc.fit_scaling_law(**runs, **{"bootstrap": 0} | options)


@pytest.fixture(scope="module")
def log(make_runs):
    """Twenty checkpoints of each of eight runs. Those of one run share most of their error."""
    size, data = np.repeat(np.geomspace(1e8, 3e9, 8), 20), np.tile(np.arange(1, 21) * 5e9, 8)
    runs = pd.DataFrame(make_runs(0.001, 0, size, data))
    runs["loss"] *= np.repeat(np.exp(np.random.default_rng(1).normal(0, 0.01, 8)), 20)
    return runs


@pytest.mark.parametrize(
    "penalties",
    [[0.04, 0, 0.03], 0.01 * np.linspace(-2, 2, 9) ** 2, [0, *np.geomspace(1e-3, 2, 40)]],
)
def test_a_sweep_is_fitted_on_its_best_runs(make_runs, penalties):
    best = pd.DataFrame(make_runs(0.002))
    sweep = pd.concat([best.assign(loss=best["loss"] * (1 + x)) for x in penalties])
    law = fit(sweep)
    assert law.parameters == fit(best).parameters
    assert f"{len(sweep):,} rows share 25 settings" in law.notes[0]
    assert "best run of each" in law.notes[0]
    assert sweep["loss"].iloc[law.to_frame().index].tolist() == best["loss"].tolist()
    assert len(fit(sweep, replicates="all").to_frame()) == len(sweep)


@settings(max_examples=6)
@given(st.integers(0, 1000), st.integers(2, 12), st.sampled_from([0.001, 0.01, 0.03]))
def test_seeds_are_all_fitted(make_runs, seed, count, noise):
    seeds = pd.concat([pd.DataFrame(make_runs(noise, [seed, each])) for each in range(count)])
    assert len(fit(seeds).to_frame()) == 25 * count
    assert len(fit(seeds, replicates="best").to_frame()) == 25


def test_a_sweep_is_found_though_data_is_rounded_to_batches(make_runs):
    best = pd.DataFrame(make_runs(0.002))
    penalties = {2**17: 0.03, 2**18: 0.01, 2**19: 0, 2**20: 0.02, 2**21: 0.06}
    trials = [
        best.assign(data=np.ceil(best["data"] / batch) * batch, loss=best["loss"] * (1 + penalty))
        for batch, penalty in penalties.items()
    ]
    law = fit(pd.concat(trials))
    assert law.parameters == fit(trials[2]).parameters
    assert "125 rows share 25 settings" in law.notes[0]


def test_frequent_checkpoints_are_not_taken_for_one_setting(make_runs):
    size, data = np.repeat(np.geomspace(1e8, 3e9, 5), 300), np.tile(np.arange(1, 301) * 1e8, 5)
    law = fit(make_runs(0.001, 0, size, data), replicates="best")
    assert len(law.to_frame()) == 1500


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_checkpoints_of_seeds_are_no_sweep(make_runs, seed, named):
    size, data = np.repeat(np.geomspace(1e8, 3e9, 4), 60), np.tile(np.arange(1, 21) * 5e9, 12)
    run = np.repeat(np.arange(12), 20)
    runs = make_runs(0.001, seed, size, data)
    runs["loss"] *= np.exp(np.random.default_rng(seed).normal(0, 0.005, 12))[run]
    found = fit(runs, run=run if named else None).estimate.regression.runs
    assert (len(found), found.n_independent) == (240, 12 if named else 4)


def test_copies_of_rows_do_not_narrow_the_intervals(make_runs):
    runs = pd.DataFrame(make_runs(0.01))
    law = fit(pd.concat([runs] * 4), bootstrap=39)
    assert law.intervals == fit(runs, bootstrap=39).intervals
    assert "copies are left out" in law.notes[0]


def test_a_resumed_run_is_still_one_run(log):
    again = log[::20].assign(loss=log["loss"][::20] * 1.0001)
    assert fit(pd.concat([log, again])).estimate.regression.runs.n_independent == 8


def test_checkpoints_are_found_when_size_comes_from_rounded_compute(log):
    compute = (6 * log["size"] * log["data"]).map("{:.3e}".format)
    law = fit(log.drop(columns="size"), compute=compute)
    assert law.estimate.regression.runs.n_independent == 8


def test_a_single_curve_at_equal_steps_gets_a_note(log):
    curve = log[:20].drop(columns="size")
    assert "at equal steps" in fit(curve).notes[0]
    assert not fit(curve, independent=True).estimate.table_notes


def test_public_runs_are_taken_as_they_are(shared_data):
    runs = pd.read_csv(shared_data / "datablations/runs.csv").drop(columns="name")
    columns = runs.set_axis(["size", "data", "unique_data", "loss"], axis=1)
    assert fit(columns).estimate.regression.runs.n_independent == 296
    runs = pd.read_csv(shared_data / "chinchilla/svg_extracted_data.csv")
    columns = {"size": runs["Model Size"], "compute": runs["Training FLOP"], "loss": runs["loss"]}
    assert not fit(columns).estimate.table_notes


def test_checkpoints_count_as_their_runs(log):
    def width(law):
        low, high = law.intervals["size_exponent"]
        return high - low

    inferred = fit(log, bootstrap=100)
    shuffled = log.sample(frac=1, random_state=0)
    named = fit(shuffled, run=shuffled["size"].map("run {}".format), bootstrap=100)
    assert named.intervals == inferred.intervals
    assert width(inferred) > 2.5 * width(fit(log, independent=True, bootstrap=100))
    assert "160 checkpoints of 8 runs" in inferred.summary()
    assert "look like checkpoints" in inferred.notes[0]


@pytest.mark.parametrize("n_runs", [1, 3])
def test_checkpoints_of_too_few_runs_leave_the_intervals_open(log, n_runs):
    few = log[: 20 * n_runs]
    with pytest.warns(UserWarning, match="checkpoints of too few runs"):
        law = fit(few, run=few["size"], bootstrap=39)
    assert law.predict_interval(size=1e9, data=1e10).high == np.inf


def test_checkpoints_at_uneven_steps_are_told_from_a_grid_of_runs(make_runs):
    size, data = np.repeat(np.geomspace(1e8, 3e9, 8), 12), np.tile(np.geomspace(1e9, 1e11, 12), 8)
    runs = make_runs(0.002, 0, size, data)
    assert fit(runs).estimate.regression.runs.n_independent == 96
    runs["loss"] *= np.repeat(1 + 0.01 * np.array([1, -1] * 4), 12)
    assert fit(runs).estimate.regression.runs.n_independent == 8


def test_a_backtest_keeps_each_run_on_one_side(log):
    (cut,) = fit(log).backtest([0.3]).cuts
    assert cut.n_fitted == 5 * 20
    assert log["size"][cut.rows].min() > np.unique(log["size"])[4]


def test_what_was_inferred_is_saved(log, tmp_path):
    law = fit(log, bootstrap=39)
    law.save(tmp_path / "law.npz")
    copy = rc.ScalingLaw.load(tmp_path / "law.npz")
    assert (copy.notes, copy.hold_outs) == (law.notes, law.hold_outs)


@pytest.mark.parametrize("blank", [np.nan, None, "", pd.NA])
def test_step_zero_and_blank_losses_are_left_out(make_runs, blank):
    clean = make_runs(0.01)
    extra = {"size": [1e7, 1e8, None], "data": [0, 1e9, None], "loss": [10.8, blank, blank]}
    law = fit({name: [*extra[name], *clean[name]] for name in clean})
    assert law.parameters == fit(clean).parameters
    assert law.notes[0] == "Left out 1 row at step 0 and 2 rows with no loss."
    assert law.to_frame().index.tolist() == list(range(3, 28))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run": ["a", None] + ["b"] * 23}, "run is missing at row 1"),
        ({"run": ["a"]}, "a label for each of 25"),
        ({"run": range(25), "independent": True}, "none belong together"),
        ({"replicates": "mean"}, "replicates must be"),
        ({"loss": [None] * 25}, "Left out 25 rows with no loss"),
    ],
)
def test_refusals(make_runs, options, message):
    with pytest.raises(ValueError, match=message):
        rc.fit_scaling_law(**make_runs() | options)
