"""The spectrum of the features that a model sees, as a few weighted atoms."""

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

_NODES = 14
_STEEPEST = 8
_MOST_ENTRIES = 50_000_000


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
        The error, less the noise, of the best model with these features.
    coupling
        For correlated features, the matrix Q such that a model which misses the shares o of the
        atoms' coefficients has the excess test error ``[o, 1] @ Q @ [o, 1]``.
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

    def sampling_bias(self, missed: Floats) -> Floats:
        """The excess error of the mean fit, which misses these shares of the atoms' signal."""
        if self.is_subset:
            # Over all subsets, every coefficient loses the same share.
            lost = self.omitted + np.vecdot(self.power, missed)
            return ratio(lost**2, self.omitted + self.power.sum(axis=1))
        if self.coupling is None:
            return self.test_omitted + np.vecdot(self.test_power, missed**2)
        padded = np.pad(missed, [(0, 0), (0, 1)], constant_values=1)
        return np.maximum(np.vecdot(padded @ self.coupling, padded), 0)

    def __getitem__(self, points: NDArray[Any] | slice) -> "Spectrum":
        if len(self.rank) == 1:
            return self
        names = ("counts", "power", "test_counts", "test_power", "rank", "omitted", "test_omitted")
        return replace(self, **{name: getattr(self, name)[points] for name in names})


def spectrum_of(problem: Latent, d: Floats, *, panel: float | None = 2.0) -> Spectrum:
    """The spectrum of the first d latent features, or of a random subset of isotropic ones.

    A long spectrum is condensed to 14 atoms for each `panel` of log eigenvalue, unless that is
    None. For correlated features, or infinitely many, every d must be the same.
    """
    sizes, which = np.unique(d, return_inverse=True)
    if not problem.is_diagonal:
        return _correlated(problem, int(sizes.item()))
    if problem.is_isotropic:
        return _isotropic(problem, sizes)[which]
    if sizes[-1] == math.inf:
        eigenvalues, weights = _endless(problem)
        ends, omitted = np.array([len(eigenvalues)]), np.zeros((2, 1))
    else:
        ends = sizes.astype(np.intp)
        eigenvalues, weights, omitted = _leading(problem, ends)
    seen = eigenvalues > 0
    if not seen.all():
        omitted[1] += _running(weights[3] * ~seen)[ends]
        eigenvalues, weights, ends = eigenvalues[seen], weights[:, seen], _running(seen)[ends]
    rank = _running(weights[0])[ends]
    weights[2] /= eigenvalues
    kinds = 2 if problem.test_covariance is None else 4
    atoms, sums = _condensed(eigenvalues, weights[:kinds], ends, panel)
    return Spectrum(atoms, sums[0], sums[1], sums[-2], sums[-1], rank, omitted[0], omitted[1])[
        which
    ]


def _running(values: NDArray[Any]) -> NDArray[Any]:
    """The sums of the first 0, 1, 2, ... values."""
    return np.concatenate([[0], np.cumsum(values)])


def _weights(theta: Floats, train: Floats, test: Floats) -> Floats:
    return np.stack([np.ones_like(theta), theta**2 * train, test, theta**2 * test])


def _leading(problem: Latent, ends: Ints) -> tuple[Floats, Floats, Floats]:
    """Variances and weights up to the last of `ends`, and the signal omitted after each."""
    first = problem.coordinates(ends[-1])
    weights = _weights(first.theta, first.variances, first.test_variances)
    later = np.stack([_running(power[::-1])[ends[-1] - ends] for power in weights[[1, 3]]])
    return first.variances, weights, later + np.array([[first.omitted], [first.test_omitted]])


def _isotropic(problem: Latent, d: Floats) -> Spectrum:
    if is_subset := isinstance(problem.features, RandomSubset):
        total = problem.coordinates(0).omitted
        power, omitted = total * d / problem.size, total * (1 - d / problem.size)
    elif d[-1] > problem.head and not problem.coordinates(problem.head).omitted:
        # Further features carry no signal, so d may be far more than could be listed.
        capped = _isotropic(problem, np.minimum(d, problem.head))
        power, omitted = capped.power[:, 0], capped.omitted
    else:
        ends = d.astype(np.intp)
        _, weights, (omitted, _) = _leading(problem, ends)
        power = _running(weights[1])[ends]
    counts, power = d[:, None], power[:, None]
    level = problem.at(np.ones(1))[1]
    return Spectrum(level, counts, power, counts, power, d, omitted, omitted, is_subset=is_subset)


def _endless(problem: Latent) -> tuple[Floats, Floats]:
    """All of infinitely many features, with the sum over the tail taken as an integral."""
    if problem.decays[1] > _STEEPEST:
        raise ValueError(
            f"With infinitely many latent features, the eigenvalues' exponent may be up to "
            f"{_STEEPEST}, not {problem.decays[1]:g}. Give the law a size."
        )
    head, reach = problem.head, 40
    nodes, widths = panels(np.arange(reach + 1.0))
    tail = (head + 0.5) * np.exp(np.append(nodes, reach))
    theta, train, test = problem.at(np.concatenate([np.arange(1.0, head + 1), tail]))
    weights = _weights(theta, train, test)
    weights[:, head:] *= tail * np.append(widths, 1)
    # The last atom stands for all that is left, which is finite wherever it is not 0.
    of_theta, of_train, of_test = problem.decays
    decays = np.array([of_train, 2 * of_theta + of_train, of_test, 2 * of_theta + of_test])
    weights[:, -1] /= np.where(decays > 1, decays - 1, 1)
    return train, weights


def _condensed(
    eigenvalues: Floats, weights: Floats, ends: Ints, panel: float | None
) -> tuple[Floats, Floats]:
    """Atoms, and for each kind of weight and each of `ends` the weights of that many features.

    Every function that is summed over a spectrum is analytic in the log of the eigenvalue. So on
    each panel it equals its interpolant at a few Chebyshev nodes, and each feature can hand its
    weight to those nodes. With panels of width 2, the ridge sums keep about 11 digits.
    """
    if not eigenvalues.size:
        return np.ones(1), np.zeros((len(weights), len(ends), 1))
    atoms, place = np.unique(eigenvalues, return_inverse=True)
    low, span = np.log(atoms[0]), np.log(atoms[-1]) - np.log(atoms[0])
    count = max(1, math.ceil(span / (panel or math.inf)))
    if panel is None or len(atoms) <= count * _NODES:
        return atoms, _prefix_sums(weights, np.ones((len(place), 1)), place, len(atoms), ends)[
            ..., 0
        ]
    position = (np.log(eigenvalues) - low) * (count / span)
    place = np.clip(position.astype(np.intp), 0, count - 1)
    basis = chebvander(2 * (position - place) - 1, _NODES - 1)
    nodes = chebpts1(_NODES)
    sums = _prefix_sums(weights, basis, place, count, ends) @ np.linalg.inv(
        chebvander(nodes, _NODES - 1)
    )
    atoms = np.exp(low + (np.arange(count)[:, None] + (nodes + 1) / 2) * (span / count))
    return atoms.ravel(), sums.reshape(len(weights), len(ends), -1)


def _prefix_sums(weights: Floats, basis: Floats, place: Ints, places: int, ends: Ints) -> Floats:
    """The sums of ``weights * basis`` over the first `ends` features, apart for each `place`."""
    if len(ends) * places > _MOST_ENTRIES // len(weights):
        raise ValueError(
            f"{len(ends):,} values of d on {places:,} distinct eigenvalues need too much memory. "
            "Ask for fewer values of d at a time."
        )
    cell = np.searchsorted(ends, np.arange(len(place)), side="right") * places + place
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    sums = np.zeros((len(weights), len(ends) * places, basis.shape[1]))
    for total, weight in zip(sums, weights, strict=True):
        np.add.at(total, cell[starts], np.add.reduceat(basis.T * weight, starts, axis=1).T)
    return sums.reshape(len(weights), len(ends), places, -1).cumsum(axis=1)


def _correlated(problem: Latent, d: int) -> Spectrum:
    train, test = problem.matrices()
    theta = problem.coordinates(len(train)).theta
    # Independent random coefficients act as a sum of fixed problems, one for each feature.
    thetas = np.diag(theta) if problem.is_random else theta[:, None]
    eigenvalues, modes = np.linalg.eigh(train[:d, :d])
    kept = eigenvalues > d * np.finfo(float).eps * eigenvalues[-1]
    rank = float(kept.sum())
    # If nothing varies, one atom without weight stands in.
    eigenvalues, modes = (
        (eigenvalues[kept], modes[:, kept]) if rank else (np.ones(1), 0 * modes[:, :1])
    )
    best = modes.T @ (train[:d] @ thetas) / eigenvalues[:, None]
    missed = thetas.copy()
    missed[:d] -= modes @ best
    omitted = float(np.sum(missed * (train @ missed)))
    # Rounding error left here would count as noise, and be infinite at the peak.
    if omitted <= len(train) * np.finfo(float).eps * np.sum(thetas * (train @ thetas)):
        omitted = 0.0
    inner = modes.T @ test[:d, :d] @ modes
    cross = np.sum(best * (modes.T @ (test[:d] @ missed)), axis=1, keepdims=True)
    test_omitted = np.array([[np.sum(missed * (test @ missed))]])
    squares = np.sum(best**2, axis=1)[None]
    return Spectrum(
        eigenvalues,
        counts=np.full_like(squares, min(rank, 1)),
        power=squares * eigenvalues,
        test_counts=inner.diagonal()[None] / eigenvalues,
        test_power=squares * inner.diagonal(),
        rank=np.array([rank]),
        omitted=np.array([omitted]),
        test_omitted=test_omitted[0],
        coupling=np.block([[inner * (best @ best.T), cross], [cross.T, test_omitted]]),
    )
