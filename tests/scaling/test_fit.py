import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import huber

import riskcurve as rc
from riskcurve.scaling.inputs import format_amount, parse_amount
from riskcurve.scaling.laws import AdditiveLaw, RepeatedDataLaw, SingleLaw

# As published by Muennighoff et al. 2023.
PUBLISHED = {
    "floor": np.exp(0.6254804),
    "size_coef": np.exp(6.255414),
    "size_exponent": 0.3526596,
    "data_coef": np.exp(7.3049974),
    "data_exponent": 0.3526596,
    "size_decay": 5.309743,
    "data_decay": 15.387756,
}


def fit(*curve, **arguments):
    return rc.fit_scaling_law(*curve, bootstrap=0, **arguments)


def repeated_loss(size, data, unique_data, parameters=PUBLISHED):
    E, A, alpha, B, beta, size_decay, data_decay = parameters.values()
    G = (alpha * A / (beta * B)) ** (1 / (alpha + beta))
    useful = np.minimum(size, G * (G * unique_data) ** (beta / alpha))
    N = useful + useful * size_decay * (1 - np.exp(-(size / useful - 1) / size_decay))
    D = unique_data * (1 + data_decay * (1 - np.exp(-(data / unique_data - 1) / data_decay)))
    return E + A / N**alpha + B / D**beta


def scipy_objective(size, data, loss):
    """The least objective that SciPy finds from twelve starts."""
    x, z, y = (np.log(np.asarray(values, float)) for values in (size, data, loss))
    x, z = x - x.mean(), z - z.mean()

    def objective(p):
        first, second = np.exp(p[1] - p[2] * x), np.exp(p[3] - p[4] * z)
        total = p[0] + first + second
        residual = np.log(total) - y
        slopes = np.array([np.ones_like(x), first, -x * first, second, -z * second]) / total
        return 1e3 * huber(1e-3, residual).sum(), 1e3 * slopes @ residual.clip(-1e-3, 1e-3)

    bounds = [(0, None), *[(-20, 5), (1e-4, 10)] * 2]
    starts = np.random.default_rng(0).uniform([0, -2, 0, -2, 0], [3, 1, 1, 1, 1], (12, 5))
    return min(minimize(objective, p, jac=True, bounds=bounds).fun for p in starts) / 1e3


def test_chinchilla_has_the_published_optimum(shared_data):
    runs = pd.read_csv(shared_data / "chinchilla/svg_extracted_data.csv")
    columns = {"size": "Model Size", "compute": "Training FLOP", "loss": "loss"}
    law = fit(**{role: runs[name][5:] for role, name in columns.items()})
    assert law.objective <= 1.018275e-3
    assert_allclose([law.size_exponent, law.data_exponent], [0.3473, 0.3672], atol=5e-5)
    assert law.floor == pytest.approx(1.817, abs=5e-4)
    everything = fit(**{role: runs[name] for role, name in columns.items()})
    assert {run.row for run in everything.outliers[:4]} == set(range(4))


def test_overtraining_is_no_worse_than_a_multi_start(public_runs):
    for runs in public_runs("overtraining/runs.csv", "dataset_name", "loss_c4_val").values():
        assert fit(**runs).objective <= scipy_objective(**runs) * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_rough_tables_are_no_worse_than_a_multi_start(make_runs, seed):
    rng = np.random.default_rng(seed)
    runs = make_runs(0.03, seed, 10 ** rng.uniform(7, 10, 14), 10 ** rng.uniform(9, 12, 14))
    runs["loss"][0] *= 1.4
    law = fit(**runs)
    fitted = law.predict(size=runs["size"], data=runs["data"])
    assert law.objective == pytest.approx(huber(1e-3, np.log(fitted / runs["loss"])).sum())
    assert law.objective <= scipy_objective(**runs) * (1 + 1e-9)


@pytest.mark.parametrize("copies", [1, 10])
def test_noiseless_runs_give_the_truth(make_runs, truth, copies):
    law = rc.fit_scaling_law(
        **{k: np.tile(v, copies) for k, v in make_runs().items()}, replicates="all", bootstrap=50
    )
    assert law.parameters == pytest.approx(truth, rel=1e-8)
    for name, interval in law.intervals.items():
        assert_allclose(interval, truth[name], rtol=1e-8)
    assert law.notes == ()


@settings(max_examples=10)
@given(st.tuples(*[st.floats(-9, 9)] * 3), st.permutations(range(25)))
def test_units_and_order_do_not_matter(make_runs, law, powers, order):
    units = dict(zip(("size", "data", "loss"), 10 ** np.array(powers), strict=True))
    other = fit(**{name: units[name] * v[list(order)] for name, v in make_runs(0.01).items()})
    assert other.objective == pytest.approx(law.objective, rel=1e-9)
    assert other.size_exponent == pytest.approx(law.size_exponent, rel=1e-6)
    predicted = other.predict(size=7e10 * units["size"], data=1.4e12 * units["data"])
    assert predicted / units["loss"] == pytest.approx(law.predict(size="70B", data="1.4T"))


def test_intervals_do_not_depend_on_order(make_runs, law):
    backwards = {name: values[::-1] for name, values in make_runs(0.01).items()}
    assert rc.fit_scaling_law(**backwards, bootstrap=200).intervals == law.intervals


@pytest.mark.parametrize(
    "names",
    [
        ["floor"],
        ["size_coef"],
        ["data_exponent"],
        ["size_coef", "size_exponent"],
        ["floor", "size_coef", "size_exponent", "data_coef", "data_exponent"],
    ],
)
def test_pins_hold_and_the_rest_is_found(make_runs, truth, names):
    law = rc.fit_scaling_law(**make_runs(), pin={n: truth[n] for n in names}, bootstrap=40)
    assert law.parameters == pytest.approx(truth, rel=1e-7)
    assert all(law.intervals[name] == (truth[name],) * 2 for name in names)
    assert "(pinned)" in law.summary()


def test_a_tie_is_the_best_common_exponent(make_runs):
    runs = make_runs(0.01)
    tied = fit(**runs, tie_exponents=True)
    assert tied.size_exponent == pytest.approx(tied.data_exponent, rel=1e-14)
    for factor in (0.99, 1.01):
        near = fit(**runs, tie_exponents=True, pin={"data_exponent": factor * tied.size_exponent})
        assert near.size_exponent == near.data_exponent
        assert near.objective > tied.objective


def test_a_large_delta_gives_least_squares():
    x = np.logspace(15, 21, 12)
    loss = 30 * x**-0.05 * np.exp(0.02 * np.random.default_rng(0).standard_normal(12))
    law = fit(compute=x, loss=loss, pin={"floor": 0}, delta=np.inf)
    slope, intercept = np.polyfit(np.log(x), np.log(loss), 1)
    assert_allclose([law.compute_exponent, law.compute_coef], [-slope, np.exp(intercept)], 1e-6)


@pytest.mark.parametrize("axis", ["size", "data", "compute"])
@pytest.mark.parametrize("floor", [0, 0.7])
def test_single_law(axis, floor):
    x = np.logspace(2, 6, 7)
    law = fit(**{axis: x}, loss=floor + 9 / x**0.6)
    expected = {"floor": floor, f"{axis}_coef": 9, f"{axis}_exponent": 0.6}
    assert law.parameters == pytest.approx(expected, rel=1e-7, abs=1e-9)
    with pytest.raises(ValueError, match=f"knows only {axis}"):
        law.allocate(1e9)


@pytest.mark.parametrize(
    ("law", "theta"),
    [
        (SingleLaw(("size",)), [1.0, 6.0, 0.3]),
        (AdditiveLaw(), [1.0, 6.0, 0.3, 7.0, 0.4]),
        (RepeatedDataLaw(), [1.0, 6.0, 0.3, 7.0, 0.4, 1.5, 2.5]),
    ],
)
def test_derivatives_match_differences(law, theta):
    logs = np.random.default_rng(0).uniform([[15], [21], [18]], [[24], [24], [21]], (3, 30))
    logs, theta, steps = logs[: len(law.inputs)], np.array([theta]), 1e-6 * np.eye(len(theta))
    value, slopes = law.linearise(theta, logs)
    differences = np.log(law.loss(theta + steps, logs) / law.loss(theta - steps, logs)) / 2e-6
    assert_allclose(value, np.log(law.loss(theta, logs)))
    assert_allclose(slopes[0], differences, atol=1e-7)


def test_repeated_law_is_recovered():
    size, unique, epochs = np.reshape(
        np.meshgrid(np.logspace(7, 10, 4), np.logspace(8, 11, 4), [1, 6, 40]), (3, -1)
    )
    runs = {"size": size, "data": unique * epochs, "unique_data": unique}
    law = fit(**runs, loss=repeated_loss(**runs))
    assert law.parameters == pytest.approx(PUBLISHED, rel=1e-6)
    best = law.allocate(9.3e21, max_data="25B")
    sizes = np.geomspace(1e9, 3e10, 20001)
    losses = repeated_loss(sizes, 9.3e21 / 6 / sizes, 25e9)
    assert best.size == pytest.approx(sizes[losses.argmin()], rel=2e-4)
    assert best.loss == pytest.approx(losses.min(), rel=1e-7)
    assert best.epochs == pytest.approx(best.data / 25e9)
    assert law.compute_for(best.loss, max_data="25B") == pytest.approx(9.3e21)
    assert law.least_loss("25B") == pytest.approx(repeated_loss(1e20, 25e9, 25e9))


def test_repeated_law_beats_the_plain_and_the_published_on_datablations(shared_data):
    frame = pd.read_csv(shared_data / "datablations/runs.csv")
    runs = {"size": frame["params"], "data": frame["tokens"], "loss": frame["loss"]}
    unique = np.minimum(frame["unique_tokens"], frame["tokens"])
    published = fit(**runs, unique_data=unique, pin=PUBLISHED)
    assert_allclose(
        published.to_frame()["fitted"], repeated_loss(runs["size"], runs["data"], unique)
    )
    ours = fit(**runs, unique_data=unique).objective
    assert ours < min(published.objective, fit(**runs).objective)


def test_sketch_exponents_approach_the_theory():
    problem = rc.Latent(
        rc.PowerLaw(0.1), eigenvalues=rc.PowerLaw(1.5), noise=0, features=rc.GaussianSketch()
    )
    theory, gaps = rc.scaling_exponents(problem), []
    for scale in (1, 100):
        d = scale * np.array([4, 8, 16, 32, 64])
        law = fit(rc.theory(problem, n=1000 * d, d=d))
        gaps.append(abs(law.size_exponent - theory.sketch_bias))
    assert gaps[1] < min(0.01, gaps[0] / 3)
    sizes = [1000, 3000, 10_000, 30_000, 100_000]
    both = fit(rc.theory(problem, rc.Ridge("best"), n=sizes, d=sizes))
    assert both.size_exponent == pytest.approx(theory.sketch_bias, abs=0.03)
    assert both.data_exponent == pytest.approx(theory.ridgeless_bias, abs=0.03)


@pytest.mark.parametrize(
    ("learner", "sizes", "message"),
    [
        (rc.MinNorm(), {"n": 50, "d": range(5, 150, 4)}, "has a peak"),
        (rc.MinNorm(), {"n": range(5, 150, 4), "d": [50, 51]}, "has a peak"),
        (rc.MinNorm(), {"n": 50, "d": range(5, 51, 5)}, "has a peak"),
        (rc.Ridge([1, 2]), {"n": [50, 60], "d": 5}, "fix the learner's parameter"),
    ],
)
def test_unsuitable_curves_are_refused(learner, sizes, message):
    with pytest.raises(ValueError, match=message):
        fit(rc.theory(rc.Isotropic(1, 1), learner, **sizes))


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *(
            (column, value)
            for column in ("size", "data", "loss")
            for value in (-1.0, np.inf, "7 Q")
        ),
        *((column, value) for column in ("size", "data") for value in (np.nan, None)),
        ("size", 0),
        ("loss", 0),
    ],
)
def test_a_bad_value_is_named(make_runs, column, value):
    runs = {name: values.tolist() for name, values in make_runs().items()}
    runs[column][7] = value
    with pytest.raises(ValueError, match=f"{column} is .* at row 7"):
        fit(**runs)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": [1, 2]}, r"size has shape \(2,\)"),
        ({"loss": None}, "loss is needed"),
        ({"compute": np.ones(25)}, "Cannot fit to size, data, compute"),
        ({"size": np.ones(25), "data": np.arange(25) % 5 + 1}, "at least 6 runs .* not 5"),
        ({"size": [], "data": [], "loss": []}, "0 runs"),
        ({"pin": {"alpha": 1}}, "choose from floor"),
        ({"pin": {"size_exponent": -1}}, "pinned size_exponent is -1"),
        ({"pin": {"size_exponent": 1, "data_exponent": 2}, "tie_exponents": True}, "different"),
        ({"size": None, "tie_exponents": True}, "nothing to tie"),
        ({"bootstrap": 5}, "must be 0, or"),
        ({"bootstrap": 10**6}, "must be 0, or"),
        ({"delta": 0}, "delta is 0"),
        ({"cost": -6}, "cost is -6"),
    ],
)
def test_bad_arguments(make_runs, change, message):
    with pytest.raises(ValueError, match=message):
        rc.fit_scaling_law(**make_runs() | change)


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.integers(6, 12), st.sampled_from([0, 1e-3, 1]))
def test_runs_that_follow_no_law_still_get_answers(seed, count, spread):
    rng = np.random.default_rng(seed)
    size, data = 10 ** rng.uniform(3, 12, (2, count))
    loss = np.exp(spread * rng.standard_normal(count))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        law = rc.fit_scaling_law(size=size, data=data, loss=loss, bootstrap=40)
    constant = huber(1e-3, np.log(loss / np.median(loss))).sum()
    assert law.objective <= constant * (1 + 1e-6) + 1e-12
    assert all(low <= high for low, high in law.intervals.values())
    assert law.allocate(1e20).fragile
    assert law.notes


@pytest.mark.parametrize(
    ("text", "value"), [("70B", 7e10), ("1.4T", 1.4e12), ("4.1 m", 4.1e6), ("2G", 2e9), ("8k", 8e3)]
)
def test_amounts(text, value):
    assert parse_amount(text) == value == parse_amount(format_amount(value))


def test_a_term_that_does_not_help_vanishes(make_runs):
    runs = make_runs()
    runs["loss"] = 2100 / runs["data"] ** 0.37 * runs["size"] ** 0.01
    with pytest.warns(UserWarning, match="cannot identify size_coef"):
        law = fit(**runs)
    assert law.objective <= fit(data=runs["data"], loss=runs["loss"]).objective * (1 + 1e-9)
