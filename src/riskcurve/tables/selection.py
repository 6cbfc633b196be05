"""Choose targets, groups and features from a sheet, with a note for all that is left out."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from riskcurve._types import Ints
from riskcurve.tables import cleaning, parsing
from riskcurve.tables.names import Finder, Names
from riskcurve.tables.sheet import Options, Sheet, counted, some


class ColumnSelector:
    """A sheet whose columns are claimed by name, and judged only once they are wanted."""

    def __init__(self, sheet: Sheet, options: Options, categorical: Names, keep: Names) -> None:
        self._sheet, self._options = sheet, options
        self._claimed: dict[int, str] = {}
        self._empty = self._empty_columns()
        self._index = self._name_columns()
        self._finder = Finder(sheet.names)
        self._levels = set(self._finder.find(categorical, "categorical"))
        self._asked = set(self._finder.find(keep, "keep"))
        self._kept = self._levels | self._asked
        cleaning.blank_missing(sheet, options.missing)
        cleaning.drop_totals(sheet, self._levels)

    def _empty_columns(self) -> set[int]:
        sheet = self._sheet
        empty = [j for j in range(len(sheet.names)) if j not in sheet.others]
        for rows in (slice(1), slice(None)):  # the first row clears most columns
            blocks = sheet.numbers.blocks(empty, rows) if empty else ()
            gaps = np.all([np.isnan(block).all(axis=0) for block in blocks], axis=0)
            empty = np.array(empty)[gaps].tolist() if empty else []
        return set(empty)

    def _name_columns(self) -> int | None:
        """Number the columns that have cells and no name; return the first, if it leads."""
        names = self._sheet.names
        first = next((j for j in range(len(names)) if names[j] or j not in self._empty), 0)
        index = None if names[first] else first
        for j in [j for j, name in enumerate(names) if not name and j not in self._empty]:
            names[j] = f"column {j + 1}"
            if j != index:
                self._sheet.notes.append(f"Column {j + 1} has no name, and is called {names[j]!r}.")
        return index

    def claim(self, names: Names | None, option: str) -> list[int]:
        """Return the columns that an option names; they are then no features."""
        columns = self._finder.find(names, option)
        for j in columns:
            if (other := self._claimed.setdefault(j, option)) != option:
                raise ValueError(f"{self._sheet.names[j]!r} is in both {other} and {option}")
        return columns

    def divide(
        self, target: Names, drop: Names, groups: str | int | None
    ) -> tuple[pd.Series | pd.DataFrame, list[int], int | None]:
        """Return the targets, the columns that are features, and that of the groups."""
        targets, group = self.claim(target, "target"), self.claim(groups, "groups")
        self.claim(drop, "drop")
        if not targets or len(group) > 1:
            raise ValueError("target must name at least one column, and groups at most one")
        return self.targets(targets), self.unclaimed(), group[0] if group else None

    def targets(self, columns: list[int]) -> pd.Series | pd.DataFrame:
        """Return the targets, having left out the rows that lack one."""
        sheet, y = self._sheet, self._assemble(columns)
        lacking = y.isna().any(axis=1).to_numpy()
        if lacking.all():
            raise ValueError(f"no row has a value for {some(list(y))}; choose another target")
        if lacking.any():
            lines = f"{sheet.unit} {some(sheet.lines[lacking].tolist())}"
            sheet.notes.append(f"Left out {counted(lacking.sum(), 'row')} with no target: {lines}.")
            sheet.keep_rows(np.flatnonzero(~lacking))
            y = y[~lacking].reset_index(drop=True)
        for j in filter(self._is_categorical, columns):
            name, classes = sheet.names[j], sheet.others[j].nunique()
            if len(columns) > 1:
                raise ValueError(f"{name!r} holds class labels, which must be the only target")
            if j not in self._kept and parsing.names_rows(sheet.others[j]):
                raise ValueError(
                    f"the target {name!r} has {classes:,} different words in {len(y):,} rows; "
                    "choose another or, if they are classes, name it in categorical="
                )
            sheet.notes.append(f"The target {name!r} holds labels of {classes:,} classes.")
        return y.iloc[:, 0] if len(columns) == 1 else y

    def groups(self, j: int | None) -> pd.Series | None:
        """Return a column, if there is one, as each row's group."""
        if j is None:
            return None
        groups = cleaning.as_levels(self._sheet.column(j)).rename(self._sheet.names[j])
        if groups.hasnans:
            place = self._sheet.place(int(groups.isna().argmax()), j)
            raise ValueError(f"{place} has no group; give every row one")
        return groups

    def unclaimed(self) -> list[int]:
        """Return the columns that no option names, less the ids and the empty ones."""
        sheet = self._sheet
        free = [j for j, name in enumerate(sheet.names) if name and j not in self._claimed]
        ids = {j for j in free if j == self._index or cleaning.is_id(sheet, j)} - self._kept
        self._settle([j for j in free if j not in ids])
        wordy = (j for j in sheet.others.keys() & set(free) if self._is_categorical(j))
        ids |= {j for j in wordy if parsing.names_rows(sheet.others[j])} - self._kept
        empty = self._empty_columns() | {j for j, c in sheet.others.items() if c.isna().all()}
        empty = empty.intersection(free) - ids - self._asked
        self._note(ids, "Left out as an index or row ids: {}. To use one, name it in keep=.")
        self._note(empty, "Left out as empty: {}.")
        free = [j for j in free if j not in ids and j not in empty]
        doubtful = {j for j in free if cleaning.may_be_id(sheet, j)} - self._kept
        self._note(doubtful, "Kept as numbers, though they may be ids to drop or group by: {}.")
        return free

    def frame(self, columns: list[int], *, filled: bool) -> pd.DataFrame:
        """Return the columns, noting the missing cells and whether they will be `filled`."""
        frame = self._assemble(columns)
        self.describe(columns, [frame], filled=filled)
        return frame

    def levels(self, columns: list[int]) -> dict[int, tuple[str, ...]]:
        """Return the levels of the categorical ones among `columns`, by their place there."""
        wordy = {k: j for k, j in enumerate(columns) if self._is_categorical(j)}
        return {k: parsing.levels_of(self._sheet.others[j]) for k, j in wordy.items()}

    def describe(self, columns: list[int], frames: Iterable[pd.DataFrame], *, filled: bool) -> None:
        """Note the kinds of the columns, and the missing cells in their `frames`."""
        if not columns:
            raise ValueError(" ".join(["no column is left to use.", *self._sheet.notes]))
        gaps = np.sum([frame.isna().to_numpy().sum(axis=0) for frame in frames], axis=0)
        others = self._sheet.others
        wordy = {j for j in others.keys() & set(columns) if self._is_categorical(j)}
        self._note(wordy, "Read as categories: {}.")
        self._note(others.keys() & set(columns) - wordy, "Read as dates: {}.")
        if gaps.any():
            worst = [columns[k] for k in np.argsort(-gaps, kind="stable")[: (gaps > 0).sum()]]
            fate = "; a fit fills them in from its training rows" * filled
            names = some([self._sheet.names[j] for j in worst])
            self._sheet.notes.append(f"{counted(gaps.sum(), 'missing cell')}, in {names}{fate}.")

    def record(self) -> tuple[tuple[str, ...], Ints]:
        """Return the notes, and each row's line."""
        self._sheet.lines.flags.writeable = False
        return tuple(self._sheet.notes), self._sheet.lines

    def _note(self, columns: set[int], sentence: str) -> None:
        if columns:
            names = [self._sheet.names[j] for j in sorted(columns)]
            self._sheet.notes.append(sentence.format(some(names)))

    def _is_categorical(self, j: int) -> bool:
        others = self._sheet.others
        return j in others and isinstance(others[j].dtype, pd.CategoricalDtype)

    def _settle(self, columns: list[int]) -> None:
        sheet = self._sheet
        for j in columns:
            if j in self._levels:
                sheet.others[j] = cleaning.as_levels(sheet.column(j))
            elif j in sheet.others:
                cleaning.settle(sheet, j, self._options)

    def _assemble(self, columns: list[int]) -> pd.DataFrame:
        first, *more = self.frames(columns)
        return pd.concat([first, *more], ignore_index=True) if more else first

    def frames(self, columns: list[int]) -> Iterator[pd.DataFrame]:
        """Yield the columns a block of rows at a time, indexed by row from 0."""
        self._settle(columns)
        sheet, done = self._sheet, 0
        numeric = [j for j in columns if j not in sheet.others]
        labels = pd.Index([sheet.names[j] for j in numeric])
        for numbers in sheet.numbers.blocks(numeric):
            if (infinite := np.isinf(numbers)).any():
                row, k = np.argwhere(infinite)[0]
                raise ValueError(
                    f"{sheet.place(done + row, numeric[k])} is infinite; correct the cell, or pass "
                    f'missing="{numbers[row, k]}"'
                )
            rows = pd.RangeIndex(done, done := done + len(numbers))
            frame = pd.DataFrame(numbers, rows, labels, copy=False)
            if others := {
                sheet.names[j]: sheet.others[j].iloc[rows.start : rows.stop]
                for j in columns
                if j in sheet.others
            }:
                frame = pd.concat([frame, pd.DataFrame(others)], axis=1)
                frame = frame[[sheet.names[j] for j in columns]]
            if self._kept:
                # This tells `Columns` not to leave these out as ids after all.
                frame.attrs["keep"] = [sheet.names[j] for j in sorted(self._kept)]
            yield frame
