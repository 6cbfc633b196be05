"""How many new rows the 90% intervals of `predict_interval` cover, on the public tables."""

import numpy as np
from timing import TABLES, public_arrays, report

import riskcurve as rc

NAMES = [*TABLES, "concrete", "cars", "biomass", "deliveries", "Chicago"]


def main():
    for name in NAMES:
        X, y = public_arrays(name)
        n, thirds = min(len(y) * 2 // 3, 500), np.arange(X.shape[1]) * 3 // X.shape[1]
        models = {
            "ridge": rc.TunedRidge(),
            "three groups": rc.TunedRidge(feature_groups=thirds),
            "kernel": rc.TunedKernelRidge(),
            "early stopping": rc.EarlyStoppingRegressor(),
        }
        covered = {title: [] for title in models}
        for seed in range(60 if n < 100 else 10):
            train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [n])
            for title, model in models.items():
                low, high = model.fit(X[train], y[train]).predict_interval(X[test])
                covered[title].append(np.mean((low <= y[test]) & (y[test] <= high)))
        shares = {title: np.mean(each) for title, each in covered.items()}
        figures = ", ".join(f"{title} {share:.1%}" for title, share in shares.items())
        report(
            f"{name}, {n} rows", figures, all(0.87 <= share <= 0.94 for share in shares.values())
        )
