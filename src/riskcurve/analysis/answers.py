"""The answers of a diagnosis in words: the best model, more rows, a goal, and the columns."""

from collections.abc import Iterator

from riskcurve.analysis.evidence.gathering import Evidence
from riskcurve.analysis.forecasting import PEAK_AHEAD, goal_wording
from riskcurve.analysis.models.verdict import USEFUL_R2, Verdict
from riskcurve.analysis.phrases import (
    HELD_OUT,
    Finding,
    amount,
    listed,
    metric_text,
    model_name,
    r2_text,
    score_text,
)

MORE_ROWS = (2, 4, 10)
"""The multiples of the rows in hand for which a diagnosis gives the forecast."""

# More rows "help" if four times as many take this share off the distance from a perfect score.
_HELPS = 0.05
_HELPS_A_LITTLE = 0.02

_MOST_NAMED = 3
# A few columns are decisive if shuffling the first raises the squared error by this much, and the
# first three have this share of all such rises.
_DECISIVE_RISE = 0.1
_DECISIVE_SHARE = 0.4

# The columns repeat each other unless dropping half of them multiplies the error by this much, or
# loses this share of what ridge explains.
_UNCLEAR_LOSS = 1.1
_UNCLEAR_SHARE = 0.15


def signal(linear: Evidence, found: Verdict) -> Finding:
    """The best model and its score, or that nothing beats the mean."""
    main, name = found.metric, model_name(found.model)
    shown = [metric for metric in found.scores if metric != "mse" or metric == main]
    scores = listed([_score_with_stderr(found, metric) for metric in shown])
    guess = "the classes' shares" if linear.is_labels else "the mean"
    # The mean's AUC and R^2 go without saying.
    of_mean = listed([_named_score(m, found.baseline[m]) for m in shown if m not in ("auc", "r2")])
    where = HELD_OUT[found.validation]
    if found.validation == "groups" and not linear.groups:
        where = "With near-copies held out together"
    rarest = ""
    if found.rarest_class:
        label, count = found.rarest_class
        rarest = f" The rarest class, {label!r}, has {count:,} of the {linear.rows:,} rows."
    detail = f"{where}: {scores}. Predicting {guess} gives {of_mean}.{rarest}"
    if found.is_learnable and found.error_rate and found.error_rate[0] >= found.error_rate[1]:
        detail += (
            " Use the model's probabilities: its predicted classes are no better than the "
            "commonest one."
        )
    if linear.is_exact:
        return Finding("signal", "The target is an exact linear function of the columns.", detail)
    if found.is_learnable:
        score = _named_score(main, found.scores[main])
        if len(found.models) == 2 and found.model not in ("ridge", "logistic"):
            return Finding("signal", f"Your model has {score}.", f"That is {name}. {detail}")
        return Finding("signal", f"The best model is {name}, with {score}.", detail)
    if found.model == "mean":
        detail = (
            f"{where}, no model clearly beats predicting {guess}, which gives {of_mean}.{rarest}"
        )
    elif _is_models_fault(linear, found):
        detail += f" Tuned ridge has R² {r2_text(linear.error.tuned.r2)}, so try another model."
        return Finding("signal", f"Your model does not clearly beat {guess}.", detail)
    if found.is_conclusive:
        return Finding(
            "signal",
            "Nothing useful is learnable from these columns.",
            f"{detail} These rows would have shown a linear model with an R² of {USEFUL_R2:g}.",
        )
    if found.validation == "time":
        return Finding("signal", "Nothing clearly predicts the future here.", detail)
    return Finding("signal", "Too few rows to tell whether anything is learnable.", detail)


def _named_score(metric: str, value: float) -> str:
    return f"{metric_text(metric)} {score_text(metric, value)}"


def _score_with_stderr(found: Verdict, metric: str) -> str:
    """The model's score. The main one has its standard error, unless it is a percentage."""
    score = _named_score(metric, found.scores[metric])
    if metric != found.metric or metric == "error_rate":
        return score
    return f"{score} ± {amount(found.stderrs[metric], 2)}"


def _is_models_fault(linear: Evidence, found: Verdict) -> bool:
    """Whether the user's own model learns nothing where ridge does."""
    is_own = found.model not in ("mean", "ridge")
    return is_own and not found.is_learnable and linear.error.tuned.r2 > USEFUL_R2


def more_rows(linear: Evidence, found: Verdict) -> Finding:
    """What two, four and ten times the rows would buy."""
    if linear.is_exact:
        return Finding("rows", "More rows would not help.", "No error is left to remove.")
    if PEAK_AHEAD in found.outlook.attrs["notes"]:
        return Finding("rows", "It is unclear whether more rows would help.", PEAK_AHEAD)
    if _is_models_fault(linear, found):
        return Finding(
            "rows", "Change the model before adding rows.", "Tuned ridge already learns from these."
        )
    if not found.is_learnable and found.is_conclusive:
        return Finding(
            "rows", "There is no sign that more rows would help.", "Look for other columns first."
        )
    if not found.is_learnable:
        return Finding(
            "rows",
            "More rows would show whether there is a signal.",
            f"These {linear.rows:,} are too few to tell: a useful model cannot be ruled out.",
        )
    curve, main = found.outlook, found.metric
    points = {k: curve.sel(n=k * linear.rows) for k in (1, *MORE_ROWS)}
    scores = {k: score_text(main, float(point.test)) for k, point in points.items()}
    ends = [float(points[4][end]) for end in ("low", "high")]
    perfect = curve.attrs["perfect_score"]
    today, at_four = (abs(float(points[k].test) - perfect) for k in (1, 4))
    gain = 0.0 if scores[1] == scores[4] else 1 - at_four / today
    if gain >= _HELPS:
        is_sure = all(abs(end - perfect) < today for end in ends)
        headline = "More rows would help." if is_sure else "More rows would probably help."
    elif gain >= _HELPS_A_LITTLE:
        headline = "More rows would help a little."
    else:
        headline = "More rows would hardly help."
    low, high = (score_text(main, end) for end in ends)
    more = "groups" if linear.groups else "rows"
    detail = (
        f"Trained on all {linear.rows:,} rows, {metric_text(main)} should be {scores[1]}. "
        f"Twice the {more} would give {scores[2]}, four times {scores[4]} "
        f"(90% interval {low} to {high}), and ten times {scores[10]}."
    )
    name, size = curve.attrs["models"][-1]
    if name not in (found.model, "mean"):
        when = f"From about {size:,} rows" if size > linear.rows else "With more rows"
        detail += f" {when}, {model_name(name)} should lead."
    return Finding("rows", headline, detail)


def goal(found: Verdict) -> Iterator[Finding]:
    """The rows needed for a goal."""
    if (needed := found.goal) is None:
        return
    wanted = f"A goal of {_named_score(found.metric, needed.score)}"
    if found.is_learnable:
        _, predicate, detail = goal_wording(needed)
    else:
        predicate = "is not in sight"
        detail = "No model clearly beats the mean yet, so no number of rows can be promised."
    yield Finding("goal", f"{wanted} {predicate}.", detail)


def columns(linear: Evidence, found: Verdict) -> Finding:
    """Which columns carry the signal or, if it is spread thinly, whether more would help."""
    half, tuned, important = linear.trend.half, linear.error.tuned, found.importances
    if half is None:
        return Finding("features", "One column is too few to show a trend.", "Try adding others.")
    if not found.is_learnable:
        return Finding("features", "No column shows a clear signal.", "A new kind of column might.")
    leaders = important[:_MOST_NAMED]
    share = sum(each.rise for each in leaders) / (sum(each.rise for each in important) or 1)
    if leaders and leaders[0].rise >= _DECISIVE_RISE and share >= _DECISIVE_SHARE:
        named = [each for each in leaders if each.rise >= leaders[0].rise / 5]
        names = listed([repr(each.column) for each in named])
        factors = listed([f"{amount(1 + each.rise)} for {each.column!r}" for each in named])
        return Finding(
            "features",
            f"{names} {'carries' if len(named) == 1 else 'carry'} the most signal.",
            f"Shuffling one column multiplies the squared error by {factors}. That shows what the "
            "model uses, not what causes the target.",
        )
    detail = (
        f"A random half of the {linear.columns:,} columns multiplies the squared error of ridge "
        f"by {amount(half)}."
    )
    if leaders:
        detail += f" The model leans most on {listed([repr(each.column) for each in leaders])}."
    if linear.trend.is_falling:
        return Finding(
            "features",
            "The signal is spread thinly, so more features may help.",
            f"{detail} New columns would have to carry information that these lack.",
        )
    if half > _UNCLEAR_LOSS or (half - 1) * (1 - tuned.r2) >= _UNCLEAR_SHARE * tuned.r2:
        return Finding("features", "It is unclear whether more features would help.", detail)
    return Finding(
        "features", "The columns repeat each other, so more like them would add little.", detail
    )


def model(linear: Evidence, found: Verdict) -> Finding:
    """Which model to use, and how the others did."""
    main, others = found.metric, []
    largest = max(int(result.curve["n"][-1]) for result in found.models.values())
    for name, result in found.models.items():
        if name not in ("mean", found.model):
            size, score = int(result.curve["n"][-1]), float(result.curve["test"][-1])
            on_fewer = f" (on {size:,} rows)" if size < largest else ""
            others.append(f"{score_text(main, score)} for {model_name(name)}{on_fewer}")
    compared = (
        f"On the same folds, {metric_text(main)} is {listed(others)}."
        if others
        else "No other model was tried."
    )
    if found.model == "mean":
        return Finding("model", "Predict the mean for now.", compared)
    if found.model == "ridge" and found.learner.is_tuned and found.validation != "time":
        use = (
            f"Use ridge with alpha = {amount(linear.alpha)}."
            if linear.alpha
            else "Use least squares: no penalty is needed."
        )
    else:
        use = f"Use {model_name(found.model)}." if others else "Only the given model was measured."
    if found.nonlinear and found.nonlinear.is_better:
        compared += " A nonlinear model does better, beyond what luck explains."
    elif found.nonlinear and found.model in ("ridge", "logistic"):
        compared += " No nonlinear model does clearly better."
    return Finding("model", use, compared)
