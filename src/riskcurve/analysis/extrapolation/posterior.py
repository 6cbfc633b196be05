"""Weigh hypotheses about the signal and the noise by how well each explains the targets.

Notes
-----
A hypothesis gives the population's eigenvalue e the signal variance ``P ~ e^alignment``, and adds
noise. Along a mode of the sample the target is then normal, with the variance
``noise + sum(P |kappa|^2 / |e + kappa|^2)``, where kappa is the effective penalty continued to
minus that mode's eigenvalue. Ridge on n rows has the test error
``(noise + sum(P kappa^2 / (e + kappa)^2)) / (1 - df2 / n)`` at any kappa with ``df1 <= n``.
"""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats
from riskcurve.analysis.extrapolation.spectrum import SpectrumEstimate
from riskcurve.formulas.kappa import solve_kappa
from riskcurve.learners.linear import FilterPath

# The grid of hypotheses: each alignment, with each log of the ratio of signal to noise.
_ALIGNMENTS = np.linspace(0, 2.5, 11)
_LOG_ODDS = np.r_[np.arange(-9, 10, 0.5), np.arange(10, 40, 2)]
# The effective penalties among which the best is sought.
_KAPPAS = 64

# The prior of the alignment is normal. At 1, the coefficients favour no direction.
_USUAL_ALIGNMENT = 1.0
_ALIGNMENT_SCALE = 0.35
# That of the log odds is Student's t, whose tails leave room for a nearly noiseless target.
_USUAL_ODDS = 0.7
_ODDS_SCALE = 1.3
_ODDS_FREEDOM = 3


@dataclass(frozen=True)
class Posterior:
    """Hypotheses, each with a row of `power` over the atoms, a `noise` variance and a weight."""

    population: SpectrumEstimate
    power: Floats
    noise: Floats
    weights: Floats

    @classmethod
    def of(
        cls, path: FilterPath, population: SpectrumEstimate, tempering: float = 1.0
    ) -> "Posterior":
        """Weigh a grid of them, by the targets' marginal likelihood to the power `tempering`."""
        alignment, odds = (a.ravel() for a in np.meshgrid(_ALIGNMENTS, _LOG_ODDS))
        power = population.counts * population.shape ** alignment[:, None]
        power *= (np.exp(odds) / power.sum(axis=1))[:, None]
        variances = 1 + power @ _overlaps(path, population)
        rows, energy = len(path.y_reduced), np.square(path.y_along_modes).mean(axis=1)
        noise = ((energy / variances).sum(axis=1) + path.least_squares_error.mean()) / rows
        deviance = tempering * (rows * np.log(noise) + np.log(variances).sum(axis=1))
        deviance += np.square((alignment - _USUAL_ALIGNMENT) / _ALIGNMENT_SCALE)
        distance = np.square((odds - _USUAL_ODDS) / _ODDS_SCALE)
        deviance += (_ODDS_FREEDOM + 1) * np.log1p(distance / _ODDS_FREEDOM)
        weights = np.exp((deviance.min() - deviance) / 2)
        kept = weights > 1e-4
        power *= noise[:, None]
        return cls(population, power[kept], noise[kept], weights[kept] / weights[kept].sum())

    def quantiles(self, values: Floats, levels: list[float]) -> Floats:
        """The quantiles of each column of `values`, which has a row for each hypothesis."""
        order = np.argsort(values, axis=0)
        weights, values = self.weights[order], np.take_along_axis(values, order, axis=0)
        below = weights.cumsum(axis=0) - weights / 2
        return np.array([np.interp(levels, *c) for c in zip(below.T, values.T, strict=True)]).T

    def errors(self, n: Floats) -> Floats:
        """Ridge's test error at its best penalty, by hypothesis and number of rows."""
        e, counts = self.population.shape, self.population.counts
        free = np.maximum(n - 1.0, 1e-3)
        least = solve_kappa(self.population.spectrum, free, np.full(len(n), 1e-4 * e[-1]))[0]
        errors = np.empty((len(self.noise), len(n)))
        for k, kappas in enumerate(np.geomspace(least, least + 1e3, _KAPPAS, axis=1)):
            missed = kappas / (e[:, None] + kappas)
            gap = np.maximum(1 - counts @ np.square(1 - missed) / free[k], 1e-12)
            errors[:, k] = ((self.noise[:, None] + self.power @ np.square(missed)) / gap).min(1)
        return errors * (1 + 1 / n)


def _overlaps(path: FilterPath, population: SpectrumEstimate) -> Floats:
    """The variance along each mode of the sample, for unit signal at each atom."""
    rows, squares = len(path.y_reduced), np.square(path.svd.s) / path.svd.max_eigenvalue
    e = population.eigenvalues[:, None] / path.svd.max_eigenvalue
    counts = population.counts[:, None]
    # The sample's resolvent is taken a little off the real axis, which smooths over its poles.
    points = squares * (1 + 1j / np.sqrt(rows))
    resolvent = (1 / (squares[:, None] - points)).sum(axis=0) - (rows - len(squares)) / points
    nearness = 1 / np.square(np.abs(e + 1 / resolvent))
    # Scaled to be exact for coefficients that favour no direction.
    return nearness * squares / (counts * e * nearness).sum(axis=0)
