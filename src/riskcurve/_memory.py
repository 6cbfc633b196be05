"""How much memory there is to use, and the refusal of jobs that need more."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

ALWAYS_FITS = 2**25
"""A number of bytes too small to be worth a check."""

# For versions 1 and 2 of control groups: the file of the cap, the file of the usage, and the
# entries of memory.stat for caches that the kernel drops on demand. All count subgroups too.
_CGROUP_V1 = (
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)
_CGROUP_V2 = "memory.max", "memory.current", ("active_file", "inactive_file", "slab_reclaimable")


class TooLarge(ValueError):
    """A refusal for size alone. `in_chunks` says that reading in chunks would get past it."""

    def __init__(self, message: str, in_chunks: bool = False) -> None:
        super().__init__(message)
        self.in_chunks = in_chunks


def require_memory(numbers: Mapping[str, float], advice: str | None = None) -> None:
    """Raise a ValueError unless there is room for all these counts of float64 numbers.

    Each key says what to reduce if its count is the largest. Any further `advice` ends the message.
    """
    needed = 8 * sum(numbers.values())
    if needed > ALWAYS_FITS and needed > (free := available_bytes()):
        largest = max(numbers, key=numbers.__getitem__)
        message = (
            f"This job needs about {needed / 1e9:,.2f} GB of memory, and {free / 1e9:,.2f} GB is "
            f"available. Reduce {largest}."
        )
        raise TooLarge(f"{message} {advice}" if advice else message)


def available_bytes() -> int:
    """What this process may still use, given the machine, its container and its own limit."""
    import psutil

    free = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        free += _free_in_cgroups(Path("/"), used.rss)
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            free.append(cap - used.vms)
    return max(min(free), 0)


def _free_in_cgroups(root: Path, resident: int) -> Iterator[int]:
    """What is left under the cap of this process's control group, and of each one above it."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers not in ("", "memory"):
                continue
            cap_file, usage_file, caches = _CGROUP_V1 if controllers else _CGROUP_V2
            group = Path(path.lstrip("/"))
            for level in [group, *group.parents]:
                folder = root / "sys/fs/cgroup" / controllers / level
                with suppress(OSError, ValueError):  # no such file, or "max"
                    cap = int((folder / cap_file).read_text())
                    yield cap - _held(folder / usage_file, caches, resident)


def _held(usage_file: Path, caches: Sequence[str], resident: int) -> int:
    """A group's usage less its caches. Some sandboxes hide those, leaving only our own memory."""
    try:
        lines = usage_file.with_name("memory.stat").read_text().splitlines()
        cached = sum(int(count) for name, count in map(str.split, lines) if name in caches)
        return int(usage_file.read_text()) - cached
    except (OSError, ValueError):
        return resident
