"""Filters on isotropic features: integrals over the density of the eigenvalues of X'X."""

from dataclasses import replace

import numpy as np

from riskcurve._types import Floats
from riskcurve.formulas import spectral
from riskcurve.formulas.conditions import require_stable
from riskcurve.formulas.densities import LAGUERRE_LIMIT, laguerre, marchenko_pastur
from riskcurve.formulas.risks import Points, Risks, ratio, risks
from riskcurve.formulas.spectrum import spectrum_of
from riskcurve.learners.filters import GradientDescent, largest_descent_step
from riskcurve.learners.linear import Filter
from riskcurve.problems.models import Latent
from riskcurve.problems.steps import step_rule


def ridge(problem: Latent, learner: Filter, at: Points) -> Risks:
    """Exact for Gaussian rows while min(n, d) <= 300, and at every size without a penalty."""
    result = risks(len(at.n))
    integrated = (at.value > 0) & _is_exact(problem, at)
    for where, formula in ((integrated, filtered), (~integrated, spectral.ridge)):
        if where.any():
            result[where] = formula(problem, learner, at[where])
    return result


def best_penalty(problem: Latent, at: Points) -> Floats:
    """d times the noise over the signal, at every n (Nakkiran, Venkat, Kakade and Ma 2020)."""
    spectrum = spectrum_of(problem, at.d)
    noise = problem.noise**2 + spectrum.omitted
    return ratio(at.d * spectrum.eigenvalues * noise, spectrum.power[:, 0])


def filtered(problem: Latent, learner: Filter, at: Points) -> Risks:
    """Exact for Gaussian rows while min(n, d) <= 300; else by the Marchenko-Pastur law."""
    spectrum, exact = spectrum_of(problem, at.d), _is_exact(problem, at)
    level, integrals = spectrum.eigenvalues[0], np.empty((4, len(at.n)))
    for where in at.groups(at.n, at.d):
        n, d = int(at.n[where[0]]), int(at.d[where[0]])
        x, weights = (laguerre if exact[where[0]] else marchenko_pastur)(n, d)
        fitter = _with_step(problem, learner, level, n, d)
        fitted, missed = fitter.gains_at(at.value[where, None], level * x, n)
        lost = missed**2
        sums = [missed @ weights, lost @ weights, lost @ (x * weights), fitted**2 @ (weights / x)]
        integrals[:, where] = sums
    missed, lost, lost_signal, gain = integrals
    noise, signal, omitted = problem.noise**2, spectrum.power[:, 0], spectrum.omitted
    unseen, unused = np.maximum(at.d - at.n, 0), np.maximum(at.n - at.d, 0)
    return risks(
        len(at.n),
        exact=exact,
        bias=omitted * (1 + gain) + signal * (unseen + lost) / at.d,
        variance=noise * gain,
        gap=at.n / (1 + gain),
        train=(signal * lost_signal / at.d + (noise + omitted) * (lost + unused)) / at.n,
        sampling_bias=spectrum.sampling_bias(((unseen + missed) / at.d)[:, None]),
    )


def _is_exact(problem: Latent, at: Points) -> np.ndarray:
    return (np.minimum(at.n, at.d) <= LAGUERRE_LIMIT) & (problem.rows == "gaussian")


def _with_step(problem: Latent, learner: Filter, level: float, n: int, d: int) -> Filter:
    if not isinstance(learner, GradientDescent):
        return learner
    if learner.step_size is None:
        step = step_rule(problem, learner, d)
        assert step is not None
        return replace(learner, step_size=step(n, d))
    require_stable(learner.step_size, largest_descent_step(n, level, level * d), n, d)
    return learner
