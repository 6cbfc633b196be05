"""Inference, caps, laws from constants, and comparisons."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import riskcurve as rc

HOFFMANN = {
    "floor": 1.69,
    "size_coef": 406.4,
    "size_exponent": 0.34,
    "data_coef": 410.7,
    "data_exponent": 0.28,
}
PUBLISHED = rc.ScalingLaw.from_parameters(**HOFFMANN)


@pytest.mark.parametrize("inference", [0, 1e9, 2e12, 1e15])
@pytest.mark.parametrize("loss", [1.9, 2.5])
def test_inference_matches_the_least_cost_along_the_contour(loss, inference):
    def data_for(size):
        return (410.7 / (loss - 1.69 - 406.4 / size**0.34)) ** (1 / 0.28)

    def log_cost(log_size):
        return log_size + np.log(6 * data_for(np.exp(log_size)) + 2 * inference)

    smallest = np.log(406.4 / (loss - 1.69)) / 0.34
    direct = minimize_scalar(log_cost, bounds=(smallest, smallest + 9), options={"xatol": 1e-9})
    compute = PUBLISHED.compute_for(loss, inference_data=inference)
    best = PUBLISHED.allocate(compute, inference_data=inference)
    assert compute == pytest.approx(np.exp(direct.fun), rel=1e-9)
    assert best.size == pytest.approx(np.exp(direct.x), rel=1e-5)
    assert best.data == pytest.approx(data_for(best.size), rel=1e-8)
    assert best.inference_compute == pytest.approx(2 * best.size * inference)


def amounts(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


@settings(max_examples=40)
@given(
    amounts(19, 26),
    st.none() | amounts(9, 14),
    st.none() | amounts(8, 12),
    st.none() | amounts(8, 15),
    st.sampled_from([{}, {"size_decay": 5.3, "data_decay": 15.4}]),
)
def test_no_allowed_split_beats_the_best(compute, max_data, max_size, inference, decays):
    law = rc.ScalingLaw.from_parameters(**HOFFMANN, **decays)
    best = law.allocate(compute, max_data=max_data, max_size=max_size, inference_data=inference)
    data = np.geomspace(1e4, 1e19 if decays else max_data or 1e19, 4000)
    size = np.minimum(compute / (6 * data + 2 * (inference or 0)), max_size or np.inf)
    unique = {"unique_data": max_data} if decays else {}
    assert best.loss <= law.predict(size=size, data=data, **unique).min() * (1 + 1e-12)
    assert best.loss == pytest.approx(law.predict(size=best.size, data=best.data, **unique))
    assert best.training_compute + best.inference_compute <= compute * (1 + 1e-9)
    assert best.size <= (max_size or np.inf) * (1 + 1e-9)
    assert best.data / best.epochs <= (max_data or np.inf) * (1 + 1e-9)


def test_intervals_respect_the_caps(law):
    free = law.allocate(1e25)
    low, high = law.allocate(1e25, max_size=1.1 * free.size).intervals["size"]
    assert low < 0.9 * free.size
    assert high == pytest.approx(1.1 * free.size)
    assert law.allocate(1e25, max_size="1B").intervals["size"] == pytest.approx((1e9, 1e9))
    with pytest.raises(ValueError, match=r"stays above .* with that size"):
        law.compute_for(1.9, max_size="100M")


def test_a_law_from_constants_answers_and_is_saved(tmp_path):
    expected = 1.69 + 406.4 / 7e10**0.34 + 410.7 / 1.4e12**0.28
    PUBLISHED.save(tmp_path / "law.npz")
    copy = rc.ScalingLaw.load(tmp_path / "law.npz")
    assert copy.predict(size="70B", data="1.4T") == pytest.approx(expected)
    assert copy.parameters == HOFFMANN
    assert copy.to_json() == PUBLISHED.to_json()
    assert "no runs" in copy.summary()
    assert not copy.allocate(1e23).fragile


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rc.ScalingLaw.from_parameters(E=1.69, A=406.4), "needs exactly floor"),
        (lambda: rc.ScalingLaw.from_parameters(**HOFFMANN | {"floor": -1}), "floor is -1"),
        (lambda: PUBLISHED.predict_interval(size=1, data=1), "given by its constants"),
        (lambda: PUBLISHED.backtest(), "no runs to back-test"),
        (lambda: PUBLISHED.compare(PUBLISHED), "give the compute"),
        (lambda: PUBLISHED.compare(HOFFMANN), "with a dict"),
        (lambda: PUBLISHED.allocate(1e21, inference_data=-1), "inference_data is -1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_data_worth_three_times_as_much_has_a_multiplier_of_three(make_runs, law):
    runs = make_runs(0.01)
    better = rc.fit_scaling_law(**runs | {"data": runs["data"] / 3}, bootstrap=200)
    found, reverse = better.compare(law, 1e20), law.compare(better, 1e20)
    assert found.multiplier == pytest.approx(3, rel=1e-5)
    assert found.difference == pytest.approx(law.allocate(3e20).loss - law.allocate(1e20).loss)
    assert reverse.difference == pytest.approx(-found.difference)
    assert 1.5 < found.intervals["multiplier"][0] < 2.99 < 3.01 < found.intervals["multiplier"][1]
    assert (
        found.intervals["difference"][0] < found.difference < found.intervals["difference"][1] < 0
    )
    assert better.compare(law).compute == pytest.approx(6e22 / 3)


def test_comparisons_of_one_recipe_with_itself_hold_no_difference(make_runs):
    laws = [rc.fit_scaling_law(**make_runs(0.01, seed), bootstrap=60) for seed in range(16)]
    found = [
        first.compare(second, 1e20).intervals
        for first, second in zip(laws[::2], laws[1::2], strict=True)
    ]
    assert sum(low < 0 < high for low, high in (each["difference"] for each in found)) >= 7
    assert sum(low < 1 < high for low, high in (each["multiplier"] for each in found)) >= 7


def test_laws_in_compute_alone_compare_and_may_never_catch_up():
    def in_compute(floor, coef):
        return rc.ScalingLaw.from_parameters(floor=floor, compute_coef=coef, compute_exponent=0.5)

    assert in_compute(1, 10).compare(in_compute(1, 20), 100).multiplier == pytest.approx(4)
    assert in_compute(1, 10).compare(in_compute(3, 10), 100).multiplier == np.inf
    assert in_compute(1, 10).compute_for(2) == pytest.approx(100)


def test_a_comparison_with_an_unidentified_law_is_fragile(law, make_runs):
    size = np.logspace(8, 10, 10)
    with pytest.warns(UserWarning, match="in step with size"):
        open_law = rc.fit_scaling_law(**make_runs(0.003, 0, size, 20 * size), bootstrap=0)
    assert open_law.compare(law, 1e24).fragile
    assert law.compare(open_law, 1e24).fragile
    assert not law.compare(PUBLISHED, 1e24).fragile
