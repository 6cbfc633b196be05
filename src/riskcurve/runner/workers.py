"""Map a function over units of work on joblib's active backend, sending the data once."""

import os
import pickle
import sys
import tempfile
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import islice
from multiprocessing import resource_tracker
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import psutil
from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects
from joblib.externals.loky.backend import resource_tracker as loky_tracker
from joblib.parallel import LokyBackend, MultiprocessingBackend, get_active_backend

from riskcurve._files import replacing
from riskcurve._interrupts import uninterrupted

Unit = TypeVar("Unit")
Result = TypeVar("Result")

# A unit of work is given up once its worker has died this many times in a row.
_MOST_DEATHS = 3
# Unless n_jobs says otherwise, this many units are sent ahead for each worker.
_UNITS_PER_WORKER = 4
_SECONDS_BETWEEN_CHECKS = 0.2
_DIED = (
    "Workers keep dying on the same piece of work, most likely for lack of memory. "
    "Use fewer workers, or reduce n or d."
)


def worker_count(n_jobs: int | None, repeats: int) -> int:
    """How many repeats will run at once, given `n_jobs` and any ``joblib.parallel_config``."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    # Dask's backend counts the whole cluster, whatever n_jobs says.
    asked = n_jobs if n_jobs is not None and n_jobs > 0 else repeats
    return min(max(effective_n_jobs(n_jobs), 1), asked, repeats)


def on_cluster() -> bool:
    """Whether the workers are Dask's, and so need none of this machine's memory."""
    return hasattr(get_active_backend()[0], "client")


def spread(
    work: Callable[[Unit], Result], units: Sequence[Unit], n_jobs: int | None
) -> Generator[Result, None, None]:
    """Yield ``work(unit)`` for each unit, in order. `work` holds the data, and units are small."""
    workers, backend = worker_count(n_jobs, len(units)), get_active_backend()[0]
    if units and on_cluster():
        window = workers if (n_jobs or 0) > 0 else _UNITS_PER_WORKER * workers
        yield from _on_dask(work, units, window, backend)
    elif workers <= 1:
        yield from map(work, units)
    elif isinstance(backend, LokyBackend | MultiprocessingBackend):
        yield from _on_processes(work, units, n_jobs)
    else:
        yield from _on_joblib(work, units, n_jobs)


def _on_joblib(
    work: Callable[[Unit], Result], units: Sequence[Unit], n_jobs: int | None, **options: object
) -> Generator[Result, None, None]:
    calls = (delayed(work)(unit) for unit in units)
    if not get_active_backend()[0].supports_return_generator:
        # Such a backend returns only whole lists, so progress and the cache get them in waves.
        with Parallel(n_jobs, batch_size=1, **options) as parallel:
            while wave := list(islice(calls, _UNITS_PER_WORKER * effective_n_jobs(n_jobs))):
                yield from parallel(wave)
        return
    with ExitStack() as stack:
        # Ctrl-C goes to the workers too, and one that is starting would print a traceback.
        # So they never hear it: closing the results stops them.
        with uninterrupted():
            results = Parallel(n_jobs, return_as="generator", batch_size=1, **options)(calls)
            stack.callback(_close, results)
        for result in results:  # noqa: UP028  (yield from would close it before the filter is set)
            yield result


def _close(results: Generator[Any, None, None]) -> None:
    """joblib warns of unused results if the caller stops early, as it does on Ctrl-C."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        results.close()


def _on_processes(
    work: Callable[[Unit], Result], units: Sequence[Unit], n_jobs: int | None
) -> Generator[Result, None, None]:
    """Hand `work` to the processes in a file, and start again any units whose worker dies.

    joblib alone would pickle it for each unit, and give up at the first death.
    """
    if os.name == "posix":  # started along with the workers, these would let Ctrl-C through again
        resource_tracker.ensure_running()
        loky_tracker.ensure_running()
    # A worker takes one initializer, so ours also runs any that was given to parallel_config.
    configured = get_active_backend()[0].backend_kwargs
    initargs = os.getpid(), configured.get("initializer"), configured.get("initargs", ())
    options = {"initializer": _start_worker, "initargs": initargs}
    with _private_folder() as folder:
        stored = _Stored(folder / "work")
        with replacing(stored.path) as scratch:
            scratch.write_bytes(_pickled(work))
        done = deaths = 0
        while done < len(units):
            try:
                for result in _on_joblib(stored, units[done:], n_jobs, **options):
                    done, deaths = done + 1, 0
                    yield result
            except BrokenExecutor as error:
                if (deaths := deaths + 1) == _MOST_DEATHS:
                    raise ValueError(_DIED) from error


@contextmanager
def _private_folder() -> Iterator[Path]:
    """A temporary folder. If this process is killed, loky's resource tracker removes it."""
    with ExitStack() as stack, tempfile.TemporaryDirectory(prefix="riskcurve-") as folder:
        with suppress(UnicodeEncodeError):  # older trackers take only ASCII names
            loky_tracker.register(folder, "folder")
            stack.callback(loky_tracker.unregister, folder, "folder")
        yield Path(folder)


def _start_worker(
    parent: int, initializer: Callable[..., object] | None, initargs: Sequence[object]
) -> None:
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    if initializer is not None:
        initializer(*initargs)


def _exit_with(parent: int) -> None:
    """End this worker once its parent is dead. joblib does not tell it, so it would linger."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_SECONDS_BETWEEN_CHECKS)
    os._exit(1)


def _on_dask(
    work: Callable[[Unit], Result], units: Sequence[Unit], window: int, backend: Any
) -> Generator[Result, None, None]:
    """Submit to the backend's client, `window` units at a time.

    The backend's own dispatch scatters data, which is lost with the worker that holds it, and
    never reports a unit that kills its workers. Here the data is the result of a task: workers
    fetch it from each other, and the scheduler can make it again.
    """
    import dask
    from distributed import KilledWorker

    client, options = backend.client, {"pure": False, **backend.submit_kwargs}
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
        held = client.submit(pickle.loads, _pickled(work), **options)
    futures = (client.submit(_call, held, unit, **options) for unit in units)
    running = deque(islice(futures, window))
    try:
        while running:
            result = running[0].result()
            running.popleft()
            running.extend(islice(futures, 1))
            yield result
    except KilledWorker as error:
        raise ValueError(_DIED) from error
    except CancelledError as error:
        raise ConnectionError(f"The Dask scheduler dropped the work: {error}") from error
    finally:
        if client.status == "running":
            client.cancel([held, *running])


class _Stored:
    """A function in a private file, which each worker process reads once."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __call__(self, unit: object) -> Any:
        return _loaded(self.path)(unit)


@lru_cache(maxsize=1)
def _loaded(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def _pickled(work: object) -> bytes:
    return pickle.dumps(wrap_non_picklable_objects(work, keep_wrapper=False))


def _call(work: Callable[[Unit], Result], unit: Unit) -> Result:
    return work(unit)
