"""The table of training runs that a law is fitted to."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from riskcurve._types import Bools, Floats, Ints

# Amounts whose logs differ by no more than this were meant to be equal. Data is rounded to whole
# batches, and an amount that is derived from compute carries the rounding of that column.
_ROUNDING = 0.01


def log_budget_of(log_inputs: Floats) -> Floats:
    """The log of size times data (compute, up to its constant), or of the only input."""
    return log_inputs[:2].sum(axis=0)


@dataclass(frozen=True, eq=False)
class Runs:
    """A table of training runs, sorted so that no result depends on the order given.

    Attributes
    ----------
    inputs
        The names of the predictors, such as ``("size", "data")``.
    amounts
        Their values, of shape (n_inputs, n_runs).
    loss
        The final loss of each run.
    rows
        The position of each run in the table as it was given.
    run_ids
        If rows are checkpoints, a number for the training run that each belongs to.
    """

    inputs: tuple[str, ...]
    amounts: Floats
    loss: Floats
    rows: Ints
    run_ids: Ints | None = None

    def __post_init__(self) -> None:
        for values in (self.amounts, self.loss, self.rows):
            values.flags.writeable = False

    def __len__(self) -> int:
        return len(self.loss)

    def __getitem__(self, kept: Bools) -> "Runs":
        run_ids = None if self.run_ids is None else self.run_ids[kept]
        return Runs(self.inputs, self.amounts[:, kept], self.loss[kept], self.rows[kept], run_ids)

    @cached_property
    def log_inputs(self) -> Floats:
        """The logs of `amounts`."""
        return np.log(self.amounts)

    @cached_property
    def log_loss(self) -> Floats:
        """The logs of `loss`."""
        return np.log(self.loss)

    @property
    def log_budget(self) -> Floats:
        """The `log_budget_of` each run."""
        return log_budget_of(self.log_inputs)

    @cached_property
    def n_distinct(self) -> int:
        """The number of distinct combinations of the inputs."""
        if not len(self):
            return 0
        changes = (self.amounts[:, 1:] != self.amounts[:, :-1]).any(axis=0)
        return 1 + int(changes.sum())

    @cached_property
    def size_index(self) -> Ints:
        """Each row's size (or only input) as a rank. Sizes equal but for rounding share one."""
        return _split_groups(np.zeros(len(self), int), self.log_inputs[0])

    @cached_property
    def setting_index(self) -> Ints:
        """Each row's combination of the inputs as a rank, in the manner of `size_index`."""
        return reduce(_split_groups, self.log_inputs[1:], self.size_index)

    @cached_property
    def run_index(self) -> Ints:
        """Each row's training run, numbered in order of appearance so that names play no part."""
        if self.run_ids is None:
            return np.arange(len(self))
        _, firsts, index = np.unique(self.run_ids, return_index=True, return_inverse=True)
        return firsts.argsort().argsort()[index]

    @cached_property
    def n_independent(self) -> int:
        """The number of training runs, which is less than that of rows if they are checkpoints."""
        return int(self.run_index.max(initial=-1)) + 1

    @property
    def has_checkpoints(self) -> bool:
        """Whether some rows belong to the same training run."""
        return self.n_independent < len(self)

    def run_maxima(self, values: Floats) -> Floats:
        """For each training run, the greatest of `values` over its rows."""
        maxima = np.full(self.n_independent, -np.inf)
        np.maximum.at(maxima, self.run_index, values)
        return maxima


def _split_groups(groups: Ints, logs: Floats) -> Ints:
    """Split each group wherever `logs` differ by more than rounding, and rank the parts."""
    order = np.lexsort([logs, groups])
    ordered = logs[order]
    gaps = np.diff(ordered, prepend=-np.inf)
    starts = (np.diff(groups[order], prepend=-1) > 0) | (gaps > _ROUNDING)
    # Many small gaps that add up to more than rounding are frequent checkpoints, which all differ.
    widths = np.maximum.reduceat(ordered, np.flatnonzero(starts)) - ordered[starts]
    starts |= (widths[starts.cumsum() - 1] > _ROUNDING) & (gaps > 0)
    parts = np.empty_like(groups)
    parts[order] = starts.cumsum() - 1
    return parts
