"""Each fast path against a slow and plain one."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import riskcurve as rc
from riskcurve.formulas import spectral
from riskcurve.formulas.densities import laguerre, marchenko_pastur
from riskcurve.formulas.exponents import scaling_exponents
from riskcurve.formulas.quantiles import excess_quantiles
from riskcurve.formulas.risks import Points


@pytest.mark.parametrize(
    ("n", "d"),
    [
        (1, 1),
        (1, 7),
        (2, 2),
        (9, 6),
        (40, 43),
        (50, 89),
        (50, 90),
        (300, 302),
        (300, 3000),
        (10**6, 5),
    ],
)
def test_laguerre_rule_has_the_wishart_moments(n, d):
    x, weights = laguerre(n, d)
    p, q = min(n, d), abs(n - d)
    moments = [weights @ x**power for power in range(3)]
    assert moments == pytest.approx([p, n * d, n * d * (n + d + 1)], rel=1e-8)
    if q > 1:
        assert weights @ (1 / x) == pytest.approx(p / (q - 1), rel=1e-8)


@pytest.mark.parametrize(("n", "d"), [(400, 400), (400, 401), (5000, 400)])
def test_marchenko_pastur_rule_has_its_moments(n, d):
    x, weights = marchenko_pastur(n, d)
    moments = [weights @ x**power for power in range(3)]
    assert moments == pytest.approx([min(n, d), n * d, n * d * (n + d)], rel=1e-10)


@given(
    n=st.sampled_from([1, 2, 3, 10, 100, 2000]),
    q=st.sampled_from([1, 2, 3, 10, 100, 5000]),
    noise=st.sampled_from([1e-6, 1e-3, 0.05, 1.0, 1e3]),
    level=st.sampled_from([0.05, 0.5, 0.95]),
)
def test_quantiles_invert_the_convolution(n, q, noise, level):
    x = excess_quantiles(*np.array([[n], [n + q], [1.0], [noise]]), level).item()

    def below(u):
        rest = max(x - special.betaincinv(q / 2, n / 2, u), 0)
        return special.betainc(n / 2, (q + 1) / 2, rest / (rest + noise))

    top = special.betainc(q / 2, n / 2, min(x, 1))
    marks = top * (1 - np.logspace(-1, -9, 9))
    found = integrate.quad(below, 0, top, points=marks, limit=200, epsabs=1e-8, full_output=1)[0]
    assert found == pytest.approx(level, abs=1e-6)


def test_quantiles_of_one_term():
    tall = rc.theory(rc.Isotropic(2.0, 3.0), n=30, d=10)
    assert float(tall.high) == pytest.approx(9 + 9 * 10 / 21 * stats.f.ppf(0.95, 10, 21))
    noiseless = rc.theory(rc.Isotropic(2.0, 0.0), n=30, d=[30, 50])
    assert noiseless.low.values == pytest.approx([0, 4 * stats.beta.ppf(0.05, 10, 15)])


def plain_ridge(e, theta, test, n, d, alpha, noise):
    """Bias and variance on the first d features, with a root-finder on the whole spectrum."""
    omitted, test_omitted = e[d:] @ theta[d:] ** 2, test[d:] @ theta[d:] ** 2
    e, theta, test = e[:d], theta[:d], test[:d]
    root = optimize.brentq(
        lambda x: n - np.sum(e / (e + np.exp(x))) - alpha / np.exp(x), -80, 80, xtol=1e-14
    )
    missed = np.exp(root) / (e + np.exp(root))
    load = np.sum(test * e / (e + np.exp(root)) ** 2) / (n - np.sum((1 - missed) ** 2))
    residual = omitted + e @ (missed * theta) ** 2
    return test_omitted + test @ (missed * theta) ** 2 + residual * load, noise**2 * load


@given(
    seed=st.integers(0, 99),
    spread=st.floats(0.01, 8),
    n=st.integers(1, 900),
    log_alpha=st.floats(-6, 8),
)
def test_condensed_spectra_give_the_plain_sums(seed, spread, n, log_alpha):
    rng = np.random.default_rng(seed)
    e, test = np.exp(spread * rng.uniform(-1, 1, (2, 800)))
    e[rng.integers(800, size=5)] = 0
    theta, sizes, alpha = rng.normal(size=800), [3, 400, 800], 10**log_alpha
    problem = rc.Latent(theta, noise=0.7, eigenvalues=e, test_covariance=test)
    curve = rc.theory(problem, rc.Ridge(alpha), n=n, d=sizes)
    expected = np.array([plain_ridge(e, theta, test, n, d, alpha, 0.7) for d in sizes])
    assert np.c_[curve.bias, curve.variance] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("extra", [0, 300])
def test_a_tiny_slack_keeps_its_digits(extra):
    e = np.r_[np.linspace(1, 2, 300), np.linspace(1, 2, extra) * 1e-20]
    problem, at = rc.Latent(np.ones(len(e)), noise=1, eigenvalues=e), [[300], [len(e)], [1e-20]]
    (found,) = spectral.ridge(problem, rc.Ridge(1e-20), Points(*np.array(at)))
    with mpmath.workdps(40):
        exact = list(map(mpmath.mpf, e))
        kappa = mpmath.findroot(
            lambda k: 300 - sum(x / (x + k) for x in exact) - 1e-20 / k,
            (1e-13, 1e-8),
            solver="anderson",
            verify=False,
            maxsteps=200,
        )
        df2 = sum((x / (x + kappa)) ** 2 for x in exact)
        expected = float(df2 / (300 - df2))
    assert float(found["variance"]) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("learner", "features"),
    [
        (rc.Ridge([0, 2.0]), rc.FirstFeatures()),
        (rc.GradientFlow([0, 3.0]), rc.FirstFeatures()),
        (rc.SGD(step_size=0.02), rc.FirstFeatures()),
        (rc.Ridge([0, 2.0]), rc.GaussianSketch()),
    ],
)
def test_rotating_the_latent_features_changes_nothing(learner, features):
    rng = np.random.default_rng(0)
    e, theta = rng.uniform(0.1, 2, 30), rng.normal(size=30)
    turn = stats.ortho_group.rvs(30, random_state=0)
    plain = rc.Latent(theta, noise=1, eigenvalues=e, features=features)
    turned = rc.Latent(turn @ theta, noise=1, covariance=turn * e @ turn.T, features=features)
    first, second = (rc.theory(x, learner, n=[10, 50]).to_frame() for x in (plain, turned))
    np.testing.assert_allclose(first.astype(float), second.astype(float), rtol=1e-7, atol=1e-8)


def test_omitted_signal_is_the_hurwitz_value():
    sizes = np.array([1, 10, 5000])
    curve = rc.theory(rc.Latent(rc.PowerLaw(0.6), noise=0), n=6000, d=sizes)
    assert curve.sampling_bias.values == pytest.approx(special.zeta(1.2, sizes + 1), rel=1e-11)


def test_exponents_are_the_slopes_of_the_curves():
    laws = {"theta": rc.PowerLaw(0.25), "eigenvalues": rc.PowerLaw(2), "noise": 0.5}
    problem, sketch = rc.Latent(**laws), rc.Latent(**laws, features=rc.GaussianSketch())
    rates, sizes = scaling_exponents(problem), [10**8, 10**9]

    def rate(values):
        return pytest.approx(-np.log10(values[1] / values[0]).item(), abs=0.01)

    ridgeless = rc.theory(problem, n=sizes)
    assert rates.ridgeless_bias == rate(ridgeless.bias)
    assert ridgeless.variance.values == pytest.approx(rates.ridgeless_variance, rel=1e-6)
    assert rates.tuned_ridge == rate(rc.theory(problem, rc.Ridge("best"), n=sizes).excess)
    assert rates.sketch_bias == rate(rc.theory(sketch, n=10**9, d=[10**4, 10**5]).bias)
    flow = rc.theory(problem, rc.GradientFlow([1e5, 1e6]), n=10**7)
    assert (rates.flow_bias, -rates.flow_variance) == (rate(flow.bias), rate(flow.variance))
    stopped = rc.theory(problem, rc.GradientFlow("best"), n=[10**6, 10**7])
    assert (rates.tuned_flow, -rates.best_time) == (rate(stopped.excess), rate(stopped.time))


def test_exponents_are_withheld_outside_their_conditions():
    border = scaling_exponents(rc.Latent(rc.PowerLaw(0.5), noise=0, eigenvalues=rc.PowerLaw(2)))
    assert border.sketch_bias is border.flow_bias is border.tuned_ridge is border.sgd_rows is None
    rough = scaling_exponents(rc.Latent(rc.PowerLaw(0), noise=1, eigenvalues=rc.PowerLaw(3)))
    assert (rough.sgd_features, rough.sgd_rows) == (2, 2 / 3)
    with pytest.raises(ValueError, match="PowerLaw"):
        scaling_exponents(rc.Isotropic())
