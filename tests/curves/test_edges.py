"""Landmarks at their extremes: a very tall peak, and a best value at the end of its range."""

import numpy as np
import pytest

import riskcurve as rc

NOISELESS, NO_SIGNAL, USUAL = rc.Isotropic(1, 0), rc.Isotropic(0, 1), rc.Isotropic(2, 1)


@pytest.mark.parametrize("repeats", [1, 2, 5, 20])
def test_a_peak_of_many_orders_of_magnitude_is_found(repeats):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, size=(100, 1))
    curve = rc.measure(
        x, np.sin(4 * x[:, 0]) + 0.2 * rng.normal(size=100), n=20, d=[*range(1, 41), 100, 1000],
        features=rc.RandomFeatures("fourier", bandwidth=0.1), repeats=repeats, rng=0,
    )  # fmt: skip
    assert 17 <= curve.peak.d <= 40
    assert curve.peak.test > 1e6


@pytest.mark.parametrize(
    ("problem", "learner", "edge"),
    [
        (NOISELESS, rc.Ridge("best"), -1),
        (NOISELESS, rc.GradientFlow("best"), 1),
        (NOISELESS, rc.GradientDescent("best"), 1),
        (NO_SIGNAL, rc.Ridge("best"), 1),
        (NO_SIGNAL, rc.GradientFlow("best"), -1),
        (USUAL, rc.Ridge("best"), 0),
        (USUAL, rc.GradientDescent("best"), 0),
    ],
)
def test_a_best_value_at_an_edge_says_so(problem, learner, edge):
    sizes = {"n": 10, "d": 25}
    drawn = rc.simulate(problem, learner, **sizes, repeats=10, rng=0)
    for curve in (rc.theory(problem, learner, **sizes), drawn):
        assert curve.at_edge == edge
        said = [side for side in ("lower", "upper") if f"{side} edge" in curve.summary()]
        assert said == {-1: ["lower"], 0: [], 1: ["upper"]}[edge]


def test_a_measured_oracle_counts_its_edges():
    X = np.random.default_rng(0).normal(size=(200, 4))
    curve = rc.measure(X, X.sum(axis=1), rc.Ridge("best"), n=12, d=[2, 4], repeats=20, rng=0)
    assert curve.at_edge.values.tolist() == [0, -1]
    assert "at 1 of 2 sizes" in curve.summary()
    assert "edge" not in curve.sel(d=2).summary()
    assert curve.sel(d=4).summary().endswith("the smallest value tried does as well as any.")
