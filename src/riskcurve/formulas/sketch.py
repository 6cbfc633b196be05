"""Ridge on a Gaussian sketch ``x = S w``, with ``S_ij ~ N(0, 1/d)``, averaged over S.

The penalty is ``alpha |b|^2`` on the summed squared error, so the scale of S fixes its meaning.
"""

import numpy as np

from riskcurve.formulas.kappa import solve_kappa, spectral_sum
from riskcurve.formulas.risks import Points, Risks, ratio, risks
from riskcurve.formulas.spectral import min_norm
from riskcurve.formulas.spectrum import Spectrum, spectrum_of
from riskcurve.learners.base import Learner
from riskcurve.problems.models import Latent


def ridge(problem: Latent, learner: Learner, at: Points) -> Risks:
    """A deterministic equivalent, replaced by the exact ridgeless risks where those are known.

    They are known for Gaussian rows, if w is isotropic or its rank is at most min(n, d).
    """
    spectrum = spectrum_of(problem, np.array([float(problem.size)]))
    result = _equivalent(spectrum, problem.noise**2, at)
    if problem.rows != "gaussian":
        return result
    # A sketch with at least `rank` features loses nothing, so the fit is least squares on w.
    lossless = (at.value == 0) & (spectrum.rank <= np.minimum(at.n, at.d))
    result[lossless] = min_norm(problem, spectrum, at.n[lossless])
    lossy = (at.value == 0) & ~lossless
    if problem.is_isotropic:
        signal = float(spectrum.power.sum())
        result[lossy] = _isotropic(signal, problem.noise**2, problem.size, at[lossy])
    else:
        # The mean risk is infinite within 1 of the interpolation threshold, for any spectrum.
        peak = lossy & (np.abs(at.n - at.d) <= 1)
        result["bias"][peak & (spectrum.power.sum() > 0)] = np.inf
        peak |= lossy & (spectrum.rank == at.n + 1) & (at.d > at.n)
        result["variance"][peak & (problem.noise > 0)] = np.inf
    return result


def _equivalent(spectrum: Spectrum, noise: float, at: Points) -> Risks:
    """The deterministic equivalent for any spectrum of w, with an error of order 1 / n.

    It assumes that w is the root of its covariance times independent light-tailed entries. The
    ridgeless case is from Bach (2023), and the penalised one from Atanasov, Zavatone-Veth and
    Pehlevan (2024).
    """
    n, d, size = at.n, at.d, np.minimum(at.n, at.d)
    kappa, slack = solve_kappa(spectrum, size, at.value / n, np.maximum(n, d))
    row_slack, feature_slack = slack + (n - size), slack + (d - size)
    inverse = 1 / (spectrum.eigenvalues + kappa[:, None])
    retained, shrinkage = spectrum.eigenvalues * inverse, kappa[:, None] * inverse
    slack_slope = spectral_sum(spectrum.counts, retained * shrinkage)
    share = ratio(slack_slope, feature_slack + slack_slope)
    # The gap is n - df2 for the sketched features. It is 0 at the interpolation peak.
    gap = row_slack + feature_slack * share
    population_bias = spectral_sum(spectrum.power, shrinkage**2)
    residual = share * spectral_sum(spectrum.power, shrinkage) + (1 - share) * population_bias
    # This equals n - gap, but that subtraction would lose all precision at a large penalty.
    df2 = spectral_sum(spectrum.counts, retained**2) + slack_slope * share
    return risks(
        len(n),
        bias=ratio(n * residual, gap),
        variance=ratio(noise * df2, gap),
        train=ratio(row_slack**2 / n * (noise + residual), gap),
        sampling_bias=population_bias,
    )


def _isotropic(signal: float, noise: float, m: float, at: Points) -> Risks:
    """The exact minimum-norm risks, for isotropic Gaussian w and m > min(n, d)."""
    n, d, size = at.n, at.d, np.minimum(at.n, at.d)
    wishart_df, null_fraction = np.maximum(np.abs(n - d) - 1, 0), 1 - size / m
    overparametrised = ratio(noise * n * (d + m - 2 * n - 1), (m - n - 1) * wishart_df)
    return risks(
        len(n),
        exact=True,
        bias=signal * null_fraction + ratio(signal * null_fraction * size, wishart_df),
        variance=np.where(d > n, overparametrised, ratio(noise * d, wishart_df)),
        train=(noise + signal * null_fraction) * (1 - size / n),
        sampling_bias=signal * null_fraction**2,
    )
