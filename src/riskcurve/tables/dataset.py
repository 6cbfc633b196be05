"""`Dataset`: features, targets, weights, groups and order, checked once and kept together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from riskcurve._checks import require_finite
from riskcurve._types import Floats, Ints, Rows
from riskcurve.linalg.design import Design
from riskcurve.linalg.row_factor import RowFactor
from riskcurve.tables import parsing
from riskcurve.tables.chunks import ChunkedColumns, Chunks
from riskcurve.tables.encoding import Columns, Encoder
from riskcurve.tables.frames import as_pandas
from riskcurve.tables.targets import Target

Features = TypeVar("Features")
Other = TypeVar("Other")

_ALL = slice(None)
_NUMBERS = Target()
NO_WEIGHT = "Every sample weight is zero: give at least one row a positive one."


@dataclass(frozen=True, eq=False)
class Dataset(Generic[Features]):
    """Rows to learn from or to test on. Nothing in it is ever changed.

    A user's table starts as a ``Dataset[Columns]``, in which text is still levels and gaps are
    still gaps. Encoding it, with what was learnt from the training rows, gives the
    ``Dataset[Floats]`` that a learner fits.

    Attributes
    ----------
    X
        The features: `Columns`, `ChunkedColumns`, an `UnencodedFrame` or a finite matrix.
    y
        A finite matrix with a column for each target or, one-hot, for each class.
    weights
        Each row's weight; None if all are 1.
    groups
        Codes from 0 for the rows that must be held out together; None if rows are independent.
    ordered
        Whether the rows are in time order, so that validation must look forward.
    target
        The names of the targets, and any classes.
    n_represented
        If these few rows have the means and covariances of a taller table, that table's rows.
    known_design
        The design of X and the weights, if it was cheaper to make together with others.
    """

    X: Features
    y: Floats
    weights: Floats | None = None
    groups: Ints | None = None
    ordered: bool = False
    target: Target = _NUMBERS
    n_represented: int | None = None
    known_design: Design | None = None

    @staticmethod
    def of(X: Any, y: Any, **details: Any) -> "Dataset[Columns]":
        """Parse and check a user's table. The `details` are those of `of_features`."""
        if isinstance(X, Chunks):
            raise ValueError("Only measure takes a table in chunks. Use its sample() here.")
        return Dataset.of_features(Columns.of(X), y, **details)

    @staticmethod
    def of_features(
        features: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        ordered: bool = False,
        needs_classes: bool = False,
    ) -> "Dataset[Any]":
        """Check all that a user gives beside the features, which are ready."""
        target, n_samples = Target.of(y, needs_classes=needs_classes), features.shape[0]
        return Dataset(
            features,
            one_for_each_row(target.encode(y), n_samples),
            checked_weights(sample_weight, n_samples),
            group_codes(groups, n_samples),
            ordered,
            target,
        )

    @staticmethod
    def of_factors(factors: Sequence[RowFactor], n_features: int) -> "Dataset[Floats]":
        """A few weighted rows for each factor, which give every linear fit that its own rows would.

        The rows of one factor make one group.
        """
        parts = [factor.equivalent_rows() for factor in factors]
        sizes, rows = [len(part) for part in parts], np.vstack(parts)
        return Dataset(
            rows[:, :n_features],
            rows[:, n_features:],
            weights=np.repeat(np.divide([factor.total for factor in factors], sizes), sizes),
            groups=np.repeat(np.arange(len(parts)), sizes),
            n_represented=sum(factor.count for factor in factors),
        )

    def like(self: "Dataset[Any]", X: Any, y: Any) -> "Dataset[Features]":
        """Parse a test set that has the same columns and targets."""
        if isinstance(X, Chunks) and not isinstance(self.X, ChunkedColumns):
            raise ValueError("X_test comes in chunks, so X must too. Read both with read_tall.")
        features = self.X.like(X)
        y_test = one_for_each_row(self.target.encode(y, "y_test"), len(features))
        return Dataset(features, y_test, target=self.target)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_features(self: "Dataset[Any]") -> int:
        """The number of columns that a learner is given."""
        return self.X.shape[1]

    @property
    def n_groups(self) -> int | None:
        """The number of groups, if there are any."""
        return None if self.groups is None else int(self.groups.max()) + 1

    @property
    def has_classes(self) -> bool:
        """Whether `y` is one-hot class labels."""
        return self.target.classes is not None

    @cached_property
    def target_mean(self) -> Floats:
        """The weighted mean of each target, which for classes is their shares."""
        return np.average(self.y, axis=0, weights=self.weights)

    @cached_property
    def target_variance(self) -> float:
        """The weighted variance of the targets, averaged over them."""
        squares = np.square(self.y - self.target_mean).mean(axis=1)
        return float(np.average(squares, weights=self.weights))

    def design(self, intercept: bool) -> Design:
        """The rows of a matrix X with any intercept and the weights taken out."""
        known = self.known_design
        if known is not None and known.X is self.X and known.centering.intercept == intercept:
            return known
        return Design.of(self.X, intercept, self.weights, self.n_represented)

    def with_features(self, X: Other, rows: Rows = _ALL) -> "Dataset[Other]":
        """These `rows`, with `X` as their features."""
        weights = None if self.weights is None else self.weights[rows]
        groups = self.groups
        if groups is not None and rows is not _ALL:
            groups = np.unique(groups[rows], return_inverse=True)[1]
        return Dataset(
            X, self.y[rows], weights, groups, self.ordered, self.target, self.n_represented
        )

    def take(self: "Dataset[Any]", rows: Rows) -> "Dataset[Features]":
        """Some of the rows, in the order given."""
        return self.with_features(self.X[rows], rows)

    def without_zero_weights(self) -> "Dataset[Features]":
        """The rows that count. A learner is never given the others."""
        if self.weights is None or self.weights.all():
            return self
        if not self.weights.any():
            raise ValueError(NO_WEIGHT)
        return self.take(np.flatnonzero(self.weights))

    def encoded(self: "Dataset[Columns]", encoder: Encoder, rows: Rows = _ALL) -> "Dataset[Floats]":
        """These `rows` as numbers, with the fill values and scales of `encoder`."""
        return self.with_features(encoder.matrix(self.X, rows), rows)

    def encoded_whole(self: "Dataset[Columns]", *, standardize: bool) -> "Dataset[Floats]":
        """All the rows as numbers, with fill values and scales learnt from them all."""
        if self.X.levels:
            self.X.require_room(len(self))  # before the time is spent on learning the scales
        return self.encoded(self.X.learn(standardize=standardize))


def one_for_each_row(y: Floats, n_samples: int) -> Floats:
    """`y`, if it has as many rows as the features."""
    if len(y) != n_samples:
        raise ValueError(
            f"There are {n_samples} rows of features and {len(y)} of targets. "
            "Give one target for each row."
        )
    return y


def checked_weights(sample_weight: Any, n_samples: int) -> Floats | None:
    """A finite weight of 0 or more for each row, or None."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_samples, sample_weight)
    weights = parsing.as_floats(as_pandas(sample_weight), "sample_weight")
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; give one for each of {n_samples} rows."
        )
    require_finite(weights[:, None], "sample_weight", "give the row a weight of 0 to leave it out")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}; give 0 or more.")
    return weights


def group_codes(groups: Any, n_samples: int) -> Ints | None:
    """Number the groups from 0 in order of appearance, given a label for each row, or None."""
    if groups is None:
        return None
    labels = np.asarray(as_pandas(groups), dtype=object)
    if labels.shape not in ((n_samples,), (n_samples, 1)):
        raise ValueError(
            f"groups must have one label for each of the {n_samples} rows of X, "
            f"but its shape is {labels.shape}."
        )
    codes, names = pd.factorize(labels.ravel())
    if codes.min() < 0:
        raise ValueError(
            f"groups has no label at row {codes.argmin()} (counting from 0). "
            "Give the row a group, or leave it out."
        )
    if len(names) < 2:
        raise ValueError(f"groups has only the label {names[0]!r}, and a split needs two or more.")
    return codes
