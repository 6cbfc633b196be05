"""The cost of a report: its time in `RidgeCV` fits, its memory, and its false alarms."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from timing import TABLES, compare, peak_bytes, public_table, report

import riskcurve as rc

MOST_FITS, MOST_MEMORY = 100, 4
ALPHAS = np.logspace(-3, 6, 100)
LARGE = [(100_000, 500), (500, 100_000)]
NOISE = [(10, 3), (12, 30), (20, 19), (30, 5), (60, 58), (50, 500), (100, 20), (200, 1), (200, 200)]


def same_least_error(found, peer):
    return np.isclose(found.by_penalty.best.test, -peer.best_score_, rtol=0.01)


def speed(names=TABLES):
    for name in names:
        table = public_table(name)
        X, y = rc.TableEncoder().fit_transform(table.X), table.y.to_numpy(float)
        compare(
            f"diagnose, {name}",
            partial(rc.diagnose, table.X, table.y, standardize=True),
            partial(RidgeCV(ALPHAS).fit, X, y),
            agree=same_least_error,
            target=1 / MOST_FITS,
        )


def memory(shapes=LARGE):
    rc.diagnose(np.eye(12), np.arange(12))  # so that imports are not counted
    for rows, columns in shapes:
        rng = np.random.default_rng(0)
        X = rng.standard_normal((rows, columns))
        y = X @ rng.standard_normal(columns) / np.sqrt(columns) + rng.standard_normal(rows)
        for label, groups in (("", None), (", in groups", np.arange(rows) // 10)):
            held = peak_bytes(partial(rc.diagnose, X, y, groups=groups, standardize=True))
            title, ratio = f"diagnose, {rows:,} x {columns:,}{label}", held / X.nbytes
            report(title, f"{ratio:.2f} times the data's memory", ratio <= MOST_MEMORY)


def false_alarms(seeds=30):
    alarms = []
    for (rows, columns), seed in product(NOISE, range(seeds)):
        rng = np.random.default_rng([rows, columns, seed])
        X = pd.DataFrame(rng.standard_normal((rows, columns)))
        X["site"] = rng.choice(list("abcdefgh"), rows)
        found = rc.diagnose(X, rng.standard_normal(rows), standardize=True)
        curved = found.nonlinear and found.nonlinear.is_better
        raised = found.is_learnable, found.leaks, found.hidden_groups, found.wild_rows, curved
        alarms.append(list(map(bool, raised)))
    names = "a signal", "a leak", "hidden groups", "wild rows", "a nonlinearity"
    for name, count in zip(names, np.sum(alarms, axis=0), strict=True):
        report(f"pure noise shows {name}", f"{count} of {len(alarms)}", count <= 0.02 * len(alarms))


def main():
    speed()
    memory()
    false_alarms()
