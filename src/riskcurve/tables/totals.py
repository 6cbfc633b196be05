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
_GROUP_TOTAL = re.compile(r".*\W(sub-?)?totals?:?|(sub-?)?totals?\W.*", re.I)
_JUDGED = 200  # columns of a wide table
_LABEL_COLUMNS, _SUMMED = 3, 4  # columns searched for subtotals, of text and of numbers


def drop_closing_rows(sheet: Sheet, levels: Collection[int]) -> None:
    """Leave out last rows that are labelled as a total, or as a block such as "Mean" and "SD".

    No column in `levels` is searched for labels.
    """
    while len(sheet.lines) > 2:
        counts = (_closing_labels(sheet, j) for j in _text_columns(sheet, levels))
        if not (count := max(counts, default=0)):
            return
        _leave_out(sheet, list(range(-count, 0)))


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
        for j in labelled[:_LABEL_COLUMNS]:
            _refuse_subtotals(sheet, j, columns, is_first=j == labelled[0])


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
    cells = sheet.numbers(np.array(columns, np.intp), row, row + 1)[0]
    totals = sums - np.nan_to_num(cells)
    telling = np.isfinite(cells) & np.isfinite(totals) & (totals != 0)
    agree = telling & _agree(cells, totals)
    labels = {j: sheet.cells[j][row].as_py() for j in labelled}
    for j, label in labels.items():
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
    totals = [cell for cell in labels if "total" in cell.lower()]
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


def _refusal(sheet: Sheet, rows: list[int], j: int, content: str) -> ValueError:
    return ValueError(
        f"{sheet.place(rows[0], j)} has {content}, as a row of totals would; leave it out with "
        f"skip={sheet.lines[rows[:100]].tolist()} or, if it is data, pass keep_totals=True"
    )
