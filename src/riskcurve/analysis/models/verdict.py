"""`Verdict`: what a comparison of models says, as the numbers that a diagnosis keeps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from riskcurve._types import Floats
from riskcurve.analysis.evidence.comparisons import LEAST_R2, WORTHWHILE, clearly_below
from riskcurve.analysis.forecasting import RowsNeeded, forecast_curve, rows_for_goal
from riskcurve.analysis.models.comparison import Comparison
from riskcurve.analysis.models.importance import Importance, importances
from riskcurve.analysis.models.study import gives_probabilities
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import parse_sizes
from riskcurve.learners.base import Learner
from riskcurve.selection.metrics import METRICS, MSE, Metric
from riskcurve.tables.dataset import Dataset

# A model that was picked from several must beat the mean at this level of confidence.
_CONFIDENCE = 0.999
# Ten stretches of time could never pass so strict a test, however large the gain.
_CONFIDENCE_IN_TIME = 0.99
# A model that explains this share of the variance is worth having.
USEFUL_R2 = 0.05
# The default goal leaves this share of today's distance from a perfect score.
_DEFAULT_GOAL = 0.9


@dataclass(frozen=True)
class NonlinearCheck:
    """Held-out mean squared errors of the `linear` model and of the best other, on `rows` rows.

    `is_better` says whether that other's gain is clear, and at least 3% of the RMSE.
    """

    rows: int
    linear: float
    kernel: float
    is_better: bool


class ModelResult(NamedTuple):
    """One model's measured `curve`, with standard errors, and its `forecast`, in the main metric.

    The forecast is None for a model that was given up before the largest size.
    """

    curve: RiskCurve
    forecast: RiskCurve | None


@dataclass(frozen=True, eq=False)
class Verdict:
    """The part of a `Diagnosis` that is about the best model. That class describes the fields."""

    model: str
    learner: Learner
    settings: dict[str, float]
    is_learnable: bool
    is_conclusive: bool
    metric: str
    scores: dict[str, float]
    stderrs: dict[str, float]
    baseline: dict[str, float]
    validation: str
    rarest_class: tuple[str, int] | None
    models: dict[str, ModelResult]
    forecast: RiskCurve
    outlook: RiskCurve
    goal: RowsNeeded | None
    importances: tuple[Importance, ...]
    held_out: tuple[Floats, Floats]
    error_rate: tuple[float, float] | None
    nonlinear: NonlinearCheck | None


def metrics_to_report(
    has_classes: bool, asked: Metric | None, learner: Learner | None
) -> tuple[Metric, ...]:
    """The metrics that apply. The first is the main one: that which was asked for, if it was."""
    names = ["auc", "log_loss", "error_rate"] if has_classes else ["rmse", "r2"]
    if has_classes and learner is not None and not gives_probabilities(learner):
        names.remove("log_loss")
    metrics = [*(METRICS[name] for name in names), MSE]
    if asked is not None:
        metrics.insert(0, asked)
    return tuple({metric.name: metric for metric in metrics}.values())


def verdict_of(
    comparison: Comparison, goal: float | None, *, is_linearly_learnable: bool
) -> Verdict:
    """Judge the models. Tuned ridge has a test of its own, which has more power on few rows."""
    study, data, plan = comparison.study, comparison.study.data, comparison.plan
    best = comparison.linear if comparison.best == "mean" else comparison.best
    losses = {name: _losses(comparison, name) for name in ["mean", *comparison.rivals]}
    is_learnable = _beats(losses[best], losses["mean"], comparison, 1 - LEAST_R2)
    is_linearly_learnable &= not plan.data.ordered  # ridge's own test also looks back in time
    if study.learner is None:
        is_learnable |= is_linearly_learnable
    else:  # a model may rank well, and yet give probabilities that are worse than none
        stderrs_needed = 0 if is_linearly_learnable else 3
        is_learnable |= _scores_above_the_mean(comparison, best, stderrs_needed)
    model = best if is_learnable or study.learner is not None else "mean"
    metrics = [m for m in comparison.metrics if not np.isnan(comparison.score(model, m))]
    main = metrics[0]
    scores = {m.name: comparison.chosen_score(model, m) for m in metrics}
    baseline = {m.name: comparison.score("mean", m) for m in metrics}
    outlook = forecast_curve(comparison, main)
    if goal is None and is_learnable:
        goal = _a_tenth_better(main, float(outlook["test"][0]))
    curve = comparison.curves[model]
    is_ruled_out = not is_linearly_learnable and _excludes_a_useful_model(
        comparison, losses[best], losses["mean"]
    )
    return Verdict(
        model=model,
        learner=comparison.learners[model],
        settings=curve.settings,
        is_learnable=is_learnable,
        is_conclusive=is_learnable or is_ruled_out,
        metric=main.name,
        scores=scores,
        stderrs={m.name: float(comparison.stderrs(model, m)[-1]) for m in metrics},
        baseline=baseline,
        validation=study.validation.kind,
        rarest_class=_rarest_class(data) if data.has_classes else None,
        models={name: _result(comparison, name, main) for name in comparison.curves},
        forecast=forecast_curve(comparison, study.metric),
        outlook=outlook,
        goal=None if goal is None else rows_for_goal(comparison, main, goal),
        importances=importances(comparison, model) if is_learnable else (),
        held_out=(plan.data.y[plan.tested], curve.predictions("values")[-1]),
        error_rate=(scores["error_rate"], baseline["error_rate"]) if data.has_classes else None,
        nonlinear=_nonlinear(comparison, losses),
    )


def _rarest_class(data: Dataset[Any]) -> tuple[str, int]:
    counts = data.y.sum(axis=0)
    return data.target.names[counts.argmin()], int(counts.min())


def _losses(comparison: Comparison, name: str) -> Floats:
    plan = comparison.plan
    return MSE.losses(plan.data.y[plan.tested], comparison.curves[name].predictions("values")[-1])


def _beats(ours: Floats, theirs: Floats, comparison: Comparison, ratio: float) -> bool:
    """Whether the first losses are below `ratio` times the second, and clearly below them."""
    plan = comparison.plan
    if not ours.mean() < ratio * theirs.mean():
        return False
    level = _CONFIDENCE_IN_TIME if plan.data.ordered else _CONFIDENCE
    # A gain of under a tenth must be clear in squared error, and not only in absolute error.
    is_small = ours.mean() > 0.9 * theirs.mean()
    return clearly_below(ours, theirs, plan.units, level, squared_only=is_small)


def _scores_above_the_mean(comparison: Comparison, name: str, stderrs: float) -> bool:
    """Whether a model's main score is better than the mean's by so many of its standard errors."""
    metric = comparison.metrics[0]
    gain = comparison.score(name, metric) - comparison.score("mean", metric)
    gain = gain if metric.higher_is_better else -gain
    return bool(gain > stderrs * comparison.stderrs(name, metric)[-1])


def _excludes_a_useful_model(comparison: Comparison, best: Floats, of_mean: Floats) -> bool:
    """Whether a linear signal that is worth having would have shown, and nothing like it did.

    Among d columns, chance explains d noise variances, give or take the root of 2 d. A signal adds
    its R^2 times the rows, of which a rare class leaves far fewer that count.
    """
    data, rank = comparison.plan.data, comparison.study.ridge.path.rank
    if data.ordered:  # the effective number of rows of a time series is unknown
        return False
    n_rows = float(data.n_groups or len(data))
    if data.has_classes:
        n_rows *= min(1.0, 2 * data.y.shape[1] * data.target_mean.min())
    would_show = USEFUL_R2 * n_rows >= 4 * np.sqrt(2 * rank) + 8
    return bool(would_show and best.mean() > (1 - USEFUL_R2 / 2) * of_mean.mean())


def _a_tenth_better(metric: Metric, score: float) -> float | None:
    """A round score that is a tenth nearer to perfect."""
    if (distance := _DEFAULT_GOAL * (score - metric.perfect)) == 0:
        return None
    digits = 2 if metric.higher_is_better else 3  # of the distance: AUC 0.955, but RMSE 3.99
    decimals = digits - 1 - int(np.floor(np.log10(abs(distance))))
    return round(metric.perfect + distance, decimals)


def _result(comparison: Comparison, name: str, metric: Metric) -> ModelResult:
    measured, stderr = comparison.curves[name], comparison.stderrs(name, metric)
    curve = label_curve(
        {"test": measured.scores(metric)[:, None], "stderr": stderr[:, None]},
        source="measurement",
        learner=measured.learner.label,
        metric=metric,
        n=parse_sizes(np.rint(measured.sizes), "n"),
        d=parse_sizes(comparison.study.data.n_features, "d"),
    )
    return ModelResult(
        curve, forecast_curve(comparison, metric, model=name) if measured.is_complete else None
    )


def _nonlinear(comparison: Comparison, losses: dict[str, Floats]) -> NonlinearCheck | None:
    others = [name for name in comparison.rivals if name not in ("mean", comparison.linear)]
    if not others:
        return None
    linear, curved = losses[comparison.linear], min((losses[name] for name in others), key=np.mean)
    beats_mean = bool(curved.mean() < losses["mean"].mean())
    beats_both = beats_mean and _beats(curved, linear, comparison, WORTHWHILE)
    return NonlinearCheck(
        len(comparison.study.data), float(linear.mean()), float(curved.mean()), beats_both
    )
