"""The linear models of a table and its pitfalls, before any of it is put into words."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.analysis.evidence import curves, pitfalls
from riskcurve.analysis.evidence.comparisons import HeldOutError, clearly_below, is_learnable
from riskcurve.analysis.evidence.feature_trend import FeatureTrend
from riskcurve.analysis.evidence.leaks import Leak, find_leaks
from riskcurve.analysis.evidence.pitfalls import HiddenGroup, WildRows
from riskcurve.analysis.evidence.refits import NestedValidation, WeakModes
from riskcurve.analysis.models.study import Study
from riskcurve.analysis.tuned_ridge import (
    Duplicates,
    RidgeFit,
    duplicates_of,
    for_refits,
    table_options,
    tuned_ridge,
)
from riskcurve.curves.result import RiskCurve
from riskcurve.learners.filters import GradientDescent, Ridge
from riskcurve.selection.metrics import MSE
from riskcurve.selection.splits import default_folds
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.equal_rows import equal_rows
from riskcurve.tables.targets import has_two_values

# An error below this share of the target's variance is rounding, in which no pattern means much.
_EXACT = 1e-12
# With this many rows, and this many for each feature, more change no comparison between models.
_PLENTY = 10_000
_PLENTY_PER_FEATURE = 40


@dataclass(frozen=True)
class Errors:
    """The held-out error of each model."""

    mean_only: HeldOutError
    min_norm: HeldOutError
    tuned: HeldOutError
    early_stopping: HeldOutError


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
    """The part of a `Diagnosis` that is about linear models. That class describes the fields."""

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
    beats_min_norm: bool
    peak: Peak
    trend: FeatureTrend
    by_rows: RiskCurve
    by_penalty: RiskCurve
    by_steps: RiskCurve
    singular_values: Floats
    duplicates: Duplicates | None
    hidden_groups: tuple[HiddenGroup, ...]
    leaks: tuple[Leak, ...]
    wild_rows: WildRows | None
    id_columns: tuple[str, ...]
    pooling_notes: tuple[str, ...]
    dominant_target: str | None
    constant_targets: tuple[str, ...]

    def __post_init__(self) -> None:
        self.singular_values.setflags(write=False)

    @property
    def is_near_peak(self) -> bool:
        """Whether the rows are within a factor of two of those at which least squares peaks."""
        return 1 / 2 < self.rows / self.peak.rows < 2

    @property
    def is_exact(self) -> bool:
        """Whether ridge predicts the target to rounding error."""
        return self.error.tuned.r2 > 1 - _EXACT


def gather(study: Study) -> tuple[Evidence, bool]:
    """Measure the linear models and the pitfalls, and say whether ridge clearly beats the mean."""
    layout, validation, seed, fit = study.layout, study.validation, study.seed, study.ridge
    are_grouped = validation.kind == "groups" and validation.is_found
    duplicates = duplicates_of(study.data, table_options(seed), are_grouped=are_grouped)
    data = fit.path.data  # in which copies, or stretches of time, may now be groups
    # Models are compared on a sample of a very tall table, and on all of any other.
    compared = _rows_to_compare(data, seed)
    is_whole = len(compared) == len(data)
    sample_fit = fit if is_whole else tuned_ridge(data.take(compared), table_options(seed))
    sample = for_refits(sample_fit)
    nested = NestedValidation.of(sample, sample_fit, seed)

    of_mean, tuned = _mean_losses(data, seed), nested.bias_corrected(fit.losses)
    least_squares, baseline = fit.losses_at(0.0), float(of_mean.mean())
    descent = _descent_losses(nested, tuned, baseline)
    stop = int(descent.mean(axis=0).argmin())
    of_ridge = HeldOutError.of(tuned, baseline, data.groups)
    if len(nested.rows) == len(sample):
        of_descent = HeldOutError.of(descent[:, stop], baseline, sample.groups)
    else:  # its level is ridge's times a ratio on a few folds, so it is as uncertain as ridge's
        of_descent = of_ridge.rescaled(float(descent[:, stop].mean()) / (of_ridge.mse or 1.0))
    errors = Errors(
        mean_only=HeldOutError.of(of_mean, baseline, data.groups),
        min_norm=HeldOutError.of(least_squares, baseline, data.groups),
        tuned=of_ridge,
        early_stopping=of_descent,
    )
    is_exact = errors.tuned.r2 > 1 - _EXACT
    learnable = is_exact or is_learnable(fit.path, tuned, of_mean, seed)

    hidden: tuple[HiddenGroup, ...] = ()
    if validation.kind == "rows" and learnable and not is_exact:
        sample_text = {name: codes[compared] for name, codes in study.text_columns.items()}
        hidden = pitfalls.hidden_groups(sample, sample_text, sample_fit, nested, seed)
    # Every row of a rare class has a large loss, and would be called wild.
    finds_wild_rows = not (is_exact or data.has_classes or has_two_values(data.y))
    evidence = Evidence(
        rows=len(data),
        columns=len(study.column_names),
        features=data.n_features,
        rank=fit.path.rank,
        groups=study.data.n_groups,
        targets=data.target.names,
        is_labels=data.has_classes,
        compared_on=len(compared),
        alpha=fit.value.item(),
        steps=int(nested.steps[stop]),
        error=errors,
        beats_min_norm=not is_exact and clearly_below(tuned, least_squares, data.groups),
        peak=_peak(
            fit,
            WeakModes.of(sample, seed),
            pitfalls.wild_rows(least_squares) if finds_wild_rows else None,
        ),
        trend=FeatureTrend.of(sample_fit, layout.sources, errors.tuned.mse, seed),
        by_rows=curves.by_rows(sample, sample_fit.path.rank, seed),
        by_penalty=_by_penalty(fit),
        by_steps=curves.measured(
            {"test": descent.mean(axis=0)}, GradientDescent(nested.steps), *data.X.shape
        ),
        singular_values=fit.path.svd.s,
        duplicates=duplicates,
        hidden_groups=hidden,
        leaks=find_leaks(study),
        wild_rows=pitfalls.wild_rows(tuned) if finds_wild_rows else None,
        id_columns=tuple(map(str, layout.ids)),
        pooling_notes=tuple(layout.pooling_notes),
        dominant_target=pitfalls.dominant_target(data),
        constant_targets=study.constant_targets,
    )
    return evidence, bool(learnable)


def _rows_to_compare(data: Dataset[Floats], seed: int) -> Ints:
    plenty = max(_PLENTY, _PLENTY_PER_FEATURE * data.n_features)
    if len(data) <= 1.5 * plenty:  # a sample would save too little to pay for its own fit
        return np.arange(len(data))
    return np.sort(np.random.default_rng(seed).choice(len(data), plenty, replace=False))


def _mean_losses(data: Dataset[Floats], seed: int) -> Floats:
    """Each row's loss when predicted by the mean of the rows that it is held out from."""
    y = data.y
    residuals = (y - y.mean(axis=0)) * (len(y) / (len(y) - 1))
    if data.groups is not None:
        for train, test in default_folds(data, np.random.default_rng(seed)):
            residuals[test] = y[test] - y[train].mean(axis=0)
    return MSE.losses_of_residuals(y, residuals)


def _descent_losses(nested: NestedValidation, tuned: Floats, baseline: float) -> Floats:
    """Gradient descent's losses by row and stop, on a scale that compares with ridge's `tuned`.

    Descent has no leave-one-out shortcut, and folds train on fewer rows. So its losses are
    multiplied by the ratio of ridge's error on the whole table to ridge's on the same folds.
    """
    is_exact = nested.least_error <= _EXACT * baseline
    return nested.descent * (1.0 if is_exact else tuned.mean() / nested.least_error)


def _by_penalty(fit: RidgeFit) -> RiskCurve:
    alphas, rows = np.unique(fit.curve.values, return_index=True)
    fields = {"test": fit.curve.error[rows], "stderr": fit.curve.stderr[rows]}
    return curves.measured(fields, Ridge(alphas), *fit.path.data.X.shape)


def _peak(fit: RidgeFit, weak: WeakModes, wild: WildRows | None) -> Peak:
    data, rank = fit.path.data, fit.path.rank
    same_features = equal_rows(data.X)
    n_distinct = equal_rows(np.column_stack([same_features, data.y])).max() + 1
    interpolates = bool(rank >= same_features.max() and data.n_features >= n_distinct - 1)
    return Peak(1 + (data.n_features if interpolates else rank), interpolates, weak, wild)
