"""The options that name a table of training runs, and the reading of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Group, Parameter

from riskcurve.cli import scaling_filter, terminal
from riskcurve.cli.advice import as_options
from riskcurve.cli.arguments import Repeated, option_name
from riskcurve.cli.table_options import FormatOptions, named_column

if TYPE_CHECKING:
    import pandas as pd

_ROLES = ("size", "data", "compute", "unique_data", "loss")
_MOST_GROUPS = 200
_NUMERAL = re.compile(r"[\d.,'\seE+-]+")
# A numeral with separators. In a file with decimal commas, 2.000 is one: it means two thousand.
_SEPARATED = re.compile(r".*[,'\s].*|[1-9]\d{0,2}(\.\d{3})+")
# Columns are read as text so that a cell may say 70B. The reader's note about that is hidden.
_ROUTINE_NOTE = "Read as categories"


@Parameter(name="*", group=Group("Runs", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class RunTableOptions:
    """Which columns play which part, and which rows are fitted.

    Parameters
    ----------
    size
        The column of model sizes. Cells may read 70B or 1.4T.
    data
        The column of tokens or rows seen.
    loss
        The column of final losses.
    compute
        The column of compute, in place of size or data. Any one of the three alone gives a single
        power law.
    unique_data
        The column of unique tokens, which gives the law for repeated data.
    run
        The column that names each row's run, if rows are checkpoints. Those of one run do not count
        as independent.
    by
        Fit each value of this column apart.
    where
        Keep only some rows, as in "params >= 100M and corpus = c4". May be repeated.
    """

    size: str | None = None
    data: str | None = None
    loss: str | None = None
    compute: str | None = None
    unique_data: str | None = None
    run: str | None = None
    by: str | None = None
    where: Repeated = ()

    @property
    def roles(self) -> dict[str, str]:
        """The column named for each role, such as size or loss, that was given."""
        return {role: name for role in _ROLES if (name := getattr(self, role)) is not None}

    def read(
        self, path: Path, layout: FormatOptions
    ) -> Iterator[tuple[str | None, dict[str, Any], list[int]]]:
        """For each group: its name, its checked columns, and the lines that they came from."""
        from riskcurve.scaling.inputs import check_columns, check_run_labels

        conditions = [each for text in self.where for each in scaling_filter.parse(text)]
        frame = _read(path, self._options(conditions), layout)
        rows = len(frame)
        for condition in conditions:
            frame = frame[condition.holds(frame[condition.column])]
            if frame.empty:
                raise ValueError(f"--where leaves no run, from its test of {condition.column!r}.")
        if conditions:
            terminal.note(f"--where keeps {len(frame):,} of {rows:,} runs.")
        for name, runs in self._groups(frame):
            lines = runs.index.tolist()
            cells = {role: runs[column] for role, column in self.roles.items()}
            names = {role: f"{path}: {column!r}" for role, column in self.roles.items()}
            # The fit checks these again, but only here can an error name the file's line.
            numbers, kept, _ = check_columns(cells, names, lines)
            columns: dict[str, Any] = dict(numbers)
            if self.run is not None:
                columns["run"] = check_run_labels(runs[self.run], kept, repr(self.run), lines)
            yield name, columns, lines

    def _options(self, conditions: list[scaling_filter.Condition]) -> dict[str, str]:
        """Each column that is needed, and an option that names it."""
        options: dict[str, str] = {}
        for role, name in self.roles.items():
            option = option_name(role)
            # Runs that never repeat their data have one column for both.
            if options.setdefault(name, option) != option and role != "unique_data":
                raise ValueError(f"{options[name]} and {option} both name {name!r}. Change one.")
        others = [(self.run, "--run"), (self.by, "--by")]
        others += [(condition.column, "--where") for condition in conditions]
        for column, option in others:
            if column:
                options.setdefault(column, option)
        return options

    def _groups(self, frame: "pd.DataFrame") -> list[tuple[str | None, "pd.DataFrame"]]:
        if self.by is None:
            return [(None, frame)]
        labels = frame[self.by]
        if labels.hasnans:
            raise ValueError(
                f"{self.by!r} is missing at line {labels.isna().idxmax()}. Fill it in."
            )
        if labels.nunique() > _MOST_GROUPS:
            raise ValueError(
                f"--by {self.by} makes {labels.nunique():,} groups; the most is {_MOST_GROUPS}."
            )
        return [(str(name), runs) for name, runs in frame.groupby(labels, observed=True)]


def _read(path: Path, options: dict[str, str], layout: FormatOptions) -> "pd.DataFrame":
    """The columns that `options` has as keys, under those names, indexed by line."""
    import pandas as pd

    from riskcurve.tables.reader import read_frame

    names = list(options)
    try:
        read = read_frame(path, columns=names, categorical=names, **layout.arguments())
        # The table reader parses separators (1,400,000 and 2,5) but not suffixes (70B). So read
        # again, as numbers, only the columns that have separators.
        if separated := [name for name, cells in read.data.items() if _has_separators(cells)]:
            as_text = list(read.data.columns.difference(separated))
            read = read_frame(path, columns=names, categorical=as_text, **layout.arguments())
    except ValueError as error:
        message = str(error)
        for name, option in options.items():
            message = message.replace(f"categorical names {name!r}", f"{option} names {name!r}")
        raise ValueError(as_options(message)) from error
    for note in read.notes:
        if not note.startswith(_ROUTINE_NOTE):
            terminal.note(as_options(note))
    columns = {name: named_column(read.data, name, options[name]) for name in names}
    return pd.DataFrame(columns).set_axis(read.lines)


def _has_separators(cells: "pd.Series") -> bool:
    texts = list(map(str, cells.cat.categories))
    return all(map(_NUMERAL.fullmatch, texts)) and any(map(_SEPARATED.fullmatch, texts))
