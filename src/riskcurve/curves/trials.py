"""Run the repeats of an experiment, and reduce them to the fields of a curve."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from riskcurve._memory import TooLarge
from riskcurve._types import Floats
from riskcurve.curves.cache import Cache
from riskcurve.curves.experiment import Experiment
from riskcurve.curves.jobs import copies_in_memory, summarise
from riskcurve.curves.memory import require_memory
from riskcurve.curves.repeats import (
    COMMON,
    oracle_choice,
    oracle_sweep,
    quantiles,
    stream,
    typical,
    unit_of,
)
from riskcurve.curves.watched import Watched, rows_to_watch
from riskcurve.learners.base import Learner

# Watched predictions may take this many numbers, or a quarter of the table's if that is more.
_WATCH_ROOM = 2**20
# With this many rows for each column, triangular factors take far less room than the rows.
_TALL = 50


def run_experiment(
    experiment: Experiment, repeats: int, n_jobs: int | None, cache: Cache
) -> dict[str, Any]:
    """The fields of the curve, with axes (n, d, parameter)."""
    if repeats > 1:
        room = max(_WATCH_ROOM, experiment.numbers_held()[0] // 4)
        each = math.prod(experiment.grid) * len(experiment.table.targets.names)
        groups, rng = experiment.splits.test_groups, stream(cache.seed, COMMON)
        experiment = replace(experiment, watch=rows_to_watch(groups, room // each, rng))
    _require_room(experiment, repeats, copies_in_memory(experiment, repeats, n_jobs))
    learner = experiment.learner
    if not (isinstance(learner, Learner) and learner.setting == "best"):
        return _fields(experiment, repeats, n_jobs, cache)
    top = experiment.top_eigenvalue(stream(cache.seed, 0))
    sweep = oracle_sweep(learner, top, *experiment.shape)
    fields = run_experiment(replace(experiment, learner=sweep), repeats, n_jobs, cache)
    return oracle_choice(fields, sweep)


def _fields(
    experiment: Experiment, repeats: int, n_jobs: int | None, cache: Cache
) -> dict[str, Any]:
    summary = summarise(experiment, repeats, n_jobs, cache)
    tally, watched = summary.tally, summary.watched
    assert watched is not None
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
    unit = unit_of(draws)
    variance = (draws / unit).var(axis=0, ddof=1) * (1 / len(draws) + of_repeats)
    if of_rows.any():
        from_rows = watched.variance_from_rows(
            experiment.tested.targets.values, splits.test_groups, unit
        )
        variance += np.where(of_rows > 0, of_rows * from_rows, 0)
    return unit * np.sqrt(variance)


def _require_room(experiment: Experiment, repeats: int, workers: int) -> None:
    n, d = experiment.shape
    splits, width = experiment.splits, experiment.table.columns.width
    targets, points = len(experiment.table.targets.names), math.prod(experiment.grid)
    encoded, fitting = experiment.numbers_held()
    scores = workers * targets * (2 + len(experiment.watch))
    results = points * (3 * repeats + 20 + scores + 3 * targets * len(experiment.watch))
    jobs = ", or n_jobs" if workers > 1 else ""
    table = f"the rows, or the {width:,} encoded columns (text has one for each level){jobs}"
    sizes = f"the largest n ({n:,}), the largest d ({d:,}) or the {splits.held:,} test rows{jobs}"
    grid = f"the number of points on the curve ({points:,}) or the repeats ({repeats:,})"
    try:
        require_memory({table: workers * encoded, sizes: workers * fitting, grid: results})
    except TooLarge as error:
        is_tall = experiment.rows_per_repeat > _TALL * max(width, d) and fitting > results
        error.in_chunks = is_tall and workers == 1
        raise
