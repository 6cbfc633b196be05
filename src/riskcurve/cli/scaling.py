"""``riskcurve scaling``."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli.arguments import File, Flag, Repeated, checked_seed, option_name
from riskcurve.cli.output import OutputOptions
from riskcurve.cli.scaling_runs import RunTableOptions
from riskcurve.cli.table_options import FormatOptions

if TYPE_CHECKING:
    from riskcurve.scaling import report


@Parameter(name="*", group=Group("Fit", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class LawOptions:
    """How the law is fitted.

    Parameters
    ----------
    replicates
        Which to fit of several runs with the same size and data: the best, as for a sweep of
        learning rates, or all, as for seeds. With auto, their losses decide.
    independent
        Count every row as a separate run, even if the rows look like checkpoints.
    pin
        A parameter to hold fixed, as in floor=0 or size_exponent=0.34. May be repeated. With no
        file, the pins are the whole law.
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

    replicates: Literal["auto", "best", "all"] = "auto"
    independent: Flag = False
    pin: Repeated = ()
    tie_exponents: Flag = False
    delta: float = 1e-3
    cost: float = 6.0
    bootstrap: int = 1000
    seed: int = 0

    def arguments(self) -> dict[str, Any]:
        """The options as `fit_scaling_law` takes them."""
        pins = _pairs([part for text in self.pin for part in text.split(",")], "--pin", "floor=0")
        given = vars(self) | {"pin": pins, "rng": checked_seed(self.seed)}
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
    max_size
        A cap on size.
    inference_data
        The tokens that the trained model will process. Budgets then pay for these too.
    compare
        The recipe to compare with, at each --budget or else at the largest that both ran: with
        --by, one of the groups; without it, a saved law.
    backtest
        Print how fits to the runs below each of several cuts in compute predict those above.
    """

    predict: Repeated = ()
    budget: Repeated = ()
    reach: Repeated = ()
    max_data: str | None = None
    max_size: str | None = None
    inference_data: str | None = None
    compare: str | None = None
    backtest: Flag = False

    def parse(self, inputs: tuple[str, ...]) -> "report.Questions":
        """The questions, for a law in these inputs."""
        from riskcurve.scaling.allocation import Constraints
        from riskcurve.scaling.inputs import check_scalar
        from riskcurve.scaling.report import Questions

        points = [
            {name: check_scalar(v, f"--predict's {name}") for name, v in _point(t, inputs).items()}
            for t in self.predict
        ]
        limits = {
            name: check_scalar(text, option_name(name))
            for name in ("max_data", "max_size", "inference_data")
            if (text := getattr(self, name)) is not None
        }
        if limits and self.compare:
            raise ValueError("--compare takes no cap and no inference. Ask for those separately.")
        if limits.keys() - {"max_data"} and not (self.budget or self.reach):
            raise ValueError(
                "--max-size and --inference-data shape a split. Add --budget or --reach."
            )
        return Questions(
            points,
            [check_scalar(text, "--budget") for text in self.budget],
            [check_scalar(text, "--reach") for text in self.reach],
            Constraints(**limits),
            self.backtest,
        )


def scaling(
    file: File | None = None,
    /,
    *,
    runs: RunTableOptions = RunTableOptions(),
    fit: LawOptions = LawOptions(),
    ask: QuestionOptions = QuestionOptions(),
    out: OutputOptions = OutputOptions(),
    kind: Annotated[
        Literal["runs", "isoflop", "residuals", "contours", "backtest"] | None,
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
        Leave it out to give a published law by --pin.
    kind
        What the picture shows. By default the runs with the fit, by budget if they share budgets.
    """
    saved_baseline = None if runs.by else ask.compare
    out.check([Path(name) for name in (file, saved_baseline) if name])
    if kind and not out.pictures:
        raise ValueError("--kind shapes a picture. Add one, as in -o fit.png.")
    saves_law = any(path.suffix.lower() == ".npz" for path in out.output)
    if runs.by and (saves_law or kind in ("isoflop", "contours", "backtest")):
        held = "npz files" if saves_law else f"Pictures of --kind {kind}"
        raise ValueError(f"{held} hold one law. Use --where in place of --by.")

    from riskcurve.scaling.report import GroupReport, ScalingReport, naming_group

    if file is None:
        groups = [GroupReport(None, _given_law(runs, fit, layout), None)]
    elif not runs.roles and file.suffix.lower() == ".npz":
        if (runs, fit, layout) != (RunTableOptions(), LawOptions(), FormatOptions()):
            raise ValueError("A saved law is not read or fitted again. Leave out those options.")
        groups = [GroupReport(None, rc.ScalingLaw.load(file), None)]
    else:
        groups = _fit(file, runs, fit, layout)
    questions = ask.parse(groups[0].law.inputs)
    baseline = None if ask.compare is None else _baseline(ask.compare, groups, runs.by)
    for group in groups:
        with naming_group(group.name):
            # A law in compute alone has no split, so its budgets serve only the comparison.
            no_split = baseline is not None and len(group.law.inputs) == 1
            group.ask(replace(questions, budgets=()) if no_split else questions)
            if baseline is not None and baseline is not group.law:
                group.compare(baseline, str(ask.compare), questions.budgets)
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


def _given_law(runs: RunTableOptions, fit: LawOptions, layout: FormatOptions) -> "rc.ScalingLaw":
    only_constants = (RunTableOptions(), LawOptions(pin=fit.pin, cost=fit.cost), FormatOptions())
    if not fit.pin or (runs, fit, layout) != only_constants:
        raise ValueError(
            "Name a file of runs or a saved law. With no file, give only --cost and a --pin for "
            "every parameter."
        )
    return rc.ScalingLaw.from_parameters(**fit.arguments()["pin"] | {"cost": fit.cost})


def _baseline(name: str, groups: "list[report.GroupReport]", by: str | None) -> "rc.ScalingLaw":
    if by is None:
        if not Path(name).is_file():
            raise ValueError(f"--compare {name} is no saved law. To compare groups, add --by.")
        return rc.ScalingLaw.load(name)
    laws = {str(group.name): group.law for group in groups}
    if name not in laws:
        raise ValueError(f"--compare {name} is no value of {by!r}. Choose from {', '.join(laws)}.")
    return laws[name]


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
