"""Turn targets, numbers or class labels, into a float64 matrix with a column for each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._checks import require_finite
from riskcurve._types import Floats
from riskcurve.tables import parsing

_ADVICE = "leave out the rows that have no target"


@dataclass(frozen=True, eq=False)
class Targets:
    """Targets as a matrix.

    Attributes
    ----------
    values
        Finite, of shape (rows, k); one-hot for class labels. It may be a view of the input.
    names
        A name for each column: the target's, or the class's.
    classes
        The class names if `y` is text or categorical, else None. Integers are numbers.
    """

    values: Floats
    names: tuple[str, ...]
    classes: tuple[str, ...] | None = None

    @classmethod
    def of(cls, y: pd.DataFrame | pd.Series | ArrayLike, name: str = "y") -> Self:
        """Encode an array of one or two dimensions, a Series or a DataFrame."""
        frame = _frame(y, name)
        if frame.shape[1] > 1 or not _holds_labels(frame.iloc[:, 0]):
            return cls(_numbers(frame, name), tuple(map(str, frame.columns)))
        classes = parsing.levels_of(frame.iloc[:, 0])
        if len(classes) < 2:
            raise ValueError(f"{name} has only the classes {list(classes)}; it needs two or more")
        return cls(_one_hot(frame.iloc[:, 0], classes, name), classes, classes)

    def like(self, y: pd.DataFrame | pd.Series | ArrayLike, name: str = "y_test") -> Self:
        """Encode other rows in the same columns. A class that is new is all zeros."""
        frame = _frame(y, name)
        wanted = len(self.names) if self.classes is None else 1
        if frame.shape[1] != wanted:
            raise ValueError(f"{name} has {frame.shape[1]} columns and y {wanted}; they must agree")
        if self.classes is not None:
            return replace(self, values=_one_hot(frame.iloc[:, 0], self.classes, name))
        position = {str(label): j for j, label in enumerate(frame.columns)}
        if len(position) == wanted and position.keys() == set(self.names):
            frame = frame.iloc[:, [position[label] for label in self.names]]
        return replace(self, values=_numbers(frame, name))

    def __len__(self) -> int:
        return len(self.values)


def _frame(y: pd.DataFrame | pd.Series | ArrayLike, name: str) -> pd.DataFrame:
    if isinstance(y, pd.DataFrame):
        frame = y
    elif isinstance(y, pd.Series | pd.Categorical):
        series = pd.Series(y)
        frame = series.to_frame("y" if series.name is None else series.name)
    else:
        array = np.asarray(y)
        if array.dtype.kind not in "OSU" or array.ndim not in (1, 2):
            array = parsing.as_floats(y, name)
        frame = pd.DataFrame(array, copy=False)
        frame.columns = ["y"] if frame.shape[1] == 1 else [f"y{j}" for j in range(frame.shape[1])]
    if frame.empty:
        raise ValueError(f"{name} has shape {frame.shape}; it needs at least one row and column")
    return frame


def _holds_labels(column: pd.Series) -> bool:
    """Text is labels, unless it spells numbers that are not all whole, or are mostly distinct."""
    if parsing.holds_levels(column):
        return True
    if parsing.typed_numbers(column) is not None:
        return False
    cells = parsing.levels_of(column)
    return 2 * len(cells) <= len(column) and all(cell.lstrip("-").isdigit() for cell in cells)


def _numbers(frame: pd.DataFrame, name: str) -> Floats:
    if parsing.plain_columns(frame).all():
        values = frame.to_numpy(np.float64)
    else:
        columns = [column for _, column in frame.items()]
        if labelled := [column.name for column in columns if parsing.holds_levels(column)]:
            raise ValueError(
                f"{name} has class labels in column {labelled[0]!r}; labels must be the only "
                "target, in the training and the test rows alike"
            )
        values = np.column_stack([parsing.numbers_of(column, name) for column in columns])
    require_finite(values, name, _ADVICE)
    return values


def _one_hot(column: pd.Series, classes: tuple[str, ...], name: str) -> Floats:
    unlabelled = parsing.codes_of(column, parsing.levels_of(column)) < 0
    if unlabelled.any():
        raise ValueError(
            f"{name} has no label at row {unlabelled.argmax()} (counting from 0): {_ADVICE}"
        )
    codes = parsing.codes_of(column, classes)
    if (codes < 0).all():
        raise ValueError(f"{name} has none of the classes of y, which are {list(classes)[:10]}")
    return (codes[:, None] == np.arange(len(classes))).astype(np.float64)
