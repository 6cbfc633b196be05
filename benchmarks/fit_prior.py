"""Fit the prior of `extrapolate` to the Learning Curve Database, and write it into the package.

Run it as ``python benchmarks/fit_prior.py``. It uses the two thirds of the tables that are not
`is_held_out`; ``run.py extrapolation`` scores the result on the others.
"""

import json
from dataclasses import asdict, replace
from importlib import resources

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from timing import SHARED

from riskcurve.analysis.extrapolation.measured import Prior

METRICS, MULTIPLES = ("error_rate", "auc", "log_loss"), (2, 4, 8)
LAST_SIZES = 2 ** np.arange(7, 13)
POINTS = 7  # three doublings, at the database's two sizes for each
START = Prior(0.1, 0.15, 0.05, 0.01, 0.5, 0.5, 0.4, 0.85, 0.6, 0.5, 0.5, 1.2)


def is_held_out(openml_id):
    return openml_id % 3 == 0


def cases(metric, held_out):
    """Each curve up to each of `LAST_SIZES`, in errors, and its test errors at the `MULTIPLES`."""
    table = pd.read_csv(SHARED / "lcdb" / "curves.csv.gz")
    table = table[(table.metric == metric) & (is_held_out(table.openml_id) == held_out)]
    table["stderr"] = table.validation_sd / np.sqrt(table.fits)
    if metric == "auc":
        table[["train", "validation", "test"]] = 1 - table[["train", "validation", "test"]]
    for _, curve in table.sort_values("n").groupby(["openml_id", "learner"]):
        test = curve.test[curve.test > 1e-4].set_axis(curve.n[curve.test > 1e-4])
        for last in np.intersect1d(LAST_SIZES, curve.n):
            past, future = curve[curve.n <= last], test.reindex(last * np.array(MULTIPLES))
            if len(past) >= POINTS and (past.validation > 1e-4).all() and future.notna().any():
                yield past, future.to_numpy()


def arrays(metric):
    """Every case twice: whole, and as four or three sizes with no more than their scores."""
    pasts, futures = zip(*cases(metric, held_out=False), strict=True)
    columns = ["n", "validation", "stderr", "train"]
    n, error, stderr, train = np.array([past[columns].tail(POINTS) for past in pasts]).transpose(
        2, 0, 1
    )
    is_left_out = np.tile(np.arange(POINTS) % 2 == 1, (len(n), 1))
    is_left_out[::2, 0] = True
    variances = np.vstack([np.nan_to_num(stderr / error) ** 2, 1e4 * is_left_out])
    gaps = np.append(1 - train[:, -1] / error[:, -1], np.full(len(n), np.nan))
    back, logs, truth = (
        np.vstack([a, a]) for a in (np.log2(n[:, -1:] / n), np.log(error), np.log(futures))
    )
    return (back, logs, variances[..., None] * np.eye(POINTS)), gaps, truth.T


def improved(prior, names, loss, evaluations):
    """The prior with these constants, all positive, moved to lower the loss."""

    def moved(logs):
        return replace(prior, **dict(zip(names, np.exp(logs).tolist(), strict=True)))

    start = np.log([getattr(prior, name) for name in names])
    simplex = np.vstack([start, start + 0.3 * np.eye(len(names))])
    options = {"maxfev": evaluations, "initial_simplex": simplex}
    return moved(minimize(lambda x: loss(moved(x)), start, method="Nelder-Mead", options=options).x)


def fitted(metric):
    points, gaps, truth = arrays(metric)
    ahead, prior = np.log2(MULTIPLES)[:, None], START

    def misses(prior, trend):
        return truth - (trend.level - prior.gain(trend, gaps, ahead))

    def interval_score(prior):
        down, up = prior.half_widths(trend, ahead)
        miss = misses(prior, trend)
        return np.nanmean(down + up + 20 * (np.maximum(miss - up, 0) + np.maximum(-miss - down, 0)))

    # The slopes' own mean and spread are read off the curves. A search would make them anything.
    slopes = points[1][:, -3] - points[1][:, -1]
    prior = replace(prior, usual_slope=np.median(slopes), slope_sd=np.clip(slopes, -1, 1).std())
    for _ in range(2):
        trend = prior.local_trend(*points)
        names = ["carried", "by_gap", "cap", "decay", "usual_gap"]
        prior = improved(prior, names, lambda p, t=trend: np.nanmean(np.abs(misses(p, t))), 600)
        names = ["wander", "roughness"]
        prior = improved(
            prior, names, lambda p: np.nanmean(np.abs(misses(p, p.local_trend(*points)))), 30
        )
    trend = prior.local_trend(*points)
    names = ["width_by_slope", "width_by_doubt", "skew"]
    return improved(prior, names, interval_score, 600)


if __name__ == "__main__":
    priors = {
        metric: {name: float(f"{value:.3g}") for name, value in asdict(fitted(metric)).items()}
        for metric in METRICS
    }
    path = resources.files("riskcurve.analysis.extrapolation") / "prior.json"
    path.write_text(json.dumps(priors, indent=2) + "\n")
    print(pd.DataFrame(priors))
