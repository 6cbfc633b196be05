"""Find the rows that sum up other rows."""

import re
from collections.abc import Collection
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskcurve._types import Bools, Floats, Ints
from riskcurve.tables.cells import resemble_numbers
from riskcurve.tables.dates import hold_dates
from riskcurve.tables.names import first_few
from riskcurve.tables.rows import as_list
from riskcurve.tables.sheet import Sheet

_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|totale|sum|summe|gesamt)( ?:| \(.*\))?", re.I)
_ALL = re.compile(r"All|all|(?i:overall|all \w+)")
_STATISTIC = re.compile(
    r"(total|sum|count|mean|average|avg|mittelwert|median|min(imum)?|max(imum)?|sd|se|sem"
    r"|st(an)?d(ard)?\.? ?(dev(iation)?)?|stdev|var(iance)?)[.:]?",
    re.I,
)
_GROUP_TOTAL = re.compile(r".*\W((sub-?)?totals?|ergebnis):?|(sub-?)?totals?\W.*", re.I)
_NAMES_A_MEAN = re.compile(r"\b(mean|average|avg|mittelwert)\b", re.I)
_CLOSING_ROWS = 8  # the most rows in an unlabelled block of statistics
_LABELLED_ROWS = 12  # the most in a labelled one
_MOST_COLUMNS = 200  # of a wide table, only this many are looked at
_LABEL_COLUMNS = 3  # the columns of text that are searched for the labels of subtotals
_SUMMED_COLUMNS = 4  # the columns of numbers in which those are checked
# In a table of this many rows or fewer, one row may well equal the sum of the others by chance.
_FEW_ROWS = 8
# A total of many terms is more than this many times the largest of them.
_TOTAL_OVER_TERM = 2.5
# A row is a total if it equals the sums in this share of the columns.
_SHARE_THAT_AGREES = 0.75


def drop_closing_rows(sheet: Sheet, levels: Collection[int]) -> None:
    """Leave out last rows that are labelled as a total, or as a block such as "Mean" and "SD".

    No column in `levels` is searched for labels.
    """
    while len(sheet.lines) > 2:
        counts = ((_count_closing_labels(sheet, j), j) for j in _text_columns(sheet, levels))
        count, j = max(counts, default=(0, 0))
        if not count:
            return
        rows = list(range(len(sheet.lines) - count, len(sheet.lines)))
        if _look_like_data(sheet, rows, j):
            raise _refusal(sheet, rows, j, repr(sheet.cells[j][rows[0]].as_py()))
        _leave_out(sheet, rows)


def _look_like_data(sheet: Sheet, rows: list[int], j: int) -> bool:
    """Say whether rows with the label of a summary in column j look like data all the same.

    They do if the label stands below other words, their numbers are near the range of the rows
    above, and none of them holds those rows' means, minima or maxima.
    """
    columns = _number_columns(sheet, [])
    above = as_list(sheet.cells[j].slice(max(rows[0] - 5, 0), min(rows[0], 5)))
    if not columns or rows[0] < _FEW_ROWS or any(resemble_numbers(above)) or hold_dates(above):
        return False
    cells = sheet.numbers(np.array(columns), rows[0], rows[-1] + 1)
    others = sheet.numbers(np.array(columns), 0, min(rows[0], 5000))
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    is_inside = (low - (high - low) / 2 <= cells) & (cells <= high + (high - low) / 2)
    is_extreme = (cells == low).all(axis=1) | (cells == high).all(axis=1)
    has_mean = (np.abs(cells - np.nanmean(others, axis=0)) <= 0.01 * (high - low)).all(axis=1)
    return bool(is_inside.all() and not (is_extreme | has_mean).any())


def _count_closing_labels(sheet: Sheet, j: int) -> int:
    """Count the last rows that column j labels as totals or other statistics."""
    column = sheet.cells[j]
    if not (_STATISTIC.fullmatch(last := column[-1].as_py()) or _TOTAL.fullmatch(last)):
        return 0
    labels = as_list(column.slice(max(len(column) - _LABELLED_ROWS, 0)))[::-1]
    block = list(takewhile(lambda c: _STATISTIC.fullmatch(c) or _TOTAL.fullmatch(c), labels))
    if len(block) == len(column) or pc.sum(pc.is_in(column, pa.array(block))).as_py() > len(block):
        # Such words are levels of this column, so only a lone "Total" is a summary.
        return 1 if _TOTAL.fullmatch(last) and _occurs_once(column, last) else 0
    # One "Average" may be a level, unless it stands below numbers or beside the columns' means.
    below_numbers = all(resemble_numbers(labels[len(block) :]))
    is_summary = len(block) > 1 or _TOTAL.fullmatch(last) or below_numbers
    return len(block) if is_summary or _is_mean(sheet, _number_columns(sheet, []), -1) else 0


def drop_totals(sheet: Sheet, levels: Collection[int], targets: list[int]) -> None:
    """Leave out a first or last row whose numbers show it to be a total, and refuse any other."""
    if len(sheet.lines) < 4:
        return
    columns, labelled = _number_columns(sheet, targets), _text_columns(sheet, levels)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = sum(_sums(block) for block in sheet.blocks(columns))
        for row in (len(sheet.lines) - 1, 0):
            if _is_total(sheet, row, columns, np.asarray(sums), labelled, targets):
                _leave_out(sheet, [row])
                break
        else:
            _refuse_an_inner_total(sheet, columns, np.asarray(sums))
        # A column of levels may hold the word "Total", so there only the numbers count.
        for j in _text_columns(sheet, ())[:_LABEL_COLUMNS]:
            _refuse_subtotals(sheet, j, columns, is_first=[j] == labelled[:1])


def _refuse_an_inner_total(sheet: Sheet, columns: list[int], sums: Floats) -> None:
    """Refuse a row that sums all the others, or all above a closing block that it is in."""
    if not columns or (n := len(sheet.lines)) <= _FEW_ROWS:
        return
    sizes, places = np.abs(np.nan_to_num(sheet.column(columns[0]))), np.array(columns)
    row = int(sizes.argmax())
    if np.count_nonzero(_TOTAL_OVER_TERM * sizes >= sizes[row]) > 1:
        return
    cells = sheet.row(row, columns)
    closing = range(max(n - _CLOSING_ROWS, 6), row + 1)  # where a closing block could start
    suspects = [([row], np.nan_to_num(cells))]
    suspects += [(list(range(k, n)), _sums(sheet.numbers(places, k, n))) for k in closing]
    for rows, their_sums in suspects:
        totals = sums - their_sums
        # With the wide margin of rounding, one large value in one column could agree by chance.
        comparable = np.isfinite(cells) & (totals != 0)
        is_exact = _agree_exactly(cells, totals)
        agree = _agree(cells, totals) if comparable.sum() > 1 else is_exact
        if comparable.any() and agree[comparable].mean() >= _SHARE_THAT_AGREES:
            raise _refusal(sheet, rows, columns[0], "the sum of the other rows", row)


def _sums(block: Floats) -> Floats:
    sums = block.sum(axis=0)
    return np.nansum(block, axis=0) if np.isnan(sums).any() else sums


def _is_total(
    sheet: Sheet,
    row: int,
    columns: list[int],
    sums: Floats,
    labelled: list[int],
    targets: list[int],
) -> bool:
    """Say whether a row sums the others, by its label and its numbers; refuse it if unclear.

    A column is comparable if the row has a number there and the others do not sum to zero. The
    fewer such columns agree with their sums, the more other evidence is needed: a label, blanks in
    the row's other cells, or a number far larger than any of its terms.
    """
    cells = sheet.row(row, columns)
    totals = sums - np.nan_to_num(cells)
    comparable = np.isfinite(cells) & np.isfinite(totals) & (totals != 0)
    agree = comparable & _agree(cells, totals)
    labels = {j: sheet.cells[j][row].as_py() for j in labelled}
    for j, label in labels.items():
        if _NAMES_A_MEAN.search(label) and len(columns) > 1 and _is_mean(sheet, columns, row):
            return True
        is_label = _ALL.fullmatch(label) or _TOTAL.fullmatch(label)
        if is_label and _occurs_once(sheet.cells[j], label):
            if 2 * agree.sum() >= max(comparable.sum(), 1) or _is_mean(sheet, columns, row):
                return True
            if j == labelled[0] and " " not in label:
                raise _refusal(sheet, [row], j, f"{label!r}")
    # Small numbers often equal a sum by chance. A total is far above each of many terms.
    is_large = agree.copy()
    for k in np.flatnonzero(agree):
        terms = np.nan_to_num(np.delete(sheet.column(columns[k]), row))
        agree[k] &= np.count_nonzero(terms) > 2
        is_large[k] = abs(cells[k]) > _TOTAL_OVER_TERM * np.abs(terms).max()
    exact = agree & _agree_exactly(cells, totals)
    has_blanks = not any(labels.values()) and (bool(labels) or not np.isfinite(cells).all())
    n_comparable, n_exact = comparable.sum(), exact.sum()
    are_most_exact = n_exact >= max(2, _SHARE_THAT_AGREES * n_comparable)
    if are_most_exact and (is_large.any() or has_blanks or n_exact > 2):
        return True
    all_agree = agree.sum() == n_comparable > 0
    if all_agree and is_large.sum() >= (1 if has_blanks else 2):
        return True
    is_half_empty = has_blanks and 2 * np.isfinite(cells).sum() <= len(cells) + len(labels)
    if all_agree and is_half_empty and len(sheet.lines) > _FEW_ROWS:
        return True
    suspects = [columns[k] for k in np.flatnonzero(is_large)]
    is_unclear = set(suspects) & set(targets) or len(suspects) > n_comparable / 2
    if is_unclear and len(sheet.lines) > _FEW_ROWS:
        raise _refusal(sheet, [row], suspects[0], "the sum of the other rows")
    return False


def _agree(cells: Floats, totals: Floats) -> Bools:
    """Mark the cells that equal their totals, but for rounding: 3,000 may stand for 3,040."""
    units = 10.0 ** np.arange(10)[:, None]
    last_digit = (units * (cells % units == 0)).max(axis=0)
    rounding = np.minimum(last_digit / 2, np.maximum(0.05 * np.abs(totals), 0.5))
    return np.abs(cells - totals) <= np.maximum(0.005 * np.abs(totals), rounding)


def _agree_exactly(cells: Floats, totals: Floats) -> Bools:
    return np.isclose(cells, totals, rtol=1e-6, atol=0)


def _occurs_once(column: Any, label: str) -> bool:
    return pc.sum(pc.equal(column, label)).as_py() == 1


def _is_mean(sheet: Sheet, columns: list[int], row: int) -> bool:
    """Say whether a row is within 2% of a standard deviation of the mean, in every column."""
    row %= len(sheet.lines)
    cells = sheet.row(row, columns)
    count, total, squares = np.zeros((3, len(columns)))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for block in sheet.blocks(columns):
            block -= cells
            count, total = count + np.isfinite(block).sum(axis=0), total + np.nansum(block, axis=0)
            squares += np.nansum(block**2, axis=0)
        agree = (np.abs(total) / count <= 0.02 * np.sqrt(squares / count))[count > 3]
    return bool(agree.size and agree.all())


def _refuse_subtotals(sheet: Sheet, j: int, columns: list[int], *, is_first: bool) -> None:
    """Refuse rows such as "Subtotal", and such as "York Total" if they sum their neighbours."""
    column = sheet.cells[j]
    if hold_dates([column[0].as_py()]):  # timestamps are many; a label among them is refused later
        return
    labels = as_list(column.unique())
    totals = [cell for cell in labels if "total" in (word := cell.lower()) or "ergebnis" in word]
    plain = list(filter(_TOTAL.fullmatch, totals))
    named = [*plain, *filter(_GROUP_TOTAL.fullmatch, totals)]
    vague = [cell for cell in labels if cell.lower() in ("", "all", "sum")]
    # A vague label is common in data, so several such rows must be sums.
    for marked, least in ((named, 1), (vague, 2)):
        if not marked:
            continue
        rows = np.flatnonzero(pc.is_in(column, pa.array(marked)).to_numpy())
        if len(rows) >= least:
            numbers = (sheet.column(k) for k in columns[:_SUMMED_COLUMNS])
            if (plain and is_first) or any(_are_subtotals(n, rows) for n in numbers):
                raise _refusal(sheet, rows.tolist(), j, repr(column[rows[0]].as_py()))


def _are_subtotals(column: Floats, rows: Ints) -> bool:
    """Say whether most of these rows sum the run of rows above them, or else the run below."""
    terms = np.nan_to_num(column)
    terms[rows] = 0
    bounds = np.concatenate([[0], rows])
    sums, counts = np.add.reduceat(terms, bounds), np.add.reduceat(terms != 0, bounds, dtype=int)
    sums[counts < 2] = np.nan
    share = max(_agree(column[rows], totals).mean() for totals in (sums[:-1], sums[1:]))
    return bool(share > 0.5 and column[rows].any() and len(np.unique(terms)) > 4)


def _text_columns(sheet: Sheet, levels: Collection[int]) -> list[int]:
    columns = (j for j in sorted(sheet.cells) if j not in levels)
    return [j for j in columns if pa.types.is_string(sheet.cells[j].type)][:_MOST_COLUMNS]


def _number_columns(sheet: Sheet, targets: list[int]) -> list[int]:
    columns = dict.fromkeys(
        [*targets[:_MOST_COLUMNS], *range(min(len(sheet.names), _MOST_COLUMNS))]
    )
    return [j for j in columns if j not in sheet.cells]


def _leave_out(sheet: Sheet, rows: list[int]) -> None:
    lines = first_few(sheet.lines[rows].tolist())
    sheet.notes.append(f"Left out as a summary of other rows: {sheet.unit} {lines}.")
    sheet.leave_out(rows)


def _refusal(
    sheet: Sheet, rows: list[int], j: int, content: str, row: int | None = None
) -> ValueError:
    return ValueError(
        f"{sheet.place(rows[0] if row is None else row, j)} has {content}, as a row of totals "
        f"would; leave it out with skip={sheet.lines[rows[:2000]].tolist()} or, if it is data, "
        "pass keep_totals=True"
    )
