"""What the tuned estimators share: reading `cv`, `rule` and `alphas`, and reporting the search."""

from typing import Any, cast, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from riskcurve._types import Floats
from riskcurve.estimators.inputs import TOO_FEW_ROWS, folds_of, grouped
from riskcurve.learners.base import Setting
from riskcurve.linalg.devices import namespace, placed_like, take, to_host
from riskcurve.selection.tuning import Rule, Scheme
from riskcurve.selection.validation import ValidationCurve
from riskcurve.tables.dataset import Dataset


class CrossValidated(BaseEstimator):
    """An estimator with a parameter `cv`, whose `fit` takes `groups`."""

    cv: Any

    def get_metadata_routing(self) -> Any:
        """What `fit` asks of scikit-learn's routing. It asks for groups if its splitter does."""
        request = super().get_metadata_routing()
        of_splitter = getattr(self.cv, "get_metadata_routing", None)
        is_unset = request.fit.requests.get("groups") is None
        if is_unset and of_splitter and (alias := of_splitter().split.requests.get("groups")):
            request.fit.add_request(param="groups", alias=alias)
        return request


class PenaltySearch(CrossValidated):
    """An estimator that chooses among `alphas`, or finds a penalty itself, by a `rule`."""

    alphas: Any
    rule: str
    _shortcuts: tuple[str, ...] = ("loo", "gcv")

    @property
    def _setting(self) -> Setting:
        if isinstance(self.alphas, str):
            raise ValueError(f"alphas must be numbers, or None to search, not {self.alphas!r}.")
        return "auto" if self.alphas is None else self.alphas

    @property
    def _rule(self) -> Rule:
        if not isinstance(self.rule, str) or self.rule not in get_args(Rule):
            raise ValueError(f"rule must be 'min' or 'one_se', not {self.rule!r}.")
        return cast(Rule, self.rule)

    def _rows_and_scheme(
        self, data: Dataset[Any], groups: Any, labels: Any = None
    ) -> tuple[Dataset[Any], Scheme | None]:
        """The rows that have weight, and how `tune` is to validate. A classifier has `labels`."""
        weighted = grouped(data, groups).without_zero_weights()
        if isinstance(self.cv, str):
            if self.cv not in self._shortcuts:
                named = ", ".join(map(repr, self._shortcuts))
                raise ValueError(
                    f"cv must be {named}, a number of folds or a splitter, not {self.cv!r}."
                )
            if groups is not None:
                raise ValueError(
                    f"cv={self.cv!r} cannot keep groups whole: leave cv out, or give folds."
                )
        elif self.cv is not None or groups is not None:
            return weighted, folds_of(self.cv, data, groups, labels)
        if len(weighted) < 2:
            raise ValueError(TOO_FEW_ROWS)
        return weighted, cast(Scheme | None, self.cv)

    def _keep_search(self, curve: ValidationCurve, chosen: ValidationCurve) -> None:
        self.alpha_: Any = plain(chosen.values)
        self.cv_error_: Any = plain(chosen.error)
        self.alphas_, self.cv_errors_, self.cv_stderrs_ = (
            field[:, 0] if field.shape[1] == 1 else field
            for field in (curve.values, curve.error, curve.stderr)
        )


class HeldOutIntervals:
    """Prediction intervals for a regressor that keeps its held-out residuals."""

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Bounds that hold the target of about a share `level` of new rows.

        They are the prediction less and plus that quantile of the absolute held-out residuals, so
        every row gets the same width. New rows must come from where the training rows came from.
        With too few rows to estimate the quantile, such as 8 at 0.9, the bounds are infinite.

        Returns
        -------
        low, high : arrays in the shape of `predict`'s result
        """
        check_is_fitted(self)
        if not isinstance(level, float | np.floating) or not 0 < level < 1:
            raise ValueError(f"level must be a share between 0 and 1, such as 0.9, not {level!r}.")
        if not hasattr(self, "_residuals"):
            raise ValueError(
                "Intervals need each row's held-out residual, and this fit kept none. Call fit "
                "on all the rows in memory."
            )
        predictions = self.predict(X)  # type: ignore[attr-defined]
        half_width = placed_like(_quantile(*self._residuals, level), predictions)
        return predictions - half_width, predictions + half_width

    def _keep_residuals(self, data: Dataset[Any], held_out: Any) -> None:
        """Keep the absolute residuals of `data`, given its held-out predictions."""
        residuals = placed_like(data.y, held_out) - held_out
        self._residuals = to_host(residuals), data.weights


def plain(point: Floats) -> Any:
    """A row of one number as a float, and a row with a number for each target as a vector."""
    return point.item() if point.size == 1 else point[0]


def with_unweighted_rows(held_out: Any, data: Dataset[Any], predict: Any) -> Any:
    """Held-out predictions for all rows. No fit saw those of weight 0, so `predict` does them."""
    if data.weights is None or data.weights.all():
        return held_out
    kept, unseen = np.flatnonzero(data.weights), np.flatnonzero(data.weights == 0)
    xp = namespace(held_out)
    others = xp.reshape(placed_like(predict(data.X[unseen]), held_out), (len(unseen), -1))
    return take(xp.concat([held_out, others]), np.argsort(np.concatenate([kept, unseen])))


def _quantile(residuals: Floats, weights: Floats | None, level: float) -> Floats:
    """For each target, the least size that covers this share of the rows and of one more row.

    Counting the new row, as conformal prediction does, keeps small samples from falling short.
    """
    is_held_out = ~np.isnan(residuals[:, 0])
    sizes = np.abs(residuals[is_held_out])
    weights = np.ones(len(sizes)) if weights is None else weights[is_held_out]
    needed = level * (weights.sum() + weights.mean()) * (1 - 1e-12)
    if needed > weights.sum():
        return np.full(sizes.shape[1], np.inf)
    order, targets = sizes.argsort(axis=0), np.arange(sizes.shape[1])
    rank = np.count_nonzero(weights[order].cumsum(axis=0) < needed, axis=0)
    return sizes[order[rank, targets], targets]
