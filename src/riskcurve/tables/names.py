"""Match the names that a user gives to the columns of a file."""

import difflib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TypeAlias

Names: TypeAlias = str | int | Iterable[str | int]

_STRAIGHT_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def listed(names: str | float | Iterable[str | float] | None) -> list[str]:
    """Return one name or several as a list of text."""
    if names is None:
        return []
    if isinstance(names, Iterable) and not isinstance(names, str):
        return [str(name) for name in names]
    return [str(names)]


def first_few(items: list[str] | list[int], most: int = 6) -> str:
    """List the first few items for a note or message."""
    shown = ", ".join(repr(item[:60] if isinstance(item, str) else item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def normalized(name: str) -> str:
    """Return what is left of a name without letter case, spare spaces and curly quotes."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", name).translate(_STRAIGHT_PUNCTUATION)
    return " ".join(name.casefold().split())


def positions(wanted: Iterable[str], names: list[str]) -> set[int]:
    """Return the positions of all the names that match a wanted one, once `normalized`."""
    keys = set(map(normalized, wanted))
    return {j for j, name in enumerate(names) if normalized(name) in keys} if keys else set()


def respelt(names: list[str], known: list[str]) -> list[str]:
    """Give names the spelling that they have among the `known` ones."""
    lacking = {normalized(name): name for name in set(known) - set(names)}
    return [lacking.pop(normalized(name), name) for name in names] if lacking else names


def number_repeats(names: list[str]) -> list[str]:
    """Call a second "a" "a.1" and a third "a.2", as pandas does."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        new = name
        while name and seen[name] and new in taken:
            new = f"{name}.{seen[name]}"
            if new in taken:
                seen[name] += 1
        seen[name] += 1
        taken.add(new)
        result.append(new)
    return result


class ColumnFinder:
    """Find columns by their exact name, or else whatever the spaces and letter case."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._exact: dict[str, int] = {}
        for j, name in enumerate(names):
            if name and self._exact.setdefault(name, j) != j:
                raise ValueError(
                    f"columns {self._exact[name] + 1} and {j + 1} are both named {name!r}; pass "
                    "rename_repeats=True to number them or, if the first row is data, header=False"
                )

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        alike = defaultdict(list)
        for name, j in self._exact.items():
            alike[normalized(name)].append(j)
        return dict(alike)

    def find(self, wanted: Names | None, option: str) -> list[int]:
        """Return the positions of the columns that `option` names, each once."""
        return list(dict.fromkeys(j for name in listed(wanted) for j in self._one(name, option)))

    def _one(self, name: str, option: str) -> list[int]:
        if name in self._exact:
            return [self._exact[name]]
        alike = self._alike.get(normalized(name), [])
        if len(alike) == 1:
            return alike
        if f"{name}[0]" in self._exact:  # a whole matrix of an npz file
            return [j for label, j in self._exact.items() if label.startswith(f"{name}[")]
        close = difflib.get_close_matches(normalized(name), self._alike, n=4, cutoff=0.5)
        if close:
            closest = [self._names[j] for key in close for j in self._alike[key]]
            hint = f"the closest are {first_few(closest)}"
        else:
            hint = f"the columns are {first_few(list(self._exact), 12)}"
        asker = "the training table has" if option == "like" else f"{option} names"
        raise ValueError(f"{asker} {name!r}, and no column is called that; {hint}")
