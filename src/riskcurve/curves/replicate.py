"""One repeat of a simulation: draw a training set, fit, and split each fit's error."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.curves.cache import Arrays
from riskcurve.curves.cells import WHOLE, Share, draw_key, score
from riskcurve.curves.jobs import Summary
from riskcurve.curves.repeats import Tally
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import Filter
from riskcurve.learners.task import Scores, Task
from riskcurve.problems.laws import DISTRIBUTIONS
from riskcurve.problems.population import Draw, Population


@dataclass(frozen=True, eq=False)
class Replicate:
    """All that a worker needs for any repeat."""

    population: Population
    learner: Learner
    n: Ints
    d: Ints
    step_size: Callable[[int, float], float] | None
    watch: Ints | None
    """The test rows from which the bias over whole training sets is found, if it is wanted."""

    @property
    def is_tuned(self) -> bool:
        """Whether the fit depends on y nonlinearly, so that signal and noise do not separate."""
        return self.learner.setting == "auto"

    @property
    def has_gains(self) -> bool:
        """Whether the mean over the noise has a closed form."""
        return isinstance(self.learner, Filter) and not self.is_tuned

    @property
    def is_scaled(self) -> bool:
        """Whether the features shrink as they widen."""
        return not self.population.problem.features.selects

    @property
    def rows_per_repeat(self) -> int:
        """The rows that a repeat handles, for training and testing."""
        return self.population.n + self.population.test_rows

    def summary(self, repeats: int) -> Summary:
        """An empty summary with room for this many repeats."""
        return Summary(Tally(repeats, keep=("excess", "drawn", "rank", "chosen")))

    def __call__(self, index: int, rng: np.random.Generator, share: Share = WHOLE) -> Arrays:
        """The errors of one repeat, less the noise. ``drawn`` is that of the fit to noisy y."""
        draw = self.population.draw(rng)
        task = self._task(draw, rng)
        scores = score(self.learner, task, self.n[share[0]], self.d[share[1]], draw_key(rng))
        fields: Arrays = {"rank": scores.rank, **self._split(draw, scores)}
        if scores.chosen is not None:
            fields["chosen"] = scores.chosen
        if self.watch is not None:
            miss = scores.predictions[..., 0] - task.y_test[self.watch, 0]
            miss /= math.sqrt(len(task.y_test))
            fields |= {"miss": miss, "squared_miss": np.vecdot(miss, miss)}
            fields["hidden"] = np.array(draw.test_hidden)
        return fields

    def _task(self, draw: Draw, rng: np.random.Generator) -> Task:
        problem, shape = self.population.problem, draw.signal.shape
        noise = problem.noise * DISTRIBUTIONS[problem.noise_law](rng, shape)
        whole = draw.signal + math.sqrt(draw.hidden) * rng.standard_normal(shape)
        truth = draw.signal_test
        if self.is_tuned:
            targets = [(whole + noise, truth)]
        elif self.has_gains:
            targets = [(draw.signal, truth), (whole + noise, truth)]
        else:
            targets = [(whole, truth), (whole + noise, truth), (noise, np.zeros_like(truth))]
        y, y_test = map(np.column_stack, zip(*targets, strict=True))
        return Task(
            draw.X,
            y,
            draw.X_test,
            y_test,
            scale=None if problem.features.selects else problem.features.scale,
            watch=np.empty(0, np.intp) if self.watch is None else self.watch,
            noise_gains=self.has_gains,
            step_size=None if self.step_size is None else self._step,
        )

    def _step(self, n: int, d: int) -> float:
        assert self.step_size is not None
        return self.step_size(n, math.inf if self.population.d == math.inf else d)

    def _split(self, draw: Draw, scores: Scores) -> dict[str, Floats]:
        bias, train = scores.test[..., 0] + draw.test_hidden, scores.train[..., 0]
        if self.is_tuned:
            return {"excess": bias, "drawn": bias, "train": train}
        if scores.test_gain is None or scores.train_gain is None:
            variance, train = scores.test[..., 2], train + scores.train[..., 2]
        else:
            noise = self.population.problem.noise**2
            bias += draw.hidden * scores.test_gain
            variance = noise * scores.test_gain
            train = train + (noise + draw.hidden) * scores.train_gain
        drawn = scores.test[..., 1] + draw.test_hidden
        excess = bias + variance
        return {
            "excess": excess,
            "bias": bias,
            "variance": variance,
            "drawn": drawn,
            "train": train,
        }
