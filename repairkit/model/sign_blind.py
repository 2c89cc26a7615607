"""Channels whose variances are any functions of the size of the bias."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from repairkit.model.base_scenario import BaseScenario
from repairkit.model.bounds import PAPER_BOUNDS, Bounds
from repairkit.model.chi_square import ChiSquareMap
from repairkit.model.evidence import Evidence
from repairkit.model.figures import COMMON_FIGURES, WRONG_SIGN_FIGURE
from repairkit.model.scenario import Scenario
from repairkit.model.targets import Target
from repairkit.validation import Array, Values, check_count, check_real, check_type

#: A variance, or a function from |h| to it.
VarianceOfBias: TypeAlias = float | Callable[[float], float]


def variance_at(name: str, variance: VarianceOfBias, h: float) -> float:
    """Return the variance at this bias, if it is a positive number."""
    if callable(variance):
        return check_real(f"{name}({abs(h):g})", variance(abs(h)), above=0)
    return check_real(name, variance, above=0)


@dataclass(frozen=True, kw_only=True)
class SignBlindScenario(BaseScenario):
    """The paper's three channels, without the identity V = τ + h² between their variances.

    With θ = c + h, cheap variance w(|h|) and diagnostic variance v(|h|), the rules see::

        ĉ ~ N(c, τ/m)    τ̂ ~ τ·χ²(m−1)/(m−1)    V̂ ~ w·χ²(n)/n
        M ~ N(θ, v/k)    se(M)² ~ (v/k)·χ²(k−1)/(k−1)

    So Q estimates w − τ, which need not be h², while M and its own interval stay right.
    As for real tables, the evidence's ``k`` is the effective count V̂/se(M)².

    Parameters
    ----------
    c, h, tau : float
        As for `Scenario`.
    cheap_variance, diagnostic_variance : float or callable
        w and v, each a number or a function of |h|.
    m, n, k : int
        The numbers of observational, cheap and diagnostic draws: at least 2, 1 and 2.
    bounds : Bounds, default=Bounds.paper()
        What the rules are told. The default declares the identity, so that rules on Q run.
        A report then relies on it too; ``Bounds()`` declares nothing.

    See Also
    --------
    repairkit.minimax.sign_bound : The floor on the assessment risk, whatever w is.

    Examples
    --------
    The gate moves by √Q. Here the cheap draws show a quarter of h², so it stops halfway.

    >>> from repairkit import RepairPipeline
    >>> from repairkit.learners import DiagnosticAbstention
    >>> scenario = SignBlindScenario(
    ...     h=0.8, cheap_variance=lambda r: 2 + r**2 / 4, diagnostic_variance=2,
    ...     m=10**9, n=10**9, k=256,
    ... )
    >>> print(f"{RepairPipeline(DiagnosticAbstention(eta=0.05)).fit(scenario, 0).coef_:.2f}")
    0.40
    """

    budget_fields = ("m", "n", "k", "bounds")
    figures = (*COMMON_FIGURES, WRONG_SIGN_FIGURE)
    n_axes = 5

    c: float = 0.0
    h: float
    tau: float = 2.0
    cheap_variance: VarianceOfBias
    diagnostic_variance: VarianceOfBias
    m: int
    n: int
    k: int
    bounds: Bounds = PAPER_BOUNDS

    def __post_init__(self) -> None:
        check_type("bounds", self.bounds, Bounds)
        vars(self).update(
            c=check_real("c", self.c),
            h=check_real("h", self.h),
            tau=check_real("tau", self.tau, above=0),
            m=check_count("m", self.m, at_least=2),
            n=check_count("n", self.n, at_least=1),
            k=check_count("k", self.k, at_least=2),
        )
        self.variances()

    def variances(self) -> tuple[float, float]:
        """Return the cheap and the diagnostic variance at this bias."""
        cheap = variance_at("cheap_variance", self.cheap_variance, self.h)
        return cheap, variance_at("diagnostic_variance", self.diagnostic_variance, self.h)

    @property
    def budget(self) -> tuple[int, int, int, Bounds]:
        return self.m, self.n, self.k, self.bounds

    @property
    def theta(self) -> float:
        """The causal coefficient, c + h."""
        return self.c + self.h

    @property
    def in_bounds(self) -> bool:
        """Whether the state keeps every bound that is declared, the identity among them."""
        cheap, diagnostic = self.variances()
        excess = cheap - self.tau - self.h**2
        tolerance, limit = 1e-12 * cheap, self.bounds.contamination
        keeps_identity = limit is None or -tolerance <= excess <= limit + tolerance
        largest = (self.bounds.variance_max or math.inf) + tolerance
        return self._state.in_bounds and keeps_identity and max(cheap, diagnostic) <= largest

    def refuse_default_clipping(self) -> None:
        self.bounds.refuse_default_clipping(self.c, self.h)

    def true_value(self, target: Target, evidence: Evidence, coef: Values, power: float) -> Values:
        if callable(target):
            return super().true_value(target, evidence, coef, power)
        return self._state.true_value(target, evidence, coef, power)

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        ratios = [rng.gamma(dof / 2, 2 / dof, size) for dof in self._dofs]
        return self._evidence(rng.standard_normal((2, size)), np.array(ratios))

    def from_points(self, points: Array) -> tuple[Evidence, Values]:
        chi_squares = ChiSquareMap(self._dofs)
        ratios, log_weight = chi_squares(np.array(chi_squares.steps)[:, None] * points[[1, 2, 4]])
        return self._evidence(points[[0, 3]], ratios), log_weight

    def landmarks(self) -> Array:
        # Just past the point at which M crosses c, and so shows the wrong sign.
        distance = abs(self.h) * math.sqrt(self.k / self.variances()[1])
        return math.copysign(distance + 1 / max(distance, 1), -self.h) * np.eye(self.n_axes, 1)

    @property
    def _state(self) -> Scenario:
        """The same c, h and τ in the paper's model."""
        shared = {name: getattr(self, name) for name in ("c", "h", "tau", *self.budget_fields)}
        return Scenario(**shared)

    @property
    def _dofs(self) -> tuple[float, float, float]:
        return float(self.n), float(self.m - 1), float(self.k - 1)

    def _evidence(self, normals: Array, ratios: Array) -> Evidence:
        """Build it from the scores of M and ĉ, and the three χ²/dof in the order of `_dofs`."""
        cheap, diagnostic = self.variances()
        m, n, k = float(self.m), float(self.n), float(self.k)
        return Evidence.from_fields(
            observational_coef=self.c + math.sqrt(self.tau / m) * normals[1],
            observational_variance=self.tau * ratios[1],
            m=m,
            experimental_coef=self.theta + math.sqrt(diagnostic / k) * normals[0],
            experimental_se=np.sqrt(diagnostic / k * ratios[2]),
            dof=k - 1,
            experimental_variance=cheap * ratios[0],
            experimental_variance_dof=n,
            n=n,
            budget=(m, n, k),
            bounds=self.bounds,
            check_input=False,
        )
