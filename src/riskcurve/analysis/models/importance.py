"""Which columns carry the signal: how much a model loses when one column is shuffled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from riskcurve._random import stream
from riskcurve.analysis.models.scoring import ScoredModels
from riskcurve.analysis.models.study import Study
from riskcurve.linalg.blas import column_squares, dense
from riskcurve.linalg.design import chunks
from riskcurve.selection.metrics import MSE, standard_error_of_mean
from riskcurve.tables.encoding import Columns
from riskcurve.tables.frames import UnencodedFrame, as_pandas

# To bound the cost, only so many columns are shuffled, on so many held-out rows.
_MOST_COLUMNS = 40
_MOST_ROWS = 600
# A column counts if its rise is this many standard errors, and this share of the largest rise.
_STDERRS = 2.0
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class Importance:
    """With `column` shuffled, the held-out squared error grows by the share `rise` ± `stderr`.

    Columns that repeat each other cover for each other, so each may show little.
    """

    column: str
    rise: float
    stderr: float


def importances(models: ScoredModels, name: str) -> tuple[Importance, ...]:
    """The columns that clearly matter to a model, the greatest first."""
    curve, study = models.curves[name], models.study
    data, rng = curve.plan.data, stream(study.seed)
    columns = _likeliest_columns(study)
    shuffled = [None, *columns]  # the first copy of the rows is left as it is
    per_fold = _MOST_ROWS // len(curve.plan.folds)
    losses, tested = [], []
    for fold, (_, test) in enumerate(curve.plan.folds):
        model, rows = curve.model(fold), rng.permutation(test)[:per_fold]
        X, donors = dense(data.X[rows]), dense(data.X[rng.choice(len(data), len(rows))])
        predictions = []
        # Several shuffled copies are predicted at once, since a call can cost more than its rows.
        for part in chunks(len(shuffled), len(rows) * study.data.n_features, cells=2**20):
            copies = [_with_column(X, donors, column, study.layout) for column in shuffled[part]]
            stacked = model(_stacked(copies), "values")
            predictions.append(stacked.reshape(len(copies), len(rows), -1))
        losses.append(MSE.losses(data.y[rows], np.vstack(predictions)).T)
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


def _likeliest_columns(study: Study) -> list[int]:
    """All the table's columns or, if they are many, those most correlated with the targets."""
    sources, path = study.layout.sources, study.ridge.path
    explained = column_squares(path.design.transposed_times(path.y_reduced).T)
    explained /= np.where(path.design.squares > 0, path.design.squares, np.inf)
    by_column = np.zeros(int(sources.max()) + 1)
    np.maximum.at(by_column, sources, explained)
    return np.sort(np.argsort(-by_column, kind="stable")[:_MOST_COLUMNS]).tolist()


def _with_column(X: Any, donors: Any, column: int | None, layout: Columns) -> Any:
    """The rows of X, with one of the table's columns, or none, taken from the rows `donors`."""
    if not isinstance(X, UnencodedFrame):
        return X if column is None else np.where(layout.sources == column, donors, X)
    frame = as_pandas(X.native).reset_index(drop=True)
    if column is not None and layout.labels is not None:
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
