"""Risk curves by Monte Carlo. Nothing here knows a formula, so agreeing with one is evidence."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from riskcurve._checks import checked_count
from riskcurve._memory import require_memory
from riskcurve._random import stream
from riskcurve._types import Arrays, Ints, Seed
from riskcurve.curves.evaluate import evaluate
from riskcurve.curves.labels import label_curve
from riskcurve.curves.oracle import oracle_choice, oracle_sweep
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.routes import divisions, repeat_cost
from riskcurve.curves.scores import Scores, Task, rank_and_choice
from riskcurve.curves.sizes import SizeLike, parse_sizes, problem_sizes
from riskcurve.learners.base import Learner, as_learner
from riskcurve.learners.filters import MinNorm
from riskcurve.problems.laws import DISTRIBUTIONS
from riskcurve.problems.models import Latent, Problem, checked_problem
from riskcurve.problems.population import Draw, Population
from riskcurve.problems.ranks import peak_distances, rank_range
from riskcurve.problems.steps import step_rule
from riskcurve.runner.cache import Cache, Folder
from riskcurve.runner.jobs import WHOLE, Job, Share, copies_in_memory, run
from riskcurve.runner.summary import Summary, quantiles
from riskcurve.selection.metrics import standard_error_of_mean
from riskcurve.tables.dataset import Dataset

# Test rows are tracked, for the bias over whole training sets, if that takes no more numbers.
_MOST_PREDICTIONS = 2**22
# Least squares has an infinite mean error where its rank is within this many of n.
_INFINITE_MEAN = 1
# Within this many, the variance of its error is infinite.
_INFINITE_VARIANCE = 3


def simulate(
    problem: Problem,
    learner: Any = None,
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
        As in `theory`, but every combination is covered, and so is ``"auto"``. The learner may also
        be `BoostedTrees` or any scikit-learn regressor, which is tested on 500 fresh rows a repeat.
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
    latent = checked_problem(problem)
    learner = as_learner(MinNorm() if learner is None else learner)
    rows, widths = parse_sizes(n, "n"), problem_sizes(latent, d)
    repeats = checked_count(repeats, "repeats")
    population = Population(latent, rows.largest, widths.values[-1].item(), learner.is_linear)
    _check_learner(learner, population)
    learner.check_size(rows.largest)
    _require_room(population, len(rows) * len(widths) * len(learner.values), repeats, workers=1)
    kept = Cache.of(cache, rng, latent, learner, rows.values, widths.values, repeats > 1)
    sweep = learner
    if learner.is_oracle:
        X = population.draw(stream(kept.seed, 0)).X
        top = float(np.vdot(X, X)) * latent.features.scale(population.width) ** 2 or 1.0
        sweep = oracle_sweep(learner, top, *X.shape)
    simulation = Simulation.of(population, sweep, rows.values, widths.values, repeats)
    workers = copies_in_memory(simulation, repeats, n_jobs)
    _require_room(population, len(rows) * len(widths) * len(sweep.values), repeats, workers)
    fields = _fields(run(simulation, repeats, kept, n_jobs), repeats, latent.noise**2)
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
        notes=[*_notes(population, fields), *learner.notes(rows.largest)],
        problem=problem,
        intercept=simulation.intercept or None,
    )


@dataclass(frozen=True, eq=False)
class Simulation(Job):
    """Each repeat draws a training set, fits at every size, and splits each fit's error."""

    population: Population
    learner: Learner
    n: Ints
    d: Ints
    step_size: Callable[[int, float], float] | None
    tracked: Ints | None
    """The test rows from which the bias over whole training sets is found, if it is wanted."""

    per_repeat: ClassVar[tuple[str, ...]] = ("excess", "drawn", "rank", "chosen")

    @classmethod
    def of(cls, population: Population, learner: Learner, n: Ints, d: Ints, repeats: int) -> Self:
        """Fix the step sizes, and the rows to track if there is room for them."""
        step_size = step_rule(population.problem, learner, population.d)
        tracked = population.informative_rows if repeats > 1 else None
        n_points = len(n) * len(d) * len(learner.values)
        if tracked is not None and len(tracked) * n_points > _MOST_PREDICTIONS:
            tracked = None
        d = np.array([population.width]) if population.d == math.inf else d
        return cls(population, learner, n, d, step_size, tracked)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.n[-1]), int(self.d[-1])

    @property
    def grid(self) -> tuple[int, int]:
        return len(self.n), len(self.d)

    @property
    def divisions(self) -> tuple[int, int]:
        is_scaled = not self.population.problem.features.selects
        return divisions(self.learner, self.grid, is_scaled)

    @property
    def cost(self) -> float:
        n_rows = self.population.n + self.population.test_rows
        return repeat_cost(self.learner, n_rows, self.shape, math.prod(self.divisions))

    @property
    def intercept(self) -> bool:
        """Our linear learners fit none here, as in the formulas. Another decides for itself."""
        return not self.learner.is_linear and self.learner.fits_intercept(True)

    @property
    def is_linear_in_y(self) -> bool:
        """Whether the fit to signal plus noise is the sum of the fits to each."""
        return self.learner.is_linear and not self.learner.is_tuned

    def __call__(self, index: int, rng: np.random.Generator, share: Share = WHOLE) -> Arrays:
        """The errors of one repeat, less the noise. ``drawn`` is that of the fit to noisy y."""
        draw = self.population.draw(rng)
        task, seed = self._task(draw, rng), int(rng.integers(2**63))
        scores = evaluate(self.learner, task, self.n[share[0]], self.d[share[1]], seed)
        known = {"rank": scores.rank, "chosen": scores.chosen}
        fields = {name: values for name, values in known.items() if values is not None}
        if self.tracked is not None:
            errors = scores.predictions[..., 0]
            errors -= task.test.y[self.tracked, 0]
            errors /= math.sqrt(len(task.test))
            fields |= {"errors": errors, "squared_errors": np.vecdot(errors, errors)}
            fields["hidden"] = np.array(draw.test_hidden)
        return fields | self._split(draw, scores)

    def _task(self, draw: Draw, rng: np.random.Generator) -> Task:
        """The task, with a target for each part of the error that has no closed form."""
        problem, shape = self.population.problem, draw.signal.shape
        noise = problem.noise * DISTRIBUTIONS[problem.noise_law](rng, shape)
        signal = draw.signal + math.sqrt(draw.hidden) * rng.standard_normal(shape)
        truth = draw.signal_test
        if not self.is_linear_in_y:
            targets = [(signal + noise, truth)]
        elif self.learner.is_spectral:
            targets = [(draw.signal, truth), (signal + noise, truth)]
        else:
            targets = [(signal, truth), (signal + noise, truth), (noise, np.zeros_like(truth))]
        y, y_test = map(np.column_stack, zip(*targets, strict=True))
        return Task(
            Dataset(draw.X, y),
            Dataset(draw.X_test, y_test),
            intercept=self.intercept,
            scale=None if problem.features.selects else problem.features.scale,
            tracked=np.empty(0, np.intp) if self.tracked is None else self.tracked,
            noise_gains=True,
            step_size=None if self.step_size is None else self._step,
        )

    def _step(self, n: int, d: int) -> float:
        assert self.step_size is not None
        return self.step_size(n, math.inf if self.population.d == math.inf else d)

    def _split(self, draw: Draw, scores: Scores) -> Arrays:
        """The parts of the error. The last axis of the scores is for the targets of `_task`."""
        bias, train = scores.test[..., 0] + draw.test_hidden, scores.train[..., 0]
        if not self.is_linear_in_y:
            return {"excess": bias, "drawn": bias, "train": train}
        if scores.test_gain is None or scores.train_gain is None:
            variance, train = scores.test[..., 2], train + scores.train[..., 2]
        else:
            noise = self.population.problem.noise**2
            bias += draw.hidden * scores.test_gain
            variance = noise * scores.test_gain
            train = train + (noise + draw.hidden) * scores.train_gain
        return {
            "excess": bias + variance,
            "bias": bias,
            "variance": variance,
            "drawn": scores.test[..., 1] + draw.test_hidden,
            "train": train,
        }


def _check_learner(learner: Learner, population: Population) -> None:
    if learner.is_classifier:
        raise ValueError(f"A problem's target is a number, and {learner.label} is a classifier.")
    if population.d == math.inf and not learner.is_linear:
        raise ValueError(f"{learner.label} cannot take infinitely many features: give d.")


def _fields(summary: Summary, repeats: int, noise: float) -> dict[str, Any]:
    means = summary.means()
    fields: dict[str, Any] = {
        name: means[name] for name in ("excess", "train", "bias", "variance") if name in means
    }
    fields |= {"test": noise + means["excess"], "noise": noise}
    fields |= rank_and_choice(summary)
    if repeats > 1:
        fields |= quantiles(noise + summary.draws["drawn"])
        fields["stderr"] = standard_error_of_mean(summary.draws["excess"])
    if "errors" in means:
        # The square of a mean over repeats is too large by the variance of that mean.
        squared = repeats * np.vecdot(means["errors"], means["errors"]) - means["squared_errors"]
        fields["sampling_bias"] = means["hidden"] + np.maximum(squared / (repeats - 1), 0)
        fields["sampling_variance"] = np.maximum(means["excess"] - fields["sampling_bias"], 0)
    return fields


def _mark_heavy_tails(
    fields: dict[str, Any], problem: Latent, learner: Learner, n: Ints, d: Ints
) -> None:
    """Replace sample moments whose true value is infinite: more repeats would only raise them."""
    unpenalised = learner.is_least_squares(np.minimum(n[:, None], rank_range(problem, d)[1]))
    if not unpenalised.any():
        return
    distances = peak_distances(problem, n[:, None], d)
    if not problem.features.is_linear and "rank" in fields:
        # Nonlinear features may span far fewer than d directions, which only the draws can show.
        shortfall = n[:, None] - fields["rank"].reshape(len(n), len(d), -1)[..., 0]
        distances = np.maximum(distances[0], shortfall), np.maximum(distances[1], shortfall)
    of_bias, of_noise = (
        np.where(unpenalised, distance[..., None], np.inf) for distance in distances
    )
    nearest = np.minimum(of_bias, of_noise)
    marks = {
        "stderr": (nearest <= _INFINITE_VARIANCE, np.nan),
        "sampling_bias": (of_bias <= _INFINITE_MEAN, np.nan),
    }
    # Rows of signs make finitely many designs, so their means are finite, however large.
    if problem.rows != "rademacher" or not problem.features.selects:
        marks["bias"] = of_bias <= _INFINITE_MEAN, np.inf
        marks["variance"] = of_noise <= _INFINITE_MEAN, np.inf
        for name in ("test", "excess", "sampling_variance"):
            marks[name] = nearest <= _INFINITE_MEAN, np.inf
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
            f"The first {population.drawn:,} latent features were drawn one by one. The rest are "
            "approximated by their summed variance."
        )


def _require_room(population: Population, points: int, repeats: int, workers: int) -> None:
    n, width, rows = population.n, population.width, population.test_rows
    latent = population.drawn + (n if population.has_tail else 0)
    each = 2 * latent * (n + width) + 4 * (n + rows) * width
    sizes = f"the largest n ({n:,}), the largest d or the latent features ({latent:,})"
    grid = f"the number of points on the curve ({points:,}) or the repeats ({repeats:,})"
    require_memory({sizes: workers * each, grid: points * (5 * repeats + 20 * workers + 20)})
