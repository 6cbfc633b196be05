"""An equivalent is refused where it fails, and flagged where it is rough."""

import numpy as np
import pytest

import riskcurve as rc


def nonlinear(m, kind="tanh", **options):
    return rc.Latent(np.full(m, m**-0.5), noise=0.3, features=rc.RandomFeatures(kind, **options))


def halving(**options):
    return rc.Latent(np.ones(60), noise=0.3, eigenvalues=0.5 ** np.arange(60), **options)


@pytest.mark.parametrize(
    ("problem", "sizes", "message"),
    [
        (nonlinear(5), {"n": 100, "d": 400}, "only 5 latent features"),
        (nonlinear(24, "relu"), {"n": [40, 51], "d": 400}, "here 50"),
        (nonlinear(60, bias=True), {"n": 20, "d": 40}, "with a bias"),
        (halving(), {"n": 25, "d": 60}, "so steeply"),
        (halving(features=rc.GaussianSketch()), {"n": 200, "d": 25}, "so steeply"),
        (rc.Latent([1.0], noise=1, features=rc.Polynomial()), {"n": 9, "d": 3}, "Polynomial"),
    ],
)
def test_refusals_point_to_simulate(problem, sizes, message):
    with pytest.raises(ValueError, match=f"No formula covers .*{message}.* Use simulate"):
        rc.theory(problem, **sizes)
    assert np.isfinite(rc.simulate(problem, **sizes, repeats=2, rng=0).test).all()


def test_a_penalty_makes_a_steep_spectrum_regular():
    formula = rc.theory(halving(), rc.Ridge(0.5), n=40)
    drawn = rc.simulate(halving(), rc.Ridge(0.5), n=40, repeats=100, rng=0)
    assert abs(drawn.test - formula.test) < 4 * drawn.stderr + 0.1 * formula.excess


def test_only_rough_points_are_noted():
    def notes(problem, **sizes):
        return " ".join(rc.theory(problem, **sizes).attrs["notes"])

    assert notes(nonlinear(60), n=80, d=[30, 300]) == ""
    assert "near a peak, as at 1 of the 2 points" in notes(nonlinear(60), n=80, d=[30, 83])
    assert "so few latent features" in notes(nonlinear(24), n=50, d=200)
    sketched = halving(features=rc.GaussianSketch())
    assert "at 1 of the 2 points" in notes(sketched, learner=rc.SGD(), n=100, d=[4, 50])
    assert notes(rc.Isotropic(), n=20, d=[17, 23]) == ""


@pytest.mark.parametrize("problem", [nonlinear(60), rc.Isotropic(rows="laplace")])
def test_an_equivalent_is_infinite_beside_the_peak_too(problem):
    found = rc.theory(problem, n=20, d=range(18, 23))
    assert np.isinf(found.test).values.tolist() == [False, True, True, True, False]


def test_a_strong_penalty_makes_few_latent_features_enough():
    sizes = {"n": 100, "d": 200}
    formula = rc.theory(nonlinear(5), rc.Ridge(10), **sizes)
    drawn = rc.simulate(nonlinear(5), rc.Ridge(10), **sizes, repeats=30, rng=0)
    assert abs(drawn.test - formula.test) < 4 * drawn.stderr + 0.1 * formula.excess
    for weak in (rc.Ridge([3, 10]), rc.Ridge("best")):
        with pytest.raises(ValueError, match=r"alpha above 3\.63"):
            rc.theory(nonlinear(5), weak, **sizes)


def test_a_bias_that_only_the_penalty_causes_is_noted():
    def sketched(noise):
        return rc.Latent(rc.PowerLaw(1, size=10), noise=noise, features=rc.GaussianSketch())

    learner, sizes = rc.Ridge([0.1, 100]), {"n": 24, "d": 24}
    formula = rc.theory(sketched(0), learner, **sizes)
    drawn = rc.simulate(sketched(0), learner, **sizes, repeats=100, rng=0)
    weak, strong = (drawn.excess / formula.excess).values
    assert weak > 1.3
    assert strong == pytest.approx(1, abs=0.1)
    assert "the bias comes from the penalty, as at 1 of the 2" in formula.summary()
    assert rc.theory(sketched(0.3), learner, **sizes).attrs["notes"] == []
    assert rc.theory(sketched(0), learner, n=200, d=200).attrs["notes"] == []


def test_an_error_that_falls_exponentially_is_noted():
    def sketched(noise):
        return rc.Latent(
            rc.PowerLaw(1, size=10), noise=noise, eigenvalues=rc.PowerLaw(1),
            features=rc.GaussianSketch(),
        )  # fmt: skip

    learner, sizes = rc.GradientDescent([10, 10_000]), {"n": 60, "d": 30}
    formula = rc.theory(sketched(0), learner, **sizes)
    drawn = rc.simulate(sketched(0), learner, **sizes, repeats=60, rng=0)
    early, late = (drawn.excess / formula.excess).values
    assert early == pytest.approx(1, abs=0.1)
    assert late > 10
    assert "At 1 of the 2 points, training has removed" in formula.summary()
    assert rc.theory(sketched(0.3), learner, **sizes).attrs["notes"] == []
