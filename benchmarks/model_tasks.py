"""The real tables of the back-test for any model. Each task gives X, y and any groups."""

from functools import partial

import numpy as np
import pandas as pd
from forecast_tasks import images, standardized
from sklearn.datasets import load_breast_cancer
from timing import public_table

import riskcurve as rc


def task(name, target=None, drop=(), groups=None, transform=None):
    """A public table, with its own target or with another of its columns."""
    table = public_table(name)
    X, y = table.X.drop(columns=list(drop)), table.y
    if target is not None:
        X, y = X.drop(columns=target)[X[target].notna()], X[target].dropna()
    codes = None if groups is None else pd.factorize(X.pop(groups))[0]
    y = y if transform is None else transform(y)
    y = y.cat.remove_unused_categories().astype(str) if y.dtype == "category" else y
    return np.asarray(rc.TableEncoder().fit_transform(X)), np.asarray(y), codes


def pictures(name, n_classes, pool):
    """Digits in a few classes, with their pixels averaged over squares."""
    X, labels = images(name)
    side = round(X.shape[1] ** 0.5) // pool
    X = X.reshape(len(X), side, pool, side, pool).mean(axis=(2, 4)).reshape(len(X), -1)
    return standardized(X), (labels % n_classes).astype(str), None


def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return standardized(X), y.astype(str), None


def leaves():
    """One measurement from the others, on new species."""
    table = public_table("leaves")
    numbers = table.X.select_dtypes("number")
    X, y = numbers.drop(columns="entropy").iloc[:, :25], numbers["entropy"]
    return standardized(X), y.to_numpy(), table.y.cat.codes.to_numpy()


def above(share):
    return lambda y: pd.Series(np.where(y > y.quantile(share), "high", "low"))


# The constants for a table's own curve were chosen on these. No table is in both sets.
DEVELOPMENT = {
    "credit": partial(task, "credit"),
    "credit, income": partial(task, "credit", "Income"),
    "hpc": partial(task, "hpc"),
    "attrition": partial(task, "attrition"),
    "digits, odd": partial(pictures, "digits", 2, 1),
    "cars": partial(task, "cars"),
    "communities": partial(task, "communities"),
    "communities, top 7%": partial(task, "communities", transform=above(0.93)),
    "Chicago": partial(task, "Chicago"),
    "leaves, by species": leaves,
}
HELD_OUT = {
    "churn": partial(task, "churn"),
    "lending": partial(task, "lending"),
    "lending, term": partial(task, "lending", "term", ["sub_grade"]),
    "MNIST, odd": partial(pictures, "MNIST", 2, 4),
    "MNIST, three classes": partial(pictures, "MNIST", 3, 4),
    "breast cancer": cancer,
    "Ames, central air": partial(task, "Ames", "Central Air"),
    "deliveries, slowest 5%": partial(task, "deliveries", transform=above(0.95)),
    "concrete, strongest half": partial(task, "concrete", transform=above(0.5)),
    "WHO, long life, by country": partial(task, "WHO", groups="Country", transform=above(0.5)),
    "concrete": partial(task, "concrete"),
    "biomass": partial(task, "biomass"),
    "deliveries": partial(task, "deliveries"),
    "Ames": partial(task, "Ames"),
    "Ames, year built": partial(task, "Ames", "Year Built", ["Garage Yr Blt"]),
    "lending, credit limit": partial(task, "lending", "total_il_high_credit_limit"),
    "lending, interest": partial(task, "lending", "int_rate", ["sub_grade"]),
    "churn, voice messages": partial(task, "churn", "number_vmail_messages"),
    "WHO, by country": partial(task, "WHO", groups="Country"),
    "WHO, schooling, by country": partial(task, "WHO", "Schooling", groups="Country"),
}
KINDS = {
    "rare classes": ["lending", "Ames, central air", "deliveries, slowest 5%"],
    "heavy tails": ["Ames", "biomass", "lending, credit limit"],
    "groups": [name for name in HELD_OUT if "by country" in name],
}
