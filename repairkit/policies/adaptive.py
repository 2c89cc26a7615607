"""Adaptive sampling under hard caps."""

from typing import Any, Self

import numpy as np

from repairkit.model.bounds import Bounds
from repairkit.model.evidence import Evidence
from repairkit.policies.base import Policy, check_standard_law
from repairkit.policies.batched_rule import BatchedRule
from repairkit.policies.live import LiveExperiment
from repairkit.policies.noise import StepNoise
from repairkit.policies.query import DecisionRule
from repairkit.policies.simulation import simulate, true_state
from repairkit.policies.tilting import Tilting
from repairkit.validation import Seed


class AdaptiveCapped(Policy):
    """Let a decision rule spend the budget step by step, and never exceed a cap on any path.

    The rule may choose doses, interleave the channels, randomise and stop. It sees a `History`
    and never the true state. With doses x and outcomes y, the evidence has M = Σxy/Σx² and
    k = Σx². It is marked adaptive, so its interval allows for the stopping.

    Parameters
    ----------
    rule : callable
        Maps the `History` of all running experiments to the next `Query`.
    max_steps : int, default=10_000
        A simulation refuses a rule that needs more queries than this.

    See Also
    --------
    StopWhenSignClear, StopWhenPrecise : Ready-made decision rules.
    Reservoir : The same law, simulated from data of the fixed design.

    Examples
    --------
    >>> from repairkit import Scenario
    >>> from repairkit.policies import Query
    >>> def half_dose(history):
    ...     return Query(observational=history.left.observational, diagnostic=10, dose=0.5)
    >>> evidence = AdaptiveCapped(half_dose).fit(Scenario(h=0.5, m=500, n=0, k=40)).sample()
    >>> print(evidence.k)
    10.0
    """

    def __init__(self, rule: DecisionRule, *, max_steps: int = 10_000) -> None:
        self.rule = rule
        self.max_steps = max_steps

    def fit(self, scenario: Any) -> Self:
        check_standard_law(self, scenario)
        self.rule_ = BatchedRule(self.rule)
        return super().fit(scenario)

    def draw(self, size: int, rng: np.random.Generator) -> Evidence:
        states, noise = true_state(self.scenario_).repeat(size, axis=1), StepNoise(rng)
        return simulate(self.rule_, self.max_steps, self.scenario_, states, noise).to_evidence()

    def tilting(self) -> Tilting:
        """Return the same experiment under other states, by which the engine finds rare events."""
        return Tilting(self.rule_, self.max_steps, self.scenario_)

    def start(
        self,
        *,
        m: int,
        n: int,
        k: int,
        bounds: Bounds | None = None,
        reference: float | None = None,
        random_state: Seed = None,
    ) -> LiveExperiment:
        """Begin a real experiment under this rule.

        Parameters
        ----------
        m, n, k : int
            The caps on observational, cheap and diagnostic draws.
        bounds : Bounds, default=Bounds()
            What is declared.
        reference : float, optional
            b, the coefficient in use. By default ĉ, clipped to its bound.
        random_state : int or Generator, optional
            The seed of ``history.rng``.

        Returns
        -------
        LiveExperiment
        """
        return LiveExperiment(self.rule, (m, n, k), bounds, reference, random_state)
