"""Run seeded repeats, side by side if asked, and summarise them as they arrive."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from riskcurve._types import Floats, Seed
from riskcurve.curves.workers import spread, worker_count
from riskcurve.learners.base import Learner

Result = TypeVar("Result")

COMMON = 2**32 - 1
"""The first key of random streams that belong to no one repeat."""

# Below about this many operations in a factorisation, BLAS threads cost more than they save.
_THREADS_PAY_FROM = 2e9
_BATCHES_A_WORKER = 16

_progress: ContextVar[Callable[[int, int], object] | None] = ContextVar("progress", default=None)


@contextmanager
def reporting_progress(callback: Callable[[int, int], object]) -> Iterator[None]:
    """Within the block, call ``callback(done, total)`` as repeats start and as each one ends."""
    token = _progress.set(callback)
    try:
        yield
    finally:
        _progress.reset(token)


def progress_reporter() -> Callable[[int, int], object]:
    """The callback of the enclosing `reporting_progress`, or one that does nothing."""
    return _progress.get() or (lambda done, total: None)


def seed_of(rng: Seed) -> int:
    """The whole number that reproduces a run when passed as `rng`."""
    if rng is None or isinstance(rng, np.random.Generator):
        # 53 bits survive every reader of JSON.
        return int(np.random.default_rng(rng).integers(2**53))
    if isinstance(rng, bool) or not isinstance(rng, Integral) or rng < 0:
        raise ValueError(
            f"rng must be a whole number of 0 or more, a NumPy Generator or None, not {rng!r}."
        )
    return int(rng)


def stream(seed: int, *key: int) -> np.random.Generator:
    """The independent random stream that `key` names. Repeat i has the key (i,)."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def run_repeats(
    work: Callable[[int, np.random.Generator], Result],
    repeats: int,
    *,
    seed: int,
    n_jobs: int | None,
    shape: tuple[int, int],
) -> Iterator[Result]:
    """Yield ``work(index, rng)`` for each repeat, in order, whatever the number of workers.

    `shape` is that of the largest design, and decides whether a repeat gets one BLAS thread.
    """
    size = max(repeats // (_BATCHES_A_WORKER * worker_count(n_jobs, repeats)), 1)
    batches = [range(repeats)[start : start + size] for start in range(0, repeats, size)]
    results, report = spread(partial(_run, work, seed, shape), batches, n_jobs), progress_reporter()
    report(0, repeats)
    # The limit is the whole process's: held here, it outlasts the repeats of every thread.
    with threads_for(shape), closing(results):
        for done, result in enumerate(chain.from_iterable(results), start=1):
            report(done, repeats)
            yield result


def _run(
    work: Callable[[int, np.random.Generator], Result],
    seed: int,
    shape: tuple[int, int],
    batch: range,
) -> list[Result]:
    with threads_for(shape):
        return [work(index, stream(seed, index)) for index in batch]


def threads_for(shape: tuple[int, int]) -> AbstractContextManager[object]:
    """Hold BLAS to one thread within the block, unless designs of this shape gain from more."""
    small = min(shape) ** 2 * max(shape) < _THREADS_PAY_FROM
    return _thread_pools().limit(limits=1, user_api="blas") if small else nullcontext()


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)

    return ThreadpoolController()


class Tally:
    """Named arrays from each repeat: all are summed, and those named in `keep` are kept too."""

    def __init__(self, repeats: int, keep: tuple[str, ...] = ("test",)) -> None:
        self._repeats, self._keep, self._count = repeats, keep, 0
        self._sums: dict[str, Floats] = {}
        self.draws: dict[str, Floats] = {}
        """The kept arrays, with the repeats along a new first axis."""

    def add(self, fields: Mapping[str, np.ndarray | None]) -> None:
        """Take in one repeat. Fields that are None are left out."""
        for name, values in fields.items():
            if values is not None:
                self._take(name, values, np.asarray(values)[None])
        self._count += 1

    def state(self) -> dict[str, Floats]:
        """All that `merge` needs of a full tally."""
        return self._sums | {f"{name}.draws": draws for name, draws in self.draws.items()}

    def merge(self, state: Mapping[str, Floats], repeats: int) -> None:
        """Take in the `state` of a tally of the next `repeats`."""
        for name, total in state.items():
            if not name.endswith(".draws"):
                self._take(name, total, state.get(f"{name}.draws"))
        self._count += repeats

    def _take(self, name: str, total: np.ndarray, draws: np.ndarray | None) -> None:
        if name not in self._sums:
            self._sums[name] = np.zeros(total.shape)
            if name in self._keep:
                self.draws[name] = np.empty((self._repeats, *total.shape))
        self._sums[name] += total
        if name in self._keep and draws is not None:
            self.draws[name][self._count : self._count + len(draws)] = draws

    def means(self) -> dict[str, Floats]:
        """The mean of each field over the repeats."""
        return {name: total / self._count for name, total in self._sums.items()}


def quantiles(draws: Floats) -> dict[str, Floats]:
    """`low`, `median` and `high`: the 5%, 50% and 95% quantiles along the first axis."""
    return dict(
        zip(("low", "median", "high"), np.quantile(draws, [0.05, 0.5, 0.95], axis=0), strict=True)
    )


def standard_error(draws: Floats) -> Floats:
    """The standard error of the mean of two or more independent draws along the first axis."""
    unit = unit_of(draws)
    return unit * (draws / unit).std(axis=0, ddof=1) / np.sqrt(len(draws))


def unit_of(draws: Floats) -> Floats:
    """A power of two near the largest draw, in which squares neither overflow nor vanish."""
    return np.ldexp(1.0, np.frexp(draws.max(axis=0))[1])


def typical(draws: Floats) -> Floats:
    """The lower median along the first axis, which is a value that did occur."""
    middle = (len(draws) - 1) // 2
    return np.partition(draws, middle, axis=0)[middle]


def oracle_sweep(learner: Learner, top: float, n: int, d: int) -> Learner:
    """The learner that every repeat runs in place of a ``"best"`` one: its candidates as an axis.

    `top` is about the largest eigenvalue of X'X, and `n` and `d` are the largest sizes.
    """
    return learner.with_setting(learner.candidates(top, n, d))


def oracle_choice(fields: Mapping[str, np.ndarray], sweep: Learner) -> dict[str, np.ndarray]:
    """Keep at each (n, d) the value of `sweep` with the least mean ``test``, as ``chosen``.

    Fields with axes (n, d, parameter) keep a last axis of one. Those with axes (n, d) pass.
    """
    test = fields["test"]
    best = np.where(np.isnan(test), np.inf, test).argmin(axis=2, keepdims=True)
    picked = {
        name: np.take_along_axis(np.broadcast_to(values, test.shape), best, axis=2)
        if np.ndim(values) == 3
        else values
        for name, values in fields.items()
    }
    return picked | {"chosen": sweep.values[best]}
