"""``riskcurve report``."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cyclopts import Parameter

import riskcurve as rc
from riskcurve._memory import TooLarge
from riskcurve.cli import terminal
from riskcurve.cli.arguments import File, Flag, Outputs
from riskcurve.cli.model_options import ModelOptions, ValidationOptions
from riskcurve.cli.output import OUTPUT, check_writable
from riskcurve.cli.table_options import FormatOptions, TableOptions, read

if TYPE_CHECKING:
    from riskcurve.analysis.diagnosis import Diagnosis
    from riskcurve.report.recipe import Source

_PAGES = (".html", ".htm")


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class ReportOutput:
    """Where a report goes.

    Parameters
    ----------
    output
        A file to write: html for the page, json for the numbers. May be repeated. By default the
        page goes to a new file in the current folder.
    json
        Print strict JSON, and nothing else, in place of the findings.
    """

    output: Outputs = ()
    json: Flag = False

    def checked(self, stem: str, inputs: Sequence[Path] = ()) -> Self:
        """Name the page if no file was named, and refuse now what could not be written later."""
        out = self if self.output else replace(self, output=[_unused_name(stem)])
        check_writable(out.output, (*_PAGES, ".json"), inputs)
        return out

    def deliver(self, found: "Diagnosis", source: "Source") -> None:
        """Write each file, and then print the findings or the JSON."""
        from riskcurve.report.page import write_page

        # The JSON has one list of notes, where the page tells those on reading apart.
        whole = replace(found, notes=(*source.notes, *found.notes))
        for path in self.output:
            if path.suffix.lower() in _PAGES:
                write_page(found, path, source)
            else:
                whole.to_json(path)
        terminal.say(whole.to_json() if self.json else _wrapped(found))
        terminal.wrote(self.output, as_notes=self.json)


def report(
    file: File,
    /,
    *,
    columns: TableOptions,
    model: ModelOptions = ModelOptions(),
    goal: float | None = None,
    validation: ValidationOptions = ValidationOptions(),
    out: ReportOutput = ReportOutput(),
    layout: FormatOptions = FormatOptions(),
) -> None:
    """Say which model suits a table, how good it is, and what more rows would buy.

    For example: riskcurve report table.csv --target y

    Parameters
    ----------
    file
        Delimited text, a workbook, Parquet or npz; - for standard input.
    goal
        Say how many rows this score needs. It is in the --metric if that is given, and else an
        RMSE or, for classes, an AUC.
    """
    name = re.sub(r"\.(gz|bz2|xz|zip)$", "", file.name).lstrip("-") or "table"
    out = out.checked(f"{Path(name).stem}-report", [file])
    columns = columns.keeping(validation.time)
    try:
        table, sampled = read(rc.read_table, file, layout, **vars(columns)), False
    except TooLarge:
        table, sampled = read(rc.read_or_sample, file, layout, **vars(columns)), True
    terminal.notes(model.notes)
    with terminal.progress("Comparing models"):
        asked = model.arguments() | validation.arguments(table.X)
        found = rc.diagnose(
            table.X, table.y, goal=goal, groups=table.groups, lines=table.lines, **asked
        )
    from riskcurve.report.recipe import Source

    options = vars(columns) | layout.arguments()
    out.deliver(found, Source.of_file(file, options, table.notes, sampled=sampled))


def _wrapped(found: "Diagnosis") -> str:
    """Each finding's title, and below it the detail, which is wrapped only for a terminal."""
    width = min(shutil.get_terminal_size().columns, 100) if sys.stdout.isatty() else sys.maxsize
    return "\n".join(
        f"{finding.title}\n{textwrap.indent(textwrap.fill(finding.detail, width - 2), '  ')}"
        for finding in found.findings
    )


def _unused_name(stem: str) -> Path:
    names = chain([f"{stem}.html"], (f"{stem}-{k}.html" for k in count(2)))
    return Path(next(name for name in names if not os.path.lexists(name)))
