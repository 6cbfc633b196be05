"""A table in chunks gives the curve of the table in memory."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import riskcurve as rc
from riskcurve.cli import main
from riskcurve.tables import sheet
from riskcurve.tables.tall import read_tall


def write(path, rows):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)) * [1, 30, 0.1, 1] + 5, columns=list("abcy"))
    frame = frame.assign(
        soil=rng.choice(["clay", "peat", "sand"], rows), twice=2 * frame.a, one=0.1
    )
    frame = frame.assign(y=frame.y + frame.a + (frame.soil == "peat"), site=np.arange(rows) // 10)
    frame.loc[rng.random(rows) < 0.1, "b"] = np.nan
    frame.loc[rows - 1, "soil"] = "rare"
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write(tmp_path_factory.mktemp("streamed") / "table.csv", 1500)


def assert_same_curve(path, chunk_rows=400, groups=None, **job):
    job = {"n": [4, 30, 1100], "d": "all", "rng": 0, "repeats": 1, "norm": True} | job
    options = {"target": "y", "groups": groups}
    tables = rc.read_table(path, **options), read_tall(path, chunk_rows=chunk_rows, **options)
    whole, tall = (rc.measure(table.X, table.y, groups=table.groups, **job) for table in tables)
    assert (tall.fields, tall.attrs) == (whole.fields, whole.attrs)
    assert_allclose(tall.to_frame(), whole.to_frame(), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize(
    "job",
    [
        {}, {"standardize": True, "repeats": 3}, {"intercept": False}, {"shuffle": False},
        {"groups": "site", "repeats": 2}, {"learner": rc.Ridge([0, 1, 300])},
        {"learner": rc.Ridge("best"), "standardize": True, "d": 5}, {"n": [1, 2]},
        {"learner": rc.GradientDescent([3, 50])}, {"learner": rc.GradientFlow(0.1)},
        {"learner": rc.PCR(2)}, {"features": rc.RandomSubset()},
        {"learner": rc.Ridge(2.0), "features": rc.RandomFeatures("fourier"), "d": [3, 40]},
    ],
    ids=repr,
)  # fmt: skip
def test_chunks_give_the_same_curve(path, job):
    assert_same_curve(path, **job)


def test_dependent_columns_stay_dependent_over_many_rows(tmp_path):
    frame = pd.read_parquet(path := write(tmp_path / "table.parquet", 100_000))
    # This is rounding to the rank rule in all these rows, though not in a few stand-ins.
    frame["twice"] += 2e-11 * np.random.default_rng(0).normal(size=len(frame))
    frame.to_parquet(path)
    assert_same_curve(path, 2000, n=90_000)


def test_ridge_is_tuned_by_gcv(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 20)) + 1, 4 * rng.normal(size=300)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=(y := y + X.sum(axis=1) / 2))
    frame.to_csv(tmp_path / "table.csv", index=False)
    tall = read_tall(tmp_path / "table.csv", target="y", chunk_rows=64)
    job = {"test": (frame.drop(columns="y")[250:], y[250:]), "shuffle": False}
    curve = rc.measure(tall.X, tall.y, rc.Ridge("auto"), n=[1, 100, 250], d=[9, 20], **job)

    def gcv(n, d, alpha):
        rows, targets = X[:n, :d] - X[:n, :d].mean(axis=0), y[:n] - y[:n].mean()
        hat = rows @ np.linalg.solve(rows.T @ rows + alpha * np.eye(d), rows.T)
        return np.sum((targets - hat @ targets) ** 2) / (n - 1 - np.trace(hat)) ** 2

    for n, d in [(100, 9), (250, 20)]:
        point = curve.sel(n=n, d=d)
        least = min(gcv(n, d, alpha) for alpha in np.geomspace(1, 1e4, 100))
        assert gcv(n, d, float(point.alpha)) < least * (1 + 1e-5)
        fixed = rc.measure(
            frame.drop(columns="y"), y, rc.Ridge(float(point.alpha)), n=n, d=d, **job
        )
        assert_allclose(point.test, fixed.test, rtol=1e-9)


def test_a_test_set_and_a_cache(path, tmp_path):
    other = write(tmp_path / "other.csv", 90)
    whole, held = (rc.read_table(file, target="y") for file in (path, other))
    expected = rc.measure(whole.X, whole.y, test=(held.X, held.y), d="all").to_frame()
    tall = read_tall(path, target="y", chunk_rows=500)
    for X_test in (held.X, held.X, read_tall(other, target="y", chunk_rows=7).X):
        curve = rc.measure(tall.X, tall.y, test=(X_test, held.y), d="all", cache=tmp_path / "c")
        assert_allclose(curve.to_frame(), expected, rtol=1e-8)
    assert len(list((tmp_path / "c").iterdir())) == 2


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"learner": rc.Ridge("auto"), "shuffle": False}, "need the rows themselves"),
        ({"learner": rc.SGD()}, "need the rows themselves"),
        ({"n": "all"}, "up to 1,000 values of n"),
        ({"n_jobs": 2}, "one process"),
    ],
)
def test_what_cannot_be_streamed_is_refused(path, job, message):
    table = read_tall(path, target="y")
    with pytest.raises(ValueError, match=message):
        rc.measure(table.X, table.y, **job)


def test_the_command_turns_to_chunks_by_itself(path, capsys, monkeypatch):
    def errors(*options):
        command = ["measure", str(path), "--target", "y", "--d", "all", "--repeats", "1", "--json"]
        assert main([*command, *options]) == 0
        printed = capsys.readouterr()
        return [point["test"] for point in json.loads(printed.out)["points"]], printed.err

    whole, _ = errors()
    assert_allclose(errors("--chunk-rows", "333")[0], whole, rtol=1e-9)
    monkeypatch.setattr(sheet, "MAX_CELLS", 5000)
    chunked, notes = errors()
    assert_allclose(chunked, whole, rtol=1e-9)
    assert "read in chunks" in notes


def test_memory_stays_far_below_the_table(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40_000, 100))).add_prefix("x")
    frame.to_parquet(tmp_path / "table.parquet", compression=None, use_dictionary=False)
    measure = rc.measure
    tracemalloc.start()
    table = read_tall(tmp_path / "table.parquet", target="x0", chunk_rows=500)
    measure(table.X, table.y, d="all", standardize=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frame.size * 8 / 3
