"""Draw training rows from a problem, and test rows that represent its whole population.

The test error of a linear model depends only on the second moments of the features and the signal.
So its test rows are not random: they are the rows of a square root of those moments, and their mean
squared error is exactly the population's. Other models get `TEST_ROWS` random rows.

Of infinitely many latent features, only the leading ones are drawn. The others are the tail. They
are many and weak, so the tails of different rows are nearly orthogonal and of nearly equal length.
Each training row gets one extra column of that length in place of its tail.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.problems.features import DrawnMap, FirstFeatures
from riskcurve.problems.laws import DISTRIBUTIONS, power_sum
from riskcurve.problems.models import Coordinates, Latent

TEST_ROWS = 500
"""How many test rows each repeat draws where the features or the model are nonlinear."""

# Of infinitely many latent features, so many are drawn for each of min(n, d), and at least so many.
_DRAWN_PER_RANK = 8
_MIN_DRAWN = 200


class Draw(NamedTuple):
    """One training set, and test rows whose mean squared error is the population's.

    Attributes
    ----------
    X, signal, X_test, signal_test
        The features, before the map's scale, and the noiseless targets.
    hidden, test_hidden
        The variance of the signal in latent features that were not drawn. It is independent of X,
        so it acts as noise.
    """

    X: Floats
    signal: Floats
    X_test: Floats
    signal_test: Floats
    hidden: float
    test_hidden: float


@dataclass(frozen=True, eq=False)
class Population:
    """A problem, ready to be sampled with up to `n` rows and `d` features (perhaps infinite).

    `has_linear_model` says that the model will be linear in its features, with no intercept.
    """

    problem: Latent
    n: int
    d: float
    has_linear_model: bool = True

    @property
    def has_tail(self) -> bool:
        """Whether the model sees infinitely many latent features, of which most are not drawn."""
        seen_whole = self.d == math.inf or not self.problem.features.selects
        return self.problem.size == math.inf and seen_whole

    @property
    def is_linear(self) -> bool:
        """Whether the test error has a closed form."""
        return self.has_linear_model and self.problem.features.is_linear

    @cached_property
    def drawn(self) -> int:
        """How many latent features are drawn."""
        problem = self.problem
        if self.has_tail:
            return max(_MIN_DRAWN, _DRAWN_PER_RANK * int(min(self.n, self.d)))
        if not (isinstance(problem.features, FirstFeatures) and problem.is_diagonal):
            return int(problem.size)
        d = int(self.d)
        # Gaussian noise can stand in for the omitted features only if their signal is Gaussian.
        is_gaussian = problem.rows == "gaussian" or not problem.coordinates(d).omitted
        return d if is_gaussian else max(d, problem.head)

    @property
    def width(self) -> int:
        """The number of columns of X."""
        return self.drawn + self.n if self.d == math.inf else int(self.d)

    @property
    def test_rows(self) -> int:
        """The number of rows of X_test."""
        if not self.is_linear:
            return TEST_ROWS
        if not self.has_tail:
            return self.drawn
        return self.drawn + self.n + (0 if self.d == math.inf else int(self.d))

    @property
    def informative_rows(self) -> Ints | None:
        """The test rows whose mean prediction is not 0 by symmetry; None if rows are not fixed."""
        if not self.is_linear or self.problem.is_random:
            return None
        if self.problem.is_diagonal:
            return np.flatnonzero(self._listed.theta[: self.drawn])
        return np.arange(self.drawn)

    def draw(self, rng: np.random.Generator) -> Draw:
        """One repeat's coefficients, feature map and rows."""
        problem, listed, m = self.problem, self._listed, self.drawn
        theta = listed.theta
        if problem.is_random:
            theta = theta * rng.standard_normal(len(theta))
        theta, undrawn_squares = theta[:m], theta[m:] ** 2
        root, test_root = self._roots
        w = _times(DISTRIBUTIONS[problem.rows](rng, (self.n, m)), root)
        signal = w @ theta
        if self.has_tail:
            w = np.hstack([w, math.sqrt(self._tail_sum(train=1)) * np.eye(self.n)])
        # Knots and bends must lie among the rows, whatever their variances. Other maps take the
        # latent features as they stand.
        pool = w if problem.features.is_placed_by_rows(m) else None
        features = problem.features.draw(w.shape[1], self.width, rng, pool)
        if self.is_linear:
            X_test = self._test_matrix(features) if problem.features.is_random else self._fixed_test
            signal_test = np.zeros(self.test_rows)
            signal_test[:m] = math.sqrt(self.test_rows) * _times(theta, test_root)
        else:
            w_test = _times(DISTRIBUTIONS[problem.rows](rng, (TEST_ROWS, m)), test_root)
            signal_test = w_test @ theta
            X_test = features(np.pad(w_test, ((0, 0), (0, w.shape[1] - m))))
            if self.has_tail:
                X_test = X_test + math.sqrt(self._tail_sum(test=1)) * rng.standard_normal(
                    X_test.shape
                )
        hidden = listed.omitted + float(undrawn_squares @ listed.variances[m:])
        test_hidden = listed.test_omitted + float(undrawn_squares @ listed.test_variances[m:])
        return Draw(features(w), signal, X_test, signal_test, hidden, test_hidden)

    @cached_property
    def _listed(self) -> Coordinates:
        return self.problem.coordinates(max(self.drawn, self.problem.head))

    @cached_property
    def _roots(self) -> tuple[Floats, Floats]:
        """The square roots of the training and test covariances: vectors, if diagonal."""
        if self.problem.is_diagonal:
            listed, m = self._listed, self.drawn
            return np.sqrt(listed.variances[:m]), np.sqrt(listed.test_variances[:m])
        train, test = map(_root, self.problem.matrices())
        return train, test

    @cached_property
    def _fixed_test(self) -> Floats:
        """The test rows of a feature map that is not random, and so ignores its generator."""
        m = self.drawn + self.n if self.has_tail else self.drawn
        features = self.problem.features.draw(m, self.width, np.random.default_rng(0))
        return self._test_matrix(features)

    def _test_matrix(self, features: DrawnMap) -> Floats:
        """A row for each latent direction, whose mean square is the features' second moment."""
        matrix, root = features.matrix, self._roots[1]
        assert matrix is not None
        if self.has_tail:
            # The tail of one training row points in a direction with this test variance.
            squared_length = max(self._tail_sum(train=1), np.finfo(float).tiny)
            along = self._tail_sum(train=1, test=1) / squared_length
            root = np.append(root, np.full(self.n, math.sqrt(along)))
        rows = _times(matrix.T, root).T
        if self.has_tail and self.d < math.inf:
            # Through a sketch, the tail of a test row is white noise on the features.
            rows = np.vstack([rows, math.sqrt(self._tail_sum(test=1)) * np.eye(self.width)])
        return math.sqrt(self.test_rows) * rows

    def _tail_sum(self, *, train: int = 0, test: int = 0) -> float:
        """Over the features not drawn, the sum of variance**train * test variance**test."""
        listed, decays = self._listed, self.problem.decays
        start = len(listed.variances) + 1.0
        _, variance, test_variance = self.problem.at(np.array([start]))
        first = float(variance[0] ** train * test_variance[0] ** test)
        total = np.sum((listed.variances**train * listed.test_variances**test)[self.drawn :])
        total += power_sum(first, start, train * decays.variances + test * decays.test_variances)
        if total == math.inf:
            raise ValueError(
                "A sketch of infinitely many latent features needs a test_covariance with a finite "
                "sum. Raise its exponent, or give a law a size."
            )
        return float(total)


def _times(rows: Floats, root: Floats) -> Floats:
    """``rows @ root``, where a vector stands for a diagonal matrix."""
    return rows * root if root.ndim == 1 else rows @ root


def _root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    # The root of a rounding error is far above rounding, and would raise the rank.
    values[values < len(values) * np.finfo(float).eps * values[-1]] = 0
    return (vectors * np.sqrt(values)) @ vectors.T
