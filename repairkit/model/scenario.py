"""A true state of the world, with a sampling budget."""

from dataclasses import dataclass, replace
from typing import Any, Self

from repairkit.counts import check_budget
from repairkit.model.bounds import PAPER_BOUNDS, Bounds
from repairkit.validation import check_real, check_type


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A true state and its budget. Rules never see it.

    Parameters
    ----------
    c : float, default=0
        The observational coefficient.
    h : float
        The confounding bias: the causal coefficient is c + h.
    tau : float, default=2
        The observational noise variance.
    zeta : float, default=0
        Contamination: experimental variance that the bias does not explain.
    m, n, k : int
        The numbers of observational, cheap and diagnostic draws, up to 2**80.
    bounds : Bounds, default=Bounds.paper()
        What the rules are told. The state may break it, for stress studies.
    """

    c: float = 0.0
    h: float
    tau: float = 2.0
    zeta: float = 0.0
    m: int
    n: int
    k: int
    bounds: Bounds = PAPER_BOUNDS

    def __post_init__(self) -> None:
        check_type("bounds", self.bounds, Bounds)
        m, n, k = check_budget(self.m, self.n, self.k)
        vars(self).update(
            c=check_real("c", self.c),
            h=check_real("h", self.h),
            tau=check_real("tau", self.tau, above=0),
            zeta=check_real("zeta", self.zeta, at_least=0),
            m=m,
            n=n,
            k=k,
        )

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        return replace(self, **changes)

    @property
    def theta(self) -> float:
        """The causal coefficient, c + h."""
        return self.c + self.h

    @property
    def variance(self) -> float:
        """The experimental noise variance, V = τ + h² + ζ."""
        return self.tau + self.h**2 + self.zeta

    @property
    def in_bounds(self) -> bool:
        """Whether the state keeps every bound that is declared."""
        bounds = self.bounds
        limits = (
            (abs(self.c), bounds.c_max),
            (abs(self.h), bounds.h_max),
            (bounds.tau_min or 0, self.tau),
            (self.tau, bounds.tau_max),
            (self.zeta, bounds.contamination),
            (self.variance, bounds.variance_bound),
        )
        return all(limit is None or value <= limit * (1 + 1e-12) for value, limit in limits)
