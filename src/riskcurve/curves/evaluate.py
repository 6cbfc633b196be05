"""Score a learner at every size of a task, by the cheapest exact route.

Least squares and ridge at a fixed penalty are nested: one factorisation gives every number of
features, or every number of rows. `routes` says when that pays. Whatever sizes such a path leaves
out are fitted separately.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.curves import tuned_rows
from riskcurve.curves.interpolation import Interpolation
from riskcurve.curves.routes import Route, can_share_gram, cheapest_route, is_worth_compressing
from riskcurve.curves.scores import Scoreboard, Scores, Task
from riskcurve.learners.base import FitOptions, FittedPath, Learner
from riskcurve.learners.filters import MinNorm, Ridge
from riskcurve.learners.linear import LinearPath
from riskcurve.linalg.design import chunks, leading_designs
from riskcurve.linalg.paths import Fits, over_columns, over_rows
from riskcurve.selection.bandwidth import with_tuned_bandwidth
from riskcurve.selection.tuning import tune
from riskcurve.tables.dataset import Dataset


def evaluate(learner: Learner, task: Task, n: Ints, d: Ints, seed: int = 0) -> Scores:
    """Fit the first n rows and d features for each pair of these rising sizes.

    A fit that draws batches or folds has a stream of its own, named by `seed` and its sizes, so
    its score does not depend on which other sizes are listed.
    """
    task = replace(
        task,
        train=_corner(task.train, n[-1], d[-1]),
        test=_corner(task.test, len(task.test), d[-1]),
        noise_gains=task.noise_gains and learner.is_spectral and not learner.is_tuned,
    )
    # Scores can be interpolated between values of the parameter only if they are smooth in it. An
    # error rate or an AUC moves in jumps, and descent with a given step size may oscillate.
    is_smooth = task.is_squared and not task.has_error_rate and task.step_size is None
    values = Interpolation.of(learner.values, is_smooth=is_smooth and learner.is_smooth)
    penalties = learner.penalties(values.fitted)
    route = cheapest_route(penalties, task, n, d)
    grid = len(n), len(d), len(values.fitted)
    compress = learner.is_linear and is_worth_compressing(task, grid, route)
    board = Scoreboard(
        task, grid, linear=learner.is_linear, tuned=learner.is_tuned, compress=compress
    )
    if penalties is not None and route is not Route.SEPARATE:
        for k, penalty in enumerate(penalties):
            _fit_nested(board, route, n, d, k, penalty)
    elif learner == Ridge("auto") and len(n) > 1:
        _fit_tuned_over_rows(board, n, d)
    elif not learner.is_linear and len(n) > 1 and not task.norms:
        _fit_over_rows(learner, values.fitted, board, n, d)
    # Each of those routes leaves out the sizes that are too awkward for it.
    has_threshold = False
    for i in np.flatnonzero(~board.is_filled.all(axis=(1, 2))).tolist():
        places = np.flatnonzero(~board.is_filled[i].all(axis=1))
        trains = _training_sets(learner, task, int(n[i]), d[places])
        for j, train in zip(places.tolist(), trains, strict=True):
            has_threshold = _fit_separately(learner, values.fitted, board, (i, j), train, seed)
    scores = values.applied(board.scores).in_metric(task, n)
    if has_threshold and task.ranks and scores.rank is None:
        return replace(scores, rank=_ranks(task, n, d))
    return scores


def _corner(data: Dataset[Any], n: int, d: int, scale: float = 1.0) -> Dataset[Any]:
    """The first `n` rows and `d` features."""
    data = data if n == len(data) else data.take(slice(n))
    if d == data.n_features and scale == 1:
        return data
    return data.with_features(_scaled(data.X[:, :d], scale))


def _training_sets(learner: Learner, task: Task, n: int, d: Ints) -> Iterator[Dataset[Any]]:
    """The first n rows at each number of features. For a filter, they share their Gram matrix."""
    train = _corner(task.train, n, d[-1])
    is_plain = isinstance(train.X, np.ndarray) and not train.n_represented
    if is_plain and learner.is_spectral and can_share_gram(task, d):
        for design in leading_designs(train.X, d, task.intercept, train.weights):
            yield replace(train, X=design.X, known_design=design)
    else:
        yield from (_corner(train, n, size, task.scale_at(size)) for size in d.tolist())


def _scaled(X: Floats, scale: float) -> Floats:
    return X if scale == 1 else X * scale


def _ranks(task: Task, n: Ints, d: Ints) -> Ints | None:
    """The rank of the design at each pair of sizes."""
    X, y = np.asarray(task.train.X, float), task.train.y[:, :1]
    bare = Task(Dataset(X, y), Dataset(X[:1], y[:1]), intercept=task.intercept)
    return evaluate(MinNorm(), bare, n, d).rank


def _fit_nested(board: Scoreboard, route: Route, n: Ints, d: Ints, k: int, penalty: float) -> None:
    """Score ridge at the k-th penalty along nested paths, as far as they go."""
    task = board.task
    options = {"intercept": task.intercept, "gains": task.noise_gains, "norms": task.norms}
    scales = np.array([task.scale_at(size) for size in d]) if task.scale else np.ones(len(d))
    alphas = penalty / scales**2  # the paths run on the unscaled features
    if route is Route.COLUMNS:
        for i, rows in enumerate(n.tolist()):
            train, X_new = _corner(task.train, rows, d[-1]), board.rows_to_predict(rows)
            path = over_columns(
                train.X, train.y, X_new, d, weights=train.weights, alpha=alphas[0], **options
            )
            for part, fits in _numbered(path):
                board.record_linear((i, part, k), rows, _with_scale(fits, scales[part]))
        return
    for j, columns in enumerate(d.tolist()):
        train, X_new = _corner(task.train, n[-1], columns), board.X[:, :columns]
        path = over_rows(
            train.X, train.y, X_new, n, weights=train.weights, alpha=alphas[j], **options
        )
        for part, fits in _numbered(path):
            board.record_linear((part, j, k), n[part], _with_scale(fits, scales[j]))


def _fit_tuned_over_rows(board: Scoreboard, n: Ints, d: Ints) -> None:
    """Score tuned ridge at the sizes that `tuned_rows` can take."""
    task, chosen = board.task, board.scores.chosen
    assert chosen is not None
    for j, columns in enumerate(d.tolist()):
        scale = task.scale_at(columns)
        train = _corner(task.train, n[-1], columns, scale)
        if not tuned_rows.is_suited(train, n):
            continue
        X_new = _scaled(board.X[:, :columns], scale)
        for places, alphas, fits in tuned_rows.tuned_over_rows(
            train, X_new, n, intercept=task.intercept
        ):
            chosen[places, j, 0] = alphas
            board.record_linear((places, j, 0), n[places], fits)


def _fit_over_rows(learner: Learner, values: Floats, board: Scoreboard, n: Ints, d: Ints) -> None:
    """Score a model that is not linear at every n at once, if it can do that."""
    task = board.task
    for j, columns in enumerate(d.tolist()):
        scale = task.scale_at(columns)
        train, test = (_corner(data, len(data), columns, scale) for data in (task.train, task.test))
        for k, value in enumerate(values):
            done = 0
            for fitted, predicted in learner.predictions_over_rows(
                train, test.X, n, value, task.intercept
            ):
                part = slice(done, done + len(fitted))
                done = part.stop
                board.record_train((part, j, k), n[part], fitted)
                board.record_test((part, j, k), predicted)


def _numbered(batches: Iterator[Fits]) -> Iterator[tuple[slice, Fits]]:
    """Each batch of fits, with its positions among them all."""
    done = 0
    for fits in batches:
        yield slice(done, done + len(fits.rank)), fits
        done += len(fits.rank)


def _with_scale(fits: Fits, scale: Floats) -> Fits:
    return fits if fits.norm is None else replace(fits, norm=fits.norm / scale**2)


def _fit_separately(
    learner: Learner,
    values: Floats,
    board: Scoreboard,
    cell: tuple[int, int],
    train: Dataset[Any],
    seed: int,
) -> bool:
    """Score one size at each of `values`, and say whether the model has a threshold.

    `cell` is the size's place in the grid.
    """
    task, (i, j), n, d = board.task, cell, len(train), train.n_features
    scale = task.scale_at(d)
    step_size = task.step_size(n, d) if task.step_size else None
    options = FitOptions(task.intercept, seed, (n, d + task.n_merged), step_size)
    learner = with_tuned_bandwidth(learner, train, options)
    path = learner.fit(train, options) if task.noise_gains else learner.solve(train, options)
    values = values[:, None]
    if board.scores.chosen is not None:
        board.scores.chosen[i, j] = chosen = tune(path).value.item()
        values = np.where(np.isnan(values), chosen, values)
    if learner.is_linear:
        assert isinstance(path, LinearPath)
        X_new = _scaled(board.rows_to_predict(n)[:, :d], scale)
        for part, fits in _numbered(_linear_fits(path, X_new, values, task)):
            board.record_linear((i, j, part), n, fits)
    else:
        _record_predictions(path, _corner(task.test, len(task.test), d, scale), values, board, i, j)
    return path.has_threshold


def _linear_fits(path: LinearPath, X: Floats, values: Floats, task: Task) -> Iterator[Fits]:
    predict = path.predictor(X, len(values))
    cells_each = (X.shape[0] + min(path.data.X.shape)) * path.data.y.shape[1]
    # A filter's values go a few at a time, to stay in the cache. Those of SGD share one run.
    cells_at_once = 2**19 if path.learner.is_spectral else 2**24
    for part in chunks(len(values), cells_each, cells=cells_at_once):
        some = values[part]
        on_test, on_train = path.noise_gains(X, some) if task.noise_gains else (None, None)
        rank = np.full(len(some), path.rank if task.ranks else 0)
        norm = path.squared_norm(some) if task.norms else None
        yield Fits(predict(some), path.residual_squares(some), rank, on_test, on_train, norm)


def _record_predictions(
    path: FittedPath, test: Dataset[Any], values: Floats, board: Scoreboard, i: int, j: int
) -> None:
    """Score any model, by predicting its training rows and the test rows."""
    task, place = board.task, (i, j, slice(None))

    def predicted(data: Dataset[Any], response: Any) -> Floats:
        return path.predictor(data.X, len(values), response)(values)

    board.record_train(place, len(path.data), predicted(path.data, task.metric.response))
    # A classifier may decide by a threshold of its own, and not by the largest probability.
    asks_labels = task.has_error_rate and path.learner.is_classifier
    board.record_test(
        place,
        predicted(test, task.metric.response),
        labels=predicted(test, "labels") if asks_labels else None,
        norm=path.squared_norm(values) if task.norms else None,
    )
