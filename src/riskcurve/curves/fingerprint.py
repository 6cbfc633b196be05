"""A short name for data and settings, which changes whenever they do."""

import dataclasses
import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np


def fingerprint(*inputs: object) -> str:
    """A hash of `inputs`, of the classes and functions in them, and of the libraries' versions."""
    from importlib.metadata import version

    digest = hashlib.blake2b(digest_size=16)
    walker = _Walker(SimpleNamespace(write=digest.update), protocol=5)
    walker.fast = True  # no memo, which would tell equal objects from identical ones
    try:
        walker.dump((version("riskcurve"), np.__version__, inputs))
    except (pickle.PicklingError, AttributeError, OSError, RecursionError, TypeError) as error:
        raise ValueError(
            f"A cache could not tell when this job has changed: {error}. Leave cache out."
        ) from error
    return digest.hexdigest()


class _Walker(pickle.Pickler):
    """Pickle's walk over an object, with stand-ins where its bytes would say too much or little."""

    def persistent_id(self, obj: Any) -> object:
        if isinstance(obj, np.ndarray) and not obj.dtype.hasobject:
            content = np.ascontiguousarray(obj).reshape(-1).view(np.uint8)
            return obj.dtype.str, obj.shape, hashlib.sha256(content.data).digest()
        if isinstance(obj, type) or inspect.isfunction(obj):
            return _identity(obj)
        if inspect.isgenerator(obj):
            return _hashes(obj)
        if dataclasses.is_dataclass(obj):  # without its cached properties
            return type(obj), [getattr(obj, field.name) for field in dataclasses.fields(obj)]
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
