"""How far each statistic may be from its true value, at a given error rate."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

import numpy as np
from scipy import special

from repairkit.model.evidence import Evidence
from repairkit.validation import MAX_COUNT, Values

T = TypeVar("T")

#: The prior precision of the sequential interval, in draws. It is tightest near 64 draws.
_MIXTURE_DRAWS = 8.0


def _remembered(quantile: Callable[[Values, float], T]) -> Callable[[Values, float], T]:
    """Keep the answers for scalar degrees of freedom, which a simulation repeats."""
    cached = lru_cache(maxsize=256)(quantile)

    @wraps(quantile)
    def lookup(dof: Values, error_rate: float) -> T:
        return quantile(dof, error_rate) if isinstance(dof, np.ndarray) else cached(dof, error_rate)

    return lookup


@_remembered
def t_quantile(dof: Values, error_rate: float) -> Values:
    """Return the two-sided Student quantile; infinite with no degrees of freedom."""
    return np.where(dof > 0, -special.stdtrit(dof, error_rate / 2), np.inf)[()]


@_remembered
def variance_limits(dof: Values, error_rate: float) -> tuple[Values, Values]:
    """Return by what share of its estimate a variance may be lower, and higher.

    It is Wilson and Hilferty's cube, which unlike a χ² quantile keeps its digits at huge counts.
    """
    spread = 2 / (9 * np.maximum(dof, 0.5))
    reach = -special.ndtri(error_rate / 2) * np.sqrt(spread)
    lower = -np.expm1(-3 * np.log1p(np.maximum(reach - spread, reach / 2)))
    higher = np.expm1(-3 * np.log1p(np.maximum(-reach - spread, 1e-4 - 1)))
    return np.where(dof > 0, lower, 1.0)[()], higher


def sequential_quantile(k: Values, dof: Values, error_rate: float) -> Values:
    """Return the multiple of se(M) that covers θ at every sample size at once.

    It inverts the t mixture martingale, with a normal prior on θ/√V, through Ville's inequality.
    It is infinite while there are too few draws to exclude anything.
    """
    # The formula has reached its limit by then, and at infinity it would give 0 × ∞.
    dof = np.minimum(dof, MAX_COUNT * 1.0)
    shrinkage = _MIXTURE_DRAWS / (k + _MIXTURE_DRAWS)
    shortfall = -np.expm1(np.log(error_rate**2 * shrinkage) / (dof + 1))
    with np.errstate(divide="ignore"):
        quantile: Values = np.sqrt(dof * shortfall / np.maximum(1 - shortfall - shrinkage, 0.0))
        return quantile


def experimental_margin(evidence: Evidence, error_rate: float) -> Values:
    """Return how far θ may be from M, under the evidence's way of sampling."""
    if evidence.adaptive:
        return sequential_quantile(evidence.k, evidence.dof, error_rate) * evidence.experimental_se
    return t_quantile(evidence.dof, error_rate) * evidence.experimental_se


def observational_margin(evidence: Evidence, error_rate: float) -> Values:
    """Return how far c may be from ĉ."""
    return t_quantile(evidence.observational_dof, error_rate) * evidence.observational_se


def gap_margins(evidence: Evidence, error_rate: float) -> tuple[Values, Values]:
    """Return how far V − τ may be below its estimate, and above it."""
    variance_lower, variance_higher = variance_limits(
        evidence.experimental_variance_dof, error_rate
    )
    tau_lower, tau_higher = variance_limits(evidence.observational_variance_dof, error_rate)
    variance, tau = evidence.experimental_variance**2, evidence.observational_variance**2
    return (
        np.sqrt(variance_lower**2 * variance + tau_higher**2 * tau),
        np.sqrt(variance_higher**2 * variance + tau_lower**2 * tau),
    )
