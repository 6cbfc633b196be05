"""Turn targets, numbers or class labels, into a float64 matrix with a column for each."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from riskcurve._checks import require_finite
from riskcurve._memory import require_memory
from riskcurve._types import Floats
from riskcurve.tables import parsing
from riskcurve.tables.frames import as_pandas

_ADVICE = "leave out the rows that have no target"
# Whole numbers can be classes if they take this few values, or each has this many rows on average.
_FEW_CLASSES = 20
_ROWS_PER_CLASS = 5


@dataclass(frozen=True, eq=False)
class Target:
    """What the columns of a matrix of targets stand for.

    Attributes
    ----------
    names
        A name for each column: the target's, or the class's.
    classes
        For class labels, which are one-hot, the label of each column as the user gave it.
    """

    names: tuple[str, ...] = ()
    classes: np.ndarray | None = None

    @classmethod
    def of(cls, y: Any, name: str = "y", *, needs_classes: bool = False) -> Self:
        """Describe an array of one or two dimensions, a Series or a DataFrame.

        Text and categoricals are class labels. Numbers are too, if the job `needs_classes`.
        """
        if _is_float_vector(y) and not needs_classes:
            return cls(("y",))
        frame = _frame(y, name)
        column = frame.iloc[:, 0]
        if frame.shape[1] > 1 or not _holds_labels(column):
            if not needs_classes:
                return cls(tuple(map(str, frame.columns)))
            _require_few_values(_numbers(frame, name), name)
            column = column.astype("category")  # so that the classes are in numerical order
        names = parsing.levels_of(column)
        if len(names) < 2:
            raise ValueError(f"{name} has only the classes {list(names)}; it needs two or more")
        return cls(names, _labels(column, names))

    def encode(self, y: Any, name: str = "y") -> Floats:
        """A finite matrix, which may be a view of `y`. A class that is new is all zeros."""
        if _is_float_vector(y) and self.classes is None and len(self.names) == 1:
            require_finite(y[:, None], name, _ADVICE)
            return y[:, None]
        frame = _frame(y, name)
        wanted = len(self.names) if self.classes is None else 1
        if frame.shape[1] != wanted:
            raise ValueError(f"{name} has {frame.shape[1]} columns and y {wanted}; they must agree")
        if self.classes is not None:
            return _one_hot(frame.iloc[:, 0], self.names, name)
        found = tuple(map(str, frame.columns))
        if found != self.names and len(set(found)) == wanted and set(found) == set(self.names):
            frame = frame.iloc[:, [found.index(label) for label in self.names]]
        return _numbers(frame, name)


def _is_float_vector(y: Any) -> bool:
    """The commonest target needs no DataFrame, which would cost more than a small fit."""
    return type(y) is np.ndarray and y.dtype == np.float64 and y.ndim == 1 and y.size > 0


def _frame(y: Any, name: str) -> pd.DataFrame:
    y = as_pandas(y)
    if isinstance(y, pd.DataFrame):
        frame = y
    elif isinstance(y, pd.Series | pd.Categorical):
        series = pd.Series(y)
        frame = series.to_frame("y" if series.name is None else series.name)
    else:
        array = np.asarray(y)
        if array.dtype.kind not in "OSUbiu" or array.ndim not in (1, 2) or np.ma.is_masked(y):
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


def could_be_classes(values: Floats) -> bool:
    """Whether a matrix of targets is one column with two values, or a few whole numbers."""
    distinct = np.unique(values)
    are_few = len(distinct) <= max(_FEW_CLASSES, len(values) / _ROWS_PER_CLASS)
    are_codes = are_few and np.array_equal(distinct, distinct.round())
    return values.shape[1] == 1 and (are_codes or len(distinct) <= 2)


def looks_like_codes(values: Floats) -> bool:
    """Whether a matrix of targets is one column of 3 to 20 consecutive whole numbers from 0 or 1.

    They may be grades or counts, or else the names of classes. Only the user can tell.
    """
    distinct = np.unique(values) if values.shape[1] == 1 else np.zeros(0)
    if not 2 < len(distinct) <= min(_FEW_CLASSES, len(values) / _ROWS_PER_CLASS):
        return False
    return distinct[0] in (0, 1) and bool(np.all(np.diff(distinct) == 1))


def has_two_values(y: Any) -> bool:
    """Whether a user's target is one column of numbers with two values, which stand for classes."""
    frame = _frame(y, "y")
    return frame.shape[1] == 1 and frame.iloc[:, 0].nunique() == 2


def _require_few_values(values: Floats, name: str) -> None:
    """Refuse numbers that are measurements, where classes are needed."""
    if not could_be_classes(values):
        n_columns, n_distinct = values.shape[1], len(np.unique(values))
        found = f"{n_columns} columns" if n_columns > 1 else f"{n_distinct:,} values"
        raise ValueError(
            f"This learner or metric needs one column of class labels, and {name} holds numbers "
            f"in {found}. Use a regressor with a metric such as 'rmse' or, if these are classes, "
            "give them as text or categories."
        )


def _labels(column: pd.Series, names: tuple[str, ...]) -> np.ndarray:
    """Each class in its own type, so that ``class_weight={1: 5}`` and the like still match."""
    codes, first_rows = np.unique(parsing.codes_of(column, names), return_index=True)
    labels = np.array(column.iloc[first_rows[codes >= 0]].tolist())
    is_whole = labels.dtype.kind in "biu" or (labels.dtype.kind == "f" and not (labels % 1).any())
    return labels if is_whole else np.array(names)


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
    require_memory({f"the {len(classes):,} classes of {name}": len(column) * len(classes)})
    codes = parsing.codes_of(column, classes)
    if (codes < 0).all():
        raise ValueError(f"{name} has none of the classes of y, which are {list(classes)[:10]}")
    return (codes[:, None] == np.arange(len(classes))).astype(np.float64)
