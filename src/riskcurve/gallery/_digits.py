"""The digits of the network figure: from OpenML, or from a file."""

import socket
import warnings
import zipfile
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskcurve.gallery import network
from riskcurve.tables.reader import read_frame

_SECONDS_TO_ANSWER = 10
_ARRAY_PAIRS = (("x_train", "y_train"), ("x", "y"), ("data", "target"), ("images", "labels"))
_LABEL_NAMES = ("label", "class", "digit", "target", "y")
_MOST_CLASSES = 100


class Digits(NamedTuple):
    """A row of pixels and a label for each image, and what was assumed in reading them."""

    pixels: np.ndarray
    labels: np.ndarray
    notes: tuple[str, ...] = ()


def download() -> Digits:
    """MNIST from scikit-learn's cache, or else from OpenML."""
    # The loader has no time limit of its own, and warns as it retries.
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_SECONDS_TO_ANSWER)
    try:
        with warnings.catch_warnings(action="ignore"):
            return Digits(*network.mnist())
    except (OSError, HTTPException, ValueError) as error:
        raise ValueError(
            f"Cannot download MNIST from OpenML ({error}). With no network, pass a copy of the "
            "digits as --data FILE: an npz file, or a table with a column of labels."
        ) from error
    finally:
        socket.setdefaulttimeout(before)


def read(path: Path, target: str | None) -> Digits:
    """The digits in a pair of arrays of an npz file, or in a table whose labels are `target`."""
    digits = _from_arrays(path) if target is None else None
    if digits is None:
        digits = _from_table(path, target)
    pixels, labels = digits.pixels, digits.labels
    if pixels.dtype.kind not in "biuf" or not (np.isfinite(pixels).all() and pixels.max() > 0):
        raise ValueError(f"{path}: the pixels must be numbers, none missing and some above 0.")
    if labels.shape != (len(pixels),) or pd.isna(labels).any():
        raise ValueError(f"{path}: each of the {len(pixels):,} images needs one label.")
    if (count := len(np.unique(labels))) > _MOST_CLASSES:
        raise ValueError(
            f"{path}: the labels have {count:,} values, and the limit is {_MOST_CLASSES} classes. "
            "Name the column of labels with --target."
        )
    return digits


def _from_arrays(path: Path) -> Digits | None:
    if not zipfile.is_zipfile(path):
        return None
    try:
        with np.load(path, allow_pickle=False) as file:
            names = {name.lower(): name for name in file.files}
            for images, labels in _ARRAY_PAIRS:
                if images in names and labels in names:
                    pixels = np.atleast_1d(file[names[images]])
                    return Digits(pixels.reshape(len(pixels), -1), file[names[labels]].squeeze())
    except (ValueError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path}: an array cannot be read ({error}).") from error
    return None


def _from_table(path: Path, target: str | None) -> Digits:
    frame = read_frame(path)
    names = {str(name).lower(): name for name in frame.data}
    if target is not None and target.lower() not in names:
        raise ValueError(f"{path} has no column {target!r}. Name that of the labels with --target.")
    wanted = _LABEL_NAMES if target is None else [target.lower()]
    column = next((names[name] for name in wanted if name in names), frame.data.columns[-1])
    notes = list(frame.notes)
    if target is None:
        notes.append(f"The labels are column {column!r}; --target names another.")
    pixels, labels = frame.data.drop(columns=column), frame.data[column]
    return Digits(pixels.to_numpy(), labels.to_numpy(), tuple(notes))
