"""All that is measured on a table, before any of it is put into words."""

from dataclasses import dataclass, replace

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence import pitfalls
from riskcurve.analysis.evidence.features import FeatureTrend
from riskcurve.analysis.evidence.losses import Score, clearly_below
from riskcurve.analysis.evidence.models import Profile, Refits, WeakModes
from riskcurve.analysis.evidence.nonlinear import NonlinearCheck, nonlinear_check
from riskcurve.analysis.evidence.pitfalls import Duplicates, HiddenGroup, Leak, WildRows
from riskcurve.analysis.evidence.ridge import TunedFit
from riskcurve.analysis.evidence.rows import Rows
from riskcurve.analysis.evidence.signal import is_learnable
from riskcurve.analysis.forecasting import forecast_from
from riskcurve.curves.result import RiskCurve
from riskcurve.learners.validation import Split

# An error below this share of the target's variance is rounding, in which no pattern means much.
_EXACT = 1e-12
_FORECAST_FIELDS = ("test", "low", "high")


@dataclass(frozen=True)
class Errors:
    """The held-out `Score` of each model."""

    mean_only: Score
    min_norm: Score
    tuned: Score
    early_stopping: Score


@dataclass(frozen=True)
class Peak:
    """Where least squares peaks, and what drives its error here.

    Attributes
    ----------
    rows
        The rows by which these features meet the peak: one more than their rank or, if the table
        `interpolates`, than their number. Rare levels and dependent columns bring it sooner.
    interpolates
        Whether the rank has reached the distinct rows, so that least squares fits any targets.
    """

    rows: int
    interpolates: bool
    weak_modes: WeakModes
    wild_rows: WildRows | None


@dataclass(frozen=True, eq=False)
class Evidence:
    """The numbers of a `Diagnosis`, which describes them."""

    rows: int
    columns: int
    features: int
    rank: int
    groups: int | None
    targets: tuple[str, ...]
    is_labels: bool
    compared_on: int
    alpha: float
    steps: int
    error: Errors
    error_rate: tuple[float, float] | None
    is_learnable: bool
    beats_min_norm: bool
    peak: Peak
    trend: FeatureTrend
    by_rows: Profile
    by_penalty: Profile
    by_steps: Profile
    singular_values: Floats
    forecast: RiskCurve
    forecast_raised: float
    duplicates: Duplicates | None
    hidden_groups: tuple[HiddenGroup, ...]
    leaks: tuple[Leak, ...]
    wild_rows: WildRows | None
    id_columns: tuple[str, ...]
    dominant_target: str | None
    nonlinear: NonlinearCheck | None

    def __post_init__(self) -> None:
        self.singular_values.setflags(write=False)

    @property
    def is_exact(self) -> bool:
        """Whether ridge predicts the target to rounding error."""
        return self.error.tuned.r2 > 1 - _EXACT


def gather(rows: Rows, seed: int) -> Evidence:
    """Measure everything."""
    alike, copies = rows.alike()
    given_groups, fit = rows.groups, _fit(rows, seed)
    repeated = pitfalls.duplicates(rows, alike, copies, fit, seed)
    if repeated and repeated.flattered is not None:
        del fit  # its design is as large as the table
        rows = replace(rows, groups=copies)
        fit = _fit(rows, seed)
    part = rows.enough(np.random.default_rng(seed))
    part_fit = fit if part is rows else _fit(part, seed)
    compact = part_fit.compact_rows(part.X)
    refits = Refits.of(part, compact, part_fit, seed)
    blind = _mean_losses(rows.y, _splits(rows, seed))
    tuned = refits.unflattered(fit.losses)
    errors, by_steps = _errors(rows, part, blind, tuned, fit, refits)
    svd, curve, exact = fit.path.svd, fit.curve, errors.tuned.r2 > 1 - _EXACT
    learnable = exact or is_learnable(rows, svd, tuned, blind, seed)
    hidden: tuple[HiddenGroup, ...] = ()
    if given_groups is None and learnable and not exact:
        hidden = pitfalls.hidden_groups(part, compact, part_fit.alpha, refits.chosen, seed)
    forecast, raised = _forecast(rows, fit, errors.tuned.mse, seed)
    has_no_wild_rows = exact or rows.is_labels  # the rows of a rare class would all be named
    return Evidence(
        rows=len(rows), columns=len(rows.columns), features=rows.X.shape[1], rank=len(svd.s),
        groups=None if given_groups is None else int(given_groups.max()) + 1,
        targets=rows.targets, is_labels=rows.is_labels, compared_on=len(part), alpha=fit.alpha,
        steps=int(by_steps.at[by_steps.error.argmin()]), error=errors,
        error_rate=_error_rate(rows, fit) if rows.is_labels else None,
        is_learnable=learnable,
        beats_min_norm=not exact and clearly_below(tuned, fit.min_norm_losses, rows.groups),
        peak=_peak(alike, copies, fit, WeakModes.of(part, compact, seed), has_no_wild_rows),
        trend=FeatureTrend.of(part, part_fit, errors.tuned.mse, seed),
        by_rows=refits.by_rows, by_steps=by_steps, singular_values=svd.s,
        by_penalty=Profile(curve.values[:, 0], curve.error[:, 0], stderr=curve.stderr[:, 0]),
        forecast=forecast, forecast_raised=raised, dominant_target=pitfalls.dominant_target(rows),
        id_columns=rows.id_columns,
        duplicates=repeated, hidden_groups=hidden, leaks=pitfalls.leaks(rows, svd.design),
        wild_rows=None if has_no_wild_rows else pitfalls.wild_rows(tuned),
        nonlinear=None if exact else nonlinear_check(rows, alike, seed),
    )  # fmt: skip


def _splits(rows: Rows, seed: int) -> list[Split] | None:
    """Folds of whole groups, or None for leave-one-out."""
    return None if rows.groups is None else rows.splits(seed)


def _fit(rows: Rows, seed: int) -> TunedFit:
    return TunedFit.of(rows.X, rows.y, _splits(rows, seed))


def _mean_losses(y: Floats, splits: list[Split] | None) -> Floats:
    """Each row's loss when predicted by the mean of the rows that it is held out from."""
    residuals = (y - y.mean(axis=0)) * (len(y) / (len(y) - 1))
    for train, test in splits or ():
        residuals[test] = y[test] - y[train].mean(axis=0)
    return np.square(residuals).mean(axis=1)


def _errors(
    rows: Rows, part: Rows, blind: Floats, tuned: Floats, fit: TunedFit, refits: Refits
) -> tuple[Errors, Profile]:
    """The four scores, and the error by steps of descent.

    Descent has no leave-one-out shortcut, and folds train on fewer rows. So its losses are scaled
    by what takes ridge's from the same folds to the whole table.
    """
    baseline, ridge = float(blind.mean()), refits.least
    descent = refits.descent * (tuned.mean() / ridge if ridge > _EXACT * baseline else 1.0)
    by_steps = Profile(refits.steps, descent.mean(axis=0))
    scores = [Score.of(each, baseline, rows.groups) for each in (blind, fit.min_norm_losses, tuned)]
    stopped = Score.of(descent[:, by_steps.error.argmin()], baseline, part.groups)
    return Errors(scores[0], scores[1], scores[2], stopped), by_steps


def _forecast(rows: Rows, fit: TunedFit, error: float, seed: int) -> tuple[RiskCurve, float]:
    """The forecast, starting no lower than today's `error`, and the share added to its RMSE."""
    curve = forecast_from(fit.path, fit.validator, curve=fit.curve, groups=rows.groups, seed=seed)
    dataset = curve.dataset
    factor = max(error / (dataset["test"].values[0] or np.inf), 1.0)
    raised = dataset.assign({f: dataset[f].variable * factor for f in _FORECAST_FIELDS})
    return RiskCurve(raised), float(factor**0.5 - 1)


def _error_rate(rows: Rows, fit: TunedFit) -> tuple[float, float]:
    guesses = fit.validator.predictions(np.array([[fit.alpha]])).argmax(axis=1)
    classes, commonest = rows.y.argmax(axis=1), rows.y.sum(axis=0).argmax()
    return float(np.mean(guesses != classes)), float(np.mean(classes != commonest))


def _peak(alike: Ints, copies: Ints, fit: TunedFit, weak: WeakModes, tame: bool) -> Peak:
    rank, features = len(fit.path.svd.s), fit.path.svd.design.shape[1]
    interpolates = bool(rank >= alike.max() and features >= copies.max())
    wild = None if tame else pitfalls.wild_rows(fit.min_norm_losses)
    return Peak(1 + (features if interpolates else rank), interpolates, weak, wild)
