"""Match the names that a user gives to the columns of a file."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TypeAlias

from riskcurve.tables.sheet import some

Names: TypeAlias = str | int | Iterable[str | int]


def listed(names: str | float | Iterable[str | float] | None) -> list[str]:
    """Return one name or several as a list of text."""
    if names is None:
        return []
    return (
        [str(n) for n in names]
        if isinstance(names, Iterable) and not isinstance(names, str)
        else [str(names)]
    )


def _loose(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Finder:
    """Find columns by their exact name, or else whatever the spaces and letter case."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._exact: dict[str, int] = {}
        for j, name in enumerate(names):
            if name and self._exact.setdefault(name, j) != j:
                raise ValueError(
                    f"columns {self._exact[name] + 1} and {j + 1} are both named {name!r}; "
                    "give each its own name or, if the first row is data, pass header=False"
                )

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        alike = defaultdict(list)
        for name, j in self._exact.items():
            alike[_loose(name)].append(j)
        return dict(alike)

    def find(self, wanted: Names | None, option: str) -> list[int]:
        """Return the positions of the columns that `option` names, each once."""
        return list(dict.fromkeys(j for name in listed(wanted) for j in self._one(name, option)))

    def _one(self, name: str, option: str) -> list[int]:
        if name in self._exact:
            return [self._exact[name]]
        alike = self._alike.get(_loose(name), [])
        if len(alike) == 1:
            return alike
        if f"{name}[0]" in self._exact:  # a whole matrix of an npz file
            return [j for label, j in self._exact.items() if label.startswith(f"{name}[")]
        close = difflib.get_close_matches(_loose(name), self._alike, n=4, cutoff=0.5)
        if close:
            hint = (
                f"the closest are {some([self._names[j] for c in close for j in self._alike[c]])}"
            )
        else:
            hint = f"the columns are {some(list(self._exact), 12)}"
        raise ValueError(f"{option} names {name!r}, and no column is called that; {hint}")
