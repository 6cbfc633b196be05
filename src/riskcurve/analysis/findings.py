"""Put a diagnosis into a few plain sentences that claim no more than it shows."""

from collections.abc import Iterator, Sequence

from riskcurve._text import counted
from riskcurve.analysis import answers
from riskcurve.analysis.evidence.gathering import Evidence
from riskcurve.analysis.models.study import Study
from riskcurve.analysis.models.verdict import Verdict
from riskcurve.analysis.phrases import Finding, RowNames, listed, r2_text, rmse_text
from riskcurve.selection.schemes import Validation

# The share of the squared error past which a few rows decide everything else.
_DOMINANT_SHARE = 0.5
# With fewer rows or groups than these, the reader is warned that every number is rough.
_FEW_ROWS = 30
_FEW_GROUPS = 10
_MOST_NAMED = 3


def find(linear: Evidence, verdict: Verdict, study: Study, names: RowNames) -> tuple[Finding, ...]:
    """The score, what may be wrong with it, the answers, and then the background."""
    findings = [*_dependence(linear, study.validation), *_cautions(linear, names)]
    if study.codes_note:
        findings.append(Finding("targets", "The target may be classes.", study.codes_note, True))
    findings += [answers.more_rows(linear, verdict), *answers.goal(verdict)]
    findings += [answers.columns(linear, verdict), answers.model(linear, verdict)]
    findings += [*_wild_rows(linear, names), _peak(linear, names)]
    return (
        answers.signal(linear, verdict),
        *sorted(findings, key=lambda finding: not finding.is_warning),
    )


def _dependence(linear: Evidence, validation: Validation) -> Iterator[Finding]:
    if validation.is_found and validation.kind == "time":
        yield Finding(
            "time", "The rows depend on their neighbours in time.",
            f"{validation.note} A random split would flatter every model. If the order "
            "means nothing, say so with --shuffle.", True,
        )  # fmt: skip
    elif validation.is_found and not linear.duplicates:
        yield Finding(
            "duplicates", "Many rows are near-copies of others.",
            f"{validation.note} If you know which rows belong together, name that column with "
            "--groups.", True,
        )  # fmt: skip


def _wild_rows(found: Evidence, names: RowNames) -> Iterator[Finding]:
    if wild := found.wild_rows:
        count, dominate = len(wild.rows), wild.share > _DOMINANT_SHARE
        advice = " Check for wrong cells there: they sway every number here." if dominate else ""
        verb = "makes" if count == 1 else "make"
        yield Finding(
            "outliers",
            f"{count} of {found.rows:,} rows {verb} {wild.share:.0%} of the "
            "squared error of ridge.",
            f"See {names(wild.rows)}{names.counting}. On the other rows its RMSE is "
            f"{rmse_text(wild.rest)}, so a small sample that misses such rows will look too "
            f"good.{advice}",
            dominate,
        )


def _peak(found: Evidence, names: RowNames) -> Finding:
    peak, weak = found.peak, found.peak.weak_modes
    ratio = found.rows / peak.rows
    if peak.interpolates:
        side = "past"
        detail = (
            f"With {counted(found.features, 'feature')} for {found.rows:,} rows, least squares "
            f"interpolates. Its error would peak near {found.rank:,} features, or by "
            f"{peak.rows:,} rows."
        )
    else:
        side = "clear of"
        detail = (
            f"The features have rank {found.rank:,}, so least squares peaks by {peak.rows:,} "
            f"rows; the table has {ratio:,.1f} times as many."
        )
    is_near = found.is_near_peak
    if weak.share > 0.5 and (is_near or found.beats_min_norm):
        detail += (
            f" Of the noise that least squares amplifies, {weak.share:.0%} comes through "
            f"{counted(weak.count, 'weak mode')}: directions in which the rows barely vary."
        )
    if (wild := peak.wild_rows) and not (found.wild_rows and wild.rows == found.wild_rows.rows):
        rows = f"{names(wild.rows)}{names.counting}"
        detail += f" That fit has {wild.share:.0%} of its squared error on {rows}."
    return Finding(
        "peak", f"The table is {'near' if is_near else side} the interpolation peak.", detail
    )


def _cautions(found: Evidence, names: RowNames) -> Iterator[Finding]:
    """A warning for each pitfall that was found."""
    if found.leaks:
        leak, others = found.leaks[0], [repr(each.column) for each in found.leaks[1:]]
        also = f" Nearly the same is true of {_some(others)}." if others else ""
        alone = "Where it is not missing, it alone" if leak.where_known else "Alone it"
        target = "the target in rank" if leak.by_rank else "the target"
        yield Finding(
            "leak", f"Column {leak.column!r} may give the target away.",
            f"{alone} matches {target} with R² {r2_text(leak.r2)}."
            f"{also} If it will not be known when you predict, drop it and run again.", True,
        )  # fmt: skip
    if found.hidden_groups:
        group, others = found.hidden_groups[0], [repr(g.column) for g in found.hidden_groups[1:]]
        also = f" New levels of {_some(others)} raise it too." if others else ""
        raised = rmse_text(group.factor * found.error.tuned.mse)
        yield Finding(
            "groups", f"The error is higher on new levels of {group.column!r}.",
            f"Holding out its {group.levels:,} levels whole multiplies the squared error by "
            f"{group.factor:,.1f}, to an RMSE near {raised} for ridge."
            f"{also} If you will predict for new ones, name that column with --groups, which also "
            "takes it out of the features.", True,
        )  # fmt: skip
    if found.duplicates:
        yield _duplicates(found, names)
    if found.id_columns:
        ids = _some(list(map(repr, found.id_columns)))
        yield Finding(
            "ids", f"The levels of {ids} only identify rows.",
            "New rows will bring new levels, so such a column predicts nothing. It is left out of "
            "every number here: drop it before you fit.", True,
        )  # fmt: skip
    if found.pooling_notes:
        yield Finding(
            "levels", "Rare levels were pooled.",
            f"{' '.join(found.pooling_notes)} No model here can tell those levels apart.", True,
        )  # fmt: skip
    if (name := found.dominant_target) is not None:
        yield Finding(
            "targets", f"Target {name!r} drowns out the others.",
            "It has nearly all of their variance, so the numbers here say little of the rest. "
            "Report on each target alone, or put them on one scale.", True,
        )  # fmt: skip
    if constant := list(map(repr, found.constant_targets)):
        verb = "varies" if len(constant) == 1 else "vary"
        yield Finding(
            "targets", f"{_some(constant)} never {verb}.",
            "Such a target would flatter the mean error, so it is left out of every number here.",
            True,
        )  # fmt: skip
    if found.rows < _FEW_ROWS or (found.groups is not None and found.groups < _FEW_GROUPS):
        few = counted(found.groups, "group") if found.groups else counted(found.rows, "row")
        yield Finding("size", f"There are only {few}.", "Every number here is rough.", True)


def _some(names: Sequence[str]) -> str:
    """The first few names, and a count of the rest."""
    shown = list(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        shown.append(f"{len(names) - _MOST_NAMED:,} more")
    return listed(shown)


def _duplicates(found: Evidence, names: RowNames) -> Finding:
    assert found.duplicates
    pairs, optimistic = found.duplicates.pairs, found.duplicates.optimistic_error
    shown = [f"{names([later])} repeats {names([first])}" for later, first in pairs[:_MOST_NAMED]]
    if len(pairs) > _MOST_NAMED:
        shown.append("so on")
    detail = f"In features and target alike, {listed(shown)}{names.counting}."
    if optimistic is not None:
        detail += (
            f" Left to predict each other they would lower ridge's RMSE to "
            f"{rmse_text(optimistic)}, so every number here holds copies out together."
        )
    else:
        detail += " Remove them if they are copies, and not separate observations."
    verb = "is a duplicate" if len(pairs) == 1 else "are duplicates"
    return Finding("duplicates", f"{counted(len(pairs), 'row')} {verb}.", detail, True)
