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
class Gaps:
    """The `parameters` that a fit's runs do not determine, and the `reasons`.

    `flat` holds the changes of the parameter vector that change no run's loss. `line` is the
    slope and intercept of log data on log size, if all runs lie on a rising one.
    """

    parameters: tuple[str, ...]
    reasons: tuple[str, ...]
    flat: Floats
    line: tuple[float, float] | None

    def leave_open(self, fitter: Fitter, theta: Floats, logs: Floats) -> Bools:
        """Whether laws that fit the runs equally well differ at each of these inputs."""
        slopes = fitter.law.linearise(theta[None], logs)[1][0]
        differ = (np.abs(self.flat @ slopes) > _INVOLVED).any(axis=0)
        if self.line is not None:
            differ |= np.abs(logs[1] - np.polyval(self.line, logs[0])) > _ON_THE_LINE
        return differ


def find_gaps(fitter: Fitter, theta: Floats) -> Gaps:
    """Look for directions in which the fit is flat, and for terms that could change places."""
    space, law = fitter.space, fitter.law
    slopes = space.basis @ law.linearise(theta[None], fitter.runs.logs)[1][0]
    directions, sizes, _ = np.linalg.svd(slopes, full_matrices=False)
    flat = directions.T[sizes <= _FLAT * sizes.max(initial=0)] @ space.basis
    moved = (np.abs(flat @ space.centring) > _INVOLVED).any(axis=0)
    open_names = {name for name, moves in zip(law.parameters, moved, strict=True) if moves}
    reasons = _reasons(fitter, open_names) if open_names else []
    if (line := _line(fitter)) is not None:
        open_names |= set(law.parameters[1 : 5 : 2 if fitter.tied else 1])
        if not fitter.tied and "floor" not in fitter.pins:
            open_names.add("floor")  # either term can go flat, and stand in for it
        reasons = ["data grows in step with size, so vary the data for each size"]
    return Gaps(tuple(p for p in law.parameters if p in open_names), tuple(reasons), flat, line)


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
