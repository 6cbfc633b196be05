"""Back-testing: fit the law below a cut in compute, and predict the runs above it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riskcurve._text import counted
from riskcurve._types import Floats, Ints
from riskcurve.scaling.bootstrap import resample
from riskcurve.scaling.diagnostics import TIE_TOL, testable
from riskcurve.scaling.inference import Estimate
from riskcurve.scaling.inputs import format_amount

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_CUTS = (1 / 3, 1 / 10, 1 / 30, 1 / 100, 1 / 300, 1 / 1000)
_MAX_RESAMPLES = 200
# A fit with fewer distinct runs to spare than this says little about the fit to all of them.
_MIN_SPARE_RUNS = 3
_COLUMNS = ("cut", "fitted", "predicted", "extrapolation", "bias", "error", "coverage", "width")


@dataclass(frozen=True, eq=False)
class Cut:
    """The runs above one cut, and what the fit to the `n_fitted` below it predicted for them.

    `low` and `high` are NaN for a law that was fitted with ``bootstrap=0``.
    """

    compute: float
    n_fitted: int
    rows: Ints
    extrapolation: Floats
    loss: Floats
    predicted: Floats
    low: Floats
    high: Floats

    @property
    def errors(self) -> Floats:
        """Each predicted over true loss, less 1."""
        return self.predicted / self.loss - 1

    @property
    def covered(self) -> Floats:
        """1 for each loss within its interval and 0 for each outside; NaN with no intervals."""
        within = (self.low <= self.loss) & (self.loss <= self.high)
        return np.where(np.isnan(self.low), np.nan, within)

    @property
    def widths(self) -> Floats:
        """Each interval's width, as a share of the true loss."""
        return (self.high - self.low) / self.loss

    def scores(self) -> dict[str, float]:
        """This cut's row of `Backtest.to_frame`."""
        values = (
            self.compute,
            self.n_fitted,
            len(self.loss),
            float(self.extrapolation.max()),
            float(self.errors.mean()),
            float(np.abs(self.errors).mean()),
            float(self.covered.mean()),
            float(np.median(self.widths)),
        )
        return dict(zip(_COLUMNS, values, strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """How fits to the smaller runs predicted the larger ones. `riskcurve.plot` draws it.

    Attributes
    ----------
    cuts
        The predictions above each cut, the highest cut first. Empty if the runs are too few.
    axis
        What is cut: ``"compute"``, or the only input of the law.
    """

    cuts: tuple[Cut, ...]
    axis: str

    @property
    def coverage(self) -> float:
        """The share of all predictions whose 95% interval held the true loss."""
        return self._mean("covered")

    @property
    def bias(self) -> float:
        """The mean of predicted over true loss, less 1, over all predictions."""
        return self._mean("errors")

    def to_frame(self) -> pd.DataFrame:
        """A row for each cut.

        The columns are the `cut`; how many runs were `fitted` and `predicted`; the greatest
        `extrapolation`; the mean signed (`bias`) and absolute (`error`) share by which the
        predictions were off; and the `coverage` and median `width`, as a share of the loss, of the
        95% intervals.
        """
        import pandas as pd

        return pd.DataFrame([cut.scores() for cut in self.cuts], columns=list(_COLUMNS))

    def predictions(self) -> pd.DataFrame:
        """A row for each run above each cut: its `row` as given, its loss and the prediction."""
        import pandas as pd

        names = ["extrapolation", "loss", "predicted", "low", "high"]
        frames = [
            pd.DataFrame({"cut": cut.compute, "row": cut.rows} | {n: vars(cut)[n] for n in names})
            for cut in self.cuts
        ]
        if not frames:
            return pd.DataFrame(columns=["cut", "row", *names])
        return pd.concat(frames, ignore_index=True)

    def headline(self) -> str:
        """The outcome in one sentence."""
        if not self.cuts:
            return "Back-test: too few runs lie below any cut to fit the law."
        furthest = max(self.cuts, key=lambda cut: cut.extrapolation.max())
        count = sum(len(cut.loss) for cut in self.cuts)
        text = (
            f"Back-test at {counted(len(self.cuts), 'cut')} in {self.axis}, up to "
            f"{format_amount(furthest.extrapolation.max())} times beyond: predictions were off by "
            f"{self._mean('errors', absolute=True):.1%} on average (bias {self.bias:+.1%})"
        )
        if np.isnan(self.coverage):
            return f"{text}."
        # Coverage alone would flatter intervals that are too wide to be of use.
        width = np.median(np.concatenate([cut.widths for cut in self.cuts]))
        return (
            f"{text}; the 95% intervals held {self.coverage:.0%} of {count:,}, with a median "
            f"width of {width:.1%}."
        )

    def table(self) -> list[str]:
        """`to_frame` as lines of text."""
        formats: dict[str, Any] = dict.fromkeys(("cut", "extrapolation"), format_amount)
        formats |= dict.fromkeys(("error", "coverage", "width"), "{:.1%}".format)
        formats["bias"] = "{:+.1%}".format
        text = self.to_frame().dropna(axis=1).to_string(index=False, formatters=formats)
        return text.splitlines() if self.cuts else []

    def summary(self) -> str:
        """The headline, and a line for each cut."""
        return "\n".join([self.headline(), *self.table()])

    def __repr__(self) -> str:
        return self.summary()

    def _mean(self, name: str, absolute: bool = False) -> float:
        if not self.cuts:
            return np.nan
        values = np.concatenate([getattr(cut, name) for cut in self.cuts])
        return float(np.mean(np.abs(values) if absolute else values))


def backtest(estimate: Estimate, shares: Sequence[float] = DEFAULT_CUTS) -> Backtest:
    """Cut at each of these shares of the top compute, skipping those that leave too few runs."""
    runs = estimate.regression.runs
    # Cuts that keep the same runs would count the same predictions twice.
    by_size: dict[int, Cut] = {}
    for share in sorted(shares, reverse=True):
        if (cut := _cut(estimate, runs.log_budget.max() + np.log(share))) is not None:
            by_size.setdefault(cut.n_fitted, cut)
    return Backtest(tuple(by_size.values()), "compute" if len(runs.inputs) > 1 else runs.inputs[0])


def _cut(estimate: Estimate, log_cut: float) -> Cut | None:
    runs = estimate.regression.runs
    # A run goes to one side whole, or its early checkpoints would help to predict its late ones.
    below = runs.run_maxima(runs.log_budget)[runs.run_index] <= log_cut + TIE_TOL
    regression = replace(estimate.regression, runs=runs[below])
    if regression.runs.n_distinct < estimate.regression.n_free + _MIN_SPARE_RUNS:
        return None
    theta = regression.fit()
    if not len(test := testable(runs, regression, theta)):
        return None
    n_resamples = min(estimate.n_resamples, _MAX_RESAMPLES)
    bootstrap = resample(regression, theta, n_resamples, estimate.seed)
    smaller = replace(estimate, regression=regression, bootstrap=bootstrap)
    no_bounds = np.full((2, len(test)), np.nan)
    low, high = smaller.prediction_bounds(test.log_inputs)[:2] if n_resamples else no_bounds
    return Cut(
        compute=estimate.compute(log_cut),
        n_fitted=len(regression.runs),
        rows=test.rows,
        extrapolation=np.exp(smaller.log_extrapolation(test.log_inputs)),
        loss=test.loss,
        predicted=smaller.loss(test.log_inputs),
        low=low,
        high=high,
    )
