"""Stein's estimate of a realized gain, and the second-order interval around it."""

from dataclasses import dataclass

import numpy as np

from repairkit.inference.intervals import Interval
from repairkit.model.margins import t_quantile
from repairkit.validation import Values, check_level

#: The error's variance is gᵀΣg + tr(S²) on average, but its quadratic part is skewed, and more so
#: with few effects. With neither allowance, the worst states of benchmarks/many_effects are covered
#: 90% of the time.
_QUADRATIC_WEIGHT, _FEW_EFFECTS = 1.5, 0.17


@dataclass(frozen=True, eq=False)
class SteinTerms:
    """What the estimate and the interval need, for a repair that is continuous in M.

    Here g = W(a − a₀) and S = (∂g/∂M)·Σ.

    Attributes
    ----------
    plug_in : float or ndarray
        gᵀ(2M − a − a₀).
    linear_variance : float or ndarray
        gᵀΣg.
    trace, trace_of_square : float or ndarray
        tr S and tr(S²).

    References
    ----------
    Bellec and Zhang (2021), Second-order Stein: SURE for SURE and other applications in
    high-dimensional inference.
    """

    plug_in: Values
    linear_variance: Values
    trace: Values
    trace_of_square: Values

    @property
    def estimate(self) -> Values:
        """The plug-in value less its bias, 2 tr S."""
        return self.plug_in - 2 * self.trace

    def margin(self, level: float, dof: Values = np.inf, count: Values = np.inf) -> Values:
        """Return half the width of the interval.

        ``dof`` is that of Σ, and ``count`` the effective number of effects.
        """
        variance = self.linear_variance + _QUADRATIC_WEIGHT * np.abs(self.trace_of_square)
        quantile = t_quantile(dof, 1 - check_level(level)) * (1 + _FEW_EFFECTS / count)
        margin: Values = 2 * quantile * np.sqrt(variance)
        return margin

    def interval(self, level: float, dof: Values = np.inf, count: Values = np.inf) -> Interval:
        """Return the interval for the gain."""
        margin = self.margin(level, dof, count)
        return Interval(self.estimate - margin, self.estimate + margin)
