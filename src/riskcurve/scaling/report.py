"""The report that ``riskcurve scaling`` writes: each group's law, and its answers."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from riskcurve.scaling import wording
from riskcurve.scaling.allocation import UNCONSTRAINED, Constraints
from riskcurve.scaling.answers import Allocation
from riskcurve.scaling.inputs import format_amount
from riskcurve.scaling.result import ScalingLaw

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Questions:
    """Inputs at which to predict, budgets to split, losses to reach, and their constraints."""

    points: Sequence[Mapping[str, float]] = ()
    budgets: Sequence[float] = ()
    losses: Sequence[float] = ()
    constraints: Constraints = UNCONSTRAINED
    backtest: bool = False


@dataclass(frozen=True, eq=False)
class GroupReport:
    """One group's law, the file `lines` of its runs, and its answers as text and as data."""

    name: str | None
    law: ScalingLaw
    lines: Sequence[int] | None
    text: list[str] = field(default_factory=list)
    answers: dict[str, Any] = field(default_factory=dict)

    def ask(self, questions: Questions) -> None:
        """Answer `questions`, and keep the answers."""
        law, constraints = self.law, questions.constraints
        if questions.backtest and (table := law.backtest().table()):
            self.text.extend(["Fitted below each cut, and predicted above:", *table])
        self.answers["predictions"] = [self._predict(point) for point in questions.points]
        limits = {name: x for name, x in asdict(constraints).items() if 0 < x < math.inf}
        splits: list[tuple[Allocation, float | None]] = [
            (law.allocate(budget, **limits), None) for budget in questions.budgets
        ]
        for loss in questions.losses:
            compute = law.compute_for(loss, **limits)
            interval = law.compute_interval(loss, **limits) if law.intervals else None
            intervals = {} if interval is None else {"compute": interval}
            if len(law.inputs) == 1:
                found = {"loss": loss, "compute": compute, "intervals": intervals}
                self.answers.setdefault("budgets", []).append(found)
                self.text.append(wording.compute_line(loss, compute, interval))
            else:
                split = law.allocate(compute, **limits)
                splits.append((replace(split, intervals=intervals | split.intervals), loss))
        self.answers.update(allocations=[asdict(split) for split, _ in splits], **limits)
        for split, target in splits:
            self.text.extend(wording.allocation_lines(split, constraints, target))
        if cap := limits.get("max_data"):
            self.answers["least_loss"] = least = law.least_loss(cap)
            self.text.append(
                f"With one pass over data {format_amount(cap)}, no size beats {least:.4g}."
            )

    def compare(self, other: ScalingLaw, name: str, budgets: Sequence[float]) -> None:
        """Compare with the recipe called `name` at each budget, or at the largest that both ran."""
        asked: Sequence[float | None] = budgets or [None]
        found = [self.law.compare(other, compute) for compute in asked]
        self.answers["comparisons"] = [{"other": name, **asdict(each)} for each in found]
        for comparison in found:
            self.text.extend(wording.comparison_lines(comparison, name))

    def to_frame(self) -> "pd.DataFrame":
        """The fitted runs, each with its line and group."""
        runs = self.law.to_frame()
        lines = None if self.lines is None else [self.lines[row] for row in runs.index]
        return runs.assign(line=lines, group=self.name)

    def to_dict(self) -> dict[str, Any]:
        """The law and the answers as plain values, with outliers named by their file line."""
        found = self.law.to_dict() | self.answers
        if self.lines is not None:
            found["notes"] = wording.notes(self.law.estimate, self.lines)
            for outlier in found["outliers"]:
                outlier["line"] = self.lines[outlier.pop("row")]
        return found

    def _predict(self, point: Mapping[str, float]) -> dict[str, Any]:
        if self.law.intervals:
            answer = asdict(self.law.predict_interval(**point))
        else:
            answer = {"loss": self.law.predict(**point)}
            answer["extrapolation"] = self.law.extrapolation(**point)
        self.text.append(wording.prediction_line(point, answer))
        return {**point, **answer}


@dataclass(frozen=True, eq=False)
class ScalingReport:
    """The output of ``riskcurve scaling``: a report for each value of the column `by`.

    If `by` is None, all runs form one group.
    """

    groups: Sequence[GroupReport]
    by: str | None = None

    def summary(self) -> str:
        """A paragraph for each group."""
        paragraphs = []
        for group in self.groups:
            heading = [] if self.by is None else [f"{self.by} = {group.name}"]
            fit = group.law.summary_lines(group.lines)
            paragraphs.append("\n".join([*heading, *fit, *group.text]))
        return "\n\n".join(paragraphs)

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """The one group's document, or ``by`` and a list of ``groups``, as strict JSON."""
        from riskcurve.curves import storage

        documents = [{"group": group.name, **group.to_dict()} for group in self.groups]
        whole = {"by": self.by, "groups": documents} if self.by else self.groups[0].to_dict()
        return storage.export(storage.json_text(whole), path)

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """A row for each run, with its group, line, fitted loss and residual."""
        import pandas as pd

        from riskcurve.curves import storage

        frames = (group.to_frame() for group in self.groups)
        return storage.export(storage.csv_text(pd.concat(frames).dropna(axis=1)), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the law. There must be only one group."""
        (group,) = self.groups
        group.law.save(path)


@contextmanager
def naming_group(name: str | None) -> Iterator[None]:
    """Prefix the group's name to any ValueError raised within."""
    try:
        yield
    except ValueError as error:
        if name is None:
            raise
        raise ValueError(f"In group {name!r}: {error}") from error
