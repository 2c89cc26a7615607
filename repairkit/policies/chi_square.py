"""A χ² variable as a weighted function of a normal one, which avoids its slow quantiles."""

import math

import numpy as np

from repairkit.validation import Array

#: From here on a linear map has mild weights, and keeps V̂ − τ̂ exactly on one axis.
_LINEAR_DOF = 200
#: Keeps an impossible point's variance positive, so that rules can be run on it.
_FLOOR = 1e-6


def scaled_chi_square(scores: Array, dof: float) -> tuple[Array, Array]:
    """Return values of χ²/dof, and the log weights that make them exact for normal scores."""
    shape = dof / 2
    # The cube is Wilson and Hilferty's map, which removes nearly all of the skew.
    power = 1 if dof >= _LINEAR_DOF else 3
    excess = scores * (shape**-0.5 / power)
    is_possible = excess.min() > _FLOOR - 1
    bounded = excess if is_possible else np.maximum(excess, _FLOOR - 1)
    log_root = np.log1p(bounded)
    deviation = bounded if power == 1 else np.expm1(3 * log_root)
    if dof < 1e12:
        log_density = (shape * power - 1) * log_root - shape * deviation
        log_weight = log_density + 0.5 * scores * scores - _stirling_remainder(shape)
    else:
        log_weight = shape * _log1p_remainder(bounded, log_root) - log_root
    if not is_possible:
        log_weight[excess < bounded] = -np.inf
    return (1 + deviation if power == 1 else (1 + bounded) ** 3), log_weight


def _log1p_remainder(x: Array, log1p: Array) -> Array:
    """Return log(1 + x) − x + x²/2 without cancellation."""
    square = x * x
    return np.where(square < 1e-10, square * x * (1 / 3 - x / 4), log1p - x + square / 2)


def _stirling_remainder(shape: float) -> float:
    if shape > 100:
        return 1 / (12 * shape) - 1 / (360 * shape**3)
    return math.lgamma(shape) - (shape - 0.5) * math.log(shape) + shape - math.log(math.tau) / 2
