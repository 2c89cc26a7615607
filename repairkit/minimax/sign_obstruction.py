"""The lower bound that doubt about the sign of the bias sets on its own."""

import math

import numpy as np
from scipy import optimize, special

from repairkit.model.sign_blind import VarianceOfBias, variance_at
from repairkit.validation import Array, check_count, check_real

#: Sizes of the bias tried on each of two scales, before the best one is refined.
_SIZES = 40
#: M is integrated this many standard errors to each side, which leaves out a probability of 1e-32.
_REACH = 12.0
#: The trapezoid rule's step in half the log odds of the sign. Its error is about exp(−π²/step).
_STEP = 0.4
#: A pair's bound is below exp(−kr²/2v), which is 0 in floating point past this value of kr²/v.
_CLEAR_SIGNAL = 1500.0


def sign_bound(eta: float, k: int, variance: VarianceOfBias, h_max: float = 1.0) -> float:
    """Bound from below the worst assessment MSE, when only k diagnostic draws show the sign of h.

    It holds for every learner that keeps the allowance and every assessor of the gain, however
    much the other channels tell about c and |h|. For the pair of states h = ±r, with
    M ~ N(h, v/k), μ = r·tanh(krM/v) and σ² = r² − μ², it is

        max over r ≤ R and λ > 0 of   E[4σ²λμ²/(λ + 4σ²) + λσ²] − λη

    At a fixed z = kη this is of order 1/k². As z grows it falls no faster than exp(−2z/v(0)).
    Any r and λ give a valid bound, so the search affects only how tight it is.

    Parameters
    ----------
    eta : float
        The allowance η on the learning MSE.
    k : int
        The number of diagnostic draws, all at dose 1.
    variance : float or callable
        v, the variance of one diagnostic draw, or a function from |h| to it.
    h_max : float, default=1
        R, the largest |h|.

    Returns
    -------
    float
        The bound. It is 0 if never repairing is feasible, and infinite if no learner is.

    See Also
    --------
    lower_bound : Also counts the error of the other channels, in the model with V = τ + h² + ζ.
    repairkit.SignBlindScenario : Simulates channels with any variances.

    Examples
    --------
    The floor is of order 1/k², here at z = 8:

    >>> [round(k**2 * sign_bound(8 / k, k, variance=2.5), 6) for k in (64, 4096)]
    [0.000554, 0.000554]
    """
    eta, k = check_real("eta", eta, above=0), check_count("k", k)
    h_max = check_real("h_max", h_max, at_least=0)

    def bound_at(size: float) -> float:
        signal = k * size**2 / variance_at("variance", variance, size)
        return size**4 * _pair_bound(signal, eta / size**2)

    variance_at("variance", variance, h_max)
    if h_max**2 <= eta:
        return 0.0
    # The best size is just above √η, unless the variance grows fast enough to hide a larger one.
    least = math.sqrt(eta)
    near = least * (1 + np.geomspace(1e-4, h_max / least, _SIZES))
    sizes = np.union1d(near[near < h_max], np.linspace(least, h_max, _SIZES)).tolist()
    bounds = [bound_at(size) for size in sizes]
    best = int(np.argmax(bounds))
    if bounds[best] in (0, math.inf):
        return bounds[best]
    refined = optimize.minimize_scalar(
        # Should a size between the nodes admit no learner, the search must not meet infinity.
        lambda size: -min(bound_at(size) / bounds[best], 1e100),
        bounds=(sizes[max(best - 1, 0)], sizes[min(best + 1, len(sizes) - 1)]),
        options={"xatol": 1e-6 * least},
    )
    return max(bounds[best], bound_at(float(refined.x)))


def _pair_bound(signal: float, allowance: float) -> float:
    """Return the bound for h = ±1 at the best λ, where ``signal`` is k/v."""
    if allowance >= 1 or signal > _CLEAR_SIGNAL:
        return 0.0
    normal = np.arange(-_REACH, _REACH, _STEP / math.sqrt(max(signal, 1.0)))
    weights = special.softmax(-(normal**2) / 2)
    log_odds = 2 * (signal + math.sqrt(signal) * normal)
    log_doubt = math.log(4) + special.log_expit(log_odds) + special.log_expit(-log_odds)
    doubt, squared_mean = np.exp(log_doubt), np.tanh(log_odds / 2) ** 2
    spare = allowance - weights @ doubt
    if spare <= 0:
        return math.inf

    def moved(log_penalty: float) -> Array:
        """Return the share of the way to μ that the Bayes rule goes: λ/(λ + 4σ²)."""
        share: Array = special.expit(log_penalty - math.log(4) - log_doubt)
        return share

    def overspent(log_penalty: float) -> float:
        return float(weights @ (squared_mean * (1 - moved(log_penalty)) ** 2) - spare)

    # The bound is concave in λ, and its slope is the Bayes rule's learning MSE less η.
    low, high = log_doubt.min() - 40, 40.0
    if overspent(low) <= 0:
        return 0.0
    log_penalty = optimize.brentq(overspent, low, high, xtol=1e-8)
    assessment = weights @ (4 * doubt * squared_mean * moved(log_penalty) ** 2)
    return max(float(assessment) + math.exp(log_penalty) * overspent(log_penalty), 0.0)
