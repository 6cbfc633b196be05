"""What every learner has: at most one parameter, which may be an axis or be tuned."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np

from riskcurve._types import Floats

Setting: TypeAlias = float | Iterable[float] | Literal["auto", "best"]

MOST_COUNTED = 2.0**63  # a curve holds counts as 64-bit integers


@dataclass(frozen=True)
class Learner(ABC):
    """A way to fit a linear model.

    The field that `parameter` names holds a number, a sequence (which makes an axis), ``"auto"``
    (tuned on the training rows alone) or ``"best"`` (the oracle, which sees the test error).
    """

    parameter: ClassVar[str | None] = None
    counts: ClassVar[bool] = False
    """Whether the parameter takes whole numbers only."""

    def __post_init__(self) -> None:
        setting = self.setting
        is_word = isinstance(setting, str) and setting in ("auto", "best")
        is_default = setting is None and getattr(type(self), self.parameter or "", 0) is None
        if self.parameter and not (is_word or is_default):
            object.__setattr__(self, self.parameter, self._checked(setting))

    @property
    def setting(self) -> object:
        """The parameter as given; a sequence is held as a tuple."""
        return getattr(self, self.parameter) if self.parameter else None

    @property
    def values(self) -> Floats:
        """The parameter at each point of its axis; one NaN where no number was given."""
        if self.setting in (None, "auto", "best"):
            return np.array([np.nan])
        return np.atleast_1d(np.asarray(self.setting, dtype=float))

    @property
    def is_swept(self) -> bool:
        """Whether the parameter makes an axis."""
        return isinstance(self.setting, tuple)

    def with_setting(self, setting: Setting) -> Self:
        """The same learner with another value of its parameter."""
        return replace(self, **{str(self.parameter): setting})

    @abstractmethod
    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        """Values that span all useful fits, where X'X has no eigenvalue much above `top`.

        `least` is its least positive eigenvalue, if that is known.
        """

    def _checked(self, setting: object) -> float | tuple[float, ...]:
        try:
            is_listed = isinstance(setting, Iterable) and not isinstance(setting, np.ndarray)
            values = np.array(list(setting) if is_listed else setting, float)  # type: ignore[call-overload]
        except (TypeError, ValueError):
            values = np.empty(0)
        is_valid = (
            np.isfinite(values) & (values >= 0) & ((values == values.round()) | (not self.counts))
        )
        if isinstance(setting, str) or values.ndim > 1 or not (values.size and is_valid.all()):
            raise ValueError(
                f"{type(self).__name__} takes for {self.parameter} finite "
                f"{'whole ' * self.counts}numbers of 0 or more, 'auto' or 'best', not {setting!r}."
            )
        if self.counts and values.max() >= MOST_COUNTED:
            raise ValueError(
                f"{self.parameter} must be below {MOST_COUNTED:.1e}, not {values.max():g}."
            )
        kind = int if self.counts else float
        return tuple(map(kind, np.unique(values).tolist())) if values.ndim else kind(values)


def log_grid(low: float, high: float, *, per_decade: float = 10, whole: bool = False) -> Floats:
    """Zero, then values from `low` to `high` that are evenly spaced in their logarithm."""
    count = max(round(per_decade * np.log10(high / low)), 1) + 1
    grid = np.append(0.0, low * (high / low) ** (np.arange(count) / (count - 1)))
    return np.unique(grid.round()) if whole else grid


def check_step_size(step_size: object) -> None:
    """Refuse a step size that is neither None nor a positive number."""
    if step_size is not None and not (
        isinstance(step_size, Real) and 0 < float(step_size) < np.inf
    ):
        raise ValueError(f"step_size must be a positive number or None, not {step_size!r}.")
