"""Scaling laws: speed against the published recipe and `chinchilla`, optimality and coverage.

`main` times the fits. ``python benchmarks/scaling.py`` runs the studies that time nothing, in
about ten minutes: optimality, coverage and checkpoints, or those named after it.
`scaling_backtest.py` tests the intervals on public runs.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scaling_coverage
import scaling_tables as tables
import timing

import riskcurve as rc

# The peers' starts are independent, so a random share of them is timed and scaled up.
RECIPE_SHARE = 0.1
PACKAGE_GRID = {
    "E": np.linspace(1, 2, 5),
    "a": np.linspace(1, 10, 5),
    "b": np.linspace(1, 10, 5),
    "alpha": np.linspace(0.1, 0.7, 5),
    "beta": np.linspace(0.1, 0.7, 5),
}
PACKAGE_SHARE = (3 / 5) ** 5


def package_fit(runs):
    """The objective that `chinchilla` reaches in one process, from its README's grid, thinned."""
    from chinchilla import Chinchilla
    from chinchilla._metrics import log_huber

    frame = pd.DataFrame({"N": runs["size"], "D": runs["data"], "loss": runs["loss"]})
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        frame.assign(C=6 * frame["N"] * frame["D"]).to_csv(Path(folder, "df.csv"), index=False)
        peer = Chinchilla(
            folder,
            param_grid={name: values[::2] for name, values in PACKAGE_GRID.items()},
            loss_fn=lambda true, fitted: log_huber(true, fitted, tables.DELTA),
            log_level=50,
        )
        peer.visualizer.optim = lambda *_, **__: None  # its picture is no part of the fit
        peer.fit(parallel=False)
    fitted = np.asarray(peer.predict_loss(runs["size"], runs["data"]), float)
    return log_huber(runs["loss"], fitted, tables.DELTA).sum()


def speed():
    runs = tables.chinchilla_runs()
    starts = np.random.default_rng(0).permutation(tables.PUBLISHED_STARTS)
    starts = starts[: round(RECIPE_SHARE * len(starts))]
    for bootstrap, target in [(0, 3000), (1000, 50)]:
        timing.compare(
            f"240 runs and {bootstrap} resamples, against the recipe's point fit "
            f"({len(starts)} of its 4,500 starts timed)",
            lambda bootstrap=bootstrap: rc.fit_scaling_law(**runs, bootstrap=bootstrap),
            lambda: tables.recipe(runs, starts),
            agree=lambda law, peer: -1e-12 < peer.fun - law.objective < 1e-7,
            target=target,
            peer_share=RECIPE_SHARE,
        )
    timing.compare(
        "240 runs, against chinchilla (243 of its 3,125 starts timed)",
        lambda: rc.fit_scaling_law(**runs, bootstrap=0),
        lambda: package_fit(runs),
        # Its BFGS stops short on this loss, so only ask that it is near and no better.
        agree=lambda law, peer: law.objective <= peer <= 1.5 * law.objective,
        target=100,
        peer_share=PACKAGE_SHARE,
    )


def optimality():
    groups = [tables.columns(g, "loss_c4_val") for g in tables.overtraining_groups().values()]
    for title, cases, starts in [
        ("overtraining groups", groups, 4500),
        ("random tables", map(tables.random_table, range(200)), 150),
    ]:
        with warnings.catch_warnings(action="ignore"):
            excess = np.array(
                [
                    rc.fit_scaling_law(**runs, bootstrap=0).objective
                    / tables.multi_start(runs, starts)
                    - 1
                    for runs in cases
                ]
            )
        timing.report(
            f"{len(excess)} {title}, against {starts} starts of L-BFGS-B",
            f"{(excess > 1e-9).sum()} worse, {(excess < -1e-6).sum()} better",
            excess.max() <= 1e-9,
            f"relative excess from {excess.min():.1e} to {excess.max():.1e}",
        )


def checkpoints(count=200):
    for n_runs in (5, 12):
        with warnings.catch_warnings(action="ignore"):
            held = [scaling_coverage.checkpoints(n_runs, seed) for seed in range(count)]
        by_run, by_row = np.mean(held, axis=0)
        detail = f"{by_row:.1%} as independent rows; {count} tables"
        timing.report(f"checkpoints of {n_runs} runs", f"{by_run:.1%}", by_run >= 0.9, detail)


def coverage(count=400):
    """The seeds are fresh: the intervals' correction was set on smaller ones."""
    for setting in scaling_coverage.SETTINGS:
        shares = scaling_coverage.coverage(setting, range(20_000, 20_000 + count))
        print((100 * shares).round(1).to_string())
        ours = shares.loc["ours"]
        # The law is exact here, so the allowance for misfit makes far intervals cover more.
        near = ours.drop(["mean far", "best size", "run far"])
        timing.report(
            "coverage on {} runs, {}, noise {}".format(*setting),
            f"{ours.min():.1%} to {ours.max():.1%}",
            ours.min() >= 0.92 and near.max() <= 0.98,
            f"{count} tables",
        )


def main():
    speed()


if __name__ == "__main__":
    studies = {study.__name__: study for study in (optimality, coverage, checkpoints)}
    for name in sys.argv[1:] or studies:
        studies[name]()
    sys.exit(bool(timing.misses))
