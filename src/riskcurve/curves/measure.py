"""`measure`: the error curve of a real table."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._checks import checked_count, require_flags
from riskcurve._types import Seed
from riskcurve.curves.experiment import EncodingExperiment, Experiment, Holdout, run_experiment
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import SizeLike, Sizes, feature_counts, parse_sizes
from riskcurve.curves.streamed import StreamedExperiment
from riskcurve.curves.wide import MAX_FEATURES
from riskcurve.learners.base import Learner, as_learner
from riskcurve.learners.filters import MinNorm
from riskcurve.problems.features import FeatureMap, FirstFeatures
from riskcurve.runner.cache import Cache, Folder
from riskcurve.runner.workers import on_cluster, worker_count
from riskcurve.selection.function_metric import as_metric
from riskcurve.selection.metrics import MSE, Metric
from riskcurve.selection.schemes import Validation
from riskcurve.tables.chunks import ChunkedColumns, Chunks
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.encoding import Columns
from riskcurve.tables.frames import UnencodedFrame, collected, is_frame
from riskcurve.tables.targets import Target, could_be_classes

# The default repeats are enough to test this many rows in all, within the two bounds.
_TESTED_ROWS = 4000
_FEWEST_REPEATS = 10
_MOST_REPEATS = 200
# A costly job takes only the repeats that fit in this many operations, which is some ten seconds.
_DEFAULT_COST = 2e10
_FEWEST_IF_COSTLY = 5


def measure(
    X: pd.DataFrame | ArrayLike | Chunks,
    y: pd.DataFrame | pd.Series | ArrayLike,
    learner: Any = MinNorm(),
    *,
    n: SizeLike | None = None,
    d: SizeLike | None = None,
    metric: str | Callable[..., float] | Metric = "mse",
    sample_weight: ArrayLike | None = None,
    features: FeatureMap = FirstFeatures(),
    test: float | tuple[Any, Any] | None = None,
    groups: ArrayLike | None = None,
    time: str | ArrayLike | None = None,
    shuffle: bool | None = None,
    intercept: bool = True,
    standardize: bool = False,
    norm: bool = False,
    repeats: int | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    cache: Folder | None = None,
) -> RiskCurve:
    """Measure train and test error on a real table, at every size asked for.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, columns)
        An array must be finite. In a DataFrame (pandas, Polars or Arrow), text becomes a 0/1 column
        for each level, a missing number is filled from the row's other cells, and text that
        only names rows is left out. The chunks of `read_tall` are measured without being held.
    y : array, Series or DataFrame of shape (rows,) or (rows, targets)
        Numbers, or class labels, whose splits are stratified. Text and categoricals are labels. So
        are two values, or a few whole numbers, if the learner or the metric needs classes. A
        regressor fits labels as one-hot targets.
    learner : learner or scikit-learn estimator, default MinNorm()
        A scikit-learn regressor, classifier or pipeline is cloned and refitted at every point. It
        is given a DataFrame as it is if it can take that, and else the encoded array.
    n, d : int, sequence of int or "all", optional
        Training rows and features; a sequence or "all" makes an axis. By default, the whole
        training pool and every encoded column.
    metric : str, function or Metric, default "mse"
        "mse", "rmse", "mae", "r2", "correlation", "log_loss", "error_rate", "auc",
        "average_precision", or a function of truth and prediction.
    sample_weight : array of shape (rows,), optional
        Each row's weight in fitting, tuning and scoring. Rows of weight 0 are left out, and those
        of a separate test set count equally.
    features : feature map, default FirstFeatures()
        How d features are made of the columns. A random map is drawn afresh in each repeat.
    test : float, int or (X_test, y_test), optional
        A share of the rows, a count of them, or a separate test set. By default, all rows that
        the largest n leaves over, or a fifth of the rows if n is "all" or omitted.
    groups : array of shape (rows,), optional
        No group is on both sides of a split, nor of the folds that tune an "auto" learner.
    time : str or array of shape (rows,), optional
        A column of X, or a time for each row. Rows are put in that order, and not shuffled.
    shuffle : bool, optional
        If False, train on the first n rows and test on the last, and tune in that order too.
        With a separate test set it only keeps the rows in their order. If True, rows are taken
        to be independent. By default, rows that depend on their neighbours in time are tested
        forward, and near-copies are held out together.
    intercept : bool, default True
        Whether to fit an unpenalised intercept.
    standardize : bool, default False
        Whether to give columns zero mean and unit variance on each training pool.
    norm : bool, default False
        Whether to add the field ``norm``: the length of the coefficients, without the intercept,
        as a root mean square over repeats and targets.
    repeats : int, optional
        By default from 5 for large jobs to 200 for small ones, and 1 if nothing is random or
        X comes in chunks.
    rng : int or numpy.random.Generator, optional
        The seed, which the result records even if none is given.
    n_jobs : int, optional
        Workers for the repeats and the grid, as in joblib. It does not change the result.
    cache : path, optional
        A folder for finished repeats. The same call then goes on from where it stopped.

    Returns
    -------
    RiskCurve
        ``test`` and ``train``, in the metric; over several repeats ``median``, ``low``, ``high``,
        ``stderr`` and ``sampling_variance``; ``rank`` for a linear model; ``error_rate`` beside
        the squared error of labels; a tuned parameter's value.
    """
    require_flags(intercept=intercept, standardize=standardize, norm=norm)
    if not isinstance(features, FeatureMap):
        raise ValueError(
            f"features must be a feature map such as RandomSubset(), not {features!r}."
        )
    learner, metric = as_learner(learner), as_metric(metric)
    check_pair(learner, metric)
    dataset = partial(
        Dataset.of_features, y=y, sample_weight=sample_weight, groups=groups,
        needs_classes=needs_classes(y, learner, metric),
    )  # fmt: skip
    keeps_columns = d is None and features == FirstFeatures() and not standardize
    X = X if isinstance(X, Chunks) else collected(X)
    kind, data, notes = _prepared(X, dataset, learner, test, n, keeps_columns=keeps_columns)
    is_split_given = isinstance(test, tuple | list) and time is None
    if shuffle is not None:
        require_flags(shuffle=shuffle)
    validation = Validation.of(data, X, time, True if is_split_given else shuffle)
    data = validation.arranged(data).without_zero_weights()
    shuffle = validation.kind != "time" if shuffle is None else shuffle
    if validation.is_found:
        notes.append(validation.note)
    if kind is StreamedExperiment and (worker_count(n_jobs, 2) > 1 or on_cluster()):
        raise ValueError("A table read in chunks is measured by one process: ask for no workers.")
    metric = metric.for_data(data)
    check_grades(data, learner, metric)
    holdout, rows = Holdout.of(data, test, n, shuffle=shuffle)
    columns = _checked_feature_counts(d, data.n_features, features)
    experiment = kind(
        holdout,
        learner,
        n=rows.values,
        d=columns.values,
        metric=metric,
        intercept=learner.fits_intercept(intercept),
        norms=norm,
        features=features,
        standardize=standardize,
    )
    count = _repeat_count(experiment, repeats, shuffle)
    store = Cache.of(cache, rng, *experiment.content(), count > 1)
    try:
        fields, n_scored = run_experiment(experiment, count, store, n_jobs)
    except Exception as error:
        # The notes say how X was encoded, which may be why an estimator failed on it.
        for note in notes:
            error.add_note(note)
        raise
    return label_curve(
        fields,
        source="measurement",
        learner=learner,
        metric=metric,
        n=rows,
        d=columns,
        seed=store.seed,
        repeats=n_scored,
        notes=[*notes, *_notes(experiment, repeats, count, n_scored)],
        **holdout.record(),
        baseline=_baseline(holdout, metric),
        weighted=data.weights is not None,
        features=features,
        shuffle=shuffle,
        validation=validation.kind,
        intercept=experiment.intercept,
        standardize=standardize,
    )


def check_pair(learner: Learner, metric: Metric) -> None:
    """Refuse a metric that needs what the learner cannot give."""
    if metric.response == "probabilities" and not learner.has_probabilities:
        raise ValueError(
            f"The metric {metric.name!r} needs probabilities, which {learner.label} does not give. "
            "Use BoostedTrees() or a classifier with predict_proba, or the metric 'auc'."
        )


def needs_classes(y: Any, learner: Learner | None, metric: Metric) -> bool:
    """Whether a target of numbers is to be taken as class labels."""
    if (learner is not None and learner.is_classifier) or metric.needs_classes:
        return True
    return metric.prefers_classes and could_be_classes(Target.of(y).encode(y))


def check_grades(data: Dataset[Any], learner: Learner, metric: Metric) -> None:
    """Refuse a metric of numbers for a classifier of grades, such as 1 to 5.

    The score would seem to be in units of grades, though it is that of their 0/1 columns.
    """
    classes = data.target.classes
    are_grades = classes is not None and len(classes) > 2 and classes.dtype.kind in "iuf"
    if are_grades and learner.is_classifier and metric.response == "values" and metric != MSE:
        raise ValueError(
            f"The metric {metric.name!r} compares numbers, and {learner.label} predicts classes. "
            "Use a regressor, the metric 'error_rate', or a function of the labels such as "
            "scikit-learn's mean_absolute_error."
        )


def _prepared(
    X: Any,
    dataset: Callable[[Any], Dataset[Any]],
    learner: Learner,
    test: object,
    n: SizeLike | None,
    *,
    keeps_columns: bool,
) -> tuple[type[Experiment], Dataset[Any], list[str]]:
    """The kind of experiment that X calls for, its dataset, and notes on how X was taken.

    A learner may take a DataFrame unencoded only if the job `keeps_columns` as they are.
    """
    if isinstance(X, Chunks):
        data = dataset(ChunkedColumns.of(X))
        if data.weights is not None:
            raise ValueError(
                "A table read in chunks takes no weights: measure a sample of its rows."
            )
        return StreamedExperiment, data, [*data.X.layout.notes]
    notes = []
    X_test = collected(test[0]) if isinstance(test, tuple | list) and len(test) == 2 else None
    if learner.may_take_frames and is_frame(X):
        if keeps_columns and (X_test is None or is_frame(X_test)):
            data = dataset(UnencodedFrame(X))
            least_n = int(parse_sizes(n, "n", len(data)).values[0])
            frame = learner.frame_to_fit(data, X_test, least_n)
            if not isinstance(frame, str):
                return Experiment, data.with_features(frame), []
            notes = [f"The estimator was given X encoded, as it refused the DataFrame ({frame})."]
        else:
            notes = ["With d, features or standardize, the estimator is given X as an array."]
    data = dataset(Columns.of(X))
    return EncodingExperiment, data, [*data.X.notes, *notes]


def _checked_feature_counts(d: SizeLike | None, width: int, features: FeatureMap) -> Sizes:
    sizes = feature_counts(d, width, features)
    if features.selects and sizes.largest > width:
        raise ValueError(
            f"d = {sizes.largest} is too large: X has {width} columns once encoded. Keep d to "
            f"{width} or less, or make more features with RandomFeatures or GaussianSketch."
        )
    if not features.selects and sizes.largest > MAX_FEATURES:
        raise ValueError(
            f"d = {sizes.largest:,} is too large: a random map makes at most {MAX_FEATURES:,} "
            "features. Reduce d."
        )
    return sizes


def _repeat_count(experiment: Experiment, asked: int | None, shuffle: bool) -> int:
    """The repeats that were `asked` for, or a default; one if they would all be the same."""
    splits, learner = experiment.holdout.splits, experiment.learner
    rows_vary = splits.vary(experiment.n) or experiment.features.is_random
    if asked is not None:
        asked = checked_count(asked, "repeats")
        fits_vary = not learner.is_spectral or (learner.is_tuned and shuffle)
        return asked if rows_vary or fits_vary else 1
    if not rows_vary or isinstance(experiment, StreamedExperiment):
        return 1
    wanted = _TESTED_ROWS / min(splits.n_test, int(experiment.n[-1]))
    wanted = min(wanted, learner.default_fits / math.prod(experiment.grid))
    count = min(max(math.ceil(wanted), _FEWEST_REPEATS), _MOST_REPEATS)
    if math.isfinite(experiment.cost):
        count = min(count, max(math.ceil(_DEFAULT_COST / experiment.cost), _FEWEST_IF_COSTLY))
    # Whole cycles of the splits test every row equally often.
    return count if splits.cycle > count else math.ceil(count / splits.cycle) * splits.cycle


def _baseline(holdout: Holdout, metric: Metric) -> float | None:
    """The score of always predicting the training rows' mean or, for classes, their shares."""
    if metric == MSE:  # the target's variance is recorded in its place
        return None
    pool, test = holdout.fixed_rows() or (slice(None), slice(None))
    mean = holdout.data.with_features(None, pool).target_mean
    tested = holdout.test_data.with_features(None, test)
    score = float(metric.score(tested.y, np.broadcast_to(mean, tested.y.shape), tested.weights))
    if not math.isfinite(score):
        return None
    return 0.0 if metric.perfect and abs(score) < 1e-12 else score  # an R^2 of 0, to rounding


def _notes(experiment: Experiment, asked: int | None, repeats: int, n_scored: int) -> Iterator[str]:
    holdout, data = experiment.holdout, experiment.holdout.data
    yield from experiment.metric.notes
    yield from experiment.learner.notes(experiment.shape[0])
    if asked not in (None, repeats):
        yield f"Nothing in this job is random, so it made one pass and not {asked}."
    if n_scored < repeats:
        yield (
            f"The metric is undefined on the test rows of {repeats - n_scored} of the {repeats} "
            "repeats, which are left out."
        )
    if data.has_classes and experiment.metric.response == "values" and experiment.metric != MSE:
        yield "The metric is computed on a 0/1 column for each class, and averaged over them."
    if data.has_classes and (rows := holdout.fixed_rows()):
        is_trained, y_test = data.y[rows[0]].any(axis=0), holdout.test_data.y[rows[1]]
        if n_new := np.count_nonzero(y_test @ is_trained == 0):
            yield f"Test rows whose class is not among the training rows: {n_new} of {len(y_test)}."
    if data.groups is not None and experiment.learner.has_ungrouped_folds:
        yield (
            "The estimator's own folds split the groups. Give it cv=GroupKFold() to keep them "
            "whole."
        )
    if (data.y == data.y[0]).all():
        yield "The target is the same in every row, so there is nothing to predict."
    if isinstance(experiment, StreamedExperiment) and data.has_classes:
        yield "A table read in chunks gives the squared error of the labels, and no error rate."
    if isinstance(experiment, StreamedExperiment) and experiment.learner.is_tuned:
        yield "In chunks, the penalty is tuned by generalised cross-validation, not leave-one-out."
    if data.groups is not None and holdout.has_test_set:
        yield "With a separate test set, groups serve only to tune an 'auto' learner."
    elif data.ordered and (n_unused := len(data) - holdout.n_rows):
        yield f"Later rows left untested because their group was trained on: {n_unused}."
