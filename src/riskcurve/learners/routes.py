"""Estimate what each way of covering a grid of sizes would cost."""

from enum import Enum, auto

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.task import Task

# Costs are counted in operations of a large matrix product. These are the rough equivalents of
# a pass over one number in memory, and of the interpreter's share of one factorisation.
_PASS = 60.0
_CALL = 1.5e7


class Route(Enum):
    """How the sizes are covered."""

    SEPARATE = auto()
    COLUMNS = auto()
    ROWS = auto()


def cheapest_route(penalties: Floats | None, task: Task, n: Ints, d: Ints) -> Route:
    """The best route for ridge with these penalties; None stands for a learner that cannot nest."""
    if penalties is None or len(n) * len(d) == 1:
        return Route.SEPARATE
    penalised = bool(penalties.any())
    if min(len(n), len(d)) == 1 and len(n) * len(d) >= 100 and not penalised:
        return Route.COLUMNS if len(n) == 1 else Route.ROWS
    rows, columns, tests = n.astype(float), d.astype(float), float(len(task.X_test))
    decomposes, paths = len(penalties) > 1 or task.noise_gains, len(penalties)
    costs = {Route.SEPARATE: _separate(rows[:, None], columns, tests, decomposes).sum()}
    rescales = task.scale is not None and task.scale(int(d[0])) != task.scale(int(d[-1]))
    if len(d) > 1 and not (penalised and (rescales or task.norms)):
        costs[Route.COLUMNS] = paths * _nested(rows, columns[-1], tests, len(d), penalised).sum()
    if len(n) > 1 and not (penalised and task.noise_gains):
        costs[Route.ROWS] = paths * _nested(columns, rows[-1], tests, len(n), penalised).sum()
    return min(costs, key=costs.__getitem__)


def _separate(n: Floats, d: Floats, tests: float, decomposes: bool) -> Floats:
    short = np.minimum(n, d)
    solving = short**3 * (9 if decomposes else 1)
    # Raised, because dependent columns or rows send each fit down a slower path.
    return 1.5 * (n * d * short + solving + _PASS * d * (6 * n + 2 * tests) + _CALL)


def _nested(fixed: Floats, growing: float, tests: float, sizes: int, penalised: bool) -> Floats:
    short = np.minimum(fixed, growing)
    absorbed = growing if penalised else growing - short
    factoring = 3 * fixed * growing * short + tests * short**2
    updating = absorbed * (short * (4 * short + 5 * (tests + penalised * short)) + _CALL / 30)
    return factoring + updating + _PASS * (6 * fixed * growing + 3 * tests * sizes) + 4 * _CALL
