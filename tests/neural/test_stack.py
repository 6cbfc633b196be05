"""The hand-written gradients, against autograd and torch.optim."""

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from riskcurve.neural.stack import Data, Stack
from riskcurve.neural.training import BestSoFar
from riskcurve.neural.weights import Weights, parameter_count

CPU = torch.device("cpu")


def forward(weights, X):
    hidden, output, bias = weights
    return torch.relu(X @ hidden[:, :-1].T + hidden[:, -1]) @ output + bias


def by_autograd(start, X, y, orders, batch, step, momentum):
    weights = [torch.tensor(part, dtype=torch.float64, requires_grad=True) for part in start]
    optimiser = torch.optim.SGD(weights, lr=step, momentum=momentum)
    X, y = torch.tensor(X), torch.tensor(y)
    for order in orders:
        for rows in torch.tensor(order).split(batch):
            optimiser.zero_grad()
            ((forward(weights, X[rows]) - y[rows]).square().sum() / (2 * len(rows))).backward()
            optimiser.step()
    return [part.detach() for part in weights]


@settings(max_examples=25)
@given(
    widths=st.lists(st.integers(1, 9), min_size=1, max_size=4),
    inputs=st.integers(1, 6),
    outputs=st.integers(1, 3),
    batch=st.integers(3, 30),
    momentum=st.sampled_from([0.0, 0.9]),
)
def test_each_block_trains_as_a_network_of_its_own(widths, inputs, outputs, batch, momentum):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(23, inputs)), rng.normal(size=(23, outputs))
    starts = [Weights.fresh(width, inputs, outputs, rng) for width in widths]
    orders = [rng.permutation(23) for _ in range(3)]
    stack, data = Stack(starts, CPU), Data.of(X, y, CPU)
    for order in orders:
        stack.epoch(data, order, batch, 0.02, momentum)
    for k, start in enumerate(starts):
        expected = by_autograd(start, X, y, orders, batch, 0.02, momentum)
        for ours, theirs in zip(stack.network(k), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
        predicted = forward(expected, torch.tensor(X))
        np.testing.assert_allclose(stack.predict(data.X)[k], predicted, atol=1e-5)
        assert sum(part.size for part in start) == parameter_count(widths[k], inputs, outputs)


def test_a_warm_start_predicts_as_the_smaller_network_does():
    rng = np.random.default_rng(0)
    small, large = Weights.fresh(3, 5, 2, rng), Weights.fresh(8, 5, 2, rng)
    data = Data.of(rng.normal(size=(2500, 5)), np.zeros((2500, 2)), CPU)
    first, second = Stack([small, large.inheriting(small)], CPU).predict(data.X)
    assert first.shape == (2500, 2)
    np.testing.assert_allclose(second, first, atol=1e-6)


def test_early_stopping_keeps_the_best_epoch_within_its_patience():
    def constant(*levels):
        zeros = np.zeros((1, 2), np.float32)
        return [Weights(zeros, zeros[:, :1], np.float32([level])) for level in levels]

    best = BestSoFar(constant(9, 9), Data.of(np.ones((4, 1)), np.zeros((4, 1)), CPU), patience=2)
    history = [(1, 5), (2, 4), (3, 6), (0, 3), (0, 7), (0, 7)]
    going = [best.update(Stack(constant(*at), CPU), epoch) for epoch, at in enumerate(history, 1)]
    assert going == [True] * 5 + [False]
    assert best.epochs.tolist() == [1, 4]
    assert [network.bias[0] for network in best.networks] == [1, 3]
