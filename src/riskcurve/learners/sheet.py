"""Turn the predictions of fits into their scores, as they arrive."""

import numpy as np

from riskcurve._types import Ints
from riskcurve.learners.routes import Route
from riskcurve.learners.task import Scores, Task
from riskcurve.linalg.paths import Fits, compress_rows


class Sheet:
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
            X_short, self.y_test = compress_rows(task.X_test, task.y_test)
            self.X_test = np.vstack([X_short, task.X_test[task.watch]])
            self.watch = np.arange(len(X_short), len(self.X_test))
        self.y_test = np.asfortranarray(self.y_test)  # as the predictions are
        grid = (len(n), len(d), values)
        self.filled = np.zeros(grid, bool)
        self.scores = Scores(
            test=np.empty((*grid, targets)),
            train=np.empty((*grid, targets)),
            rank=np.empty(grid[:2], np.intp),
            predictions=np.empty((*grid, targets, len(task.watch))).swapaxes(3, 4),
            test_gain=np.empty(grid) if task.noise_gains else None,
            train_gain=np.empty(grid) if task.noise_gains else None,
            error_rate=np.empty(grid) if task.labels else None,
            chosen=np.empty(grid) if tuned else None,
            norm=np.empty((*grid, 1)) if task.norms else None,
        )

    def record(self, place: tuple[int | slice, ...], fits: Fits, rows: int | Ints) -> None:
        """Score fits that lie along one axis. Their predictions are overwritten."""
        scores, tests = self.scores, len(self.y_test)
        self.filled[place] = True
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
        if scores.norm is not None and fits.norm is not None:
            scores.norm[place] = fits.norm[:, None] / errors.shape[2]
