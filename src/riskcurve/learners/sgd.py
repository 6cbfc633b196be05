"""Stochastic gradient descent on the squared error."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import ClassVar, Literal

import numpy as np
from scipy.linalg import blas

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import Learner, Setting, check_step_size, log_grid
from riskcurve.linalg.blas import gram, matmul

_SCHEDULES: dict[str, Callable[[Floats, int], Floats]] = {
    "constant": lambda done, steps: np.ones_like(done),
    "linear": lambda done, steps: 1 - done / steps,
    "cosine": lambda done, steps: (1 + np.cos(np.pi * done / steps)) / 2,
    "geometric": lambda done, steps: 0.5 ** np.floor(done * np.log2(max(steps, 2)) / steps),
    "inverse_sqrt": lambda done, steps: 1 / np.sqrt(1 + done),
}
_SAMPLINGS = ("epochs", "replacement", "distinct")
MAX_ROWS_VISITED = 10**8
_ROWS_AT_ONCE = 64
_TUNING_PASSES = 100


@dataclass(frozen=True)
class SGD(Learner):
    """From zero, take steps ``b -= step_size * mean(x * (x'b - y))`` over batches of rows.

    Parameters
    ----------
    steps
        When to stop: a number, a sequence, ``"auto"`` (by held-out folds, up to 100 passes) or
        ``"best"``. By default one pass over the rows.
    batch_size
        The rows in a step. Unless they are drawn with replacement, a step takes at most all rows.
    step_size
        By default a stable one. A step that would diverge is refused.
    schedule
        How the step falls over the run: ``"constant"``; ``"linear"`` or ``"cosine"``, to zero;
        ``"geometric"``, halved log2(steps) times; or ``"inverse_sqrt"``.
    average
        The share of the last iterates that is averaged: 0 for the last alone, 1 for all.
    sampling
        ``"epochs"`` shuffles the rows for each pass. The others draw each batch afresh, with
        ``"replacement"`` or as ``"distinct"`` rows.
    """

    steps: Setting | None = None
    _: KW_ONLY
    batch_size: int = 1
    step_size: float | None = None
    schedule: Literal["constant", "linear", "cosine", "geometric", "inverse_sqrt"] = "constant"
    average: float = 0.0
    sampling: Literal["epochs", "replacement", "distinct"] = "epochs"
    parameter: ClassVar[str] = "steps"
    counts: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_step_size(self.step_size)
        if not (isinstance(self.batch_size, Integral) and self.batch_size >= 1):
            raise ValueError(f"batch_size must be a whole number from 1, not {self.batch_size!r}.")
        if not (isinstance(self.average, Real) and 0 <= self.average <= 1):
            raise ValueError(f"average must be a share from 0 to 1, not {self.average!r}.")
        for name, known in (("schedule", tuple(_SCHEDULES)), ("sampling", _SAMPLINGS)):
            if getattr(self, name) not in known:
                raise ValueError(f"{name} must be one of {known}, not {getattr(self, name)!r}.")
        if self.values.max() * self.batch_size > MAX_ROWS_VISITED:
            raise ValueError(
                f"SGD visits at most {MAX_ROWS_VISITED:,} rows a run: lower steps or batch_size, "
                "or use GradientDescent, for which any number of steps costs the same."
            )

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        return log_grid(1, max(_TUNING_PASSES * n // self.batch(n), 2), per_decade=6, whole=True)

    def batch(self, n: float) -> int:
        """The rows in a step, when there are n to draw from."""
        return self.batch_size if self.sampling == "replacement" else int(min(self.batch_size, n))

    def step_factors(self, steps: int) -> Floats:
        """The schedule's multiplier on `step_size` at each step of a run."""
        return _SCHEDULES[self.schedule](np.arange(float(steps)), max(steps, 1))

    def tail(self, steps: int) -> int:
        """How many of the last iterates of a run are averaged."""
        return max(round(self.average * steps), 1)

    def fit(
        self, X: Floats, y: Floats, lengths: Ints, step_size: float, rng: np.random.Generator
    ) -> Floats:
        """The coefficients after runs of the given lengths, by run, column and target.

        All runs visit the rows in the same order.
        """
        batches = self._batches(len(X), int(lengths.max()), rng)
        shares_a_run = self.schedule in ("constant", "inverse_sqrt")
        fits = []
        for ends in [lengths] if shares_a_run else lengths[:, None]:
            rates = step_size / self.batch(len(X)) * self.step_factors(int(ends.max()))
            tails = np.array([self.tail(int(end)) for end in ends])
            marks, place = np.unique(np.maximum([ends, ends - tails], 0), return_inverse=True)
            iterates, sums = _descend(X, y, batches[: len(rates)], rates, marks, self.average > 0)
            last, before = place.reshape(2, -1)
            averages = (sums[last] - sums[before]) / tails[:, None, None]
            fits.append(averages if self.average else iterates[last])
        return np.concatenate(fits)

    def _batches(self, n: int, steps: int, rng: np.random.Generator) -> Ints:
        """The rows of each step."""
        size = self.batch(n)
        if self.sampling == "replacement":
            return rng.integers(n, size=(steps, size))
        if self.sampling == "distinct":
            return np.array([rng.choice(n, size, replace=False) for _ in range(steps)], int)
        per_pass = n // size
        orders = rng.permuted(np.tile(np.arange(n), (-(-steps // per_pass), 1)), axis=1)
        return orders[:, : per_pass * size].reshape(-1, size)[:steps]


def largest_stable_step(eigenvalues: Floats, counts: Floats, batch_size: int) -> float:
    """The bound on a constant step for Gaussian rows whose covariance has this spectrum.

    With ``a = step * eigenvalue``, the mean square is stable if and only if
    ``sum(counts * a / (2 B - a (B + 1))) < 1``, with every denominator positive.
    """
    if not np.any(eigenvalues > 0):
        return np.inf
    low, high = 0.0, 2 * batch_size / ((batch_size + 1) * float(eigenvalues.max()))
    high = min(high, 2 * batch_size / float(np.sum(counts * eigenvalues)))
    for _ in range(48):
        step = (low + high) / 2
        scaled = step * eigenvalues
        is_stable = np.sum(counts * scaled / (2 * batch_size - scaled * (batch_size + 1))) < 1
        low, high = (step, high) if is_stable else (low, step)
    return low


def _descend(
    X: Floats, y: Floats, batches: Ints, rates: Floats, marks: Ints, averages: bool
) -> tuple[Floats, Floats]:
    """The iterate after each of the rising `marks` steps, and, for `averages`, their sum so far."""
    iterate, total = np.zeros((2, X.shape[1], y.shape[1]))
    iterates, sums = np.zeros((2, len(marks), *iterate.shape))
    size = batches.shape[-1] if len(rates) else 1
    width = max(_ROWS_AT_ONCE // size, 1)
    steps = np.arange(width * size) // size
    is_earlier = np.asfortranarray(steps < steps[:, None], float) if width > 1 else None
    for done in range(0, len(rates), width):
        visited = batches[done : done + width].ravel()
        rows, step = X.take(visited, axis=0), steps[: len(visited)]
        rate = rates[done : done + width].repeat(size)[:, None]
        pushes = rate * (y.take(visited, axis=0) - matmul(rows, iterate))
        if is_earlier is not None:
            # Each residual depends on those of the earlier steps: one triangular solve runs them.
            coupling = gram(rows.T)
            coupling *= rate if size == 1 else rate * is_earlier[: len(rows), : len(rows)]
            pushes = blas.dtrsm(1.0, coupling, pushes, lower=True, diag=True)
        for place in range(*marks.searchsorted((done, done + width), "right")):
            iterates[place], sums[place] = _after(
                marks[place] - done, iterate, total, rows, step, pushes
            )
        if averages:
            iterate, total = _after(width, iterate, total, rows, step, pushes)
        else:
            iterate += matmul(rows.T, pushes)
    return iterates, sums


def _after(
    count: int, iterate: Floats, total: Floats, rows: Floats, step: Ints, pushes: Floats
) -> tuple[Floats, Floats]:
    """The iterate and the sum of iterates `count` steps on, given each row's step and push."""
    ages = np.maximum(count - step, 0)[:, None]
    moved, summed = np.hsplit(matmul(rows.T, np.hstack([(ages > 0) * pushes, ages * pushes])), 2)
    return iterate + moved, total + count * iterate + summed
