"""A table of many levels is held sparse, and gives the numbers that it would give dense."""

import numpy as np
import pandas as pd
import pytest

import riskcurve as rc
from riskcurve.tables.encoding import Columns


def shops(n, n_levels, rng):
    shop, X = rng.integers(n_levels, size=n), rng.normal(size=(n, 2))
    y = X[:, 0] + np.abs(X[:, 1]) + 2 * rng.normal(size=n_levels)[shop] + rng.normal(size=n) / 2
    frame = pd.DataFrame({"a": 1e4 + X[:, 0], "b": X[:, 1], "shop": [f"s{k}" for k in shop]})
    frame.loc[::17, "b"] = np.nan
    return frame, y


def numbers(value):
    if isinstance(value, dict):
        return [number for each in value.values() for number in numbers(each)]
    if isinstance(value, list | tuple):
        return [number for each in value for number in numbers(each)]
    return [float(value)] if isinstance(value, int | float) else []


@pytest.mark.parametrize("case", ["numbers", "classes", "groups", "time", "copies", "raw"])
def test_sparse_and_dense_agree(case, monkeypatch):
    X, y = shops(160, 25, np.random.default_rng(0))
    options = {
        "groups": {"groups": np.arange(160) % 20},
        "time": {"shuffle": False},
        "raw": {"standardize": False},
    }.get(case, {})
    if case == "copies":
        X, y = X.iloc[np.arange(160) % 130], y[np.arange(160) % 130]
    y = y > 1 if case == "classes" else y
    monkeypatch.setattr("riskcurve.analysis.models.scoring._EXACT_KERNEL_ROWS", 60)
    monkeypatch.setattr("riskcurve.analysis.models.scoring._LANDMARKS", 50)
    monkeypatch.setattr("riskcurve.analysis.models.held_out.SHARES", (1 / 2, 1.0))
    monkeypatch.setattr("riskcurve.selection.schemes._TESTED_ROWS", 40)
    monkeypatch.setattr("riskcurve.selection.schemes._TESTED_OF_A_CLASS", 10)
    dense = rc.diagnose(X, y, **options).to_dict()
    monkeypatch.setattr(Columns, "is_mostly_levels", True)
    held_sparse = rc.diagnose(X, y, **options).to_dict()
    for found in (dense, held_sparse):
        # A shift can move a test row across a tree's threshold, by rounding.
        found["models"].pop("boosted_trees")
        found.pop("nonlinear")
    assert held_sparse["model"] == dense["model"]
    assert numbers(held_sparse) == pytest.approx(numbers(dense), rel=2e-3, nan_ok=True)


def test_only_a_tall_table_of_many_levels_is_held_sparse():
    rng = np.random.default_rng(0)
    shapes = {(3000, 450): True, (3000, 200): False, (800, 450): False}
    for shape, expected in shapes.items():
        assert Columns.of(shops(*shape, rng)[0]).is_mostly_levels == expected


@pytest.mark.parametrize("job", [rc.diagnose, rc.forecast])
def test_a_table_that_will_not_fit_is_refused_before_it_is_encoded(job, monkeypatch):
    monkeypatch.setattr("riskcurve._memory.available_bytes", lambda: 10**7)
    monkeypatch.delattr(Columns, "learn")
    X, y = shops(12_000, 990, np.random.default_rng(0))
    with pytest.raises(ValueError, match=r"level: 990 for 'shop'.*column out\.$"):
        job(X, y)
    with pytest.raises(ValueError, match=r"'shop'.*The default learner"):
        job(X, y, rc.Ridge("auto"))
