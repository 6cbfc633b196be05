"""Scaling laws beyond their runs: the constants of misfit, and the coverage that they give.

``python benchmarks/scaling_backtest.py`` cuts each public sweep at 1/10 to 1/1000 of its top
compute, fits below the cut and predicts above it. Each source is scored with constants fitted to
the other sources, beside the first release, which is taken from git.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import warnings
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import scaling_tables as tables

import riskcurve as rc

RELEASE = "6b19e51"
CUTS = (10, 30, 100, 300, 1000)
MIN_RUNS = 8
SCORED = ("Chinchilla", "over-training", "loss-to-loss")
DRIFTS = np.arange(2, 16) / 1000
SPLIT_DRIFTS = np.arange(0, 26) / 100
WIDEST = 0.15


def splits():
    """For each table and cut: the source, the runs below the cut, and those above it."""
    for source, runs in tables.sweeps():
        compute = runs["size"] * runs["data"]
        for cut in CUTS:
            below = compute <= 1.001 * compute.max() / cut
            if below.sum() >= MIN_RUNS:
                yield source, tables.subset(runs, below), tables.subset(runs, ~below)


@cache
def fits():
    return [(source, rc.fit_scaling_law(**below), above) for source, below, above in splits()]


def predictions():
    """A row for each run above each cut. The interval score is Gneiting and Raftery's."""
    frames = []
    for source, law, above in fits():
        found, loss = law.predict_interval(size=above["size"], data=above["data"]), above["loss"]
        miss = np.maximum(found.low - loss, 0) + np.maximum(loss - found.high, 0)
        width = (found.high - found.low) / loss
        columns = {"beyond": found.extrapolation, "covered": miss == 0, "width": width}
        columns |= {"score": width + 2 / 0.05 * miss / loss, "source": source}
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def released_predictions():
    """`predictions` as the first release makes them."""
    git = ["git", "-C", Path(__file__).parents[1], "archive", RELEASE, "src"]
    archive = subprocess.run(git, capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        environment = os.environ | {"PYTHONPATH": str(Path(folder, "src"))}
        command = [sys.executable, __file__, "predictions"]
        done = subprocess.run(command, env=environment, capture_output=True, check=True)
    return pd.read_csv(io.BytesIO(done.stdout))


def with_constants(study, **constants):
    with mock.patch.multiple("riskcurve.scaling.misfit", **constants):
        return study()


def worst_coverage(rows):
    """The least coverage in any source, within 10 times, from 10 to 100 or beyond."""
    decade = np.log10(rows["beyond"]).clip(upper=2).astype(int)
    return rows.groupby(["source", decade])["covered"].mean().min()


def leave_one_source_out(trials, sources, coverage):
    """The constant from all sources, and each source's rows under the constant from the others.

    `trials` has the rows for each candidate. The least whose `coverage` is 95% is chosen.
    """

    def choose(known):
        return min(
            constant
            for constant, rows in trials.items()
            if coverage(rows[rows["source"].isin(known)]) >= 0.95
        )

    held_out = []
    for source in next(iter(trials.values()))["source"].unique():
        constant = choose(set(sources) - {source})
        rows = trials[constant]
        held_out.append(rows[rows["source"] == source].assign(constant=constant))
    return choose(sources), pd.concat(held_out)


def by_distance(rows, **statistics):
    distance = np.where(rows["beyond"] > 10, "beyond 10x", "within 10x")
    return rows.groupby(["source", distance]).agg(
        n=("covered", "size"), coverage=("covered", "mean"), width=("width", "median"), **statistics
    )


def loss_intervals():
    import timing

    from riskcurve.scaling import misfit

    trials = {drift: with_constants(predictions, BASE_DRIFT=drift) for drift in DRIFTS}
    fitted, rows = leave_one_source_out(trials, SCORED, worst_coverage)
    ours = by_distance(rows, score=("score", "mean"), drift=("constant", "first"))
    before = by_distance(released_predictions(), score=("score", "mean"))
    print(ours.join(before.drop(columns="n").add_suffix(" 0.1.0")).round(4).to_string())
    timing.report("BASE_DRIFT from all sources", fitted, fitted == misfit.BASE_DRIFT)
    for (source, distance), row in ours.loc[list(SCORED)].iterrows():
        widest = before["width"][source, distance] if source == "over-training" else WIDEST
        timing.report(
            f"{source}, {distance}",
            f"covers {row['coverage']:.1%} at a width of {row['width']:.1%}",
            row["coverage"] >= 0.9 and row["width"] <= widest,
            f"at least 90%, at most {widest:.1%}",
        )


def isoflop_minima(runs):
    """For each IsoFLOP profile: the budget, the log of the best size, and its 95% margin.

    They come from a parabola through the runs near the lowest.
    """
    from riskcurve.scaling.isoflop import shared_budgets

    table = rc.fit_scaling_law(**runs, bootstrap=0).estimate.regression.runs
    for members in shared_budgets(table):
        log_size, loss = table.log_inputs[0, members], table.loss[members]
        near = np.abs(log_size - log_size[loss.argmin()]) < np.log(4)
        if len(np.unique(log_size[near].round(1))) >= 5:
            parabola, covariance = np.polyfit(log_size[near], loss[near], 2, cov=True)
            best = -parabola[1] / (2 * parabola[0])
            gradient = -np.array([best, 0.5, 0]) / parabola[0]
            if parabola[0] > 0 and log_size[near].min() < best < log_size[near].max():
                budget = 6 * np.exp(np.median(table.log_budget[members]))
                yield budget, best, 1.96 * np.sqrt(gradient @ covariance @ gradient)


def split_intervals():
    """The interval of the best size, against the minima of the IsoFLOP profiles above the cut."""
    import timing

    from riskcurve.scaling import misfit

    sources = ("Chinchilla", "loss-to-loss")
    cases = [
        (source, law, *minimum)
        for source, law, above in fits()
        if source in sources and len(above["loss"]) >= MIN_RUNS
        for minimum in isoflop_minima(above)
    ]

    def allocations():
        rows = []
        for source, law, budget, log_size, margin in cases:
            best = law.allocate(budget)
            low, high = best.intervals["size"]
            # The minimum is itself measured with error, which is added in quadrature.
            error = log_size - np.log(best.size)
            allowed = np.hypot(np.log((high if error > 0 else low) / best.size), margin)
            rows.append((source, best.extrapolation, abs(error) <= allowed, high / low))
        return pd.DataFrame(rows, columns=["source", "beyond", "covered", "width"])

    trials = {drift: with_constants(allocations, SPLIT_DRIFT=drift) for drift in SPLIT_DRIFTS}
    # There are too few profiles to divide by source and distance.
    fitted, rows = leave_one_source_out(trials, sources, lambda rows: rows["covered"].mean())
    ours = by_distance(rows, drift=("constant", "first"))
    without = by_distance(trials[0]).drop(columns="n").add_suffix(", no misfit")
    print(ours.join(without).round(3).to_string())
    timing.report("SPLIT_DRIFT from both sources", fitted, fitted == misfit.SPLIT_DRIFT)


def other_fits():
    """The mean absolute log error of other fits, on the runs more than ten times beyond."""
    rows = []
    for (source, below, above), (_, law, _) in zip(splits(), fits(), strict=True):
        asked = {"size": above["size"], "data": above["data"]}
        tied = rc.fit_scaling_law(**below, tie_exponents=True, bootstrap=0)
        compute = below["size"] * below["data"]
        predicted = {
            "published": law.predict(**asked),
            "weighted": tables.variant(law, below, asked, weight=np.sqrt(compute / compute.max())),
            "product term": tables.variant(law, below, asked, product=True),
            "tied": tied.predict(**asked),
        }
        errors = np.log(pd.DataFrame(predicted).div(above["loss"], axis=0)).abs()
        rows.append(errors[law.extrapolation(**asked) > 10].assign(source=source))
    print((100 * pd.concat(rows).groupby("source").mean()).round(1))


def main():
    loss_intervals()
    split_intervals()
    other_fits()


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    if sys.argv[1:] == ["predictions"]:
        print(predictions().to_csv())
    else:
        import timing

        main()
        sys.exit(bool(timing.misses))
