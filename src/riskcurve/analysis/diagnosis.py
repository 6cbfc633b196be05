"""`diagnose`: would more rows or more features help, and which model should be used?"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._text import counted
from riskcurve._types import Ints, Seed
from riskcurve.analysis.evidence.gathering import Evidence, gather
from riskcurve.analysis.evidence.pitfalls import WildRows
from riskcurve.analysis.findings import find
from riskcurve.analysis.forecasting import check_goal
from riskcurve.analysis.models.comparison import Comparison
from riskcurve.analysis.models.study import Study
from riskcurve.analysis.models.verdict import Verdict, metrics_to_report, verdict_of
from riskcurve.analysis.phrases import Finding, RowNames
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.storage import export, json_text
from riskcurve.linalg.blas import dense
from riskcurve.runner.jobs import reporting_progress
from riskcurve.selection.metrics import Metric
from riskcurve.tables.dataset import Dataset

_FEWEST_GROUPS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Verdict, Evidence):
    """What `diagnose` found. Errors are mean squared and held out, unless named otherwise.

    Attributes
    ----------
    findings
        The sentences, each with a `topic`, a `headline`, a `detail` and `is_warning`.
    notes
        How the numbers were measured.
    model
        The best on the rows in hand: "ridge", "logistic", "kernel_ridge", "boosted_trees", your own
        model's label, or "mean" if nothing clearly beats that. `learner` is its learner, and
        `settings` what it tuned on the folds.
    scores, stderrs, baseline
        By metric: that model's held-out score, its standard error, and the score of the mean.
    metric
        The main one of those: that which was asked for, or else "auc" or "rmse".
    validation
        How rows were held out: "rows", "groups" or "time".
    is_learnable, is_conclusive
        Whether a model clearly beats the mean; and whether one does, or the rows rule that out.
    models
        For each model, its measured ``curve`` and its ``forecast``, in the main metric.
    forecast, outlook
        What `riskcurve.forecast` gives for the same arguments, and the same in the main metric.
    goal
        The `RowsNeeded` for the goal, which by default is a tenth nearer to a perfect score.
    importances
        The columns that the model clearly needs, with the ``rise`` in error when each is shuffled.
    held_out
        The targets of the tested rows, and the model's predictions of them.
    rarest_class
        Its name and its number of rows.
    rows, columns, features, rank, groups
        Counts. `features` counts encoded columns, and `rank` is that of the centred design.
    targets, is_labels
        The names of the targets, or of the classes.
    alpha, steps
        The penalty for ridge, and the steps for early stopping.
    error
        ``mean_only``, ``min_norm``, ``tuned`` and ``early_stopping``, each with ``mse``,
        ``stderr``, ``rmse``, ``rmse_stderr`` and ``r2``.
    error_rate
        For class labels, the share misclassified by the model and by the commonest class.
    beats_min_norm
        Whether ridge is clearly better than least squares.
    peak
        Where least squares peaks, and the weak modes and wild rows behind its error.
    trend, by_rows, by_penalty, by_steps
        The error by columns (``trend.profile``), training rows, penalty and steps of descent, each
        a `RiskCurve`. The first two are tuned ridge's, with least squares' as the field
        ``min_norm``.
    duplicates, hidden_groups, leaks, wild_rows, id_columns, dominant_target, nonlinear
        The checks; None or empty where nothing was found. Rows are places in X, from 0.
    constant_targets
        Those of several targets that never vary, and were left out.
    time, shuffle, standardize, seed
        What was asked for. `time` is a column's name, or else whether times were given.
    compared_on
        The rows on which linear models were compared: all, unless the table is very tall.
    """

    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    row_names: RowNames
    time: str | bool
    shuffle: bool | None
    standardize: bool
    seed: int

    def summary(self) -> str:
        """The findings, one to a line."""
        return "\n".join(map(str, self.findings))

    def to_dict(self) -> dict[str, Any]:
        """The findings and their numbers as plain values. Rows go by line, if lines were given."""
        counts = ("rows", "columns", "features", "rank", "groups", "targets", "alpha", "steps")
        scores, names = vars(self.error), self.row_names
        pairs = self.duplicates.pairs if self.duplicates else ()
        return {
            **{name: getattr(self, name) for name in (*counts, "standardize", "seed")},
            **{
                key: {model: getattr(score, field) for model, score in scores.items()}
                for key, field in _SCORES.items()
            },
            **{name: getattr(self, name) for name in _OF_THE_MODEL},
            "models": {name: _lists(each.curve, _MEASURED) for name, each in self.models.items()},
            "outlook": _lists(self.outlook, _FORECAST),
            "goal": asdict(self.goal) if self.goal else None,
            "importances": list(map(asdict, self.importances)),
            "conclusive": self.is_conclusive,
            "error_rate": self.error_rate[0] if self.error_rate else None,
            "learnable": self.is_learnable,
            "falling_in_features": self.is_learnable and self.trend.is_falling and not self.leaks,
            "peak": asdict(self.peak) | {"wild_rows": _wild(self.peak.wild_rows, names)},
            "forecast": _lists(self.forecast, _FORECAST),
            "curves": {name: _plain(profile) for name, profile in self.profiles.items()},
            "duplicates": list(map(names.numbers, pairs)),
            "hidden_groups": list(map(asdict, self.hidden_groups)),
            "leaks": list(map(asdict, self.leaks)),
            "wild_rows": _wild(self.wild_rows, names),
            "id_columns": list(self.id_columns),
            "dominant_target": self.dominant_target,
            "nonlinear": asdict(self.nonlinear) if self.nonlinear else None,
            "findings": list(map(asdict, self.findings)),
            "notes": list(self.notes),
        }  # fmt: skip

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """`to_dict` as strict JSON, which is also written to `path` if one is given."""
        return export(json_text(self.to_dict()), path)

    @property
    def profiles(self) -> dict[str, RiskCurve]:
        """The measured curves, by the name of their axis."""
        return {
            "columns": self.trend.profile,
            "rows": self.by_rows,
            "alpha": self.by_penalty,
            "steps": self.by_steps,
        }

    def __repr__(self) -> str:
        return self.summary()


_OF_THE_MODEL = (
    "model",
    "metric",
    "scores",
    "stderrs",
    "baseline",
    "validation",
    "rarest_class",
    "constant_targets",
)
_FORECAST = ("n", "test", "low", "high")
_MEASURED = ("n", "test", "stderr")
_SCORES = {"error": "mse", "stderr": "stderr", "rmse": "rmse", "r2": "r2"}


def diagnose(
    X: pd.DataFrame | ArrayLike,
    y: pd.DataFrame | pd.Series | ArrayLike,
    learner: Any = "auto",
    *,
    metric: str | Callable[..., float] | Metric | None = None,
    goal: float | None = None,
    groups: ArrayLike | None = None,
    time: str | ArrayLike | None = None,
    shuffle: bool | None = None,
    standardize: bool = True,
    lines: ArrayLike | None = None,
    rng: Seed = 0,
) -> Diagnosis:
    """Say which model suits a table, how good it is, and what more rows would buy.

    Parameters
    ----------
    X, y, learner, groups, time, shuffle, standardize, rng
        As for `forecast`.
    metric : str, function or Metric, optional
        What the best model is chosen by, and the findings speak in. By default it is chosen by
        squared error, and they give the RMSE or, for classes, the AUC.
    goal : float, optional
        A score in the metric that the findings speak in, for which they say how many rows it needs.
    lines : array of shape (rows,), optional
        Each row's line in its file, such as `Table.lines`, by which the findings then name it.

    Returns
    -------
    Diagnosis
        Print it for the findings.
    """
    study = Study.of(
        X, y, learner, metric, groups=groups, time=time, shuffle=shuffle, standardize=standardize,
        rng=rng, for_diagnosis=True,
    )  # fmt: skip
    _check_enough(study.data)
    names = RowNames(None if lines is None else _checked_lines(lines, len(study.data)))
    asked = None if metric is None else study.metric
    comparison = Comparison(study, metrics_to_report(study.data.has_classes, asked, study.learner))
    if goal is not None:
        check_goal(goal, comparison.metrics[0])
    # The models are fitted first, while no decomposition of the whole table takes up memory.
    comparison.measure()
    with reporting_progress(lambda done, total: None):  # its short runs would start the bar anew
        evidence, is_learnable = gather(study)
    verdict = verdict_of(comparison, goal, is_linearly_learnable=is_learnable)
    return Diagnosis(
        **vars(evidence),
        **vars(verdict),
        findings=find(evidence, verdict, study, names),
        notes=tuple(_notes(evidence, verdict, comparison)),
        row_names=names,
        time=time if isinstance(time, str) else time is not None,
        shuffle=shuffle,
        standardize=study.standardize,
        seed=study.seed,
    )


def _check_enough(data: Dataset[Any]) -> None:
    if data.n_groups is not None and data.n_groups < _FEWEST_GROUPS:
        raise ValueError(
            f"There are {data.n_groups} groups, and tuning on some while testing on others "
            f"needs {_FEWEST_GROUPS}. Choose a finer grouping, or none."
        )
    if not dense(data.X.max(axis=0) - data.X.min(axis=0)).any():
        raise ValueError("Every feature is constant, so nothing can be fitted. Add others.")


def _checked_lines(lines: ArrayLike, rows: int) -> Ints:
    numbers = np.array(lines)
    if numbers.shape != (rows,) or numbers.dtype.kind not in "iu":
        raise ValueError(
            f"lines must hold a whole number for each of the {rows} rows, but has shape "
            f"{numbers.shape} and type {numbers.dtype}."
        )
    numbers.setflags(write=False)
    return numbers


def _notes(linear: Evidence, verdict: Verdict, comparison: Comparison) -> Iterator[str]:
    study, plan = comparison.study, comparison.plan
    yield study.validation.note
    scored = (
        f"Models were scored on {counted(len(plan.folds), 'fold')}, each trained and tuned on "
        f"about {plan.sizes[-1]:,.0f} rows."
    )
    if len(comparison.rivals) > 1:
        scored += " The best one's scores allow for the luck of coming first."
    yield scored
    if any(result.forecast is None for result in verdict.models.values()):
        yield "Kernel ridge was given up early, as it was no match for the others."
    if getattr(comparison.learners.get("boosted_trees"), "max_columns", None):
        yield "Boosted trees saw only the columns that are most related to the target on their own."
    if study.standardize:
        for_which = "" if study.as_given is None else " for the linear models"
        yield f"Features were standardised{for_which}, and any penalty is on that scale."
    else:
        yield "Features were used in their own units, so a penalty falls hardest on small ones."
    if len(linear.targets) > 1 and not linear.is_labels:
        yield "Errors are averaged over the targets, so those with large units count for most."
    if linear.compared_on < linear.rows:
        yield (
            "Subsets of columns and of rows, early stopping and text columns were tried on a "
            f"random {linear.compared_on:,} of the {linear.rows:,} rows."
        )
    yield from study.layout.derived_notes
    given = {*study.notes, study.validation.note}
    yield from (f"Forecast: {note}" for note in verdict.outlook.attrs["notes"] if note not in given)


def _wild(wild: WildRows | None, names: RowNames) -> dict[str, Any] | None:
    return asdict(wild) | {"rows": names.numbers(wild.rows)} if wild else None


def _lists(curve: RiskCurve, names: tuple[str, ...]) -> dict[str, list[float]]:
    return {name: curve[name].values.tolist() for name in names}


def _plain(curve: RiskCurve) -> dict[str, list[float]]:
    (axis,) = curve.axes
    keys = {axis: "at", "test": "error", "min_norm": "min_norm", "stderr": "stderr"}
    return {key: curve[name].values.tolist() for name, key in keys.items() if name in curve}
