"""Classifiers' curves against `learning_curve`, and the settings of `BoostedTrees`."""

import warnings
from functools import partial

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import SHARED, compare, report

import riskcurve as rc
from riskcurve._random import stream
from riskcurve.selection.splits import held_out
from riskcurve.tables.dataset import Dataset

SIZES, REPEATS = [100, 300, 1000, 3000], 5
SCORERS = {"auc": ("roc_auc", 1), "log_loss": ("neg_log_loss", -1)}
# The trees' settings were chosen on churn, credit, hpc, concrete and deliveries, and not on these.
HELD_OUT = {
    "attrition.csv": ("Attrition", ()),
    "lending_club.csv.gz": ("Class", ()),
    "car_prices.csv": ("Price", ()),
    "biomass.csv": ("HHV", ("sample", "dataset")),
    "Chicago.csv.gz": ("ridership", ()),
}


def against_learning_curve():
    table = rc.read_table(SHARED / "modeldata/mlc_churn.csv", target="churn")
    frame, y = table.X, np.asarray(table.y == "yes", int)
    array = rc.TableEncoder().fit_transform(frame)
    splits = held_out(Dataset.of(array, y, needs_classes=True), len(y) - SIZES[-1])
    same_splits = [splits.draw(index, stream(0, index)) for index in range(REPEATS)]
    text = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")
    encoder = make_column_transformer(text, remainder=StandardScaler())
    models = {
        "logistic regression": (LogisticRegression(), array),
        "a pipeline on the frame": (make_pipeline(encoder, LogisticRegression()), frame),
        "a forest": (RandomForestClassifier(50, random_state=0), array),
        "boosting on the frame": (HistGradientBoostingClassifier(max_iter=50), frame),
    }
    for name, (model, X) in models.items():
        for metric, (scoring, sign) in SCORERS.items():
            peer = partial(learning_curve, train_sizes=SIZES, cv=same_splits, scoring=scoring)
            compare(
                f"{metric} of {name}, against learning_curve",
                partial(rc.measure, X, y, model, n=SIZES, metric=metric, repeats=REPEATS, rng=0),
                partial(peer, model, X, y),
                agree=lambda ours, theirs, sign=sign: np.allclose(
                    [ours.train, ours.test], sign * np.mean(theirs[1:], axis=2), rtol=1e-6
                ),
                target=1,
                budget=4,
            )


def trees_against_defaults():
    ratios = {}
    for file, (target, drop) in HELD_OUT.items():
        table = rc.read_table(SHARED / "modeldata" / file, target=target, drop=drop)
        has_classes = table.y.dtype == "category"
        default = HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor
        job = {"n": [100, round(0.8 * len(table.y))], "repeats": 5, "rng": 0}
        X = rc.TableEncoder().fit_transform(table.X)
        ours, theirs = (
            rc.measure(X, table.y, model, metric="log_loss" if has_classes else "mse", **job).test
            for model in (rc.BoostedTrees(), default())
        )
        ratios[file] = (ours / theirs).values
    for place, rows in enumerate(["100 rows", "four fifths of the rows"]):
        each = [ratio[place] for ratio in ratios.values()]
        mean = np.exp(np.mean(np.log(each)))
        title = f"BoostedTrees' error over that of scikit-learn's defaults, on {rows}"
        report(title, f"{mean:.2f}", mean <= 1, f"from {min(each):.2f} to {max(each):.2f}")


def main():
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        against_learning_curve()
    trees_against_defaults()
