"""Each function and estimator on many shapes, against the fastest library route to its answer."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import (
    LinearRegression,
    Ridge,
    RidgeClassifierCV,
    RidgeCV,
    SGDRegressor,
)
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from timing import misses, seconds

import riskcurve as rc

ALPHAS = np.logspace(-2, 4, 20)
SHAPES = {
    "small": (80, 30, 1),
    "usual": (1500, 150, 1),
    "tall": (150_000, 15, 1),
    "large": (15_000, 300, 1),
    "wide": (150, 15_000, 1),
    "square": (900, 900, 1),
    "deficient": (2500, 400, 1),
    "wide deficient": (400, 2500, 1),
    "targets": (900, 250, 120),
    "frame": (8000, 120, 1),
}
WORTH_TIMING = 0.01


def table(name):
    n, d, k = SHAPES[name]
    rng = np.random.default_rng(7)
    X = rng.normal(size=(n + n // 4, d)) * rng.uniform(0.5, 2, d) + rng.normal(size=d)
    if "deficient" in name:
        X[:, ::5], X[1::10] = X[:, 1::5] - X[:, 2::5], X[::10][: len(X[1::10])]
        X[:, ::5] = X[:, 1::5] - X[:, 2::5]
    y = (X @ rng.normal(size=(d, k)) / np.sqrt(d) + rng.normal(size=(len(X), k))).squeeze()
    X = pd.DataFrame(X).add_prefix("x") if name == "frame" else X
    return X[:n], y[:n], X[n:], y[n:]


def centred(X, y):
    X = np.asarray(X)
    return X - X.mean(0), y - y.mean(0), X.mean(0), y.mean(0)


def least_squares(X, y, X_test, solve):
    X, y, x_mean, y_mean = centred(X, y)
    return (np.asarray(X_test) - x_mean) @ solve(X, y)[0] + y_mean


SOLVERS = [np.linalg.lstsq, partial(linalg.lstsq, cond=1e-12, lapack_driver="gelsy")]


def predicted(model, X, y, X_test, _):
    return model.fit(X, y).predict(X_test)


def error(predictions, y_test):
    return np.mean((predictions - y_test) ** 2)


def measured(learner, X, y, X_test, y_test, **sizes):
    return rc.measure(X, y, learner, test=(X_test, y_test), shuffle=False, **sizes).test.values


def descended(X, y, X_test, steps, rate):
    """Gradient descent's predictions at each number of steps, from the smaller Gram matrix."""
    X, y, x_mean, y_mean = centred(X, y.reshape(len(y), -1))
    is_wide = X.shape[0] < X.shape[1]
    squares, vectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    squares, vectors = (
        squares[squares > 1e-9 * squares[-1]],
        vectors[:, squares > 1e-9 * squares[-1]],
    )
    left = (np.asarray(X_test) - x_mean) @ X.T if is_wide else np.asarray(X_test) - x_mean
    left, right = left @ vectors, vectors.T @ (y if is_wide else X.T @ y)
    rate = rate or 1 / squares[-1]
    return [
        left @ (((1 - (1 - rate * squares) ** t) / squares)[:, None] * right) + y_mean
        for t in steps
    ]


def stopped_early(model, X, y, X_test, _):
    X, steps, rate = np.asarray(X), model.cv_steps_, model.step_size_ / len(X)
    errors = sum(
        np.array(
            [
                error(p, y[held].reshape(p.shape))
                for p in descended(X[kept], y[kept], X[held], steps, rate)
            ]
        )
        for kept, held in KFold(5).split(X)
    )
    return descended(X, y, X_test, [steps[errors.argmin()]], rate)[0].squeeze()


def jobs(data):
    """For each job: its name, our call, the peers' calls, and how closely the answers agree."""
    X, y, X_test, y_test = data
    n, d = X.shape
    fits = [partial(least_squares, X, y, X_test, solve) for solve in SOLVERS]
    yield "MinNormRegressor", partial(predicted, rc.MinNormRegressor(), *data), [
        *fits, partial(predicted, LinearRegression(), *data)
    ], 1e-7  # fmt: skip
    ours, peer = (partial(predicted, kind(ALPHAS), *data) for kind in (rc.TunedRidge, RidgeCV))
    yield "TunedRidge", ours, [peer], 1e-7
    labelled = X, np.digitize(y.reshape(n, -1)[:, 0] - y.mean(), [-1, 0, 1]), X_test, None
    kinds = rc.TunedRidgeClassifier, RidgeClassifierCV
    ours, peer = (partial(predicted, kind(ALPHAS), *labelled) for kind in kinds)
    yield "TunedRidgeClassifier", ours, [peer], 0
    stopper = rc.EarlyStoppingRegressor(cv=5).fit(X, y)
    peer = partial(stopped_early, stopper, *data)
    yield "EarlyStoppingRegressor", partial(predicted, stopper, *data), [peer], 1e-6
    fourier = (
        rc.RandomFeaturesTransformer("fourier", 200),
        RBFSampler(n_components=200, gamma="scale"),
    )
    sketch = rc.GaussianSketchTransformer(12), GaussianRandomProjection(12)
    for name, (ours, peer) in {"Fourier features": fourier, "Gaussian sketch": sketch}.items():
        yield name, partial(ours.fit_transform, X), [partial(peer.fit_transform, X)], np.inf

    peers = [lambda fit=fit: error(fit(), y_test) for fit in fits]
    yield "measure, one point", partial(measured, rc.MinNorm(), *data), peers, 1e-7
    rows, columns = np.linspace(n / 6, n, 6).astype(int) - 3, np.linspace(d / 6, d, 6).astype(int)
    A, A_test = np.asarray(X), np.asarray(X_test)
    by_rows = [(A[:m], y[:m], A_test, y_test) for m in rows]
    by_columns = [(A[:, :m], y, A_test[:, :m], y_test) for m in columns]

    def loop(fit, parts):
        return lambda: [error(fit(*part), part[3]) for part in parts]

    peers = [loop(lambda X, y, T, _, s=s: least_squares(X, y, T, s), by_rows) for s in SOLVERS]
    yield "measure, 6 n", partial(measured, rc.MinNorm(), *data, n=rows), peers, 1e-6
    peer = loop(partial(predicted, Ridge(3.0)), by_columns)
    yield "measure, Ridge, 6 d", partial(measured, rc.Ridge(3.0), *data, d=columns), [peer], 1e-7
    peer = loop(partial(predicted, Ridge(3.0)), [data])
    yield "measure, Ridge, one point", partial(measured, rc.Ridge(3.0), *data), [peer], 1e-7
    solvers = ["full", "arpack"] + ["covariance_eigh"] * (d <= n)
    pipes = [make_pipeline(PCA(8, svd_solver=solver), LinearRegression()) for solver in solvers]
    peers = [loop(partial(predicted, pipe), [data]) for pipe in pipes]
    yield "measure, PCR", partial(measured, rc.PCR(8), *data), peers, 1e-6
    steps = [1, 10, 100, 1000]
    yield "measure, GradientDescent", partial(measured, rc.GradientDescent(steps), *data), [
        lambda: [error(p.squeeze(), y_test) for p in descended(X, y, X_test, steps, None)]
    ], 1e-6  # fmt: skip
    if y.ndim == 1:
        rate = 0.02 / d
        sgd = SGDRegressor(penalty=None, learning_rate="constant", eta0=rate, max_iter=3, tol=None)
        ours = partial(measured, rc.SGD(3 * n, step_size=rate), *data, rng=0)
        yield "measure, SGD, 3 passes", ours, [loop(partial(predicted, sgd), [data])], 0.3
        plain = partial(np.linalg.svd, A, full_matrices=False)
        yield "decompose", partial(rc.decompose, X, y, test=(X_test, y_test)), [plain], None


def reading(data, folder):
    path = Path(folder, "table.csv")
    pd.DataFrame(np.c_[data[1], data[0]][:, :3000]).add_prefix("c").to_csv(path, index=False)
    peer = partial(np.loadtxt, path, delimiter=",", skiprows=1)
    return "read_table", lambda: rc.read_table(path, target="c0").X, [lambda: peer()[:, 1:]], 0


def ratio(name, ours, peers, tolerance):
    """The fastest peer's time over ours; in brackets if our job is too short to matter."""
    our_time, found = seconds(ours, 0.2)
    peer_time, expected = min((seconds(peer, 0.2) for peer in peers), key=lambda run: run[0])
    if tolerance is not None:
        gap = np.linalg.norm(np.asarray(found, float) - expected) / np.linalg.norm(expected)
        assert gap <= tolerance, f"{name}: the answers differ by {gap:.1e}"
    if our_time < WORTH_TIMING:
        return f"({peer_time / our_time:.1f})"
    if peer_time < our_time:
        misses.append(name)
    return f"{peer_time / our_time:.1f}"


def main(shapes=SHAPES, only=""):
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for shape in shapes:
            data = table(shape)
            results[shape] = {
                job[0]: ratio(f"{job[0]}, {shape}", *job[1:])
                for job in (*jobs(data), reading(data, folder))
                if only in job[0]
            }
    print(pd.DataFrame(results).fillna("").to_string())
