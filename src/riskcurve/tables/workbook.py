"""Read one sheet of an xlsx workbook."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook

from riskcurve.tables import sheet as limits
from riskcurve.tables.body import read_rows
from riskcurve.tables.numerals import decimal_mark
from riskcurve.tables.sheet import BREAK, Options, Row, Sheet, check_bytes, check_size, some

_ERROR_CELL = re.compile(rb'<c ([^>]*\bt="e"[^>]*)>(?:<f[^>]*/>|<f[^<]*</f>)?<v>([^<]*)')
_ADDRESS = re.compile(rb'\br="([A-Z]+)(\d+)"')
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def read_workbook(path: Path, archive: ZipFile, options: Options) -> Sheet:
    """Read the sheet that is named, or else the only one that holds a table."""
    options.refuse("a workbook", "delimiter", "encoding")
    check_bytes(sum(entry.file_size for entry in archive.infolist()), limits.MAX_WORKBOOK_BYTES)
    try:
        members = _members(archive)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        grids = {
            name: _grid(book, name, archive.read(members[name]))
            for name in _wanted(list(members), options.sheet)
        }
    except (CalamineError, ElementTree.ParseError, KeyError) as error:
        raise ValueError(f"the workbook is damaged ({error}); save it again") from error
    tables = [name for name, grid in grids.items() if _is_table(grid)] or list(grids)[:1]
    if len(tables) != 1:
        raise ValueError(f"several sheets hold tables: choose from {some(tables)} with sheet=")

    grid = grids[tables[0]]
    # Only numbers that were typed as text have a decimal mark; the others are spelt to match.
    typed = [BREAK.join(cell for cell in row if isinstance(cell, str)) for row in grid[:100]]
    mark = options.decimal or decimal_mark([Row(0, text) for text in typed], semicolons=False)

    def rows() -> Iterator[Row]:
        for line, cells in enumerate(grid, 1):
            yield Row(line, BREAK.join(_spell(cell, mark) for cell in cells))

    sheet = read_rows(rows, replace(options, decimal=mark))
    if len(grids) > 1:
        sheet.notes.insert(0, f"Read the sheet {tables[0]!r}, the only one with a table.")
    return replace(sheet, unit="row")


def _members(archive: ZipFile) -> dict[str, str]:
    """Map each sheet's name to its file in the archive."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): link.attrib["Target"] for link in links}
    members = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        file = next(files[value] for key, value in sheet.items() if key.endswith("}id"))
        if "chartsheets/" not in file:
            members[sheet.attrib["name"]] = file[1:] if file.startswith("/") else f"xl/{file}"
    return members


def _wanted(names: list[str], given: str | int | None) -> list[str]:
    if given is None:
        return names
    known = {str(k): name for k, name in enumerate(names, 1)} | {n.casefold(): n for n in names}
    if (name := known.get(str(given).casefold())) is None:
        raise ValueError(f"there is no sheet {given!r}; the sheets, from 1, are {some(names, 20)}")
    return [name]


def _grid(book: CalamineWorkbook, name: str, xml: bytes) -> list[list[object]]:
    if extent := _EXTENT.search(xml, 0, 4096):
        check_size(int(extent[2]), _position(extent[1]) + 1, limits.MAX_WORKBOOK_CELLS)
    cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    grid: list[list[object]] = [list(row) for row in cells]
    # calamine gives "#DIV/0!" as an empty cell, which would be filled in without a word.
    for attributes, error in _ERROR_CELL.findall(xml) if b't="e"' in xml else []:
        if address := _ADDRESS.search(attributes):
            grid[int(address[2]) - 1][_position(address[1])] = error.decode()
    return grid


def _position(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**k for k, letter in enumerate(reversed(letters))) - 1


def _is_table(grid: list[list[object]]) -> bool:
    rows = (row for row in grid[:200] if any(isinstance(cell, float | int) for cell in row))
    return sum(len(row) - row.count("") > 1 for row in rows) > 1


def _spell(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return str(cell).replace(BREAK, " ").replace("\x1e", " ")
