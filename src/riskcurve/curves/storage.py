"""Results as files: CSV and JSON to export, and one versioned container to save and load.

The container is a zip archive, readable by ``numpy.load``: ``header.json`` holds the version,
the kind of result, its attributes and each array's axes, and each array is an ``.npy`` member.
"""

from __future__ import annotations

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from riskcurve._files import replacing

if TYPE_CHECKING:
    import xarray as xr

VERSION = 1

_FORMULA_START = r"^(?=[=+\-@\t\r])"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(KeyError, TypeError, ValueError, AttributeError),
)


def columns(dataset: xr.Dataset) -> dict[str, np.ndarray]:
    """The coordinates and then the fields, each flattened to a value a point."""
    test = dataset["test"]
    first = [name for name in ("n", "d") if name in dataset.coords]
    return {
        str(name): _spread(dataset.variables[name], test).flatten()
        for name in dict.fromkeys([*first, *dataset.coords, *dataset.data_vars])
    }


def csv_text(frame: pd.DataFrame) -> str:
    """CSV in which no name or cell would be taken for a formula by a spreadsheet."""
    safe = frame.replace(_FORMULA_START, "'", regex=True)
    safe.columns = frame.columns.astype(str).str.replace(_FORMULA_START, "'", regex=True)
    return safe.to_csv(index=False, lineterminator="\n")


def json_text(document: object) -> str:
    """Strict JSON: infinities become "Infinity" and "-Infinity", and NaN becomes null."""
    return json.dumps(_strict(document), allow_nan=False)


def export(text: str, path: str | os.PathLike[str] | None) -> str:
    """Write `text` to `path`, unless that is None, and return it."""
    if path is not None:
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8")
    return text


def save(dataset: xr.Dataset, path: Path, *, kind: str) -> None:
    """Write numeric arrays and JSON attributes as a result of the given `kind`."""
    header = {
        "format": "riskcurve",
        "version": VERSION,
        "kind": kind,
        "attrs": dataset.attrs,
        "coords": {name: array.dims for name, array in dataset.coords.items()},
        "fields": {name: array.dims for name, array in dataset.data_vars.items()},
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        with archive.open("header.json", "w") as member:
            member.write(json.dumps(header).encode())
        for name, variable in dataset.variables.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, variable.values, allow_pickle=False)


def load(path: Path, *, kind: str) -> xr.Dataset:
    """Read what `save` wrote, refusing a foreign, damaged or newer file with a ValueError."""
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            header = json.loads(archive.read("header.json"))
            objection = _objection(header, kind)
            if not objection:
                return _read_dataset(archive, header)
        except _DAMAGE as error:
            raise ValueError(
                f"Cannot load {path}: it is damaged, or {kind}.save did not write it ({error})."
            ) from error
    raise ValueError(f"Cannot load {path}: {objection}.")


def _spread(variable: xr.Variable, like: xr.DataArray) -> np.ndarray:
    shape = [variable.sizes.get(axis, 1) for axis in like.dims]
    return np.broadcast_to(
        variable.transpose(*like.dims, missing_dims="ignore").values.reshape(shape), like.shape
    )


def _objection(header: dict[str, Any], kind: str) -> str | None:
    if header["format"] != "riskcurve":
        return "riskcurve did not write it"
    if header["version"] > VERSION:
        return (
            f"it has format version {header['version']}, and this riskcurve reads up to "
            f"{VERSION}. Upgrade riskcurve"
        )
    if header["kind"] != kind:
        return f"it holds a {header['kind']}, not a {kind}"
    return None


def _read_dataset(archive: zipfile.ZipFile, header: dict[str, Any]) -> xr.Dataset:
    import xarray as xr  # the exports are also used without it

    def read(part: str) -> dict[str, tuple[list[str], np.ndarray]]:
        return {
            name: (dims, np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False))
            for name, dims in header[part].items()
        }

    return xr.Dataset(read("fields"), read("coords"), header["attrs"])


def _strict(value: object) -> object:
    if isinstance(value, float):
        if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        return None if math.isnan(value) else value
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return value
