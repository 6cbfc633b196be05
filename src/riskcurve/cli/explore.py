"""``riskcurve explore``."""

from pathlib import Path

import riskcurve as rc
from riskcurve.cli import terminal
from riskcurve.cli.arguments import Outputs
from riskcurve.cli.output import check_writable


def explore(curve: Path | None = None, /, *, output: Outputs = (), seed: int | None = None) -> None:
    """Write an offline page with sliders: a lesson on double descent, or a saved curve.

    For example: riskcurve explore -o lesson.html

    Parameters
    ----------
    curve
        A curve that another command wrote with -o curve.npz. Leave it out for the lesson.
    output
        The html file to write.
    seed
        The seed of the lesson's data. By default 0.
    """
    if not output:
        raise ValueError(f"Name the page to write, as in -o {'curve' if curve else 'lesson'}.html.")
    if seed is not None and (curve is not None or seed < 0):
        raise ValueError("--seed must be 0 or more, and serves only the lesson.")
    check_writable(output, (".html",), [curve] if curve else [])
    with terminal.progress("Computing"):
        page = rc.explore(None if curve is None else rc.RiskCurve.load(curve), rng=seed)
    for path in output:
        page.save(path)
    terminal.wrote(output)
