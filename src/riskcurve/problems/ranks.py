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
    """How far each n is from the interpolation threshold: for the bias, and for the variance.

    At a distance q, the k-th moment of an unpenalised fit's error is finite only if q >= 2k. The
    distance is infinite where there is no omitted signal, or no noise, to amplify. `n` and `d`
    are broadcast against each other.
    """
    rows = n.astype(float)
    least_rank, most_rank = rank_range(problem, d)
    distance = np.maximum(np.maximum(least_rank - rows, rows - most_rank), 0)
    bias_distance = distance
    full_rank = latent_rank(problem)
    last_signal = _last_feature_with_signal(problem)
    if isinstance(problem.features, FirstFeatures):
        omits_signal = (d < last_signal) & (most_rank < full_rank)
    elif problem.features.selects:
        omits_signal = least_rank < full_rank
    elif isinstance(problem.features, GaussianSketch):
        omits_signal = full_rank > np.minimum(rows, d)
        bias_distance = np.abs(rows - d)
    elif isinstance(problem.features, Basis):
        omits_signal = d <= last_signal  # the constant and then each input come first
    else:
        omits_signal = np.array(True)
    return (
        np.where(omits_signal & (last_signal > 0), bias_distance, np.inf),
        np.where(problem.noise > 0, distance, np.inf),
    )


def _last_feature_with_signal(problem: Latent) -> float:
    """Its position, counting from 1. That is 0 with no signal, and may be infinite."""
    listed = problem.coordinates(problem.head)
    if listed.omitted:
        return math.inf
    has_signal = (listed.theta != 0) & (listed.variances > 0)
    return int(np.flatnonzero(has_signal).max(initial=-1)) + 1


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
    if problem.size == math.inf and problem.at(np.array([problem.head + 1.0])).variances[0] > 0:
        return ranks + (d - listed)  # every feature past the listed ones adds to the rank
    return ranks
