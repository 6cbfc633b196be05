"""Ridge on a Gaussian sketch ``x = S w``, with ``S_ij ~ N(0, 1/d)``, averaged over S."""

import numpy as np

from riskcurve.formulas.kappa import solve_kappa, total
from riskcurve.formulas.risks import Points, Risks, ratio, risks
from riskcurve.formulas.spectral import min_norm
from riskcurve.formulas.spectrum import Spectrum, spectrum_of
from riskcurve.learners.base import Learner
from riskcurve.problems.models import Latent


def ridge(problem: Latent, learner: Learner, at: Points) -> Risks:
    """A deterministic equivalent; exact without a penalty, where that is known."""
    spectrum = spectrum_of(problem, np.array([float(problem.size)]))
    result = _equivalent(spectrum, problem.noise**2, at)
    if problem.rows != "gaussian":
        return result
    whole = (at.value == 0) & (spectrum.rank <= np.minimum(at.n, at.d))
    result[whole] = min_norm(problem, spectrum, at.n[whole])
    partial = (at.value == 0) & ~whole
    if problem.is_isotropic:
        signal = float(spectrum.power.sum())
        result[partial] = _isotropic(signal, problem.noise**2, problem.size, at[partial])
    else:
        peak = partial & (np.abs(at.n - at.d) <= 1)
        result["bias"][peak & (spectrum.power.sum() > 0)] = np.inf
        peak |= partial & (spectrum.rank == at.n + 1) & (at.d > at.n)
        result["variance"][peak & (problem.noise > 0)] = np.inf
    return result


def _equivalent(spectrum: Spectrum, noise: float, at: Points) -> Risks:
    """Bach 2023; with a penalty, Atanasov, Zavatone-Veth and Pehlevan 2024."""
    n, d, size = at.n, at.d, np.minimum(at.n, at.d)
    kappa, slack = solve_kappa(spectrum, size, at.value / n, np.maximum(n, d))
    spare_rows, spare_features = slack + (n - size), slack + (d - size)
    inverse = 1 / (spectrum.eigenvalues + kappa[:, None])
    fitted, missed = spectrum.eigenvalues * inverse, kappa[:, None] * inverse
    growth = total(spectrum.counts, fitted * missed)
    share = ratio(growth, spare_features + growth)
    gap = spare_rows + spare_features * share
    direct = total(spectrum.power, missed**2)
    residual = share * total(spectrum.power, missed) + (1 - share) * direct
    # This is n - gap, without the subtraction that a large penalty would leave no digits of.
    load = total(spectrum.counts, fitted**2) + growth * share
    return risks(
        len(n),
        bias=ratio(n * residual, gap),
        variance=ratio(noise * load, gap),
        train=ratio(spare_rows**2 / n * (noise + residual), gap),
        sampling_bias=direct,
    )


def _isotropic(signal: float, noise: float, m: float, at: Points) -> Risks:
    """The exact minimum-norm risks, for isotropic Gaussian w and m > min(n, d)."""
    n, d, size = at.n, at.d, np.minimum(at.n, at.d)
    room, unseen = np.maximum(np.abs(n - d) - 1, 0), 1 - size / m
    wide = ratio(noise * n * (d + m - 2 * n - 1), (m - n - 1) * room)
    return risks(
        len(n),
        exact=True,
        bias=signal * unseen + ratio(signal * unseen * size, room),
        variance=np.where(d > n, wide, ratio(noise * d, room)),
        train=(noise + signal * unseen) * (1 - size / n),
        sampling_bias=signal * unseen**2,
    )
