"""Curves over n on a real table, with each cause of the peak switched off in turn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._checks import checked_count
from riskcurve._random import seed_of
from riskcurve._types import Arrays, Floats, Ints, Seed
from riskcurve.analysis.decomposition import CAUSES
from riskcurve.analysis.modes import CUTOFF, checked_filter, one_target, split_error
from riskcurve.analysis.truth import Truth, reference_fit
from riskcurve.curves.labels import label_curve
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import SizeLike, parse_sizes
from riskcurve.learners.linear import Filter
from riskcurve.runner.cache import Cache
from riskcurve.runner.jobs import WHOLE, Job, Share, run
from riskcurve.runner.summary import quantiles
from riskcurve.tables.dataset import Dataset

_SWITCHED_OFF = ("none", *CAUSES)
# More test rows than this add time and no steadiness: the training rows make the scatter.
_MOST_TEST_ROWS = 1000


def peak_causes(
    X: pd.DataFrame | ArrayLike,
    y: pd.Series | ArrayLike,
    learner: Filter | None = None,
    *,
    n: SizeLike,
    intercept: bool = True,
    standardize: bool = False,
    cutoff: float = CUTOFF,
    repeats: int = 20,
    rng: Seed = None,
    n_jobs: int | None = None,
) -> dict[str, RiskCurve]:
    """Test error against n: as it is, and with each cause of the peak switched off.

    Each repeat shuffles the rows, trains on the first n and tests on up to 1,000 that the largest
    n leaves. The encoding and the reference fit use all the rows, so these curves explain a peak;
    to estimate an error, use `measure`.

    Parameters
    ----------
    X, y, learner, intercept, standardize, cutoff
        As for `decompose`.
    n, repeats, rng, n_jobs
        As for `measure`. Each size costs a decomposition.

    Returns
    -------
    dict of RiskCurve
        Under "none", "small_values", "test_variation" and "residual": what is switched off. Draw
        them with ``plot(*curves.values())``.
    """
    learner, seed = checked_filter(learner), seed_of(rng)
    repeats = checked_count(repeats, "repeats")
    table = Dataset.of(X, y)
    one_target(y, len(table), "y")
    data, sizes = table.encoded_whole(standardize=standardize), parse_sizes(n, "n")
    if sizes.largest >= len(data):
        raise ValueError(f"n = {sizes.largest} leaves none of the {len(data)} rows to test on.")
    truth = reference_fit(data, intercept)
    job = _Ablation(data, truth, learner, sizes.values, intercept, cutoff)
    summary = run(job, repeats, Cache(seed), n_jobs)
    rank = summary.lower_median("rank").astype(int)
    return {
        cause: label_curve(
            {"test": summary.means()[cause], **quantiles(summary.draws[cause]), "rank": rank},
            source="measurement",
            learner=learner,
            n=sizes,
            d=parse_sizes(data.n_features, "d"),
            seed=seed,
            repeats=repeats,
            notes=[*table.X.notes, str(truth.note)],
            intercept=intercept,
            switched_off=cause.replace("_", " "),
            standardize=standardize,
            cutoff=cutoff,
        )
        for cause in _SWITCHED_OFF
    }


@dataclass(frozen=True, eq=False)
class _Ablation(Job):
    """Each repeat gives, at each size, the rank and the test error without each cause."""

    data: Dataset[Floats]
    truth: Truth
    learner: Filter
    sizes: Ints
    intercept: bool
    cutoff: float

    per_repeat: ClassVar[tuple[str, ...]] = ("rank", *_SWITCHED_OFF)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.sizes[-1]), self.data.n_features

    def __call__(self, index: int, rng: np.random.Generator, share: Share = WHOLE) -> Arrays:
        largest = self.sizes[-1]
        rows = self.data.take(rng.permutation(len(self.data))[: largest + _MOST_TEST_ROWS])
        X, y = rows.X, rows.y[:, 0]
        table = []
        for n in self.sizes:
            train, test = (X[:n], y[:n]), (X[largest:], y[largest:])
            fit = split_error(train, test, self.truth, self.learner, self.intercept, self.cutoff)
            errors = [parts.observed_test for parts in (fit, *map(fit.without, CAUSES))]
            table.append([len(fit.singular_values), *errors])
        return dict(zip(self.per_repeat, np.array(table).T[..., None], strict=True))
