"""Which columns carry the signal: how much a model loses when one column is shuffled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from riskcurve._random import stream
from riskcurve.analysis.models.comparison import Comparison
from riskcurve.linalg.blas import column_squares, dense
from riskcurve.linalg.design import chunks
from riskcurve.selection.metrics import MSE, standard_error_of_mean
from riskcurve.tables.frames import UnencodedFrame, as_pandas

_MOST_COLUMNS, _MOST_ROWS = 40, 600
# A column counts if its rise is this many standard errors, and this share of the largest rise.
_STDERRS, _LEAST_SHARE = 2.0, 0.02


@dataclass(frozen=True)
class Importance:
    """With `column` shuffled, the held-out squared error grows by the share `rise` ± `stderr`.

    Columns that repeat each other cover for each other, so each may show little.
    """

    column: str
    rise: float
    stderr: float


def importances(comparison: Comparison, model: str) -> tuple[Importance, ...]:
    """The columns that clearly matter to a model, the greatest first."""
    curve, study = comparison.curves[model], comparison.study
    data, rng = curve.plan.data, stream(study.seed)
    columns = _likeliest_columns(comparison)
    per_fold, losses, tested = _MOST_ROWS // len(curve.plan.folds), [], []
    for fold, (_, test) in enumerate(curve.plan.folds):
        fitted, rows = curve.model(fold), rng.permutation(test)[:per_fold]
        X, donors, each = dense(data.X[rows]), dense(data.X[rng.choice(len(data), len(rows))]), []
        # Several shuffled copies are predicted at once, since a call can cost more than its rows.
        for part in chunks(len(columns) + 1, len(rows) * study.data.n_features, cells=2**20):
            copies = [
                _with_column(X, donors, column, comparison) for column in [-1, *columns][part]
            ]
            each.append(fitted(_stacked(copies), "values").reshape(len(copies), len(rows), -1))
        losses.append(MSE.losses(data.y[rows], np.vstack(each)).T)
        tested.append(rows)
    by_row = np.vstack(losses)
    rises = (by_row[:, 1:] - by_row[:, :1]) / max(by_row[:, 0].mean(), 1e-12 * data.target_variance)
    groups = None if data.groups is None else data.groups[np.concatenate(tested)]
    means, stderrs = rises.mean(axis=0), standard_error_of_mean(rises, groups)
    is_clear = (means > _STDERRS * stderrs) & (means > _LEAST_SHARE * means.max())
    return tuple(
        Importance(study.column_names[columns[k]], float(means[k]), float(stderrs[k]))
        for k in np.argsort(-means, kind="stable")
        if is_clear[k]
    )


def _likeliest_columns(comparison: Comparison) -> list[int]:
    """All the table's columns or, if they are many, those most correlated with the targets."""
    sources, path = comparison.study.layout.sources, comparison.study.ridge.path
    explained = column_squares(path.design.transposed_times(path.y_reduced).T)
    explained /= np.where(path.design.squares > 0, path.design.squares, np.inf)
    by_column = np.zeros(int(sources.max()) + 1)
    np.maximum.at(by_column, sources, explained)
    return np.sort(np.argsort(-by_column, kind="stable")[:_MOST_COLUMNS]).tolist()


def _with_column(X: Any, donors: Any, column: int, comparison: Comparison) -> Any:
    """The rows of X, with one of the table's columns taken from other rows; with none for -1."""
    layout = comparison.study.layout
    if not isinstance(X, UnencodedFrame):
        return np.where(layout.sources == column, donors, X)
    frame = as_pandas(X.native).reset_index(drop=True)
    if column >= 0 and layout.labels is not None:
        label = layout.labels[column]
        frame = frame.copy()
        frame[label] = as_pandas(donors.native)[label].array
    return frame


def _stacked(copies: list[Any]) -> Any:
    return (
        np.vstack(copies)
        if isinstance(copies[0], np.ndarray)
        else UnencodedFrame(pd.concat(copies, ignore_index=True))
    )
