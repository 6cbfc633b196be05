"""The weights of one network, and where its training starts."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]


def parameter_count(width: int, inputs: int, outputs: int) -> int:
    """The weights and biases of a network with one hidden layer."""
    return (inputs + 1) * width + (width + 1) * outputs


class Weights(NamedTuple):
    """The network ``x -> relu(hidden @ [x, 1]) @ output + bias``.

    The shapes are (width, inputs + 1), (width, outputs) and (outputs,).
    """

    hidden: Singles
    output: Singles
    bias: Singles

    @classmethod
    def fresh(cls, width: int, inputs: int, outputs: int, rng: np.random.Generator) -> Self:
        """Glorot's uniform weights in the hidden layer, small ones after it, and zero biases."""
        hidden = rng.uniform(-1, 1, (width, inputs + 1)) * math.sqrt(6 / (inputs + width))
        hidden[:, -1] = 0
        # With large output weights the first steps switch off most units of a narrow network.
        output = rng.uniform(-0.1, 0.1, (width, outputs)) * math.sqrt(6 / (width + outputs))
        return cls(*(part.astype(np.float32) for part in (hidden, output, np.zeros(outputs))))

    def inheriting(self, smaller: "Weights") -> Self:
        """A network of this width that predicts as `smaller` does: new units have output 0."""
        hidden, output, kept = self.hidden.copy(), np.zeros_like(self.output), len(smaller.hidden)
        hidden[:kept], output[:kept] = smaller.hidden, smaller.output
        return type(self)(hidden, output, smaller.bias)
