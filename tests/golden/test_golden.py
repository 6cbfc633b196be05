"""Curves, estimators and forecasts keep their stored values.

Running this file as a script stores the values anew. Do that only for a change that the changelog
lists, and name the cases that it is meant to change: ``python test_golden.py CASE...``.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

import riskcurve as rc

STORED = Path(__file__).with_name("values.json")

RNG = np.random.default_rng(0)
WIDE = RNG.normal(size=(90, 120)) / np.sqrt(np.arange(1, 121))
X = WIDE[:, :12]
Y = WIDE.sum(axis=1) + 0.5 * RNG.normal(size=90)
TWO = np.c_[Y, X[:, 0] ** 2 + X[:, 1]]
GROUPS = RNG.permutation(np.arange(90) // 5)
WEIGHTS = RNG.integers(0, 4, 90).astype(float)
LABELS = np.array(["low", "middle", "high"])[np.digitize(Y, [-1, 1])]
FRAME = pd.DataFrame(X * np.arange(1, 13)).add_prefix("x").assign(kind=RNG.choice(list("abc"), 90))
SIZES = {"n": [8, 30, 60], "d": [3, 12], "repeats": 6, "rng": 0}
FIELDS = ("test", "train", "median", "low", "high", "stderr", "sampling_variance", "error_rate")
FIELDS += ("bias", "variance", "norm", "alpha", "steps", "time", "components")
ATTRIBUTES = ("coef_", "intercept_", "alpha_", "steps_", "cv_error_", "cv_predictions_")
ATTRIBUTES += ("cv_errors_", "cv_stderrs_", "degrees_of_freedom_", "cv_error_rate_")


def curve(source, *arguments, **options):
    result = source(*arguments, **options)
    return {name: result[name].values for name in FIELDS if name in result.fields}


def fitted(model, *arguments, **options):
    model.fit(*arguments, **options)
    return {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}


def in_parts(model):
    for rows in np.array_split(np.arange(90), 4):
        model.partial_fit(X[rows], Y[rows])
    return {"coef_": model.coef_, "alpha_": model.alpha_}


def diagnosed(*arguments, **options):
    found = rc.diagnose(*arguments, **options).to_dict()
    return {"alpha": found["alpha"], "steps": found["steps"], **found["error"]}


def decomposed():
    parts = rc.decompose(WIDE[:40], Y[:40], rc.Ridge(0.1), test=(WIDE[40:], Y[40:]))
    return {"bias": parts.bias, "variance": parts.variance, "observed": parts.observed_test}


def causes():
    curves = rc.peak_causes(FRAME, Y, n=[8, 30], standardize=True, repeats=4, rng=0)
    return {name: each.test.values for name, each in curves.items()}


measured, simulated = partial(curve, rc.measure), partial(curve, rc.simulate)
forecast = partial(curve, rc.forecast, learner=rc.Ridge("auto"), n=[45, 90, 360])
PROBLEM = rc.Latent(rc.PowerLaw(1.0, size=40), noise=0.5)
LEARNERS = [
    *(rc.MinNorm(), rc.Ridge([0.1, 3]), rc.Ridge("auto"), rc.Ridge("best"), rc.PCR("auto")),
    *(rc.GradientDescent("auto"), rc.GradientFlow([1, 30]), rc.SGD([20, 90]), rc.SGD("auto")),
]
CASES = {
    **{f"measure {each}": partial(measured, X, Y, each, **SIZES) for each in LEARNERS},
    **{f"simulate {each}": partial(simulated, PROBLEM, each, **SIZES) for each in LEARNERS[:-1]},
    **{
        f"measure {each}": partial(measured, X, TWO, each, **SIZES)
        for each in (LinearRegression(), KNeighborsRegressor(), ExtraTreesRegressor(3))
    },
    "measure every d": partial(measured, WIDE, Y, n=30, d="all", repeats=3, rng=0),
    "measure every n": partial(measured, X, Y, n="all", norm=True, repeats=3, rng=0),
    "measure groups": partial(measured, X, Y, rc.Ridge("auto"), groups=GROUPS, **SIZES),
    "measure in order": partial(measured, X, Y, rc.Ridge("auto"), shuffle=False, **SIZES),
    "measure test set": partial(measured, X[:70], TWO[:70], test=(X[70:], TWO[70:]), **SIZES),
    "measure frame": partial(measured, FRAME, Y, rc.Ridge(1), standardize=True, repeats=4, rng=0),
    "measure labels in order": partial(measured, X, LABELS, shuffle=False, **SIZES),
    "measure features": partial(measured, X, Y, features=rc.RandomFeatures("relu"), **SIZES),
    "theory": partial(curve, rc.theory, PROBLEM, rc.Ridge("best"), n=[8, 30], d=[3, 40]),
    "min norm": partial(fitted, rc.MinNormRegressor(), WIDE, TWO, WEIGHTS),
    "ridge": partial(fitted, rc.TunedRidge(), WIDE, Y),
    "ridge square": partial(fitted, rc.TunedRidge(), WIDE[:, :88], Y),
    "ridge weights": partial(fitted, rc.TunedRidge(rule="one_se"), X, Y, WEIGHTS),
    "ridge gcv": partial(fitted, rc.TunedRidge(cv="gcv", alpha_per_target=True), X, TWO),
    "ridge folds": partial(fitted, rc.TunedRidge([0.1, 1, 10], cv=4), WIDE, TWO, WEIGHTS),
    "ridge groups": partial(fitted, rc.TunedRidge(), X, Y, groups=GROUPS),
    "ridge splitter": partial(fitted, rc.TunedRidge(cv=TimeSeriesSplit(3)), X, Y),
    "ridge in parts": lambda: in_parts(rc.TunedRidge()),
    "ridge in parts, folds": lambda: in_parts(rc.TunedRidge(cv=3)),
    "classifier": partial(fitted, rc.TunedRidgeClassifier(class_weight="balanced"), X, LABELS),
    "early stopping": partial(fitted, rc.EarlyStoppingRegressor(), WIDE, Y),
    "encoder": lambda: {"rows": rc.TableEncoder().fit(FRAME).transform(FRAME[:3])},
    "forecast": partial(forecast, WIDE, Y, standardize=False),
    "forecast frame": partial(forecast, FRAME, TWO, standardize=True),
    "forecast labels": partial(forecast, X, LABELS, standardize=True),
    "forecast groups": partial(forecast, WIDE, Y, groups=GROUPS, standardize=True),
    "forecast unlabeled": partial(
        forecast, FRAME[:40], Y[:40], unlabeled=FRAME[40:], groups=GROUPS[:40], standardize=True
    ),
    "diagnose": partial(diagnosed, WIDE, Y, standardize=True),
    "diagnose frame": partial(diagnosed, FRAME, Y, standardize=True),
    "decompose": decomposed,
    "peak causes": causes,
}


def rounded(values):
    return [float(f"{value:.10g}") for value in np.ravel(values)]


@pytest.mark.filterwarnings("ignore:partial_fit cannot know")
@pytest.mark.parametrize("name", CASES)
def test_values_are_those_stored(name):
    stored, found = json.loads(STORED.read_text())[name], CASES[name]()
    assert found.keys() == stored.keys()
    for field, values in stored.items():
        np.testing.assert_allclose(np.ravel(found[field]), values, 1e-6, 1e-10, err_msg=field)


if __name__ == "__main__":
    values = json.loads(STORED.read_text()) if STORED.exists() else {}
    for name in sys.argv[1:] or CASES:
        values[name] = {field: rounded(each) for field, each in CASES[name]().items()}
    lines = [f"{json.dumps(name)}: {json.dumps(values[name])}" for name in CASES]
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
