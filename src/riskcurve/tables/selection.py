"""Choose targets, groups and features from a sheet, with a note for all that is left out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from riskcurve._text import counted
from riskcurve._types import Ints
from riskcurve.tables import ids, parsing, totals
from riskcurve.tables.columns import ColumnReader, ColumnType
from riskcurve.tables.missing import MissingCells
from riskcurve.tables.names import (
    ColumnFinder,
    Names,
    first_few,
    listed,
    number_repeats,
    positions,
    respelt,
)
from riskcurve.tables.options import Options
from riskcurve.tables.rows import as_list
from riskcurve.tables.sheet import Sheet, rows_at_once


@dataclass(frozen=True)
class Schema:
    """What reading one file settled, so that another can be read like it.

    `types` has the columns that were not plain numbers, and `decimal` is the file's mark.
    """

    features: tuple[str, ...]
    targets: tuple[str, ...]
    types: dict[str, ColumnType]
    options: Options
    decimal: str

    def applied_to(self, options: Options) -> Options:
        """Add what concerns the cells to the options of another file, whose layout is its own."""
        own = self.options
        not_plain = (name for name, found in self.types.items() if found != ColumnType())
        return replace(
            options,
            missing=(*own.missing, *options.missing),
            not_missing=(*own.not_missing, *options.not_missing),
            first_year=options.first_year or own.first_year,
            rename_repeats=options.rename_repeats or own.rename_repeats,
            training_decimal=own.decimal or ("," if self.decimal == "," else None),
            as_text=(*options.as_text, *not_plain),
        )


class ColumnSelector:
    """A sheet whose columns are given their roles by name, and checked only if they are used.

    It changes the sheet: closing rows of totals go at once, rows with no target when the targets
    are read, and text is converted as its column is asked for. So targets come before features.
    """

    def __init__(self, sheet: Sheet, options: Options, like: Schema | None, target: Names) -> None:
        self._sheet, self._options, self._like = sheet, options, like
        self._claimed: dict[int, str] = {}
        self._types: dict[int, ColumnType] = {}
        self._targets: list[int] = []
        self._refuse_target_in_a_row(listed(target))
        self._unnamed_index = self._name_columns()
        if like:
            sheet.names = respelt(sheet.names, [*like.features, *like.targets])
        self._finder = ColumnFinder(sheet.names)
        self._categorical = set(self._finder.find(options.categorical, "categorical"))
        if like:
            written = [name for name, found in like.types.items() if found.as_written]
            self._categorical.update(positions(written, sheet.names))
        self._keep = set(self._finder.find(options.keep, "keep"))
        self._never_ids = self._categorical | self._keep
        self._missing = MissingCells(sheet, self._finder, options, lenient=like is not None)
        if not options.keep_totals:
            totals.drop_closing_rows(sheet, self._categorical)

    def _refuse_target_in_a_row(self, targets: list[str]) -> None:
        """Refuse a target that names a row, as it does if each sample is a column."""
        sheet = self._sheet
        first = min(sheet.cells, default=None)
        if first is None or not targets or targets[0] in sheet.names or self._options.transpose:
            return
        if pa.types.is_string(sheet.cells[first].type) and not positions(targets, sheet.names):
            for row in positions(targets[:1], as_list(sheet.cells[first])):
                raise ValueError(
                    f"target names {targets[0]!r}, and no column is called that; it is a row, "
                    f"on {sheet.unit} {sheet.lines[row]}. If each sample is a column, pass "
                    f"transpose=True; if that line holds the names, header={sheet.lines[row]}"
                )

    def _name_columns(self) -> int | None:
        """Name the columns that have cells and no name. Return one that comes first: an index."""
        sheet = self._sheet
        renames = self._options.rename_repeats
        names = sheet.names = number_repeats(sheet.names) if renames else list(sheet.names)
        unnamed = [j for j, name in enumerate(names) if not name] if "" in names else []
        blocks = sheet.blocks(unnamed) if unnamed else ()
        empty = np.all([np.isnan(block).all(axis=0) for block in blocks], axis=0)
        filled = [j for k, j in enumerate(unnamed) if j in sheet.cells or not empty[k]]
        index = filled[0] if filled and not any(names[: filled[0]]) else None
        for j in filled:
            names[j] = f"column {j + 1}"
            if j != index:
                sheet.notes.append(f"Column {j + 1} has no name, and is called {names[j]!r}.")
        return index

    def claim(self, names: Names | None, option: str) -> list[int]:
        """Return the columns that an option names; they are then no features."""
        columns = self._finder.find(names, option)
        for j in columns:
            if (other := self._claimed.setdefault(j, option)) != option:
                raise ValueError(f"{self._sheet.names[j]!r} is in both {other} and {option}")
        return columns

    def targets_features_groups(
        self, target: Names, drop: Names, groups: str | int | None
    ) -> tuple[pd.Series | pd.DataFrame, list[int], pd.Series | None]:
        """Return the targets, the columns that are features, and each row's group."""
        self._targets, group = self.claim(target, "target"), self.claim(groups, "groups")
        self.claim(drop, "drop")
        if not self._targets or len(group) > 1:
            raise ValueError("target must name at least one column, and groups at most one")
        y = self._read_targets()
        return y, self.features(), self._groups(group[0]) if group else None

    def drop_totals(self) -> None:
        """Leave out a row whose numbers show it to be a total."""
        if not self._options.keep_totals:
            totals.drop_totals(self._sheet, self._categorical, self._targets)

    def _read_targets(self) -> pd.Series | pd.DataFrame:
        """Return the targets, having left out totals and the rows that lack a target."""
        sheet, columns = self._sheet, self._targets
        self._convert(columns)
        self.drop_totals()
        y = self.frame(columns)
        lacking = y.isna().any(axis=1).to_numpy()
        if lacking.all():
            raise ValueError(f"no row has a value for {first_few(list(y))}; choose another target")
        if lacking.any():
            lines = f"{sheet.unit} {first_few(sheet.lines[lacking].tolist())}"
            sheet.notes.append(f"Left out {counted(lacking.sum(), 'row')} with no target: {lines}.")
            sheet.leave_out(lacking)
            y = y[~lacking].reset_index(drop=True)
        self._count_missing(columns)
        for j in filter(self._holds_levels, columns):
            name, classes = sheet.names[j], y.iloc[:, 0].nunique()
            if len(columns) > 1:
                raise ValueError(f"{name!r} holds class labels, which must be the only target")
            if j not in self._never_ids and not self._like and self._names_rows(j):
                raise ValueError(
                    f"the target {name!r} has {classes:,} different labels in {len(y):,} rows; "
                    "choose another or, if they are classes, name it in categorical="
                )
            sheet.notes.append(f"The target {name!r} holds labels of {classes:,} classes.")
        return y.iloc[:, 0] if len(columns) == 1 else y

    def _groups(self, j: int) -> pd.Series:
        self._convert([j])
        self._sheet.notes += self._types[j].notes
        groups = pd.Series(self._sheet.converted[j], name=self._sheet.names[j])
        if groups.hasnans:
            place = self._sheet.place(int(groups.isna().argmax()), j)
            raise ValueError(
                f"{place} has no group; skip= its line, or pass its cell in not_missing="
            )
        return groups

    def features(self, *, filled: bool = True) -> list[int]:
        """Return the columns that no option names, less the ids and the empty ones."""
        sheet = self._sheet
        if self._like:
            columns = self._finder.find(self._like.features, "like")
            return self.checked([j for j in columns if j not in self._claimed], filled=filled)
        free = [j for j, name in enumerate(sheet.names) if name and j not in self._claimed]
        candidates = ids.candidates(sheet, free)
        id_columns = {j for j in candidates if ids.is_id(sheet, j)}
        if self._unnamed_index in free:
            id_columns.add(self._unnamed_index)
        id_columns -= self._never_ids
        self._convert([j for j in free if j not in id_columns and j in sheet.cells])
        with_levels = filter(self._holds_levels, (self._types.keys() & free) - self._never_ids)
        id_columns |= set(filter(self._names_rows, with_levels))
        free = [j for j in free if j not in id_columns]
        gaps = self._count_missing(free)
        empty = {free[k] for k in np.flatnonzero(gaps == len(sheet.lines))} - self._keep
        self._note(id_columns, "Left out as an index or row ids: {}. To use one, name it in keep=.")
        self._note(empty, "Left out as empty: {}.")
        doubtful = {
            j
            for j in set(candidates) - id_columns - empty - self._never_ids
            if ids.may_be_id(sheet, j)
        }
        self._note(
            doubtful,
            "Kept as numbers, but named or numbered like ids: {}. If they are ids, drop them or "
            "group by them.",
        )
        kept = [k for k, j in enumerate(free) if j not in empty]
        return self.checked([free[k] for k in kept], gaps[kept], filled=filled)

    def checked(self, columns: list[int], gaps: Ints | None = None, *, filled: bool) -> list[int]:
        """Convert the columns. Note their kinds, their gaps, and whether those will be `filled`."""
        if not columns:
            raise ValueError(" ".join(["no column is left to use.", *self._sheet.notes]))
        self._convert(columns)
        gaps = self._count_missing(columns) if gaps is None else gaps
        types = {j: self._types[j] for j in self._types.keys() & set(columns)}
        self._note({j for j, t in types.items() if t.kind == "levels"}, "Read as categories: {}.")
        self._note({j for j, t in types.items() if t.kind == "dates"}, "Read as dates: {}.")
        for j in sorted({*types, *self._targets} & self._types.keys()):
            self._sheet.notes += self._types[j].notes
        if gaps.any():
            worst = [columns[k] for k in np.argsort(-gaps, kind="stable")[: (gaps > 0).sum()]]
            fate = "; a fit fills them in from its training rows" if filled else ""
            names = first_few([self._sheet.names[j] for j in worst])
            self._sheet.notes.append(f"{counted(gaps.sum(), 'missing cell')}, in {names}{fate}.")
        return columns

    def _convert(self, columns: list[int]) -> None:
        """Convert those of the columns that are still text."""
        sheet = self._sheet
        for j in filter(sheet.cells.__contains__, columns):
            is_group = self._claimed.get(j) == "groups"
            like = self._like.types.get(sheet.names[j], ColumnType()) if self._like else None
            reader = ColumnReader(
                sheet,
                j,
                self._options,
                self._missing.markers(j),
                self._missing.not_missing(j),
                like=None if is_group else like,
                as_levels=is_group or j in self._categorical,
                as_written=j in self._categorical,
            )
            sheet.converted[j], self._types[j] = reader.read()
            del sheet.cells[j]

    def _count_missing(self, columns: list[int]) -> Ints:
        """Count each column's missing cells, having checked its numbers."""
        others, gaps = set(self._not_numbers()), np.zeros(len(self._sheet.names), np.intp)
        numeric = [j for j in columns if j not in others]
        gaps[numeric] = self._missing.count(numeric)
        for j in others.intersection(columns):
            gaps[j] = np.count_nonzero(pd.isna(self._sheet.converted[j]))
        return gaps[columns]

    def _not_numbers(self) -> list[int]:
        return [j for j, found in self._types.items() if found.kind in ("levels", "dates")]

    def _holds_levels(self, j: int) -> bool:
        return j in self._types and self._types[j].kind == "levels"

    def _names_rows(self, j: int) -> bool:
        values = self._sheet.converted[j]
        has_many = len(values.categories) > min(10, len(values) / 4)
        return has_many and parsing.names_rows(pd.Series(values))

    def _note(self, columns: set[int], sentence: str) -> None:
        if columns:
            names = [self._sheet.names[j] for j in sorted(columns)]
            self._sheet.notes.append(sentence.format(first_few(names)))

    def levels(self, columns: list[int]) -> dict[int, tuple[str, ...]]:
        """Return the levels that occur in the categorical ones among `columns`, by place there."""
        with_levels = {k: j for k, j in enumerate(columns) if self._holds_levels(j)}
        return {
            k: parsing.levels_of(pd.Series(self._sheet.converted[j]))
            for k, j in with_levels.items()
        }

    def notes_and_lines(self) -> tuple[tuple[str, ...], Ints]:
        """Return the notes, and each row's line."""
        self._sheet.lines.flags.writeable = False
        return tuple(self._sheet.notes), self._sheet.lines

    def schema(self, features: list[int]) -> Schema:
        """Return what another file needs to be read like this one."""
        names = self._sheet.names
        types = {names[j]: self._types[j] for j in self._types.keys() & {*features, *self._targets}}
        feature_names = tuple(names[j] for j in features)
        return Schema(
            feature_names,
            tuple(names[j] for j in self._targets),
            types,
            self._options,
            self._sheet.decimal,
        )

    def frame(self, columns: list[int]) -> pd.DataFrame:
        """Return all the rows of these columns."""
        return self._frame(columns, 0, len(self._sheet.lines))

    def chunks(self, columns: list[int]) -> Iterator[pd.DataFrame]:
        """Yield the columns a chunk of rows at a time, indexed by row from 0."""
        height = len(self._sheet.lines)
        step = rows_at_once(len(self._sheet.names), self._options.chunk_rows)
        for start in range(0, height, step):
            yield self._frame(columns, start, min(start + step, height))

    def _frame(self, columns: list[int], start: int, stop: int) -> pd.DataFrame:
        sheet, rows, others = self._sheet, pd.RangeIndex(start, stop), set(self._not_numbers())
        numeric = [j for j in columns if j not in others]
        numbers = sheet.numbers(np.array(numeric, np.intp), start, stop)
        frame = pd.DataFrame(numbers, rows, copy=False)
        if rest := [j for j in columns if j in others]:
            parts = pd.DataFrame(
                {j: sheet.converted[j][start:stop] for j in rest}, rows, copy=False
            )
            frame.columns = pd.Index(numeric)
            frame = pd.concat([frame, parts], axis=1)[columns] if numeric else parts
        names = [sheet.names[j] for j in columns]
        frame.columns = pd.Index(names)
        if self._never_ids or self._like:
            # This tells `Columns` not to leave these out as ids after all.
            kept = [sheet.names[j] for j in sorted(self._never_ids)]
            frame.attrs["keep"] = names if self._like else kept
        return frame
