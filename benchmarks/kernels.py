"""`TunedKernelRidge` against grids of 4 bandwidths and 20 penalties, and its learning curve."""

import warnings
from functools import partial

import numpy as np
from himalaya.kernel_ridge import KernelRidgeCV
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from timing import compare, public_arrays, report, seconds

import riskcurve as rc

ALPHAS = np.logspace(-5, 2, 20)
ROWS = {
    "concrete": 800,
    "cars": 600,
    "biomass": 400,
    "wheat": 450,
    "communities": 1200,
    "deliveries": 2000,
}


def tasks():
    for name, n in ROWS.items():
        yield f"{name}, {n} rows", *public_arrays(name), n
    rng = np.random.default_rng(1)
    for n, d, k in [(250, 4, 1), (1500, 12, 1), (900, 30, 200)]:
        X = rng.normal(size=(n + 2000, d))
        y = np.tanh(X @ rng.normal(size=(d, 6)) * 2 / np.sqrt(d)) @ rng.normal(size=(6, k))
        yield (
            f"{n} x {d}" + f", {k} targets" * (k > 1),
            X,
            (y + rng.normal(size=y.shape) / 2).squeeze(),
            n,
        )


def gammas(X):
    return 1 / X.var(axis=0).sum() * np.array([1 / 16, 1 / 4, 1, 4])


def grid_search(X, y):
    grid = {"alpha": ALPHAS, "gamma": gammas(X)}
    return GridSearchCV(KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error").fit(X, y)


def himalaya(X, y):
    options = {"kernel": "rbf", "solver_params": {"local_alpha": False}, "warn": False}
    fits = (
        KernelRidgeCV(ALPHAS, kernel_params={"gamma": g}, **options).fit(X, y) for g in gammas(X)
    )
    return max(fits, key=lambda fit: np.mean(fit.cv_scores_))


def tuning():
    for name, X, y, n in tasks():
        errors = np.zeros(3)
        for seed in range(40 if n < 500 else 5 if n < 1000 else 2):
            train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [n])
            centred = y - y[train].mean(axis=0)  # the peers fit no intercept
            fits = [
                partial(fit, X[train], centred[train])
                for fit in (rc.TunedKernelRidge().fit, himalaya, grid_search)
            ]
            # The two peers search one grid on the same folds, so the faster stands for both.
            errors[:2] += [
                np.mean((fit().predict(X[test]) - centred[test]) ** 2) for fit in fits[:2]
            ]
        timed = partial(compare, agree=lambda *_: True, budget=1)
        timed(f"{name}, against GridSearchCV", fits[0], fits[2], target=10)
        timed("  against himalaya", fits[0], fits[1], target=5)
        report(
            "  squared error over the peers'",
            f"{errors[0] / errors[1]:.3f}",
            errors[0] < 1.02 * errors[1],
        )


def learning_curve():
    X, y = public_arrays("deliveries")
    job = {"test": (X[2000:2500], y[2000:2500]), "shuffle": False}
    curve = partial(rc.measure, X[:2000], y[:2000], rc.KernelRidge(0.1, bandwidth=8), **job)
    one = seconds(
        lambda: (
            KernelRidge(alpha=0.1, kernel="rbf", gamma=1 / 128)
            .fit(X[:2000], y[:2000])
            .predict(X[2000:2500])
        )
    )[0]
    for title, n in [("30 sizes", np.linspace(50, 2000, 30).astype(int)), ("every n", "all")]:
        cost = seconds(partial(curve, n=n))[0] / one
        report(f"A curve to 2000 rows at {title}", f"{cost:.1f} fits of KernelRidge", cost < 5)


def main():
    warnings.filterwarnings("ignore", module="himalaya")
    tuning()
    learning_curve()
