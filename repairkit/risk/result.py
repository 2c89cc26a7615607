"""Figures with their standard errors, from independent replicates."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy import special

from repairkit.risk.trial import Trial
from repairkit.validation import Array, Values

Status = Literal["ok", "sampled", "max_draws", "unresolved"]
#: What the search passes over can move an MSE by this share of rtol, so no error is put lower.
UNSEEN = 0.02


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
        Independent estimates of each figure that is not a logarithm. Their mean is the figure.
        With one seed and one policy they pair up between pipelines.
    draws : int
        How many times the rules were evaluated.
    status : {"ok", "sampled", "max_draws", "unresolved"}
        "ok" if both MSEs reached the relative standard error that was asked for, and "sampled" if
        plain sampling reached it, with no search for rare events. "max_draws" if the draws ran out
        first. "unresolved" if the losses show that an MSE is infinite, or nearly so.
    reason : str
        A sentence that explains the status, where its name does not.
    """

    figures: dict[str, float]
    replicates: dict[str, Array]
    draws: int
    status: Status
    reason: str = ""

    @property
    def converged(self) -> bool:
        """Whether both MSEs reached the relative standard error that was asked for."""
        return self.status in ("ok", "sampled")


def summarise(
    trial: Trial,
    replicates: Array,
    draws: int,
    status: Status,
    log_units: Array,
    least_error: Values = 0.0,
    reason: str = "",
) -> Risk:
    """Build a `Risk` from one row of ``replicates`` for each figure.

    The row of a logarithm is in units of exp(``log_units``). No error is put below ``least_error``
    times its figure. A ``reason`` makes the status "unresolved".
    """
    with np.errstate(invalid="ignore"):
        means = replicates.sum(axis=1) / replicates.shape[1]
        errors = np.maximum(standard_error(replicates), least_error * np.abs(means))
    figures, kept = {}, {}
    for row, figure in enumerate(trial.figures):
        mean, error, unit = means.item(row), errors.item(row), log_units.item(row)
        if figure.role != "log_tail":
            kept[figure.name] = replicates[row]
        elif mean > 0:
            # A huge logarithm is known no better than the rounding of the evidence allows.
            mean, error = math.log(mean) + unit, error / mean + 1e-14 * abs(unit)
        else:
            mean, error = -math.inf, math.nan
        figures[figure.name], figures[f"{figure.name}_se"] = mean, error
    return Risk(figures, kept, draws, "unresolved" if reason else status, reason)
