"""``riskcurve forecast``."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli import terminal
from riskcurve.cli.output import OutputOptions
from riskcurve.cli.sizes import parse_sizes
from riskcurve.cli.table_options import File, FormatOptions, Lines, TableOptions, read, read_like

if TYPE_CHECKING:
    from riskcurve.analysis.forecasting import RowsNeeded
    from riskcurve.curves.result import RiskCurve

_STANDARDISED = "Each feature is standardised; --raw turns that off."
_SEARCHED_SIZES = 200
_MOST_LINES = 12


@Parameter(name="*", group=Group("Forecast", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class ForecastOptions:
    """What is asked, and what else is known.

    Parameters
    ----------
    n
        Total rows, up to ten times those in hand: 500, or 500,1000, or 200:2000:log10, or all. By
        default eight sizes, from the rows in hand to ten times as many.
    rmse
        Also say how many rows this RMSE needs, in the target's units.
    unlabeled
        A table of further rows with the same features. A target in it is not used.
    unlabeled_skip
        Lines of --unlabeled to leave out, from 1.
    raw
        Do not standardise the features.
    seed
        The seed for the folds of --groups, and for the choice among many unlabelled rows.
    """

    n: str | None = None
    rmse: float | None = None
    unlabeled: Path | None = None
    unlabeled_skip: Lines = ()
    raw: Annotated[bool, Parameter(show_default=False)] = False
    seed: int = 0


def forecast(
    file: File,
    /,
    *,
    columns: TableOptions,
    ask: ForecastOptions = ForecastOptions(),
    out: OutputOptions = OutputOptions(),
    layout: FormatOptions = FormatOptions(),
) -> None:
    """Forecast tuned ridge's error at more rows, or the rows needed for an error.

    For example: riskcurve forecast table.csv --target y --rmse 2.5 -o forecast.png

    Parameters
    ----------
    file
        Delimited text, a workbook, Parquet or npz; - for standard input.
    """
    out.check([file, ask.unlabeled or file])
    if ask.rmse is not None and not 0 < ask.rmse * abs(ask.rmse) < math.inf:
        raise ValueError(f"--rmse must be a finite number above 0, not {ask.rmse:g}.")
    n, table = parse_sizes(ask.n, "--n"), read(file, columns, layout)
    inputs = {"groups": table.groups, "standardize": not ask.raw, "rng": ask.seed}
    if ask.unlabeled is not None:
        from riskcurve.tables.reader import read_frame

        layout = replace(layout, skip=ask.unlabeled_skip, sheet=None)
        more = read_like(read_frame, ask.unlabeled, table, layout, "--unlabeled-skip")
        inputs["unlabeled"] = more.data
    with terminal.progress("Forecasting"):
        curve, needed = _answer(table.X, table.y, n, ask.rmse, inputs)
    notes = [*([] if ask.raw else [_STANDARDISED]), *curve.attrs["notes"]]
    for note in notes:
        terminal.note(note)
    target = ", ".join(columns.target)
    curve = _in_target_units(
        curve, notes=[*table.notes, *notes], file=file.name, target=target,
        rows_needed=needed and asdict(needed) | {"rmse": ask.rmse},
    )  # fmt: skip
    title = f"Target {target}: tuned ridge, forecast from {len(table.X):,} rows"
    out.deliver(curve, "\n".join(_summary(curve, needed)), field="rmse", title=title)


def _answer(
    X: Any, y: Any, n: Any, rmse: float | None, inputs: dict[str, Any]
) -> tuple["RiskCurve", "RowsNeeded | None"]:
    """The forecast at `n` and the rows needed, from one decomposition."""
    import numpy as np

    from riskcurve.analysis.extrapolation.interval import REACH
    from riskcurve.analysis.forecasting import RowsNeeded, forecast_sizes

    if rmse is None:
        return rc.forecast(X, y, n=n, **inputs), None
    shown = forecast_sizes(n, len(X)).values
    searched = np.rint(np.geomspace(1, REACH * len(X), _SEARCHED_SIZES))
    curve = rc.forecast(X, y, n=np.r_[shown, searched, len(X)], **inputs)
    return type(curve)(curve.dataset.sel(n=shown)), RowsNeeded.of(curve, rmse**2)


def _in_target_units(curve: "RiskCurve", **record: object) -> "RiskCurve":
    dataset = curve.dataset
    dataset["rmse"] = dataset["test"] ** 0.5
    dataset["rmse_low"], dataset["rmse_high"] = dataset["low"] ** 0.5, dataset["high"] ** 0.5
    dataset["r2"] = 1 - dataset["test"] / dataset.attrs["target_variance"]
    dataset.attrs = curve.attrs | record
    return type(curve)(dataset)


def _summary(curve: "RiskCurve", needed: "RowsNeeded | None") -> Iterator[str]:
    attrs, frame = curve.attrs, curve.to_frame()
    error, variance = attrs["cv_error"], attrs["target_variance"]
    others = f" and {attrs['unlabeled']:,} unlabelled rows" if attrs["unlabeled"] else ""
    held = (
        f"holding out whole groups of {attrs['groups']:,}" if attrs["groups"] else "leave-one-out"
    )
    yield f"Tuned ridge for {attrs['target']}, from {attrs['rows']:,} rows{others}"
    yield (
        f"Today ({held}): RMSE {_number(error**0.5)}, R^2 {1 - error / variance:.2f}; "
        f"the target's standard deviation is {_number(variance**0.5)}"
    )
    yield f"{'Rows':>10}{'RMSE':>12}{'90% interval':>24}{'R^2':>8}"
    count = min(len(frame), _MOST_LINES)
    places = [k * (len(frame) - 1) // max(count - 1, 1) for k in range(count)]
    for row in frame.iloc[places].itertuples():
        interval = f"{_number(row.rmse_low)} to {_number(row.rmse_high)}"
        yield f"{row.n:>10,}{_number(row.rmse):>12}{interval:>24}{row.r2:>8.2f}"
    if count < len(frame):
        yield f"That is {count} of the {len(frame):,} sizes; -o forecast.csv writes them all."
    if needed is not None:
        yield f"For an RMSE of {needed.error**0.5:g}: {needed}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:#.3g}"
