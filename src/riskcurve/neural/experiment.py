"""One repeat of a width sweep: split and encode the table, train every width, and score it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from riskcurve._types import Floats
from riskcurve.curves.repeats import stream
from riskcurve.neural.plan import Plan
from riskcurve.neural.stack import Data, Stack
from riskcurve.neural.training import BestSoFar, diverged, squared_error, train
from riskcurve.neural.weights import Weights

# The last keys of a repeat's random streams. No width's draws depend on the others listed.
_START, _ORDER = 0, 1
# An error this many times that of the start, or of predicting zero, is on its way to overflow.
_BLOWN_UP = 1e3


class _Split(NamedTuple):
    fitted: Data
    held: Data | None
    tested: Data
    step_size: float
    unit: float
    """What the targets were divided by."""


@dataclass(frozen=True, eq=False)
class Repeat:
    """One split of the table, and one draw of the starting weights and the batches."""

    plan: Plan
    index: int
    device: torch.device

    def run(self, advance: Callable[[int], object]) -> dict[str, Floats]:
        """The fields at each width. `advance` is told the units times epochs done so far."""
        split, done = self._split(), 0
        scores: list[dict[str, Floats]] = []
        last: Weights | None = None
        for widths, is_warm in self.plan.stages():
            starts = list(self._fresh(widths, split.fitted))
            if is_warm and last is not None:
                starts = [starts[0].inheriting(last)]

            def on_epoch(epoch: int, before: int = done, units: int = sum(widths)) -> None:
                advance(before + epoch * units)

            stack, fields = self._train(starts, split, on_epoch)
            scores.append(fields)
            last = stack.network(len(widths) - 1)
            done += sum(widths) * self.plan.descent.epochs
        advance(done)
        return {name: np.concatenate([part[name] for part in scores]) for name in scores[0]}

    def _split(self) -> _Split:
        plan, columns = self.plan, self.plan.table.whole
        pool, test = plan.splits.draw(self.index, stream(plan.seed, self.index))
        rows = np.arange(len(columns))[pool][: plan.n]
        encoder = columns.learn(pool, standardize=plan.standardize)
        X, y = encoder.matrix(columns, rows), plan.table.targets.values[rows]
        X_test, y_test = encoder.matrix(plan.tested.whole, test), plan.tested.targets.values[test]
        # A column of zeros gives its weights no gradient, so they are held at zero, for free.
        used = X.any(axis=0)
        X, X_test = X[:, used], X_test[:, used]
        # One unit for all targets, so that the loss weighs them as the reported error does.
        centre, unit = y.mean(axis=0), float(np.sqrt(y.var(axis=0).mean())) or 1.0
        if plan.has_labels:
            centre, unit = 0.0, 1.0
        y, y_test = (y - centre) / unit, (y_test - centre) / unit
        held = plan.held_for_stopping(rows)
        return _Split(
            Data.of(X[~held], y[~held], self.device),
            Data.of(X[held], y[held], self.device) if held.any() else None,
            Data.of(X_test, y_test, self.device),
            plan.descent.step_for(X),
            unit,
        )

    def _fresh(self, widths: list[int], data: Data) -> Iterator[Weights]:
        for width in widths:
            rng = stream(self.plan.seed, self.index, _START, width)
            yield Weights.fresh(width, data.X.shape[1] - 1, data.y.shape[1], rng)

    def _train(
        self, starts: list[Weights], split: _Split, on_epoch: Callable[[int], object]
    ) -> tuple[Stack, dict[str, Floats]]:
        plan, stack = self.plan, Stack(starts, self.device)
        best = None if split.held is None else BestSoFar(starts, split.held, plan.patience)
        sample = Data(*(part[: plan.descent.batch_size] for part in split.fitted))
        limit = _BLOWN_UP * np.maximum(self._errors(stack, sample)[0], 1)
        order = stream(plan.seed, self.index, _ORDER)
        train(stack, split.fitted, plan.descent, split.step_size, best, order, on_epoch)
        if best is not None:
            stack = Stack(best.networks, self.device)
        (train_error, train_rate), (test_error, test_rate) = (
            self._errors(stack, data) for data in (split.fitted, split.tested)
        )
        if not (sound := train_error < limit).all():
            raise diverged(len(starts[sound.argmin()].hidden), split.step_size)
        fields = {"test": split.unit**2 * test_error, "train": split.unit**2 * train_error}
        if plan.has_labels:
            fields |= {"error_rate": test_rate, "train_error_rate": train_rate}
        if best is not None:
            fields["epochs"] = best.epochs.astype(float)
        return stack, fields | {"step_size": np.full(len(starts), split.step_size)}

    @staticmethod
    def _errors(stack: Stack, data: Data) -> tuple[Floats, Floats]:
        """The squared error, and the share of rows whose largest output is not their class."""
        predictions, y = stack.predict(data.X), data.y.cpu().numpy()
        right = y[np.arange(len(y)), predictions.argmax(axis=2)] == 1
        return squared_error(predictions, y), 1 - right.mean(axis=1)
