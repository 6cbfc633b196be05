import numpy as np
import pytest

import riskcurve as rc
from riskcurve.curves.evaluate import evaluate
from riskcurve.curves.scores import Task
from riskcurve.tables.dataset import Dataset

ISOTROPIC = rc.Isotropic(2.0, 1.0)


def test_one_seed_gives_one_result_whatever_the_workers():
    problem = rc.Latent(rc.PowerLaw(1), noise=1, eigenvalues=rc.PowerLaw(2))
    first = rc.simulate(problem, rc.GradientDescent(3), n=[5, 9], repeats=4)
    seed = first.attrs["seed"]
    assert (
        rc.simulate(problem, rc.GradientDescent(3), n=[5, 9], repeats=4, rng=seed, n_jobs=2)
        == first
    )


@pytest.mark.parametrize("learner", [rc.MinNorm(), rc.Ridge(0), rc.PCR(20)])
def test_moments_that_do_not_exist_are_not_reported(learner):
    curve = rc.simulate(ISOTROPIC, learner, n=10, d=range(5, 16), repeats=20, rng=0)
    distance = np.abs(curve.d.values - 10)
    assert np.array_equal(np.isinf(curve.test), distance <= 1)
    assert np.array_equal(np.isnan(curve.stderr), distance <= 3)
    assert np.isfinite([curve["median"], curve.high, curve.bias, curve.train]).all()
    assert "read the median" in curve.summary()


@pytest.mark.parametrize("noise", [0.0, 1.0])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": rc.RandomSubset()},
        {"features": rc.GaussianSketch()},
        {"eigenvalues": [1, 0, 2, 0, 3, 4, 5, 6]},
        {"eigenvalues": [1, 0, 2, 0, 3, 4, 5, 6], "features": rc.GaussianSketch()},
        {"covariance": np.eye(8) + 0.5},
    ],
)
def test_means_are_infinite_just_where_the_formulas_say(options, noise):
    problem = rc.Latent([1, 1, 1, 1, 1, 1, 0, 0], noise=noise, **options)
    sizes = {"n": range(1, 13), "d": range(1, 9 if problem.features.selects else 13)}
    exact, drawn = rc.theory(problem, **sizes), rc.simulate(problem, **sizes, repeats=2, rng=0)
    for name in ("bias", "variance"):
        assert np.array_equal(np.isinf(exact[name]), np.isinf(drawn[name]))
    assert np.array_equal(exact["rank"], drawn["rank"])


def test_averaging_over_the_noise_divides_the_variance_by_the_gap():
    p, q, repeats = 10, 30, 400
    of_one_fit = 2 * p * (p + q - 1) / ((q - 1) ** 2 * (q - 3))
    curve = rc.simulate(ISOTROPIC, n=p + q, d=p, repeats=repeats, rng=0)
    assert float(curve.stderr) == pytest.approx(np.sqrt(of_one_fit / q / repeats), rel=0.15)


def test_the_oracle_finds_the_best_penalty_and_auto_comes_close():
    sizes = {"n": 30, "d": [15, 30, 60]}
    exact = rc.theory(ISOTROPIC, rc.Ridge("best"), **sizes)
    best = rc.simulate(ISOTROPIC, rc.Ridge("best"), **sizes, repeats=60, rng=0)
    auto = rc.simulate(ISOTROPIC, rc.Ridge("auto"), **sizes, repeats=60, rng=0)
    assert np.all(np.abs(best.test - exact.test) < 4 * best.stderr)
    assert np.all(np.abs(np.log(best.alpha / exact.alpha)) < np.log(2))
    assert np.all(auto.test > exact.test - 4 * auto.stderr)
    assert np.all(auto.test < 1.25 * exact.test)
    assert best.attrs["oracle"]
    assert "bias" not in auto


def test_principal_components_miss_the_signal_of_the_others():
    curve = rc.simulate(ISOTROPIC, rc.PCR([2, 5]), n=20, d=10, repeats=300, rng=0)
    assert curve.bias.values == pytest.approx([4 * 0.8, 4 * 0.5], rel=0.08)


def test_one_repeat_has_no_spread():
    curve = rc.simulate(ISOTROPIC, n=20, d=5, repeats=1, rng=0)
    assert not {"stderr", "median", "sampling_bias"} & set(curve.fields)


def many_pass_moments(X, y, step, steps, share):
    """The mean and covariance of SGD's iterate when each batch is drawn afresh."""
    n, d = X.shape
    H, mean, covariance = X.T @ X / n, np.zeros(d), np.zeros((d, d))
    for _ in range(steps):
        residual = X @ mean - y
        gradient, keep = X.T @ residual / n, np.eye(d) - step * H
        spread = X.T * (np.sum(X @ covariance * X, axis=1) + residual**2) @ X / n
        spread -= H @ covariance @ H + np.outer(gradient, gradient)
        covariance = keep @ covariance @ keep + step**2 * share * spread
        mean = mean - step * gradient
    return mean, covariance


@pytest.mark.parametrize(
    ("sampling", "batch", "share"),
    [("replacement", 1, 1), ("replacement", 2, 1 / 2), ("distinct", 2, 1 / 4)],
)
def test_sgd_over_many_passes_has_the_exact_moments(sampling, batch, share):
    X, y = np.array([[1, 2, 0, -1], [0, 1, 1, 2], [1, 3, 1, 1.0]]), np.array([1, 0, 2.0])
    mean, covariance = many_pass_moments(X, y, 0.05, 10, share)
    if batch == 1:
        assert [mean @ mean, covariance.trace()] == pytest.approx([0.253940276, 0.00882917241])
    # The test error is then the squared distance from the mean.
    task = Task(Dataset(X, y[:, None]), Dataset(2 * np.eye(4), 2 * mean[:, None]))
    learner = rc.SGD(10, batch_size=batch, step_size=0.05, sampling=sampling)
    n, d = np.array([3]), np.array([4])
    errors = [evaluate(learner, task, n, d, seed).test.item() for seed in range(600)]
    assert abs(np.mean(errors) - covariance.trace()) < 4 * np.std(errors) / np.sqrt(600)
