"""Put the evidence into a few plain sentences that claim no more than it shows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from riskcurve.analysis.evidence.gathering import Evidence
from riskcurve.analysis.phrases import Finding, RowNames, amount, listed, r2_text, rmse_text, scored
from riskcurve.tables.sheet import counted

_MORE_ROWS = 4
# Falls in RMSE that count as a help, and as next to none.
_HELPS, _HARDLY = 0.05, 0.02
# An R^2 that would be worth having, if it were more than luck.
_PROMISING = 0.05
# The share of the squared error past which a few rows decide everything else.
_SPOILS = 0.5
_NEAR = 2
_FEW_ROWS, _FEW_GROUPS = 30, 10
_MOST_NAMED = 3


def find(found: Evidence, names: RowNames) -> tuple[Finding, ...]:
    """The error, what may be wrong with it, the three answers, and then the background."""
    findings = [_signal(found), *_cautions(found, names), _rows(found), _features(found)]
    findings += [_model(found), *_wild_rows(found, names), *_curvature(found), _peak(found, names)]
    return (findings[0], *sorted(findings[1:], key=lambda finding: not finding.is_warning))


def _signal(found: Evidence) -> Finding:
    tuned, of_mean = found.error.tuned, found.error.mean_only
    where = "new groups" if found.groups else "held-out rows"
    numbers = (
        f"On {where}, tuned ridge has {scored(tuned)} (R² {r2_text(tuned.r2)}), against "
        f"{amount(of_mean.rmse)} for predicting the mean."
    )
    if found.error_rate:
        numbers = (
            f"On {where}, tuned ridge misclassifies {found.error_rate[0]:.1%}, against "
            f"{found.error_rate[1]:.1%} for the commonest class. On the classes' 0/1 indicators, "
            f"which all errors here refer to, it has {scored(tuned)} (R² {r2_text(tuned.r2)})."
        )
        if found.is_learnable and found.error_rate[0] >= found.error_rate[1]:
            numbers += (
                " So its scores carry some signal, but its guesses of the class gain nothing."
            )
    if found.is_exact:
        return Finding("signal", "The target is an exact linear function of the columns.", numbers)
    if found.is_learnable:
        share = "over 99%" if tuned.r2 > 0.99 else f"{tuned.r2:.0%}"
        return Finding("signal", f"A linear model explains {share} of the variance.", numbers)
    how = "by a linear model" if _is_curved(found) else "here, as far as these rows can show"
    luck = " That gap could be luck." * (tuned.r2 > 0.005)
    return Finding("signal", f"Nothing is learnable {how}.", numbers + luck)


def _is_curved(found: Evidence) -> bool:
    return found.nonlinear is not None and found.nonlinear.is_better


def _rows(found: Evidence) -> Finding:
    if found.is_exact:
        return Finding("rows", "More rows would not help.", "No error is left to remove.")
    if not found.is_learnable and found.error.tuned.r2 > _PROMISING:
        return Finding(
            "rows", "More rows would show whether the gain over the mean is real.",
            f"These {found.rows:,} are too few to tell.",
        )  # fmt: skip
    if not found.is_learnable:
        return Finding(
            "rows", "There is no sign that more rows would help a linear model.",
            f"A signal too faint to show in {found.rows:,} rows cannot be ruled out.",
        )  # fmt: skip
    sizes, now = found.forecast["n"].values, float(found.forecast["test"].values[0])
    at = int(np.abs(sizes - _MORE_ROWS * found.rows).argmin())
    test, low, high = (float(found.forecast[name].values[at]) for name in ("test", "low", "high"))
    gain = 1 - math.sqrt(test / now)
    if gain >= _HELPS:
        headline = f"More rows {'would' if high < now else 'would probably'} help."
    else:
        headline = f"More rows would {'help a little' if gain >= _HARDLY else 'hardly help'}."
    more = f"{sizes[at]:,} rows ({_MORE_ROWS} times as many{' groups' * bool(found.groups)})"
    change = f"down {gain:.0%}" if gain >= 0.005 else "about the same"
    floor = " That holds for the linear model only." * (found.nonlinear is None)
    return Finding(
        "rows", headline,
        f"At {more}, the forecast RMSE is {rmse_text(test)}, {change} "
        f"(90% interval {rmse_text(low)} to {rmse_text(high)}).{_start(found, now)}{floor}",
    )  # fmt: skip


def _start(found: Evidence, start: float) -> str:
    """Where the forecast starts, if a reader would otherwise find that numbers disagree."""
    if math.sqrt(start) >= 1.005 * found.error.tuned.rmse:
        return (
            f" That is counted from {rmse_text(start)}, above today's RMSE, since these rows may "
            "be easier than new ones."
        )
    if math.sqrt(start) <= (1 - _HARDLY) * found.error.tuned.rmse:
        return (
            f" That is counted from {rmse_text(start)}, below today's RMSE, which includes the "
            "cost of choosing the penalty."
        )
    return ""


def _features(found: Evidence) -> Finding:
    half, tuned = found.trend.half, found.error.tuned
    if found.is_exact:
        return Finding("features", "More features would not help.", "These already suffice.")
    if half is None:
        return Finding("features", "One column is too few to show a trend.", "Try adding others.")
    numbers = (
        f"A random half of the {found.columns:,} columns gives RMSE {rmse_text(half * tuned.mse)}, "
        f"against {amount(tuned.rmse)} for all."
    )
    unclear = "It is unclear whether more features would help."
    if found.leaks and found.trend.is_falling:
        why = f"Column {found.leaks[0].column!r} does nearly all the work, so that is no trend."
        return Finding("features", unclear, f"{numbers} {why}")
    if found.is_learnable and found.trend.is_falling:
        return Finding(
            "features", "More features may help: the error is still falling.",
            f"{numbers} New columns would have to carry information that these lack.",
        )  # fmt: skip
    if half > 1.1:
        return Finding("features", unclear, f"{numbers} That gap could be luck.")
    headline = "More features like these would add little."
    return Finding("features", headline, f"{numbers} A new kind of feature might still help.")


def _model(found: Evidence) -> Finding:
    error = found.error
    descent = (
        f"stopped after {counted(found.steps, 'step')} has {scored(error.early_stopping)}"
        if found.steps
        else "does best not to start"
    )
    others = f"Least squares has {scored(error.min_norm)}, and gradient descent {descent}."
    if not found.is_learnable:
        headline = "Use a nonlinear model." if _is_curved(found) else "Predict the mean for now."
        return Finding("model", headline, f"No linear fit clearly beats the mean. {others}")
    use = "Of linear models, use" if _is_curved(found) else "Use"
    if found.alpha == 0:
        return Finding("model", f"{use} least squares: no penalty is needed.", others)
    alpha = amount(found.alpha)
    if error.min_norm.rmse < (1 - _HARDLY) * error.tuned.rmse:
        others += " Ridge's figure includes the cost of choosing its penalty."
    if error.min_norm.rmse < (1 + _HARDLY) * error.tuned.rmse:
        well = "nearly " * found.beats_min_norm + "as well"
        headline = f"{use} ridge with alpha = {alpha}, though least squares does {well}."
        return Finding("model", headline, others)
    return Finding("model", f"{use} ridge with alpha = {alpha}.", others)


def _wild_rows(found: Evidence, names: RowNames) -> Iterator[Finding]:
    if wild := found.wild_rows:
        count, spoils = len(wild.rows), wild.share > _SPOILS
        advice = " Check for wrong cells there: they sway every number here." * spoils
        yield Finding(
            "outliers",
            f"{count} of {found.rows:,} rows make{'s' * (count == 1)} {wild.share:.0%} of the "
            "squared error.",
            f"See {names(wild.rows)}{names.key}. On the other rows the RMSE is "
            f"{rmse_text(wild.rest)}, so a small sample that misses such rows will look too "
            f"good.{advice}",
            spoils,
        )


def _curvature(found: Evidence) -> Iterator[Finding]:
    if (check := found.nonlinear) is None:
        return
    change = math.sqrt(check.kernel / (check.linear or math.inf)) - 1
    side = f"{abs(change):.0%} {'above' if change > 0 else 'below'}"
    sample = f", on a sample of {check.rows:,} rows" * (check.rows < found.rows)
    numbers = (
        f"Kernel ridge's RMSE is {side if abs(change) >= 0.005 else 'level with'} linear "
        f"ridge's{sample}."
    )
    if check.is_better:
        yield Finding(
            "nonlinear", "A nonlinear model does better.",
            f"{numbers} The forecast, and any floor in it, hold for the linear model only.",
        )  # fmt: skip
    else:
        numbers += " That gap could be luck." * (change < -_HELPS)
        yield Finding(
            "nonlinear", "One quick nonlinear check found no clear gain.",
            f"{numbers} Other models may do better: any floor holds for the linear model only.",
        )  # fmt: skip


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
    is_near = 1 / _NEAR < ratio < _NEAR
    if weak.share > 0.5 and (is_near or found.beats_min_norm):
        detail += (
            f" Of the noise that least squares amplifies, {weak.share:.0%} comes through "
            f"{counted(weak.count, 'weak mode')}: directions in which the rows barely vary."
        )
    if (wild := peak.wild_rows) and not (found.wild_rows and wild.rows == found.wild_rows.rows):
        detail += (
            f" That fit has {wild.share:.0%} of its squared error on {names(wild.rows)}{names.key}."
        )
    return Finding(
        "peak", f"The table is {'near' if is_near else side} the interpolation peak.", detail
    )


def _cautions(found: Evidence, names: RowNames) -> Iterator[Finding]:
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
    if found.pooling_notes:
        yield Finding(
            "levels", "Rare levels were pooled.",
            f"{' '.join(found.pooling_notes)} What those levels say is in no number here.", True,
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
    pairs, optimistic = found.duplicates.pairs, found.duplicates.optimistic_error
    shown = [f"{names([later])} repeats {names([first])}" for later, first in pairs[:_MOST_NAMED]]
    shown += ["so on"] * (len(pairs) > _MOST_NAMED)
    detail = f"In features and target alike, {listed(shown)}{names.key}."
    if optimistic is not None:
        detail += (
            f" Left to predict each other they would lower the RMSE to {rmse_text(optimistic)}, "
            "so every number here holds copies out together."
        )
    else:
        detail += " Remove them if they are copies, and not separate observations."
    verb = "is a duplicate" if len(pairs) == 1 else "are duplicates"
    return Finding("duplicates", f"{counted(len(pairs), 'row')} {verb}.", detail, True)
