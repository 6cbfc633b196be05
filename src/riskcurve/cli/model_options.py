"""The options that say which model is scored, by what, and on which held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from cyclopts import Group, Parameter

import riskcurve as rc
from riskcurve.cli.table_options import Flag, TableOptions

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

    def keeping_time(self, columns: TableOptions) -> TableOptions:
        """The table's options, such that a column of times is read though it looks like an id."""
        if (self.time is not None) + self.in_order + self.shuffle > 1:
            raise ValueError("Give only one of --time, --in-order and --shuffle.")
        return columns if self.time is None else replace(columns, keep=[*columns.keep, self.time])

    def arguments(self, X: Any) -> dict[str, Any]:
        """The options as the library takes them, for these features."""
        from riskcurve.tables.names import Finder

        if self.time is None:
            return {"time": None, "shuffle": False if self.in_order else self.shuffle or None}
        if not hasattr(X, "columns"):
            raise ValueError("A table read in chunks takes no --time. Sort it, and use --in-order.")
        place, *_ = Finder(list(X.columns)).find(self.time, "--time")
        return {"time": X.columns[place], "shuffle": None}
