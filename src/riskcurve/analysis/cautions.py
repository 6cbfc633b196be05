"""The findings that warn: reasons to doubt all the others."""

from collections.abc import Iterator, Sequence

from riskcurve.analysis.evidence.gathering import Evidence
from riskcurve.analysis.phrases import Finding, RowNames, listed, r2_text, rmse_text
from riskcurve.tables.sheet import counted

_FEW_ROWS, _FEW_GROUPS = 30, 10
_MOST_NAMED = 3


def cautions(found: Evidence, names: RowNames) -> Iterator[Finding]:
    """A warning for each pitfall that was found."""
    if found.leaks:
        leak, others = found.leaks[0], [repr(each.column) for each in found.leaks[1:]]
        also = f" So, nearly, do{'es' * (len(others) == 1)} {_some(others)}." if others else ""
        yield Finding(
            "leak", f"Column {leak.column!r} may give the target away.",
            f"Alone it matches the target{' in rank' * leak.by_rank} with R² {r2_text(leak.r2)}."
            f"{also} If it will not be known when you predict, drop it and run again.", True,
        )  # fmt: skip
    if found.hidden_groups:
        group, others = found.hidden_groups[0], [repr(g.column) for g in found.hidden_groups[1:]]
        also = f" New levels of {_some(others)} raise it too." if others else ""
        raised = rmse_text(group.factor * found.error.tuned.mse)
        yield Finding(
            "groups", f"The error is higher on new levels of {group.column!r}.",
            f"Holding out its {group.levels:,} levels whole multiplies the squared error by "
            f"{group.factor:,.1f}, to an RMSE near {raised}."
            f"{also} If you will predict for new ones, name that column with --groups, which also "
            "takes it out of the features.", True,
        )  # fmt: skip
    if found.duplicates:
        yield _duplicates(found, names)
    if found.id_columns:
        ids = _some(list(map(repr, found.id_columns)))
        yield Finding(
            "ids", f"The levels of {ids} name rows, not kinds of row.",
            "New rows will bring new levels, so such a column predicts nothing. It is left out of "
            "every number here: drop it before you fit.", True,
        )  # fmt: skip
    if (name := found.dominant_target) is not None:
        yield Finding(
            "targets", f"Target {name!r} drowns out the others.",
            "It has nearly all of their variance, so the numbers here say little of the rest. "
            "Report on each target alone, or put them on one scale.", True,
        )  # fmt: skip
    if found.rows < _FEW_ROWS or (found.groups or _FEW_GROUPS) < _FEW_GROUPS:
        few = counted(found.groups, "group") if found.groups else counted(found.rows, "row")
        yield Finding("size", f"There are only {few}.", "Every number here is rough.", True)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return listed([*names[:_MOST_NAMED], *[f"{more:,} more"] * (more > 0)])


def _duplicates(found: Evidence, names: RowNames) -> Finding:
    assert found.duplicates
    pairs, flattered = found.duplicates.pairs, found.duplicates.flattered
    shown = [f"{names([later])} repeats {names([first])}" for later, first in pairs[:_MOST_NAMED]]
    shown += ["so on"] * (len(pairs) > _MOST_NAMED)
    detail = f"In features and target alike, {listed(shown)}{names.key}."
    if flattered is not None:
        detail += (
            f" Left to predict each other they would flatter the RMSE to {rmse_text(flattered)}, "
            "so every number here holds copies out together."
        )
    else:
        detail += " Remove them if they are copies, and not separate observations."
    verb = "is a duplicate" if len(pairs) == 1 else "are duplicates"
    return Finding("duplicates", f"{counted(len(pairs), 'row')} {verb}.", detail, True)
