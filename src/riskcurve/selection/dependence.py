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

# Smaller tables are not examined, except for exact copies.
_FEWEST_ROWS = 30
# A column that counts the rows is evidence of a series only from this many rows.
_FEWEST_ROWS_WITH_A_CLOCK = 100
# A column of dates needs this many distinct ones.
_FEWEST_DATES = 6
# A wider table is judged on so many of its columns.
_COLUMNS_EXAMINED = 60
_WEEK = 7

# Chance gives a serial correlation of this many standard errors once in 30,000 tables.
_STDERRS = 4.0
# The least serial correlation of the target that counts, in the order of a date.
_WITH_A_DATE = 0.15
# The same in the order of the file, or within the units of a panel.
_WITHOUT_A_DATE = 0.3
# A column wanders if its serial correlation is above this.
_WANDERING = 0.6
# A series that wanders moves at nearly every row, while one sorted into batches stays and then
# jumps. So it may stay at no more than this share of its steps,
_MOST_STAYS = 0.25
# and its median squared step must be at least this share of the mean one.
_LEAST_TYPICAL_STEP = 0.04
# A text column with a few long runs may mark phases of a series, such as before and after. With
# more runs than this, the table was sorted by it.
_MOST_PHASES = 4

# A row's near-copies end where the next nearest row is this many times further away.
_GAP = 3.0
# The most near-copies that one row may have. A large table allows more, as long as it would still
# hold `_FEWEST_DISTINCT` distinct rows; otherwise a whole class could pass for copies.
_MOST_COPIES = 12
_MOST_COPIES_IF_LARGE = 60
_FEWEST_DISTINCT = 20
# Near-copies matter if this share of the rows have one,
_SHARE_WITH_COPIES = 0.1
# and their targets differ by less than this share of what those of other close rows do, in mean
# square.
_AGREEMENT = 0.15
# If nearly all rows have one, they are repeated measurements, whose targets may differ by more.
_NEARLY_ALL = 0.8
_LOOSE_AGREEMENT = 0.5
# There must be this many times as many copies as in the table with each column shuffled.
_BEYOND_CHANCE = 4
# The rows whose neighbours are found first, to see whether the whole search is needed.
_ROWS_PROBED = 400
# The most rows that are all compared with each other.
_ROWS_COMPARED = 4000
# More numeric columns than this are projected onto so many random directions.
_MOST_DIMENSIONS = 64
# Each level of a text column is a random point in this many dimensions.
_LEVEL_DIMENSIONS = 8


def serial_correlation(values: Floats) -> Floats:
    """For each column, how much more alike its neighbours are than rows a little further apart.

    It is 0 for independent rows, and also for a smooth trend plus independent noise, which is what
    sorting by a feature makes. It is near 1 for a random walk. Ranks keep wild rows in check.
    """
    ranks = pd.DataFrame(values).rank().to_numpy()
    far = max(len(ranks) // 30, 6)
    lags = np.unique(np.linspace(far, 2 * far, 7).astype(int))
    # Mean squared differences between rows, at each lag.
    adjacent, weekly, *at_far_lags = (
        np.square(ranks[lag:] - ranks[:-lag]).mean(axis=0) for lag in (1, _WEEK, *lags)
    )
    if far >= 2 * _WEEK:  # in a daily series, a row's closest neighbour may be a week away
        adjacent = np.minimum(adjacent, weekly)
    distant = np.mean(at_far_lags, axis=0)
    return np.where(distant > 0, 1 - adjacent / np.where(distant > 0, distant, 1), 0)


def depends_on_date(y: Floats, dates: Floats) -> bool:
    """Whether rows that are close in these dates are alike in their targets."""
    rows = np.flatnonzero(~np.isnan(dates))
    has_enough_rows = len(rows) >= max(_FEWEST_ROWS, 0.9 * len(dates))
    if not has_enough_rows or len(np.unique(dates[rows])) < _FEWEST_DATES:
        return False
    # Rows of one date go in a random order, since the file may be sorted by something else.
    order = rows[np.lexsort((np.random.default_rng(0).random(len(rows)), dates[rows]))]
    ordered, threshold = _some_columns(y)[order], _threshold(len(rows), _WITH_A_DATE)
    if serial_correlation(ordered).mean() > threshold:
        return True
    # A file that is kept in the order of its dates is a log of events, in which a drift counts too.
    steps, ranks = np.diff(dates[rows]), pd.DataFrame(ordered).rank()
    is_log = (steps >= 0).all() or (steps <= 0).all()
    # At a correlation of r, the mean squared step is 2 (1 - r) times the variance.
    step_at_threshold = 2 * (1 - threshold) * ranks.var().mean()
    return bool(is_log and np.mean(np.square(ranks.diff())) < step_at_threshold)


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
        if products.mean() > _threshold(len(products), _WITHOUT_A_DATE) * np.mean(centred**2):
            return True
    return False


def follows_file_order(numbers: Floats, codes: Ints, y: Floats) -> bool:
    """Whether a table with no date looks like a series in time, given its numbers and its text.

    The target and the features must both wander. If the features do not, no model can tell where
    in time a row lies, and so none can recall its neighbours.
    """
    y, threshold = _some_columns(y), _threshold(len(y), _WITHOUT_A_DATE)
    if len(y) < _FEWEST_ROWS or serial_correlation(y).mean() <= threshold or _is_sorted(y).all():
        return False
    classes = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    if _comes_in_runs(classes, 1) or any(_comes_in_runs(each, _MOST_PHASES) for each in codes.T):
        return False
    numbers = _some_columns(numbers)
    frame = pd.DataFrame(numbers).ffill().bfill()
    is_continuous = frame.nunique() > min(20, len(y) // 3)
    numbers = frame.loc[:, is_continuous].to_numpy()
    is_sorted = _is_sorted(numbers)
    if is_sorted.any():
        # A column that counts the rows is a clock. Any other is what the table was sorted by.
        steps = np.diff(numbers[:, is_sorted], axis=0)
        is_clock = np.ptp(steps, axis=0) <= 0.01 * np.abs(steps).max(axis=0)
        has_clock = is_clock.any() and len(y) >= _FEWEST_ROWS_WITH_A_CLOCK
        if has_clock and np.all(_wanders(y) & _is_rough(y)):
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
    if 0 < len(names_rows) < numbers.shape[1] + codes.shape[1]:
        numbers = np.delete(numbers, names_rows, axis=1)
    found = _by_distance(numbers, codes, y) if len(y) >= _FEWEST_ROWS else None
    if found is None:
        found = _exact_copies(numbers, codes, y)
    if found is None:
        return None
    # If every column takes few values, new rows will repeat the old ones too, so recalling them is
    # fair. A precise measurement never recurs by chance.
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
    """All the columns in one array. A gap becomes an unlikely number, so that gaps are equal."""
    cells = np.nan_to_num(numbers, nan=np.pi) if np.isnan(numbers.sum()) else numbers
    return np.column_stack([cells, codes]) if codes.size else cells


def _scrambled(numbers: Floats, codes: Ints) -> tuple[Floats, Ints]:
    """Each column in an order of its own, so that rows can be alike only by chance."""
    rng = np.random.default_rng(0)
    return rng.permuted(_some_columns(numbers), axis=0), rng.permuted(codes, axis=0)


def _by_distance(numbers: Floats, codes: Ints, y: Floats) -> Ints | None:
    """Codes for near-copies, if a sample shows them to be common, alike in y and beyond chance."""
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
    before_last_gap = count - 1 - is_gap[:, ::-1].argmax(axis=1)
    return neighbours, np.where(is_gap.any(axis=1), before_last_gap, 0)


def _coordinates(numbers: Floats, codes: Ints) -> Floats:
    """The rows as points: numbers in standard units, and each level at a random place."""
    rng, is_wide = np.random.default_rng(0), numbers.shape[1] > _MOST_DIMENSIONS
    points = np.zeros((len(numbers), _MOST_DIMENSIONS if is_wide else numbers.shape[1]))
    for part in chunks(numbers.shape[1], len(numbers), least=_MOST_DIMENSIONS):
        sizes = np.maximum(np.fmax.reduce(np.abs(numbers[:, part])), 1e-300)
        frame = pd.DataFrame(numbers[:, part] / sizes)  # so that squares cannot overflow
        block = np.nan_to_num(((frame - frame.mean()) / frame.std()).to_numpy(), posinf=0, neginf=0)
        if is_wide:  # a random projection keeps distances well enough to tell a copy
            directions = rng.normal(size=(block.shape[1], _MOST_DIMENSIONS))
            block = matmul(block, directions / math.sqrt(_MOST_DIMENSIONS))
        points += block
    if not codes.size:
        return points
    of_levels = sum(
        rng.normal(size=(column.max() + 2, _LEVEL_DIMENSIONS))[column] for column in codes.T
    )
    return np.column_stack([points, of_levels / np.sqrt(_LEVEL_DIMENSIONS)])


def _seem_whole(numbers: Floats) -> Bools:
    """Whether each column holds whole numbers, to judge by its first rows."""
    return (numbers[:50] % 1 == 0).all(axis=0)


def _threshold(n_rows: int, least: float) -> float:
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
    """Whether each column drifts from row to row, as a series does, in steps of like size."""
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
