"""Whether there is anything to learn: a gain over the mean that luck does not explain."""

import numpy as np

from riskcurve._types import Floats
from riskcurve.analysis.evidence.losses import clearly_below
from riskcurve.analysis.evidence.rows import Rows
from riskcurve.learners.tuning import penalty_grid
from riskcurve.linalg.blas import column_squares, matmul
from riskcurve.linalg.design import chunks
from riskcurve.linalg.svd import Svd

# Noise whose size varies with the features can beat the shuffles, so a faint gain needs more.
_LEAST_R2, _FAINT_R2 = 0.005, 0.03
# The targets must stand out from all of these shuffles, which noise does once in 200 times.
_SHUFFLES = 199
_BEYOND_DOUBT = 0.9999


def is_learnable(rows: Rows, svd: Svd, tuned: Floats, blind: Floats, seed: int) -> bool:
    """Whether ridge's `tuned` losses beat the mean's `blind` ones, for a real reason."""
    if not tuned.mean() < (1 - _LEAST_R2) * blind.mean():
        return False
    # Rows of a group are alike, so shuffling them proves nothing.
    if rows.groups is not None or tuned.mean() > (1 - _FAINT_R2) * blind.mean():
        return clearly_below(tuned, blind, rows.groups)
    return clearly_below(tuned, blind, None, _BEYOND_DOUBT) or _beats_shuffles(svd, rows.y, seed)


def _beats_shuffles(svd: Svd, y: Floats, seed: int) -> bool:
    """A permutation test, which has far more power on few rows than comparing losses has."""
    y, rng = y[:, np.ptp(y, axis=0) > 0], np.random.default_rng(seed)
    actual = _deviances(svd, y[:, None])[0]
    for part in chunks(_SHUFFLES, y.size):
        shuffled = [rng.permutation(y) for _ in range(part.start, part.stop)]
        if _deviances(svd, np.stack(shuffled, axis=1)).min() <= actual:
            return False
    return True


def _deviances(svd: Svd, y: Floats) -> Floats:
    """Ridge's least marginal deviance over penalties, for targets by row, shuffle and column."""
    count, shuffles, targets = y.shape
    reduced = svd.design.centering.reduce(y.reshape(count, -1))[0]
    along, total = np.square(svd.project(reduced)), column_squares(reduced)
    alphas = penalty_grid(svd)[1:, None]
    rest = alphas / (svd.s**2 + alphas)
    penalised = matmul(rest, along) + np.maximum(total - along.sum(axis=0), 1e-14 * total)
    each = (count - 1) * np.log(penalised) - np.log(rest).sum(axis=1, keepdims=True)
    return each.reshape(len(alphas), shuffles, targets).sum(axis=2).min(axis=0)
