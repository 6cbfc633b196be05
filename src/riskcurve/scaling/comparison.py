"""Two recipes side by side: their difference in loss, and their compute multiplier."""

import math

import numpy as np

from riskcurve._types import Floats
from riskcurve.scaling.allocation import MAX_LOG, log_budget_for
from riskcurve.scaling.answers import Comparison
from riskcurve.scaling.inference import Estimate
from riskcurve.scaling.planning import compatible_budgets


def compare(ours: Estimate, theirs: Estimate, compute: float | None) -> Comparison:
    """Compare the best use of `compute` under two laws, whose errors are taken as independent."""
    if compute is None:
        compute = _largest_shared_compute(ours, theirs)
    our_best, their_best = (law.frontier(law.log_budget(compute)) for law in (ours, theirs))
    our_loss, their_loss = ours.loss(our_best).item(), theirs.loss(their_best).item()
    # Their log budgets: that of `compute`, and the one at which they reach our loss.
    same_budget = theirs.log_budget(compute)
    matching = log_budget_for(theirs.regression.form, theirs.theta, our_loss)

    intervals = {}
    # A law from constants is exact by definition. A fit that was not resampled is not.
    fitted = [law for law in (ours, theirs) if law.has_runs]
    if fitted and all(law.n_resamples for law in fitted):
        our_margins = ours.confidence_margins(our_best)

        def log_ratio_bounds(their_log_budgets: Floats) -> Floats:
            """The 95% interval of the log of their loss at each budget over ours at `compute`."""
            best = theirs.frontier(their_log_budgets)
            # The ratio is low if their loss is low or ours is high.
            margins = np.hypot(theirs.confidence_margins(best), our_margins[::-1])
            return np.log(theirs.loss(best) / our_loss) + margins * [[-1], [1]]

        log_ratios = log_ratio_bounds(np.array([same_budget]))[::-1, 0]
        with np.errstate(over="ignore"):
            intervals["difference"] = tuple((their_loss * np.expm1(-log_ratios)).tolist())
        centre = matching if abs(matching) < MAX_LOG else same_budget
        low, high = compatible_budgets(log_ratio_bounds, centre)
        intervals["multiplier"] = (theirs.compute(low) / compute, theirs.compute(high) / compute)

    distances = [ours.log_extrapolation(our_best), theirs.log_extrapolation(their_best)]
    their_splits = theirs.frontier(np.minimum([same_budget, matching], MAX_LOG))
    return Comparison(
        compute=compute,
        loss=our_loss,
        other_loss=their_loss,
        difference=our_loss - their_loss,
        multiplier=theirs.compute(matching) / compute,
        extrapolation=math.exp(np.fmax(*distances).item()),
        intervals=intervals,
        fragile=bool(ours.is_fragile(our_best).any() or theirs.is_fragile(their_splits).any()),
    )


def _largest_shared_compute(*laws: Estimate) -> float:
    tops = [law.compute(law.regression.runs.log_budget.max()) for law in laws if law.has_runs]
    if not tops:
        raise ValueError("Neither law has runs, so give the compute at which to compare them.")
    return min(tops)
