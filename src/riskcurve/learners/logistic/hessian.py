"""The Hessian of the penalised log loss: exact, or roughly and cheaply.

The solver uses any of them to choose its directions. Only the exact one gives leave-one-out.
`penalties` has an entry for each regressor. A gradient has a row for each regressor, and a column
for each logit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from riskcurve._types import Floats, Ints
from riskcurve.learners.logistic.likelihood import LogLossAt, MultinomialLoss, contrasts
from riskcurve.learners.logistic.regressors import Regressors
from riskcurve.linalg.blas import column_squares, gram, matmul, times_triangle
from riskcurve.linalg.design import chunks

Inverse: TypeAlias = Callable[[Floats], Floats]
"""The map from a gradient to the inverse of a Hessian times that gradient."""

# Where classes separate, a Hessian can be singular to rounding. Its diagonal is then raised by the
# first of these shares that is enough.
_JITTERS = (1e-13, 1e-9, 1e-6, 1e-4, 1e-2, 1.0)
# Added to a diagonal, this keeps a column of zeros from dividing by zero.
_TINY = 1e-150
_CELLS_IN_CACHE = 2**17


class Hessian(ABC):
    """The Hessian of the loss at one fit, to which any penalty can be added."""

    @abstractmethod
    def __init__(self, regressors: Regressors, loss: LogLossAt) -> None: ...

    @abstractmethod
    def inverse(self, penalties: Floats) -> Inverse:
        """Prepare to solve with this Hessian plus the penalties."""


class DiagonalHessian(Hessian):
    """Ignore all correlations, but those of each column with the intercept."""

    def __init__(self, regressors: Regressors, loss: LogLossAt) -> None:
        variances = loss.variances
        self._diagonal = squares = matmul(regressors.squares.T, variances).astype(np.float64)
        self._means = None
        if regressors.intercept:
            sums = regressors.transposed_times(variances)
            self._means = sums / (sums[-1] + _TINY)
            self._means[-1] = 0
            self._diagonal = np.maximum(squares - self._means * sums, 1e-6 * squares)

    def inverse(self, penalties: Floats) -> Inverse:
        diagonal, means = self._diagonal + (penalties[:, None] + _TINY), self._means

        def solve(gradient: Floats) -> Floats:
            if means is None:
                return _balanced(gradient / diagonal)
            # Take the step as if the columns were centred, and let the intercept make up for it.
            step = (gradient - means * gradient[-1]) / diagonal
            step[-1] -= np.einsum("ij,ij->j", means, step)
            return _balanced(step)

        return solve


class ClassHessians(Hessian):
    """Keep the correlations between columns, and ignore those between classes."""

    def __init__(self, regressors: Regressors, loss: LogLossAt) -> None:
        self._blocks = []
        for variances in loss.variances.T:
            # Among many classes, most rows are sure not to be of this one, and add next to nothing.
            rows = np.flatnonzero(variances >= 0.05 * variances.mean())
            self._blocks.append(_weighted_gram(regressors.matrix[rows], variances[rows]))

    def inverse(self, penalties: Floats) -> Inverse:
        factors = [_cholesky(block, penalties) for block in self._blocks]

        def solve(gradient: Floats) -> Floats:
            pairs = zip(factors, gradient.T, strict=True)
            return _balanced(np.array([lapack.dpotrs(L, g, lower=True)[0] for L, g in pairs]).T)

        return solve


class ExactHessian(Hessian):
    """The whole Hessian, with a block of rows and of columns for each of the `contrasts`."""

    def __init__(self, regressors: Regressors, loss: LogLossAt) -> None:
        self._A = A = regressors.matrix
        self._contrasts = contrasts(loss.logits.shape[1])
        self._row_hessians = W = _row_hessians(loss, self._contrasts)
        width = A.shape[1]
        self._parts = parts = [slice(a * width, (a + 1) * width) for a in range(len(W))]
        self._matrix = np.zeros((len(W) * width,) * 2, order="F")
        for a, b in combinations_with_replacement(range(len(W)), 2):
            self._matrix[parts[b], parts[a]] = (
                _weighted_gram(A, np.maximum(W[a, a], 0))
                if a == b
                else matmul(A.T, A * W[a, b][:, None])
            )
        self._last_factor: tuple[bytes, Floats] | None = None

    def inverse(self, penalties: Floats) -> Inverse:
        factor, basis = self._factor(penalties), self._contrasts
        if len(basis) == 1:
            return lambda gradient: lapack.dpotrs(factor, gradient, lower=True)[0]

        def solve(gradient: Floats) -> Floats:
            step = lapack.dpotrs(factor, matmul(gradient, basis.T).ravel("F"), lower=True)[0]
            return matmul(step.reshape(len(basis), -1).T, basis)

        return solve

    def steps_without_each_row(self, slopes: Floats, penalties: Floats) -> tuple[Floats, Floats]:
        """``(I - W h)^-1 g`` by row and contrast, and how far that moves the row's own logits.

        The first is called the row's pull. `leave_one_out` explains its terms, and `slopes` is g.
        """
        W, h = self._row_hessians, self._spreads(self._factor(penalties))
        # A row that is alone in its class has a leverage of one, which rounding could exceed.
        margin = 100 * float(np.finfo(self._A.dtype).eps)
        if len(W) == 1:
            pulls = slopes / np.maximum(1 - W * h, margin)[0].T
            return pulls, pulls * h[0].T
        leverages = np.einsum("abi,bci->aci", W, h).transpose(2, 0, 1)
        slopes = matmul(slopes.astype(np.float64), self._contrasts.T)
        systems = (1 + margin) * np.eye(len(W)) - leverages
        pulls = np.linalg.solve(systems, slopes[..., None])[..., 0]
        return pulls, matmul(np.einsum("abi,ib->ia", h, pulls), self._contrasts)

    def solve_for_rows(self, rows: Ints, pulls: Floats, penalties: Floats) -> Floats:
        """The steps in the coefficients that go with those pulls, by regressor, row and logit."""
        gradients = (pulls[:, :, None] * self._A[rows, None]).reshape(len(rows), -1)
        steps = lapack.dpotrs(self._factor(penalties), gradients.T, lower=True)[0]
        return np.einsum("iaj,ak->jik", steps.T.reshape(*pulls.shape, -1), self._contrasts)

    def _spreads(self, factor: Floats) -> Floats:
        """``a' H^-1 a`` by contrast, contrast and row."""
        A, parts = self._A, self._parts
        h = np.empty((len(parts), len(parts), len(A)))
        if len(parts) == 1:
            root = lapack.dtrtri(factor, lower=True)[0].astype(A.dtype, copy=False)
            for rows in chunks(*A.shape, cells=_CELLS_IN_CACHE, least=A.shape[1]):
                h[0, 0, rows] = column_squares(times_triangle(root, A[rows].T))
            return h
        inverse = lapack.dpotri(factor, lower=True)[0].astype(A.dtype, copy=False)
        inverse = inverse + np.tril(inverse, -1).T
        for a, b in combinations_with_replacement(range(len(parts)), 2):
            h[a, b] = h[b, a] = np.einsum("ij,ij->i", matmul(A, inverse[parts[a], parts[b]]), A)
        return h

    def _factor(self, penalties: Floats) -> Floats:
        if self._last_factor is None or self._last_factor[0] != penalties.tobytes():
            factor = _cholesky(self._matrix, np.tile(penalties, len(self._parts)))
            self._last_factor = penalties.tobytes(), factor
        return self._last_factor[1]


def _row_hessians(loss: LogLossAt, basis: Floats) -> Floats:
    """Each row's ``diag(p) - p p'`` times its weight, by contrast, contrast and row."""
    if not isinstance(loss, MultinomialLoss):
        return loss.variances.T[None]
    probabilities = loss.probabilities.astype(np.float64)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    means = matmul(probabilities, basis.T).T
    products = (basis[:, None] * basis).reshape(-1, basis.shape[1])
    moments = matmul(probabilities, products.T).T.reshape(len(basis), len(basis), -1)
    return ((moments - means[:, None] * means) * loss.weights[:, 0]).astype(loss.logits.dtype)


def _weighted_gram(A: Floats, weights: Floats) -> Floats:
    roots, total = np.sqrt(weights)[:, None], np.zeros((A.shape[1],) * 2, order="F")
    for rows in chunks(*A.shape, cells=_CELLS_IN_CACHE, least=2 * A.shape[1]):
        total += gram(A[rows] * roots[rows])
    return total


def _cholesky(matrix: Floats, penalties: Floats) -> Floats:
    """The lower factor of a matrix plus the penalties."""
    diagonal = matrix.diagonal() + penalties + _TINY
    for jitter in _JITTERS:
        raised = matrix.copy(order="F")
        np.fill_diagonal(raised, diagonal * (1 + jitter))
        factor, failed = lapack.dpotrf(raised, lower=True, overwrite_a=True)
        if not failed:
            return factor
    return np.diag(np.sqrt(diagonal))


def _balanced(step: Floats) -> Floats:
    """The step less its mean over the classes, which could only add to the penalty."""
    if step.shape[1] > 1:
        step -= step.sum(axis=1, keepdims=True) / step.shape[1]
    return step
