"""The input to a fit: amounts as people write them (``70B``, ``6e23``), and columns of them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from riskcurve._text import counted
from riskcurve._types import Bools, Floats, Ints
from riskcurve.scaling.runs import Runs

if TYPE_CHECKING:
    from riskcurve.curves.result import RiskCurve

Amounts: TypeAlias = ArrayLike | Sequence[float | str]

_POWERS = {"K": 3, "M": 6, "B": 9, "G": 9, "T": 12}
_SUFFIXED = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*([KMBGT])\s*", re.IGNORECASE)
MOST_RUNS = 100_000
_CHOICES = (
    "Give size and data; or compute in place of either; or one of the three alone, for a single "
    "power law. unique_data needs two of them."
)
# Powers of inputs beyond this value, or below its inverse, overflow float64.
_EXTREME = 1e30


def parse_amount(cell: Any) -> float:
    """A number, or text such as ``"70B"``, as a float. Anything else gives NaN."""
    if isinstance(cell, str) and (match := _SUFFIXED.fullmatch(cell)):
        cell = f"{match[1]}e{_POWERS[match[2].upper()]}"
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def check_positive(
    values: Amounts, name: str, lines: Sequence[int] | None = None, exempt: Bools | bool = False
) -> Floats:
    """`values` as a new float array. Raises at the first that is not positive and finite.

    If the values came from a file, `lines` lets the error name the line in place of the row.
    Values that are `exempt` may be anything.
    """
    cells = np.asarray(values)
    numbers = _parse_amounts(cells)
    valid = ((numbers > 0) & (numbers < np.inf)) | exempt
    if valid.all():
        return numbers
    first = int(valid.argmin())
    cell = cells.ravel().tolist()[first]
    found = "missing" if _is_blank(cell) else repr(cell)
    rule = "a positive number, such as 2.5, 7e10 or 70B"
    if cells.ndim == 0:
        raise ValueError(f"{name} is {found}; it must be {rule}.")
    place = _place(first, lines)
    raise ValueError(
        f"{name} is {found} at {place}; it must be {rule}. Correct that row or leave it out."
    )


def _parse_amounts(cells: np.ndarray) -> Floats:
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    return np.reshape([parse_amount(cell) for cell in cells.ravel().tolist()], cells.shape)


def _is_blank(cell: object) -> bool:
    return str(cell).strip().lower() in ("", "nan", "none", "<na>")


def check_scalar(value: float | str, name: str) -> float:
    """`value` as a float. Raises unless it is one positive, finite number."""
    if np.ndim(value):
        raise ValueError(f"{name} must be one number, not {np.size(value)}. Call once for each.")
    return float(check_positive(value, name))


def format_amount(amount: float) -> str:
    """`amount` to three significant digits, with a suffix such as B where one fits."""
    rounded = float(f"{amount:.3g}")
    for suffix in "TBMK":
        if 1 <= (scaled := rounded / 10 ** _POWERS[suffix]) < 1000:
            return f"{scaled:.3g}{suffix}"
    return f"{rounded:.3g}"


def check_columns(
    columns: Mapping[str, Amounts],
    names: Mapping[str, str] | None = None,
    lines: Sequence[int] | None = None,
) -> tuple[dict[str, Floats], Bools, list[str]]:
    """The columns as floats, which rows to keep, and a note if that is not all of them.

    Logs of training hold rows with no loss, and a row before the first step. Any other value that
    is not positive is an error, which uses the file's `names` and `lines` if they are given.
    """
    if "loss" not in columns:
        raise ValueError("loss is needed: give each run's final loss, or pass a RiskCurve.")
    cells = {name: np.asarray(values) for name, values in columns.items()}
    if len({values.shape for values in cells.values()}) > 1 or cells["loss"].ndim != 1:
        shapes = ", ".join(f"{name} has shape {values.shape}" for name, values in cells.items())
        raise ValueError(f"Each column must be flat, with one value for each run, but {shapes}.")
    # Text that is no number also parses to NaN, but that is an error and not a blank.
    blank = np.isnan(_parse_amounts(cells["loss"]))
    blank[blank] = list(map(_is_blank, cells["loss"][blank].tolist()))
    untrained = np.zeros_like(blank)
    for name in cells.keys() & {"data", "compute"}:
        untrained |= _parse_amounts(cells[name]) == 0
    numbers = {
        name: check_positive(values, (names or {}).get(name, name), lines, blank | untrained)
        for name, values in cells.items()
    }
    counts = {"at step 0": int(untrained.sum()), "with no loss": int((blank & ~untrained).sum())}
    left_out = [f"{counted(n, 'row')} {reason}" for reason, n in counts.items() if n]
    notes = [f"Left out {' and '.join(left_out)}."] if left_out else []
    return numbers, ~(blank | untrained), notes


def check_runs(
    given: Mapping[str, Amounts | None], cost: float, run: ArrayLike | None = None
) -> tuple[Runs, list[str]]:
    """Runs from columns named loss, size, data, compute or unique_data, of which some are None.

    `run` labels the rows that are checkpoints of one run. A note counts any rows left out.
    """
    columns, kept, notes = check_columns({name: v for name, v in given.items() if v is not None})
    columns = {name: values[kept] for name, values in columns.items()}
    loss = columns.pop("loss")
    if not 0 < len(loss) <= MOST_RUNS:
        problem = f"There are {len(loss):,} runs; a fit takes from a few to {MOST_RUNS:,}."
        raise ValueError(" ".join([*notes, problem]))
    inputs = _law_inputs(columns, cost)
    amounts = np.array(list(inputs.values()))
    if max(amounts.max(), loss.max()) > _EXTREME or min(amounts.min(), loss.min()) < 1 / _EXTREME:
        raise ValueError(f"Values must lie from {1 / _EXTREME:g} to {_EXTREME:g}. Change units.")
    order = np.lexsort([loss, *amounts[::-1]])
    rows = np.flatnonzero(kept)[order]
    run_ids = None if run is None else check_run_labels(run, kept)[rows]
    return Runs(tuple(inputs), amounts[:, order], loss[order], rows, run_ids), notes


def check_run_labels(
    labels: ArrayLike, kept: Bools, name: str = "run", lines: Sequence[int] | None = None
) -> Ints:
    """A number for each label. Raises if one is missing in a row that is `kept`."""
    cells = np.asarray(labels, object)
    if cells.shape != kept.shape:
        raise ValueError(
            f"{name} has shape {cells.shape}; give a label for each of {len(kept)} rows."
        )
    if (missing := kept & np.array(list(map(_is_blank, cells)))).any():
        raise ValueError(
            f"{name} is missing at {_place(int(missing.argmax()), lines)}. Fill it in."
        )
    return np.unique(cells.astype(str), return_inverse=True)[1]


def _place(row: int, lines: Sequence[int] | None) -> str:
    return f"row {row} (counting from 0)" if lines is None else f"line {lines[row]}"


def _law_inputs(columns: dict[str, Floats], cost: float) -> dict[str, Floats]:
    """The law's predictors, with size or data derived from compute if need be."""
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
        # A run that stops within its first epoch has not seen all of the unique data.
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
    if curve.higher_is_better:
        raise ValueError(
            f"A scaling law needs a loss that falls, and {curve.metric!r} is a score that rises. "
            "Measure 'mse', 'log_loss' or 'error_rate'."
        )
    _refuse_peak(curve)
    points = curve.to_frame()
    names = {"n": "data", "d": "size"}
    return {"loss": points["test"]} | {names[axis]: points[axis] for axis in curve.axes}


def _refuse_peak(curve: "RiskCurve") -> None:
    peak = curve.peak
    if peak is None and len(curve.axes) == 2:
        # On a grid, `curve.peak` searches only along d, so search along n as well.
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
