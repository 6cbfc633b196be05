"""``riskcurve demo``."""

import os
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import riskcurve as rc
from riskcurve.cli import terminal
from riskcurve.cli.output import CurveOutput

_ROWS, _MOST_FEATURES, _REPEATS = 200, 800, 20
_ABOUT = (
    "The data are scikit-learn's 1,797 handwritten digits. Each model is a least-squares fit to "
    f"{_ROWS} of them, on d random Fourier features of the pixels, and is tested on the rest."
)


def demo(*, out: CurveOutput = CurveOutput()) -> None:
    """Find and draw the error's peak on handwritten digits that come with scikit-learn.

    Without -o, the picture goes to a new file in the current folder.
    """
    out = out if out.output else replace(out, output=[_unused_name()])
    out.check()
    sizes = list(range(1, _MOST_FEATURES + 1))
    out.check_picture({"d": sizes}, swept=False)
    terminal.note(_ABOUT)
    with terminal.progress("Measuring"):
        from pandas import Categorical
        from sklearn.datasets import load_digits

        pixels, digits = load_digits(return_X_y=True)
        features = rc.RandomFeatures("fourier")
        curve = rc.measure(
            pixels,
            Categorical(digits),
            n=_ROWS,
            d=sizes,
            features=features,
            repeats=_REPEATS,
            rng=0,
        )
    out.deliver_curve(curve, [_ABOUT], subject="Digits, random Fourier features")


def _unused_name() -> Path:
    names = chain(["riskcurve-demo.png"], (f"riskcurve-demo-{k}.png" for k in count(2)))
    return Path(next(name for name in names if not os.path.lexists(name)))
