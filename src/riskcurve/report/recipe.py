"""The lines of Python that score and fit a diagnosis's model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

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
# For each metric, scikit-learn's scorer and what turns the mean of its scores into the metric.
_FOR_NUMBERS = {
    "rmse": ("neg_mean_squared_error", "(-{mean}) ** 0.5"),
    "mse": ("neg_mean_squared_error", "-{mean}"),
    "mae": ("neg_mean_absolute_error", "-{mean}"),
}
_FOR_CLASSES = {
    "auc": ("roc_auc", "{mean}"),
    "log_loss": ("neg_log_loss", "-{mean}"),
    "error_rate": ("accuracy", "1 - {mean}"),
}
# A class needs this many rows to be in every fold.
_ROWS_FOR_EVERY_FOLD = 5
# With this many rows in time order, a fold's training rows can be split again for tuning.
_ROWS_TO_SPLIT_TWICE = 100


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
        names = ["X", "y", "groups"] if "groups" in given else ["X", "y"]
        unpacked = f"{', '.join(names)} = {', '.join(f'table.{name}' for name in names)}"
        return cls(path.name, notes, f"{code}\n{unpacked}")


class _Step(NamedTuple):
    """Some lines of the script, and the imports that they need."""

    code: str
    imports: Sequence[str] = ()


def recipe(found: Diagnosis, source: Source) -> str:
    """A script that prints the model's held-out score, and leaves it fitted in ``model``."""
    steps = [_Step(source.code)]
    if found.constant_targets:
        code = "y = DataFrame(y).loc[:, lambda y: y.nunique() > 1]  # without constant targets"
        steps.append(_Step(code, ["from pandas import DataFrame"]))
    steps += [_folds(found), _model(found), _scoring(found), _last_fit(found)]
    imports = sorted(line for step in steps for line in step.imports)
    return "\n".join(["import riskcurve as rc", *imports, "", *(step.code for step in steps)])


def _folds(found: Diagnosis) -> _Step:
    arguments = ["X", "y"]
    if found.groups:
        arguments.append("groups=groups")
    if found.time:
        arguments.append(f"time={'time' if found.time is True else _literal(found.time)}")
    if found.shuffle is not None:
        arguments.append(f"shuffle={found.shuffle}")
    if found.seed:
        arguments.append(f"rng={found.seed}")
    return _Step(f"folds = {_call('rc.validation_folds', *arguments)}")


def _model(found: Diagnosis) -> _Step:
    if found.model == "mean":
        name = "DummyClassifier" if found.is_labels else "DummyRegressor"
        return _Step(f"model = {name}()", [f"from sklearn.dummy import {name}"])
    imports = ["from sklearn.pipeline import make_pipeline"]
    if found.model == "boosted_trees":
        trees = _call("rc.BoostedTrees", *_changed(found.learner, "max_columns"))
        estimator = f"{trees}.estimator(len(folds[-1][0]), classifier={found.is_labels})"
        if len(found.targets) > 1 and not found.is_labels:
            imports.append("from sklearn.multioutput import MultiOutputRegressor")
            estimator = f"MultiOutputRegressor({estimator})"
    elif _has_estimator(found):
        for_numbers, for_classes = _ESTIMATORS[found.model]
        name = for_classes if found.is_labels else for_numbers
        estimator = _call(f"rc.{name}", *_settings(found))
        if _tunes_in_time(found):
            imports.append("from sklearn.model_selection import TimeSeriesSplit")
    else:
        return _Step("model = ...  # the estimator that was diagnosed, given X as the notes say")
    options = [] if found.standardize else ["standardize=False"]
    if found.id_columns:
        options.append(f"drop={_literal(found.id_columns)}")
    encoder = _call("rc.TableEncoder", *options)
    return _Step(_call("model = make_pipeline", encoder, estimator), imports)


def _last_fit(found: Diagnosis) -> _Step:
    """The fit to all the rows. If it holds rows out to tune or calibrate, it keeps to the folds."""
    is_calibrated = found.model == "kernel_ridge" and found.is_labels
    holds_out = _has_estimator(found) and (_tunes_in_time(found) or is_calibrated)
    if holds_out and found.validation != "rows":
        use_folds = "model[-1].set_params(cv=folds)  # the last fit validates itself on the folds"
        return _Step(f"{use_folds}\nmodel.fit(X, y)")
    return _Step("model.fit(X, y)")


def _has_estimator(found: Diagnosis) -> bool:
    """Whether the model is one of `_ESTIMATORS`, with arguments that can be written down."""
    return found.model in _ESTIMATORS and not callable(getattr(found.learner, "kernel", None))


def _tunes_in_time(found: Diagnosis) -> bool:
    is_long_series = found.validation == "time" and found.rows >= _ROWS_TO_SPLIT_TWICE
    return found.learner.is_tuned and is_long_series


def _settings(found: Diagnosis) -> list[str]:
    """The estimator's arguments.

    Its own tuning knows nothing of groups, so with those it is given the settings of the folds.
    """
    learner, settings = found.learner, found.settings
    own = _changed(learner, "kernel", "bandwidth", "degree", "n_landmarks")
    if _tunes_in_time(found):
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


def _scoring(found: Diagnosis) -> _Step:
    """The lines that print the first of the diagnosis's scores that scikit-learn has too."""
    scorers = dict(_FOR_CLASSES if found.is_labels else _FOR_NUMBERS)
    if found.is_labels and len(found.targets) > 2:
        scorers["auc"] = ("roc_auc_ovr", "{mean}")
    # AUC and log loss need every class in every fold and, among several classes, probabilities.
    is_scarce = found.rarest_class and found.rarest_class[1] < _ROWS_FOR_EVERY_FOLD
    if is_scarce or (found.is_labels and found.model == "ridge" and len(found.targets) > 2):
        scorers = {"error_rate": scorers["error_rate"]}
    metric = next(name for name in found.scores if name in scorers)
    scoring, value = scorers[metric]
    imports, mean = ["from sklearn.model_selection import cross_val_score"], "scores.mean()"
    if found.is_labels and found.validation != "rows":  # a fold may lack a class, and have no score
        imports.append("from numpy import nanmean")
        mean = "nanmean(scores)"
    run = _call("scores = cross_val_score", "model", "X", "y", "cv=folds", f'scoring="{scoring}"')
    expected = f"{metric_text(metric)}: about {amount(found.scores[metric], 2)}"
    return _Step(f"{run}\nprint({value.format(mean=mean)})  # {expected}", imports)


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
    is_plain_text = isinstance(value, str) and "'" not in value and '"' not in value
    return f'"{text[1:-1]}"' if is_plain_text else text
