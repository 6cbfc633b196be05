"""A variance for each group of columns, by restricted maximum likelihood (REML).

Ridge is the posterior mean if the coefficients are independent and normal. If those of group g have
``ratio_g`` times the variance of the noise, its penalty is ``1 / ratio_g``. The reduced rows of y,
which no unpenalised column affects, then have a covariance proportional to
``C = I + sum_g ratio_g X_g X_g'``. At a maximum of their likelihood, each group's variance is its
sum of squared coefficients over its degrees of freedom, and so is that of the noise. Iterating this
is the method of MacKay (1992), "Bayesian interpolation", Neural Computation 4(3).
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from riskcurve._memory import require_memory
from riskcurve._types import Floats, Ints
from riskcurve.linalg.blas import column_squares, matmul
from riskcurve.linalg.design import Design

TOLERANCE = 0.02
"""A fall in the deviance that changes no prediction that matters."""
_MAX_ROUNDS = 200
# A group's ratio times its sum of squares stays above this, where the group has no effect,
_LEAST_SIGNAL = 1e-3
# and below this, where the noise is negligible beside it.
_MOST_SIGNAL = 1e12
# A ratio that keeps creeping one way, as a useless group's does, takes steps that grow by this
# factor in each round.
_STRIDE_GROWTH = 2.5


class _Posterior(NamedTuple):
    """The ridge fit at some ratios. Sums of squares are by target, or by group and target."""

    log_determinant: float
    freedom: Floats
    coefficient_squares: Floats
    objective: Floats


class VarianceComponents(ABC):
    """The groups of a design's columns, given by `codes` from 0. A code of -1 is in no group."""

    def __init__(self, design: Design, codes: Ints) -> None:
        self._members = sparse.csr_array(codes == np.arange(codes.max() + 1)[:, None], dtype=float)
        self.traces = self._members @ design.squares
        self._n_rows = design.centering.residual_rows

    @staticmethod
    def of(design: Design, codes: Ints) -> "VarianceComponents":
        """Work with matrices whose order is the number of rows or of columns, whichever is less."""
        return (_ByRows if design.is_wide else _ByColumns)(design, codes)

    def ratios(
        self, y: Floats, start: Floats | None = None, tolerance: float = TOLERANCE
    ) -> Floats:
        """The ratios for reduced targets that share them, though each has its own noise.

        The rounds end when the deviance of a target falls by less than `tolerance`.
        """
        traces = np.where(self.traces > 0, self.traces, self.traces.max() or 1.0)
        ratios = self._n_rows / (traces * len(traces)) if start is None else start
        y, last_deviance, updated = _of_unit_length(y), np.inf, ratios
        if not y.size:
            return ratios
        bounds = _LEAST_SIGNAL / traces, _MOST_SIGNAL / traces
        strides, last_moves = np.ones(len(ratios)), np.zeros(len(ratios))
        for _ in range(_MAX_ROUNDS):
            fit = self._posterior(ratios, y)
            deviance = fit.log_determinant + self._n_rows * np.log(fit.objective).mean()
            if deviance > last_deviance and strides.max() > 1:  # it overshot: take the plain step
                ratios, strides, last_moves = updated, np.ones(len(ratios)), np.zeros(len(ratios))
                continue
            updated = np.clip(self._update(ratios, fit), *bounds)
            if last_deviance - deviance < tolerance:
                break
            moves = np.log(updated / ratios)
            keeps_direction = moves * last_moves > 0
            is_creeping = keeps_direction & (np.abs(moves) > np.abs(last_moves) / 2)
            strides = np.where(keeps_direction, strides, 1)
            strides = np.where(is_creeping, _STRIDE_GROWTH * strides, strides)
            extra = np.clip((strides - 1) * moves, -2, 2)
            ratios = np.clip(updated * np.exp(extra), *bounds)
            last_moves, last_deviance = moves, deviance
        return updated

    def heritability(self, y: Floats) -> Floats:
        """Each group's share of the variance of one reduced target."""
        if not y.any():
            return np.zeros(len(self.traces))
        signals = self.ratios(y, tolerance=1e-4) * self.traces
        return signals / (signals.sum() + self._n_rows)

    def _update(self, ratios: Floats, fit: _Posterior) -> Floats:
        """One round of MacKay's method: each group's variance over that of the noise."""
        shares = (fit.coefficient_squares / fit.objective).mean(axis=1)
        residual = max(1 - np.sum(shares / ratios), 1e-14)
        noise = residual / max(self._n_rows - fit.freedom.sum(), 1e-14)
        return shares / np.maximum(fit.freedom, 1e-14) / noise

    def profiles(self, y: Floats, ratios: Floats) -> Floats:
        """By target and group, how far one round would move the log of a ratio, in standard errors.

        Only the moves of the groups against each other count.
        """
        fit = self._posterior(ratios, y / np.maximum(np.sqrt(column_squares(y)), 1e-300))
        freedom = np.maximum(fit.freedom, 1e-14)
        moves = np.log((fit.coefficient_squares.T + 1e-300) / (ratios * freedom))
        return (moves - np.average(moves, axis=1, weights=freedom)[:, None]) * np.sqrt(freedom / 2)

    @abstractmethod
    def _posterior(self, ratios: Floats, y: Floats) -> _Posterior: ...


class _ByRows(VarianceComponents):
    """For a wide design: it keeps each group's ``X_g X_g'``, and inverts C."""

    def __init__(self, design: Design, codes: Ints) -> None:
        super().__init__(design, codes)
        count = len(self.traces)
        require_memory(
            {f"the rows, or the {count:,} feature groups": (count + 4) * design.shape[0] ** 2}
        )
        self._kernels = np.empty((count, design.shape[0], design.shape[0]))
        for group in range(count):
            self._kernels[group] = design.row_products(np.flatnonzero(codes == group))

    def _posterior(self, ratios: Floats, y: Floats) -> _Posterior:
        flat = self._kernels.reshape(len(ratios), -1)
        covariance = matmul(flat.T, ratios[:, None]).reshape(len(y), len(y)).T
        log_determinant, inverse = _inverse_with_identity(covariance)
        duals = matmul(inverse, y)
        squares = np.array([np.einsum("it,it->t", duals, matmul(K, duals)) for K in self._kernels])
        return _Posterior(
            log_determinant,
            ratios * matmul(flat, inverse.reshape(-1, 1, order="A"))[:, 0],
            np.square(ratios)[:, None] * np.maximum(squares, 0),
            np.einsum("it,it->t", duals, y),
        )


class _ByColumns(VarianceComponents):
    """For a tall design: by Woodbury's identity, it inverts a matrix of the columns' products."""

    def __init__(self, design: Design, codes: Ints) -> None:
        super().__init__(design, codes)
        self._design = design

    def _posterior(self, ratios: Floats, y: Floats) -> _Posterior:
        roots = np.sqrt(self._members.T @ ratios)[:, None]
        log_determinant, inverse = _inverse_with_identity(self._design.gram * roots * roots.T)
        correlations = roots * self._design.transposed_times(y)
        whitened = matmul(inverse, correlations)
        return _Posterior(
            log_determinant,
            self._members @ (1 - inverse.diagonal()),
            self._members @ np.square(roots * whitened),
            np.maximum(1 - np.einsum("jt,jt->t", correlations, whitened), 1e-14),
        )


def _inverse_with_identity(matrix: Floats) -> tuple[float, Floats]:
    """The log determinant and the inverse of the identity plus a matrix, which is overwritten."""
    np.einsum("ii->i", matrix)[:] += 1
    factor = lapack.dpotrf(matrix, lower=True, overwrite_a=True)[0]
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    lower = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return log_determinant, inverse


def _of_unit_length(y: Floats) -> Floats:
    """The targets that are not zero, each of unit length."""
    y = y[:, y.any(axis=0)]
    y = y / np.abs(y).max(axis=0, initial=0)
    return y / np.sqrt(column_squares(y))
