"""Read one sheet of a workbook as it looks on screen."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from riskcurve.tables import sheet as limits
from riskcurve.tables.body import read_rows
from riskcurve.tables.names import first_few
from riskcurve.tables.numerals import decimal_mark
from riskcurve.tables.options import Options
from riskcurve.tables.rows import END, RowBlock
from riskcurve.tables.sheet import Sheet, check_size
from riskcurve.tables.stores import BLOCK_CELLS

_HEAD_ROWS = 200  # enough to find a header in, and to tell whether a sheet holds a table


def read_workbook(path: Path, options: Options, *, has_merges: bool = True) -> Sheet:
    """Read the sheet that is named, or else the only visible one that holds a table."""
    options.refuse("a workbook", "delimiter", "quote", "encoding")
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=has_merges)
            for name in _wanted(book, options.sheet)
        }
    except CalamineError as error:
        raise ValueError(f"the workbook is damaged or has a password ({error})") from error
    tables = [name for name, found in sheets.items() if _is_table(found)] or list(sheets)[:1]
    if len(tables) != 1:
        raise ValueError(f"several sheets hold tables: choose from {first_few(tables)} with sheet=")
    found = sheets[tables[0]]
    check_size(found.total_height + 1, found.total_width + 1, limits.MAX_WORKBOOK_CELLS)
    grid = found.to_python(skip_empty_area=False, preserve_errors=True)
    if has_merges:
        _fill_merged(grid, found.merged_cell_ranges)
    sheet = read_grid(grid, options)
    if len(sheets) > 1:
        sheet.notes.insert(0, f"Read the sheet {tables[0]!r}, the only one with a table.")
    return sheet


def read_grid(grid: list[list[Any]], options: Options) -> Sheet:
    """Read rows of Python values."""
    # Only numbers that were typed as text have a decimal mark; the others are spelt to match.
    typed = [cell for row in grid[:100] for cell in row[:200] if isinstance(cell, str)]
    mark = options.decimal or decimal_mark(typed, semicolons=False)

    def blocks() -> Iterator[RowBlock]:
        width = max(len(grid[0]), 1) if grid else 1
        step = max(BLOCK_CELLS // width, _HEAD_ROWS + (options.header or 0))
        for start in range(0, len(grid), step):
            rows = ([_spell(cell, mark) for cell in row] for row in grid[start : start + step])
            yield RowBlock.of(rows, start + 1)

    return read_rows(blocks, replace(options, decimal=mark), unit="row")


def _wanted(book: CalamineWorkbook, given: str | int | None) -> list[str]:
    sheets = [found for found in book.sheets_metadata if found.typ == SheetTypeEnum.WorkSheet]
    names = [found.name for found in sheets]
    if given is None:
        return [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible] or names
    known = {str(k): name for k, name in enumerate(names, 1)} | {n.casefold(): n for n in names}
    if (name := known.get(str(given).casefold())) is None:
        raise ValueError(
            f"there is no sheet {given!r}; the sheets, from 1, are {first_few(names, 20)}"
        )
    return [name]


def _is_table(sheet: Any) -> bool:
    """Say whether at least two of the first rows have a number and another filled cell."""
    rows = sheet.to_python(nrows=_HEAD_ROWS)
    with_numbers = (row for row in rows if any(isinstance(cell, float | int) for cell in row))
    return sum(len(row) - row.count("") > 1 for row in with_numbers) > 1


def _fill_merged(grid: list[list[Any]], ranges: Any) -> None:
    """Give each cell of a merged range its value, which the file keeps in the first alone."""
    for (top, left), (bottom, right) in ranges:
        if top >= len(grid) or left >= len(grid[top]):
            continue
        if len(grid[top]) - grid[top].count("") > 1:  # alone in its row, it is a title or remark
            for row in grid[top : bottom + 1]:
                row[left : right + 1] = [grid[top][left]] * len(row[left : right + 1])


def _spell(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        sign = "-" if cell.days < 0 else ""
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(cell, CellError):
        return cell.value
    return "" if cell is None else str(cell).replace(END, " ").strip()
