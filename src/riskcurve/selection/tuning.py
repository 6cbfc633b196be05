"""`tune`: choose a learner's parameter by its held-out error. All tuning goes through here."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, Literal, TypeAlias, TypeVar

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import FittedPath, Sensitivity
from riskcurve.learners.many_targets import ManyTargetsPath
from riskcurve.selection.metrics import MeanLoss, standard_error_of_mean, tuning_loss
from riskcurve.selection.search import search_grid, search_locally
from riskcurve.selection.splits import Fold, default_folds
from riskcurve.selection.tiles import TiledValidator
from riskcurve.selection.validation import (
    FoldValidator,
    LeaveOneOutValidator,
    ResidualValidator,
    ValidationCurve,
    Validator,
)

Scheme: TypeAlias = Literal["loo", "gcv"] | list[Fold]
Rule: TypeAlias = Literal["min", "one_se"]
Fitted = TypeVar("Fitted", bound=FittedPath)

# A fit whose coefficients have up to this many times the variance of a rival's needs no evidence.
_FREE_INFLATION = 2.0
# Beyond that it needs this much chi-square for each unit of the log of the ratio. The slope was
# chosen on synthetic tables and five public ones; benchmarks/estimators.py scores it on six others.
_EVIDENCE_PER_LOG = 3.0
# This chi-square, which luck gives once in 15,000 times, is enough for any ratio.
_CLEAR_EVIDENCE = 16.0
# A model that can follow single rows must beat the penalties that are this many times stronger,
_FAR_STRONGER = 100
# unless their error is this many times its own.
_HOPELESS = 2.0
# Errors that differ by less than this share are equal but for rounding.
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class TunedFit(Generic[Fitted]):
    """A path, its held-out errors, and the point that was `chosen` on that `curve`.

    `validator` is None, and the errors NaN, if there was nothing to hold out.
    """

    path: Fitted
    validator: Validator | None
    curve: ValidationCurve
    chosen: ValidationCurve

    @property
    def value(self) -> Floats:
        """The chosen parameter: one row, with one column or a column for each target."""
        return self.chosen.values

    @cached_property
    def predictions(self) -> Floats:
        """Each row's held-out prediction at the chosen value."""
        assert self.validator is not None
        return self.validator.predictions(self.value)

    @cached_property
    def residuals(self) -> Floats:
        """The targets less those predictions."""
        return self.path.data.y - self.predictions

    @cached_property
    def losses(self) -> Floats:
        """Each row's held-out loss at the chosen value."""
        assert self.validator is not None
        return self.validator.loss.losses(self.path.data.y, self.predictions)

    def losses_at(self, value: float) -> Floats:
        """Each row's held-out loss at another value."""
        assert isinstance(self.validator, ResidualValidator)
        return self.validator.row_losses(value)


def tune(
    path: Fitted,
    cv: Scheme | None = None,
    *,
    rule: Rule = "min",
    per_target: bool = False,
    at_most: float | None = None,
) -> TunedFit[Fitted]:
    """Validate a fitted path, as in ``tune(Ridge("auto").fit(data, options))``, and choose a value.

    Parameters
    ----------
    path
        If its learner's parameter is ``"auto"``, the path proposes the values to try, and a far
        weaker penalty is taken only on clear evidence. Otherwise the learner's own values are
        tried, and the rule alone chooses.
    cv
        By default leave-one-out, if the learner has it and rows are independent. Otherwise five
        folds that respect the data's groups and order.
    rule
        The least error, or the largest penalty within one standard error of it.
    per_target
        Whether each target gets its own value.
    at_most
        The largest value to try.
    """
    learner = path.learner
    values = path.candidates() if learner.is_tuned else learner.values
    if at_most is not None:
        values = np.append(values[values < at_most], at_most)
    validator = _validator(path, cv)
    if validator is None:  # one row or one group: fit as little as possible
        unknown = np.full((1, 1), np.nan)
        point = ValidationCurve(values[[-1 if learner.is_penalty else 0], None], unknown, unknown)
        return TunedFit(path, None, point, point)
    validate = partial(validator.validate, per_target=per_target)
    negligible_gain = 0.0
    if not (learner.is_tuned and learner.is_penalty):
        curve = validate(values[:, None])
    elif (limits := path.search_limits()) is None:
        curve = search_grid(validate, values[:, None])
    else:
        curve, negligible_gain = search_locally(validate, values, limits), limits.negligible_gain
    fit = TunedFit(path, validator, curve, choose(path, curve, rule, negligible_gain))
    if learner.is_tuned and path.bends_to_single_rows and not per_target:
        return _guarded_against_outliers(fit)
    return fit


def choose(
    path: FittedPath, curve: ValidationCurve, rule: Rule = "min", negligible_gain: float = 0.0
) -> ValidationCurve:
    """The point of a path's validation curve that the rule takes.

    A search by ``"auto"`` first rules out the fits that `errors_with_evidence` does.
    """
    errors = curve.error
    if not path.learner.is_penalty:
        # Past the folds' rank, or once descent has converged, all values give one fit. The first
        # of them must win, and not the one that rounding favours.
        errors = errors * (1 + _TIE * np.linspace(0, 1, len(errors)))[:, None]
    least = curve.at(errors.argmin(axis=0))
    of_least = path.sensitivity(least.values) if path.learner.is_tuned else None
    if of_least is not None and of_least.inflation.max() > _FREE_INFLATION:
        of_all = path.sensitivity(np.broadcast_to(curve.values, errors.shape))
        assert of_all is not None
        errors = errors_with_evidence(errors, of_all, tuning_loss(path.learner))
        least = curve.at(errors.argmin(axis=0))
    if rule == "min" and not negligible_gain:
        return least
    allowance = np.nan_to_num(least.stderr) if rule == "one_se" else 0.0
    is_close = errors <= least.error + np.maximum(allowance, negligible_gain)
    return curve.at(np.where(is_close, curve.values, -np.inf).argmax(axis=0))


def errors_with_evidence(errors: Floats, sensitivity: Sensitivity, loss: MeanLoss) -> Floats:
    """The errors, set to infinity for a fit whose gain over a much less variable one may be luck.

    The least held-out error can be a fluke in two ways. A direction that is only rounding noise
    lowers it in one table out of five, with enormous coefficients. And a fit that nearly
    interpolates is judged on two or three numbers, which are now and then all small.

    Both fits are far more sensitive to noise than their rivals. So a fit must show a gain that
    grows with the log of that ratio. The gain is on the scale of a chi-square: the log of the ratio
    of the errors, times the degrees of freedom of the fit's own.
    """
    freedom = sensitivity.degrees_of_freedom * loss.deviance_per_log(errors)
    log_error, log_inflation = np.log(errors + 1e-300), np.log(sensitivity.inflation)
    # The first axis is the fit that is judged, and the second is its rival.
    excess = log_inflation[:, None] - log_inflation - np.log(_FREE_INFLATION)
    needed = np.minimum(_EVIDENCE_PER_LOG * excess, _CLEAR_EVIDENCE)
    shown = freedom[:, None] * (log_error - log_error[:, None])
    return np.where(((needed <= 0) | (shown >= needed)).all(axis=1), errors, np.inf)


def _guarded_against_outliers(fit: TunedFit[Fitted]) -> TunedFit[Fitted]:
    """The fit at a far stronger penalty, if the weak one's gain over it rests on a few rows.

    That is so if the gain is below its own standard error. Two outlying rows that happen to predict
    each other can make such a gain, and the next one that the model meets is then far off.
    """
    is_far = fit.curve.values[:, 0] >= _FAR_STRONGER * fit.value.item()
    errors = np.where(is_far, fit.curve.error[:, 0], np.inf)
    if not errors.min() < _HOPELESS * fit.chosen.error.item():
        return fit
    rival = replace(fit, chosen=fit.curve.at(errors.argmin(axis=0, keepdims=True)))
    gains = rival.losses - fit.losses
    is_tested = ~np.isnan(gains)
    tested = fit.path.data.with_features(None, np.flatnonzero(is_tested))
    if (tested.n_groups or len(tested)) < 2:
        return fit
    gain = np.average(gains[is_tested], weights=tested.weights)
    stderr = standard_error_of_mean(gains[is_tested], tested.groups, tested.weights)
    return _guarded_against_outliers(rival) if gain < stderr else fit


def _validator(path: FittedPath, cv: Any) -> Validator | None:
    data = path.data
    if cv is None:
        if data.groups is None and not data.ordered:
            data = replace(data, groups=path.rows_to_keep_together())
        are_independent = data.groups is None and not data.ordered
        if are_independent and path.prefers_leave_one_out:
            cv = "loo"
        else:
            cv = default_folds(data, path.options.rng, stratify=path.learner.is_classifier)
    if not cv or (data.n_represented or len(data)) < 2:
        return None
    if isinstance(path, ManyTargetsPath):
        return TiledValidator(path, cv)
    if isinstance(cv, str):
        return LeaveOneOutValidator(path, generalized=cv == "gcv")
    return FoldValidator(path, cv)
