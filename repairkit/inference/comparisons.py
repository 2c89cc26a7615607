"""What an interval for θ says about two numbers, and about the log."""

import numpy as np

from repairkit.inference.intervals import Interval
from repairkit.model.evidence import Evidence
from repairkit.model.margins import experimental_margin, observational_margin
from repairkit.validation import Values


def error_of(coef: Values, thetas: Interval) -> Interval:
    """Return the interval for coef − θ. It takes ``coef`` as the number that it is."""
    return Interval(coef - thetas.high, coef - thetas.low)


def share_removed(thetas: Interval, baseline: Values, coef: Values) -> Interval:
    """Return the range of 1 − (θ − a)²/(θ − b)² over an interval for θ.

    The ratio of the two errors is monotone in θ on each side of b, so its size is greatest at an
    end, or infinite at b, and least at an end, or 0 at a.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = [1 - np.divide(theta - coef, theta - baseline) ** 2 for theta in thetas]
    low = np.where(thetas.covers(baseline), -np.inf, np.minimum(*ends))
    high = np.where(thetas.covers(coef), 1.0, np.maximum(*ends))
    return Interval(*(np.where(coef == baseline, 0.0, end)[()] for end in (low, high)))


def confounding_interval(evidence: Evidence, error_rate: float) -> Interval | None:
    """Return the interval for c − θ, which allows for the errors of both samples.

    It is None where the log's estimate is not the reference, or is for another population.
    """
    if evidence.has_own_reference or not evidence.study.comparable or evidence.no_verdict_reason:
        return None
    margins = experimental_margin(evidence, error_rate), observational_margin(evidence, error_rate)
    difference = evidence.observational_coef - evidence.experimental_coef
    return Interval(difference - np.hypot(*margins), difference + np.hypot(*margins))
