"""What to tell a user whose experiment on a table will not fit in memory.

Each phrase completes the sentence "Reduce ...", and names the likeliest cause first.
"""

from typing import Any

from riskcurve.tables.chunks import ChunkedColumns
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.encoding import Columns

_MOST_COLUMNS_NAMED = 3


def width_advice(data: Dataset[Any]) -> str:
    """How to make the encoded table narrower."""
    return _levels_advice(data) or f"the {data.n_features:,} encoded columns"


def fit_advice(data: Dataset[Any], n: int, d: int, n_test: int) -> str:
    """How to make the largest fit smaller, which is to n rows and d features."""
    sizes = f"the largest n ({n:,}), the largest d ({d:,}) or the {n_test:,} test rows"
    n_targets = data.y.shape[1]
    if n_targets > d:
        return f"the {n_targets:,} {'classes' if data.has_classes else 'targets'} of y, or {sizes}"
    levels = _levels_advice(data) if d == data.n_features else None
    return f"{levels}, or {sizes}" if levels else sizes


def _levels_advice(data: Dataset[Any]) -> str | None:
    """The text columns with the most levels, if text makes up most of the encoded columns."""
    layout = data.X.layout if isinstance(data.X, ChunkedColumns) else data.X
    if not isinstance(layout, Columns) or layout.labels is None:
        return None
    counts = {layout.labels[position]: len(levels) for position, levels in layout.levels.items()}
    if 2 * sum(counts.values()) <= data.n_features:
        return None
    widest = sorted(counts, key=counts.__getitem__, reverse=True)[:_MOST_COLUMNS_NAMED]
    named = [label for label in widest if 10 * counts[label] >= counts[widest[0]]]
    columns = " and ".join(f"{label!r} ({counts[label]:,})" for label in named)
    return (
        f"the levels of {columns}, each of which is one of the {data.n_features:,} encoded columns "
        "(merge rare levels, or drop the column)"
    )
