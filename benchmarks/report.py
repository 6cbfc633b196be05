"""The cost of a report: its time in `RidgeCV` fits, and its memory on large tables."""

from functools import partial

import numpy as np
from sklearn.linear_model import RidgeCV
from timing import TABLES, compare, peak_bytes, public_arrays, public_table, report

import riskcurve as rc

MOST_FITS, MOST_MEMORY = 100, 4
ALPHAS = np.logspace(-3, 6, 100)
LARGE = [(100_000, 500), (500, 100_000)]


def same_least_error(found, peer):
    return np.isclose(found.by_penalty.error.min(), -peer.best_score_, rtol=0.01)


def speed(names=TABLES):
    for name in names:
        table, (X, y) = public_table(name), public_arrays(name)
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


def main():
    speed()
    memory()
