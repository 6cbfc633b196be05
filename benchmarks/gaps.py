"""Filling gaps: the held-out error that blanks cost, and the time beside one ridge fit."""

from functools import partial

import numpy as np
import pandas as pd
import timing
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from timing import SHARED, compare, report

import riskcurve as rc

BLANKED, DRAWS = 0.01, 3
TARGETED = ("gasoline", "wheat", "concrete")
TABLES = timing.TABLES | {
    "concrete": ("modeldata/concrete.csv", "compressive_strength", ()),
    "car_prices": ("modeldata/car_prices.csv", "Price", ()),
    "biomass": ("modeldata/biomass.csv", "HHV", ("sample", "dataset")),
    "deliveries": ("modeldata/deliveries.csv.gz", "time_to_delivery", ()),
    "Chicago": ("modeldata/Chicago.csv.gz", "ridership", ()),
    "churn": ("modeldata/mlc_churn.csv", "churn", ()),
    "credit": ("modeldata/credit_data.csv", "Status", ()),
    "lending": ("modeldata/lending_club.csv.gz", "Class", ()),
    "attrition": ("modeldata/attrition.csv", "Attrition", ()),
    "hpc": ("modeldata/hpc_data.csv", "class", ()),
    "leaves": ("modeldata/leaf_id_flavia.csv", "species", ()),
}


def blanked(frame, seed):
    numbers = frame.select_dtypes("number").astype(float)
    is_blank = np.random.default_rng(seed).random(numbers.shape) < BLANKED
    return pd.concat([numbers.mask(is_blank), frame.drop(columns=numbers.columns)], axis=1)


def with_means(train, test):
    means = train.select_dtypes("number").mean()
    return train.fillna(means), test.fillna(means)


def held_out_mse(frame, y, seed, prepare=lambda *parts: parts):
    squares = []
    for train, test in KFold(5, shuffle=True, random_state=seed).split(frame):
        X_train, X_test = prepare(frame.iloc[train], frame.iloc[test])
        encoder = rc.TableEncoder().fit(X_train)
        model = rc.TunedRidge().fit(encoder.transform(X_train), y[train])
        squares.append(np.square(model.predict(encoder.transform(X_test)) - y[test]))
    return np.concatenate(squares).mean()


def accuracy():
    for name, (file, target, drop) in TABLES.items():
        table = rc.read_table(SHARED / file, target=target, drop=drop)
        is_labels = table.y.dtype == "category"
        y = (pd.get_dummies(table.y) if is_labels else table.y).to_numpy(float)
        errors = [
            [
                held_out_mse(table.X, y, seed),
                held_out_mse(blanked(table.X, seed), y, seed),
                held_out_mse(blanked(table.X, seed), y, seed, with_means),
            ]
            for seed in range(DRAWS)
        ]
        intact, ours, means = np.sqrt(np.mean(errors, axis=0))
        report(
            f"{name}, RMSE with 1% blanked",
            f"{ours / intact:.3f} of intact, {ours / means:.3f} of filling with means",
            ours <= 1.01 * means and (ours <= 1.05 * intact or name not in TARGETED),
        )


def speed():
    rng = np.random.default_rng(0)
    for n, d in (200_000, 50), (5000, 300), (300, 5000):
        X = rng.normal(size=(n, 20)) @ rng.normal(size=(20, d)) + 0.3 * rng.normal(size=(n, d))
        frame, y = blanked(pd.DataFrame(X), 0), X[:, 0] + rng.normal(size=n)

        def with_means_and_ridge(frame=frame, y=y):
            return Ridge().fit(SimpleImputer().fit_transform(frame), y)

        compare(
            f"{n:,} x {d:,}: TableEncoder, against SimpleImputer and one Ridge fit",
            partial(rc.TableEncoder(standardize=False).fit_transform, frame),
            with_means_and_ridge,
            agree=lambda filled, _, X=X: np.square(filled - X).mean() < BLANKED * 0.3,
            target=1 / 8,
        )


def main():
    speed()
    accuracy()
