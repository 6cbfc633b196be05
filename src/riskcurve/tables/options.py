"""The options that settle an ambiguous file. `read_table` describes them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, TypedDict

from riskcurve.tables.names import Names, listed

_Values: TypeAlias = str | float | Iterable[str | float]
_ByColumn: TypeAlias = Mapping[Any, _Values]
Markers: TypeAlias = str | float | _ByColumn | Iterable[str | float | _ByColumn]
ChunkRows: TypeAlias = int | Literal["auto"] | None

_CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy", "ymd"), "quote": ('"', "'", False)}


class ReadOptions(TypedDict, total=False):
    """The options as a caller gives them."""

    categorical: Names
    keep: Names
    missing: Markers
    not_missing: Markers
    header: int | bool | None
    skip: int | Iterable[int]
    decimal: Literal[".", ","] | None
    delimiter: str | None
    quote: Literal['"', "'", False] | None
    encoding: str | None
    sheet: str | int | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    first_year: int | None
    transpose: bool
    rename_repeats: bool
    pad_rows: bool
    keep_totals: bool


@dataclass(frozen=True)
class Options:
    """The options once checked.

    A marker is a pair of a column's name, or None for every column, and a cell. `as_text` names
    the columns whose cells must stay as they are written, even if all of them are numbers.
    `training_decimal` is the decimal mark for a test file whose own cells prove none.
    """

    categorical: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    missing: tuple[tuple[str | None, str], ...] = ()
    not_missing: tuple[tuple[str | None, str], ...] = ()
    header: int | bool | None = None
    skip: tuple[int, ...] = ()
    decimal: str | None = None
    delimiter: str | None = None
    quote: str | Literal[False] | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    date_order: str | None = None
    first_year: int | None = None
    transpose: bool = False
    rename_repeats: bool = False
    pad_rows: bool = False
    keep_totals: bool = False
    as_text: tuple[str, ...] = ()
    training_decimal: str | None = None
    chunk_rows: ChunkRows = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Check what a caller gave."""
        if unknown := sorted(given.keys() - ReadOptions.__annotations__):
            known = ", ".join(ReadOptions.__annotations__)
            raise TypeError(f"{unknown[0]!r} is not an option for reading; those are {known}")
        for name, choices in _CHOICES.items():
            if given.get(name) not in (None, *choices):
                raise ValueError(f"{name}={given[name]!r}; it must be one of {choices}")
        header, delimiter, year = map(given.get, ("header", "delimiter", "first_year"))
        if not isinstance(header, bool | None) and not (isinstance(header, int) and header > 0):
            raise ValueError(f"header={header!r}; it must be a line number from 1, True or False")
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError(f"delimiter={delimiter!r}; it must be one character, and not a quote")
        if year is not None and year not in range(1000, 9900):
            raise ValueError(f"first_year={year!r}; it must be a year of four digits")
        skip = listed(given.get("skip"))
        if not all(line.isdecimal() and int(line) > 0 for line in skip):
            raise ValueError(f"skip={given['skip']!r}; it must list line numbers, from 1")
        checked: dict[str, Any] = {**given, "skip": tuple(map(int, skip))}
        checked |= {name: tuple(listed(given.get(name))) for name in ("categorical", "keep")}
        checked |= {name: _markers(given.get(name)) for name in ("missing", "not_missing")}
        return cls(**checked)

    def refuse(self, kind: str, *names: str) -> None:
        """Refuse those of the named options that were given, since this kind of file has none."""
        for name in names:
            if getattr(self, name) != getattr(Options, name):
                raise ValueError(f"{name}= has no meaning for {kind}; leave it out")


def _markers(given: Markers | None) -> tuple[tuple[str | None, str], ...]:
    if isinstance(given, Mapping):
        return tuple((str(k), cell.strip()) for k, cells in given.items() for cell in listed(cells))
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(marker for item in given for marker in _markers(item))
    return () if given is None else ((None, str(given).strip()),)
