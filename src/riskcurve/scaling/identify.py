"""Which parameters and predictions the runs leave open."""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Bools, Floats
from riskcurve.scaling.fitter import Fitter

_FLAT = 1e-7
_INVOLVED = 1e-4
# Runs lie on one line in log size and log data if none is further from it than this.
_ON_THE_LINE = 0.05


@dataclass(frozen=True, eq=False)
class FlatDirections:
    """The changes of the parameter vector `theta` that change no run's loss, a row each."""

    theta: Floats
    directions: Floats

    @classmethod
    def at(cls, fitter: Fitter, theta: Floats, basis: Floats) -> "FlatDirections":
        """Find them among the combinations of the rows of `basis`."""
        slopes = basis @ fitter.law.linearise(theta[None], fitter.runs.logs)[1][0]
        vectors, sizes, _ = np.linalg.svd(slopes, full_matrices=False)
        return cls(theta, vectors.T[sizes <= _FLAT * sizes.max(initial=0)] @ basis)


@dataclass(frozen=True, eq=False)
class Gaps:
    """The `parameters` that a fit's runs do not determine, and the `reasons`.

    `line` is the slope and intercept of log data on log size, if all runs lie on a rising one.
    """

    parameters: tuple[str, ...]
    reasons: tuple[str, ...]
    flat: tuple[FlatDirections, ...]
    line: tuple[float, float] | None

    def leave_open(self, fitter: Fitter, logs: Floats) -> Bools:
        """Whether laws that fit the runs equally well differ at each of these inputs."""
        differ = np.zeros(logs.shape[1], bool)
        for flat in self.flat:
            slopes = fitter.law.linearise(flat.theta[None], logs)[1][0]
            differ |= (np.abs(flat.directions @ slopes) > _INVOLVED).any(axis=0)
        if self.line is not None:
            differ |= np.abs(logs[1] - np.polyval(self.line, logs[0])) > _ON_THE_LINE
        return differ


def find_gaps(fitter: Fitter, theta: Floats) -> Gaps:
    """Look for directions in which the fit is flat, and for terms that could change places.

    Where many laws fit equally well, rounding decides which the solver returns. That may be one
    whose term has died out at some runs, which hides its trade with the floor. So the directions
    are also found at a typical law, where they depend on the layout of the runs alone.
    """
    space, law = fitter.space, fitter.law
    of_terms = np.array([name not in law.further for name in space.names], bool)
    flat = (
        FlatDirections.at(fitter, theta, space.basis),
        FlatDirections.at(fitter, _typical_law(fitter, theta), space.basis[of_terms]),
    )
    directions = np.vstack([each.directions for each in flat])
    moved = (np.abs(directions @ space.centring) > _INVOLVED).any(axis=0)
    open_names = {name for name, moves in zip(law.parameters, moved, strict=True) if moves}
    reasons = _reasons(fitter, open_names) if open_names else []
    if (line := _line(fitter)) is not None:
        open_names |= set(law.parameters[1 : 5 : 2 if fitter.tied else 1])
        if not fitter.tied and "floor" not in fitter.pins:
            open_names.add("floor")  # either term can go flat, and stand in for it
        reasons = ["data grows in step with size, so vary the data for each size"]
    return Gaps(tuple(p for p in law.parameters if p in open_names), tuple(reasons), flat, line)


def _typical_law(fitter: Fitter, theta: Floats) -> Floats:
    """A law whose floor and terms are of one size, each term falling by e across the runs."""
    runs, terms = fitter.runs, len(fitter.law.axes)
    log_height = runs.log_loss.mean() - np.log(terms + 1)
    exponents = 1 / np.maximum(np.ptp(runs.logs[:terms], axis=1), 1)
    typical = theta.copy()
    typical[0] = np.exp(log_height)
    typical[1 : 2 * terms : 2] = log_height + exponents * runs.logs[:terms].mean(axis=1)
    typical[2 : 2 * terms + 1 : 2] = exponents
    return fitter.space.vectors(fitter.space.nearest(typical[None]))[0]


def _reasons(fitter: Fitter, names: set[str]) -> list[str]:
    runs, reasons = fitter.runs, []
    for axis, amounts in zip(fitter.law.axes, runs.amounts, strict=False):
        if f"{axis}_coef" in names and (count := len(np.unique(amounts))) < 3:
            values = "one value" if count == 1 else "two values"
            reasons.append(f"{axis} takes only {values}, and a term needs three")
    if "data_decay" in names and (runs.amounts[1] == runs.amounts[2]).all():
        reasons.append("no run repeats its data")
    return reasons or [
        "other values fit just as well, as when the loss does not fall with an input"
    ]


def _line(fitter: Fitter) -> tuple[float, float] | None:
    # A pinned parameter says which term is which.
    if len(fitter.law.axes) < 2 or fitter.pins.keys() & set(fitter.law.parameters[1:5]):
        return None
    centre = fitter.runs.logs[:2].mean(axis=1)
    size, data = fitter.runs.logs[:2] - centre[:, None]
    if min(np.ptp(size), np.ptp(data)) < _ON_THE_LINE:
        return None
    slope = float(size @ data / (size @ size))
    if slope <= 0 or np.abs(data - slope * size).max() > _ON_THE_LINE:
        return None
    return slope, float(centre[1] - slope * centre[0])
