"""What a width sweep is to train, checked before PyTorch is loaded."""

from dataclasses import dataclass

import numpy as np

from riskcurve._memory import require_memory
from riskcurve._types import Bools, Ints
from riskcurve.curves.experiment import Holdout
from riskcurve.neural.training import MomentumSgd
from riskcurve.neural.weights import parameter_count

# The share of the training rows that early stopping holds out.
_STOPPING_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class SweepPlan:
    """The data and the settings of a sweep, which all its repeats share."""

    holdout: Holdout
    n: int
    widths: list[int]
    descent: MomentumSgd
    warm_start: bool
    patience: int
    """0 if training is not to stop early."""
    standardize: bool
    seed: int

    @property
    def shape(self) -> tuple[int, int]:
        """The inputs and outputs of each network."""
        return self.holdout.data.n_features, self.holdout.data.y.shape[1]

    @property
    def parameters(self) -> list[int]:
        """The size of each network."""
        return [parameter_count(width, *self.shape) for width in self.widths]

    def stages(self) -> list[tuple[list[int], bool]]:
        """The groups of widths that train together, each with whether it has a warm start.

        A warm start needs the trained network before it, so those widths train one at a time. They
        are the widths below the interpolation threshold (Belkin, Hsu, Ma and Mandal 2019).
        """
        _, n_outputs = self.shape
        n_below = sum(count < self.n * n_outputs for count in self.parameters)
        n_warm = n_below if self.warm_start else 0
        stages = [([width], True) for width in self.widths[:n_warm]]
        if fresh_widths := self.widths[n_warm:]:
            stages.append((fresh_widths, False))
        return stages

    def held_for_stopping(self, rows: Ints) -> Bools:
        """Which of the training `rows` early stopping holds out: the last, with their groups."""
        if not self.patience:
            return np.zeros(len(rows), bool)
        codes = self.holdout.data.groups
        groups = rows if codes is None else codes[rows]
        # In the order of their last rows, so that the latest come first.
        names, last, sizes = np.unique(groups[::-1], return_index=True, return_counts=True)
        if len(names) < 2:
            raise ValueError(
                "early_stopping holds out some training rows, or whole groups of them, and needs "
                "two or more. Raise n, or leave it out."
            )
        order = last.argsort()
        taken = np.searchsorted(sizes[order].cumsum(), _STOPPING_SHARE * len(rows), side="right")
        return np.isin(groups, names[order[: max(taken, 1)]])

    def require_room(self, rows_at_once: int) -> None:
        """Refuse a sweep that would not fit in memory."""
        inputs, outputs = self.shape
        units = sum(self.widths)
        rows = self.holdout.n_rows
        batch = min(self.descent.batch_size, self.n)
        # Each kind of pass keeps room for a full batch and for the last, in single precision.
        passes = 2 * batch + min(4 * rows_at_once, 2 * rows)
        table = f"the {rows:,} rows, or the {inputs:,} encoded columns"
        networks = f"the widths, which add up to {units:,}"
        scores = 4 * len(self.widths) * rows * outputs
        require_memory(
            {
                table: 3.0 * rows * inputs,
                networks: units * (4.0 * (inputs + outputs) + passes) + scores,
            }
        )
