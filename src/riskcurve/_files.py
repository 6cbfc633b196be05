"""Write files whole or not at all."""

import os
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from riskcurve._interrupts import uninterrupted


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file with the same suffix, which replaces `path` if the block succeeds.

    The new file has the permissions of the old one, and an OSError names `path`.
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    try:
        with scratch_beside(target) as scratch:
            yield scratch
            _copy_permissions(target, scratch)
            scratch.replace(target)
    except OSError as error:
        # The system names the scratch file or, if the disk is full, no file at all.
        named = type(error)(f"Cannot write {path}: {error.strerror or error}.")
        named.errno = error.errno
        raise named from error


@contextmanager
def scratch_beside(target: Path) -> Iterator[Path]:
    """Make a hidden, empty file for the block. It is private if `target` exists, as that may be.

    `tempfile` will not do: on Windows it tries name after name in a folder that is not writable.
    """
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    # SIGTERM would leave the file behind. zipfile can swallow a Ctrl-C, or turn it into an error.
    with uninterrupted():
        scratch.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the mode, group and owner of `old`, as far as this user and file system may."""
    if sys.platform != "win32" and old.exists():
        status = old.stat()
        mode = stat.S_IMODE(status.st_mode)
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
        if new.stat().st_gid != status.st_gid:
            mode &= ~stat.S_IRWXG  # these rights were meant for another group
        with suppress(OSError):
            new.chmod(mode)
            os.chown(new, status.st_uid, -1)
