"""`diagnose`: would more rows or more features help, and which model should be used?"""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._checks import require_flags
from riskcurve._memory import require_memory
from riskcurve._random import seed_of
from riskcurve._types import Ints, Seed
from riskcurve.analysis.evidence.gathering import Evidence, gather
from riskcurve.analysis.evidence.pitfalls import WildRows
from riskcurve.analysis.findings import find
from riskcurve.analysis.phrases import Finding, RowNames
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.storage import export, json_text
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.encoding import Columns

_FEWEST_ROWS, _FEWEST_GROUPS = 10, 3


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Evidence):
    """What `diagnose` found. Errors are mean squared and held out, unless named otherwise.

    Attributes
    ----------
    findings
        The sentences, each with a `topic`, a `headline`, a `detail` and `is_warning`.
    notes
        How the numbers were measured.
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
        For class labels, the share misclassified by ridge and by the commonest class.
    is_learnable, beats_min_norm
        Whether ridge is clearly better than the mean, and than least squares.
    peak
        Where least squares peaks, and the weak modes and wild rows behind its error.
    trend, by_rows, by_penalty, by_steps
        The error by columns (``trend.profile``), training rows, penalty and steps of descent, each
        a `RiskCurve`. The first two are tuned ridge's, with least squares' as the field
        ``min_norm``.
    forecast
        What `riskcurve.forecast` gives for the same table.
    duplicates, hidden_groups, leaks, wild_rows, id_columns, dominant_target, nonlinear
        The checks; None or empty where nothing was found. Rows are places in X, from 0.
    compared_on
        The rows on which models were compared: all, unless the table is very tall.
    """

    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    row_names: RowNames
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
        forecast = {name: self.forecast[name].values.tolist() for name in _FORECAST}
        return {
            **{name: getattr(self, name) for name in (*counts, "standardize", "seed")},
            **{
                key: {model: getattr(score, field) for model, score in scores.items()}
                for key, field in _SCORES.items()
            },
            "error_rate": self.error_rate[0] if self.error_rate else None,
            "learnable": self.is_learnable,
            "falling_in_features": self.is_learnable and self.trend.is_falling and not self.leaks,
            "peak": asdict(self.peak) | {"wild_rows": _wild(self.peak.wild_rows, names)},
            "forecast": forecast,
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


_FORECAST = ("n", "test", "low", "high")
_SCORES = {"error": "mse", "stderr": "stderr", "rmse": "rmse", "r2": "r2"}


def diagnose(
    X: pd.DataFrame | ArrayLike,
    y: pd.DataFrame | pd.Series | ArrayLike,
    *,
    groups: ArrayLike | None = None,
    standardize: bool = True,
    lines: ArrayLike | None = None,
    rng: Seed = 0,
) -> Diagnosis:
    """Say what a linear model learns from a table, and what more rows or features would add.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, columns)
        At least ten rows. A DataFrame may hold text and missing cells, as in `measure`.
    y : array, Series or DataFrame of shape (rows,) or (rows, targets)
        Numbers, or class labels, which are fitted as one-hot targets. Targets share one penalty.
    groups : array of shape (rows,), optional
        Rows of one group are held out together, in tuning too. Errors are then for new groups.
    standardize : bool, default True
        Whether to give columns zero mean and unit variance.
    lines : array of shape (rows,), optional
        Each row's line in its file, such as `Table.lines`, by which the findings then name it.
    rng : int or numpy.random.Generator, default 0
        The seed for folds and subsets.

    Returns
    -------
    Diagnosis
        Print it for the findings.
    """
    require_flags(standardize=standardize)
    seed, table = seed_of(rng), Dataset.of(X, y, groups=groups)
    _check_enough(table)
    names = RowNames(None if lines is None else _checked_lines(lines, len(table)))
    data = table.encoded_whole(standardize=standardize)
    if not np.ptp(data.X, axis=0).any():
        raise ValueError("Every feature is constant, so nothing can be fitted. Add others.")
    layout, level_codes = table.X.layout(), table.X.codes
    del table  # a DataFrame's numbers were copied, and are not needed again
    evidence = gather(data, layout, level_codes, standardize=bool(standardize), seed=seed)
    return Diagnosis(
        **vars(evidence),
        findings=find(evidence, names),
        notes=tuple(_notes(evidence, standardize)),
        row_names=names,
        standardize=bool(standardize),
        seed=seed,
    )


def _check_enough(table: Dataset[Columns]) -> None:
    n, d = table.X.shape
    if n < _FEWEST_ROWS:
        raise ValueError(f"A diagnosis needs at least {_FEWEST_ROWS} rows, and there are {n}.")
    if (table.n_groups or _FEWEST_GROUPS) < _FEWEST_GROUPS:
        raise ValueError(
            f"There are {table.n_groups} groups, and tuning on some while testing on others "
            f"needs {_FEWEST_GROUPS}. Choose a finer grouping, or none."
        )
    if not np.ptp(table.y, axis=0).any():
        raise ValueError(
            f"The target is {table.y[0, 0]:g} in every row, so there is nothing to predict. "
            "Choose another target."
        )
    require_memory({"the rows, or drop columns": 3 * n * d + 6 * min(n, d) ** 2})


def _checked_lines(lines: ArrayLike, rows: int) -> Ints:
    numbers = np.array(lines)
    if numbers.shape != (rows,) or numbers.dtype.kind not in "iu":
        raise ValueError(
            f"lines must hold a whole number for each of the {rows} rows, but has shape "
            f"{numbers.shape} and type {numbers.dtype}."
        )
    numbers.setflags(write=False)
    return numbers


def _notes(found: Evidence, standardize: bool) -> Iterator[str]:
    if found.groups:
        yield f"Errors are for new groups: the {found.groups:,} groups were held out in folds."
    elif found.duplicates and found.duplicates.optimistic_error is not None:
        yield "Errors come from five folds, which keep the copies of a row together."
    else:
        yield "Errors come from holding out each row in turn, as if rows were independent."
    yield "Ridge's error includes the cost of choosing its penalty, measured on nested folds."
    yield (
        "Features were standardised, and the penalty is on that scale."
        if standardize
        else "Features were used in their own units, so the penalty falls hardest on small ones."
    )
    if len(found.targets) > 1 and not found.is_labels:
        yield "Errors are averaged over the targets, so those with large units count for most."
    if found.compared_on < found.rows:
        yield (
            "Subsets of columns and of rows, early stopping and text columns were tried on a "
            f"random {found.compared_on:,} of the {found.rows:,} rows."
        )
    yield from found.derived_notes
    # The forecast's first notes are on the columns, and have been given.
    n_given = len(found.id_columns) + len(found.pooling_notes) + len(found.derived_notes)
    for note in found.forecast.attrs["notes"][n_given:]:
        yield f"Forecast: {note}"


def _wild(wild: WildRows | None, names: RowNames) -> dict[str, Any] | None:
    return asdict(wild) | {"rows": names.numbers(wild.rows)} if wild else None


def _plain(curve: RiskCurve) -> dict[str, list[float]]:
    (axis,) = curve.axes
    keys = {axis: "at", "test": "error", "min_norm": "min_norm", "stderr": "stderr"}
    return {key: curve[name].values.tolist() for name, key in keys.items() if name in curve}
