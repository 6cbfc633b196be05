"""Back-test of ridge's forecast: small pilots against the error at 4 and 8 times their rows.

The score is the mean absolute log ratio of forecast to measured error, averaged over tasks. The
baseline is the better, over all tasks, of a two- and a three-parameter power law through the
pilot's learning curve. The floor is the pilot's leave-one-out error times the true gain.
"""

import numpy as np
import pandas as pd
from forecast_tasks import DEVELOPMENT, GROUPED, HELD_OUT
from scipy.optimize import nnls
from timing import peak_bytes, report

import riskcurve as rc
from riskcurve.analysis.tuned_ridge import tuned_ridge
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.encoding import Columns

PILOTS, MULTIPLES = (60, 100, 200), (4, 8)
TARGET_MULTIPLE = 4  # the share of the distance that is closed has a target only here
DRAWS, SEED = 20, 2718
FEWEST_TEST_ROWS = 100
CURVE_SHARES, CURVE_DRAWS = np.array([0.25, 0.35, 0.5, 0.7, 1]), 4
RIDGE = rc.Ridge("auto")
METHODS = ["two", "three", "forecast", "unlabeled", "floor"]


def measured(X, y):
    """Tuned ridge's mean test error at each size that the table has the rows for."""
    errors, standardize = {}, isinstance(X, pd.DataFrame)
    for n in {k * pilot for pilot in PILOTS for k in (1, *MULTIPLES)}:
        if n <= len(X) - FEWEST_TEST_ROWS:
            test, repeats = min(len(X) - n, 1500), int(np.clip(16_000 // n, 10, 100))
            curve = rc.measure(
                X, y, rc.Ridge("auto"), n=n, test=test, standardize=standardize, repeats=repeats,
                shuffle=True, rng=SEED,
            )  # fmt: skip
            errors[n] = float(curve.test)
    return errors


def power_laws(X, y, sizes, rng):
    """Both laws at `sizes`, fitted to the leave-one-out error of subsets, and the pilot's own."""
    if isinstance(X, pd.DataFrame):
        columns = Columns.of(X)
        X = columns.learn(standardize=True).matrix(columns)
    y, known = y.reshape(len(y), -1), np.rint(len(y) * CURVE_SHARES)
    errors = []
    for size in known.astype(int):
        subsets = [rng.permutation(len(y))[:size] for _ in range(CURVE_DRAWS)]
        errors.append(
            np.mean([tuned_ridge(Dataset(X[rows], y[rows])).losses.mean() for rows in subsets])
        )
    errors = np.array(errors)
    two = np.exp(np.polyval(np.polyfit(np.log(known), np.log(errors), 1), np.log(sizes)))
    fits = {
        decay: nnls(np.c_[known**0, known**-decay] / errors[:, None], known**0)
        for decay in np.linspace(0.05, 2, 40)
    }
    decay = min(fits, key=lambda decay: fits[decay][1])
    floor, scale = fits[decay][0]
    return two, floor + scale * sizes**-decay, errors[-1]


def trial(X, y, n, truth, rng):
    """One pilot of n rows: each method's log ratio at each multiple, and whether it was covered."""
    order, standardize = rng.permutation(len(X)), isinstance(X, pd.DataFrame)
    pilot, rest = X.take(order[:n], axis=0), X.take(order[n:], axis=0)
    y, sizes = y[order[:n]], np.array([k * n for k in MULTIPLES if k * n in truth])
    actual = np.array([truth[size] for size in sizes])
    two, three, own = power_laws(pilot, y, sizes, rng)
    guesses, covered = {"two": two, "three": three, "floor": own * actual / truth[n]}, {}
    for name, unlabeled in (("forecast", None), ("unlabeled", rest)):
        curve = rc.forecast(pilot, y, RIDGE, n=sizes, unlabeled=unlabeled, standardize=standardize)
        guesses[name] = curve.test.values
        covered[f"{name} covers"] = (curve.low.values <= actual) & (actual <= curve.high.values)
    scores = {name: np.abs(np.log(guesses[name] / actual)) for name in METHODS}
    return pd.DataFrame({"multiple": sizes // n, **scores, **covered})


def back_test(tasks, draws=DRAWS):
    """The mean scores and coverage, by multiple and task."""
    trials = []
    for number, (name, load) in enumerate(tasks.items()):
        X, y = load()
        truth, rng = measured(X, y), np.random.default_rng([SEED, number])
        pilots = [n for n in PILOTS if MULTIPLES[0] * n in truth] * draws
        trials += [trial(X, y, n, truth, rng).assign(task=name) for n in pilots]
    return pd.concat(trials).groupby(["multiple", "task"], sort=False).mean()


def by_groups(name, X, y, groups, count, draws=DRAWS):
    """Pilots of `count` whole groups, against the error on new groups at four times as many."""
    rng, labels = np.random.default_rng(SEED), np.unique(groups)

    def some(count):
        return np.isin(groups, rng.choice(labels, count, replace=False))

    def error(rows):
        curve = rc.measure(
            X[rows], y[rows], rc.Ridge("auto"), test=(X[~rows], y[~rows]), groups=groups[rows],
            repeats=1, rng=SEED,
        )  # fmt: skip
        return float(curve.test)

    actual, trials = np.mean([error(some(4 * count)) for _ in range(2 * draws)]), []
    for rows in (some(count) for _ in range(2 * draws)):
        curve = rc.forecast(
            X[rows], y[rows], RIDGE, n=4 * int(rows.sum()), groups=groups[rows], standardize=False
        )
        misses = np.abs(np.log(np.array([curve.test, curve.attrs["cv_error"]]) / actual))
        trials.append([*misses, float(curve.low) <= actual <= float(curve.high)])
    score, unchanged, covered = np.mean(trials, axis=0)
    print(f"{name}, {count} groups: {score:.3f} (no change: {unchanged:.3f}), covers {covered:.0%}")


def memory(rows, columns):
    rng = np.random.default_rng(SEED)
    X = rng.standard_normal((rows, columns))
    y = X[:, :10].sum(axis=1) + rng.standard_normal(rows)
    times = peak_bytes(lambda: rc.forecast(X, y, RIDGE, standardize=False)) / X.nbytes
    report(f"memory beside {rows:,} x {columns:,}", f"{times:.1f} times the data", times <= 2)


def summarize(title, scores):
    for multiple in MULTIPLES:
        table = scores.loc[multiple]
        print(f"\n{title}, at {multiple} times\n{table.round(3).to_string()}")
        mean = table.mean()
        baseline = mean[["two", "three"]].min()
        for method, wanted in (("forecast", 1 / 2), ("unlabeled", 2 / 3)):
            closed = (baseline - mean[method]) / (baseline - mean["floor"])
            label, covered = f"{title}, {multiple} times, {method}", mean[f"{method} covers"]
            detail = f"{mean[method]:.3f}; baseline {baseline:.3f}, floor {mean['floor']:.3f}"
            if multiple == TARGET_MULTIPLE:
                report(f"{label}: distance closed", f"{closed:.0%}", closed >= wanted, detail)
            else:
                print(f"     {label}: distance closed: {closed:.0%}  ({detail})")
            report(f"{label}: coverage", f"{covered:.0%}", 0.85 <= covered <= 0.95)


def main():
    summarize("Held-out tasks", back_test(HELD_OUT))
    summarize("Development tasks", back_test(DEVELOPMENT, draws=8))
    print()
    for name, load in GROUPED.items():
        for count in (15, 30):
            by_groups(name, *load(), count)
    memory(100_000, 500)
    memory(500, 100_000)
