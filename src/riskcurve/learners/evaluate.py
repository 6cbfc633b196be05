"""Score a learner at every size of a task, by the cheapest exact route."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import Filter, MinNorm
from riskcurve.learners.fits import FilterPath, fit_path
from riskcurve.learners.routes import Route, cheapest_route
from riskcurve.learners.sweep import Sweep
from riskcurve.learners.task import Scores, Task
from riskcurve.learners.tuning import tune
from riskcurve.linalg.blas import column_squares
from riskcurve.linalg.design import Design, chunks
from riskcurve.linalg.paths import Fits, over_columns, over_rows, shorten_test
from riskcurve.linalg.solve import min_norm


def evaluate(learner: Learner, task: Task, n: Ints, d: Ints, rng: np.random.Generator) -> Scores:
    """Fit the first n rows and d columns for each pair of these rising sizes."""
    task = replace(
        task,
        X_test=task.X_test[:, : d[-1]],
        noise_gains=task.noise_gains and isinstance(learner, Filter) and learner.setting != "auto",
    )
    penalty = learner.penalty if isinstance(learner, Filter) else None
    route = cheapest_route(penalty, task, n, d)
    sweep = Sweep.of(learner, may_interpolate=not task.labels and task.step_size is None)
    sheet = _Sheet(task, n, d, len(sweep.computed), learner.setting == "auto", route)
    if route is Route.COLUMNS:
        for i, rows in enumerate(n):
            fits = over_columns(
                task.X[:rows, : d[-1]],
                task.y[:rows],
                sheet.X_test,
                d,
                intercept=task.intercept,
                alpha=(penalty or 0) / _scale(task, d[-1]) ** 2,
                gains=task.noise_gains,
            )
            for part, some in _numbered(fits):
                sheet.record((i, part, 0), some, rows)
    elif route is Route.ROWS:
        for j, columns in enumerate(d):
            fits = over_rows(
                task.X[: n[-1], :columns],
                task.y[: n[-1]],
                sheet.X_test[:, :columns],
                n,
                intercept=task.intercept,
                alpha=(penalty or 0) / _scale(task, columns) ** 2,
                gains=task.noise_gains,
            )
            for part, some in _numbered(fits):
                sheet.record((part, j, 0), some, n[part, None])
    for i, j in np.argwhere(sheet.scores.rank < 0):
        for part, some in _numbered(_fit_alone(learner, sweep, sheet, (i, j), n[i], d[j], rng)):
            sheet.record((i, j, part), some, n[i])
    return sweep.spread(sheet.scores)


def ranks(task: Task, n: Ints, d: Ints) -> Ints:
    """The rank of the design at each pair of sizes."""
    bare = Task(task.X, task.y[:, :1], task.X_test[:1], task.y_test[:1, :1], task.intercept)
    return evaluate(MinNorm(), bare, n, d, np.random.default_rng(0)).rank


class _Sheet:
    """The test rows to predict, and the scores as they are filled in."""

    def __init__(
        self, task: Task, n: Ints, d: Ints, values: int, tuned: bool, route: Route
    ) -> None:
        self.task, self.X_test, self.y_test = task, task.X_test, task.y_test
        self.watch = task.watch
        targets = task.y.shape[1]
        width = d[-1] + targets + len(task.watch)
        many_fits = len(n) * len(d) * values > 2 * width
        is_tall = len(self.X_test) > 2 * width and not (task.labels or task.noise_gains)
        if is_tall and many_fits and (route is not Route.COLUMNS or len(n) > 2):
            X_short, self.y_test = shorten_test(task.X_test, task.y_test)
            self.X_test = np.vstack([X_short, task.X_test[task.watch]])
            self.watch = np.arange(len(X_short), len(self.X_test))
        self.y_test = np.asfortranarray(self.y_test)  # as the predictions are
        grid = (len(n), len(d), values)
        self.scores = Scores(
            test=np.empty((*grid, targets)),
            train=np.empty((*grid, targets)),
            rank=np.full(grid[:2], -1),
            predictions=np.empty((*grid, targets, len(task.watch))).swapaxes(3, 4),
            test_gain=np.empty(grid) if task.noise_gains else None,
            train_gain=np.empty(grid) if task.noise_gains else None,
            error_rate=np.empty(grid) if task.labels else None,
            chosen=np.empty(grid) if tuned else None,
        )

    def record(self, place: tuple[int | slice, ...], fits: Fits, rows: int | Ints) -> None:
        """Score fits that lie along one axis. Their predictions are overwritten."""
        scores, tests = self.scores, len(self.y_test)
        scores.rank[place[:2]] = fits.rank[0] if isinstance(place[2], slice) else fits.rank
        scores.train[place] = fits.residual / rows
        scores.predictions[place] = (
            fits.predictions
            if len(self.watch) == tests == len(self.X_test)
            else fits.predictions[:, self.watch]
        )
        if scores.error_rate is not None:
            wrong = fits.predictions.argmax(axis=2) != self.y_test.argmax(axis=1)
            scores.error_rate[place] = (wrong | ~self.y_test.any(axis=1)).mean(axis=1)
        errors = fits.predictions[:, :tests]
        errors -= self.y_test
        scores.test[place] = np.vecdot(errors.mT, errors.mT) / tests
        if scores.test_gain is not None and scores.train_gain is not None:
            assert fits.test_gain is not None
            assert fits.train_gain is not None
            scores.test_gain[place] = fits.test_gain / tests
            scores.train_gain[place] = fits.train_gain / np.ravel(rows)


def _numbered(batches: Iterator[Fits]) -> Iterator[tuple[slice, Fits]]:
    done = 0
    for fits in batches:
        yield slice(done, done + len(fits.rank)), fits
        done += len(fits.rank)


def _scale(task: Task, d: int) -> float:
    return task.scale(int(d)) if task.scale else 1.0


def _fit_alone(
    learner: Learner,
    sweep: Sweep,
    sheet: _Sheet,
    place: tuple[int, int],
    n: int,
    d: int,
    rng: np.random.Generator,
) -> Iterator[Fits]:
    """The fits at one size, for each value of the parameter."""
    task = sheet.task
    X, y, X_test = task.X[:n, :d], task.y[:n], sheet.X_test[:, :d]
    if (scale := _scale(task, d)) != 1:
        X, X_test = X * scale, X_test * scale
    design = Design.of(X, task.intercept)
    if isinstance(learner, Filter) and learner.penalty == 0 and not task.noise_gains:
        yield _least_squares(design, y, X_test)
        return
    step_size = task.step_size(int(n), int(d)) if task.step_size else None
    path = fit_path(learner, design, y, rng, step_size)
    values = sweep.computed[:, None]
    if sheet.scores.chosen is not None:
        groups = None if task.groups is None else task.groups[:n]
        values = tune(path, X, y, groups, task.ordered, rng)
        sheet.scores.chosen[place] = values.item()
    predict = path.predictor(X_test, len(values))
    cells = (len(X_test) + min(n, d)) * y.shape[1]
    for part in chunks(len(values), cells, cells=2**19 if isinstance(path, FilterPath) else 2**24):
        some = values[part]
        fits = Fits(predict(some), path.residual(some), np.full(len(some), len(path.svd.s)))
        if task.noise_gains and isinstance(path, FilterPath):
            fits = Fits(fits.predictions, fits.residual, fits.rank, *path.noise_gains(X_test, some))
        yield fits


def _least_squares(design: Design, y: Floats, X_test: Floats) -> Fits:
    coefficients, rank = min_norm(design, y)
    targets, y_mean = design.centering.reduce(y)
    residual = column_squares(targets - design.times(coefficients)) * (rank < len(targets))
    return Fits(
        design.predict(X_test, coefficients)[None] + y_mean, residual[None], np.array([rank])
    )
