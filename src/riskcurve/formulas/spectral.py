"""Ridge and gradient flow on the first d features, whatever their spectrum.

These are deterministic equivalents (Hastie, Montanari, Rosset and Tibshirani 2022; Bach 2023),
for rows that are the root of their covariance times independent light-tailed entries.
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

# The upper half of the parabola of Trefethen, Weideman and Schmelzer (2006), with 24 nodes.
_ANGLES = np.pi * np.arange(1, 24, 2) / 24
_VERTEX = 24 * 0.1309
_CONTOUR = _VERTEX + 24 * (-0.1194 * _ANGLES**2 + 0.25j * _ANGLES)
_WEIGHTS = np.exp(_CONTOUR) * (0.25j - 0.2388 * _ANGLES) / (1j * _CONTOUR)
_FLOW_BLOCK = 200_000


def ridge(problem: Latent, learner: Learner, at: Points) -> Risks:
    """Ridge with the penalty ``alpha |b|^2``; exact without a penalty, where that is known."""
    spectrum = spectrum_of(problem, at.d)
    kappa, slack = solve_kappa(spectrum, at.n, at.value / at.n)
    result = _mixture(problem, spectrum, at.n, kappa[:, None], (slack / at.n)[:, None], np.ones(1))
    if problem.rows == "gaussian":
        rank = np.broadcast_to(spectrum.rank, at.n.shape)
        known = (at.value == 0) & (problem.is_isotropic | (rank <= at.n))
        if known.any():
            result[known] = min_norm(problem, spectrum[known], at.n[known])
        # One feature past the threshold, the mean is infinite for every spectrum.
        edge = (at.value == 0) & (rank == at.n + 1)
        result["bias"][edge & (spectrum.omitted > 0)] = np.inf
        result["variance"][edge & (problem.noise > 0)] = np.inf
    return result


def min_norm(problem: Latent, spectrum: Spectrum, n: Floats) -> Risks:
    """Exact for Gaussian rows, if the features are isotropic or their rank is at most n.

    Omitted features act as noise (Belkin, Hsu and Xu 2020).
    """
    noise, omitted = problem.noise**2, spectrum.omitted
    n, rank, signal, omitted = np.broadcast_arrays(n, spectrum.rank, spectrum.power.sum(1), omitted)
    unseen = ratio(np.maximum(rank - n, 0), rank)
    load, room = spectrum.test_counts.sum(1) * (1 - unseen), np.maximum(np.abs(n - rank) - 1, 0)
    result = risks(
        len(n),
        exact=True,
        bias=spectrum.test_omitted + signal * unseen + ratio(omitted * load, room),
        variance=ratio(noise * load, room),
        train=(noise + omitted) * np.maximum(1 - rank / n, 0),
        sampling_bias=spectrum.sampling_bias(np.outer(unseen, np.ones_like(spectrum.eigenvalues))),
    )
    is_fixed = not (problem.is_random or problem.features.is_random)
    if is_fixed and problem.noise_law == "gaussian" and problem.test_covariance is None:
        floor = noise + omitted
        for name, level in LEVELS.items():
            result[name] = floor + excess_quantiles(n, rank, signal, floor, level)
    return result


def flow(problem: Latent, learner: Learner, at: Points) -> Risks:
    """Gradient flow, which by Laplace inversion is a sum of ridge fits with complex penalties."""
    spectrum = spectrum_of(problem, at.d, panel=1.0)
    time = np.maximum(at.value, 1e-30 / spectrum.eigenvalues[-1])
    result = risks(len(time))
    step = max(1, _FLOW_BLOCK // (24 * len(spectrum.eigenvalues)))
    start = solve_kappa(spectrum, at.n, _VERTEX / time)[0]
    penalty = _CONTOUR / time[:, None]
    kappa = continue_kappa(spectrum, at.n, penalty, start)
    kappa, spare, weights = (np.hstack([x, x.conj()]) for x in (kappa, penalty / kappa, _WEIGHTS))
    for block in (slice(first, first + step) for first in range(0, len(time), step)):
        parts = spectrum[block], at.n[block], kappa[block], spare[block]
        result[block] = _mixture(problem, *parts, weights)
    return result


def _mixture(
    problem: Latent,
    spectrum: Spectrum,
    n: Floats,
    kappa: NDArray[Any],
    spare: NDArray[Any],
    weights: NDArray[Any],
) -> Risks:
    """The risks of a weighted sum of ridge fits, with a column of `kappa` for each.

    `spare` is the penalty over kappa: the share of the rows' degrees of freedom left unused.
    """

    def pairs(by: Floats, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        return (left * by[:, None]) @ right.mT

    def mixed(terms: NDArray[Any]) -> Floats:
        # The quadrature's error is absolute, so a term near 0 can come out just below it.
        return np.maximum((terms @ weights @ weights).real, 0)

    inverse = 1 / (spectrum.eigenvalues + kappa[..., None])
    fitted, missed = spectrum.eigenvalues * inverse, kappa[..., None] * inverse
    n, noise = n[:, None, None], problem.noise**2
    gap = n * spare[..., None] + pairs(spectrum.counts, fitted, missed)
    residual = pairs(spectrum.power, missed, missed) + spectrum.omitted[:, None, None]
    load = pairs(spectrum.test_counts, fitted, fitted)
    if spectrum.coupling is not None:
        padded = np.concatenate([missed, np.ones_like(kappa)[..., None]], axis=2)
        direct = padded @ spectrum.coupling @ padded.mT
    elif problem.test_covariance is not None:
        direct = pairs(spectrum.test_power, missed, missed) + spectrum.test_omitted[:, None, None]
    else:
        direct = residual
    return risks(
        len(n),
        bias=mixed(direct + ratio(residual * load, gap)),
        variance=mixed(ratio(noise * load, gap)),
        train=mixed(ratio(spare[..., None] * spare[:, None] * n * (noise + residual), gap)),
        sampling_bias=spectrum.sampling_bias((weights @ missed).real),
    )
