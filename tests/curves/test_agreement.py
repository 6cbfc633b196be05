"""Theory against simulation, for every combination that a formula covers."""

import numpy as np
import pytest

import riskcurve as rc
from riskcurve.formulas.quantiles import excess_quantiles
from riskcurve.formulas.table import FORMULAS, _design
from riskcurve.problems.laws import Gaussian, Spiked

REPEATS = 150
EQUIVALENT = 0.05
"""How far an equivalent may be from the mean at n of about 80, as a share of the excess error."""

SKETCH, SUBSET = rc.GaussianSketch(), rc.RandomSubset()
RIDGE, FLOW, DESCENT = rc.Ridge([0.3, 5]), rc.GradientFlow([1, 20]), rc.GradientDescent([3, 60])
ISOTROPIC = rc.Isotropic(2.0, 1.0)


def latent(size, exponent=0.5, **options):
    return rc.Latent(rc.PowerLaw(exponent, size=size), noise=0.5, **options)


def neighbours(size, correlation):
    return correlation ** np.abs(np.subtract.outer(range(size), range(size)))


def decaying(size=160, **options):
    return latent(size, 0.25, eigenvalues=rc.PowerLaw(1.2), **options)


SMALL, LARGE = {"n": 24, "d": [8, 40]}, {"n": 80, "d": [30, 160]}
TALL = {"n": 30, "d": [5, 15]}
SHIFTED = decaying(test_covariance=rc.PowerLaw(0.8))
CORRELATED = latent(160, covariance=neighbours(160, 0.7), test_covariance=neighbours(160, -0.3))
SPIKED = rc.Latent(Gaussian(0.1, size=160), noise=0.5, eigenvalues=Spiked([30, 10]))

EXACT = [
    *((ISOTROPIC, x, SMALL) for x in (rc.MinNorm(), RIDGE, FLOW, DESCENT, rc.SGD())),
    (ISOTROPIC, rc.SGD([4, 12], batch_size=2, average=0.5), SMALL),
    (rc.Isotropic(2.0, 1.0, noise_law="student"), rc.MinNorm(), SMALL),
    *((latent(50), x, SMALL) for x in (rc.MinNorm(), RIDGE)),
    (latent(None, 1.0), rc.MinNorm(), SMALL),
    (latent(50, eigenvalues=np.full(50, 3.0)), DESCENT, SMALL),
    (rc.Latent(Gaussian(0.2, size=50), noise=0.5), FLOW, SMALL),
    *((latent(50, features=SUBSET), x, SMALL) for x in (rc.MinNorm(), RIDGE, rc.SGD())),
    (latent(50, features=SKETCH), rc.MinNorm(), {"n": 24, "d": [8, 40, 70]}),
    (decaying(12, features=SKETCH), rc.MinNorm(), {"n": 24, "d": [12, 30]}),
    *((x, rc.MinNorm(), TALL) for x in (SHIFTED, CORRELATED)),
    (SHIFTED, rc.SGD(schedule="cosine"), SMALL),
    (latent(40, covariance=neighbours(40, 0.7)), rc.SGD(average=1.0), SMALL),
]
APPROXIMATE = [
    *((decaying(), x, LARGE) for x in (rc.MinNorm(), RIDGE, FLOW, DESCENT)),
    *((x, y, LARGE) for x in (SHIFTED, CORRELATED) for y in (rc.Ridge([0, 1]), FLOW)),
    (SPIKED, RIDGE, LARGE),
    *((decaying(features=SKETCH), x, LARGE) for x in (rc.MinNorm(), RIDGE, FLOW, DESCENT)),
    *((latent(60, features=SKETCH), x, LARGE) for x in (RIDGE, FLOW, rc.SGD())),
    (latent(60, covariance=neighbours(60, 0.7), features=SKETCH), DESCENT, LARGE),
    (decaying(None, features=SKETCH), rc.SGD(batch_size=2, schedule="geometric"), LARGE),
    (decaying(None), rc.Ridge([0, 0.3]), {"n": [20, 40]}),
    (decaying(None), FLOW, {"n": 30}),
    (decaying(None), rc.SGD(), {"n": 30}),
    (decaying(None, features=SKETCH), rc.Ridge([0, 0.3]), {"n": 60, "d": [20, 120]}),
    (latent(60, features=rc.RandomFeatures("relu")), RIDGE, LARGE),
    (latent(60, features=rc.RandomFeatures("tanh")), rc.MinNorm(), LARGE),
    (rc.Isotropic(2.0, 1.0, rows="rademacher"), rc.MinNorm(), LARGE),
    (rc.Isotropic(2.0, 1.0, rows="uniform"), DESCENT, LARGE),
    (decaying(rows="laplace"), RIDGE, LARGE),
    (latent(160, features=SUBSET, rows="uniform"), RIDGE, LARGE),
]


def compare(problem, learner, sizes, slack, repeats):
    expected = rc.theory(problem, learner, **sizes)
    drawn = rc.simulate(problem, learner, **sizes, repeats=repeats, rng=1)
    assert np.all(np.abs(drawn.test - expected.test) <= 4 * drawn.stderr + slack * expected.excess)
    # The parts have no standard errors of their own, so each gets a share of the whole.
    room = 4 * drawn.stderr + (slack + 0.02) * expected.test
    for name in ("bias", "variance", "train", "sampling_bias", "sampling_variance"):
        if name in expected and name in drawn:
            assert np.all(np.abs(drawn[name] - expected[name]) <= room), name
    return expected


@pytest.mark.parametrize(("problem", "learner", "sizes"), EXACT)
def test_exact_means_are_within_four_standard_errors(problem, learner, sizes):
    assert compare(problem, learner, sizes, 0, REPEATS).attrs["method"] == "exact"


@pytest.mark.parametrize(("problem", "learner", "sizes"), APPROXIMATE)
def test_equivalents_are_within_five_percent_more(problem, learner, sizes):
    compare(problem, learner, sizes, EQUIVALENT, REPEATS // 3)


def test_every_formula_is_compared():
    cases = {(_design(x.as_latent()), type(learner)) for x, learner, _ in EXACT + APPROXIMATE}
    assert cases == set(FORMULAS)


@pytest.mark.parametrize("problem", [ISOTROPIC, latent(30)])
def test_quantiles_agree_through_the_peak(problem):
    n, sizes, repeats = 12, np.arange(8, 20), 1000
    drawn = rc.simulate(problem, n=n, d=sizes, repeats=repeats, rng=0)
    expected, model = rc.theory(problem, n=n, d=sizes), problem.as_latent()
    omitted = np.array([model.coordinates(d).omitted for d in sizes])
    signal, floor = model.coordinates(0).omitted - omitted, model.noise**2 + omitted
    for name, level in (("low", 0.05), ("median", 0.5), ("high", 0.95)):
        reach = 4 * np.sqrt(level * (1 - level) / repeats)
        below, above = (
            floor + excess_quantiles(np.full(12, n), sizes, signal, floor, level + x)
            for x in (-reach, reach)
        )
        for curve in (drawn, expected):
            assert np.all((below < curve[name]) & (curve[name] < above))
