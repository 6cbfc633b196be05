import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskcurve as rc
from riskcurve.problems.laws import Gaussian

ISOTROPIC = rc.Isotropic(2.0, 1.0)
THETA, DECAY = rc.PowerLaw(0.5, size=60), rc.PowerLaw(1.0)
DECAYING = rc.Latent(THETA, noise=0.5, eigenvalues=DECAY)
SKETCHED = rc.Latent(THETA, noise=0.5, eigenvalues=DECAY, features=rc.GaussianSketch())
RELU = rc.Latent(THETA, noise=0.5, features=rc.RandomFeatures("relu"))


def test_the_classic_curve():
    curve = rc.theory(ISOTROPIC, n=100, d=range(1, 301))
    assert (curve.peak.d, curve.threshold) == (100, 100)
    assert np.all((curve.low < curve["median"]) & (curve["median"] < curve.high))
    assert float(curve.sel(d=200).bias) == pytest.approx(4 * 0.5)
    assert float(curve.sel(d=200).sampling_bias) == pytest.approx(4 * 0.5**2)


def test_nothing_blows_up_without_noise():
    curve = rc.theory(rc.Isotropic(2.0, 0.0), n=10, d=[9, 10, 11])
    assert curve.test.values == pytest.approx([0, 0, 4 / 11])


def test_each_point_says_whether_it_is_exact():
    curve = rc.theory(DECAYING, n=30, d=[10, 30, 31, 32])
    assert curve.exact.values.tolist() == [True, True, False, False]
    assert np.isinf(curve.test.values).tolist() == [False, True, True, False]
    assert curve.attrs["method"] == "equivalent"
    assert "2 of the 4 points are exact" in curve.summary()


def test_exactness_and_quantiles_need_gaussian_draws():
    rows = rc.theory(rc.Isotropic(rows="uniform"), n=20, d=5)
    noise = rc.theory(rc.Isotropic(noise_law="laplace"), n=20, d=5)
    assert (rows.attrs["method"], noise.attrs["method"]) == ("equivalent", "exact")
    assert "median" not in rows
    assert "median" not in noise


def test_a_sketch_has_a_second_peak_where_the_latent_features_meet_the_rows():
    problem = rc.Latent(np.ones(20), noise=1, features=rc.GaussianSketch())
    curve = rc.theory(problem, n=range(17, 24), d=50)
    assert np.isinf(curve.variance.values).tolist() == [False] * 2 + [True] * 3 + [False] * 2
    assert np.isfinite(curve.bias).all()


@pytest.mark.parametrize(
    ("problem", "learner", "grid"),
    [
        (ISOTROPIC, rc.Ridge, np.logspace(-2, 3, 300)),
        (ISOTROPIC, rc.GradientDescent, range(200)),
        (ISOTROPIC, rc.GradientFlow, np.logspace(-2, 3, 300)),
        (DECAYING, rc.Ridge, np.logspace(-2, 3, 300)),
        (DECAYING, rc.GradientFlow, np.logspace(-1, 3, 200)),
        (SKETCHED, rc.GradientDescent, np.geomspace(1, 1e4, 200).round()),
        (SKETCHED, rc.Ridge, np.logspace(-2, 3, 300)),
        (RELU, rc.Ridge, np.logspace(-3, 3, 400)),
    ],
)
def test_best_is_the_bottom_of_a_fine_sweep(problem, learner, grid):
    sizes = {"n": 30, "d": [10, 30, 60]}
    best, sweep = (rc.theory(problem, learner(x), **sizes) for x in ("best", grid))
    least = sweep.test.min(learner.parameter).values
    assert np.all(best.test.values <= least * (1 + 1e-9))
    assert best.test.values == pytest.approx(least, rel=1e-3)
    assert best.attrs["oracle"]


def test_best_at_the_ends_of_its_range():
    assert float(rc.theory(rc.Isotropic(1, 0), rc.Ridge("best"), n=9, d=20).alpha) == 0
    assert float(rc.theory(rc.Isotropic(0, 1), rc.Ridge("best"), n=9, d=20).excess) < 1e-10
    assert float(rc.theory(rc.Isotropic(0, 1), rc.GradientDescent("best"), n=9, d=20).steps) == 0


def test_tuned_ridge_never_gets_worse_with_gaussian_coefficients():
    problem = rc.Latent(Gaussian(0.2, size=30), noise=0.5)
    curve = rc.theory(problem, rc.Ridge("best"), n=[5, 10, 11, 20], d="all")
    assert curve.alpha.values[0] == pytest.approx(0.25 / 0.04 + 30 - np.arange(1, 31))
    assert np.all(curve.test.diff("n") < 0)
    assert np.all(curve.test.diff("d") < 0)


@given(
    problem=st.sampled_from([ISOTROPIC, DECAYING, SKETCHED, RELU]),
    n=st.integers(1, 80),
    d=st.integers(1, 60),
)
def test_a_growing_penalty_leads_from_the_minimum_norm_to_the_null_model(problem, n, d):
    curve = rc.theory(problem, rc.Ridge([0, 1e-12, 1e-3, 1, 1e3, 1e14]), n=n, d=d)
    null = problem.as_latent().coordinates(0).omitted + problem.noise**2
    assert [curve.test[-1], curve.train[-1]] == pytest.approx([null, null], rel=1e-7)
    assert np.all(curve.variance.diff("alpha")[1:] <= 1e-12)
    assert np.all(curve.train.diff("alpha") >= -1e-9)
    assert float(curve.test[0]) == pytest.approx(float(rc.theory(problem, n=n, d=d).test), 1e-12)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_only_rescale_the_penalty(scale):
    for exponent in (0, 1):
        plain = rc.Latent(THETA, noise=1, eigenvalues=rc.PowerLaw(exponent))
        theta = rc.PowerLaw(0.5, size=60, scale=scale**-0.5)
        scaled = rc.Latent(theta, noise=1, eigenvalues=rc.PowerLaw(exponent, scale=scale))
        first, second = (rc.theory(x, rc.Ridge("best"), n=30) for x in (plain, scaled))
        assert float(second.test) == pytest.approx(float(first.test), rel=1e-9)
        assert float(second.alpha) / scale == pytest.approx(float(first.alpha), rel=1e-3)


def test_a_long_flow_ends_at_the_ridgeless_equivalent():
    flow = rc.theory(DECAYING, rc.GradientFlow([0, 1e9]), n=[20, 40])
    assert flow.test.values[:, 1] == pytest.approx(rc.theory(DECAYING, n=[20, 40]).test.values)
    assert flow.bias.values[:, 0] == pytest.approx(DECAYING.coordinates(0).omitted)


@pytest.mark.parametrize(
    ("problem", "learner"),
    [
        (ISOTROPIC, rc.PCR(3)),
        (ISOTROPIC, rc.Ridge("auto")),
        (ISOTROPIC, rc.SGD(21)),
        (ISOTROPIC, rc.SGD("best")),
        (ISOTROPIC, rc.SGD(5, sampling="replacement")),
        (rc.Isotropic(rows="uniform"), rc.SGD()),
        (SKETCHED, rc.SGD(21)),
        (RELU, rc.GradientFlow(1.0)),
        (rc.Latent(THETA, noise=1, eigenvalues=DECAY, features=rc.RandomSubset()), None),
        (rc.Latent(THETA, noise=1, test_covariance=DECAY, features=rc.GaussianSketch()), None),
        (rc.Latent(THETA, noise=1, features=rc.RandomFeatures("fourier")), None),
        (rc.Latent(THETA, noise=1, eigenvalues=DECAY, features=rc.RandomFeatures("relu")), None),
    ],
)
def test_what_no_formula_covers_is_left_to_simulate(problem, learner):
    with pytest.raises(ValueError, match=r"No formula covers .* Use simulate"):
        rc.theory(problem, learner, n=20, d=10)
    assert np.isfinite(rc.simulate(problem, learner, n=20, d=10, repeats=2, rng=0).test)


@pytest.mark.parametrize("learner", [rc.GradientDescent(5, step_size=1), rc.SGD(step_size=1)])
@pytest.mark.parametrize("source", [rc.theory, rc.simulate])
def test_a_diverging_step_is_refused(source, learner):
    with pytest.raises(ValueError, match="largest stable step"):
        source(ISOTROPIC, learner, n=20, d=10)


@pytest.mark.parametrize("source", [rc.theory, rc.simulate])
@pytest.mark.parametrize(
    ("problem", "arguments", "message"),
    [
        (ISOTROPIC, {}, "d has no largest value"),
        (DECAYING, {"d": 61}, "60 latent features"),
        (DECAYING, {"learner": "ridge"}, "learner must be"),
        (np.eye(3), {}, "use measure"),
        (rc.Latent(DECAY, noise=1, features=rc.GaussianSketch()), {"d": 5}, "finite sum"),
        (rc.Latent(DECAY, noise=1, features=rc.RandomSubset()), {"d": 5}, "give a law a size"),
        (ISOTROPIC, {"n": np.arange(1, 10**5), "d": np.arange(1, 10**5)}, "memory"),
    ],
)
def test_bad_arguments_are_named(source, problem, arguments, message):
    with pytest.raises(ValueError, match=message):
        source(problem, **{"n": 10} | arguments)


@pytest.mark.parametrize("learner", [rc.MinNorm(), rc.Ridge(1), rc.GradientFlow(1), rc.SGD()])
@pytest.mark.parametrize("given", [{"eigenvalues": [0, 1]}, {"covariance": np.diag([0, 1])}])
def test_a_feature_that_never_varies_predicts_nothing(learner, given):
    curve = rc.theory(rc.Latent([1, 1], noise=1, **given), learner, n=5, d=1)
    assert float(curve.test) == pytest.approx(2)


def test_an_endless_law_too_steep_for_the_quadrature_is_refused():
    with pytest.raises(ValueError, match="up to 8"):
        rc.theory(rc.Latent(DECAY, noise=1, eigenvalues=rc.PowerLaw(30)), n=10)
