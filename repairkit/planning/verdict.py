"""The size of an experiment that reaches a verdict, with nothing declared."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from repairkit.validation import check_level, check_real

_LEAST_ARM, _MOST_ROWS = 3, 10**15
#: Two arms with this share treated have the kurtosis of a normal dose, 3, and so its leverages.
_NORMAL_SHARE = (1 - 3**-0.5) / 2
#: A distance of this many standard errors is found for sure. SciPy fails on much larger ones.
_SURE = 1e4


@dataclass(frozen=True, kw_only=True)
class ExperimentSize:
    """The least experiment that reaches the right verdict often enough.

    Attributes
    ----------
    rows : int
        The number of independent units, over all arms.
    power : float
        The probability of that verdict at this size.
    verdict : {"improved", "harmed"}
        The right verdict.
    experimental_se : float
        The standard error that the experiment's estimate must reach.
    """

    rows: int
    power: float
    verdict: str
    experimental_se: float


def experiment_size(
    bias: float,
    outcome_sd: float,
    *,
    dose_sd: float = 0.5,
    change: float | None = None,
    power: float = 0.8,
    level: float = 0.95,
) -> ExperimentSize:
    """Return how large an experiment must be for the default report to reach a verdict.

    It plans with the standard error and the degrees of freedom that the report will use, and needs
    no bounds. It takes independent rows with equal noise. If rows are clustered or unequally noisy,
    aim for the returned standard error. The number treated is taken as fixed: a coin flip for each
    row costs a small experiment a few points of power.

    Parameters
    ----------
    bias : float
        The error θ − b of the present coefficient that you want to be able to detect.
    outcome_sd : float
        The standard deviation of the outcome, given the dose and any covariates.
    dose_sd : float, default=0.5
        The standard deviation of the dose. Treating a share p gives sqrt(p(1 − p)), and the plan
        is for two such arms. Above 0.5 it is for a dose that is about normal.
    change : float, optional
        The change a − b, if the new coefficient is already chosen, as for `assess_repair`. By
        default the repair adopts the experiment's estimate.
    power : float, default=0.8
        The wanted probability of the right verdict.
    level : float, default=0.95
        The confidence level of the report.

    Returns
    -------
    ExperimentSize

    See Also
    --------
    plan_budget : Plans the sizes of all three samples, under declared bounds.

    Examples
    --------
    An arm of a tenth needs about three times the rows of an even split.

    >>> from repairkit.planning import experiment_size
    >>> experiment_size(bias=0.5, outcome_sd=1).rows
    368
    >>> experiment_size(bias=0.5, outcome_sd=1, dose_sd=0.3).rows
    1040
    """
    bias = check_real("bias", bias)
    noise = check_real("outcome_sd", outcome_sd, above=0) / check_real("dose_sd", dose_sd, above=0)
    share = dose_sd**2 / (0.5 + math.sqrt(0.25 - dose_sd**2)) if dose_sd <= 0.5 else _NORMAL_SHARE
    power = check_real("power", power, above=0, below=1)
    tail = (1 - check_level(level)) / 2
    # The gain changes sign where θ is midway between b and a. If a = M that point moves with M,
    # and M must be twice as many standard errors from b.
    if change is None:
        distance, multiple, improves = abs(bias), 2, True
    else:
        change = check_real("change", change)
        if not change:
            raise ValueError("change must not be 0: the verdict is then 'unchanged' at any size.")
        beyond_midpoint = bias - change / 2
        distance, multiple, improves = abs(beyond_midpoint), 1, beyond_midpoint * change > 0

    def power_at(rows: int) -> float:
        se, inflation, dof = _design(rows, share)
        critical = -multiple * special.stdtrit(dof, tail) * inflation
        return float(stats.nct.sf(critical, dof, min(distance / (noise * se), _SURE)))

    least = math.ceil(_LEAST_ARM / share)
    if power_at(_MOST_ROWS) < power:
        raise ValueError(
            f"No experiment of up to {_MOST_ROWS:.0e} rows reaches a verdict, since the gain is "
            f"too near 0; got bias={bias:g}, change={change} and outcome_sd={outcome_sd}."
        )
    rows = bisect_left(range(_MOST_ROWS), power, lo=least, key=power_at)
    return ExperimentSize(
        rows=rows,
        power=power_at(rows),
        verdict="improved" if improves else "harmed",
        experimental_se=noise * _design(rows, share)[0],
    )


def _design(rows: int, share: float) -> tuple[float, float, float]:
    """Return the standard error, the factor by which HC3 exceeds it, and its degrees of freedom.

    The error is for an outcome and a dose that both have a standard deviation of 1. With two arms,
    HC3 sums each arm's s²/(n − 1), and Bell and McCaffrey's formula is Satterthwaite's.
    """
    treated = share * rows if share == _NORMAL_SHARE else math.floor(share * rows + 1e-9)
    arms = np.array([treated, rows - treated], dtype=float)
    variance, parts = (1 / arms).sum(), 1 / (arms - 1)
    se = math.sqrt(variance * share * (1 - share))
    return se, math.sqrt(parts.sum() / variance), parts.sum() ** 2 / (parts**3).sum()
