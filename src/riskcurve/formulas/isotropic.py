"""Ridge, gradient descent and gradient flow on isotropic features.

Each fits the share g(x) of a mode of X'X with the eigenvalue x. Because the features are isotropic,
the modes point in uniformly random directions, and every risk is an integral over the density of x:

    bias = |beta|^2 / d * (max(d - n, 0) + integral of (1 - g)^2)
    variance = noise^2 * integral of g^2 / x

Signal in features that the model omits acts as further noise. For ridge, ``g = x / (x + alpha)``.
"""

from dataclasses import replace

import numpy as np

from riskcurve._types import Bools, Floats
from riskcurve.formulas import spectral
from riskcurve.formulas.densities import LAGUERRE_LIMIT, laguerre, marchenko_pastur
from riskcurve.formulas.risks import Points, Risks, ratio, risks
from riskcurve.formulas.spectrum import spectrum_of
from riskcurve.formulas.steps import require_stable
from riskcurve.learners.filters import GradientDescent, largest_descent_step
from riskcurve.learners.linear import Filter
from riskcurve.problems.models import Latent
from riskcurve.problems.steps import step_rule


def ridge(problem: Latent, learner: Filter, points: Points) -> Risks:
    """Exact for Gaussian rows while min(n, d) <= 300, and at every size without a penalty."""
    result = risks(len(points.n))
    integrated = (points.value > 0) & _is_exact(problem, points)
    for where, formula in ((integrated, filtered), (~integrated, spectral.ridge)):
        if where.any():
            result[where] = formula(problem, learner, points[where])
    return result


def best_penalty(problem: Latent, points: Points) -> Floats:
    """d times the noise over the signal, at every n (Nakkiran, Venkat, Kakade and Ma 2020)."""
    spectrum = spectrum_of(problem, points.d)
    noise = problem.noise**2 + spectrum.omitted
    return ratio(points.d * spectrum.eigenvalues * noise, spectrum.power[:, 0])


def filtered(problem: Latent, learner: Filter, points: Points) -> Risks:
    """Exact for Gaussian rows while min(n, d) <= 300; else by the Marchenko-Pastur law."""
    spectrum = spectrum_of(problem, points.d)
    feature_variance = spectrum.eigenvalues[0]
    exact = _is_exact(problem, points)
    # These are the integrals of 1 - g, (1 - g)^2, x (1 - g)^2 and g^2 / x.
    shrinkage, squared_shrinkage, train_shrinkage, noise_gain = np.empty((4, len(points.n)))
    for group in points.groups(points.n, points.d):
        n, d = int(points.n[group[0]]), int(points.d[group[0]])
        x, weights = laguerre(n, d) if exact[group[0]] else marchenko_pastur(n, d)
        fitter = _with_step(problem, learner, feature_variance, n, d)
        fitted, unfitted = fitter.gains_at(points.value[group, None], feature_variance * x, n)
        squared = unfitted**2
        shrinkage[group] = unfitted @ weights
        squared_shrinkage[group] = squared @ weights
        train_shrinkage[group] = squared @ (x * weights)
        noise_gain[group] = fitted**2 @ (weights / x)

    noise, signal, omitted = problem.noise**2, spectrum.power[:, 0], spectrum.omitted
    null_dimensions = np.maximum(points.d - points.n, 0)
    residual_df = squared_shrinkage + np.maximum(points.n - points.d, 0)
    return risks(
        len(points.n),
        exact=exact,
        bias=omitted * (1 + noise_gain) + signal * (null_dimensions + squared_shrinkage) / points.d,
        variance=noise * noise_gain,
        gap=points.n / (1 + noise_gain),
        train=(signal * train_shrinkage / points.d + (noise + omitted) * residual_df) / points.n,
        sampling_bias=spectrum.sampling_bias(((null_dimensions + shrinkage) / points.d)[:, None]),
    )


def _is_exact(problem: Latent, points: Points) -> Bools:
    return (np.minimum(points.n, points.d) <= LAGUERRE_LIMIT) & (problem.rows == "gaussian")


def _with_step(problem: Latent, learner: Filter, variance: float, n: int, d: int) -> Filter:
    """The learner with its step size filled in and checked, if it takes steps."""
    if not isinstance(learner, GradientDescent):
        return learner
    if learner.step_size is None:
        step = step_rule(problem, learner, d)
        assert step is not None
        return replace(learner, step_size=step(n, d))
    require_stable(learner.step_size, largest_descent_step(n, variance, variance * d), n, d)
    return learner
