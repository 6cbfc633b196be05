"""Estimate the spectrum of the population from that of a sample.

Notes
-----
Ridge at the penalty alpha on n rows has the degrees of freedom ``df = sum(s^2 / (s^2 + alpha))``.
They equal ``sum(e / (e + kappa))`` over the population's eigenvalues e, at
``kappa = alpha / (n - df)``. So a sample reveals that sum from some least kappa upwards. The
eigenvalues that it cannot resolve are taken to carry on along a power law, up to the last column.
"""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats
from riskcurve.formulas.spectrum import Spectrum
from riskcurve.linalg.svd import Svd

# The spectrum has this many distinct eigenvalues, and is matched at this many penalties.
_ATOMS = 36
_PENALTIES = 40
# The weight of the penalty on bends in log eigenvalue against log rank.
_STIFFNESS = 0.03
_MOST_STEPS = 30


@dataclass(frozen=True)
class SpectrumEstimate:
    """Falling `eigenvalues`, each of which stands for `counts` directions."""

    eigenvalues: Floats
    counts: Floats

    @classmethod
    def of(cls, svd: Svd) -> "SpectrumEstimate":
        """The smooth spectrum whose degrees of freedom match those of a design of positive rank."""
        rows, squares = svd.design.shape[0], np.square(svd.s)
        edges = np.unique(np.rint(np.geomspace(1, _directions(svd) + 1, _ATOMS + 1)))
        counts, ranks = np.diff(edges), np.sqrt(edges[:-1] * (edges[1:] - 1))
        alphas = np.geomspace(squares[-1] / 10, 3 * squares[0], _PENALTIES)[:, None]
        freedom = (squares / (squares + alphas)).sum(axis=1)
        slack = rows - len(squares) + (alphas / (squares + alphas)).sum(axis=1)
        start = np.interp(ranks, np.arange(1, len(squares) + 1), np.log(squares / rows))
        start -= np.log(np.maximum(ranks / len(squares), 1))
        logs = _fitted_logs(start, counts, _curvature(np.log(ranks)), alphas[:, 0] / slack, freedom)
        order = np.argsort(-logs)
        return cls(np.exp(logs[order]), counts[order])

    @property
    def shape(self) -> Floats:
        """The eigenvalues as shares of the first, on which alone tuned ridge's error depends."""
        return self.eigenvalues / self.eigenvalues[0]

    @property
    def spectrum(self) -> Spectrum:
        """The `shape`, as the deterministic equivalents take it."""
        counts, none = self.counts[None, ::-1], np.zeros(1)
        rank = counts.sum(axis=1)
        return Spectrum(self.shape[::-1], counts, counts, counts, counts, rank, none, none)


def _directions(svd: Svd) -> int:
    """The population's rank: a column that is constant so far may yet vary."""
    rows, columns = svd.design.shape
    if len(svd.s) > 0.9 * rows:
        return columns
    return len(svd.s) + int(np.sum(svd.design.squares == 0))


def _curvature(x: Floats) -> Floats:
    """The matrix that takes values at `x` to changes of slope, scaled as in an integral."""
    slopes = np.diff(np.eye(len(x)), axis=0) / np.diff(x)[:, None]
    return np.diff(slopes, axis=0) / np.sqrt(x[2:] - x[:-2])[:, None]


def _fitted_logs(
    logs: Floats, counts: Floats, bends: Floats, kappas: Floats, freedom: Floats
) -> Floats:
    """Log eigenvalues that give `freedom` at `kappas` and bend little, by damped Gauss-Newton."""
    roughness = _STIFFNESS**2 * bends.T @ bends
    for _ in range(_MOST_STEPS):
        kept = 1 / (1 + kappas[:, None] * np.exp(-logs))
        found = kept @ counts
        jacobian = kept * (1 - kept) * counts / found[:, None]
        curvature = jacobian.T @ jacobian + roughness + 1e-5 * np.eye(len(logs))
        step = np.linalg.solve(curvature, jacobian.T @ np.log(freedom / found) - roughness @ logs)
        longest = np.abs(step).max()
        logs = logs + step / max(longest, 1)
        if longest < 1e-3:
            break
    return logs
