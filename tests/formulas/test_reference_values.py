"""Values worked out apart from this code, each good to 1e-6."""

import numpy as np
import pytest

import riskcurve as rc
from riskcurve.formulas import gradient
from riskcurve.formulas.densities import laguerre_density
from riskcurve.formulas.kappa import solve_kappa
from riskcurve.formulas.risks import Points
from riskcurve.formulas.spectrum import spectrum_of
from riskcurve.problems.laws import Gaussian

ISOTROPIC = rc.Isotropic(signal=2.0, noise=1.0)
SPLIT = ("bias", "variance", "train")


def power_law(size=200, **options):
    """Eigenvalues j^-1.5 and signal powers j^-2."""
    return rc.Latent(
        rc.PowerLaw(0.25, size=size), noise=0.5, eigenvalues=rc.PowerLaw(1.5), **options
    )


def check(curve, names, expected, method):
    assert [float(curve[name]) for name in names] == pytest.approx(expected, rel=1e-6)
    assert curve.attrs["method"] == method


def kappa(problem, features, size, penalty, other=np.inf):
    spectrum = spectrum_of(problem.as_latent(), np.array([float(features)]))
    return solve_kappa(spectrum, np.array([float(size)]), np.array([penalty]), other)[0].item()


def test_isotropic_minimum_norm():
    curve = rc.theory(ISOTROPIC, n=100, d=[50, 99, 100, 101, 200])
    assert curve.excess.values == pytest.approx([1.02040816, *[np.inf] * 3, 3.01010101], rel=1e-6)
    assert curve.test.values[[0, -1]] == pytest.approx([2.020408, 4.010101], rel=1e-6)
    assert float(curve.sel(d=100)["median"]) - 1 == pytest.approx(218.21544, rel=1e-6)
    assert curve.attrs["method"] == "exact"


@pytest.mark.parametrize(
    ("theta", "d", "names", "expected"),
    [
        (rc.PowerLaw(1, size=100), 10, ("test", "train"), (0.450807951, 0.251412127)),
        (1 / np.arange(1, 101), 80, ("test",), (1.32767364,)),
        (Gaussian(0.1, size=100), 10, ("test",), (1.54655172,)),
        (Gaussian(0.1, size=100), 80, ("test",), (1.31153846,)),
    ],
)
def test_first_features(theta, d, names, expected):
    check(rc.theory(rc.Latent(theta, noise=0.5), n=40, d=d), names, expected, "exact")


@pytest.mark.parametrize(("d", "test"), [(20, 2.15526316), (80, 1.89563233), (200, 1.23439399)])
def test_isotropic_sketch(d, test):
    problem = rc.Latent(np.full(100, 0.1), noise=0.5, features=rc.GaussianSketch())
    check(rc.theory(problem, n=40, d=d), ["test"], [test], "exact")


@pytest.mark.parametrize(("p", "q", "density"), [(3, 2, 0.360894089), (4, 0, 0.394202664)])
def test_laguerre_density(p, q, density):
    assert laguerre_density(np.array([2.0]), p, q) == pytest.approx([density], rel=1e-6)


@pytest.mark.parametrize(
    ("n", "d", "learner", "expected"),
    [
        (20, 20, rc.Ridge(5), (1.00494012, 0.583702836, 0.397160738)),
        (10, 25, rc.Ridge(1), (2.41069543, 0.56803621, 0.015773223)),
        (20, 20, rc.GradientDescent(50, step_size=0.1), (0.744566005, 1.01361893, 0.220214089)),
    ],
)
def test_isotropic_filters(n, d, learner, expected):
    check(rc.theory(ISOTROPIC, learner, n=n, d=d), SPLIT, expected, "exact")


def test_best_isotropic_penalty():
    curve = rc.theory(ISOTROPIC, rc.Ridge("best"), n=10, d=20)
    check(curve, ("alpha", "excess"), (5, 2.57780184), "exact")


@pytest.mark.parametrize(
    ("alpha", "expected", "root"),
    [
        (0, (0.0210864757, 0.313418173, 0), 0.00223909074),
        (0.1, (0.0267543385, 0.139408868, 0.032554018), 0.00446930048),
    ],
)
def test_ridge_equivalent(alpha, expected, root):
    check(rc.theory(power_law(), rc.Ridge(alpha), n=80), SPLIT, expected, "equivalent")
    assert kappa(power_law(), 200, 80, alpha / 80) == pytest.approx(root, rel=1e-6)


@pytest.mark.parametrize(
    ("d", "expected", "root"),
    [
        (2000, (2.02454353, 0.72157113, 0.0267031866), 1.18442888),
        (500, (0.138089935, 0.569044968, 0.562784839), 0.174165739),
    ],
)
def test_marchenko_pastur_ridge(d, expected, root):
    check(rc.theory(ISOTROPIC, rc.Ridge(100), n=1000, d=d), SPLIT, expected, "equivalent")
    assert kappa(ISOTROPIC, d, 1000, 0.1) == pytest.approx(root, rel=1e-6)


@pytest.mark.parametrize(
    ("d", "alpha", "expected", "root"),
    [
        (40, 0, (0.172411135, 0.25, 0.168102784), 0.00893885627),
        (160, 0, (0.0545069318, 0.563418173, 0), 0.00223909074),
        (80, 0.1, (0.0740385217, 0.164342139, 0.0883468358), 0.00690999083),
    ],
)
def test_sketch_equivalent(d, alpha, expected, root):
    problem = power_law(features=rc.GaussianSketch())
    check(rc.theory(problem, rc.Ridge(alpha), n=80, d=d), SPLIT, expected, "equivalent")
    assert kappa(problem, 200, min(80, d), alpha / 80, max(80, d)) == pytest.approx(root, rel=1e-6)


@pytest.mark.parametrize(
    ("d", "alpha", "expected"),
    [
        (40, 0, (1.39662335, 0.502784405)),
        (100, 0.1, (0.877821367, 0.207960807)),
        (200, 0, (1.00404108, 0)),
    ],
)
def test_relu_features(d, alpha, expected):
    problem = rc.Latent(np.full(60, 60**-0.5), noise=0.5, features=rc.RandomFeatures("relu"))
    check(
        rc.theory(problem, rc.Ridge(alpha), n=100, d=d), ("test", "train"), expected, "equivalent"
    )


@pytest.mark.parametrize(
    ("d", "time", "expected"),
    [
        (2000, 2, (2.09772373, 0.533198658, 0.0896424015)),
        (1000, 10, (0.503042036, 1.61918218, 0.138256955)),
    ],
)
def test_isotropic_flow_by_the_density_and_by_the_contour(d, time, expected):
    check(rc.theory(ISOTROPIC, rc.GradientFlow(time), n=1000, d=d), SPLIT, expected, "equivalent")
    at = Points(*np.array([[1000.0], [d], [time]]))
    found = gradient.flow(ISOTROPIC.as_latent(), rc.GradientFlow(time), at)[0]
    assert [found[name] for name in SPLIT] == pytest.approx(expected, rel=1e-6)


def test_flow_equivalent():
    curve = rc.theory(power_law(), rc.GradientFlow(1000), n=80)
    check(curve, SPLIT, (0.0226241749, 0.2086376, 0.0120781297), "equivalent")


def test_infinitely_many_features():
    check(rc.theory(power_law(None), n=100), SPLIT, (0.02895138, 0.123135213, 0), "equivalent")
    assert kappa(power_law(None), np.inf, 100, 0.0) == pytest.approx(0.00373287544, rel=1e-6)
    curve = rc.theory(power_law(None, features=rc.GaussianSketch()), rc.Ridge(0.1), n=100, d=50)
    check(curve, SPLIT, (0.163069369, 0.151498922, 0.181960888), "equivalent")


def test_degrees_of_freedom_of_an_endless_inverse_square_law():
    problem = rc.Latent(rc.PowerLaw(0), noise=1, eigenvalues=rc.PowerLaw(2))
    spectrum = spectrum_of(problem, np.array([np.inf]))
    df1 = spectrum.counts @ (spectrum.eigenvalues / (spectrum.eigenvalues + 1e-4))
    assert df1 == pytest.approx([156.579633], rel=1e-6)


@pytest.mark.parametrize(
    ("batch", "last", "average", "limit"),
    [(1, 0.287604607, 0.609268311, 0.0652073733), (4, 0.163777818, 0.513894107, 0.0127033833)],
)
def test_one_pass_sgd(batch, last, average, limit):
    problem = rc.Latent([1, -1, 2], noise=0.5, eigenvalues=[1, 0.5, 0.25])
    for steps, share, expected in ((20, 0.0, last), (20, 1.0, average), (400, 0.0, limit)):
        learner = rc.SGD(batch_size=batch, step_size=0.2, average=share)
        check(rc.theory(problem, learner, n=steps * batch), ["excess"], [expected], "exact")
