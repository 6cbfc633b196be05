"""Validate ridge for thousands of targets, a tile at a time, where the targets are."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from riskcurve._types import Floats
from riskcurve.learners.many_targets import HeldOutResiduals, ManyTargetsPath
from riskcurve.linalg.design import chunks
from riskcurve.linalg.devices import namespace, placed_like, take, to_host
from riskcurve.linalg.filter_bank import FilterBank, without_tiny
from riskcurve.selection.splits import Fold
from riskcurve.selection.validation import LossSums, ValidationCurve, Validator


class TiledValidator(Validator):
    """Leave-one-out, GCV or folds, with the same errors and standard errors as the others give."""

    def __init__(self, path: ManyTargetsPath, cv: str | list[Fold]) -> None:
        super().__init__(path)
        self._path, self._xp, self._has_folds = path, namespace(path.y), not isinstance(cv, str)
        if isinstance(cv, str):
            self._parts = [path.left_out(generalized=cv == "gcv")]
        else:
            self._parts = [path.held_out(train, test) for train, test in cv]

    def validate(self, values: Floats, *, per_target: bool = False) -> ValidationCurve:
        squared_units = np.square(self._path.units)
        unit = squared_units if per_target else squared_units.max(keepdims=True)
        sums = LossSums((len(values), len(unit)))
        for part in self._parts:
            weights = self.weights[part.rows]
            # The independent units are the folds if there are any, and otherwise the rows.
            if per_target:
                mean, mean_square = self._moments_by_target(part, values, weights)
                if self._has_folds:
                    sums.add(slice(None), mean[None], weights.sum(keepdims=True))
                else:
                    sums.add_means(mean, mean_square, weights)
            else:
                losses = self._losses_by_row(part, values, squared_units / unit)
                if self._has_folds:
                    mean = weights @ losses / weights.sum()
                    sums.add(slice(None), mean[None, :, None], weights.sum(keepdims=True))
                else:
                    sums.add(slice(None), losses[..., None], weights)
        return sums.curve(values, unit)

    def predictions(self, values: Floats) -> Any:
        xp, y = self._xp, self._path.y
        total, counts = xp.zeros_like(y), np.zeros(y.shape[0])
        for part in self._parts:
            rows, places, repeats = np.unique(part.rows, return_index=True, return_counts=True)
            # The array API cannot assign to chosen rows, so all take one, some at no weight.
            source, weight = np.zeros(len(counts), np.intp), np.zeros(len(counts))
            source[rows], weight[rows] = places, repeats
            counts += weight
            is_whole = np.array_equal(part.rows, np.arange(len(counts)))
            for _, targets, tile in self._tiles(part, values):
                tile = tile[:, 0, :]
                total[:, targets] += (
                    tile if is_whole else take(tile, source) * placed_like(weight[:, None], y)
                )
        total *= placed_like(-self._path.units, y)
        total /= placed_like(np.where(counts > 0, counts, np.nan)[:, None], y)
        total += y
        return total

    def _losses_by_row(self, part: HeldOutResiduals, values: Floats, scales: Floats) -> Floats:
        """By row and fit, the mean over the targets of the squared residuals times `scales`."""
        y = self._path.y
        shares = placed_like(without_tiny(scales / len(scales)), y)
        losses = self._xp.zeros((len(part.rows), len(values)), dtype=y.dtype, device=y.device)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows, targets, tile in self._tiles(part, values):
                tile *= tile
                losses[rows, :] += tile @ shares[targets]
        return _collected(losses)

    def _moments_by_target(self, part: HeldOutResiduals, values: Floats, weights: Floats) -> Floats:
        """By fit and target, the mean loss over the rows, and the mean of its square.

        Folds do not need the second, which is then left at zero.
        """
        xp, y = self._xp, self._path.y
        shares = placed_like(weights / weights.sum(), y)
        moments = xp.zeros((2, len(values), y.shape[1]), dtype=y.dtype, device=y.device)
        with np.errstate(over="ignore", invalid="ignore"):
            for rows, targets, tile in self._tiles(part, values):
                tile *= tile
                flat = xp.reshape(tile, (tile.shape[0], -1))
                moments[0, :, targets] += xp.reshape(shares[rows] @ flat, tile.shape[1:])
                if not self._has_folds:
                    flat *= flat
                    moments[1, :, targets] += xp.reshape(shares[rows] @ flat, tile.shape[1:])
        return _collected(moments)

    def _tiles(self, part: HeldOutResiduals, values: Floats) -> Iterator[tuple[slice, slice, Any]]:
        """Residuals by row, fit and target, each tile with its rows and its targets."""
        y = self._path.y
        if len(values) > 1:
            filters, scales, base_scales = part.factors(values[:, 0])
            bank = FilterBank.of(filters, part.s, self._xp.finfo(y.dtype).bits)
            yield from bank.tiles(part.left, part.right, scales, part.base, base_scales)
            return
        # One fit, in which each target may have its own penalty.
        distinct, places = np.unique(np.broadcast_to(values[0], y.shape[1]), return_inverse=True)
        factors = [placed_like(without_tiny(factor), y) for factor in part.factors(distinct)]
        left = placed_like(part.left, y)
        for targets in chunks(y.shape[1], len(part.rows), cells=2**19, least=256):
            filters, scales, base_scales = (
                factor if len(distinct) == 1 else take(factor, places[targets], axis=1)
                for factor in factors
            )
            tile = left @ (filters * part.right[:, targets])
            tile *= scales
            tile += base_scales * part.base[:, targets]
            yield slice(None), targets, tile[:, None, :]


def _collected(losses: Any) -> Floats:
    """Losses on the host in double precision. Any that overflowed are infinite."""
    return np.nan_to_num(to_host(losses), nan=np.inf).astype(np.float64)
