"""Risk curves by Monte Carlo. Nothing here knows a formula, so agreeing with one is evidence."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from riskcurve._types import Floats, Ints, Seed
from riskcurve.curves.cache import Cache, Folder
from riskcurve.curves.jobs import copies_in_memory, summarise
from riskcurve.curves.labels import label_curve
from riskcurve.curves.memory import require_memory
from riskcurve.curves.problem_sizes import checked_arguments
from riskcurve.curves.repeats import (
    oracle_choice,
    oracle_sweep,
    quantiles,
    standard_error,
    stream,
    typical,
)
from riskcurve.curves.replicate import Replicate
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import SizeLike, checked_count
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import PCR, MinNorm, Ridge
from riskcurve.problems.models import Latent, Problem
from riskcurve.problems.population import Population
from riskcurve.problems.ranks import peak_distances, rank_range
from riskcurve.problems.steps import step_rule

_MOST_PREDICTIONS = 2**22


def simulate(
    problem: Problem,
    learner: Learner | None = None,
    *,
    n: SizeLike,
    d: SizeLike | None = None,
    repeats: int = 200,
    rng: Seed = None,
    n_jobs: int | None = None,
    cache: Folder | None = None,
) -> RiskCurve:
    """The errors of `learner` on training sets drawn from `problem`.

    Each repeat draws one table, whose first n rows and first d features serve every size. Means
    are taken over test points and noise in closed form wherever there is one.

    Parameters
    ----------
    problem, learner, n, d
        As in `theory`, but every combination is covered, and so is ``"auto"``.
    repeats
        The number of training sets.
    rng
        The seed, which the result records even if none is given.
    n_jobs
        Workers for the repeats and the grid, as in joblib. It does not change the result.
    cache
        A folder for finished repeats. The same call then goes on from where it stopped.

    Returns
    -------
    RiskCurve
        The fields of `theory`, with ``stderr`` for ``test`` and the quantiles of one fit's error.
        Without a penalty, the mean is infinite where the rank is within 1 of n, and ``stderr`` is
        NaN within 3, where the variance is infinite: read the quantiles there.
    """
    latent, learner, rows, widths = checked_arguments(problem, learner, n, d)
    repeats = checked_count(repeats, "repeats")
    population = Population(latent, rows.largest, widths.values[-1].item())
    _require_room(population, len(rows) * len(widths) * len(learner.values), repeats, workers=1)
    kept = Cache.of(cache, rng, latent, learner, rows.values, widths.values, repeats > 1)
    sweep = learner
    if learner.setting == "best":
        X = population.draw(stream(kept.seed, 0)).X
        top = float(np.vdot(X, X)) * latent.features.scale(population.width) ** 2 or 1.0
        sweep = oracle_sweep(learner, top, *X.shape)
    replicate = _replicate(population, sweep, rows.values, widths.values, repeats)
    workers = copies_in_memory(replicate, repeats, n_jobs)
    _require_room(population, len(rows) * len(widths) * len(sweep.values), repeats, workers)
    fields = _fields(replicate, repeats, n_jobs, kept)
    _mark_heavy_tails(fields, latent, sweep, rows.values, widths.values)
    if sweep is not learner:
        fields = oracle_choice(fields, sweep)
    return label_curve(
        fields,
        source="simulation",
        learner=learner,
        n=rows,
        d=widths,
        seed=kept.seed,
        repeats=repeats,
        notes=_notes(population, fields),
        problem=problem,
    )


def _replicate(
    population: Population, learner: Learner, n: Ints, d: Ints, repeats: int
) -> Replicate:
    step = step_rule(population.problem, learner, population.d)
    watch = population.informative_rows if repeats > 1 else None
    if watch is not None and len(watch) * len(n) * len(d) * len(learner.values) > _MOST_PREDICTIONS:
        watch = None
    if population.d == math.inf:
        d = np.array([population.width])
    return Replicate(population, learner, n, d, step, watch)


def _fields(replicate: Replicate, repeats: int, n_jobs: int | None, cache: Cache) -> dict[str, Any]:
    population, tally = replicate.population, summarise(replicate, repeats, n_jobs, cache).tally
    means, noise = tally.means(), population.problem.noise**2
    fields: dict[str, Any] = {
        name: means[name] for name in ("excess", "train", "bias", "variance") if name in means
    }
    fields |= {"test": noise + means["excess"], "noise": noise}
    fields["rank"] = typical(tally.draws["rank"]).astype(np.int64)
    if "chosen" in means:
        fields["chosen"] = typical(tally.draws["chosen"])
    if repeats > 1:
        fields |= quantiles(noise + tally.draws["drawn"])
        fields["stderr"] = standard_error(tally.draws["excess"])
    if "miss" in means:
        # The square of a mean over repeats is too large by the variance of that mean.
        squared = repeats * np.vecdot(means["miss"], means["miss"]) - means["squared_miss"]
        fields["sampling_bias"] = means["hidden"] + np.maximum(squared / (repeats - 1), 0)
        fields["sampling_variance"] = np.maximum(means["excess"] - fields["sampling_bias"], 0)
    return fields


def _mark_heavy_tails(
    fields: dict[str, Any], problem: Latent, learner: Learner, n: Ints, d: Ints
) -> None:
    """Replace sample moments whose true value is infinite: more repeats would only raise them."""
    values: Floats = learner.values
    if isinstance(learner, PCR):
        unpenalised = values >= np.minimum(n[:, None], rank_range(problem, d)[1])[..., None]
    elif isinstance(learner, MinNorm | Ridge):
        unpenalised = isinstance(learner, MinNorm) | (values == 0)
    else:
        return
    of_bias, of_noise = (
        np.where(unpenalised, distance[..., None], np.inf)
        for distance in peak_distances(problem, n, d)
    )
    nearest = np.minimum(of_bias, of_noise)
    marks = {"stderr": (nearest <= 3, np.nan), "sampling_bias": (of_bias <= 1, np.nan)}
    # Rows of signs make finitely many designs, so their means are finite, however large.
    if problem.rows != "rademacher" or not problem.features.selects:
        marks |= {"bias": (of_bias <= 1, np.inf), "variance": (of_noise <= 1, np.inf)}
        marks |= dict.fromkeys(("test", "excess", "sampling_variance"), (nearest <= 1, np.inf))
    for name in marks.keys() & fields.keys():
        where, value = marks[name]
        fields[name] = np.where(where, value, fields[name])


def _notes(population: Population, fields: dict[str, Any]) -> Iterator[str]:
    if np.isnan(fields.get("stderr", 0)).any():
        yield (
            "Near the threshold one fit's error has no finite variance, so there is no standard "
            "error: read the median and quantiles there."
        )
    if population.has_tail:
        yield (
            f"The first {population.drawn:,} latent features were drawn, and the rest stood in by "
            "their summed variance."
        )


def _require_room(population: Population, points: int, repeats: int, workers: int) -> None:
    n, width, rows = population.n, population.width, population.test_rows
    latent = population.drawn + n * population.has_tail
    each = 2 * latent * (n + width) + 4 * (n + rows) * width
    sizes = f"the largest n ({n:,}), the largest d or the latent features ({latent:,})"
    grid = f"the number of points on the curve ({points:,}) or the repeats ({repeats:,})"
    require_memory({sizes: workers * each, grid: points * (5 * repeats + 20 * workers + 20)})
