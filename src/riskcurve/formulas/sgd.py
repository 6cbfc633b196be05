"""One pass of SGD over fresh Gaussian rows: an exact recursion for the error's second moments."""

from dataclasses import replace

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.formulas.conditions import require_stable
from riskcurve.formulas.kappa import ridge_gap
from riskcurve.formulas.risks import Points, Risks, risks
from riskcurve.formulas.sketched_spectrum import sketched_spectrum
from riskcurve.formulas.spectrum import Spectrum, latent_spectrum, spectrum_of
from riskcurve.learners.sgd import SGD
from riskcurve.problems.models import Latent
from riskcurve.problems.steps import step_rule

_MOST_STEPS = 1_000_000
_MOST_UPDATES = 2e9


def one_pass(problem: Latent, learner: SGD, at: Points) -> Risks:
    """The risk of the last or the averaged iterate. The training error is not known."""
    spectrum = spectrum_of(problem, at.d, panel=None)
    step = at.each(step_rule(problem, learner, at.d.max()))
    return _risks(problem, learner, spectrum, _lengths(learner, at), step)


def one_pass_on_sketch(problem: Latent, learner: SGD, at: Points) -> Risks:
    """The same on a Gaussian sketch, the setting of Lin, Wu, Kakade, Bartlett and Lee (2024).

    Given the sketch, the features are Gaussian and the recursion is exact. It is run once, on the
    deterministic equivalent of their spectrum, so the error is of order 1 / d whatever n is.
    """
    lengths = _lengths(learner, at)
    step = at.each(step_rule(problem, replace(learner, step_size=None), at.d.max()))
    if learner.step_size is not None:
        require_stable(learner.step_size, 2 * step, at.n, at.d)
        step = np.full_like(step, learner.step_size)
    latent, time = latent_spectrum(problem), step * lengths
    spectrum, unit = sketched_spectrum(problem, latent, at.d, time)
    result = _risks(problem, learner, spectrum, lengths, step * unit)
    # The recursion's mean predictor is that of one sketch, and not the mean over sketches.
    result["exact"], result["sampling_bias"] = False, np.nan
    # Training for a time t is much like a penalty of 1 / t.
    result["gap"] = ridge_gap(latent, at.d, 1 / np.maximum(time, step))
    return result


def _lengths(learner: SGD, at: Points) -> Ints:
    return np.where(np.isnan(at.value), at.n // learner.batch_size, at.value).astype(np.intp)


def _risks(problem: Latent, learner: SGD, spectrum: Spectrum, steps: Ints, step: Floats) -> Risks:
    """The risks after each run, given its number of `steps` and the size of its first."""
    if steps.max() > _MOST_STEPS or steps.sum() * len(spectrum.eigenvalues) > _MOST_UPDATES:
        raise ValueError(
            f"The recursion for SGD takes runs of up to {_MOST_STEPS:,} steps, and "
            f"{_MOST_UPDATES:.0e} steps times eigenvalues in all. Ask for fewer or smaller sizes."
        )
    order = np.argsort(-steps, kind="stable")
    spectrum, steps = spectrum[order], steps[order]
    (kept, from_signal, from_noise), mean = _run(spectrum, learner, steps, step[order])
    result = risks(len(steps))
    result[order] = risks(
        len(steps),
        exact=True,
        bias=spectrum.test_omitted
        + np.vecdot(spectrum.test_power, kept)
        + np.vecdot(spectrum.test_counts, from_signal),
        variance=problem.noise**2 * np.vecdot(spectrum.test_counts, from_noise),
        sampling_bias=spectrum.sampling_bias(mean),
    )
    return result


def _run(spectrum: Spectrum, learner: SGD, steps: Ints, step: Floats) -> tuple[Floats, Floats]:
    """Second moments and the mean of each atom's error, for runs sorted longest first.

    The moments come in three parts: the share of the atom's own signal that is left, and what
    gradient noise has added to one feature, from the signal and from unit noise in y.
    """
    runs, batch = len(steps), learner.batch_size
    shape = (runs, len(spectrum.eigenvalues))
    power, counts = (np.broadcast_to(x, shape) for x in (spectrum.power, spectrum.counts))
    floor = np.stack([np.broadcast_to(spectrum.omitted, runs), np.ones(runs)])
    # An atom past a run's d has no weight, and must not diverge.
    rates = step[:, None] * spectrum.eigenvalues * (counts != 0)
    lengths, which = np.unique(steps, return_inverse=True)
    factors = np.concatenate([learner.step_factors(int(length)) for length in lengths])
    offsets = (np.cumsum(lengths) - lengths)[which]
    tails = np.array([learner.tail(int(length)) if length else 0 for length in lengths])[which]
    moment, cross, summed = np.zeros((3, 3, *shape))
    moment[0], mean, summed_mean = 1, np.ones(shape), np.zeros(shape)
    for t, live in enumerate(np.searchsorted(-steps, -np.arange(steps[0]))):
        rate, now = rates[:live] * factors[offsets[:live] + t, None], moment[:, :live]
        keep, jitter = 1 - rate, rate**2 / batch
        error = np.vecdot(now[1:], counts[:live]) + floor[:, :live]
        error[0] += np.vecdot(now[0], power[:live])
        now *= keep**2 + jitter
        now[1:] += jitter * error[..., None]
        mean[:live] *= keep
        if len(tail := np.flatnonzero(steps[:live] - t <= tails[:live])):
            carried = keep[tail] * cross[:, tail]
            summed[:, tail] += 2 * carried + now[:, tail]
            cross[:, tail] = carried + now[:, tail]
            summed_mean[tail] += mean[tail]
    length = np.maximum(tails, 1)[:, None]
    started = steps[:, None] > 0
    return np.where(started, summed / length**2, moment), np.where(started, summed_mean / length, 1)
