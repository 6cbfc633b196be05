"""Estimators and tuned curves, against scikit-learn, himalaya and fastridge."""

import warnings
from functools import partial

import numpy as np
from curves import curve, gaussian
from fastridge import RidgeEM
from himalaya.kernel_ridge import KernelRidgeCV
from himalaya.ridge import RidgeCV as HimalayaRidgeCV
from scipy.stats import gmean
from sklearn.linear_model import LinearRegression, RidgeCV
from timing import TABLES, compare, peak_bytes, public_arrays, report, seconds

import riskcurve as rc

ALPHAS = np.logspace(-3, 5, 100)
SHAPES = [(100, 400, 1), (1000, 5000, 1), (2000, 2000, 1), (20_000, 500, 1), (2000, 1000, 100)]
# Smaller, since himalaya takes minutes on the tall shape above.
FOLD_SHAPES = [(100, 400, 1), (1000, 5000, 1), (1000, 1000, 1), (3000, 500, 1), (1000, 500, 100)]


def problems(shapes=SHAPES):
    rng = np.random.default_rng(0)
    for n, d, k in shapes:
        X = rng.normal(size=(n, d))
        y = X @ rng.normal(size=(d, k)) * 2 / np.sqrt(d) + rng.normal(size=(n, k))
        yield f"{n} x {d}" + f", {k} targets" * (k > 1), X, y.squeeze()


def same_fit(ours, peer):
    return np.linalg.norm(ours.coef_ - peer.coef_) < 1e-6 * np.linalg.norm(peer.coef_)


def leave_one_out():
    ratios = []
    for name, X, y in problems():
        ours, peer = partial(rc.TunedRidge(ALPHAS).fit, X, y), partial(RidgeCV(ALPHAS).fit, X, y)
        ratios.append(compare(f"{name}, against RidgeCV", ours, peer, agree=same_fit, target=2))
        compare(
            "  the default search, against those 100 penalties",
            partial(rc.TunedRidge().fit, X, y),
            ours,
            agree=lambda found, grid: found.cv_error_ <= grid.cv_error_ * (1 + 1e-4),
            target=1,
            budget=3,
        )
    report("Geometric mean against RidgeCV", f"{gmean(ratios):.1f}x", gmean(ratios) >= 5)


def five_fold():
    for name, X, y in problems(FOLD_SHAPES):
        options = {"fit_intercept": True, "cv": 5, "solver_params": {"local_alpha": False}}
        # Both forms are tried on a few penalties, unless one side is far the longer.
        forms = [KernelRidgeCV] * (len(X) <= 4 * X.shape[1]) + [HimalayaRidgeCV] * (
            len(X) >= X.shape[1]
        )
        form = min(
            forms, key=lambda f: seconds(partial(f(ALPHAS[::10], **options).fit, X, y), 0.1)[0]
        )
        peer = form(ALPHAS, **options)
        calls = partial(rc.TunedRidge(ALPHAS, cv=5).fit, X, y), partial(peer.fit, X, y)
        compare(
            f"{name}, five folds, against himalaya's {form.__name__}",
            *calls,
            agree=lambda ours, peer: np.isclose(ours.cv_error_, -np.mean(peer.cv_scores_), 1e-3),
            target=2,
        )
        share = peak_bytes(calls[0]) / peak_bytes(calls[1])
        report("  memory", f"{share:.2f} of himalaya's", share < 1)


def least_squares():
    ratios = [
        compare(
            f"{name}, against LinearRegression",
            partial(rc.MinNormRegressor().fit, X, y),
            partial(LinearRegression().fit, X, y),
            agree=same_fit,
            target=1,
        )
        for name, X, y in problems()
    ]
    report("Geometric mean against LinearRegression", f"{gmean(ratios):.1f}x", gmean(ratios) >= 2)


def tuned_curves():
    data, sizes = gaussian(400, 1200, 400), np.arange(24, 1201, 24)
    X, y, X_test, y_test = data

    def loop():
        fits = (RidgeCV(ALPHAS).fit(X[:, :d], y).predict(X_test[:, :d]) for d in sizes)
        return [np.mean((predictions - y_test) ** 2) for predictions in fits]

    ours = partial(curve, data, rc.Ridge("auto"), d=sizes)
    agree = partial(np.allclose, rtol=0.02)
    compare("A tuned curve at 50 sizes, against a RidgeCV loop", ours, loop, agree=agree, target=3)
    data = gaussian(1000, 1500, 500)
    one, every = (seconds(partial(curve, data, rc.GradientDescent(s))) for s in (5, range(10_001)))
    assert np.isclose(one[1], every[1][5], rtol=1e-10)
    cost = every[0] / one[0]
    report("Gradient descent at each of 10,000 steps", f"{cost:.2f} decompositions", cost < 1.5)


def accuracy():
    """Held-out error over that of the default search, on 20 splits at each of two sizes."""
    ratios = {RidgeCV: [], RidgeEM: []}
    for name in TABLES:
        X, y = public_arrays(name)
        for n in (min(len(X) // 2, 100), min(len(X) * 4 // 5, 1000)):
            errors = dict.fromkeys((rc.TunedRidge, *ratios), 0.0)
            for seed in range(20):
                train, test = np.split(np.random.default_rng(seed).permutation(len(X)), [n])
                varies = np.ptp(X[train], axis=0) > 0  # fastridge cannot take a constant column
                for model in errors:
                    fit = model().fit(X[train][:, varies], y[train])
                    errors[model] += np.mean((fit.predict(X[test][:, varies]) - y[test]) ** 2)
            for model, column in ratios.items():
                column.append(errors[model] / errors[rc.TunedRidge])
            print(
                f"     {name}, {n} rows:", *(f"{m.__name__} {r[-1]:.3f}" for m, r in ratios.items())
            )
    for model, column in ratios.items():
        report(f"Error of {model.__name__} over ours", f"{gmean(column):.3f}", gmean(column) >= 1)


def main():
    warnings.filterwarnings("ignore", module="himalaya")
    for part in (leave_one_out, five_fold, least_squares, tuned_curves, accuracy):
        part()
