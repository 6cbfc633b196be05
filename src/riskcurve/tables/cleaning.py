"""Settle what each column of a sheet holds, and find the rows and columns that are not data."""

import re
from collections.abc import Collection
from functools import partial
from itertools import takewhile

import numpy as np
import pandas as pd
from pandas.api import types

from riskcurve._types import Floats, Ints
from riskcurve.tables import numerals, parsing
from riskcurve.tables.cells import MISSING_AMONG_NUMBERS, hold_numbers, parse_numbers
from riskcurve.tables.sheet import Options, Sheet, some

_FLAGS = {"true": 1.0, "false": 0.0, "": np.nan}
_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum|summe|gesamt)( ?:| \(.*\))?", re.I)
_AVERAGE = re.compile(r"(mean|average|avg|mittelwert):?", re.I)
_STATISTIC = re.compile(
    r"(total|sum|count|mean|average|avg|median|min(imum)?|max(imum)?|sd|se|sem|st(an)?d(ard)?"
    r"\.? ?(dev(iation)?)?|stdev|var(iance)?)[.:]?",
    re.I,
)
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1|__index_level_\d+__")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(u?u?id|identifier)|id[\W_].*|pid|order|index|idx|key|#|n[or]\.?"
    r"|(row|obs|observation|case|record|sample|subject|patient|participant|serial|s)"
    r"[\W_]*(id|no|nr|num|number|names?)\.?|row|obs|observation|case|record|sample|subject|patient)"
    r"|.*[a-z]I[dD]"
)


def blank_missing(sheet: Sheet, markers: tuple[str, ...]) -> None:
    """Make the user's own markers, such as -999, missing cells."""
    if markers:
        sheet.numbers.blank(parse_numbers(markers)[0])
        for j, column in sheet.others.items():
            codes, cells = parsing.distinct_cells(column)
            sheet.others[j] = column.mask(np.isin(cells, markers)[codes])


def drop_totals(sheet: Sheet, levels: Collection[int]) -> None:
    """Leave out last rows that sum up the others, and refuse a subtotal elsewhere."""
    while len(sheet.lines) > 2 and (count := _summary_rows(sheet, levels)):
        lines = some(sheet.lines[-count:].tolist())
        sheet.notes.append(f"Left out as a summary of the rows above: {sheet.unit} {lines}.")
        sheet.keep_rows(slice(-count))
    for j in sheet.others.keys() - set(levels):
        if sheet.others[j].dtype == object and j == min(sheet.others):
            codes, cells = parsing.distinct_cells(sheet.others[j])
            totals = np.array(["total" in c.lower() and bool(_TOTAL.fullmatch(c)) for c in cells])
            if totals.any():
                row = int(totals[codes].argmax())
                raise ValueError(
                    f"{sheet.place(row, j)} has {cells[codes[row]]!r}, as a row of totals would; "
                    f"leave it out with skip=[{sheet.lines[row]}] or, if it is a level, name the "
                    "column in categorical="
                )


def _summary_rows(sheet: Sheet, levels: Collection[int]) -> int:
    """Count the last rows that are a block such as "Mean" and "SD", or else one summary."""
    if sheet.others and min(sheet.others) not in levels:
        column = sheet.others[min(sheet.others)]
        labels = [str(cell).strip() for cell in column.iloc[:-12:-1]]
        block = list(takewhile(_STATISTIC.fullmatch, labels))
        if 1 < len(block) == column.isin(block).sum() < len(column):
            return len(block)
    return int(_ends_in_summary(sheet, levels))


def _ends_in_summary(sheet: Sheet, levels: Collection[int]) -> bool:
    labels = []
    for j, column in sheet.others.items():
        label = column.iloc[-1]
        word = label.strip() if isinstance(label, str) and j not in levels else ""
        if (_TOTAL.fullmatch(word) or _AVERAGE.fullmatch(word)) and (column == label).sum() == 1:
            labels.append(word)
    if any(map(_TOTAL.fullmatch, labels)):
        return True
    judged = [j for j in range(min(len(sheet.names), 200)) if j not in sheet.others]
    last = next(sheet.numbers.blocks(judged, slice(-1, None)))[0]
    above = partial(sheet.numbers.blocks, judged, slice(-1))
    with np.errstate(over="ignore", invalid="ignore"):
        total, count, addends = sum(map(_sums, above()), np.zeros((3, len(judged))))
        telling = np.isfinite(last) & (addends > 2) & np.isfinite(total)
        if any(map(_AVERAGE.fullmatch, labels)):
            mean = total / count
            variance = sum(np.nansum((block - mean) ** 2, axis=0) for block in above()) / count
            agree = (np.abs(last - mean) <= 0.02 * np.sqrt(variance))[telling]
            return bool(agree.size and agree.all())
        agree = np.isclose(last, total, rtol=1e-6, atol=0)[telling]
    return bool(agree.sum() >= max(2, 0.75 * agree.size))


def _sums(block: Floats) -> Floats:
    """Return each column's sum, and how many of its cells are filled and are not zero."""
    gaps = np.isnan(block)
    block[gaps] = 0
    return np.array([block.sum(axis=0), len(block) - gaps.sum(axis=0), (block != 0).sum(axis=0)])


def as_levels(column: pd.Series) -> pd.Series:
    """Return a column as a categorical."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if types.is_numeric_dtype(column):
        column = column.astype("category")
    return _categorical(*parsing.distinct_cells(column), parsing.levels_of(column))


def _categorical(codes: Ints, cells: list[str], levels: tuple[str, ...]) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(parsing.recoded(codes, cells, levels), levels))


def settle(sheet: Sheet, j: int, options: Options) -> None:
    """Make a column that is not plain numbers into numbers, times or a categorical."""
    column = sheet.others[j].rename(sheet.names[j])
    if isinstance(column.dtype, pd.CategoricalDtype) or types.is_datetime64_any_dtype(column):
        return
    if (numbers := parsing.typed_numbers(column)) is None:
        codes, cells = parsing.distinct_cells(column)
        filled = ["" if cell.lower() in MISSING_AMONG_NUMBERS else cell for cell in cells]
        try:
            if all(cell.lower() in _FLAGS for cell in filled):
                numbers = np.array([_FLAGS[cell.lower()] for cell in filled])[codes]
            elif numerals.hold_dates(filled):
                sheet.others[j] = pd.Series(numerals.read_dates(filled)[codes])
                return
            elif hold_numbers(cells, np.bincount(codes, minlength=len(cells))):
                numbers = numerals.read_numbers(cells, options.decimal, sheet.decimal)[codes]
            else:
                sheet.others[j] = _categorical(codes, cells, parsing.levels_among(cells))
                return
        except numerals.CellError as error:
            place = sheet.place(int(np.argmax(codes == error.index)), j)
            raise ValueError(f"{place} has {some([cells[error.index]])}, {error.problem}") from None
    sheet.numbers.put(j, numbers)
    del sheet.others[j]


def is_id(sheet: Sheet, j: int) -> bool:
    """Say whether a column is an index, or is named as an id and differs in every row.

    Distinct or sorted integers are not enough: years, doses and counts can be both.
    """
    name = sheet.names[j]
    if _INDEX_NAME.fullmatch(name):
        return True
    if j == 0 and sheet.numbered:
        return len(sheet.names) > 2 and _counts_rows(sheet, j)
    if not _ID_NAME.fullmatch(name) or not (j in sheet.others or _is_whole(sheet, j)):
        return False
    cells = sheet.column(j).dropna()
    cells = cells.astype(str) if j in sheet.others else cells
    return len(cells) > 1 and not cells.duplicated().any()


def may_be_id(sheet: Sheet, j: int) -> bool:
    """Say whether whole numbers are named as an id but repeat, or lead a table and count it."""
    if j in sheet.others:
        return False
    named = bool(_ID_NAME.fullmatch(sheet.names[j]))
    return (named and _is_whole(sheet, j)) or (j == 0 and _counts_rows(sheet, j))


def _is_whole(sheet: Sheet, j: int) -> bool:
    column = sheet.numbers.column(j)
    return bool(np.array_equal(column, np.round(column), equal_nan=True))


def _counts_rows(sheet: Sheet, j: int) -> bool:
    column = sheet.numbers.column(j)
    if j in sheet.others or len(column) < 5 or column[0] not in (0, 1):
        return False
    # Rows with no target are gone by now, and leave the same gaps in both.
    steps = np.diff(column)
    return bool(((steps >= 1) & (steps <= np.diff(sheet.lines))).all() and _is_whole(sheet, j))
