"""How far the variance identity may be off before the joint interval is wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from repairkit.model.evidence import Evidence
from repairkit.validation import Array, Mask, Values
from repairkit.variance.channel import VarianceChannel
from repairkit.variance.identity import CRITICAL_Z, identity_z

#: The breaches that are tried, as shares of the experiment's noise variance, 1% apart.
_SHARES = np.geomspace(1e-13, 0.999, 3000)
#: The data could have seen a breach if their check rejects it this often.
POWER = 0.8


@dataclass(frozen=True, kw_only=True)
class Breach:
    """Two sizes of a breach of the identity, as shares of the experiment's noise variance.

    A breach is noise that one sample has and the other lacks, beyond the declared contamination.
    A size is infinite if no breach below 100% is large enough.

    Attributes
    ----------
    overturning : float
        The least breach whose correction moves the estimate of θ out of the joint interval.
        With a breach of that size, the interval misses about half the time.
    detectable : float
        The least breach that the check would reject four times in five, in either direction.
    """

    overturning: float
    detectable: float


def least_breach(evidence: Evidence, error_rate: float) -> Breach:
    """Return the breaches that matter to the joint interval of one data set."""
    channel = VarianceChannel(evidence, error_rate)
    (low, high), (_, theta) = channel.ends(), channel.centres()
    variance, overturning, detectable = evidence.experimental_variance, np.inf, 0.0
    for breaches in (variance * _SHARES, -variance * _SHARES):
        corrected = _with_variances(evidence, variance - breaches)
        for centre in VarianceChannel(corrected, error_rate).centres():
            overturning = min(overturning, _least((centre < low) | (high < centre)))
        is_seen = evidence.has_experiment and _is_usually_seen(evidence, theta, breaches)
        detectable = max(detectable, _least(is_seen))
    return Breach(overturning=overturning, detectable=detectable)


def _is_usually_seen(evidence: Evidence, theta: Values, breaches: Array) -> Mask:
    """Return whether the check rejects each breach even when chance works to hide it.

    Chance is put at its `POWER` quantile, and split between V̂ − τ̂ and M − ĉ by their errors.
    """
    bias = theta - evidence.observational_coef
    agreeing = evidence.observational_variance + bias**2
    slack = np.clip(evidence.experimental_variance - agreeing, 0, evidence.bounds.contamination)
    # More noise in the experiment also makes its estimate less precise.
    se = evidence.experimental_se * np.sqrt(1 + breaches / evidence.experimental_variance)
    bias_se = np.hypot(se, evidence.observational_se)
    gap_se, square_se = evidence.variance_gap_se, 2 * bias * bias_se
    chance = np.sign(breaches) * special.ndtri(POWER) / np.hypot(gap_se, square_se)
    variances = agreeing + slack + breaches - chance * gap_se**2
    coef = theta + chance * square_se * bias_se
    hidden = _with_variances(evidence, variances, experimental_coef=coef, experimental_se=se)
    return np.sign(breaches) * identity_z(hidden) > CRITICAL_Z


def _with_variances(evidence: Evidence, variances: Array, **changes: Any) -> Evidence:
    """Return a batch with one draw for each V̂. By default M keeps its standard error."""
    if evidence.has_experiment:
        changes.setdefault("experimental_se", evidence.experimental_se)
    positive = np.maximum(variances, _SHARES[0] * evidence.experimental_variance)
    return evidence.replace(experimental_variance=positive, simulated=True, **changes)


def _least(is_enough: Mask) -> float:
    return float(_SHARES.min(initial=np.inf, where=is_enough))
