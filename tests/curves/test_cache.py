"""Runs go on from a cache, and never from a stale one."""

import importlib.metadata
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import riskcurve as rc
from riskcurve.curves import experiment

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 12)), RNG.normal(size=40)
JOB = {"X": X, "y": Y, "n": 10, "d": [3, 12], "repeats": 6, "rng": 0}


@pytest.fixture
def ran(monkeypatch):
    """The repeats that were computed."""
    indices, call = [], experiment.Experiment.__call__

    def counting(self, index, *rest):
        indices.append(index)
        return call(self, index, *rest)

    monkeypatch.setattr(experiment.Experiment, "__call__", counting)
    return indices


@pytest.mark.parametrize("learner", [rc.MinNorm(), rc.Ridge("best"), linear_model.Ridge()])
@pytest.mark.parametrize("rng", [0, None])
def test_a_second_run_computes_nothing(tmp_path, ran, learner, rng):
    job = JOB | {"learner": learner, "rng": rng}
    first = rc.measure(**job, cache=tmp_path)
    assert rc.measure(**job | {"X": np.asfortranarray(X)}, cache=tmp_path) == first
    assert ran == list(range(6))
    assert rc.measure(**job | {"rng": first.attrs["seed"]}) == first


def test_more_repeats_add_to_those_kept(tmp_path, ran):
    rc.measure(**JOB | {"repeats": 50}, cache=tmp_path)
    grown = rc.measure(**JOB | {"repeats": 120}, cache=tmp_path)
    assert ran == list(range(120))
    for count, curve in ((120, grown), (7, rc.measure(**JOB | {"repeats": 7}, cache=tmp_path))):
        assert_allclose(curve.to_frame(), rc.measure(**JOB | {"repeats": count}).to_frame(), 1e-10)


@pytest.mark.parametrize(
    "change",
    [
        {"X": X + 1e-9 * np.eye(40, 12, 11)}, {"y": -Y}, {"n": 11}, {"d": [3, 11]}, {"rng": 1},
        {"learner": rc.Ridge(1.0)}, {"features": rc.RandomSubset()}, {"test": 9}, {"norm": True},
        {"groups": np.arange(40) // 2}, {"intercept": False}, {"standardize": True},
    ],
    ids=lambda change: next(iter(change)),
)  # fmt: skip
def test_any_change_starts_afresh(tmp_path, ran, change):
    rc.measure(**JOB, cache=tmp_path)
    rc.measure(**JOB | change, cache=tmp_path)
    assert len(ran) == 12


def test_another_version_or_problem_starts_afresh(tmp_path, monkeypatch):
    for signal_size in (1, 2, 2):
        rc.simulate(rc.Isotropic(signal_size, 1), n=5, d=3, repeats=2, rng=0, cache=tmp_path)
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "99")
    rc.simulate(rc.Isotropic(2, 1), n=5, d=3, repeats=2, rng=0, cache=tmp_path)
    assert len(list(tmp_path.iterdir())) == 3


def test_damaged_files_are_computed_again(tmp_path, ran):
    whole = rc.measure(**JOB, cache=tmp_path)
    files = sorted(tmp_path.rglob("*.npz"))
    content = bytearray(files[1].read_bytes())
    content[190] ^= 1
    files[0].write_bytes(files[0].read_bytes()[:-40])
    files[1].write_bytes(content)
    files[2].write_bytes(files[3].read_bytes())
    for _ in range(2):
        assert rc.measure(**JOB, cache=tmp_path) == whole
    assert ran[6:] == [0, 1, 2]


def test_what_cannot_be_cached_is_refused(tmp_path):
    pipeline = make_pipeline(FunctionTransformer(lambda x: x), linear_model.Ridge())
    with pytest.raises(ValueError, match=r"holds the function .*lambda"):
        rc.measure(**JOB, learner=pipeline, cache=tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="Cannot keep a cache"):
        rc.measure(**JOB, cache=tmp_path / "file")
    with pytest.raises(ValueError, match="path of a folder"):
        rc.measure(**JOB, cache=True)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_killed_run_goes_on_to_the_same_result(tmp_path):
    script = """
import signal, riskcurve as rc
from riskcurve.runner.jobs import reporting_progress
with reporting_progress(lambda done, _: done == 7 and signal.raise_signal(signal.SIGKILL)):
    rc.simulate(rc.Isotropic(1, 1), rc.SGD(200), n=20, d=[5, 30], repeats=30, cache=".")
"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False)
    kept = {file: file.stat().st_ino for file in tmp_path.rglob("[0-9]*.npz")}
    assert (killed.returncode, len(kept)) == (-signal.SIGKILL, 7)
    job = {"problem": rc.Isotropic(1, 1), "learner": rc.SGD(200), "n": 20, "d": [5, 30]}
    resumed = rc.simulate(**job, repeats=30, cache=tmp_path)
    assert {file.parent.name for file in kept} == {str(resumed.attrs["seed"])}
    assert kept == {file: file.stat().st_ino for file in kept}
    assert resumed == rc.simulate(**job, repeats=30, rng=resumed.attrs["seed"])


def test_ctrl_c_waits_for_the_batch_that_is_being_written(tmp_path, monkeypatch):
    savez = np.savez

    def interrupted(*arguments, **arrays):
        signal.raise_signal(signal.SIGINT)
        savez(*arguments, **arrays)

    monkeypatch.setattr(np, "savez", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            rc.measure(**JOB, cache=tmp_path)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert [file.name for file in tmp_path.rglob("*.npz")] == ["0-1.npz"]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_leaves_no_worker_and_no_part_of_a_file(tmp_path):
    command = "simulate --n 50 --d 1:99 --repeats 9000 --learner sgd --jobs 2 --cache c -o a.csv"
    with subprocess.Popen(
        [sys.executable, "-m", "riskcurve", *command.split()],
        cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:  # fmt: skip
        parent, children = psutil.Process(process.pid), []
        while process.poll() is None and len(list(tmp_path.rglob("[0-9]*.npz"))) < 3:
            children = parent.children(recursive=True)
            for child in children:  # at every stage of its start
                with suppress(psutil.NoSuchProcess):
                    child.send_signal(signal.SIGINT)
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, errors) == (130, b"")
    assert len(children) >= 2
    deadline = time.monotonic() + 60
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert [path.name for path in tmp_path.iterdir()] == ["c"]
    assert not list(tmp_path.rglob(".*"))
