"""Choose how to cover a grid of sizes, by the rough cost of each exact route.

Costs are in the units of `linalg.costs`. Their weights need only rank the routes, since every
route gives the same scores.
"""

from enum import Enum, auto

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.curves.scores import Task
from riskcurve.learners.base import Learner
from riskcurve.linalg.costs import CALL, PASS

# With more penalties than this, one decomposition at each size is the usual route.
_MOST_NESTED_PATHS = 8
# Least squares at this many sizes along one axis always takes the nested path.
_ALWAYS_NESTED = 100
# A decomposition costs this many times as much as a direct solve of the same order.
_DECOMPOSITION_FACTOR = 9
# Dependent columns or rows send a separate fit of least squares down a slower path.
_LEAST_SQUARES_FACTOR = 1.5


class Route(Enum):
    """How a grid of sizes is covered: by separate fits, or by paths along d or along n."""

    SEPARATE = auto()
    COLUMNS = auto()
    ROWS = auto()


def cheapest_route(penalties: Floats | None, task: Task, n: Ints, d: Ints) -> Route:
    """The best route for ridge with these penalties; None stands for a learner that cannot nest."""
    n_sizes = len(n) * len(d)
    if penalties is None or n_sizes == 1:
        return Route.SEPARATE
    penalised = bool(penalties.any())
    has_one_axis = min(len(n), len(d)) == 1
    if has_one_axis and n_sizes >= _ALWAYS_NESTED and not penalised:
        return Route.COLUMNS if len(n) == 1 else Route.ROWS

    rows, columns, n_paths = n.astype(float), d.astype(float), len(penalties)
    n_predicted = float(len(task.test) + (0 if task.is_squared else len(task.train)))
    decomposes = n_paths > 1 or task.noise_gains
    shares_gram = can_share_gram(task, d)
    separate = _separate_cost(rows[:, None], columns, n_predicted, decomposes, shares_gram).sum()
    costs = {Route.SEPARATE: separate * (1.0 if penalised else _LEAST_SQUARES_FACTOR)}
    # A penalised path along d cannot rescale the features or give norms, and one along n cannot
    # give noise gains.
    rescales = task.scale_at(d[0]) != task.scale_at(d[-1])
    if len(d) > 1 and not (penalised and (rescales or task.norms)):
        each = _nested_cost(rows, columns[-1], n_predicted, len(d), penalised)
        costs[Route.COLUMNS] = n_paths * each.sum()
    if len(n) > 1 and not (penalised and task.noise_gains):
        each = _nested_cost(columns, rows[-1], n_predicted, len(n), penalised)
        costs[Route.ROWS] = n_paths * each.sum()
    return min(costs, key=costs.__getitem__)


def is_worth_compressing(task: Task, grid: tuple[int, int, int], route: Route) -> bool:
    """Whether to replace a tall test set by a few rows with the same squared errors."""
    if not task.is_squared or task.has_error_rate or task.noise_gains:
        return False
    n_compressed = task.test.n_features + task.test.y.shape[1] + len(task.tracked)
    n_fits = grid[0] * grid[1] * grid[2]
    # A path along d predicts all its sizes in one pass over the test rows.
    is_reused = route is not Route.COLUMNS or grid[0] > 2
    return min(len(task.test), n_fits) > 2 * n_compressed and is_reused


def divisions(learner: Learner, grid: tuple[int, int], is_scaled: bool) -> tuple[int, int]:
    """Into how many parts the axes n and d can be cut without cutting a nested path.

    If the features shrink as they widen (`is_scaled`), one penalty is not nested in d.
    """
    penalties = learner.penalties(learner.values)
    if penalties is None or len(penalties) > _MOST_NESTED_PATHS:
        return grid
    runs_along_n = (penalties.any() and is_scaled) or grid[0] > grid[1]
    return (1, grid[1]) if runs_along_n else (grid[0], 1)


def repeat_cost(learner: Learner, n_rows: int, shape: tuple[int, int], n_paths: int) -> float:
    """About how many operations a repeat on `n_rows` rows takes; infinite if that is not known."""
    if not learner.is_spectral:
        return np.inf
    return n_rows * shape[1] * (min(shape) + len(learner.values)) * n_paths


def can_share_gram(task: Task, d: Ints) -> bool:
    """Whether separate fits at each `d` gain by slicing the Gram matrix of the widest one."""
    return len(d) > 2 and task.scale is None


def _separate_cost(
    n: Floats, d: Floats, n_predicted: float, decomposes: bool, shares_gram: bool
) -> Floats:
    """One fit to n rows and d features, and its predictions.

    With `shares_gram`, only the widest fit pays for a Gram matrix.
    """
    order = np.minimum(n, d)
    gram = n * d * order * (d == d[-1] if shares_gram else 1)
    solving = order**3 * (_DECOMPOSITION_FACTOR if decomposes else 1)
    passes = PASS * d * (12 * n + 4 * n_predicted)
    return gram + solving + passes + 3 * CALL


def _nested_cost(
    fixed: Floats, growing: float, n_predicted: float, n_sizes: int, penalised: bool
) -> Floats:
    """One path, on which one side of the design is `fixed` and the other grows to `growing`."""
    order = np.minimum(fixed, growing)
    factoring = 3 * fixed * growing * order + n_predicted * order**2
    # Without a penalty, only the sizes past the threshold need the factor to be updated.
    n_updates = growing if penalised else growing - order
    n_carried = n_predicted + order if penalised else n_predicted
    updating = n_updates * (order * (4 * order + 5 * n_carried) + CALL / 10)
    passes = PASS * (12 * fixed * growing + 6 * n_predicted * n_sizes)
    return factoring + updating + passes + 12 * CALL
