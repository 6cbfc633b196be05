"""How a number, a list or a range is typed on the command line."""

import math
from typing import Literal, TypeAlias

Sizes: TypeAlias = int | list[int] | Literal["all"]
Numbers: TypeAlias = float | list[float]

MOST_POINTS = 1_000_000
_FORMS = "100, 50,100,200, 1:300 (both ends included), 10:300:10 (a step) or 1:1000:log25"


def parse_numbers(text: str, option: str, *, whole: bool = False) -> Numbers:
    """Read one number, or a list of numbers and ranges, which makes an axis.

    A range is ``first:last``, ``first:last:step`` or ``first:last:logCOUNT``, the last being COUNT
    points in equal ratios. With `whole`, those points are rounded and repeats are dropped.
    """
    try:
        values = [value for part in text.split(",") for value in _expand(part, whole)]
    except ValueError as error:
        raise ValueError(f"Cannot read {option} {text!r}: {error}. Write {_FORMS}.") from None
    if whole:
        values = [round(value) for value in values]
    return sorted(set(values)) if "," in text or ":" in text else values[0]


def parse_sizes(text: str | None, option: str) -> Sizes | None:
    """Read a count of rows or features: whole numbers as in `parse_numbers`, or ``all``."""
    if text is None:
        return None
    if text == "all":
        return "all"
    numbers = parse_numbers(text, option, whole=True)
    return [int(size) for size in numbers] if isinstance(numbers, list) else int(numbers)


def _expand(part: str, whole: bool) -> list[float]:
    pieces = part.split(":")
    if len(pieces) > 3:
        raise ValueError("a range has at most two colons")
    first = _number(pieces[0], whole)
    if len(pieces) == 1:
        return [first]
    last = _number(pieces[1], whole)
    if last < first:
        raise ValueError("the range ends before it starts")
    spacing = pieces[2].strip() if len(pieces) == 3 else "1"
    if spacing.startswith("log"):
        return _in_equal_ratios(first, last, int(_number(spacing.removeprefix("log"), True)))
    return _in_equal_steps(first, last, _number(spacing, whole))


def _in_equal_steps(first: float, last: float, step: float) -> list[float]:
    if step <= 0:
        raise ValueError("a step must be above 0")
    # The slack keeps the end of 0:0.3:0.1, where the quotient rounds to just under 3.
    steps = (last - first) / step + 1e-9
    _check_count(steps + 1)
    return [_tidy(first + step * index) for index in range(math.floor(steps) + 1)]


def _in_equal_ratios(first: float, last: float, count: int) -> list[float]:
    if first <= 0 or count < 2:
        raise ValueError("a log range starts above 0 and has 2 points or more")
    _check_count(count)
    shares = (index / (count - 1) for index in range(count))
    return [_tidy(first ** (1 - share) * last**share) for share in shares]


def _check_count(count: float) -> None:
    if count >= MOST_POINTS + 1:
        raise ValueError(f"a range has at most {MOST_POINTS:,} points")


def _tidy(value: float) -> float:
    """Drop rounding error, so that a table shows 0.3 and not 0.30000000000000004."""
    return float(f"{value:.14g}")


def _number(text: str, whole: bool) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or (whole and not value.is_integer()):
        raise ValueError(f"{text!r} is not a {'whole ' if whole else ''}number")
    return value
