"""`Study`: a user's table, read and arranged once for a forecast or a diagnosis."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from riskcurve._checks import require_flags
from riskcurve._random import seed_of
from riskcurve._types import Bools, Floats, Ints, Seed
from riskcurve.analysis.extrapolation.unlabeled import encode_together
from riskcurve.analysis.models.memory import DIAGNOSIS_COPIES, FORECAST_COPIES, require_room
from riskcurve.analysis.tuned_ridge import RidgeFit, table_options, tuned_ridge
from riskcurve.curves.measure import check_grades, check_pair, needs_classes
from riskcurve.learners.base import Learner, as_learner
from riskcurve.selection.function_metric import as_metric
from riskcurve.selection.metrics import Metric
from riskcurve.selection.schemes import Validation
from riskcurve.tables.dataset import Dataset
from riskcurve.tables.encoding import Columns
from riskcurve.tables.frames import UnencodedFrame, collected, is_frame
from riskcurve.tables.targets import Target, has_two_values, looks_like_codes

FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Study:
    """A table, and what is asked of it.

    Attributes
    ----------
    data
        The encoded rows in their own order, with any groups that the user gave. They are sparse if
        text has many levels, and the models are riskcurve's own choice.
    layout, level_codes
        The table's columns without their rows, and the codes of its text.
    gaps
        For each numeric column, which of its cells were missing; None if none was.
    learner
        None stands for the best of several.
    as_given
        The user's own DataFrame or array, if a scikit-learn estimator can take it as it is.
    constant_targets
        The names of the targets that were left out, since they never vary.
    """

    data: Dataset[Any]
    layout: Columns
    level_codes: Ints
    gaps: Bools | None
    validation: Validation
    learner: Learner | None
    metric: Metric
    as_given: UnencodedFrame | Floats | None
    unlabeled: Floats | None
    constant_targets: tuple[str, ...]
    standardize: bool
    seed: int

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        learner: Any,
        metric: Any,
        *,
        groups: Any,
        time: Any,
        shuffle: bool | None,
        standardize: bool,
        rng: Seed,
        unlabeled: Any = None,
        for_diagnosis: bool = False,
    ) -> Self:
        """Check the arguments, as `forecast` describes them, and that the job fits in memory."""
        require_flags(standardize=standardize)
        X = collected(X)
        metric = as_metric("mse" if metric is None else metric)
        learner = _checked_learner(learner)
        seed = seed_of(rng)
        if learner is not None and not gives_probabilities(learner):
            check_pair(learner, metric)
        if learner is None or (learner.has_probabilities and not learner.is_classifier):
            is_labels = has_two_values(y) or needs_classes(y, None, metric)
        else:
            is_labels = needs_classes(y, learner, metric)
        table = Dataset.of(X, y, groups=groups, needs_classes=is_labels)
        if len(table) < FEWEST_ROWS:
            raise ValueError(f"This needs at least {FEWEST_ROWS} rows, and X has {len(table)}.")
        table, constant = _without_constant_targets(table)
        metric = metric.for_data(table)
        if learner is not None:
            check_grades(table, learner, metric)

        is_sparse = unlabeled is None and learner is None and table.X.is_mostly_levels
        fits_ridge = not table.has_classes if learner is None else learner.is_spectral
        require_room(
            table.X,
            DIAGNOSIS_COPIES if for_diagnosis else FORECAST_COPIES,
            is_sparse=is_sparse,
            is_decomposed=for_diagnosis or fits_ridge,
        )
        validation = Validation.of(table, X, time, shuffle)
        if is_sparse:
            encoder = table.X.learn(standardize=standardize)
            data = table.with_features(encoder.sparse_matrix(table.X))
        elif unlabeled is None:
            data = table.encoded_whole(standardize=standardize)
        else:
            encoded, unlabeled = encode_together(
                table.X, unlabeled, standardize, table_options(seed).rng
            )
            data = table.with_features(encoded)
        return cls(
            data=data,
            layout=table.X.layout(),
            level_codes=table.X.codes,
            gaps=np.isnan(table.X.numbers) if table.X.has_missing else None,
            validation=validation,
            learner=learner,
            metric=metric,
            as_given=_as_given(X, table, learner),
            unlabeled=unlabeled,
            constant_targets=constant,
            standardize=bool(standardize),
            seed=seed,
        )

    @cached_property
    def ridge(self) -> RidgeFit:
        """Tuned ridge on all the rows, with dependent rows held out together."""
        return tuned_ridge(self.validation.in_blocks(self.data), table_options(self.seed))

    @property
    def column_names(self) -> list[str]:
        """The name of each of the table's columns that is used."""
        return list(map(str, self.layout.labels or self.layout.names))

    @property
    def text_columns(self) -> dict[str, Ints]:
        """The codes of each text column's levels, by its name. A missing cell has -1."""
        names = self.column_names
        positions = self.layout.levels
        return {names[j]: codes for j, codes in zip(positions, self.level_codes.T, strict=True)}

    @property
    def notes(self) -> list[str]:
        """What was left out or added."""
        left_out = [
            f"The target {name!r} never varies, and was left out." for name in self.constant_targets
        ]
        on_codes = [self.codes_note] if self.codes_note else []
        return [*self.layout.notes, *left_out, *on_codes]

    @cached_property
    def codes_note(self) -> str | None:
        """What to say if the default models fit a target that may be classes as a quantity."""
        y = self.data.y
        if self.learner is not None or not looks_like_codes(y):
            return None
        return (
            f"The target takes only the whole numbers {y.min():g} to {y.max():g}, and was fitted "
            "as a quantity. If they name classes, give them as text or categories, as "
            "--categorical does."
        )


def gives_probabilities(learner: Learner) -> bool:
    """Whether a model has probabilities in a study, which calibrates the scores of kernel ridge."""
    return learner.has_probabilities or learner.can_be_calibrated


def _checked_learner(given: Any) -> Learner | None:
    if isinstance(given, str) and given == "auto":
        return None
    learner = as_learner(given)
    if learner.is_swept or learner.is_oracle:
        raise ValueError(
            f"A forecast is for one model. Give {learner.parameter} as a number or 'auto'."
        )
    return learner


def _as_given(
    X: Any, table: Dataset[Columns], learner: Learner | None
) -> UnencodedFrame | Floats | None:
    if learner is None or not learner.may_take_frames:
        return None
    if not is_frame(X):
        return table.X.numbers
    found = learner.frame_to_fit(table.with_features(UnencodedFrame(X)), None, len(table) // 2)
    return None if isinstance(found, str) else found


def _without_constant_targets(table: Dataset[Columns]) -> tuple[Dataset[Columns], tuple[str, ...]]:
    """A constant target is predicted perfectly, which would flatter the mean of the errors."""
    varies, names = np.ptp(table.y, axis=0) > 0, np.array(table.target.names)
    if not varies.any():
        raise ValueError(
            f"The target is {table.y[0, 0]:g} in every row, so there is nothing to predict. "
            "Choose another target."
        )
    if table.has_classes or varies.all():
        return table, ()
    kept = replace(table, y=table.y[:, varies], target=Target(tuple(names[varies].tolist())))
    return kept, tuple(names[~varies].tolist())
