"""How `TunedRidge` gets its answer: the route for each kind of input, and groups of columns."""

import math
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import sparse

from riskcurve._memory import require_memory
from riskcurve._types import Floats, Ints
from riskcurve.learners.base import FitOptions
from riskcurve.learners.filters import Ridge, RidgePath
from riskcurve.learners.fixed_effects import FixedEffectsPath
from riskcurve.learners.iterative import IterativeRidgePath
from riskcurve.learners.many_targets import ManyTargetsPath, for_all_targets
from riskcurve.learners.sensitivity import MOST_TARGETS
from riskcurve.learners.variance_components import TOLERANCE, VarianceComponents
from riskcurve.linalg.costs import product_cost, svd_cost
from riskcurve.linalg.devices import to_host
from riskcurve.linalg.fixed_effects import FixedEffects
from riskcurve.selection.tuning import Rule, Scheme, tune
from riskcurve.selection.validation import ValidationCurve
from riskcurve.tables.dataset import Dataset

# A sparse X with so few rows or columns is always decomposed, which takes about a second at most.
_ALWAYS_EXACT = 2000
# The iterative route takes about this many products with X, over its five folds and its final fit.
_PRODUCTS = 2000
# With unpenalised columns, the exact route makes X dense. It does so for up to this many cells.
_MOST_DENSE_CELLS = 2**26
# Targets with penalties of their own share the groups' ratios with others, in so many clusters.
_MOST_CLUSTERS = 6
# The tolerance of the ratios from which those clusters are found, and from which each starts.
_TOLERANCE_OF_POOLED = 2.0


@dataclass(frozen=True)
class RidgeSolution:
    """A tuned fit. The last axis of each array is for targets, or has one entry for them all.

    Attributes
    ----------
    penalties
        With a row for each group of columns, or one row for all the columns.
    heritability
        The same, for each target; None unless it was asked for.
    held_out
        Each row's held-out prediction; None for rows that only summarise a table.
    """

    slopes: Any
    intercepts: Any
    curve: ValidationCurve
    chosen: ValidationCurve
    penalties: Floats
    degrees_of_freedom: Floats
    heritability: Floats | None
    held_out: Any


@dataclass(frozen=True, eq=False)
class RidgeSearch:
    """All that `TunedRidge` was asked for. `codes` gives any group of each column."""

    learner: Ridge
    options: FitOptions
    cv: Scheme | None
    rule: Rule
    unpenalized: Ints
    codes: Ints | None = None
    per_target: bool = False
    heritability: bool = False

    def solve(self, data: Dataset[Any]) -> RidgeSolution:
        """Tune and fit. X may be sparse, y may be float32, and both may be on a device."""
        if len(self.unpenalized) or self.codes is not None:
            data = replace(data, X=_in_double(data.X))
        if self.codes is None:
            return self._with_one_penalty(data)
        data = replace(data, y=to_host(data.y))
        effects = FixedEffects(
            data.X, self.unpenalized, self.options.intercept, data.weights, data.n_represented
        )
        components = VarianceComponents.of(effects.design, self.codes)
        y = effects.design.centering.reduce(data.y.astype(np.float64))[0]
        solution = self._with_groups(data, components, y)
        if not self.heritability:
            return solution
        each = [components.heritability(y[:, [target]]) for target in range(y.shape[1])]
        return replace(solution, heritability=np.column_stack(each))

    def _with_groups(
        self, data: Dataset[Any], components: VarianceComponents, y: Floats
    ) -> RidgeSolution:
        """Find the groups' ratios from the reduced targets `y`, and fit with them."""
        if not self.per_target or y.shape[1] == 1:
            return self._with_ratios(data, components.ratios(y))
        some = y[:, :: math.ceil(y.shape[1] / MOST_TARGETS)]
        pooled = components.ratios(some, tolerance=_TOLERANCE_OF_POOLED)
        clusters = _clusters(components.profiles(y, pooled))
        solutions = [
            self._with_ratios(
                replace(data, y=data.y[:, members]),
                components.ratios(y[:, members], pooled, TOLERANCE * np.sqrt(len(members))),
            )
            for members in clusters
        ]
        return _side_by_side(solutions, np.argsort(np.concatenate(clusters)))

    def _with_ratios(self, data: Dataset[Any], ratios: Floats) -> RidgeSolution:
        """Rescale each group by the root of its ratio, after which one penalty serves them all."""
        assert self.codes is not None
        ratios = ratios / ratios.max()
        scales = np.where(self.codes < 0, 1.0, np.sqrt(ratios)[self.codes])
        X = data.X @ sparse.diags_array(scales) if sparse.issparse(data.X) else data.X * scales
        solution = replace(self, heritability=False)._with_one_penalty(replace(data, X=X))
        return replace(
            solution,
            slopes=solution.slopes * scales[:, None].astype(solution.slopes.dtype),
            penalties=solution.penalties / ratios[:, None],
        )

    def _with_one_penalty(self, data: Dataset[Any]) -> RidgeSolution:
        path = self._path(data)
        tuned = tune(path, self.cv, rule=self.rule, per_target=self.per_target)
        heritability = None
        if self.heritability and not isinstance(path, IterativeRidgePath):
            ridge = path.ridge if isinstance(path, ManyTargetsPath) else path
            heritability = np.zeros((1, data.y.shape[1]))
            if ridge.rank:
                heritability[0] = path.noise.heritability(ridge.design.centering.residual_rows)
        slopes, intercepts = path.coefficients(tuned.value)
        return RidgeSolution(
            slopes=slopes,
            intercepts=intercepts,
            curve=tuned.curve,
            chosen=tuned.chosen,
            penalties=tuned.value,
            degrees_of_freedom=path.degrees_of_freedom(tuned.value),
            heritability=heritability,
            held_out=None if data.n_represented else tuned.predictions,
        )

    def _path(self, data: Dataset[Any]) -> RidgePath | ManyTargetsPath | IterativeRidgePath:
        if sparse.issparse(data.X) and self._should_iterate(data):
            data = replace(data, y=data.y.astype(np.float64, copy=False))
            return IterativeRidgePath(self.learner, data, self.options, self.unpenalized)
        if not len(self.unpenalized):
            return for_all_targets(data, lambda some: self.learner.fit(some, self.options))
        if sparse.issparse(data.X):
            require_memory({"the rows or the columns of X": 4 * data.X.shape[0] * data.X.shape[1]})
            data = replace(data, X=data.X.toarray())
        return for_all_targets(
            data, lambda some: FixedEffectsPath(self.learner, some, self.options, self.unpenalized)
        )

    def _should_iterate(self, data: Dataset[Any]) -> bool:
        """Whether to leave a sparse X undecomposed. Leave-one-out and REML need its spectrum."""
        (n, d), nonzeros = data.X.shape, data.X.nnz
        if isinstance(self.cv, str) or self.heritability:
            return False
        if len(self.unpenalized) and n * d > _MOST_DENSE_CELLS:
            return True
        n_folds = len(self.cv or ())  # each costs about half a decomposition of the whole
        exact = svd_cost(n, d, nonzeros) * (1 + n_folds / 2)
        iterative = _PRODUCTS * product_cost(n * d, data.y.shape[1], nonzeros + 3 * (n + d))
        return min(n, d) > _ALWAYS_EXACT and iterative < exact


def _in_double(X: Any) -> Any:
    return X if sparse.issparse(X) else to_host(X).astype(np.float64, copy=False)


def _clusters(profiles: Floats) -> list[Ints]:
    """The targets, in clusters whose groups of columns matter in like proportions."""
    labels = np.unique(profiles, axis=0, return_inverse=True)[1].ravel()
    if labels.max() >= _MOST_CLUSTERS:
        from sklearn.cluster import KMeans  # slow to import

        labels = KMeans(_MOST_CLUSTERS, n_init=1, random_state=0).fit_predict(profiles)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _side_by_side(solutions: list[RidgeSolution], order: Ints) -> RidgeSolution:
    """The solutions for several sets of targets as one, with its targets in this `order`."""

    def joined(name: str) -> Any:
        parts = [attrgetter(name)(solution) for solution in solutions]
        if parts[0] is None:
            return None
        parts = [
            np.broadcast_to(part, (*part.shape[:-1], solution.slopes.shape[1]))
            for part, solution in zip(parts, solutions, strict=True)
        ]
        # Each set has its own grid of penalties, so the shorter curves end in NaN.
        if parts[0].ndim > 1:
            height = max(map(len, parts))
            parts = [
                np.pad(p, [(0, height - len(p)), (0, 0)], constant_values=np.nan) for p in parts
            ]
        return np.concatenate(parts, axis=-1)[..., order]

    def joined_curve(name: str) -> ValidationCurve:
        return ValidationCurve(
            joined(f"{name}.values"), joined(f"{name}.error"), joined(f"{name}.stderr")
        )

    return RidgeSolution(
        slopes=joined("slopes"),
        intercepts=joined("intercepts"),
        curve=joined_curve("curve"),
        chosen=joined_curve("chosen"),
        penalties=joined("penalties"),
        degrees_of_freedom=joined("degrees_of_freedom"),
        heritability=joined("heritability"),
        held_out=joined("held_out"),
    )
