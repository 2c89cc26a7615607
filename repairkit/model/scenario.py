"""The paper's model: one coefficient, and three channels of data."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar

import numpy as np

from repairkit.counts import check_budget
from repairkit.model.base_scenario import BaseScenario
from repairkit.model.bounds import PAPER_BOUNDS, Bounds
from repairkit.model.evidence import Evidence
from repairkit.model.figures import COMMON_FIGURES, WRONG_SIGN_FIGURE, Metric
from repairkit.model.fixed_design import FixedDesign, fixed_design
from repairkit.model.targets import Target
from repairkit.validation import Array, Values, check_real, check_type


@dataclass(frozen=True, kw_only=True)
class Scenario(BaseScenario):
    """A true state of the paper's model, and its budget. Rules never see it.

    The causal coefficient is θ = c + h, and the experiment's noise variance is V = τ + h² + ζ.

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
        What the rules are told. The state may break them, for stress studies. To simulate a c or
        an h beyond them, pass them yourself.
    reference : float, optional
        b, the coefficient that a repair is judged against. By default it is the log's estimate.

    References
    ----------
    Cheng, Liu and Xie, *Target-Dependent Limits of Causal Repair*, arXiv:2610.00424.

    Examples
    --------
    >>> Scenario(h=0.5, m=4096, n=4096, k=64).variance
    2.25
    """

    budget_fields = ("m", "n", "k", "bounds", "reference")
    figures = (*COMMON_FIGURES, WRONG_SIGN_FIGURE)
    channels: ClassVar[Mapping[str, Metric]] = {
        "m": attrgetter("evidence.m"),
        "n": attrgetter("evidence.n"),
        "k": attrgetter("evidence.diagnostic_draws"),
    }
    n_axes = 4

    c: float = 0.0
    h: float
    tau: float = 2.0
    zeta: float = 0.0
    m: int
    n: int
    k: int
    bounds: Bounds = PAPER_BOUNDS
    reference: float | None = None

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
            reference=None if self.reference is None else check_real("reference", self.reference),
        )

    @property
    def budget(self) -> tuple[int, int, int, Bounds]:
        return self.m, self.n, self.k, self.bounds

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

    def tell(self, evidence: Evidence) -> Evidence:
        if self.reference is None or evidence.has_own_reference:
            return evidence
        reference = np.full(evidence.shape, self.reference)[()]
        return evidence.replace(reference=reference, check_input=False)

    def refuse_default_clipping(self) -> None:
        self.bounds.refuse_default_clipping(self.c, self.h)

    def true_value(self, target: Target, evidence: Evidence, coef: Values, power: float) -> Values:
        powers = {"population": 2, "residual_strength": power}
        if isinstance(target, str) and target in powers:
            return np.full(evidence.shape, abs(self.h) ** powers[target])
        return super().true_value(target, evidence, coef, power)

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        return self._evidence(*self._design.draw(size, rng))

    def from_points(self, points: Array) -> tuple[Evidence, Values]:
        noise, log_weight = self._design.from_points(points)
        return self._evidence(*noise), log_weight

    def landmarks(self) -> Array:
        return self._design.landmarks(self.h, self.h**2 + self.zeta)

    @property
    def _design(self) -> FixedDesign:
        return fixed_design(self.tau, self.variance, self.m, self.n, self.k)

    def _evidence(
        self, coef_error: Array, mean_error: Array, tau_ratio: Array, variance_ratio: Array
    ) -> Evidence:
        m, n, k = float(self.m), float(self.n), float(self.k)
        return Evidence(
            observational_coef=self.c + coef_error,
            observational_variance=self.tau * tau_ratio,
            experimental_coef=self.theta + mean_error,
            experimental_variance=self.variance * variance_ratio,
            m=m,
            n=n,
            k=k,
            budget=(m, n, k),
            bounds=self.bounds,
            check_input=False,
        )
