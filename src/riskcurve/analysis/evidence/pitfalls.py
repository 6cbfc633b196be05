"""What makes a held-out error mislead: hidden groups, leaks and a few wild rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import betainc, chdtri

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence.comparisons import clearly_below
from riskcurve.analysis.evidence.refits import NestedValidation
from riskcurve.analysis.tuned_ridge import RidgeFit, fold_losses
from riskcurve.learners.linear import LinearPath
from riskcurve.linalg.blas import column_squares, dense
from riskcurve.selection.splits import default_folds
from riskcurve.tables.dataset import Dataset

# The chance of a false alarm that each check allows itself.
_BY_CHANCE = 1e-3
# A leak has this R^2 alone, and is looked for among this many of the most correlated features.
_GIVES_AWAY, _SUSPECTS = 0.95, 10
# A column with a few large levels is a kind of row, which new data will have too, not a group.
_FEWEST_LEVELS, _LARGEST_LEVEL = 5, 1 / 3
_MOST_TEXT_COLUMNS, _MULTIPLIES = 10, 1.5
_DWARFS = 10
_MOST_WILD_ROWS, _SHARE_EACH, _SHARE_TOGETHER = 10, 0.02, 0.1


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


def hidden_groups(
    data: Dataset[Floats], text: dict[str, Ints], fit: RidgeFit, nested: NestedValidation, seed: int
) -> tuple[HiddenGroup, ...]:
    """The columns of `text` on whose unseen levels the losses are far above the `nested` ones."""
    candidates, usual = [], nested.shared
    for name, levels in text.items():
        sizes = np.bincount(codes := pd.factorize(levels)[0])
        if _FEWEST_LEVELS <= len(sizes) < len(data) and sizes.max() <= _LARGEST_LEVEL * len(data):
            candidates.append((len(sizes), name, codes))
    found = []
    for n_levels, name, codes in sorted(candidates, key=lambda c: c[:2])[-_MOST_TEXT_COLUMNS:]:
        folds = default_folds(replace(data, groups=codes), np.random.default_rng(seed))
        unseen = fold_losses(data, folds, fit)[nested.rows]
        factor = float(unseen.mean() / (usual.mean() or np.inf))
        if factor >= _MULTIPLIES and clearly_below(usual, unseen, None):
            found.append(HiddenGroup(name, n_levels, factor))
    return tuple(sorted(found, key=lambda group: -group.factor))


def leaks(path: LinearPath, columns: np.ndarray, text: dict[str, Ints]) -> tuple[Leak, ...]:
    """The columns that alone all but fix a target. `columns` names the source of each feature."""
    data, design = path.data, path.design
    if (columns == columns[0]).all():
        return ()
    squares = np.outer(design.squares, column_squares(path.y_reduced))
    r2 = design.transposed_times(path.y_reduced) ** 2 / np.where(squares > 0, squares, np.inf)
    r2[np.isin(columns, list(text))] = 0
    found = [Leak(name, _level_r2(codes, data.y)) for name, codes in text.items()]
    for j in np.argsort(-r2.max(axis=1), kind="stable")[:_SUSPECTS]:
        if r2[j].any():
            x = dense(data.X[:, [j]])[:, 0]
            found.append(_numeric_leak(str(columns[j]), x, int(r2[j].argmax()), data))
    return tuple(
        leak
        for leak in sorted(found, key=lambda leak: (-leak.r2, leak.column))
        if leak.r2 >= _GIVES_AWAY
        and betainc(len(data) / 2 - 1, 0.5, max(1 - leak.r2, 0)) * r2.size < _BY_CHANCE
    )


def dominant_target(data: Dataset[Floats]) -> str | None:
    """Of several targets, one whose variance dwarfs that of all the others together."""
    variances = data.y.var(axis=0)
    if data.has_classes or len(variances) == 1:
        return None
    dwarfs = variances.max() > _DWARFS * (variances.sum() - variances.max())
    return data.target.names[variances.argmax()] if dwarfs else None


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


def _numeric_leak(name: str, x: Floats, target: int, data: Dataset[Floats]) -> Leak:
    if data.has_classes:  # a number gives classes away if each has a value, or a range, of its own
        by_value = Leak(name, _level_r2(data.y.argmax(axis=1), x[:, None]))
        if by_value.r2 >= _GIVES_AWAY:
            return by_value
        return Leak(name, _neighbour_r2(x, data.y), by_rank=True)
    y = data.y[:, target]
    plain = _line_r2(x, y)
    if plain >= _GIVES_AWAY:
        return Leak(name, plain)
    return Leak(name, _line_r2(_ranks(x), _ranks(y)), by_rank=True)


def _ranks(values: Floats) -> Floats:
    """Ranks with ties averaged. Importing scipy.stats for this would slow every report."""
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
