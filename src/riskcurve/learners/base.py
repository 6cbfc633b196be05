"""`Learner` and `FittedPath`: what every model must do, and what it may offer besides.

A new learner needs only `Learner.fit`, returning a path with a `predictor`. Everything else has a
default, and is overridden by learners that have a faster or more exact route.
"""

from __future__ import annotations

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from riskcurve._random import stream
from riskcurve._types import Bools, Floats, Ints, Rows
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.frames import UnencodedFrame

Setting: TypeAlias = float | Iterable[float] | Literal["auto", "best"]
Response: TypeAlias = Literal["values", "labels", "scores", "margins", "probabilities"]
"""What a metric wants of a classifier. Each comes as a column for each class."""
Predictor: TypeAlias = Callable[[Floats], Floats]
"""The map from values of the parameter to predictions, by value, row and target."""
Blocks: TypeAlias = Iterator[tuple[Rows, slice, Floats]]
"""Some rows, some fits, and their residuals by row, fit and target."""

MAX_COUNT = 2.0**63  # a curve holds counts as 64-bit integers
# A search by "auto" validates about this many ridge penalties at most.
_MAX_PENALTIES = 40


@dataclass(frozen=True)
class FitOptions:
    """How a learner is to be fitted, apart from its own settings.

    Attributes
    ----------
    intercept
        Whether a linear learner fits an unpenalised intercept.
    seed, key
        They name the random stream `rng`. Fits of one repeat share `seed`, and differ in `key`.
    step_size
        The default step of a gradient method. If None, each design sets its own.
    low_memory
        Whether to compute things again in place of keeping arrays as large as the data.
    """

    intercept: bool = True
    seed: int = 0
    key: tuple[int, ...] = ()
    step_size: float | None = None
    low_memory: bool = False

    @cached_property
    def rng(self) -> np.random.Generator:
        """The generator for all that a fit and its tuning draw."""
        return stream(self.seed, *self.key)


@dataclass(frozen=True)
class Learner(ABC):
    """A way to fit a model, with at most one parameter that can be swept or tuned.

    The field that `parameter` names holds a number, a sequence (which makes an axis), ``"auto"``
    (tuned on the training rows alone) or ``"best"`` (the oracle, which sees the test error).
    """

    parameter: ClassVar[str | None] = None
    is_discrete: ClassVar[bool] = False
    """Whether the parameter takes whole numbers only."""
    is_penalty: ClassVar[bool] = False
    """Whether a larger parameter gives a simpler model. More steps, for instance, do not."""
    is_linear: ClassVar[bool] = False
    """Whether it is a linear model fitted by squared error, whose path is a `LinearPath`."""
    is_spectral: ClassVar[bool] = False
    """Whether it is a linear model that only shrinks each singular mode, and so draws nothing."""
    has_leave_one_out: ClassVar[bool] = False
    """Whether its path gives leave-one-out residuals without refitting."""
    tuned_by: ClassVar[str] = "mse"
    """The name of the metric, a mean loss, that tuning minimises."""
    depends_on_scale: ClassVar[bool] = False
    """Whether the columns' units change the fit, so that the commands should standardise them."""
    can_be_calibrated: ClassVar[bool] = False
    """Whether a comparison of models calibrates its scores for classes into probabilities."""
    keeps_training_rows: ClassVar[bool] = False
    """Whether a fitted model holds rows of X, and so may be as large as the table."""
    may_take_frames: ClassVar[bool] = False
    """Whether it may fit a DataFrame unencoded, as `frame_to_fit` then finds out."""
    default_fits: ClassVar[float] = 200
    """About how many fits `measure` spends on repeats when it is not told how many."""

    def __post_init__(self) -> None:
        setting = self.setting
        is_word = isinstance(setting, str) and setting in ("auto", "best")
        is_default = setting is None and getattr(type(self), self.parameter or "", 0) is None
        if self.parameter and not (is_word or is_default):
            object.__setattr__(self, self.parameter, self._checked(setting))

    @abstractmethod
    def fit(self, data: Dataset[Any], options: FitOptions) -> FittedPath:
        """Prepare the fits to `data` at every value of the parameter."""

    def solve(self, data: Dataset[Any], options: FitOptions) -> FittedPath:
        """Prepare the fits at `values` alone, which may be cheaper."""
        return self.fit(data, options)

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

    @property
    def is_tuned(self) -> bool:
        """Whether the parameter is chosen on the training rows."""
        return self.setting == "auto"

    @property
    def is_oracle(self) -> bool:
        """Whether the parameter is chosen by looking at the test error."""
        return self.setting == "best"

    @property
    def is_smooth(self) -> bool:
        """Whether predictions are analytic in the log of the parameter, and can be interpolated."""
        return False

    @property
    def is_classifier(self) -> bool:
        """Whether it takes class labels only."""
        return False

    @property
    def has_probabilities(self) -> bool:
        """Whether, given class labels, it predicts their probabilities."""
        return False

    @property
    def label(self) -> str:
        """The learner on one line, without its defaults or the values of its axis."""
        settings = {
            field.name: repr(getattr(self, field.name))
            for field in fields(self)
            if getattr(self, field.name) != field.default
        }
        if self.is_swept:
            settings[str(self.parameter)] = "..."
        return f"{type(self).__name__}({', '.join(map('='.join, settings.items()))})"

    def with_setting(self, setting: Setting) -> Self:
        """The same learner with another value of its parameter."""
        return replace(self, **{str(self.parameter): setting})

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        """Values of the parameter that span all useful fits to n rows and d features.

        `top` is about the largest eigenvalue of X'X, and `least` its least positive one if known.
        """
        return self.values

    def penalties(self, values: Floats) -> Floats | None:
        """The ridge penalty that the fit amounts to at each value, if it is a ridge fit.

        Such fits are nested: all numbers of rows, or of features, come from one factorisation.
        """
        return None

    def predictions_over_rows(
        self, train: Dataset[Any], X: Any, n: Ints, value: float, intercept: bool
    ) -> Iterator[tuple[Floats, Floats]]:
        """The fits to the first n rows for each n, if a model that is not linear nests them.

        Each pair holds, for the next few sizes, predictions of the training rows and of X, by size,
        row and target. Any sizes that are not yielded are fitted separately.
        """
        return iter(())

    def bandwidths(self, data: Dataset[Any]) -> Floats | None:
        """The bandwidths to search, each twice the last, if the learner has one that is tuned."""
        return None

    def with_bandwidth(self, bandwidth: float) -> Self:
        """The same learner with one of its `bandwidths`."""
        raise NotImplementedError

    def check_size(self, n_rows: int) -> None:
        """Refuse a curve up to so many rows, if the learner's own arrays would be too large."""
        return

    def notes(self, n_rows: int) -> list[str]:
        """What a reader must know of its fits to up to so many rows."""
        return []

    def is_least_squares(self, rank: Ints) -> Bools:
        """Whether each value gives plain least squares on designs of these ranks (a last axis)."""
        return np.zeros((*rank.shape, len(self.values)), bool)

    @property
    def has_ungrouped_folds(self) -> bool:
        """Whether it tunes itself on folds of its own, which would split a group."""
        return False

    def fits_intercept(self, asked: bool) -> bool:
        """Whether the fits have an intercept when the user has `asked` for one or for none."""
        return asked

    def frame_to_fit(
        self, data: Dataset[UnencodedFrame], test_frame: Any, n: int
    ) -> UnencodedFrame | str:
        """The user's DataFrame in a form that the learner fits unencoded, or the reason why not.

        `n` is the fewest rows that it will be fitted to.
        """
        return data.X

    def _checked(self, setting: object) -> float | tuple[float, ...]:
        try:
            is_listed = isinstance(setting, Iterable) and not isinstance(setting, np.ndarray)
            values = np.array(list(setting) if is_listed else setting, float)  # type: ignore[call-overload]
        except (TypeError, ValueError):
            values = np.empty(0)
        is_valid = np.isfinite(values) & (values >= 0)
        if self.is_discrete:
            is_valid &= values == values.round()
        if isinstance(setting, str) or values.ndim > 1 or not (values.size and is_valid.all()):
            numbers = "whole numbers" if self.is_discrete else "numbers"
            raise ValueError(
                f"{type(self).__name__} takes for {self.parameter} finite {numbers} of 0 or more, "
                f"'auto' or 'best', not {setting!r}."
            )
        if self.is_discrete and values.max() >= MAX_COUNT:
            raise ValueError(
                f"{self.parameter} must be below {MAX_COUNT:.1e}, not {values.max():g}."
            )
        values = values.astype(np.int64) if self.is_discrete else values
        return tuple(np.unique(values).tolist()) if values.ndim else values.item()


class Sensitivity(NamedTuple):
    """What tuning needs to tell a real gain from a lucky one, in the shape of the values.

    Attributes
    ----------
    inflation
        The variance of the coefficients, as a multiple of that at the penalty of greatest marginal
        likelihood, and at least 1.
    degrees_of_freedom
        The effective number of independent squares that the held-out error is made of.
    """

    inflation: Floats
    degrees_of_freedom: Floats


class SearchLimits(NamedTuple):
    """Where to search, on a path where each penalty takes a fit of its own.

    Attributes
    ----------
    start
        A penalty that is likely to be a little too strong.
    floor
        The search goes down at least to here, since the error may fall after a plateau or a rise.
    negligible_gain
        A fall in the error that is not worth a weaker penalty, however small the error is.
    """

    start: float
    floor: float
    negligible_gain: float = 0.0


class LeaveOneOut(Protocol):
    """A shortcut to the residual of each row from a fit without it."""

    def residuals(self, values: Floats, /) -> Blocks:
        """The residuals at these values of the parameter, a block at a time."""


class FittedPath(ABC):
    """The fits of one learner to one dataset, at any values of its parameter.

    `values` has a row for each fit, and either one column or a column for each target.
    """

    def __init__(self, learner: Learner, data: Dataset[Any], options: FitOptions) -> None:
        self.learner, self.data, self.options = learner, data, options

    @abstractmethod
    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        """Prepare to predict the rows of X, for about `n_fits` values in all."""

    def fixed_at(self, value: Floats) -> Callable[[Any, Response], Floats]:
        """One fit as a function of rows. Where it can, it keeps nothing else of the path alive."""
        return lambda X, response: self.predictor(X, 1, response)(value)[0]

    @property
    def has_threshold(self) -> bool:
        """Whether the model is linear in its features, and so interpolates at their rank."""
        return False

    @property
    def bends_to_single_rows(self) -> bool:
        """Whether a weak penalty lets the model follow an outlying row, and go wild beyond it."""
        return False

    def candidates(self) -> Floats:
        """The rising values among which tuning chooses."""
        return self.learner.candidates(1.0, *self.data.X.shape)

    def sensitivity(self, values: Floats) -> Sensitivity | None:
        """How far noise could sway the fit and its held-out error at each value, if known."""
        return None

    def search_limits(self) -> SearchLimits | None:
        """None if all candidates are to be validated. Otherwise the search stops when it can."""
        return None

    def rows_to_keep_together(self) -> Ints | None:
        """Codes for rows that the model would recall from each other, if the data has no groups."""
        return None

    @property
    def prefers_leave_one_out(self) -> bool:
        """Whether leave-one-out is cheaper than folds, for rows that are independent."""
        return self.learner.has_leave_one_out

    def leave_one_out(self, *, generalized: bool) -> LeaveOneOut:
        """The leave-one-out residuals, or those of GCV, of a learner that `has_leave_one_out`."""
        raise NotImplementedError

    def compact_data(self) -> Dataset[Any]:
        """The data, or a smaller form on whose subsets of rows the learner fits the same."""
        return self.data

    def fold_predictor(self, data: Dataset[Any], train: Ints, test: Ints) -> Predictor:
        """Train in the same way on the `train` rows of `data`, to predict its `test` rows."""
        return self.learner.fit(data.take(train), self.options).predictor(data.X[test])

    def squared_norm(self, values: Floats) -> Floats:
        """The sum of the squared coefficients of all targets, by fit."""
        raise ValueError(
            f"norm=True needs coefficients, and {self.learner.label.partition('(')[0]} has no "
            "coef_ once fitted. Leave norm out, or pass a linear model."
        )


class GradientMethod(ABC):
    """What a learner that takes steps must say, so that a population can set their size."""

    step_size: float | None

    @abstractmethod
    def population_step(self, n: int, top: float, trace: float) -> float:
        """A stable step on n Gaussian rows whose covariance has this top eigenvalue and trace."""

    def population_limit(self, eigenvalues: Floats, counts: Floats) -> float:
        """The step from which it diverges on this spectrum, unless each design checks its own."""
        return np.inf

    def check_step_size(self) -> None:
        """Refuse a step size that is neither None nor a positive number."""
        step = self.step_size
        if step is not None and not (isinstance(step, Real) and 0 < float(step) < np.inf):
            raise ValueError(f"step_size must be a positive number or None, not {step!r}.")


def as_learner(given: object) -> Learner:
    """One of riskcurve's learners as it is, or a scikit-learn estimator behind the adapter."""
    if isinstance(given, Learner):
        return given
    from riskcurve.learners.adapter import SklearnLearner  # scikit-learn is slow to import

    return SklearnLearner.of(given)


def warn_of_no_convergence(message: str) -> None:
    """Give scikit-learn's ``ConvergenceWarning``."""
    from sklearn.exceptions import ConvergenceWarning  # slow to import

    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def log_grid(low: float, high: float, *, per_decade: float = 10, whole: bool = False) -> Floats:
    """Zero, then values from `low` to `high` that are evenly spaced in their logarithm."""
    n_steps = max(round(per_decade * math.log10(high / low)), 1)
    grid = low * (high / low) ** (np.arange(-1, n_steps + 1) / n_steps)
    grid[0] = 0
    return np.unique(grid.round()) if whole else grid


def penalty_grid(top: float, least: float) -> Floats:
    """Zero, then ridge penalties from one that changes no mode to one that leaves none.

    `top` and `least` are the largest and the smallest eigenvalue of X'X.
    """
    low, high = 1e-3 * least, 1e4 * top
    return log_grid(low, high, per_decade=min(3, _MAX_PENALTIES / math.log10(high / low)))
