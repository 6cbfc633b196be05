"""The options that say which model is scored, by what, and on which held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli.arguments import Flag, checked_seed
from riskcurve.cli.table_options import named_column

MetricName: TypeAlias = Literal[
    "mse", "rmse", "mae", "r2", "correlation", "log_loss", "error_rate", "auc", "average_precision",
]  # fmt: skip

_LEARNERS: dict[str, Callable[[], object]] = {
    "auto": lambda: "auto",
    "ridge": lambda: rc.Ridge("auto"),
    "logistic": lambda: rc.Logistic(),
    "kernel-ridge": lambda: rc.KernelRidge(),
    "boosted-trees": lambda: rc.BoostedTrees(),
}


@Parameter(name="*", group=Group("Model", sort_key=1.5))
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The model and its metric.

    Parameters
    ----------
    learner
        The model; auto compares the others and follows the best.
    metric
        What models are scored and chosen by; by default, squared error.
    raw
        Do not standardise the features.
    seed
        The seed for whatever is drawn, such as the folds.
    """

    learner: Literal["auto", "ridge", "logistic", "kernel-ridge", "boosted-trees"] = "auto"
    metric: MetricName | None = None
    raw: Flag = False
    seed: int = 0

    def __post_init__(self) -> None:
        checked_seed(self.seed)

    @property
    def notes(self) -> list[str]:
        """What is done to the features by default."""
        return [] if self.raw else ["Each feature is standardised; --raw turns that off."]

    def arguments(self) -> dict[str, Any]:
        """The options as `forecast` and `diagnose` take them."""
        return {
            "learner": _LEARNERS[self.learner](),
            "metric": self.metric,
            "standardize": not self.raw,
            "rng": self.seed,
        }


@Parameter(name="*", group=Group("Validation, if not as the table suggests", sort_key=2.5))
@dataclass(frozen=True, kw_only=True)
class ValidationOptions:
    """Which rows are held out.

    Parameters
    ----------
    time
        The column of dates or numbers in whose order rows are tested forward.
    in_order
        Test forward in the order of the file.
    shuffle
        Hold rows out at random, even if they seem to follow each other in time or to be copies.
    """

    time: str | None = None
    in_order: Flag = False
    shuffle: Flag = False

    def __post_init__(self) -> None:
        if sum([self.time is not None, self.in_order, self.shuffle]) > 1:
            raise ValueError("Give only one of --time, --in-order and --shuffle.")

    def arguments(self, X: Any) -> dict[str, Any]:
        """The options as the library takes them, for these features."""
        if self.in_order or self.shuffle:
            return {"time": None, "shuffle": self.shuffle}
        if self.time is None:
            return {"time": None, "shuffle": None}
        if not hasattr(X, "columns"):
            raise ValueError("A table read in chunks takes no --time. Sort it, and use --in-order.")
        return {"time": named_column(X, self.time, "--time").name, "shuffle": None}
