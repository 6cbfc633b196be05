"""Several networks trained side by side, as one wide hidden layer with a block of units each.

Nearly all the work is in the first layer, where the blocks share their input: one product gives
every activation, and one more every gradient. Gradients are written out, and nothing is allocated
in a step.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import blas
from torch import Tensor

from riskcurve._types import Floats, Ints
from riskcurve.neural.weights import Weights

ROWS_AT_ONCE = 1024
# A dead unit's velocity decays into subnormal numbers, which are slow on many processors. So every
# few steps, negligible velocities are set to zero.
_NEGLIGIBLE = 1e-20
_STEPS_BETWEEN_FLUSHES = 64


def checked_device(name: str | None) -> torch.device:
    """The named device; by default a CUDA GPU if there is one, and else the processor."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"PyTorch cannot use device={name!r} here. Leave it out, or pass 'cpu'."
        ) from error
    return device


class Data(NamedTuple):
    """Rows on the device, with a last column of ones, and their targets."""

    X: Tensor
    y: Tensor

    @classmethod
    def of(cls, X: Floats, y: Floats, device: torch.device) -> "Data":
        """Copy arrays to the device in single precision."""
        rows = np.ones((len(X), X.shape[1] + 1), np.float32)
        with np.errstate(over="ignore"):  # reported later, as divergence
            rows[:, :-1] = X
        targets = np.ascontiguousarray(y, np.float32)
        return cls(torch.from_numpy(rows).to(device), torch.from_numpy(targets).to(device))


class _Layers:
    """Views of a flat vector as the layers of every network."""

    def __init__(self, flat: Tensor, widths: list[int], inputs: int, outputs: int) -> None:
        units = sum(widths)
        sizes = [units * inputs, units * outputs, len(widths) * outputs]
        hidden, output, bias = torch.split(flat, sizes)
        self.flat, self.hidden = flat, hidden.view(units, inputs)
        self.outputs = torch.split(output.view(units, outputs), widths)
        self.transposed = [block.T for block in self.outputs]
        self.bias = bias.view(len(widths), outputs, 1)


class _Batch:
    """Buffers for one forward and backward pass over a batch of `rows`.

    `active` holds the hidden activations, `slope` the loss's gradient in them, and `out` the
    outputs. Each has a column for each row of data, so that a network's block is contiguous. The
    plural names are those blocks.
    """

    def __init__(self, layers: _Layers, widths: list[int], rows: int) -> None:
        new = layers.flat.new_empty
        units, inputs = layers.hidden.shape
        outputs = layers.bias.shape[1]
        self.X, self.y = new(rows, inputs), new(rows, outputs)
        self.active, self.slope = new(units, rows), new(units, rows)
        self.out = new(len(widths), outputs, rows)
        self.actives = torch.split(self.active, widths)
        self.slopes = torch.split(self.slope, widths)
        self.outs = self.out.unbind()
        self.outs_transposed = [block.T for block in self.outs]


class Stack:
    """Independent networks that see the same batches."""

    def __init__(self, networks: Sequence[Weights], device: torch.device) -> None:
        self._widths = [len(network.hidden) for network in networks]
        shape = self._widths, networks[0].hidden.shape[1], len(networks[0].bias)
        parts = [part.ravel() for layer in zip(*networks, strict=True) for part in layer]
        flat = torch.from_numpy(np.concatenate(parts)).to(device)
        self._weights = _Layers(flat, *shape)
        self._velocity = _Layers(torch.zeros_like(flat), *shape)
        self._batches: dict[int, _Batch] = {}

    def network(self, index: int) -> Weights:
        """A copy of one network's weights."""
        weights = self._weights
        hidden = torch.split(weights.hidden, self._widths)[index]
        parts = hidden, weights.outputs[index], weights.bias[index, :, 0]
        return Weights(*(part.cpu().numpy().copy() for part in parts))

    def overflowed(self) -> Ints:
        """The networks whose weights are no longer finite, which soon shows in their biases."""
        return np.flatnonzero(~self._weights.bias.isfinite().all(dim=1).cpu().numpy())

    def epoch(
        self, data: Data, order: Ints, batch_size: int, step_size: float, momentum: float
    ) -> None:
        """Descend half the squared error, summed over outputs and averaged over each batch."""
        velocity = self._velocity.flat
        batches = torch.split(torch.from_numpy(order).to(velocity.device), batch_size)
        for step, rows in enumerate(batches):
            batch = self._batch(len(rows))
            torch.index_select(data.X, 0, rows, out=batch.X)
            torch.index_select(data.y, 0, rows, out=batch.y)
            self._forward(batch.X, batch).sub_(batch.y.T)
            self._backward(batch, momentum)
            self._weights.flat.sub_(velocity, alpha=step_size)
            if step % _STEPS_BETWEEN_FLUSHES == 0:
                torch.hardshrink(velocity, _NEGLIGIBLE, out=velocity)

    def predict(self, X: Tensor) -> Floats:
        """The outputs, with axes (network, row, output)."""
        parts = [
            self._forward(rows, self._batch(len(rows))).clone()
            for rows in torch.split(X, ROWS_AT_ONCE)
        ]
        return torch.cat(parts, dim=2).cpu().numpy().transpose(0, 2, 1).astype(np.float64)

    def _batch(self, rows: int) -> _Batch:
        if rows not in self._batches:
            self._batches[rows] = _Batch(self._weights, self._widths, rows)
        return self._batches[rows]

    def _forward(self, X: Tensor, batch: _Batch) -> Tensor:
        weights = self._weights
        _multiply(batch.active, weights.hidden, X, transposed=True).relu_()
        for output, active, out in zip(weights.transposed, batch.actives, batch.outs, strict=True):
            torch.mm(output, active, out=out)
        return batch.out.add_(weights.bias)

    def _backward(self, batch: _Batch, momentum: float) -> None:
        """Decay the velocity and add the gradient to it, given the errors in `batch.out`."""
        velocity, share = self._velocity, 1 / len(batch.X)
        for k, output in enumerate(self._weights.outputs):
            errors = batch.outs_transposed[k]
            velocity.outputs[k].addmm_(batch.actives[k], errors, beta=momentum, alpha=share)
            torch.mm(output, batch.outs[k], out=batch.slopes[k])
        velocity.bias.mul_(momentum).add_(batch.out.sum(dim=2, keepdim=True), alpha=share)
        batch.slope.mul_(batch.active.sign_())  # the sign of a ReLU's output is its derivative
        _multiply(velocity.hidden, batch.slope, batch.X, beta=momentum, alpha=share)


def _multiply(
    out: Tensor,
    a: Tensor,
    b: Tensor,
    *,
    transposed: bool = False,
    beta: float = 0,
    alpha: float = 1,
) -> Tensor:
    """``out = beta out + alpha a b``, or with b transposed, for contiguous matrices."""
    if out.device.type != "cpu" or not (a.numel() and b.numel()):
        return out.addmm_(a, b.T if transposed else b, beta=beta, alpha=alpha)
    # On AMD processors SciPy's BLAS is twice as fast as PyTorch's.
    blas.sgemm(alpha, b.numpy().T, a.numpy().T, beta, out.numpy().T, transposed, overwrite_c=True)
    return out


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Limit PyTorch to one thread, so that it does not compete with the threads of SciPy's BLAS."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
