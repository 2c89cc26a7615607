"""The interval for the effect on compliers, which holds however weak the assignment is."""

import math
from dataclasses import dataclass
from typing import Self

from repairkit.validation import Array


@dataclass(frozen=True, kw_only=True)
class FirstStage:
    """The assignment's effect on the treatment, by which its effect on the outcome was divided.

    Attributes
    ----------
    coef : float
        That effect. For a binary treatment it is the share of compliers.
    relative_se : float
        Its standard error over its size.
    correlation : float
        Between its relative error and the linearised error of the ratio.
    """

    coef: float
    relative_se: float
    correlation: float

    @classmethod
    def of(cls, coef: float, covariance: Array) -> Self:
        """Build it from the covariance of the ratio's linearised error and the relative error."""
        (variance, product), (_, relative_variance) = covariance.tolist()
        scale = math.sqrt(variance * relative_variance)
        correlation = product / scale if scale else 0.0
        return cls(coef=coef, relative_se=math.sqrt(relative_variance), correlation=correlation)

    def reach(self, margin: float, se: float) -> tuple[float, float]:
        """Return how far Anderson and Rubin's set reaches below the ratio, and above it.

        The set holds each θ at which the assignment has no significant effect on y − θt, where
        ``margin / se`` is the critical value. It is unbounded unless the first stage passes that.
        """
        weakness = margin / se * self.relative_se
        if not weakness < 1:
            return math.inf, math.inf
        tilt, scale = weakness * self.correlation, margin / (1 - weakness**2)
        root = math.sqrt(tilt**2 + 1 - weakness**2)
        return scale * (root + tilt), scale * (root - tilt)
