"""Tables with several runs at one setting: that is, at the same size and amount of data.

Such runs are either seeds, which all count, or a sweep of the learning rate or another
hyperparameter. A scaling law describes well-tuned runs, so of a sweep only the best counts.
"""

from dataclasses import replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from riskcurve._types import Bools, Floats, Ints
from riskcurve.scaling.bootstrap import student_factor
from riskcurve.scaling.checkpoints import look_like_checkpoints
from riskcurve.scaling.diagnostics import residual_scale
from riskcurve.scaling.regression import LawRegression
from riskcurve.scaling.runs import Runs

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
    regression: LawRegression, replicates: Replicates, may_be_checkpoints: bool
) -> tuple[LawRegression, list[str]]:
    """The regression on the runs that count, and a note if there was a choice to make."""
    if replicates not in get_args(Replicates):
        raise ValueError(f"replicates must be 'auto', 'best' or 'all', not {replicates!r}.")
    runs = regression.runs
    if replicates == "all" or (n_settings := runs.setting_index.max() + 1) == len(runs):
        return regression, []
    best = replace(regression, runs=runs[_is_best_of_setting(runs)])
    counts = f"{len(runs):,} rows share {n_settings:,} settings"
    if replicates == "best":
        return best, [f"{counts}; the law is fitted to the best run of each."]
    if runs.n_distinct == len(runs) and len(runs) < 2 * n_settings:
        return regression, []  # a few of many scattered runs lie close together by chance
    if n_settings >= best.min_runs:
        _, spreads, _ = _moments(runs)
        if not spreads.size:
            return best, [
                f"{counts}, with one loss at each, so copies are left out. To fit them, set "
                "replicates to 'all'."
            ]
        if _is_sweep(runs, best, may_be_checkpoints):
            return best, [
                f"{counts} and differ as in a sweep of hyperparameters, so the law is fitted to "
                "the best run of each. If they are seeds, set replicates to 'all'."
            ]
    return regression, [
        f"{counts}, and all are fitted, as seeds would be. If they are a sweep of "
        "hyperparameters, set replicates to 'best'."
    ]


def _is_best_of_setting(runs: Runs) -> Bools:
    order = np.lexsort([runs.loss, runs.setting_index])
    is_best = np.zeros(len(runs), bool)
    is_best[order] = np.diff(runs.setting_index[order], prepend=-1) > 0
    return is_best


def _is_sweep(runs: Runs, best: LawRegression, may_be_checkpoints: bool) -> bool:
    """Whether the losses at each setting are more skewed, or more spread, than those of seeds."""
    # With size alone or data alone, runs at one setting may well differ in the other.
    knows_budget = len(runs.inputs) > 1 or runs.inputs == ("compute",)
    if not knows_budget or len(runs) < _MIN_RUNS_PER_SETTING * len(best.runs):
        return False
    theta = best.fit()
    are_named = len(runs.inputs) > 1 and runs.has_checkpoints
    if are_named or (may_be_checkpoints and look_like_checkpoints(best, theta)):
        # A run's random error shows at all its checkpoints, so each size is one piece of evidence.
        best = best.with_one_run_per_size()
    rows_per_run = len(best.runs) / best.runs.n_independent

    counts, spread, skewness = _moments(runs)
    # In a sweep most losses lie just above the best, with a long tail of poor ones. Seeds are
    # symmetric, and this is the variance of the skewness of a normal sample.
    variance = 6 * (counts - 2) / ((counts + 1) * (counts + 3))
    if skewness.sum() > _SKEWNESS_Z * np.sqrt(rows_per_run * variance.sum()) > 0:
        return True
    # With few settings the law can pass close to the best runs by chance.
    student = student_factor(best.run_level_df)
    return bool(np.median(spread) > _MAX_SEED_SPREAD * student * residual_scale(best, theta))


def _moments(runs: Runs) -> tuple[Ints, Floats, Floats]:
    """The count, standard deviation and skewness of the log loss at each setting that varies."""
    setting = runs.setting_index
    counts = np.bincount(setting)
    centred = runs.log_loss - (np.bincount(setting, runs.log_loss) / counts)[setting]
    second, third = (np.bincount(setting, centred**power) / counts for power in (2, 3))
    varies = second > _MIN_SPREAD**2
    counts, second, third = counts[varies], second[varies], third[varies]
    return counts, np.sqrt(second * counts / (counts - 1)), third / second**1.5
