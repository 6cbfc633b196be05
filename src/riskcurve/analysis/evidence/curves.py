"""The error of tuned ridge and of least squares against the number of training rows."""

from typing import Any, ClassVar

import numpy as np

from riskcurve._types import Floats
from riskcurve.analysis.evidence.refits import COSTLY, most_refit_rows
from riskcurve.curves.experiment import Experiment, Holdout
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import parse_sizes
from riskcurve.learners.base import Learner
from riskcurve.learners.filters import Ridge
from riskcurve.runner.cache import Cache
from riskcurve.runner.jobs import run
from riskcurve.selection.splits import N_FOLDS, held_out
from riskcurve.tables.dataset import Dataset

SHARES = 1 / np.array([32, 16, 8, 4, 2])
"""The shares of the rows, or of the columns, at which a curve is measured."""
AROUND_THE_PEAK = np.array([0.7, 1, 1.4])
"""It is also measured at these multiples of the size at which least squares peaks."""

_FEWEST_TO_FIT = 5


def measured(fields: dict[str, Any], learner: Learner, n: Any, d: Any) -> RiskCurve:
    """The curve of values that lie along the one of n, d and the parameter that is a sequence."""
    rows, columns = parse_sizes(n, "n"), parse_sizes(d, "d")
    shape = len(rows), len(columns), -1
    on_grid = {name: np.reshape(values, shape) for name, values in fields.items()}
    return label_curve(on_grid, source="measurement", learner=learner, n=rows, d=columns)


def by_rows(data: Dataset[Floats], rank: int, seed: int) -> RiskCurve:
    """A few splits as `measure` makes them, at up to half the rows and round the peak."""
    splits = held_out(data, len(data) // N_FOLDS, whole_groups=True).seeded(seed)
    most = min(splits.n_pool, most_refit_rows(data))
    near_peak = [rank + 1] if rank**3 > COSTLY / 2 else (rank + 1) * AROUND_THE_PEAK
    wanted = np.rint([*(len(data) * SHARES), *near_peak])
    possible = [size for size in wanted if _FEWEST_TO_FIT <= size < most]
    n = np.unique(possible or [most]).astype(int)
    holdout, d = Holdout(data, data, splits), np.array([data.n_features])
    experiment = _InProcess(holdout, _TunedAndUnpenalised("auto"), n, d)
    is_costly = n[-1] * d[0] * min(n[-1], d[0]) > COSTLY
    errors = run(experiment, 1 if is_costly else N_FOLDS, Cache(seed)).means()["test"]
    fields = {"test": errors[..., 0], "min_norm": errors[..., 1]}
    return measured(fields, Ridge("auto"), n, data.n_features)


class _TunedAndUnpenalised(Ridge):
    """Tuned ridge and least squares as two values of one learner, so that they share their work."""

    @property
    def values(self) -> Floats:
        return np.array([np.nan, 0.0])  # NaN stands for the tuned penalty


class _InProcess(Experiment):
    stays_in_process: ClassVar[bool] = True
