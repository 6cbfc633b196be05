"""One fit's error, split over the singular modes of its design."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Literal, Self, TypeAlias, get_args

import numpy as np

from riskcurve._types import Bools, Floats

Cause: TypeAlias = Literal["small_values", "test_variation", "residual"]
CAUSES: tuple[Cause, ...] = get_args(Cause)


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition:
    """A filter's fit ``b = V diag(g / s) U'y`` to the design ``X = U diag(s) V'``, mode by mode.

    With ``e = y - X beta``, the fitted noise of mode i moves the prediction at x by

        (g_i / s_i) * (x'v_i) * (u_i'e)

    so a peak needs three things at once: a small singular value, test points that vary along its
    direction, and residual along it. `without` switches any of them off.

    Means, biases and variances are over the noise, given the design. Whatever needs the targets
    is None where none were given. With an intercept, X and x are less the training mean.

    Attributes
    ----------
    n, intercept
        The number of training rows, and whether an intercept is fitted.
    singular_values, directions
        s, descending and nonzero, and V, with a column for each mode.
    gains, shortfalls
        The filter's g and 1 - g, each to full precision.
    signal, unseen_signal
        ``V'beta``, and the part of beta that is orthogonal to every training row.
    noise, mode_noise
        The variance of the noise, and that of its projection on each mode.
    residuals, mean_residual
        ``U'e``, and the part of e that the intercept fits.
    test_along, test_unseen, test_residuals
        For each test point: ``x'V``, ``x'unseen_signal``, and its own e.
    weak
        Which modes have a singular value that is small beside the test points' spread along them.
    is_reference
        Whether a reference fit stands in for the true beta.
    switched_off, notes
        The causes that are switched off, and all that was assumed or estimated.
    """

    n: int
    intercept: bool
    singular_values: Floats
    directions: Floats
    gains: Floats
    shortfalls: Floats
    signal: Floats
    unseen_signal: Floats
    noise: float
    mode_noise: Floats
    residuals: Floats | None
    mean_residual: float
    test_along: Floats
    test_unseen: Floats
    test_residuals: Floats | None
    weak: Bools
    is_reference: bool
    switched_off: tuple[Cause, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                value.flags.writeable = False

    def without(self, cause: Cause) -> Self:
        """The same fit with one cause of the peak switched off on the weak modes.

        Parameters
        ----------
        cause
            ``"small_values"`` leaves those modes out of the fit, ``"test_variation"`` projects
            the test points off them, and ``"residual"`` takes their part out of the residual.
        """
        if cause not in CAUSES:
            raise ValueError(f"A cause is one of {', '.join(map(repr, CAUSES))}, not {cause!r}.")
        strong = ~self.weak
        marked = replace(self, switched_off=tuple(dict.fromkeys((*self.switched_off, cause))))
        if cause == "small_values":
            shortfalls = np.where(strong, self.shortfalls, 1.0)
            return replace(marked, gains=self.gains * strong, shortfalls=shortfalls)
        if cause == "test_variation":
            return replace(marked, test_along=self.test_along * strong)
        residuals = None if self.residuals is None else self.residuals * strong
        return replace(marked, residuals=residuals, mode_noise=self.mode_noise * strong)

    @property
    def amplification(self) -> Floats:
        """``g / s``: what each mode multiplies its residual by."""
        return self.gains / self.singular_values

    @property
    def test_spread(self) -> Floats:
        """The mean square of the test points along each direction."""
        return np.mean(self.test_along**2, axis=0)

    @property
    def recovered_signal(self) -> Floats:
        """The part of the estimate that comes from beta, which is also its mean."""
        return self.directions @ (self.gains * self.signal)

    @property
    def fitted_noise(self) -> Floats | None:
        """The part of the estimate that comes from the residual."""
        if self.residuals is None:
            return None
        return self.directions @ (self.amplification * self.residuals)

    @property
    def coef(self) -> Floats | None:
        """The estimate: recovered signal plus fitted noise."""
        fitted_noise = self.fitted_noise
        return None if fitted_noise is None else self.recovered_signal + fitted_noise

    @property
    def coef_bias(self) -> Floats:
        """The mean of the estimate, less beta."""
        return -self.unseen_signal - self.directions @ (self.shortfalls * self.signal)

    @property
    def coef_variance(self) -> Floats:
        """The variance of each coefficient: the diagonal of `coef_covariance`."""
        return self.directions**2 @ self._variance_along

    def coef_covariance(self) -> Floats:
        """The covariance of the estimate, a d x d matrix."""
        return (self.directions * self._variance_along) @ self.directions.T

    @property
    def point_bias(self) -> Floats:
        """The mean error of the prediction at each test point, with its sign."""
        return -self.test_unseen - self.test_along @ (self.shortfalls * self.signal)

    @property
    def point_variance(self) -> Floats:
        """The variance that each mode (a column) adds at each test point (a row)."""
        return self.test_along**2 * self._variance_along

    @property
    def mode_errors(self) -> Floats | None:
        """What each mode (a column) adds to the error at each test point (a row)."""
        if self.residuals is None:
            return None
        return self.test_along * (
            self.amplification * self.residuals - self.shortfalls * self.signal
        )

    @property
    def unseen_errors(self) -> Floats:
        """What the unseen signal adds to the error at each test point."""
        return -self.test_unseen

    @property
    def errors(self) -> Floats | None:
        """Each prediction less the noiseless target: modes, unseen signal and intercept."""
        if self.residuals is None:
            return None
        fitted = self.test_along @ (self.amplification * self.residuals)
        return self.point_bias + fitted + self.mean_residual

    @property
    def mode_bias(self) -> Floats:
        """Each mode's share of `bias`. It can be negative, since test points couple the modes."""
        coupling = self.point_bias @ self.test_along / len(self.test_along)
        return -self.shortfalls * self.signal * coupling

    @property
    def unseen_bias(self) -> float:
        """The rest of `bias`, which belongs to the unseen signal."""
        return float(np.mean(self.unseen_errors * self.point_bias))

    @property
    def mode_variance(self) -> Floats:
        """Each mode's share of `variance`. An intercept adds ``noise / n`` to their sum."""
        return self.test_spread * self._variance_along

    @property
    def bias(self) -> float:
        """The squared bias, averaged over test points."""
        return float(np.mean(self.point_bias**2))

    @property
    def variance(self) -> float:
        """The variance, averaged over test points."""
        return float(self.mode_variance.sum()) + self.intercept * self.noise / self.n

    @property
    def excess(self) -> float:
        """The mean test error, less the noise."""
        return self.bias + self.variance

    @property
    def test(self) -> float:
        """The mean test error, noise included."""
        return self.noise + self.excess

    @property
    def train(self) -> float:
        """The mean training error."""
        energy = (self.singular_values * self.signal) ** 2 + self.mode_noise
        unfitted = self.n - self.intercept - len(self.singular_values)
        return float(self.shortfalls**2 @ energy + self.noise * unfitted) / self.n

    @property
    def observed_test(self) -> float | None:
        """The mean squared error of this very fit on the test targets."""
        errors = self.errors
        if errors is None or self.test_residuals is None:
            return None
        return float(np.mean((errors - self.test_residuals) ** 2))

    @property
    def _variance_along(self) -> Floats:
        return self.mode_noise * self.amplification**2

    def __repr__(self) -> str:
        lines = [
            f"Decomposition: {self.n} rows, {len(self.directions)} features, "
            f"{len(self.singular_values)} modes, {self.weak.sum()} of them weak",
            f"test {self.test:.4g} = noise {self.noise:.4g} + bias {self.bias:.4g} "
            f"+ variance {self.variance:.4g}; train {self.train:.4g}",
            *(f"switched off: {cause}" for cause in self.switched_off),
            *self.notes,
        ]
        return "\n  ".join(lines)
