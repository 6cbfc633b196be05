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
from riskcurve.cli.learner_options import LearnerOptions
from riskcurve.cli.model_options import MetricName, ValidationOptions
from riskcurve.cli.output import CurveOutput
from riskcurve.cli.run_options import LONG_RUNS, RunOptions
from riskcurve.cli.sweep_options import RepeatOptions, SizeOptions
from riskcurve.cli.table_options import (
    File,
    FormatOptions,
    Lines,
    TableOptions,
    read,
    read_in_chunks,
    read_like,
)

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
    in_order: Annotated[bool, Parameter(show_default=False)] = False
    shuffle: Annotated[bool, Parameter(show_default=False)] = False
    raw: Annotated[bool, Parameter(show_default=False)] = False
    no_intercept: Annotated[bool, Parameter(show_default=False)] = False
    norm: Annotated[bool, Parameter(show_default=False)] = False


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
    columns, fit = validation.keeping_time(columns), replace(fit, time=None) if time else fit
    sizes, learner, features, repeats = (
        sweep.sizes(), fit.build(sweep), sweep.feature_map(), draws.arguments()
    )  # fmt: skip
    out.check_picture(sizes, learner.is_swept)
    # Trees do not mind the units of their features, unless a map mixes those first.
    standardize = not split.raw and (
        learner.is_linear or learner.depends_on_scale or not features.selects
    )
    job = partial(
        _validated, validation, learner=learner, **sizes, **repeats, features=features,
        cache=run.cache, intercept=not split.no_intercept, standardize=standardize,
        norm=split.norm or "norm" in out.field, metric=split.metric,
    )  # fmt: skip
    with run.workers():
        curve, notes = _whole_or_in_chunks(job, file, columns, layout, split, chunk_rows)
    if not curve.axes:
        terminal.note(_ONE_POINT)
    target = ", ".join(columns.target)
    out.deliver_curve(curve, notes, subject=f"Target {target}", file=file.name, target=target)


def _validated(validation: ValidationOptions, X: Any, y: Any, **options: Any) -> "RiskCurve":
    return rc.measure(X, y, **validation.arguments(X), **options)


def _whole_or_in_chunks(
    job: "partial[RiskCurve]",
    file: Path,
    columns: TableOptions,
    layout: FormatOptions,
    split: SplitOptions,
    chunk_rows: int | None,
) -> tuple["RiskCurve", list[str]]:
    kept = replace(columns, keep=[*columns.keep, *filter(None, [split.weights])])
    if chunk_rows is None:
        try:
            return _measured(job, read(file, kept, layout), rc.read_table, layout, split)
        except TooLarge as error:
            if not error.in_chunks:
                raise
        terminal.note("The table is too large to hold, so it is read in chunks.")
    table = read_in_chunks(file, kept, layout, chunk_rows)
    return _measured(job, table, partial(rc.read_tall, chunk_rows=chunk_rows), layout, split)


def _measured(
    job: "partial[RiskCurve]",
    table: Any,
    test_reader: Callable[..., Any],
    layout: FormatOptions,
    split: SplitOptions,
) -> tuple["RiskCurve", list[str]]:
    """The curve, and the notes that were told on the way."""
    X, weights = _without_weights(table.X, split.weights)
    test: Any = int(split.test) if split.test and split.test.is_integer() else split.test
    read_notes = table.notes
    if split.test_file is not None:
        if weights is not None:
            table = replace(table, schema=replace(table.schema, features=tuple(X)))
        layout = replace(layout, skip=split.test_skip)
        held = read_like(test_reader, split.test_file, table, layout, "--test-skip")
        test, read_notes = (held.X, held.y), (*read_notes, *held.notes)
    notes = [_STANDARDISED] if job.keywords["standardize"] else []
    for note in notes:
        terminal.note(note)
    with terminal.progress("Measuring"):
        curve = job(X, table.y, test=test, groups=table.groups, sample_weight=weights)
    return curve, [*read_notes, *notes]


def _without_weights(X: Any, name: str | None) -> tuple[Any, Any]:
    """The features and the weights, which were read as one of them."""
    from riskcurve.tables.names import Finder

    if name is None:
        return X, None
    if not hasattr(X, "columns"):
        raise ValueError("A table read in chunks takes no --weights.")
    (place,) = Finder(list(X.columns)).find(name, "--weights")
    weights = X.iloc[:, place]
    if weights.dtype.kind != "f":
        raise ValueError(f"--weights must name a column of numbers, and {name!r} is not one.")
    return X.drop(columns=weights.name), weights
