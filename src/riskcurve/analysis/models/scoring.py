"""`ScoredModels`: the models of a study, scored on the same folds, and the best of them."""

import itertools
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import special

from riskcurve._random import stream
from riskcurve._types import Floats
from riskcurve.analysis.extrapolation.errors import ErrorCurve, errors_of, scores_of
from riskcurve.analysis.models.held_out import HeldOutCurve, Plan
from riskcurve.analysis.models.study import Study
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import Ridge
from riskcurve.learners.kernel_ridge import KernelRidge
from riskcurve.learners.logistic.path import Logistic
from riskcurve.learners.mean import Mean
from riskcurve.learners.trees import BoostedTrees
from riskcurve.runner.jobs import progress_reporter
from riskcurve.selection.metrics import Metric

NAMES: dict[type[Learner], str] = {
    Mean: "mean", Ridge: "ridge", Logistic: "logistic", KernelRidge: "kernel_ridge",
    BoostedTrees: "boosted_trees",
}  # fmt: skip

# With fewer rows than this, only the linear model is tried.
_FEWEST_ROWS_FOR_NONLINEAR = 30

# Beyond this many training rows, kernel ridge is approximated through landmark rows.
_EXACT_KERNEL_ROWS = 900
_LANDMARKS = 600
# Larger kernel fits than this are slow. They are made only while kernel ridge's error is below
# these multiples of the linear model's and of the best model's.
_CHEAP_KERNEL_ROWS = 400
_KERNEL_OVER_LINEAR = 0.98
_KERNEL_OVER_BEST = 1.25

# With more features than this, and than half the rows, the trees see only some of the columns.
_MANY_FEATURES = 400
_TREE_COLUMNS = 200
# Trees are fitted once for each target, so they are not tried on more than this.
_MOST_TREE_TARGETS = 10

# The draw of training rows adds noise at each size, of this share of the score's standard error.
# It was chosen on the development tasks of benchmarks/model_tasks.py.
_TRAINING_NOISE = 0.3
# The draws of noise from which the winner's optimism is estimated.
_DRAWS = 400

# The metrics that count the pairs of rows that are ranked in the wrong order.
_OF_PAIRS = ("auc", "average_precision")


@dataclass(frozen=True, eq=False)
class ScoredModels:
    """The study's learner or, by default, the linear model, kernel ridge and boosted trees.

    Models go by the names in `NAMES`, or by their labels. The mean is always measured too.
    `metrics` are all those that will be asked for.
    """

    study: Study
    metrics: tuple[Metric, ...]
    _curves: dict[str, HeldOutCurve] = field(default_factory=dict, init=False)
    # These two are by the names of the model and the metric.
    _error_curves: dict[tuple[str, str], ErrorCurve] = field(default_factory=dict, init=False)
    _jackknives: dict[tuple[str, str], Floats] = field(default_factory=dict, init=False)

    @cached_property
    def plan(self) -> Plan:
        """The folds and sizes that the models share."""
        return Plan.of(self.study.data, self.study.validation, self.study.seed)

    @cached_property
    def learners(self) -> dict[str, Learner]:
        """The mean, and then the models, simplest first."""
        study, (n, d) = self.study, self.study.data.X.shape
        models: list[Learner] = [Logistic() if study.data.has_classes else Ridge("auto")]
        if study.learner is not None:
            models = [study.learner]
        elif n >= _FEWEST_ROWS_FOR_NONLINEAR:
            is_exact = self.plan.sizes[-1] <= _EXACT_KERNEL_ROWS
            models.append(KernelRidge(n_landmarks=None if is_exact else _LANDMARKS))
            if study.data.has_classes or study.data.y.shape[1] <= _MOST_TREE_TARGETS:
                is_wide = d > max(_MANY_FEATURES, n / 2)
                models.append(BoostedTrees(_TREE_COLUMNS if is_wide else None))
        return {NAMES.get(type(model), model.label): model for model in [Mean(), *models]}

    @property
    def curves(self) -> dict[str, HeldOutCurve]:
        """Each model's measured curve. That of a model which was given up ends early."""
        self.measure()
        return self._curves

    def measure(self) -> None:
        """Fit the models at each size, unless that has been done."""
        if self._curves:
            return
        curves = {name: self._unmeasured(learner) for name, learner in self.learners.items()}
        report, done = progress_reporter(), itertools.count(1)
        total = len(self.plan.shares) * len(self.plan.folds) * len(curves)
        for level in range(len(self.plan.shares)):
            given_up = self._gives_up_kernel(curves, level)
            for name, curve in curves.items():
                if not (given_up and name == "kernel_ridge"):
                    curve.measure_next_size(lambda: report(next(done), total))
        report(total, total)
        self._curves.update(curves)

    @cached_property
    def rivals(self) -> list[str]:
        """The models among which the best is chosen."""
        if self.study.learner is not None:
            return list(self.learners)[1:]
        return [name for name, curve in self.curves.items() if curve.is_complete]

    @property
    def linear(self) -> str:
        """The simplest model but the mean."""
        return list(self.learners)[1]

    @cached_property
    def best(self) -> str:
        """The model to use on the rows in hand: the linear one, unless another is clearly ahead."""
        if len(self.rivals) == 1:
            return self.rivals[0]
        metric = self.study.metric
        least = min(self.rivals, key=lambda name: self.error_curve(name, metric).errors[-1])
        is_clear = least == "mean" or self.lead(least, self.linear, metric) > 1
        return least if is_clear else self.linear

    def score(self, name: str, metric: Metric) -> float:
        """A model's held-out score at its largest size."""
        return float(self.curves[name].scores(metric)[-1])

    def stderrs(self, name: str, metric: Metric) -> Floats:
        """The standard error of a model's held-out score, at each size."""
        return np.linalg.norm(_scatter(self._jackknife(name, metric)), axis=0)

    def chosen_score(self, name: str, metric: Metric) -> float:
        """A model's held-out score, corrected for the `optimism` of choosing the best one."""
        score = self.score(name, metric)
        if name == "mean" or len(self.rivals) == 1 or np.isnan(score):
            return score
        return float(scores_of(metric, errors_of(metric, np.array(score)) * self.optimism(metric)))

    def error_curve(self, name: str, metric: Metric) -> ErrorCurve:
        """A model's measured errors, with their noise."""
        if (key := (name, metric.name)) not in self._error_curves:
            self._error_curves[key] = self._error_curve(name, metric)
        return self._error_curves[key]

    def _error_curve(self, name: str, metric: Metric) -> ErrorCurve:
        curve = self.curves[name]
        errors = self._errors(curve.scores(metric), metric)
        if np.isnan(errors[-1]):
            raise ValueError(
                f"The metric {metric.name!r} is undefined on every fold, as when its rows all have "
                "one class. Give more rows, or choose another metric."
            )
        errors = np.nan_to_num(errors, nan=errors[-1])
        deviations = self._deviations(name, metric)
        stderrs = np.linalg.norm(deviations, axis=0)
        if metric.name == "error_rate":  # the jackknife understates the noise of a few mistakes
            stderrs = np.hypot(stderrs, 0.5 / np.sqrt(len(self.plan.tested) * errors))
        elif metric.name in _OF_PAIRS:  # the jackknife finds no noise if every pair is in order
            stderrs = np.maximum(stderrs, np.sqrt(self._one_pair / errors))
        # All sizes are tested on the same rows. Only the noise that they do not share blurs slopes.
        unshared = deviations - deviations[:, -1:]
        training_error = errors_of(metric, np.array(curve.training_score(metric)))
        # A regression's losses are skewed: a sample with too low a mean also has too low a standard
        # error. So its interval takes a wider quantile.
        level = 0.95 if self.plan.data.has_classes else 0.975
        return ErrorCurve(
            metric,
            curve.sizes,
            errors,
            noise=unshared.T @ unshared + np.diag(np.square(_TRAINING_NOISE * stderrs)),
            gap=float(1 - training_error / errors[-1]),
            shared_width=float(special.stdtrit(max(len(deviations) - 1, 1), level) * stderrs[-1]),
        )

    def _jackknife(self, name: str, metric: Metric) -> Floats:
        if (key := (name, metric.name)) not in self._jackknives:
            self._jackknives[key] = self.curves[name].jackknife(metric)
        return self._jackknives[key]

    def _deviations(self, name: str, metric: Metric) -> Floats:
        """Jackknife deviations of the log errors, by block and size. Squares sum to variances."""
        return _scatter(np.log(self._errors(self._jackknife(name, metric), metric)))

    def _errors(self, scores: Floats, metric: Metric) -> Floats:
        """Errors no lower than these rows could show: half a mistake, or rounding."""
        n_tested = len(self.plan.tested)
        errors = errors_of(metric, scores)
        if metric.name == "error_rate":
            least = 0.5 / n_tested
        elif metric.name in _OF_PAIRS:
            least = self._one_pair
        else:
            least = max(1e-30 * np.nan_to_num(errors).max(), 1e-300)
        return np.maximum(errors, least)

    @property
    def _one_pair(self) -> float:
        """About what one pair of tested rows in the wrong order costs a ranking."""
        return 4 / len(self.plan.tested) ** 2

    def optimism(self, metric: Metric) -> float:
        """By what factor the least of the rivals' errors is too low: the winner's curse.

        Noise with the jackknife's covariance is added to the log errors, in antithetic pairs. The
        bias is the mean noise of whichever model then comes first.
        """
        logs = np.log([self.error_curve(name, metric).errors[-1] for name in self.rivals])
        deviations = np.array([self._deviations(name, metric)[:, -1] for name in self.rivals]).T
        noise = stream(self.study.seed).standard_normal((_DRAWS // 2, len(deviations))) @ deviations
        noise = np.vstack([noise, -noise])
        bias = noise[np.arange(_DRAWS), (logs + noise).argmin(axis=1)].mean()
        return float(np.exp(max(-bias, 0)))

    def lead(self, name: str, rival: str, metric: Metric) -> float:
        """By how many standard errors of their difference a model's error is below a rival's."""
        ours, theirs = (self.error_curve(each, metric).errors[-1] for each in (name, rival))
        differences = self._deviations(name, metric) - self._deviations(rival, metric)
        return float(np.log(theirs / ours) / max(np.linalg.norm(differences[:, -1]), 1e-12))

    def _unmeasured(self, learner: Learner) -> HeldOutCurve:
        plan = self.plan
        if learner is self.study.learner and self.study.as_given is not None:
            data = self.study.data.with_features(self.study.as_given)
            plan = replace(plan, data=self.study.validation.arranged(data))
        if type(learner) not in NAMES:
            responses = dict.fromkeys(metric.response for metric in self.metrics)
            return HeldOutCurve(plan, learner, tuple(responses))
        # For riskcurve's own models, one kind of prediction serves every metric.
        has_probabilities = plan.data.has_classes and type(learner) is not Ridge
        return HeldOutCurve(plan, learner, ("probabilities" if has_probabilities else "values",))

    def _gives_up_kernel(self, curves: dict[str, HeldOutCurve], level: int) -> bool:
        """Whether kernel ridge's fits at this level would be slow, and it is unlikely to win."""
        kernel = curves.get("kernel_ridge")
        if kernel is None or self.study.learner is not None or not level:
            return False
        if len(kernel.sizes) < level:  # it was given up at an earlier size
            return True
        if kernel.sizes[-1] < _CHEAP_KERNEL_ROWS or self.plan.sizes[-1] <= _EXACT_KERNEL_ROWS:
            return False
        metric = self.study.metric
        errors = {
            name: errors_of(metric, curve.scores(metric)[-1]) for name, curve in curves.items()
        }
        to_beat = min(
            _KERNEL_OVER_LINEAR * errors[self.linear], _KERNEL_OVER_BEST * min(errors.values())
        )
        return bool(errors["kernel_ridge"] > to_beat)


def _scatter(jackknife: Floats) -> Floats:
    """Deviations whose squares sum to the variance, from scores that may be undefined."""
    scores = np.ma.masked_invalid(jackknife)
    return (scores - scores.mean(axis=0)).filled(0) * np.sqrt(1 - 1 / len(scores))
