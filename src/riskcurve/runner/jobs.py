"""`run`: the seeded repeats of any job, on any workers, resumed from a cache if there is one.

Small repeats are sent in batches, which the workers summarise. If there are too few repeats to
fill the workers, each is cut into shares of its grid of sizes. Neither changes the result.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, ClassVar, TypeAlias

import numpy as np
from threadpoolctl import ThreadpoolController

from riskcurve._random import stream
from riskcurve._types import Arrays
from riskcurve.runner.cache import Cache
from riskcurve.runner.summary import Summary
from riskcurve.runner.workers import on_cluster, spread, worker_count

Share: TypeAlias = tuple[slice, slice]
"""Some of the values of n, and some of those of d."""

WHOLE: Share = slice(None), slice(None)
# A batch is about this many operations: a fraction of a second, so that little is lost to an
# interrupt, and far more than it costs to send.
_BATCH_COST = 2e8
# The most repeats in a batch.
_LARGEST_BATCH = 64
# Batches are kept small enough to make this many, so that several workers all have some.
_FEWEST_BATCHES = 24
# Below about this many operations in a factorisation, BLAS threads cost more than they save.
_THREADS_PAY_FROM = 2e9

_progress: ContextVar[Callable[[int, int], object] | None] = ContextVar("progress", default=None)


class Job(ABC):
    """All that a worker needs for any repeat. A new job needs `__call__` and `shape`."""

    per_repeat: ClassVar[tuple[str, ...]] = ("test",)
    """The fields whose every draw is kept. Of the others, only the mean is."""
    stays_in_process: ClassVar[bool] = False
    """Whether it ignores any workers that joblib has been configured with."""

    @abstractmethod
    def __call__(self, index: int, rng: np.random.Generator, share: Share = WHOLE) -> Arrays:
        """The fields of one repeat, on a share of the grid."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the largest design."""

    @property
    def grid(self) -> tuple[int, int]:
        """How many values n and d take."""
        return 1, 1

    @property
    def divisions(self) -> tuple[int, int]:
        """Into how many shares each of those axes can be cut without repeating work."""
        return 1, 1

    @property
    def cost(self) -> float:
        """About how many operations a repeat takes; infinite if that is not known."""
        return math.inf

    @property
    def steps(self) -> int:
        """The units of progress in a repeat, for a job that reports within one."""
        return 1

    def threads(self) -> AbstractContextManager[object]:
        """Hold BLAS to one thread within the block, unless the designs gain from more."""
        is_small = min(self.shape) ** 2 * max(self.shape) < _THREADS_PAY_FROM
        return _thread_pools().limit(limits=1, user_api="blas") if is_small else nullcontext()

    def summary(self, repeats: int) -> Summary:
        """An empty summary with room for this many repeats."""
        return Summary(repeats, self.per_repeat)


def run(job: Job, repeats: int, cache: Cache, n_jobs: int | None = None) -> Summary:
    """Run the repeats of the cache's seed that it lacks, and merge all in order.

    The batches do not depend on the workers, so neither does the order of any sum.
    """
    stored, report = cache.batches(), progress_reporter()
    batches = list(_batches(stored, repeats, _batch_size(job, repeats)))
    missing = [batch for batch in batches if batch not in stored]
    are_single_repeats = len(batches) == repeats
    shares = _shares(job, len(missing), n_jobs) if are_single_repeats else [WHOLE]
    work, summary = _Work(job, cache.seed), job.summary(repeats)
    units = [(batch, share) for batch in missing for share in shares]
    results = (work(u) for u in units) if job.stays_in_process else spread(work, units, n_jobs)
    report(0, repeats * job.steps)
    # The limit on BLAS threads applies to the whole process. It is set here too, or the first
    # worker thread to finish would lift it for the others.
    with job.threads(), closing(results):
        for batch in batches:
            if batch not in stored:
                pieces = zip(shares, islice(results, len(shares)), strict=True)
                arrays = joined(job.grid, pieces) if len(shares) > 1 else next(pieces)[1]
                cache.write(batch, arrays)
            elif not (arrays := cache.read(batch)):  # its file is damaged
                arrays = work((batch, WHOLE))
                cache.write(batch, arrays)
            if len(batch) > 1:
                summary.merge(arrays, len(batch))
            else:
                summary.add(arrays)
            report(batch.stop * job.steps, repeats * job.steps)
    return summary


def copies_in_memory(job: Job, repeats: int, n_jobs: int | None) -> int:
    """How many repeats, or shares of one, this machine will hold at once."""
    workers = worker_count(n_jobs, repeats * math.prod(job.divisions))
    return 1 if on_cluster() else workers


def joined(
    grid: tuple[int, int], pieces: Iterable[tuple[Share, Mapping[str, Any]]]
) -> dict[str, Any]:
    """The fields of the whole grid. Those without the axes n and d are the same in every piece."""
    whole: dict[str, Any] = {}
    for share, fields in pieces:
        for name, values in fields.items():
            if np.ndim(values) < 2:
                whole[name] = values
                continue
            if name not in whole:
                whole[name] = np.empty((*grid, *values.shape[2:]), values.dtype)
            whole[name][share] = values
    return whole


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


@dataclass(frozen=True)
class _Work:
    """What a worker is sent once: it turns a batch, or a share of one repeat, into arrays."""

    job: Job
    seed: int

    def __call__(self, unit: tuple[range, Share]) -> Arrays:
        batch, share = unit
        with self.job.threads():
            if len(batch) == 1:
                return self.job(batch.start, stream(self.seed, batch.start), share)
            summary = self.job.summary(len(batch))
            for index in batch:
                summary.add(self.job(index, stream(self.seed, index)))
            return summary.state()


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)

    return ThreadpoolController()


def _batch_size(job: Job, repeats: int) -> int:
    return max(int(min(_BATCH_COST // job.cost, repeats // _FEWEST_BATCHES, _LARGEST_BATCH)), 1)


def _batches(stored: set[range], repeats: int, size: int) -> Iterator[range]:
    """Cover the repeats with batches: those that are stored, and new ones of up to `size`."""
    stops = {b.start: b.stop for b in sorted(stored, key=len) if b.stop <= repeats}
    start = 0
    while start < repeats:
        stop = stops.get(start, min(start + size, repeats))
        yield range(start, stop)
        start = stop


def _shares(job: Job, repeats: int, n_jobs: int | None) -> list[Share]:
    """Divide the grid only as far as is needed to keep every worker busy."""
    most = job.divisions
    workers = worker_count(n_jobs, max(repeats, 1) * math.prod(most))
    # So many shares a repeat make the units a multiple of the workers. Four units for each worker
    # balance the load well enough, if that takes fewer.
    to_divide_evenly = workers // math.gcd(repeats, workers)
    wanted = min(to_divide_evenly, math.ceil(4 * workers / max(repeats, 1)))
    on_longer_axis = min(max(most), wanted)
    on_shorter_axis = min(min(most), math.ceil(wanted / on_longer_axis))
    if most[0] > most[1]:
        rows, columns = on_longer_axis, on_shorter_axis
    else:
        rows, columns = on_shorter_axis, on_longer_axis
    # The shares interleave, since larger sizes cost more.
    return [(slice(i, None, rows), slice(j, None, columns)) for i, j in np.ndindex(rows, columns)]
