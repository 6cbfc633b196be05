"""How often the 95% intervals of a scaling law hold the truth, beside a plain bootstrap's."""

import numpy as np
import pandas as pd

import riskcurve as rc
from riskcurve.scaling.allocation import best_split

TRUTH = {
    "floor": 1.8,
    "size_coef": 480.0,
    "size_exponent": 0.35,
    "data_coef": 2100.0,
    "data_exponent": 0.37,
}
TRUE_VECTOR = np.array([[1.8, np.log(480), 0.35, np.log(2100), 0.37]])
# One run among the others, and one far beyond them.
ASKED = {"size": np.array([1e9, 7e10]), "data": np.array([2e10, 1.4e12])}
BUDGET = 1e23
RESAMPLES = 300
SETTINGS = [
    (25, "grid", "1%"),
    (25, "scattered", "1%"),
    (25, "scattered", "heavy"),
    (25, "scattered", "0.05%"),
    (200, "scattered", "1%"),
    (200, "scattered", "heavy"),
]


def true_loss(size, data):
    floor, size_coef, b, data_coef, a = TRUTH.values()
    return floor + size_coef / size**b + data_coef / data**a


def noisy_loss(size, data, noise, rng):
    """Heavy noise is Student's t with 3 degrees of freedom, and larger for smaller models."""
    if noise == "heavy":
        error = 0.006 * rng.standard_t(3, len(size)) * (size / 5e8) ** -0.25
    else:
        error = float(noise[:-1]) / 100 * rng.standard_normal(len(size))
    return true_loss(size, data) * np.exp(error)


def synthetic_runs(count, design, noise, rng):
    if design == "grid":
        size, data = np.reshape(np.meshgrid(np.logspace(7, 10, 5), np.logspace(9, 12, 5)), (2, -1))
    else:
        size = 5e7 * 100 ** rng.random(count)
        data = size * 2 * 100 ** rng.random(count)
    return {"size": size, "data": data, "loss": noisy_loss(size, data, noise, rng)}


def quantities(law, vectors, asked):
    """For each vector: the parameters, the losses at `asked`, and the best size."""
    form = law.estimate.regression.form
    parameters = np.where([False, True, False, True, False], np.exp(vectors.clip(max=700)), vectors)
    losses = form.loss(vectors, np.log([asked["size"], asked["data"]]))
    best = np.exp(best_split(form, vectors, np.log(BUDGET / 6))[0])[:, None]
    return np.hstack([parameters, losses, best])


def plain_bootstrap(law, asked, rng, resamples=RESAMPLES):
    """Percentile intervals from runs drawn with replacement, each refitted to convergence."""
    regression = law.estimate.regression
    runs = len(regression.runs)
    counts = rng.multinomial(runs, np.full(runs, 1 / runs), resamples).astype(float)
    refits = regression.refit(law.estimate.theta, counts)
    return np.quantile(quantities(law, refits, asked), [0.025, 0.975], axis=0)


def one_table(setting, seed):
    """Whether each interval holds its truth: ours in the first row, plain ones in the second."""
    rng = np.random.default_rng(seed)
    law = rc.fit_scaling_law(**synthetic_runs(*setting, rng), bootstrap=RESAMPLES, rng=rng)
    predicted = law.predict_interval(**ASKED)
    ours = [
        *law.intervals.values(),
        *zip(predicted.mean_low, predicted.mean_high, strict=True),
        law.allocate(BUDGET).intervals["size"],
        *zip(predicted.low, predicted.high, strict=True),
    ]
    plain = plain_bootstrap(law, ASKED, rng)
    ends = np.array([np.transpose(ours), np.hstack([plain, plain[:, 5:7]])])
    new_runs = noisy_loss(**ASKED, noise=setting[2], rng=rng)
    truth = np.append(quantities(law, TRUE_VECTOR, ASKED), new_runs)
    return (ends[:, 0] <= truth) & (truth <= ends[:, 1])


def coverage(setting, seeds):
    names = [*TRUTH, "mean near", "mean far", "best size", "run near", "run far"]
    shares = np.mean([one_table(setting, seed) for seed in seeds], axis=0)
    return pd.DataFrame(shares, ["ours", "plain"], names)


def checkpoints(n_runs, seed):
    """Whether intervals hold the typical loss among the runs: by run, then as independent rows.

    Each run has 20 checkpoints, whose errors share an offset of 1% and add 0.2% of their own.
    """
    rng = np.random.default_rng(seed)
    size = np.repeat(np.geomspace(1e8, 3e9, n_runs), 20)
    data = np.tile(np.arange(1, 21) * 5e9, n_runs)
    error = np.repeat(rng.normal(0, 0.01, n_runs), 20) + rng.normal(0, 0.002, len(size))
    runs = {"size": size, "data": data, "loss": true_loss(size, data) * np.exp(error)}
    laws = (rc.fit_scaling_law(**runs, independent=x, bootstrap=100) for x in (False, True))
    found = (law.predict_interval(size=1e9, data=2e10) for law in laws)
    return [each.mean_low <= true_loss(1e9, 2e10) <= each.mean_high for each in found]
