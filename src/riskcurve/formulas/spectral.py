"""Ridge on the first d features, whatever their spectrum.

These are deterministic equivalents (Hastie, Montanari, Rosset and Tibshirani 2022; Bach 2023),
for rows that are the root of their covariance times independent light-tailed entries. Their
error is of order 1 / n, and larger for ridgeless fits near the interpolation threshold.
"""

import numpy as np

from riskcurve._types import Floats
from riskcurve.formulas.kappa import solve_kappa
from riskcurve.formulas.mixture import ridge_mixture
from riskcurve.formulas.quantiles import excess_quantiles
from riskcurve.formulas.risks import LEVELS, Points, Risks, ratio, risks
from riskcurve.formulas.spectrum import Spectrum, spectrum_of
from riskcurve.learners.base import Learner
from riskcurve.problems.models import Latent


def ridge(problem: Latent, learner: Learner, points: Points) -> Risks:
    """Ridge with the penalty ``alpha |b|^2`` on the summed squared error.

    With no penalty and Gaussian rows, the exact risks of `min_norm` are used where they apply.
    """
    spectrum = spectrum_of(problem, points.d)
    kappa, slack = solve_kappa(spectrum, points.n, points.value / points.n)
    result = ridge_mixture(problem, spectrum, points.n, kappa[:, None], slack[:, None])
    if problem.rows == "gaussian":
        rank = np.broadcast_to(spectrum.rank, points.n.shape)
        has_exact = (points.value == 0) & (problem.is_isotropic | (rank <= points.n))
        if has_exact.any():
            result[has_exact] = min_norm(problem, spectrum[has_exact], points.n[has_exact])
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
