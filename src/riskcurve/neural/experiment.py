"""One repeat of a width sweep: split and encode the table, train every width, and score it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch

from riskcurve._random import stream
from riskcurve._types import Arrays, Floats
from riskcurve.neural.plan import SweepPlan
from riskcurve.neural.stack import Data, Stack, one_torch_thread
from riskcurve.neural.training import BestSoFar, diverged, train
from riskcurve.neural.weights import Weights
from riskcurve.runner.jobs import WHOLE, Job, Share, progress_reporter
from riskcurve.selection.metrics import ERROR_RATE, MSE

# The keys of a repeat's random streams: for starting weights, and for the order of the rows. With
# separate streams, a width's result does not depend on which other widths are listed.
_WEIGHTS_STREAM = 0
_ORDER_STREAM = 1
# Training has diverged if its error ends this many times above that of the starting weights, or of
# predicting zero.
_DIVERGED_RATIO = 1e3


class _Split(NamedTuple):
    train: Data
    validation: Data | None
    """The rows that decide when to stop early."""
    test: Data
    step_size: float
    unit: float
    """What the targets were divided by."""


@dataclass(frozen=True, eq=False)
class NetworkExperiment(Job):
    """Each repeat is one split of the table, and one draw of the starting weights and batches."""

    plan: SweepPlan
    repeats: int
    device: torch.device

    per_repeat: ClassVar[tuple[str, ...]] = ("test", "epochs")
    stays_in_process: ClassVar[bool] = True

    @property
    def shape(self) -> tuple[int, int]:
        return self.plan.n, self.plan.parameters[-1]

    @property
    def steps(self) -> int:
        return sum(self.plan.widths) * self.plan.descent.epochs

    def threads(self) -> AbstractContextManager[object]:
        return one_torch_thread()

    def __call__(self, index: int, rng: np.random.Generator, share: Share = WHOLE) -> Arrays:
        split, report = self._split(index, rng), progress_reporter()
        done, total = index * self.steps, self.repeats * self.steps
        scores: list[dict[str, Floats]] = []
        last: Weights | None = None
        for widths, is_warm in self.plan.stages():
            starts = list(self._fresh(index, widths, split.train))
            if is_warm and last is not None:
                starts = [starts[0].inheriting(last)]

            def on_epoch(epoch: int, before: int = done, units: int = sum(widths)) -> None:
                report(before + epoch * units, total)

            stack, fields = self._train(index, starts, split, on_epoch)
            scores.append(fields)
            last = stack.network(len(widths) - 1)
            done += sum(widths) * self.plan.descent.epochs
        return {name: np.concatenate([part[name] for part in scores]) for name in scores[0]}

    def _split(self, index: int, rng: np.random.Generator) -> _Split:
        plan, holdout = self.plan, self.plan.holdout
        pool, test_rows = holdout.splits.draw(index, rng)
        rows = np.arange(len(holdout.data))[pool][: plan.n]
        encoder = holdout.encoder(pool, plan.standardize)
        training = holdout.data.encoded(encoder, rows)
        test = holdout.test_data.encoded(encoder, test_rows)
        # A column of zeros gives its weights no gradient. Leaving it out holds them at zero.
        used = training.X.any(axis=0)
        X, X_test = training.X[:, used], test.X[:, used]
        centre, unit = 0.0, 1.0
        if not holdout.data.has_classes:
            centre = training.y.mean(axis=0)
            # One unit for all targets, so that the loss weighs them as the reported error does.
            unit = float(np.sqrt(training.y.var(axis=0).mean())) or 1.0
        y, y_test = (training.y - centre) / unit, (test.y - centre) / unit
        held = plan.held_for_stopping(rows)
        return _Split(
            Data.of(X[~held], y[~held], self.device),
            Data.of(X[held], y[held], self.device) if held.any() else None,
            Data.of(X_test, y_test, self.device),
            plan.descent.step_for(X),
            unit,
        )

    def _fresh(self, index: int, widths: list[int], data: Data) -> Iterator[Weights]:
        for width in widths:
            rng = stream(self.plan.seed, index, _WEIGHTS_STREAM, width)
            yield Weights.fresh(width, data.X.shape[1] - 1, data.y.shape[1], rng)

    def _train(
        self, index: int, starts: list[Weights], split: _Split, on_epoch: Callable[[int], object]
    ) -> tuple[Stack, dict[str, Floats]]:
        plan, stack = self.plan, Stack(starts, self.device)
        best = (
            None if split.validation is None else BestSoFar(starts, split.validation, plan.patience)
        )
        first_batch = Data(*(part[: plan.descent.batch_size] for part in split.train))
        starting_error, _ = self._errors(stack, first_batch)
        limit = _DIVERGED_RATIO * np.maximum(starting_error, 1)
        order = stream(plan.seed, index, _ORDER_STREAM)
        train(stack, split.train, plan.descent, split.step_size, best, order, on_epoch)
        if best is not None:
            stack = Stack(best.networks, self.device)
        train_error, train_rate = self._errors(stack, split.train)
        test_error, test_rate = self._errors(stack, split.test)
        is_stable = train_error < limit
        if not is_stable.all():
            raise diverged(len(starts[is_stable.argmin()].hidden), split.step_size)
        fields = {"test": split.unit**2 * test_error, "train": split.unit**2 * train_error}
        if plan.holdout.data.has_classes:
            fields |= {"error_rate": test_rate, "train_error_rate": train_rate}
        if best is not None:
            fields["epochs"] = best.epochs.astype(float)
        return stack, fields | {"step_size": np.full(len(starts), split.step_size)}

    @staticmethod
    def _errors(stack: Stack, data: Data) -> tuple[Floats, Floats]:
        """The squared error, and the share of rows whose largest output is not their class."""
        predictions, y = stack.predict(data.X), data.y.cpu().numpy()
        return MSE.score(y, predictions), ERROR_RATE.score(y.astype(float), predictions)
