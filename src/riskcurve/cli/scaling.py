"""``riskcurve scaling``."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli.output import OutputOptions
from riskcurve.cli.scaling_runs import Repeated, RunTableOptions
from riskcurve.cli.table_options import File, FormatOptions

if TYPE_CHECKING:
    from riskcurve.scaling import report


@Parameter(name="*", group=Group("Fit", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class LawOptions:
    """How the law is fitted.

    Parameters
    ----------
    pin
        A parameter to hold fixed, as in floor=0 or size_exponent=0.34. May be repeated.
    tie_exponents
        Give size and data one exponent.
    delta
        Where the Huber loss of a log residual turns from squared to absolute.
    cost
        The compute for each unit of size and of data.
    bootstrap
        The number of refits behind the intervals; 0 skips them.
    seed
        One seed gives one result.
    """

    pin: Repeated = ()
    tie_exponents: Annotated[bool, Parameter(show_default=False)] = False
    delta: float = 1e-3
    cost: float = 6.0
    bootstrap: int = 1000
    seed: int = 0

    def arguments(self) -> dict[str, Any]:
        """The options as `fit_scaling_law` takes them."""
        if self.seed < 0:
            raise ValueError(f"--seed must be 0 or more, not {self.seed}.")
        pins = _pairs([part for text in self.pin for part in text.split(",")], "--pin", "floor=0")
        given = vars(self) | {"pin": pins, "rng": self.seed}
        return {name: value for name, value in given.items() if name != "seed"}


@Parameter(name="*", group=Group("Questions", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class QuestionOptions:
    """What to ask of the law.

    Parameters
    ----------
    predict
        A run whose loss to predict: size=70B,data=1.4T, or 70B,1.4T in that order. May be repeated.
    budget
        Compute to split between size and data, such as 1e24. May be repeated.
    reach
        A loss for which to find the least compute, and its split. May be repeated.
    max_data
        A cap on data (on unique data, for the repeated-data law). Also prints the loss that no
        size can beat with it.
    """

    predict: Repeated = ()
    budget: Repeated = ()
    reach: Repeated = ()
    max_data: str | None = None

    def parse(self, inputs: tuple[str, ...]) -> "report.Questions":
        """The questions, for a law in these inputs."""
        from riskcurve.scaling.inputs import check_scalar
        from riskcurve.scaling.report import Questions

        points = [
            {name: check_scalar(v, f"--predict's {name}") for name, v in _point(t, inputs).items()}
            for t in self.predict
        ]
        return Questions(
            points,
            [check_scalar(text, "--budget") for text in self.budget],
            [check_scalar(text, "--reach") for text in self.reach],
            None if self.max_data is None else check_scalar(self.max_data, "--max-data"),
        )


def scaling(
    file: File,
    /,
    *,
    runs: RunTableOptions = RunTableOptions(),
    fit: LawOptions = LawOptions(),
    ask: QuestionOptions = QuestionOptions(),
    out: OutputOptions = OutputOptions(),
    kind: Annotated[
        Literal["runs", "residuals", "contours"] | None,
        Parameter(group=Group("Picture", sort_key=5.5)),
    ] = None,
    layout: FormatOptions = FormatOptions(),
) -> None:
    """Fit a scaling law to training runs, then predict a loss or split a budget.

    For example: riskcurve scaling runs.csv --size params --data tokens --loss loss --budget 1e24

    Parameters
    ----------
    file
        A table with a row for each run; or, with no columns named, a law saved by -o law.npz.
    kind
        What the picture shows, if not the runs with the fit.
    """
    out.check([file])
    if kind and not out.pictures:
        raise ValueError("--kind shapes a picture. Add one, as in -o fit.png.")
    if runs.by and (kind == "contours" or any(p.suffix.lower() == ".npz" for p in out.output)):
        raise ValueError("Contours and npz files hold one law. Use --where in place of --by.")

    from riskcurve.scaling.report import GroupReport, ScalingReport, naming_group

    if not runs.roles and file.suffix.lower() == ".npz":
        if (runs, fit, layout) != (RunTableOptions(), LawOptions(), FormatOptions()):
            raise ValueError("A saved law is not read or fitted again. Leave out those options.")
        groups = [GroupReport(None, rc.ScalingLaw.load(file), None)]
    else:
        groups = _fit(file, runs, fit, layout)
    questions = ask.parse(groups[0].law.inputs)
    for group in groups:
        with naming_group(group.name):
            group.ask(questions)
    output = ScalingReport(groups, runs.by)
    out.deliver(output, output.summary(), kind=kind)


def _fit(
    file: Path, runs: RunTableOptions, fit: LawOptions, layout: FormatOptions
) -> "list[report.GroupReport]":
    from riskcurve.scaling.report import GroupReport, naming_group

    if runs.loss is None or len(runs.roles) < 2:
        raise ValueError("Name the columns, as in --size params --data tokens --loss loss.")
    settings, groups = fit.arguments(), []
    for name, columns, lines in runs.read(file, layout):
        # The fit's warning would repeat a note that the summary prints.
        with naming_group(name), warnings.catch_warnings(action="ignore", category=UserWarning):
            groups.append(GroupReport(name, rc.fit_scaling_law(**columns, **settings), lines))
    return groups


def _point(text: str, inputs: tuple[str, ...]) -> dict[str, str]:
    parts = text.split(",")
    if "=" not in text and len(parts) <= len(inputs):
        parts = [f"{name}={part}" for name, part in zip(inputs, parts, strict=False)]
    example = ",".join(f"{name}=70B" for name in inputs)
    point = _pairs(parts, "--predict", example)
    if not set(inputs[:2]) <= point.keys() <= set(inputs):
        raise ValueError(f"--predict {text} does not suit this law. Write it as {example}.")
    return point


def _pairs(parts: list[str], option: str, example: str) -> dict[str, str]:
    pairs = {}
    for part in parts:
        name, equals, value = part.partition("=")
        name = name.strip().replace("-", "_")
        if not equals or name in pairs:
            raise ValueError(f"Cannot read {option} {part!r}. Name each once, as in {example}.")
        pairs[name] = value
    return pairs
