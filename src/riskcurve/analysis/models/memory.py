"""Refuse a table that is too large for a forecast or a diagnosis, before it is encoded."""

from riskcurve._memory import require_memory
from riskcurve.linalg.blas import require_order
from riskcurve.tables.encoding import Columns

# The copies of the encoded table that are held at once. A diagnosis also refits on subsets.
FORECAST_COPIES = 2
DIAGNOSIS_COPIES = 5
# The decomposition of a table holds this many arrays of the size of its smaller Gram matrix.
_GRAM_COPIES = 5


def require_room(columns: Columns, copies: int, *, is_sparse: bool, is_decomposed: bool) -> None:
    """Raise `TooLarge`, with what to reduce, unless so many copies of the design would fit."""
    n_rows, width = columns.shape
    of_table = copies * n_rows * (columns.n_filled if is_sparse else width)
    order = min(n_rows, width) if is_decomposed else 0
    of_gram = _GRAM_COPIES * order**2

    advice = columns.wide_text_advice
    if advice and columns.is_mostly_levels and not is_sparse and of_table > of_gram:
        advice += " The default learner, without unlabelled rows, needs less for such a table."
    require_memory({f"the {n_rows:,} rows or the {width:,} features": of_table + of_gram}, advice)
    require_order(order)
