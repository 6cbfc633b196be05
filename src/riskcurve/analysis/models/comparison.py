"""`Comparison`: the forecast of each model, and of the best at each size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcurve._types import Floats
from riskcurve.analysis.evidence.comparisons import WORTHWHILE
from riskcurve.analysis.extrapolation.errors import Band, errors_of
from riskcurve.analysis.extrapolation.interval import SpectralForecast, spectral_forecast
from riskcurve.analysis.extrapolation.irregularity import cv_error
from riskcurve.analysis.models.scoring import ScoredModels
from riskcurve.learners.filters import Ridge
from riskcurve.selection.metrics import Metric, SquaredErrorMetric

# A lead over the mean is clear from this many standard errors...
_CLEAR_LEAD = 1.5
# ...or from this gap in log error.
_LARGE_LEAD = 0.7
# The interval leaves out the mean's error only if the lead is this many times a clear one.
_CERTAIN_CLARITY = 2

# A peak may lie ahead if the log error has risen by this much, and by this many half-widths.
_LEAST_RISE = 0.3
_RISE_IN_WIDTHS = 3
# It may too if a linear model's training error is below its held-out error by this share.
_INTERPOLATING_GAP = 0.9
# The interval then widens by this factor each way.
_PEAK_WIDENING = 10.0

# Too few rows do no better than the mean. The forecast takes that to be so at this share of the
# least measured size, and the interval's worse end at the next.
_MEAN_AT = 1 / 16
_MEAN_AT_WORST = 1 / 2

# Kernel ridge's likeness to ridge is the smaller of their errors over the larger, to this power.
# It was chosen on the development tasks of benchmarks/model_tasks.py.
_LIKENESS = 3


@dataclass(frozen=True, eq=False)
class Comparison(ScoredModels):
    """The scored models of a study, with their errors at sizes that were not measured."""

    def forecast(self, metric: Metric, n: Floats) -> tuple[Band, list[str]]:
        """The least of the rivals' errors at these sizes, and the model to use at each."""
        bands = np.array([self.band(name, metric, n) for name in self.rivals])
        if len(self.rivals) == 1:
            return Band(*bands[0]), self.rivals * len(n)
        tests, lows, _ = bands.swapaxes(0, 1)
        winners = tests.argmin(axis=0)
        test, low, high = bands[winners, :, np.arange(len(n))].T * self.optimism(metric)

        # The mean is always on offer, so it caps the error. Where it is the best, another model
        # may yet do better, so the interval reaches down to the lowest of theirs.
        of_mean = self.band("mean", metric, n)
        test = np.minimum(test, of_mean.test)
        low = np.minimum(np.where(test == of_mean.test, lows.min(axis=0), low), test)
        high = np.clip(high, test, np.maximum(of_mean.high, test))

        # Today's best model stays the one to use until another is ahead by a worthwhile margin.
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
            band = band.scaled(self._correction_from_ridge(metric, n))
        # While today's lead over the mean is unclear, the forecast is shrunk towards the mean.
        of_mean, clarity = self._of_the_mean(metric, n).test, self._clarity(name, metric)
        trust = np.clip(clarity, 0, 1)
        test = np.maximum(band.test, band.test**trust * of_mean ** (1 - trust))
        least_high = test if clarity > _CERTAIN_CLARITY else np.fmax(test, of_mean)
        return Band(test, band.low, np.maximum(band.high, least_high))

    def may_peak(self, name: str, metric: Metric) -> bool:
        """Whether a model's error has clearly risen, or it is linear and all but interpolates."""
        if self.learners[name].is_tuned:
            return False
        curve = self.error_curve(name, metric)
        rise = np.log(curve.errors[-1] / curve.errors.min())
        interpolates = self.curves[name].has_threshold and curve.gap > _INTERPOLATING_GAP
        return bool(interpolates or rise > max(_RISE_IN_WIDTHS * curve.shared_width, _LEAST_RISE))

    def uses_spectrum(self, name: str, metric: Metric) -> bool:
        """Whether a model's forecast comes from the spectrum of X, as that of tuned ridge can."""
        is_squared = isinstance(metric, SquaredErrorMetric)
        return (
            is_squared
            and self.learners[name] == Ridge("auto")
            and self.study.validation.kind != "time"
        )

    def _clarity(self, name: str, metric: Metric) -> float:
        """A model's lead over the mean, in units of the least that is clear."""
        ours, of_mean = (self.error_curve(each, metric).errors[-1] for each in (name, "mean"))
        by_stderrs = self.lead(name, "mean", metric) / _CLEAR_LEAD
        by_size = np.log(of_mean / ours) / _LARGE_LEAD
        return float(max(by_stderrs, by_size))

    def _of_the_mean(self, metric: Metric, n: Floats) -> Band:
        """The errors of predicting the mean, which fall as 1 + 1/n as the mean gets better known.

        A score such as the AUC does not depend on the constant that is predicted, and stays flat.
        """
        curve = self.error_curve("mean", metric)
        gain = np.minimum((1 + 1 / n) / (1 + 1 / curve.sizes[-1]), 1)
        test = curve.errors[-1] * (np.ones_like(n) if metric.higher_is_better else gain)
        return Band(test, test * np.exp(-curve.shared_width), test * np.exp(curve.shared_width))

    def _by_measured_curve(self, name: str, metric: Metric, n: Floats) -> Band:
        """The curve carried past its largest size and, below that, the last band scaled to it."""
        curve = self.error_curve(name, metric)
        last = curve.at(curve.sizes[-1:])
        test, low, high = curve.at(np.maximum(n, curve.sizes[-1]))
        # Unless a peak is near, more rows do no harm, so the interval never rises past its start.
        widening = np.where(self.may_peak(name, metric) & (n > curve.sizes[-1]), _PEAK_WIDENING, 1)
        band = np.array([test, low / widening, np.minimum(high, last.high) * widening])

        # Smaller sizes follow the measured curve, and reach the mean's error below it. These are
        # logs of ratios to the error at the largest size, so they are 0 from that size on.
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

    def _correction_from_ridge(self, metric: Metric, n: Floats) -> Floats:
        """A factor that corrects kernel ridge's forecast, as far as that model is like ridge.

        The two measured curves then have much the same noise. Ridge also has a better forecast,
        from its spectrum, and the ratio of its two forecasts shows how far that noise misleads.
        """
        ridge, kernel = (self.error_curve(name, metric) for name in (self.linear, "kernel_ridge"))
        # The last entry is at the largest measured size, where the factor is to be 1.
        sizes = np.maximum(np.append(n, 0), kernel.sizes[-1])
        ratios = self._by_spectrum(metric, sizes).test / ridge.at(sizes).test
        errors = ridge.errors[-1], kernel.errors[-1]
        if not ratios.all():  # ridge is exact
            return np.ones_like(n)
        likeness = (min(errors) / max(errors)) ** _LIKENESS
        return (ratios[:-1] / ratios[-1]) ** likeness

    def _by_spectrum(self, metric: Metric, n: Floats) -> Band:
        """Tuned ridge's forecast, converted from mean squared error to the metric's error."""
        fit = self.study.ridge
        factor = errors_of(metric, metric.score(fit.path.data.y, fit.predictions)) / cv_error(fit)
        return self.spectral_forecast.at(n).scaled(factor or 1.0)

    @cached_property
    def spectral_forecast(self) -> SpectralForecast:
        """The forecast of tuned ridge from the spectrum of X."""
        return spectral_forecast(self.study.ridge, self.study.unlabeled)
