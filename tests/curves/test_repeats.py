import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from riskcurve import _memory as memory
from riskcurve.curves.sizes import parse_sizes
from riskcurve.curves.uncertainty import TrackingSummary, rows_to_track
from riskcurve.runner import jobs
from riskcurve.runner.cache import Cache
from riskcurve.runner.workers import worker_count
from riskcurve.selection.splits import held_out
from riskcurve.tables.dataset import Dataset


def run(work, n_jobs=None, shape=(5, 5)):
    class Calls(jobs.Job):
        def __call__(self, index, rng, share=jobs.WHOLE):
            return {"test": np.array(work(index, rng))}

        shape = property(lambda self: shape)

    return jobs.run(Calls(), 4, Cache(3), n_jobs).draws["test"].tolist()


def table(rows, groups=None):
    return Dataset(np.zeros((rows, 1)), np.zeros((rows, 1)), groups=groups)


@pytest.mark.parametrize(
    ("given", "values", "is_axis"),
    [
        (2, [2], False), (2.0, [2], False), (None, [3], False), ([2], [2], True),
        ("all", [1, 2, 3], True), ((5, 1, 5), [1, 5], True), (range(4, 0, -2), [2, 4], True),
    ],
)  # fmt: skip
def test_sizes(given, values, is_axis):
    sizes = parse_sizes(given, "n", every=3)
    assert (sizes.values.tolist(), sizes.is_axis) == (values, is_axis)


@pytest.mark.parametrize(
    "given", [0, 1.5, True, [], [[1]], [1, [2]], "some", "all", np.nan, 10**30, range(1, 10**30)]
)
def test_bad_sizes_are_refused(given):
    with pytest.raises(ValueError, match=r"^n "):
        parse_sizes(given, "n")


def test_repeats_are_the_children_of_the_seed_whatever_the_workers():
    expected = [np.random.default_rng(s).random() for s in np.random.SeedSequence(3).spawn(4)]
    assert run(lambda index, rng: rng.random()) == expected
    with parallel_config(backend="threading", n_jobs=3):
        assert worker_count(None, 4) == 3
        assert run(lambda index, rng: rng.random()) == expected


def test_small_repeats_get_one_thread():
    def threads(index, rng):
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    with threadpool_limits(2):
        before = threads(0, None)
        assert set(run(threads)[0]) == {1}
        assert run(threads, shape=(5000, 5000))[0] == threads(0, None) == before


def test_progress_is_reported_only_within_the_block():
    calls = []
    with jobs.reporting_progress(lambda *call: calls.append(call)):
        run(lambda index, rng: index)
    run(lambda index, rng: index)
    assert calls == [(done, 4) for done in range(5)]


@given(st.sampled_from([6, 12, 20, 30, 48]), st.integers(0, 99))
def test_a_cycle_tests_every_row_equally_often(held, seed):
    splits, tested = held_out(table(60), held).seeded(seed), []
    for index in range(splits.cycle):
        pool, test = splits.draw(index, np.random.default_rng(index))
        assert (len(test), sorted([*pool, *test])) == (held, list(range(60)))
        tested += list(test)
    assert len(set(np.bincount(tested, minlength=60))) == 1


@given(st.lists(st.integers(1, 9), min_size=2, max_size=12), st.floats(0, 1), st.integers(0, 20))
def test_no_group_is_on_both_sides(sizes, share, index):
    rng = np.random.default_rng(index)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    held = 1 + int(share * (len(groups) - 2))
    splits = held_out(table(len(groups), groups), held)
    pool, test = splits.draw(index, rng)
    assert len(pool) >= splits.n_pool > 0
    assert len(test) > 0
    assert not set(groups[pool]) & set(groups[test])


def test_tracked_rows_match_stored_predictions():
    rng = np.random.default_rng(0)
    rows, stored = np.array([2, 5, 7]), 1e6 + rng.normal(size=(9, 1, 4, 1, 3, 2))
    tracked = TrackingSummary(9, (), rows, (1, 4, 1, 2))
    for index, predictions in enumerate(stored):
        present = np.arange(3) != index % 3
        tracked.add({"tracked": rows[present], "predictions": predictions[..., present, :]})
        predictions[..., ~present, :] = np.nan
    expected = np.nanvar(stored, axis=0, ddof=1).mean(axis=(-1, -2))
    assert_allclose(tracked.sampling_variance(), expected, rtol=1e-8)


def test_tracked_rows_are_bounded_and_span_groups():
    groups = np.repeat(np.arange(-1, 20), 500)
    rows = rows_to_track(groups, 80, np.random.default_rng(0))
    assert_array_equal(np.unique(groups[rows], return_counts=True)[1], [10] * 8)
    assert groups[rows].min() >= 0


def test_a_control_group_that_hides_its_usage_counts_this_process(tmp_path):
    files = {
        "proc/self/cgroup": "3:cpu:/a\n2:memory:/a\n0::/b/c\n",
        "sys/fs/cgroup/memory/a/memory.limit_in_bytes": "100\n",
        "sys/fs/cgroup/b/c/memory.max": "max\n",
        "sys/fs/cgroup/b/memory.max": "200\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(memory._free_in_cgroups(tmp_path, resident=10)) == [90, 190]
