"""A back-test as a picture: the error of each prediction, against how far it reached."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from riskcurve.plots import amounts, style
from riskcurve.plots.style import Key, Look
from riskcurve.scaling.backtest import Backtest

# Wide intervals would flatten the errors. They are cut off at this many times the largest error,
# but not before this share of the loss.
_HEADROOM = 2.5
_ALWAYS_SHOWN = 0.05


def draw_backtest(*backtests: Backtest, ax: Axes) -> None:
    """Draw each run's loss above its prediction, and the 95% interval that was given for it."""
    if len(backtests) > 1:
        raise ValueError("Draw one back-test at a time, each on an ax of its own.")
    (backtest,) = backtests
    if not backtest.cuts:
        raise ValueError("There is no back-test to draw: too few runs lie below any cut.")
    keys, reach, excess, widest = [], [], [], 0.0
    ax.axhline(0, color=style.GREY, lw=0.7)
    for number, cut in enumerate(backtest.cuts):
        look, x = Look.numbered(number), cut.extrapolation
        y, low, high = np.array([cut.loss, cut.low, cut.high]) / cut.predicted - 1
        ax.vlines(x, low, high, color=look.color, lw=0.6, alpha=0.3)
        (dots,) = ax.plot(x, y, look.marker, color=look.color, ms=2.6, mew=0, zorder=3)
        missed = cut.covered == 0
        ax.plot(x[missed], y[missed], "o", ms=6, mfc="none", mec="black", mew=0.6, zorder=4)
        keys.append(Key(dots, f"fit to {amounts.short_amount(cut.compute)}"))
        reach.append(x)
        excess.append(y)
        widest = np.nanmax([widest, *np.abs(low), *np.abs(high)])
    largest = np.abs(np.concatenate(excess)).max()
    limit = 1.08 * max(min(widest, max(_HEADROOM * largest, _ALWAYS_SHOWN)), largest, 1e-3)
    # No loss is more than 100% below its prediction.
    ax.set_ylim(-min(limit, 1), limit)
    amounts.log_axis(ax, "x", np.concatenate(reach))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.set_labels(ax, "times beyond the fitted runs", "loss above the prediction")
    title = f"Back-test at cuts in {backtest.axis}"
    if not np.isnan(backtest.coverage):
        title += f": {backtest.coverage:.0%} covered"
        keys.append(Key(Line2D([], [], color="0.65", marker="|", ms=8, ls=""), "95% interval"))
    if backtest.coverage < 1:
        keys.append(Key(Line2D([], [], color="black", marker="o", mfc="none", ls=""), "outside"))
    style.set_title(ax, title)
    style.add_legend(ax, keys)
