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


def ridge(problem: Latent, learner: Learner, at: Points) -> Risks:
    """A deterministic equivalent, replaced by the exact ridgeless risks where those are known.

    They are known for Gaussian rows, if w is isotropic or its rank is at most min(n, d).
    """
    spectrum = spectrum_of(problem, np.array([float(problem.size)]))
    size = np.minimum(at.n, at.d)
    kappa, slack = solve_kappa(spectrum, size, at.value / at.n, np.maximum(at.n, at.d))
    result = ridge_mixture(problem, spectrum, at.n, kappa[:, None], slack[:, None], d=at.d)
    if problem.rows != "gaussian":
        return result
    # A sketch with at least `rank` features loses nothing, so the fit is least squares on w.
    lossless = (at.value == 0) & (spectrum.rank <= size)
    result[lossless] = min_norm(problem, spectrum, at.n[lossless])
    lossy = (at.value == 0) & ~lossless
    if problem.is_isotropic:
        signal = float(spectrum.power.sum())
        result[lossy] = _isotropic(signal, problem.noise**2, problem.size, at[lossy])
    return result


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
