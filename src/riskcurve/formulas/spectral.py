"""Ridge and gradient flow on the first d features, whatever their spectrum.

These are deterministic equivalents (Hastie, Montanari, Rosset and Tibshirani 2022; Bach 2023),
for rows that are the root of their covariance times independent light-tailed entries. Their
error is of order 1 / n, and larger for ridgeless fits near the interpolation threshold.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcurve._types import Floats
from riskcurve.formulas.kappa import continue_kappa, solve_kappa
from riskcurve.formulas.quantiles import excess_quantiles
from riskcurve.formulas.risks import LEVELS, Points, Risks, ratio, risks
from riskcurve.formulas.spectrum import Spectrum, spectrum_of
from riskcurve.learners.base import Learner
from riskcurve.problems.models import Latent

# Nodes and weights for Laplace inversion on the parabolic contour of Trefethen, Weideman and
# Schmelzer (2006). These are the upper 12 of 24; the others are their complex conjugates.
_ANGLES = np.pi * np.arange(1, 24, 2) / 24
_VERTEX = 24 * 0.1309
_CONTOUR = _VERTEX + 24 * (-0.1194 * _ANGLES**2 + 0.25j * _ANGLES)
_WEIGHTS = np.exp(_CONTOUR) * (0.25j - 0.2388 * _ANGLES) / (1j * _CONTOUR)
_FLOW_BLOCK = 200_000


def ridge(problem: Latent, learner: Learner, at: Points) -> Risks:
    """Ridge with the penalty ``alpha |b|^2`` on the summed squared error.

    With no penalty and Gaussian rows, the exact risks of `min_norm` are used where they apply.
    """
    spectrum = spectrum_of(problem, at.d)
    kappa, slack = solve_kappa(spectrum, at.n, at.value / at.n)
    result = _mixture(problem, spectrum, at.n, kappa[:, None], (slack / at.n)[:, None], np.ones(1))
    if problem.rows == "gaussian":
        rank = np.broadcast_to(spectrum.rank, at.n.shape)
        has_exact = (at.value == 0) & (problem.is_isotropic | (rank <= at.n))
        if has_exact.any():
            result[has_exact] = min_norm(problem, spectrum[has_exact], at.n[has_exact])
        # One feature past the threshold, the mean is infinite for every spectrum.
        edge = (at.value == 0) & (rank == at.n + 1)
        result["bias"][edge & (spectrum.omitted > 0)] = np.inf
        result["variance"][edge & (problem.noise > 0)] = np.inf
    return result


def min_norm(problem: Latent, spectrum: Spectrum, n: Floats) -> Risks:
    """The risks of minimum-norm least squares, exact at finite size.

    The rows must be Gaussian, and the features isotropic or of rank at most n. Omitted features
    then act as extra noise (Belkin, Hsu and Xu 2020). Quantiles also need Gaussian noise, fixed
    coefficients and features, and no covariate shift.
    """
    noise, omitted = problem.noise**2, spectrum.omitted
    n, rank, signal, omitted = np.broadcast_arrays(n, spectrum.rank, spectrum.power.sum(1), omitted)
    null_fraction = ratio(np.maximum(rank - n, 0), rank)
    test_df = spectrum.test_counts.sum(1) * (1 - null_fraction)
    # The mean of an inverse Wishart matrix has this denominator. It is 0 within 1 of the peak.
    wishart_df = np.maximum(np.abs(n - rank) - 1, 0)
    shrinkage = np.outer(null_fraction, np.ones_like(spectrum.eigenvalues))
    result = risks(
        len(n),
        exact=True,
        bias=spectrum.test_omitted + signal * null_fraction + ratio(omitted * test_df, wishart_df),
        variance=ratio(noise * test_df, wishart_df),
        train=(noise + omitted) * np.maximum(1 - rank / n, 0),
        sampling_bias=spectrum.sampling_bias(shrinkage),
    )
    is_fixed = not (problem.is_random or problem.features.is_random)
    if is_fixed and problem.noise_law == "gaussian" and problem.test_covariance is None:
        floor = noise + omitted
        for name, level in LEVELS.items():
            result[name] = floor + excess_quantiles(n, rank, signal, floor, level)
    return result


def flow(problem: Latent, learner: Learner, at: Points) -> Risks:
    """Gradient flow from b = 0 on ``|y - Xb|^2 / (2n)``, at the times `at.value`.

    By Laplace inversion, the flow is a weighted sum of ridge fits with complex penalties.
    """
    spectrum = spectrum_of(problem, at.d, panel=1.0)
    time = np.maximum(at.value, 1e-30 / spectrum.eigenvalues[-1])
    result = risks(len(time))
    step = max(1, _FLOW_BLOCK // (24 * len(spectrum.eigenvalues)))
    start = solve_kappa(spectrum, at.n, _VERTEX / time)[0]
    penalty = _CONTOUR / time[:, None]
    kappa = continue_kappa(spectrum, at.n, penalty, start)
    kappa, relative_slack, weights = (
        np.hstack([x, x.conj()]) for x in (kappa, penalty / kappa, _WEIGHTS)
    )
    for block in (slice(first, first + step) for first in range(0, len(time), step)):
        parts = spectrum[block], at.n[block], kappa[block], relative_slack[block]
        result[block] = _mixture(problem, *parts, weights)
    return result


def _mixture(
    problem: Latent,
    spectrum: Spectrum,
    n: Floats,
    kappa: NDArray[Any],
    relative_slack: NDArray[Any],
    weights: NDArray[Any],
) -> Risks:
    """The risks of a weighted sum of ridge fits, with a column of `kappa` for each.

    `relative_slack` is the penalty over kappa, which equals ``1 - df1 / n``. A squared error is
    quadratic in the fit, so each quantity is a matrix over pairs of fits, which is then summed with
    `weights` on both sides. For one fit, the gap is ``n - df2``.
    """

    def pairwise_sums(by: Floats, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        return (left * by[:, None]) @ right.mT

    def combine(terms: NDArray[Any]) -> Floats:
        # The quadrature's error is absolute, so a term near 0 can come out just below it.
        return np.maximum((terms @ weights @ weights).real, 0)

    inverse = 1 / (spectrum.eigenvalues + kappa[..., None])
    retained, shrinkage = spectrum.eigenvalues * inverse, kappa[..., None] * inverse
    n, noise = n[:, None, None], problem.noise**2
    gap = n * relative_slack[..., None] + pairwise_sums(spectrum.counts, retained, shrinkage)
    residual = pairwise_sums(spectrum.power, shrinkage, shrinkage) + spectrum.omitted[:, None, None]
    test_df = pairwise_sums(spectrum.test_counts, retained, retained)
    if spectrum.coupling is not None:
        padded = np.concatenate([shrinkage, np.ones_like(kappa)[..., None]], axis=2)
        population_bias = padded @ spectrum.coupling @ padded.mT
    elif problem.test_covariance is not None:
        test_residual = pairwise_sums(spectrum.test_power, shrinkage, shrinkage)
        population_bias = test_residual + spectrum.test_omitted[:, None, None]
    else:
        population_bias = residual
    slack_products = relative_slack[..., None] * relative_slack[:, None]
    return risks(
        len(n),
        bias=combine(population_bias + ratio(residual * test_df, gap)),
        variance=combine(ratio(noise * test_df, gap)),
        train=combine(ratio(slack_products * n * (noise + residual), gap)),
        sampling_bias=spectrum.sampling_bias((weights @ shrinkage).real),
    )
