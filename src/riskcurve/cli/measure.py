"""``riskcurve measure``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve._memory import TooLarge
from riskcurve.cli import terminal
from riskcurve.cli.arguments import File, Flag, Lines
from riskcurve.cli.learner_options import LearnerOptions
from riskcurve.cli.model_options import MetricName, ValidationOptions
from riskcurve.cli.output import CurveOutput
from riskcurve.cli.run_options import LONG_RUNS, RunOptions
from riskcurve.cli.sweep_options import RepeatOptions, SizeOptions
from riskcurve.cli.table_options import FormatOptions, TableOptions, named_column, read, read_like

if TYPE_CHECKING:
    from riskcurve.curves.result import RiskCurve

_STANDARDISED = (
    "Each feature is standardised on the training pool of each split; --raw turns that off."
)
_NEED_TRUTH = frozenset({"excess", "bias", "variance", "noise", "sampling_bias"})
_ONE_POINT = "This is one point. For a curve, add --d all or --n all."


@Parameter(name="*", group=Group("Splitting, fitting and scoring", sort_key=3.5))
@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """Which rows are tested, how the features are prepared, and how fits are scored.

    Parameters
    ----------
    metric
        How predictions are scored. The last four need a target of classes.
    weights
        The column that holds each row's weight, for fitting and scoring. It is not a feature.
    test
        The share of rows (below 1) or the number of rows to test on. By default, all that the
        largest --n leaves, or a fifth.
    test_file
        A second table to test on. Its columns are read as those of the first are.
    test_skip
        Lines of --test-file to leave out, from 1.
    in_order
        Train on the first rows and test on the last, with no shuffling.
    shuffle
        Split at random, even if rows seem to follow each other in time or to be copies.
    raw
        Do not standardise the features.
    no_intercept
        Fit no intercept.
    norm
        Also record the length of the coefficients, as --field norm does.
    """

    metric: MetricName = "mse"
    weights: str | None = None
    test: float | None = None
    test_file: Path | None = None
    test_skip: Lines = ()
    in_order: Flag = False
    shuffle: Flag = False
    raw: Flag = False
    no_intercept: Flag = False
    norm: Flag = False


def measure(
    file: File,
    /,
    *,
    columns: TableOptions,
    sweep: SizeOptions = SizeOptions(),
    fit: LearnerOptions = LearnerOptions(),
    split: SplitOptions = SplitOptions(),
    draws: RepeatOptions = RepeatOptions(),
    run: RunOptions = RunOptions(),
    chunk_rows: Annotated[int | None, Parameter(group=LONG_RUNS)] = None,
    out: CurveOutput = CurveOutput(),
    layout: FormatOptions = FormatOptions(),
) -> None:
    """Measure a table's test error, or another score, at each number of rows or features.

    For example: riskcurve measure table.csv --target y --n 400 --d all -o curve.png

    Parameters
    ----------
    file
        Delimited text, a workbook, Parquet or npz; - for standard input.
    chunk_rows
        Hold only this many rows of text or Parquet at once. A table too large for memory is read
        in chunks without it.
    """
    out.check([file, split.test_file or file])
    # As a metric, the error rate is the curve's test field, and has no field of its own.
    out = replace(out, field=["test" if name == split.metric else name for name in out.field])
    if out.kind == "stack" or _NEED_TRUTH.intersection(out.field):
        raise ValueError(
            "Noise, bias and variance need the truth, which a real table hides. Use theory or "
            "simulate, or draw --field sampling_variance."
        )
    if split.test is not None and split.test_file is not None:
        raise ValueError("Give --test or --test-file, not both.")
    if chunk_rows is not None and chunk_rows < 1:
        raise ValueError(f"--chunk-rows must be 1 or more, not {chunk_rows}.")
    time = fit.time if fit.has_time_column else None
    validation = ValidationOptions(time=time, in_order=split.in_order, shuffle=split.shuffle)
    if time is not None:
        fit = replace(fit, time=None)
    columns = columns.keeping(time).keeping(split.weights)
    sizes, learner = sweep.sizes(), fit.build(sweep)
    features, repeats = sweep.feature_map(), draws.arguments()
    out.check_picture(sizes, learner.is_swept)
    # Trees do not mind the units of their features, unless a map mixes those first.
    standardize = not split.raw and (
        learner.is_linear or learner.depends_on_scale or not features.selects
    )
    settings = {
        "learner": learner,
        "features": features,
        "metric": split.metric,
        "intercept": not split.no_intercept,
        "norm": split.norm or "norm" in out.field,
        "cache": run.cache,
        **sizes,
        **repeats,
    }
    job = _Measurement(file, columns, layout, split, validation, standardize, settings)
    with run.workers():
        curve, notes = job.run(chunk_rows)
    if not curve.axes:
        terminal.note(_ONE_POINT)
    target = ", ".join(columns.target)
    out.deliver_curve(curve, notes, subject=f"Target {target}", file=file.name, target=target)


@dataclass(frozen=True)
class _Measurement:
    """A file, how to read and split it, and the other `settings` of `riskcurve.measure`."""

    file: Path
    columns: TableOptions
    layout: FormatOptions
    split: SplitOptions
    validation: ValidationOptions
    standardize: bool
    settings: dict[str, Any]

    def run(self, chunk_rows: int | None) -> tuple["RiskCurve", list[str]]:
        """The curve, and the notes that were printed. A table too large is read in chunks."""
        if chunk_rows is None:
            try:
                return self._run_with(rc.read_table)
            except TooLarge as error:
                if not error.in_chunks:
                    raise
            terminal.note("The table is too large to hold, so it is read in chunks.")
        return self._run_with(partial(rc.read_tall, chunk_rows=chunk_rows))

    def _run_with(self, reader: Callable[..., Any]) -> tuple["RiskCurve", list[str]]:
        split = self.split
        table = read(reader, self.file, self.layout, **vars(self.columns))
        notes = list(table.notes)
        X, weights = _without_weights(table.X, split.weights)
        test: Any = int(split.test) if split.test and split.test.is_integer() else split.test
        if split.test_file is not None:
            if weights is not None:  # the test file need not have a column of weights
                table = replace(table, schema=replace(table.schema, features=tuple(X)))
            layout = replace(self.layout, skip=split.test_skip)
            held_out = read_like(reader, split.test_file, table, layout, "--test-skip")
            test = held_out.X, held_out.y
            notes += held_out.notes
        if self.standardize:
            terminal.note(_STANDARDISED)
            notes.append(_STANDARDISED)
        with terminal.progress("Measuring"):
            curve = rc.measure(
                X,
                table.y,
                test=test,
                groups=table.groups,
                sample_weight=weights,
                standardize=self.standardize,
                **self.validation.arguments(X),
                **self.settings,
            )
        return curve, notes


def _without_weights(X: Any, name: str | None) -> tuple[Any, Any]:
    """The features and the weights, which were read as one of them."""
    if name is None:
        return X, None
    if not hasattr(X, "columns"):
        raise ValueError("A table read in chunks takes no --weights.")
    weights = named_column(X, name, "--weights")
    if weights.dtype.kind != "f":
        raise ValueError(f"--weights must name a column of numbers, and {name!r} is not one.")
    return X.drop(columns=weights.name), weights
