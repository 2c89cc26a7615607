"""χ² variables as weighted functions of normal ones, which avoids their slow quantiles."""

import math
from collections.abc import Sequence

import numpy as np

from repairkit.validation import Array

#: From here on a linear map has mild weights, and keeps V̂ − τ̂ exactly on one axis.
_LINEAR_DOF = 20_000
#: Keeps an impossible point's variance positive, so that rules can be run on it.
_FLOOR = 1e-6


class ChiSquareMap:
    """Maps standard normal scores s to values (1 + step·s)**power of χ²/dof, one row for each dof.

    The cube is Wilson and Hilferty's map, which removes nearly all the skew of a small sample. An
    importance weight makes the law exact.
    """

    def __init__(self, dofs: Sequence[float]) -> None:
        shapes = [dof / 2 for dof in dofs]
        powers = [1 if dof >= _LINEAR_DOF else 3 for dof in dofs]
        self.steps = [shape**-0.5 / power for shape, power in zip(shapes, powers, strict=True)]
        self._cubed = [row for row, power in enumerate(powers) if power == 3]
        # The log weight is linear in log(1 + excess), in the value less 1, and in excess².
        self._coefficients = np.array(
            [shape * power - 1 for shape, power in zip(shapes, powers, strict=True)]
            + [-shape for shape in shapes]
            + [0.5 / step**2 for step in self.steps]
        )
        self._constant = sum(map(_stirling_remainder, shapes))

    def __call__(self, excess: Array) -> tuple[Array, Array]:
        """Return the values and the joint log weight, given each score times its step."""
        terms = np.empty((3, *excess.shape))
        terms[1] = excess
        bounded, is_possible = terms[1], excess.min(initial=0) > _FLOOR - 1
        if not is_possible:
            np.maximum(bounded, _FLOOR - 1, out=bounded)
        np.log1p(bounded, out=terms[0])
        np.square(bounded, out=terms[2])
        values = bounded + 1
        for row in self._cubed:
            values[row] *= values[row] * values[row]
            np.subtract(values[row], 1, out=bounded[row])
        log_weight = self._coefficients @ terms.reshape(len(self._coefficients), -1)
        log_weight -= self._constant
        if not is_possible:
            log_weight[excess.min(axis=0) < _FLOOR - 1] = -np.inf
        return values, log_weight


def _stirling_remainder(shape: float) -> float:
    if shape > 100:
        return 1 / (12 * shape) - 1 / (360 * shape**3)
    return math.lgamma(shape) - (shape - 0.5) * math.log(shape) + shape - math.log(math.tau) / 2
