"""`Comparison`: the models of a study, measured on the same folds, and the best at each size."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from riskcurve._random import stream
from riskcurve._types import Floats
from riskcurve.analysis.evidence.comparisons import WORTHWHILE
from riskcurve.analysis.extrapolation.errors import Band, ErrorCurve, errors_of, scores_of
from riskcurve.analysis.extrapolation.interval import SpectralForecast, spectral_forecast
from riskcurve.analysis.extrapolation.irregularity import cv_error
from riskcurve.analysis.models.held_out import HeldOutCurve, Plan
from riskcurve.analysis.models.study import Study
from riskcurve.learners.base import Learner, Response
from riskcurve.learners.filters import Ridge
from riskcurve.learners.kernel_ridge import KernelRidge
from riskcurve.learners.logistic.path import Logistic
from riskcurve.learners.mean import Mean
from riskcurve.learners.trees import BoostedTrees
from riskcurve.runner.jobs import progress_reporter
from riskcurve.selection.metrics import Metric, SquaredErrorMetric

NAMES: dict[type[Learner], str] = {
    Mean: "mean", Ridge: "ridge", Logistic: "logistic", KernelRidge: "kernel_ridge",
    BoostedTrees: "boosted_trees",
}  # fmt: skip

# With fewer rows than this, only the linear model is tried.
_FEWEST_ROWS_FOR_CURVES = 30
# Beyond this many training rows, kernel ridge is approximated through landmark rows.
_EXACT_KERNEL_ROWS, _LANDMARKS = 900, 600
# Larger kernel fits are slow. They are made only while its error is below `_AHEAD` times the linear
# model's, and below `_NEAR` times the best model's.
_CHEAP_KERNEL_ROWS, _AHEAD, _NEAR = 400, 0.98, 1.25
# A table with more features than this may be wide, and the trees then see only some of its columns.
_WIDE, _TREE_COLUMNS = 400, 200
# Trees are fitted once for each target, so they are not tried on more than this.
_MOST_TREE_TARGETS = 10

# These two were chosen on the development tasks of benchmarks/model_tasks.py. The draw of training
# rows adds noise at each size, of this share of the score's standard error.
_TRAINING_NOISE = 0.3
# Kernel ridge's likeness to ridge is the smaller of their errors over the larger, to this power.
_LIKENESS = 3

# The draws of noise from which the winner's luck is estimated.
_DRAWS = 400
# A lead over the mean is clear from this many standard errors, or from this gap in log error.
_CLEAR_LEAD, _LARGE_LEAD = 1.5, 0.7
# A peak may lie ahead if the log error has risen by this much, or if a linear model's training
# error is below its held-out error by this share.
_LEAST_RISE, _INTERPOLATING_GAP = 0.3, 0.9
# The interval then widens by this factor each way.
_PEAK_DOUBT = 10.0
# Too few rows do no better than the mean. The forecast takes that to be so at this share of the
# least measured size, and the interval's worse end at the second share.
_MEAN_AT, _MEAN_AT_WORST = 1 / 16, 1 / 2


@dataclass(frozen=True, eq=False)
class Comparison:
    """The study's learner or, by default, the linear model, kernel ridge and boosted trees.

    Models go by the names in `NAMES`, or by their labels. The mean is always measured too.
    `metrics` are all those that will be asked for.
    """

    study: Study
    metrics: tuple[Metric, ...]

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
        elif n >= _FEWEST_ROWS_FOR_CURVES:
            models.append(
                KernelRidge(
                    n_landmarks=_LANDMARKS if self.plan.sizes[-1] > _EXACT_KERNEL_ROWS else None
                )
            )
            if study.data.has_classes or study.data.y.shape[1] <= _MOST_TREE_TARGETS:
                models.append(BoostedTrees(_TREE_COLUMNS if d > max(_WIDE, n / 2) else None))
        return {NAMES.get(type(model), model.label): model for model in [Mean(), *models]}

    @cached_property
    def curves(self) -> dict[str, HeldOutCurve]:
        """Each model's measured curve. That of a model which was given up ends early."""
        curves = {name: self._unmeasured(learner) for name, learner in self.learners.items()}
        report, done = progress_reporter(), itertools.count(1)
        total = len(self.plan.shares) * len(self.plan.folds) * len(curves)
        for level in range(len(self.plan.shares)):
            given_up = self._gives_up_kernel(curves, level)
            for name, curve in curves.items():
                if not (given_up and name == "kernel_ridge"):
                    curve.measure_next_size(lambda: report(next(done), total))
        report(total, total)
        return curves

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
        return (
            least if least == "mean" or self._lead(least, self.linear, metric) > 1 else self.linear
        )

    def score(self, name: str, metric: Metric) -> float:
        """A model's held-out score at its largest size."""
        return float(self.curves[name].scores(metric)[-1])

    def stderrs(self, name: str, metric: Metric) -> Floats:
        """The standard error of a model's held-out score, at each size."""
        return np.linalg.norm(_scatter(self._jackknife(name, metric)), axis=0)

    def chosen_score(self, name: str, metric: Metric) -> float:
        """The same score, less the luck that it takes to come first among several."""
        score = self.score(name, metric)
        if name == "mean" or len(self.rivals) == 1 or np.isnan(score):
            return score
        return float(scores_of(metric, errors_of(metric, np.array(score)) * self.optimism(metric)))

    def forecast(self, metric: Metric, n: Floats) -> tuple[Band, list[str]]:
        """The least of the rivals' errors at these sizes, and the model to use at each."""
        bands = np.array([self.band(name, metric, n) for name in self.rivals])
        if len(self.rivals) == 1:
            return Band(*bands[0]), self.rivals * len(n)
        tests, lows, _ = bands.swapaxes(0, 1)
        winners, of_mean = tests.argmin(axis=0), self.band("mean", metric, n)
        test, low, high = bands[winners, :, np.arange(len(n))].T * self.optimism(metric)
        # Nothing need do worse than the mean, and if that is best so far, others may yet do better.
        test = np.minimum(test, of_mean.test)
        low = np.minimum(np.where(test == of_mean.test, lows.min(axis=0), low), test)
        high = np.clip(high, test, np.maximum(of_mean.high, test))
        is_ahead = tests.min(axis=0) < WORTHWHILE * tests[self.rivals.index(self.best)]
        leaders = np.where(is_ahead, np.array(self.rivals)[winners], self.best)
        return Band(test, low, high), leaders.tolist()

    def band(self, name: str, metric: Metric, n: Floats) -> Band:
        """One model's errors at these sizes."""
        if self.uses_spectrum(name, metric):
            return self._by_spectrum(metric, n)
        if name == "mean":
            return self._of_the_mean(metric, n)
        band = self._by_measured_curve(name, metric, n)
        if name == "kernel_ridge" and self.uses_spectrum(self.linear, metric):
            band = Band(*(np.array(band) * self._borrowed_from_ridge(metric, n)))
        # A lead over the mean is promised only as far as today's is clear, and it takes twice that
        # to rule out having none.
        of_mean, clarity = self._of_the_mean(metric, n).test, self._clarity(name, metric)
        trust = np.clip(clarity, 0, 1)
        test = np.maximum(band.test, band.test**trust * of_mean ** (1 - trust))
        return Band(
            test, band.low, np.maximum(band.high, test if clarity > 2 else np.fmax(test, of_mean))
        )

    def may_peak(self, name: str, metric: Metric) -> bool:
        """Whether a model's error has clearly risen, or it is linear and all but interpolates."""
        if self.learners[name].is_tuned:
            return False
        curve = self.error_curve(name, metric)
        rise = np.log(curve.errors[-1] / curve.errors.min())
        interpolates = self.curves[name].has_threshold and curve.gap > _INTERPOLATING_GAP
        return bool(interpolates or rise > max(3 * curve.shared_width, _LEAST_RISE))

    def uses_spectrum(self, name: str, metric: Metric) -> bool:
        """Whether a model's forecast comes from the spectrum of X, as that of tuned ridge can."""
        is_squared = isinstance(metric, SquaredErrorMetric)
        return (
            is_squared
            and self.learners[name] == Ridge("auto")
            and self.study.validation.kind != "time"
        )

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
        errors, deviations = np.nan_to_num(errors, nan=errors[-1]), self._deviations(name, metric)
        stderrs = np.linalg.norm(deviations, axis=0)
        if metric.name == "error_rate":  # a few mistakes, or none, have no scatter to show
            stderrs = np.hypot(stderrs, 0.5 / np.sqrt(len(self.plan.tested) * errors))
        apart = deviations - deviations[:, -1:]
        training_error = errors_of(metric, np.array(curve.training_score(metric)))
        # The losses of numbers are skewed, so rows that look too good also look too sure.
        level = 0.95 if self.plan.data.has_classes else 0.975
        return ErrorCurve(
            metric,
            curve.sizes,
            errors,
            noise=apart.T @ apart + np.diag(np.square(_TRAINING_NOISE * stderrs)),
            gap=float(1 - training_error / errors[-1]),
            shared_width=float(special.stdtrit(max(len(deviations) - 1, 1), level) * stderrs[-1]),
        )

    @cached_property
    def _error_curves(self) -> dict[tuple[str, str], ErrorCurve]:
        return {}

    @cached_property
    def _jackknives(self) -> dict[tuple[str, str], Floats]:
        return {}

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
        least = {
            "error_rate": 0.5 / n_tested,
            "auc": 4 / n_tested**2,
            "average_precision": 4 / n_tested**2,
        }
        errors = errors_of(metric, scores)
        return np.maximum(
            errors, least.get(metric.name, max(1e-30 * np.nan_to_num(errors).max(), 1e-300))
        )

    def optimism(self, metric: Metric) -> float:
        """By what factor the least of the rivals' errors is too low.

        Noise like that of the measured scores is drawn, and the winner's mean share of it is noted.
        """
        logs = np.log([self.error_curve(name, metric).errors[-1] for name in self.rivals])
        deviations = np.array([self._deviations(name, metric)[:, -1] for name in self.rivals]).T
        noise = stream(self.study.seed).standard_normal((_DRAWS // 2, len(deviations))) @ deviations
        noise = np.vstack([noise, -noise])
        luck = noise[np.arange(_DRAWS), (logs + noise).argmin(axis=1)].mean()
        return float(np.exp(max(-luck, 0)))

    def _lead(self, name: str, rival: str, metric: Metric) -> float:
        """By how many standard errors of their difference a model's error is below a rival's."""
        ours, theirs = (self.error_curve(each, metric).errors[-1] for each in (name, rival))
        differences = self._deviations(name, metric) - self._deviations(rival, metric)
        return float(np.log(theirs / ours) / max(np.linalg.norm(differences[:, -1]), 1e-12))

    def _clarity(self, name: str, metric: Metric) -> float:
        """A model's lead over the mean, in units of the least that is clear."""
        ours, of_mean = (self.error_curve(each, metric).errors[-1] for each in (name, "mean"))
        leads = self._lead(name, "mean", metric) / _CLEAR_LEAD, np.log(of_mean / ours) / _LARGE_LEAD
        return float(max(leads))

    def _of_the_mean(self, metric: Metric, n: Floats) -> Band:
        """It gains only in how well it knows the mean, which a ranking of rows ignores."""
        curve = self.error_curve("mean", metric)
        gain = np.minimum((1 + 1 / n) / (1 + 1 / curve.sizes[-1]), 1)
        test = curve.errors[-1] * (np.ones_like(n) if metric.higher_is_better else gain)
        return Band(test, test * np.exp(-curve.shared_width), test * np.exp(curve.shared_width))

    def _by_measured_curve(self, name: str, metric: Metric, n: Floats) -> Band:
        """The curve carried past its largest size and, below that, the last band scaled to it."""
        curve = self.error_curve(name, metric)
        last = curve.at(curve.sizes[-1:])
        test, low, high = curve.at(np.maximum(n, curve.sizes[-1]))
        # More rows do no harm, whatever noise shows, unless a peak is near.
        doubt = np.where(self.may_peak(name, metric) & (n > curve.sizes[-1]), _PEAK_DOUBT, 1)
        band = np.array([test, low / doubt, np.minimum(high, last.high) * doubt])

        # The rest are logs of ratios to the error at the largest size, and so 0 from there on.
        never_rising = np.maximum.accumulate(curve.errors[::-1])[::-1]
        measured = np.log(never_rising / curve.errors[-1])
        mean_error = self.error_curve("mean", metric).errors[-1]
        of_mean = max(np.log(mean_error / last.test[0]), measured[0])
        log_n, log_sizes = np.log(n), np.log(curve.sizes)
        of_test, of_high = (
            np.interp(log_n, [log_sizes[0] + np.log(share), *log_sizes], [of_mean, *measured])
            for share in (_MEAN_AT, _MEAN_AT_WORST)
        )
        of_low = np.interp(log_n, log_sizes, measured)
        return Band(*(band * np.exp([of_test, of_low, of_high])))

    def _borrowed_from_ridge(self, metric: Metric, n: Floats) -> Floats:
        """A factor that corrects kernel ridge's forecast, as far as that model is like ridge.

        The two curves then share their luck. How far ridge's own curve misleads is known, since its
        spectrum gives a better forecast.
        """
        ridge, kernel = (self.error_curve(name, metric) for name in (self.linear, "kernel_ridge"))
        sizes = np.maximum(np.append(n, 0), kernel.sizes[-1])
        ratios = self._by_spectrum(metric, sizes).test / ridge.at(sizes).test
        errors = ridge.errors[-1], kernel.errors[-1]
        if not ratios.all():  # ridge is exact
            return np.ones_like(n)
        return (ratios[:-1] / ratios[-1]) ** ((min(errors) / max(errors)) ** _LIKENESS)

    def _by_spectrum(self, metric: Metric, n: Floats) -> Band:
        fit = self.study.ridge
        factor = errors_of(metric, metric.score(fit.path.data.y, fit.predictions)) / cv_error(fit)
        return Band(*(np.array(self.spectral_forecast.at(n)) * (factor or 1.0)))

    @cached_property
    def spectral_forecast(self) -> SpectralForecast:
        """The forecast of tuned ridge from the spectrum of X."""
        return spectral_forecast(self.study.ridge, self.study.unlabeled)

    def _unmeasured(self, learner: Learner) -> HeldOutCurve:
        plan = self.plan
        responses = tuple(dict.fromkeys(metric.response for metric in self.metrics))
        if learner is self.study.learner and self.study.as_given is not None:
            data = self.study.data.with_features(self.study.as_given)
            plan = replace(plan, data=self.study.validation.arranged(data))
        if type(learner) in NAMES:  # one kind of prediction serves every metric
            only: Response = (
                "probabilities"
                if plan.data.has_classes and type(learner) is not Ridge
                else "values"
            )
            responses = (only,)
        return HeldOutCurve(plan, learner, responses)

    def _gives_up_kernel(self, curves: dict[str, HeldOutCurve], level: int) -> bool:
        kernel = curves.get("kernel_ridge")
        if kernel is None or self.study.learner is not None or not level:
            return False
        if len(kernel.sizes) < level:
            return True
        if kernel.sizes[-1] < _CHEAP_KERNEL_ROWS or self.plan.sizes[-1] <= _EXACT_KERNEL_ROWS:
            return False
        metric = self.study.metric
        errors = {
            name: errors_of(metric, curve.scores(metric)[-1]) for name, curve in curves.items()
        }
        return bool(
            errors["kernel_ridge"] > min(_AHEAD * errors[self.linear], _NEAR * min(errors.values()))
        )


def _scatter(jackknife: Floats) -> Floats:
    """Deviations whose squares sum to the variance, from scores that may be undefined."""
    scores = np.ma.masked_invalid(jackknife)
    return (scores - scores.mean(axis=0)).filled(0) * np.sqrt(1 - 1 / len(scores))
