"""Assessors of the strength of confounding, |h|ᵖ, and of the whole effect, |θ|ᵖ."""

import numpy as np

from repairkit.assessors.base import Assessor, FittedLearner
from repairkit.model.bounds import clip_size
from repairkit.model.evidence import Evidence
from repairkit.model.targets import STRENGTH_TARGETS, plug_in_value
from repairkit.validation import Values, check_choice, check_real


class _Strength(Assessor):
    target = "residual_strength"

    def __init__(self, *, power: float = 1.5) -> None:
        self.power = power

    def _checked_power(self) -> float:
        return check_real("power", self.power, above=1, below=2)


class MeanStrength(_Strength):
    """Report |M − ĉ|ᵖ, or |M|ᵖ for the total strength. It needs no variance identity.

    Parameters
    ----------
    target : {"residual_strength", "total_strength"}, default="residual_strength"
        What to report: |h|ᵖ or |θ|ᵖ.
    power : float, default=1.5
        The exponent p, between 1 and 2.
    """

    def __init__(self, target: str = "residual_strength", *, power: float = 1.5) -> None:
        self.target = target
        self.power = power

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        check_choice("target", self.target, STRENGTH_TARGETS)
        if np.any(evidence.k == 0):
            raise ValueError("MeanStrength reads the experiment, so it needs k > 0; got k=0.")
        return plug_in_value(self.target, evidence, evidence.reference, self._checked_power())


class VarianceStrength(_Strength):
    """Report Q^(p/2) for the residual strength |h|ᵖ. It needs a declared contamination.

    Parameters
    ----------
    power : float, default=1.5
        The exponent p, between 1 and 2.
    """

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        return evidence.squared_bias ** (self._checked_power() / 2)


class JointStrength(_Strength):
    """Report |h|ᵖ at the h that best fits both channels. It needs a declared contamination.

    That h lies in [−R, R] and minimises the larger of two standardised distances: from M − ĉ to
    h, and from V̂ − τ̂ − h² to [0, Δ].

    Parameters
    ----------
    power : float, default=1.5
        The exponent p, between 1 and 2.
    """

    def estimate(self, evidence: Evidence, learner: FittedLearner) -> Values:
        contamination = evidence.require_variance_identity()
        shift = np.abs(evidence.experimental_coef - evidence.observational_coef)
        gap = evidence.variance_gap
        nearest_square = np.minimum(np.maximum(shift**2, gap - contamination), gap)
        shift_se = np.hypot(evidence.experimental_se, evidence.observational_se)
        ratio = evidence.variance_gap_se / shift_se
        # The distances are equal where t² + ratio·t = level. This form of the root cannot cancel.
        level = np.maximum(nearest_square + ratio * shift, 0.0)
        size = 2 * level / (ratio + np.sqrt(ratio**2 + 4 * level) + (level == 0))
        return clip_size(size, evidence.bounds.h_max) ** self._checked_power()
