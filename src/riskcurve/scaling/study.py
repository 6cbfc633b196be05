"""Laws for one or more groups of runs, with the answers to the same questions for each."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from riskcurve.scaling import wording
from riskcurve.scaling.amounts import spell
from riskcurve.scaling.result import ScalingLaw


@dataclass(frozen=True)
class Questions:
    """Inputs at which to predict, budgets to split, losses to reach, and a cap on data."""

    points: Sequence[Mapping[str, float]] = ()
    budgets: Sequence[float] = ()
    losses: Sequence[float] = ()
    max_data: float | None = None


@dataclass(frozen=True, eq=False)
class Group:
    """A group's law, the `lines` of its runs in their file, and its answers as text and data."""

    name: str | None
    law: ScalingLaw
    lines: Sequence[int] | None
    text: list[str] = field(default_factory=list)
    answers: dict[str, Any] = field(default_factory=dict)

    def ask(self, questions: Questions) -> None:
        """Answer `questions`, and keep the answers."""
        law, cap = self.law, questions.max_data
        self.answers["predictions"] = [self._predict(point) for point in questions.points]
        budgets = [
            *questions.budgets,
            *(law.compute_for(x, max_data=cap) for x in questions.losses),
        ]
        splits = [law.allocate(budget, max_data=cap) for budget in budgets]
        self.answers["allocations"] = list(map(asdict, splits))
        targets = [*(None for _ in questions.budgets), *questions.losses]
        for split, target in zip(splits, targets, strict=True):
            self.text.extend(wording.allocation(split, cap, target))
        if cap is not None:
            self.answers.update(max_data=cap, least_loss=(least := law.least_loss(cap)))
            self.text.append(f"With one pass over data {spell(cap)}, no size beats {least:.4g}.")

    def document(self) -> dict[str, Any]:
        """The law and the answers as plain values, with outliers placed by line."""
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
        self.text.append(wording.prediction(point, answer))
        return {**point, **answer}


@dataclass(frozen=True, eq=False)
class Study:
    """The groups that the values of the column `by` make, or a single one if that is None."""

    groups: Sequence[Group]
    by: str | None = None

    def summary(self) -> str:
        """A paragraph for each group."""
        return "\n\n".join(
            "\n".join(
                [f"{self.by} = {group.name}"] * (self.by is not None)
                + [*wording.summary(group.law.estimate, group.lines), *group.text]
            )
            for group in self.groups
        )

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """The one group's document, or ``by`` and a list of ``groups``, as strict JSON."""
        from riskcurve.curves import storage

        documents = [{"group": group.name, **group.document()} for group in self.groups]
        whole = {"by": self.by, "groups": documents} if self.by else self.groups[0].document()
        return storage.export(storage.json_text(whole), path)

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """A row for each run, with its group, line, fitted loss and residual."""
        from riskcurve.curves import storage

        frames = (g.law.to_frame().assign(line=g.lines, group=g.name) for g in self.groups)
        return storage.export(storage.csv_text(pd.concat(frames).dropna(axis=1)), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the law of a study that has only one."""
        (group,) = self.groups
        group.law.save(path)


@contextmanager
def naming_group(name: str | None) -> Iterator[None]:
    """Say in any refusal which group it concerns."""
    try:
        yield
    except ValueError as error:
        if name is None:
            raise
        raise ValueError(f"In group {name!r}: {error}") from error
