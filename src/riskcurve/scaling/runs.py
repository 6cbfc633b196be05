"""A checked table of training runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from riskcurve._types import Bools, Floats, Ints
from riskcurve.scaling.amounts import Amounts, positive

if TYPE_CHECKING:
    from riskcurve.curves.result import RiskCurve

MOST_RUNS = 100_000
_CHOICES = (
    "Give size and data; or compute in place of either; or one of the three alone, for a single "
    "power law. unique_data needs two of them."
)
# Beyond this range, powers of the inputs leave float64.
_EXTREME = 1e30


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs in a fixed order of their own, so that nothing depends on the order given.

    `amounts` has a row for each of `inputs`, and `rows` holds each run's place as given.
    """

    inputs: tuple[str, ...]
    amounts: Floats
    loss: Floats
    rows: Ints

    def __post_init__(self) -> None:
        for values in (self.amounts, self.loss, self.rows):
            values.flags.writeable = False

    def __len__(self) -> int:
        return len(self.loss)

    def __getitem__(self, kept: Bools) -> "Runs":
        return Runs(self.inputs, self.amounts[:, kept], self.loss[kept], self.rows[kept])

    @cached_property
    def logs(self) -> Floats:
        """The logs of `amounts`."""
        return np.log(self.amounts)

    @cached_property
    def log_loss(self) -> Floats:
        """The logs of `loss`."""
        return np.log(self.loss)

    @property
    def log_work(self) -> Floats:
        """The log of size times data, or of the one input: how large a run is."""
        return self.logs[:2].sum(axis=0)

    @cached_property
    def distinct(self) -> int:
        """The number of different settings among the runs."""
        return 1 + int((self.amounts[:, 1:] != self.amounts[:, :-1]).any(axis=0).sum())


def checked_runs(given: Mapping[str, Amounts | None], cost: float) -> Runs:
    """Runs from columns named loss, size, data, compute or unique_data, of which some are None."""
    columns = {name: positive(values, name) for name, values in given.items() if values is not None}
    if "loss" not in columns:
        raise ValueError("loss is needed: give each run's final loss, or pass a RiskCurve.")
    if len({values.shape for values in columns.values()}) > 1 or columns["loss"].ndim != 1:
        shapes = ", ".join(f"{name} has shape {values.shape}" for name, values in columns.items())
        raise ValueError(f"Each column must be flat, with one value for each run, but {shapes}.")
    loss = columns.pop("loss")
    if not 0 < len(loss) <= MOST_RUNS:
        raise ValueError(f"There are {len(loss):,} runs; a fit takes from a few to {MOST_RUNS:,}.")
    inputs = _inputs(columns, cost)
    amounts = np.array(list(inputs.values()))
    if max(amounts.max(), loss.max()) > _EXTREME or min(amounts.min(), loss.min()) < 1 / _EXTREME:
        raise ValueError(f"Values must lie from {1 / _EXTREME:g} to {_EXTREME:g}. Change units.")
    order = np.lexsort([loss, *amounts[::-1]])
    return Runs(tuple(inputs), amounts[:, order], loss[order], order)


def _inputs(columns: dict[str, Floats], cost: float) -> dict[str, Floats]:
    unique = columns.pop("unique_data", None)
    if len(columns) == 1 and unique is None:
        return columns
    if len(columns) != 2:
        raise ValueError(f"Cannot fit to {', '.join(columns) or 'loss alone'}. {_CHOICES}")
    if "compute" in columns:
        known, missing = ("size", "data") if "size" in columns else ("data", "size")
        columns[missing] = columns["compute"] / (cost * columns[known])
    inputs = {"size": columns["size"], "data": columns["data"]}
    if unique is not None:
        # A run that stops within its first epoch has seen only that much.
        inputs["unique_data"] = np.minimum(unique, inputs["data"])
    return inputs


def columns_of(curve: "RiskCurve") -> dict[str, Amounts | None]:
    """A curve's points as runs: n is the data, d the size and the mean test error the loss."""
    from riskcurve.curves.result import RiskCurve

    if not isinstance(curve, RiskCurve):
        raise ValueError(
            f"Cannot fit a {type(curve).__name__}. Pass a RiskCurve, or name the columns, as in "
            "fit_scaling_law(size=..., data=..., loss=...)."
        )
    if not curve.axes or not set(curve.axes) <= {"n", "d"}:
        raise ValueError(
            f"A scaling law needs a curve over n, d or both, not over {curve.axes or 'nothing'}. "
            "Sweep those, and fix the learner's parameter with .sel()."
        )
    _refuse_peak(curve)
    points = curve.to_frame()
    names = {"n": "data", "d": "size"}
    return {"loss": points["test"]} | {names[axis]: points[axis] for axis in curve.axes}


def _refuse_peak(curve: "RiskCurve") -> None:
    peak = curve.peak
    if peak is None and len(curve.axes) == 2:
        # That looked along d only.
        along_n = (curve.sel(d=d).peak for d in curve["d"].values)
        peak = next((point for point in along_n if point is not None), None)
    if peak is None and np.isinf(curve["test"]).any():
        points = curve.to_frame()
        peak = points.loc[points["test"].idxmax()]
    if peak is not None:
        raise ValueError(
            f"This curve has a peak at n = {peak['n']:g}, d = {peak['d']:g}, and a scaling law "
            "only falls. Select one side of the peak with .sel(), or use a tuned Ridge."
        )
