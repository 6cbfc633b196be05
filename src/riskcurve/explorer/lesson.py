"""The numbers of the lesson: polynomial fits to a noisy sine, at every position of every slider.

Errors are means over the noise, given the inputs of the training rows. So the curve of error
belongs to the very points whose fit is drawn beside it.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from riskcurve._random import stream
from riskcurve._types import Arrays, Floats, Ints
from riskcurve.explorer.packing import packed
from riskcurve.learners.filters import GradientFlow, Ridge
from riskcurve.linalg.design import Design
from riskcurve.linalg.svd import thin_svd
from riskcurve.problems.bases import Polynomial

N_DRAWS = 5
ROWS = (10, 15, 20, 30)
NOISES = (0.0, 0.1, 0.25, 0.5)
FEATURES = (*range(1, 23), 24, 26, 28, 29, 30, 31, 32, 35, 40, 50, 70, 100, 150, 200)
PENALTIES = Ridge([0, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1])
TIMES = GradientFlow([10, 100, 1e3, 1e4, 1e5, 1e7, 1e9])

INPUTS = np.linspace(-1, 1, 201)
"""Where fits are drawn and tested. The training inputs are some of these."""
TRUTH = np.sin(4 * INPUTS)

# What is only drawn is rounded to about a pixel, so that the page stays small.
_RESOLUTIONS = {"fit": 0.01, "gain": 0.01, "share": 0.001}
# Fitted values are clipped to this, which is far outside the chart.
_FIT_LIMIT = 20.0


class Sample(NamedTuple):
    """The positions of the training rows in `INPUTS`, and their noise at a level of 1."""

    rows: Ints
    noise: Floats


def sample(seed: int, draw: int, n: int) -> Sample:
    """One input from each of n equal parts of the range, so that no wide gap hides the lesson."""
    rng = stream(seed, draw, n)
    edges = np.linspace(0, len(INPUTS), n + 1).round().astype(int)
    return Sample(rng.integers(edges[:-1], edges[1:]), rng.standard_normal(n))


def features() -> Floats:
    """Every feature at every input."""
    column = INPUTS[:, None]
    return Polynomial().draw(1, FEATURES[-1], pool=column)(column)


def numbers(seed: int) -> Arrays:
    """Each quantity, with axes (draw, rows, features) and then those that `_fits` gives it."""
    X, cells = features(), []
    for draw, n in itertools.product(range(N_DRAWS), ROWS):
        training = sample(seed, draw, n)
        cells += [_fits(X[:, :d], training) for d in FEATURES]
    grid = N_DRAWS, len(ROWS), len(FEATURES)
    return {
        name: np.stack([cell[name] for cell in cells]).reshape(*grid, *first.shape)
        for name, first in cells[0].items()
    }


def content(seed: int) -> dict[str, Any]:
    """All that the lesson's script draws."""
    arrays = numbers(seed)
    arrays["fit"] = np.clip(arrays["fit"], -_FIT_LIMIT, _FIT_LIMIT)
    samples = [[sample(seed, draw, n) for n in ROWS] for draw in range(N_DRAWS)]
    return {
        "features": FEATURES,
        "rows": ROWS,
        "noises": NOISES,
        "noiseVariances": np.square(NOISES).tolist(),
        "penalties": PENALTIES.setting,
        "times": TIMES.setting,
        "inputs": INPUTS.tolist(),
        "truth": TRUTH.tolist(),
        "points": [list(map(_points, by_rows)) for by_rows in samples],
        "arrays": {
            name: packed(values.astype(np.float32), _RESOLUTIONS.get(name))
            for name, values in arrays.items()
        },
    }


def _points(training: Sample) -> dict[str, Any]:
    targets = TRUTH[training.rows] + np.outer(NOISES, training.noise)
    return {"x": INPUTS[training.rows].tolist(), "y": targets.tolist()}


def _fits(X: Floats, training: Sample) -> Arrays:
    """The fits to one design, from one decomposition.

    The axes are the noise level, the learner (each penalty and then each time) and the input or
    the mode. A quantity lacks those that it does not depend on.
    """
    rows, noises = training.rows, np.array(NOISES)
    svd = thin_svd(Design.of(X[rows], intercept=False))
    gains = np.vstack([learner.gains(svd.s**2, len(rows))[0] for learner in (PENALTIES, TIMES)])
    mode_functions, amplification = X @ svd.V, gains / svd.s

    def fit_to(targets: Floats) -> Floats:
        return (amplification * (svd.U.T @ targets)) @ mode_functions.T

    # Each learner is linear in y, so the fits to the signal and to unit noise serve every level.
    signal_fit, noise_fit = fit_to(TRUTH[rows]), fit_to(training.noise)
    unit_variance = amplification**2 * np.mean(mode_functions**2, axis=0)
    bias = np.mean((signal_fit - TRUTH) ** 2, axis=1)
    mode_variance = np.multiply.outer(noises**2, unit_variance)
    variance = mode_variance.sum(axis=2)
    test = noises[:, None] ** 2 + bias + variance

    def pad_modes(values: Floats) -> Floats:
        padded = np.zeros((*values.shape[:-1], ROWS[-1]))
        padded[..., : len(svd.s)] = values
        return padded

    mode_share = mode_variance / np.maximum(test, np.finfo(float).tiny)[..., None]
    return {
        "fit": signal_fit + np.multiply.outer(noises, noise_fit),
        "test": test,
        "bias": bias,
        "variance": variance,
        "singular": pad_modes(svd.s),
        "gain": pad_modes(gains),
        "share": pad_modes(mode_share),
    }
