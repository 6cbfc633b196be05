from dataclasses import replace

import numpy as np
import pytest
from oracles import awkward_table, svd_fit
from scipy.linalg import expm

import riskcurve as rc
from riskcurve._random import stream
from riskcurve.curves import evaluate as module
from riskcurve.curves.routes import Route, cheapest_route
from riskcurve.curves.scores import Task
from riskcurve.learners.sgd import largest_stable_step
from riskcurve.tables.dataset import Dataset


def make_task(n=30, d=12, tests=9, **options):
    rng = np.random.default_rng(0)
    X, y = awkward_table(rng, n + tests, d), rng.normal(size=(n + tests, 2))
    return Task(Dataset(X[:n], y[:n]), Dataset(X[n:], y[n:]), tracked=np.arange(3), **options)


def scores_of(learner, task, n=None, d=None, seed=0):
    n, d = np.array(n or [len(task.train.X)]), np.array(d or [task.train.X.shape[1]])
    return module.evaluate(learner, task, n, d, seed)


def assert_scores(scores, place, task, slopes, offset=0):
    for errors, X, y in (
        (scores.test, task.test.X, task.test.y),
        (scores.train, task.train.X, task.train.y),
    ):
        expected = np.mean((X @ slopes + offset - y) ** 2, axis=0)
        np.testing.assert_allclose(errors[place], expected, rtol=1e-8, atol=1e-13)
    np.testing.assert_allclose(
        scores.predictions[place], task.test.X[:3] @ slopes + offset, 1e-8, 1e-12
    )


@pytest.mark.parametrize("route", Route)
@pytest.mark.parametrize("alpha", [0, 0.7])
@pytest.mark.parametrize("intercept", [False, True])
def test_every_route_fills_the_grid_alike(monkeypatch, route, alpha, intercept):
    monkeypatch.setattr(module, "cheapest_route", lambda *_: route)
    has_norms = not (alpha and route is Route.COLUMNS)
    task = make_task(40, 25, tests=200, intercept=intercept, scale=lambda d: 0.5, norms=has_norms)
    n, d = [1, 2, *range(5, 41, 3)], [1, *range(4, 26, 3)]
    scores = scores_of(rc.Ridge(alpha), task, n, d)
    for i, j in np.ndindex(len(n), len(d)):
        X, y = 0.5 * task.train.X[: n[i], : d[j]], task.train.y[: n[i]]
        slopes, offset, s = svd_fit(X, y, intercept, alpha)
        part = replace(
            task, train=Dataset(X, y), test=task.test.with_features(0.5 * task.test.X[:, : d[j]])
        )
        assert_scores(scores, (i, j, 0), part, slopes, offset)
        assert scores.rank[i, j] == len(s)
        assert not has_norms or scores.norm[i, j, 0] == pytest.approx(np.sum(slopes**2) / 2)


def test_a_few_penalties_each_take_a_nested_path():
    task, d, alphas = make_task(30, 200), list(range(1, 201)), [0, 0.1, 5]
    assert cheapest_route(np.array(alphas), task, np.array([30]), np.array(d)) is Route.COLUMNS
    scores = scores_of(rc.Ridge(alphas), task, d=d)
    for place, alpha in enumerate(alphas):
        assert_scores(
            scores, (0, -1, place), task, svd_fit(task.train.X, task.train.y, False, alpha)[0]
        )


def test_the_route_follows_the_grid():
    task, many, few = make_task(tests=500), np.arange(1, 1001), np.array([1000])
    assert cheapest_route(np.zeros(1), task, few, many) is Route.COLUMNS
    assert cheapest_route(np.zeros(1), task, many, np.array([10, 500])) is Route.ROWS
    assert cheapest_route(np.zeros(1), task, few, np.array([10, 3000])) is Route.SEPARATE
    assert (
        cheapest_route(np.ones(1), replace(task, scale=lambda d: d**-0.5), few, many)
        is Route.SEPARATE
    )


@pytest.mark.parametrize("step_size", [None, 0.15])
def test_gradient_descent_equals_its_iterates(step_size):
    task = make_task()
    task = replace(
        task,
        train=task.train.with_features(
            task.train.X / np.linalg.norm(task.train.X, 2) * np.sqrt(300)
        ),
    )
    scores = scores_of(rc.GradientDescent(range(1500), step_size=step_size), task)
    slopes = np.zeros((12, 2))
    for step in range(1500):
        if step < 20 or step % 97 == 0:
            assert_scores(scores, (0, 0, step), task, slopes)
        slopes = (
            slopes
            + (step_size or 0.1) * task.train.X.T @ (task.train.y - task.train.X @ slopes) / 30
        )


def test_gradient_flow_solves_its_equation():
    task = make_task()
    system = (
        np.block(
            [[-task.train.X.T @ task.train.X, task.train.X.T @ task.train.y], [np.zeros((2, 14))]]
        )
        / 30
    )
    assert_scores(
        scores_of(rc.GradientFlow(0.4), task), (0, 0, 0), task, expm(0.4 * system)[:12, 12:]
    )


def test_pcr_regresses_on_the_top_components():
    task = make_task()
    V = np.linalg.svd(task.train.X)[2][:3].T
    slopes = V @ np.linalg.lstsq(task.train.X @ V, task.train.y)[0]
    assert_scores(scores_of(rc.PCR([3, 5]), task), (0, 0, 0), task, slopes)


def test_a_long_sweep_of_penalties_is_exact():
    task, alphas = make_task(intercept=True), np.append(0, np.logspace(-4, 6, 1000))
    scores = scores_of(rc.Ridge(alphas), task)
    for place in range(0, 1001, 111):
        assert_scores(
            scores,
            (0, 0, place),
            task,
            *svd_fit(task.train.X, task.train.y, True, alphas[place])[:2],
        )


def test_noise_gains_are_the_errors_of_unit_targets():
    task = make_task()
    learner = rc.GradientFlow([0.1, 2])
    gains = scores_of(learner, replace(task, noise_gains=True), n=[8, 30])
    units = scores_of(
        learner,
        Task(Dataset(task.train.X, np.eye(30)), Dataset(task.test.X, np.zeros((9, 30)))),
        n=[8, 30],
    )
    np.testing.assert_allclose(gains.test_gain, units.test.sum(-1))
    np.testing.assert_allclose(gains.train_gain, units.train.sum(-1))


@pytest.mark.parametrize("schedule", ["constant", "cosine", "geometric"])
@pytest.mark.parametrize(
    ("batch_size", "sampling"), [(1, "epochs"), (4, "distinct"), (70, "replacement")]
)
@pytest.mark.parametrize("average", [0, 0.5])
def test_sgd_equals_a_plain_loop(schedule, batch_size, sampling, average):
    task, lengths = make_task(), [0, 1, 70, 150]
    options = {"batch_size": batch_size, "schedule": schedule, "sampling": sampling}
    learner = rc.SGD(lengths, step_size=0.01, average=average, **options)
    scores, batches = scores_of(learner, task), learner._batches(30, 150, stream(0, 30, 12))
    for place, steps in enumerate(lengths):
        iterates = [np.zeros((12, 2))]
        for rows, factor in zip(batches, learner.step_factors(steps), strict=False):
            gradient = (
                task.train.X[rows].T
                @ (task.train.X[rows] @ iterates[-1] - task.train.y[rows])
                / batch_size
            )
            iterates.append(iterates[-1] - 0.01 * factor * gradient)
        assert_scores(scores, (0, 0, place), task, np.mean(iterates[-learner.tail(steps) :], 0))


def test_the_stable_step_of_isotropic_rows():
    assert largest_stable_step(np.ones(1), np.array([10.0]), 3) == pytest.approx(6 / (10 + 3 + 1))


@pytest.mark.parametrize("kind", [rc.GradientDescent, rc.SGD])
def test_a_diverging_step_is_refused_and_the_named_one_runs(kind):
    task = make_task()
    with pytest.raises(ValueError, match="largest stable step") as refusal:
        scores_of(kind(500, step_size=5.0), task)
    limit = float(str(refusal.value).split("below ")[1].split(". ")[0])
    assert scores_of(kind(500, step_size=0.8 * limit), task).train.max() < 20


@pytest.mark.parametrize(
    "learner",
    [kind("auto") for kind in (rc.Ridge, rc.GradientDescent, rc.GradientFlow, rc.SGD, rc.PCR)],
)
@pytest.mark.parametrize("options", [{}, {"ordered": True}, {"groups": np.arange(40) // 2}])
def test_tuning_removes_the_peak_without_seeing_the_test_rows(learner, options):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(240, 39))
    y = X[:, :1] * 2 + rng.normal(size=(240, 1))
    task = Task(Dataset(X[:40], y[:40], **options), Dataset(X[40:], y[40:]), intercept=True)
    scores = scores_of(learner, task, n=[1, 2, 40])
    assert scores.test[-1] < min(1.2 * y.var(), scores_of(rc.MinNorm(), task).test / 3)
    blind = scores_of(learner, replace(task, test=Dataset(X[40:], -y[40:])), n=[1, 2, 40])
    np.testing.assert_array_equal(blind.chosen, scores.chosen)


@pytest.mark.parametrize(
    "make",
    [
        lambda: rc.Ridge(-1),
        lambda: rc.Ridge("cv"),
        lambda: rc.Ridge([]),
        lambda: rc.Ridge(None),
        lambda: rc.PCR(1.5),
        lambda: rc.GradientDescent(1e20),
        lambda: rc.GradientDescent(3, step_size=0),
        lambda: rc.SGD(average=2),
        lambda: rc.SGD(schedule="steps"),
        lambda: rc.SGD(10**9),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(ValueError, match=r"not |at most"):
        make()


@pytest.mark.parametrize("steps", [None, 7])
def test_a_batch_larger_than_the_table_is_gradient_descent(steps):
    task = make_task()
    batched = scores_of(rc.SGD(steps, batch_size=64, step_size=0.01), task)
    whole = scores_of(rc.GradientDescent(steps or 1, step_size=0.01), task)
    np.testing.assert_allclose(batched.test, whole.test, rtol=1e-10)
