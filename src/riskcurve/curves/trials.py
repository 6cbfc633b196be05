"""Run the repeats of an experiment, and reduce them to the fields of a curve."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from riskcurve._types import Floats
from riskcurve.curves.experiment import Experiment
from riskcurve.curves.memory import require_memory
from riskcurve.curves.repeats import (
    COMMON,
    Tally,
    oracle_choice,
    oracle_sweep,
    quantiles,
    run_repeats,
    stream,
    typical,
    worker_count,
)
from riskcurve.curves.watched import Watched, rows_to_watch
from riskcurve.learners.base import Learner

# Watched predictions may take this many numbers, or a quarter of the table's if that is more.
_WATCH_ROOM = 2**20


def run_experiment(
    experiment: Experiment, repeats: int, seed: int, n_jobs: int | None
) -> dict[str, Any]:
    """The fields of the curve, with axes (n, d, parameter)."""
    if repeats > 1:
        room = max(_WATCH_ROOM, experiment.table.columns.numbers.size // 4)
        each = math.prod(_grid(experiment)) * len(experiment.table.targets.names)
        rows = rows_to_watch(experiment.splits.test_groups, room // each, stream(seed, COMMON))
        experiment = replace(experiment, watch=rows)
    _require_room(experiment, repeats, worker_count(n_jobs, repeats))
    learner = experiment.learner
    if not (isinstance(learner, Learner) and learner.setting == "best"):
        return _summarise(experiment, repeats, seed, n_jobs)
    top = experiment.top_eigenvalue(stream(seed, 0))
    sweep = oracle_sweep(learner, top, *experiment.shape)
    fields = run_experiment(replace(experiment, learner=sweep), repeats, seed, n_jobs)
    return oracle_choice(fields, sweep)


def _summarise(
    experiment: Experiment, repeats: int, seed: int, n_jobs: int | None
) -> dict[str, Any]:
    tally = Tally(repeats, keep=("test", "rank", "chosen"))
    watched = Watched(experiment.watch, _grid(experiment), len(experiment.table.targets.names))
    runs = run_repeats(experiment, repeats, seed=seed, n_jobs=n_jobs, shape=experiment.shape)
    for scores, rows in runs:
        errors = {"test": scores.test.mean(axis=-1), "train": scores.train.mean(axis=-1)}
        if experiment.norms and scores.norm is not None:
            errors["norm"] = scores.norm.mean(axis=-1)
        tally.add(
            errors | {"error_rate": scores.error_rate, "chosen": scores.chosen, "rank": scores.rank}
        )
        watched.add(rows, scores.predictions)
    fields: dict[str, Any] = tally.means()
    fields["rank"] = typical(tally.draws["rank"]).astype(np.int64)
    if "norm" in fields:
        fields["norm"] = np.sqrt(fields["norm"])
    if "chosen" in fields:
        fields["chosen"] = typical(tally.draws["chosen"])
    if repeats > 1:
        fields |= quantiles(tally.draws["test"])
        fields["stderr"] = _standard_error(experiment, tally.draws["test"], watched)
        fields["sampling_variance"] = watched.sampling_variance()
    return fields


def _standard_error(experiment: Experiment, draws: Floats, watched: Watched) -> Floats:
    """The spread that the mean would have over fresh tables, and not only over fresh splits."""
    splits = experiment.splits
    of_repeats, of_rows = (weight[:, None, None] for weight in splits.overlap(experiment.n))
    variance = draws.var(axis=0, ddof=1) * (1 / len(draws) + of_repeats)
    if of_rows.any():
        y = experiment.tested.targets.values
        variance += np.where(
            of_rows > 0, of_rows * watched.variance_from_rows(y, splits.test_groups), 0
        )
    return np.sqrt(variance)


def _grid(experiment: Experiment) -> tuple[int, int, int]:
    learner = experiment.learner
    values = len(learner.values) if isinstance(learner, Learner) else 1
    return len(experiment.n), len(experiment.d), values


def _require_room(experiment: Experiment, repeats: int, workers: int) -> None:
    n, d = experiment.shape
    splits, width = experiment.splits, experiment.table.columns.width
    targets, points = len(experiment.table.targets.names), math.prod(_grid(experiment))
    # The split's copy of the table, any map's weights, and the solver's working copies.
    encoded = (splits.pool + splits.held + (0 if experiment.features.selects else d)) * width
    fitting = (4 if experiment.features.selects else 5) * (n + splits.held) * (d + targets)
    scores = workers * targets * (2 + len(experiment.watch))
    results = points * (3 * repeats + 20 + scores + 3 * targets * len(experiment.watch))
    jobs = ", or n_jobs" if workers > 1 else ""
    table = f"the rows, or the {width:,} encoded columns (text has one for each level){jobs}"
    sizes = f"the largest n ({n:,}), the largest d ({d:,}) or the {splits.held:,} test rows{jobs}"
    grid = f"the number of points on the curve ({points:,}) or the repeats ({repeats:,})"
    require_memory({table: workers * encoded, sizes: workers * fitting, grid: results})
