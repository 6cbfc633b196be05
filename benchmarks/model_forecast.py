"""Back-test of the forecast for any model: pilots against the error at 4 and 8 times their rows.

The score is the mean absolute log ratio of forecast to measured squared error (for classes, the
Brier score), averaged over tasks. The baseline is the better of a two- and a three-parameter power
law through the pilot's learning curve at four sizes. The floor is the pilot's own error times the
true gain. The truth for the default is the error of whichever model is best at that size.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from extrapolation import power_law
from model_tasks import HELD_OUT, KINDS
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from timing import report

import riskcurve as rc
from riskcurve.analysis.extrapolation.errors import errors_of
from riskcurve.analysis.models.comparison import Comparison
from riskcurve.analysis.models.held_out import HeldOutCurve, fitted_model
from riskcurve.analysis.models.study import Study
from riskcurve.learners.base import FitOptions, as_learner
from riskcurve.learners.mean import Mean
from riskcurve.selection.metrics import METRICS, MSE
from riskcurve.tables.dataset import Dataset

DRAWS = {100: 6, 250: 4, 1000: 2}  # for each size of pilot
MULTIPLES, SEED = (4, 8), 31415
FEWEST_TEST_ROWS, MOST_TEST_ROWS = 100, 2000


def forest(has_classes):
    if has_classes:
        return RandomForestClassifier(40, min_samples_leaf=2)
    return RandomForestRegressor(40, min_samples_leaf=2, max_features=0.3)


def metrics_for(has_classes):
    return (MSE, METRICS["auc"], METRICS["log_loss"]) if has_classes else (MSE,)


def drawn(n, y, groups, rng):
    """About n random rows, in whole groups, and the others."""
    groups = np.arange(len(y)) if groups is None else groups
    order = np.argsort(rng.permutation(groups.max() + 1)[groups], kind="stable")
    is_taken = np.isin(groups, groups[order[:n]])
    return rng.permutation(np.flatnonzero(is_taken)), rng.permutation(np.flatnonzero(~is_taken))


def true_errors(X, y, groups, n, rng):
    """Each model's mean error in each metric, when fitted to n rows."""
    data = Dataset.of_features(X, y, groups=groups)
    learners = {
        "mean": Mean(),
        "logistic" if data.has_classes else "ridge": rc.Logistic()
        if data.has_classes
        else rc.Ridge("auto"),
        "kernel_ridge": rc.KernelRidge(n_landmarks=1000),
        "boosted_trees": rc.BoostedTrees(),
        "forest": as_learner(forest(data.has_classes)),
    }
    errors = []
    for repeat in range(int(np.clip(max(4000 / n, 4000 / (len(y) - n)), 2, 20))):
        train, test = drawn(n, y, groups, rng)
        test = test[:MOST_TEST_ROWS]
        for name, learner in learners.items():
            model = fitted_model(learner, data.take(train), FitOptions(seed=repeat))
            predictions = model(X[test], "probabilities" if data.has_classes else "values")
            for metric in metrics_for(data.has_classes):
                error = errors_of(metric, metric.score(data.y[test], predictions))
                errors.append((name, metric.name, float(error)))
    means = pd.DataFrame(errors, columns=["model", "metric", "error"]).groupby(["model", "metric"])
    means = means.error.mean().unstack()
    means.loc["default"] = means.loc[means.drop("forest").mse.idxmin()]
    return means


def pilot(X, y, groups, learner):
    """The models as `forecast` measures them, and each one's curve at an eighth of the rows."""
    study = Study.of(
        X, y, learner, "mse", groups=groups, time=None, shuffle=None, standardize=True, rng=0
    )
    comparison = Comparison(study, metrics_for(study.data.has_classes))
    smallest = {}
    for name, curve in comparison.curves.items():
        plan = replace(curve.plan, shares=(curve.plan.shares[0] / 2,))
        smallest[name] = HeldOutCurve(plan, curve.learner, curve.responses)
        smallest[name].measure_next_size()
    return comparison, smallest


def pilots(X, y, groups):
    """Each pilot's size, the true errors by size, and its two comparisons."""
    rng, is_labels = np.random.default_rng(SEED), y.dtype.kind in "OU"
    most, truth = len(y) - FEWEST_TEST_ROWS, {}
    for n in (n for n in DRAWS if MULTIPLES[0] * n <= most):
        for size in (4 * n // 5, *(k * n for k in MULTIPLES)):
            if size <= most and size not in truth:
                truth[size] = true_errors(X, y, groups, size, rng)
        for _ in range(DRAWS[n]):
            rows, _ = drawn(n, y, groups, rng)
            if is_labels and pd.Series(y[rows]).value_counts().iloc[1:2].sum() < 2:
                continue  # nobody would forecast from one row of a class
            some = X[rows], y[rows], None if groups is None else groups[rows]
            yield n, truth, pilot(*some, "auto"), pilot(*some, forest(is_labels))


def trials(n, truth, default, of_forest):
    """For each model, metric and multiple: every method's absolute log error, and the coverage."""
    multiples = [k for k in MULTIPLES if k * n in truth]
    sizes = n * np.array(multiples, float)
    for model in ("default", "boosted_trees", "forest", "logistic"):
        comparison, smallest = of_forest if model == "forest" else default
        name = comparison.best if model in ("default", "forest") else model
        if name not in comparison.curves:
            continue
        for metric in comparison.metrics:
            band = (
                comparison.forecast(metric, sizes)[0]
                if model == "default"
                else comparison.band(name, metric, sizes)
            )
            curve = comparison.error_curve(name, metric)
            known = np.append(smallest[name].sizes, curve.sizes)
            first = np.fmax(
                errors_of(metric, smallest[name].scores(metric)), curve.errors.min() / 4
            )
            errors = np.append(first, curve.errors)
            actual = np.array([truth[k * n].at[model, metric.name] for k in multiples])
            line = np.polyfit(np.log(known), np.log(errors), 1)
            guesses = {
                "two": np.exp(np.polyval(line, np.log(sizes))),
                "three": errors[-1] * power_law(known, errors / errors[-1], sizes),
                "forecast": band.test,
                "floor": errors[-1] * actual / truth[4 * n // 5].at[model, metric.name],
            }
            yield pd.DataFrame(
                {"model": model, "metric": metric.name, "rows": n, "multiple": multiples}
                | {method: np.abs(np.log(guess / actual)) for method, guess in guesses.items()}
                | {
                    "covers": (band.low <= actual) & (actual <= band.high),
                    "above": actual > band.high,
                }
            )


def mean_over_tasks(scores):
    means = scores.groupby(["task", "model"]).mean(numeric_only=True).mean()
    baseline = means[["two", "three"]].min()
    closed = (baseline - means.forecast) / (baseline - means.floor)
    detail = f"{means.forecast:.3f}; baseline {baseline:.3f}, floor {means.floor:.3f}"
    return closed, means.covers, f"{detail}; {scores.task.nunique()} tasks"


def summarize(scores):
    for (metric, multiple), part in scores.groupby(["metric", "multiple"], sort=False):
        title = f"{metric}, {multiple} times"
        closed, covered, detail = mean_over_tasks(part)
        is_met = 0.85 <= covered <= 0.95 and (closed >= 0.5 or multiple != MULTIPLES[0])
        report(title, f"closes {closed:.0%}, covers {covered:.0%}", is_met, detail)
        if metric != "mse":
            continue
        for model, of_model in part.groupby("model"):
            closed, covered, detail = mean_over_tasks(of_model)
            print(f"       {model}: closes {closed:.0%}, covers {covered:.0%}  ({detail})")
        for kind, names in KINDS.items():
            if part.task.isin(names).any():
                covered = mean_over_tasks(part[part.task.isin(names)])[1]
                report(f"  {kind}", f"covers {covered:.0%}", covered >= 0.75)


def main(tasks=HELD_OUT):
    scores = [
        each.assign(task=name)
        for name, load in tasks.items()
        for measured in pilots(*load())
        for each in trials(*measured)
    ]
    summarize(pd.concat(scores))
