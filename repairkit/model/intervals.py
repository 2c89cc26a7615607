"""Confidence intervals for the causal coefficient and for the realized gain."""

from typing import NamedTuple

import numpy as np
from scipy import special

from repairkit.model.evidence import Evidence
from repairkit.model.targets import gain
from repairkit.validation import Values, check_level

#: The prior precision of the sequential interval, in draws. It is tightest near 64 draws.
_MIXTURE_DRAWS = 8.0


class Interval(NamedTuple):
    """The two ends of an interval: floats for one data set, arrays for many draws."""

    low: Values
    high: Values

    def covers(self, value: Values) -> Values:
        """Return whether ``value`` lies inside, ends included."""
        return (self.low <= value) & (value <= self.high)

    def clip(self, value: Values) -> Values:
        """Return the point of the interval that is nearest to ``value``."""
        return np.minimum(np.maximum(value, self.low), self.high)


def sequential_quantile(k: Values, dof: Values, error_rate: float) -> Values:
    """Return the multiple of se(M) that covers θ at every sample size at once.

    It inverts the t mixture martingale, with a normal prior on θ/√V, through Ville's inequality.
    It is infinite while there are too few draws to exclude anything.
    """
    shrinkage = _MIXTURE_DRAWS / (k + _MIXTURE_DRAWS)
    shortfall = -np.expm1(np.log(error_rate**2 * shrinkage) / (dof + 1))
    with np.errstate(divide="ignore"):
        return np.sqrt(dof * shortfall / np.maximum(1 - shortfall - shrinkage, 0.0))


def experiment_interval(evidence: Evidence, error_rate: float) -> Interval:
    """Return the interval for θ from the experiment alone, valid under its way of sampling."""
    if evidence.adaptive:
        quantile = sequential_quantile(evidence.k, evidence.dof, error_rate)
    else:
        quantile = -special.stdtrit(evidence.dof, error_rate / 2)
    margin = quantile * evidence.experimental_se
    return Interval(evidence.experimental_coef - margin, evidence.experimental_coef + margin)


def coef_interval(evidence: Evidence, level: float) -> Interval:
    """Return the default interval for θ."""
    return experiment_interval(evidence, 1 - check_level(level))


def map_to_gain(thetas: Interval, reference: Values, coef: Values) -> Interval:
    """Return the gains that an interval for θ allows. G is linear in θ, so its ends suffice."""
    with np.errstate(invalid="ignore"):
        one, other = gain(thetas.low, reference, coef), gain(thetas.high, reference, coef)
    kept = coef == reference
    return Interval(
        np.where(kept, 0.0, np.minimum(one, other))[()],
        np.where(kept, 0.0, np.maximum(one, other))[()],
    )


def gain_interval(evidence: Evidence, coef: Values, level: float) -> Interval:
    """Return an interval that covers the realized gain, however ``coef`` was chosen."""
    return map_to_gain(coef_interval(evidence, level), evidence.reference, coef)
