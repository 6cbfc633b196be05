"""Tables of training runs, public and synthetic, and the published way to fit them."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import huber

SHARED = Path(__file__).parents[2] / "shared" / "data"
DELTA = 1e-3
# Log floor, log size coefficient, size exponent, log data coefficient, data exponent.
_LOG_COEFS, _POWERS = np.arange(0, 30, 5.0), np.arange(0, 2.5, 0.5)
PUBLISHED_STARTS = np.array(
    list(itertools.product(np.arange(-1, 1.5, 0.5), _LOG_COEFS, _POWERS, _LOG_COEFS, _POWERS))
)


def columns(frame, loss):
    return {
        name: frame[column].to_numpy(float)
        for name, column in {"size": "params", "data": "tokens", "loss": loss}.items()
    }


def chinchilla_runs():
    frame = pd.read_csv(SHARED / "chinchilla/svg_extracted_data.csv").iloc[5:]
    size = frame["Model Size"]
    return columns(frame.assign(params=size, tokens=frame["Training FLOP"] / (6 * size)), "loss")


def overtraining_groups():
    return dict(list(pd.read_csv(SHARED / "overtraining/runs.csv").groupby("dataset_name")))


def subset(runs, kept):
    return {name: values[kept] for name, values in runs.items()}


def sweeps():
    """Each public table of runs that see their data once, with the name of its source."""
    yield "Chinchilla", chinchilla_runs()
    for runs in overtraining_groups().values():
        yield "over-training", columns(runs, "loss_c4_val")
    files = [SHARED / "loss_to_loss" / name for name in ("sweep.csv", "extrapolation.csv")]
    for _, runs in pd.concat(map(pd.read_csv, files)).groupby("data"):
        yield "loss-to-loss", columns(runs, "val_loss")
    runs = pd.read_csv(SHARED / "datablations/runs.csv")
    yield "datablations", columns(runs[runs["tokens"] <= 1.01 * runs["unique_tokens"]], "loss")


def random_table(seed):
    """From 10 to 300 runs of a random law, with 0.1% to 5% of noise; half have outliers."""
    rng = np.random.default_rng(seed)

    def spread(low, high, count=None):
        return np.exp(rng.uniform(np.log(low), np.log(high), count))

    count = round(spread(10, 300))
    size = spread(1e7, 1e7 * spread(30, 3000), count)
    data = size * spread(2, 500, count) if seed % 3 else spread(1e9, 1e12, count)
    loss = rng.uniform(0, 3)
    for amount in (size, data):
        loss = loss + spread(0.2, 2) * (amount / np.median(amount)) ** -spread(0.08, 0.9)
    noise = spread(1e-3, 0.05) * rng.standard_normal(count)
    noise += seed % 2 * (rng.random(count) < 0.08) * rng.uniform(0.05, 0.5, count)
    return {"size": size, "data": data, "loss": loss * np.exp(noise)}


def recipe(runs, starts, **options):
    """L-BFGS-B with the analytic gradient from each start; the best result."""
    x, z, y = (np.log(runs[name]) for name in ("size", "data", "loss"))

    def objective(p):
        logs = np.stack([np.full_like(x, p[0]), p[1] - p[2] * x, p[3] - p[4] * z])
        top = logs.max(axis=0)
        terms = np.exp(logs - top)
        total = terms.sum(axis=0)
        residual = top + np.log(total) - y
        pull = residual.clip(-DELTA, DELTA)
        e, a, b = terms * (pull / total)
        return pull @ (residual - pull / 2), np.array([e.sum(), a.sum(), -a @ x, b.sum(), -b @ z])

    fits = (minimize(objective, start, jac=True, method="L-BFGS-B", **options) for start in starts)
    return min(fits, key=lambda fit: fit.fun)


def variant(law, runs, asked, weight=1.0, product=False):
    """The predictions of a refit of `law` with weights, or with the product of its two terms."""
    x, z = (np.log(runs[name]).mean() for name in ("size", "data"))

    def log_loss(p, size, data):
        first = np.exp(p[1] - p[2] * (np.log(size) - x))
        second = np.exp(p[3] - p[4] * (np.log(data) - z))
        return np.log(np.maximum(p[0] + first + second + product * p[5] * first * second, 1e-9))

    def objective(p):
        residuals = log_loss(p, runs["size"], runs["data"]) - np.log(runs["loss"])
        return np.sum(weight * huber(DELTA, residuals)) / DELTA

    floor, size_coef, b, data_coef, a = law.parameters.values()
    start = [floor, np.log(size_coef) - b * x, b, np.log(data_coef) - a * z, a, 0]
    bounds = [(0, None), *[(-20, 5), (1e-4, 5)] * 2, (None, None)]
    best = minimize(
        objective, start, method="SLSQP", bounds=bounds, tol=1e-10, options={"maxiter": 500}
    )
    return np.exp(log_loss(best.x, **asked))


def multi_start(runs, count):
    """The least objective from `count` of the published starts, the best run to convergence."""
    starts = np.random.default_rng(0).permutation(PUBLISHED_STARTS)[:count]
    bounds = [(None, None), *[(None, None), (1e-4, 10)] * 2]
    best = recipe(runs, starts, bounds=bounds)
    return recipe(runs, [best.x], bounds=bounds, options={"ftol": 0, "gtol": 1e-13}).fun
