"""Tables with several runs at one setting: that is, at the same size and amount of data.

Such runs are either seeds, which all count, or a sweep of the learning rate or another
hyperparameter. A scaling law describes well-tuned runs, so of a sweep only the best counts.
"""

from dataclasses import replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.scaling.diagnostics import residual_scale
from riskcurve.scaling.inputs import Runs
from riskcurve.scaling.regression import LawRegression

Replicates: TypeAlias = Literal["auto", "best", "all"]

# A sweep tries three values or more, of which a few may fail. With fewer runs for each setting,
# they are more likely to differ in something that the law was not told of.
_MIN_RUNS_PER_SETTING = 2.5
# Runs whose log losses differ by less than this are copies.
_MIN_SPREAD = 1e-6
# Skewness beyond this many standard errors is not that of seeds.
_SKEWNESS_Z = 3.0
# The best of up to 100 seeds scatters about the law by at least 0.43 of the seeds' own spread.
_MAX_SEED_SPREAD = 3.0


def choose_runs(
    regression: LawRegression, replicates: Replicates
) -> tuple[LawRegression, list[str]]:
    """The regression on the runs that count, and a note if there was a choice to make."""
    if replicates not in get_args(Replicates):
        raise ValueError(f"replicates must be 'auto', 'best' or 'all', not {replicates!r}.")
    runs = regression.runs
    if replicates == "all" or runs.n_distinct == len(runs):
        return regression, []
    # The runs are sorted by their inputs and then by loss, so each setting starts with its best.
    best = replace(regression, runs=runs[runs.starts_setting])
    counts = f"{len(runs):,} runs share {runs.n_distinct:,} settings"
    if replicates == "best":
        return best, [f"{counts}; the law is fitted to the best run of each."]

    counts_at, spread, skewness = _moments(runs)
    if not len(spread):
        return regression, []
    # With size alone or data alone, runs at one setting may well differ in the other.
    knows_budget = len(runs.inputs) > 1 or runs.inputs == ("compute",)
    if knows_budget and len(runs) >= _MIN_RUNS_PER_SETTING * runs.n_distinct:
        # Tuning piles runs up just above the best, with a long tail of poor ones. Seeds are
        # symmetric, and this is the variance of the skewness of a normal sample.
        variance = 6 * (counts_at - 2) / ((counts_at + 1) * (counts_at + 3))
        skewed = skewness.sum() > _SKEWNESS_Z * np.sqrt(variance.sum()) > 0
        if skewed or np.median(spread) > _MAX_SEED_SPREAD * residual_scale(best, best.fit()):
            return best, [
                f"{counts} and differ as in a sweep of hyperparameters, so the law is fitted to "
                "the best run of each. If they are seeds, set replicates to 'all'."
            ]
    return regression, [
        f"{counts}, and all are fitted, as seeds would be. If they are a sweep of "
        "hyperparameters, set replicates to 'best'."
    ]


def _moments(runs: Runs) -> tuple[Ints, Floats, Floats]:
    """The count, standard deviation and skewness of the log loss at each setting that varies."""
    setting = np.cumsum(runs.starts_setting) - 1
    counts = np.bincount(setting)
    centred = runs.log_loss - (np.bincount(setting, runs.log_loss) / counts)[setting]
    second, third = (np.bincount(setting, centred**power) / counts for power in (2, 3))
    varies = second > _MIN_SPREAD**2
    counts, second, third = counts[varies], second[varies], third[varies]
    return counts, np.sqrt(second * counts / (counts - 1)), third / second**1.5
