"""Signs that rows are not independent: they follow each other in time, or are near-copies.

Either would let a model look good by recalling a test row's neighbours.
"""

import math
from collections.abc import Iterator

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
# A text column with a few long runs may mark phases of a series, such as before and after. With
# more runs than this, the table was sorted by it.
_MOST_PHASES = 4
_FEWEST_DATES = 6

# A row's near-copies end where the next nearest row is this many times further away.
_GAP = 3.0
# The most near-copies that one row may have. A large table allows more, as long as it would still
# hold `_FEWEST_DISTINCT` distinct rows; otherwise a whole class could pass for copies.
_MOST_COPIES, _MOST_COPIES_IF_LARGE, _FEWEST_DISTINCT = 12, 60, 20
# Near-copies matter if this share of the rows have one, and their targets differ by less than this
# share of what those of other close rows do, in mean square.
_SHARE_WITH_COPIES, _AGREEMENT = 0.1, 0.15
# If nearly all rows have one, they are repeated measurements, whose targets may differ by more.
_NEARLY_ALL, _LOOSE_AGREEMENT = 0.8, 0.5
_BEYOND_CHANCE = 4
_ROWS_PROBED, _ROWS_COMPARED, _MOST_DIMENSIONS = 400, 4000, 64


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
    if (
        len(rows) < max(_FEWEST_ROWS, 0.9 * len(dates))
        or len(np.unique(dates[rows])) < _FEWEST_DATES
    ):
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


def is_panel_in_time(y: Floats, dates: Floats, numbers: Floats, codes: Ints) -> bool:
    """Whether the rows follow several units, such as firms, that each resemble their own past."""
    moments = pd.factorize(dates, sort=True)[0]
    n_dates = int(moments.max()) + 1
    if len(y) < _FEWEST_ROWS or not _FEWEST_DATES <= n_dates <= len(y) / 2:
        return False
    ranks = pd.DataFrame(_some_columns(y)).rank()
    whole = numbers[:, _seem_whole(numbers)]
    for column in [*_some_columns(codes).T, *_some_columns(whole).T]:
        units = pd.factorize(column, use_na_sentinel=False)[0]
        n_pairs = len(np.unique(units * (n_dates + 1) + moments))
        # A panel has one row for each unit and date, and has it for many of those pairs.
        if n_pairs < 0.95 * len(y) or (units.max() + 1) * n_dates > 3 * len(y):
            continue
        order = np.lexsort((moments, units))
        centred = (ranks - ranks.groupby(units).transform("mean")).to_numpy()[order]
        products = (centred[1:] * centred[:-1])[np.diff(units[order]) == 0]
        if products.mean() > _bar(len(products), _WITHOUT_A_DATE) * np.mean(centred**2):
            return True
    return False


def follows_file_order(numbers: Floats, codes: Ints, y: Floats) -> bool:
    """Whether a table with no date looks like a series in time, given its numbers and its text.

    The target and the features must both wander. If the features do not, no model can tell where
    in time a row lies, and so none can recall its neighbours.
    """
    y, bar = _some_columns(y), _bar(len(y), _WITHOUT_A_DATE)
    if len(y) < _FEWEST_ROWS or serial_correlation(y).mean() <= bar or _is_sorted(y).all():
        return False
    classes = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    if _comes_in_runs(classes, 1) or any(_comes_in_runs(each, _MOST_PHASES) for each in codes.T):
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
    unsorted = numbers[:, ~is_sorted]
    wanders = _wanders(unsorted)
    is_random_walk = wanders & _is_rough(unsorted)
    if is_sorted.any():  # a function of the column that sorts the table is smooth, but for noise
        wanders = is_random_walk
    return bool(is_random_walk.sum() >= 2 or (len(wanders) and wanders.mean() >= 1 / 3))


def near_copies(numbers: Floats, codes: Ints, y: Floats) -> Ints | None:
    """A code for each row, which its copies and near-copies share; None if there are none."""
    # A number that names each row, such as a customer's, differs even between exact copies.
    whole = np.flatnonzero(_seem_whole(numbers))
    names_rows = [j for j in whole if pd.Series(numbers[:, j]).is_unique]
    if len(names_rows) < numbers.shape[1] + codes.shape[1] and names_rows:
        numbers = np.delete(numbers, names_rows, axis=1)
    found = _by_distance(numbers, codes, y) if len(y) >= _FEWEST_ROWS else None
    if found is None:
        found = _exact_copies(numbers, codes, y)
    if found is None:
        return None
    # New rows will repeat those of a coarse table too, but never a measurement to all its digits.
    is_coarse = 2 * max(pd.DataFrame(_some_columns(numbers)).nunique(), default=0) <= found.max()
    return None if is_coarse and will_recur(found) else found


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
    points, rng = _coordinates(numbers, codes), np.random.default_rng(0)
    cell = next(_nearby_sets(points, np.arange(len(y)), rng))
    probed = np.arange(0, len(cell), math.ceil(len(cell) / _ROWS_PROBED))
    neighbours, counts = _close_neighbours(points[cell], probed)
    has_copy = counts > 0
    if has_copy.mean() < _SHARE_WITH_COPIES:
        return None
    rows, neighbours, counts = cell[probed[has_copy]], cell[neighbours[has_copy]], counts[has_copy]
    nearest, first_other = neighbours[:, 0], neighbours[np.arange(len(rows)), counts]
    agreement = _LOOSE_AGREEMENT if has_copy.mean() > _NEARLY_ALL else _AGREEMENT
    of_copies, of_others = (np.square(y[rows] - y[each]).sum() for each in (nearest, first_other))
    if of_copies >= agreement * of_others:
        return None
    scrambled = _coordinates(*_scrambled(numbers, codes))
    scrambled = scrambled[next(_nearby_sets(scrambled, np.arange(len(y)), rng))]
    by_chance = np.count_nonzero(_close_neighbours(scrambled, probed)[1])
    return _linked(points, rng) if has_copy.sum() >= _BEYOND_CHANCE * (by_chance + 2) else None


def _linked(points: Floats, rng: np.random.Generator) -> Ints:
    """A code for each row, which it shares with its close neighbours and with theirs."""
    n_rows, pairs = len(points), []
    # A cut parts a few rows from their copies, so a table that needs cuts is cut in three ways.
    for _ in range(1 if n_rows <= _ROWS_COMPARED else 3):
        for cell in _nearby_sets(points, np.arange(n_rows), rng):
            neighbours, counts = _close_neighbours(points[cell], np.arange(len(cell)))
            rows, ranks = np.nonzero(np.arange(neighbours.shape[1]) < counts[:, None])
            pairs.append(cell[np.array([rows, neighbours[rows, ranks]])])
    ends = np.hstack(pairs)
    links = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(n_rows, n_rows))
    return pd.factorize(connected_components(links, directed=False)[1])[0]


def _nearby_sets(points: Floats, rows: Ints, rng: np.random.Generator) -> Iterator[Ints]:
    """Halve the rows across random directions, until each set is small enough to compare whole.

    This is a random projection tree, which keeps the work in proportion to the rows.
    """
    if len(rows) <= _ROWS_COMPARED:
        yield rows
        return
    along = matmul(points[rows], rng.normal(size=(points.shape[1], 1)))[:, 0]
    for half in np.split(rows[along.argpartition(len(rows) // 2)], [len(rows) // 2]):
        yield from _nearby_sets(points, half, rng)


def _close_neighbours(points: Floats, rows: Ints) -> tuple[Ints, Ints]:
    """The nearest others to each of these rows, and how many of them lie before a clear gap."""
    most = int(np.clip(len(points) // _FEWEST_DISTINCT, _MOST_COPIES, _MOST_COPIES_IF_LARGE))
    count = min(most + 1, len(points) - 1)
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
    of_levels = sum(rng.normal(size=(column.max() + 2, 8))[column] for column in codes.T)
    return np.column_stack([points, of_levels / np.sqrt(8)]) if codes.size else points


def _seem_whole(numbers: Floats) -> Bools:
    """Whether each column holds whole numbers, to judge by its first rows."""
    return (numbers[:50] % 1 == 0).all(axis=0)


def _bar(n_rows: int, least: float) -> float:
    """The serial correlation to beat: `least`, or more if the rows are so few that chance could."""
    return max(least, _STDERRS / math.sqrt(n_rows))


def _some_columns(values: np.ndarray) -> np.ndarray:
    return values[:, :: max(math.ceil(values.shape[1] / _COLUMNS_EXAMINED), 1)]


def _is_sorted(values: Floats) -> Bools:
    """Whether each column only rises or only falls, but for a new start now and then."""
    steps = np.diff(values, axis=0)
    rises, falls = np.sum(steps > 0, axis=0), np.sum(steps < 0, axis=0)
    # A new start is a long way back. A series that grows has its setbacks too, but they are small.
    forward = steps * np.where(rises >= falls, 1, -1)
    n_back, n_forward = np.minimum(rises, falls), np.maximum(rises, falls)
    back, ahead = (np.maximum(sign * forward, 0).sum(axis=0) for sign in (-1, 1))
    return (n_back <= 0.1 * (rises + falls)) & (back * n_forward >= 2 * ahead * n_back)


def _comes_in_runs(codes: Ints, more_than: int) -> bool:
    """Whether the rows of each level stand together, with `more_than` so many levels."""
    n_levels = len(np.unique(codes))
    n_changes = int(np.count_nonzero(np.diff(codes)))
    return more_than < n_levels <= len(codes) / 3 and n_changes < 1.5 * n_levels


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
