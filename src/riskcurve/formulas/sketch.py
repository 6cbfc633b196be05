"""Ridge on a Gaussian sketch ``x = S w``, with ``S_ij ~ N(0, 1/d)``, averaged over S.

The penalty is ``alpha |b|^2`` on the summed squared error, so the scale of S fixes its meaning.
"""

import numpy as np

from riskcurve.formulas.kappa import solve_kappa
from riskcurve.formulas.mixture import ridge_mixture
from riskcurve.formulas.risks import Points, Risks, ratio, risks
from riskcurve.formulas.spectral import min_norm
from riskcurve.formulas.spectrum import spectrum_of
from riskcurve.learners.base import Learner
from riskcurve.problems.models import Latent


def ridge(problem: Latent, learner: Learner, points: Points) -> Risks:
    """The deterministic equivalent of Bach (2023), or the exact ridgeless risks where known.

    They are known for Gaussian rows, if w is isotropic or its rank is at most min(n, d).
    """
    spectrum = spectrum_of(problem, np.array([float(problem.size)]))
    size = np.minimum(points.n, points.d)
    kappa, slack = solve_kappa(
        spectrum, size, points.value / points.n, np.maximum(points.n, points.d)
    )
    result = ridge_mixture(problem, spectrum, points.n, kappa[:, None], slack[:, None], d=points.d)
    if problem.rows != "gaussian":
        return result
    # A sketch with at least `rank` features loses nothing, so the fit is least squares on w.
    lossless = (points.value == 0) & (spectrum.rank <= size)
    result[lossless] = min_norm(problem, spectrum, points.n[lossless])
    lossy = (points.value == 0) & ~lossless
    if problem.is_isotropic:
        signal = float(spectrum.power.sum())
        result[lossy] = _isotropic(signal, problem.noise**2, problem.size, points[lossy])
    return result


def _isotropic(signal: float, noise: float, m: float, points: Points) -> Risks:
    """The exact minimum-norm risks, for isotropic Gaussian w and m > min(n, d)."""
    n, d, size = points.n, points.d, np.minimum(points.n, points.d)
    # The mean of an inverse Wishart matrix has this denominator. It is 0 within 1 of the peak.
    wishart_df = np.maximum(np.abs(n - d) - 1, 0)
    null_fraction = 1 - size / m  # the share of the signal that the fit cannot see
    overparametrised = ratio(noise * n * (d + m - 2 * n - 1), (m - n - 1) * wishart_df)
    return risks(
        len(n),
        exact=True,
        bias=signal * null_fraction + ratio(signal * null_fraction * size, wishart_df),
        variance=np.where(d > n, overparametrised, ratio(noise * d, wishart_df)),
        train=(noise + signal * null_fraction) * (1 - size / n),
        sampling_bias=signal * null_fraction**2,
    )
