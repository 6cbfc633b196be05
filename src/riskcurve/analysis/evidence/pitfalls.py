"""What makes a held-out error mislead: hidden groups, a dominant target and a few wild rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import chdtri

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence.comparisons import clearly_below
from riskcurve.analysis.evidence.refits import NestedValidation
from riskcurve.analysis.tuned_ridge import RidgeFit, fold_losses
from riskcurve.selection.splits import default_folds
from riskcurve.tables.dataset import Dataset

FALSE_ALARM = 1e-3
"""The chance of a false alarm that each check allows itself."""

# A column with fewer levels than this, or with a level of more than this share of the rows, is a
# category that new data will have too, and not a grouping.
_FEWEST_LEVELS = 5
_LARGEST_LEVEL = 1 / 3
# Each candidate costs a cross-validation, so only those with the most levels are tried.
_MOST_TEXT_COLUMNS = 10
# A grouping is reported if new levels multiply the error by this much.
_LEAST_FACTOR = 1.5

# A target dominates if its variance is this many times that of all the others together.
_DOMINANT_RATIO = 10

# Wild rows are few, and have at least these shares of the squared error, each and together.
_MOST_WILD_ROWS = 10
_SHARE_EACH = 0.02
_SHARE_TOGETHER = 0.1


@dataclass(frozen=True)
class HiddenGroup:
    """A text column of so many `levels`; on unseen ones the error grows by `factor`."""

    column: str
    levels: int
    factor: float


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
        codes = pd.factorize(levels)[0]
        sizes = np.bincount(codes)
        if _FEWEST_LEVELS <= len(sizes) < len(data) and sizes.max() <= _LARGEST_LEVEL * len(data):
            candidates.append((len(sizes), name, codes))
    found = []
    for n_levels, name, codes in sorted(candidates, key=lambda c: c[:2])[-_MOST_TEXT_COLUMNS:]:
        folds = default_folds(replace(data, groups=codes), np.random.default_rng(seed))
        unseen = fold_losses(data, folds, fit)[nested.rows]
        factor = float(unseen.mean() / (usual.mean() or np.inf))
        if factor >= _LEAST_FACTOR and clearly_below(usual, unseen, None):
            found.append(HiddenGroup(name, n_levels, factor))
    return tuple(sorted(found, key=lambda group: -group.factor))


def dominant_target(data: Dataset[Floats]) -> str | None:
    """Of several targets, one whose variance dwarfs that of all the others together."""
    variances = data.y.var(axis=0)
    if data.has_classes or len(variances) == 1:
        return None
    dwarfs = variances.max() > _DOMINANT_RATIO * (variances.sum() - variances.max())
    return data.target.names[variances.argmax()] if dwarfs else None


def wild_rows(losses: Floats) -> WildRows | None:
    """The few rows whose losses are both a large part of the whole and beyond normal noise."""
    count, total = len(losses), losses.sum()
    worst = np.argsort(-losses, kind="stable")[: min(_MOST_WILD_ROWS, count // 10)]
    # For each of the worst rows, the mean loss of all those that are better.
    others = (total - losses[worst].cumsum()) / (count - 1 - np.arange(len(worst)))
    # The chi-squared quantile that the largest loss would pass by chance. It is raised for small
    # tables, where the error of the other rows is itself uncertain.
    bar = chdtri(1, FALSE_ALARM / count) * (1 + 20 / count)
    stands_out = (losses[worst] > bar * others) & (losses[worst] >= _SHARE_EACH * total)
    if not stands_out.any():
        return None
    wild = worst[: np.flatnonzero(stands_out)[-1] + 1]
    share, rest = float(losses[wild].sum() / total), float(np.delete(losses, wild).mean())
    return WildRows(tuple(sorted(wild.tolist())), share, rest) if share >= _SHARE_TOGETHER else None
