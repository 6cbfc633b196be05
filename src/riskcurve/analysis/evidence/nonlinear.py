"""One cheap check of whether a curved model beats the linear one."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence.losses import clearly_below
from riskcurve.analysis.evidence.ridge import TunedFit
from riskcurve.analysis.evidence.rows import FEWEST_GROUPS, Rows
from riskcurve.linalg.blas import matmul
from riskcurve.linalg.design import chunks

_MOST_ROWS, _FEWEST_ROWS = 600, 30
_WORTHWHILE = 0.97**2


@dataclass(frozen=True)
class NonlinearCheck:
    """Held-out mean squared errors of `linear` and of `kernel` ridge on the same `rows` rows.

    `is_better` says whether the kernel's gain is clear, and at least 3% of the RMSE.
    """

    rows: int
    linear: float
    kernel: float
    is_better: bool


def nonlinear_check(rows: Rows, copies: Ints, seed: int) -> NonlinearCheck | None:
    """Add a bend in each column, or a Gaussian kernel, to the linear one. None on too few rows.

    Of rows that share a code in `copies` one is used, since a kernel would just recall the others.
    """
    distinct = np.unique(copies, return_index=True)[1]
    chosen = np.sort(np.random.default_rng(seed).permutation(distinct)[:_MOST_ROWS])
    rows = rows if len(chosen) == len(rows) else rows.take(chosen)
    if len(rows) < _FEWEST_ROWS or (rows.groups is not None and rows.groups.max() < FEWEST_GROUPS):
        return None
    splits = None if rows.groups is None else rows.splits(seed)
    straight, bent, round_ = _kernels(rows.X)
    features = rows.X if rows.X.shape[1] < len(rows) else _features(straight)
    linear = TunedFit.of(features, rows.y, splits).losses
    curved = [TunedFit.of(_features(straight + k), rows.y, splits).losses for k in (bent, round_)]
    best = min(curved, key=np.mean)
    is_better = bool(best.mean() < _WORTHWHILE * linear.mean()) and clearly_below(
        best, linear, rows.groups
    )
    return NonlinearCheck(len(rows), float(linear.mean()), float(best.mean()), is_better)


def _kernels(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Inner products of the columns, of their distances from the mean, and Gaussian ones."""
    straight, bent = np.zeros((2, len(X), len(X)))
    for part in chunks(X.shape[1], len(X)):
        block = X[:, part] - X[:, part].mean(axis=0)
        straight += matmul(block, block.T)
        np.abs(block, out=block)
        block -= block.mean(axis=0)
        bent += matmul(block, block.T)
    lengths = straight.diagonal()
    scale = lengths.mean() or 1.0
    distances = lengths[:, None] + lengths - 2 * straight
    return straight / scale, bent / scale, 4 * np.exp(-distances / (2 * scale))


def _features(kernel: Floats) -> Floats:
    """Rows with these inner products, but for a ridge too faint to matter."""
    faint = 2e-6 * (np.trace(kernel) or 1.0) * np.eye(len(kernel)) / np.sqrt(len(kernel))
    return linalg.cholesky(kernel + faint, lower=True, check_finite=False)
