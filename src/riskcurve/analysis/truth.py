"""The linear model against which errors are split: a known one, or a reference fit."""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.filters import Ridge
from riskcurve.learners.fits import FilterPath
from riskcurve.learners.tuning import least_error, search_penalty, steadied
from riskcurve.learners.validation import RidgeShortcut, Validation
from riskcurve.linalg.design import Design

# With fewer rows than this for each mode, least squares takes too much noise for signal.
_ROWS_A_MODE = 2


@dataclass(frozen=True, eq=False)
class Truth:
    """``y = X @ beta + offset + e``, where e has variance `noise`.

    `note` says which fit stands in for an unknown truth, and is None for a known one.
    """

    beta: Floats
    noise: float
    offset: float = 0.0
    note: str | None = None

    def residuals(self, X: Floats, y: Floats) -> Floats:
        """e, for each of these rows."""
        return y - X @ self.beta - self.offset


def reference_fit(X: Floats, y: Floats, intercept: bool) -> Truth:
    """Least squares on all the rows or, where they are too few for that, ridge tuned by GCV."""
    rows = len(X)
    if rows < 2 + intercept:
        raise ValueError(f"A reference fit needs more rows than {rows}. Add some, or give beta.")
    path = FilterPath(Ridge("auto"), Design.of(X, intercept), y[:, None])
    is_tall = rows >= _ROWS_A_MODE * (len(path.svd.s) + intercept)
    alpha = np.zeros((1, 1))
    if not is_tall:
        curve = search_penalty(RidgeShortcut(path.svd, y[:, None], generalized=True), path.svd)
        # With no penalty a wide fit leaves no residual, and so no measure of the noise.
        curve = Validation(curve.values[1:], curve.error[1:], curve.stderr[1:])
        alpha = steadied(least_error(curve), curve, path).values
    beta, offset = path.coefficients(alpha)
    freedom = rows - intercept - path.degrees_of_freedom(alpha).item()
    fit = "least squares" if is_tall else f"ridge (alpha = {alpha.item():.3g}, by GCV)"
    note = (
        f"The true coefficients are unknown: a reference fit stands in, {fit} on all {rows} rows. "
        "What it leaves unexplained counts as noise."
    )
    return Truth(beta[:, 0], path.residual(alpha).item() / freedom, offset.item(), note)
