"""Stochastic gradient descent on the squared error."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np

from riskcurve._checks import checked_count
from riskcurve._types import Floats, Ints
from riskcurve.learners.base import (
    FitOptions,
    GradientMethod,
    Learner,
    Predictor,
    Response,
    Setting,
    log_grid,
)
from riskcurve.learners.linear import LinearPath
from riskcurve.learners.sgd_steps import descend
from riskcurve.linalg.blas import column_squares, matmul, sum_of_squares
from riskcurve.linalg.cholesky import clear_rank, sample_has_full_rank
from riskcurve.linalg.design import Centering
from riskcurve.linalg.svd import top_eigenvalue
from riskcurve.tables.dataset import Dataset

_SCHEDULES: dict[str, Callable[[Floats, int], Floats]] = {
    "constant": lambda done, steps: np.ones_like(done),
    "linear": lambda done, steps: 1 - done / steps,
    "cosine": lambda done, steps: (1 + np.cos(np.pi * done / steps)) / 2,
    "geometric": lambda done, steps: 0.5 ** np.floor(done * np.log2(max(steps, 2)) / steps),
    "inverse_sqrt": lambda done, steps: 1 / np.sqrt(1 + done),
}
_SAMPLINGS = ("epochs", "replacement", "distinct")
MAX_ROWS_VISITED = 10**8
# "auto" tries up to this many passes over the rows.
_TUNING_PASSES = 100
# A run has diverged if its fitted values have this many times the targets' sum of squares.
_DIVERGED = 1e8


@dataclass(frozen=True)
class SGD(Learner, GradientMethod):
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
    is_discrete: ClassVar[bool] = True
    is_linear: ClassVar[bool] = True
    default_fits: ClassVar[float] = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_step_size()
        checked_count(self.batch_size, "batch_size")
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

    def fit(self, data: Dataset[Any], options: FitOptions) -> SgdPath:
        return SgdPath(self, data, options)

    def population_step(self, n: int, top: float, trace: float) -> float:
        # Of all spectra with this top and trace, the flat one is the least stable.
        return self.batch(n) / (trace + top * (self.batch(n) + 1))

    def population_limit(self, eigenvalues: Floats, counts: Floats) -> float:
        return largest_stable_step(eigenvalues, counts, self.batch_size)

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

    def run(
        self, X: Floats, y: Floats, lengths: Ints, step_size: float, rng: np.random.Generator
    ) -> Floats:
        """The coefficients after runs of the given lengths, by run, column and target.

        All runs visit the rows in the same order.
        """
        batches = self._batches(len(X), int(lengths.max()), rng)
        # These schedules do not depend on the run's length, so a short run is part of a long one.
        shares_a_run = self.schedule in ("constant", "inverse_sqrt")
        fits = []
        for ends in [lengths] if shares_a_run else lengths[:, None]:
            rates = step_size / self.batch(len(X)) * self.step_factors(int(ends.max()))
            tails = np.array([self.tail(int(end)) for end in ends])
            checkpoints, place = np.unique(np.maximum([ends, ends - tails], 0), return_inverse=True)
            iterates, sums = descend(X, y, batches, rates, checkpoints, averages=self.average > 0)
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
        n_passes = math.ceil(steps / per_pass)
        orders = rng.permuted(np.tile(np.arange(n), (n_passes, 1)), axis=1)
        return orders[:, : per_pass * size].reshape(-1, size)[:steps]


class SgdPath(LinearPath):
    """The iterates of SGD on centred rows. A fold runs as many passes as the `whole` sample."""

    learner: SGD

    def __init__(
        self, learner: SGD, data: Dataset[Any], options: FitOptions, whole: SgdPath | None = None
    ) -> None:
        super().__init__(learner, data, options)
        centering = Centering(len(data), options.intercept, data.weights)
        self.X, self.x_mean = centering.centre(data.X)
        self.y, self.y_mean = centering.centre(data.y)
        self.share = len(data) / len(whole.data) if whole else 1.0
        self.safe_step: float = whole.safe_step if whole else self._safe_step()
        if learner.step_size is None:
            self.learner = replace(learner, step_size=options.step_size or self.safe_step / 2)
        elif options.step_size is None and whole is None:
            self._check_step(learner.step_size)
        self._last_run: tuple[bytes, Floats] | None = None

    @cached_property
    def rank(self) -> int:
        if sample_has_full_rank(self.design):
            return min(self.design.shape)
        return clear_rank(self.design) or len(self.svd.s)

    def candidates(self) -> Floats:
        return self.learner.candidates(1.0, *self.X.shape)  # they do not depend on the spectrum

    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        centred = X - self.x_mean
        return lambda values: _apply(centred, self._coefficients(values)) + self.y_mean

    def fold_predictor(self, data: Dataset[Any], train: Ints, test: Ints) -> Predictor:
        return SgdPath(self.learner, data.take(train), self.options, self).predictor(data.X[test])

    def residual_squares(self, values: Floats) -> Floats:
        return np.square(_apply(self.X, self._coefficients(values)) - self.y).sum(axis=1)

    def squared_norm(self, values: Floats) -> Floats:
        return np.square(self._coefficients(values)).sum(axis=(1, 2))

    def _coefficients(self, values: Floats) -> Floats:
        # Training is random, so the test and training errors must come from the same run.
        if self._last_run is None or self._last_run[0] != values.tobytes():
            learner, rng = self.learner, self.options.rng
            one_pass = max(len(self.X) // learner.batch_size, 1)
            lengths = np.nan_to_num(values[:, 0] * self.share, nan=one_pass).round().astype(int)
            with np.errstate(over="ignore", invalid="ignore"):
                fits = learner.run(self.X, self.y, lengths, learner.step_size or 0, rng)
                size = sum_of_squares(matmul(self.X, fits[-1]))
            if not size <= _DIVERGED * sum_of_squares(self.y):  # which catches NaN too
                raise self._diverges(f"steps below {self.safe_step:.6g} are safe on these rows")
            self._last_run = values.tobytes(), fits
        return self._last_run[1]

    def _safe_step(self) -> float:
        """The inverse of a bound on the curvature that a batch sees."""
        batch = self.learner.batch(len(self.X))
        longest_row = column_squares(self.X.T).max()
        # Only near the ends of the range of floats is it worth a pass to refuse X by its scale.
        if not 1e-290 < longest_row < 1e290:
            self.design.checked_lengths()
        top = top_eigenvalue(self.design) / len(self.X) if batch > 1 else 0
        return 1 / (float(longest_row / batch + top * (1 - 1 / batch)) or 1.0)

    def _check_step(self, step_size: float) -> None:
        if step_size < 2 * self.safe_step:
            return
        spectrum, batch = np.square(self.svd.s) / len(self.X), self.learner.batch(len(self.X))
        if_gaussian = largest_stable_step(spectrum, np.ones(len(spectrum)), batch)
        limit = max(if_gaussian, 2 * self.safe_step)
        if step_size >= limit:
            raise self._diverges(f"the largest stable step is just below {limit:.6g}")

    def _diverges(self, advice: str) -> ValueError:
        remedy = "Lower it, or leave it out"
        if self.learner.step_size == self.options.step_size:
            remedy = "That default suits one pass; for many passes over few rows, give a lower one"
        step = self.learner.step_size
        return ValueError(f"SGD diverges with step_size={step:g}: {advice}. {remedy}.")


def _apply(X: Floats, fits: Floats) -> Floats:
    """Predictions by fit, row and target, from coefficients by fit, feature and target."""
    n_fits, n_features, n_targets = fits.shape
    products = matmul(X, fits.swapaxes(0, 1).reshape(n_features, n_fits * n_targets))
    return products.reshape(len(X), n_fits, n_targets).swapaxes(0, 1)


def largest_stable_step(eigenvalues: Floats, counts: Floats, batch_size: int) -> float:
    """The bound on a constant step for Gaussian rows whose covariance has this spectrum.

    With ``a = step * eigenvalue``, the mean square is stable if and only if
    ``sum(counts * a / (2 B - a (B + 1))) < 1``, with every denominator positive.
    """
    if not np.any(eigenvalues > 0):
        return np.inf
    from scipy.optimize import brentq  # slow to import, and seldom needed

    # At either of these steps the sum is past 1: one term has a pole, or the numerators reach it.
    pole = 2 * batch_size / ((batch_size + 1) * float(eigenvalues.max()))
    bound = min(pole * (1 - 1e-12), 2 * batch_size / float(np.sum(counts * eigenvalues)))

    def excess(share: float) -> float:
        scaled = share * bound * eigenvalues
        return np.sum(counts * scaled / (2 * batch_size - scaled * (batch_size + 1))) - 1

    return bound * brentq(excess, 0, 1, xtol=1e-15) if excess(1) > 0 else bound
