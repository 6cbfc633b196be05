"""`measure`: the error curve of a real table."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._checks import require_flags
from riskcurve._types import Seed
from riskcurve.curves.cache import Cache, Folder
from riskcurve.curves.experiment import Experiment
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sample import Sample, split_sample
from riskcurve.curves.sizes import SizeLike, Sizes, checked_count, parse_sizes
from riskcurve.curves.splits import group_codes
from riskcurve.curves.streamed import StreamedExperiment
from riskcurve.curves.trials import run_experiment
from riskcurve.curves.wide import MAX_FEATURES
from riskcurve.curves.workers import on_cluster, worker_count
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import MinNorm
from riskcurve.learners.sgd import SGD
from riskcurve.problems.features import FeatureMap, FirstFeatures
from riskcurve.tables.tall import Chunks

# The default repeats test this many rows in all, within these bounds.
_TESTED_ROWS, _FEWEST_REPEATS, _MOST_REPEATS = 4000, 10, 200
# Where each size needs its own fit, they also stop at about this many fits.
_MOST_FITS, _MOST_REFITS = 10_000, 200


def measure(
    X: pd.DataFrame | ArrayLike | Chunks,
    y: pd.DataFrame | pd.Series | ArrayLike,
    learner: Any = MinNorm(),
    *,
    n: SizeLike | None = None,
    d: SizeLike | None = None,
    features: FeatureMap = FirstFeatures(),
    test: float | tuple[Any, Any] | None = None,
    groups: ArrayLike | None = None,
    shuffle: bool = True,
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
        An array must be finite. In a DataFrame, text becomes a 0/1 column for each level, and
        missing numbers are filled with the mean of the training pool. The chunks of `read_tall`
        are measured without being held.
    y : array, Series or DataFrame of shape (rows,) or (rows, targets)
        Numbers, or class labels (text or categorical), which are fitted as one-hot targets.
    learner : learner or scikit-learn regressor, default MinNorm()
        A scikit-learn regressor is cloned and refitted at every point.
    n, d : int, sequence of int or "all", optional
        Training rows and features; a sequence or "all" makes an axis. By default, the whole
        training pool and every encoded column.
    features : feature map, default FirstFeatures()
        How d features are made of the columns. A random map is drawn afresh in each repeat.
    test : float, int or (X_test, y_test), optional
        A share of the rows, a count of them, or a separate test set. By default, all rows that
        the largest n leaves over, or a fifth of the rows if n is "all" or omitted.
    groups : array of shape (rows,), optional
        No group is on both sides of a split, nor of the folds that tune an "auto" learner.
    shuffle : bool, default True
        If False, train on the first n rows and test on the last, and tune in that order too.
        With a separate test set it only keeps the rows in their order.
    intercept : bool, default True
        Whether to fit an unpenalised intercept.
    standardize : bool, default False
        Whether to give columns zero mean and unit variance on each training pool.
    norm : bool, default False
        Whether to add the field ``norm``: the length of the coefficients, without the intercept,
        as a root mean square over repeats and targets.
    repeats : int, optional
        By default from 10 for large tables to 200 for small ones, and 1 if nothing is random or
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
        ``test``, ``train`` and ``rank``; over several repeats ``median``, ``low``, ``high``,
        ``stderr`` and ``sampling_variance``; ``error_rate`` for labels; a tuned parameter's value.
    """
    require_flags(shuffle=shuffle, intercept=intercept, standardize=standardize, norm=norm)
    if not isinstance(features, FeatureMap):
        raise ValueError(
            f"features must be a feature map such as RandomSubset(), not {features!r}."
        )
    if not isinstance(learner, Learner):
        from riskcurve.curves.refitting import checked_intercept  # scikit-learn is slow to import

        intercept = checked_intercept(learner, intercept)
    table = Sample.of(X, y)
    codes = None if groups is None else group_codes(groups, len(table))
    tested, splits, rows = split_sample(table, test, n, codes, shuffle)
    columns = _feature_counts(d, table.columns.width, features)
    experiment = (StreamedExperiment if isinstance(X, Chunks) else Experiment)(
        table, tested, splits, codes, features, learner, rows.values, columns.values,
        intercept, standardize, ordered=not shuffle, norms=norm,
    )  # fmt: skip
    if isinstance(X, Chunks) and (worker_count(n_jobs, 2) > 1 or on_cluster()):
        raise ValueError("A table read in chunks is measured by one process: ask for no workers.")
    count = _repeat_count(experiment, repeats)
    kept = Cache.of(cache, rng, *experiment.content(), count > 1)
    return label_curve(
        run_experiment(experiment.seeded(kept.seed), count, n_jobs, kept),
        source="measurement",
        learner=learner,
        n=rows,
        d=columns,
        seed=kept.seed,
        repeats=count,
        notes=_notes(experiment, repeats, count),
        **_inputs(experiment),
    )


def _feature_counts(d: SizeLike | None, width: int, features: FeatureMap) -> Sizes:
    sizes = parse_sizes(d, "d", width)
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


def _repeat_count(experiment: Experiment, asked: int | None) -> int:
    splits, learner = experiment.splits, experiment.learner
    varies = splits.vary(experiment.n) or experiment.features.is_random
    if asked is not None:
        asked = checked_count(asked, "repeats")
        may_vary = varies or not isinstance(learner, Learner) or isinstance(learner, SGD)
        return asked if may_vary or (learner.setting == "auto" and not experiment.ordered) else 1
    if not varies or isinstance(experiment, StreamedExperiment):
        return 1
    wanted = _TESTED_ROWS / min(splits.held, int(experiment.n[-1]))
    if not isinstance(learner, MinNorm):
        fits = _MOST_FITS if isinstance(learner, Learner) else _MOST_REFITS
        wanted = min(wanted, fits / (len(experiment.n) * len(experiment.d)))
    count = min(max(math.ceil(wanted), _FEWEST_REPEATS), _MOST_REPEATS)
    return count if splits.cycle > count else math.ceil(count / splits.cycle) * splits.cycle


def _notes(experiment: Experiment, asked: int | None, repeats: int) -> Iterator[str]:
    table, splits = experiment.table, experiment.splits
    if asked not in (None, repeats):
        yield f"Nothing in this job is random, so it made one pass and not {asked}."
    if (table.targets.values == table.targets.values[0]).all():
        yield "The target is the same in every row, so there is nothing to predict."
    if isinstance(experiment, StreamedExperiment) and table.targets.classes is not None:
        yield "A table read in chunks gives the squared error of the labels, and no error rate."
    if isinstance(experiment, StreamedExperiment) and experiment.learner.setting == "auto":
        yield "In chunks, the penalty is tuned by generalised cross-validation, not leave-one-out."
    if experiment.groups is None:
        return
    if experiment.tested is not table:
        yield "With a separate test set, groups serve only to tune an 'auto' learner."
    elif experiment.ordered and (unused := len(table) - splits.pool - splits.held):
        yield f"Later rows left untested because their group was trained on: {unused}."


def _inputs(experiment: Experiment) -> dict[str, Any]:
    table = experiment.table
    return {
        "rows": len(table),
        "columns": table.columns.width,
        "targets": len(table.targets.names),
        "target_variance": table.targets.values.var(axis=0).mean(),
        "test_rows": experiment.splits.held,
        "test_given": experiment.tested is not table,
        "groups": None if experiment.groups is None else experiment.groups.max() + 1,
        "features": experiment.features,
        "shuffle": not experiment.ordered,
        "intercept": experiment.intercept,
        "standardize": experiment.standardize,
    }
