"""Keep finished repeats in a folder, so that an interrupted run can go on."""

import dataclasses
import hashlib
import inspect
import io
import os
import pickle
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self, TypeAlias

import numpy as np

from riskcurve._files import replacing
from riskcurve._random import seed_of
from riskcurve._types import Arrays, Seed

Folder: TypeAlias = str | os.PathLike[str]

_BATCH_NAME = re.compile(r"([0-9]+)-([0-9]+)\.npz")
_DAMAGE = zipfile.BadZipFile, EOFError, OSError, RuntimeError, ValueError


@dataclass(frozen=True)
class Cache:
    """The seed of a run, and the folder of its batches of repeats. With None, nothing is kept."""

    seed: int
    folder: Path | None = None

    @classmethod
    def of(cls, root: Folder | None, rng: Seed, *inputs: object) -> Self:
        """The cache under `root` for these inputs. With no `rng`, the first seed drawn is kept."""
        seed = seed_of(rng)
        if root is None:
            return cls(seed)
        if not isinstance(root, str | os.PathLike) or root == "":
            raise ValueError(f"cache must be the path of a folder, not {root!r}.")
        job = Path(root).expanduser() / fingerprint(*inputs)
        try:
            job.mkdir(parents=True, exist_ok=True)
            seed = _first_seed(job / "seed.txt", seed) if rng is None else seed
            (job / str(seed)).mkdir(exist_ok=True)
        except OSError as error:
            raise ValueError(
                f"Cannot keep a cache in {root} ({error.strerror}). Name a folder to write in."
            ) from error
        return cls(seed, job / str(seed))

    def batches(self) -> set[range]:
        """The batches that have a file."""
        names = os.listdir(self.folder) if self.folder else []
        found = (_BATCH_NAME.fullmatch(name) for name in names)
        return {range(int(m[1]), int(m[2])) for m in found if m and int(m[1]) < int(m[2])}

    def read(self, batch: range) -> Arrays:
        """The arrays of a batch; none if its file is damaged or belongs elsewhere."""
        path = self._path(batch)
        with suppress(*_DAMAGE), zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            is_plain = all(member.compress_type == zipfile.ZIP_STORED for member in members)
            if is_plain and archive.comment == _manifest(path, archive):
                # Reading a member to its end verifies its checksum.
                return {
                    member.filename.removesuffix(".npy"): np.load(io.BytesIO(archive.read(member)))
                    for member in members
                }
        return {}

    def write(self, batch: range, arrays: Arrays) -> None:
        """Keep the arrays of a batch, whole or not at all."""
        if self.folder is not None:
            _write(self._path(batch), arrays)

    def _path(self, batch: range) -> Path:
        assert self.folder is not None
        return self.folder / f"{batch.start}-{batch.stop}.npz"


def _write(path: Path, arrays: Arrays) -> None:
    with replacing(path) as scratch:
        np.savez(scratch, **arrays)  # type: ignore[arg-type]
        with zipfile.ZipFile(scratch, "a") as archive:
            archive.comment = _manifest(path, archive)


def _manifest(path: Path, archive: zipfile.ZipFile) -> bytes:
    """What no checksum covers: the job, seed and batch that a file is for, and its members."""
    return " ".join([*path.parts[-3:], *archive.namelist()]).encode()


def _first_seed(path: Path, fresh: int) -> int:
    """The seed that an earlier run stored at `path`, or else `fresh`, which is then stored."""
    with suppress(FileNotFoundError, ValueError):
        return seed_of(int(path.read_text()))
    with replacing(path) as scratch:
        scratch.write_text(str(fresh))
    return fresh


def fingerprint(*inputs: object) -> str:
    """A hash of `inputs`, of the classes and functions in them, and of the libraries' versions."""
    from importlib.metadata import version

    digest = hashlib.blake2b(digest_size=16)
    pickler = _ContentPickler(SimpleNamespace(write=digest.update), protocol=5)
    pickler.fast = True  # no memo, which would tell equal objects from identical ones
    try:
        pickler.dump((version("riskcurve"), np.__version__, inputs))
    except (pickle.PicklingError, AttributeError, OSError, RecursionError, TypeError) as error:
        raise ValueError(
            f"A cache could not tell when this job has changed: {error}. Leave cache out."
        ) from error
    return digest.hexdigest()


class _ContentPickler(pickle.Pickler):
    """A pickler whose bytes change with an object's content and code, and with nothing else."""

    def persistent_id(self, obj: Any) -> object:
        if isinstance(obj, np.ndarray) and not obj.dtype.hasobject:
            content = np.ascontiguousarray(obj).reshape(-1).view(np.uint8)
            return obj.dtype.str, obj.shape, hashlib.sha256(content.data).digest()
        if isinstance(obj, type) or inspect.isfunction(obj):
            return _identity(obj)
        if inspect.isgenerator(obj):
            return _hashes(obj)
        if dataclasses.is_dataclass(obj):
            # A user's subclass may have attributes that are not fields. Cached properties go.
            names = {field.name for field in dataclasses.fields(obj)} | {
                name
                for name in getattr(obj, "__dict__", ())
                if not isinstance(getattr(type(obj), name, None), cached_property)
            }
            return type(obj), [(name, getattr(obj, name)) for name in sorted(names)]
        return None


def _hashes(pieces: Iterator[object]) -> list[str]:
    return [fingerprint(piece) for piece in pieces]


def _identity(code: Any) -> str:
    """A class or function of a library is its name and version; a user's class, its source."""
    name, package = f"{code.__module__}.{code.__qualname__}", code.__module__.partition(".")[0]
    release = getattr(sys.modules.get(package), "__version__", "")
    is_library = release or package == "riskcurve" or package in sys.stdlib_module_names
    if is_library and package != "__main__" and "<" not in name:
        return f"{name} {release}"
    if not isinstance(code, type):
        raise TypeError(f"it holds the function {code.__qualname__}")
    return " ".join([inspect.getsource(code), *map(_identity, code.__bases__)])
