"""Find the rows that sum up other rows."""

import re
from collections.abc import Collection
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskcurve._types import Bools, Floats, Ints
from riskcurve.tables.cells import resemble_numbers
from riskcurve.tables.dates import hold_dates
from riskcurve.tables.names import some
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
_JUDGED = 200  # columns of a wide table
_LABEL_COLUMNS, _SUMMED = 3, 4  # columns searched for subtotals, of text and of numbers


def drop_closing_rows(sheet: Sheet, levels: Collection[int]) -> None:
    """Leave out last rows that are labelled as a total, or as a block such as "Mean" and "SD".

    No column in `levels` is searched for labels.
    """
    while len(sheet.lines) > 2:
        counts = ((_closing_labels(sheet, j), j) for j in _text_columns(sheet, levels))
        count, j = max(counts, default=(0, 0))
        if not count:
            return
        rows = list(range(len(sheet.lines) - count, len(sheet.lines)))
        if _are_ordinary(sheet, rows, j):
            raise _refusal(sheet, rows, j, repr(sheet.cells[j][rows[0]].as_py()))
        _leave_out(sheet, rows)


def _are_ordinary(sheet: Sheet, rows: list[int], j: int) -> bool:
    """Say whether rows with the label of a summary in column j look like data all the same.

    They do if the label stands below other words, their numbers are near the range of the rows
    above, and none of them holds those rows' means, minima or maxima.
    """
    columns = _number_columns(sheet, [])
    above = as_list(sheet.cells[j].slice(max(rows[0] - 5, 0), min(rows[0], 5)))
    if not columns or rows[0] < 8 or any(resemble_numbers(above)) or hold_dates(above):
        return False
    cells = sheet.numbers(np.array(columns), rows[0], rows[-1] + 1)
    others = sheet.numbers(np.array(columns), 0, min(rows[0], 5000))
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    is_inside = (low - (high - low) / 2 <= cells) & (cells <= high + (high - low) / 2)
    is_extreme = (cells == low).all(axis=1) | (cells == high).all(axis=1)
    has_mean = (np.abs(cells - np.nanmean(others, axis=0)) <= 0.01 * (high - low)).all(axis=1)
    return bool(is_inside.all() and not (is_extreme | has_mean).any())


def _closing_labels(sheet: Sheet, j: int) -> int:
    column = sheet.cells[j]
    if not (_STATISTIC.fullmatch(last := column[-1].as_py()) or _TOTAL.fullmatch(last)):
        return 0
    labels = as_list(column.slice(max(len(column) - 12, 0)))[::-1]
    block = list(takewhile(lambda c: _STATISTIC.fullmatch(c) or _TOTAL.fullmatch(c), labels))
    if len(block) == len(column) or pc.sum(pc.is_in(column, pa.array(block))).as_py() > len(block):
        return int(bool(_TOTAL.fullmatch(last)) and pc.sum(pc.equal(column, last)).as_py() == 1)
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
    if not columns or (n := len(sheet.lines)) <= 8:
        return
    sizes, places = np.abs(np.nan_to_num(sheet.column(columns[0]))), np.array(columns)
    row = int(sizes.argmax())
    if np.count_nonzero(2.5 * sizes >= sizes[row]) > 1:
        return
    cells, closing = (
        sheet.numbers(places, row, row + 1)[0],
        range(max(n - _CLOSING_ROWS, 6), row + 1),
    )
    suspects = [([row], np.nan_to_num(cells))]
    suspects += [(list(range(k, n)), _sums(sheet.numbers(places, k, n))) for k in closing]
    for rows, their_sums in suspects:
        totals = sums - their_sums
        # With the wide margin of rounding, one large value in one column could agree by chance.
        telling = np.isfinite(cells) & (totals != 0)
        is_exact = np.isclose(cells, totals, rtol=1e-6, atol=0)
        agree = _agree(cells, totals) if telling.sum() > 1 else is_exact
        if telling.any() and agree[telling].mean() >= 0.75:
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

    A column is `telling` if the row has a number there and the others do not sum to zero. The fewer
    such columns agree with their sums, the more else is needed: a label, blanks in the row's other
    cells (it is `bare`), or a size that no term comes near (it `dwarfs` them).
    """
    cells = sheet.numbers(np.array(columns, np.intp), row, row + 1)[0]
    totals = sums - np.nan_to_num(cells)
    telling = np.isfinite(cells) & np.isfinite(totals) & (totals != 0)
    agree = telling & _agree(cells, totals)
    labels = {j: sheet.cells[j][row].as_py() for j in labelled}
    for j, label in labels.items():
        if _NAMES_A_MEAN.search(label) and len(columns) > 1 and _is_mean(sheet, columns, row):
            return True
        is_label = _ALL.fullmatch(label) or _TOTAL.fullmatch(label)
        if is_label and pc.sum(pc.equal(sheet.cells[j], label)).as_py() == 1:
            if 2 * agree.sum() >= max(telling.sum(), 1) or _is_mean(sheet, columns, row):
                return True
            if j == labelled[0] and " " not in label:
                raise _refusal(sheet, [row], j, f"{label!r}")
    # Small numbers often equal a sum by chance. A total dwarfs each of many terms.
    dwarfs = agree.copy()
    for k in np.flatnonzero(agree):
        terms = np.nan_to_num(np.delete(sheet.column(columns[k]), row))
        agree[k] &= np.count_nonzero(terms) > 2
        dwarfs[k] = abs(cells[k]) > 2.5 * np.abs(terms).max()
    exact = agree & np.isclose(cells, totals, rtol=1e-6, atol=0)
    is_bare = not any(labels.values()) and (bool(labels) or not np.isfinite(cells).all())
    if exact.sum() >= max(2, 0.75 * telling.sum()) and (dwarfs.any() or is_bare or exact.sum() > 2):
        return True
    if agree.sum() == telling.sum() and dwarfs.sum() >= (1 if is_bare else 2):
        return True
    is_alone = is_bare and 2 * np.isfinite(cells).sum() <= len(cells) + len(labels)
    if is_alone and len(sheet.lines) > 8 and agree.sum() == telling.sum() > 0:
        return True
    suspects = [columns[k] for k in np.flatnonzero(dwarfs)]
    if len(sheet.lines) > 8 and (set(suspects) & set(targets) or len(suspects) > telling.sum() / 2):
        raise _refusal(sheet, [row], suspects[0], "the sum of the other rows")
    return False


def _agree(cells: Floats, totals: Floats) -> Bools:
    """Mark the cells that equal their totals, but for rounding: 3,000 may stand for 3,040."""
    units = 10.0 ** np.arange(10)[:, None]
    last_digit = (units * (cells % units == 0)).max(axis=0)
    rounding = np.minimum(last_digit / 2, np.maximum(0.05 * np.abs(totals), 0.5))
    return np.abs(cells - totals) <= np.maximum(0.005 * np.abs(totals), rounding)


def _is_mean(sheet: Sheet, columns: list[int], row: int) -> bool:
    row %= len(sheet.lines)
    cells = sheet.numbers(np.array(columns, np.intp), row, row + 1)[0]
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
            numbers = (sheet.column(k) for k in columns[:_SUMMED])
            if (plain and is_first) or any(_sum_runs(n, rows) for n in numbers):
                raise _refusal(sheet, rows.tolist(), j, repr(column[rows[0]].as_py()))


def _sum_runs(column: Floats, rows: Ints) -> bool:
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
    return [j for j in columns if pa.types.is_string(sheet.cells[j].type)][:_JUDGED]


def _number_columns(sheet: Sheet, targets: list[int]) -> list[int]:
    columns = dict.fromkeys([*targets[:_JUDGED], *range(min(len(sheet.names), _JUDGED))])
    return [j for j in columns if j not in sheet.cells]


def _leave_out(sheet: Sheet, rows: list[int]) -> None:
    lines = some(sheet.lines[rows].tolist())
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
