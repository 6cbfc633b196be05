"""What makes a held-out error mislead: copies, hidden groups, leaks and a few wild rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc, chdtri

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence.losses import clearly_below
from riskcurve.analysis.evidence.ridge import TunedFit, fold_losses
from riskcurve.analysis.evidence.rows import Rows, renumbered
from riskcurve.linalg.blas import column_squares, matmul
from riskcurve.linalg.design import Design

_BY_CHANCE = 1e-3
_GIVES_AWAY, _SUSPECTS = 0.95, 10
# A column with a few large levels is a kind of row, which new data will have too, not a group.
_FEWEST_LEVELS, _LARGEST_LEVEL = 5, 1 / 3
_MOST_TEXT_COLUMNS, _MULTIPLIES = 10, 1.5
_COPIES_MATTER = 1.1
_DWARFS = 10
_MOST_WILD_ROWS, _SHARE_EACH, _SHARE_TOGETHER = 10, 0.02, 0.1


@dataclass(frozen=True)
class Duplicates:
    """Rows that repeat an earlier row's features and target.

    Attributes
    ----------
    pairs
        Each such row and the first row like it, by place from 0.
    flattered
        If the copies matter, the leave-one-out error that they flatter. The whole diagnosis then
        holds copies out together.
    """

    pairs: tuple[tuple[int, int], ...]
    flattered: float | None = None


@dataclass(frozen=True)
class HiddenGroup:
    """A text column of so many `levels`; on unseen ones the error grows by `factor`."""

    column: str
    levels: int
    factor: float


@dataclass(frozen=True)
class Leak:
    """A column that alone predicts the target with this leave-one-out R^2, or its ranks."""

    column: str
    r2: float
    by_rank: bool = False


@dataclass(frozen=True)
class WildRows:
    """Rows, by place from 0, that make `share` of the squared error; `rest` is the others' MSE."""

    rows: tuple[int, ...]
    share: float
    rest: float


def duplicates(
    rows: Rows, alike: Ints, copies: Ints, fit: TunedFit, seed: int
) -> Duplicates | None:
    """Find the rows that share a code in `copies`, and what they do to the error of `fit`.

    Where rows that are `alike` in features often differ in target, the others agree by chance.
    """
    first = np.unique(copies, return_index=True)[1][copies]
    later = np.flatnonzero(first != np.arange(len(rows)))
    if not later.size or _is_coarse(alike, copies):
        return None
    pairs = tuple(zip(later.tolist(), first[later].tolist(), strict=True))
    # Among few distinct rows, repeats will recur in new data, so the error is not flattered.
    if rows.groups is not None or copies.max() < max(10, len(rows) / 20):
        return Duplicates(pairs)
    # The same folds twice, but for each copy moving to its original, leave no room for luck.
    apart, X = rows.splits(seed), fit.compact_rows(rows.X)
    moved = [np.isin(first, test) for _, test in apart]
    together = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in moved if held.any()]
    before, after = (fold_losses(X, rows.y, splits, fit.alpha) for splits in (apart, together))
    matters = after.mean() > _COPIES_MATTER * before.mean() and clearly_below(before, after, None)
    return Duplicates(pairs, float(fit.losses.mean()) if matters else None)


def hidden_groups(
    rows: Rows, X: Floats, alpha: float, usual: Floats, seed: int
) -> tuple[HiddenGroup, ...]:
    """The text columns on whose unseen levels the losses are far above the `usual` ones."""
    candidates = []
    for place, codes in rows.text.items():
        sizes = np.bincount(codes := renumbered(codes))
        if _FEWEST_LEVELS <= len(sizes) < len(rows) and sizes.max() <= _LARGEST_LEVEL * len(rows):
            candidates.append((len(sizes), rows.columns[place], codes))
    found = []
    for levels, name, codes in sorted(candidates, key=lambda c: c[:2])[-_MOST_TEXT_COLUMNS:]:
        unseen = fold_losses(X, rows.y, replace(rows, groups=codes).splits(seed), alpha)
        factor = float(unseen.mean() / (usual.mean() or np.inf))
        if factor >= _MULTIPLIES and clearly_below(usual, unseen, None):
            found.append(HiddenGroup(name, levels, factor))
    return tuple(sorted(found, key=lambda group: -group.factor))


def leaks(rows: Rows, design: Design) -> tuple[Leak, ...]:
    """The columns that alone all but fix a target. `design` is that of all `rows`."""
    if len(rows.columns) == 1:
        return ()
    reduced = design.centering.reduce(rows.y)[0]
    squares = np.outer(design.squares, column_squares(reduced))
    r2 = matmul(design.matrix.T, reduced) ** 2 / np.where(squares > 0, squares, np.inf)
    r2[np.isin(rows.sources, list(rows.text))] = 0
    found = [Leak(rows.columns[j], _level_r2(c, rows.y)) for j, c in rows.text.items()]
    for j in np.argsort(-r2.max(axis=1), kind="stable")[:_SUSPECTS]:
        if r2[j].any():
            name, x, y = rows.columns[rows.sources[j]], rows.X[:, j], rows.y[:, r2[j].argmax()]
            found.append(_numeric_leak(name, x, y, rows))
    return tuple(
        leak
        for leak in sorted(found, key=lambda leak: (-leak.r2, leak.column))
        if leak.r2 >= _GIVES_AWAY
        and betainc(len(rows) / 2 - 1, 0.5, max(1 - leak.r2, 0)) * r2.size < _BY_CHANCE
    )


def dominant_target(rows: Rows) -> str | None:
    """Of several targets, one whose variance dwarfs that of all the others together."""
    variances = rows.y.var(axis=0)
    if rows.is_labels or len(variances) == 1:
        return None
    dwarfs = variances.max() > _DWARFS * (variances.sum() - variances.max())
    return rows.targets[variances.argmax()] if dwarfs else None


def wild_rows(losses: Floats) -> WildRows | None:
    """The few rows whose losses are both a large part of the whole and beyond normal noise."""
    count, total = len(losses), losses.sum()
    worst = np.argsort(-losses, kind="stable")[: min(_MOST_WILD_ROWS, count // 10)]
    others = (total - losses[worst].cumsum()) / (count - 1 - np.arange(len(worst)))
    # The error of the other rows is itself an estimate, which small tables must allow for.
    bar = chdtri(1, _BY_CHANCE / count) * (1 + 20 / count)
    stands_out = (losses[worst] > bar * others) & (losses[worst] >= _SHARE_EACH * total)
    if not stands_out.any():
        return None
    wild = worst[: np.flatnonzero(stands_out)[-1] + 1]
    share, rest = float(losses[wild].sum() / total), float(np.delete(losses, wild).mean())
    return WildRows(tuple(sorted(wild.tolist())), share, rest) if share >= _SHARE_TOGETHER else None


def _is_coarse(alike: Ints, copies: Ints) -> bool:
    """Whether many of the distinct sets of features come with more than one target."""
    return bool(copies.max() - alike.max() >= (alike.max() + 1) / 4)


def _numeric_leak(name: str, x: Floats, y: Floats, rows: Rows) -> Leak:
    if rows.is_labels:  # a number gives classes away if each has a value, or a range, of its own
        by_value = Leak(name, _level_r2(rows.y.argmax(axis=1), x[:, None]))
        if by_value.r2 >= _GIVES_AWAY:
            return by_value
        return Leak(name, _neighbour_r2(x, rows.y), by_rank=True)
    plain = _line_r2(x, y)
    if plain >= _GIVES_AWAY:
        return Leak(name, plain)
    return Leak(name, _line_r2(_ranks(x), _ranks(y)), by_rank=True)


def _ranks(values: Floats) -> Floats:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[codes]


def _line_r2(x: Floats, y: Floats) -> float:
    """The leave-one-out R^2 of a straight line, which no single row can make high."""
    x, y = x - x.mean(), y - y.mean()
    room = 1 - 1 / len(x) - x**2 / np.sum(x**2)
    if room.min() < 1e-9:
        return 0.0
    residuals = (y - x * np.sum(x * y) / np.sum(x**2)) / room
    return float(1 - np.sum(residuals**2) / np.sum(y**2))


def _neighbour_r2(x: Floats, y: Floats) -> float:
    """The share of the variance of `y` that is gone between neighbours in the order of `x`."""
    # Ties fall at random, since the table may be sorted by class.
    order = np.lexsort((np.random.default_rng(0).random(len(x)), x))
    return float(1 - np.sum(np.diff(y[order], axis=0) ** 2) / (2 * len(y) * y.var(axis=0).sum()))


def _level_r2(codes: Ints, y: Floats) -> float:
    """The R^2 of predicting each row by the mean of the other rows at its level."""
    codes, y = codes + 1, y - y.mean(axis=0)
    sums = np.zeros((codes.max() + 1, y.shape[1]))
    np.add.at(sums, codes, y)
    others = np.maximum(np.bincount(codes) - 1, 1)[codes, None]
    return float(1 - np.sum((y - (sums[codes] - y) / others) ** 2) / np.sum(y**2))
