"""A forecast as the lines of a table, for the commands that print one."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from riskcurve.curves.result import RiskCurve

_MOST_LINES = 12


def forecast_table(curve: "RiskCurve") -> Iterator[str]:
    """A line for each of up to twelve sizes. A curve that has an RMSE is shown in that."""
    from riskcurve.analysis.phrases import metric_text, score_text

    frame = curve.to_frame()
    shown = ["rmse", "rmse_low", "rmse_high"] if "rmse" in frame else ["test", "low", "high"]
    metric = "rmse" if "rmse" in frame else curve.metric
    text: Callable[[float], str] = partial(score_text, metric)
    heading = metric_text(metric)
    width = max(len(heading) + 2, 12)
    r2_heading = f"{'R^2':>8}" if "r2" in frame else ""
    yield f"{'Rows':>10}{heading:>{width}}{'90% interval':>24}{r2_heading}"
    count = min(len(frame), _MOST_LINES)
    places = [k * (len(frame) - 1) // max(count - 1, 1) for k in range(count)]
    for _, row in frame.iloc[places].iterrows():
        score, low, high = (text(row[name]) for name in shown)
        r2 = f"{row['r2']:>8.2f}" if "r2" in frame else ""
        yield f"{int(row['n']):>10,}{score:>{width}}{f'{low} to {high}':>24}{r2}"
    if count < len(frame):
        yield f"That is {count} of the {len(frame):,} sizes; -o forecast.csv writes them all."
