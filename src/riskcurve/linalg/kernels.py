"""Kernels, and their spectra in the form of a design's.

Kernel ridge is ridge on features whose inner products are the kernel. Only the left singular
vectors and the singular values of those features are needed, and they are the eigenvectors of the
kernel and the roots of its eigenvalues. So a kernel gives an `Svd`, as a design does, and all that
is built on one serves for both: filters, leave-one-out and tuning.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse

from riskcurve._types import Floats
from riskcurve.linalg.blas import EPS, column_squares, eigh, matmul
from riskcurve.linalg.design import Centering, Design, chunks
from riskcurve.linalg.svd import Svd

KernelName: TypeAlias = Literal["gaussian", "laplace", "polynomial"]

# A negative eigenvalue beyond this share of the largest is not rounding, even in a printed matrix.
_SLIGHTLY_NEGATIVE = 1e-4


@dataclass(frozen=True)
class Kernel:
    """A kernel of the rows x and z, at the bandwidth h.

    The Gaussian is ``exp(-|x - z|^2 / (2 h^2))``, Laplace's is ``exp(-|x - z| / h)``, and the
    polynomial is ``(1 + x'z / h^2)^degree``. Distances are Euclidean.
    """

    name: KernelName
    bandwidth: float
    degree: int = 3

    def __call__(self, X: Any, Z: Floats) -> Floats:
        """The kernel of each row of X with each row of Z."""
        if self.name == "polynomial":
            base = 1 + matmul(X / self.bandwidth, Z.T / self.bandwidth)
            values = base.copy()
            for _ in range(self.degree - 1):
                values *= base
            return values
        values = squared_distances(X, Z, self.bandwidth)
        if self.name == "laplace":
            np.sqrt(values, out=values)
        values *= -1.0 if self.name == "laplace" else -0.5
        # Numbers that nearly underflow make every later product slow.
        return np.exp(np.maximum(values, -80.0, out=values), out=values)


def kernel_times(
    kernel: Callable[[Floats, Floats], Floats], X: Any, centres: Floats, weights: Floats
) -> Floats:
    """``kernel(X, centres) @ weights``, without holding the whole kernel. X may be sparse."""
    products = np.empty((X.shape[0], weights.shape[1]))
    for rows in chunks(len(products), len(centres), cells=2**20, least=256):
        products[rows] = matmul(kernel(X[rows], centres), weights)
    return products


def squared_distances(X: Any, Z: Floats, unit: float = 1.0) -> Floats:
    """The squared distance from each row of X to each row of Z.

    A sparse X is not centred, so it loses digits if its rows lie far from the origin.
    """
    if sparse.issparse(X):
        X, Z = X / unit, Z / unit
        of_X, of_Z = X.power(2).sum(axis=1), column_squares(Z.T)
    else:
        centre = np.median(Z[:: max(len(Z) // 15, 1)], axis=0)  # a wild row would move the mean
        X, Z = (X - centre) / unit, (Z - centre) / unit
        of_X, of_Z = column_squares(X.T), column_squares(Z.T)
    squares = matmul(X, -2 * Z.T)
    # Less the bound on its rounding error, the distance between equal rows is exactly zero.
    shrink = 1 - 4 * EPS * np.sqrt(X.shape[1] + 2)
    squares += shrink * of_X[:, None]
    squares += shrink * of_Z
    return np.maximum(squares, 0, out=squares)


def kernel_svd(kernel: Floats, centering: Centering) -> tuple[Svd, float]:
    """The decomposition of a kernel's features, and the size of the errors in its eigenvalues.

    A smooth kernel's eigenvalues fall gradually to that size, so no rank rule could divide them.
    Those below it are raised to it. The design's `mean` is the kernel's mean row, which centres the
    kernels of other rows.
    """
    noise = 100 * EPS * float(np.abs(kernel.diagonal()) @ centering.roots**2) or 1.0
    if not np.isfinite(noise):
        raise ValueError("The kernel overflows. Standardise X, or give a larger bandwidth.")
    values, vectors = eigh(centering.reduce(centering.reduce(kernel)[0].T)[0])
    if len(values) and values[0] < -values[-1] - noise:
        raise ValueError(
            f"A kernel has no negative eigenvalues, and this matrix has {values[0]:.3g}, beside a "
            f"largest of {values[-1]:.3g}. If it holds distances, turn them into similarities."
        )
    # A kernel that was rounded when it was saved is made valid by the least penalty that does it.
    shift = max(-values.min(initial=0) - noise, 0)
    if shift > _SLIGHTLY_NEGATIVE * values.max(initial=0):
        warnings.warn(
            f"The kernel has a negative eigenvalue, so {shift:.3g} is added to every penalty.",
            stacklevel=2,
        )
    eigenvalues = np.maximum(values[::-1] + shift, noise)
    # The features themselves are never made. They count as equally long.
    shares = centering.roots * centering.direction / np.sqrt(centering.total)
    design = Design(np.empty((0, len(kernel))), np.einsum("i,ij->j", shares, kernel), centering)
    design.squares = np.full(len(values), eigenvalues.sum() / max(len(values), 1))
    return Svd(design, np.sqrt(eigenvalues), np.asfortranarray(vectors[:, ::-1]), None), noise


def whitening(landmark_kernel: Floats) -> Floats:
    """W such that the features ``kernel(X, landmarks) W`` have about the kernel's inner products.

    This is the Nystrom approximation (Williams and Seeger 2001, "Using the Nystrom method to speed
    up kernel machines", NIPS 13), without the directions that are too weak to invert.
    """
    values, vectors = eigh(landmark_kernel)
    is_kept = values > 1e-11 * values[-1]
    return vectors[:, is_kept] / np.sqrt(values[is_kept])
