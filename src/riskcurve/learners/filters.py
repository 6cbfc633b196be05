"""The spectral filters: least squares, ridge, gradient descent and flow, and PCR."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from riskcurve._types import Bools, Floats, Ints
from riskcurve.learners.base import (
    MAX_COUNT,
    FitOptions,
    GradientMethod,
    Setting,
    log_grid,
    penalty_grid,
)
from riskcurve.learners.linear import Filter, FilterPath
from riskcurve.linalg.blas import column_squares
from riskcurve.linalg.cholesky import clear_rank
from riskcurve.linalg.leave_one_out import RidgeLeaveOneOut
from riskcurve.linalg.svd import Svd, leading_modes, thin_svd
from riskcurve.tables.dataset import Dataset

# Candidate values reach the modes whose eigenvalue is this many times below the largest.
_USUAL_RATIO = 1e10
# A coarser grid goes on to this ratio, for columns in very different units.
_LARGEST_RATIO = 1e26
# Centring beforehand misleads leave-one-out if fewer rows than this are left beyond the rank.
_FEW_SPARE_ROWS = 10
# A column counts as centred if its squared mean is below this share of what chance would leave.
_CENTRED = 1e-3
# PCR finds only the modes that it keeps, if there are this many and it keeps at most this share.
_MANY_MODES = 200
_SHARE_OF_MODES = 0.05
# A Gaussian matrix has a singular value this far past its bulk less than once in 1e13 draws.
EDGE_MARGIN = 8.0


@dataclass(frozen=True)
class MinNorm(Filter):
    """Least squares; where many coefficient vectors fit equally well, the shortest."""

    # Its sizes are nested, so a long list of them costs little more than one.
    default_fits: ClassVar[float] = math.inf

    def gains_at(self, values: Floats, eigenvalues: Floats, n: float) -> tuple[Floats, Floats]:
        return np.ones((1, len(eigenvalues))), np.zeros((1, len(eigenvalues)))

    def penalties(self, values: Floats) -> Floats:
        return np.zeros(1)

    def is_least_squares(self, rank: Ints) -> Bools:
        return np.ones((*rank.shape, 1), bool)


@dataclass(frozen=True)
class Ridge(Filter):
    """Minimise ``|y - X b|^2 + alpha |b|^2``, as in scikit-learn.

    Parameters
    ----------
    alpha
        The penalty, a sequence of penalties, ``"auto"`` (exact leave-one-out, or folds where rows
        are grouped or in time order) or ``"best"`` (the oracle).
    """

    alpha: Setting
    parameter: ClassVar[str] = "alpha"
    is_penalty: ClassVar[bool] = True
    has_leave_one_out: ClassVar[bool] = True

    def fit(self, data: Dataset[Any], options: FitOptions) -> RidgePath:
        return RidgePath(self, data, options)

    def gains_at(self, values: Floats, eigenvalues: Floats, n: float) -> tuple[Floats, Floats]:
        total = eigenvalues + values
        return eigenvalues / total, values / total

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        usual = log_grid(top / _USUAL_RATIO, 1e4 * top)
        return np.union1d(usual, top / _further_ratios(top, least))

    @property
    def is_smooth(self) -> bool:
        return True

    def penalties(self, values: Floats) -> Floats | None:
        return None if isinstance(self.alpha, str) else values

    def is_least_squares(self, rank: Ints) -> Bools:
        return np.broadcast_to(self.values == 0, (*rank.shape, len(self.values)))


class RidgePath(FilterPath):
    """Ridge at every penalty, with exact leave-one-out residuals."""

    def candidates(self) -> Floats:
        return penalty_grid(self.svd.max_eigenvalue, self.svd.min_eigenvalue)

    def leave_one_out(self, *, generalized: bool) -> RidgeLeaveOneOut:
        return RidgeLeaveOneOut(self.to_validate().svd, self.data.y, generalized=generalized)

    def to_validate(self) -> Self:
        """The path that leave-one-out is computed from: this one, unless it hides an intercept."""
        if self._hides_an_intercept():
            return self.refitted(self.data, replace(self.options, intercept=True))
        return self

    def _hides_an_intercept(self) -> bool:
        """Whether X and y were centred beforehand, on a table with few rows to spare.

        Each row is then minus the sum of the others, so a fit to those predicts it perfectly. To be
        honest, validation must estimate the means again without the row.
        """
        centering = self.design.centering
        if centering.intercept or not 2 < centering.count < self.rank + _FEW_SPARE_ROWS:
            return False
        roots = centering.roots[:, None] / np.sqrt(centering.total)
        sums, squares = self._feature_sums()
        sums = np.append(sums, roots.T @ self.y_reduced)
        squares = np.append(squares, column_squares(self.y_reduced))
        # By chance alone, a column's mean would hold about 1 / n of its sum of squares.
        return bool(np.all(np.square(sums) <= _CENTRED * squares / centering.count))

    def _feature_sums(self) -> tuple[Floats, Floats]:
        """Each feature's part along the constant vector, and its sum of squares."""
        centering = self.design.centering
        constant = centering.roots[:, None] / np.sqrt(centering.total)
        return self.design.transposed_times(constant)[:, 0], self.design.squares


@dataclass(frozen=True)
class GradientFlow(Filter):
    """Follow the gradient of ``|y - X b|^2 / (2 n)`` from zero, in continuous time.

    Parameters
    ----------
    time
        When to stop: a number, a sequence, ``"auto"`` (by held-out folds) or ``"best"``.
    """

    time: Setting
    parameter: ClassVar[str] = "time"

    def gains_at(self, values: Floats, eigenvalues: Floats, n: float) -> tuple[Floats, Floats]:
        exponent = values * (-eigenvalues / n)
        return -np.expm1(exponent), np.exp(exponent)

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        return np.append(log_grid(1e-3, _USUAL_RATIO), _further_ratios(top, least)) * (n / top)

    @property
    def is_smooth(self) -> bool:
        return True


@dataclass(frozen=True)
class GradientDescent(Filter, GradientMethod):
    """Descend ``|y - X b|^2 / (2 n)`` from zero, with all rows at each step.

    Any number of steps costs the same: the iterates come from one decomposition.

    Parameters
    ----------
    steps
        When to stop: a number, a sequence, ``"auto"`` (by held-out folds) or ``"best"``.
    step_size
        By default ``n / s_max^2``, half of the largest stable step. A step that would diverge
        is refused.
    """

    steps: Setting
    _: KW_ONLY
    step_size: float | None = None
    parameter: ClassVar[str] = "steps"
    is_discrete: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_step_size()

    def gains_at(self, values: Floats, eigenvalues: Floats, n: float) -> tuple[Floats, Floats]:
        shares = eigenvalues * (self._step(eigenvalues.max(initial=0), n) / n)
        exponent = values * np.log1p(-np.where(shares < 1, shares, 0))
        gain, rest = -np.expm1(exponent), np.exp(exponent)
        overshoots = shares >= 1
        rest[:, overshoots] = (1 - shares[overshoots]) ** np.ceil(values)
        gain[:, overshoots] = 1 - rest[:, overshoots]
        return gain, rest

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        default_step = n / top
        slowdown = default_step / (self.step_size or default_step)
        usual = log_grid(1, max(_USUAL_RATIO * slowdown, 2), whole=True)
        steps = np.union1d(usual, np.round(_further_ratios(top, least) * slowdown))
        return steps[steps < MAX_COUNT]

    def with_defaults(self, top: float, n: float, step_size: float | None = None) -> Self:
        if self.step_size is not None:
            return self
        # A step chosen for a population is held back on the rare design where it would diverge.
        own = self._step(top, n)
        return replace(self, step_size=own if step_size is None else min(step_size, 1.99 * own))

    @property
    def is_smooth(self) -> bool:
        # A longer step overshoots the top modes, whose gains then alternate.
        return self.step_size is None

    def population_step(self, n: int, top: float, trace: float) -> float:
        return largest_descent_step(n, top, trace) / 2

    def _step(self, top: float, n: float) -> float:
        if self.step_size is None:
            return float(n / top) if top else 1.0
        if self.step_size * top >= 2 * n:
            raise ValueError(
                f"Gradient descent diverges with step_size={self.step_size:g}: the largest stable "
                f"step at n = {n:g} is just below {2 * n / top:.6g}. Lower it, or leave it out."
            )
        return self.step_size


@dataclass(frozen=True)
class PCR(Filter):
    """Principal component regression: least squares on the largest singular modes.

    Parameters
    ----------
    components
        How many modes to keep: a number, a sequence, ``"auto"`` (by held-out folds) or ``"best"``.
        More than the rank gives the minimum-norm fit.
    """

    components: Setting
    parameter: ClassVar[str] = "components"
    is_discrete: ClassVar[bool] = True

    def solve(self, data: Dataset[Any], options: FitOptions) -> FilterPath:
        count, order = self.values.max(), min(data.X.shape)
        if not (order >= _MANY_MODES and 1 <= count <= order * _SHARE_OF_MODES):
            return self.fit(data, options)
        design = data.design(options.intercept)
        rank = clear_rank(design)
        svd = leading_modes(design, int(count)) if rank and rank >= count else None
        if rank is None or svd is None:
            return FilterPath(self, data, options, svd=thin_svd(design))
        return _LeadingModesPath(self, data, options, svd, rank)

    def gains_at(self, values: Floats, eigenvalues: Floats, n: float) -> tuple[Floats, Floats]:
        kept = (np.arange(len(eigenvalues)) < values).astype(float)
        return kept, 1 - kept

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        return np.arange(min(n, d) + 1.0)

    def is_least_squares(self, rank: Ints) -> Bools:
        return self.values >= rank[..., None]


class _LeadingModesPath(FilterPath):
    """PCR from the modes that it keeps. The others only count towards the rank."""

    def __init__(
        self, learner: PCR, data: Dataset[Any], options: FitOptions, svd: Svd, rank: int
    ) -> None:
        super().__init__(learner, data, options, svd=svd)
        self._rank = rank

    @property
    def rank(self) -> int:
        return self._rank


def largest_descent_step(n: float, top: float, trace: float) -> float:
    """Gradient descent is stable below this step on all but a negligible share of Gaussian designs.

    `top` and `trace` are the largest eigenvalue of the features' covariance and their sum.
    """
    return 2 * n / (math.sqrt(top) * (math.sqrt(n) + EDGE_MARGIN) + math.sqrt(trace)) ** 2


def _further_ratios(top: float, least: float | None) -> Floats:
    """Ratios past the usual, as far as the `least` eigenvalue; a coarse grid if that is unknown."""
    if least is None:
        return log_grid(_USUAL_RATIO, _LARGEST_RATIO, per_decade=2)[2:]
    needed = min(100 * top / least, 1e60)
    return log_grid(_USUAL_RATIO, needed)[2:] if needed > _USUAL_RATIO else np.zeros(0)
