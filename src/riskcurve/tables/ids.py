"""Tell the columns that only name rows from those that describe them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskcurve._types import Floats
from riskcurve.tables.cells import MISSING
from riskcurve.tables.sheet import Sheet

_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1|__index_level_\d+__")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(u?u?id|identifier)|id[\W_].*|pid|order|index|idx|key|#|n[or]\.?"
    r"|(row|obs|observation|case|record|sample|subject|patient|participant|serial|s)"
    r"[\W_]*(id|no|nr|num|number|names?)\.?|row|obs|observation|case|record|sample|subject|patient)"
    r"|.*[a-z]I[dD]"
)


def candidates(sheet: Sheet, columns: list[int]) -> list[int]:
    """Return those of the columns that come first or have the name of an id or an index."""
    names = sheet.names
    # A name like "x1" never matches, and passing over those saves time on a wide table.
    plausible = (j for j in columns if not (names[j][-1].isdigit() and names[j].isalnum()))
    named = [
        j for j in plausible if _ID_NAME.fullmatch(names[j]) or _INDEX_NAME.fullmatch(names[j])
    ]
    first = [0] if columns[:1] == [0] else []
    return sorted({*first, *named})


def is_id(sheet: Sheet, j: int) -> bool:
    """Say whether a column is an index, or is named as an id and differs in every row.

    Distinct or sorted integers are not enough: years, doses and counts can be both.
    """
    name = sheet.names[j]
    if j == 0 and sheet.numbered:
        return len(sheet.names) > 2 and _is_row_number(sheet, j)
    if not _ID_NAME.fullmatch(name):
        return bool(_INDEX_NAME.fullmatch(name))
    if j in sheet.cells:
        if not pa.types.is_string(sheet.cells[j].type):
            return False
        cells = sheet.cells[j].filter(pc.invert(pc.is_in(sheet.cells[j], pa.array(MISSING))))
        return 1 < len(cells) == len(cells.unique())
    column = sheet.column(j)
    numbers = column[~np.isnan(column)]
    # Ids of 16 digits and more may differ in digits that a float has lost.
    are_distinct = len(np.unique(numbers)) == len(numbers) or numbers.max() > 2**53
    return len(numbers) > 1 and _are_whole(numbers) and are_distinct


def may_be_id(sheet: Sheet, j: int) -> bool:
    """Say whether whole numbers have an id's name but repeat, or come first and count the rows."""
    if _ID_NAME.fullmatch(sheet.names[j]):
        return j not in sheet.converted and _are_whole(sheet.column(j))
    return j == 0 and _is_row_number(sheet, j)


def _are_whole(column: Floats) -> bool:
    return bool(np.array_equal(column, np.round(column), equal_nan=True))


def _is_row_number(sheet: Sheet, j: int) -> bool:
    if len(sheet.lines) < 5 or sheet.row(0, [j])[0] not in (0, 1):
        return False
    # Rows with no target are gone by now, and leave the same gaps in the column and the lines.
    steps = np.diff(column := sheet.column(j))
    return bool(((steps >= 1) & (steps <= np.diff(sheet.lines))).all() and _are_whole(column))
