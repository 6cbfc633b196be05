"""Gradient methods on a sketch, against routes that share nothing with the contour integrals."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import riskcurve as rc
from riskcurve.formulas import gradient
from riskcurve.formulas.risks import Points
from riskcurve.formulas.sketched_spectrum import sketched_spectrum
from riskcurve.formulas.spectrum import latent_spectrum


def power_law(size, a=1.5, exponent=0.25, noise=0.5):
    theta = rc.PowerLaw(exponent, size=size)
    return rc.Latent(theta, noise=noise, eigenvalues=rc.PowerLaw(a), features=rc.GaussianSketch())


def slope(x, y):
    return -np.polyfit(np.log(x), np.log(y), 1)[0]


@pytest.mark.parametrize("step", [None, 0.02, 0.6])
def test_descent_by_the_contour_is_the_integral_over_the_density(step):
    """With the longest step the top modes overshoot. From 8 steps on, the contour is another."""
    steps, problem = np.array([0, 1, 2, 7, 8, 9, 40, 10**6]), rc.Isotropic(2.0, 1.0)
    learner = rc.GradientDescent(steps, step_size=step)
    at = Points(np.full(len(steps), 4000.0), np.full(len(steps), 1200.0), steps.astype(float))
    found = gradient.descent(problem.as_latent(), learner, at)
    expected = rc.theory(problem, learner, n=4000, d=1200)
    for name in ("bias", "variance", "train"):
        assert_allclose(found[name], expected[name], atol=1e-7)


@settings(max_examples=25)
@given(
    a=st.floats(0, 3),
    m=st.integers(5, 300),
    n=st.integers(1, 400),
    d=st.integers(1, 400),
    log_time=st.floats(-1, 5),
)
def test_short_steps_are_a_flow_that_runs_from_the_null_model(a, m, n, d, log_time):
    problem, time, step = power_law(m, a), 10**log_time, 1e-9
    flow = rc.theory(problem, rc.GradientFlow([0, time, 2 * time]), n=n, d=d)
    descent = rc.theory(problem, rc.GradientDescent(round(time / step), step_size=step), n=n, d=d)
    null = problem.coordinates(0).omitted + problem.noise**2
    assert_allclose([flow.test[0], flow.train[0]], null, rtol=1e-8)
    assert_allclose(descent.test, flow.test[1], rtol=1e-6)
    assert np.all(flow.train.diff("time") < 1e-8 * null)
    assert np.all(flow.variance.diff("time") > -1e-8 * null)


def test_a_long_flow_is_ridgeless_and_a_wide_sketch_is_no_sketch():
    problem, sizes = power_law(200), {"n": 60, "d": [20, 150]}
    long = rc.theory(problem, rc.GradientFlow(1e10), **sizes)
    assert_allclose(long.test, rc.theory(problem, **sizes).test, rtol=1e-6)
    plain = replace(problem, features=rc.FirstFeatures())
    for learner in (rc.GradientFlow(30), rc.SGD(step_size=0.2, schedule="cosine", average=0.3)):
        wide, whole = rc.theory(problem, learner, n=500, d=10**9), rc.theory(plain, learner, n=500)
        assert_allclose([wide.bias, wide.variance], [whole.bias, whole.variance], rtol=1e-6)


@pytest.mark.parametrize("d", [1, 30, 100, 400])
def test_the_sketched_spectrum_gives_the_flow_on_endless_rows(d):
    problem, time = power_law(100), 3000.0
    spectrum, unit = sketched_spectrum(
        problem, latent_spectrum(problem), np.array([float(d)]), np.array([time])
    )
    x, counts = spectrum.eigenvalues * unit, spectrum.counts[0]
    flow = rc.theory(problem, rc.GradientFlow(time), n=10**12, d=d)
    assert_allclose(spectrum.power[0] @ np.exp(-2 * time * x), flow.bias, rtol=1e-5, atol=1e-8)
    # The first two moments of a sample covariance, in the limit.
    e = problem.coordinates(100).variances
    assert_allclose([counts @ x, counts @ x**2], [e.sum(), e @ e + e.sum() ** 2 / d], rtol=1e-6)


def test_sgd_is_the_mean_over_sketches_of_the_exact_recursion():
    m, d, rng = 120, 40, np.random.default_rng(0)
    problem, learner = power_law(m), rc.SGD(step_size=0.1, schedule="geometric")
    latent, errors = problem.coordinates(m), []
    signal = np.sqrt(latent.variances) * latent.theta
    for _ in range(40):
        root = rng.normal(size=(d, m)) * np.sqrt(latent.variances / d)
        _, singular, modes = np.linalg.svd(root, full_matrices=False)
        seen = modes @ signal
        noise = np.sqrt(problem.noise**2 + signal @ signal - seen @ seen)
        given_sketch = rc.Latent(seen / singular, noise=noise, eigenvalues=singular**2)
        errors.append(float(rc.theory(given_sketch, learner, n=150).test))
    found = rc.theory(problem, learner, n=150, d=d)
    stderr = np.std(errors, ddof=1) / np.sqrt(len(errors))
    assert abs(found.test - np.mean(errors)) < 3 * stderr + found.excess / d
    assert found.attrs["method"] == "equivalent"


def test_sgd_has_the_exponents_of_lin_et_al():
    problem = power_law(None, exponent=0, noise=0.1)
    rates, sgd = rc.scaling_exponents(problem), rc.SGD(step_size=0.05, schedule="geometric")
    n, d = 2.0 ** np.array([11, 13]), [32, 64]
    by_rows = rc.theory(problem, sgd, n=n, d=10**6).excess
    assert slope(n / np.log2(n), by_rows) == pytest.approx(rates.sgd_rows, rel=0.1)
    # Large batches stand in for the many steps that make the rows no limit.
    by_size = rc.theory(problem, rc.SGD(batch_size=1000, step_size=0.4), n=5 * 10**6, d=d).excess
    assert slope(d, by_size) == pytest.approx(rates.sgd_features, rel=0.1)


@pytest.mark.parametrize("learner", [rc.GradientDescent(9, step_size=1.5), rc.SGD(step_size=0.4)])
def test_a_step_that_some_sketches_cannot_take_is_refused(learner):
    with pytest.raises(ValueError, match=r"d = 10, .* largest stable step"):
        rc.theory(power_law(50), learner, n=40, d=[10, 30])
