"""The answers of a diagnosis in words: the best model, more rows, a goal, and the columns."""

from collections.abc import Iterator

from riskcurve.analysis.evidence.gathering import Evidence
from riskcurve.analysis.forecasting import PEAK_AHEAD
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
# Falls in the distance from a perfect score, at four times the rows, that count as a help and as
# next to none.
_HELPS, _HARDLY = 0.05, 0.02
# A few columns are decisive if shuffling the first raises the squared error by this much, and the
# first three have this share of all such rises.
_MOST_NAMED, _DECISIVE_RISE, _DECISIVE_SHARE = 3, 0.1, 0.4
# Half the columns may multiply the error by this much, or lose this share of what ridge explains,
# and the rest still count as repeats.
_UNCLEAR_LOSS, _UNCLEAR_SHARE = 1.1, 0.15


def signal(linear: Evidence, found: Verdict) -> Finding:
    """The best model and its score, or that nothing beats the mean."""
    main, name = found.metric, model_name(found.model)
    shown = [metric for metric in found.scores if metric != "mse" or metric == main]
    scores = listed(
        [
            f"{metric_text(m)} {score_text(m, found.scores[m])}"
            + f" ± {amount(found.stderrs[m], 2)}" * (m == main and m != "error_rate")
            for m in shown
        ]
    )
    guess = "the classes' shares" if linear.is_labels else "the mean"
    of_mean = listed(
        [
            f"{metric_text(m)} {score_text(m, found.baseline[m])}"
            for m in shown
            if m not in ("auc", "r2")
        ]
    )
    where = HELD_OUT[found.validation]
    if found.validation == "groups" and not linear.groups:
        where = "With near-copies held out together"
    rarest = ""
    if found.rarest_class:
        label, count = found.rarest_class
        rarest = f" The rarest class, {label!r}, has {count:,} of the {linear.rows:,} rows."
    detail = f"{where}: {scores}. Predicting {guess} gives {of_mean}.{rarest}"
    if found.is_learnable and found.error_rate and found.error_rate[0] >= found.error_rate[1]:
        detail += " Use the model's probabilities: its guesses of the class gain nothing."
    if linear.is_exact:
        return Finding("signal", "The target is an exact linear function of the columns.", detail)
    if found.is_learnable:
        score = f"{metric_text(main)} {score_text(main, found.scores[main])}"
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
        return Finding("rows", "Change the model before adding rows.", "Another learns from these.")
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
    now, *later = (curve.sel(n=k * linear.rows) for k in (1, *MORE_ROWS))
    perfect = curve.attrs["perfect_score"]
    today, at_four = (abs(float(point.test) - perfect) for point in (now, later[1]))
    worst = max(abs(float(later[1][end]) - perfect) for end in ("low", "high"))
    values = [score_text(main, float(point.test)) for point in (now, *later)]
    gain = 0.0 if values[0] == values[2] else 1 - at_four / today
    if gain >= _HELPS:
        headline = f"More rows {'would' if worst < today else 'would probably'} help."
    else:
        headline = f"More rows would {'help a little' if gain >= _HARDLY else 'hardly help'}."
    low, high = (score_text(main, float(later[1][end])) for end in ("low", "high"))
    more = "groups" if linear.groups else "rows"
    detail = (
        f"Trained on all {linear.rows:,} rows, {metric_text(main)} should be {values[0]}. "
        f"Twice the {more} would give {values[1]}, four times {values[2]} "
        f"(90% interval {low} to {high}), and ten times {values[3]}."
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
    wanted = f"A goal of {metric_text(found.metric)} {score_text(found.metric, needed.score)}"
    limit, now = f"{needed.limit:,}", f"the {needed.rows:,} in hand"
    if not found.is_learnable:
        headline = f"{wanted} is not in sight."
        detail = "No model clearly beats the mean yet, so no number of rows can be promised."
    elif needed.low is None:
        headline = f"{wanted} is out of reach."
        detail = f"Even {limit} rows, which is as far as a forecast goes, would fall short."
    elif needed.n is None:
        headline = f"{wanted} is probably out of reach."
        luck = f"At best, {_rows(needed.low)} would do."
        luck = luck if needed.low > needed.rows else "It is too unsure to rule out any size."
        detail = f"The forecast falls short even at {limit} rows. {luck}"
    elif needed.n <= needed.rows:
        headline = f"{wanted} is {'probably ' * (not needed.is_surely_reached)}reached."
        enough = "Far fewer" if needed.is_far_exceeded else f"About {_rows(needed.n)}"
        detail = f"{enough} rows should do, against {now}."
    else:
        headline = f"{wanted} needs about {_rows(needed.n)} rows."
        low = now if needed.low <= needed.rows else _rows(needed.low)
        high = f"more than {limit}" if needed.high is None else _rows(needed.high)
        detail = f"The 90% range is from {low} to {high}."
    yield Finding("goal", headline, detail)


def _rows(count: int) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"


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
            others.append(
                f"{score_text(main, score)} for {model_name(name)}"
                + f" (on {size:,} rows)" * (size < largest)
            )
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
