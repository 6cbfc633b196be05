"""Attach labels to bare arrays: the one way in which every source makes a `RiskCurve`."""

from collections.abc import Iterable, Mapping
from typing import Literal, TypeAlias

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import Sizes
from riskcurve.learners.base import Learner
from riskcurve.learners.edges import edge_notes
from riskcurve.selection.metrics import MSE, Metric

Source: TypeAlias = Literal["theory", "simulation", "measurement", "forecast"]

_FIELD_ORDER = (
    *("chosen", "test", "train", "excess", "bias", "variance", "noise"),
    *("median", "low", "high", "stderr"),
)


def label_curve(
    fields: Mapping[str, ArrayLike | None],
    *,
    source: Source,
    learner: Learner | str,
    n: Sizes,
    d: Sizes | None,
    metric: Metric = MSE,
    method: Literal["exact", "equivalent"] | None = None,
    seed: int | None = None,
    repeats: int | None = None,
    notes: Iterable[str] = (),
    **inputs: object,
) -> RiskCurve:
    """Make a `RiskCurve` of arrays whose axes are n, d and the learner's parameter.

    Parameters
    ----------
    fields
        Each broadcasts to (n, d, parameter); a matrix is read as (n, d), and None is left out.
        ``test`` is required. ``rank`` gives the interpolation threshold. ``chosen``, the value
        that "auto" or "best" took, is stored under the parameter's own name.
    learner
        The learner, or a name for it. A setting of "best" labels the result an oracle.
    d
        None if the number of features is unknown.
    method
        For theory: whether the formula is exact or a deterministic equivalent.
    inputs
        What else to record, such as ``problem`` or ``intercept``. Anything but None, numbers,
        text and lists is recorded as its repr.
    """
    axes: dict[str, tuple[np.ndarray, bool]] = {
        "n": (n.values, n.is_axis),
        "d": (d.values, d.is_axis) if d is not None else (np.zeros(1, np.int64), False),
    }
    parameter, is_oracle, learner_name = None, False, learner
    if isinstance(learner, Learner):
        parameter, is_oracle, learner_name = learner.parameter, learner.is_oracle, learner.label
        if parameter and not np.isnan(learner.values[0]):
            values = learner.values.astype(np.int64 if learner.is_discrete else float)
            axes[parameter] = (values, learner.is_swept)
        elif learner.is_discrete and fields.get("chosen") is not None:
            fields = {**fields, "chosen": np.rint(np.asarray(fields["chosen"])).astype(np.int64)}
    dims = tuple(name for name, (_, is_axis) in axes.items() if is_axis)
    grid = (*(len(values) for values, _ in axes.values()), 1)[:3]
    shape = tuple(len(axes[name][0]) for name in dims)
    names = [
        name for name in dict.fromkeys([*_FIELD_ORDER, *fields]) if fields.get(name) is not None
    ]
    variables = {
        parameter if name == "chosen" else name: (dims, _on_grid(fields[name], grid).reshape(shape))
        for name in names
    }
    attrs = {
        "source": source,
        "method": method,
        "learner": learner_name,
        "parameter": parameter,
        "oracle": is_oracle,
        "metric": metric.name,
        "higher_is_better": metric.higher_is_better,
        "perfect_score": metric.perfect,
        "seed": seed,
        "repeats": repeats,
        "notes": [*notes, *edge_notes(fields.get("at_edge"), parameter)],
    } | {name: _plain(value) for name, value in inputs.items()}
    coords = {name: values if is_axis else values[0] for name, (values, is_axis) in axes.items()}
    if d is None:
        del coords["d"]
    return RiskCurve(xr.Dataset(variables, coords, attrs))


def _on_grid(values: ArrayLike | None, grid: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values)
    return np.broadcast_to(array[..., None] if array.ndim == 2 else array, grid)


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float | list):
        return value
    return " ".join(repr(value).split())
