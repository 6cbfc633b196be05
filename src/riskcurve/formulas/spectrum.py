"""The covariance spectrum of the features that a model sees, as a discrete measure.

An atom is one point of that measure: an eigenvalue, with weights such as its multiplicity. The
formulas need only sums over the spectrum, so a few atoms can stand in for many eigenvalues.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from numpy.typing import NDArray

from riskcurve._types import Floats, Ints
from riskcurve.formulas.numerics import panels
from riskcurve.formulas.risks import ratio
from riskcurve.problems.features import RandomSubset
from riskcurve.problems.models import Latent

# The atoms in each panel of a compressed spectrum.
_NODES = 14
# The steepest power law for which the quadrature of an infinite tail is known to be accurate.
_MAX_DECAY = 8
# The quadrature of an infinite tail reaches e to this power times the tail's first index.
_TAIL_LOG_SPAN = 40
# A bound on the size of the array of weights.
_MAX_ENTRIES = 50_000_000

# The rows of an array of weights, as `_weights` stacks them.
_COUNT, _POWER, _TEST_VARIANCE, _TEST_POWER = range(4)


@dataclass(frozen=True)
class Spectrum:
    """Atoms at increasing positive `eigenvalues`, with a row of weights for each point.

    Where all points have the same weights, there is one row.

    Attributes
    ----------
    counts, power
        The number of features at each atom, and the variance of the signal in them.
    test_counts, test_power
        The same, with each feature weighted by its test variance over its training variance.
    rank
        The number of features of positive variance.
    omitted, test_omitted
        The approximation error: the excess error of the best linear model in these features, under
        the training and the test distribution.
    coupling
        For correlated features, the matrix Q such that a model which shrinks each atom's
        coefficient by the fraction o has the excess test error ``[o, 1] @ Q @ [o, 1]``.
    is_subset
        Whether each training set sees another random subset of the features.
    """

    eigenvalues: Floats
    counts: Floats
    power: Floats
    test_counts: Floats
    test_power: Floats
    rank: Floats
    omitted: Floats
    test_omitted: Floats
    coupling: Floats | None = None
    is_subset: bool = False

    def sampling_bias(self, shrinkage: Floats) -> Floats:
        """The excess error of the mean fit, given the fraction by which it shrinks each atom."""
        if self.is_subset:
            # Over all subsets, every coefficient shrinks by the same fraction.
            lost = self.omitted + np.vecdot(self.power, shrinkage)
            return ratio(lost**2, self.omitted + self.power.sum(axis=1))
        if self.coupling is None:
            return self.test_omitted + np.vecdot(self.test_power, shrinkage**2)
        padded = np.pad(shrinkage, [(0, 0), (0, 1)], constant_values=1)
        return np.maximum(np.vecdot(padded @ self.coupling, padded), 0)

    def __getitem__(self, points: NDArray[Any] | slice) -> "Spectrum":
        if len(self.rank) == 1:
            return self
        names = ("counts", "power", "test_counts", "test_power", "rank", "omitted", "test_omitted")
        return replace(self, **{name: getattr(self, name)[points] for name in names})


def spectrum_of(problem: Latent, d: Floats, *, panel: float | None = 2.0) -> Spectrum:
    """The spectrum of the first d latent features, or of a random subset of isotropic ones.

    A long spectrum is compressed to 14 atoms for each interval of width `panel` in log eigenvalue,
    unless `panel` is None. For correlated features, or infinitely many, every d must be the same.
    """
    sizes, which = np.unique(d, return_inverse=True)
    if not problem.is_diagonal:
        return _correlated(problem, int(sizes.item()))
    if problem.is_isotropic:
        return _isotropic(problem, sizes)[which]
    if sizes[-1] == math.inf:
        eigenvalues, weights = _infinite(problem)
        ends = np.array([len(eigenvalues)])
        omitted, test_omitted = np.zeros((2, 1))
    else:
        ends = sizes.astype(np.intp)
        eigenvalues, weights, (omitted, test_omitted) = _leading(problem, ends)
    nonzero = eigenvalues > 0
    if not nonzero.all():
        # A feature that is constant in training is never learnt, though it may vary in testing.
        test_omitted += _cumulative(np.where(nonzero, 0, weights[_TEST_POWER]))[ends]
        eigenvalues, weights = eigenvalues[nonzero], weights[:, nonzero]
        ends = _cumulative(nonzero)[ends]
    rank = _cumulative(weights[_COUNT])[ends]
    if problem.test_covariance is None:
        # Without covariate shift the test weights equal the training weights, so sum only those.
        atoms, (counts, power) = _compress(eigenvalues, weights[:_TEST_VARIANCE], ends, panel)
        test_counts, test_power = counts, power
    else:
        weights[_TEST_VARIANCE] /= eigenvalues
        atoms, sums = _compress(eigenvalues, weights, ends, panel)
        counts, power, test_counts, test_power = sums
    spectrum = Spectrum(atoms, counts, power, test_counts, test_power, rank, omitted, test_omitted)
    return spectrum[which]


def latent_spectrum(problem: Latent) -> Spectrum:
    """The spectrum of all the latent features, in panels narrow enough for complex penalties."""
    return spectrum_of(problem, np.array([float(problem.size)]), panel=1.0)


def _cumulative(values: NDArray[Any]) -> NDArray[Any]:
    """The sums of the first 0, 1, 2, ... values."""
    return np.concatenate([[0], np.cumsum(values)])


def _weights(theta: Floats, train: Floats, test: Floats) -> Floats:
    """Four rows: each feature's count, signal power, test variance and test signal power."""
    return np.stack([np.ones_like(theta), theta**2 * train, test, theta**2 * test])


def _leading(problem: Latent, ends: Ints) -> tuple[Floats, Floats, Floats]:
    """Variances and weights up to the last of `ends`, and the signal omitted after each."""
    first = problem.coordinates(ends[-1])
    weights = _weights(first.theta, first.variances, first.test_variances)
    powers = weights[[_POWER, _TEST_POWER]]
    later = np.stack([_cumulative(power[::-1])[ends[-1] - ends] for power in powers])
    return first.variances, weights, later + np.array([[first.omitted], [first.test_omitted]])


def _isotropic(problem: Latent, d: Floats) -> Spectrum:
    """A single atom, since all features have the same variance."""
    if is_subset := isinstance(problem.features, RandomSubset):
        total = problem.signal_variance
        power, omitted = total * d / problem.size, total * (1 - d / problem.size)
    elif d[-1] > problem.head and not problem.coordinates(problem.head).omitted:
        # Further features carry no signal, so d may be far more than could be listed.
        capped = _isotropic(problem, np.minimum(d, problem.head))
        power, omitted = capped.power[:, 0], capped.omitted
    else:
        ends = d.astype(np.intp)
        _, weights, (omitted, _) = _leading(problem, ends)
        power = _cumulative(weights[_POWER])[ends]
    counts, power = d[:, None], power[:, None]
    atom = np.array([problem.first_variance])
    return Spectrum(atom, counts, power, counts, power, d, omitted, omitted, is_subset=is_subset)


def _infinite(problem: Latent) -> tuple[Floats, Floats]:
    """Variances and weights of infinitely many features. The tail becomes a quadrature rule."""
    if problem.decays.variances > _MAX_DECAY:
        raise ValueError(
            f"With infinitely many latent features, the eigenvalues' exponent may be up to "
            f"{_MAX_DECAY}, not {problem.decays.variances:g}. Give the law a size."
        )
    # The features past `head` are integrated over the log of their index.
    head = problem.head
    nodes, widths = panels(np.arange(_TAIL_LOG_SPAN + 1.0))
    tail = (head + 0.5) * np.exp(np.append(nodes, _TAIL_LOG_SPAN))
    theta, train, test = problem.at(np.concatenate([np.arange(1.0, head + 1), tail]))
    weights = _weights(theta, train, test)
    weights[:, head:] *= tail * np.append(widths, 1)
    # The last atom carries the integral of each power law beyond the last node. A weight whose
    # decay is at most 1 would have no finite integral, and can only be 0 here.
    theta_decay, train_decay, test_decay = problem.decays
    decays = np.array(
        [train_decay, 2 * theta_decay + train_decay, test_decay, 2 * theta_decay + test_decay]
    )
    weights[:, -1] /= np.where(decays > 1, decays - 1, 1)
    return train, weights


def _compress(
    eigenvalues: Floats, weights: Floats, ends: Ints, panel: float | None
) -> tuple[Floats, Floats]:
    """Atoms, and their weights of shape (kinds, ends, atoms) for the first `ends` features.

    Every function that is summed over a spectrum is analytic in the log of the eigenvalue. So on
    each panel it equals its interpolant at a few Chebyshev nodes, and each feature's weight can be
    spread over those nodes. With panels of width 2, the ridge sums keep about 11 digits.
    """
    if not eigenvalues.size:
        return np.ones(1), np.zeros((len(weights), len(ends), 1))
    atoms, group = np.unique(eigenvalues, return_inverse=True)
    low = np.log(atoms[0])
    span = np.log(atoms[-1]) - low
    count = max(1, math.ceil(span / (panel or math.inf)))
    if panel is None or len(atoms) <= count * _NODES:
        sums = _prefix_sums(weights, np.ones((len(group), 1)), group, len(atoms), ends)
        return atoms, sums[..., 0]
    position = (np.log(eigenvalues) - low) * (count / span)
    group = np.clip(position.astype(np.intp), 0, count - 1)
    basis = chebvander(2 * (position - group) - 1, _NODES - 1)
    nodes = chebpts1(_NODES)
    moments = _prefix_sums(weights, basis, group, count, ends)
    sums = moments @ np.linalg.inv(chebvander(nodes, _NODES - 1))
    atoms = np.exp(low + (np.arange(count)[:, None] + (nodes + 1) / 2) * (span / count))
    return atoms.ravel(), sums.reshape(len(weights), len(ends), -1)


def _prefix_sums(weights: Floats, basis: Floats, group: Ints, n_groups: int, ends: Ints) -> Floats:
    """The sums of ``weights * basis`` over the first `ends` features, for each group."""
    if len(ends) * n_groups > _MAX_ENTRIES // len(weights):
        raise ValueError(
            f"{len(ends):,} values of d on {n_groups:,} distinct eigenvalues need too much memory. "
            "Ask for fewer values of d at a time."
        )
    # Each feature is added to the first end that includes it, and the sums are then accumulated.
    cell = np.searchsorted(ends, np.arange(len(group)), side="right") * n_groups + group
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    sums = np.zeros((len(weights), len(ends) * n_groups, basis.shape[1]))
    for total, weight in zip(sums, weights, strict=True):
        np.add.at(total, cell[starts], np.add.reduceat(basis.T * weight, starts, axis=1).T)
    return sums.reshape(len(weights), len(ends), n_groups, -1).cumsum(axis=1)


def _correlated(problem: Latent, d: int) -> Spectrum:
    """Diagonalise the first d features' covariance, and project the signal on those features."""
    train, test = problem.matrices()
    theta = problem.coordinates(len(train)).theta
    # Independent random coefficients act as a sum of fixed problems, one for each feature.
    thetas = np.diag(theta) if problem.is_random else theta[:, None]
    eigenvalues, modes = np.linalg.eigh(train[:d, :d])
    kept = eigenvalues > d * np.finfo(float).eps * eigenvalues[-1]
    rank = float(kept.sum())
    if rank:
        eigenvalues, modes = eigenvalues[kept], modes[:, kept]
    else:
        # Every feature is constant. Keep one atom of weight 0, so that no array is empty.
        eigenvalues, modes = np.ones(1), np.zeros((d, 1))
    # The coefficients of the best linear model, in the basis of the modes.
    coefs = modes.T @ (train[:d] @ thetas) / eigenvalues[:, None]
    residual = thetas.copy()
    residual[:d] -= modes @ coefs
    omitted = float(np.sum(residual * (train @ residual)))
    # Omitted signal acts as noise, so even rounding error here would make the peak infinite.
    if omitted <= len(train) * np.finfo(float).eps * np.sum(thetas * (train @ thetas)):
        omitted = 0.0
    inner = modes.T @ test[:d, :d] @ modes
    cross = np.sum(coefs * (modes.T @ (test[:d] @ residual)), axis=1, keepdims=True)
    test_omitted = np.array([[np.sum(residual * (test @ residual))]])
    squares = np.sum(coefs**2, axis=1)[None]
    return Spectrum(
        eigenvalues,
        counts=np.full_like(squares, min(rank, 1)),
        power=squares * eigenvalues,
        test_counts=inner.diagonal()[None] / eigenvalues,
        test_power=squares * inner.diagonal(),
        rank=np.array([rank]),
        omitted=np.array([omitted]),
        test_omitted=test_omitted[0],
        coupling=np.block([[inner * (coefs @ coefs.T), cross], [cross.T, test_omitted]]),
    )
