"""Measure any scikit-learn regressor, by fitting a clone of it at every size."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import get_tags

from riskcurve._types import Floats, Ints
from riskcurve.learners.evaluate import ranks
from riskcurve.learners.task import Scores, Task


def checked_intercept(regressor: Any, intercept: bool) -> bool:
    """Check that `regressor` is one, and say whether it fits an intercept: it decides that."""
    if not isinstance(regressor, BaseEstimator) or not hasattr(regressor, "predict"):
        raise ValueError(
            "learner must be a riskcurve learner, such as Ridge(1.0), or an instance of a "
            f"scikit-learn regressor, not {regressor!r}."
        )
    if is_classifier(regressor):
        raise ValueError(
            f"{type(regressor).__name__} is a classifier. Pass a regressor: class labels are "
            "fitted as one-hot targets."
        )
    own = all(_settings(regressor, "fit_intercept").values())
    if own and not intercept:
        raise ValueError(
            f"intercept=False cannot reach inside {type(regressor).__name__}. Leave it out, and "
            "set the regressor's own fit_intercept."
        )
    return own


def refit(regressor: Any, task: Task, n: Ints, d: Ints, rng: np.random.Generator) -> Scores:
    """Score a fresh fit at each (n, d). A ``random_state`` left at None is set from `rng`."""
    unseeded = [
        name for name, value in _settings(regressor, "random_state").items() if value is None
    ]
    regressor = clone(regressor).set_params(**{name: int(rng.integers(2**32)) for name in unseeded})
    grid, targets = (len(n), len(d), 1), task.y.shape[1]
    test, train = np.empty((*grid, targets)), np.empty((*grid, targets))
    predictions = np.empty((*grid, len(task.watch), targets))
    error_rate = np.empty(grid)
    norm = np.empty((*grid, 1))
    for i, j in np.ndindex(len(n), len(d)):
        models, fitted, predicted = _fit(regressor, task, int(n[i]), int(d[j]))
        if task.norms:
            norm[i, j] = np.concatenate(
                [_squared_lengths(model, int(d[j])) for model in models]
            ).mean()
        train[i, j] = np.mean((fitted - task.y[: n[i]]) ** 2, axis=0)
        test[i, j] = np.mean((predicted - task.y_test) ** 2, axis=0)
        predictions[i, j] = predicted[task.watch]
        error_rate[i, j] = 1 - task.y_test[np.arange(len(predicted)), predicted.argmax(1)].mean()
    return Scores(
        test, train, ranks(task, n, d), predictions,
        error_rate=error_rate if task.labels else None, norm=norm if task.norms else None,
    )  # fmt: skip


def _squared_lengths(model: Any, d: int) -> Floats:
    if not hasattr(model, "coef_"):
        raise ValueError(
            f"norm=True needs coefficients, and {type(model).__name__} has no coef_ once fitted. "
            "Leave norm out, or pass a linear regressor."
        )
    coefficients = np.reshape(model.coef_, (-1, d))
    return np.vecdot(coefficients, coefficients)


def _fit(regressor: Any, task: Task, n: int, d: int) -> tuple[list[Any], Floats, Floats]:
    """The fitted models, and their predictions for the training and the test rows."""
    scale = task.scale(d) if task.scale else 1.0
    y = task.y[:n]
    together = y.shape[1] > 1 and get_tags(regressor).target_tags.multi_output
    # Each call gets its own copy, since a regressor may overwrite what it is given.
    models = [
        clone(regressor).fit(task.X[:n, :d] * scale, target.copy())
        for target in ([y] if together else y.T)
    ]
    fitted, predicted = (
        np.column_stack([model.predict(rows[:, :d] * scale) for model in models])
        for rows in (task.X[:n], task.X_test)
    )
    return models, fitted, predicted


def _settings(regressor: Any, name: str) -> dict[str, object]:
    """The parameters called `name`, at any depth of a pipeline."""
    return {
        key: value for key, value in regressor.get_params().items() if key.split("__")[-1] == name
    }
