"""``--where``: comparisons of a column with a value. Nothing typed is ever run."""

import math
import operator
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_OPERATORS = {
    "==": operator.eq, "!=": operator.ne, "<=": operator.le, ">=": operator.ge,
    "=": operator.eq, "<": operator.lt, ">": operator.gt,
}  # fmt: skip
_PART = r"""\s*("[^"]*"|'[^']*'|`[^`]*`|[^\s"'`<>=!&|][^"'`<>=!&|]*?)\s*"""
_CONDITION = re.compile(rf"{_PART}({'|'.join(_OPERATORS)}){_PART}(?:\Z|(?<=\s)and\s(?=.))")
_LONGEST = 500


@dataclass(frozen=True)
class Condition:
    """``column sign value``, as in ``params >= 100M``."""

    column: str
    sign: str
    value: str

    def holds(self, cells: "pd.Series") -> "pd.Series":
        """Which cells pass. Numbers are compared as numbers, and a missing cell never passes."""
        from riskcurve.scaling.inputs import parse_amount

        compare, number = _OPERATORS[self.sign], parse_amount(self.value)
        cells = cells.astype(object)
        if not math.isnan(number):
            numbers = cells.map(parse_amount).astype(float)
            if numbers.notna().any():
                return compare(numbers, number) & cells.notna()
        if compare not in (operator.eq, operator.ne):
            raise ValueError(
                f"--where {self.column} {self.sign} {self.value}: {self.sign} compares numbers. "
                "For text, use = or !=."
            )
        return compare(cells.astype(str), self.value) & cells.notna()


def parse(text: str) -> list[Condition]:
    """The conditions in `text`, which are joined by ``and``."""
    if len(text) > _LONGEST:
        raise ValueError(f"--where takes at most {_LONGEST} characters. Repeat the option.")
    conditions: list[Condition] = []
    at = 0
    while at < len(text) or not conditions:
        if not (match := _CONDITION.match(text, at)):
            raise ValueError(
                f"Cannot read --where {text!r}. Write a column, one of = != < <= > >=, and a "
                "value, as in 'params >= 100M and corpus = c4'. Quote any that holds such a sign."
            )
        conditions.append(Condition(_unquoted(match[1]), match[2], _unquoted(match[3])))
        at = match.end()
    return conditions


def _unquoted(part: str) -> str:
    return part[1:-1] if part[0] in "\"'`" else part
