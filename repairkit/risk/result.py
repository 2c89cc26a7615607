"""Figures with their standard errors, from independent replicates."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from repairkit.risk.trial import WRONG_SIGN
from repairkit.validation import Array


@cache
def _error_factor(replicates: int) -> float:
    widening = special.stdtrit(replicates - 1, special.ndtr(2.0)) / 2
    return float(widening) / math.sqrt(replicates * (replicates - 1))


def standard_error(replicates: Array) -> Array:
    """Return the standard error of the mean along the last axis.

    It is widened by Student's factor, so that ±2 se has its usual coverage with few replicates.
    """
    count = replicates.shape[-1]
    centred = replicates - replicates.sum(axis=-1, keepdims=True) / count
    # hypot, because the square of a rare event's figure can underflow.
    error: Array = np.hypot.reduce(centred, axis=-1) * _error_factor(count)
    return error


@dataclass(frozen=True, eq=False)
class Risk:
    """The figures of one pipeline at one scenario.

    Attributes
    ----------
    figures : dict of str to float
        Each figure, and its standard error under the same name with ``_se``.
    replicates : dict of str to ndarray
        Independent estimates of each figure but the log wrong-sign MSE. Their mean is the figure.
        With one seed and one policy they pair up between pipelines.
    draws : int
        How many times the rules were evaluated.
    converged : bool
        Whether both MSEs reached the relative standard error that was asked for.
    """

    figures: dict[str, float]
    replicates: dict[str, Array]
    draws: int
    converged: bool


def summarise(
    names: tuple[str, ...],
    replicates: Array,
    draws: int,
    converged: bool,
    log_scale: float = 0.0,
    least_error: float = 0.0,
) -> Risk:
    """Build a `Risk` from one row of ``replicates`` for each figure.

    The wrong-sign row is in units of exp(``log_scale``). No error is put below ``least_error``
    times its figure.
    """
    with np.errstate(invalid="ignore"):
        totals = replicates.sum(axis=1) / replicates.shape[1]
        errors = np.maximum(standard_error(replicates), least_error * np.abs(totals)).tolist()
    means = totals.tolist()
    if means[WRONG_SIGN] > 0:
        # A huge logarithm is known no better than the rounding of the evidence allows.
        errors[WRONG_SIGN] = errors[WRONG_SIGN] / means[WRONG_SIGN] + 1e-14 * abs(log_scale)
        means[WRONG_SIGN] = math.log(means[WRONG_SIGN]) + log_scale
    else:
        means[WRONG_SIGN], errors[WRONG_SIGN] = -math.inf, math.nan
    figures = {}
    for name, mean, error in zip(names, means, errors, strict=True):
        figures[name], figures[f"{name}_se"] = mean, error
    rows = dict(zip(names, replicates, strict=True))
    del rows[names[WRONG_SIGN]]
    return Risk(figures, rows, draws, converged)
