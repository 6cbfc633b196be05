"""``riskcurve figure``."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from importlib import import_module, resources
from pathlib import Path
from types import ModuleType
from typing import Any

from riskcurve import gallery
from riskcurve.cli import terminal
from riskcurve.cli.arguments import Flag, Outputs
from riskcurve.cli.output import PICTURES, check_writable, save_picture

_NETWORK_ROWS = 4000  # the network figure's default n
_FEWEST_TEST_ROWS = 100
_LEAST_SIZES = {"n": 10, "repeats": 2}


def figure(
    name: str | None = None,
    /,
    *,
    output: Outputs = (),
    script: Flag = False,
    wide: Flag = False,
    size: str | None = None,
    n: int | None = None,
    repeats: int | None = None,
    data: Path | None = None,
    target: str | None = None,
) -> None:
    """Compute and draw one of the field's standard figures, or list them.

    For example: riskcurve figure isotropic -o isotropic.pdf

    Parameters
    ----------
    name
        Which figure. Leave it out for the list.
    output
        A png, pdf or svg file to write. May be repeated.
    script
        Print the Python script that makes the figure.
    wide
        Lay the panels side by side, for a slide. By default they fill a journal's column.
    size
        The width and height in inches, such as 7x3.5.
    n
        The number of training rows, in a figure that has one such number.
    repeats
        The number of random draws, in a figure that averages over them.
    data
        For network: MNIST as an npz file or a table, in place of a download from OpenML.
    target
        The column of labels in --data. By default one called label, class, digit, target or y,
        or else the last.
    """
    _check(name, output, script, data, target)
    sizes = {option: x for option, x in {"n": n, "repeats": repeats}.items() if x is not None}
    if (wide or size or sizes) and not output:
        raise ValueError("--wide, --size, --n and --repeats shape a picture. Add one, with -o.")
    if name is None:
        terminal.say(_listing())
        return
    if script:
        terminal.say(_source(name).rstrip())
    if not output:
        return
    form = {"wide": wide, "size": None if size is None else _inches(size)}
    module = import_module(f"{gallery.__name__}.{name}")
    _check_sizes(name, module, sizes)
    inputs = _digits(data, target, n or _NETWORK_ROWS) if name == "network" else ()
    with terminal.progress("Computing"):
        results = module.compute(*inputs, **sizes)
    _save(module.draw(*results, **form), output)
    terminal.wrote(output, as_notes=script)


def _check(
    name: str | None, output: Sequence[Path], script: bool, data: Path | None, target: str | None
) -> None:
    if name not in gallery.NAMES and (name is not None or output or script):
        fault = "Name a figure" if name is None else f"There is no figure {name!r}"
        raise ValueError(f"{fault}. Choose from {', '.join(gallery.NAMES)}.")
    if name is not None and not (output or script):
        raise ValueError(f"Add -o {name}.png to draw the figure, or --script to print its script.")
    if data is not None and not (name == "network" and output):
        raise ValueError("--data serves only to draw the network figure. Leave it out.")
    if target is not None and data is None:
        raise ValueError("--target names a column of --data. Give that too, or leave it out.")
    check_writable(output, PICTURES, [data] if data else [])


def _check_sizes(name: str, module: ModuleType, sizes: Mapping[str, int]) -> None:
    for option, value in sizes.items():
        if option not in inspect.signature(module.compute).parameters:
            raise ValueError(f"--{option} does not apply to the {name} figure. Leave it out.")
        if value < (least := _LEAST_SIZES[option]):
            raise ValueError(f"--{option} must be {least} or more, not {value}.")


def _inches(text: str) -> tuple[float, float]:
    from riskcurve.plots.panels import checked_size

    try:
        width, height = map(float, text.lower().split("x"))
    except ValueError:
        raise ValueError(f"Cannot read --size {text!r}. Write inches, as in 7x3.5.") from None
    return checked_size((width, height))


def _source(name: str) -> str:
    return resources.files(gallery).joinpath(f"{name}.py").read_text(encoding="utf-8")


def _listing() -> str:
    lines = [f"{name:<12} {ast.get_docstring(ast.parse(_source(name)))}" for name in gallery.NAMES]
    return "\n".join([*lines, "", "Draw one with: riskcurve figure NAME -o FILE"])


def _digits(data: Path | None, target: str | None, n: int) -> tuple[object, ...]:
    from riskcurve.gallery import _digits
    from riskcurve.neural.sweep import require_torch

    try:
        require_torch()
    except ModuleNotFoundError as error:
        raise ValueError(str(error)) from error
    pixels, labels, notes = _digits.download() if data is None else _digits.read(data, target)
    terminal.notes(notes)
    if len(labels) < n + _FEWEST_TEST_ROWS:
        raise ValueError(
            f"{data or 'MNIST'} has {len(labels):,} images. The figure trains on {n:,}, and needs "
            f"{_FEWEST_TEST_ROWS} more to test on. Lower --n."
        )
    terminal.note("Training three sweeps of networks. Without a GPU this takes minutes.")
    return pixels, labels


def _save(picture: Any, paths: Sequence[Path]) -> None:
    import matplotlib.pyplot as plt

    try:
        save_picture(picture, paths)
    finally:
        plt.close(picture)
