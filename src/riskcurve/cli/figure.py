"""``riskcurve figure``."""

import ast
from collections.abc import Sequence
from importlib import import_module, resources
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from riskcurve import gallery
from riskcurve.cli import terminal
from riskcurve.cli.output import PICTURES, Outputs, check_writable, save_picture

_NETWORK_ROWS, _FEWEST_TEST_ROWS = 4000, 100


def figure(
    name: str | None = None,
    /,
    *,
    output: Outputs = (),
    script: Annotated[bool, Parameter(show_default=False)] = False,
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
    data
        For network: MNIST as an npz file or a table, in place of a download from OpenML.
    target
        The column of labels in --data. By default one called label, class, digit, target or y,
        or else the last.
    """
    _check(name, output, script, data, target)
    if name is None:
        terminal.say(_listing())
        return
    if script:
        terminal.say(_source(name).rstrip())
    if not output:
        return
    inputs = _digits(data, target) if name == "network" else ()
    _draw(name, inputs, output)
    for path in output:
        (terminal.note if script else terminal.say)(f"Wrote {path}")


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


def _source(name: str) -> str:
    return resources.files(gallery).joinpath(f"{name}.py").read_text(encoding="utf-8")


def _listing() -> str:
    lines = [f"{name:<12} {ast.get_docstring(ast.parse(_source(name)))}" for name in gallery.NAMES]
    return "\n".join([*lines, "", "Draw one with: riskcurve figure NAME -o FILE"])


def _digits(data: Path | None, target: str | None) -> tuple[object, ...]:
    from riskcurve.gallery import _digits
    from riskcurve.neural.sweep import require_torch

    try:
        require_torch()
    except ModuleNotFoundError as error:
        raise ValueError(str(error)) from error
    pixels, labels, notes = _digits.download() if data is None else _digits.read(data, target)
    for note in notes:
        terminal.note(note)
    if len(labels) < _NETWORK_ROWS + _FEWEST_TEST_ROWS:
        raise ValueError(
            f"{data} has {len(labels):,} images. The figure trains on {_NETWORK_ROWS:,}, and needs "
            f"{_FEWEST_TEST_ROWS} more to test on. For other tables, use riskcurve.width_sweep."
        )
    terminal.note("Training three sweeps of networks. Without a GPU this takes minutes.")
    return pixels, labels


def _draw(name: str, inputs: Sequence[object], paths: Sequence[Path]) -> None:
    import matplotlib.pyplot as plt

    module = import_module(f"{gallery.__name__}.{name}")
    with terminal.progress("Computing"):
        results = module.compute(*inputs)
    picture = module.draw(*results)
    try:
        save_picture(picture, paths)
    finally:
        plt.close(picture)
