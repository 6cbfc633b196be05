"""Leave out the columns of a DataFrame that only name its rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from riskcurve.tables import parsing
from riskcurve.tables.cleaning import names_rows


def without_ids(X: Any) -> tuple[Any, list[Hashable]]:
    """X less its text columns of ids, and their labels.

    New rows bring new levels of such a column, so what it seems to explain never carries over.
    """
    if not isinstance(X, pd.DataFrame) or X.columns.has_duplicates:
        return X, []
    others = (X.iloc[:, j] for j in np.flatnonzero(~parsing.plain_columns(X)))
    ids = [each.name for each in others if parsing.holds_levels(each) and names_rows(each)]
    if ids and len(ids) == X.shape[1]:
        raise ValueError(f"X has only columns that name its rows, {ids}. Add features.")
    return (X.drop(columns=ids) if ids else X), ids
