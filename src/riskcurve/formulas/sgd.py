"""One pass of SGD over fresh Gaussian rows: an exact recursion for the error's second moments.

In the eigenbasis of the covariance, let M_j be the mean squared error of coefficient j and e_j its
eigenvalue. By Isserlis' theorem for Gaussian fourth moments, a step of size eta on B rows gives

    M_j <- ((1 - eta e_j)^2 + (eta e_j)^2 / B) M_j + eta^2 e_j / B * (sum_l e_l M_l + noise^2)

The excess error of the last iterate is ``sum_j e_j M_j``. That of an average of iterates also needs
the products of the errors at two steps, which shrink by ``1 - eta e_j`` for each step between them.
"""

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.formulas.kappa import ridge_gap
from riskcurve.formulas.risks import Points, Risks, risks
from riskcurve.formulas.sketched_spectrum import sketched_spectrum
from riskcurve.formulas.spectrum import Spectrum, latent_spectrum, spectrum_of
from riskcurve.formulas.steps import default_step_sizes, require_stable, step_sizes
from riskcurve.learners.sgd import SGD
from riskcurve.problems.models import Latent

# Limits on the time taken: the steps of the longest run, and all steps times all eigenvalues.
_MAX_STEPS = 1_000_000
_MAX_UPDATES = 2e9


def one_pass(problem: Latent, learner: SGD, points: Points) -> Risks:
    """The risk of the last or the averaged iterate. The training error is not known."""
    spectrum = spectrum_of(problem, points.d, panel=None)
    step = step_sizes(problem, learner, points)
    return _risks(problem, learner, spectrum, _lengths(learner, points), step)


def one_pass_on_sketch(problem: Latent, learner: SGD, points: Points) -> Risks:
    """The same on a Gaussian sketch, the setting of Lin, Wu, Kakade, Bartlett and Lee (2024).

    Given the sketch, the features are Gaussian and the recursion is exact. It is run once, on the
    deterministic equivalent of their spectrum, so the error is of order 1 / d whatever n is.
    """
    lengths = _lengths(learner, points)
    step = default_step_sizes(problem, learner, points)
    if learner.step_size is not None:
        require_stable(learner.step_size, 2 * step, points.n, points.d)
        step = np.full_like(step, learner.step_size)
    latent = latent_spectrum(problem)
    time = step * lengths
    spectrum, unit = sketched_spectrum(problem, latent, points.d, time)
    result = _risks(problem, learner, spectrum, lengths, step * unit)
    # The recursion's mean predictor is that of one sketch, and not the mean over sketches.
    result["exact"], result["sampling_bias"] = False, np.nan
    # Training for a time t is much like a penalty of 1 / t.
    result["gap"] = ridge_gap(latent, points.d, 1 / np.maximum(time, step))
    return result


def _lengths(learner: SGD, points: Points) -> Ints:
    """The number of steps at each point: as given, or else one whole pass."""
    return np.where(np.isnan(points.value), points.n // learner.batch_size, points.value).astype(
        np.intp
    )


def _risks(problem: Latent, learner: SGD, spectrum: Spectrum, steps: Ints, step: Floats) -> Risks:
    """The risks after each run, given its number of `steps` and the size of its first."""
    if steps.max() > _MAX_STEPS or steps.sum() * len(spectrum.eigenvalues) > _MAX_UPDATES:
        raise ValueError(
            f"The recursion for SGD takes runs of up to {_MAX_STEPS:,} steps, and "
            f"{_MAX_UPDATES:.0e} steps times eigenvalues in all. Ask for fewer or smaller sizes."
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
    n_runs = len(steps)
    shape = (n_runs, len(spectrum.eigenvalues))
    power, counts = (np.broadcast_to(x, shape) for x in (spectrum.power, spectrum.counts))
    # The error that no fit removes: the omitted signal, and unit noise.
    floor = np.stack([np.broadcast_to(spectrum.omitted, n_runs), np.ones(n_runs)])
    # An atom past a run's d has no weight, and must not diverge.
    rates = np.where(counts != 0, step[:, None] * spectrum.eigenvalues, 0)

    # Runs of one length share a schedule of step sizes. The schedules lie end to end.
    lengths, which = np.unique(steps, return_inverse=True)
    schedules = np.concatenate([learner.step_factors(int(length)) for length in lengths])
    schedule_start = (np.cumsum(lengths) - lengths)[which]
    n_averaged = np.array([learner.tail(int(length)) if length else 0 for length in lengths])[which]

    # Over the iterates averaged so far, `cross` sums the products of their errors with the latest
    # error, and `summed` sums the products of all pairs.
    moment, cross, summed = np.zeros((3, 3, *shape))
    moment[0] = 1
    mean, summed_mean = np.ones(shape), np.zeros(shape)
    # At step t, the runs that have not yet ended are the first `live`.
    for t, live in enumerate(np.searchsorted(-steps, -np.arange(steps[0]))):
        rate = rates[:live] * schedules[schedule_start[:live] + t, None]
        contraction = 1 - rate
        gradient_noise = rate**2 / learner.batch_size
        current = moment[:, :live]  # a view, updated in place
        error = np.vecdot(current[1:], counts[:live]) + floor[:, :live]
        error[0] += np.vecdot(current[0], power[:live])
        current *= contraction**2 + gradient_noise
        current[1:] += gradient_noise * error[..., None]
        mean[:live] *= contraction
        averaging = np.flatnonzero(steps[:live] - t <= n_averaged[:live])
        if averaging.size:
            carried = contraction[averaging] * cross[:, averaging]
            summed[:, averaging] += 2 * carried + current[:, averaging]
            cross[:, averaging] = carried + current[:, averaging]
            summed_mean[averaging] += mean[averaging]
    count = np.maximum(n_averaged, 1)[:, None]
    started = steps[:, None] > 0
    return np.where(started, summed / count**2, moment), np.where(started, summed_mean / count, 1)
