"""Anchor the equivalent at today's held-out error, and say how sure the result is."""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats, Ints
from riskcurve.analysis.extrapolation.population import Population
from riskcurve.analysis.extrapolation.posterior import Posterior
from riskcurve.learners.fits import FilterPath
from riskcurve.learners.tuning import least_error, search_penalty, steadied
from riskcurve.learners.validation import Validation, Validator
from riskcurve.linalg.svd import Svd

REACH = 10
"""A forecast goes up to this many times the rows in hand."""
FEWEST_ROWS = 10

_Z_90 = 1.6449


@dataclass(frozen=True)
class Outlook:
    """Tuned ridge's mean test error, with a 90% interval, on a grid of sizes."""

    sizes: Floats
    test: Floats
    low: Floats
    high: Floats
    rows: int
    columns: int
    targets: int
    target_variance: float
    cv_error: float
    groups: int | None
    unlabeled: int

    @classmethod
    def of(
        cls,
        path: FilterPath,
        validator: Validator,
        *,
        curve: Validation | None = None,
        groups: Ints | None = None,
        unlabeled: Floats | None = None,
    ) -> "Outlook":
        """Forecast from ridge's `path` on all rows, with an intercept, and its `validator`."""
        curve = curve or search_penalty(validator, path.svd)
        chosen = steadied(least_error(curve), curve, path)
        rows, error = len(validator.y), chosen.error.item()
        sizes = np.unique(np.r_[np.geomspace(1, rows, 24), np.geomspace(rows, REACH * rows, 25)])
        posterior = Posterior.of(path, Population.of(path.svd))
        logs = np.log(posterior.errors(sizes))
        gains = logs - logs[:, sizes == rows]
        gain = posterior.weights @ gains
        spread = np.sqrt(
            posterior.weights @ np.square(gains - gain) + (chosen.stderr.item() / error) ** 2
        )
        test, low, high = (error * np.exp(gain + z * spread) for z in (0, -_Z_90, _Z_90))
        return cls(
            sizes, test, low, high, rows, path.svd.design.shape[1], validator.y.shape[1],
            float(validator.y.var(axis=0).mean()), error,
            None if groups is None else int(groups.max()) + 1,
            0 if unlabeled is None else len(unlabeled),
        )  # fmt: skip
