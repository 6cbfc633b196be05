"""The options for a run that outgrows one machine or one sitting."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Group, Parameter

LONG_RUNS = Group("Long runs", sort_key=4.5)
_SECONDS_TO_CONNECT = 10


@Parameter(name="*", group=LONG_RUNS)
@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where the repeats run, and where they are kept.

    Parameters
    ----------
    cache
        A folder for finished repeats. The same command then goes on from where it stopped.
    scheduler
        The address of a Dask scheduler, such as tcp://127.0.0.1:8786, whose workers do the work.
    """

    cache: Path | None = None
    scheduler: str | None = None

    @contextmanager
    def workers(self) -> Iterator[None]:
        """Within the block, send repeats to the scheduler if one was named."""
        if self.scheduler is None:
            yield
            return
        if not self.scheduler.strip():  # Dask would start a cluster of its own
            raise ValueError("--scheduler needs an address, such as tcp://127.0.0.1:8786.")
        from joblib import parallel_config

        try:
            from distributed import Client
        except ImportError as error:
            raise ValueError('--scheduler needs Dask: pip install "dask[distributed]"') from error
        try:
            client = Client(self.scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ValueError(f"Cannot reach --scheduler {self.scheduler}: {error}") from error
        with client, parallel_config(backend="dask", client=client):
            yield
