"""The cost of a report: its time beside a learning curve, its memory, and its false alarms."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import learning_curve
from threadpoolctl import threadpool_limits
from timing import MODEL_TABLES, TABLES, peak_bytes, public_table, report, seconds

import riskcurve as rc
from riskcurve.report.page import render

# A small table may take this many seconds, however quick the peer is.
SMALL, A_FEW_SECONDS, MOST_MEMORY = 1500, 3, 6
LARGE = [(50_000, 200), (200, 50_000)]
NOISE = [(10, 3), (12, 30), (20, 19), (30, 5), (60, 58), (50, 500), (100, 20), (200, 1), (200, 200)]


def whole_report(table):
    return render(rc.diagnose(table.X, table.y))


def speed(names=TABLES | MODEL_TABLES):
    for name in names:
        table = public_table(name)
        has_classes = table.y.dtype == "category"
        trees = HistGradientBoostingClassifier if has_classes else HistGradientBoostingRegressor
        X = table.X.select_dtypes(exclude="datetime")
        with threadpool_limits(2):
            ours = seconds(partial(whole_report, table), budget=0.1)[0]
            peer = seconds(partial(learning_curve, trees(), X, table.y), budget=0.1)[0]
        is_met = ours <= max(peer, A_FEW_SECONDS * (len(X) <= SMALL))
        report(
            f"report, {name}", f"{peer / ours:.2f}x", is_met, f"{ours:.2f} s against {peer:.2f} s"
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
