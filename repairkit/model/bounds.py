"""What is known before any data is seen."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from repairkit.validation import Values, check_real


@dataclass(frozen=True, kw_only=True, repr=False)
class Bounds:
    """The class of states that the user vouches for. ``Bounds()`` declares nothing.

    Parameters
    ----------
    c_max : float, optional
        C₀, a bound on the size of the observational coefficient.
    h_max : float, optional
        R, a bound on the size of the confounding bias.
    tau_min, tau_max : float, optional
        L and U, bounds on the observational noise variance.
    contamination : float, optional
        Δ, the most by which V − τ may exceed h². Declaring it, even as 0, asserts the variance
        identity and unlocks the rules that need Q.
    variance_bound : float, optional
        V*, an upper bound on the experimental noise variance.

    See Also
    --------
    repairkit.minimax.worst_case : The largest risks over such a class.

    Examples
    --------
    The bounds on τ, h and ζ imply one on V = τ + h² + ζ.

    >>> Bounds(h_max=1, tau_max=2.5, contamination=0.25).variance_max
    3.75
    """

    c_max: float | None = None
    h_max: float | None = None
    tau_min: float | None = None
    tau_max: float | None = None
    contamination: float | None = None
    variance_bound: float | None = None

    #: True only for the default of our scenarios and its copies, which nobody chose.
    is_default = False

    def __post_init__(self) -> None:
        for name, value in self._declared().items():
            may_be_zero = name in ("c_max", "h_max", "contamination")
            limit = {"at_least": 0} if may_be_zero else {"above": 0}
            object.__setattr__(self, name, check_real(name, value, **limit))
        if self.tau_min and self.tau_max and self.tau_min > self.tau_max:
            raise ValueError(
                f"tau_min must be at most tau_max={self.tau_max:g}; got {self.tau_min:g}."
            )
        reached = self._variance_reached()
        if self.variance_bound is not None and self.variance_bound < reached * (1 - 1e-12):
            raise ValueError(
                f"variance_bound must be at least {reached:g}, the variance tau + h² + "
                f"contamination that the other bounds allow; got {self.variance_bound:g}."
            )

    @classmethod
    def paper(cls, contamination: float = 0.0) -> Self:
        """Return the paper's class: C₀ = R = 1, 1 ≤ τ ≤ 2.5, V* = 4 and Δ at most 1/2."""
        check_real("contamination", contamination, at_least=0, at_most=0.5)
        return cls(
            c_max=1, h_max=1, tau_min=1, tau_max=2.5, contamination=contamination, variance_bound=4
        )

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some bounds changed."""
        return replace(self, **changes)

    @property
    def coef_max(self) -> float:
        """B = C₀ + R, the bound on the causal coefficient; infinite unless both are declared."""
        return math.inf if self.c_max is None or self.h_max is None else self.c_max + self.h_max

    @property
    def variance_max(self) -> float | None:
        """V* as declared, or as the other bounds imply it; None if they do not."""
        if self.variance_bound is None and None not in (
            self.tau_max,
            self.h_max,
            self.contamination,
        ):
            return self._variance_reached()
        return self.variance_bound

    def refuse_default_clipping(self, c: float, h: float) -> None:
        """Refuse a state that rules would clip to these bounds, unless somebody chose them."""
        if self.is_default and (abs(c) > (self.c_max or 0) or abs(h) > (self.h_max or 0)):
            raise ValueError(
                f"c={c:g} and h={h:g} lie outside the default bounds, which the rules trust and "
                f"clip to. {CHOOSE_BOUNDS}"
            )

    def _variance_reached(self) -> float:
        tau = self.tau_max or self.tau_min or 0
        return tau + (self.h_max or 0) ** 2 + (self.contamination or 0)

    def _declared(self) -> dict[str, float]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def __repr__(self) -> str:
        return f"Bounds({', '.join(f'{key}={at!r}' for key, at in self._declared().items())})"


PAPER_BOUNDS = Bounds.paper()
vars(PAPER_BOUNDS)["is_default"] = True
#: What a user can do about a state that the default bounds do not hold.
CHOOSE_BOUNDS = (
    "Give 'bounds': Bounds() declares nothing, wider Bounds(...) can hold the state, and "
    "Bounds.paper() keeps the default for a stress test."
)


def clip_size(values: Values, limit: float | None) -> Values:
    """Clip to ±limit, where None is no limit."""
    # np.clip spends several microseconds on dispatch, which the risk engine would feel.
    return values if limit is None else np.minimum(np.maximum(values, -limit), limit)
