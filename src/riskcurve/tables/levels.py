"""Decide which spellings in a column of words are one level."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from riskcurve._types import Ints
from riskcurve.tables.cells import MISSING, NUMBER
from riskcurve.tables.names import normalized

_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1+ ?)+")
_INITIALS = {"y", "n"}, {"m", "f"}, {"t", "f"}
_WHOLE = re.compile(r"(-?)0*(\d+?)(?:\.0+)?")


def name_levels(
    cells: Sequence[str], counts: Ints, not_missing: Collection[str], *, as_written: bool
) -> list[str]:
    """Return the level of each distinct cell, or "" for a missing one unless it is `not_missing`.

    Cells that differ only in letter case or spaces take their most common spelling, unless they
    are to stay `as_written` or the column is one in which case has a meaning.
    """
    levels = ["" if cell.lower() in MISSING and cell not in not_missing else cell for cell in cells]
    if all(level.endswith(".0") and _WHOLE.fullmatch(level) for level in levels if level):
        return [level[:-2] for level in levels]  # a gap makes pandas write integers as floats
    keys = [normalized(level) for level in levels]
    if as_written or len(set(keys)) == len(set(levels)):
        return levels
    spellings: dict[str, list[str]] = defaultdict(list)
    for _, level, key in sorted(zip(-counts, levels, keys, strict=True)):
        if level:  # the commonest spelling comes first
            spellings[key].append(level)
    if _case_matters({key: found for key, found in spellings.items() if len(found) > 1}):
        return levels
    return [spellings[key][0] if key else "" for key in keys]


def _case_matters(clashes: dict[str, list[str]]) -> bool:
    """Tell genotypes (AA, Aa), alleles (A, a) and keys (aBc, AbC) from careless typing."""
    for key, spellings in clashes.items():
        odd = [s for s in spellings if s not in (s.lower(), s.upper(), s.title(), s.capitalize())]
        n_allowed = 1 if len(key) > 3 else 0  # a longer word may have one, as McDonald does
        if _GENOTYPE.fullmatch(key) or len(odd) > n_allowed:
            return True
    are_letters = all(len(key) == 1 for key in clashes)
    return are_letters and not any(clashes.keys() <= pair for pair in _INITIALS)


def in_order(levels: Collection[str]) -> tuple[str, ...]:
    """Sort the levels that are not missing: by value if all are numbers."""
    found = sorted(set(levels) - {""})
    return tuple(sorted(found, key=float) if all(map(NUMBER.fullmatch, found)) else found)


def match_levels(levels: Sequence[str], known: Sequence[str], *, as_written: bool) -> list[str]:
    """Respell levels as another file has them, where just one of its `known` levels is alike."""

    def key(level: str) -> str:  # a spreadsheet saves 01 as 1, and pandas saves 1 as 1.0
        if whole := _WHOLE.fullmatch(level):
            return "".join(whole.groups())
        return level if as_written else normalized(level)

    alike: dict[str, list[str]] = defaultdict(list)
    for level in known:
        alike[key(level)].append(level)
    matches = {level: found[0] for level in levels if len(found := alike[key(level)]) == 1}
    clashes = {
        key(new): [new, old] for new, old in matches.items() if normalized(new) == normalized(old)
    }
    clashes = {name: pair for name, pair in clashes.items() if pair[0] != pair[1]}
    if clashes and _case_matters(clashes):
        return list(levels)
    return [matches.get(level, level) for level in levels]
