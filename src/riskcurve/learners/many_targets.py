"""Ridge for thousands of targets, which stay in their own precision and on their own device.

The design is decomposed in double precision, as always. Only the products with the targets, which
are then nearly all the work, are made where the targets are.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from riskcurve._memory import require_memory
from riskcurve._types import Floats, Ints
from riskcurve.learners.base import FittedPath, Predictor, Response, Sensitivity
from riskcurve.learners.filters import RidgePath
from riskcurve.learners.sensitivity import MOST_TARGETS, NoiseModel
from riskcurve.linalg.design import chunks
from riskcurve.linalg.devices import DeviceMatrix, namespace, placed_like, take, to_host, unwrapped
from riskcurve.linalg.filter_bank import without_tiny
from riskcurve.tables.dataset import Dataset

# From this many targets on, the products with them outweigh the work of arranging those.
_MANY = 50

Factors: TypeAlias = Callable[[Floats], tuple[Floats, Floats, Floats]]


@dataclass(frozen=True)
class HeldOutResiduals:
    """Residuals of some `rows`, as ``scales * (left diag(filter) right) + base_scales * base``.

    Attributes
    ----------
    s
        The singular value of each mode.
    left, right, base
        By row and mode, by mode and target, and by row and target.
    factors
        The map from penalties to the filters, by mode and penalty, and to both scales, by row and
        penalty.
    """

    rows: Ints
    s: Floats
    left: Floats
    right: Any
    base: Any
    factors: Factors


def for_all_targets(
    data: Dataset[Any], fit_ridge: Callable[[Dataset[Any]], RidgePath]
) -> "RidgePath | ManyTargetsPath":
    """The usual path, which `fit_ridge` makes, unless the targets are many or on a device."""
    if data.y.shape[1] >= _MANY or isinstance(data.y, DeviceMatrix):
        return ManyTargetsPath(data, fit_ridge)
    return fit_ridge(replace(data, y=data.y.astype(np.float64, copy=False)))


class ManyTargetsPath(FittedPath):
    """Ridge at every penalty. `fit_ridge` makes the usual path of a dataset.

    Attributes
    ----------
    ridge
        The usual path for the first few targets, which knows all that depends only on the design.
    y, units
        All the targets, and the power of two by which each is divided so that it cannot overflow.
    """

    def __init__(self, data: Dataset[Any], fit_ridge: Callable[[Dataset[Any]], RidgePath]) -> None:
        self.y = y = unwrapped(data.y)
        cells = y.shape[1] * (3 * y.shape[0] + 2 * data.X.shape[1])
        if isinstance(y, np.ndarray):
            require_memory({f"the number of targets ({y.shape[1]:,})": cells * y.itemsize / 8})
        first_targets = to_host(y[:, : min(y.shape[1], MOST_TARGETS)]).astype(np.float64)
        self.ridge = fit_ridge(replace(data, y=first_targets))
        super().__init__(self.ridge.learner, self.ridge.data, self.ridge.options)
        xp, centering = namespace(y), self.ridge.design.centering
        # Taking out a row first is exact, so a large mean costs no digits.
        self._offset = y[:1, :] * (1.0 if centering.intercept else 0.0)
        rest = y - self._offset
        sizes = to_host(xp.maximum(xp.max(y, axis=0), -xp.min(y, axis=0))).astype(np.float64)
        self.units = np.ldexp(1.0, np.frexp(np.where(sizes > 1e-30, sizes, 1))[1] - 1)
        rest /= placed_like(self.units, y)
        self._along_basis, self._along_modes = self._split(self.ridge, rest)
        self._ols_residuals = rest
        for targets in self._tiles():
            rest[:, targets] -= self._left @ self._along_modes[:, targets]

    def candidates(self) -> Floats:
        return self.ridge.candidates()

    def rows_to_keep_together(self) -> Ints | None:
        return self.ridge.rows_to_keep_together()

    def degrees_of_freedom(self, values: Floats) -> Floats:
        """The trace of the hat matrix, the intercept aside, in the shape of `values`."""
        distinct, places = np.unique(values, return_inverse=True)
        return self.ridge.degrees_of_freedom(distinct[:, None])[places.reshape(values.shape), 0]

    def sensitivity(self, values: Floats) -> Sensitivity | None:
        return self.noise.sensitivity(self.ridge.gains_at, values) if self.ridge.rank else None

    @cached_property
    def noise(self) -> NoiseModel:
        """How the targets are spread over the modes."""
        xp, squares = namespace(self.y), np.square(self.units)
        outside = [to_host(xp.sum(self._ols_residuals[:, t] ** 2, axis=0)) for t in self._tiles()]
        return replace(
            self.ridge.noise,
            along=np.square(to_host(self._along_modes)) * squares,
            outside=np.concatenate(outside) * squares,
        )

    def coefficients(self, values: Floats) -> tuple[Any, Any]:
        """The coefficients of one fit, with a column for each target, and its intercepts."""
        ridge, y, s = self.ridge, self.y, self.ridge.svd.s[:, None]
        distinct, places = np.unique(np.broadcast_to(values[0], y.shape[1]), return_inverse=True)
        # In units of the largest singular value, the filters cannot overflow.
        top = np.sqrt(ridge.svd.max_eigenvalue)
        filters = placed_like(without_tiny(s * top / (np.square(s) + distinct)), y)

        def weights(targets: slice) -> Any:
            return take(filters, places[targets], axis=1) * self._along_modes[:, targets]

        of_basis = placed_like(_basis_coefficients(ridge), y)
        stacked = of_basis @ self._along_basis  # the slopes, and below them the intercepts
        if y.shape[1] < ridge.rank:  # fewer products than there are for the modes one by one
            all_weights = to_host(weights(slice(None))).astype(float) / top
            stacked += placed_like(_mode_coefficients(ridge, all_weights), y)
        else:
            of_modes = placed_like(_mode_coefficients(ridge, np.eye(ridge.rank) / top), y)
            for targets in self._tiles():
                stacked[:, targets] += of_modes @ weights(targets)
        stacked *= placed_like(self.units, y)
        return stacked[:-1, :], stacked[-1, :] + self._offset[0, :]

    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        def predict(values: Floats) -> Floats:
            fits = (map(to_host, self.coefficients(value)) for value in values[:, None])
            return np.stack([to_host(X) @ slopes + intercepts for slopes, intercepts in fits])

        return predict

    def left_out(self, *, generalized: bool) -> HeldOutResiduals:
        """The residuals of leave-one-out or of GCV, in `units`."""
        if (other := self.ridge.to_validate()) is not self.ridge:
            data = replace(self.data, y=self.y)
            return ManyTargetsPath(data, lambda _: other).left_out(generalized=generalized)
        shortcut, base = self.ridge.leave_one_out(generalized=generalized), self._ols_residuals
        right, rows = self._along_modes, np.flatnonzero(shortcut.is_testable)
        if len(high_leverage := shortcut.rows_of_high_leverage) and not generalized:
            # Such a row's residual may be below its rounding error, until it is projected again.
            others = np.setdiff1d(np.arange(len(self.data)), high_leverage)
            again = placed_like(shortcut.rows_of_P(high_leverage), base) @ base
            stacked = namespace(base).concat([again, take(base, others)])
            base = take(stacked, np.argsort(np.concatenate([high_leverage, others])))
        U, factors = shortcut.factored(rows)
        base = base if len(rows) == len(self.data) else take(base, rows)
        return HeldOutResiduals(rows, self.ridge.svd.s, U, right, base, factors)

    def held_out(self, train: Ints, test: Ints) -> HeldOutResiduals:
        """The residuals on the `test` rows of a fit to the `train` rows, in `units`."""
        fold, y = self.ridge.refitted(self.data.take(train)), self.y
        rest, base = (
            (take(y, rows) - self._offset) / placed_like(self.units, y) for rows in (train, test)
        )
        along_basis, along_modes = self._split(fold, rest)
        top, s = np.sqrt(fold.svd.max_eigenvalue), fold.svd.s

        def on_test_rows(coefficients: Floats) -> Floats:
            slopes, intercepts = coefficients[:-1], coefficients[-1]
            centred = fold.centred_predictions(self.data.X[test], slopes)
            return centred + (intercepts + fold.design.mean @ slopes)

        left = on_test_rows(_mode_coefficients(fold, np.eye(fold.rank) / top))
        base -= placed_like(on_test_rows(_basis_coefficients(fold)), y) @ along_basis

        def factors(alphas: Floats) -> tuple[Floats, Floats, Floats]:
            ones = np.ones((len(test), len(alphas)))
            return s[:, None] * top / (np.square(s[:, None]) + alphas), -ones, ones

        return HeldOutResiduals(test, s, left, along_modes, base, factors)

    @cached_property
    def _left(self) -> Any:
        return placed_like(self.ridge.svd.U, self.y)

    def _split(self, path: RidgePath, rest: Any) -> tuple[Any, Any]:
        """Weight some targets and take out their unpenalised part, in place.

        Returns their coordinates along the basis of that part, and along the modes.
        """
        centering = path.design.centering
        if centering.weights is not None:
            rest *= placed_like(centering.roots[:, None], rest)
        basis = placed_like(centering.basis, rest)
        along_basis = basis.T @ rest
        for targets in self._tiles():
            rest[:, targets] -= basis @ along_basis[:, targets]
        left = self._left if path is self.ridge else placed_like(path.svd.U, rest)
        return along_basis, left.T @ rest

    def _tiles(self) -> Iterator[slice]:
        return chunks(self.y.shape[1], self.y.shape[0], cells=2**20, least=256)


def _mode_coefficients(path: RidgePath, weights: Floats) -> Floats:
    """The slopes, and below them the intercept, for each column of weights on the modes."""
    slopes = path.slopes_of_modes(weights)
    return np.vstack([slopes, -path.design.mean @ slopes])


def _basis_coefficients(path: RidgePath) -> Floats:
    """The same for each vector of the basis of what is not penalised."""
    centering = path.design.centering
    targets = centering.basis / centering.roots[:, None]
    slopes = path.unpenalized_slopes(targets)
    return np.vstack([slopes, centering.reduce(targets)[1] - path.design.mean @ slopes])
