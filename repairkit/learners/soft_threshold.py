"""The threshold λ of Armstrong, Kline and Sun's *Adapting to Misspecification*."""

import math
from functools import cache

import numpy as np
from scipy import special

from repairkit.learners.bounded_mean import bounded_mean_risk
from repairkit.validation import Array, Values, check_numbers


def adaptive_threshold(rho: Values) -> Values:
    """Return the soft threshold λ that `AdaptiveThreshold` uses at a correlation ρ.

    Parameters
    ----------
    rho : float or array
        The correlation of M with ĉ − M, strictly between −1 and 1. Its sign plays no part.

    Returns
    -------
    float or ndarray
    """
    size = np.abs(check_numbers("rho", rho))
    if (size >= 1).any():
        raise ValueError(f"rho must be strictly between -1 and 1; got a size of {size.max():g}.")
    return threshold_at_log_gain(-np.log1p(-size) - np.log1p(size))


def threshold_at_log_gain(log_gain: Values) -> Values:
    """Return λ at −log(1 − ρ²), the log of the factor by which pooling cuts the variance."""
    return np.interp(log_gain, *_threshold_table())


def soft_threshold_risk(threshold: Values, mean: Values) -> Values:
    """Return the MSE of soft thresholding one draw of N(mean, 1)."""
    risk = mean**2
    for edge, other in ((threshold - mean, threshold + mean), (threshold + mean, threshold - mean)):
        density = np.exp(-0.5 * edge**2) / math.sqrt(math.tau)
        risk = risk + (1 + threshold**2 - mean**2) * special.ndtr(-edge) - other * density
    return risk


@cache
def _threshold_table() -> tuple[Array, Array]:
    """Tabulate ρ against λ, which needs no search.

    The risk ratio has one peak at no bias, which falls with λ, and one beyond λ, which rises. At
    the best λ they are level, and that equation is linear in ρ²/(1 − ρ²).
    """
    # The last threshold is that of the smallest 1 − ρ² that a float can hold.
    thresholds = np.geomspace(0.4, 37, 500)
    biases = thresholds[:, None] + np.linspace(0, 7, 141)
    unbiased = soft_threshold_risk(thresholds, 0.0)
    excess = soft_threshold_risk(thresholds[:, None], biases) - np.expand_dims(unbiased, 1)
    odds = (np.max(excess / bounded_mean_risk(biases), axis=1) - 1) / unbiased
    return np.log1p(odds), thresholds
