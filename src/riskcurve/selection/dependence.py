"""Signs that rows are not independent: they follow each other in time, or are near-copies.

Either would let a model look good by recalling a test row's neighbours.
"""

import math

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from riskcurve._types import Bools, Floats, Ints
from riskcurve.linalg.blas import matmul
from riskcurve.linalg.design import chunks
from riskcurve.linalg.kernels import squared_distances
from riskcurve.tables.equal_rows import copies, will_recur

_FEWEST_ROWS, _FEWEST_ROWS_WITH_A_CLOCK = 30, 100
# Chance gives a serial correlation of this many standard errors once in 30,000 tables.
_STDERRS = 4.0
# The serial correlation that counts: in the order of a date, and where only the file's order hints.
_WITH_A_DATE, _WITHOUT_A_DATE = 0.15, 0.3
# A series that wanders moves at nearly every row. One sorted into batches stays, then jumps.
_MOST_STAYS, _LEAST_TYPICAL_STEP = 0.25, 0.04
_COLUMNS_EXAMINED, _WEEK = 60, 7
_WANDERING = 0.6

# A row's near-copies are among its nearest so many rows, and the next is this many times further.
_MOST_COPIES, _GAP = 12, 3.0
# Near-copies matter if this share of the rows have one, and their targets differ by less than this
# share of what those of other close rows do, in mean square.
_SHARE_WITH_COPIES, _AGREEMENT = 0.1, 0.15
_BEYOND_CHANCE = 4
_ROWS_PROBED, _MOST_DIMENSIONS = 400, 64


def serial_correlation(values: Floats) -> Floats:
    """For each column, how much more alike its neighbours are than rows a little further apart.

    It is 0 for independent rows, and also for a smooth trend plus independent noise, which is what
    sorting by a feature makes. It is near 1 for a random walk. Ranks keep wild rows in check.
    """
    ranks = pd.DataFrame(values).rank().to_numpy()
    far = max(len(ranks) // 30, 6)
    lags = np.unique(np.linspace(far, 2 * far, 7).astype(int))
    next_door, next_week, *apart = (
        np.square(ranks[lag:] - ranks[:-lag]).mean(axis=0) for lag in (1, _WEEK, *lags)
    )
    if far >= 2 * _WEEK:  # in a daily series, a row's closest neighbour may be a week away
        next_door = np.minimum(next_door, next_week)
    apart = np.mean(apart, axis=0)
    return np.where(apart > 0, 1 - next_door / np.where(apart > 0, apart, 1), 0)


def depends_on_date(y: Floats, dates: Floats) -> bool:
    """Whether rows that are close in these dates are alike in their targets."""
    rows = np.flatnonzero(~np.isnan(dates))
    if len(rows) < max(_FEWEST_ROWS, 0.9 * len(dates)) or len(np.unique(dates[rows])) < 6:
        return False
    # Rows of one date go in a random order, since the file may be sorted by something else.
    order = rows[np.lexsort((np.random.default_rng(0).random(len(rows)), dates[rows]))]
    ordered, bar = _some_columns(y)[order], _bar(len(rows), _WITH_A_DATE)
    if serial_correlation(ordered).mean() > bar:
        return True
    # A file that is kept in the order of its dates is a log of events, in which a drift counts too.
    steps, ranks = np.diff(dates[rows]), pd.DataFrame(ordered).rank()
    is_log = (steps >= 0).all() or (steps <= 0).all()
    return bool(is_log and np.mean(np.square(ranks.diff())) < 2 * (1 - bar) * ranks.var().mean())


def follows_file_order(numbers: Floats, codes: Ints, y: Floats) -> bool:
    """Whether a table with no date looks like a series in time, given its numbers and its text.

    The target and the features must both wander. If the features do not, no model can tell where
    in time a row lies, and so none can recall its neighbours.
    """
    y, bar = _some_columns(y), _bar(len(y), _WITHOUT_A_DATE)
    if len(y) < _FEWEST_ROWS or serial_correlation(y).mean() <= bar or _is_sorted(y).all():
        return False
    if any(map(_comes_in_runs, [*codes.T, np.unique(y, axis=0, return_inverse=True)[1].ravel()])):
        return False
    numbers = _some_columns(numbers)
    frame = pd.DataFrame(numbers).ffill().bfill()
    numbers = frame.loc[:, frame.nunique() > min(20, len(y) // 3)].to_numpy()
    is_sorted = _is_sorted(numbers)
    if is_sorted.any():
        # A column that counts the rows is a clock. Any other is what the table was sorted by.
        steps = np.diff(numbers[:, is_sorted], axis=0)
        is_clock = np.ptp(steps, axis=0) <= 0.01 * np.abs(steps).max(axis=0)
        if (
            is_clock.any()
            and len(y) >= _FEWEST_ROWS_WITH_A_CLOCK
            and np.all(_wanders(y) & _is_rough(y))
        ):
            return True
    wanders = _wanders(numbers[:, ~is_sorted])
    if is_sorted.any():  # a function of the column that sorts the table is smooth, but for noise
        wanders &= _is_rough(numbers[:, ~is_sorted])
    return bool(len(wanders) and wanders.mean() >= 1 / 3)


def near_copies(numbers: Floats, codes: Ints, y: Floats) -> Ints | None:
    """A code for each row, which its copies and near-copies share; None if there are none."""
    # A number that names each row, such as a customer's, differs even between exact copies.
    whole = np.flatnonzero((numbers[:50] % 1 == 0).all(axis=0))
    names_rows = [j for j in whole if pd.Series(numbers[:, j]).is_unique]
    if len(names_rows) < numbers.shape[1] + codes.shape[1] and names_rows:
        numbers = np.delete(numbers, names_rows, axis=1)
    found = _by_distance(numbers, codes, y) if len(y) >= _FEWEST_ROWS else None
    if found is None:
        found = _exact_copies(numbers, codes, y)
    return None if found is None or will_recur(found) else found


def _exact_copies(numbers: Floats, codes: Ints, y: Floats) -> Ints | None:
    """Codes for equal rows, unless the columns are so few and coarse that chance makes as many."""
    if (found := copies(_cells(numbers, codes), y)) is None:
        return None
    by_chance = copies(_cells(*_scrambled(numbers, codes)), 0 * y)
    n_by_chance = 0 if by_chance is None else len(y) - by_chance.max() - 1
    return found if len(y) - found.max() >= _BEYOND_CHANCE * n_by_chance else None


def _cells(numbers: Floats, codes: Ints) -> Floats:
    cells = np.nan_to_num(numbers, nan=np.pi) if np.isnan(numbers.sum()) else numbers
    return np.column_stack([cells, codes]) if codes.size else cells


def _scrambled(numbers: Floats, codes: Ints) -> tuple[Floats, Ints]:
    """Each column in an order of its own, so that rows can be alike only by chance."""
    rng = np.random.default_rng(0)
    return rng.permuted(_some_columns(numbers), axis=0), rng.permuted(codes, axis=0)


def _by_distance(numbers: Floats, codes: Ints, y: Floats) -> Ints | None:
    points, probed = (
        _coordinates(numbers, codes),
        np.arange(0, len(y), math.ceil(len(y) / _ROWS_PROBED)),
    )
    neighbours, counts = _close_neighbours(points, probed)
    has_copy = counts > 0
    if has_copy.mean() < _SHARE_WITH_COPIES:
        return None
    rows, neighbours, counts = probed[has_copy], neighbours[has_copy], counts[has_copy]
    nearest, first_other = neighbours[:, 0], neighbours[np.arange(len(rows)), counts]
    by_chance = _close_neighbours(_coordinates(*_scrambled(numbers, codes)), probed)[1] > 0
    if (
        np.square(y[rows] - y[nearest]).sum()
        >= _AGREEMENT * np.square(y[rows] - y[first_other]).sum()
    ):
        return None
    if has_copy.sum() < _BEYOND_CHANCE * (by_chance.sum() + 2):
        return None
    neighbours, counts = _close_neighbours(points, np.arange(len(y)))
    rows, ranks = np.nonzero(np.arange(neighbours.shape[1]) < counts[:, None])
    links = sparse.coo_array(
        (np.ones(len(rows)), (rows, neighbours[rows, ranks])), shape=(len(y),) * 2
    )
    return pd.factorize(connected_components(links, directed=False)[1])[0]


def _close_neighbours(points: Floats, rows: Ints) -> tuple[Ints, Ints]:
    """The nearest others to each of these rows, and how many of them lie before a clear gap."""
    count = min(_MOST_COPIES + 1, len(points) - 1)
    neighbours, distances = np.empty((len(rows), count), np.intp), np.empty((len(rows), count))
    for part in chunks(len(rows), len(points), cells=2**21):
        squares = np.ascontiguousarray(squared_distances(points, points[rows[part]]).T)
        squares[np.arange(len(squares)), rows[part]] = np.inf
        nearest = np.argpartition(squares, count - 1, axis=1)[:, :count]
        squares = np.take_along_axis(squares, nearest, axis=1)
        order = squares.argsort(axis=1, kind="stable")
        neighbours[part], distances[part] = (
            np.take_along_axis(a, order, axis=1) for a in (nearest, np.sqrt(squares))
        )
    is_gap = distances[:, 1:] > _GAP * distances[:, :-1]
    return neighbours, np.where(is_gap.any(axis=1), count - 1 - is_gap[:, ::-1].argmax(axis=1), 0)


def _coordinates(numbers: Floats, codes: Ints) -> Floats:
    """The rows as points: numbers in standard units, and each level at a random place."""
    rng, is_wide = np.random.default_rng(0), numbers.shape[1] > _MOST_DIMENSIONS
    points = np.zeros((len(numbers), _MOST_DIMENSIONS if is_wide else numbers.shape[1]))
    for part in chunks(numbers.shape[1], len(numbers), least=_MOST_DIMENSIONS):
        block = pd.DataFrame(
            numbers[:, part] / np.maximum(np.fmax.reduce(np.abs(numbers[:, part])), 1e-300)
        )
        block = np.nan_to_num(((block - block.mean()) / block.std()).to_numpy(), posinf=0, neginf=0)
        # A random projection keeps distances well enough to tell a copy.
        points += (
            matmul(block, rng.normal(size=(block.shape[1], _MOST_DIMENSIONS)) / 8)
            if is_wide
            else block
        )
    of_levels = sum(rng.normal(size=(column.max() + 2, 8))[column] for column in codes.T) / np.sqrt(
        8
    )
    return np.column_stack([points, of_levels]) if codes.size else points


def _bar(n_rows: int, least: float) -> float:
    return max(least, _STDERRS / math.sqrt(n_rows))


def _some_columns(values: Floats) -> Floats:
    return values[:, :: max(math.ceil(values.shape[1] / _COLUMNS_EXAMINED), 1)]


def _is_sorted(values: Floats) -> Bools:
    """Whether each column only rises or only falls, but for a new start now and then."""
    steps = np.diff(values, axis=0)
    rises, falls = np.sum(steps > 0, axis=0), np.sum(steps < 0, axis=0)
    return np.minimum(rises, falls) <= 0.1 * (rises + falls)


def _comes_in_runs(codes: Ints) -> bool:
    """Whether rows of a level stand together, though it has several and they are not all alone."""
    n_levels = len(np.unique(codes))
    n_changes = int(np.count_nonzero(np.diff(codes)))
    return 1 < n_levels <= len(codes) / 3 and n_changes < 1.5 * n_levels


def _wanders(values: Floats) -> Bools:
    steps = np.square(np.diff(pd.DataFrame(values).rank().to_numpy(), axis=0))
    stays = np.mean(steps == 0, axis=0) > _MOST_STAYS
    jumps = np.median(steps, axis=0) < _LEAST_TYPICAL_STEP * steps.mean(axis=0)
    return (serial_correlation(values) > _WANDERING) & ~stays & ~jumps


def _is_rough(values: Floats) -> Bools:
    """Whether each column bends as a random walk does: at twice the lag, twice the mean square.

    Independent noise bends equally at every lag, and a smooth curve sixteen times as much.
    """
    bends = [
        np.square(values[2 * k :] - 2 * values[k:-k] + values[: -2 * k]).mean(axis=0)
        for k in (1, 2, 4)
    ]
    growth = np.array(bends[1:]) / np.maximum(bends[:2], 1e-300)
    return (growth.max(axis=0) < 3.5) & (growth.min(axis=0) > 1.1) & (growth.prod(axis=0) > 2)
