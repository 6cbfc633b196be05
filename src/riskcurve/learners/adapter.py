"""Any scikit-learn regressor, classifier or pipeline as a learner, refitted at every size."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import sklearn
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from threadpoolctl import ThreadpoolController

from riskcurve._random import stream
from riskcurve._types import Floats, Ints
from riskcurve.learners.base import FitOptions, FittedPath, Learner, Predictor, Response
from riskcurve.tables import parsing
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.frames import UnencodedFrame, as_pandas

# The classifier's methods that can give each response, the best first.
_METHODS: dict[Response, tuple[str, ...]] = {
    "values": ("predict_proba", "predict"),
    "labels": ("predict",),
    "scores": ("predict_proba", "decision_function", "predict"),
    "margins": ("decision_function", "predict_proba", "predict"),
    "probabilities": ("predict_proba",),
}
# The trial fit takes up to this many rows at random,
_TRIAL_ROWS = 200
# and up to this many more for each text column, to show its levels.
_TRIAL_LEVELS = 300
# The cells of X from which boosting is faster on two threads than on one.
_CELLS_FOR_THREADS = 300_000


@dataclass(frozen=True, eq=False)
class SklearnLearner(Learner):
    """A scikit-learn estimator, which keeps its own intercept and its own inner folds."""

    estimator: Any
    config: dict[str, Any] = field(default_factory=sklearn.get_config)
    """scikit-learn's settings, which belong to a thread and would not reach the workers."""

    may_take_frames: ClassVar[bool] = True

    @classmethod
    def of(cls, estimator: object) -> Self:
        """Check that `estimator` is an instance that can predict."""
        if not isinstance(estimator, BaseEstimator) or not hasattr(estimator, "predict"):
            raise ValueError(
                "learner must be a riskcurve learner, such as Ridge(1.0), or an instance of a "
                f"scikit-learn regressor, classifier or pipeline, not {estimator!r}."
            )
        return cls(estimator)

    def fit(self, data: Dataset[Any], options: FitOptions) -> "SklearnPath":
        return SklearnPath(self, data, options)

    @property
    def is_classifier(self) -> bool:
        return is_classifier(self.estimator)

    @property
    def has_probabilities(self) -> bool:
        return self.is_classifier and hasattr(self.estimator, "predict_proba")

    @property
    def label(self) -> str:
        return " ".join(repr(self.estimator).split())

    @property
    def has_ungrouped_folds(self) -> bool:
        has_folds = any("cv" in getattr(part, "__dict__", ()) for part in _parts(self.estimator))
        return has_folds and _groups_name(self.estimator) is None

    def fits_intercept(self, asked: bool) -> bool:
        own = all(getattr(part, "fit_intercept", True) for part in _parts(self.estimator))
        if own and not asked:
            raise ValueError(
                f"intercept=False cannot reach inside {type(self.estimator).__name__}. Leave it "
                "out, and set the estimator's own fit_intercept."
            )
        return own

    def frame_to_fit(
        self, data: Dataset[UnencodedFrame], test_frame: Any, n: int
    ) -> UnencodedFrame | str:
        """Find out by one small fit, since a pipeline's tags do not say what its steps accept."""
        frame = as_pandas(data.X.native)
        if test_frame is not None:
            test_frame = UnencodedFrame(frame).like(test_frame).native
        if _is_plain(frame) and (test_frame is None or _is_plain(test_frame)):
            return data.X
        rows = _trial_rows(frame, data, min(n, _TRIAL_ROWS))
        sample = frame.iloc[rows]
        as_words = _with_levels_as_words(sample)
        # Each attempt is a form of the table, and a sample in that form. A frame that is not of
        # pandas is first tried as it is.
        attempts = [(UnencodedFrame(frame), as_words)]
        if frame is not data.X.native and as_words is sample:
            attempts.insert(0, (data.X, data.X[rows].native))
        for whole, trial in attempts:
            try:
                with warnings.catch_warnings(action="ignore"):
                    path = self.fit(data.with_features(UnencodedFrame(trial), rows), FitOptions())
                    # A test set may have gaps where the training rows have none.
                    tested = trial if test_frame is None else _with_gaps_of(as_words, test_frame)
                    path.predictor(UnencodedFrame(tested))
                return whole
            except Exception as error:  # estimators refuse a frame with errors of any type
                first_line = str(error).strip().partition("\n")[0]
                reason = f"{type(error).__name__}: {first_line}"
        picks_columns = any(isinstance(part, ColumnTransformer) for part in _parts(self.estimator))
        if picks_columns and any(parsing.holds_levels(column) for _, column in frame.items()):
            raise ValueError(
                f"The estimator refused the DataFrame ({reason}). It picks columns, which encoding "
                "would move, so it needs steps of its own that deal with that."
            )
        return reason


class SklearnPath(FittedPath):
    """One fit of a scikit-learn estimator; for a regressor of one target, one for each target."""

    learner: SklearnLearner

    def __init__(self, learner: SklearnLearner, data: Dataset[Any], options: FitOptions) -> None:
        super().__init__(learner, data, options)
        estimator, y, classes = learner.estimator, data.y, data.target.classes
        if learner.is_classifier:
            assert classes is not None
            targets = [classes[y.argmax(axis=1)]]
            # Most classifiers refuse rows of one class, from which only that class can be learnt.
            if np.count_nonzero(y.any(axis=0)) == 1:
                estimator = DummyClassifier()
        else:
            together = y.shape[1] > 1 and get_tags(estimator).target_tags.multi_output
            targets = [y.copy()] if together else list(y.T.copy())
        with sklearn.config_context(**learner.config), _threads_for(data.X):
            extras: dict[str, Any] = {}
            if data.weights is not None:
                extras[_weight_name(estimator)] = data.weights.copy()
            if data.groups is not None and (name := _groups_name(estimator)):
                extras[name] = data.groups.copy()
            self.models = [
                _seeded_clone(estimator, options.seed).fit(_copy_of(data.X), target, **extras)
                for target in targets
            ]

    @property
    def has_threshold(self) -> bool:
        X = self.data.X
        is_numbers = not isinstance(X, UnencodedFrame) or _is_plain(as_pandas(X.native))
        model = self.models[0]
        last = model[-1] if isinstance(model, Pipeline) else model
        is_linear = np.shape(getattr(last, "coef_", ()))[-1:] == (self.data.n_features,)
        return is_numbers and is_linear and not self.learner.is_classifier

    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        with sklearn.config_context(**self.learner.config), _threads_for(X):
            if self.learner.is_classifier:
                predictions = self._by_class(X, response)
            else:
                predictions = np.column_stack([m.predict(_copy_of(X)) for m in self.models])
        return lambda values: predictions[None].astype(np.float64)

    def fixed_at(self, value: Floats) -> Callable[[Any, Response], Floats]:
        light = copy(self)
        light.data = self.data.with_features(None)  # the training rows can be large
        return FittedPath.fixed_at(light, value)

    def squared_norm(self, values: Floats) -> Floats:
        if not hasattr(self.models[0], "coef_"):
            return super().squared_norm(values)
        return np.array([sum(np.square(model.coef_).sum() for model in self.models)])

    def _by_class(self, X: Any, response: Response) -> Floats:
        """A column for each of the table's classes, of which the model may have seen only some."""
        (model,), classes = self.models, pd.Index(self.data.target.classes)
        method = next(name for name in _METHODS[response] if hasattr(model, name))
        output = np.asarray(getattr(model, method)(_copy_of(X)))
        if method == "predict":
            return np.eye(len(classes))[classes.get_indexer(output.ravel())]
        if output.ndim == 1:  # with two classes, a decision function scores only the second
            output = np.column_stack([-output, output])
        unseen = 0.0 if method == "predict_proba" else output.min() - 1
        columns = np.full((len(output), len(classes)), unseen)
        columns[:, classes.get_indexer(model.classes_)] = output
        return columns


def _threads_for(X: Any) -> AbstractContextManager[object]:
    """Hold OpenMP to one thread on small data, where more would only wait for each other."""
    is_small = X.shape[0] * X.shape[1] < _CELLS_FOR_THREADS
    return _openmp().limit(limits=1) if is_small else nullcontext()


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _copy_of(X: Any) -> Any:
    """What an estimator is handed. It is a copy, since some overwrite what they are given."""
    if not isinstance(X, UnencodedFrame):
        return X.copy()
    return X.native.copy() if isinstance(X.native, pd.DataFrame) else X.native


def _parts(value: Any) -> Iterator[Any]:
    """The estimators and splitters within a value, at any depth, each after its own parts."""
    if isinstance(value, FrozenEstimator):  # a clone shares it with the user, and never refits it
        return
    if isinstance(value, BaseEstimator):
        yield from _parts(value.get_params(deep=False))
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)
    elif hasattr(value, "get_n_splits"):
        yield value


def _seeded_clone(estimator: Any, seed: int) -> Any:
    """A clone in which every ``random_state`` that was left at None comes from `seed`."""
    fresh, rng = clone(estimator), stream(seed)
    for part in _parts(fresh):
        is_fixed_splitter = hasattr(part, "get_n_splits") and not getattr(part, "shuffle", True)
        if getattr(part, "random_state", 0) is None and not is_fixed_splitter:
            part.random_state = int(rng.integers(2**32))
    return fresh


def _weight_name(estimator: Any) -> str:
    """The argument of ``fit`` that takes sample weights to the final estimator."""
    arguments = inspect.signature(estimator.fit).parameters
    if "sample_weight" in arguments or sklearn.get_config()["enable_metadata_routing"]:
        return "sample_weight"
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_name(last)}"
    if any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values()):
        # A search or another wrapper passes its further arguments on.
        inner = getattr(estimator, "estimator", None), getattr(estimator, "regressor", None)
        return next((_weight_name(each) for each in inner if each is not None), "sample_weight")
    raise ValueError(
        f"{type(estimator).__name__} takes no sample weights. Leave sample_weight out, or choose "
        "another learner."
    )


def _groups_name(estimator: Any) -> str | None:
    """The argument of ``fit`` that takes groups to a search, if its splitter asks for them."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner, is_routed = _groups_name(last), sklearn.get_config()["enable_metadata_routing"]
        return f"{name}__{inner}" if inner and not is_routed else inner
    routing = getattr(getattr(estimator, "cv", None), "get_metadata_routing", None)
    return "groups" if routing and routing().consumes("split", ["groups"]) else None


def _is_plain(frame: pd.DataFrame) -> bool:
    """Whether a frame is finite numbers under names of one type, which every estimator takes."""
    has_numbers = parsing.plain_columns(frame).all() and np.isfinite(frame.to_numpy(float)).all()
    return bool(has_numbers) and len({isinstance(label, str) for label in frame.columns}) == 1


def _trial_rows(frame: pd.DataFrame, data: Dataset[Any], n: int) -> Ints:
    """`n` random rows, and further ones that show each class, level and kind of gap."""
    order = np.random.default_rng(0).permutation(len(frame))
    gaps = frame.isna().to_numpy()
    rows = [order[:n], gaps.argmax(axis=0), gaps.argmin(axis=0)]
    for j in np.flatnonzero(~parsing.plain_columns(frame)):
        rows.append(np.flatnonzero(~frame.iloc[:, j].astype(str).duplicated())[:_TRIAL_LEVELS])
    if data.has_classes:  # five rows of each, for an estimator with five inner folds
        rows += [order[members[order] > 0][:5] for members in data.y.T]
    return np.unique(np.concatenate(rows))


def _with_levels_as_words(frame: pd.DataFrame) -> pd.DataFrame:
    """Respell categories such as 1, 2 and 3, which an estimator would take for numbers unasked."""
    for label, column in frame.select_dtypes("category").items():
        if pd.to_numeric(column.cat.categories, errors="coerce").notna().all():
            frame = frame.copy()
            frame[label] = column.cat.rename_categories(lambda level: f"level {level}")
    return frame


def _with_gaps_of(frame: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Two rows of `frame`, the first with a gap in each column in which `other` has one."""
    return frame.iloc[:2].mask(np.outer([True, False], other.isna().any()))
