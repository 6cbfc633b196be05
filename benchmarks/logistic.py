"""`TunedLogistic` against `LogisticRegressionCV`, in time and in held-out log loss."""

import warnings
from functools import partial

import numpy as np
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from timing import compare, documents, public_arrays, report

import riskcurve as rc

# The solver's constants were chosen on small samples of these. They had no part in the others.
CLASS_TABLES = ["churn", "credit", "lending", "attrition", "hpc", "leaves"]
# Regression tables, with their targets cut into so many classes of equal size.
CUT_TABLES = {
    "concrete": 2,
    "cars": 3,
    "biomass": 2,
    "Ames": 2,
    "communities": 3,
    "WHO": 2,
    "deliveries": 4,
}
SHAPES = [(300, 3000, 2), (1500, 1200, 2), (30_000, 60, 2), (8000, 300, 7), (900, 9000, 4)]


def tasks():
    for name in CLASS_TABLES:
        yield name, *public_arrays(name)
    for name, k in CUT_TABLES.items():
        X, y = public_arrays(name)
        yield f"{name} in {k} classes", X, np.quantile(y, np.arange(1, k) / k).searchsorted(y)
    rng = np.random.default_rng(1)
    for n, d, k in SHAPES:
        X = rng.normal(size=(n, d)) + rng.normal(size=(n, 10)) @ rng.normal(size=(10, d)) / 4
        logits = X @ rng.normal(size=(d, k)) * 2 / np.sqrt(d)
        yield f"{n} x {d}, {k} classes", X, (logits + rng.gumbel(size=(n, k))).argmax(axis=1)
    X = documents(15_000, 80_000, 100, rng)
    logits = 4 * X @ rng.normal(size=(80_000, 3))
    yield (
        "tf-idf, 15000 x 80000, 3 classes",
        X,
        (logits + rng.gumbel(size=logits.shape)).argmax(axis=1),
    )


def main():
    warnings.filterwarnings("ignore", module="sklearn")
    models = rc.TunedLogistic(), LogisticRegressionCV(scoring="neg_log_loss")
    ratios = []
    for name, X, y in tasks():
        losses = np.zeros(2)
        for seed in range(10 if X.size < 10**6 else 2):
            X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=seed)
            fits = [partial(model.fit, X_train, y_train) for model in models]
            losses += [log_loss(y_test, fit().predict_proba(X_test)) for fit in fits]
        ratios.append(compare(name, *fits, agree=lambda *_: True, target=3, budget=1))
        report(
            "  log loss over the peer's",
            f"{losses[0] / losses[1]:.3f}",
            losses[0] < 1.02 * losses[1],
        )
    report("Geometric mean", f"{gmean(ratios):.1f}x", gmean(ratios) >= 10)
