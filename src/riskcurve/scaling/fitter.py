"""One fitter for every law: the global optimum, and refits near it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcurve._types import Floats
from riskcurve.scaling.laws import Law, law_for
from riskcurve.scaling.runs import Runs
from riskcurve.scaling.solver import Solver
from riskcurve.scaling.space import Space
from riskcurve.scaling.starts import scan

_TOLERANCE, _REFIT_TOLERANCE = 1e-10, 1e-4
# The log of the share of a typical loss below which a term may be idle.
_FAINT = -7.0
# Cells in one batch of fits: few enough that the solver's arrays stay in cache.
_BATCH_CELLS = 24_000


@dataclass(frozen=True, eq=False)
class Fitter:
    """A law, its constraints and its runs."""

    runs: Runs
    pins: Mapping[str, float]
    tied: bool
    delta: float

    @cached_property
    def law(self) -> Law:
        """The law that these runs call for."""
        return law_for(self.runs.inputs)

    @cached_property
    def space(self) -> Space:
        """The coordinates of the free parameters."""
        centre, level = self.runs.logs.mean(axis=1), float(self.runs.log_loss.mean())
        return Space.around(self.law, centre, level, self.pins, self.tied)

    @property
    def needed(self) -> int:
        """The fewest different runs that leave anything over to judge the fit by."""
        return len(self.space.names) + 1

    def optimum(self) -> Floats:
        """The parameter vector of least objective."""
        runs = self.runs
        # The scan knows nothing of constraints or further parameters, so those need more starts.
        scanned = len(self.space.names) == 2 * len(self.law.axes) + 1 and not self.law.further
        count = _starts_for(runs.distinct) if scanned else 36
        starts = self.space.nearest(scan(self.law, runs.logs, runs.log_loss, count))
        found, objectives = self._minimise(starts, np.ones((len(starts), len(runs))), _TOLERANCE)
        return self._without_idle_terms(found[np.nanargmin(objectives)])

    def refit(self, theta: Floats, counts: Floats) -> Floats:
        """The optimum nearest `theta` for each row of weights on the runs."""
        starts = np.repeat(self.space.nearest(theta[None]), len(counts), axis=0)
        return self._minimise(starts, counts, _REFIT_TOLERANCE)[0]

    def residuals(self, theta: Floats) -> Floats:
        """Each run's log loss less the law's."""
        return self.runs.log_loss - np.log(self.law.loss(theta[None], self.runs.logs)[0])

    def objective(self, theta: Floats) -> float:
        """The summed Huber loss of the residuals."""
        residuals = self.residuals(theta)
        pull = residuals.clip(-self.delta, self.delta)
        return float(pull @ (residuals - pull / 2))

    def _without_idle_terms(self, theta: Floats) -> Floats:
        """A term that ought to vanish only fades, being logged, so try the fit without it."""
        z = self.space.nearest(theta[None])
        faint = np.array([name.endswith("_coef") for name in self.space.names], bool) & (z < _FAINT)
        if not faint.any():
            return theta
        start = np.where(faint, self.space.low, z)
        bare = self._minimise(start, np.ones((1, len(self.runs))), _TOLERANCE)[0][0]
        return min(theta, bare, key=self.objective)

    def _minimise(self, starts: Floats, counts: Floats, tolerance: float) -> tuple[Floats, Floats]:
        solver = Solver(self.law, self.space, self.runs.logs, self.runs.log_loss, self.delta)
        rows = max(1, _BATCH_CELLS // len(self.runs))
        batches = [
            solver.minimise(starts[first : first + rows], counts[first : first + rows], tolerance)
            for first in range(0, len(starts), rows)
        ]
        z, objectives = map(np.concatenate, zip(*batches, strict=True))
        return self.space.vectors(z), objectives


def _starts_for(runs: int) -> int:
    """Few runs make a rough objective with several minima; many make a smooth one."""
    return min(max(3, 150_000 // runs**2), 72)
