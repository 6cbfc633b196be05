"""Serial, process and Dask runs agree, whatever dies on the way."""

import os
import pickle
import signal
import uuid

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesRegressor

import riskcurve as rc
from riskcurve.curves.routes import divisions
from riskcurve.runner import jobs, workers

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 30))
Y = X[:, :3].sum(axis=1) + RNG.normal(size=60)
GRID = {"n": [8, 14, 25], "d": [2, 5, 19, 30], "rng": 1}


def assert_same(one, other):
    assert one.fields == other.fields
    assert_allclose(one.to_frame(), other.to_frame(), rtol=1e-8, atol=1e-12)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.amm.stop()  # on a slow machine it drops a worker's copy between two units
        yield client


@pytest.fixture(params=["loky", "dask"])
def backend(request):
    if request.param == "dask":
        request.getfixturevalue("client").wait_for_workers(2)
    return lambda: parallel_config(backend=request.param, n_jobs=2)


def test_workers_give_the_very_same_curve(backend):
    def curves():
        return [
            rc.measure(X, Y, repeats=100, **GRID),
            rc.simulate(rc.Isotropic(1, 1), repeats=100, **GRID),
        ]

    serial = curves()
    with backend():
        assert curves() == serial


@pytest.mark.parametrize(
    "learner",
    [rc.MinNorm(), rc.Ridge("auto"), rc.PCR("auto"), rc.SGD([5, 40]), ExtraTreesRegressor(2)],
    ids=repr,
)
@pytest.mark.parametrize("n_jobs", [2, 5, 40])
def test_one_repeat_does_not_depend_on_how_its_cells_are_divided(learner, n_jobs, monkeypatch):
    serial, units = rc.measure(X, Y, learner, repeats=1, **GRID), []
    monkeypatch.setattr(jobs, "spread", lambda *a: units.extend(a[1]) or workers.spread(*a))
    with parallel_config(backend="threading", n_jobs=n_jobs):
        assert_same(rc.measure(X, Y, learner, repeats=1, **GRID), serial)
    assert len(units) >= min(n_jobs, 3 if learner == rc.MinNorm() else 12)


def test_simulated_cells_spread_too(backend):
    job = {"problem": rc.Isotropic(1, 1), "learner": rc.SGD(20), "repeats": 3, **GRID}
    serial = rc.simulate(**job)
    with backend():
        assert_same(rc.simulate(**job), serial)


def test_a_nested_path_is_never_cut():
    assert divisions(rc.MinNorm(), (1, 500), is_scaled=True) == (1, 1)
    assert divisions(rc.Ridge(1.0), (500, 3), is_scaled=False) == (1, 3)
    assert divisions(rc.Ridge(1.0), (1, 500), is_scaled=True) == (1, 500)


def test_batches_change_only_the_rounding(monkeypatch):
    job = {"features": rc.RandomSubset(), "repeats": 100, **GRID}
    batched = rc.measure(X, Y, rc.Ridge("auto"), **job)
    monkeypatch.setattr(jobs, "_LARGEST_BATCH", 1)
    assert_same(rc.measure(X, Y, rc.Ridge("auto"), **job), batched)


def test_data_reaches_each_worker_once(backend, tmp_path):
    def arrive(folder):
        (folder / f"{os.getpid()} {uuid.uuid4()}").touch()
        return Data(folder)

    class Data:
        def __init__(self, folder):
            self.folder = folder

        def __reduce__(self):
            return arrive, (self.folder,)

        def __call__(self, unit):
            return os.getpid()

    with backend():
        used = set(workers.spread(Data(tmp_path), range(32), n_jobs=None))
    arrivals = [int(file.name.split()[0]) for file in tmp_path.iterdir()]
    assert os.getpid() not in used
    assert used <= set(arrivals)
    assert len(arrivals) == len(set(arrivals)) <= 2


def test_a_killed_worker_changes_nothing(backend, tmp_path):
    fuse = tmp_path / "fuse"
    fuse.touch()

    class Fatal(rc.Ridge):
        def gains_at(self, *arguments):
            try:
                fuse.unlink()
            except FileNotFoundError:
                return super().gains_at(*arguments)
            return os.kill(os.getpid(), signal.SIGKILL)

    with backend():
        survived = rc.measure(X, Y, Fatal("auto"), repeats=6, **GRID)
    assert not fuse.exists()
    assert_same(survived, rc.measure(X, Y, rc.Ridge("auto"), repeats=6, **GRID))


def test_work_that_kills_every_worker_is_refused():
    with pytest.raises(ValueError, match="Workers keep dying"):
        list(workers.spread(os._exit, [1, 1], n_jobs=2))


def test_errors_in_workers_reach_the_caller(backend):
    with backend(), pytest.raises(ValueError, match="diverges"):
        rc.measure(X, Y, rc.GradientDescent(5, step_size=100), repeats=4, **GRID)


def test_what_comes_back_from_a_batch_does_not_grow_with_its_predictions(monkeypatch):
    sizes = []

    def spread(*arguments):
        for result in workers.spread(*arguments):
            sizes.append(len(pickle.dumps(result)))
            yield result

    monkeypatch.setattr(jobs, "spread", spread)
    rc.simulate(rc.Isotropic(1, 1), n=10, d=range(1, 41), repeats=240, rng=0)
    assert len(sizes) == 24
    assert sum(sizes) < 240 * 40 * 40 * 8 / 3


def test_the_command_uses_a_scheduler(client, capsys):
    from riskcurve.cli import main

    command = ["simulate", "--n", "10", "--d", "1:20", "--repeats", "8", "--json"]
    assert main(command) == 0
    serial = capsys.readouterr().out

    def executed():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    client.wait_for_workers(2)
    before = executed()
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    assert capsys.readouterr().out == serial
    assert executed() >= before + 8
    assert main([*command, "--scheduler", "nonsense://127.0.0.1:1"]) == 2
    assert "--scheduler" in capsys.readouterr().err
