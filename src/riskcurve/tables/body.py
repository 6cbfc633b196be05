"""Turn rows of text cells into a sheet: numbers in bulk, and text where a column has any."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from riskcurve._types import Bools, Floats
from riskcurve.tables.cells import MISSING_AMONG_NUMBERS, parse_numbers, resemble_numbers
from riskcurve.tables.header import FirstRows, Header, find_header
from riskcurve.tables.names import first_few, positions
from riskcurve.tables.numerals import parse_plain
from riskcurve.tables.options import Options
from riskcurve.tables.rows import RowBlock, RowSource, transposed
from riskcurve.tables.sheet import Sheet, check_size, new_store

_SAMPLE_ROWS = 80
_REMARK = re.compile(r"#|(sources?|notes?)\b", re.I)


def read_rows(
    source: RowSource, options: Options, semicolons: bool = False, unit: str = "line"
) -> Sheet:
    """Read a table from a source of rows, whose word for a line is `unit`."""
    if options.transpose:
        if options.chunk_rows is not None:
            raise ValueError("a table cannot be transposed in chunks; leave out chunk_rows=")
        turned = transposed(source())
        source, unit = lambda: iter([turned]), "column"
    first_line = 0 if options.header is None or isinstance(options.header, bool) else options.header

    def wanted() -> Iterator[RowBlock]:
        for block in source():
            kept = (block.filled > 0) & (block.lines >= first_line)
            if options.skip:
                kept &= ~np.isin(block.lines, options.skip)
            if kept.any():
                yield block if kept.all() else block[kept]

    blocks = wanted()
    if (first := next(blocks, None)) is None:
        if first_line:
            raise ValueError(f"there is nothing from line {first_line} on")
        raise ValueError("the file is empty")
    check_size(1, first.widths[-1])
    sample = FirstRows(first[:_SAMPLE_ROWS])
    header = find_header(sample, options.header)
    mark = options.decimal or sample.decimal_mark(
        header.start, semicolons, options.training_decimal
    )
    names = header.names or [str(j + 1) for j in range(header.width)]
    is_text = np.zeros(header.width, bool)
    is_text[list(positions(options.as_text, names))] = True
    has_words = sample.word[sample.rows.lines >= header.start].any(axis=0)
    text_columns = sample.sampled_columns[has_words & ~sample.numeric]
    is_text[text_columns[text_columns < header.width]] = True

    blocks = chain([first], blocks)
    del first, sample
    # Words may turn up in a column whose earlier cells were kept as numbers alone. The first pass
    # finds all such columns, so a second is the last.
    while (sheet := _gather(blocks, header, names, is_text, mark, options)) is None:
        blocks = wanted()
    sheet.unit, sheet.numbered, sheet.decimal = unit, not header.names, mark
    sheet.notes[:0] = header.notes
    if mark == "," and not options.decimal:
        sheet.notes.append("Read commas as decimal marks.")
    return sheet


def _gather(
    blocks: Iterator[RowBlock],
    header: Header,
    names: list[str],
    is_text: Bools,
    mark: str,
    options: Options,
) -> Sheet | None:
    """Return the sheet, or None if a column joined `is_text` too late for its first cells."""
    store, is_complete = new_store(header.width, options.chunk_rows), True
    texts: dict[int, list[Any]] = {}
    lines, skipped, height = [], list[int](), 0
    for block in blocks:
        if not len(block := _data_rows(block, header, options, skipped)):
            continue
        values, has_words = _numbers(block, ~is_text, mark)
        if height and has_words.any():
            is_complete = False
        is_text |= has_words
        height += len(block)
        check_size(height, header.width if options.chunk_rows is None else is_text.sum() + 1)
        if is_complete:
            values[:, has_words] = np.nan
            store.append(values)
            lines.append(block.lines)
            columns = np.flatnonzero(is_text)
            cells = block.columns(columns) if len(columns) else pa.nulls(0)
            for k, j in enumerate(columns.tolist()):
                texts.setdefault(j, []).append(cells.slice(k * len(block), len(block)))
    if not height:
        raise ValueError("the file has names but no rows of data")
    notes = [f"Skipped remarks or repeated names on line {first_few(skipped)}."] if skipped else []
    columns_of_text = {j: pa.chunked_array(parts) for j, parts in texts.items()}
    sheet = Sheet(names, store, columns_of_text, np.concatenate(lines), notes=notes)
    return sheet if is_complete else None


def _numbers(block: RowBlock, columns: Bools, mark: str) -> tuple[Floats, Bools]:
    """Return the numbers in the marked columns, and mark those that hold other things too."""
    wanted = np.zeros(len(block.cells), bool)
    rows, chosen = block.as_matrix(wanted, len(columns))
    rows[chosen] = columns
    values, stray = parse_plain(block.cells, mark, wanted)
    has_words: Any = np.zeros(len(columns), bool)
    if stray.any():
        has_words = block.as_matrix(stray, len(columns))[0][chosen].any(axis=0)
    order: Literal["F", "C"] = "F" if len(block) > len(columns) else "C"
    return np.array(block.as_matrix(values, len(columns))[0][chosen], order=order), has_words


def _data_rows(block: RowBlock, header: Header, options: Options, skipped: list[int]) -> RowBlock:
    """Return the rows of data, each with all its cells. The lines of others join `skipped`."""
    block, width = block[np.searchsorted(block.lines, header.start) :], header.width
    if not len(block):
        return block
    ends_empty = block.widths == width + 1
    if ends_empty.any():  # a delimiter after the last cell
        ends_empty &= block.equal(width, "")
    is_odd = ((block.widths != width) & ~ends_empty) | ((block.filled == 1) & (width > 2))
    if header.names:  # the names come again where two files were joined
        j, name = next(((j, name) for j, name in enumerate(header.names) if name), (0, ""))
        is_odd |= block.equal(j, name)
    is_data = np.ones(len(block), bool)
    for i in np.flatnonzero(is_odd).tolist():
        cells, line = block.row(i), int(block.lines[i])
        if _is_remark(cells, width) or (cells == header.names and parse_numbers(cells)[1].any()):
            is_data[i] = False
            skipped.append(line)
        elif any(cells[width:]) or (len(cells) < width and not options.pad_rows):
            fix = "delimiter= or header="
            if len(cells) < width:
                fix = "pad_rows=True if its last cells are empty"
            raise ValueError(
                f"line {line} has {len(cells)} cells, starting {first_few(cells[:3])}, and the "
                f"table has {width} columns; leave it out with skip=[{line}], or pass {fix}"
            )
    block = block if is_data.all() else block[is_data]
    return block.padded(width) if (block.widths < width).any() else block


def _is_remark(cells: list[str], width: int) -> bool:
    """Say whether a row is a comment or a footnote, such as "Source: census"."""
    content, *others = filter(None, cells)
    if others:
        return len(cells) != width and bool(_REMARK.match(content))
    alone = width > 2 or len(cells) != width
    is_number = resemble_numbers([content])[0] or content.lower() in MISSING_AMONG_NUMBERS
    return alone and bool(cells[0] or " " in content) and not is_number
