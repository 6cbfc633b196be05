"""A finding, and the words for the numbers and rows in one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from riskcurve._types import Ints
from riskcurve.curves.wording import metric_label

HELD_OUT = {
    "rows": "On held-out rows",
    "groups": "On held-out groups",
    "time": "Tested forward in time",
}
"""How a sentence opens, for each kind of validation."""

_MODEL_NAMES = {
    "mean": "the mean",
    "ridge": "ridge regression",
    "logistic": "logistic regression",
    "kernel_ridge": "kernel ridge",
    "boosted_trees": "boosted trees",
}


@dataclass(frozen=True)
class Finding:
    """An answer in a few words, and the numbers behind it. A warning qualifies the others."""

    topic: str
    headline: str
    detail: str
    is_warning: bool = False

    @property
    def title(self) -> str:
        """The headline, marked if it is a warning."""
        return f"Warning: {self.headline}" if self.is_warning else self.headline

    def __str__(self) -> str:
        return f"{self.title} {self.detail}"


@dataclass(frozen=True, eq=False)
class RowNames:
    """Names rows by their `lines` in a file or, without those, by their places from 0."""

    lines: Ints | None

    def numbers(self, rows: Sequence[int]) -> list[int]:
        """The number by which each row goes."""
        return list(rows) if self.lines is None else self.lines[list(rows)].tolist()

    def __call__(self, rows: Sequence[int]) -> str:
        noun = "row" if self.lines is None else "line"
        if len(rows) > 1:
            noun += "s"
        return f"{noun} {listed([str(number) for number in self.numbers(rows)])}"

    @property
    def counting(self) -> str:
        """What follows the rows in a sentence, to say how they are counted."""
        return ", counting from 0" if self.lines is None else ""


def amount(value: float, digits: int = 3) -> str:
    """A number to so many digits, written out unless it is huge or tiny."""
    if not value or not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits}g}"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.{max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)}f}"


def rough_count(count: int) -> str:
    """A count to two digits, as in "2,000"."""
    rounded = float(f"{count:.2g}")
    return f"{rounded:,.0f}"


def r2_text(r2: float) -> str:
    """R^2 with enough digits to tell it from 1."""
    if r2 < -10:
        return "below -10"
    digits = 2 if r2 < 0.99 else 3 if r2 < 0.999 else 4
    return f"{round(r2, digits) + 0.0:.{digits}f}"  # adding zero turns -0.0 into 0.0


def rmse_text(mse: float) -> str:
    """The root of a mean squared error."""
    return amount(math.sqrt(mse))


def listed(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def model_name(name: str) -> str:
    """A model as a sentence calls it."""
    return _MODEL_NAMES.get(name, name)


def score_text(metric: str, value: float) -> str:
    """A score without its name, to the digits that suit its metric."""
    if metric in ("error_rate", "accuracy"):
        return f"{value:.1%}"
    if metric in ("auc", "average_precision", "correlation"):
        return f"{value:.{3 if value < 0.999 else 4}f}"
    return r2_text(value) if metric == "r2" else amount(value)


def metric_text(metric: str) -> str:
    """A metric as a sentence calls it."""
    return {"mse": "squared error", "r2": "R²"}.get(metric) or metric_label({"metric": metric})
