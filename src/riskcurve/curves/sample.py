"""A user's table, parsed, and its division into training and test rows."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._types import Ints
from riskcurve.curves.sizes import SizeLike, Sizes, parse_sizes
from riskcurve.curves.splits import Splits, given_test, held_out, rows_to_hold
from riskcurve.tables.encoding import Columns
from riskcurve.tables.tall import Chunks, TallColumns
from riskcurve.tables.targets import Targets


@dataclass(frozen=True, eq=False)
class Sample:
    """Parsed rows and their targets."""

    columns: Columns | TallColumns
    targets: Targets

    def __post_init__(self) -> None:
        if len(self.columns) != len(self.targets):
            raise ValueError(
                f"There are {len(self.columns)} rows of features and {len(self.targets)} of "
                "targets. Give one target for each row."
            )

    @classmethod
    def of(cls, X: pd.DataFrame | ArrayLike | Chunks, y: ArrayLike) -> Self:
        """Parse and check the user's table."""
        return cls(TallColumns.of(X) if isinstance(X, Chunks) else Columns.of(X), Targets.of(y))

    def like(self, X: Any, y: ArrayLike) -> Self:
        """Parse a test set in the same layout."""
        if isinstance(X, Chunks) and isinstance(self.columns, Columns):
            raise ValueError("X_test comes in chunks, so X must too. Read both with read_tall.")
        return type(self)(self.columns.like(X), self.targets.like(y))

    @property
    def whole(self) -> Columns:
        """The columns, for work that needs them all in memory."""
        if not isinstance(self.columns, Columns):
            raise ValueError("Only measure takes a table in chunks. Use its sample() here.")
        return self.columns

    def __len__(self) -> int:
        return len(self.columns)


def split_sample(
    table: Sample, test: object, n: SizeLike | None, groups: Ints | None, shuffle: bool
) -> tuple[Sample, Splits, Sizes]:
    """The table that is tested, the splits, seeded with 0, and the sizes that they allow."""
    listed = None if n is None or isinstance(n, str) else parse_sizes(n, "n")
    if isinstance(test, tuple | list) and len(test) == 2:
        tested = table.like(*test)
        splits = given_test(len(table), len(tested), shuffle=shuffle)
        limit = f"X has {len(table)} rows"
    else:
        tested, held = table, rows_to_hold(test, len(table), listed.largest if listed else None)
        splits = held_out(len(table), held, groups, shuffle=shuffle, seed=0)
        whole = " (a group is tested whole)" if splits.pool + held < len(table) else ""
        limit = f"X has {len(table)} rows, and testing takes {len(table) - splits.pool}{whole}"
    sizes = listed or parse_sizes(n, "n", splits.pool)
    if sizes.largest > splits.pool:
        raise ValueError(
            f"n = {sizes.largest} is too large: {limit}. Keep n to {splits.pool} or less."
        )
    return tested, splits, sizes
