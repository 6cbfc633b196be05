"""One pass of SGD over fresh Gaussian rows: an exact recursion for the error's second moments."""

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.formulas.risks import Points, Risks, risks
from riskcurve.formulas.spectrum import Spectrum, spectrum_of
from riskcurve.learners.sgd import SGD
from riskcurve.problems.models import Latent
from riskcurve.problems.steps import step_rule

_MOST_STEPS = 1_000_000
_MOST_UPDATES = 2e9


def one_pass(problem: Latent, learner: SGD, at: Points) -> Risks:
    """The risk of the last or the averaged iterate. The training error is not known."""
    steps = np.where(np.isnan(at.value), at.n // learner.batch_size, at.value).astype(np.intp)
    spectrum = spectrum_of(problem, at.d, panel=None)
    if steps.max() > _MOST_STEPS or steps.sum() * len(spectrum.eigenvalues) > _MOST_UPDATES:
        raise ValueError(
            f"The recursion for SGD takes runs of up to {_MOST_STEPS:,} steps, and "
            f"{_MOST_UPDATES:.0e} steps times eigenvalues in all. Ask for fewer or smaller sizes."
        )
    order = np.argsort(-steps, kind="stable")
    spectrum, steps = spectrum[order], steps[order]
    step = _step_sizes(problem, learner, at[order])
    (kept, from_signal, from_noise), mean = _run(spectrum, learner, steps, step)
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


def _step_sizes(problem: Latent, learner: SGD, at: Points) -> Floats:
    rule = step_rule(problem, learner, at.d.max())
    assert rule is not None
    return np.array([rule(n, d) for n, d in zip(at.n, at.d, strict=True)])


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
    rates = step[:, None] * spectrum.eigenvalues * (counts > 0)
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
