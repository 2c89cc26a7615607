"""Figures with their standard errors, from independent replicates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

import numpy as np
from scipy import special

from repairkit.risk.trial import Trial
from repairkit.validation import Array

Status = Literal["unresolved", "max_draws", "sampled", "ok"]
#: From the worst to the best.
RISK_STATUSES: tuple[Status, ...] = get_args(Status)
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


def ratio_replicates(sums: Array, masses: Array) -> Array:
    """Return replicates whose mean is the ratio of all the weighted losses to all the weights.

    Importance weights average 1, so the ratio costs little, and it makes a constant loss exact.
    """
    ratio = sums.sum(axis=1, keepdims=True) / masses.sum()
    # An infinite figure, such as the width of an interval on very few draws, stays infinite.
    finite = np.where(np.isinf(ratio), 0.0, ratio)
    replicates: Array = ratio + (sums - finite * masses) / masses.mean()
    return replicates


def mean_and_error(replicates: Array) -> tuple[list[float], list[float]]:
    """Return each row's mean and its `standard_error`."""
    with np.errstate(invalid="ignore"):
        means = replicates.sum(axis=1) / replicates.shape[1]
        return means.tolist(), standard_error(replicates).tolist()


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
        sampling reached it, with no search for rare events. "max_draws" if the draws ran out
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
    means_and_errors: tuple[list[float], list[float]],
    log_units: Sequence[float],
) -> tuple[dict[str, float], dict[str, Array]]:
    """Return the figures and the replicates of a `Risk`, from one row for each figure.

    The row of a logarithm is in units of exp(``log_units``).
    """
    figures, kept = {}, {}
    rows = zip(trial.figures, replicates, *means_and_errors, log_units, strict=True)
    for figure, row, mean, error, unit in rows:
        if figure.role != "log_tail":
            kept[figure.name] = row
        elif mean > 0:
            # A huge logarithm is known no better than the rounding of the evidence allows.
            mean, error = math.log(mean) + unit, error / mean + 1e-14 * abs(unit)
        else:
            mean, error = -math.inf, math.nan
        figures[figure.name], figures[f"{figure.name}_se"] = mean, error
    return figures, kept


def status_of(converged: bool, reason: str, if_converged: Status = "ok") -> Status:
    """Return the status of a risk, given any ``reason`` why it cannot be resolved."""
    return "unresolved" if reason else if_converged if converged else "max_draws"
