"""The rates at which the error of a power-law problem falls."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from riskcurve.problems.laws import Law
from riskcurve.problems.models import Problem, checked_problem


@dataclass(frozen=True)
class ScalingExponents:
    """Asymptotic rates for variances ``j ** -capacity`` and signal powers ``j ** -source``.

    A rate r means that the error falls like the size to the power -r. It is None where its
    condition fails, or on the border between two regimes, where logarithms enter.

    Attributes
    ----------
    ridgeless_bias
        In n, for the minimum-norm fit to all features.
    ridgeless_variance
        The limit of that fit's variance, which does not vanish. This one is not a rate.
    tuned_ridge
        In n, for the excess error at the best penalty, given noise.
    sketch_bias
        In d for a Gaussian sketch with n unlimited, and in n for a ridgeless one with d/n fixed.
    flow_bias, flow_variance
        In the time t of gradient flow, while ``t << n ** capacity``. The variance grows, like
        ``t ** flow_variance / n``.
    best_time, tuned_flow
        Given noise, the best time grows like ``n ** best_time``; the rate in n of the error there.
    sgd_features, sgd_rows
        In d and in n, up to logarithms, for one pass of SGD with a decaying step on a sketch
        (Lin, Wu, Kakade, Bartlett and Lee 2024).
    """

    capacity: float
    source: float
    ridgeless_bias: float | None
    ridgeless_variance: float
    tuned_ridge: float | None
    sketch_bias: float | None
    flow_bias: float | None
    flow_variance: float | None
    best_time: float | None
    tuned_flow: float | None
    sgd_features: float | None
    sgd_rows: float | None


def scaling_exponents(problem: Problem) -> ScalingExponents:
    """The scaling exponents of a `Latent` problem whose `eigenvalues` follow a `PowerLaw`.

    The eigenvalues' exponent must exceed 1, and the test covariance must be that of training.
    With finitely many latent features the rates hold while n and d are far below that number.
    Those of ridge follow from its deterministic equivalents (Hastie, Montanari, Rosset and
    Tibshirani 2022; Bach 2023).
    """
    latent = checked_problem(problem)
    a = latent.decays.variances  # the capacity exponent
    s = 2 * latent.decays.theta + a  # the source exponent
    first_of_tail = np.array([latent.head + 1.0])
    has_signal_tail = isinstance(latent.theta, Law) and latent.theta.at(first_of_tail)
    if not has_signal_tail or a <= 1 or latent.test_covariance is not None:
        raise ValueError(
            "Scaling exponents need eigenvalues=PowerLaw(a) with a > 1, a PowerLaw or Gaussian "
            "theta that is not 0, and no test_covariance."
        )
    ridgeless = _slower_rate(s - 1, 2 * a)
    noisy = latent.noise > 0
    flow_applies = s < a + 1
    sgd_applies = s <= a
    return ScalingExponents(
        capacity=a,
        source=s,
        ridgeless_bias=ridgeless,
        ridgeless_variance=latent.noise**2 * (a - 1),
        tuned_ridge=ridgeless / (ridgeless + 1) if noisy and ridgeless else None,
        sketch_bias=_slower_rate(s - 1, a),
        flow_bias=(s - 1) / a if flow_applies else None,
        flow_variance=1 / a if flow_applies else None,
        best_time=a / s if flow_applies and noisy else None,
        tuned_flow=(s - 1) / s if flow_applies and noisy else None,
        sgd_features=s - 1 if sgd_applies else None,
        sgd_rows=(s - 1) / a if sgd_applies else None,
    )


def _slower_rate(first: float, second: float) -> float | None:
    """The smaller rate, or None where they tie, since logarithmic factors then enter."""
    return None if math.isclose(first, second) else min(first, second)
