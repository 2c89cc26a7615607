"""A network with one hidden layer, and its derivatives in the weights."""

from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

#: Training uses float32, which halves its time, and a finished rule uses float64.
Floats: TypeAlias = NDArray[np.floating[Any]]

#: The spread of the first layer's initial weights. It keeps most units off the flat part of tanh.
_INITIAL_SPREAD = 0.3


class Network(NamedTuple):
    """outputs = second · [1, tanh(first · inputs)], with one column for each data set."""

    first: Floats
    second: Floats

    @classmethod
    def silent(cls, inputs: int, units: int, outputs: int, rng: np.random.Generator) -> Self:
        """Return a network with random hidden units, whose outputs are all 0."""
        first = rng.normal(0, _INITIAL_SPREAD, (units, inputs))
        return cls(first.astype(np.float32), np.zeros((outputs, units + 1), np.float32))

    @property
    def weights(self) -> Floats:
        """All the weights in one row."""
        return np.concatenate([self.first.ravel(), self.second.ravel()])

    def moved(self, step: Floats) -> Self:
        """Return the network with ``step`` added to its `weights`."""
        first, second = np.split((self.weights + step).astype(np.float32), [self.first.size])
        return type(self)(first.reshape(self.first.shape), second.reshape(self.second.shape))

    def run(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return the hidden units and the outputs."""
        hidden = np.tanh(self.first @ inputs)
        return hidden, self.second[:, 1:] @ hidden + self.second[:, :1]

    def gradients(self, inputs: Floats, hidden: Floats, slopes: Floats, groups: int) -> Floats:
        """Return the gradient of Σ slopes·outputs in the weights, for each group of columns."""
        at_hidden = (self.second[:, 1:].T @ slopes) * (1 - hidden * hidden)
        layers = (at_hidden, inputs), (slopes, np.vstack([np.ones_like(hidden[:1]), hidden]))
        sums = []
        for pair in layers:
            after, before = (part.reshape(len(part), groups, -1).swapaxes(0, 1) for part in pair)
            sums.append((after @ before.swapaxes(1, 2)).reshape(groups, -1))
        return np.hstack(sums)
