import pickle

import numpy as np
import pytest

import riskcurve as rc
from riskcurve.learners.sgd import largest_stable_step
from riskcurve.problems.laws import DISTRIBUTIONS, Gaussian, Spiked
from riskcurve.problems.population import Population
from riskcurve.problems.steps import step_rule


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rc.Isotropic(-1.0), "signal must be"),
        (lambda: rc.Isotropic(noise=np.nan), "noise must be"),
        (lambda: rc.Isotropic(rows="cauchy"), "rows must be one of"),
        (lambda: rc.PowerLaw(-1), "exponent must be"),
        (lambda: rc.PowerLaw(1, size=2.5), "size must be"),
        (lambda: rc.Latent([], noise=1), "theta must be a 1-D"),
        (lambda: rc.Latent([1, np.inf], noise=1), r"entry \[1\] is inf"),
        (lambda: rc.Latent("abc", noise=1), "array of numbers"),
        (lambda: rc.Latent([1, 2], noise=1, eigenvalues=[1]), "theta has 2, eigenvalues has 1"),
        (lambda: rc.Latent([1, 2], noise=1, eigenvalues=[1, -1]), "no negative"),
        (lambda: rc.Latent([1, 2], noise=1, eigenvalues=Spiked([-1])), "no negative"),
        (lambda: rc.Latent([1, 2], noise=1, eigenvalues=Gaussian()), "for theta only"),
        (lambda: rc.Latent([1, 2], noise=1, covariance=[[1, 2], [2, 1]]), "no negative"),
        (lambda: rc.Latent([1, 2], noise=1, covariance=[[1, 0], [0.5, 1]]), "symmetric"),
        (lambda: rc.Latent([1], noise=1, covariance=[[1]], eigenvalues=[1]), "not both"),
        (lambda: rc.Latent([1], noise=1, features="sketch"), "feature map"),
        (lambda: rc.Latent(rc.PowerLaw(0.5), noise=1), "infinite variance"),
        (lambda: rc.Latent(rc.PowerLaw(1, size=10**10), noise=1), "10,000,000"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_law_takes_its_size_from_the_other_arguments():
    problem = rc.Latent(rc.PowerLaw(1), noise=1, eigenvalues=Spiked([5, 3], bulk=0.5, size=4))
    first = problem.coordinates(3)
    assert first.theta == pytest.approx([1, 1 / 2, 1 / 3])
    assert first.variances.tolist() == [5, 3, 0.5]
    assert (problem.size, problem.trace, first.omitted) == (4, 9, 0.5 / 16)


def test_an_endless_law_has_its_trace():
    problem = rc.Latent(Gaussian(), noise=1, eigenvalues=rc.PowerLaw(2))
    assert (problem.size, problem.trace) == (np.inf, pytest.approx(np.pi**2 / 6, rel=1e-13))


def test_arrays_are_copied_and_the_repr_is_short():
    theta = np.ones(1000)
    problem = rc.Latent(theta, noise=1)
    theta[0] = 5
    assert problem.theta[0] == 1
    assert len(repr(pickle.loads(pickle.dumps(problem)))) < 120
    assert repr(rc.Isotropic(2.0)) == "Isotropic(signal=2.0, noise=1.0)"


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_distributions_are_standardised(name):
    values = DISTRIBUTIONS[name](np.random.default_rng(0), (200_000,))
    assert [values.mean(), values.var()] == pytest.approx([0, 1], abs=0.02)


@pytest.mark.parametrize("features", [rc.FirstFeatures(), rc.RandomSubset(), rc.GaussianSketch()])
def test_the_stand_in_test_rows_have_the_moments_of_real_ones(features):
    covariance = 0.6 ** np.abs(np.subtract.outer(range(5), range(5)))
    problem = rc.Latent([1, -1, 2, 0, 1], noise=1, covariance=covariance, features=features)
    draw = Population(problem, 200_000, 3).draw(np.random.default_rng(0))
    real, stand_in = np.c_[draw.X, draw.signal], np.c_[draw.X_test, draw.signal_test]
    assert real.T @ real / len(real) == pytest.approx(stand_in.T @ stand_in / 5, abs=0.1)


@pytest.mark.parametrize("batch", [1, 8])
def test_the_default_sgd_step_is_at_most_half_the_limit(batch):
    for exponent, least in ((0, 0.5), (1, 0.3)):
        problem = rc.Latent(np.ones(40), noise=1, eigenvalues=rc.PowerLaw(exponent, scale=3))
        step = step_rule(problem, rc.SGD(batch_size=batch), 40)(100, 30)
        limit = largest_stable_step(problem.coordinates(30).variances, np.ones(30), batch)
        assert least - 1e-9 < step / limit < 0.5 + 1e-9
