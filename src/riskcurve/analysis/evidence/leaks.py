"""Leaks: columns that alone all but fix the target, and may not be known when it is predicted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from riskcurve._types import Bools, Floats, Ints
from riskcurve.analysis.evidence.pitfalls import FALSE_ALARM
from riskcurve.analysis.models.study import Study
from riskcurve.linalg.blas import column_squares, dense

# A leak has at least this R^2 alone.
_LEAST_R2 = 0.95
# Among numeric features, only this many of the most correlated are examined.
_SUSPECTS = 10
# A column with gaps is also judged on its known cells alone, if it has this many.
_FEWEST_KNOWN = 30


@dataclass(frozen=True)
class Leak:
    """A column that alone predicts the target with this leave-one-out R^2, or its ranks.

    If `where_known`, the column has gaps, and the R^2 is that on the other rows.
    """

    column: str
    r2: float
    by_rank: bool = False
    where_known: bool = False


class _Suspect(NamedTuple):
    """A column's numbers or level codes, and the targets, on the rows where it is judged."""

    column: str
    x: np.ndarray
    y: Floats
    is_text: bool

    def on(self, rows: Bools) -> "_Suspect":
        return self._replace(x=self.x[rows], y=self.y[rows])


def find_leaks(study: Study) -> tuple[Leak, ...]:
    """The columns that alone all but fix a target, the closest first."""
    data = study.data
    if len(study.column_names) == 1:
        return ()
    n_tests = data.n_features * data.y.shape[1]
    found: dict[str, Leak] = {}
    for suspect in _suspects(study):
        n_rows = len(suspect.y)
        leak = replace(_as_leak(suspect), where_known=n_rows < len(data))
        # The chance of such an R^2 from a straight line through unrelated normal numbers.
        p_value = betainc(n_rows / 2 - 1, 0.5, max(1 - leak.r2, 0))
        is_leak = leak.r2 >= _LEAST_R2 and p_value * n_tests < FALSE_ALARM
        if is_leak and leak.column != study.validation.column:
            found.setdefault(leak.column, leak)
    return tuple(sorted(found.values(), key=lambda leak: (-leak.r2, leak.column)))


def _suspects(study: Study) -> Iterator[_Suspect]:
    """Each text column and the likeliest numeric ones, on all rows and then without their gaps."""
    data, layout, names = study.data, study.layout, study.column_names
    for name, codes in study.text_columns.items():
        yield (suspect := _Suspect(name, codes, data.y, is_text=True))
        if _FEWEST_KNOWN <= np.count_nonzero(codes >= 0) < len(codes):
            yield suspect.on(codes >= 0)

    path = study.ridge.path
    squares = np.outer(path.design.squares, column_squares(path.y_reduced))
    r2 = path.design.transposed_times(path.y_reduced) ** 2 / np.where(squares > 0, squares, np.inf)
    is_text = np.isin(layout.sources, list(layout.levels))
    best_r2 = np.where(is_text, 0, r2.max(axis=1))

    def of_feature(j: int) -> _Suspect:
        y = data.y if data.has_classes else data.y[:, [r2[j].argmax()]]
        return _Suspect(names[layout.sources[j]], dense(data.X[:, [j]])[:, 0], y, is_text=False)

    yield from map(of_feature, _largest(best_r2))
    if study.gaps is not None:
        # Derived features come last, so the first feature of a numeric column is the column itself.
        firsts = np.unique(layout.sources, return_index=True)[1]
        features = firsts[~is_text[firsts]]
        n_known = len(data) - study.gaps.sum(axis=0)
        can_judge = (n_known >= _FEWEST_KNOWN) & (n_known < len(data))
        # Filled cells dilute a column's R^2 to about its known share, so that is divided out.
        for k in _largest(np.where(can_judge, best_r2[features] / np.maximum(n_known, 1), 0)):
            yield of_feature(features[k]).on(~study.gaps[:, k])


def _largest(scores: Floats) -> Ints:
    """The places of the largest few positive scores."""
    places = np.argsort(-scores, kind="stable")[:_SUSPECTS]
    return places[scores[places] > 0]


def _as_leak(suspect: _Suspect) -> Leak:
    """How well a suspect predicts its targets: by value or, failing that, by rank."""
    name, x, y, is_text = suspect
    if not (np.ptp(x) and np.ptp(y, axis=0).any()):
        return Leak(name, 0.0)
    if is_text:
        return Leak(name, _level_r2(x, y))
    if y.shape[1] == 1:
        values, classes = np.unique(y[:, 0], return_inverse=True)
        if (by_line := _line_r2(x, y[:, 0])) >= _LEAST_R2:
            return Leak(name, by_line)
        if len(values) > 2:
            return Leak(name, _line_r2(_ranks(x), _ranks(y[:, 0])), by_rank=True)
    else:
        classes = y.argmax(axis=1)
    # A number gives classes away if each class has a value, or a range, of its own.
    if (by_class := _level_r2(classes, x[:, None])) >= _LEAST_R2:
        return Leak(name, by_class)
    return Leak(name, _neighbour_r2(x, y), by_rank=True)


def _ranks(values: Floats) -> Floats:
    """Ranks with ties averaged. Importing scipy.stats for this would slow every report."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[codes]


def _line_r2(x: Floats, y: Floats) -> float:
    """The leave-one-out R^2 of a straight line, which no single row can make high."""
    x, y = x - x.mean(), y - y.mean()
    leverages = 1 / len(x) + x**2 / np.sum(x**2)
    if leverages.max() > 1 - 1e-9:
        return 0.0
    residuals = (y - x * np.sum(x * y) / np.sum(x**2)) / (1 - leverages)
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
