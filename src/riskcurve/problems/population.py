"""Draw training rows from a problem, and stand its whole population in for a test set."""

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
        """Whether the model sees latent features without end, so that most must be lumped."""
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
            return max(200, 8 * int(min(self.n, self.d)))
        if not (isinstance(problem.features, FirstFeatures) and problem.is_diagonal):
            return int(problem.size)
        d = int(self.d)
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
        theta, rest = theta[:m], theta[m:] ** 2
        root, test_root = self._roots
        w = _times(DISTRIBUTIONS[problem.rows](rng, (self.n, m)), root)
        signal = w @ theta
        if self.has_tail:
            # The rest are many and weak: in different rows they are all but orthogonal.
            w = np.hstack([w, math.sqrt(self._tail(1, 0)) * np.eye(self.n)])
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
                X_test = X_test + math.sqrt(self._tail(0, 1)) * rng.standard_normal(X_test.shape)
        hidden = listed.omitted + float(rest @ listed.variances[m:])
        test_hidden = listed.test_omitted + float(rest @ listed.test_variances[m:])
        return Draw(features(w), signal, X_test, signal_test, hidden, test_hidden)

    @cached_property
    def _listed(self) -> Coordinates:
        return self.problem.coordinates(max(self.drawn, self.problem.head))

    @cached_property
    def _roots(self) -> tuple[Floats, Floats]:
        """The square roots of the training and test covariances: vectors, if diagonal."""
        if self.problem.is_diagonal:
            first = slice(self.drawn)
            return np.sqrt(self._listed.variances[first]), np.sqrt(
                self._listed.test_variances[first]
            )
        train, test = map(_root, self.problem.matrices())
        return train, test

    @cached_property
    def _fixed_test(self) -> Floats:
        m = self.drawn + self.n * self.has_tail
        return self._test_matrix(
            self.problem.features.draw(m, self.width, np.random.default_rng(0))
        )

    def _test_matrix(self, features: DrawnMap) -> Floats:
        """A row for each latent direction, whose mean square is the features' second moment."""
        matrix, root = features.matrix, self._roots[1]
        assert matrix is not None
        if self.has_tail:
            # The tail of one training row points in a direction with this test variance.
            along = self._tail(1, 1) / max(self._tail(1, 0), np.finfo(float).tiny)
            root = np.append(root, np.full(self.n, math.sqrt(along)))
        rows = _times(matrix.T, root).T
        if self.has_tail and self.d < math.inf:
            # Through a sketch, the tail of a test row is white noise on the features.
            rows = np.vstack([rows, math.sqrt(self._tail(0, 1)) * np.eye(self.width)])
        return math.sqrt(self.test_rows) * rows

    def _tail(self, train: int, test: int) -> float:
        """Over the features not drawn, the sum of variance**train * test variance**test."""
        listed, (_, of_train, of_test) = self._listed, self.problem.decays
        start = len(listed.variances) + 1.0
        _, variance, test_variance = self.problem.at(np.array([start]))
        first = float(variance[0] ** train * test_variance[0] ** test)
        total = np.sum((listed.variances**train * listed.test_variances**test)[self.drawn :])
        total += power_sum(first, start, train * of_train + test * of_test)
        if total == math.inf:
            raise ValueError(
                "A sketch of infinitely many latent features needs a test_covariance with a finite "
                "sum. Raise its exponent, or give a law a size."
            )
        return float(total)


def _times(rows: Floats, root: Floats) -> Floats:
    return rows * root if root.ndim == 1 else rows @ root


def _root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    # The root of a rounding error is far above rounding, and would raise the rank.
    values[values < len(values) * np.finfo(float).eps * values[-1]] = 0
    return (vectors * np.sqrt(values)) @ vectors.T
