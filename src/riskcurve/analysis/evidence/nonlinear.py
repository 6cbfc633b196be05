"""One cheap check of whether a curved model beats the linear one."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence.comparisons import WORTHWHILE, clearly_below
from riskcurve.analysis.tuned_ridge import table_options, tuned_ridge
from riskcurve.linalg.blas import matmul
from riskcurve.linalg.design import chunks
from riskcurve.tables.dataset import Dataset

_MOST_ROWS, _FEWEST_ROWS, _FEWEST_GROUPS = 600, 30, 4


@dataclass(frozen=True)
class NonlinearCheck:
    """Held-out mean squared errors of `linear` and of `kernel` ridge on the same `rows` rows.

    `is_better` says whether the kernel's gain is clear, and at least 3% of the RMSE.
    """

    rows: int
    linear: float
    kernel: float
    is_better: bool


def nonlinear_check(data: Dataset[Floats], copies: Ints, seed: int) -> NonlinearCheck | None:
    """Add a bend in each column, or a Gaussian kernel, to the linear one. None on too few rows.

    Of rows that share a code in `copies` one is used, since a kernel would just recall the others.
    """
    distinct = np.unique(copies, return_index=True)[1]
    chosen = np.sort(np.random.default_rng(seed).permutation(distinct)[:_MOST_ROWS])
    data = data if len(chosen) == len(data) else data.take(chosen)
    if len(data) < _FEWEST_ROWS or (data.n_groups or _FEWEST_GROUPS) < _FEWEST_GROUPS:
        return None

    def losses(X: Floats) -> Floats:
        return tuned_ridge(data.with_features(X), table_options(seed)).losses

    straight, bent, gaussian = _kernels(data.X)
    linear = losses(data.X if data.n_features < len(data) else _features(straight))
    curved = [losses(_features(straight + kernel)) for kernel in (bent, gaussian)]
    best = min(curved, key=np.mean)
    is_better = bool(best.mean() < WORTHWHILE * linear.mean()) and clearly_below(
        best, linear, data.groups
    )
    return NonlinearCheck(len(data), float(linear.mean()), float(best.mean()), is_better)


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
