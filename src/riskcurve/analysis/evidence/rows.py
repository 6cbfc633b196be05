"""A table as a diagnosis sees it: encoded once, with its rows and columns still named."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._types import Floats, Ints
from riskcurve.curves.memory import require_memory
from riskcurve.curves.sample import Sample
from riskcurve.curves.splits import group_codes
from riskcurve.learners.validation import FOLDS, Split, default_splits
from riskcurve.tables.encoding import Columns
from riskcurve.tables.ids import without_ids
from riskcurve.tables.targets import Targets

FEWEST_ROWS, FEWEST_GROUPS = 10, 3
# With this many rows, and this many for each feature, more change no comparison between models.
_PLENTY, _PLENTY_A_FEATURE = 10_000, 40


@dataclass(frozen=True, eq=False)
class Rows:
    """A design, its targets, and what is known of where they came from.

    Attributes
    ----------
    groups
        Codes from 0 for the rows that are held out together.
    sources
        For each column of `X`, its place among `columns`, the names in the table.
    text
        The codes of each text column's cells, by its place; -1 is a missing cell.
    id_columns
        The columns that only named rows, and were left out.
    """

    X: Floats
    y: Floats
    groups: Ints | None
    sources: Ints
    columns: tuple[str, ...]
    text: dict[int, Ints]
    targets: tuple[str, ...]
    is_labels: bool
    id_columns: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        X: pd.DataFrame | ArrayLike,
        y: pd.DataFrame | pd.Series | ArrayLike,
        groups: ArrayLike | None,
        standardize: bool,
    ) -> Self:
        """Check and encode a table."""
        X, ids = without_ids(X)
        columns = Columns.of(X)
        targets, count = Sample(columns, Targets.of(y)).targets, len(columns)
        codes = None if groups is None else group_codes(groups, count)
        _check_enough(targets.values, codes)
        side = min(count, columns.width)
        require_memory({"the rows, or drop columns": 3 * count * columns.width + 6 * side**2})
        design = columns.learn(standardize=standardize).matrix(columns)
        if not np.ptp(design, axis=0).any():
            raise ValueError("Every feature is constant, so nothing can be fitted. Add others.")
        return cls(
            design, targets.values, codes, columns.sources,
            tuple(map(str, columns.labels or columns.names)),
            dict(zip(columns.levels, columns.codes.T, strict=True)),
            targets.names, targets.classes is not None, tuple(map(str, ids)),
        )  # fmt: skip

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> Self:
        """The table of some of the rows."""
        groups = None if self.groups is None else renumbered(self.groups[rows])
        text = {place: codes[rows] for place, codes in self.text.items()}
        return replace(self, X=self.X[rows], y=self.y[rows], groups=groups, text=text)

    def enough(self, rng: np.random.Generator) -> Self:
        """The table itself or, if it is very tall, as many random rows as a comparison needs."""
        plenty = max(_PLENTY, _PLENTY_A_FEATURE * self.X.shape[1])
        if len(self) <= 1.5 * plenty:
            return self
        return self.take(np.sort(rng.choice(len(self), plenty, replace=False)))

    def splits(self, seed: int, folds: int = FOLDS) -> list[Split]:
        """Folds that keep the groups whole."""
        return default_splits(len(self), self.groups, False, np.random.default_rng(seed), folds)

    def column_order(self) -> Ints:
        """The table's columns in an order that their contents decide, and not their places."""
        weights = np.random.default_rng(0).standard_normal(len(self))
        keys = np.square(np.einsum("i,ij->j", weights - weights.mean(), self.X))
        return np.argsort(np.bincount(self.sources, keys, len(self.columns)), kind="stable")

    def alike(self) -> tuple[Ints, Ints]:
        """Codes that equal rows share: for equal features, and for equal targets too."""
        # Adding zero makes each row contiguous, and turns -0.0 into 0.0.
        features = renumbered([blake2b((row + 0.0).data).digest() for row in self.X])
        if features.max() == len(self) - 1:
            return features, features
        whole = np.column_stack([features, self.y + 0.0])
        return features, renumbered([row.tobytes() for row in whole])


def renumbered(labels: ArrayLike | list[bytes]) -> Ints:
    """Codes from 0, in order of first appearance."""
    return pd.factorize(np.asarray(labels, dtype=object))[0]


def _check_enough(y: Floats, groups: Ints | None) -> None:
    if len(y) < FEWEST_ROWS:
        raise ValueError(f"A diagnosis needs at least {FEWEST_ROWS} rows, and there are {len(y)}.")
    if groups is not None and groups.max() + 1 < FEWEST_GROUPS:
        raise ValueError(
            f"There are {groups.max() + 1} groups, and tuning on some while testing on others "
            f"needs {FEWEST_GROUPS}. Choose a finer grouping, or none."
        )
    if not np.ptp(y, axis=0).any():
        raise ValueError(
            f"The target is {y[0, 0]:g} in every row, so there is nothing to predict. "
            "Choose another target."
        )
