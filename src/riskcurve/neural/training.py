"""Train networks to the last epoch, or to the best one on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from riskcurve._checks import checked_count
from riskcurve._types import Floats, Ints
from riskcurve.neural.weights import Weights
from riskcurve.selection.metrics import MSE

if TYPE_CHECKING:
    from riskcurve.neural.stack import Data, Stack


@dataclass(frozen=True)
class MomentumSgd:
    """Checked settings of momentum SGD, as `width_sweep` describes them."""

    epochs: int
    batch_size: int
    step_size: float | None
    momentum: float

    def __post_init__(self) -> None:
        checked_count(self.epochs, "epochs")
        checked_count(self.batch_size, "batch_size")
        step, momentum = self.step_size, self.momentum
        if step is not None and not (isinstance(step, Real) and 0 < step < 1e30):
            raise ValueError(f"step_size must be a number above 0, such as 0.01, not {step!r}.")
        if not (isinstance(momentum, Real) and 0 <= momentum < 1):
            raise ValueError(f"momentum must be at least 0 and below 1, not {momentum!r}.")

    def step_for(self, X: Floats) -> float:
        """The given step, or a cautious one for these training rows."""
        if self.step_size is not None:
            return float(self.step_size)
        # The loss's curvature is about a row's squared length. The 10 allows for the second layer.
        curvature = 10 + np.einsum("ij,ij->", X, X) / len(X)
        # Momentum accumulates the noise of small batches, so they need a smaller step.
        noise_factor = min(self.batch_size, len(X)) * (1 - self.momentum) / 8
        return float(min(noise_factor, 1) / curvature)


class BestSoFar:
    """Each network's weights at its best epoch on held-out rows, until its patience runs out."""

    def __init__(self, starts: Sequence[Weights], held: "Data", patience: int) -> None:
        self._rows, self._targets, self._patience = held.X, held.y.cpu().numpy(), patience
        self._errors = np.full(len(starts), np.inf)
        self.networks = list(starts)
        self.epochs: Ints = np.zeros(len(starts), np.intp)

    def update(self, stack: "Stack", epoch: int) -> bool:
        """Take in the weights after `epoch`, and say whether any network is still improving."""
        errors = MSE.score(self._targets, stack.predict(self._rows))
        better = (errors < self._errors) & (epoch - self.epochs <= self._patience)
        for k in np.flatnonzero(better).tolist():
            self.networks[k], self._errors[k], self.epochs[k] = stack.network(k), errors[k], epoch
        return bool(np.any(epoch - self.epochs < self._patience))


def train(
    stack: "Stack",
    data: "Data",
    descent: MomentumSgd,
    step_size: float,
    best: BestSoFar | None,
    rng: np.random.Generator,
    on_epoch: Callable[[int], object],
) -> None:
    """Run the epochs, each over a fresh shuffle of the rows."""
    for epoch in range(1, descent.epochs + 1):
        order = rng.permutation(len(data.X))
        stack.epoch(data, order, int(descent.batch_size), step_size, float(descent.momentum))
        if (failed := stack.overflowed()).size:
            raise diverged(len(stack.network(failed[0]).hidden), step_size)
        on_epoch(epoch)
        if best is not None and not best.update(stack, epoch):
            return


def diverged(width: int, step_size: float) -> ValueError:
    """The error for a network whose training blew up."""
    return ValueError(
        f"Training diverged at width {width} with step_size={step_size:.3g}. Lower step_size, "
        "to a fifth for instance, and keep the columns standardised or on a scale of about 1."
    )
