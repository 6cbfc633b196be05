"""The lines of Python that score and fit a diagnosis's model."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from riskcurve.analysis.diagnosis import Diagnosis
from riskcurve.analysis.phrases import amount, metric_text
from riskcurve.learners.base import Learner

_WIDTH = 88
# Each model's estimators, for numbers and for classes.
_ESTIMATORS = {
    "ridge": ("TunedRidge", "TunedRidgeClassifier"),
    "logistic": ("TunedLogistic", "TunedLogistic"),
    "kernel_ridge": ("TunedKernelRidge", "TunedKernelRidgeClassifier"),
}
# For each metric, scikit-learn's scorer and what turns the folds' scores into the metric.
_FOR_NUMBERS = {
    "rmse": ("neg_mean_squared_error", "(-scores.mean()) ** 0.5"),
    "mse": ("neg_mean_squared_error", "-scores.mean()"),
    "mae": ("neg_mean_absolute_error", "-scores.mean()"),
}
_FOR_CLASSES = {
    "auc": ("roc_auc", "scores.mean()"),
    "log_loss": ("neg_log_loss", "-scores.mean()"),
    "error_rate": ("accuracy", "1 - scores.mean()"),
}
_ROWS_FOR_EVERY_FOLD, _ROWS_TO_SPLIT_TWICE = 5, 100


@dataclass(frozen=True)
class Source:
    """Where a table came from.

    Attributes
    ----------
    name
        What the page calls it.
    notes
        A sentence for each thing that was inferred or left out in reading it.
    code
        Python that defines ``X``, ``y`` and, if there are any, ``groups``. It may use ``rc``.
    """

    name: str = "Your table"
    notes: tuple[str, ...] = ()
    code: str = "# X, y and any groups or time are those that were diagnosed."

    @classmethod
    def of_file(
        cls,
        path: Path,
        options: Mapping[str, object],
        notes: tuple[str, ...],
        *,
        sampled: bool = False,
    ) -> Self:
        """A file that `read_table` read with these `options`, or that had to be `sampled`."""
        given = {key: value for key, value in options.items() if value not in (None, (), [])}
        arguments = [_literal(str(path)), *(f"{key}={_literal(v)}" for key, v in given.items())]
        code = _call(f"table = rc.{'read_or_sample' if sampled else 'read_table'}", *arguments)
        names = ["X", "y", *["groups"] * ("groups" in given)]
        unpacked = f"{', '.join(names)} = {', '.join(f'table.{name}' for name in names)}"
        return cls(path.name, notes, f"{code}\n{unpacked}")


def recipe(found: Diagnosis, source: Source) -> str:
    """A script that prints the model's held-out score, and leaves it fitted in ``model``."""
    imports, model = _model(found)
    imports += ["from sklearn.model_selection import cross_val_score"]
    lines = [source.code]
    if found.constant_targets:
        imports += ["from pandas import DataFrame"]
        lines += ["y = DataFrame(y).loc[:, lambda y: y.nunique() > 1]  # without constant targets"]
    lines += [f"folds = {_call('rc.validation_folds', *_validation(found))}", model]
    lines += _scoring(found)
    if "nanmean" in lines[-1]:
        imports += ["from numpy import nanmean"]
    if "TimeSeriesSplit" in model:
        imports += ["from sklearn.model_selection import TimeSeriesSplit"]
    if "TimeSeriesSplit" in model or (
        "KernelRidgeClassifier" in model and found.validation != "rows"
    ):
        lines += ["model[-1].set_params(cv=folds)  # the last fit validates itself on the folds"]
    return "\n".join(["import riskcurve as rc", *sorted(imports), "", *lines, "model.fit(X, y)"])


def _model(found: Diagnosis) -> tuple[list[str], str]:
    """The imports that the model needs, and the line that makes it."""
    if found.model == "mean":
        name = "DummyClassifier" if found.is_labels else "DummyRegressor"
        return [f"from sklearn.dummy import {name}"], f"model = {name}()"
    imports = ["from sklearn.pipeline import make_pipeline"]
    if found.model == "boosted_trees":
        trees = _call("rc.BoostedTrees", *_changed(found.learner, "max_columns"))
        estimator = f"{trees}.estimator(len(folds[-1][0]), classifier={found.is_labels})"
        if len(found.targets) > 1 and not found.is_labels:
            imports += ["from sklearn.multioutput import MultiOutputRegressor"]
            estimator = f"MultiOutputRegressor({estimator})"
    elif found.model in _ESTIMATORS and not callable(getattr(found.learner, "kernel", None)):
        name = _ESTIMATORS[found.model][found.is_labels]
        estimator = _call(f"rc.{name}", *_settings(found))
    else:
        return [], "model = ...  # the estimator that was diagnosed, given X as the notes say"
    options = [] if found.standardize else ["standardize=False"]
    options += [f"drop={_literal(found.id_columns)}"] if found.id_columns else []
    return imports, _call("model = make_pipeline", _call("rc.TableEncoder", *options), estimator)


def _settings(found: Diagnosis) -> list[str]:
    """The estimator's arguments. It is given the folds' settings if it could not keep groups."""
    learner, settings = found.learner, found.settings
    own = _changed(learner, "kernel", "bandwidth", "degree", "n_landmarks")
    if learner.is_tuned and found.validation == "time" and found.rows >= _ROWS_TO_SPLIT_TWICE:
        return ["cv=TimeSeriesSplit()", *own]
    if learner.is_tuned and found.model == "ridge" and found.validation != "time":
        settings = {"alpha": found.alpha}
    elif learner.is_tuned and found.validation == "rows":
        return own
    names = {"alpha": "alphas"}
    tuned = [f"{names.get(name, name)}={value:.6g}" for name, value in settings.items()]
    return tuned + _changed(learner, "kernel", "degree", "n_landmarks")


def _changed(learner: Learner, *names: str) -> list[str]:
    """Those of these arguments that the learner has, and not at their defaults."""
    values = {name: getattr(learner, name, None) for name in names}
    return [
        f"{name}={_literal(value)}"
        for name, value in values.items()
        if value != getattr(type(learner), name, None)
    ]


def _validation(found: Diagnosis) -> list[str]:
    arguments = ["X", "y", *["groups=groups"] * bool(found.groups)]
    if found.time:
        arguments += [f"time={'time' if found.time is True else _literal(found.time)}"]
    if found.shuffle is not None:
        arguments += [f"shuffle={found.shuffle}"]
    return arguments + [f"rng={found.seed}"] * bool(found.seed)


def _scoring(found: Diagnosis) -> list[str]:
    """The lines that print the first of the diagnosis's scores that scikit-learn has too."""
    scorers = dict(_FOR_CLASSES if found.is_labels else _FOR_NUMBERS)
    if found.is_labels and len(found.targets) > 2:
        scorers["auc"] = ("roc_auc_ovr", "scores.mean()")
    # The other two need every class in every fold and, among several classes, probabilities.
    is_scarce = found.rarest_class and found.rarest_class[1] < _ROWS_FOR_EVERY_FOLD
    if is_scarce or (found.is_labels and found.model == "ridge" and len(found.targets) > 2):
        scorers = {"error_rate": scorers["error_rate"]}
    metric = next(name for name in found.scores if name in scorers)
    scoring, value = scorers[metric]
    if found.is_labels and found.validation != "rows":  # a fold may lack a class, and have no score
        value = value.replace("scores.mean()", "nanmean(scores)")
    return [
        _call("scores = cross_val_score", "model", "X", "y", "cv=folds", f'scoring="{scoring}"'),
        f"print({value})  # {metric_text(metric)}: about {amount(found.scores[metric], 2)}",
    ]


def _call(function: str, *arguments: str) -> str:
    """A call on one line if it fits, and else with a line for each argument."""
    code = f"{function}({', '.join(arguments)})"
    if len(code) <= _WIDTH:
        return code
    return f"{function}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def _literal(value: object) -> str:
    """Python for a value, in which no character of a name can break out or hide."""
    if isinstance(value, list | tuple):
        items = [_literal(item) for item in value]
        return f"[{', '.join(items)}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_literal(k)}: {_literal(v)}' for k, v in value.items())}}}"
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and not {*value} & {*"'\""} else text
