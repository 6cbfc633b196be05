"""How much memory there is to use, and the refusal of jobs that need more."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

ALWAYS_FITS = 2**25
"""A number of bytes too small to be worth a check."""


class TooLarge(ValueError):
    """A refusal for size alone. `in_chunks` says that reading in chunks would get past it."""

    def __init__(self, message: str, in_chunks: bool = False) -> None:
        super().__init__(message)
        self.in_chunks = in_chunks


def require_memory(numbers: Mapping[str, float]) -> None:
    """Raise a ValueError unless there is room for all these counts of float64 numbers.

    Each key says what to reduce if its count is the largest.
    """
    needed = 8 * sum(numbers.values())
    if needed > ALWAYS_FITS and needed > (free := available_bytes()):
        advice = max(numbers, key=numbers.__getitem__)
        raise TooLarge(
            f"This job needs about {needed / 1e9:,.2f} GB of memory, and {free / 1e9:,.2f} GB is "
            f"available. Reduce {advice}."
        )


def available_bytes() -> int:
    """What this process may still use, given the machine, its container and its own limit."""
    import psutil

    free = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        free += [cap - used.rss for cap in _cgroup_caps(Path("/"))]
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            free.append(cap - used.vms)
    return max(min(free), 0)


def _cgroup_caps(root: Path) -> Iterator[int]:
    """The memory caps on this process's control group and on those above it."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers)
            group = Path(path.lstrip("/"))
            for folder in [group, *group.parents] if name else []:
                with suppress(OSError, ValueError):  # no such file, or "max"
                    yield int((root / f"sys/fs/cgroup/{controllers}/{folder}/{name}").read_text())
