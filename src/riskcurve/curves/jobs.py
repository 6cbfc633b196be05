"""Cut the repeats of a job into units for the workers and the cache, and merge what comes back."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

import numpy as np

from riskcurve._types import Ints
from riskcurve.curves.cache import Arrays, Cache
from riskcurve.curves.cells import WHOLE, Share, divide, joined, separate_fits
from riskcurve.curves.repeats import Tally, progress_reporter, stream, threads_for
from riskcurve.curves.watched import Watched
from riskcurve.curves.workers import on_cluster, spread, worker_count
from riskcurve.learners.filters import Filter

# A batch of repeats is about this many products of n, d and the smaller of them: a fraction of
# a second, so that little is lost to an interrupt, and far more than it costs to send.
_BATCH_WORK = 2e8
_LARGEST_BATCH, _FEWEST_BATCHES = 64, 24


class Job(Protocol):
    """All that a worker needs for any repeat."""

    @property
    def learner(self) -> Any: ...

    @property
    def n(self) -> Ints: ...

    @property
    def d(self) -> Ints: ...

    @property
    def is_scaled(self) -> bool:
        """Whether the features shrink as they widen."""

    @property
    def rows_per_repeat(self) -> int:
        """The rows that a repeat handles, for training and testing."""

    def summary(self, repeats: int) -> "Summary":
        """An empty summary with room for this many repeats."""

    def __call__(self, index: int, rng: np.random.Generator, share: Share = WHOLE) -> Arrays:
        """The fields of one repeat, on a share of the grid."""


@dataclass(frozen=True)
class Summary:
    """What is kept of some consecutive repeats. Its `state` is far smaller than they are."""

    tally: Tally
    watched: Watched | None = None

    def add(self, arrays: Arrays, repeats: int = 1) -> None:
        """Take in the fields of one repeat, or the `state` of a summary of several."""
        fields = {name: values for name, values in arrays.items() if "watched." not in name}
        if repeats > 1:
            self.tally.merge(fields, repeats)
        else:
            self.tally.add(fields)
        if self.watched and repeats > 1:
            self.watched.merge(*(arrays[f"watched.{k}"] for k in range(4)))
        elif self.watched:
            self.watched.add(arrays["watched.rows"], arrays["watched.predictions"])

    def state(self) -> Arrays:
        """The summary as plain arrays."""
        watched = self.watched.state() if self.watched else ()
        return self.tally.state() | {f"watched.{k}": part for k, part in enumerate(watched)}


def summarise(job: Job, repeats: int, n_jobs: int | None, cache: Cache) -> Summary:
    """Run the repeats that `cache` lacks, and merge all in order.

    The batches do not depend on the workers, so neither does the order of any sum.
    """
    stored, report = cache.batches(), progress_reporter()
    batches = list(_batches(stored, repeats, _batch_size(job, repeats)))
    missing = [batch for batch in batches if batch not in stored]
    shares = _shares(job, len(missing), n_jobs) if len(batches) == repeats else [WHOLE]
    runner, summary = _Runner(job, cache.seed), job.summary(repeats)
    results = spread(runner, [(batch, share) for batch in missing for share in shares], n_jobs)
    report(0, repeats)
    # The limit is the whole process's: held here, it outlasts the repeats of every thread.
    with threads_for(runner.shape), closing(results):
        for batch in batches:
            if batch not in stored:
                pieces = zip(shares, islice(results, len(shares)), strict=True)
                grid = len(job.n), len(job.d)
                arrays = joined(grid, pieces) if len(shares) > 1 else next(pieces)[1]
                cache.write(batch, arrays)
            elif not (arrays := cache.read(batch)):
                cache.write(batch, arrays := runner((batch, WHOLE)))
            summary.add(arrays, len(batch))
            report(batch.stop, repeats)
    return summary


def copies_in_memory(job: Job, repeats: int, n_jobs: int | None) -> int:
    """How many repeats, or shares of one, this machine will hold at once."""
    workers = worker_count(n_jobs, repeats * math.prod(_separate(job)))
    return 1 if on_cluster() else workers


@dataclass(frozen=True)
class _Runner:
    job: Job
    seed: int

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.job.n[-1]), int(self.job.d[-1])

    def __call__(self, unit: tuple[range, Share]) -> Arrays:
        batch, share = unit
        with threads_for(self.shape):
            if len(batch) == 1:
                return self.job(batch.start, stream(self.seed, batch.start), share)
            summary = self.job.summary(len(batch))
            for index in batch:
                summary.add(self.job(index, stream(self.seed, index)))
            return summary.state()


def _separate(job: Job) -> tuple[int, int]:
    return separate_fits(job.learner, (len(job.n), len(job.d)), job.is_scaled)


def _batch_size(job: Job, repeats: int) -> int:
    if not isinstance(job.learner, Filter):  # its sizes say little of its cost
        return 1
    n, d = int(job.n[-1]), int(job.d[-1])
    work = job.rows_per_repeat * d * (min(n, d) + len(job.learner.values))
    fitting = _BATCH_WORK // (work * math.prod(_separate(job)))
    return max(int(min(fitting, repeats // _FEWEST_BATCHES, _LARGEST_BATCH)), 1)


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
    most = _separate(job)
    workers = worker_count(n_jobs, max(repeats, 1) * math.prod(most))
    even = workers // math.gcd(repeats, workers)
    return divide(most, min(even, math.ceil(4 * workers / max(repeats, 1))))
