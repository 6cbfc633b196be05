"""The linear model against which errors are split: a known one, or a reference fit."""

from dataclasses import dataclass

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.filters import Ridge
from riskcurve.linalg.design import Design
from riskcurve.linalg.svd import thin_svd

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
    design = Design.of(X, intercept)
    svd = thin_svd(design)
    level = float(y.mean()) if intercept else 0.0
    along = svd.U.T @ (y - level)
    unfitted = float(np.sum((y - level - svd.U @ along) ** 2))
    is_tall = rows >= _ROWS_A_MODE * (len(svd.s) + intercept)
    alphas = np.zeros(1) if is_tall else svd.s[0] ** 2 * np.logspace(-8, 2, 101)
    gains, shortfalls = Ridge(alphas).gains(svd.s**2, rows)
    squares = shortfalls**2 @ along**2 + unfitted
    freedom = rows - intercept - len(svd.s) + shortfalls.sum(axis=1)
    best = int(np.argmin(squares / freedom**2))
    beta = svd.V @ (gains[best] / svd.s * along)
    fit = "least squares" if is_tall else f"ridge (alpha = {alphas[best]:.3g}, by GCV)"
    note = (
        f"The true coefficients are unknown: a reference fit stands in, {fit} on all {rows} rows. "
        "What it leaves unexplained counts as noise."
    )
    return Truth(beta, float(squares[best] / freedom[best]), level - design.mean @ beta, note)
