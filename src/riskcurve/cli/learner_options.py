"""The options that choose a learner."""

import re
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli.arguments import option_name
from riskcurve.cli.sizes import parse_numbers
from riskcurve.cli.sweep_options import SizeOptions

if TYPE_CHECKING:
    from riskcurve.learners.base import Learner

LearnerName: TypeAlias = Literal[
    "min-norm",
    "ridge",
    "gradient-descent",
    "gradient-flow",
    "pcr",
    "sgd",
    "logistic",
    "kernel-ridge",
    "boosted-trees",
]
# An option implies the first of these that takes it.
_LEARNERS = {
    "min-norm": "MinNorm",
    "ridge": "Ridge",
    "gradient-descent": "GradientDescent",
    "gradient-flow": "GradientFlow",
    "pcr": "PCR",
    "sgd": "SGD",
    "logistic": "Logistic",
    "kernel-ridge": "KernelRidge",
    "boosted-trees": "BoostedTrees",
}
# A word for a tuned value, or what could be a number, a list or a range.
_TRAINING_TIME = re.compile(r"auto|best|inf|[-+.\d]([-+.\d\s,:e]|log)*")


@Parameter(name="*", group=Group("Learner", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class LearnerOptions:
    """Options named as the learners' arguments are.

    Parameters
    ----------
    learner
        By default, the first of these that takes the options given.
    alpha
        The penalty. This and the next three take a number, a list or range, "auto" (tuned on
        the training rows) or "best" (an oracle, which sees the test error).
    steps
        Steps of gradient descent or SGD.
    time
        Training time of gradient flow. In measure, a column's name instead tests the rows forward
        in the order of that column.
    components
        Principal components kept by PCR.
    step_size
        For gradient descent and SGD. The default is stable.
    batch_size
        Rows in each step of SGD.
    schedule
        How SGD's step size falls.
    average
        The last share of SGD's steps that is averaged.
    sampling
        How SGD draws its batches.
    kernel
        The kernel of kernel ridge; by default gaussian.
    degree
        The degree of the polynomial kernel.
    n_landmarks
        Approximate kernel ridge through so many rows. By default 2,000, beyond 6,000 rows.
    """

    learner: LearnerName | None = None
    alpha: str | None = None
    steps: str | None = None
    time: str | None = None
    components: str | None = None
    step_size: float | None = None
    batch_size: int | None = None
    schedule: Literal["constant", "linear", "cosine", "geometric", "inverse_sqrt"] | None = None
    average: float | None = None
    sampling: Literal["epochs", "replacement", "distinct"] | None = None
    kernel: Literal["gaussian", "laplace", "polynomial"] | None = None
    degree: int | None = None
    n_landmarks: int | None = None

    @property
    def has_time_column(self) -> bool:
        """Whether --time names a column of the table, as against a time for gradient flow."""
        if self.time is None:
            return False
        if self.learner is not None:
            return self.learner != "gradient-flow"
        return not _TRAINING_TIME.fullmatch(self.time)

    def build(self, sweep: SizeOptions, tuning: Literal["auto", "best"] = "auto") -> "Learner":
        """The learner. If it needs a parameter and none was given, `tuning` sets that."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        name = given.pop("learner", None) or _implied(given)
        if sweep.bandwidth is not None and sweep.features != "fourier":
            if name != "kernel-ridge":
                raise ValueError(
                    "--bandwidth applies only to --learner kernel-ridge and to --features fourier."
                )
            given["bandwidth"] = sweep.bandwidth
        kind = getattr(rc, _LEARNERS[name])
        if foreign := [option for option in given if option not in _arguments(name)]:
            raise ValueError(
                f"{_flags(foreign)} does not apply to --learner {name}, which takes "
                f"{_flags(_arguments(name)) or 'no options'}."
            )
        if (text := given.get(kind.parameter)) not in (None, "auto", "best"):
            given[kind.parameter] = parse_numbers(
                text, f"--{kind.parameter}", whole=kind.is_discrete
            )
        elif kind.parameter and not hasattr(kind, kind.parameter):  # it has no default
            given.setdefault(kind.parameter, tuning)
        return kind(**given)


def _implied(given: dict[str, Any]) -> str:
    for name in _LEARNERS:
        if given.keys() <= set(_arguments(name)):
            return name
    raise ValueError(f"No learner takes all of {_flags(list(given))}. Leave some out.")


def _arguments(name: str) -> list[str]:
    return [field.name for field in fields(getattr(rc, _LEARNERS[name]))]


def _flags(names: list[str]) -> str:
    return ", ".join(map(option_name, names))
