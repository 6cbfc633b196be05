"""Refuse a table that is too large for a forecast or a diagnosis, before it is encoded."""

from riskcurve._memory import require_memory
from riskcurve.analysis.phrases import listed
from riskcurve.linalg.blas import require_order
from riskcurve.tables.encoding import Columns

# The copies of the encoded table that are held at once. A diagnosis also refits on subsets.
FORECAST_COPIES = 2
DIAGNOSIS_COPIES = 5
# The decomposition of a table holds this many arrays of the size of its smaller Gram matrix.
_GRAM_COPIES = 5
_MOST_NAMED = 3


def require_room(columns: Columns, copies: int, *, is_sparse: bool, is_decomposed: bool) -> None:
    """Raise `TooLarge`, with what to reduce, unless so many copies of the design would fit."""
    n_rows, width = columns.shape
    n_zeros = sum(len(levels) - 1 for levels in columns.levels.values())  # in each row
    of_table = copies * n_rows * (width - n_zeros if is_sparse else width)
    order = min(n_rows, width) if is_decomposed else 0
    of_gram = _GRAM_COPIES * order**2

    advice = f"the {n_rows:,} rows or the {width:,} features"
    if n_zeros > width / 2:
        advice = f"{_levels_to_reduce(columns)}, as each level is a feature: merge or drop them"
        if columns.is_mostly_levels and not is_sparse and of_table > of_gram:
            advice += ". The default learner, without unlabelled rows, needs less for such a table"
    require_memory({advice: of_table + of_gram})
    require_order(order)


def _levels_to_reduce(columns: Columns) -> str:
    """The text columns that have the most levels, with their counts."""
    assert columns.labels is not None
    counts = {columns.labels[j]: len(levels) for j, levels in columns.levels.items()}
    largest = sorted(counts, key=counts.__getitem__, reverse=True)[:_MOST_NAMED]
    named = [label for label in largest if counts[label] >= counts[largest[0]] / 4]
    return listed([f"the {counts[label]:,} levels of column {label!r}" for label in named])
