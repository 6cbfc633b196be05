"""Score a learner at every size of a task, by the cheapest exact route."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import Filter, MinNorm
from riskcurve.learners.fits import FilterPath, fit_path
from riskcurve.learners.routes import Route, cheapest_route
from riskcurve.learners.sheet import Sheet
from riskcurve.learners.sweep import Sweep
from riskcurve.learners.task import Scores, Task
from riskcurve.learners.tuning import tune
from riskcurve.linalg.blas import column_squares
from riskcurve.linalg.design import Design, chunks
from riskcurve.linalg.paths import Fits, over_columns, over_rows
from riskcurve.linalg.solve import by_cholesky, min_norm


def evaluate(learner: Learner, task: Task, n: Ints, d: Ints, rng: np.random.Generator) -> Scores:
    """Fit the first n rows and d columns for each pair of these rising sizes."""
    task = replace(
        task,
        X_test=task.X_test[:, : d[-1]],
        noise_gains=task.noise_gains and isinstance(learner, Filter) and learner.setting != "auto",
    )
    sweep = Sweep.of(learner, may_interpolate=not task.labels and task.step_size is None)
    penalties = learner.penalties(sweep.computed) if isinstance(learner, Filter) else None
    route = cheapest_route(penalties, task, n, d)
    sheet = Sheet(task, n, d, len(sweep.computed), learner.setting == "auto", route)
    if penalties is not None and route is not Route.SEPARATE:
        for place, penalty in enumerate(penalties):
            _fit_nested(sheet, route, n, d, place, penalty)
    for i, j in np.argwhere(~sheet.filled.all(axis=2)):
        for part, some in _numbered(_fit_alone(learner, sweep, sheet, (i, j), n[i], d[j], rng)):
            sheet.record((i, j, part), some, n[i])
    return sweep.spread(sheet.scores)


def ranks(task: Task, n: Ints, d: Ints) -> Ints:
    """The rank of the design at each pair of sizes."""
    bare = Task(task.X, task.y[:, :1], task.X_test[:1], task.y_test[:1, :1], task.intercept)
    return evaluate(MinNorm(), bare, n, d, np.random.default_rng(0)).rank


def _numbered(batches: Iterator[Fits]) -> Iterator[tuple[slice, Fits]]:
    done = 0
    for fits in batches:
        yield slice(done, done + len(fits.rank)), fits
        done += len(fits.rank)


def _rescaled(fits: Fits, scale: Floats) -> Fits:
    return fits if fits.norm is None else replace(fits, norm=fits.norm / scale**2)


def _scale(task: Task, d: int) -> float:
    return task.scale(int(d)) if task.scale else 1.0


def _fit_nested(sheet: Sheet, route: Route, n: Ints, d: Ints, place: int, penalty: float) -> None:
    """Score ridge at one penalty along nested paths, as far as they go."""
    task = sheet.task
    options = {"intercept": task.intercept, "gains": task.noise_gains, "norms": task.norms}
    scales = np.array([_scale(task, size) for size in d]) if task.scale else np.ones(len(d))
    alphas = penalty / scales**2  # the paths run on the unscaled features
    for i, rows in enumerate(n if route is Route.COLUMNS else ()):
        X, y = task.X[:rows, : d[-1]], task.y[:rows]
        path = over_columns(X, y, sheet.X_test, d, alpha=alphas[0], **options)
        for part, fits in _numbered(path):
            sheet.record((i, part, place), _rescaled(fits, scales[part]), rows)
    for j, columns in enumerate(d if route is Route.ROWS else ()):
        X, y = task.X[: n[-1], :columns], task.y[: n[-1]]
        path = over_rows(X, y, sheet.X_test[:, :columns], n, alpha=alphas[j], **options)
        for part, fits in _numbered(path):
            sheet.record((part, j, place), _rescaled(fits, scales[j]), n[part, None])


def _fit_alone(
    learner: Learner,
    sweep: Sweep,
    sheet: Sheet,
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
    penalties = learner.penalties(sweep.computed) if isinstance(learner, Filter) else None
    alpha = penalties[0] if penalties is not None and len(penalties) == 1 else None
    if alpha is not None and not task.noise_gains and (fits := _solved(design, y, X_test, alpha)):
        yield fits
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
        gains: tuple[Floats | None, Floats | None] = None, None
        if task.noise_gains and isinstance(path, FilterPath):
            gains = path.noise_gains(X_test, some)
        rank, norm = np.full(len(some), path.rank), path.norm(some) if task.norms else None
        yield Fits(predict(some), path.residual(some), rank, *gains, norm)


def _solved(design: Design, y: Floats, X_test: Floats, alpha: float) -> Fits | None:
    """One ridge fit with no decomposition; None if a penalised design is not of full rank."""
    targets, y_mean = design.centering.reduce(y)
    if alpha:
        coefficients, rank = by_cholesky(design, targets, alpha), min(design.shape)
    else:
        coefficients, rank = min_norm(design, targets)
    if coefficients is None:
        return None
    interpolates = rank == len(targets) and not alpha
    residual = column_squares(targets - design.times(coefficients)) * (not interpolates)
    predictions, norm = design.predict(X_test, coefficients) + y_mean, np.square(coefficients).sum()
    return Fits(predictions[None], residual[None], np.array([rank]), norm=norm[None])
