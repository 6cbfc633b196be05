"""Curves over n on a real table, with each cause of the peak switched off in turn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcurve._types import Floats, Ints, Seed
from riskcurve.analysis.decomposition import CAUSES
from riskcurve.analysis.modes import CUTOFF, checked_filter, one_target, split_error
from riskcurve.analysis.truth import Truth, reference_fit
from riskcurve.curves.labels import label_curve
from riskcurve.curves.repeats import quantiles, run_repeats, seed_of, typical
from riskcurve.curves.result import RiskCurve
from riskcurve.curves.sizes import SizeLike, checked_count, parse_sizes
from riskcurve.learners.filters import Filter
from riskcurve.tables.encoding import Columns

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
    columns = Columns.of(X)
    rows = columns.learn(standardize=standardize).matrix(columns)
    targets = one_target(y, len(rows), "y")
    sizes = parse_sizes(n, "n")
    if sizes.largest >= len(rows):
        raise ValueError(f"n = {sizes.largest} leaves none of the {len(rows)} rows to test on.")
    truth = reference_fit(rows, targets, intercept)
    trial = _Trial(rows, targets, truth, learner, sizes.values, intercept, cutoff)
    shape = (sizes.largest, columns.width)
    draws = np.array(list(run_repeats(trial, repeats, seed=seed, n_jobs=n_jobs, shape=shape)))
    ranks, *errors = draws.transpose(2, 0, 1)[..., None]
    return {
        cause: label_curve(
            {"test": error.mean(axis=0), **quantiles(error), "rank": typical(ranks).astype(int)},
            source="measurement", learner=learner, n=sizes, d=parse_sizes(columns.width, "d"),
            seed=seed, repeats=repeats, notes=[str(truth.note)], intercept=intercept,
            switched_off=cause.replace("_", " "), standardize=standardize, cutoff=cutoff,
        )
        for cause, error in zip(("none", *CAUSES), errors, strict=True)
    }  # fmt: skip


@dataclass(frozen=True, eq=False)
class _Trial:
    X: Floats
    y: Floats
    truth: Truth
    learner: Filter
    sizes: Ints
    intercept: bool
    cutoff: float

    def __call__(self, index: int, rng: np.random.Generator) -> Floats:
        """A row for each size: the rank, the test error, and that without each cause."""
        order = rng.permutation(len(self.X))[: self.sizes[-1] + _MOST_TEST_ROWS]
        X, y = self.X[order], self.y[order]
        test = X[self.sizes[-1] :], y[self.sizes[-1] :]
        table = []
        for n in self.sizes:
            train = X[:n], y[:n]
            fit = split_error(train, test, self.truth, self.learner, self.intercept, self.cutoff)
            errors = [parts.observed_test for parts in (fit, *map(fit.without, CAUSES))]
            table.append([len(fit.singular_values), *errors])
        return np.array(table)
