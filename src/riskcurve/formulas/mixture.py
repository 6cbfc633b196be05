"""The deterministic equivalent of a weighted sum of ridge fits, with or without a Gaussian sketch.

Ridge is the sum of one fit, and gradient descent and flow are sums of fits with complex penalties.
The rows must be the root of their covariance times independent light-tailed entries. For one fit,
the result is that of Hastie, Montanari, Rosset and Tibshirani (2022) and Bach (2023), and with a
sketch that of Bach (2023) and Atanasov, Zavatone-Veth and Pehlevan (2024).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcurve._types import Floats
from riskcurve.formulas.risks import Risks, ratio, risks
from riskcurve.formulas.spectrum import Spectrum
from riskcurve.problems.models import Latent


def ridge_mixture(
    problem: Latent,
    spectrum: Spectrum,
    n: Floats,
    kappa: NDArray[Any],
    slack: NDArray[Any],
    weights: NDArray[Any] | None = None,
    d: Floats | None = None,
) -> Risks:
    """The risks at each point, given a column of `kappa`, `slack` and `weights` for each fit.

    With `d`, the model sees a sketch of that size, and the spectrum is that of the latent features.
    A squared error is quadratic in the fit, so each quantity is a matrix over pairs of fits, which
    is then summed with `weights` on both sides. For one fit without a sketch or a covariate
    shift, with the shrinkage ``o = kappa / (e + kappa)`` of each eigenvalue e:

        residual = omitted + sum(power * o^2)      df2 = sum(counts * (1 - o)^2)      gap = n - df2
        bias = n * residual / gap                  variance = noise^2 * df2 / gap
    """
    weights = np.ones((len(n), 1)) if weights is None else weights

    def pairwise_sums(by: Floats, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        return (left * by[:, None]) @ right.mT

    def combine(terms: NDArray[Any]) -> Floats:
        # The quadrature's error is absolute, so a term near 0 can come out just below it.
        return np.maximum((weights[:, None] @ terms @ weights[..., None])[:, 0, 0].real, 0)

    def mean_gap(gaps: NDArray[Any]) -> Floats:
        return ratio(1, combine(ratio(1, gaps)))

    inverse = 1 / (spectrum.eigenvalues + kappa[..., None])
    retained = spectrum.eigenvalues * inverse
    shrinkage = kappa[..., None] * inverse
    slack_slope = pairwise_sums(spectrum.counts, retained, shrinkage)  # df1 - df2
    residual = pairwise_sums(spectrum.power, shrinkage, shrinkage) + spectrum.omitted[:, None, None]
    test_df = pairwise_sums(spectrum.test_counts, retained, retained)
    row_slack = slack[..., None]
    feature_gap = np.full(len(n), np.inf)
    if d is not None:
        # The same three sums, over the spectrum of the sketched features in place of the latent.
        # The slack was that of the smaller of n and d.
        feature_slack = row_slack + np.maximum(d - n, 0)[:, None, None]
        row_slack = row_slack + np.maximum(n - d, 0)[:, None, None]
        share = ratio(slack_slope, feature_slack + slack_slope)
        feature_gap = mean_gap(feature_slack + slack_slope)
        residual = share * (shrinkage @ spectrum.power[..., None]) + (1 - share) * residual
        test_df = test_df + share * slack_slope.mT
        slack_slope = share * feature_slack.mT
    if problem.test_covariance is None:
        population_bias = residual
    elif spectrum.coupling is not None:
        padded = np.concatenate([shrinkage, np.ones_like(kappa)[..., None]], axis=2)
        population_bias = padded @ spectrum.coupling @ padded.mT
    else:
        test_residual = pairwise_sums(spectrum.test_power, shrinkage, shrinkage)
        population_bias = test_residual + spectrum.test_omitted[:, None, None]
    gap, noise = row_slack + slack_slope, problem.noise**2
    return risks(
        len(n),
        bias=combine(population_bias + ratio(residual * test_df, gap)),
        variance=combine(ratio(noise * test_df, gap)),
        train=combine(ratio(row_slack * row_slack.mT * (noise + residual), gap)) / n,
        sampling_bias=spectrum.sampling_bias((weights[:, None] @ shrinkage)[:, 0].real),
        gap=np.minimum(mean_gap(gap), feature_gap),
    )
