"""The check of the variance identity: whether V̂ − τ̂ agrees with (M − ĉ)²."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from repairkit.model.evidence import Evidence
from repairkit.model.margins import experimental_margin, gap_margins, observational_margin
from repairkit.validation import Mask, Values

#: How often the check rejects an identity that holds, and the z-score at which it does.
FALSE_ALARM_RATE = 0.01
CRITICAL_Z = float(-special.ndtri(FALSE_ALARM_RATE / 2))


@dataclass(frozen=True, kw_only=True, eq=False)
class IdentityCheck:
    """How much the two noise variances say about the bias, and whether the experiment agrees.

    Attributes
    ----------
    strength : float or ndarray
        V̂ − τ̂ in units of its standard error. Below about 2 the check has little power, so
        passing it says little.
    z : float or ndarray
        How far V̂ − τ̂ is above (M − ĉ)² + Δ, or below (M − ĉ)², as a normal score. Δ is the
        declared contamination, or 0.
    rejected : bool or ndarray
        Whether z is beyond ±2.58, as it is for about 1% of data sets that keep the identity.
    """

    strength: Values
    z: Values
    rejected: Mask


def check_identity(evidence: Evidence) -> IdentityCheck | None:
    """Check the identity, whether or not it is declared. None if no variances were measured."""
    if not evidence.has_variances:
        return None
    z = evidence.shared(identity_z)
    return IdentityCheck(
        strength=evidence.variance_gap / evidence.variance_gap_se,
        z=z,
        rejected=np.abs(z) > CRITICAL_Z,
    )


def identity_z(evidence: Evidence) -> Values:
    """Return the z-score of the identity.

    Each statistic's error is read off its own confidence limit on the side that matters, which
    allows for skew and for few degrees of freedom. A change in h is turned into one in h² along
    the chord from |M − ĉ| to the best compromise, since the tangent is flat at h = 0.
    """
    gap = evidence.variance_gap
    shift = np.abs(evidence.experimental_coef - evidence.observational_coef)
    squared_shift = shift * shift
    nearest = np.maximum(np.minimum(squared_shift, gap), gap - (evidence.bounds.contamination or 0))
    excess = nearest - squared_shift
    below, above = gap_margins(evidence, FALSE_ALARM_RATE)
    gap_margin: Values = np.where(excess > 0, below, above)
    gap_noise = gap_margin * gap_margin
    shift_noise = (
        experimental_margin(evidence, FALSE_ALARM_RATE) ** 2
        + observational_margin(evidence, FALSE_ALARM_RATE) ** 2
    )

    def noise(squared_bias: Values) -> Values:
        # A slope of exactly 0 times the infinite error of a missing experiment would be NaN.
        slope: Values = shift + np.sqrt(np.maximum(squared_bias, 1e-300))
        return gap_noise + slope * slope * shift_noise

    compromise = nearest - excess * (gap_noise / noise(nearest))
    z: Values = CRITICAL_Z * excess / np.sqrt(noise(compromise))
    return z
