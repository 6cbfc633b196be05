"""A learner on one design, ready to give its fit at any value of its parameter."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import Filter
from riskcurve.learners.sgd import SGD, largest_stable_step
from riskcurve.linalg.blas import column_squares, matmul
from riskcurve.linalg.design import Design
from riskcurve.linalg.solve import has_full_rank
from riskcurve.linalg.svd import Svd, thin_svd


class Path(Protocol):
    """The fits of one learner to one design.

    `values` has a row for each fit, and one column or a column for each target.
    """

    @property
    def svd(self) -> Svd:
        """The design's decomposition."""

    @property
    def rank(self) -> int:
        """The design's rank."""

    @property
    def learner(self) -> Learner:
        """The learner, with its step size fixed."""

    def candidates(self) -> Floats:
        """The values among which tuning chooses."""

    def on_part(self, design: Design, y: Floats) -> "Path":
        """The same training on some of the rows, for validation."""

    def predictor(self, X: Any, fits: int) -> Callable[[Floats], Floats]:
        """The map from values to predictions, by fit, row of X and target."""

    def residual(self, values: Floats) -> Floats:
        """The summed squared training error, by fit and target, for one column of values."""

    def norm(self, values: Floats) -> Floats:
        """The sum of the squared coefficients of all targets, by fit."""


def fit_path(
    learner: Learner, design: Design, y: Floats, rng: np.random.Generator, step_size: float | None
) -> Path:
    """Prepare a learner's fits. `step_size` is the default for gradient methods."""
    if isinstance(learner, SGD):
        return SgdPath(learner, design, y, rng, step_size)
    assert isinstance(learner, Filter)
    return FilterPath(learner, design, y, step_size=step_size)


class FilterPath:
    """The fits of a spectral filter, from one decomposition.

    `n` divides the loss that gradient methods descend. A fold keeps that of the whole sample, so
    that it takes the same steps on the summed loss.
    """

    def __init__(
        self,
        learner: Filter,
        design: Design,
        y: Floats,
        *,
        n: float | None = None,
        step_size: float | None = None,
    ) -> None:
        self.svd = thin_svd(design)
        self.rank, self.n = len(self.svd.s), n or design.centering.total
        self.learner = learner.settled(self.svd.max_eigenvalue, self.n, step_size)
        self.reduced, self.y_mean = design.centering.reduce(y)
        self.along = self.svd.project(self.reduced)

    def candidates(self) -> Floats:
        return self.learner.candidates(
            self.svd.max_eigenvalue, self.n, len(self.svd.s), self.svd.min_eigenvalue
        )

    def on_part(self, design: Design, y: Floats) -> "FilterPath":
        return FilterPath(self.learner, design, y, n=self.n)

    def predictor(self, X: Any, fits: int) -> Callable[[Floats], Floats]:
        predict = self.svd.predictor(X, fits * len(self.y_mean))
        # The decomposition's design is left out, so that a fold does not keep its rows alive.
        learner, s, n, along, y_mean = self.learner, self.svd.s, self.n, self.along, self.y_mean

        def predictions(values: Floats) -> Floats:
            centred = predict(_weights(learner, values, s, n, along))
            return centred.T.reshape(len(values), len(y_mean), -1).swapaxes(1, 2) + y_mean

        return predictions

    def residual(self, values: Floats) -> Floats:
        rest = self.learner.gains_at(values, np.square(self.svd.s), self.n)[1]
        return matmul(np.square(rest), np.square(self.along)) + self.unexplained

    def norm(self, values: Floats) -> Floats:
        weights = _weights(self.learner, values, self.svd.s, self.n, self.along)
        return column_squares(weights).reshape(len(values), -1).sum(axis=1)

    def coefficients(self, values: Floats) -> tuple[Floats, Floats]:
        """The coefficients (a column a target) and intercepts of one fit."""
        slopes = self.svd.combine(_weights(self.learner, values, self.svd.s, self.n, self.along))
        return slopes, self.y_mean - self.svd.design.mean @ slopes

    def degrees_of_freedom(self, values: Floats) -> Floats:
        """The trace of the hat matrix, the intercept aside, in the shape of `values`."""
        return _gains(self.learner, values, self.svd.s, self.n)[0].sum(axis=2)

    def noise_gains(self, X: Floats, values: Floats) -> tuple[Floats, Floats]:
        """What unit noise adds to the summed squared error on X and on the training rows."""
        s = self.svd.s
        gain, rest = self.learner.gains_at(values, np.square(s), self.n)
        reach = column_squares(self.svd.predictor(X, len(s) + 9)(np.eye(len(s))))
        spare = self.svd.design.shape[0] - len(s)
        return np.einsum("pr,r->p", np.square(gain / s), reach), column_squares(rest.T) + spare

    @cached_property
    def unexplained(self) -> Floats:
        """The summed squared residual of least squares, for each target."""
        if len(self.svd.s) == len(self.reduced):
            return np.zeros(len(self.y_mean))
        return column_squares(self.svd.remainder(self.reduced, self.along))


def _gains(learner: Filter, values: Floats, s: Floats, n: float) -> tuple[Floats, Floats]:
    gain, rest = learner.gains_at(values.reshape(-1, 1), np.square(s), n)
    return gain.reshape(*values.shape, len(s)), rest.reshape(*values.shape, len(s))


def _weights(learner: Filter, values: Floats, s: Floats, n: float, along: Floats) -> Floats:
    """The weight of each mode, with a column for each fit and target."""
    weights = _gains(learner, values, s, n)[0] * (along.T / s)
    return weights.reshape(len(values) * along.shape[1], len(s)).T


class SgdPath:
    """The iterates of SGD on centred rows. A fold runs as many passes as the whole sample."""

    def __init__(
        self,
        learner: SGD,
        design: Design,
        y: Floats,
        rng: np.random.Generator,
        step_size: float | None,
        whole: "SgdPath | None" = None,
    ) -> None:
        self.design, self.rng = design, rng
        self.rows = np.ascontiguousarray(design.centering.expand(design.matrix))
        reduced, self.y_mean = design.centering.reduce(y)
        self.y = np.ascontiguousarray(design.centering.expand(reduced))
        self.share = len(y) / len(whole.y) if whole else 1.0
        self.safe_step: float = whole.safe_step if whole else self._safe_step(learner.batch(len(y)))
        if learner.step_size is None:
            learner = replace(learner, step_size=step_size or self.safe_step / 2)
        elif step_size is None and whole is None and learner.step_size >= 2 * self.safe_step:
            self._check_step(learner)
        self.learner = learner
        self._last: tuple[bytes, Floats] | None = None

    @cached_property
    def svd(self) -> Svd:
        return thin_svd(self.design)

    @cached_property
    def rank(self) -> int:
        return min(self.design.shape) if has_full_rank(self.design) else len(self.svd.s)

    def candidates(self) -> Floats:
        return self.learner.candidates(self.svd.max_eigenvalue, *self.rows.shape)

    def on_part(self, design: Design, y: Floats) -> "SgdPath":
        return SgdPath(self.learner, design, y, self.rng, None, whole=self)

    def predictor(self, X: Any, fits: int) -> Callable[[Floats], Floats]:
        centred = X - self.design.mean
        return lambda values: _apply(centred, self._coefficients(values)) + self.y_mean

    def residual(self, values: Floats) -> Floats:
        return np.square(_apply(self.rows, self._coefficients(values)) - self.y).sum(axis=1)

    def norm(self, values: Floats) -> Floats:
        return np.square(self._coefficients(values)).sum(axis=(1, 2))

    def _coefficients(self, values: Floats) -> Floats:
        # Training is random, so the test and training errors must come from the same run.
        if self._last is None or self._last[0] != values.tobytes():
            learner = self.learner
            one_pass = max(len(self.rows) // learner.batch_size, 1)
            lengths = np.nan_to_num(values[:, 0] * self.share, nan=one_pass).round().astype(int)
            with np.errstate(over="ignore", invalid="ignore"):
                fits = learner.fit(self.rows, self.y, lengths, learner.step_size or 0, self.rng)
                worst = np.square(_apply(self.rows, fits[-1:])).sum()
            if not worst <= 1e8 * np.square(self.y).sum():
                raise _diverges(learner, f"steps below {self.safe_step:.6g} are safe on these rows")
            self._last = values.tobytes(), fits
        return self._last[1]

    def _safe_step(self, batch_size: int) -> float:
        """The inverse of a bound on the curvature that a batch sees."""
        longest, top = (
            column_squares(self.rows.T).max(),
            self.svd.max_eigenvalue / len(self.rows) if batch_size > 1 else 0,
        )
        return 1 / (float(longest / batch_size + top * (1 - 1 / batch_size)) or 1.0)

    def _check_step(self, learner: SGD) -> None:
        spectrum = np.square(self.svd.s) / len(self.rows)
        limit = largest_stable_step(spectrum, np.ones(len(spectrum)), learner.batch(len(self.y)))
        limit = max(limit, 2 * self.safe_step)
        if (learner.step_size or 0) >= limit:
            raise _diverges(learner, f"the largest stable step is just below {limit:.6g}")


def _apply(rows: Floats, fits: Floats) -> Floats:
    count, width, targets = fits.shape
    products = matmul(rows, fits.swapaxes(0, 1).reshape(width, count * targets))
    return products.reshape(len(rows), count, targets).swapaxes(0, 1)


def _diverges(learner: SGD, advice: str) -> ValueError:
    return ValueError(
        f"SGD diverges with step_size={learner.step_size:g}: {advice}. Lower it, or leave it out."
    )
