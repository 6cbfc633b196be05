"""Put the evidence into a few plain sentences that claim no more than it shows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from riskcurve._types import Ints
from riskcurve.analysis.evidence.gathering import Evidence
from riskcurve.analysis.evidence.losses import Score
from riskcurve.tables.sheet import counted

_FEW_ROWS, _FEW_GROUPS = 30, 10
_MORE_ROWS = 4
# Falls in RMSE that count as a help, and as next to none.
_HELPS, _HARDLY = 0.05, 0.02
_NEAR = 2
_MOST_NAMED = 3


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
        return "Warning: " * self.is_warning + self.headline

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
        noun = ("row" if self.lines is None else "line") + "s" * (len(rows) > 1)
        return f"{noun} {_listed([str(number) for number in self.numbers(rows)])}"

    @property
    def key(self) -> str:
        """What a reader must be told of these numbers."""
        return ", counting from 0" if self.lines is None else ""


def find(found: Evidence, names: RowNames) -> tuple[Finding, ...]:
    """The error, what may be wrong with it, the three answers, and then the background."""
    findings = [_signal(found), *_warnings(found, names), _rows(found), _features(found)]
    findings += [_model(found), *_wild_rows(found, names), *_curvature(found), _peak(found, names)]
    return tuple(findings)


def amount(value: float, digits: int = 3) -> str:
    """A number to so many digits, written out unless it is huge or tiny."""
    if not value or not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits}g}"
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.{max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)}f}"


def r2_text(r2: float) -> str:
    """R^2 with enough digits to tell it from 1."""
    if r2 < -10:
        return "below -10"
    digits = 2 if r2 < 0.99 else 3 if r2 < 0.999 else 4
    return f"{round(r2, digits) + 0.0:.{digits}f}"


def _rmse(mse: float) -> str:
    return amount(math.sqrt(mse))


def _scored(score: Score) -> str:
    return f"RMSE {amount(score.rmse)} ± {amount(score.rmse_stderr, 2)}"


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _signal(found: Evidence) -> Finding:
    tuned, blind = found.error.tuned, found.error.mean_only
    where = "new groups" if found.groups else "held-out rows"
    numbers = (
        f"On {where}, tuned ridge has {_scored(tuned)} (R² {r2_text(tuned.r2)}), against "
        f"{amount(blind.rmse)} for predicting the mean."
    )
    if found.error_rate:
        numbers = (
            f"On {where}, tuned ridge misclassifies {found.error_rate[0]:.1%}, against "
            f"{found.error_rate[1]:.1%} for the commonest class. On the classes' 0/1 indicators, "
            f"which all errors here refer to, it has {_scored(tuned)} (R² {r2_text(tuned.r2)})."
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


def _warnings(found: Evidence, names: RowNames) -> Iterator[Finding]:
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
        yield Finding(
            "groups", f"The error is higher on new levels of {group.column!r}.",
            f"Holding out its {group.levels:,} levels whole multiplies the squared error by "
            f"{group.factor:,.1f}, to an RMSE near {_rmse(group.factor * found.error.tuned.mse)}."
            f"{also} If you will predict for new ones, name that column with --groups.", True,
        )  # fmt: skip
    if found.duplicates:
        yield _duplicates(found, names)
    if found.rows < _FEW_ROWS or (found.groups or _FEW_GROUPS) < _FEW_GROUPS:
        few = counted(found.groups, "group") if found.groups else counted(found.rows, "row")
        yield Finding("size", f"There are only {few}.", "Every number here is rough.", True)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return _listed([*names[:_MOST_NAMED], *[f"{more:,} more"] * (more > 0)])


def _duplicates(found: Evidence, names: RowNames) -> Finding:
    assert found.duplicates
    pairs, flattered = found.duplicates.pairs, found.duplicates.flattered
    shown = [f"{names([later])} repeats {names([first])}" for later, first in pairs[:_MOST_NAMED]]
    shown += ["so on"] * (len(pairs) > _MOST_NAMED)
    detail = f"In features and target alike, {_listed(shown)}{names.key}."
    if flattered is not None:
        detail += (
            f" Left to predict each other they would flatter the RMSE to {_rmse(flattered)}, so "
            "every number here holds copies out together."
        )
    else:
        detail += " Remove them if they are copies, and not separate observations."
    verb = "is a duplicate" if len(pairs) == 1 else "are duplicates"
    return Finding("duplicates", f"{counted(len(pairs), 'row')} {verb}.", detail, True)


def _rows(found: Evidence) -> Finding:
    if found.is_exact:
        return Finding("rows", "More rows would not help.", "No error is left to remove.")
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
        f"At {more}, the forecast RMSE is {_rmse(test)}, {change} "
        f"(90% interval {_rmse(low)} to {_rmse(high)}).{floor}",
    )  # fmt: skip


def _features(found: Evidence) -> Finding:
    half, tuned = found.trend.half, found.error.tuned
    if found.is_exact:
        return Finding("features", "More features would not help.", "These already suffice.")
    if half is None:
        return Finding("features", "One column shows no trend in features.", "Try adding others.")
    numbers = (
        f"A random half of the {found.columns:,} columns gives RMSE {_rmse(half * tuned.mse)}, "
        f"against {amount(tuned.rmse)} for all."
    )
    if found.is_learnable and found.trend.is_falling:
        return Finding(
            "features", "More features may help: the error is still falling.",
            f"{numbers} New columns would have to carry information that these lack.",
        )  # fmt: skip
    if found.is_learnable and half > 1.1:
        headline = "It is unclear whether more features would help."
        return Finding("features", headline, f"{numbers} That gap could be luck.")
    headline = "More features like these would add little."
    return Finding("features", headline, f"{numbers} A new kind of feature might still help.")


def _model(found: Evidence) -> Finding:
    error = found.error
    others = (
        f"Least squares has {_scored(error.min_norm)}, and gradient descent stopped after "
        f"{counted(found.steps, 'step')} has {_scored(error.early_stopping)}."
    )
    if not found.is_learnable:
        headline = "Use a nonlinear model." if _is_curved(found) else "Predict the mean for now."
        return Finding("model", headline, f"No linear fit clearly beats the mean. {others}")
    use = "Of linear models, use" if _is_curved(found) else "Use"
    if found.alpha == 0:
        return Finding("model", f"{use} least squares: no penalty is needed.", others)
    alpha = amount(found.alpha)
    if not found.beats_min_norm and error.min_norm.rmse < (1 + _HARDLY) * error.tuned.rmse:
        headline = f"{use} ridge with alpha = {alpha}, though least squares does as well."
        return Finding("model", headline, others)
    return Finding("model", f"{use} ridge with alpha = {alpha}.", others)


def _wild_rows(found: Evidence, names: RowNames) -> Iterator[Finding]:
    if wild := found.wild_rows:
        count = len(wild.rows)
        yield Finding(
            "outliers",
            f"{count} of {found.rows:,} rows make{'s' * (count == 1)} {wild.share:.0%} of the "
            "squared error.",
            f"See {names(wild.rows)}{names.key}. On the other rows the RMSE is {_rmse(wild.rest)}, "
            "so a small sample that misses such rows will look too good.",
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
            f" Of the noise that it amplifies, {weak.share:.0%} comes through "
            f"{counted(weak.count, 'weak mode')}: directions in which the rows barely vary."
        )
    if (wild := peak.wild_rows) and not (found.wild_rows and wild.rows == found.wild_rows.rows):
        detail += f" Of its squared error, {wild.share:.0%} is on {names(wild.rows)}{names.key}."
    return Finding(
        "peak", f"The table is {'near' if is_near else side} the interpolation peak.", detail
    )
