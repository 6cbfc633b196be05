"""The singular vectors of a triangular factor whose values are below a cutoff.

They are few, and change little when the factor gains a column. So along a path they are found by
inverse subspace iteration from the last ones [1]_, at a tenth of the cost of an SVD.

References
----------
.. [1] G. Golub and C. Van Loan (2013). Matrix Computations, 4th edition, section 8.2.4.
"""

import numpy as np

from riskcurve._types import Floats
from riskcurve.linalg.blas import Reflectors, dense_svd, matmul, solve_upper

# So many modes above the cutoff are carried along, which speeds the convergence of the others.
_EXTRA_MODES = 7
# The iteration ends when a round turns the weak subspace by less than this angle. Rounding errors
# in the factor already move a singular value at the cutoff by about this share.
_TOLERANCE = 1e-2
# An SVD takes over after this many rounds, or if the modes carried are over this share of all.
_MOST_ROUNDS = 20
_MOST_CARRIED = 0.2


class WeakModeTracker:
    """Finds the weak modes of a factor that gains its new rows and columns at the top left."""

    def __init__(self, cutoff: float) -> None:
        self._cutoff = cutoff
        self._carried = np.zeros((0, 0))
        self._rng = np.random.default_rng(0)

    def weak_vectors(self, R: Floats) -> Floats:
        """Orthonormal columns that span the right singular vectors of R below the cutoff."""
        values, vectors = self._by_iteration(R) or _by_svd(R)
        n_weak = np.count_nonzero(values <= self._cutoff)
        self._carried = vectors[:, : n_weak + _EXTRA_MODES]
        return vectors[:, :n_weak]

    def _by_iteration(self, R: Floats) -> tuple[Floats, Floats] | None:
        """The least singular values, rising, and their vectors; None if they do not settle."""
        vectors = np.pad(self._carried, ((len(R) - len(self._carried), 0), (0, 0)))
        weak, n_fresh = None, max(_EXTRA_MODES - vectors.shape[1], 1)
        for _ in range(_MOST_ROUNDS):
            if vectors.shape[1] + n_fresh > _MOST_CARRIED * len(R):
                return None
            fresh = self._rng.standard_normal((len(R), n_fresh))
            left = solve_upper(R, np.hstack([vectors, fresh]), transposed=True)
            images = solve_upper(R, Reflectors.of(left, overwrite=True).basis())
            if not np.isfinite(images).all():
                return None
            # The images' singular values estimate the reciprocals of R's least ones.
            vectors, reciprocals, _ = dense_svd(images)
            n_weak = np.count_nonzero(reciprocals * self._cutoff >= 1)
            n_fresh = max(n_weak + _EXTRA_MODES - len(reciprocals), 0)
            before, weak = weak, vectors[:, :n_weak]
            if before is not None and n_fresh < _EXTRA_MODES / 2 and _are_close(before, weak):
                return 1 / np.maximum(reciprocals, 1e-300), vectors
        return None


def _by_svd(R: Floats) -> tuple[Floats, Floats]:
    _, values, vectors = dense_svd(R)
    return values[::-1], vectors[::-1].T


def _are_close(before: Floats, after: Floats) -> bool:
    """Whether two sets of orthonormal columns span about the same space."""
    if before.shape != after.shape:
        return False
    return bool(np.linalg.norm(after - matmul(before, matmul(before.T, after))) < _TOLERANCE)
