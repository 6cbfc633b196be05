"""Run seeded repeats, side by side if asked, and summarise them as they arrive."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from riskcurve._types import Floats, Seed
from riskcurve.learners.base import Learner

Result = TypeVar("Result")

COMMON = 2**32 - 1
"""The first key of random streams that belong to no one repeat."""

# Below about this many operations in a factorisation, BLAS threads cost more than they save.
_THREADS_PAY_FROM = 2e9

_progress: ContextVar[Callable[[int, int], object] | None] = ContextVar("progress", default=None)


@contextmanager
def reporting_progress(callback: Callable[[int, int], object]) -> Iterator[None]:
    """Within the block, call ``callback(done, total)`` as repeats start and as each one ends."""
    token = _progress.set(callback)
    try:
        yield
    finally:
        _progress.reset(token)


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


def worker_count(n_jobs: int | None, repeats: int) -> int:
    """How many repeats will run at once, given `n_jobs` and any ``joblib.parallel_config``."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    return min(effective_n_jobs(n_jobs), repeats)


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
    worker_count(n_jobs, repeats)  # checks n_jobs
    small = min(shape) ** 2 * max(shape) < _THREADS_PAY_FROM
    report = _progress.get() or (lambda done, total: None)
    report(0, repeats)
    # The limit is the whole process's: held here, it outlasts the repeats of every thread.
    with _one_thread_if(small):
        if repeats == 1:
            results = iter([work(0, stream(seed, 0))])
        else:
            calls = (delayed(_repeat)(work, index, seed, small) for index in range(repeats))
            results = Parallel(n_jobs, return_as="generator")(calls)
        for done, result in enumerate(results, start=1):
            report(done, repeats)
            yield result


def _repeat(
    work: Callable[[int, np.random.Generator], Result], index: int, seed: int, small: bool
) -> Result:
    with _one_thread_if(small):
        return work(index, stream(seed, index))


def _one_thread_if(small: bool) -> AbstractContextManager[object]:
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
            if values is None:
                continue
            if name not in self._sums:
                self._sums[name] = np.zeros(values.shape)
                if name in self._keep:
                    self.draws[name] = np.empty((self._repeats, *values.shape))
            self._sums[name] += values
            if name in self._keep:
                self.draws[name][self._count] = values
        self._count += 1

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
    return draws.std(axis=0, ddof=1) / np.sqrt(len(draws))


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
