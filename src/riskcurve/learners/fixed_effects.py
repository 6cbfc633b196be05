"""Ridge with some columns that are not penalised."""

from typing import Any

from riskcurve._types import Floats, Ints
from riskcurve.learners.base import FitOptions, Predictor, Response
from riskcurve.learners.filters import Ridge, RidgePath
from riskcurve.linalg.fixed_effects import FixedEffects
from riskcurve.linalg.svd import thin_svd
from riskcurve.tables.dataset import Dataset


class FixedEffectsPath(RidgePath):
    """Ridge at every penalty on a dense X, whose `unpenalized` columns are fitted exactly."""

    learner: Ridge

    def __init__(
        self, learner: Ridge, data: Dataset[Any], options: FitOptions, unpenalized: Ints
    ) -> None:
        self._unpenalized = unpenalized
        self._effects = FixedEffects(
            data.X, unpenalized, options.intercept, data.weights, data.n_represented
        )
        super().__init__(learner, data, options, svd=thin_svd(self._effects.design))

    def slopes_of_modes(self, weights: Floats) -> Floats:
        return self._effects.completed(self.svd.combine(weights))

    def unpenalized_slopes(self, y: Floats) -> Floats:
        return self._effects.least_squares(y)

    def predictor(self, X: Any, n_fits: int = 1, response: Response = "values") -> Predictor:
        return self._predictor_by_slopes(X)

    def compact_data(self) -> Dataset[Any]:
        return self.data

    def refitted(self, data: Dataset[Any], options: FitOptions | None = None) -> "FixedEffectsPath":
        return FixedEffectsPath(self.learner, data, options or self.options, self._unpenalized)

    def _hides_an_intercept(self) -> bool:
        return False
