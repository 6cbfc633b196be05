import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import riskcurve as rc
from riskcurve.curves import wide

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 6)), RNG.normal(size=(40, 2))
X[20:] = X[:20]  # equal rows lower the rank of any features


@pytest.mark.parametrize("features", [rc.GaussianSketch(), rc.RandomFeatures("fourier")], ids=repr)
@pytest.mark.parametrize(
    "learner",
    [rc.MinNorm(), rc.Ridge([0.1, 1]), rc.Ridge("auto"), rc.Ridge("best"), rc.SGD(30), rc.PCR(3)],
    ids=repr,
)
def test_blocks_give_the_curve_of_the_whole(monkeypatch, features, learner):
    job = {"n": [9, 16], "d": [3, 32, 33, 70, 200], "repeats": 2, "rng": 0, "norm": True}
    whole = rc.measure(X, Y, learner, features=features, **job)
    monkeypatch.setattr(wide, "BLOCKED_FROM", 0)
    monkeypatch.setattr(wide, "BLOCK_CELLS", 0)
    blocked = rc.measure(X, Y, learner, features=features, **job)
    assert blocked != whole
    assert_allclose(blocked.to_frame(), whole.to_frame(), rtol=1e-7, atol=1e-12)


def test_memory_does_not_grow_with_d(monkeypatch):
    monkeypatch.setattr(wide, "BLOCKED_FROM", 2**18)
    monkeypatch.setattr(wide, "BLOCK_CELLS", 2**16)
    job = {"n": 20, "features": rc.RandomFeatures("relu"), "repeats": 1}
    rc.measure(X, Y, d=10, **job)
    tracemalloc.start()
    rc.measure(X, Y, d=200_000, **job)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 200_000 * 8 / 10
