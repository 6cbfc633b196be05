"""The linear model against which errors are split: a known one, or a reference fit."""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.base import FitOptions
from riskcurve.learners.filters import Ridge
from riskcurve.selection.tuning import choose, tune
from riskcurve.tables.dataset import Dataset

# With fewer rows than this for each mode, least squares takes too much noise for signal.
_ROWS_PER_MODE = 2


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


def reference_fit(data: Dataset[Floats], intercept: bool) -> Truth:
    """Least squares on all the rows or, where they are too few for that, ridge tuned by GCV."""
    rows = len(data)
    if rows < (3 if intercept else 2):
        raise ValueError(f"A reference fit needs more rows than {rows}. Add some, or give beta.")
    path = Ridge("auto").fit(data, FitOptions(intercept))
    is_tall = rows >= _ROWS_PER_MODE * (path.rank + intercept)
    alpha = np.zeros((1, 1))
    if not is_tall:
        # With no penalty a wide fit leaves no residual, and so no measure of the noise.
        alpha = choose(path, tune(path, "gcv").curve[1:]).values
    beta, offset = path.coefficients(alpha)
    freedom = rows - intercept - path.degrees_of_freedom(alpha).item()
    fit = "least squares" if is_tall else f"ridge (alpha = {alpha.item():.3g}, by GCV)"
    note = (
        f"The true coefficients are unknown: a reference fit stands in, {fit} on all {rows} rows. "
        "What it leaves unexplained counts as noise."
    )
    return Truth(beta[:, 0], path.residual_squares(alpha).item() / freedom, offset.item(), note)
