"""`Logistic`: the learner, and its choice of a basis and of a way to validate.

An L2 penalty does not change under a rotation, so the fit can be made in the basis of the design's
singular vectors. A wide table then has only as many columns as rows, and the columns are
uncorrelated. Where the decomposition would cost more than it saves, the columns stay as they are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from riskcurve._memory import require_memory
from riskcurve._types import Bools, Floats, Ints
from riskcurve.learners.base import (
    FitOptions,
    FittedPath,
    Learner,
    LeaveOneOut,
    Predictor,
    Response,
    SearchLimits,
    Sensitivity,
    Setting,
)
from riskcurve.learners.filters import Ridge, RidgePath
from riskcurve.learners.logistic.likelihood import probabilities_of
from riskcurve.learners.logistic.regressors import Regressors
from riskcurve.learners.logistic.solver import Costs, Solver
from riskcurve.learners.screening import MarginalFits, typical_square
from riskcurve.linalg.blas import matmul
from riskcurve.linalg.costs import svd_cost
from riskcurve.linalg.design import Design
from riskcurve.tables.dataset import Dataset

# Each penalty of a search is this many times weaker than the last.
_STEP = 5.0
# Five folds take about this many steps of the solver at one penalty.
_STEPS_OF_FOLDS = 30
# A search tries about this many penalties.
_PENALTIES = 5
# A penalty that is too weak costs far more log loss than one that is too strong. So the search
# takes the strongest whose summed held-out loss is within this much of the least. That also keeps
# separable classes from getting more certainty than their rows can show. The value was chosen on
# small samples of public tables; benchmarks/logistic.py scores it on others.
_NEGLIGIBLE_GAIN = 0.35
# The logit of a class that no training row has.
_ABSENT_LOGIT = -1e30


@dataclass(frozen=True)
class Logistic(Learner):
    """Minimise the summed log loss plus ``alpha / 2`` times the squared norm of the coefficients.

    So alpha is scikit-learn's ``1 / C``. More than two classes get the multinomial model.

    Parameters
    ----------
    alpha
        A positive penalty, a sequence of them, ``"best"`` (the oracle) or by default ``"auto"``:
        the penalty that `TunedLogistic` would choose.
    """

    alpha: Setting = "auto"
    parameter: ClassVar[str] = "alpha"
    is_penalty: ClassVar[bool] = True
    has_leave_one_out: ClassVar[bool] = True
    tuned_by: ClassVar[str] = "log_loss"
    depends_on_scale: ClassVar[bool] = True
    default_fits: ClassVar[float] = 1000

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.values == 0).any():
            raise ValueError(
                "Logistic regression needs a positive alpha, since without a penalty separable "
                "classes have no finite fit. For next to none, give 1e-6."
            )

    def fit(self, data: Dataset[Any], options: FitOptions) -> LogisticPath:
        return LogisticPath(self, data, options)

    @property
    def is_classifier(self) -> bool:
        return True

    @property
    def has_probabilities(self) -> bool:
        return True

    def candidates(self, top: float, n: float, d: int, least: float | None = None) -> Floats:
        return top * np.logspace(-9, 1, 31)


class LogisticPath(FittedPath):
    """Logistic regression at any penalties. Each takes a fit, which starts from its neighbours."""

    def __init__(self, learner: Learner, data: Dataset[Any], options: FitOptions) -> None:
        super().__init__(learner, data, options)
        (n, d), n_classes = data.X.shape, data.y.shape[1]
        self._search_solver: Solver | None = None
        self._n_logits = n_classes if n_classes > 2 else 1
        self._nonzeros = data.X.nnz if sparse.issparse(data.X) else None
        self._weights: Floats = np.ones(n) if data.weights is None else data.weights
        require_memory({
            "the rows or the columns": 4 * (self._nonzeros or n * d),
            f"the number of classes ({n_classes:,})": 80 * (n + d) * self._n_logits,
        })  # fmt: skip
        step = Costs.of((n, d + 1), self._n_logits, self._nonzeros).step
        cost_of_search = _PENALTIES * (_STEPS_OF_FOLDS * step)
        self._uses_modes = svd_cost(n, d, self._nonzeros) < cost_of_search

    @property
    def prefers_leave_one_out(self) -> bool:
        costs = Costs.of(self._regressors.matrix.shape, self._n_logits)
        is_cheaper = 2 * costs.exact_hessian < _STEPS_OF_FOLDS * costs.step
        return self._uses_modes and is_cheaper

    def candidates(self) -> Floats:
        # From a penalty that leaves a third of a degree of freedom, to one that separable classes
        # could still use.
        squares = self._marginal_fits.squares
        strongest = 3 * self._curvature * (squares.sum() or 1.0)
        weakest = 1e-7 * self._curvature * squares.min(initial=strongest / self._curvature)
        count = min(round(np.log(strongest / weakest) / np.log(_STEP)), 60)
        return strongest / _STEP ** np.arange(count, -1, -1.0)

    def search_limits(self) -> SearchLimits:
        # While all rows have about the same curvature, this is ridge with a rescaled penalty.
        start, floor = self._marginal_fits.likely_penalties(
            self.candidates()[::-1] / self._curvature
        )
        floor = min(floor, typical_square(self.data.X) * self._weights.mean())
        negligible = _NEGLIGIBLE_GAIN / self._design.centering.n_copies
        return SearchLimits(start * self._curvature, floor * self._curvature, negligible)

    def sensitivity(self, values: Floats) -> Sensitivity | None:
        of_ridge = self._ridge.sensitivity(values / self._curvature) if self._uses_modes else None
        if of_ridge is None:
            return None
        return of_ridge._replace(
            degrees_of_freedom=np.minimum(of_ridge.degrees_of_freedom, len(self.data))
        )

    def coefficients(self, alpha: float) -> tuple[Floats, Floats]:
        """The slopes, with a column for each class or for the second of two, and the intercepts.

        A class that no training row has gets an intercept so low that its probability is zero.
        """
        fit = self._solver.fit(alpha)
        slopes, intercepts = self._regressors.in_original_units(fit.coefficients)
        if self._uses_modes:
            slopes = self._ridge.svd.combine(slopes)
        intercepts = intercepts - matmul(self._centre[None], slopes)[0]
        return _for_every_class(slopes, intercepts, self._solver.present)

    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        return _at_each(lambda alpha: _predictions(*self._coefficients_once(alpha), X, response))

    def fixed_at(self, value: Floats) -> Callable[[Any, Response], Floats]:
        return partial(_predictions, *self.coefficients(value.item()))

    def fold_predictor(self, data: Dataset[Any], train: Ints, test: Ints) -> Predictor:
        # A rotation learns nothing, so a fold keeps the basis and gives the other rows no weight.
        weights = self._weights * np.bincount(train, minlength=len(data)).astype(float)
        solver = self._search_solver = Solver(self._regressors.for_search, data.y, weights)

        def predict(alpha: float) -> Floats:
            logits = solver.fit(alpha, roughly=True).loss.logits
            return _probabilities(logits[test], solver.present)

        return _at_each(predict)

    def leave_one_out(self, *, generalized: bool) -> LeaveOneOut:
        if not self._uses_modes:
            self._uses_modes = True
            for name in ("_design", "_marginal_fits", "_regressors"):  # made for the other basis
                self.__dict__.pop(name, None)
        order = max(self._n_logits - 1, 1) * (min(self.data.X.shape) + 1)
        require_memory({"the classes or the columns, or give cv a number of folds": 5 * order**2})
        self._search_solver = Solver(self._regressors.for_search, self.data.y, self._weights)
        return _ApproximateLeaveOneOut(self._search_solver, self.data.y)

    def squared_norm(self, values: Floats) -> Floats:
        return np.array([np.square(self._coefficients_once(a)[0]).sum() for a in values[:, 0]])

    @cached_property
    def _coefficients_once(self) -> Callable[[float], tuple[Floats, Floats]]:
        return cache(self.coefficients)

    @cached_property
    def _ridge(self) -> RidgePath:
        return Ridge("auto").fit(self.data, self.options)

    @cached_property
    def _design(self) -> Design:
        if self._uses_modes:
            return self._ridge.design
        return Design.of(self.data.X, self.options.intercept, self.data.weights)

    @property
    def _centre(self) -> Floats:
        """What the solver's matrix has had subtracted from each column."""
        stays_sparse = self._nonzeros is not None and not self._uses_modes
        return np.zeros(self.data.n_features) if stays_sparse else self._design.mean

    @cached_property
    def _curvature(self) -> float:
        """The second derivative of a row's loss, when the classes' shares are all that is known."""
        shares = self.data.target_mean
        return float(shares @ (1 - shares)) / len(shares) or 0.25

    @cached_property
    def _marginal_fits(self) -> MarginalFits:
        design = self._design
        if not self._uses_modes:
            return MarginalFits.of_columns(design, design.centering.reduce(self.data.y)[0])
        ridge, s = self._ridge, self._ridge.svd.s
        return MarginalFits.of(
            design, ridge.y_reduced, np.square(s), ridge.y_along_modes * s[:, None]
        )

    @cached_property
    def _regressors(self) -> Regressors:
        X, intercept = self.data.X, self.options.intercept
        if self._nonzeros is not None and not self._uses_modes:
            return Regressors.of_sparse(X, intercept=intercept)

        def rows_at(rows: slice) -> Floats:
            return self._ridge.row_scores(rows) if self._uses_modes else X[rows] - self._centre

        squares = np.square(self._ridge.svd.s) if self._uses_modes else self._design.squares
        lengths = np.sqrt(squares / self._weights.mean())
        return Regressors.of_dense(rows_at, X.shape[0], lengths, intercept=intercept)

    @cached_property
    def _solver(self) -> Solver:
        solver = Solver(self._regressors, self.data.y, self._weights)
        if self._search_solver is not None:
            solver.continue_from(self._search_solver)
        return solver


class _ApproximateLeaveOneOut:
    def __init__(self, solver: Solver, y: Floats) -> None:
        self._y = y
        self._predict = _at_each(
            lambda alpha: _probabilities(solver.held_out_logits(alpha), solver.present)
        )

    def residuals(self, alphas: Floats) -> Iterator[tuple[slice, slice, Floats]]:
        yield slice(None), slice(None), (self._y - self._predict(alphas)).swapaxes(0, 1)


def _predictions(slopes: Floats, intercepts: Floats, X: Any, response: Response) -> Floats:
    """A column for each class."""
    logits, is_binary = matmul(X, slopes) + intercepts, slopes.shape[1] == 1
    # Logits still rank the rows where probabilities have rounded to 0 or 1.
    if response == "margins" or (response == "scores" and is_binary):
        return np.hstack([-logits, logits]) if is_binary else logits
    return probabilities_of(logits)


def _for_every_class(slopes: Floats, intercepts: Floats, present: Bools) -> tuple[Floats, Floats]:
    """Widen the coefficients of the classes that are `present` to those of all the classes."""
    if present.all():
        return slopes, intercepts
    if len(present) == 2:
        return slopes, np.array([-_ABSENT_LOGIT if present[1] else _ABSENT_LOGIT])
    # With two classes present, each takes half of their one logit.
    shares = np.array([-0.5, 0.5]) if np.count_nonzero(present) == 2 else 1.0
    all_slopes = np.zeros((len(slopes), len(present)))
    all_intercepts = np.full(len(present), _ABSENT_LOGIT)
    all_slopes[:, present], all_intercepts[present] = slopes * shares, intercepts * shares
    return all_slopes, all_intercepts


def _probabilities(logits: Floats, present: Bools) -> Floats:
    """A column for each class, from the logits of those that are `present`."""
    logits, offsets = _for_every_class(logits, np.zeros(logits.shape[1]), present)
    return probabilities_of(logits + offsets)


def _at_each(predict: Callable[[float], Floats]) -> Predictor:
    """Predict at each penalty, the strongest first so that every fit has a good start."""
    once = cache(predict)

    def at_each(values: Floats) -> Floats:
        alphas = values[:, 0].tolist()
        found = {alpha: once(alpha) for alpha in sorted(alphas, reverse=True)}
        return np.stack([found[alpha] for alpha in alphas])

    return at_each
