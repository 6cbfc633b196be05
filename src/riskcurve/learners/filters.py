"""Learners that shrink each singular mode of the design by a gain of its own."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Self

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import MOST_COUNTED, Learner, Setting, check_step_size, log_grid

# A depth is the ratio of the largest eigenvalue to the least that a fit has reached.
_USUAL_DEPTH, _GREATEST_DEPTH = 1e10, 1e26


@dataclass(frozen=True)
class Filter(Learner):
    """A fit ``b = V diag(g / s) U' y``, for ``X = U diag(s) V'`` and gains g."""

    def gains(self, squares: Floats, n: float) -> tuple[Floats, Floats]:
        """g and 1 - g, each to full precision, by value of the parameter and by mode.

        `squares` are the squared singular values, largest first, of a design with n rows.
        """
        return self.gains_at(self.values[:, None], squares, n)

    @abstractmethod
    def gains_at(self, values: Floats, squares: Floats, n: float) -> tuple[Floats, Floats]:
        """The same for a column of values."""

    def settled(self, top: float, n: float, step_size: float | None = None) -> Self:
        """The learner with its defaults fixed for a design whose largest square is `top`."""
        return self

    @property
    def is_smooth(self) -> bool:
        """Whether the gains are analytic in the logarithm of the parameter."""
        return False

    def penalties(self, values: Floats) -> Floats | None:
        """The ridge penalty that the fit amounts to at each value, if it is a ridge fit."""
        return None


@dataclass(frozen=True)
class MinNorm(Filter):
    """Least squares; where many coefficient vectors fit equally well, the shortest."""

    def gains_at(self, values: Floats, squares: Floats, n: float) -> tuple[Floats, Floats]:
        return np.ones((1, len(squares))), np.zeros((1, len(squares)))

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        return self.values

    def penalties(self, values: Floats) -> Floats:
        return np.zeros(1)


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

    def gains_at(self, values: Floats, squares: Floats, n: float) -> tuple[Floats, Floats]:
        total = squares + values
        return squares / total, values / total

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        return np.union1d(log_grid(top / _USUAL_DEPTH, 1e4 * top), top / _deeper(top, least))

    @property
    def is_smooth(self) -> bool:
        return True

    def penalties(self, values: Floats) -> Floats | None:
        return None if isinstance(self.alpha, str) else values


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

    def gains_at(self, values: Floats, squares: Floats, n: float) -> tuple[Floats, Floats]:
        exponent = values * (-squares / n)
        return -np.expm1(exponent), np.exp(exponent)

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        return np.append(log_grid(1e-3, _USUAL_DEPTH), _deeper(top, least)) * (n / top)

    @property
    def is_smooth(self) -> bool:
        return True


@dataclass(frozen=True)
class GradientDescent(Filter):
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
    counts: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_step_size(self.step_size)

    def gains_at(self, values: Floats, squares: Floats, n: float) -> tuple[Floats, Floats]:
        shares = squares * (self._step(squares.max(initial=0), n) / n)
        exponent = values * np.log1p(-np.where(shares < 1, shares, 0))
        gain, rest = -np.expm1(exponent), np.exp(exponent)
        overshoots = shares >= 1
        rest[:, overshoots] = (1 - shares[overshoots]) ** np.ceil(values)
        gain[:, overshoots] = 1 - rest[:, overshoots]
        return gain, rest

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        pace = n / top / (self.step_size or n / top)
        usual = log_grid(1, max(_USUAL_DEPTH * pace, 2), whole=True)
        steps = np.union1d(usual, np.round(_deeper(top, least) * pace))
        return steps[steps < MOST_COUNTED]

    def settled(self, top: float, n: float, step_size: float | None = None) -> Self:
        if self.step_size is not None:
            return self
        # A step chosen for a population is held back on the rare design where it would diverge.
        own = self._step(top, n)
        return replace(self, step_size=own if step_size is None else min(step_size, 1.99 * own))

    @property
    def is_smooth(self) -> bool:
        # A longer step overshoots the top modes, whose gains then alternate.
        return self.step_size is None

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
    counts: ClassVar[bool] = True

    def gains_at(self, values: Floats, squares: Floats, n: float) -> tuple[Floats, Floats]:
        kept = (np.arange(len(squares)) < values).astype(float)
        return kept, 1 - kept

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        return np.arange(min(n, d) + 1.0)


def _deeper(top: float, least: float | None) -> Floats:
    """Further depths, for columns in very different units: coarse ones if `least` is unknown."""
    if least is None:
        return log_grid(_USUAL_DEPTH, _GREATEST_DEPTH, per_decade=2)[2:]
    needed = min(100 * top / least, 1e60)
    return log_grid(_USUAL_DEPTH, needed)[2:] if needed > _USUAL_DEPTH else np.zeros(0)
