"""``riskcurve extrapolate``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli import terminal
from riskcurve.cli.arguments import File
from riskcurve.cli.forecast_table import forecast_table
from riskcurve.cli.model_options import MetricName
from riskcurve.cli.output import OutputOptions
from riskcurve.cli.sizes import parse_sizes
from riskcurve.cli.table_options import FormatOptions, named_column, read

# Without allow_leading_hyphen, a list that starts with a negative R^2 would be read as an option.
Scores = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group=Group("Runs", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """The runs. Each option is a list such as 250,500,1000 or, with a file, a column's name.

    Parameters
    ----------
    sizes
        The training rows of each run.
    scores
        Each run's held-out score.
    stderr
        The standard error of each score.
    train
        Each run's score on its own training rows.
    """

    sizes: str | None = None
    scores: Scores = None
    stderr: str | None = None
    train: Scores = None

    def arguments(self, file: Path | None, layout: FormatOptions) -> dict[str, Any]:
        """The runs as `extrapolate` takes them."""
        given = {name: text for name, text in vars(self).items() if text is not None}
        if file is not None and file.suffix.lower() == ".npz" and not given:
            return {"sizes": rc.RiskCurve.load(file)}
        if self.sizes is None or self.scores is None:
            raise ValueError("Give --sizes and --scores: lists of numbers, or a file's columns.")
        if file is None:
            return {name: _listed(text, name) for name, text in given.items()}
        frame = read(rc.read_frame, file, layout, columns=list(given.values())).data
        return {name: named_column(frame, column, f"--{name}") for name, column in given.items()}


def extrapolate(
    file: File | None = None,
    /,
    *,
    runs: ScoreOptions = ScoreOptions(),
    metric: MetricName | Literal["accuracy"] | None = None,
    n: str | None = None,
    out: OutputOptions = OutputOptions(),
    layout: FormatOptions = FormatOptions(),
) -> None:
    """Carry a learning curve that was measured elsewhere to more rows.

    For example: riskcurve extrapolate --sizes 250,500,900 --scores 0.79,0.83,0.85 --metric accuracy

    Parameters
    ----------
    file
        A table with a row for each run, or a curve that measure saved as npz.
    metric
        What the scores are.
    n
        The sizes to forecast: 4000, or 2000,4000, or 1000:8000:log10. By default eight sizes, from
        the largest run to ten times its rows.
    """
    out.check([file] if file else [])
    arguments = runs.arguments(file, layout)
    if metric is None and "scores" in arguments:
        raise ValueError("Say what the scores are with --metric, such as accuracy or rmse.")
    curve = rc.extrapolate(**arguments, metric=metric, n=parse_sizes(n, "--n"))
    terminal.notes(curve.attrs["notes"])
    title = f"Forecast from runs of up to {curve.attrs['rows']:,} rows"
    out.deliver(curve, "\n".join([title, *forecast_table(curve)]), title=title)


def _listed(text: str, option: str) -> list[float]:
    try:
        return [float(item) for item in text.split(",")]
    except ValueError:
        raise ValueError(
            f"--{option} must be numbers with commas between, such as 250,500, not {text!r}. "
            "For a column's name, give its file too."
        ) from None
