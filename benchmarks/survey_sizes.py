"""Each learner, estimator, metric and command at three sizes, against the usual route to it."""

import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from sklearn import metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    RidgeClassifierCV,
    RidgeCV,
)
from sklearn.model_selection import learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)
from survey import ALPHAS, measured, predicted, ratio

import riskcurve as rc

SIZES = {"small": (240, 9), "usual": (2400, 27), "ten times": (24_000, 27)}
SCORES = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "correlation": lambda y, p: np.corrcoef(y, p)[0, 1],
}
CLASS_SCORES = {
    "log_loss": metrics.log_loss,
    "error_rate": lambda y, p: np.mean(y != (p > 0.5)),
    "auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
}
# What a user would write in place of each command. It gets the file and the sizes as arguments.
SCRIPT = """
import sys, numpy as np, pandas as pd
from sklearn.model_selection import learning_curve, ShuffleSplit
table = pd.read_csv(sys.argv[1]); y = table.pop("y"); X = pd.get_dummies(table, dtype=float)
sizes = [int(size) for size in sys.argv[2].split(",")]
"""
MEASURE_SCRIPT = """
from sklearn.linear_model import RidgeCV
model, splits = RidgeCV(np.logspace(-2, 4, 20)), ShuffleSplit(10, train_size=sizes[-1])
print(learning_curve(model, X, y, train_sizes=sizes, cv=splits))
"""
BOOSTING_SCRIPT = """
from sklearn.ensemble import HistGradientBoostingRegressor
print(learning_curve(HistGradientBoostingRegressor(), X, y))
"""
POWER_LAW_SCRIPT = """
from scipy.optimize import curve_fit
law = lambda n, a, b, c: a * n**-b + c
print(law(4000, *curve_fit(law, [125, 250, 500, 1000], [0.27, 0.21, 0.17, 0.15], [1, 0.5, 0.1])[0]))
"""


def table(n, d):
    rng = np.random.default_rng(11)
    X = rng.normal(size=(n + n // 4, d)) + 0.4 * rng.normal(size=(n + n // 4, 1))
    y = np.tanh(X @ rng.normal(size=(d, 3)) / np.sqrt(d)).sum(axis=1) + rng.normal(size=len(X)) / 2
    return X[:n], y[:n], X[n:], y[n:]


def frame_of(X):
    rng = np.random.default_rng(12)
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(**{f"t{k}": rng.choice(list("abcdefg"), len(X)) for k in range(3)})


def refitted(model, score, sizes, X, y, X_test, y_test):
    """The test score at each size. The training score is found too, as `measure` finds it."""
    scores = []
    for n in sizes:
        fit = (model(n) if callable(model) else model).fit(X[:n], y[:n])
        predict = (
            (lambda X, fit=fit: fit.predict_proba(X)[:, 1])
            if hasattr(fit, "predict_proba")
            else fit.predict
        )
        score(y[:n], predict(X[:n]))
        scores.append(score(y_test, predict(X_test)))
    return scores


def curves(data, classes):
    X, y, X_test, y_test = data
    n, d = X.shape
    sizes, mse = np.linspace(n / 5, n, 5).astype(int), metrics.mean_squared_error

    def job(name, ours, peer, tolerance, on=data, score=mse, n=sizes, **options):
        ours = partial(measured, ours, *on, n=n, **options)
        return f"measure, {name}", ours, [partial(refitted, peer, score, n, *on)], tolerance

    for name, score in SCORES.items():
        yield job(f"Ridge, {name}", rc.Ridge(3.0), Ridge(3.0), 1e-7, score=score, metric=name)
    median = metrics.median_absolute_error
    yield job("Ridge, a function", rc.Ridge(3.0), Ridge(3.0), 1e-7, score=median, metric=median)
    for name, score in CLASS_SCORES.items():
        models = rc.Logistic(1.0), LogisticRegression()
        yield job(f"Logistic, {name}", *models, 0.02, classes, score, metric=name)
    yield job("tuned Ridge", rc.Ridge("auto"), RidgeCV(ALPHAS), 0.02)
    few = np.minimum(sizes, np.linspace(1000, 5000, 5).astype(int))
    kernels = rc.KernelRidge(1.0, bandwidth=d**0.5), KernelRidge(kernel="rbf", gamma=0.5 / d)
    yield job("KernelRidge", *kernels, 0.02, n=few)
    trees = partial(rc.BoostedTrees().estimator, classifier=False)
    yield job("BoostedTrees", rc.BoostedTrees(), trees, 0.1, rng=0)
    yield job("a scikit-learn model", LinearRegression(), LinearRegression(), 1e-7)

    one_input = X[:, :1], y, X_test[:, :1], y_test
    bases = {
        "Polynomial": (rc.Polynomial(), partial(PolynomialFeatures, include_bias=False)),
        "Splines": (rc.Splines(), lambda size: SplineTransformer(size - 1, include_bias=False)),
    }
    for name, (basis, transformer) in bases.items():
        pipes = [make_pipeline(transformer(size), LinearRegression()) for size in range(3, 9)]
        yield (
            f"measure, {name}",
            partial(measured, rc.MinNorm(), *one_input, d=range(3, 9), features=basis),
            [lambda pipes=pipes: [refitted(pipe, mse, [n], *one_input)[0] for pipe in pipes]],
            0.2,
        )


def estimators(data, classes):
    X = data[0]
    n, d = X.shape
    logistic = rc.TunedLogistic(), LogisticRegressionCV(scoring="neg_log_loss")
    ours, peer = (partial(predicted, model, *classes) for model in logistic)
    yield "TunedLogistic", ours, [peer], 0.4
    # The quickest way to tune a kernel with scikit-learn: leave-one-out on 500 of its features.
    maps = [Nystroem(gamma=g / d, n_components=min(n, 500)) for g in (1 / 16, 1 / 4, 1, 4)]
    for name, model, ridge, on in (
        ("TunedKernelRidge", rc.TunedKernelRidge(n_landmarks=500), RidgeCV, data),
        (
            "TunedKernelRidgeClassifier",
            rc.TunedKernelRidgeClassifier(n_landmarks=500),
            RidgeClassifierCV,
            classes,
        ),
    ):

        def peer(ridge=ridge, on=on):
            fits = [make_pipeline(each, ridge(ALPHAS)).fit(*on[:2]) for each in maps]
            return max(fits, key=lambda fit: fit[-1].best_score_).predict(on[2])

        yield name, partial(predicted, model, *on), [peer], 0.5
    frame = frame_of(X)
    text = OneHotEncoder(sparse_output=False), make_column_selector("t")
    encoder = make_column_transformer(
        text, remainder=make_pipeline(SimpleImputer(), StandardScaler())
    )
    ours = partial(rc.TableEncoder(standardize=True).fit_transform, frame)
    yield "TableEncoder", ours, [partial(encoder.fit_transform, frame)], None


def analyses(data):
    X, y, _, _ = data
    boosting = partial(learning_curve, HistGradientBoostingRegressor(), X, y)
    yield "diagnose", partial(rc.diagnose, X, y), [boosting], None
    yield "forecast", partial(rc.forecast, X, y, n=2 * len(y)), [boosting], None
    yield "rows_needed", partial(rc.rows_needed, X, y, score=0.25), [boosting], None
    ours = partial(rc.forecast, X, y, rc.Ridge("auto"), n=2 * len(y))
    yield "forecast, Ridge", ours, [partial(learning_curve, RidgeCV(ALPHAS), X, y)], None
    sizes = np.geomspace(20, len(y), len(y) // 100 + 4).round()
    errors = 0.1 + sizes**-0.4
    law = partial(curve_fit, lambda n, a, b, c: a * n**-b + c, sizes, errors, [1, 0.5, 0.2])
    ours = partial(rc.extrapolate, sizes, errors, n=2 * len(y), metric="error_rate")
    yield "extrapolate", ours, [law], None


def commands(data, folder):
    """Whole processes, start-up included, against a script that does the same."""
    X, y, _, _ = data
    path, sizes = Path(folder, "table.csv"), ",".join(str(len(y) * k // 6) for k in range(1, 6))
    frame_of(X).assign(y=y).to_csv(path, index=False)

    def python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return partial(subprocess.run, command, check=True, capture_output=True, cwd=folder)

    def job(name, options, script):
        ours = python("-m", "riskcurve", name, *options)
        return f"riskcurve {name}", ours, [python("-c", script, path, sizes)], None

    file = path, "--target", "y"
    tuned = "--n", sizes, "--alpha", "auto", "--repeats", 10
    yield job("measure", [*file, *tuned], SCRIPT + MEASURE_SCRIPT)
    yield job("forecast", file, SCRIPT + BOOSTING_SCRIPT)
    yield job("report", file, SCRIPT + BOOSTING_SCRIPT)
    curve = "--sizes", "125,250,500,1000", "--scores", "0.27,0.21,0.17,0.15", "--n", 4000
    yield job("extrapolate", [*curve, "--metric", "error_rate"], POWER_LAW_SCRIPT)


def main(sizes=SIZES, only=""):
    warnings.filterwarnings("ignore", module="sklearn")
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            X, y, X_test, y_test = data = table(*SIZES[size])
            classes = X, 1 * (y > 0.3), X_test, 1 * (y_test > 0.3)
            jobs = (
                *curves(data, classes),
                *estimators(data, classes),
                *analyses(data),
                *commands(data, folder),
            )
            results[size] = {
                job[0]: ratio(f"{job[0]}, {size}", *job[1:]) for job in jobs if only in job[0]
            }
    print(pd.DataFrame(results).fillna("").to_string())
