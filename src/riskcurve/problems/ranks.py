"""The rank of the features' covariance, and with it where a fit without a penalty blows up."""

import math

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.problems.bases import Basis
from riskcurve.problems.features import FirstFeatures, GaussianSketch
from riskcurve.problems.models import Latent


def latent_rank(problem: Latent) -> float:
    """The rank of the covariance of all the latent features, which may be infinite."""
    return float(_leading_ranks(problem, np.array([float(problem.size)]))[0])


def rank_range(problem: Latent, d: Ints | Floats) -> tuple[Floats, Floats]:
    """The least and the greatest rank of the covariance of d features, over draws of the map."""
    features, sizes = problem.features, d.astype(float)
    if isinstance(features, FirstFeatures):
        ranks = _leading_ranks(problem, sizes)
        return ranks, ranks
    whole = latent_rank(problem)
    if features.selects:
        return np.maximum(sizes - (problem.size - whole), 0), np.minimum(sizes, whole)
    ranks = np.minimum(sizes, whole) if isinstance(features, GaussianSketch) else sizes
    return ranks, ranks


def peak_distances(problem: Latent, n: Ints | Floats, d: Ints | Floats) -> tuple[Floats, Floats]:
    """How far each (n, d) is from a square design, as felt by the bias and by the variance.

    At a distance q, the k-th moment of an unpenalised fit's error is finite only if q >= 2k. The
    distance is infinite where there is no omitted signal, or no noise, to amplify. `n` and `d`
    are broadcast against each other.
    """
    rows = n.astype(float)
    least, most = rank_range(problem, d)
    of_bias = of_noise = np.maximum(np.maximum(least - rows, rows - most), 0)
    whole = latent_rank(problem)
    first = problem.coordinates(problem.head)
    carries = (first.theta != 0) & (first.variances > 0)
    last = math.inf if first.omitted else np.flatnonzero(carries).max(initial=-1) + 1
    if isinstance(problem.features, FirstFeatures):
        omits = (d < last) & (most < whole)
    elif problem.features.selects:
        omits = least < whole
    elif isinstance(problem.features, GaussianSketch):
        omits = whole > np.minimum(rows, d)
        of_bias = np.abs(rows - d)
    elif isinstance(problem.features, Basis):
        omits = d <= last  # the constant and then each input come first
    else:
        omits = np.array(True)
    return (
        np.where(omits & (last > 0), of_bias, np.inf),
        np.where(problem.noise > 0, of_noise, np.inf),
    )


def _leading_ranks(problem: Latent, d: Floats) -> Floats:
    """The rank of the covariance of the first d latent features."""
    if problem.covariance is not None:
        train = problem.matrices()[0]
        if np.linalg.matrix_rank(train, hermitian=True) == len(train):
            return d
        blocks = (train[:size, :size] for size in d.astype(np.intp))
        return np.array([np.linalg.matrix_rank(block, hermitian=True) for block in blocks], float)
    variances = problem.coordinates(problem.head).variances
    listed = np.minimum(d, problem.head)
    ranks = np.cumsum(variances > 0)[listed.astype(np.intp) - 1].astype(float)
    goes_on = problem.size == math.inf and problem.at(np.array([problem.head + 1.0]))[1][0] > 0
    return ranks + (d - listed) if goes_on else ranks
