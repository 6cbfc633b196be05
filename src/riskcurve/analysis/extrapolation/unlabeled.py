"""Encode a table together with further rows that have no target."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._types import Floats
from riskcurve.analysis.extrapolation.interval import REACH
from riskcurve.tables import parsing
from riskcurve.tables.encoding import Columns
from riskcurve.tables.frames import as_pandas

# More unlabelled rows than this add little.
_MOST_ROWS = 20_000
# A Gram matrix of a higher order than this would dominate the cost.
_LARGEST_GRAM = 2_000


def encode_together(
    columns: Columns,
    unlabeled: pd.DataFrame | ArrayLike,
    standardize: bool,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The designs of the table and of as many of the `unlabeled` rows as are of use.

    Levels, fill values and scales come from both, as they would in the larger table to come.
    """
    unlabeled = as_pandas(unlabeled)
    if columns.levels and isinstance(unlabeled, pd.DataFrame):
        columns = _with_levels_of(columns, unlabeled)
    others, rows = columns.like(unlabeled, "unlabeled"), len(columns)
    count = min(len(others), (REACH - 1) * rows, _MOST_ROWS)
    if columns.width > _LARGEST_GRAM:
        count = min(count, max(_LARGEST_GRAM - rows, rows))
    chosen = np.sort(rng.choice(len(others), count, replace=False))
    both = replace(
        columns,
        numbers=np.vstack([columns.numbers, others.numbers[chosen]]),
        codes=np.vstack([columns.codes, others.codes[chosen]]),
    )
    design = both.learn(standardize=standardize).matrix(both)
    return design[:rows], design[rows:]


def _with_levels_of(columns: Columns, frame: pd.DataFrame) -> Columns:
    """The same table, with room after each text column's levels for those that `frame` adds."""
    assert columns.labels is not None
    levels = dict(columns.levels)
    for position, known in columns.levels.items():
        label = columns.labels[position]
        is_there = list(frame.columns).count(label) == 1  # else parsing the frame names the fault
        if is_there and all(each.position != position for each in columns.pooled):
            levels[position] = tuple(dict.fromkeys([*known, *parsing.levels_of(frame[label])]))
    return replace(columns, levels=levels)
